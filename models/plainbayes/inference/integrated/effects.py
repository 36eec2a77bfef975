"""The effects that were integrated out, drawn again given each draw of the parameters.

An effect is its conditional distribution's quantile at a random normal score. Among many groups the
parameters are well known, so those quantiles are nearly a polynomial in them. It is used if it
matches the true quantiles of every group at the most extreme draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from math import comb

import numpy as np
from scipy import special

from plainbayes.inference.deferred import Deferred
from plainbayes.inference.integrated.likelihood import Integrated
from plainbayes.inference.integrated.polynomials import Monomials, determining, terms_at, up_to
from plainbayes.maths.arrays import CHUNK_ELEMENTS, Array, Values, chunks
from plainbayes.maths.distributions.empirical import Simulated
from plainbayes.maths.threads import in_parallel, one_blas_thread
from plainbayes.modelling.variables import Variable

STEP = 0.25
SCORES = STEP * np.arange(-18, 19)  # at which quantiles are kept; they go on straight beyond
LIMIT = (
    0.05  # conditional sds: the root mean square error of a group's quantiles at an extreme draw
)
EXTREME = 0.005  # the share of draws that lie beyond each of those that are checked
MOST_TERMS = 60
FEWEST_GROUPS = 100  # with fewer, the parameters are too uncertain for a polynomial
SUMMARY_POINTS = 8_000_000  # for all the distinct groups, past which each may have fewer


@dataclass(frozen=True)
class QuantilePolynomial:
    """`table` has each distinct group's coefficients, shaped (groups, scores, monomials).

    The variables are (values − centre) @ whitening, and the first of them is the sd alone.
    """

    centre: Array
    whitening: Array
    monomials: Monomials
    table: Array

    def terms(self, points: Array) -> Array:
        return terms_at(
            np.einsum("nj,jk->nk", points - self.centre, self.whitening), self.monomials
        )

    def at(self, points: Array, kinds: Array, scores: Array) -> Array:
        """Scores, and the result, are shaped (groups, points)."""
        (node, share), terms = _between(scores), self.terms(points)
        node += len(SCORES) * np.arange(len(kinds))[:, None]
        found, table = np.zeros(scores.shape), self.table[kinds].reshape(-1, len(self.monomials))
        for line, term in zip(table.T.copy(), terms.T.copy(), strict=True):
            found += term * (line.take(node) + share * np.diff(line).take(node))
        return found

    def at_shared(self, points: Array, kinds: Array, scores: Array) -> Array:
        """The same, far faster, where all the groups have one ascending line of scores."""
        (node, share), terms = _between(scores), self.terms(points)
        weights = np.hstack([terms * (1 - share[:, None]), terms * share[:, None]]).T
        found, table = np.empty((len(kinds), len(scores))), self.table[kinds]
        for k, (start, stop) in enumerate(pairwise(np.searchsorted(node, range(len(SCORES))))):
            found[:, start:stop] = (
                table[:, k : k + 2].reshape(len(kinds), -1) @ weights[:, start:stop]
            )
        return found


def _between(scores: Array) -> tuple[Array, Array]:
    place = (scores - SCORES[0]) / STEP
    node = place.astype(int).clip(0, len(SCORES) - 2)
    return node, place - node


@dataclass(frozen=True, eq=False)
class Effects:
    """`values` are draws that cover the parameters' posterior."""

    integrated: Integrated
    values: Values

    @classmethod
    def of(cls, integrated: Integrated, values: Values) -> "Effects":
        """The result depends on the values alone, and not on how the peak was sought."""
        middle = {name: np.median(values[name], axis=0, keepdims=True) for name in integrated.needs}
        return cls(replace(integrated, quadratic=None).about(middle), values)

    @property
    def variable(self) -> Variable:
        (name,) = self.integrated.term.names
        return next(one for one in self.integrated.structure.variables if one.name == name)

    def _points(self, values: Values, draws: Array | slice = slice(None)) -> Array:
        """Shaped (draws, `needs`), with the family's arguments unconstrained."""
        constants = self.integrated.structure.constants
        columns = [values[name][draws, 0] for name in self.integrated.needs]
        with np.errstate(all="ignore"):
            for k, name in enumerate(self.integrated.needs):
                if name in constants:
                    columns[k] = constants[name].argument.range.unconstrain(columns[k])
        return np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)

    def _exact(self, values: Values, draws: Array, kinds: Array, scores: Array) -> Array:
        """Of distinct groups, in order. Scores broadcast to the result: (any, draws, groups)."""
        scores = np.broadcast_to(scores, (len(scores), len(draws), len(kinds)))
        found, lengths = np.empty(scores.shape), self.integrated.lengths[kinds]

        def fill(groups: slice) -> None:
            some = self.integrated.take(kinds[groups])
            for part in chunks(len(draws), 8 * (some.cost + len(scores) * len(some))):
                at = {name: values[name][draws[part]] for name in some.needs}
                wanted = scores[:, part, groups]
                standard = some.given(at).quantiles(wanted.reshape(len(wanted), -1))
                found[:, part, groups] = standard.reshape(wanted.shape) * at[some.needs[0]]

        in_parallel(fill, chunks(len(kinds), 500 * int(lengths.mean())))
        return found

    @cached_property
    def expansion(self) -> QuantilePolynomial | None:
        """That of the lowest degree which passes its check, if any does."""
        integrated, points = self.integrated, self._points(self.values)
        if len(integrated.kinds) < FEWEST_GROUPS:
            return None
        centre, whitening = points.mean(axis=0), _whitening(points)
        standard = (points - centre) @ whitening
        if not standard.size:
            return None
        by_sd, by_distance = np.argsort(standard[:, 0]), np.argsort((standard**2).sum(axis=1))
        beyond = int(EXTREME * len(points))
        checked = np.r_[by_sd[[beyond, -1 - beyond]], by_distance[[-1 - beyond, -2 - beyond]]]
        inner = np.setdiff1d(by_distance[: len(points) - 8 * beyond], checked)

        def quantiles(draws: Array) -> Array:
            found = self._exact(
                self.values, draws, np.arange(len(integrated)), SCORES[:, None, None]
            )
            return found.transpose(2, 0, 1)

        truth, weights = quantiles(checked), np.exp(-(SCORES**2) / 2)
        weights /= weights.sum()
        sds = np.einsum("gzn,z->gn", truth, weights * SCORES)
        limit = LIMIT * np.maximum(sds, sds.mean(axis=1, keepdims=True))
        for monomials in _candidates(standard.shape[1]):
            if 2 * len(monomials) > len(inner):
                break
            terms = terms_at(standard, monomials)
            with one_blas_thread():
                chosen = inner[determining(terms[inner])]
                table = quantiles(chosen) @ np.linalg.pinv(terms[chosen]).T
                errors = np.einsum("gzn,z->gn", (table @ terms[checked].T - truth) ** 2, weights)
            if (errors <= limit**2).all():
                return QuantilePolynomial(centre, whitening, monomials, np.ascontiguousarray(table))
        return None

    def _at(self, values: Values, draws: Array, kinds: Array, scores: Array) -> Array:
        """Scores, and the result, are shaped (groups, draws). Groups may be alike."""
        if self.expansion:
            return self.expansion.at(self._points(values, draws), kinds, scores)
        found, order = np.empty(scores.shape), np.argsort(kinds, kind="stable")
        distinct, firsts, counts = np.unique(kinds[order], return_index=True, return_counts=True)
        for count in np.unique(counts):  # alike groups share the work of their distribution
            groups = order[firsts[counts == count] + np.arange(count)[:, None]]
            own = self._exact(values, draws, distinct[counts == count], scores[groups].mT)
            found[groups] = own.mT
        return found

    def given(self, values: Values, seed: int) -> Values:
        """The values with the effects, which are drawn when they are read."""

        def make(draws: Array, groups: Array) -> Array:
            scores = _normal_scores(seed, groups, draws)
            return self._at(values, draws, self.integrated.kinds[groups], scores).T

        variable, draws = self.variable, np.arange(len(values[self.integrated.needs[0]]))
        deferred: Array = Deferred(make, draws, len(variable))  # type: ignore[assignment]
        return values | {variable.name: deferred}

    # Each effect alone

    def _evenly(self, count: int, kinds: Array) -> Array:
        """Equal steps of probability, each given another draw. Shaped (count, distinct groups)."""
        draws = np.linspace(0, len(self.values[self.integrated.needs[0]]) - 1, count).astype(int)
        draws = draws[np.argsort(np.arange(count) * 2**0.5 % 1)]
        scores = special.ndtri((np.arange(count) + 0.5) / count)
        if self.expansion:
            return self.expansion.at_shared(self._points(self.values, draws), kinds, scores).T
        return self._at(self.values, draws, kinds, np.tile(scores, (len(kinds), 1))).T

    def rough_sds(self) -> Array:
        """Of every group's effect, to within about a tenth."""
        every = np.arange(len(self.integrated))
        sds = [self._evenly(100, every[part]).std(axis=0) for part in chunks(len(every), 800)]
        return np.concatenate(sds)[self.integrated.kinds]

    def marginal(self) -> Simulated:
        """A summary is worked out once for each distinct group."""
        variable, kinds, count = self.variable, self.integrated.kinds, self._count()
        kept = Deferred(
            lambda _, some: self._evenly(count, some), np.arange(count), len(self.integrated)
        )
        is_kept = kept.size <= CHUNK_ELEMENTS or not self.expansion
        of_kinds = (lambda some: kept[:, some]) if is_kept else partial(self._evenly, count)
        distinct = Simulated(
            of_kinds, len(self.integrated), count, moments=variable.moments, whole=False
        )
        return replace(
            distinct,
            simulate=lambda groups: of_kinds(kinds[groups]),
            size=len(kinds),
            shortcut=lambda levels: distinct.digest(levels)[:, kinds],
        )

    def _count(self) -> int:
        """Equal steps have less error than draws, so few serve if the parameters hardly matter."""
        size = len(self.values[self.integrated.needs[0]])
        count = min(size, max(1000, SUMMARY_POINTS // len(self.integrated)))
        if count == size or not (expansion := self.expansion):
            return size
        middle, table = len(SCORES) // 2, expansion.table
        moves = table[:, middle, 1 : 1 + expansion.whitening.shape[1]]
        own = (table[:, middle + 1, 0] - table[:, middle, 0]) / STEP
        share = np.nan_to_num(np.max(np.linalg.norm(moves, axis=1) / (own + 1e-300)), nan=1)
        return int(np.clip(4 * share * size, count, size))


def _whitening(points: Array) -> Array:
    """Gram–Schmidt on the columns in turn, without those that the earlier ones determine."""
    centred, found = points - points.mean(axis=0), np.empty((points.shape[1], 0))
    for k in np.flatnonzero(np.ptp(points, axis=0)):
        step = np.eye(len(found))[k] - found @ (centred[:, k] @ centred @ found) / len(points)
        if (left := (centred @ step).std()) > 1e-7 * centred[:, k].std():
            found = np.column_stack([found, step / left])
    return found


def _candidates(variables: int) -> Iterator[Monomials]:
    """A plane; one whose slopes follow the sd; and then whole polynomials."""
    plane = up_to(1, variables)
    curved = [*plane, *((0, k) for k in range(variables))]
    for monomials in (plane, curved, [*curved, *((0, 0, k) for k in range(variables))]):
        if len(monomials) <= MOST_TERMS:
            yield monomials
    for degree in (3, 5):
        if comb(variables + degree, degree) <= MOST_TERMS // 2:
            yield up_to(degree, variables)


def _normal_scores(seed: int, groups: Array, draws: Array) -> Array:
    """One for each group and draw, which depends on nothing else: SplitMix64, a stream a group."""
    starts = _mixed(np.uint64(seed) + _steps(groups))
    bits = _mixed(starts[:, None] + _steps(draws))
    return special.ndtri(((bits >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52)


def _steps(positions: Array) -> Array:
    return (positions + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits
