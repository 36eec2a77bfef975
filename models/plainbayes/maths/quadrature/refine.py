"""Widen a grid until its tails are negligible, and add nodes until its answers stop changing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.quadrature.assess import Assessment, assess
from plainbayes.maths.quadrature.grid import ProductGrid, groups
from plainbayes.maths.quadrature.target import Target


@dataclass(frozen=True)
class Effort:
    """How hard to try. `survey` is the step while the range is sought.

    `step` is the largest accepted along a wanted marginal, and half as much again along others.
    """

    tolerance: float
    lost_mass: float
    lost_moment: float
    survey: float
    step: float
    most_points: int


EFFORTS = {
    1: Effort(3e-5, 1e-16, 1e-9, 0.1, 0.1, 1_000_000),
    2: Effort(1e-4, 1e-10, 1e-6, 0.45, 0.13, 6_000_000),
    3: Effort(1e-3, 1e-8, 1e-5, 0.5, 0.16, 8_000_000),
}
# Sizes come from a short list so that elements of a batch share them. Odd ones halve evenly.
COUNTS = np.unique(2 * np.round(5 * 1.12 ** np.arange(130)).astype(int) + 1)
MOST_ROUNDS = 40
# After so many rounds a range only grows. Across a ridge the tails are too noisy to judge, and an
# end would be cut back and put out again for as many rounds as the rounding of floats decided.
TRIMMING_ROUNDS = 8
# A log density that is rounded to steps of s puts quantiles out by about s^1.5 / 20 sd, and a fine
# enough grid converges to that staircase.
COARSEST_STEP = 0.004
ROUGH = "the finest grid did not converge, so the density has an edge, a ridge or noise"


@dataclass(frozen=True)
class Solution:
    """Converged grids of one size, and the wanted marginals as (log weights, mean, sd)."""

    grid: ProductGrid
    counts: list[int]
    marginals: dict[int, tuple[Array, Array, Array]]
    log_weights: Array | None  # kept for a single problem, and worked out again for a batch


def converge(target: Target, grid: ProductGrid, wanted: list[int]) -> Iterator[Solution]:
    """Solutions for all of the grid's elements, or a refusal."""
    d, effort = len(target.axes), EFFORTS[len(target.axes)]
    if (stepped := np.spacing(np.abs(target.peak[grid.elements])) > COARSEST_STEP).any():
        reason = "the log density is so large that rounding hides its shape"
        target.refuse(grid.elements[stepped][0], reason)
    tolerance = effort.tolerance + _rounding(target, grid)
    steps = np.full(grid.lower.shape, effort.survey)
    largest = effort.step * np.array([[1 if k in wanted else 1.5] for k in range(d)])
    widening = np.zeros(len(grid.elements), dtype=bool)
    for number in range(MOST_ROUNDS):
        needed = np.searchsorted(COUNTS, (grid.upper - grid.lower) / steps + 1)
        sizes = COUNTS[np.minimum(needed, len(COUNTS) - 1)]
        _afford(target, grid, sizes.prod(0, dtype=float), widening)
        lower, upper, done = grid.lower.copy(), grid.upper.copy(), np.zeros_like(widening)
        for counts, alike in groups(sizes):
            for piece in chunks(len(alike), 4 * prod(counts)):
                index = alike[piece]
                part = grid.take(index)
                nodes = part.nodes(counts)
                log_weights = part.weigh(target, nodes)
                found = {k: assess(log_weights, k, target.axes[k], nodes[k]) for k in wanted}
                errors = np.max([found[k].errors / tolerance[k, index] for k in wanted], axis=0)
                used = (part.upper - part.lower) / (np.array(counts)[:, None] - 1)
                spare = _spare_nodes(effort, list(found.values()))
                widening[index] = wide = (spare < 0).any((0, 1))
                # Still a tenth out along every axis, and only ten times the points are allowed.
                hopeless = (errors * effort.tolerance > 0.1).all(0)
                if 10 * prod(counts) > effort.most_points and hopeless.any():
                    target.refuse(part.elements[hopeless][0], ROUGH)
                done[index] = good = ~wide & (errors <= 1).all(0) & (used <= largest).all(0)
                if number >= TRIMMING_ROUNDS:
                    spare = np.minimum(spare, 0)
                lower[:, index] += spare[0] * used
                upper[:, index] -= spare[1] * used
                finer = np.minimum(_finer(effort, used, errors), largest)
                steps[:, index] = np.where(wide, steps[:, index], finer)
                if good.any():
                    yield _solution(target, part, counts, found, log_weights, good)
        if done.all():
            return
        grid = replace(grid, lower=lower, upper=upper).take(~done)
        steps, tolerance, widening = steps[:, ~done], tolerance[:, ~done], widening[~done]
        for k in range(d):
            _check_range(target, grid, k)
    target.refuse(grid.elements[0], f"the answer was still changing after {MOST_ROUNDS} grids")


