"""The model to try after each failure, as a call that the user can paste.

It must estimate what the fitted model does. Where no model can, the advice says so.
"""

import json
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.answers.checks import weighting
from plainbayes.answers.checks.baseline import Baseline
from plainbayes.answers.checks.order import Direction
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample, against_population
from plainbayes.answers.checks.shape import Lopsided, fits_means
from plainbayes.data.dates import holds_dates
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.populations import POPULATIONS
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.priors.parameter import Priors
from plainbayes.modelling.request import Request
from plainbayes.modelling.structure import Structure
from plainbayes.modelling.support import AMOUNTS

FEWEST_POOLED = 5  # fewer groups say next to nothing about their own spread
MOST_TYPED_ROWS = 30
_AS_A_PREDICTOR = (
    "The formula needs a column with each {} as a number, or as a date like 2022-03-31."
)
_NO_WANDERING = (
    "The rows drift along {}, as when a level wanders or has seasons, and plainbayes has no model "
    "for that: a curve would follow the past and forecast nonsense. Add a column for the season "
    "or another cause, if there is one. Until then, take the intervals as too narrow, and do not "
    "forecast far."
)
_ALTERNATING = "Look for events that were moved from one row to the next, or for a two-step cycle."
_NO_WIDER = (
    "Large and small {0} have different rates, so a model with more spread would change the "
    "answer: it estimates a mean over {0}, and this one a ratio of totals. plainbayes has no model "
    "that widens the intervals and keeps that ratio. Use the estimates, and take their intervals "
    "as too narrow."
)


@dataclass(frozen=True)
class Call:
    """A builder's call. `table` is the code of the user's table, and `columns` are added to it."""

    request: Request
    outcome: str
    terms: str
    table: str
    columns: tuple[tuple[str, str], ...] = ()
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
        computed = bool(structure.observations.columns.computed_from)
        return cls(replace(request, priors=None), outcome, terms, _table(structure), (), computed)

    @property
    def title(self) -> str:
        return family_named(self.request.family).title

    def changed(self, **changes: Any) -> "Call":
        return replace(self, request=replace(self.request, **changes))

    def with_column(self, name: str, code: str) -> "Call":
        return replace(self, columns=(*self.columns, (name, code)))

    def plus(self, *terms: str) -> "Call":
        """With more terms. by= does not go with a formula, so its groups become a term too."""
        by = [_term(name) for name in self.request.by]
        grouping = f"(1 | {':'.join(by)})" if self.request.pool else ":".join(f"C({x})" for x in by)
        joined = " + ".join(filter(None, [self.terms, *terms, grouping]))
        return replace(self.changed(by=(), pool=False), terms=joined)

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
        }
        table, later = self.table, ""
        if self.columns and table != "data":
            table, later = f"pd.DataFrame({table})", "lambda data: "
        added = ", ".join(f"{name}={later}{code}" for name, code in self.columns)
        formula = f"{_term(self.outcome)} ~ {self.terms}" if self.terms else self.outcome
        arguments = [
            _code(f"{self.outcome} ~ {self.terms or 1}" if self.computed else formula),
            f"{table}.assign({added})" if added else table,
            *(f"{name}={_code(value)}" for name, value in options.items() if value),
        ]
        return f"pb.{request.family}({', '.join(arguments)})"


def _table(structure: Structure) -> str:
    """A few plain numbers are spelt out, because their user has no table to call `data`."""
    observations = structure.observations
    typed = {*observations.source.columns} <= {"y", structure.family.size.name, "group"}
    unused = {*observations.source.columns} - {*observations.columns.used}
    if not typed or unused or observations.count > MOST_TYPED_ROWS:
        return "data"
    return repr(observations.rows().to_dict("list"))


def _code(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_code(key)}: {_code(str(one))}' for key, one in value.items())}}}"
    return "True" if value is True else json.dumps(value, ensure_ascii=False)


def _term(column: str) -> str:
    return column if column.isidentifier() else f"`{column.replace('`', '``')}`"


