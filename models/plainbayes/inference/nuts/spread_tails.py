"""Draw in the long left tail of a spread's logarithm, by the change of variables `changes.draw_in`.

Where the data cannot rule out a spread of 0, the density of its logarithm falls only as e^y. NUTS
then wanders far down that tail and is slow to return. Drawn in, the tail is about Normal.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.maths.arrays import Array, Values

LEVEL = 0.001  # the quantile that is put where a Normal has it
FAR = 4.0  # below the peak, on the log scale, where the density of the spread itself is level

type Density = Callable[[Array], tuple[float, Array]]


def tail_inputs(coordinates: Coordinates, centre: Array, axes: Array, density: Density) -> Values:
    """For the spreads that have such a tail. `density` is of v, where x = centre + axes @ v."""
    inputs, top, score = {}, density(np.zeros(len(axes)))[0], -special.ndtri(LEVEL)
    for slot in coordinates.spreads:
        place = coordinates.place_of(slot)
        sd = float(np.linalg.norm(axes[place]))
        start = np.linalg.solve(axes, -FAR * np.eye(len(axes))[place])
        fall = top - FAR - _highest(density, start, axes[place] / sd)
        quantile = np.log(LEVEL * sd * np.sqrt(2 * np.pi)) + fall  # from the peak
        if (short := -score * sd - quantile) > 0:
            strength = min(short, 2 * FAR) / ((score - 0.5) * sd) ** 2
            inputs[f"tail{slot}"] = np.array([centre[place] - sd / 2, sd / 2, strength])
    return inputs


def _highest(density: Density, v: Array, held: Array) -> float:
    """After a few steps across the direction `held`, as other spreads take this one's place."""
    (height, gradient), length = density(v), 1.0
    for _ in range(6):
        tried = v + length * (gradient - held * (held @ gradient))
        if (found := density(tried))[0] > height:
            v, (height, gradient) = tried, found
        else:
            length /= 4
    return height
