"""Times, counted in the steps of a series."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from plainbayes.data.dates import in_days, on_clock, zone_of
from plainbayes.maths.arrays import Array

DIGITS = 5  # times that agree to this many decimals of a step are one time
_LENGTHS: dict[str, list[tuple[float, str]]] = {
    "months": [(12, "year"), (1, "month")],
    "days": [
        (7, "week"),
        (1, "day"),
        (1 / 24, "hour"),
        (1 / 1440, "minute"),
        (1 / 86400, "second"),
    ],
}


@dataclass(frozen=True)
class Clock:
    """A time's position is (time − origin) / step.

    `unit` is "" for numbers. Dates count in "months" or "month ends" if they keep to one day of the
    month, and otherwise in "days" on the clock of `zone`.
    """

    unit: str = ""
    zone: str = ""
    origin: float = 0.0
    step: float = 1.0

    @classmethod
    def reading(cls, dates: pd.Series) -> Self:
        """Within a day, times are read in UTC, where no hour comes twice."""
        clock = on_clock(dates, zone_of(dates)).dt
        if clock.time.nunique() > 1:
            return cls("days", "UTC")
        if clock.is_month_end.all():
            return cls("month ends", zone_of(dates))
        return cls("months" if clock.day.nunique() == 1 else "days", zone_of(dates))

    def times(self, dates: pd.Series) -> Array:
        if self.unit == "days":
            return in_days(dates, self.zone)
        clock = (on_clock(dates, self.zone) + pd.Timedelta(days=int(self.unit == "month ends"))).dt
        return (12 * clock.year + clock.month + (clock.day - 1) / 31).to_numpy(float)

    def positions(self, times: Array) -> Array:
        """Those that only rounding keeps off a whole step are put on it."""
        found = (times - self.origin) / self.step
        return (
            np.where(np.abs(found - found.round()) < 1e-4, found.round(), found.round(DIGITS)) + 0
        )

    @property
    def length(self) -> str:
        """One step, in words.

        >>> Clock("days", step=14).length, Clock("months").length, Clock(step=0.25).length
        ('2 weeks', '1 month', '0.25')
        """
        if not self.unit:
            return f"{self.step:.4g}"
        lengths = _LENGTHS["days" if self.unit == "days" else "months"]
        whole = (one for one in lengths[:1] if round(self.step / one[0], 4) % 1 == 0)
        within = (one for one in lengths[1:] if self.step > 0.9999 * one[0])
        size, name = next(whole, None) or next(within, lengths[-1])
        count = f"{self.step / size:.4g}"
        return f"1 {name}" if count == "1" else f"{count} {name}s"


def usual_step(gaps: Array) -> float:
    """The least gap, if the others are whole numbers of it and it is not rare; else the median."""
    gaps = gaps[gaps > 1e-9 * gaps.max()]
    counts = np.round(gaps / gaps.min())
    step = gaps.sum() / counts.sum()
    on_grid = np.abs(gaps / step - counts).max() < 1e-3 and (counts == 1).mean() > 0.05
    return float(f"{step if on_grid else np.median(gaps):.12g}")
