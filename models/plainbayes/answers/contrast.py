"""One scenario against another, under the same parameters."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecasts import KINDS, PLAUSIBLE, Forecast, Simulator
from plainbayes.answers.groups import is_independent
from plainbayes.answers.new_rows import needs_size, new_rows
from plainbayes.answers.scales import Difference, OddsRatio, Ratio, order_at
from plainbayes.errors import InputError
from plainbayes.inference.posterior import within_limit
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values, chunks
from plainbayes.maths.bounds import REAL, UNIT, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine
from plainbayes.maths.distributions.empirical import Draws, Simulated, tail_order
from plainbayes.maths.special import quiet
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import Tails

SCALES = ("difference", "ratio", "lift", "odds_ratio")
WORDS = {
    "difference": "difference in",
    "ratio": "ratio of",
    "lift": "lift in",
    "odds_ratio": "odds ratio of",
}


def contrast(
    fit: Fitted, new: object, baseline: object, scale: str = "difference", kind: str = "expected"
) -> Quantity:
    """Each row of `new` against the one row of `baseline`, or against its own row there.

    Both sides share the draws of parameters and of new groups. Outcomes get noise of their own.

    >>> import plainbayes as pb
    >>> fit = pb.poisson([10, 20], exposure=[1, 1], by=["A", "B"], priors="flat").fit()
    >>> round(fit.contrast({"group": "B"}, {"group": "A"}, scale="ratio", kind="rate").mean(), 6)
    2.1
    """
    check_option("scale", scale, SCALES)
    check_option("kind", kind, KINDS)
    structure = fit.structure
    if scale == "odds_ratio":
        if structure.family.mean_range != UNIT or kind == "outcome":
            raise InputError(
                "An odds ratio compares probabilities, so it needs a model of proportions and "
                "kind='expected' or 'rate'. Otherwise use scale='ratio'."
            )
        kind = "rate"
    (frame, rows), (base, base_rows) = (
        new_rows(structure, one, {}, needs_size(structure, kind)) for one in (new, baseline)
    )
    if len(base) not in (1, len(frame)):
        raise InputError(
            f"baseline has {len(base):,} rows and new has {len(frame):,}. Give one baseline row, "
            f"or one for each new row."
        )
    both = pd.concat([frame, base], join="inner", ignore_index=True)
    joined = replace(structure.rows(both), size=np.r_[rows.size, base_rows.size])
    against = len(frame) + np.arange(len(frame)) % len(base)
    found = Contrast(
        Forecast(fit, both, joined, kind), against, "ratio" if scale == "lift" else scale
    )
    name = f"{WORDS[scale]} {found.forecast.name}"
    quantity = found.quantity(
        [name] if len(frame) == 1 else [f"{name}[{row}]" for row in frame.index], name
    )
    return quantity - 1 if scale == "lift" else quantity


@dataclass(frozen=True)
class Contrast:
    """The forecast's first rows are the new ones, and row i is compared with row `against[i]`."""

    forecast: Forecast
    against: Array
    scale: str

    def quantity(self, names: list[str], label: str) -> Quantity:
        forecast, fit = self.forecast, self.forecast.fit
        forecast.refuse_negative_means()
        if self.scale == "ratio":
            self._refuse_doubtful_baselines()
        distribution = self._integrated() or self._linear()
        exact = distribution is not None
        even = not exact and forecast.can_use_even_points(len(names))
        if distribution is None:
            distribution = self._simulated(*forecast.points(even))

        def joint(index: Array, n: int | None, seed: int | None) -> Array:
            within_limit(n or fit.size, len(index))
            return self._simulator(forecast.values(n, seed), seed)(index)

        further = forecast.further(lambda values: self._simulator(values, None))
        tails = None if exact else Tails(partial(self._unsettled, even=even), further)
        notes = forecast.notes("contrast", simulated=not (exact or even))
        return Quantity(names, distribution, joint, label, notes, tails=tails)

    def _linear(self) -> Distribution | None:
        if self.scale != "difference":
            return None
        new, baseline = self._sides
        errors = np.hypot(*self.forecast.rows.size[self._sides])
        return self.forecast.linear(lambda mean, n: mean(new) - mean(baseline), errors)

    def _unsettled(self, index: Array, even: bool) -> Array:
        """The least order of moment that too few points carry. See `Forecast.unsettled`."""
        forecast, new, baseline = self.forecast, *self._sides[:, index]
        if self.scale == "difference":
            return np.minimum(forecast.unsettled(new, even), forecast.unsettled(baseline, even))
        if forecast.kind == "outcome":  # such a ratio has no moments
            return np.full(len(index), inf)
        return forecast.unsettled_by(partial(self._simulator, seed=None), index, even, False)

    def _simulator(self, values: Values, seed: int | None) -> Simulator:
        simulate = self.forecast.simulator(values, seed)

        @quiet
        def compare(index: Array) -> Array:
            x, y = simulate(index), simulate(self.against[index])
            if self.scale == "difference":
                return x - y
            return np.where(
                x == y, 1, x / y if self.scale == "ratio" else x * (1 - y) / (y * (1 - x))
            )

        return compare

    def _integrated(self) -> Distribution | None:
        fit, rows, kind = self.forecast.fit, self.forecast.rows, self.forecast.kind
        sides = self._sides
        family, groups = fit.structure.family, rows.groups[sides]
        sizes = (
            rows.size[sides] if kind == "expected" and family.size.scales else np.ones(sides.shape)
        )
        if kind == "outcome" or not is_independent(fit) or self._same.any() or not sizes.all():
            return None
        first, second = (fit.posterior.marginals[family.mean_name].take(one) for one in groups)
        if self.scale == "difference" and (sizes[0] != sizes[1]).any():
            return Difference.of(Affine(first, sizes[0]), Affine(second, sizes[1]))
        if self.scale == "difference":
            return Affine(Difference.of(first, second), sizes[0])
        return Affine(
            (Ratio if self.scale == "ratio" else OddsRatio).of(first, second), sizes[0] / sizes[1]
        )

    def _simulated(self, values: Values, n: int) -> Distribution:
        simulate, count = self._simulator(values, None), len(self.against)
        difference = self.scale == "difference"
        if difference:
            moments = self.forecast.moments[self._sides].min(axis=0)
        else:
            moments = self._ratio_moments(simulate, n)
        whole = difference and self.forecast.whole
        if n * count <= CHUNK_ELEMENTS:
            return Draws(simulate(np.arange(count)), self._bounds, moments, whole)
        return Simulated(simulate, count, n, self._bounds, moments, whole)

    @cached_property
    def _sides(self) -> Array:
        """The positions of the new rows, and below them those of their baselines."""
        return np.stack([np.arange(len(self.against)), self.against])

    @cached_property
    def _same(self) -> Array:
        """Which rows are in their baseline's group of `by`."""
        return np.equal(*self.forecast.rows.groups[self._sides])

    @property
    def _bounds(self) -> Bounds:
        family = self.forecast.fit.structure.family
        if self.scale != "difference":
            return family.support.bounds
        return Bounds(-1, 1) if family.mean_range == UNIT and self.forecast.kind == "rate" else REAL

    def _refuse_doubtful_baselines(self) -> None:
        """A ratio needs a baseline that is clearly positive."""
        forecast, fit = self.forecast, self.forecast.fit
        baselines, simulate = np.unique(self.against), forecast.simulator(forecast.values(), None)
        for part in chunks(len(baselines), fit.size):
            if forecast.kind != "outcome" and fit.structure.family.mean_range.lower == 0:
                empty = forecast.rows.size[baselines[part]] == 0
                chance = empty * float(forecast.kind == "expected")
            elif forecast.kind != "outcome" and is_independent(fit):
                marginal = fit.posterior.marginals[fit.structure.family.mean_name]
                chance = marginal.take(forecast.rows.groups[baselines[part]]).cdf(0)
            else:
                chance = (simulate(baselines[part]) <= 0).mean(axis=0)
            if chance.max() > PLAUSIBLE:
                raise InputError(
                    f"baseline, row {part.start + int(chance.argmax()) + 1}: {forecast.name} is "
                    f"0 or less with probability {chance.max():.1%}, so a ratio to it means "
                    f"nothing. Use scale='difference'."
                )

    def _ratio_moments(self, simulate: Simulator, n: int) -> Array:
        """The order below which the ratio has moments. A baseline that can reach 0 leaves none."""
        forecast, structure = self.forecast, self.forecast.fit.structure
        if forecast.kind == "outcome":
            return np.zeros(1)
        family, regression = structure.family, structure.regression
        if not any(family.mean_range.finite):
            return np.where(self._same & (not regression), inf, 0.0)
        if not regression and family.support.whole:
            return np.where(self._same, inf, self._orders())
        groups = [term for one in structure.regressions.values() for term in one.groups]
        if regression:
            orders = {one.name: np.min(one.moments) for one in forecast.fit.posterior.variables}
            heavy = any(orders[name] < inf for name in regression.fixed.names)
            if heavy or regression.measure == "difference":
                return np.zeros(1)
            light = all(one.prior.far_out == -inf for one in regression.fixed.free)
            if light and not structure.latent_terms and len(structure.regressions) == 1:
                return np.full(1, inf)
        # Otherwise the exponent is set by the data, and no formula gives it.
        everyone = np.arange(len(self.against))
        parts = chunks(len(everyone), n)
        found = np.concatenate([tail_order(simulate(everyone[part])) for part in parts])
        # A new group's spread has a power-law tail, which cancels only if both sides share it.
        labels = forecast.frame[list({name for term in groups for name in term.grouping.variables})]
        labels = labels.astype(str).to_numpy()
        apart = (labels[everyone] != labels[self.against]).any(axis=1)
        return np.where(apart & forecast.rows.unseen[self._sides].any(axis=0), 0, found)

    def _orders(self) -> Array:
        """For groups of `by`: the order of the numerator, or of one over the denominator."""
        fit, groups = self.forecast.fit, self.forecast.rows.groups
        if is_independent(fit):
            marginal = fit.posterior.marginals[fit.structure.family.mean_name]
            low, high = order_at(marginal, 0), order_at(marginal, 1)
        else:
            # A population can put its mass as near an end as it likes: only events hold it off.
            cells, total, unseen = fit.structure.cells, fit.structure.strata.total, 0 * groups
            events = total(cells.outcome * cells.repeats)
            low, high = np.r_[events, unseen], np.r_[total(cells.weight) - events, unseen]
        above = high[groups] if self.scale == "odds_ratio" else self.forecast.moments
        return np.minimum(above[: len(self.against)], low[groups[self.against]])
