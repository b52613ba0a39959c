"""Finding the column that tells the time, and putting the rows in its order."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cptkit.core.display import counted
from cptkit.reading.cells import CLOCK, filled, matches
from cptkit.reading.dates import (
    counted_dates,
    month_starts,
    packed_dates,
    split_years,
    to_dates,
    turns,
    week_starts,
)
from cptkit.reading.numbers import to_numbers
from cptkit.reading.table import MERGERS, TEXT, Options, ReadError, Table, listed, plain_name, quoted

_DATE_NAME = r"date|datum|fecha|day"
_YEAR_NAME = r"year|yr|jahr|année|annee|año|ano|anno"
_CALENDAR_NAME = rf"date|datum|fecha|datetime|timestamp|{_YEAR_NAME}"
_CLOCK_NAME = r"(time|t|ts|epoch|unix(time)?|elapsed|second|minute|hour|day|week|month|quarter|period)s?"
_DATE_PART_NAME = r"quarter|month|week|day|weekday|dayofweek|hour|minute"
_WEEK_NAME = r"(year|iso|calendar)?(week|wk)(no\.?|number)?|kw|yyyyww"
_QUARTER_NAME = r"quarter|qtr|quartal"
_COUNTER_NAME = r"column1|unnamed:0|index|idx|i|id|row|record|no\.?|#|step|obs|observation|sample|position"
_RUN_NAME = r"(run|repeat|repetition|rep|replicate|trial|iteration|attempt|round)(no\.?|number|id|index)?"
# So many values in order are no accident.
_SURE_STEPS = 9
_NAME_THE_ZONE = "the clocks went back then, name their zone, as in --timezone=Europe/Berlin"


def is_named(name: str, pattern: str) -> bool:
    """Whether a name, without any unit in brackets, fits the pattern."""
    return bool(re.fullmatch(pattern, plain_name(re.sub(r"[(\[].*", "", name))))


def counts_rows(name: str) -> bool:
    """Whether a name is that of a date, or of a row's or a run's number.

    A "time" may be what was measured.
    """
    return is_named(name, f"{_CALENDAR_NAME}|{_COUNTER_NAME}|{_RUN_NAME}") and plain_name(name) != "column1"


def names_time(name: str) -> bool:
    """Whether a name alone suggests a time or a row number."""
    return plain_name(name) != "column1" and is_named(name, f"{_CALENDAR_NAME}|{_CLOCK_NAME}|{_COUNTER_NAME}")


def time_like(table: Table, kinds: Mapping[str, str], options: Options) -> list[str]:
    """The numeric columns that are years, clocks or row numbers rather than data, the best first."""
    numeric = [name for name, kind in kinds.items() if kind == "number"]
    dated = "date" in kinds.values()
    found = [name for name in numeric if _tells_time(table, name, dated, options)]
    if len(found) == len(numeric) and not options.column:
        found = [name for name in found if is_named(name, _CALENDAR_NAME)]  # the rest are all the data
    return sorted(
        found, key=lambda name: (not is_named(name, _CALENDAR_NAME), not is_named(name, _CLOCK_NAME))
    )


def _tells_time(table: Table, name: str, dated: bool, options: Options) -> bool:
    """By the column's name, and by how its first values run."""
    clock, counter = is_named(name, _CLOCK_NAME), is_named(name, _COUNTER_NAME)
    if (
        is_named(name, _CALENDAR_NAME)
        or (dated and is_named(name, _DATE_PART_NAME))
        or (clock and options.by)
    ):
        return True
    first = name == table.cells.columns[0]
    if not (clock or counter or first):
        return False
    try:
        start = Table(table.cells[[name]].iloc[:1000], table.separator)
        steps = np.diff(to_numbers(start, name, options).dropna().to_numpy(float))
    except ReadError:
        return clock
    if not steps.any():
        return False
    if len(steps) > 1 and ((steps == 1).all() or (steps == -1).all()):
        return True
    if first and not dated and len(steps) >= _SURE_STEPS and ((steps > 0).all() or (steps < 0).all()):
        return True
    one_way = max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.9
    return bool(one_way and (clock or (counter and (np.abs(steps) == 1).mean() >= 0.5)))


