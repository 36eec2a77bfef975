"""Notice a frequency table whose rows were fitted as single cases."""

import re

import numpy as np
import pandas as pd

from plainbayes.answers.checks.calls import Advice, Call
from plainbayes.answers.checks.columns import holds_numbers
from plainbayes.answers.checks.table import FAIL, Finding
from plainbayes.modelling.structure import Structure

_COUNT = re.compile(r"freq|frequency|frequencies|counts?|n", re.IGNORECASE)


def frequencies(structure: Structure, frame: pd.DataFrame) -> Finding | None:
    """A failure if an unused column counts the cases in each cell of a table, and else None."""
    columns = structure.observations.columns
    if columns.weights or columns.size or columns.computed_from:
        return None
    for name in frame.columns.difference(columns.used):
        counts = frame[name].dropna()
        if not (_COUNT.fullmatch(name) and holds_numbers(counts) and counts.nunique() > 1):
            continue
        is_whole = ((counts >= 0) & (counts % 1 == 0)).all() and counts.max() > 1
        if is_whole and _are_cells(frame.drop(columns=name), columns.outcome):
            detail = (
                f"Each row is one combination of the other columns, and {name} seems to count its "
                f"cases: {counts.sum():,.0f} in all, where the fit has {len(frame):,}."
            )
            call = Call.of(structure).changed(weights=name)
            advice = Advice(f"Count each row {name} times", call)
            return Finding(FAIL, float(counts.sum()), np.nan, detail, advice)
    return None


def _are_cells(frame: pd.DataFrame, outcome: str) -> bool:
    """Whether the outcome is one of the columns that classify the rows, with a row for each cell.

    Means with their sample sizes are not: each has other columns of its own, or a value of its own.
    """
    others = frame.drop(columns=outcome)
    try:
        if frame.duplicated().any():
            return False
    except TypeError:  # a column of lists
        return False
    if others.columns.empty:
        return not holds_numbers(frame[outcome]) or bool((frame[outcome] % 1 == 0).all())
    most = len(frame) / 1.5
    return len(others.drop_duplicates()) <= most and frame[outcome].nunique() <= most
