"""Any model: the posterior is stretched about its mode, to the sandwich covariance.

With H the likelihood's information and J the sum of the squares of the units' scores, the data are
worth the information H J⁻¹ H in place of H. The prior keeps its own. The draws go through the
affine map, on the unconstrained scale, that takes the one Normal approximation to the other.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import linalg

from plainbayes.data.units import Units
from plainbayes.errors import DataError
from plainbayes.inference.design_based.few_units import design_note, refuse_dominated, widening
from plainbayes.inference.design_based.scores import Derivatives, Likelihood
from plainbayes.inference.posterior import LATTICE, Nodes, Posterior, as_draws, from_chains
from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.distributions.continuous import Point
from plainbayes.maths.laplace import Frame, climb
from plainbayes.maths.special import quiet
from plainbayes.modelling.sampling_design import options_of
from plainbayes.modelling.starts import starts
from plainbayes.modelling.structure import Structure

DRAWS = 100_000  # behind the marginals of an exact fit that has no even points
MOST_NUMBERS = 4_000_000
TINY = 1e-9


@dataclass(frozen=True)
class Sandwich:
    """A point x goes to `centre + stretch @ (x − mode)`. `effects` are design effects."""

    likelihood: Likelihood
    mode: Array
    centre: Array
    stretch: Array
    effects: Array

    @classmethod
    @quiet
    def of(cls, structure: Structure, units: Units) -> "Sandwich":
        likelihood = Likelihood(structure, units)
        frame = _mode(likelihood)
        found, (pull, prior) = likelihood.derivatives(frame), likelihood.of_prior(frame)
        if not all(np.isfinite(x).all() for x in (found.information, *found.scores, prior)):
            raise DataError(
                f"The posterior has no smooth peak, so {options_of(structure.request)} cannot be "
                f"allowed for. Use the family's usual link, and priors without bounds."
            )
        information = _power(found.information, 1)
        plain, corrected = _squared_scores(likelihood, found)
        discount = information @ _power(corrected + TINY * information, -1)
        before, after = information + prior, discount @ information + prior
        root, inverse_root = _power(before, 0.5), _power(before, -0.5)
        stretch = inverse_root @ _power(inverse_root @ after @ inverse_root, -0.5) @ root
        mode = np.linalg.solve(before, found.gradient + pull)
        centre = np.linalg.solve(after, discount @ found.gradient + pull)
        slopes = _slopes_reported(likelihood, found)
        spread = np.linalg.solve(before, slopes.T)
        usual = slopes.T * np.linalg.solve(_unweighted(likelihood, frame, found) + prior, slopes.T)
        effects = np.sum(spread * ((plain + prior) @ spread), axis=0) / usual.sum(axis=0)
        return cls(
            likelihood,
            frame.centre + frame.axes @ mode,
            frame.centre + frame.axes @ centre,
            frame.axes @ stretch @ np.linalg.inv(frame.axes),
            effects,
        )

    @quiet
    def move(self, values: Values) -> Values:
        points = self.centre + (self.likelihood.points(values) - self.mode) @ self.stretch.T
        moved = self.likelihood.structure.with_mean(self.likelihood.values(points))
        return {name: moved.get(name, value) for name, value in values.items()}


def _mode(likelihood: Likelihood) -> Frame:
    def derivatives(frame: Frame) -> tuple[Array, Array]:
        found, (pull, prior) = likelihood.derivatives(frame), likelihood.of_prior(frame)
        return found.gradient + pull, -found.information - prior

    structure = likelihood.structure
    frames = [
        one.frame()
        if structure.copies == 1
        else Frame(one.centre.T.ravel(), np.diag(one.scale.T.ravel()))
        for one in starts(structure)
    ]
    peaks = [climb(likelihood.log_posterior, derivatives, frame) for frame in frames]
    return max(peaks, key=lambda peak: likelihood.log_posterior(peak.centre))


def _unweighted(likelihood: Likelihood, frame: Frame, found: Derivatives) -> Array:
    """The information in as many rows, had they been drawn with equal chances."""
    structure, units, information = likelihood.structure, likelihood.units, found.information
    if structure.request.survey_weights and structure.family.is_glm:
        equal = replace(units, times=units.times / units.weight)
        information = Likelihood(structure, equal).derivatives(frame).information
    elif structure.request.survey_weights:  # away from their peak, rows may curve the wrong way
        count = units.times * units.cells.count
        information = information * np.sum(count / units.weight) / count.sum()
    return _power(information, 1)


def _slopes_reported(likelihood: Likelihood, found: Derivatives) -> Array:
    """Of the coefficients whose design effects are given: all but a scale's."""
    each = zip(likelihood.predictors, found.slopes, strict=True)
    slopes = np.vstack([x for one, x in each if not one.argument.is_scale] or found.slopes)
    return slopes[slopes.any(axis=1)]


