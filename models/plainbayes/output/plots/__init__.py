"""Pictures of quantities, fits and models, on Matplotlib."""

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from plainbayes.errors import InputError, choices
from plainbayes.quantity.arguments import check_option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from plainbayes.fit import Fit

# Each kind is drawn by plot_<kind> in this module of the package.
KINDS = {
    "posterior": "posterior",
    "update": "update",
    "trace": "trace",
    "fit": "bands",
    "forest": "groups",
    "shrinkage": "groups",
    "funnel": "groups",
    "rootogram": "checks",
}


def plot_fit(fit: "Fit", kind: str = "posterior", **options: Any) -> "Figure":
    """One of the KINDS of picture of a fit."""
    known = options_of(kind)
    for name in options:
        if name not in known:
            raise InputError(f"The {kind!r} plot has no option {name!r}. {choices(name, known)}")
    return _drawer(kind)(fit, **options)


def options_of(kind: str) -> list[str]:
    return list(signature(_drawer(kind)).parameters)[1:]


def _drawer(kind: str) -> Callable[..., "Figure"]:
    check_option("kind", kind, tuple(KINDS))
    return getattr(import_module(f"{__name__}.{KINDS[kind]}"), f"plot_{kind}")
