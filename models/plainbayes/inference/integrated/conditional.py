"""Each group's effect, given the parameters and its data: its peak, its integral and its quantiles.

An effect is sd × a, where a is standard Normal. Given the parameters, groups are independent, so
each has a density of one variable. A trapezoid rule is laid about its peak, in units of its width
there. The rule must agree with half of its own nodes, or the group gets a finer and wider one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.data.cells import Cells
from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.quadrature.joint import quantile_places
from plainbayes.maths.special import LOG_TWO_PI, quiet
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.links import Link

TOLERANCE = 1e-3  # for half the nodes. The whole rule's error is about the square of that, or less
MOST_STEPS = 60
PER_CALL = 2000  # densities that take as long as a call with none


class Rule(NamedTuple):
    """Nodes at bend × sinh(t / bend) widths from the peak, for t in `step`s to ± half × step."""

    half: int
    step: float
    bend: float

    @property
    def places(self) -> Array:
        return np.arange(2 * self.half + 1)

    def distance(self, place: Array) -> Array:
        return self.bend * np.sinh((place - self.half) * self.step / self.bend)

    @property
    def log_weights(self) -> Array:
        return np.log(self.step * np.cosh((self.places - self.half) * self.step / self.bend))


RULES = Rule(9, 0.66, 7.0), Rule(20, 0.33, 3.5), Rule(48, 0.14, 2.0), Rule(160, 0.015, 0.3)


class Peak(NamedTuple):
    """Of each standard variable: about where its density is highest, and its sd there."""

    centre: Array
    width: Array


class Integral(NamedTuple):
    """`error` is what half the nodes, and the last of them, say of its logarithm."""

    log: Array
    error: Array


@dataclass(frozen=True)
class Conditional:
    """Some groups at some points of the parameters. Results have an entry for each pair.

    A group's cells begin at its entry in `starts`. `eta` is the predictor of the argument `name`
    without the effect, and `reach` what a standard variable of 1 adds to it. They, and the `others`
    of the arguments, broadcast to (points, cells). `guess` is where to seek the peaks. If the
    densities are `normal`, it is right. `work` records what each call has cost, in densities.
    """

    family: Family
    cells: Cells
    starts: Array
    name: str
    link: Link
    eta: Array
    reach: Array
    others: Mapping[str, Array]
    guess: Peak
    normal: bool = False
    work: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.guess.centre)

    @cached_property
    def _lengths(self) -> Array:
        return np.diff(self.starts, append=len(self.cells))

    @quiet
    def height(self, standard: Array) -> Array:
        """The log density, at values shaped (nodes, pairs)."""
        self.work.append(PER_CALL + len(standard) * self.eta.size)
        shaped = standard.reshape(len(standard), -1, len(self.starts))
        found, one_each = np.empty(shaped.shape), len(self.starts) == len(self.cells)
        for part in chunks(len(shaped), 8 * self.eta.size):
            each = shaped[part] if one_each else shaped[part].repeat(self._lengths, axis=-1)
            arguments = {**self.others, self.name: self.link.value(self.eta + self.reach * each)}
            terms = self.family.log_likelihood(self.cells, *self.family.in_order(arguments))
            found[part] = terms if one_each else np.add.reduceat(terms, self.starts, axis=-1)
        return np.fmax(found.reshape(standard.shape) - (standard**2 + LOG_TWO_PI) / 2, -np.inf)

    def take(self, pairs: Array) -> "Conditional":
        """Some pairs, in order, as the groups of a single point."""
        if len(pairs) == len(self):
            return self
        point, group = np.divmod(pairs, len(self.starts))
        cell, starts = runs(self.starts[group], self._lengths[group])
        point = point.repeat(self._lengths[group])

        def taken(x: Array) -> Array:
            if x.size == 1:
                return x
            rows = point if x.shape[0] > 1 else 0
            return x[rows, cell if x.shape[1] > 1 else 0][None]

        return replace(
            self,
            cells=self.cells.take(cell),
            starts=starts,
            eta=taken(self.eta).reshape(1, -1),
            reach=taken(self.reach),
            others={name: taken(x) for name, x in self.others.items()},
            guess=Peak(self.guess.centre[pairs], self.guess.width[pairs]),
        )

    @cached_property
    @quiet
    def peak(self) -> Peak:
        """By parabolas through three points, within a bracket that each of them narrows."""
        if self.normal:
            return self.guess
        centre, width = (x.copy() for x in self.guess)
        low, high = np.full((2, len(self)), [[-np.inf], [np.inf]])
        left = np.arange(len(self))
        for _ in range(MOST_STEPS):
            at, step = centre[left], width[left]
            below, middle, above = self.take(left).height(at + step * np.c_[[-1, 0, 1]])
            rises, falls = above > np.maximum(middle, below), below > np.maximum(middle, above)
            low[left] = np.where(rises, at, np.where(falls, low[left], at - step))
            high[left] = np.where(falls, at, np.where(rises, high[left], at + step))
            bend = np.nan_to_num(2 * middle - below - above, nan=1e9, posinf=1e9)
            move = np.nan_to_num(
                (above - below) / 2 / np.fmax(bend, step**2 / 4), posinf=1, neginf=-1
            )
            wanted = np.where(np.isfinite(middle), at + step * move, at / 2)
            is_inside = (low[left] < wanted) & (wanted < high[left]) | ~np.isfinite(middle)
            centre[left] = np.where(is_inside, wanted, (low[left] + high[left]) / 2)
            width[left] = np.minimum(step / np.sqrt(bend.clip(0.1, 100)), 1.0)
            is_fitting = (bend < 4) & ((bend > 0.25) | (step > 0.5))
            left = left[~(is_fitting & (np.abs(move) < 1))]
            if not len(left):
                break
        return Peak(centre, width)

    def _rules(self) -> Iterator[tuple[Array, Rule, Array, Integral]]:
        """For the pairs that each rule settles: the nodes' log weights, and the integral."""
        (centre, width), left = self.peak, np.arange(len(self))
        for rule in RULES:
            unsettled = []
            for part in chunks(len(left), 4 * len(rule.places)):
                pairs = left[part]
                nodes = centre[pairs] + width[pairs] * rule.distance(rule.places)[:, None]
                logs = self.take(pairs).height(nodes) + rule.log_weights[:, None]
                top = np.maximum(logs.max(axis=0), -1e300)
                logs -= top
                weights = np.exp(logs)
                even, odd = weights[::2].sum(axis=0), weights[1::2].sum(axis=0)
                error = (np.abs(even - odd) + 1e3 * (weights[0] + weights[-1])) / (even + odd)
                done = ~(error > TOLERANCE) | (rule == RULES[-1])
                total = top + np.log((even + odd) * width[pairs])
                yield pairs[done], rule, logs[:, done], Integral(total[done], error[done])
                unsettled.append(pairs[~done])
            if not len(left := np.concatenate(unsettled)):
                return

    @quiet
    def integral(self) -> Integral:
        """The likelihood of each group's data, whatever its effect."""
        if self.normal:
            log = self.height(self.peak.centre[None])[0] + np.log(self.peak.width) + LOG_TWO_PI / 2
            return Integral(log, np.zeros(len(self)))
        log, error = np.empty((2, len(self)))
        for pairs, _, _, found in self._rules():
            log[pairs], error[pairs] = found
        return Integral(log, error)

    @quiet
    def quantiles(self, scores: Array) -> Array:
        """Of the standard variables, at normal scores that broadcast to (any, pairs)."""
        distances = np.array(np.broadcast_to(scores, (len(scores), len(self))))
        if not self.normal:
            for pairs, rule, logs, _ in self._rules():
                distances[:, pairs] = rule.distance(quantile_places(logs, distances[:, pairs]))
        return self.peak.centre + self.peak.width * distances


def runs(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The positions in some runs, laid end to end, and where each run then begins."""
    begins = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + (starts - begins).repeat(lengths), begins
