"""Rows whose predictor lies so far from the rest that they decide a slope alone."""

import re

import numpy as np

from plainbayes.answers.checks.baseline import Baseline, divide
from plainbayes.answers.checks.columns import holds_numbers
from plainbayes.answers.checks.order import a_few
from plainbayes.answers.checks.replicates import Refit
from plainbayes.answers.checks.sample import Sample
from plainbayes.maths.arrays import Array

GAP = 3  # between far rows and the rest, in ranges of the rest
FAR_SHARE = 0.1
DECIDING = 0.7  # their leverage, of the 1 that a slope has to share out
DISAGREEING = 3.3  # a t statistic that 1 right model in 1,000 reaches
FEWEST_VALUES = 5
AS_MISSING = (
    "{value:g} in {column} looks like a code for a missing value. No model will do: correct it, or "
    "declare it with na_values= when the file is read, and use missing='drop' (--drop-missing)."
)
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


def influence(baseline: Baseline, sample: Sample, data: Refit) -> tuple[float, str, str] | str:
    """The far rows' leverage, a sentence, and advice if they fail; or why it cannot apply.

    They fail if their value looks like a code, or if they are off the line of the other rows.
    """
    names = [name for name in sample.numbers if holds_numbers(sample.frame[name])]
    if not names or not baseline.columns.size:
        return "The model has no numeric predictor."
    found = [(0.0, f"No few rows lie far enough out along {a_few(names)} to decide alone.", "")]
    for name in names:
        values = sample.frame[name].to_numpy(float)[baseline.rows]
        far = _far(values)
        if (leverage := float(baseline.leverage[far].sum())) < DECIDING:
            continue
        rows = [str(row) for row in sample.frame.index[np.sort(baseline.rows[far])].unique()]
        value = values[far][np.abs(values[far] - np.median(values)).argmax()]
        detail = (
            f"{name} reaches {value:.6g} in row{'s' * (len(rows) > 1)} {a_few(rows)}, far from "
            f"the other rows, which have little say in its slope."
        )
        if is_code(value, values[~far]):
            advice = AS_MISSING.format(value=value, column=name)
        else:
            advice = _NO_MODEL.format(column=name) if _disagree(baseline, data, far) else ""
        found.append((leverage, detail, advice))
    return max(found, key=lambda one: (bool(one[2]), one[0]))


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
