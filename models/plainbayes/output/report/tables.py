"""Findings as tables for people: titled, rounded, and cut where they are long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plainbayes.answers.closed_forms import closed_forms
from plainbayes.answers.effects import ENDS
from plainbayes.answers.survival import mean_is_unseen
from plainbayes.data.categories import scores_of
from plainbayes.data.labels import listed
from plainbayes.modelling.description import reference_note
from plainbayes.modelling.structure import Structure
from plainbayes.output.report import decision
from plainbayes.output.report.findings import Findings
from plainbayes.output.words.numbers import amount, cell
from plainbayes.output.words.steps import slope_steps
from plainbayes.output.words.units import is_rate, per_phrase
from plainbayes.quantity.digits import format_width
from plainbayes.quantity.table import Table

FEW_OUTLIERS = 5  # if more are outside the limits of chance, the wider limits choose among them
PERCENTS = ["percent_change", "percent_lower", "percent_upper"]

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
    labels = table.labels if isinstance(table, decision.Written) else len(table.columns)
    left_out, gap = len(table) - most if len(table) > most + 1 else 0, most - most // 2
    if left_out:
        table = table.iloc[np.r_[:gap, -(most // 2) : 0]]
    with pd.option_context("display.max_rows", None):
        texts = table.to_cells()[0]
    is_text = [k < labels and table[x].dtype.kind not in "iuf" for k, x in enumerate(texts)]
    return Shown([str(name) for name in texts], texts.to_numpy().tolist(), is_text, gap, left_out)


def for_a_page(table: Table) -> Table:
    """An interval's `width` is its probability, and is called so."""
    if "width" not in table or "probability" in table:
        return table
    return table.assign(width=table["width"].map(format_width)).rename(
        columns={"width": "probability"}
    )


def unshared_notes(table: Table, findings: Findings) -> list[str]:
    """A table's notes, without those that are shown once for the whole fit."""
    shared = {*findings.notes, *remarks(findings), *findings.answer, *findings.hints}
    return [note for note in table.notes if note not in shared]


def remarks(findings: Findings) -> list[str]:
    """What a reader needs to read the tables aright."""
    found = [*closed_forms(findings.fit), *reference_note(findings.fit.structure)]
    found += _of_means(findings.fit.structure)
    if per := findings.asked.per:
        found.append(f"Rates in the tables are {per_phrase(findings.fit.structure, per)}.")
    return found


def of_scales(findings: Findings) -> list[str]:
    """Which rows of the estimates are proportions or rates, and which are not."""
    structure, per = findings.fit.structure, findings.asked.per
    family, found = structure.family, []
    names = [one.name for one in findings.fit.shown if is_rate(structure, one.name)]
    if names and family.size.caps and not per:
        found.append(f"Shown as proportions, where 0.25 is 25%: {listed(names)}.")
    elif names and family.size.scales:
        found.append(f"Shown as rates {per_phrase(structure, per or 1)}: {listed(names)}.")
    for one in structure.regressions.values():
        if not one.link.is_linear:
            found.append(
                f"The coefficients of {one.argument.name} are on the {one.link.name} scale, and "
                f"are not rates or percentages."
            )
    return found


def _of_means(structure: Structure) -> list[str]:
    """What the variable that is called the mean stands for, where that is not plain."""
    family = structure.family
    if structure.reports_mean and family.levels:
        scores = zip(family.levels, map(cell, scores_of(family.levels)), strict=True)
        counted = [f"{level} as {score}" for level, score in scores if level != score]
        return [f"The mean counts {listed(counted)}."] if counted else []
    if mean_is_unseen(structure):
        return ["The mean in the estimates rests on a tail that the data do not show."]
    return []


def estimates(findings: Findings) -> Table:
    """The summary. Where another table lists the groups, their rows here would only repeat it."""
    singles = [one.name for one in findings.fit.shown if not one.labels]
    is_listed = findings.studies is not None or (
        findings.league is not None and len(findings.league) > 12
    )
    if not singles or not is_listed:
        return findings.summary
    return findings.summary_of(singles)


def comparisons(findings: Findings) -> Titled:
    found: Titled = decision.details(findings.verdict) if findings.verdict else []
    measures = {regression.measure for regression in findings.fit.structure.regressions.values()}
    if findings.effects is not None and measures != {"difference"}:
        found.append(("Effects", in_usual_steps(findings, findings.effects)))
    if findings.studies is not None:
        found.append(("Studies", findings.studies))
    return [*found, *_of_league(findings)]


@np.errstate(over="ignore")
def in_usual_steps(findings: Findings, effects: Table) -> Table:
    """Each slope for the step that its sentence takes, where a ratio of 1.0000005 says nothing."""
    table = effects.copy()
    for variable, step in slope_steps(findings.fit.structure).items():
        rows = table["variable"] == variable
        if step == 1 or not rows.any():
            continue
        ends = step * findings.fit[variable].summary(findings.asked.widths)[ENDS].to_numpy()
        if table["measure"][rows].iloc[0].endswith("ratio"):
            table.loc[rows, PERCENTS], ends = 100 * np.expm1(ends), np.exp(ends)
        table.loc[rows, ENDS] = ends
        table.loc[rows, "variable"] = f"{variable} (per {amount(step)})"
        table.notes = (*effects.notes, 'A row marked "per" is for that many units more.')
    return table


def _of_league(findings: Findings) -> Titled:
    """Narrow tables. Without predictors, observed against expected would only repeat `raw`."""
    league, outliers, structure = findings.league, findings.outliers, findings.fit.structure
    if league is None:
        return []
    against = league.filter(regex="^(group|observed|expected|ratio)")
    found = [(f"Groups ranked, {findings.best} first", league.drop(columns=against.columns[1:]))]
    has_predictors = structure.has_predictors
    if structure.family.size.scales and has_predictors and "expected" in against:
        against.notes = ("Expected is what a group's own rows would give if groups were alike.",)
        found.append(("Observed against expected", against))
    if outliers is None:
        return found
    outside = outliers[outliers["verdict"] != "within"]
    if len(outside) > FEW_OUTLIERS:
        outside = outside[outside["verdict"].str.startswith("very")]
    if len(outside):
        found.append(("Outliers", outside))
    return found


def forecasts(findings: Findings) -> Titled:
    found: Titled = []
    if (predictions := findings.predictions) is not None:
        table = findings.beside_their_rows(predictions)
        inputs = {name: table[name].map(cell) for name in table if name not in predictions}
        title = "Forecast" if findings.asked.versus is None else "Contrast"
        found.append((title, table.assign(**inputs)))
    if findings.averages is not None:
        found.append(("Average effect" if findings.asked.effect else "Average", findings.averages))
    if findings.derived_summary is not None:
        found.append(("Derived", findings.derived_summary))
    if findings.bayes_factors is not None:
        found.append(("Bayes factor", findings.bayes_factors))
    if findings.probabilities is not None:
        found.append(("Probability", findings.probabilities))
    return found
