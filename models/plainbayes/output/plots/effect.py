"""The average outcome along a predictor, with the data beside it."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainbayes.answers.averages.changes import check_column, levels_of
from plainbayes.answers.averages.steps import step_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.shares import is_told_by_shares, shares_of
from plainbayes.answers.survival import is_of_times
from plainbayes.errors import InputError
from plainbayes.modelling.structure import Structure
from plainbayes.output.plots.drawing import draw_scene
from plainbayes.output.plots.places import Places, places
from plainbayes.output.plots.scene import Scene
from plainbayes.output.plots.series import as_settings, partner, predictors
from plainbayes.output.plots.shares import draw_apart, draw_one_sample, draw_together
from plainbayes.output.plots.step import draw_step
from plainbayes.output.words.units import Unit, check_per
from plainbayes.quantity.arguments import check_whole
from plainbayes.quantity.drawing.look import COLOURS, look

PRIOR_LINES = 50


@look()
def plot_effect(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    lines: int | None = None,
    data: bool = True,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A line for each value of `by`. Other predictors are averaged over, unless `at` holds them.

    `lines` draws that many curves in place of the band, as a prior does by default.
    """
    structure = fit.structure
    if is_told_by_shares(structure):
        check_per(structure, per)
        options: dict[str, Any] = {"at": at, "lines": lines, "data": data, "width": width, "ax": ax}
        return plot_shares(fit, along=along, by=by, **options)
    if all(x is None for x in (along, by, at, lines)) and (step := step_of(fit)):
        return draw_step(step, Unit(fit, per), data, width, ax)
    lines = _lines(fit, lines)
    scene = Scene(fit, *_layout(structure, along, by, at))
    return draw_scene(scene, Unit(fit, per), width, ax, lines=lines, data=data, outcomes=False)


@look()
def plot_shares(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    lines: int | None = None,
    data: bool = True,
    width: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """As the effect, for the share of each category, of zeros, or that survives a round time.

    A few categories are the lines of one panel. With more, or with `by`, each has a panel.
    """
    structure, shares, lines = fit.structure, shares_of(fit), _lines(fit, lines)
    if not shares:
        raise InputError(
            "Shares are of categories, of zeros, or of those who survive. Use plot('effect') or "
            "plot('posterior')."
        )
    if not (structure.observations.columns.keys or along or by or at):
        if is_of_times(structure):
            raise InputError("This model has no predictor. Use plot('survival').")
        return draw_one_sample(fit, shares, data, width, ax)
    where, by, settings = _layout(structure, along, by, at)
    scenes = [Scene(one.view, where, by, settings, one.seen, len(shares)) for one in shares]
    if len(shares) == 1:
        return draw_scene(scenes[0], Unit(shares[0].view, None), width, ax, lines, data, False)
    if by is None and len(shares) <= len(COLOURS):
        return draw_together(shares, scenes, lines, data, width, ax)
    return draw_apart(shares, scenes, lines, data, width, ax)


def _lines(fit: Fitted, lines: int | None) -> int:
    check_whole("lines", lines, 0)
    return (0 if fit.is_posterior else PRIOR_LINES) if lines is None else lines


def _layout(
    structure: Structure, along: str | None, by: str | None, at: Mapping[str, Any] | None
) -> tuple[Places, str | None, dict[str, list[Any]]]:
    """The axis, the column that makes the lines, and the settings."""
    settings = as_settings(structure, at)
    for option, name in (("along", along), ("by", by)):
        if name is not None:
            check_column(structure, option, name)
    if not structure.observations.columns.keys:
        raise InputError(
            "This model has no predictor, so no effect to draw. Use plot('posterior')."
        )
    if by is None:
        by = next(
            (x for x, values in settings.items() if len(values) > 1 and along not in (None, x)),
            None,
        )
    if along is None:
        free = [x for x in predictors(structure) if x != by and len(settings.get(x, ())) != 1]
        along = next(iter(free), by)
        if along == by:
            by = None
        elif along and by is None:
            by = partner(structure, along, {x: v for x, v in settings.items() if len(v) == 1})
            if by and levels_of(structure, along) and not levels_of(structure, by):
                along, by = by, along
    elif along == by:
        raise InputError(f"along= and by= are both {by!r}. Give by= another predictor, or none.")
    return places(structure, along, None), by, settings


@look()
def plot_fit(
    fit: Fitted,
    *,
    along: str | None = None,
    by: str | None = None,
    new: object = None,
    width: float = 0.95,
    per: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The effect, with a band for a new outcome, along any column. `new` adds future rows."""
    structure = fit.structure
    if is_told_by_shares(structure):
        what, kind = ("Categories", "shares") if structure.family.levels else ("Times", "survival")
        raise InputError(f"{what} are drawn as shares, and not about a mean. Use plot({kind!r}).")
    where = places(structure, along, new)
    if by is not None:
        check_column(structure, "by", by)
        if by in where.columns:
            raise InputError(f"The picture runs along {by!r}. Give by= another predictor, or none.")
    elif where.columns and where.columns[0] in predictors(structure):
        by = partner(structure, where.columns[0], {})
    scene = Scene(fit, where, by, {})
    return draw_scene(scene, Unit(fit, per), width, ax, lines=0, data=True, outcomes=True)
