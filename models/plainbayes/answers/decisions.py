"""Which group is best, by how much, and what choosing each would cost."""

from collections.abc import Sequence
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from plainbayes.answers.best import chance_and_loss
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import PLAUSIBLE
from plainbayes.answers.groups import Groups, direction, groups_of, levels, meaning_of
from plainbayes.answers.scales import Difference, Ratio
from plainbayes.answers.tables import Answers
from plainbayes.data.labels import label
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.maths.special import quiet
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.quantity.arguments import as_number
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table


class Compared(NamedTuple):
    """One column for each group. `difference` and `ratio` have a row for each level."""

    p_best: Array
    expected_loss: Array
    difference: Array
    ratio: Array
    p_better: Array


def decide(
    fit: Fitted,
    baseline: object = None,
    best: str = "highest",
    margin: float = 0.0,
    width: float = 0.95,
) -> Table:
    """One row for each group of `by`.

    The expected loss is E|the best group's value − this group's|, and the lift is ratio − 1.
    `p_better` is the probability of beating the baseline by more than `margin`.

    >>> import plainbayes as pb
    >>> arms = pb.binomial([120, 145], trials=[2400, 2380], by=["A", "B"], priors="flat")
    >>> print(arms.fit().decide()["p_better"][1].round(6))
    0.950345
    """
    if not fit.structure.request.by:
        raise InputError(
            "decide() compares the groups of by=, and this fit has none. For a formula, use "
            "contrast() to compare scenarios, or league() to rank the groups of a term."
        )
    groups = groups_of(fit)
    if len(groups) < 2:
        raise InputError(f"{groups.factor} has only one group, and a decision needs at least two.")
    if not isfinite(margin := as_number("margin", margin)):
        raise InputError(f"margin: {margin} is not a finite number.")
    if fit.structure.family.mean_range == UNIT and abs(margin) >= 1:
        raise InputError(
            f"margin: proportions lie between 0 and 1, so they cannot differ by {margin:g}. For "
            f"{margin:g} percentage points, give {margin / 100:g}."
        )
    base = _position(groups, baseline)
    has_ratio = bool(groups.marginal.take(np.array([base])).cdf(-1e-300)[0] <= PLAUSIBLE)
    has_ratio = has_ratio and not fit.structure.is_logged
    compare = _integrated if groups.independent else _simulated
    found = compare(groups, base, direction(best), margin, levels(width), has_ratio)
    found.difference[:, base], found.p_better[base] = 0, np.nan
    found.ratio[:, base] = 1 if has_ratio else np.nan
    columns = {
        "group": groups.labels,
        **dict(zip(("estimate", "lower", "upper"), groups.interval(width), strict=True)),
        "p_best": found.p_best,
        "expected_loss": found.expected_loss,
    }
    intervals = {"difference": found.difference, "ratio": found.ratio, "lift": found.ratio - 1}
    for name, rows in intervals.items():
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), rows, strict=True)
    by_margin = f" by more than {margin:g}" if margin else ""
    notes = [
        f"The baseline is {groups.labels[base]}. "
        f"Estimates are medians with {format_width(width)} intervals.",
        meaning_of(best),
        f"p_better is the probability of beating the baseline{by_margin}.",
    ]
    if not has_ratio:
        reason = (
            "the outcome is a logarithm"
            if fit.structure.is_logged
            else "the baseline may be negative"
        )
        notes.append(f"There is no ratio or lift, because {reason}.")
    if groups.independent:
        notes.append("Found by integration, with no sampling noise.")
    else:
        notes.append(f"The comparisons are from {groups.draws:,} joint draws.")
    return Answers({**columns, "p_better": found.p_better}, notes=[*notes, *fit.notes])


def usual_baseline(labels: Sequence[str]) -> int:
    """The position of a group that is named control or baseline, or else of the first.

    >>> usual_baseline(["blue", "Control"]), usual_baseline(["blue", "green"])
    (1, 0)
    """
    return next((k for k, text in enumerate(labels) if text.lower() in ("control", "baseline")), 0)


def _position(groups: Groups, baseline: object) -> int:
    if baseline is None:
        return usual_baseline(groups.labels)
    parts = baseline if isinstance(baseline, tuple | list) else [baseline]
    text = SEPARATOR.join(map(label, parts))
    if text not in groups.labels:
        raise UnknownNameError(
            f"baseline: {text!r} is not a group of {groups.factor}. {choices(text, groups.labels)}"
        )
    return groups.labels.index(text)


def _integrated(
    groups: Groups, baseline: int, sign: int, margin: float, q: Array, has_ratio: bool
) -> Compared:
    marginal, others = groups.marginal, np.delete(np.arange(len(groups)), baseline)
    pair = marginal.take(others), marginal.take(np.full(len(others), baseline))
    (difference, ratio), better = np.full((2, len(q), len(groups)), np.nan), np.empty(len(groups))
    gap = Difference.of(*pair)
    difference[:, others] = gap.quantile(q[:, None])
    better[others] = gap.sf(margin) if sign > 0 else gap.cdf(-margin)
    if has_ratio:
        ratio[:, others] = Ratio.of(*pair).quantile(q[:, None])
    return Compared(*chance_and_loss(marginal, sign), difference, ratio, better)


@quiet
def _simulated(
    groups: Groups, baseline: int, sign: int, margin: float, q: Array, has_ratio: bool
) -> Compared:
    drawn, start = np.empty((groups.draws, len(groups))), 0
    chance, loss, better = np.zeros((3, len(groups)))
    for piece in groups.pieces():
        drawn[start : (start := start + len(piece))] = piece
        shortfall = (sign * piece).max(axis=1, keepdims=True) - sign * piece
        chance += ((shortfall == 0) / (shortfall == 0).sum(axis=1, keepdims=True)).sum(axis=0)
        loss += shortfall.sum(axis=0)
        better += (sign * (piece - piece[:, [baseline]]) > margin).sum(axis=0)
    difference, ratio = np.full((2, len(q), len(groups)), np.nan)
    base = drawn[:, [baseline]]
    for part in chunks(len(groups), groups.draws):
        difference[:, part] = Draws(drawn[:, part] - base, whole=False).quantile(q[:, None])
        if has_ratio:
            ratio[:, part] = Draws(drawn[:, part] / base, whole=False).quantile(q[:, None])
    loss[_unbounded_loss(groups, sign)] = inf
    return Compared(chance / len(drawn), loss / len(drawn), difference, ratio, better / len(drawn))


def _unbounded_loss(groups: Groups, sign: int) -> Array:
    """A group's loss is infinite if its bad tail has no mean, or another's good tail has none."""
    name = groups.fit.structure.family.mean_name
    variable = next(one for one in groups.fit.posterior.variables if one.name == name)
    moments = variable.moments
    if np.isnan(moments).any():  # they were left to be read from the draws
        moments = getattr(groups.marginal, "moments", inf)
    heavy = np.broadcast_to(np.asarray(moments) <= 1, len(groups))
    bad_end, good_end = variable.bounds.finite[::sign]
    return (heavy & (not bad_end)) | ((heavy.sum() > heavy) & (not good_end))
