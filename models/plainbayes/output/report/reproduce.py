"""What it takes to get the same numbers again."""

import os
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from plainbayes.answers.checks.calls import Call
from plainbayes.answers.fitted import Fitted
from plainbayes.data.categories import scores_of
from plainbayes.errors import PlainbayesError
from plainbayes.inference.posterior import Settings
from plainbayes.modelling.formulas import parse
from plainbayes.modelling.reading import SIDES
from plainbayes.modelling.structure import Structure
from plainbayes.output.report.findings import Findings
from plainbayes.version import __version__

MOST_TYPED_ROWS = 5  # counts typed without a table; a real table is not copied into the page


def versions(fit: Fitted) -> str:
    names = ["numpy", "scipy", "pandas", *(["pymc", "nutpie"] if fit.posterior.chains else [])]
    libraries = ", ".join(f"{name} {version(name)}" for name in names)
    return f"plainbayes {__version__}, Python {platform.python_version()}, {libraries}"


def python_code(findings: Findings, title: str | None) -> str:
    """The fit and its report. Tables that the user must supply are `...`, with a comment."""
    fit, asked, structure = findings.fit, findings.asked, findings.fit.structure
    extra = [getattr(asked, name) for name in asked.given("along", "check_by")]
    columns = _columns(structure, extra)
    rows = _as_given(structure, extra)
    data = _literal(rows[columns]) if rows is not None and {*columns} <= {*rows} else None
    lines = ["import plainbayes as pb", ""]
    lines.append(f"data = {data or f'...  # your table, with the columns {columns!r}'}")
    options = {} if title is None else {"title": repr(str(title))}
    for field in fields(asked):
        value = getattr(asked, field.name)
        if value is field.default or (code := _literal(value)) == repr(field.default):
            continue
        options[field.name] = code or field.name
        if code is None:
            lines.append(f"{field.name} = ...  # your rows")
    settings = [repr(fit.method), f"seed={fit.seed}"]
    for name in ("chains", "draws", "points", "limits"):
        if (value := getattr(fit.settings, name)) != getattr(Settings, name):
            settings.append(f"{name}={_literal(value)}")
    arguments = ["'report.html'", *(f"{name}={code}" for name, code in options.items())]
    call = replace(Call.of(structure), table="data").changed(priors=structure.request.priors)
    lines.append(f"model = {call}")
    lines.append(f"fit = model.fit({', '.join(settings)})")
    lines.append(f"fit.report({', '.join(arguments)})")
    return "\n".join(lines)


def _columns(structure: Structure, extra: list[str]) -> list[str]:
    """The user's own, in the place of any that were worked out from them."""
    columns, censoring = structure.observations.columns, structure.request.censoring
    sources: dict[str, tuple[str, ...]] = {SIDES.format(columns.outcome): ()}
    if columns.computed_from:
        sources[columns.outcome] = columns.computed_from
    if censoring and censoring.event and {*"=<>"} & {*censoring.event}:
        known = structure.observations.source.columns
        with suppress(PlainbayesError):  # a saved fit may hold only the comparison's result
            sources[censoring.event] = parse(f"I({censoring.event})", known).outcome_columns
    names = (name for one in [*columns.used, *extra] for name in sources.get(one, [one]))
    return list(dict.fromkeys(names))


def _as_given(structure: Structure, extra: list[str]) -> pd.DataFrame | None:
    """A few rows, with labels for scores and with marks on limits."""
    observations, outcome = structure.observations, structure.response.outcome
    is_many = len(structure.cells) > MOST_TYPED_ROWS or len(observations.table()) > MOST_TYPED_ROWS
    # The names of clusters may be people's.
    if is_many or structure.request.drop_missing or observations.columns.unit:
        return None
    rows = observations.table(*extra).copy()
    if levels := structure.family.levels:
        rows[outcome] = rows[outcome].map(dict(zip(scores_of(levels), levels, strict=True)))
    if (sides := SIDES.format(outcome)) in rows:
        marks = rows[sides].map({"left": "<=", "right": ">=", "none": ""})
        rows[outcome] = [f"{mark}{x!r}" for mark, x in zip(marks, rows[outcome], strict=True)]
    return rows


def _literal(value: object) -> str | None:
    """Python's own spelling of plain values, and None for any others."""
    if isinstance(value, pd.DataFrame):
        plain = not any(isinstance(kind, pd.CategoricalDtype) for kind in value.dtypes)
        return _literal(value.to_dict("list")) if plain else None
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return _literal(value.tolist())
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Mapping):
        items = {repr(str(name)): _literal(item) for name, item in value.items()}
        text = ", ".join(f"{name}: {item}" for name, item in items.items())
        return None if None in items.values() else f"{{{text}}}"
    if isinstance(value, list | tuple | range):
        parts = [_literal(item) for item in value] if len(value) <= 20 else [None]
        return None if None in parts else f"[{', '.join(map(str, parts))}]"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    return repr(value) if isinstance(value, str | int | float) else None
