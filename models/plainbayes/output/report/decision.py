"""A decision as tables for a manager: counts and percentages, under plain headings."""

import numpy as np
import pandas as pd

from plainbayes.answers.groups import Groups
from plainbayes.data.censoring import Censoring
from plainbayes.maths.arrays import Array
from plainbayes.modelling.families.wrapper import Measured
from plainbayes.output.words.decisions import Verdict
from plainbayes.output.words.groups import ends_of
from plainbayes.output.words.numbers import PERCENT, Scale, chance
from plainbayes.quantity.digits import format_number, format_width, legible
from plainbayes.quantity.table import Table


class Written(Table):
    """Its numbers are already text. The first `labels` columns name the rows."""

    _metadata = ["notes", "labels"]  # noqa: RUF012
    labels = 1


def overall(verdict: Verdict) -> Table:
    """Each arm's counts, its estimate, and its chance of being the best."""
    decision, unit = verdict.decision, verdict.scale.unit
    notes = [f"In brackets is the range that has {format_width(decision.width)} probability."]
    if verdict.is_doubted:
        notes = ["The ranges, here and below, are from the model that failed. Do not rely on them."]
    notes += [f"Rates are{unit}."] if unit else []
    if verdict.advises and verdict.is_sound and verdict.scale.sign:
        notes.append("Losses are in percentage points.")
    return _written(verdict, {"": _arms(verdict, 0)}, [*notes, *decision.arms.notes])


def details(verdict: Verdict) -> list[tuple[str, Table]]:
    decision = verdict.decision
    names = decision.names if decision.arms.segments else [""]
    against = {name: _against(verdict, k) for k, name in enumerate(names)}
    unit = verdict.scale.of_differences.unit.strip()
    notes = [f"Differences are {'' if verdict.scale.unit else 'in '}{unit}."] if unit else []
    found = [(f"Against {verdict.name(decision.baseline)}", _written(verdict, against, notes))]
    if decision.arms.segments:
        each = {name: _arms(verdict, k) for k, name in enumerate(names) if k}
        found.insert(0, (f"For each {decision.arms.within}", _written(verdict, each, [])))
    return found


def _arms(verdict: Verdict, position: int) -> pd.DataFrame:
    decision, scale = verdict.decision, verdict.scale
    arms, part = decision.arms.overall, decision.parts[position]
    counts = _counts(arms, decision.arms.cells[position], scale)
    if arms.fit.structure.request.survey_weights:
        counts = [(f"{name} (weighted)", column) for name, column in counts]
    columns = [
        (arms.factor, part["group"]),
        *counts,
        ("estimate", [scale.briefly(ends_of(row)) for _, row in part.iterrows()]),
    ]
    if verdict.is_sound:
        columns.append((f"chance {decision.best}", part["p_best"].map(chance)))
    if verdict.advises and verdict.is_sound and not position:
        columns.append(("expected loss", [verdict.loss(row) for _, row in part.iterrows()]))
    return _frame(columns)


def _counts(arms: Groups, behind: Array, scale: Scale) -> list[tuple[str, list[str]]]:
    """What was observed, with no model."""
    structure = arms.fit.structure
    cells, response = structure.cells, structure.response
    rows = ("rows", list(map(_count, arms.total(behind * cells.count))))
    if cells.limits is not None:  # limits have no average
        low, high, _, ceiling = cells.limits.T
        is_time = (
            structure.family.support.is_time or (structure.request.censoring or Censoring()).event
        )
        name, chosen = ("events", high < ceiling) if is_time else ("censored", low < high)
        counted = (name, list(map(_count, arms.total(behind * cells.count * chosen))))
        return [rows, counted] if is_time or chosen.any() else [rows]
    if structure.family.levels or isinstance(structure.family, Measured):
        return [rows]
    weight, total = (
        arms.total(behind * cells.weight),
        arms.total(behind * cells.weight * cells.mean),
    )
    raw = [scale.factor * x / n if n else None for x, n in zip(total, weight, strict=True)]
    observed = [
        "" if x is None else legible(format_number(x, 3 if scale.sign else 4)) + scale.sign
        for x in raw
    ]
    if not structure.family.size.scales:
        return [rows, ("observed mean", observed)]
    return [
        ((response.size or "rows").removesuffix(" (given)"), list(map(_count, weight))),
        (response.outcome, list(map(_count, total))),
        ("observed", observed),
    ]


def _against(verdict: Verdict, position: int) -> pd.DataFrame:
    decision, gap = verdict.decision, verdict.scale.of_differences
    part = decision.parts[position].drop(index=decision.baseline)
    rows = [row for _, row in part.iterrows()]
    columns = [
        (decision.arms.overall.factor, part["group"]),
        ("difference", [gap.briefly(ends_of(row, "difference")) for row in rows]),
    ]
    if verdict.has_lift:
        columns.append(("lift", [PERCENT.briefly(ends_of(row, "lift")) for row in rows]))
    if verdict.is_sound:
        by = " by the margin" if decision.margin.size else ""
        columns.append((f"chance {verdict.goal}{by}", part["p_better"].map(chance)))
    return _frame(columns)


def _frame(columns: list[tuple[str, object]]) -> pd.DataFrame:
    """A column of the user's may have one of our names."""
    named: dict[str, object] = {}
    for name, values in columns:
        named[name + " " * (name in named)] = np.asarray(values)
    return pd.DataFrame(named)


def _written(verdict: Verdict, parts: dict[str, pd.DataFrame], notes: list[str]) -> Table:
    table = Written(pd.concat(parts.values(), ignore_index=True), notes=notes)
    if within := verdict.decision.arms.within if any(parts) else "":
        names = [name for name, part in parts.items() for _ in range(len(part))]
        table.insert(0, within + " " * (within in table), names)
        table.labels = 2
    return table


def _count(x: float) -> str:
    return f"{x:,.0f}" if x >= 1000 or abs(x - round(x)) < 1e-6 else format_number(x)
