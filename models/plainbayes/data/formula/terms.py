"""A formula once it is read: its factors, terms and group terms."""

from dataclasses import dataclass, field, replace
from typing import Any

from plainbayes.data.expressions import Expression


@dataclass(frozen=True)
class Factor:
    """One thing that terms multiply. `categorical` and `reference` are what C() asked for."""

    label: str = field(compare=False)
    expression: Expression
    categorical: bool = False
    reference: str | None = None


type Product = tuple[Factor, ...]  # one term of a sum; the intercept is the empty product


@dataclass(frozen=True)
class Grouping:
    """`(terms | variables)`, or with `||` if not correlated."""

    terms: tuple[Product, ...]
    variables: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Call:
    """A function that a kind of term claims, such as `walk(year, by=site)`.

    Its `factors` are columns or functions of them. The option `by` is a column, and any other is a
    number or text.
    """

    source: str
    name: str
    factors: tuple[Factor, ...]
    options: tuple[tuple[str, str | float], ...] = ()

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)

    @property
    def by(self) -> str | None:
        return self.option("by")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(x for one in self.factors for x in one.expression.variables))

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.columns, self.by) if self.by else self.columns


@dataclass(frozen=True)
class Formula:
    """A formula that has been read. `exposure` is the x of `offset(log(x))`.

    `exposure_offsets` are offsets of any other form that a model of counts takes as its exposure.
    `computed` is the arithmetic of an outcome that is not a column, and `outcome` is then its text.
    `predictors` is the text right of ~, without the offsets.
    """

    text: str
    outcome: str
    terms: tuple[Product, ...] = ((),)
    groupings: tuple[Grouping, ...] = ()
    offsets: tuple[Factor, ...] = ()
    exposure: str | None = None
    exposure_offsets: tuple[Factor, ...] = ()
    calls: tuple[Call, ...] = ()
    computed: Expression | None = None
    predictors: str = ""

    def with_exposure_as_offset(self) -> "Formula":
        """With `offset(log(x))` as the first of `offsets`, and no longer the `exposure`."""
        if self.exposure is None:
            return self
        logged = Expression("log", (Expression("column", text=self.exposure),))
        offset = Factor(f"offset(log({self.exposure}))", logged)
        return replace(self, offsets=(offset, *self.offsets), exposure=None)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        return self.computed.variables if self.computed else (self.outcome,)

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The factors of the fixed terms, of the group terms' slopes and of the calls."""
        terms = [*self.terms, *(term for group in self.groupings for term in group.terms)]
        terms += [call.factors for call in self.calls]
        return tuple(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that the predictors, the offsets and the group terms need."""
        needs = [factor.expression.variables for factor in (*self.factors, *self.offsets)]
        needs += [group.variables for group in self.groupings]
        needs += [call.variables for call in self.calls]
        return tuple(dict.fromkeys(name for names in needs for name in names))

    @property
    def has_predictors(self) -> bool:
        """Whether there is more than an intercept and a column of exposure."""
        return bool(self.variables or self.exposure_offsets)
