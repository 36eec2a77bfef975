"""The ordinary PyMC model, in linear coordinates where its posterior is about standard Normal.

PyMC starts within 1 of the prior's centre, and learns one scale for each variable. Under a wide
prior, with a slope of 1e-8 or with the year beside its square, it would not find the posterior.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy import optimize

from plainbayes.inference.graphs import changes
from plainbayes.inference.graphs.ordinary import free_variable, ordinary_model
from plainbayes.inference.nuts.ceiling import ceiling_inputs, lower
from plainbayes.inference.nuts.coordinates import Coordinates
from plainbayes.inference.nuts.peaks import MOST_DENSE, derivatives_at_origin, heaviest, log_mass
from plainbayes.maths.arrays import Array, Tensor, Values
from plainbayes.maths.laplace import Frame, climb
from plainbayes.modelling.parts.pooled import Pooled
from plainbayes.modelling.starts import Start, starts
from plainbayes.modelling.structure import Structure
from plainbayes.progress import stage


@dataclass(frozen=True)
class Unconstrained:
    """The free variables of the ordinary model as one vector x.

    It has those of `coordinates`, and then any pooled groups.
    """

    coordinates: Coordinates
    model: Any

    @classmethod
    def of(cls, structure: Structure) -> "Unconstrained":
        return cls(Coordinates(structure), ordinary_model(structure))

    @cached_property
    def _lengths(self) -> dict[str, int]:
        structure = self.coordinates.structure
        lengths = {one.name: structure.copies for one in self.coordinates.free}
        lengths |= {name: term.latent[1] for term in structure.latent_terms for name in term.names}
        if pooled := structure.pooled:
            lengths[pooled.argument.name] = len(pooled.strata)
        return lengths

    @property
    def size(self) -> int:
        return sum(self._lengths.values())

    def _is_standardised(self, pooled: Pooled) -> bool:
        """Whether the groups are sampled in sds from the population's mean."""
        return self.model[pooled.argument.name] not in self.model.free_RVs

    def at(self, graph: Tensor, x: Tensor) -> Tensor:
        """A graph of the model's value variables, as one of x."""
        parts, start = {}, 0
        for name, length in self._lengths.items():
            value = self.model.rvs_to_values[free_variable(self.model, name)]
            parts[value] = x[start : start + length] if value.ndim else x[start]
            start += length
        return graph_replace(graph, parts, strict=False)

    def values(self, x: Array) -> tuple[Values, Array]:
        """Named values from each row, and the log Jacobian that `against_density` leaves out."""
        values = self.coordinates.values(x.copy())
        log_jacobian = self.coordinates.log_jacobian(x)
        if pooled := self.coordinates.structure.pooled:
            free, allowed = x[:, self.coordinates.size :], pooled.argument.range
            if self._is_standardised(pooled):
                population = pooled.unseen(values, len(pooled.strata))
                groups, each = population.mean() + population.sd() * free, np.log(population.sd())
            else:
                groups, each = allowed.constrain(free), allowed.log_jacobian(free)
            values[pooled.argument.name] = groups
            log_jacobian = log_jacobian + np.broadcast_to(each, free.shape).sum(axis=1)
        return values, log_jacobian

    def start(self, start: Start) -> tuple[Array, Array]:
        """A rough centre and scale for x. Group effects start at 0, and pooled groups shrunken."""
        coordinates, centre, scale = self.coordinates, np.zeros(self.size), np.ones(self.size)
        centre[: coordinates.size] = start.centre[:, coordinates.order].T.ravel()
        scale[: coordinates.size] = start.scale[:, coordinates.order].T.ravel()
        if (pooled := coordinates.structure.pooled) and not self._is_standardised(pooled):
            groups = pooled.conditional(coordinates.values(centre[None].copy()))
            allowed = pooled.argument.range
            free = allowed.unconstrain(np.minimum(groups.mean()[0], allowed.upper - 1e-15))
            centre[coordinates.size :] = free
            scale[coordinates.size :] = np.minimum(
                groups.sd()[0] / np.exp(allowed.log_jacobian(free)), 1
            )
        return centre, scale

    @cached_property
    def spreads(self) -> Array:
        """Where in x the parameters are that say how much groups differ."""
        structure = self.coordinates.structure
        names = {one.name for term in structure.latent_terms for one in term.parameters}
        if pooled := structure.pooled:
            names.add(pooled.population.arguments[1].name)
        return np.flatnonzero([one.name in names for one in self.coordinates.free])


