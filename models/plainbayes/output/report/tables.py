"""Findings as tables for people: titled, rounded, and cut where they are long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.answers.closed_forms import closed_forms
from plainbayes.modelling.description import reference_note
from plainbayes.output.report.findings import Findings
from plainbayes.output.words.numbers import cell
from plainbayes.output.words.units import per_phrase
from plainbayes.quantity.table import Table

type Titled = list[tuple[str, Table]]


@dataclass(frozen=True)
class Shown:
    """Cells as text. `left_out` rows belong after the first `gap`."""

    names: list[str]
    rows: list[list[str]]
    is_text: list[bool]
    gap: int
    left_out: int


def shown(table: Table, most: int) -> Shown:
    """Both ends of a table, as the table itself would show them.

    >>> shown(Table({"group": list("abcde")}), 2)
    Shown(names=['group'], rows=[['a'], ['e']], is_text=[True], gap=1, left_out=3)
    """
    left_out, gap = len(table) - most if len(table) > most + 1 else 0, most - most // 2
    if left_out:
        table = table.iloc[np.r_[:gap, -(most // 2) : 0]]
    with pd.option_context("display.max_rows", None):
        texts = table.to_cells()[0]
    is_text = [table[name].dtype.kind not in "iuf" for name in texts]
    return Shown([str(name) for name in texts], texts.to_numpy().tolist(), is_text, gap, left_out)


def unshared_notes(table: Table, findings: Findings) -> list[str]:
    """A table's notes, without those that are shown once for the whole fit."""
    shared = {*findings.notes, *remarks(findings), *findings.answer, *findings.hints}
    return [note for note in table.notes if note not in shared]


def remarks(findings: Findings) -> list[str]:
    """What a reader needs to read the tables aright."""
    found = [*closed_forms(findings.fit), *reference_note(findings.fit.structure)]
    if per := findings.asked.per:
        found.append(f"Rates in the tables are {per_phrase(findings.fit.structure, per)}.")
    return found


def estimates(findings: Findings) -> Table:
    """The summary. Where a league lists many groups, their rows here would only repeat it."""
    singles = [one.name for one in findings.fit.posterior.variables if not one.labels]
    if findings.league is None or not singles or len(findings.league) <= 12:
        return findings.summary
    return findings.summary_of(singles)


def comparisons(findings: Findings) -> Titled:
    found: Titled = []
    measures = {regression.measure for regression in findings.fit.structure.regressions.values()}
    if findings.effects is not None and measures != {"difference"}:
        found.append(("Effects", findings.effects))
    if (decisions := findings.decisions) is not None:
        against = decisions.filter(regex="^(group|difference|lift|p_better)")
        against = against[decisions["p_better"].notna()].dropna(axis="columns", how="all")
        alone = decisions.filter(regex="^(group|estimate|lower|upper|p_best|expected_loss)")
        alone.notes = ()
        found += [("Groups compared", alone), ("Against the baseline", against)]
    if findings.league is not None:
        found.append((f"Groups ranked, {findings.best} first", findings.league))
    return found


def forecasts(findings: Findings) -> Titled:
    found: Titled = []
    if (predictions := findings.predictions) is not None:
        table = findings.beside_their_rows(predictions)
        inputs = {name: table[name].map(cell) for name in table if name not in predictions}
        title = "Forecast" if findings.asked.versus is None else "Contrast"
        found.append((title, table.assign(**inputs)))
    if findings.derived_summary is not None:
        found.append(("Derived", findings.derived_summary))
    if findings.bayes_factors is not None:
        found.append(("Bayes factor", findings.bayes_factors))
    if findings.probabilities is not None:
        found.append(("Probability", findings.probabilities))
    return found
