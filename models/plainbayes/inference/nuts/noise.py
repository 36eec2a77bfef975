"""A family's own noise on the link's scale, for which a series can stand in."""

from typing import NamedTuple

import numpy as np

from plainbayes.maths.arrays import Array
from plainbayes.maths.bounds import POSITIVE
from plainbayes.modelling.scoring import working
from plainbayes.modelling.structure import Structure

ONE_ROW_EACH = 0.9  # states for each row, below which rows at one time measure the noise


class Noise(NamedTuple):
    """A typical cell's variance is base + factor × argument^power.

    The power is 2 for a Normal's sigma, and −1 for a negative binomial's shape.
    """

    argument: str
    base: float
    factor: float
    power: float

    def variance(self, value: Array) -> Array:
        return self.base + self.factor * value**self.power


@np.errstate(all="ignore")
def shared_noise(structure: Structure) -> Noise | None:
    """Read off the likelihood at three values, if nearly every row has a state of its own."""
    regression, cells, pilot = structure.regression, structure.cells, structure.pilot
    if not regression or not regression.series:
        return None
    if regression.series[-1].coded.size < ONE_ROW_EACH * cells.count.sum():
        return None
    argument, link = regression.argument, regression.link
    eta = link.apply(pilot.of_cells[argument.name]) + np.zeros(len(cells))
    for name, part in structure.constants.items():
        parameter, guess = part.parameter, float(pilot.guesses[name][0])
        if parameter.name != name or parameter.bounds != POSITIVE or parameter.prior.fixed:
            continue
        held = (pilot.of_cells | {name: np.array([guess * k])} for k in (1, 2, 4))
        weights = [working(structure.family, cells, x, argument, link, eta)[1] for x in held]
        first, second, third = (np.median(1 / weight[cells.weight > 0]) for weight in weights)
        power = np.log2((third - second) / (second - first))
        own = (second - first) / (2**power - 1)
        if abs(power) > 0.5 and 0 < (factor := own / guess**power) < np.inf:
            return Noise(name, max(first - own, 0.0), factor, power)
    return None