def find_time(table: Table, kinds: Mapping[str, str], numeric: Sequence[str], options: Options) -> str | None:
    """The one date column, or else the best of the `numeric` ones that are like a time."""
    dated = [name for name, kind in kinds.items() if kind == "date"]
    if len(dated) > 1:
        raise ReadError(f"there are several date columns: {listed(dated)}. Choose one with --time.")
    if dated or numeric:
        return [*dated, *numeric][0]
    for name in (name for name, kind in kinds.items() if kind == "text"):
        if _holds_clock(table.cells[name]) or options.date_format:
            return name
        if is_named(name, _CALENDAR_NAME):
            first = filled(table.cells[name])
            raise ReadError(
                f"row {first.index[0]} of column {name!r} has {quoted(first.iloc[0])}, which is not a "
                "known form of date. Describe it with --date-format, or pass --time=none to take the rows as "
                "they come."
            )
    return None


def read_time(
    table: Table, name: str, kinds: Mapping[str, str], options: Options
) -> tuple[pd.Series, list[str]]:
    """Each row's time, and the other columns that went into it: a month, a day or a time of day."""
    column = table.cells[name]
    if options.date_format and column.dtype.kind != "M":
        return to_dates(column.astype("string").astype(TEXT), options, table.notes), []
    if kinds[name] == "date":
        if column.dtype == TEXT and (years := split_years(column)) is not None:
            table.notes.append(f"Column {name!r} has years that span two, so each is labelled by its first.")
            return years, []
        dates = to_dates(column, options, table.notes) if column.dtype == TEXT else column
        clocks = [each for each, kind in kinds.items() if kind == "text" and _holds_clock(table.cells[each])]
        if len(clocks) == 1 and dates.dropna().duplicated().any() and (dates.dt.normalize() == dates).any():
            return (dates + _durations(table.cells[clocks[0]])).rename(name), clocks
        return dates, []
    if kinds[name] != "number":
        labels = filled(column).astype(object).reindex(column.index)
        return _past_midnight(_durations(column), table.notes) if _holds_clock(column) else labels, []

    numbers = to_numbers(table, name, options)
    if is_named(name, _YEAR_NAME):
        parts = {unit: each for unit in ("month", "day", "hour") for each in kinds if is_named(each, unit)}
        if "month" in parts:
            return _assembled(table, numbers, parts, kinds, options), list(parts.values())
        for part in (each for each in kinds if is_named(each, f"{_QUARTER_NAME}|{_WEEK_NAME}")):
            if (dates := _within_years(numbers, table.cells[part])).count() == numbers.count():
                return dates, [part]
    elif not is_named(name, _COUNTER_NAME) or plain_name(name) == "column1":
        numbers = packed_dates(numbers, is_named(name, _WEEK_NAME))
        if numbers.dtype.kind != "M" and is_named(name, f"{_CALENDAR_NAME}|{_CLOCK_NAME}"):
            numbers = counted_dates(numbers, is_named(name, _DATE_NAME), table.notes)
    return numbers, []


def in_order(
    frame: pd.DataFrame, times: pd.Series, by: Sequence[str], options: Options, notes: list[str]
) -> pd.DataFrame:
    """The frame indexed by time, with each series oldest first and one row for each time."""
    if times.hasnans:
        untimed = times.isna()
        stranded = frame[untimed].drop(columns=list(by)).notna().any(axis=1)
        if stranded.any():
            raise ReadError(
                f"row {stranded.idxmax()} has a value but no time in column {times.name!r}. Fill it in or "
                "delete the row, or pass --time=none to take the rows as they come."
            )
        notes.append(f"Skipped {counted(untimed.sum(), 'empty row')}, from row {untimed.idxmax()}.")
        frame, times = frame[~untimed], times[~untimed]
    if times.dtype.kind == "f" and times.abs().max() < 2**53 and (times == times.round()).all():
        times = times.astype(np.int64)

    index = pd.Index(times)
    if times.dtype.kind not in "iufMm" or (not by and (index[1:] > index[:-1]).all()):
        return frame.set_axis(index)
    groups = frame.groupby(list(by), sort=False).ngroup().to_numpy() if by else np.zeros(len(frame), int)
    ticks = index.asi8 if times.dtype.kind in "Mm" else index.to_numpy()
    order = np.lexsort((ticks, groups))
    same_series = np.diff(groups[order]) == 0
    repeated = same_series & (np.diff(ticks[order]) == 0)
    if repeated.any() and not (options.repeats or options.runs):
        first, second = times.index[order[repeated.argmax() :][:2]]
        cause = "the file holds several series, name the column that tells them apart with --by"
        if _may_be_clocks_going_back(index[order[1:][repeated]]):
            cause = _NAME_THE_ZONE
        raise ReadError(
            f"rows {first} and {second} repeat the time {_label(times[first])} in column {times.name!r}. If "
            f"{cause}. Or merge such rows with --repeats={'|'.join(MERGERS)}, or pass --time=none to take "
            "the rows as they come."
        )
    _check_direction(times, ticks, groups, options, notes)
    frame = frame.set_axis(index).iloc[order]
    if not (repeated.any() and options.repeats):
        return frame
    notes.append(f"Merged {counted(repeated.sum(), 'repeated row')}, by the {options.repeats}.")
    runs = np.cumsum(np.r_[True, ~repeated])
    grouped = frame.drop(columns=list(by)).groupby(runs)
    merged = grouped.agg(options.repeats).where(grouped.count() > 0)
    kept = frame[np.r_[True, ~repeated]]
    return pd.concat([kept[list(by)].set_axis(merged.index), merged], axis=1).set_axis(kept.index)