def _new_name(structure: Structure, name: str) -> str:
    while name in structure.observations.source.columns:
        name += "_"
    return name


def _with_number(structure: Structure, sample: Sample) -> tuple[Call, str] | None:
    """The call, and `along` as a predictor. None for labels that do not sort as time runs."""
    call, along = Call.of(structure), str(sample.along)
    values, column = sample.frame[along], f"data[{_code(along)}]"
    if values.dtype.kind in "biuf" or holds_dates(values):
        return call, _term(along)
    if values.dtype.kind == "m" and not isinstance(values.dtype, pd.ArrowDtype):
        name, code = "days", f"({column} - {column}.min()).dt.total_seconds() / 86400"
    elif not values.iloc[np.argsort(sample.places)].is_monotonic_increasing:
        return None
    else:
        name, code = "step", f'{column}.rank(method="dense")'
    name = _new_name(structure, name)
    return call.with_column(name, code), name


@dataclass(frozen=True)
class Misfit:
    """The data against the model, the trend that was tested, and the data's shape."""

    baseline: Baseline
    data: Refit
    direction: Direction | None
    lopsided: Lopsided | None


def for_failure(
    check: str,
    too_high: Container[str],
    structure: Structure,
    sample: Sample,
    misfit: Misfit | None,
) -> str:
    """`too_high` names the failed checks whose statistics are above those of the replicates."""
    if misfit is None:  # only a statistic of the user's own could be tried
        return _for_tails(structure, sizes_matter=False)
    if check == "trend":
        return _for_trend(structure, sample, misfit.direction, "autocorrelation" in too_high)
    if check == "autocorrelation":
        return _NO_WANDERING.format(sample.along) if check in too_high else _ALTERNATING
    units = sample.units[misfit.baseline.rows] if check == "groups" else None
    sizes_matter = weighting.sizes_matter(misfit.baseline, misfit.data, units)
    match check:
        case "groups":
            return _for_groups(structure, sample, sizes_matter)
        case "dispersion":
            return _for_dispersion(structure, check in too_high, sizes_matter)
        case "zeros":
            return _for_zeros(structure, sizes_matter)
    if misfit.lopsided:
        return _for_lopsided(structure, misfit.lopsided)
    return _for_tails(structure, sizes_matter)


def _for_trend(
    structure: Structure, sample: Sample, direction: Direction | None, wanders: bool
) -> str:
    """`wanders` says that neighbours are alike even when the trend or its bend is taken out."""
    if wanders and direction and direction.bend:
        return _NO_WANDERING.format(sample.along)
    if (found := _with_number(structure, sample)) is None:
        return f"Add a trend. {_AS_A_PREDICTOR.format(sample.along)}"
    call, number = found
    if direction and direction.bend:
        return f"Let the trend bend: {call.plus(f'I(center({number})^2)')}"
    return f"Add a trend: {call.plus(number)}"


def _for_groups(structure: Structure, sample: Sample, sizes_matter: bool) -> str:
    call, by = Call.of(structure), str(sample.by)
    if sample.units.max() + 1 < FEWEST_POOLED:
        words = all(str(value)[:1].isalpha() for value in sample.frame[by].unique())
        term = _term(by) if words else f"C({_term(by)})"
        return f"Give each {by} an effect of its own: {call.plus(term)}"
    if sizes_matter:
        return _NO_WIDER.format(f"groups of {by}")
    if not structure.regressions and not call.request.by and call.request.family in POPULATIONS:
        return f"Use the pooled model: {call.changed(by=(by,), pool=True)}"
    remedy = f"Give each {by} a pooled effect"
    if structure.family.size.caps and call.request.link in (None, "logit"):
        # An odds ratio within a unit is further from 1 than that of the whole population.
        remedy += f", which makes the odds ratios those within one {by}"
    return f"{remedy}: {call.plus(f'(1 | {_term(by)})')}"


