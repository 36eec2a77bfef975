"""Pictures of fits and models, on Matplotlib."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Any

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, choices
from plainbayes.output.plots.bands import plot_bands
from plainbayes.output.plots.checks import plot_rootogram
from plainbayes.output.plots.groups import plot_forest, plot_funnel, plot_shrinkage
from plainbayes.output.plots.posterior import plot_posterior
from plainbayes.output.plots.trace import plot_trace
from plainbayes.output.plots.update import plot_update
from plainbayes.quantity.arguments import check_option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS: dict[str, Callable[..., "Figure"]] = {
    "posterior": plot_posterior,
    "update": plot_update,
    "trace": plot_trace,
    "fit": plot_bands,
    "forest": plot_forest,
    "shrinkage": plot_shrinkage,
    "funnel": plot_funnel,
    "rootogram": plot_rootogram,
}


def plot_fit(fit: Fitted, kind: str = "posterior", **options: Any) -> "Figure":
    """One of the KINDS of picture of a fit."""
    known = options_of(kind)
    for name in options:
        if name not in known:
            raise InputError(f"The {kind!r} plot has no option {name!r}. {choices(name, known)}")
    return KINDS[kind](fit, **options)


def options_of(kind: str) -> list[str]:
    check_option("kind", kind, tuple(KINDS))
    return list(signature(KINDS[kind]).parameters)[1:]
