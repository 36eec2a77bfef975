"""Work out the pilot: first the family's first argument, then the others given that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, Values
from plainbayes.modelling.families.base import Argument, Family
from plainbayes.modelling.parts.regression import Regression
from plainbayes.modelling.pilot import Pilot, reach, sd_between
from plainbayes.modelling.pilot_search import PilotSearch
from plainbayes.modelling.positive_means import note_on_low_means
from plainbayes.modelling.priors.prior import Prior
from plainbayes.modelling.response import Response
from plainbayes.modelling.scoring import Scoring, limits_of, unit_of, with_half_events
from plainbayes.modelling.strata import Strata
from plainbayes.modelling.terms.base import RoughFit, count_bounded
from plainbayes.progress import stage

ROUNDS = 3  # of the first argument given the others, and of those given the first
VAST = 1e30  # stands for a value to which the data set no upper limit
UNMEASURED = (
    "The data set no limit to {}, as when a group has one value or no extra spread. It rests on "
    "the default prior."
)


@dataclass(frozen=True)
class PilotFit:
    """`family` is the one that the engines see, and `strata` the groups that it fits apart."""

    response: Response
    family: Family
    strata: Strata
    regressions: Mapping[str, Regression]
    given: Mapping[str, Prior]

    @np.errstate(all="ignore")
    @stage("running the pilot fit")
    def run(self) -> tuple[Pilot, dict[str, RoughFit]]:
        search = PilotSearch(self.response, self.strata, self.regressions, self.given)
        pilot, rough = self._by_scoring() if self.family.is_glm else search.run()
        return pilot, {name: self._with_groups(name, one) for name, one in rough.items()}

    def _by_scoring(self) -> tuple[Pilot, dict[str, RoughFit]]:
        first, rough = self.family.first.name, {}
        if (regression := self.regressions.get(first)) is None:
            pilot = self._level()
        else:
            pilot, rough[first] = self._first_regression(regression)
        held = dict(pilot.of_cells)
        for name, other in self.regressions.items():
            if name != first:
                rough[name], held[name] = self._other_regression(other, pilot, held)
        if regression and len(self.regressions) > 1:
            rough[first] = self._reweighed(regression, rough[first], held)
        return replace(pilot, of_cells=held), rough

    @property
    def cells(self) -> Cells:
        return self.response.cells

    # The first argument, without predictors

    def _level(self) -> Pilot:
        """Cells are weighed by their information: where they differ, a large one counts little."""
        cells, strata, family = self.cells, self.strata, self.family
        own, weight = family.statistic(cells), cells.weight
        if counts := family.support.whole:
            events = strata.total(cells.outcome * cells.repeats)
            totals = Cells("sums", cells.keys, events, strata.total(weight), events, 0 * events)
            first = family.smoothed(totals, self.response.typical)
        else:
            origin = strata.largest(own)
            first = origin + strata.total(weight * (own - strata.spread(origin))) / strata.total(
                weight
            )
        pilot = self._given_first(strata.spread(first), 1, first)
        reweighed = len(family.arguments) > 1 and (counts or family is not self.response.family)
        for _ in range(ROUNDS - 1 if reweighed else 0):
            information = family.information(cells, *family.in_order(pilot.of_cells))
            if not (strata.total(information) > 0).all():
                break
            if counts:  # half an event in all keeps it inside its range
                share = strata.spread(1 / np.maximum(events, 1))
                own = cells.mean + share * (
                    family.smoothed(cells, self.response.typical) - cells.mean
                )
            first = strata.total(information * own) / strata.total(information)
            pilot = self._given_first(strata.spread(first), 1, first)
        return pilot

    def _given_first(self, fitted: Array, coefficients: int, first: Array) -> Pilot:
        """The pilot, from each cell's `fitted` first argument and each group's typical one."""
        response, family, strata, cells = self.response, self.family, self.strata, self.cells
        rows, names = strata.total(cells.count), family.names[1:]
        others = dict(zip(names, family.estimate_others(cells, strata, fitted), strict=True))
        guesses = dict(zip(names, family.guess_others(cells, strata, fitted), strict=True))
        freedom, flat = np.full(len(strata), inf), np.zeros(len(strata), bool)
        measured = not family.support.whole and not response.known
        if family.support.whole and names:
            events = strata.total(cells.repeats * (cells.outcome > 0))
            freedom = np.maximum(rows - coefficients, 3) if self.regressions else events - 1
        elif family is not response.family:
            freedom = np.array([len(cells) - 1.0])
        elif measured:
            freedom = rows - coefficients
            gaps = cells.weight * (family.statistic(cells) - fitted) ** 2
            rounding = (
                1e-13 * max(response.spread, abs(response.typical)) if self.regressions else 0
            )
            floor = rows * rounding**2
            flat = (strata.total(cells.squares + gaps) <= floor) | (freedom <= 0)
            if flat.any():
                lent = self._lent(fitted, flat)
                others, guesses = (
                    {name: np.where(flat, lent[name], value) for name, value in one.items()}
                    for one in (others, guesses)
                )
        unit = np.zeros(len(strata))
        held = {name: np.where(np.isinf(x), VAST, x) for name, x in others.items()}
        if (scale := family.scale) and response.known:
            held[scale.name] = np.hypot(others[scale.name], 1)  # scatter beyond the known errors
        elif scale:
            others[scale.name] = others[scale.name] * np.sqrt(np.where(flat, 1, rows / freedom))
            # The data hold back a vague prior, whose upper quartile can be 1e100.
            least = np.maximum(others[scale.name], self._stated_scale(scale, 0.001))
            large = np.minimum(self._stated_scale(scale, 0.75), np.where(flat, np.inf, 1e3 * least))
            unit = held[scale.name] = np.maximum(others[scale.name], large)
        of_cells = {family.first.name: fitted} | {k: strata.spread(x) for k, x in held.items()}
        error = strata.total(family.information(cells, *family.in_order(of_cells))) ** -0.5
        return Pilot(
            response.outcome,
            {family.first.name: first, **others},
            {family.first.name: first, **guesses},
            of_cells,
            np.where(np.isfinite(error), error, response.spread),
            unit,
            freedom,
            flat,
            given=self.given,
            labels=strata.labels,
            constant=response.mean if measured and not response.spread else None,
        )

    def _lent(self, fitted: Array, flat: Array) -> Values:
        """The other arguments from the groups that have some spread, or else from all the rows."""
        cells, family = self.cells, self.family
        if flat.all():
            fitted = np.array([self.response.typical])
        else:
            kept = ~flat[self.strata.index]
            cells, fitted = cells.take(kept), fitted[kept]
        found = family.guess_others(cells, Strata.whole(len(cells)), fitted)
        usable = (np.where(np.isfinite(value) & (value > 0), value, 1.0) for value in found)
        return dict(zip(family.names[1:], usable, strict=True))

    def _stated_scale(self, scale: Argument, level: float) -> Array:
        """For each group, a quantile of the user's prior on the scale; 0 without a proper one."""

        def stated(name: str, power: float = 1.0) -> float:
            if name not in self.given or (distribution := self.given[name].distribution) is None:
                return 0.0
            return min(abs(float(distribution.quantile(level))) ** (1 / power), 1e100)

        form = scale.second_form
        shared = max(stated(scale.name), stated(form.name, form.power) if form else 0.0)
        labels = self.strata.labels if self.given else ()
        return np.maximum(shared, [stated(f"{scale.name}[{label}]") for label in labels] or 0.0)

    # With predictors

    def _first_regression(self, regression: Regression) -> tuple[Pilot, RoughFit]:
        response, link, fixed = self.response, regression.link, regression.fixed
        typical = np.array([response.typical])
        level = float(link.apply(typical)[0]) - self._mean_offset(regression)
        fit = self._least_squares if link.is_linear else self._scored
        pilot, rough = fit(regression, level)
        perfect, groups = bool(pilot.flat.any()), bool(regression.latent_terms)
        pilot = replace(pilot, loose=perfect or groups, flat=pilot.flat & (pilot.freedom <= 0))
        return pilot, replace(rough, freedom=float(pilot.freedom[0]), names=fixed.names)

    def _mean_offset(self, regression: Regression) -> float:
        return float(self.cells.weight @ regression.offset / self.response.weight)

    def _least_squares(self, regression: Regression, level: float) -> tuple[Pilot, RoughFit]:
        """On the identity link. Counts are weighed as at their overall level."""
        response, family, cells, fixed = self.response, self.family, self.cells, regression.fixed
        whitening, columns = fixed.whitening, fixed.coded.columns
        typical = np.array([response.typical])
        if family.support.whole:
            product = (cells.weight * (cells.mean - regression.offset)) @ columns / response.weight
            coefficients = whitening @ (product @ whitening)
        else:
            rows, target = fixed.compressed[:, :-1] @ whitening, fixed.compressed[:, -1]
            coefficients = whitening @ (target @ rows)
        fitted = columns @ coefficients + regression.offset
        inside = np.maximum(fitted, typical / 10) if family.support.whole else fitted
        pilot = self._given_first(inside, len(fixed.names), typical)
        at = pilot.of_cells | ({family.first.name: typical} if family.support.whole else {})
        weights = family.information(cells, *family.in_order(at))
        gaps = family.statistic(cells) - fitted
        spread = partial(_spread_of_means, cells.weight, gaps)
        root = whitening / np.sqrt(weights.sum())
        rough = RoughFit(level, response.spread, coefficients, root, weights, spread)
        if family.support.whole:  # the search must start where every mean is positive
            rough = replace(rough, start=whitening @ fixed.flat_line(level))
        return pilot, rough

    def _scored(self, regression: Regression, level: float) -> tuple[Pilot, RoughFit]:
        family, cells, fixed = self.family, self.cells, regression.fixed
        whitening, typical = fixed.whitening, np.array([self.response.typical])
        link, bounded = regression.link, all(regression.link.range.finite)
        scoring = Scoring(
            family,
            with_half_events(self.response, regression),
            family.first,
            link,
            fixed.coded.columns @ whitening,
            regression.offset,
            limits_of(self.response, link),
        )
        capped = link.can_leave(family.first.range)
        highest = regression.offset.max() - self._mean_offset(regression) if capped else 0.0
        found = start = fixed.flat_line(level - highest)
        held = dict.fromkeys(family.names[1:], np.array([VAST if family.support.whole else 1.0]))
        if family.scale:
            held = self._given_first(scoring.value(found), len(fixed.names), typical).of_cells
        for _ in range(ROUNDS if held else 1):
            found, root, weights = scoring.fit(found, held)
            pilot = self._given_first(scoring.value(found), len(fixed.names), typical)
            held = pilot.of_cells
        firth, note = None, ""
        if link.range.lower > family.first.range.lower:
            note = note_on_low_means(self.response, scoring.columns, root, scoring.value(found))
        separable = bounded and scoring.bias(found, root, weights) > 0.4
        if separable or (weights[cells.weight > 0].min() < 1e-6 and np.linalg.norm(root) > 3):
            adjusted, adjusted_root, _ = replace(scoring, cells=cells).fit(start, held, firth=True)
            firth = whitening @ adjusted, whitening @ adjusted_root
        spread = partial(self._spread_on_link, regression, scoring.value(found))
        unit = unit_of(link, self.response.typical)
        rough = RoughFit(
            level,
            unit,
            whitening @ found,
            whitening @ root,
            weights,
            spread,
            firth=firth,
            note=note,
        )
        if capped:  # the search must start where every probability is below 1
            inverse = np.linalg.inv(whitening)
            inside = scoring.inside(start, *(inverse @ part for part in rough.finite))
            rough = replace(rough, start=whitening @ inside)
        return pilot, rough

    def _other_regression(
        self, regression: Regression, pilot: Pilot, held: Values
    ) -> tuple[RoughFit, Array]:
        """A spread or a shape can run to the end of its range, so a very weak prior holds the fit.

        Along any direction where it does, the finite estimates are those of a flat line.
        """
        argument, link, whitening = regression.argument, regression.link, regression.fixed.whitening
        value = pilot.values[argument.name]
        value = np.where(np.isinf(value), pilot.guesses[argument.name], value)
        middle = float(link.apply(value)[0])
        level, limits = middle - self._mean_offset(regression), (middle - 15, middle + 15)
        columns = regression.fixed.coded.columns @ whitening
        start = regression.fixed.flat_line(level)
        scoring = Scoring(
            self.family, self.cells, argument, link, columns, regression.offset, limits, 1e-6
        )
        found, root, weights = scoring.fit(start, held)
        rough = RoughFit(
            level, 1.0, whitening @ found, whitening @ root, weights, lambda index: 0.0
        )
        lengths = np.linalg.norm(root, axis=0)
        if (loose := lengths > 10).any():
            directions = root[:, loose] / lengths[loose]
            found = found - directions @ (directions.T @ (found - start))
            root = root * np.where(loose, 0.1 / lengths, 1)
            rough = replace(rough, firth=(whitening @ found, whitening @ root), runaway=UNMEASURED)
        return replace(rough, names=regression.fixed.names), scoring.value(found)

    def _reweighed(self, regression: Regression, rough: RoughFit, held: Values) -> RoughFit:
        """The first argument's errors, once rows have their own spreads, each from few rows."""
        family, whitening, link = self.family, regression.fixed.whitening, regression.link
        columns = regression.fixed.coded.columns @ whitening
        slope = link.slope(held[family.first.name])
        weights = family.information(self.cells, *family.in_order(held)) * slope**2
        if rough.firth is not None or not np.isfinite(weights).all():
            return rough
        strengths, directions = np.linalg.eigh((columns.T * weights) @ columns)
        root = whitening @ directions / np.sqrt(np.maximum(strengths, 1e-15 * weights.sum()))
        return replace(rough, root=root, weights=weights, freedom=min(rough.freedom, 4))

    # Groups

    def _spread_on_link(self, regression: Regression, fitted: Array, index: Array) -> float:
        """The sd of groups about the fit, each counting once. Counts gain half an event."""
        cells, family = self.cells, self.family
        size, half = np.bincount(index, cells.weight), 0.5 * family.support.whole
        seen, expected = (
            (np.bincount(index, cells.weight * one) + half) / (size + 2 * half)
            for one in (cells.mean, fitted)
        )
        seen = np.where(seen > regression.link.range.lower, seen, expected / 10)
        seen, expected = regression.link.apply(seen), regression.link.apply(expected)
        return sd_between((seen - expected)[size > 0])

    def _with_groups(self, name: str, rough: RoughFit) -> RoughFit:
        """Differences between groups leave the coefficients less sure than the rows suggest."""
        regression, root = self.regressions[name], rough.finite[1]
        columns = regression.fixed.coded.columns.T
        ends = self.family.ends(self.cells, regression.argument)
        telling = partial(_telling_groups, columns, ends, self.cells.weight)
        rough = replace(rough, telling=telling, lacking=regression.argument.lacking)
        parts = []
        for term in regression.groups if len(root) else ():
            index = term.index
            pulls = np.array([np.bincount(index, rough.weights * x) for x in columns])
            errors = reach(max(rough.telling(index) - 2, 3))
            parts.append(errors * rough.spread(index) * root @ (root.T @ pulls))
        return replace(rough, between=np.hstack(parts)) if parts else rough


def _telling_groups(columns: Array, ends: Array, weight: Array, index: Array) -> int:
    """How many groups speak of the spread between them.

    One without events, or without failures, could be any distance away. And each predictor that is
    constant within groups uses up one.
    """
    one = np.zeros(index.max() + 1, int)
    one[index] = np.arange(len(index))
    constant = sum((x[one][index] == x).all() for x in columns)
    return count_bounded(index, ends, weight) - int(max(constant - 1, 0))


def _spread_of_means(weight: Array, gaps: Array, index: Array) -> float:
    size = np.bincount(index, weight)
    return sd_between(np.bincount(index, weight * gaps)[size > 0] / size[size > 0])
