"""One scenario against another, under the same parameters."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf

import numpy as np
import pandas as pd

from plainbayes.answers.fitted import Fitted
from plainbayes.answers.forecast_draws import Forecast, Simulate, from_draws
from plainbayes.answers.forecasts import KINDS, refuse_scores
from plainbayes.answers.groups import is_independent
from plainbayes.answers.link_range import PLAUSIBLE, refuse_out_of_range
from plainbayes.answers.measures import MEASURES, across, views
from plainbayes.answers.moments import forecast_moments, unsettled, unsettled_means
from plainbayes.answers.new_rows import needs_size, new_rows
from plainbayes.answers.scales import Difference, OddsRatio, Ratio, order_at
from plainbayes.errors import InputError
from plainbayes.inference.posterior import count_draws
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.bounds import POSITIVE, REAL, UNIT, Bounds
from plainbayes.maths.distributions.base import Distribution
from plainbayes.maths.distributions.composite import Affine
from plainbayes.maths.distributions.empirical import tail_order
from plainbayes.maths.special import quiet
from plainbayes.modelling.structure import Structure
from plainbayes.quantity.arguments import check_option
from plainbayes.quantity.quantity import Quantity
from plainbayes.quantity.tails import Tails

WORDS = {
    "difference": "difference in",
    "ratio": "ratio of",
    "lift": "lift in",
    "odds_ratio": "odds ratio of",
}
SCALES = tuple(WORDS)


def contrast(
    fit: Fitted,
    new: object,
    baseline: object,
    scale: str = "difference",
    kind: str = "expected",
    at: object = None,
) -> Quantity:
    """Each row of `new` against the one row of `baseline`, or against its own row there.

    Both sides share the draws of parameters and of new groups. Outcomes get noise of their own.

    >>> import plainbayes as pb
    >>> fit = pb.poisson([10, 20], exposure=[1, 1], by=["A", "B"], priors="flat").fit()
    >>> round(fit.contrast({"group": "B"}, {"group": "A"}, scale="ratio", kind="rate").mean(), 6)
    2.1
    """
    check_option("scale", scale, SCALES)
    check_option("kind", kind, (*KINDS, *MEASURES))
    if kind == "expected" and not fit.structure.family.support.ordered:
        kind = "probability"
    if kind in MEASURES or at is not None:
        return across(
            views(fit, kind, at), lambda view: contrast(view, new, baseline, scale, "rate"), kind
        )
    refuse_scores(fit.structure)
    refuse_ratio_of_logs(fit.structure, scale)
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
    forecast = Forecast(fit, both, joined, kind)
    name = f"{WORDS[scale]} {forecast.name}"
    names = [name] if len(frame) == 1 else [f"{name}[{row}]" for row in frame.index]
    if scale == "lift":
        ratio = Contrast(forecast, against, "ratio").quantity(names, name)
        return replace(ratio - 1, names=names, label=name, derived=False)
    return Contrast(forecast, against, scale).quantity(names, name)


def refuse_ratio_of_logs(structure: Structure, scale: str) -> None:
    if scale != "difference" and structure.is_logged:
        raise InputError(
            f"A ratio of {structure.response.outcome} would depend on its units. Take the "
            f"difference and undo the logarithm, or fit the amount itself with pb.lognormal."
        )


@dataclass(frozen=True)
class Contrast:
    """The forecast's first rows are the new ones, and row i is compared with row `against[i]`."""

    forecast: Forecast
    against: Array
    scale: str

    def quantity(self, names: list[str], label: str) -> Quantity:
        forecast = self.forecast
        refuse_out_of_range(forecast)
        if self.scale == "ratio":
            self._refuse_doubtful_baselines()
        joint = forecast.joint(self._simulator)
        if exact := self._integrated() or self._linear():
            notes = forecast.notes("contrast", simulated=False)
            return Quantity(names, exact, joint, label, notes, origin=forecast.origin)
        even = forecast.can_use_even_points(len(names))
        draws = self._simulated(forecast.points(even))
        tails = Tails(partial(self._unsettled, even=even), forecast.further(self._simulator))
        notes = forecast.notes("contrast", simulated=not even)
        return Quantity(names, draws, joint, label, notes, tails=tails, origin=forecast.origin)

    def _linear(self) -> Distribution | None:
        if self.scale != "difference":
            return None
        rows, (new, baseline) = self.forecast.rows, self._sides
        return self.forecast.linear(
            lambda values: rows.mean(values, new) - rows.mean(values, baseline),
            np.hypot(rows.size[new], rows.size[baseline]),
        )

    def _unsettled(self, index: Array, even: bool) -> Array:
        forecast, sides = self.forecast, self._sides[:, index]
        if self.scale == "difference":
            return np.min([unsettled_means(forecast, side, even) for side in sides], axis=0)
        if forecast.kind == "outcome":  # such a ratio has no moments
            return np.full(len(index), inf)
        return unsettled(forecast, self._simulator, index, even)

    def _simulator(self, values: Values, seed: int | None) -> Simulate:
        simulate = self.forecast.simulator(values, seed)

        @quiet
        def compare(index: Array) -> Array:
            x, y = simulate(index), simulate(self.against[index])
            if self.scale == "difference":
                return x - y
            ratio = x / y if self.scale == "ratio" else x * (1 - y) / (y * (1 - x))
            return np.where(x == y, 1, ratio)

        return compare

    def _integrated(self) -> Distribution | None:
        fit, rows, kind = self.forecast.fit, self.forecast.rows, self.forecast.kind
        groups, sizes = rows.groups[self._sides], self.forecast.multiplier[self._sides]
        if not rows.family.is_proportional:
            return None
        if kind == "outcome" or not is_independent(fit) or self._same.any() or not sizes.all():
            return None
        first, second = map(fit.posterior.marginals[rows.family.mean_name].take, groups)
        if self.scale != "difference":
            pair = Ratio if self.scale == "ratio" else OddsRatio
            return Affine(pair.of(first, second), sizes[0] / sizes[1])
        if (sizes[0] == sizes[1]).all():
            return Affine(Difference.of(first, second), sizes[0])
        return Difference.of(Affine(first, sizes[0]), Affine(second, sizes[1]))

    def _simulated(self, values: Values) -> Distribution:
        forecast, family = self.forecast, self.forecast.rows.family
        simulate, count, n = self._simulator(values, None), len(self.against), count_draws(values)
        if self.scale != "difference":
            moments = self._ratio_moments(simulate, n)
            bounds = POSITIVE if family.mean_range.lower >= 0 else REAL
            return from_draws(simulate, count, n, bounds, moments, whole=False)
        bounds = Bounds(-1, 1) if forecast.bounds == UNIT else REAL
        moments = forecast_moments(forecast)[self._sides].min(axis=0)
        return from_draws(simulate, count, n, bounds, moments, forecast.whole)

    @cached_property
    def _sides(self) -> Array:
        """The positions of the new rows, and below them those of their baselines."""
        return np.stack([np.arange(len(self.against)), self.against])

    @cached_property
    def _same(self) -> Array:
        """Which rows are in their baseline's group of `by`."""
        return np.equal(*self.forecast.rows.groups[self._sides])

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

    def _ratio_moments(self, simulate: Simulate, n: int) -> Array:
        """The order below which the ratio has moments. A baseline that can reach 0 leaves none."""
        forecast, structure = self.forecast, self.forecast.fit.structure
        if forecast.kind == "outcome":
            return np.zeros(1)
        family, regression = structure.family, structure.regression
        if not any(family.mean_range.finite):
            return np.where(self._same & (not regression), inf, 0.0)
        if not regression and family.support.whole and family.is_glm:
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
        above = high[groups] if self.scale == "odds_ratio" else forecast_moments(self.forecast)
        return np.minimum(above[: len(self.against)], low[groups[self.against]])
