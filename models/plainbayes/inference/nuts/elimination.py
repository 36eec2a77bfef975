"""Prepare the sparse factorisation that `graphs/jointly.py` carries out at each step.

Terms are eliminated largest first. Where that is too much work, the largest are frozen: what they
take from the later terms' precision is worked out once, at the usual spreads, which many groups
leave little doubt about. Their own conditional distribution still follows the spreads. Like the
rest, this is only a change of variables, so it can cost time but never accuracy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import cg, splu

from plainbayes.maths.arrays import Array, Values
from plainbayes.maths.sparse_factor import Pattern, depths

MANY_GROUPS = 100
LIGHT_WORK = 8_000  # changes a step; past this, a term of many groups is frozen
HEAVY_WORK = 60_000  # and past this, any
MOST_DENSE = 4_000  # coefficients of a frozen term, for a dense solve
MANY_FIXED = 20


@dataclass(frozen=True, eq=False)
class Block:
    """One term's coefficients: their `places`, shaped (effects, groups).

    The lower half of a group's prior precision is in q, from `first` on. Fixed effects have none.
    """

    places: Array
    first: int | None = None

    @property
    def groups(self) -> int:
        return self.places.shape[1]

    @cached_property
    def order(self) -> Array:
        """Group by group, the last effect first, as a standard variable depends on earlier ones."""
        return self.places[::-1].T.ravel()

    @cached_property
    def prior(self) -> Array:
        """Three rows: two places, and the entry of q that stands between them."""
        if self.first is None:
            return np.empty((3, 0), int)
        pairs = enumerate(zip(*np.tril_indices(len(self.places)), strict=True), self.first)
        each = [np.broadcast_arrays(self.places[i], self.places[j], k) for k, (i, j) in pairs]
        return np.hstack(each)


class _Frozen(NamedTuple):
    """`own` is its data's precision within groups, and `coupling` that with the `later` places.

    `regression` is that of its coefficients on those, and `alone` their mean where those are 0.
    """

    block: Block
    later: Array
    own: Any
    coupling: Any
    regression: Any
    alone: Array


def joint_inputs(
    information: Any, score: Array, blocks: Sequence[Block], usual: Array, given: Array
) -> Values:
    """For a log likelihood of score·x − xᵀ information x / 2. The anchor is its peak with Q₀.

    The last few entries of q may be other coefficients. `given` has their information with x.
    """
    size = len(score)
    ends, others, which = np.hstack([block.prior for block in blocks])
    half = sparse.csr_array((usual[which] / (1 + (ends == others)), (ends, others)), (size, size))
    prior, left = half + half.T, sparse.csr_array(information)
    left = left + 1e-13 * sparse.diags_array(left.diagonal())  # so that rounding spoils no pivot
    score, frozen = score.copy(), []
    live = sorted(blocks, key=lambda block: (block.first is None, -block.places.size))
    while (block := _to_freeze(left, live)) is not None:
        live.remove(block)
        later = np.concatenate([np.empty(0, int), *(one.order for one in live)])
        stage, taken = _freeze(block, later, left, prior, score)
        score[later] -= stage.regression.T @ score[block.order]
        left = _spread(left[later][:, later] - taken, later, size)
        frozen.append(stage)
    last = np.concatenate([np.empty(0, int), *(one.order for one in live)])
    anchor = np.zeros(size)
    if len(last):
        anchor[last] = splu((left + prior)[last][:, last].tocsc(), "NATURAL", 0).solve(score[last])
    for stage in reversed(frozen):
        anchor[stage.block.order] = stage.alone - stage.regression @ anchor[stage.later]
    pulls = np.vstack([np.zeros((len(usual) - len(given), size)), given])
    pulls[which, ends] = anchor[others]
    pulls[which, others] = anchor[ends]
    is_steady = all(len(stage.block.places) == 1 for stage in frozen)
    carried, fading = _passed_on(frozen if is_steady else [], pulls, usual)
    inputs = _layout(frozen, live, left[last][:, last], size, is_steady)
    inputs |= {"pulls": pulls[:, inputs["order"]], "carried": carried[:, inputs["order"]]}
    return inputs | {"usual": usual, "fading": fading, "anchor": anchor}


def _passed_on(frozen: Sequence[_Frozen], pulls: Array, usual: Array) -> tuple[Array, Array]:
    """What eliminating these terms does to the right-hand side, which spares a pass each step."""
    carried, fading = np.zeros_like(pulls), np.zeros(len(usual))
    for stage in frozen:
        carried[:, stage.later] -= (pulls + carried)[:, stage.block.order] @ stage.regression
        if (k := stage.block.first) is not None:
            own = stage.own.diagonal()
            fading[k] = np.average(1 / (own + usual[k]), weights=own / (own + usual[k]) + 1e-300)
    return carried, fading


def _to_freeze(left: Any, live: Sequence[Block]) -> Block | None:
    """Many fixed effects go before a term of few groups, since their prior does not move."""
    if not live:
        return None
    many = live[0].groups >= MANY_GROUPS
    order = np.concatenate([block.order for block in live])
    matrix, most = left[order][:, order], LIGHT_WORK if many else HEAVY_WORK
    if matrix.nnz < 2 * most + 3 * len(order):
        rank = np.zeros(left.shape[0], int)
        rank[order] = np.arange(len(order))
        half = sparse.tril(matrix, format="coo")
        keys = half.col.astype(int) * len(order) + half.row
        if _pattern([keys], live, rank, np.full(len(order), len(order))).filled(most):
            return None
    return (
        live[-1]
        if not many and live[-1].first is None and live[-1].groups >= MANY_FIXED
        else live[0]
    )


def _freeze(block: Block, later: Array, left: Any, prior: Any, score: Array) -> tuple[_Frozen, Any]:
    """And what it takes from the precision of the `later` places.

    Once a crossed term is gone, its groups lean on each other. That is left out of their own
    precision, but not out of their regression on the later places, nor out of what they take.
    """
    at, effects = block.order, len(block.places)
    rows, own_prior = left[at], prior[at][:, at]
    whole, coupling = rows[:, at].tocoo(), rows[:, later]
    inside = whole.row // effects == whole.col // effects
    own = sparse.csr_array(
        (whole.data[inside], (whole.row[inside], whole.col[inside])), whole.shape
    )
    if inside.all():
        entries = (own + own_prior).tocoo()
        cubes = np.zeros((block.groups, effects, effects))
        cubes[entries.row // effects, entries.row % effects, entries.col % effects] = entries.data
        places = np.arange(block.groups + 1)
        inverse = sparse.bsr_array((np.linalg.inv(cubes), places[:-1], places)).tocsr()
        regression = inverse @ coupling
        stage = _Frozen(block, later, own, coupling, regression, inverse @ score[at])
    else:
        found = _solve(whole + own_prior, np.column_stack([coupling.toarray(), score[at]]))
        regression = sparse.csr_array(found[:, :-1])
        stage = _Frozen(block, later, own, (own + own_prior) @ regression, regression, found[:, -1])
    return stage, coupling.T @ regression


def _solve(matrix: Any, right: Array) -> Array:
    if matrix.shape[0] <= MOST_DENSE:
        return linalg.lu_solve(linalg.lu_factor(matrix.toarray()), right)
    scaling = sparse.diags_array(1 / matrix.diagonal())
    return np.column_stack([cg(matrix, column, rtol=1e-9, M=scaling)[0] for column in right.T])


def _spread(matrix: Any, places: Array, size: int) -> Any:
    entries = matrix.tocoo()
    return sparse.csr_array(
        (entries.data, (places[entries.row], places[entries.col])), (size, size)
    )


def _prior_keys(blocks: Sequence[Block], rank: Array, size: int) -> tuple[Array, Array]:
    ends, others, which = np.hstack([block.prior for block in blocks])
    return rank[ends] * size + rank[others], which


def _pattern(keys: Sequence[Array], blocks: Sequence[Block], rank: Array, ends: Array) -> Pattern:
    diagonal, of_prior = (
        np.arange(len(ends)) * (len(ends) + 1),
        _prior_keys(blocks, rank, len(ends))[0],
    )
    return Pattern(np.unique(np.concatenate([*keys, diagonal, of_prior])), ends)


def _layout(
    frozen: Sequence[_Frozen], live: Sequence[Block], last: Any, size: int, is_steady: bool
) -> Values:
    """The frozen terms' entries are steady unless one has several effects a group."""
    blocks = [*(stage.block for stage in frozen), *live]
    order = np.concatenate([block.order for block in blocks])
    rank, ends = np.argsort(order), np.full(size, size)

    def placed(matrix: Any, columns: Array, rows: Array) -> tuple[Array, Array]:
        entries = matrix.tocoo()
        column, row = rank[columns][entries.row], rank[rows][entries.col]
        return (column * size + row)[row >= column], entries.data[row >= column]

    changing, steady = (
        [placed(last, *[order[size - last.shape[0] :]] * 2)],
        [(rank[:0], np.empty(0))],
    )
    for stage in frozen:
        at, effects = stage.block.order, len(stage.block.places)
        ends[rank[at]] = rank[at[0]] + (np.arange(len(at)) // effects + 1) * effects
        changing.append(placed(stage.own, at, at))
        (steady if is_steady else changing).append(placed(stage.coupling, at, stage.later))
    keys, values = map(np.concatenate, zip(*changing, strict=True))
    pattern = _pattern([keys], blocks, rank, ends).filled()
    assert pattern is not None
    steady_keys, steady_values = map(np.concatenate, zip(*steady, strict=True))
    by_column, (of_prior, which) = np.argsort(steady_keys), _prior_keys(blocks, rank, size)
    whole = {
        "starts": pattern.starts,
        "rows": pattern.rows,
        "slots": np.searchsorted(pattern.keys, of_prior),
        "which": which,
        "reach": pattern.reach,
        "targets": np.searchsorted(pattern.keys, pattern.changed()),
        "steady_starts": np.searchsorted(steady_keys[by_column], np.arange(size + 1) * size),
        "steady_rows": steady_keys[by_column] % size,
        "order": order,
        "spared": np.array([np.sum(pattern.starts[1:] == np.arange(size) + 1), 0]),
    }
    return {name: x.astype(np.int32) for name, x in whole.items()} | {
        "base": np.bincount(np.searchsorted(pattern.keys, keys), values, len(pattern.keys)),
        "steady": steady_values[by_column],
    }


def independent_sets(inputs: Values) -> list[Array]:
    """Places in z, in sets within which none moves another's coefficient."""
    size, keys = len(inputs["order"]), []
    for starts, rows in (("starts", "rows"), ("steady_starts", "steady_rows")):
        keys.append(np.repeat(np.arange(size), np.diff(inputs[starts])) * size + inputs[rows])
    found = depths(np.concatenate(keys), size)
    return [inputs["order"][found == depth] for depth in range(found.max() + 1)]