def _solution(
    target: Target,
    grid: ProductGrid,
    counts: list[int],
    found: dict[int, Assessment],
    log_weights: Array,
    good: Array,
) -> Solution:
    marginals = {k: (a.log_weights[:, good], a.mean[good], a.sd[good]) for k, a in found.items()}
    return Solution(grid.take(good), counts, marginals, log_weights if target.size == 1 else None)


def _finer(effort: Effort, steps: Array, errors: Array) -> Array:
    """The next steps. An error that is exp(−c / step) predicts them, with c from its size now."""
    digits = -np.log(effort.tolerance)
    factor = np.fmax(0.85 * (1 - np.log(errors) / digits), 0.45)
    return steps * np.where(errors <= 0.5, 1, np.minimum(factor, 0.8))


def _spare_nodes(effort: Effort, found: list[Assessment]) -> Array:
    """Nodes that each end of each axis can lose (or lacks, if negative), as (2, d, elements)."""
    spare = []
    for k, mass in enumerate(found[0].mass):
        moment = np.nansum([assessment.moment[k] for assessment in found], axis=0)
        importance = mass / effort.lost_mass + moment / effort.lost_moment
        spare.append([_spare_at_start(importance), _spare_at_start(importance[::-1])])
    return np.swapaxes(spare, 0, 1)


def _spare_at_start(importance: Array) -> Array:
    """Less than 1 of importance may be lost, taking the tail to go on falling geometrically."""
    # The steepest of several baselines, because a far tail is too coarsely summed to be smooth.
    inward = np.arange(1, max(2, len(importance) // 8))
    decay = np.fmax.reduce(np.log(importance[inward] / importance[0]) / inward[:, None])
    beyond = np.where(decay > 0, importance[0] / np.expm1(decay), np.inf)
    beyond = np.where(importance[0] > 1e-6, beyond, 0)
    # Both margins are wider than the test, so that a finer grid does not fail it by a hair.
    lacking = np.fmin(np.log(30 * beyond) / np.maximum(decay, 0), len(importance) / 2)
    unused = (beyond + np.cumsum(importance, axis=0) < 0.3).sum(0) - 1
    return np.where(beyond > 1, -np.maximum(lacking, 1), np.maximum(unused, 0))


def _rounding(target: Target, grid: ProductGrid) -> Array:
    """The spacing of floats at the heaviest mode, in standard deviations of each parameter."""
    shares = []
    for k, x in enumerate(grid.free([stretch.centres for stretch in grid.stretches])):
        axis, sd = target.axes[k], grid.stretches[k].widths / 2
        natural = np.spacing(np.abs(axis.bounds.constrain(x))) / np.exp(axis.bounds.log_jacobian(x))
        shares.append(np.fmax(np.spacing(np.abs(x)), natural) / sd)
        if (coarse := ~(shares[k] < 0.03).all(0)).any():
            reason = (
                f"floating point cannot resolve a peak of parameter {k + 1}, "
                "or the posterior is improper and has none"
            )
            target.refuse(grid.elements[coarse][0], reason)
    return np.array(shares)[:, 0]


def _afford(target: Target, grid: ProductGrid, points: Array, widening: Array) -> None:
    over = points > EFFORTS[len(target.axes)].most_points
    if over.any():
        reason = (
            "the tails do not die away, so the posterior may be improper"
            if widening[over][0]
            else ROUGH
        )
        target.refuse(grid.elements[over][0], reason)
    if not target.interpolated:
        target.charge(grid.elements, points)


def _check_range(target: Target, grid: ProductGrid, k: int) -> None:
    farthest = np.array([[-1.0], [1.0]]) * (1e8 if target.axes[k].bounded else 1e140)
    lowest, highest = grid.stretches[k].forward(farthest)
    if (endless := (grid.lower[k] < lowest) | (grid.upper[k] > highest)).any():
        reason = f"a tail of parameter {k + 1} does not die away, so the posterior may be improper"
        target.refuse(grid.elements[endless][0], reason)
