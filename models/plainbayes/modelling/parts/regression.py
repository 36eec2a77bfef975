"""An argument with a formula: link(argument) = offset + the sum of its terms."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from plainbayes.data.design import Design
from plainbayes.data.validation import RowNamer
from plainbayes.maths.arrays import Array, Index, Values
from plainbayes.modelling.families.base import Exponents
from plainbayes.modelling.links import Link
from plainbayes.modelling.parts.base import Part
from plainbayes.modelling.pilot import Pilot
from plainbayes.modelling.priors.parameter import Parameter, PriorSlot
from plainbayes.modelling.terms import TERMS
from plainbayes.modelling.terms.base import Coded, Limits, RoughFit, Term, Training
from plainbayes.modelling.terms.fixed import Fixed
from plainbayes.modelling.terms.group import Group
from plainbayes.modelling.terms.series import Series
from plainbayes.modelling.variables import Variable


@dataclass(frozen=True)
class Linear:
    """A regression's terms, coded for some rows."""

    link: Link
    offset: Array
    terms: Sequence[Term]
    coded: Sequence[Coded]

    def predictor(self, values: Values, index: Index = slice(None)) -> Array:
        """The linear predictor, in NumPy. Values broadcast together; rows take the last axis."""
        eta = self.offset[None, index]
        for term, coded in zip(self.terms, self.coded, strict=True):
            coefficients, columns = [values[name] for name in term.names], coded.columns[index]
            if coded.index is not None:
                for effect, column in zip(coefficients, columns.T, strict=True):
                    eta = eta + effect[..., coded.index[index]] * column
            elif coefficients:
                stacked = np.concatenate(np.broadcast_arrays(*coefficients), axis=-1)
                product = stacked.reshape(-1, stacked.shape[-1]) @ columns.T
                eta = eta + product.reshape(*stacked.shape[:-1], -1)
        return eta

    @np.errstate(over="ignore")
    def value(self, values: Values, index: Index = slice(None)) -> Array:
        return self.link.value(self.predictor(values, index))

    @property
    def unseen(self) -> Array:
        """Which rows are in a group, or at a time, that the model has not seen."""
        unseen = np.zeros(len(self.offset), bool)
        for term, coded in zip(self.terms, self.coded, strict=True):
            if coded.index is not None:
                unseen |= coded.index >= term.coded.size
        return unseen

    @cached_property
    def without_left_out(self) -> "Linear":
        """Without the group terms whose groups the rows do not name."""
        return self.only(lambda term: not self.coded[self.terms.index(term)].left_out)

    def only(self, wanted: Callable[[Term], bool]) -> "Linear":
        kept = [k for k, term in enumerate(self.terms) if wanted(term)]
        return replace(
            self, terms=[self.terms[k] for k in kept], coded=[self.coded[k] for k in kept]
        )

    def holding(self, terms: Collection[Term], other: "Linear") -> "Linear":
        """With some terms coded as they are for other rows."""
        each = zip(self.terms, self.coded, other.coded, strict=True)
        return replace(self, coded=[held if term in terms else own for term, own, held in each])

    def spread(self, values: Values, index: Index = slice(None)) -> Array:
        """The sd of what those terms add to the predictor."""
        variance: Array = np.zeros(())
        for term, coded in zip(self.terms, self.coded, strict=True):
            if coded.left_out and isinstance(term, Group | Series):
                variance = variance + term.variance(values, coded.columns[index])
        return np.sqrt(variance)

    def with_new_groups(self, values: Values, rng: np.random.Generator) -> Values:
        found: Values = {}
        for term, coded in zip(self.terms, self.coded, strict=True):
            found |= term.draw(values, rng, coded)
        return found

    def take(self, rows: Index) -> "Linear":
        return replace(self, offset=self.offset[rows], coded=[one.take(rows) for one in self.coded])


