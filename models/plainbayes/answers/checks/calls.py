"""A builder's call, as a request and as the code that the user can paste."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from keyword import iskeyword
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plainbayes.data.categories import scores_of
from plainbayes.data.lazy import to_pandas
from plainbayes.data.sources import Frame, Source
from plainbayes.errors import PlainbayesError
from plainbayes.modelling.assemble import assemble
from plainbayes.modelling.families import family_named
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.reading import SIDES
from plainbayes.modelling.request import Request
from plainbayes.modelling.structure import Structure

MOST_TYPED_ROWS = 30
MOST_TRIED_ROWS = 10_000
_TYPED = ("y", "group", "weights", "event", "censored", "upper", SIDES.format("y"))


class AddedColumn(NamedTuple):
    """A column that `make` works out from the column `of`, as the code `text` does."""

    name: str
    text: str
    of: str
    make: Callable[[pd.Series], Any]

    def added_to(self, source: Source) -> Source:
        def add(frame: Frame, columns: Sequence[str]) -> Frame:
            table = to_pandas(frame)
            return table.assign(**{self.name: self.make(table[self.of])})

        return source.with_derived(self.name, [self.of], add)


@dataclass(frozen=True)
class Call:
    """A builder's call. `table` is the code of the user's table, and `columns` are added to it."""

    fitted: Structure
    request: Request
    outcome: str
    terms: str
    table: str
    columns: tuple[AddedColumn, ...] = ()
    computed: bool = False  # whether the outcome is arithmetic, which takes no backticks

    @classmethod
    def of(cls, structure: Structure) -> "Call":
        """The fitted model with default priors, because a new model has other parameters."""
        request, outcome = structure.request, structure.response.outcome
        terms = ""
        if request.formula != outcome and "~" in request.formula:
            terms = request.formula.replace(outcome, "", "~" in outcome).split("~", 1)[1].strip()
        if parse(request.formula, structure.observations.source.columns).exposure:
            request = replace(request, size=None)  # it stays in the formula, as an offset
        terms = "" if terms == "1" else terms
        if request.levels == _plain_levels(structure):
            request = replace(request, levels=())
        computed = bool(structure.observations.columns.computed_from) or (
            bool(structure.family.levels) and "(" in outcome and "`" not in request.formula
        )
        request = replace(request, priors=None)
        return cls(structure, request, outcome, terms, _table(structure), (), computed)

    @property
    def title(self) -> str:
        return family_named(self.request.family).title

    def changed(self, **changes: Any) -> "Call":
        return replace(self, request=replace(self.request, **changes))

    def with_column(self, column: AddedColumn) -> tuple["Call", str]:
        """And the name that the column gets."""
        while column.name in self.fitted.observations.source.columns:
            column = column._replace(name=f"{column.name}_")
        return replace(self, columns=(*self.columns, column)), column.name

    def with_formula(self, argument: str, terms: str) -> "Call":
        """With more terms for another argument."""
        formulas = dict(self.request.formulas or {})
        earlier = formulas.get(argument, "").split("~")[-1].strip()
        formulas[argument] = f"{earlier} + {terms}" if earlier not in ("", "1") else terms
        return self.without_by().changed(formulas=formulas)

    def plus(self, *terms: str) -> "Call":
        """With more terms. by= does not go with a formula, so its groups become a term too."""
        joined = " + ".join(filter(None, [self.terms, *terms]))
        return replace(self, terms=joined).without_by()

    def without_by(self) -> "Call":
        """With the groups of by= as a term of the formula."""
        by = [term(name) for name in self.request.by]
        grouping = f"(1 | {':'.join(by)})" if self.request.pool else ":".join(f"C({x})" for x in by)
        joined = " + ".join(filter(None, [self.terms, grouping]))
        return replace(self.changed(by=(), pool=False), terms=joined)

    def without_pool(self) -> "Call":
        """With pooled groups as a term, for a family or an option that pool=True cannot take."""
        return self.without_by() if self.request.pool else self

    def as_term(self, column: str) -> str:
        """A predictor as a term: as categories, if the formula takes it so."""
        name = term(column)
        is_category = re.search(rf"\bC\(\s*{re.escape(name)}\s*[,)]", self.terms)
        return f"C({name})" if is_category else name

    def with_latent(self, *terms: str) -> "Call":
        """With smooths, series or group terms. They do not go with cluster=, so its units pool."""
        unit = self.request.cluster
        pooled = [f"(1 | {term(unit)})"] if isinstance(unit, str) else []
        return self.changed(cluster=False).plus(*terms, *pooled)

    @property
    def formula(self) -> str:
        if self.computed:
            return f"{self.outcome} ~ {self.terms or 1}"
        return f"{term(self.outcome)} ~ {self.terms}" if self.terms else self.outcome

    def assemble(self) -> Structure:
        """The model, on the rows of the fitted one."""
        source, columns = self.fitted.observations.source, self.columns
        if levels := self.fitted.family.levels:
            labels = dict(zip(scores_of(levels), levels, strict=True))
            columns += (AddedColumn(self.outcome, "", self.outcome, lambda x: x.map(labels)),)
        for column in columns:
            source = column.added_to(source)
        return assemble(replace(self.request, formula=self.formula, levels=levels), source)

    def builds(self) -> bool:
        try:
            self.assemble()
        except PlainbayesError:
            return False
        return True

    def refusal(self) -> str:
        """Why it does not build, or "". A large table is not read again to find out."""
        try:
            if self.fitted.observations.count <= MOST_TRIED_ROWS:
                self.assemble()
        except PlainbayesError as error:
            return str(error)
        return ""

    def __str__(self) -> str:
        request = self.request
        options = {
            family_named(request.family).size.name: request.size,
            "by": request.by[0] if len(request.by) == 1 else list(request.by),
            "pool": request.pool,
            "link": request.link,
            "cluster": request.cluster,
            "survey_weights": request.survey_weights,
            "formulas": request.formulas,
            "reference": request.reference,
            "priors": request.priors,
            "missing": request.drop_missing and "drop",
            "weights": request.weights,
            "zeros": request.zeros,
            "levels": list(request.levels),
            **(asdict(request.censoring) if request.censoring else {}),
        }
        if options.get("truncated") == (None, None):
            del options["truncated"]
        if self.table == "data" and options.get("censored") == SIDES.format(self.outcome):
            del options["censored"]  # the cells say it themselves
        table, later = self.table, ""
        if self.columns and table != "data":
            table, later = f"pd.DataFrame({table})", "lambda data: "
        added = ", ".join(_keyword(one.name, later + one.text) for one in self.columns)
        arguments = [
            code(self.formula),
            f"{table}.assign({added})" if added else table,
            *(f"{name}={code(value)}" for name, value in options.items() if value),
        ]
        return f"pb.{request.family}({', '.join(arguments)})"


@dataclass(frozen=True)
class Advice:
    """Words, and the model that they lead up to, if there is one.

    `moves_intercept` says that its intercept means something else, and `without` names priors that
    it is meant to be rid of.
    """

    words: str
    call: Call | None = None
    moves_intercept: bool = False
    without: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.words}: {self.call}" if self.call else self.words

    def if_it_builds(self) -> "Advice":
        """Without a model that these rows cannot have, and with the reason in its place."""
        if self.call is None or not (refusal := self.call.refusal()):
            return self
        return Advice(f"{self.words}. But that model cannot be fitted to these rows. {refusal}")

    def with_priors(self) -> "Advice":
        """With the user's priors that mean the same in the new model. It names the rest."""
        if (call := self.call) is None or not (given := call.fitted.request.priors):
            return self
        if not isinstance(given, Mapping):
            kept = call.changed(priors=given)
            return replace(self, call=kept) if kept.builds() else self._lacking([f"{given} priors"])
        family, wanted = call.fitted.family, [x for x in given if x not in self.without]
        same = call.request.family in (family.name, family.wider)
        names = [x for x in wanted if same and not (self.moves_intercept and x == "Intercept")]
        if names and not call.changed(priors={x: given[x] for x in names}).builds():
            names = [
                x for x in names if len(names) > 1 and call.changed(priors={x: given[x]}).builds()
            ]
        found = replace(self, call=call.changed(priors={x: given[x] for x in names} or None))
        return found._lacking([f"prior on {x}" for x in wanted if x not in names])

    def _lacking(self, priors: list[str]) -> "Advice":
        lost = f" (it has no place for your {' or '.join(priors)})" if priors else ""
        return replace(self, words=self.words + lost)


