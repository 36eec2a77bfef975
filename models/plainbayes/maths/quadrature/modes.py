"""Find every mode: climb from each start, scan outwards from the best, and climb again."""

from dataclasses import dataclass
from itertools import combinations
from math import inf

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.laplace import Frame, climb
from plainbayes.maths.quadrature.target import Target

NEGLIGIBLE = -40.0  # the log of a share of the mass, or of a moment
MOST_MODES = 12


@dataclass(frozen=True)
class Modes:
    """The modes of each element, heaviest first and padded with NaN, in unconstrained coordinates.

    `centres` is (modes, elements, d) and `axes` is (modes, elements, d, d). `landmarks` is
    (points, elements, d): far points at which the density was seen to matter.
    """

    centres: Array
    axes: Array
    landmarks: Array


def find_modes(target: Target, elements: Array, centres: Array, axes: Array) -> Modes:
    """From starts with centres (starts, elements, d) and axes (starts, elements, d, d)."""
    if not target.lean:
        centres, axes = _crossed(centres, axes)
    peaks = _distinct(target, elements, *_climb_all(target, elements, centres, axes))
    points, heights = _scan(target, elements, peaks, centres)
    found = _bumps(points, heights, peaks)
    if len(found.centre):
        more = _climb_all(target, elements, found.centre, found.axes)
        peaks = _distinct(
            target,
            elements,
            np.concatenate([peaks.centre, more[0]]),
            np.concatenate([peaks.axes, more[1]]),
        )
    if len(peaks.centre) > MOST_MODES:
        crowded = np.isfinite(peaks.centre[-1, :, 0])
        reason = f"the posterior has more than {MOST_MODES} modes, or is flat along a ridge"
        target.refuse(elements[crowded][0], reason)
    top = target.at(peaks.centre[0], elements)
    target.peak[elements] = top
    matters = heights - top + _leverage(target, points, peaks.centre[0], peaks.axes[0]) > -18
    last = len(points) - 1 - matters[::-1].argmax(0)
    landmarks = np.take_along_axis(points, last[None, ..., None], 0)[0]
    return Modes(peaks.centre, peaks.axes, np.where(matters.any(0)[..., None], landmarks, np.nan))


def _crossed(centres: Array, axes: Array) -> tuple[Array, Array]:
    """Add starts that follow one prior and otherwise the data: each conflict can go either way."""
    all_centres, all_axes, d = list(centres), list(axes), centres.shape[-1]
    for centre, frame in zip(centres[1:], axes[1:], strict=True):
        if ((centre != centres[0]).sum(-1) > 1).any():
            for moved in np.eye(d, dtype=bool):
                all_centres.append(np.where(moved, centre, centres[0]))
                all_axes.append(np.where(moved, _sd(frame), _sd(axes[0]))[..., None] * np.eye(d))
    return np.array(all_centres), np.array(all_axes)


def _climb_all(target: Target, elements: Array, centres: Array, axes: Array) -> tuple[Array, Array]:
    """Climb from each start that is not NaN, with derivatives by central differences."""
    live = np.isfinite(centres).all(-1) & np.isfinite(axes).all((-2, -1))
    owners, d = np.broadcast_to(elements, live.shape)[live], centres.shape[-1]
    pairs = list(combinations(range(d), 2))
    offsets = np.array([*np.eye(d), *(np.eye(d)[i] + np.eye(d)[j] for i, j in pairs)])
    offsets = np.concatenate([offsets, -offsets])

    def derivatives(frame: Frame) -> tuple[Array, Array]:
        height = target.at(frame.centre, owners)
        # The step outgrows the rounding error of a log density that is large.
        step = np.maximum(0.1, np.sqrt(1e-13 * np.abs(height)))
        moves = np.moveaxis(frame.axes @ offsets.T, -1, 0) * step[:, None]
        ahead, behind = np.split(target.at(frame.centre + moves, owners) - height, 2)
        bends = (ahead + behind) / step**2
        hessian = bends[:d].T[..., None] * np.eye(d)
        for bend, (i, j) in zip(bends[d:], pairs, strict=True):
            hessian[:, i, j] = hessian[:, j, i] = (bend - bends[i] - bends[j]) / 2
        return ((ahead - behind)[:d] / (2 * step)).T, hessian

    centres, axes = centres.copy(), axes.copy()
    if live.any():
        start = Frame(_foothold(target, owners, centres[live], axes[live]), axes[live])
        peak = climb(lambda points: target.at(points, owners), derivatives, start, steps=100)
        centres[live], axes[live] = peak.centre, peak.axes
    return centres, axes


