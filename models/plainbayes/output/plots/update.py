"""Bayes' rule in one picture: the prior, the likelihood and the posterior of one parameter."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainbayes.answers.fitted import Fitted
from plainbayes.errors import InputError, PlainbayesError, choices
from plainbayes.inference.exact import exact_posterior
from plainbayes.inference.maximum import maximum_likelihood
from plainbayes.inference.posterior import Settings
from plainbayes.inference.simulation import prior_as_posterior
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions.base import Distribution, take
from plainbayes.maths.special import quiet
from plainbayes.modelling.priors.parameter import Parameter, readable
from plainbayes.modelling.priors.prior import parse_prior
from plainbayes.modelling.propriety import checked
from plainbayes.modelling.sampling_design import refuse_under_design
from plainbayes.quantity.digits import format_within
from plainbayes.quantity.drawing import marks
from plainbayes.quantity.drawing.distribution import axis_label
from plainbayes.quantity.drawing.look import BLUE, INK, ORANGE, PALE, PURPLE, look, plain
from plainbayes.quantity.drawing.outline import Range, at, outline, sole, view
from plainbayes.quantity.drawing.panels import panel

# A prior or a likelihood this many times wider than the posterior is shown only in part.
WIDEST = 6

type Curve = tuple[Array, Array]

_STYLES: dict[str, dict[str, Any]] = {
    "prior": {"color": ORANGE, "linestyle": (0, (5, 2))},
    "likelihood": {"color": PURPLE, "linestyle": (0, (5, 1.5, 1, 1.5)), "zorder": 3},
    "posterior": {"color": BLUE, "linewidth": 2},
}
_MARKERS = {"prior": "s", "likelihood": "^", "posterior": "o"}


@look()
def plot_update(fit: Fitted, *, variable: str | None = None, ax: Axes | None = None) -> Figure:
    """posterior ∝ prior × likelihood, for `variable` or else the first parameter.

    Where the model has other parameters, the likelihood is averaged over their priors.
    """
    refuse_under_design(fit.structure, "The likelihood", "Use plot('posterior').")
    name, parameter = _choose(fit, variable)
    if fit.method == "grid":
        curves, note = _on_grid(fit, name), "Each sums to 1 over the grid."
    else:
        curves, note = _curves(fit, name, parameter)
    figure, ax = panel(ax, (6.4, 3.9))
    stated = readable(parameter)
    handles = []
    for role, (x, height) in curves.items():
        style = _STYLES[role]
        if fit.method == "grid" and len(x) <= 150:
            style = style | {"marker": _MARKERS[role], "ms": 3, "linewidth": 0.7, "linestyle": "-"}
        label = f"prior {stated}" if role == "prior" else role
        handles += ax.plot(x, height, label=plain(label, 60), gid=role, **style)
    x, height = curves["posterior"]
    ax.fill_between(x, height, color=PALE, linewidth=0, alpha=0.7)
    top = max(float(height.max()) for _, height in curves.values())
    top = min(top, 4 * float(height.max()))
    with suppress(PlainbayesError):  # separated data and group terms have no maximum
        best = maximum_likelihood(fit.structure).get(name, np.nan)
        if x[0] <= best <= x[-1]:
            label = f"maximum likelihood {format_within(best, *fit[name].quantile([0.25, 0.75]))}"
            line = ax.plot([best, best], [0, top], ":", color=INK, lw=1.1, label=label, gid="best")
            handles += line
    marks.set_range(ax, (x[0], x[-1]))
    ax.set(ylim=(0, 1.04 * top), xlabel=axis_label(fit[name], 70))
    if fit.method == "grid":
        ax.set_ylabel("probability")
    else:
        ax.set_yticks([])
        ax.spines[["left", "top", "right"]].set_visible(False)
    nuisance = [one.name for one in fit.structure.free if one.name != parameter.name]
    if nuisance:
        over = nuisance[0] if len(nuisance) == 1 else "the other parameters"
        note += f" The likelihood is averaged over {over}."
    marks.caption(ax, plain(note, 95))
    marks.key(ax, handles)
    return figure


def _choose(fit: Fitted, variable: str | None) -> tuple[str, Parameter]:
    if not fit.is_posterior:
        raise InputError("This is the prior alone. The update needs a posterior: use model.fit().")
    free = {one.name: one for one in fit.structure.free}
    known = {
        name: free[one.name].take(group)
        for one in fit.shown
        if one.name in free
        for group, name in enumerate(one.names)
    }
    if not known:
        raise InputError("No variable of this fit has a prior of its own. Use fit.plot().")
    name = next(iter(known)) if variable is None else variable
    if not isinstance(name, str) or name not in known:
        raise InputError(
            f"variable: {name!r} is not one variable with a prior of its own. "
            f"{choices(name, known)}"
        )
    return name, known[name]


def _on_grid(fit: Fitted, name: str) -> dict[str, Curve]:
    """The table's columns, summed over the other parameters."""
    grid = fit.grid
    names = list(grid.columns[:-3])
    x, axis = np.unique(grid[name]), names.index(name)
    cubes = (grid[role].to_numpy().reshape([len(x)] * len(names)) for role in _STYLES)
    prior, likelihood, posterior = (np.moveaxis(one, axis, 0).reshape(len(x), -1) for one in cubes)
    sums = prior.sum(axis=1), likelihood @ prior.sum(axis=0), posterior.sum(axis=1)
    return {role: (x, y / (y.sum() or 1)) for role, y in zip(_STYLES, sums, strict=True)}