def _check_direction(
    times: pd.Series, ticks: np.ndarray, groups: np.ndarray, options: Options, notes: list[str]
) -> None:
    """Rows may run oldest first or newest first. Any other order may be a mistyped date."""
    order = np.argsort(groups, kind="stable")
    later, earlier = ticks[order][1:], ticks[order][:-1]
    same_series = np.diff(groups[order]) == 0
    rising, falling = same_series & (later > earlier), same_series & (later < earlier)
    if not falling.any():
        return
    if not rising.any():
        notes.append("The newest row is first, so the rows were reversed.")
    elif options.sort or options.runs:
        notes.append("Sorted the rows by time.")
    else:
        against = falling if rising.sum() >= falling.sum() else rising
        before, row = times.index[order[against.argmax() :][:2]]
        advice = "Correct it, or pass --sort to sort the rows by time."
        if _may_be_clocks_going_back(pd.Index(times[[before, row]])):
            advice = f"If {_NAME_THE_ZONE}. {advice}"
        raise ReadError(
            f"row {row} of column {times.name!r} is out of order: {_label(times[row])} follows "
            f"{_label(times[before])}. {advice}"
        )


def _may_be_clocks_going_back(times: pd.Index) -> bool:
    """Whether these are all local times in the small hours of a Sunday."""
    local = isinstance(times, pd.DatetimeIndex) and times.tz is None
    return local and bool(((times.day_of_week == 6) & times.hour.isin([1, 2, 3])).all())


def _label(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def _holds_clock(column: pd.Series) -> bool:
    start = filled(column.iloc[:100])
    return len(start) > 0 and matches(start, rf"^{CLOCK}(?: ?[AaPp][Mm])?$").all()


def _durations(column: pd.Series) -> pd.Series:
    """Times of day, as the time since midnight."""
    stamps = pd.to_datetime("2000-01-01 " + filled(column).astype(object), format="mixed", errors="coerce")
    return (stamps - pd.Timestamp("2000-01-01")).reindex(column.index)


def _past_midnight(clock: pd.Series, notes: list[str]) -> pd.Series:
    known = clock.dropna()
    days = turns(known.dt.total_seconds(), 86_400)
    if not days.any():
        return clock
    notes.append(f"The times in column {clock.name!r} pass midnight, and were counted on into the next day.")
    return (known + pd.to_timedelta(days - days.min(), unit="D")).reindex(clock.index).rename(clock.name)


def _assembled(
    table: Table, years: pd.Series, parts: Mapping[str, str], kinds: Mapping[str, str], options: Options
) -> pd.Series:
    fields = {"year": years, "day": 1}
    for unit, name in parts.items():
        if unit == "month" and kinds[name] == "text":
            months = filled(table.cells[name]).str[:3].astype(object)
            fields[unit] = pd.to_datetime(months, format="%b", errors="coerce").dt.month
        else:
            fields[unit] = to_numbers(table, name, options)
    return pd.to_datetime(pd.DataFrame(fields), errors="coerce").rename("date")


def _within_years(years: pd.Series, column: pd.Series) -> pd.Series:
    """Dates from years and a column of their quarters or weeks, written as 3, Q3 or W03."""
    digits = column.astype("string").str.extract(r"^\D*(\d{1,2})(?:\.0)?\D*$")[0]
    counts = pd.to_numeric(digits).astype(float)
    weekly = is_named(str(column.name), _WEEK_NAME)
    return (week_starts(years, counts) if weekly else month_starts(years, 3 * counts - 2)).rename("date")
