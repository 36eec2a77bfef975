"""Dates, whether they come as dates or as a file's text."""

import numpy as np
import pandas as pd

from plainbayes.errors import DataError
from plainbayes.maths.arrays import Array

_TIME = r"(?:[ T][0-9]{1,2}:[0-9]{2}.*)?"
_YEAR_FIRST = rf"[0-9]{{4}}[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}{_TIME}"
_YEAR_LAST = rf"[0-9]{{1,2}}(?:/[0-9]{{1,2}}/[0-9]{{2}}|[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}){_TIME}"
_ZONE = r"(:[0-9.]+) ?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)$"


def holds_dates(values: pd.Series) -> bool:
    """Whether they are dates, or text that is mostly written as 2022-03-31 is."""
    kind = pd.api.types.infer_dtype(values)
    return kind in ("date", "datetime", "datetime64", "period") or _mostly(values, _YEAR_FIRST)


def holds_local_dates(values: pd.Series) -> bool:
    """Whether they are mostly text such as 01/02/2022, which each country reads in its own way."""
    return _mostly(values, _YEAR_LAST)


def as_dates(values: pd.Series) -> pd.Series:
    """In UTC, with NaT for whatever is not a date or a date's text with the year first."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    elif values.dtype.kind != "M":
        text = values.astype(str)
        values = text.where(text.str.fullmatch(_YEAR_FIRST))
    return pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")


def in_years(dates: pd.Series) -> Array:
    """Years of 365.25 days, numbered as the calendar's are.

    >>> in_years(as_dates(pd.Series(["2022-07-02", "soon"]))).round(2)
    array([2022.5,    nan])
    """
    start = pd.Timestamp(0, unit="s", tz="UTC")
    return 1970 + (dates - start).dt.total_seconds().to_numpy(float) / (365.25 * 86400)


def in_calendar_years(values: pd.Series, zone: str) -> Array:
    """The year plus the share of it that has passed, so that a whole number is New Year's Day.

    Times that carry a zone are read on the clock of `zone`, or without one on their own clock.

    >>> in_calendar_years(pd.Series(["2020-01-01", "2020-07-02", "soon"]), "")
    array([2020. , 2020.5,    nan])
    """
    moments = on_clock(values, zone).to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    years = moments.astype("datetime64[Y]")
    start, end = years.astype(moments.dtype), (years + np.timedelta64(1, "Y")).astype(moments.dtype)
    return 1970 + years.astype(float) + (moments - start) / (end - start)


def in_days(values: pd.Series, zone: str) -> Array:
    """Days since 1970, on the clock that `on_clock` reads."""
    return (
        on_clock(values, zone) - pd.Timestamp(0, unit="s")
    ).dt.total_seconds().to_numpy() / 86400


def on_clock(values: pd.Series, zone: str) -> pd.Series:
    """Times without a zone: as the clock of `zone` shows them, or without one as their own does."""
    clock, zoned = _own_clock(values)
    if zone and zoned.any():
        clock = as_dates(values).dt.tz_convert(zone).dt.tz_localize(None).where(zoned, clock)
    return clock


def as_dates_like(values: pd.Series, fitted: pd.Series) -> pd.Series:
    """Times that can join a fitted column. Those without a zone are read on its clock.

    NaT stands for what is not a date, and for a time that the clock skips or shows twice.
    """
    clock, zoned = _own_clock(values)
    if (zone := fitted.dt.tz) is None:
        return clock
    local = clock.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    return as_dates(values).dt.tz_convert(zone).where(zoned, local)


def _own_clock(values: pd.Series) -> tuple[pd.Series, Array]:
    """The times as they were written, and which of them had a zone."""
    if values.dtype.kind == "M":
        return values.dt.tz_localize(None), np.full(len(values), is_zoned(values))
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp(), np.zeros(len(values), bool)
    text = values.astype(str)
    bare = text.str.replace(_ZONE, r"\1", regex=True)
    return as_dates(bare).dt.tz_localize(None), (bare != text).to_numpy(bool)


def is_zoned(values: pd.Series) -> bool:
    """Whether the column's type is that of times with a zone."""
    return values.dtype.kind == "M" and values.dt.tz is not None


def zone_of(values: pd.Series) -> str:
    """The name of a column's time zone. Empty if it has none, or one without a name."""
    name = str(values.dt.tz) if is_zoned(values) else ""
    return name if is_zone(name) else ""


def is_zone(name: str) -> bool:
    try:
        pd.Timestamp(0, tz=name or None)
    except (KeyError, ValueError, OSError):
        return False
    return True


def read_periods(text: pd.Series) -> pd.Series | None:
    """Quarters such as Q1 2023, months such as Apr-23, or local dates that leave no doubt.

    >>> read_periods(pd.Series(["31/03/2022", "01/04/2022"])).dt.month.tolist()
    [3, 4]
    >>> read_periods(pd.Series(["01/02/2022", "01/03/2022"])) is None
    True
    """
    if text.str.fullmatch("[Qq][1-4][-/ ]?[0-9]{4}").all():
        return as_dates(pd.Series(pd.PeriodIndex(text.str[-4:] + "Q" + text.str[1], freq="Q")))
    if (months := _read_months(text)) is not None:
        return months
    slashed = text.str.replace("[-.]", "/", regex=True)
    orders = ("%d/%m/%Y", "%m/%d/%Y")
    readings = [pd.to_datetime(slashed, format=one, utc=True, errors="coerce") for one in orders]
    whole = [dates for dates in readings if dates.notna().all()]
    return whole[0] if whole and whole[0].equals(whole[-1]) else None


def _read_months(text: pd.Series) -> pd.Series | None:
    """Apr-23 could be a day. It is a month if some number is no day, or if the months run on."""
    parts = text.str.extract("^([A-Za-z]{3,9})[-/ ]([0-9]{2}|[0-9]{4})$")
    if parts.isna().any(axis=None):
        return None
    form = "%b %y" if len(parts[1].iloc[0]) == 2 else "%b %Y"
    months = pd.to_datetime(
        parts[0].str[:3] + " " + parts[1], format=form, utc=True, errors="coerce"
    )
    if months.isna().any():
        return None
    numbers, steps = parts[1].astype(int), months.sort_values().diff().dt.days
    run_on = numbers.nunique() < 28 and not (steps > 92).any()
    if run_on or not numbers.between(1, 31).all():
        return months
    raise DataError(
        f"{text.iloc[0]!r} could be a month and a year, or a month and a day, and the other labels "
        f"do not settle it. Write them as 2023-04 or 2023-04-30 is."
    )


def _mostly(values: pd.Series, pattern: str) -> bool:
    if pd.api.types.infer_dtype(values) != "string":
        return False
    return bool(values.drop_duplicates().str.fullmatch(pattern).mean() > 0.5)
