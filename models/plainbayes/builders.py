"""The builders, which start a model: one for each family of the registry."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.data.labels import factorize
from plainbayes.data.sources import as_source
from plainbayes.errors import DataError, InputError, choices
from plainbayes.model import Model
from plainbayes.modelling.assemble import assemble
from plainbayes.modelling.families import FAMILIES, family_named
from plainbayes.modelling.families.base import Family
from plainbayes.modelling.request import Request
from plainbayes.quantity.arguments import check_option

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
missing: "error", or "drop" to leave out rows with missing values."""
_OPTIONS = ("priors", "by", "pool", "formulas", "link", "reference", "missing")


@cache
def builder(name: str) -> Callable[..., Model]:
    """A function with the family's docstring, and a signature that names its options."""
    family = family_named(name)

    def start(outcome: Outcome, data: object = None, **options: Any) -> Model:
        return build(name, outcome, data, **options)

    required, data, _ = inspect.signature(start).parameters.values()
    options = (
        inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None)
        for option in _options(family)
    )
    start.__signature__ = inspect.Signature([required, data, *options])  # type: ignore[attr-defined]
    start.__name__ = start.__qualname__ = name
    start.__module__ = __package__
    start.__doc__ = f"{inspect.getdoc(family)}\n\n{_HELP}"
    return start


def _options(family: Family) -> list[str]:
    return [*filter(None, [family.size.name]), *_OPTIONS]


def build(family: str, outcome: Outcome, data: object = None, **options: Any) -> Model:
    """Any builder, by its family's name. An option that is None counts as not given."""
    check_option("family", family, tuple(FAMILIES))
    options = {name: value for name, value in options.items() if value is not None}
    chosen = family_named(family)
    role, known = chosen.size.name, _options(chosen)
    for name in options.keys() - set(known):
        raise InputError(f"{family} takes no option {name!r}. {choices(name, known)}")
    size, by = options.get(role), options.get("by")
    if size is None and chosen.size.needed:
        raise InputError(chosen.size.needed)
    check_option("missing", missing := options.get("missing", "error"), ("error", "drop"))
    if not isinstance(pool := options.get("pool", False), bool | np.bool_):
        raise InputError(f"pool must be True or False, not {pool!r}.")
    if not isinstance(reference := options.get("reference", {}), Mapping):
        raise InputError("reference must map columns to levels, as in reference={'area': 'B'}.")
    formulas = options.get("formulas", {})
    if not isinstance(formulas, Mapping) or not all(isinstance(x, str) for x in formulas.values()):
        raise InputError("formulas must map arguments to text, as in formulas={'sigma': 'arm'}.")
    if data is None:
        data, outcome, size, by = _as_table(outcome, {role: size, "group": _as_typed(by)})
    source = as_source(data)
    if not isinstance(outcome, str):
        raise InputError(
            f"With a table, the outcome is a column's name or a formula. Without one, give "
            f"{role or 'the options'} by name."
        )
    if size is not None and not isinstance(size, str):
        name = role if role not in source.columns else f"{role} (given)"
        source, size = source.with_column(name, size), name
    by = () if by is None else tuple(by) if pd.api.types.is_list_like(by) else (by,)
    priors = options.get("priors")
    request = Request(
        family=family,
        formula=outcome,
        size=size,
        by=tuple(dict.fromkeys(map(str, by))),
        pool=bool(pool),
        link=options.get("link"),
        reference=dict(reference) or None,
        priors=dict(priors) if isinstance(priors, Mapping) else priors,
        drop_missing=missing == "drop",
        formulas=dict(formulas) or None,
    )
    return Model(assemble(request, source))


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