def _keyword(name: str, text: str) -> str:
    plain = name.isidentifier() and not iskeyword(name)
    return f"{name}={text}" if plain else f"**{{{code(name)}: {text}}}"


def _plain_levels(structure: Structure) -> tuple[str, ...]:
    """The categories that need no `levels`: the numbers that occur, in order."""
    if not structure.family.levels:
        return ()
    return tuple(f"{x:g}" for x in np.unique(structure.cells.outcome))


def _table(structure: Structure) -> str:
    """A few plain numbers are spelt out, because their user has no table to call `data`."""
    observations, levels = structure.observations, structure.family.levels
    typed = {*observations.source.columns} <= {*_TYPED, structure.family.size.name}
    unused = {*observations.source.columns} - {*observations.columns.used}
    if not typed or unused or len(rows := observations.table()) > MOST_TYPED_ROWS:
        return "data"
    if levels:
        rows = rows.assign(y=rows["y"].map(dict(zip(scores_of(levels), levels, strict=True))))
    listed = rows.to_dict("list")
    return repr({name: [None if x == np.inf else x for x in listed[name]] for name in listed})


def code(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{code(key)}: {code(str(one))}' for key, one in value.items())}}}"
    if isinstance(value, tuple):
        return f"({', '.join('None' if one is None else code(one) for one in value)})"
    return "True" if value is True else json.dumps(value, ensure_ascii=False)


def term(column: str) -> str:
    return column if column.isidentifier() else f"`{column.replace('`', '``')}`"