def _wider(structure: Structure) -> Call | None:
    """The same model in the next wider family, if that can take the rows' sizes."""
    family, call = structure.family, Call.of(structure)
    if family.wider is None or against_population(structure):
        return None
    if family.size.caps and structure.request.size is None:
        return None
    if structure.request.size and family_named(family.wider).size.name != family.size.name:
        return None
    return call.plus().changed(family=family.wider)


def _for_dispersion(structure: Structure, more: bool, sizes_matter: bool) -> str:
    call, family = Call.of(structure), structure.family
    if any(name in structure.stated for name in family.names[1:]):
        return f"Let the data set the spread: {call}"
    if not more:
        return (
            "The rows are more alike than chance allows, so the intervals are too wide. Look for "
            "copied, rounded or capped values."
        )
    if sizes_matter:
        return _NO_WIDER.format("rows")
    if wider := _wider(structure):
        return f"Allow more spread: {wider}"
    row = _new_name(structure, "row")
    call = call.with_column(row, "range(len(data))")
    pooled = call.plus(f"(1 | {row})") if call.terms or call.request.by else None
    return f"Let the rows differ: {pooled or call.changed(by=(row,), pool=True)}"


def _for_zeros(structure: Structure, sizes_matter: bool) -> str:
    if not sizes_matter and (wider := _wider(structure)):
        return f"Allow more spread, and so more zeros: {wider}"
    return (
        "plainbayes has no model that allows for these zeros and estimates the same rate. Look "
        "for rows that could not have had an event, or for a predictor that sets them apart. "
        "Until then, do not forecast single rows."
    )


def _of_amounts(structure: Structure) -> Call | None:
    """The same model in the family that estimates the mean of positive amounts, if it can be."""
    families = map(family_named, FAMILIES)
    amounts = next(one for one in families if one.support is AMOUNTS and one.first.is_mean)
    family, request, regression = structure.family, structure.request, structure.regression
    if family is amounts or request.size or against_population(structure):
        return None
    if regression and regression.measure == "difference" and regression.offset.any():
        return None  # under the log link the offset would multiply
    if structure.observations.rows()[structure.response.outcome].min() <= 0:
        return None
    spread = (request.formulas or {}).get(family.scale.name) if family.scale else None
    formulas = {amounts.names[1]: spread.split("~", 1)[-1].strip()} if spread else None
    call = Call.of(structure).plus() if request.pool else Call.of(structure)
    return call.changed(family=amounts.name, link=None, formulas=formulas)


def _for_lopsided(structure: Structure, lopsided: Lopsided) -> str:
    finding = f"{lopsided.reason}, and a Student-t model would not estimate their mean."
    if lopsided.upward and (call := _of_amounts(structure)):
        ratios = ", and its effects are ratios" if call.terms else ""
        return f"{finding} The {call.title} does{ratios}: {call}"
    if not fits_means(structure.family):
        way = "Use a Normal model for the means, and do not forecast single values."
    elif lopsided.means_hold:
        way = "Use the means, and do not forecast single values."
    else:
        way = (
            "This fit does estimate the means, but under so much skew their intervals are "
            "only rough. Do not forecast single values."
        )
    return f"{finding} plainbayes has no model of their shape. {way}"


def _for_tails(structure: Structure, sizes_matter: bool) -> str:
    if not sizes_matter and (wider := _wider(structure)):
        return f"Use the heavier tails of the {wider.title}: {wider}"
    look = "Look for an error in the unusual rows, or for a predictor that sets them apart."
    if not structure.family.first.is_mean and (call := _of_amounts(structure)):
        return f"{look} The {call.title} estimates the mean even if its shape is wrong: {call}"
    return look


def for_conflict(structure: Structure, name: str) -> str:
    kept = dict(
        Priors([one for one in structure.stated.values() if not one.default and one.name != name])
    )
    call = Call.of(structure).changed(priors=kept)
    return f"Check the units of the prior on {name}, and compare with the default: {call}"
