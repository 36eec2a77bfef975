"""The states of a series at new times, given those that were fitted.

A place is a series' number + 1j × a position in steps.
"""

from collections.abc import Callable

import numpy as np

from plainbayes.maths.arrays import Array, Values

MOST_FILLED = 1000  # steps that are drawn though no row asks for them

type Transition = Callable[[float, bool], tuple[Array, Array]]
"""From a gap, and whether there is a state before it, to what is carried and the noise's sd."""


def step_constants(gaps: Array, follows: Array) -> Values:
    """A series' first state counts as one step from nothing. `sign` is that of (−1)^gap."""
    gaps = np.where(follows, gaps, 1.0)
    return {"gap": gaps, "follows": follows.astype(float), "sign": np.cos(np.pi * gaps)}


ONE_STEP = {name: x.item() for name, x in step_constants(np.ones(1), np.ones(1, bool)).items()}


def with_steps_up_to(new: Array, known: Array) -> Array:
    """The sorted new places, and the whole steps that lead to them from each series' last state.

    Forecasts that are asked for apart then share one path, and so can be compared or added.
    A new series starts where the first of the others did.
    """
    lasts = known[np.diff(known.real, append=np.inf) != 0]
    new = np.union1d(new, new.real[new.real >= len(lasts)])
    ends = new[(np.diff(new.real, append=np.inf) != 0) & (new.real < len(lasts))]
    starts = lasts[ends.real.astype(int)]
    counts = np.maximum(ends.imag - starts.imag, 0)
    if counts.sum() > MOST_FILLED:
        return new
    steps = [start + 1j * np.arange(1, n) for start, n in zip(starts, counts, strict=True)]
    return np.unique(np.concatenate([new, *steps]))


def draw_between(
    fitted: Array, places: Array, transition: Transition, rng: np.random.Generator
) -> Array:
    """The fitted states, shaped (draws, k), followed by those at the rest of `places`.

    Each new state is drawn given its nearest neighbours so far. Both kinds of series look the same
    backwards, so times before the first are drawn as those after the last are.
    """
    draws, count = fitted.shape
    states = np.hstack([fitted, np.zeros((draws, len(places) - count))])
    order, key = np.argsort(places), int(rng.integers(2**63))
    series = places.real[order]
    for run in np.split(order, np.flatnonzero(np.diff(series)) + 1):
        known = np.flatnonzero(run < count)
        first = known[0] if len(known) else 0
        for k in [*np.flatnonzero(run >= count)[first:], *reversed(range(first))]:
            here, place = run[k], places[run[k]]
            near = run[k + 1] if k < first else run[max(k - 1, 0)]
            carried, sd = transition(abs(place - places[near]), near != here)
            mean = carried * states[:, [near]]
            if len(known) and first < k < known[-1]:
                after = run[known[np.searchsorted(known, k)]]
                onward, noise = transition(abs(places[after] - place), True)
                total = (onward * sd) ** 2 + noise**2
                mean = mean + onward * sd**2 / total * (states[:, [after]] - onward * mean)
                sd = sd * noise / np.sqrt(total)
            own = np.random.default_rng([key, *np.array([place]).view(np.uint64).tolist()])
            states[:, [here]] = mean + sd * own.standard_normal((draws, 1))
    return states
