"""The mode and highest-density region of one variable's sorted draws.

The region is the shortest one holding enough draws, with at most one interval between any two
real valleys. A valley is real if the draws thin out there by more than chance can explain.
"""

from itertools import pairwise

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import Bounds
from plainbayes.maths.distributions.empirical import kernel_density
from plainbayes.quantity.unimodal import valleys

# Generous, because hundreds of places are searched and MCMC draws are not independent.
STANDARD_ERRORS = 5.5
# A piece or a gap worth fewer draws than this is noise.
FEWEST = 10
# Counts spread over more values than this are too thin for the commonest to mean much.
FEW_VALUES = 25
# Chance alone makes the estimate of a flat density vary by up to about this over √n.
FLAT = 20


def draws_mode(ordered: Array, bounds: Bounds, discrete: bool) -> float:
    """The commonest value of counts or heavily tied draws, else the peak of the density.

    The middle of a flat density stands for its peak.
    """
    values, counts = np.unique(ordered, return_counts=True)
    if len(values) == 1 or (discrete and len(values) <= FEW_VALUES):
        return values[counts.argmax()]
    if counts.max() > max(FEWEST, len(ordered) / 10):
        return values[counts.argmax()]
    points, heights = kernel_density(ordered, bounds)
    if heights.max() < heights.min() * (1 + FLAT / np.sqrt(len(ordered))):
        return ordered[len(ordered) // 2]
    peak = points[-1] if heights[-1] == heights.max() else points[heights.argmax()]
    return values[np.abs(values - peak).argmin()] if discrete else peak


def draws_regions(ordered: Array, widths: Array, discrete: bool) -> list[Array]:
    """For each width, the (lower, upper) of each piece."""
    spread, step, repeats = _untied(ordered, discrete)
    cuts = _real_valleys(spread, repeats)
    regions = []
    for width in widths:
        needed = int(np.ceil(width * len(ordered) * (1 - 1e-12)))
        spans = _shortest_union(spread, cuts, needed) if cuts else []
        if len(spans) > 1:
            regions.append(_touching_joined(ordered[np.array(spans)], step))
        elif discrete:
            regions.append(_fewest_values(ordered, needed))
        else:
            from arviz_stats.base import array_stats

            regions.append(array_stats.hdi(ordered, width)[None])
    return regions


def _untied(ordered: Array, discrete: bool) -> tuple[Array, float, float]:
    """Draws with ties on a lattice spread evenly, the lattice's step, and draws per fresh draw."""
    values, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    gaps = np.diff(values)
    if not len(gaps) or not (discrete or np.median(gaps) < 1.5 * gaps.min()):
        # A sampler that stays put repeats draws, which then weigh as fewer.
        return ordered, 0.0, 2 * len(ordered) / len(values) - 1
    step = gaps.min() if len(gaps) > 1 else min(gaps[0], 1)
    place = (np.arange(len(ordered)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    return ordered - ordered[0] + step * place, step, 1.0


def _real_valleys(spread: Array, repeats: float) -> list[int]:
    """Where to cut the draws, from whichever scale of search finds most valleys.

    The log of the length taken up by m consecutive draws has a standard error near 1/√m.
    """
    n = len(spread)
    found: list[int] = []
    for factor in (6, 1.5, 0.4):
        m = max(FEWEST, int(factor * np.sqrt(n)))
        if n < 3 * m:
            continue
        height = -np.log(spread[m:] - spread[:-m])
        lows = valleys(height, STANDARD_ERRORS * np.sqrt(2 * repeats / m))
        cuts = sorted({at + 1 + int(np.diff(spread[at : at + m + 1]).argmax()) for at in lows})
        found = max(found, cuts, key=len)
    return found


def _shortest_union(spread: Array, cuts: list[int], needed: int) -> list[tuple[int, int]]:
    """Positions of the first and last draw of each piece, with no gap that chance could make."""
    parts = [spread[start:stop] for start, stop in pairwise([0, *cuts, len(spread)])]
    counts, length_per_draw = _allocate(parts, needed)
    spans = []
    for start, part, count in zip([0, *cuts], parts, counts, strict=True):
        if count:
            first = start + int(_lengths(part, count).argmin())
            spans.append((first, first + count - 1))
    for (_, end), (start, _) in pairwise(spans):
        if spread[start] - spread[end] < FEWEST * length_per_draw:
            return _shortest_union(spread, [c for c in cuts if not end < c <= start], needed)
    return spans


def _allocate(parts: list[Array], needed: int) -> tuple[list[int], float]:
    """How many draws of each part give the least total length, and what one more would add."""
    if len(parts) == 1:
        return [needed], 0.0
    unit = max(1, sum(map(len, parts)) // 1000)
    totals, choices = np.zeros(1), []
    for part in parts:
        # Counted down from the whole part, so that keeping all of it is always a choice.
        options = np.r_[np.arange(len(part), min(FEWEST, len(part)) - 1, -unit), 0]
        lengths = [_lengths(part, count).min() if count else 0.0 for count in options]
        longer = np.full(len(totals) + len(part), np.inf)
        chosen = np.zeros(len(longer), dtype=int)
        for count, length in zip(options, lengths, strict=True):
            window = slice(count, count + len(totals))
            better = totals + length < longer[window]
            longer[window][better], chosen[window][better] = totals[better] + length, count
        totals = longer
        choices.append(chosen)
    held = needed + int(totals[needed:].argmin())
    fewer = max(0, needed - 4 * FEWEST * unit)
    length_per_draw = (totals[held] - totals[fewer:].min()) / (needed - fewer)
    counts = []
    for chosen in reversed(choices):
        counts.append(int(chosen[held]))
        held -= counts[-1]
    return counts[::-1], length_per_draw


def _lengths(ordered: Array, count: int) -> Array:
    """The length of every run of `count` consecutive draws."""
    return np.nan_to_num(ordered[count - 1 :] - ordered[: len(ordered) - count + 1], nan=np.inf)


def _fewest_values(ordered: Array, needed: int) -> Array:
    """The shortest run of counts that holds enough draws; of several, the one holding most."""
    lengths = _lengths(ordered, needed)
    starts = np.flatnonzero(lengths <= lengths.min() * (1 + 1e-9))
    lower, upper = ordered[starts], ordered[starts + needed - 1]
    best = np.argmax(np.searchsorted(ordered, upper, "right") - np.searchsorted(ordered, lower))
    return np.array([[lower[best], upper[best]]])


def _touching_joined(pieces: Array, step: float) -> Array:
    apart = pieces[1:, 0] - pieces[:-1, 1] > 1.5 * step
    return np.column_stack([pieces[np.r_[True, apart], 0], pieces[np.r_[apart, True], 1]])