@quiet
def _curves(fit: Fitted, name: str, parameter: Parameter) -> tuple[dict[str, Curve], str]:
    posterior = sole(fit[name])
    prior, likelihood = parameter.distribution, _likelihood(fit, name, parameter)
    if parameter.prior.per_sigma:
        prior = _marginal_prior(fit, name)
    shown = _widen(view(posterior), [view(one) for one in (likelihood, prior) if one is not None])
    curves = {"posterior": _curve(posterior, shown)}
    top, shapes = curves["posterior"][1].max(), []
    if prior is None:
        x = np.linspace(max(shown[0], parameter.bounds.lower), shown[1], 301)[1:-1]
        log_height = parameter.prior.log_density(x)
        curves["prior"] = x, np.exp(log_height - np.median(log_height)) * top / 6
        shapes.append("the improper prior")
    else:
        curves["prior"] = _curve(prior, shown)
    if likelihood is None:
        # Dividing by the prior is sound only where the posterior is well known.
        low, high = at(posterior.quantile, [0.005, 0.995])
        x = np.linspace(low, high, 200)
        log_prior = parameter.prior.log_density(x) if prior is None else at(prior.log_density, x)
        log_height = at(posterior.log_density, x) - log_prior
        curves["likelihood"] = x, np.exp(log_height - np.nanmax(log_height)) * 0.8 * top
        shapes.append("the likelihood")
    else:
        curves["likelihood"] = _curve(likelihood, shown)
    note = f"The height of {' and '.join(shapes)} is arbitrary." if shapes else "Each has area 1."
    return {role: curves[role] for role in _STYLES}, note


def _marginal_prior(fit: Fitted, name: str) -> Distribution:
    """A prior whose width is a multiple of the family's scale, averaged over that."""
    structure, scale = fit.structure, fit.structure.family.scale
    assert scale is not None
    if any(one.distribution is None for one in structure.free):
        raise InputError(
            f"The prior of {name} depends on {scale.name}, whose own is improper, so it has no "
            f"curve. Give {scale.name} a proper prior, or choose another variable=."
        )
    settings = Settings("prior", fit.seed, 1, 100_000 // structure.copies + 1000)
    before = prior_as_posterior(structure, settings.draws, settings.seed)
    return sole(Fitted(structure, before, settings)[name])


def _likelihood(fit: Fitted, name: str, parameter: Parameter) -> Distribution | None:
    """The likelihood scaled to area 1 is the posterior under a flat prior, if that is exact."""
    structure = fit.structure
    if structure.latent_terms:  # integrating effects out again is too slow for a picture
        return None
    unheld = Parameter(parameter.name, parameter.range, parse_prior("flat"))
    stated = {
        key: unheld if one.name == parameter.name else one for key, one in structure.stated.items()
    }
    try:
        flat = exact_posterior(checked(structure.with_priors(stated)))
    except PlainbayesError:
        return None
    position = list(fit[parameter.name].names).index(name)
    return take(flat.marginals[parameter.name], np.array([position]))


def _widen(posterior: Range, curves: list[Range]) -> Range:
    low, high = posterior
    length = high - low
    for lower, upper in curves:
        if upper - lower > WIDEST * length:
            lower = max(lower, posterior[0] - length / 4)
            upper = min(upper, posterior[1] + length / 4)
        low, high = min(low, lower), max(high, upper)
    return low, high


def _curve(distribution: Distribution, shown: Range) -> Curve:
    shape = outline(distribution, shown)
    return shape.x, shape.height
