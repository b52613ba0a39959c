"""A table's times: from one column of dates, durations or numbers, or from several that hold their parts."""

import datetime
import functools

import pandas as pd

from cptkit.core.text.calendar import counted_dates, packed_dates, past_midnight, period_starts, split_years
from cptkit.core.text.cells import filled, typed_and_text
from cptkit.core.text.dates import AmbiguousDatesError, to_dates, to_durations
from cptkit.reading.roles import COUNTER_NAME, MONTH_NAME, TIME_NAME, YEAR_NAME, Roles, is_named
from cptkit.reading.table import ReadError, Table
from cptkit.reading.values import to_numbers

_WEEK_NAME = r"(year|iso|calendar)?(week|wk)(no\.?|number)?|kw|yyyyww"
_DAY_PARTS = {"day": r"(day|date)(ofmonth)?|tag|jour|d[ií]a", "hour": "hour", "minute": "minute"}
_ADVICE = "Correct it, describe it with --date-format, or pass --time=none to take the rows as they come."


def read_time(table: Table, roles: Roles) -> tuple[pd.Series | None, list[str]]:
    """Each row's time, and the other columns that went into it: a month, a day or a time of day."""
    if (name := roles.time) is None:
        return None, []
    column, kind, options = table.cells[name], roles.kinds[name], table.options
    if options.date_format:
        options.refuse("dates that --date-format describes", "dayfirst")
    elif kind != "date":
        options.refuse(f"column {name!r}, which has no dates as text", "dayfirst")
    if options.date_format or kind == "date":
        if not (options.date_format or table.live) and (years := split_years(column)) is not None:
            table.notes.append(f"Column {name!r} has years that span two, so each is labelled by its first.")
            return years, []
        dates, clocks = _dates(table, column), roles.holding("duration")
        joins = len(clocks) == 1 and (dates.dt.normalize() == dates).any()
        if joins and (is_named(clocks[0], TIME_NAME) if table.live else dates.dropna().duplicated().any()):
            return (dates + _durations(table, clocks[0])).rename(name), clocks
        return dates, []
    if kind == "duration":
        return _durations(table, name) if table.live else past_midnight(
            _durations(table, name), table.notes
        ), []
    if kind != "number":
        return filled(column).astype(object).reindex(column.index), []

    numbers = to_numbers(table, name)
    if is_named(name, YEAR_NAME):
        return _with_parts(table, numbers, roles)
    if name in table.labels or not is_named(name, COUNTER_NAME):
        numbers = packed_dates(numbers, is_named(name, _WEEK_NAME))
        if numbers.dtype.kind != "M" and (name in table.labels or is_named(name, TIME_NAME)):
            numbers = counted_dates(numbers, is_named(name, "date(time)?|datum|fecha|day"), table.notes)
    return numbers, []


def _dates(table: Table, column: pd.Series) -> pd.Series:
    options, refuse = table.options, functools.partial(table.refuse, advice=_ADVICE)
    if column.dtype.kind == "M":
        options.refuse(f"column {column.name!r}, whose dates are not text", "date_format")
        return column
    typed, text = typed_and_text(column, datetime.datetime, options.missing)
    try:
        dates = to_dates(text, refuse, table.notes, options.dayfirst, options.date_format)
        return pd.to_datetime(pd.concat([typed, dates]) if len(typed) else dates).reindex(column.index)
    except AmbiguousDatesError as error:
        raise ReadError(f"{error} Pass --dayfirst or --monthfirst.") from error
    except ReadError:
        raise
    except ValueError as error:
        raise ReadError(f"the dates in column {column.name!r} cannot be read: {error}") from error


def _durations(table: Table, name: str) -> pd.Series:
    if (column := table.cells[name]).dtype.kind == "m":
        return column
    durations = to_durations(text := filled(column, table.options.missing))
    table.refuse(text, durations.isna(), "is not a time like the others", _ADVICE)
    return durations.reindex(column.index)


def _with_parts(table: Table, years: pd.Series, roles: Roles) -> tuple[pd.Series, list[str]]:
    """Years joined with their months, days and hours, or else with their quarters or weeks."""

    def count(name: str) -> pd.Series:
        """From 3, Q3, W03 or March."""
        text = filled(table.cells[name], table.options.missing).astype(object)
        months = pd.to_datetime(text.str[:3], format="%b", errors="coerce").dt.month
        return (
            text.str.extract(r"^\D*(\d\d?)(?:\.0+)?\D*$")[0].astype(float).fillna(months).reindex(years.index)
        )

    for month in roles.named(MONTH_NAME):
        numeric = roles.holding("number")
        parts = {unit: name for unit, own in _DAY_PARTS.items() for name in numeric if is_named(name, own)}
        fields = {"year": table.filled_down(years), "month": count(month), "day": 1}
        fields |= {unit: to_numbers(table, name) for unit, name in parts.items()}
        return pd.to_datetime(pd.DataFrame(fields), errors="coerce").rename("date"), [month, *parts.values()]
    for name in roles.named(f"quarter|qtr|quartal|{_WEEK_NAME}"):
        weekly = is_named(name, _WEEK_NAME)
        dates = period_starts(
            table.filled_down(years), count(name) if weekly else 3 * count(name) - 2, weekly
        )
        if dates.count() >= years.count():
            return dates.rename("date"), [name]
    return years, []
