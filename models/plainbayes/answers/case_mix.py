"""Direct standardisation: the average over all the table's rows, as if they were in each group."""

from collections.abc import Container, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from plainbayes.answers.alike import alike_rows
from plainbayes.answers.fitted import Fitted
from plainbayes.answers.row_sums import weighted_means
from plainbayes.inference.on_disk import room_for
from plainbayes.inference.posterior import within_limit
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.modelling.parts.regression import Linear
from plainbayes.modelling.rows import Rows
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.base import Coded, Term

BUDGET = 50_000_000  # groups × rows × draws; past it, representative rows stand for the rest
FEWEST_SPLITS, MOST_SPLITS = 3, 7  # each split doubles the bins of rows
FEW_DRAWS = 32

type Linears = dict[str, Linear]

_KEPT: WeakKeyDictionary[Fitted, dict[str, Array]] = WeakKeyDictionary()


def parents(inner: Array, outer: Array | None) -> Array | None:
    """The outer group of each inner one, or None unless they are nested. Both are for cells."""
    if outer is None:
        return None
    parent = np.zeros(inner.max() + 1, int)
    parent[inner] = outer
    return parent if np.array_equal(parent[inner], outer) else None


def shares(structure: Structure) -> Array:
    """Each cell's share of the table's trials, exposure or rows."""
    cells = structure.cells
    weight = cells.weight if structure.family.size.scales else cells.count
    return weight / weight.sum()


def standardised(fit: Fitted, factor: str, index: Array) -> Array:
    """Shaped (draws, groups). `index` is each cell's group."""
    kept = _KEPT.setdefault(fit, {})
    if factor not in kept:
        kept[factor] = _standardised(fit, index)
    return kept[factor]


def _standardised(fit: Fitted, index: Array) -> Array:
    structure, family, count = fit.structure, fit.structure.family, int(index.max()) + 1
    within_limit(fit.size, count)
    names = family.names[:1] if family.first.is_mean else family.names
    linears = {name: one.linear for name, one in structure.regressions.items() if name in names}
    # The terms that a row takes from the group that it is put in, and that group's level of each.
    own = {
        term: parent
        for linear in linears.values()
        for term in linear.terms
        if (parent := parents(index, term.coded.index)) is not None
    }
    linears, weight = _merged(linears, shares(structure), own)
    values, affordable = fit.values(), BUDGET / (count * fit.size)
    if len(weight) > max(affordable, 2 * 2**FEWEST_SPLITS):
        splits = int(np.clip(np.log2(affordable / 2), FEWEST_SPLITS, MOST_SPLITS))
        is_linear = family.first.is_mean and linears[names[0]].link.is_linear
        linears, weight, values = _binned(linears, weight, own, values, 0 if is_linear else splits)
    found = room_for(fit.size, count)
    for part in chunks(count, fit.size):
        group, row = np.divmod(np.arange((part.stop - part.start) * len(weight)), len(weight))
        levels = {term: parent[part][group] for term, parent in own.items()}
        moved = {name: _in_groups(linear.take(row), levels) for name, linear in linears.items()}
        rows = Rows(family, np.ones(len(row)), np.zeros(len(row), int), moved)
        found[:, part] = weighted_means(rows, values, weight[row], group)
    return found


def _in_groups(linear: Linear, levels: Mapping[Term, Array]) -> Linear:
    each = zip(linear.terms, linear.coded, strict=True)
    coded = [replace(one, index=levels.get(term, one.index)) for term, one in each]
    return replace(linear, coded=coded)


def _merged(linears: Linears, weight: Array, own: Container[Term]) -> tuple[Linears, Array]:
    """One row for those that differ only in their group."""
    keys = []
    for linear in linears.values():
        keys.append(linear.offset)
        for term, coded in zip(linear.terms, linear.coded, strict=True):
            keys += [*coded.columns.T]
            if coded.index is not None and term not in own:
                keys.append(coded.index)
    same, firsts = alike_rows(keys)
    weight = np.bincount(same, weight)
    used = weight > 0
    return {name: one.take(firsts[used]) for name, one in linears.items()}, weight[used]


