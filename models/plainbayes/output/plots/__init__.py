"""Pictures of fits and models, on Matplotlib.

A module here is imported only to draw, so it may import Matplotlib. `checks` and `forecasts` may
not, because `fit.check()` and the name `pb.plot_forecasts` need them.
"""

from collections.abc import Callable, Collection
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.shares import is_told_by_shares
from plainbayes.errors import InputError, choices
from plainbayes.progress import stage
from plainbayes.quantity.arguments import check_option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# For each kind, the module that has its function, `plot_<kind>`.
KINDS = {
    "posterior": "posterior",
    "update": "update",
    "trace": "trace",
    "fit": "effect",
    "forest": "groups",
    "shrinkage": "groups",
    "funnel": "groups",
    "rootogram": "checks",
    "density": "checks",
    "effect": "effect",
    "pairs": "pairs",
    "survival": "survival",
    "shares": "effect",
}


@stage("drawing")
def plot(fit: Fitted, kind: str | None, **options: Any) -> "Figure":
    """One of the KINDS of picture of a fit."""
    kind = default_kind(fit, options) if kind is None else kind
    known = options_of(kind)
    for name in options:
        if name not in known:
            raise InputError(f"The {kind!r} plot has no option {name!r}. {choices(name, known)}")
    return _function(kind)(fit, **options)


def default_kind(fit: Fitted, options: Collection[str] = ()) -> str:
    """The one that suits the outcome and its predictors, unless an option is another's."""
    structure, regression = fit.structure, fit.structure.regression
    has_predictors = regression is not None and bool(regression.design.predictors)
    if structure.request.zeros:  # the predictors of the zeros move the mean too
        has_predictors = structure.has_predictors
    kinds = ["effect", "posterior"] if has_predictors else ["posterior", "effect"]
    if is_told_by_shares(structure):
        kinds.insert(0, "shares" if structure.family.levels else "survival")
    foreign = {*options} - {*options_of(kinds[0])}
    return next((kind for kind in kinds[1:] if foreign & {*options_of(kind)}), kinds[0])


def options_of(kind: str) -> list[str]:
    return list(signature(_function(kind)).parameters)[1:]


def _function(kind: str) -> Callable[..., "Figure"]:
    check_option("kind", kind, tuple(KINDS))
    return getattr(import_module(f"{__name__}.{KINDS[kind]}"), f"plot_{kind}")
