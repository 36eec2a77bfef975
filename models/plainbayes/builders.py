"""The builders, which start a model: one for each family of the registry."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.data.censoring import Censoring, Limit
from plainbayes.data.labels import factorize, label
from plainbayes.data.sources import as_source
from plainbayes.errors import DataError, InputError, choices
from plainbayes.model import Model
from plainbayes.modelling.assemble import assemble
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.formulas import parse, ratio_of_totals
from plainbayes.modelling.request import Request
from plainbayes.progress import stage
from plainbayes.quantity.arguments import as_number, check_option

type Outcome = str | ArrayLike

# The end of every builder's docstring.
_HELP = """\
`outcome` is a column's name or a formula, with `data`; or the values themselves, without.

`data` is a pandas, Polars, Arrow, DuckDB, Dask or Spark table, a dict of columns, or a file's
path. Trials, exposure and standard errors are a column's name, a number or an array.

Every builder takes these.

priors: text for each parameter, such as {"p": "beta(4, 4)"}; or "flat" or "jeffreys" for all.
by: one or more columns, for a posterior for each group. Without a table, the labels.
pool: draw the groups of `by` from one population.
formulas: predictors for other arguments of the family, such as {"sigma": "arm"}.
link: one of the family's links.
reference: the reference level of each categorical predictor.
missing: "error", or "drop" to leave out rows with missing values.
weights: how many rows each row stands for.
cluster: the column of the units that were randomised or sampled, or True if each row is one.
survey_weights: sampling weights, for an estimate of the population's value.

Those that suit the outcome take these too.

zeros: "inflated" or "hurdle", for zeros from a process of their own.
levels: the outcome's categories, in order.
event: a column that is false where the outcome is only a lower limit.
censored: a column that holds left, right or none.
upper: a column of upper limits, where the outcome is the lower. A blank is none.
truncated: (low, high), outside which no row could be seen. Each is a number, a column or None."""
_OPTIONS = ("priors", "by", "pool", "formulas", "link", "reference", "missing", "weights")
_DESIGN = ("cluster", "survey_weights")
_CENSORING = ("event", "censored", "upper")


@cache
def builder(name: str) -> Callable[..., Model]:
    """A function with the family's docstring, and a signature that names its options."""
    family = family_named(name)

    def start(outcome: Outcome, data: object = None, **options: Any) -> Model:
        return build(name, outcome, data, **options)

    required, data, _ = inspect.signature(start).parameters.values()
    options = (
        inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None)
        for option in options_of(family)
    )
    start.__signature__ = inspect.Signature([required, data, *options])  # type: ignore[attr-defined]
    start.__name__ = start.__qualname__ = name
    start.__module__ = __package__
    start.__doc__ = f"{inspect.getdoc(family)}\n\n{_HELP}"
    return start


def options_of(family: Family) -> list[str]:
    support, options = family.support, [*filter(None, [family.size.name]), *_OPTIONS, *_DESIGN]
    if support.zeros:
        options.append("zeros")
    if support.labelled:
        options.append("levels")
    return [*options, *_CENSORING, "truncated"] if support.ordered else options


