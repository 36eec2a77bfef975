"""A funnel: the limits that chance allows each group, and wider ones for real variation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plainbayes.answers.expected import expected_of
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.groups import Groups, groups_of, levels
from plainbayes.answers.studies import is_meta_analysis
from plainbayes.answers.tables import Answers
from plainbayes.answers.yardstick import yardstick_notes
from plainbayes.errors import InputError
from plainbayes.maths.arrays import Array
from plainbayes.maths.distributions import continuous
from plainbayes.maths.special import quiet
from plainbayes.modelling.links import IDENTITY, LOG, LOGIT
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table

WIDTH = 0.998
CLIP, CLIPPED_VARIANCE = 1.5, 0.7785  # a standard Normal, winsorised at ± CLIP, has this variance
VERDICTS = np.array(["very low", "low", "within", "high", "very high"], object)


def outliers(fit: Fitted, group: str | None = None, width: float = WIDTH) -> Table:
    """One row for each group that has data, the most extreme first.

    >>> import plainbayes as pb
    >>> fit = pb.poisson([20, 24, 19, 22, 18, 21, 55, 23], by=list("abcdefgh")).fit()
    >>> fit.outliers().iloc[0][["group", "verdict"]].tolist()
    ['g', 'very high']
    """
    return funnel_of(groups_of(fit, group)).table(width)


@dataclass(frozen=True)
class Funnel:
    """The groups that are `used`. By chance, `adjusted` has the variance `variance / size`."""

    groups: Groups
    used: Array
    size: Array
    adjusted: Array
    centre: float
    variance: float
    notes: tuple[str, ...] = ()

    @quiet
    def chance(self, size: Array, width: float) -> Array:
        """Where the average of so much data falls, if its true value is the centre."""
        family, q = self.groups.fit.structure.family, levels(width)[1:, None]
        centre, variance, allowed = np.array([self.centre]), self.variance / size, family.mean_range
        if not self.variance:
            return np.full((2, len(size)), self.centre)
        if family.reduction == "sums":
            size = np.maximum(np.rint(size), 1) if family.size.caps else size
            return family.distribution(size, centre).quantile(q) / size
        # Other families' totals have no simple distribution, so two moments are matched.
        if all(allowed.finite):
            span = allowed.upper - allowed.lower
            share = (centre - allowed.lower) / span
            trials = np.maximum(share * (1 - share) * span**2 / variance - 1, 1e-3)
            found = continuous.Beta(share * trials, (1 - share) * trials).quantile(q)
            found = allowed.lower + span * found
        elif any(allowed.finite):
            found = continuous.Gamma(centre**2 / variance, centre / variance).quantile(q)
        else:
            found = continuous.Normal(centre, np.sqrt(variance)).quantile(q)
        if self.groups.fit.structure.request.zeros and not self.groups.fit.structure.response.size:
            cells = self.groups.fit.structure.cells  # a few rows may well be all zeros
            all_zeros = np.average(cells.outcome == 0, weights=cells.count) ** size
            found[0] = np.where(all_zeros > q[0], 0, found[0])
        if family.support.whole:
            found = found + np.array([[-0.5], [0.5]]) / size
        return np.clip(found, allowed.lower, allowed.upper)

    @quiet
    def wider(self, size: Array, width: float) -> Array:
        """Chance and real variation, added in quadrature, and never inside chance alone."""
        chance, (middle, sd) = self.chance(size, width), self.variation
        allowed = self.groups.fit.structure.family.mean_range
        link = next((one for one in (LOGIT, LOG) if one.range == allowed), IDENTITY)
        if not allowed.lower < middle < allowed.upper:
            return chance
        at, z = np.array(middle), special.ndtri(levels(width)[1:, None])
        real = link.invert(link.apply(at) + z * sd / link.slope(at)) - middle
        lower, upper = middle + np.sign(z) * np.hypot(chance - self.centre, real)
        found = [np.minimum(lower, chance[0]), np.maximum(upper, chance[1])]
        return np.clip(found, allowed.lower, allowed.upper)

    @cached_property
    def variation(self) -> tuple[float, float]:
        """The middle of the groups' true values, and their sd.

        This is Huber's proposal 2: z-scores are winsorised, so that an outlier cannot widen the
        limits that it is judged by. Nor can the largest groups outweigh the next largest.
        """
        count, noise = len(self.size), self.variance / self.size
        if count < 2 or not self.variance:
            return self.centre, 0.0
        floored = np.maximum(noise, np.sort(noise)[min(max(2, count // 10), count - 1)])
        middle, between = self.centre, 0.0
        for _ in range(200):
            sd, weight = np.sqrt(noise + between), 1 / (floored + between)
            z = np.clip((self.adjusted - middle) / sd, -CLIP, CLIP)
            excess = z**2 / CLIPPED_VARIANCE * count / (count - 1) - 1
            middle += weight @ z / (weight @ (1 / sd))
            between = max(0.0, between + weight @ excess / (weight @ sd**-2) / 2)
        return float(middle), float(np.sqrt(between))

    def table(self, width: float = WIDTH) -> Table:
        groups, value = self.groups, self.adjusted
        chance, wider = self.chance(self.size, width), self.wider(self.size, width)
        slack = 1e-9 * (chance[1] - chance[0]) + 1e-12 * abs(self.centre)
        steps = sum(
            (value > upper + slack).astype(int) - (value < lower - slack)
            for lower, upper in (chance, wider)
        )
        columns = {
            "group": np.array(groups.labels, object)[self.used],
            "size": self.size,
            "raw": groups.raw[self.used],
            "adjusted": value,
            "chance_lower": chance[0],
            "chance_upper": chance[1],
            "wider_lower": wider[0],
            "wider_upper": wider[1],
            "verdict": VERDICTS[2 + steps],
        }
        order = np.lexsort([-np.abs(value - self.centre) * np.sqrt(self.size), -np.abs(steps)])
        notes = [
            f"High and low are outside the {format_width(width)} limits of chance. Very high and "
            f"very low are also outside the wider limits, which allow for real variation."
        ]
        if groups.is_adjusted:
            notes.append("Adjusted is at the whole table's case mix, and size is effective size.")
        ordered = {name: column[order] for name, column in columns.items()}
        return Answers(ordered, notes=[*notes, *self.notes, *groups.fit.notes])


@quiet
def funnel_of(groups: Groups) -> Funnel:
    expected, notes = expected_of(groups), yardstick_notes(groups.fit.structure)
    if expected.notes:
        notes = ["Size is the expected events, and raw is observed / expected.", *expected.notes]
    groups = expected.groups
    structure = groups.fit.structure
    family, used = structure.family, np.flatnonzero(groups.weight > 0)
    if not len(used):
        raise InputError(f"No group has any {family.size.name}, so there is no funnel.")
    size, noise = groups.weight[used], (expected.variance() * expected.stretch**2)[used]
    if family.reduction == "sums":
        variance = family.distribution(1.0, np.array(expected.level)).sd() ** 2
    else:
        variance = np.average(noise * size, weights=size)
    if groups.is_adjusted and variance:
        size = variance / np.where(noise > 0, noise, variance / size)
    centre = groups.average if is_meta_analysis(structure) else expected.level
    return Funnel(
        groups, used, size, expected.adjusted[used], centre, float(variance), tuple(notes)
    )
