"""What it takes to get the same numbers again."""

import os
import platform
from collections.abc import Mapping
from dataclasses import fields, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from plainbayes.answers.checks.calls import Call
from plainbayes.answers.fitted import Fitted
from plainbayes.inference.posterior import Settings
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
    columns = list(dict.fromkeys([*structure.observations.columns.used, *extra]))
    few = structure.observations.count <= MOST_TYPED_ROWS and not structure.request.drop_missing
    few = few and not structure.observations.columns.unit  # whose names may be people's
    data = _literal(structure.observations.rows(*extra)[columns]) if few else None
    if inputs := structure.observations.columns.computed_from:
        columns = list(dict.fromkeys([*inputs, *columns[1:]]))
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
    return repr(value) if isinstance(value, str | int | float) else None