@stage("building the model")
def build(family: str, outcome: Outcome, data: object = None, **options: Any) -> Model:
    """Any builder, by its family's name. An option that is None counts as not given."""
    check_option("family", family, tuple(FAMILIES))
    options = {name: value for name, value in options.items() if value is not None}
    chosen = family_named(family)
    role, known = chosen.size.name, options_of(chosen)
    if "exposure" in options and chosen.support.is_amount and not chosen.support.is_time:
        raise InputError(
            f"{family} takes no option 'exposure'. {_per_unit(outcome, data, options)}"
        )
    for name in options.keys() - set(known):
        raise InputError(f"{family} takes no option {name!r}. {choices(name, known)}")
    by, truncated = options.get("by"), _truncation(options.get("truncated", (None, None)))
    if zeros := options.get("zeros"):
        check_option("zeros", zeros, chosen.support.zeros)
    if len(given := [name for name in _CENSORING if name in options]) > 1:
        raise InputError(f"{given[0]}= and {given[1]}= both say what is censored. Give one.")
    if role not in options and chosen.size.needed:
        raise InputError(chosen.size.needed)
    check_option("missing", missing := options.get("missing", "error"), ("error", "drop"))
    if not isinstance(pool := options.get("pool", False), bool | np.bool_):
        raise InputError(f"pool must be True or False, not {pool!r}.")
    if not isinstance(reference := options.get("reference", {}), Mapping):
        raise InputError("reference must map columns to levels, as in reference={'area': 'B'}.")
    formulas = options.get("formulas", {})
    if not isinstance(formulas, Mapping) or not all(isinstance(x, str) for x in formulas.values()):
        raise InputError("formulas must map arguments to text, as in formulas={'sigma': 'arm'}.")
    each_row = isinstance(options.get("cluster"), bool | np.bool_) and bool(options.pop("cluster"))
    roles = (role, "weights", *_DESIGN, *_CENSORING)
    columns = {name: options[name] for name in roles if name in options}
    if data is None:
        data, outcome, *names, by = _as_table(outcome, {**columns, "group": _as_typed(by)})
        columns = dict(zip(columns, names, strict=True))
    source = as_source(data)
    if not isinstance(outcome, str):
        raise InputError(
            f"With a table, the outcome is a column's name or a formula. Without one, give "
            f"{role or 'the options'} by name."
        )
    for option, values in columns.items():
        if not isinstance(values, str):
            columns[option] = option if option not in source.columns else f"{option} (given)"
            source = source.with_column(columns[option], values)
    event, censored, upper = map(columns.get, _CENSORING)
    censoring = Censoring(event, censored, upper, truncated)
    priors = options.get("priors")
    request = Request(
        family=family,
        formula=outcome,
        size=columns.get(role),
        by=_listed(by),
        pool=bool(pool),
        link=options.get("link"),
        reference=dict(reference) or None,
        priors=dict(priors) if isinstance(priors, Mapping) else priors,
        drop_missing=missing == "drop",
        formulas=dict(formulas) or None,
        zeros=zeros or None,
        weights=columns.get("weights"),
        cluster=columns.get("cluster", each_row),
        survey_weights=columns.get("survey_weights"),
        censoring=censoring if censoring != Censoring() else None,
        levels=_levels(options.get("levels", ())),
    )
    return Model(assemble(request, source))


def _per_unit(outcome: Outcome, data: object, options: Mapping[str, Any]) -> str:
    """The call that gives what exposure= would."""
    exposure = options["exposure"]
    if data is None or not isinstance(outcome, str) or not isinstance(exposure, str):
        return "For a ratio of totals, fit amount / exposure with the exposure as survey_weights=."
    main = parse(outcome, as_source(data).columns)
    return ratio_of_totals(main, exposure, {**options, "by": _listed(options.get("by"))})


def _listed(by: Any) -> tuple[str, ...]:
    names = () if by is None else by if pd.api.types.is_list_like(by) else (by,)
    return tuple(dict.fromkeys(map(str, names)))


def _truncation(given: Any) -> tuple[Limit, Limit]:
    def limit(end: object) -> Limit:
        if end is None or isinstance(end, str):
            return end
        return number if np.isfinite(number := as_number("truncated", end)) else None

    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError("truncated is (low, high), each a number, a column's name or None.")
    low, high = map(limit, given)
    if isinstance(low, float) and isinstance(high, float) and low >= high:
        raise InputError(f"truncated: the low limit, {low:g}, is not below the high one, {high:g}.")
    return low, high


def _levels(given: Any) -> tuple[str, ...]:
    if not pd.api.types.is_list_like(given) or isinstance(given, set | Mapping):
        raise InputError("levels lists the categories in order, as in levels=['low', 'high'].")
    levels = tuple(map(label, given))
    if len(set(levels)) < len(levels):
        raise InputError(f"levels has a category twice: {', '.join(levels)}.")
    return levels


def _as_typed(labels: Any) -> Any:
    """A list that gives its groups one after another keeps their order: the first is the baseline.

    Rows whose labels are mixed together were not typed, and their order means nothing.
    """
    typed = isinstance(labels, list | tuple)
    if not typed or pd.api.types.infer_dtype(labels, skipna=False) not in ("string", "integer"):
        return labels
    table = pd.DataFrame({"group": labels})
    index, groups = factorize(table, ["group"], "")
    steps = np.diff(index)
    if (steps >= 0).all() or np.count_nonzero(steps) >= len(groups):
        return labels
    return pd.Categorical(labels, table["group"].unique(), ordered=True)


def _as_table(outcome: Outcome, columns: dict[str, Any]) -> tuple[Any, ...]:
    """Plain values as a table, followed by their columns' names."""
    for value in (outcome, *columns.values()):
        if isinstance(value, str):
            raise DataError(f"{value!r} names a column, so a table is needed too: pass data=.")
    name = getattr(outcome, "name", None)
    if not isinstance(name, str) or not name or name in columns:
        name = "y"
    table = {name: outcome, **{role: value for role, value in columns.items() if value is not None}}
    if not pd.api.types.is_list_like(outcome):  # one count is one row, whatever else is given
        table[name] = [outcome]
    return table, name, *(role if value is not None else None for role, value in columns.items())