def _squared_scores(likelihood: Likelihood, found: Derivatives) -> tuple[Array, Array]:
    """J as it stands, and with the allowances for few units and for few events.

    Scores vanish where a level has no events, which would make it certain. So each coefficient on
    a log or logit scale gains an event's worth, or all that the model expects if that is less.
    """
    structure, units = likelihood.structure, likelihood.units
    size = len(found.gradient)
    (plain, corrected), events = np.zeros((2, len(units.alike), size)), []
    each = zip(likelihood.predictors, found.slopes, found.scores, found.curvatures, strict=True)
    for predictor, slopes, score, curvature in each:
        if units.cells.kind != "rows" and predictor.argument == structure.family.first:
            weight = np.maximum(curvature, 1e-12 * curvature.max())
        else:  # its curvature is as noisy as the outcome; a hurdle's zeros have none
            weight = units.cells.weight * ((score != 0) | (curvature != 0))
        basis, back = _orthonormal(predictor.columns, weight, units)
        if not basis.size:
            continue
        back, weighted = back @ slopes, weight[:, None] * basis
        shares, totals = units.total(weighted * basis), units.total(score[:, None] * basis)
        # What a prior holds back is no part of the variation between units.
        totals -= units.total(weighted * (basis @ (units.alike @ totals))[:, None])
        effective = 1 / (units.alike @ shares**2)
        refuse_dominated(structure, effective, f"a coefficient of {predictor.argument.name}")
        along = np.sum(basis * totals[units.index], axis=1)
        leverage = units.total(weight * along**2) / np.maximum(np.sum(totals**2, axis=1), 1e-300)
        plain += totals @ back
        corrected += totals * widening(effective) / np.sqrt(1 - leverage)[:, None] @ back
        if likelihood.has_no_units(predictor):
            events.append(back.T @ _one_event(units, basis, weight, curvature, totals) @ back)
    squares, wider = (scores.T * units.alike @ scores for scores in (plain, corrected))
    if structure.family.scale and structure.family.scale.name in {x.name for x in structure.free}:
        # The posterior has already allowed for the coefficients, in its estimate of the scale.
        wider *= 1 - len(found.slopes[0]) / structure.cells.count.sum()
    return squares + sum(events), wider + sum(events)


def _one_event(units: Units, basis: Array, weight: Array, curvature: Array, totals: Array) -> Array:
    """Spread over the cells by their leverage, as Firth's is, at the table's design effect."""
    each_cell, leverage = units.times * units.weight, weight * np.sum(basis**2, axis=1)
    expected = basis.T * (each_cell * np.maximum(curvature, 0)) @ basis
    root = _power(basis.T * (each_cell * units.weight * leverage) @ basis, 0.5)
    inverse = np.linalg.inv(root)
    events, directions = np.linalg.eigh(inverse @ expected @ inverse)
    usual = units.alike @ np.sum((totals @ inverse) ** 2, axis=1) / max(events.sum(), 1e-300)
    return max(usual, 1.0) * (root @ directions * np.clip(events, 0, 1) @ directions.T @ root)


def _orthonormal(columns: Array, weight: Array, units: Units) -> tuple[Array, Array]:
    """`columns = basis @ back`, where the basis sets apart the directions that few units decide."""
    roots = np.sqrt(weight * units.times)
    scale = np.linalg.norm(columns * roots[:, None], axis=0)
    scale = np.where(scale > 0, scale, 1.0)
    factor = np.linalg.qr(columns * roots[:, None] / scale, mode="r")
    root = linalg.polar(factor)[1]  # unlike the factor, it does not depend on the rows' order
    inverse = linalg.pinvh(root, atol=1e-12)
    basis = columns / scale @ inverse
    leverage = units.total(weight * np.sum(basis**2, axis=1))[units.index]
    crowding = basis.T * (roots**2 * leverage) @ basis
    # Rounding must not be what breaks a tie between directions.
    ties = np.diag(1e-4 * np.diag(crowding) * np.linspace(0, 1, len(crowding)))
    sizes, turn = np.linalg.eigh(crowding + ties)
    turn = turn[:, sizes > 1e-12 * sizes.max()]
    return basis @ turn, turn.T @ root * scale


def _power(matrix: Array, power: float) -> Array:
    """Of a symmetric matrix, made positive definite."""
    sizes, directions = np.linalg.eigh((matrix + matrix.T) / 2)
    return directions * np.maximum(sizes, TINY**2) ** power @ directions.T


def stretched(structure: Structure, posterior: Posterior, sandwich: Sandwich) -> Posterior:
    move, notes = sandwich.move, (*posterior.notes, design_note(structure, sandwich.effects))
    if chains := posterior.chains:
        from plainbayes.inference.nuts.diagnostics import diagnose

        values, count = move(chains.values), len(chains.statistics["diverging"])
        diagnostics = {name: diagnose(values[name], count) for name in chains.diagnostics}
        moved = replace(chains, values=values, diagnostics=diagnostics)
        return replace(from_chains(structure, moved, posterior.method), notes=notes)

    def sample(n: int, rng: np.random.Generator) -> Values:
        return move(posterior.sample(n, rng))

    def rule(nodes: Callable[[], Nodes] | None) -> Callable[[], Nodes] | None:
        return nodes and cache(lambda: Nodes(move(nodes().values), nodes().weights))

    even = posterior.evenly
    evenly = even and cache(lambda n: move(even(n)))
    count = int(np.clip(MOST_NUMBERS // len(sandwich.mode), 4000, DRAWS))
    points = evenly(LATTICE) if evenly else sample(count, np.random.default_rng(0))
    marginals = {
        one.name: known if isinstance(known, Point) else as_draws(one, points)
        for one in posterior.variables
        for known in [posterior.marginals[one.name]]
    }
    return Posterior(
        posterior.method,
        f"{posterior.route}, adjusted for the design",
        posterior.variables,
        marginals,
        sample,
        nodes=rule(posterior.nodes) if structure.copies == 1 else None,
        evenly=evenly,
        notes=notes,
        far_out=rule(posterior.far_out),
        independent=False,
    )
