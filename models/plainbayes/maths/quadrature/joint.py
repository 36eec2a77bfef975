"""Joint draws from a grid: each coordinate in turn, from its distribution given those before it.

Conditional distribution functions are held as Normal scores, which are nearly linear in every
direction, so cubics interpolate them well.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from plainbayes.maths.arrays import Array, chunks
from plainbayes.maths.quadrature import interpolant
from plainbayes.maths.quadrature.grid import ProductGrid
from plainbayes.maths.roots import refine_root

LARGEST_SCORE = 8.3  # just past that of the largest float below 1
_FOUR = np.arange(4)
_TO_CUBIC = np.linalg.inv(np.vander(_FOUR.astype(float)))


def normal_scores(log_weights: Array) -> list[Array]:
    """For each axis k, Φ⁻¹ of its cdf given the earlier axes, as (*counts[: k + 1], elements)."""
    tables = []
    for k in reversed(range(log_weights.ndim - 1)):
        scale = np.maximum(log_weights.max(k, keepdims=True), -1e300)
        relative = np.maximum(log_weights - scale, -600)
        lines = np.moveaxis(relative, k, 0)
        flat = lines.reshape(len(lines), -1)
        scores = np.hstack([_scores(flat[:, p]) for p in chunks(flat.shape[1], 40 * len(flat))])
        tables.append(np.ascontiguousarray(np.moveaxis(scores.reshape(lines.shape), 0, k)))
        log_weights = scale.squeeze(k) + np.log(np.exp(relative).sum(k))
    return tables[::-1]


def _scores(log_weights: Array) -> Array:
    masses = np.pad(interpolant.masses(interpolant.padded_roots(log_weights)), [(1, 1), (0, 0)])
    below, above = np.cumsum(masses, axis=0)[:-1], np.cumsum(masses[::-1], axis=0)[-2::-1]
    scores = np.maximum(special.ndtri(np.minimum(below, above) / below[-1]), -LARGEST_SCORE)
    return np.where(below < above, scores, -scores)


def quantile_places(log_weights: Array, wanted: Array) -> Array:
    """Where each column's cdf reaches some normal scores, counted in nodes from the first.

    Between two nodes, it is the cubic in the score that has the right slope at both.
    """
    log_weights = np.maximum(log_weights, -600)
    scores, count = _scores(log_weights), len(log_weights)
    rises = np.exp(log_weights + scores**2 / 2) * (np.sqrt(2 * np.pi) / np.exp(log_weights).sum(0))
    column = np.arange(scores.shape[1])
    apart = 4 * LARGEST_SCORE * column  # so that one search serves all the columns
    found = np.searchsorted((scores + apart).T.ravel(), (wanted + apart).T).T - count * column
    node = np.clip(found - 1, 0, count - 2)
    before = node * len(column) + column
    start, after = scores.take(before), before + len(column)
    span = np.maximum(scores.take(after) - start, 1e-300)
    share = np.clip((wanted - start) / span, 0, 1)
    first, second = (np.minimum(span / rises.take(end), 3) - 1 for end in (before, after))
    return node + share + share * (1 - share) * (first * (1 - share) - second * share)


def draw(grid: ProductGrid, tables: Sequence[Array], uniforms: Array) -> list[Array]:
    """Unconstrained parameters, each (n, elements), from uniforms shaped (n, elements, d)."""
    size, y = len(grid.elements), []
    # The lines of the next table that surround each draw, and their interpolation weights.
    lines = np.zeros((1, *uniforms.shape[:2]), dtype=int)
    weights = np.ones(lines.shape)
    for k, table in enumerate(tables):
        count = table.shape[k]
        wanted = np.clip(special.ndtri(uniforms[..., k]), -8.2, 8.2)
        start, place = _invert(table, lines * count * size + np.arange(size), weights, wanted)
        t = grid.lower[k] + (start + place) * (grid.upper[k] - grid.lower[k]) / (count - 1)
        y.append(grid.stretches[k].inverse(t))
        if k + 1 < len(tables):
            cubic = np.polyval(_TO_CUBIC[..., None, None], place)
            weights = (weights[:, None] * cubic).reshape(-1, *place.shape)
            lines = (lines[:, None] * count + np.add.outer(_FOUR, start)).reshape(weights.shape)
    return grid.free(y)


def _invert(table: Array, origins: Array, weights: Array, wanted: Array) -> tuple[Array, Array]:
    """Where a blend of lines reaches a score: the first of four nodes, and the way past it."""
    count, size = table.shape[-2:]

    def score(node: Array) -> Array:
        return np.einsum("l...,l...->...", table.take(origins + node * size), weights)

    low, high = np.zeros(wanted.shape, dtype=int), np.full(wanted.shape, count - 1)
    for _ in range((count - 2).bit_length()):
        middle = (low + high) // 2
        short = score(middle) <= wanted
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    start = np.clip(low - 1, 0, count - 4)
    a, b, c, d = np.tensordot(_TO_CUBIC, [score(start + node) for node in _FOUR], 1)

    def excess(x: Array) -> tuple[Array, Array]:
        return ((a * x + b) * x + c) * x + d - wanted, (3 * a * x + 2 * b) * x + c

    cell = (low - start).astype(float)
    return start, refine_root(excess, cell, cell + 1, cell + 0.5)
