"""The six ways to start a model.

`outcome` is a column's name or a formula, with `data`; or the values themselves, without.
`data` is a pandas, Polars, Arrow, DuckDB, Dask or Spark table, a dict of columns, or a file's path.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plainbayes.data.labels import factorize
from plainbayes.data.sources import as_source
from plainbayes.errors import DataError, InputError, choices
from plainbayes.model import Model
from plainbayes.modelling.families import FAMILIES
from plainbayes.modelling.priors.parameter import PriorText
from plainbayes.modelling.structures.assemble import assemble
from plainbayes.modelling.structures.base import Request
from plainbayes.quantity.arguments import check_option

type Column = str | ArrayLike


class Options(TypedDict, total=False):
    """What every builder takes."""

    priors: PriorText
    """Text for each parameter, such as {"p": "beta(4, 4)"}; or "flat" or "jeffreys" for all."""
    by: str | Sequence[Any] | None
    """One or more columns, for a posterior for each group. Without a table, the labels."""
    pool: bool
    """Draw the groups of `by` from one population."""
    link: str | None
    reference: Mapping[str, Any] | None
    """The reference level of each categorical predictor."""
    missing: str
    """"error", or "drop" to leave out rows with missing values."""


def binomial(
    outcome: Column,
    data: object = None,
    *,
    trials: Column | None = None,
    **options: Unpack[Options],
) -> Model:
    """Successes out of `trials`, or one trial a row: outcome ~ Binomial(trials, p).

    >>> binomial([1, 0, 1, 1], priors={"p": "beta(1, 1)"}).fit()["p"].mean()
    0.6666666666666666
    """
    return build("binomial", outcome, data, trials=trials, **options)


def poisson(
    outcome: Column,
    data: object = None,
    *,
    exposure: Column | None = None,
    **options: Unpack[Options],
) -> Model:
    """Counts of events: outcome ~ Poisson(rate × exposure).

    >>> poisson([2, 6], exposure=[1, 3], priors={"rate": "gamma(1, 1)"}).fit()["rate"].mean()
    1.8
    """
    return build("poisson", outcome, data, exposure=exposure, **options)


def normal(
    outcome: Column, data: object = None, *, se: Column | None = None, **options: Unpack[Options]
) -> Model:
    """Measurements: outcome ~ Normal(mu, sigma), or Normal(mu, se) with known standard errors.

    >>> normal([4.0, 5.0, 9.0], priors="jeffreys").fit()["mu"].quantile(0.5)
    6.0
    """
    return build("normal", outcome, data, se=se, **options)


def negative_binomial(
    outcome: Column,
    data: object = None,
    *,
    exposure: Column | None = None,
    **options: Unpack[Options],
) -> Model:
    """Counts that vary more than a Poisson's: the variance is mean + mean² / shape."""
    return build("negative_binomial", outcome, data, exposure=exposure, **options)


def beta_binomial(
    outcome: Column,
    data: object = None,
    *,
    trials: Column | None = None,
    **options: Unpack[Options],
) -> Model:
    """Successes that vary more than a binomial's: each row's p is Beta with some concentration."""
    if trials is None:
        raise InputError(
            "A beta-binomial model needs trials=: single trials cannot be overdispersed."
        )
    return build("beta_binomial", outcome, data, trials=trials, **options)


def student_t(outcome: Column, data: object = None, **options: Unpack[Options]) -> Model:
    """Measurements with outliers: outcome ~ StudentT(nu, mu, sigma)."""
    return build("student_t", outcome, data, **options)


def build(family: str, outcome: Column, data: object = None, **options: Any) -> Model:
    """Any builder, by its family's name. An option that is None counts as not given."""
    check_option("family", family, tuple(FAMILIES))
    options = {name: value for name, value in options.items() if value is not None}
    role = FAMILIES[family].size
    known = [*Options.__annotations__, *([role] if role else [])]
    for name in options.keys() - set(known):
        raise InputError(f"{family} takes no option {name!r}. {choices(name, known)}")
    size, by = options.get(role), options.get("by")
    check_option("missing", missing := options.get("missing", "error"), ("error", "drop"))
    if not isinstance(pool := options.get("pool", False), bool | np.bool_):
        raise InputError(f"pool must be True or False, not {pool!r}.")
    if not isinstance(reference := options.get("reference", {}), Mapping):
        raise InputError("reference must map columns to levels, as in reference={'area': 'B'}.")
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
        family,
        outcome,
        size,
        tuple(dict.fromkeys(map(str, by))),
        bool(pool),
        options.get("link"),
        dict(reference) or None,
        dict(priors) if isinstance(priors, Mapping) else priors,
        missing == "drop",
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


def _as_table(outcome: Column, others: dict[str, Any]) -> tuple[Any, ...]:
    """Plain values as a table, followed by their columns' names."""
    for value in (outcome, *others.values()):
        if isinstance(value, str):
            raise DataError(f"{value!r} names a column, so a table is needed too: pass data=.")
    own = getattr(outcome, "name", None)
    name = own if isinstance(own, str) and own and own not in others else "y"
    table = {name: outcome, **{role: value for role, value in others.items() if value is not None}}
    if not pd.api.types.is_list_like(outcome):  # one count is one row, whatever else is given
        table[name] = [outcome]
    return table, name, *(role if value is not None else None for role, value in others.items())
