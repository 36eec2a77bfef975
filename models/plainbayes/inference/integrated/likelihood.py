"""The likelihood with the effects integrated out, on SciPy. Alike groups are counted once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from plainbayes.data.cells import Cells
from plainbayes.inference.integrated.conditional import RULES, Conditional, Integral, Peak, runs
from plainbayes.maths.arrays import Array, Values, chunks
from plainbayes.maths.special import quiet
from plainbayes.maths.threads import in_parallel
from plainbayes.modelling.parts.regression import Linear, Regression
from plainbayes.modelling.reductions import is_normal_linear
from plainbayes.modelling.scoring import working
from plainbayes.modelling.starts import starts
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.terms.group import Group


def integrable_term(structure: Structure) -> Group | None:
    """The only latent term, if it has one effect a group, and no link puts a wall in its way."""
    match structure.latent_terms:
        case [Group(latent=(1, size)) as term] if np.bincount(term.index, minlength=size).all():
            regressions = structure.regressions.values()
            if not any(one.link.can_leave(one.argument.range) for one in regressions):
                return term
    return None


class Quadratic(NamedTuple):
    """The cells' log likelihoods as parabolas: their slopes and curvatures at a predictor."""

    eta: Array
    score: Array
    weight: Array


@dataclass(frozen=True, eq=False)
class Integrated:
    """The cells of the distinct groups, group by group, each of which begins at one of `starts`.

    `linear` has the regressions without the term, and `column` is what its effect multiplies.
    `kinds` says which of the distinct groups each of the term's groups is like.
    """

    structure: Structure
    term: Group
    regression: Regression
    cells: Cells
    linear: dict[str, Linear]
    column: Array
    starts: Array
    kinds: Array
    quadratic: Quadratic | None = None

    @classmethod
    def of(cls, structure: Structure) -> "Integrated":
        """For a structure with an `integrable_term`."""
        (term,), (cells, linear) = structure.latent_terms, structure.reduced
        assert isinstance(term, Group)
        if not is_normal_linear(cells, structure.regressions):  # keep even empty cells' groups
            linear = {name: one.linear for name, one in structure.regressions.items()}
        regression = next(one for one in structure.regressions.values() if term in one.terms)
        coded = linear[regression.argument.name].coded[regression.terms.index(term)]
        assert coded.index is not None
        linear = {name: one.only(lambda x: x is not term) for name, one in linear.items()}
        order = np.argsort(coded.index, kind="stable")
        begins = np.searchsorted(coded.index[order], np.arange(coded.size))
        marks = _marks(cells, linear, coded.columns)
        kinds = pd.factorize(np.add.reduceat(marks[order], begins))[0]
        firsts = np.unique(kinds, return_index=True)[1]
        places, begins = runs(begins[firsts], np.bincount(coded.index)[firsts])
        kept = order[places]
        cells = replace(cells, keys=pd.DataFrame(index=range(len(cells)))).take(kept)
        linear = {name: one.take(kept) for name, one in linear.items()}
        found = cls(
            structure, term, regression, cells, linear, coded.columns[kept, 0], begins, kinds
        )
        return found.about(found.values(starts(structure)[0].centre))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def repeats(self) -> Array:
        """How many groups each distinct one stands for."""
        return np.bincount(self.kinds).astype(float)

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=len(self.cells))

    @cached_property
    def is_normal(self) -> bool:
        """Whether each effect is Normal, given the parameters."""
        argument, link = self.regression.argument, self.regression.link
        return is_normal_linear(self.cells, {argument.name: self.regression}) and link.is_linear

    @property
    def cost(self) -> int:
        """The work of the likelihood at one point, in densities."""
        nodes = 1 if self.is_normal else 3 + len(RULES[0].places)
        return nodes * self.structure.family.cost(self.cells)

    @property
    def standard_error(self) -> float:
        """Of a typical group's effect, from its own data."""
        assert self.quadratic is not None
        precisions = self.totals(self.quadratic.weight * self.column**2)
        return float(np.quantile(precisions[self.kinds], 0.75) + 1e-300) ** -0.5

    @cached_property
    def needs(self) -> list[str]:
        """The reported variables that the effects depend on. Their sd comes first."""
        structure = self.structure
        fixed = [name for one in structure.regressions.values() for name in one.fixed.names]
        return [*self.term.sd_names, *fixed, *structure.constants]

    def values(self, unconstrained: Array) -> Values:
        """From the free parameters, as the columns of an array."""
        pairs = zip(self.structure.free, unconstrained.T, strict=True)
        return self.structure.complete(
            {one.name: one.bounds.constrain(x[:, None]) for one, x in pairs}
        )

    def take(self, distinct: Array) -> "Integrated":
        """Some of the distinct groups, once each."""
        if len(distinct) == len(self):
            return self
        kept, begins = runs(self.starts[distinct], self.lengths[distinct])
        return replace(
            self,
            cells=self.cells.take(kept),
            linear={name: one.take(kept) for name, one in self.linear.items()},
            column=self.column[kept],
            starts=begins,
            kinds=np.arange(len(distinct)),
            quadratic=self.quadratic and Quadratic(*(x[kept] for x in self.quadratic)),
        )

    @quiet
    def given(self, values: Values) -> Conditional:
        """At points whose values are shaped (points, 1)."""
        family, name = self.structure.family, self.regression.argument.name
        sd = values[self.term.sd_names[0]]
        eta = np.broadcast_to(self.linear[name].predictor(values), (len(sd), len(self.cells)))
        others = {
            other: self.linear[other].value(values) if other in self.linear else values[other]
            for other in family.names
            if other != name
        }
        reach, quadratic = sd * self.column, self.quadratic
        if self.is_normal:
            assert family.scale is not None
            weight = self.cells.weight / others[family.scale.name] ** 2
            quadratic = Quadratic(self.cells.mean, 0 * self.column, weight)
        guess = Peak(*np.full((2, len(sd), len(self)), [[[0.0]], [[1.0]]]))
        if quadratic:
            score = quadratic.score + quadratic.weight * (quadratic.eta - eta)
            precision = 1 + self.totals(quadratic.weight * reach**2)
            guess = Peak(self.totals(score * reach) / precision, precision**-0.5)
        guess = Peak(guess.centre.ravel(), guess.width.ravel())
        link, cells = self.regression.link, self.cells
        return Conditional(
            family, cells, self.starts, name, link, eta, reach, others, guess, self.is_normal
        )

    def totals(self, of_cells: Array) -> Array:
        return np.add.reduceat(of_cells, self.starts, axis=-1)

    @quiet
    def at_peaks(self, values: Values) -> tuple[Array, Array]:
        """Every group's likeliest effect, and the joint log density of them all there.

        Both are given the parameters, and the density is that of their standard variables.
        """
        effects, densities = [], []
        for part in chunks(len(values[self.needs[0]]), 8 * self.cost):
            at = {name: values[name][part] for name in self.needs}
            given = self.given(at)
            logs = given.height(given.peak.centre[None])[0] - given.integral().log
            densities.append(logs.reshape(-1, len(self)) @ self.repeats)
            effects.append(at[self.needs[0]] * given.peak.centre.reshape(-1, len(self)))
        return np.vstack(effects)[:, self.kinds], np.concatenate(densities)

    @quiet
    def about(self, values: Values) -> "Integrated":
        """With parabolas taken at the effects' peaks for one point, from which searches start."""
        given, regression = self.given(values), self.regression
        eta = (given.eta + given.reach * given.peak.centre.repeat(self.lengths))[0]
        held = {name: np.asarray(x[0]) for name, x in given.others.items()}
        assert regression.rough is not None
        how = regression.argument, regression.link, eta, regression.rough.unit
        score, weight = working(self.structure.family, self.cells, held, *how)
        usable = np.isfinite(score + weight)
        score, weight = np.where(usable, score, 0), np.where(usable, weight, 0)
        return replace(self, quadratic=Quadratic(eta, score, weight))

    def thinned(self, most: int) -> "Integrated":
        """Evenly spread groups, which stand for all of them."""
        if len(self) <= most or self.quadratic is None:
            return self
        eta, score, weight = self.quadratic
        precision = self.totals(weight)
        level = self.totals(weight * eta + score) / np.maximum(precision, 1e-300)
        in_order = self.kinds[np.argsort(level[self.kinds], kind="stable")]
        steps = ((np.arange(most) + 0.5) * len(in_order) / most).astype(int)
        distinct, kinds = np.unique(in_order[steps], return_inverse=True)
        nearest = kinds[np.arange(len(in_order)) * most // len(in_order)]
        return replace(self.take(distinct), kinds=nearest)

    def log_likelihood(self, values: Values) -> tuple[Integral, int]:
        """Up to a constant, and the densities that it took. Values broadcast together.

        The error is about the most that it can be.
        """
        needed = np.broadcast_arrays(*(values[name] for name in self.needs))
        flat = dict(zip(self.needs, (x.reshape(-1, 1) for x in needed), strict=True))

        def at(part: slice) -> tuple[Array, int]:
            given = self.given({name: x[part] for name, x in flat.items()})
            log, error = given.integral()
            both = np.stack([log, error**2]).reshape(2, -1, len(self))
            return (both * self.repeats).sum(axis=-1), sum(given.work)

        pieces = chunks(needed[0].size, 8 * max(self.cost, 4 * len(self.cells)))
        parts, works = zip(*in_parallel(at, pieces), strict=True)
        log, error = np.hstack(parts).reshape(2, *needed[0].shape)
        return Integral(log, error), sum(works)


def _marks(cells: Cells, linear: dict[str, Linear], own: Array) -> Array:
    """A 64-bit hash of all that the likelihood uses of each cell."""
    columns = [cells.outcome, cells.size, cells.squares, *own.T]
    columns += [] if cells.kind == "sums" else [cells.count]
    columns += [] if cells.limits is None else [*cells.limits.T]
    for one in linear.values():
        columns += [one.offset, *(column for coded in one.coded for column in coded.columns.T)]
    marks = np.zeros(len(cells), np.uint64)
    for column in columns:
        marks = pd.util.hash_array(marks + np.ascontiguousarray(column, float).view(np.uint64))
        marks += np.uint64(1)  # 0 is its own hash
    return marks
