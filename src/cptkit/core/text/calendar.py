"""Times that are written in short: as a count, as packed digits, or by a clock that starts again."""

from typing import Any

import pandas as pd

from cptkit.core.text.cells import column_kind, filled
from cptkit.core.text.dates import DURATION, Refuse, matches, to_dates, to_durations, turns
from cptkit.core.text.numbers import WHOLE_NUMBER, NumberParser

_SPLIT_YEAR = r"^(?P<first>[12][0-9]{3})[-/–](?P<second>[0-9]{2}|[0-9]{4})$"
_EPOCH_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def to_times(column: pd.Series, refuse: Refuse) -> pd.Series | None:
    """Filled cells as dates, durations or whole numbers, or None if they are mere labels, as versions are."""
    kind, text = column_kind(column), filled(column)
    if kind == "date":
        years = split_years(text)
        return to_dates(text, refuse, []) if years is None else years.astype(int)
    if kind == "duration":
        return past_midnight(to_durations(refuse(text, ~matches(text, DURATION), "is not a time")), [])
    if kind == "number" and matches(text, WHOLE_NUMBER).all():
        return packed_dates(NumberParser().parse(text, text.iloc[:0], refuse, []), weekly=False)
    return None


def past_midnight(clock: pd.Series, notes: list[str]) -> pd.Series:
    known = clock.dropna()
    if known.max() >= pd.Timedelta(days=1) or not (days := turns(known.dt.total_seconds(), 86_400)).any():
        return clock
    notes.append(f"The times in column {clock.name!r} pass midnight, and were counted on into the next day.")
    return (known + pd.to_timedelta(days - days.min(), unit="D")).reindex(clock.index).rename(clock.name)


def split_years(column: pd.Series) -> pd.Series | None:
    """The first years of 2011/12, 2012/13, ..., or None if the cells are anything else."""
    if not matches(filled(column.iloc[:10]), _SPLIT_YEAR).any():
        return None
    years = filled(column).str.extract(_SPLIT_YEAR).astype("float64[pyarrow]").astype(float)
    spans_two = (years["second"] - years["first"]) % 100 == 1
    return years["first"].reindex(column.index).rename(column.name) if spans_two.all() else None


def packed_dates(numbers: pd.Series, weekly: bool) -> pd.Series:
    """Dates from 20240131 or 202401, which as numbers would leap at each new year. Other numbers are kept."""
    low, high = numbers.min(), numbers.max()
    if low >= 10_000_101 and high <= 29_991_231:
        dates = pd.to_datetime(numbers.map("{:.10g}".format), format="%Y%m%d", errors="coerce")
    elif low >= 170_001 and high <= 219_953:
        dates = period_starts(numbers // 100, numbers % 100, weekly)
    else:
        return numbers
    return dates.rename(numbers.name) if dates.count() == numbers.count() else numbers


def counted_dates(numbers: pd.Series, serial: bool, notes: list[str]) -> pd.Series:
    """Dates from Unix time or a spreadsheet's `serial` day count. Other numbers are kept."""
    low, high, name = numbers.min(), numbers.max(), numbers.name
    if serial and low >= 10_000 and high <= 80_000:
        notes.append(f"Read column {name!r} as a spreadsheet's count of days since 1900.")
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
    for unit, scale in _EPOCH_UNITS.items():
        if low >= 5e8 * scale and high <= 4e9 * scale:
            notes.append(f"Read column {name!r} as Unix time, in {unit}.")
            return pd.to_datetime(numbers, unit=unit, utc=True)
    return numbers


def period_starts(years: pd.Series, parts: pd.Series, weekly: bool) -> pd.Series:
    """The first days of months, or the Mondays of ISO weeks."""
    text = years.map("{:g} ".format) + parts.map("{:g} 1".format)
    return pd.to_datetime(text, format="%G %V %u" if weekly else "%Y %m %d", errors="coerce")


def in_zone(times: pd.Series, zone: str, shared: bool, latest: Any = pd.NaT) -> pd.Series:
    """Times in a zone, oldest first, with NaT for one that its clocks skipped.

    Where the clocks go back, a time that has passed already is in the second of the two like hours, unless
    rows may be `shared` by one time and this follows its like. `latest` is the latest time before these.
    """
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    again = times <= times.cummax().ffill().shift()
    if pd.notna(latest):
        again |= times <= latest
    if shared:
        again = again.groupby((times != times.shift()).cumsum()).transform("first")
    return times.dt.tz_localize(zone, ambiguous=~again.to_numpy(bool), nonexistent="NaT")