class WhitenedOrdinary:
    """`model` has the one variable v, where x = centre + [axes @ v[:d], scale × v[d:]].

    `split` says that a second peak lies far off.
    """

    @stage("compiling, and finding the peak")
    def __init__(self, structure: Structure) -> None:
        self.vector = vector = Unconstrained.of(structure)
        size, parameters = vector.size, vector.coordinates.size
        d = size if size - parameters <= MOST_DENSE else parameters
        if structure.copies > 1:  # independent groups: warm-up can find their scales
            d = 0
        found, self.split = starts(structure), False
        self.centre, scale = vector.start(found[0])
        self.axes, self.scale = np.empty((0, 0)), scale[d:]
        self._log_p = getattr(vector.model.observed_RVs[0].tag, "log_p", None)
        self._ceiling = {} if self._log_p is None else ceiling_inputs(vector.coordinates)
        log_density = vector.model.logp()
        if d:
            x = pt.tensor("x", dtype="float64", shape=(size,))
            height = self._at(log_density, x)
            self._density = pytensor.function([x], [height, pt.grad(height, x)])
            peaks, heights = zip(*(self._peak(start, d) for start in found), strict=True)
            best, self.split = heaviest(peaks, heights)
            self.centre[:d], self.axes = peaks[best].centre, peaks[best].axes
        with pm.Model(model=None) as self.model:
            v = pm.Flat("v", shape=size)
            turned = pt.concatenate([self.axes @ v[:d], self.scale * v[d:]]) if d else scale * v
            pm.Potential("posterior", self._at(log_density, self.centre + turned))

    def _at(self, log_density: Tensor, x: Tensor) -> Tensor:
        """With any probabilities under the log link lowered to below 1."""
        vector, ceiling = self.vector, self._ceiling
        if not ceiling:
            return vector.at(log_density, x)
        log_p = vector.at(vector.model.replace_rvs_by_values([self._log_p])[0], x)
        shift, log_jacobian = changes.lower(log_p, ceiling["ceiling.sharpness"])
        lowered = x[vector.coordinates.places(0)].inc(shift * ceiling["ceiling.direction"])
        return vector.at(log_density, lowered) + log_jacobian

    def values(self, v: Array) -> tuple[Values, Array]:
        """As `Unconstrained.values`, from rows of v."""
        d = len(self.axes)
        x = self.centre + np.hstack([v[:, :d] @ self.axes.T, v[:, d:] * self.scale])
        lowering = lower(self.vector.coordinates, self._ceiling, x)
        values, log_jacobian = self.vector.values(x)
        return values, log_jacobian + lowering

    def _peak(self, start: Start, d: int) -> tuple[Frame, float]:
        """For the first d of x.

        The joint density of groups and their spread has its peak far from most of its mass. So the
        spreads are held while the rest climb, and are moved to where that peak is heaviest.
        """
        coordinates, spreads = self.vector.coordinates, self.vector.spreads
        x, scale = self.vector.start(start)
        axes = np.diag(scale[:d])
        # Columns are put in the rows' order, so that each spread keeps an axis to itself.
        order = coordinates.order
        axes[: coordinates.size, : coordinates.size] = start.frame(order).axes[:, order]
        others = np.setdiff1d(np.arange(d), spreads)
        frame = Frame(x[others], axes[np.ix_(others, others)])

        def cost(held: Array) -> float:
            x[spreads] = held
            peak = self._climb(x, others, frame)
            x[others] = peak.centre
            axes[np.ix_(others, others)] = peak.axes
            return -log_mass(peak, self._density(x)[0])

        held = x[spreads]
        if len(spreads) and d == len(x):
            simplex = held + np.vstack([np.zeros(len(held)), np.eye(len(held))])
            options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 0.3, "maxfev": 60}
            with np.errstate(invalid="ignore"):
                held = optimize.minimize(cost, held, method="Nelder-Mead", options=options).x
        cost(held)
        return Frame(x[:d], axes), float(self._density(x)[0])

    def _climb(self, x: Array, moving: Array, frame: Frame) -> Frame:
        def density(point: Array) -> tuple[float, Array]:
            moved = x.copy()
            moved[moving] = point
            height, gradient = self._density(moved)
            return float(height), gradient[moving]

        def derivatives(at: Frame) -> tuple[Array, Array]:
            return derivatives_at_origin(
                lambda v: density(at.centre + at.axes @ v)[1] @ at.axes, len(moving)
            )

        return climb(lambda point: density(point)[0], derivatives, frame) if len(moving) else frame
