"""Rows whose predictor lies so far from the rest that they decide a slope alone."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.calls import AddedColumn, Advice, Call, code
from plainbayes.answers.checks.columns import holds_numbers
from plainbayes.answers.checks.order import a_few
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.data.labels import listed
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

GAP = 3  # between far rows and the rest, in ranges of the rest
FAR_SHARE = 0.1
DECIDING = 0.7  # their leverage, of the 1 that a slope has to share out
DILUTING = 0.1  # enough for rows with a plain code, which say nothing of the slope
DISAGREEING = 3.3  # a t statistic that 1 right model in 1,000 reaches
FEWEST_VALUES = 5
_NO_MODEL = (
    "No model can tell whether these rows are right. Check their {column}; and if it is right, fit "
    "with and without them, or use its logarithm."
)


def is_code(value: float, others: Array) -> bool:
    """
    >>> is_code(999, np.arange(20, 80)), is_code(-99, np.arange(9)), is_code(99, np.arange(90))
    (True, True, False)
    """
    if not len(others) or not re.fullmatch(r"-?9+[89]|-9", f"{value:.15g}"):
        return False
    return bool(np.abs(others - value).min() > np.ptp(others) / 2)


def as_missing(structure: Structure, codes: Mapping[str, float]) -> Advice:
    """The same model, without the rows in which these columns have these values."""

    def blanked(name: str, value: float) -> AddedColumn:
        text = f"data[{code(name)}].mask(data[{code(name)}] == {value:g})"
        return AddedColumn(name, text, name, lambda x: (y := pd.to_numeric(x)).mask(y == value))

    named = listed([f"{value:g} in {name}" for name, value in codes.items()])
    words = f"{named} {'look' if len(codes) > 1 else 'looks'} like a code for a missing value."
    call = replace(Call.of(structure), columns=tuple(blanked(*one) for one in codes.items()))
    if call.computed and structure.response.outcome in codes:
        return Advice(f"{words} Correct those rows, or leave them out.")
    return Advice(f"{words} If so, leave out those rows", call.changed(drop_missing=True))


def influence(
    structure: Structure, baseline: Baseline, sample: Sample, data: Refit
) -> tuple[float, str, Advice] | str:
    """The far rows' leverage, a sentence, and advice if they fail; or why it cannot apply.

    They fail if their value looks like a code, or if they are off the line of the other rows.
    """
    names = [name for name in sample.numbers if holds_numbers(sample.frame[name])]
    if not names or not baseline.columns.size:
        return "The model has no numeric predictor."
    detail = f"No few rows lie far enough out along {a_few(names)} to decide alone."
    found, codes = [(False, False, 0.0, "", detail)], {}
    for name in names:
        values = sample.frame[name].to_numpy(float)[baseline.rows]
        coded = _coded(values)
        far = coded | _far(values)
        leverage = float(baseline.leverage[far].sum())
        if leverage < (DILUTING if coded.any() else DECIDING):
            continue
        rows = [str(row) for row in sample.frame.index[np.sort(baseline.rows[far])].unique()]
        value = values[far][np.abs(values[far] - np.median(values[~far])).argmax()]
        say = ", which have little say in its slope" if leverage >= DECIDING else ""
        detail = (
            f"{name} reaches {value:.6g} in row{'s' * (len(rows) > 1)} {a_few(rows)}, far from "
            f"the other rows{say}."
        )
        if is_code(value, values[~far]):
            codes[name] = float(value)
        found.append((name in codes, _disagree(baseline, data, far), leverage, name, detail))
    _, disagree, leverage, name, detail = max(found)
    if codes:
        return leverage, detail, as_missing(structure, codes)
    return leverage, detail, Advice(_NO_MODEL.format(column=name) if disagree else "")


def _coded(values: Array) -> Array:
    """The rows, however many, with a code that is far above the rest or is alone in its sign."""
    distinct = np.unique(values)
    for end, rest in ((distinct[-1], distinct[:-1]), (distinct[0], distinct[1:])):
        if len(rest) < FEWEST_VALUES or not is_code(end, rest):
            continue
        if end < 0 <= rest.min() or np.abs(rest - end).min() > GAP * np.ptp(rest):
            return values == end
    return np.zeros(len(values), bool)


def _far(values: Array) -> Array:
    """The rows past a wide gap, at either end."""
    ordered, most = np.sort(values), max(1, int(FAR_SHARE * len(values)))
    far = np.zeros(len(values), bool)
    if len(np.unique(ordered[most:-most])) < FEWEST_VALUES:
        return far
    for sign, rising in ((1, ordered), (-1, -ordered[::-1])):
        lasts = rising[-most - 1 : -1]
        if (wide := np.diff(rising[-most - 1 :]) > GAP * (lasts - rising[most])).any():
            far |= sign * values > lasts[wide.argmax()]
    return far


def _disagree(baseline: Baseline, data: Refit, far: Array) -> bool:
    apart = baseline.weights * far
    apart, residuals = apart - baseline.fitted(apart), data.residuals.mean(axis=0)
    score = divide(residuals @ apart, np.linalg.norm(apart))
    variance = (residuals @ residuals - score**2) / max(baseline.freedom - 1, 1)
    return bool(score**2 > DISAGREEING**2 * variance)
