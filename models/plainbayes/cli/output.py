"""Findings as lines for a terminal, or as JSON."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from plainbayes.cli.messages import respell, visible
from plainbayes.inference.audit import Audit
from plainbayes.modelling.description import references
from plainbayes.modelling.families import family_named
from plainbayes.output.report import decision, tables
from plainbayes.output.report.findings import Findings
from plainbayes.output.words.decisions import Verdict
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table

MOST_ROWS = 24
DEMO = (
    "Fatal accidents on the world's scheduled flights, 1976 to 1985. With your own file, this is:",
    '  plainbayes fit FILE "accidents ~ year" --family poisson --exposure miles \\',
    "      --at year=1986 --at miles=8e11 --along year",
    "",
)


def fit_text(findings: Findings, advise: Callable[[str], str]) -> list[str]:
    """The tables, the audit and the checks, and last the answer, where the eye ends up.

    A decision comes first instead, and only its verdict is repeated at the end. So do the doubts
    of a failed check, and what to run instead.
    """
    fit, checks = findings.fit, findings.checks
    lines = _opening(findings, advise)
    lines += _wrapped(
        [f"{findings.description} By {fit.posterior.route}.", *tables.remarks(findings)]
    )
    lines += ["", *table_text(tables.estimates(findings))]
    for title, table in tables.comparisons(findings):
        if not isinstance(table, decision.Written):
            notes = tables.unshared_notes(table, findings)
            lines += ["", f"{title}:", *table_text(table, notes, 12)]
    lines += _asked_tables(findings)
    if fit.audit:
        lines += ["", *_wrapped([f"Audit: {' '.join(fit.audit.findings())} Seed {fit.seed}."])]
    verdict = []
    if checks is not None:
        ran = checks[checks["verdict"] != "not applicable"]
        if len(ran):
            lines += ["", "Checks:"]
        for row in ran.itertuples():
            detail = "" if row.verdict == "pass" else f": {respell(row.detail)}"
            mark = row.verdict.upper() if row.verdict == "fail" else row.verdict
            lines += _wrapped([f"  {mark:4}  {row.check}{detail}"], indent=" " * 8)
        lines += _wrapped(checks.limits)
        verdict = [checks.sentence(), advise(checks.advice)]
    said = [*findings.outlook, *(findings.answer[:1] if findings.verdict else findings.answer)]
    if findings.is_doubted and (findings.outlook or not findings.verdict):
        said.insert(0, "The model failed a check, so do not rely on what follows.")
    if findings.hints:
        lines += ["", *_wrapped(list(map(respell, findings.hints)))]
    return [*lines, "", *_wrapped([*said, *verdict])]


def _opening(findings: Findings, advise: Callable[[str], str]) -> list[str]:
    doubts = [*findings.doubts[:1], *map(advise, findings.doubts[1:])]
    if (verdict := findings.verdict) is None:
        return [*_wrapped(doubts), ""] if doubts else []
    if not doubts and findings.checks is not None and not findings.checks.passed:
        doubts = ["A check of the model failed, for forecasts only: see the end."]
    call, reasons = findings.answer[: 1 + verdict.is_sound], findings.answer[1 + verdict.is_sound :]
    lines = _wrapped([*findings.alerts, *call, *doubts])
    arms = decision.overall(verdict)
    lines += ["", *table_text(arms, arms.notes), "", *_wrapped(reasons)]
    for title, table in decision.details(verdict):
        lines += ["", f"{title}:", *table_text(table, table.notes)]
    return [*lines, ""]


def plan_text(size: int, plan: Mapping[str, Any]) -> list[str]:
    kind = family_named(plan["family"]).size
    unit = "trials" if kind.caps else "units of exposure" if kind.scales else "measurements"
    power, probability = (format_width(plan[name]) for name in ("power", "probability"))
    return _wrapped(
        [
            f"Each arm needs {size:,} {unit}.",
            f"If the change is real, there is then a chance of {power} that the right arm wins "
            f"with probability {probability} or more. Decide once, at that size: stopping at the "
            f"first winner makes false winners more likely.",
        ]
    )


def forecast_text(findings: Findings) -> list[str]:
    heading = _wrapped([findings.description, *tables.remarks(findings)])
    return [*heading, *_asked_tables(findings), "", *_wrapped(findings.outlook)]


def table_text(table: Table, notes: Iterable[str] = (), most: int = MOST_ROWS) -> list[str]:
    """Text is set left and numbers right. The middle of a long table is left out."""
    shown = tables.shown(table, most)
    columns = []
    for name, cells, is_text in zip(shown.names, zip(*shown.rows), shown.is_text):  # noqa: B905
        texts = [visible(text) for text in (name, *cells)]
        width = max(map(len, texts))
        columns.append([text.ljust(width) if is_text else text.rjust(width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if shown.left_out:
        lines.insert(1 + shown.gap, f"... {shown.left_out:,} more rows (see --output and --json)")
    return [*lines, *_wrapped(respell(text) for text in notes)]


def as_json(findings: Findings, advise: Callable[[str], str] = respell) -> list[str]:
    fit, audit, checks = findings.fit, findings.fit.audit, findings.checks
    fields: dict[str, Any] = {
        "method": fit.method,
        "model": findings.description,
        "priors": dict(findings.priors),
        "references": references(fit.structure),
        "seed": fit.seed,
        "summary": findings.summary,
        "audit": audit and _audit_fields(audit),
        "notes": [respell(text) for text in findings.notes],
    }
    asked = {
        "per": findings.asked.per,
        "predictions": findings.predictions,
        "averages": findings.averages,
        "probabilities": findings.probabilities,
        "derived": findings.derived_summary,
        "bayes_factors": findings.bayes_factors,
        "decisions": findings.decisions,
        "verdict": findings.verdict and _verdict_fields(findings.verdict),
        "league": findings.league,
        "outliers": findings.outliers,
        "studies": findings.studies,
    }
    fields |= {name: value for name, value in asked.items() if value is not None}
    if checks is not None:
        fields["checks"] = pd.DataFrame(checks).assign(advice=checks["advice"].map(advise))
    return [dumps(fields)]


def _verdict_fields(verdict: Verdict) -> dict[str, Any]:
    fields: dict[str, Any] = {"headline": verdict.headline(), "choice": verdict.choice}
    if split := verdict.decision.split:
        fields["split"] = {
            "passed": split.passed,
            "p_value": split.p_value,
            "text": split.sentence(),
        }
    return fields


def _audit_fields(audit: Audit) -> dict[str, Any]:
    density = audit.density
    return {
        "passed": audit.passed,
        "compared": audit.compared,
        "comparisons": audit.comparisons,
        **vars(audit),
        "density": density and {"passed": density.passed, **vars(density)},
    }


def dumps(value: object) -> str:
    """Valid JSON on one line: tables are lists of rows, and inf and NaN are null.

    >>> dumps({"summary": pd.DataFrame({"mean": [0.1 + 0.2, np.inf]})})
    '{"summary": [{"mean": 0.30000000000000004}, {"mean": null}]}'
    """
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    is_null = value is pd.NA or (isinstance(value, float) and not isfinite(value))
    return None if is_null else value


def _asked_tables(findings: Findings) -> list[str]:
    lines = []
    for title, table in tables.forecasts(findings):
        notes = tables.unshared_notes(table, findings) if table is findings.averages else ()
        lines += ["", f"{title}:", *table_text(table, notes)]
    return lines


def _wrapped(paragraphs: Iterable[str], indent: str = "") -> list[str]:
    """Wrapped for a person; whole lines for a pipe, where a phrase may be searched for."""
    lines = [visible(text) for text in paragraphs if text]
    if sys.stdout is None or not sys.stdout.isatty():
        return lines
    wrapper = textwrap.TextWrapper(
        max(40, min(shutil.get_terminal_size().columns, 100)),
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
    return [part for line in lines for part in wrapper.wrap(line)]