def _foothold(target: Target, owners: Array, centres: Array, axes: Array) -> Array:
    """Move each start at which the density is zero to the best of some points around it."""
    lost = np.flatnonzero(target.at(centres, owners) == -inf)
    if len(lost):
        distances = np.outer([1, -1], 10.0 ** np.arange(-2, 7)).reshape(-1, 1, 1, 1)
        points = centres[lost] + distances * np.moveaxis(axes[lost], -1, 0)
        points = points.reshape(-1, *centres[lost].shape)
        centres[lost] = points[target.at(points, owners[lost]).argmax(0), np.arange(len(lost))]
    return centres


def _distinct(target: Target, elements: Array, centres: Array, axes: Array) -> Frame:
    """The peaks that matter, once each, heaviest first."""
    masses = target.at(centres, elements) + np.linalg.slogdet(axes)[1]
    masses[~np.isfinite(masses)] = -inf
    order = np.argsort(-masses, axis=0), np.arange(len(elements))
    centres, axes, masses = centres[order], axes[order], masses[order]
    if (lost := masses[0] == -inf).any():
        target.refuse(elements[lost][0], "the density is zero wherever it was tried")
    keep = masses - masses[0] + _leverage(target, centres, centres[0], axes[0]) > NEGLIGIBLE
    sd = _sd(axes)
    for k in range(1, len(centres)):
        same = (np.abs(centres[:k] - centres[k]) <= np.minimum(sd[:k], sd[k]) / 2).all(-1)
        keep[k] &= ~(same & keep[:k]).any(0)
    centres[~keep], axes[~keep] = np.nan, np.nan
    order = np.argsort(~keep, axis=0, kind="stable")[: keep.sum(0).max()], order[1]
    return Frame(centres[order], axes[order])


def _leverage(target: Target, points: Array, centre: Array, axes: Array) -> Array:
    """The log of how much more a point counts towards a moment than one near the mode does."""
    leverage, sd = np.zeros(points.shape[:-1]), _sd(axes)
    for k, axis in enumerate(target.axes):
        distance = axis.bounds.constrain(points[..., k]) - axis.bounds.constrain(centre[:, k])
        log_sd = np.log(sd[:, k]) + axis.bounds.log_jacobian(centre[:, k])
        leverage = np.fmax(leverage, axis.order * (np.log(np.abs(distance)) - log_sd))
    return leverage


def _scan(target: Target, elements: Array, peaks: Frame, starts: Array) -> tuple[Array, Array]:
    """Points (steps, lines, elements, d) on lines out of the heaviest mode, and their heights.

    A line follows each parameter both ways, and one runs to each start and each other mode, with
    steps that shrink towards both of its ends.
    """
    centre, axes = peaks.centre[0], peaks.axes[0]
    steps = 12 if target.lean else 32 if target.size > 1 else 128
    along = np.moveaxis(axes @ (axes / _sd(axes)[..., None]).mT, -1, 0)
    lines = np.geomspace(1, 2000, steps).reshape(-1, 1, 1, 1) * np.concatenate([along, -along])
    ends = np.concatenate([starts, peaks.centre[1:]]) - centre
    near = np.geomspace(1e-6, 0.1, steps // 4, endpoint=False)
    shares = np.concatenate([near, np.linspace(0.1, 0.9, steps // 2), 1 - near[:1:-1], [1, 1.1]])
    points = centre + np.concatenate([lines, shares.reshape(-1, 1, 1, 1) * ends], axis=1)
    points = np.clip(points, *np.transpose([axis.reach for axis in target.axes]))
    return points, target.at(points, elements)


def _bumps(points: Array, heights: Array, peaks: Frame) -> Frame:
    """Starts at the scan's local maxima that lie beyond a dip and are not known modes."""
    dip = heights - np.minimum.accumulate(heights) > 0.01 + 1e-13 * np.abs(heights)
    around = np.pad(heights, [(1, 1), (0, 0), (0, 0)], mode="edge")
    bump = dip & (heights > around[:-2]) & (heights >= around[2:])
    bump[-1, 2 * points.shape[-1] :] = False  # beyond a start, which has been climbed from
    step, line, element = np.nonzero(bump)
    distance = np.abs(points[bump] - peaks.centre[:, element])
    bump[bump] = new = ~(distance < _sd(peaks.axes)[:, element]).all(-1).any(0)
    step, line, element = step[new], line[new], element[new]
    rank = np.cumsum(bump.reshape(-1, bump.shape[-1]), axis=0).reshape(bump.shape)[bump] - 1
    size, d = points.shape[2:]
    centres = np.full((rank.max(initial=-1) + 1, size, d), np.nan)
    axes = np.full((*centres.shape, d), np.nan)
    gap = np.abs(points[bump] - points[step - 1, line, element])
    centres[rank, element] = points[bump]
    axes[rank, element] = np.maximum(gap, _sd(peaks.axes[0])[element] / 100)[..., None] * np.eye(d)
    return Frame(centres, axes)


def _sd(axes: Array) -> Array:
    return np.sqrt((axes**2).sum(-1))