def _binned(
    linears: Linears, weight: Array, own: Container[Term], values: Values, splits: int
) -> tuple[Linears, Array, Values]:
    """A few rows for each bin of like rows, which keep the bin's means and covariances.

    Rows differ by their linear predictors without the group, and by the columns of its own slopes.
    """
    few = {name: x[:: -(-len(x) // FEW_DRAWS)] for name, x in values.items()}
    features, doubts, scales = {}, {}, {}
    for name, linear in linears.items():
        drawn = linear.only(lambda term: term not in own).predictor(few)
        features[name], doubts[name] = drawn.mean(axis=0), drawn - drawn.mean(axis=0)
        for term, coded in zip(linear.terms, linear.coded, strict=True):
            for key, column in zip(term.names, coded.columns.T, strict=term in own):
                if term in own and np.ptp(column) and (scale := few[key].std()):
                    features[key], scales[key] = column * scale, scale
    stacked = np.column_stack([*features.values()])
    bins = _split(stacked, weight, splits + 1 if splits and scales else splits)
    mean, count = _averager(bins, weight), int(bins.max()) + 1
    centred = stacked - (mean @ stacked)[bins]
    covariance = np.stack([mean @ (centred * one[:, None]) for one in centred.T], axis=1)
    for k, name in enumerate(features):
        if name in doubts:  # each draw tells a bin's rows apart more than the posterior mean does
            eta = doubts[name].T
            covariance[:, k, k] += (mean @ (eta - (mean @ eta)[bins]) ** 2).mean(axis=1)
    steps = dict(zip(features, _sigma_points(covariance), strict=True))
    of_row, found = np.repeat(np.arange(count), 2 * len(features)), {}
    for name, linear in linears.items():
        averaged = []
        for term, coded in zip(linear.terms, linear.coded, strict=True):
            if coded.index is None or term in own:
                columns = (mean @ coded.columns)[of_row]
                for k, key in enumerate(term.names):
                    if key in scales:
                        columns[:, k] += steps[key] / scales[key]
                averaged.append(Coded(columns, None, coded.size))
                continue
            for key, column in zip(term.names, coded.columns.T, strict=True):
                places = np.arange(len(column)), coded.index
                design = scipy.sparse.csr_array((column, places), (len(column), coded.size))
                mix, drawn = (mean @ design).tocsc(), values[key]
                parts = chunks(coded.size, len(drawn))
                mixed = sum(mix[:, part] @ drawn[:, part].T for part in parts)
                values = values | {key: np.transpose(mixed)}
            averaged.append(Coded(np.ones((len(of_row), len(term.names))), of_row, count))
        offset = (mean @ linear.offset)[of_row] + steps[name]
        found[name] = replace(linear, offset=offset, coded=averaged)
    return found, np.bincount(bins, weight)[of_row] / (2 * len(features)), values


def _sigma_points(covariance: Array) -> Array:
    """For each (k, k) matrix in turn, 2k points about 0 that have it. Shaped (k, all points)."""
    variances, axes = np.linalg.eigh(covariance)
    count = variances.shape[1]
    steps = axes * np.sqrt(count * np.maximum(variances, 0))[:, None]
    return np.concatenate([steps, -steps], axis=2).transpose(1, 0, 2).reshape(count, -1)


def _split(features: Array, weight: Array, times: int) -> Array:
    """Each row's bin. Every bin is cut at the mean of the feature that varies most within it."""
    bins = np.zeros(len(weight), int)
    for _ in range(times):
        mean = _averager(bins, weight)
        centred = features - (mean @ features)[bins]
        widest = (mean @ centred**2).argmax(axis=1)
        above = centred[np.arange(len(bins)), widest[bins]] > 0
        bins = np.unique(2 * bins + above, return_inverse=True)[1]
    return bins


def _averager(bins: Array, weight: Array) -> "scipy.sparse.csr_array":
    """The matrix that takes a weighted mean within each bin."""
    share = weight / np.bincount(bins, weight)[bins]
    return scipy.sparse.csr_array((share, (bins, np.arange(len(bins)))))