@dataclass(frozen=True, eq=False)
class Regression(Part):
    """The first term is the fixed one. `offset` is for the cells, and `text` is the formula."""

    text: str
    link: Link
    design: Design
    offset: Array
    terms: tuple[Term, ...]
    rough: RoughFit | None = None

    @classmethod
    def learn(cls, training: Training, saved: Mapping[str, Any] | None = None) -> Self:
        terms = [
            term for kind in TERMS for term in kind.learn(training, (saved or {}).get(kind.name))
        ]
        text, offset = training.formula.text, training.matrices.offset
        return cls(training.argument, text, training.link, training.design, offset, tuple(terms))

    def saved_form(self, anchored: bool = False) -> dict[str, list[Any]]:
        """`anchored` is for a model of more rows under the same priors."""
        saved: dict[str, list[Any]] = {}
        for term in self.terms:
            if (form := term.anchored_form() if anchored else term.saved_form()) is not None:
                saved.setdefault(term.name, []).append(form)
        return saved

    @property
    def fixed(self) -> Fixed:
        assert isinstance(self.terms[0], Fixed)
        return self.terms[0]

    @property
    def latent_terms(self) -> list[Term]:
        """The terms with standard Normal variables, which only NUTS can fit."""
        return [term for term in self.terms if term.latent[0]]

    @property
    def groups(self) -> list[Group]:
        """The terms whose groups are exchangeable, so that they can be ranked or be new."""
        return [term for term in self.terms if isinstance(term, Group)]

    @property
    def series(self) -> list[Series]:
        """The terms with a state for each time."""
        return [term for term in self.terms if isinstance(term, Series)]

    @property
    def curves(self) -> list[Term]:
        """The terms that are a function of some columns, with no states."""
        return [term for term in self.terms if term.along and term.coded.index is None]

    def has_trend(self, column: str) -> bool:
        """Whether a fixed effect is a function of the column, and not only a jump in it."""
        used = (self.design.predictors[k] for one in self.design.columns for k, _ in one.parts)
        return any(column in one.expression.variables and not one.levels for one in used)

    @property
    def measure(self) -> str:
        """What a coefficient is, off the linear scale, such as a "difference" or a "ratio"."""
        return "ratio" if self.argument.is_log else self.link.measure

    @cached_property
    def linear(self) -> Linear:
        """For the model's cells."""
        return Linear(self.link, self.offset, self.terms, [term.coded for term in self.terms])

    def code(self, frame: pd.DataFrame, name_row: RowNamer) -> Linear:
        """Where a grouping's column is left out, the rows stand for the population of groups."""
        absent = {name for one in self.design.groups for name in one.variables} - {*frame.columns}
        matrices = self.design.matrices(frame.assign(**dict.fromkeys(absent, "")), name_row)
        coded = [term.code(frame, matrices) for term in self.terms]
        for k, term in enumerate(self.terms):
            if isinstance(term, Group) and absent & {*term.grouping.variables}:
                size = term.coded.size + len(frame)
                coded[k] = Coded(coded[k].columns, np.arange(term.coded.size, size), size, True)
        return Linear(self.link, matrices.offset, self.terms, coded)

    def slots(self, pilot: Pilot) -> list[PriorSlot]:
        assert self.rough is not None
        slots = [slot for term in self.terms for slot in term.slots(self.rough)]
        if self.rough.unit > 0:
            return slots
        refusal = pilot.scaled("flat")
        return [replace(slot, default=slot.default._replace(prior=refusal)) for slot in slots]

    def with_priors(self, stated: Mapping[str, Parameter]) -> Self:
        return replace(self, terms=tuple(replace(term, priors=stated) for term in self.terms))

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [parameter for term in self.terms for parameter in term.parameters]

    def derive(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for term in self.terms for name, value in term.derive(values).items()}

    def draw_groups(self, values: Values, rng: np.random.Generator, observed: bool) -> Values:
        if observed:  # the sampler has drawn them
            return {}
        return {
            name: value for term in self.terms for name, value in term.draw(values, rng).items()
        }

    def exponents(
        self, ends: Array, weight: Array, of_coefficient: Exponents
    ) -> dict[str, Exponents]:
        fixed = self.fixed
        flat = fixed.coded.columns @ fixed.basis[:, fixed.is_flat] if self.latent_terms else ends
        limits = Limits(ends, weight, flat, of_coefficient)
        return {key: pair for term in self.terms for key, pair in term.exponents(limits).items()}

    def variables(
        self, exponents: Mapping[str, Exponents], earlier: Sequence[Variable]
    ) -> list[Variable]:
        """A coefficient is known no better than the mean of the group effects beside it."""
        fixed, exponents = self.fixed, dict(exponents)
        others = [variable for term in self.terms[1:] for variable in term.variables(exponents)]
        orders = {variable.name: variable.moments for variable in others}
        for term in self.groups:
            for key, name in zip(fixed.keys, self.design.names, strict=True):
                if name in term.grouping.names:
                    low, high = exponents[key]
                    exponents[key] = low, np.maximum(high, -1 - orders[term.names[0]])
        lines = {label for term in self.terms for label in term.lines}
        coefficients = [
            replace(
                one, shown=not any(self.design.predictors[k].label in lines for k, _ in x.parts)
            )
            for one, x in zip(fixed.variables(exponents), self.design.columns, strict=True)
        ]
        return [*coefficients, *others]
