"""Which group is best, by how much, and what choosing each would cost."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
import pandas as pd

from plainbayes.answers.arms import Arms, Names, arms_of, categories_as_arms, names_the_categories
from plainbayes.answers.best import chance_and_loss
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, direction, levels, meaning_of, usual_baseline
from plainbayes.answers.link_range import PLAUSIBLE
from plainbayes.answers.scales import Difference, Ratio
from plainbayes.answers.split import Plan, Split, check_split
from plainbayes.answers.tables import Answers
from plainbayes.answers.yardstick import compared
from plainbayes.data.labels import label
from plainbayes.errors import InputError, UnknownNameError, choices
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.bounds import UNIT
from plainbayes.maths.distributions.empirical import Draws
from plainbayes.maths.special import quiet
from plainbayes.modelling.strata import SEPARATOR
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage
from plainbayes.quantity.arguments import as_number
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table


class Margin(NamedTuple):
    """The least gain that counts: a difference, or if `relative` a share of the baseline."""

    size: float
    relative: bool = False

    def __str__(self) -> str:
        return f"{100 * self.size:g}% of its value" if self.relative else f"{self.size:g}"


class Compared(NamedTuple):
    """One column for each group. `difference` and `ratio` have a row for each level."""

    p_best: Array
    expected_loss: Array
    difference: Array
    ratio: Array
    p_better: Array


@dataclass(frozen=True)
class Decision:
    """`parts` has a table of the arms overall, and then one for each segment."""

    arms: Arms
    baseline: int
    best: str
    margin: Margin
    width: float
    split: Split | None
    parts: list[pd.DataFrame]

    @property
    def names(self) -> list[str]:
        """Of the parts."""
        segments = self.arms.segments
        return ["(overall)" if "overall" in segments else "overall", *segments]

    @property
    def threshold(self) -> float:
        """The probability that makes a winner. Two arms have one if their interval excludes 0."""
        return (1 + self.width) / 2

    def winner(self, part: pd.DataFrame) -> int | None:
        """The arm that is clearly the best, and that clearly beats the baseline by the margin."""
        leader = int(part["p_best"].argmax())
        chances = part.iloc[leader][["p_best", "p_better"]].dropna()
        return leader if (chances >= self.threshold).all() else None

    def table(self) -> Table:
        table = pd.concat(self.parts, ignore_index=True)
        if self.arms.segments:
            table.insert(0, "segment", np.repeat(self.names, len(self.arms.overall)))
        return Answers(table, notes=self._notes())

    def _notes(self) -> list[str]:
        arms, overall = self.arms, self.arms.overall
        by_margin = f" by more than {self.margin}" if self.margin.size else ""
        notes = [
            *([self.split.sentence()] if self.split else []),
            f"The baseline is {overall.labels[self.baseline]}. "
            f"Estimates are medians with {format_width(self.width)} intervals.",
            meaning_of(self.best),
            f"p_better is the probability of beating the baseline{by_margin}.",
            *arms.notes,
        ]
        if any(part["ratio"].isna().all() for part in self.parts):
            notes.append(f"There is no ratio or lift, because {_no_ratio(overall.fit.structure)}.")
        draws = f"comparisons are from {overall.draws:,} joint draws."
        if overall.independent:
            notes.append("Found by integration, with no sampling noise.")
        elif any(one.independent for one in arms.segments.values()):
            notes.append(f"Segments are found by integration. The overall {draws}")
        else:
            notes.append(f"The {draws}")
        return [*notes, *overall.fit.notes]


@stage("comparing the arms")
def decide(
    fit: Fitted,
    group: Names = None,
    within: Names = None,
    baseline: object = None,
    best: str = "highest",
    margin: float | str = 0.0,
    split: Plan | None = None,
    width: float = 0.95,
    category: object = None,
    until: float | None = None,
) -> Decision:
    """The expected loss is E|the best arm's value − this arm's|, and the lift is ratio − 1.

    `p_better` is the probability of beating the baseline by more than `margin`.

    >>> import plainbayes as pb
    >>> arms = pb.binomial([120, 145], trials=[2400, 2380], by=["A", "B"], priors="flat")
    >>> print(decide(arms.fit()).table()["p_better"][1].round(6))
    0.950345
    """
    structure = fit.structure
    sign, q = direction(best), levels(width)
    if group is None and within is None and names_a_combination(structure, baseline):
        group = structure.strata.columns
    if not names_the_categories(structure, group):
        arms = arms_of(compared(fit, category, until), group, within)
    elif any(option is not None for option in (category, until, split)):
        raise InputError(
            f"Here the categories of {structure.response.outcome} are set against each other, so "
            f"category=, until= and split= do not apply. To compare groups, name them with by=."
        )
    else:
        arms = categories_as_arms(fit, within)
    overall = arms.overall
    least = as_margin(overall.fit.structure, margin)
    if len(overall) < 2:
        raise InputError(f"{overall.factor} has only one group, and a decision needs at least two.")
    base = _position(overall, baseline)
    checked = None if split is None else check_split(overall, split)
    parts = [_part(one, base, sign, least, q) for one in (overall, *arms.segments.values())]
    return Decision(arms, base, best, least, width, checked, parts)


def as_margin(structure: Structure, margin: float | str) -> Margin:
    if isinstance(margin, str):
        try:
            found = Margin(float(margin.strip().removesuffix("%")) / 100, relative=True)
        except ValueError:
            found = Margin(inf)
        if not margin.strip().endswith("%") or not isfinite(found.size):
            raise InputError(f"margin: {margin!r} is not a number, or a percentage such as '2%'.")
        return found
    if not isfinite(margin := as_number("margin", margin)):
        raise InputError(f"margin: {margin} is not a finite number.")
    if structure.family.mean_range == UNIT and abs(margin) >= 1:
        raise InputError(
            f"margin: proportions lie between 0 and 1, so they cannot differ by {margin:g}. For "
            f"{margin:g} percentage points, give {margin / 100:g}. For a share of the baseline, "
            f"give '{margin:g}%'."
        )
    return Margin(margin)


def names_a_combination(structure: Structure, baseline: object) -> bool:
    """Whether the baseline has a value for each of several columns of `by`."""
    strata = structure.strata
    if len(strata.columns) < 2 or baseline is None:
        return False
    is_whole = isinstance(baseline, tuple | list) and len(baseline) == len(strata.columns)
    return is_whole or label(baseline) in strata.labels


def _position(groups: Groups, baseline: object) -> int:
    if baseline is None:
        designs = groups.fit.structure.designs
        names = groups.factor, f"C({groups.factor})"
        own = [one.references[name] for one in designs for name in names if name in one.references]
        first = [text for text in own if text in groups.labels]
        ordered = [*first, *groups.labels]
        return groups.labels.index(ordered[usual_baseline(ordered)])
    parts = baseline if isinstance(baseline, tuple | list) else [baseline]
    text = SEPARATOR.join(map(label, parts))
    if text not in groups.labels:
        raise UnknownNameError(
            f"baseline: {text!r} is not a group of {groups.factor}. {choices(text, groups.labels)}"
        )
    return groups.labels.index(text)


def _no_ratio(structure: Structure) -> str:
    return "the outcome is a logarithm" if structure.is_logged else "the baseline may be negative"


def _part(groups: Groups, base: int, sign: int, margin: Margin, q: Array) -> pd.DataFrame:
    structure = groups.fit.structure
    has_ratio = bool(groups.marginal.take(np.array([base])).cdf(-1e-300)[0] <= PLAUSIBLE)
    has_ratio = has_ratio and not structure.is_logged
    if margin.relative and not has_ratio:
        raise InputError(
            f"margin: a percentage means nothing here, because {_no_ratio(structure)}. Give a "
            f"difference in {structure.response.outcome}."
        )
    compare = _integrated if groups.independent else _simulated
    found = compare(groups, base, sign, margin, q, has_ratio)
    found.difference[:, base], found.p_better[base] = 0, np.nan
    found.ratio[:, base] = 1 if has_ratio else np.nan
    ends = groups.marginal.quantile(q[:, None])
    columns = {
        "group": groups.labels,
        **dict(zip(("estimate", "lower", "upper"), ends, strict=True)),
        "p_best": found.p_best,
        "expected_loss": found.expected_loss,
    }
    intervals = {"difference": found.difference, "ratio": found.ratio, "lift": found.ratio - 1}
    for name, rows in intervals.items():
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), rows, strict=True)
    return pd.DataFrame({**columns, "p_better": found.p_better})


def _integrated(
    groups: Groups, baseline: int, sign: int, margin: Margin, q: Array, has_ratio: bool
) -> Compared:
    marginal, others = groups.marginal, np.delete(np.arange(len(groups)), baseline)
    pair = marginal.take(others), marginal.take(np.full(len(others), baseline))
    (difference, ratio), better = np.full((2, len(q), len(groups)), np.nan), np.empty(len(groups))
    gap = Difference.of(*pair)
    difference[:, others] = gap.quantile(q[:, None])
    if has_ratio:
        ratio[:, others] = Ratio.of(*pair).quantile(q[:, None])
    gain, no_gain = (Ratio.of(*pair), 1) if margin.relative else (gap, 0)
    better[others] = gain.tail(no_gain + sign * margin.size, upper=sign > 0)
    return Compared(*chance_and_loss(marginal, sign), difference, ratio, better)


@quiet
def _simulated(
    groups: Groups, baseline: int, sign: int, margin: Margin, q: Array, has_ratio: bool
) -> Compared:
    drawn, start = np.empty((groups.draws, len(groups))), 0
    chance, loss, better = np.zeros((3, len(groups)))
    for piece in groups.pieces():
        drawn[start : (start := start + len(piece))] = piece
        top = (sign * piece).max(axis=1, keepdims=True)
        shortfall = np.where(sign * piece == top, 0, top - sign * piece)  # the top can be infinite
        chance += ((shortfall == 0) / (shortfall == 0).sum(axis=1, keepdims=True)).sum(axis=0)
        loss += shortfall.sum(axis=0)
        least = margin.size * (piece[:, [baseline]] if margin.relative else 1)
        better += (sign * (piece - piece[:, [baseline]]) > least).sum(axis=0)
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
    family, posterior = groups.fit.structure.family, groups.fit.posterior
    if groups.marginal is posterior.marginals.get(family.mean_name):
        moments = next(one for one in posterior.variables if one.name == family.mean_name).moments
        if np.isnan(moments).any():  # they were left to be read from the draws
            moments = getattr(groups.marginal, "moments", inf)
        heavy = np.broadcast_to(np.asarray(moments) <= 1, len(groups))
    else:
        heavy = ~np.isfinite(groups.marginal.mean())
    bad_end, good_end = family.mean_range.finite[::sign]
    return (heavy & (not bad_end)) | ((heavy.sum() > heavy) & (not good_end))
