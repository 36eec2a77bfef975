"""Default priors for a regression, which leave alone whatever the data determine.

A coefficient starts with a Normal prior that lets one step of its column move the linear predictor
by 2.5 units. That is widened until it is five times as wide as the pilot's estimate is far from its
centre, and ten times its standard error. Priors on correlated coefficients add up, so each is
widened again by the root of the sum of its correlations (Gershgorin's bound).

What the data do not determine keeps a narrow prior, worth about half an event. For a level without
events that prior is on the level's own linear predictor, so that it cannot drag the other levels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plainbayes.data.labels import label
from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import REAL
from plainbayes.modelling.families.base import Values, whole_total
from plainbayes.modelling.families.normal import no_scale, stated_sigma
from plainbayes.modelling.families.pilot import FEWEST_GROUPS, Pilot, listed, reach
from plainbayes.modelling.priors.parameter import Offer
from plainbayes.modelling.priors.prior import prior
from plainbayes.modelling.structures.effects import Effects
from plainbayes.modelling.structures.empty import EmptyLevel
from plainbayes.modelling.structures.pilots import Scoring

if TYPE_CHECKING:
    from plainbayes.modelling.structures.regression import Regression

SEPARATED = 30.0  # a standard error this many times Firth's has run away


@dataclass(frozen=True)
class Rough:
    """The pilot's plain coefficients, with `root @ root.T` their covariance.

    `location` and `weights` are each cell's fitted value and its precision on the link's scale.
    `firth` has the estimates and their root under Jeffreys' prior, if the data may be separated.
    """

    coefficients: Array
    root: Array
    others: Values
    location: Array
    weights: Array
    firth: tuple[Array, Array] | None = None


@dataclass(frozen=True)
class Defaults:
    model: "Regression"

    def offers(self) -> list[Offer]:
        model = self.model
        spreads = [offer for term in model.effects for offer in self._for_groups(term)]
        return [*self._for_coefficients(), *model.family.other_offers(self._pilot), *spreads]

    @cached_property
    def _freedom(self) -> float:
        model = self.model
        if model.family.counts or model.request.size:
            return np.inf
        return model.observations.count - len(model.design.names)

    @cached_property
    def _pilot(self) -> Pilot:
        model = self.model
        typical = np.array([model.family.typical(model.overview)[0]])
        others = dict(self._rough.others)
        freedom = 0 if model.effects else self._freedom
        if "sigma" in others and not others["sigma"] > 1e-13 * model.overview.sd:
            others["sigma"], freedom = np.array([model.overview.sd]), -(self._freedom <= 0)
        return model.pilot(typical, 0 * typical, others, np.array([freedom]))

    @cached_property
    def _rough(self) -> Rough:
        model = self.model
        whitening = np.linalg.inv(np.linalg.qr(model.compressed[:, :-1], mode="r"))
        if model.link.name == "identity":
            return self._least_squares(whitening)
        cells, fixed = model.cells, model.matrices.fixed
        outcome = cells.outcome.copy()
        for level in model.empty:  # half an event in each
            size = cells.weight[level.cells].sum()
            half = 0.5 / (size + 1) if all(model.family.range.finite) else 0.5 / size
            outcome[level.cells] -= level.end * half * cells.size[level.cells]
        scoring = Scoring(
            model.family,
            model.link,
            cells,
            fixed @ whitening,
            model.matrices.offset,
            replace(cells, outcome=outcome).mean,
        )
        start = model.level[0] * (model.compressed[0, :-1] @ whitening)
        found, root, others = scoring.fit(start)
        weights, firth = scoring.weights(found, others), None
        if (weights[cells.weight > 0] < 1e-6).any() and (np.linalg.norm(root, axis=0) > 3).any():
            adjusted, adjusted_root, _ = replace(scoring, mean=cells.mean).fit(start, firth=True)
            firth = whitening @ adjusted, whitening @ adjusted_root
        location = scoring.location(found)
        return Rough(whitening @ found, whitening @ root, others, location, weights, firth)

    def _least_squares(self, whitening: Array) -> Rough:
        model, cells, family = self.model, self.model.cells, self.model.family
        fixed, offset = model.matrices.fixed, model.matrices.offset
        if family.counts:
            product = (cells.weight * (cells.mean - offset)) @ fixed / cells.weight.sum()
            coefficients = whitening @ (product @ whitening)
        else:
            rows, target = model.compressed[:, :-1] @ whitening, model.compressed[:, -1]
            coefficients = whitening @ (target @ rows)
        location = fixed @ coefficients + offset
        if family.counts:
            level = np.full(len(cells), family.typical(model.overview)[0])
            others = family.pilot_others(cells, np.maximum(location, level / 10), whole_total)
            weights = family.information(
                cells, level, {k: np.minimum(v, 1e30) for k, v in others.items()}
            )
        else:
            others = family.pilot_others(cells, location, whole_total)
            others["sigma"] = others["sigma"] * np.sqrt(
                model.observations.count / max(min(self._freedom, model.observations.count), 1)
            )
            sigma = max(others["sigma"].item(), stated_sigma(model.given))
            sigma = max(sigma, 1.0) if model.request.size else sigma
            if self._freedom <= 0 or not sigma:
                sigma = max(sigma, model.overview.sd) or 1.0
            weights = cells.weight / sigma**2
        return Rough(coefficients, whitening / np.sqrt(weights.sum()), others, location, weights)

    # Coefficients

    def _for_coefficients(self) -> list[Offer]:
        model, (level, unit) = self.model, self.model.level
        names, keys = model.design.names, model.coefficient_keys
        if not names:
            return []
        constant = np.eye(len(model.basis.rows))[0]
        # The centred coefficients that come nearest to a linear predictor of 1 everywhere.
        ones = np.eye(len(names))[0]
        if "Intercept" not in names:
            ones = np.linalg.lstsq(model.basis.rows, constant)[0]
        missed = np.linalg.norm(model.basis.rows @ ones - constant)
        steps = np.array(
            [self._step(k) / (1 + (name == "Intercept")) for k, name in enumerate(names)]
        )
        centres, widths = level * ones + 0.0, 2.5 * np.hypot(unit, level * missed) / steps
        meaning, empty = model.basis.centring.copy(), {one.column: one for one in model.empty}
        for k, one in empty.items():
            meaning[k], centres[k], widths[k] = one.mean, level, 2.5
        needed, separated = self._needed(meaning, centres)
        offers = []
        for k, (key, name) in enumerate(zip(keys, names, strict=True)):
            default = prior("normal", centres[k], max(widths[k], needed[k]))
            offer = Offer(key, REAL, default, prior("flat"), instead=(name,) * (key != name))
            if unit == 0:
                offer = replace(offer, default=no_scale(self._pilot))
            if k in empty:
                own = model.level_name(k)
                offer = replace(offer, default_name=own, instead=(*offer.instead, own))
            offers.append(offer)
        return self._with_notes(offers, separated)

    def _needed(self, meaning: Array, centres: Array) -> tuple[Array, Array]:
        """The least width of each prior, and which coefficients the data separate along."""
        rough = self._rough
        estimates, root = meaning @ rough.coefficients, meaning @ rough.root
        empty = np.isin(np.arange(len(centres)), [one.column for one in self.model.empty])
        separated = np.zeros(len(centres), bool)
        if rough.firth is not None:
            adjusted, adjusted_root = (meaning @ part for part in rough.firth)
            separated = _lengths(root) > SEPARATED * _lengths(adjusted_root)
            if separated.any():
                estimates, root = adjusted, adjusted_root
        gaps, errors = estimates - centres, _lengths(root)
        correlations = np.abs(root @ root.T) / np.outer(errors, errors)
        between = meaning @ self._between_groups
        wide = np.sqrt(
            (5 * gaps) ** 2 + (reach(self._freedom) * errors) ** 2 + (10 * _lengths(between)) ** 2
        )
        wide = wide * np.sqrt(correlations @ ~(separated | empty))
        # A Normal prior pulls with gap / width², and half an event with about 0.7 / error.
        narrow = np.sqrt(1.4 * np.hypot(gaps, errors) * errors)
        narrow = narrow * np.sqrt(np.where(empty, 1, correlations @ (separated & ~empty)))
        return np.where(separated | empty, narrow, wide), separated & ~empty

    def _with_notes(self, offers: list[Offer], separated: Array) -> list[Offer]:
        """One sentence for each kind of trouble, held by every offer that it concerns."""
        model, notes = self.model, {}
        for end, noun in ((-1, "events"), (1, "failures")):
            if levels := [one for one in model.empty if one.end == end]:
                where = listed([self._describe(one) for one in levels])
                where = f" where {where}" if where else ""
                note = (
                    f"There are no {noun}{where}, so the data give only a limit. The estimate, and "
                    f"the far end of its interval, rest on the default prior."
                )
                notes |= dict.fromkeys([one.column for one in levels], note)
        if separated.any():
            names = [model.design.names[k] for k in np.flatnonzero(separated)]
            names = [name for name in names if name != "Intercept"] or names
            note = (
                f"The data are separated along {listed(names)}: they show the direction of the "
                f"effect but set no limit to its size, which rests on the default prior."
            )
            notes |= dict.fromkeys(np.flatnonzero(separated).tolist(), note)
        return [replace(offer, holds=notes.get(k, "")) for k, offer in enumerate(offers)]

    def _describe(self, level: EmptyLevel) -> str:
        keys = self.model.cells.keys.loc[level.cells, list(level.variables)]
        parts = [
            f"{name} is {label(values.iloc[0])}"
            if values.nunique() == 1
            else f"{name} is {label(min(values))} to {label(max(values))}"
            for name, values in keys.items()
        ]
        return " with ".join(parts)

    def _step(self, k: int) -> float:
        """A column's sd; but on the log and logit scales, the gap of a column with two values.

        A rare level has a tiny sd, and a prior scaled by that would be far wider than the others.
        """
        model = self.model
        column = model.design.columns[k]
        categories = all(model.design.predictors[number].levels for number, _ in column.parts)
        if model.link.name != "identity" and (categories or len(column.within) <= 1):
            values = model.matrices.fixed[:, k][model.cells.weight > 0]
            low, high = values.min(), values.max()
            if low < high and ((values == low) | (values == high)).all():
                return float(high - low)
        return float(model.basis.scales[k])

    # Group terms

    def _spread(self, term: Effects) -> float:
        """The sd of the groups about the pilot's fit, each group counting once."""
        cells, link, index = self.model.cells, self.model.link, term.matrix.index
        size = np.bincount(index, cells.weight)
        used = size > 0
        if link.name == "identity":
            gaps = np.bincount(index, cells.weight * (cells.mean - self._rough.location))
            gaps = gaps[used] / size[used]
        else:
            seen, fitted = (
                link.apply((np.bincount(index, cells.weight * one)[used] + 0.5) / (size[used] + 1))
                for one in (cells.mean, self._rough.location)
            )
            gaps = seen - fitted
        return float(gaps.std(ddof=1)) if len(gaps) > 1 else 0.0

    @cached_property
    def _between_groups(self) -> Array:
        """A root of the covariance that differences between groups add to the coefficients."""
        model, rough = self.model, self._rough
        root = rough.root if rough.firth is None else rough.firth[1]
        parts = [np.zeros((len(root), 1))]
        for term in model.effects:
            index = term.matrix.index
            pulls = np.array(
                [np.bincount(index, rough.weights * x) for x in model.matrices.fixed.T]
            )
            parts.append(self._spread(term) * root @ (root.T @ pulls))
        return np.hstack(parts)

    def _for_groups(self, term: Effects) -> list[Offer]:
        model, count = self.model, len(term.term.levels)
        slopes = dict(zip(model.design.names, np.abs(self._rough.coefficients), strict=True))
        if self._rough.firth is not None:
            slopes = dict(zip(model.design.names, np.abs(self._rough.firth[0]), strict=True))
        slopes.pop("Intercept", None)
        scales = 2.5 * max(model.level[1], self._spread(term)) * term.units
        scales = np.maximum(scales, [slopes.get(name, 0.0) for name in term.term.names])
        return term.offers(scales, few_groups(term.term.factor, count) * (count < FEWEST_GROUPS))


def few_groups(name: str, count: int) -> str:
    return (
        f"{name} has only {count} groups, which say little about how much groups differ. The "
        f"default prior limits that spread, and with it the width of the intervals for their mean."
    )


def _lengths(root: Array) -> Array:
    return np.linalg.norm(root, axis=1)
