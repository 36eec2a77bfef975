"""A note for forecasts far outside the data, where nothing can check the model."""

import pandas as pd

from plainbayes.data.dates import as_dates, holds_dates, in_years
from plainbayes.maths.arrays import Array
from plainbayes.modelling.structure import Structure

FAR = 0.5  # as a share of the range that was fitted


def extrapolation_notes(structure: Structure, frame: pd.DataFrame) -> list[str]:
    used = (one for design in structure.designs for one in design.predictors if not one.levels)
    names = dict.fromkeys(name for one in used for name in one.expression.variables)
    far = []
    for name in names:
        if name in frame and (fitted := _numbers(structure.cells.keys[name])) is not None:
            low, high, asked = fitted.min(), fitted.max(), _numbers(frame[name])
            if (
                asked is not None
                and (abs(asked - (low + high) / 2) > (0.5 + FAR) * (high - low)).any()
            ):
                far.append(name)
    if not far:
        return []
    return [
        f"This is an extrapolation far outside the fitted values of {' and '.join(far)}. It rests "
        f"on the model's form, which the data cannot check there."
    ]


def _numbers(column: pd.Series) -> Array | None:
    if column.dtype.kind in "iuf":
        return column.to_numpy(float)
    return in_years(as_dates(column)) if holds_dates(column) else None
