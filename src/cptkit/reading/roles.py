"""The part that each column plays: the time, a piece of it, a row's number, or data."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from cptkit.core.display import counted
from cptkit.core.labels import commit_column
from cptkit.core.text.cells import filled
from cptkit.core.text.dates import to_durations
from cptkit.reading.table import ReadError, Table, find_name, listed, plain_name, quoted
from cptkit.reading.values import to_numbers

YEAR_NAME = r"year|yr|jahr|année|annee|año|ano|anno"
MONTH_NAME = r"month|mon?|monat|mois|mes"
_CALENDAR_NAME = rf"date|datum|fecha|datetime|timestamp|{YEAR_NAME}"
_CLOCK_NAME = r"(time|t|ts|epoch|unix(time)?|elapsed|second|minute|hour|day|week|month|quarter|period)s?"
TIME_NAME = f"{_CALENDAR_NAME}|{_CLOCK_NAME}"
_PART_NAME = r"quarter|month|weekday|hour|minute|doy|(day|date|week)(of(week|month|year))?"
COUNTER_NAME = r"unnamed:0|index|idx|i|id|row|record|no\.?|#|step|obs|observation|sample|position"
_RUN_NAME = r"(run|repeat|repetition|rep|replicate|trial|iteration|attempt|round)(no\.?|number|id|index)?"
# So many values in order are no accident.
_SURE_STEPS = 9


def is_named(name: str, *patterns: str) -> bool:
    """Whether a name, without any unit in brackets, fits one of the patterns."""
    return bool(re.fullmatch("|".join(patterns), plain_name(re.sub(r"[(\[].*", "", name))))


class Roles:
    """The columns that the options name, and the time. With runs, `commit` labels the rows."""

    def __init__(self, table: Table) -> None:
        self._table, options, names = table, table.options, list(table.cells.columns)
        self._columns, self.by, self.covariates = (
            [find_name(name, names) for entry in wanted for name in _split(entry, names)]
            for wanted in (options.column, options.by, options.covariates)
        )
        untimed = options.time is not None and options.time.lower() == "none" and options.time not in names
        time = None if options.time is None or untimed else find_name(options.time, names)
        taken = Counter([*self._columns, *self.by, *self.covariates, *filter(None, [time])])
        if twice := [name for name in taken if taken[name] > 1]:
            raise ReadError(f"column {twice[0]!r} is chosen twice. A column can play only one part.")
        self.kinds = kinds = {name: table.kind(name) for name in names if name not in taken or name == time}
        self._clocks, self.commit = self._time_like(), None
        if options.runs and (time := time or (None if untimed else commit_column(kinds))):
            # A "time" may then be what was measured.
            self._clocks = [name for name in kinds if is_named(name, _CALENDAR_NAME, COUNTER_NAME, _RUN_NAME)]
            if kinds[time] == "text" and not (options.date_format or options.repeats):
                # Hashes have no order, so any dates beside them give it.
                self.commit, dated = time, self.holding("date")
                time = dated[0] if len(dated) == 1 else None
        elif options.time is None:
            time = self._find_time()
        if time is None:
            untimely = ("sort", "repeats", "date_format", "dayfirst", "timezone")
            options.refuse("rows with no time. Name a column with --time", *untimely)
        self.time = time

    def holding(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.kinds if is_named(name, pattern)]

    def values(self, times: pd.Series | None, merged: list[str]) -> list[str]:
        """The columns chosen, or the numeric ones that are data, or else those of true and false."""
        if self._columns:
            return self._columns
        table, blank = self._table, [name for name in self.holding("empty") if name.startswith("column ")]
        used = {self.time, self.commit, *merged, *blank}
        # In a stream, a named column that is still empty may fill with numbers.
        numeric = self.holding("number", "empty") if table.live else self.holding("number")
        numeric = [name for name in numeric if name not in used and name not in self._clocks]
        columns = [name for name in numeric if not _only_labels(table, name, times)]
        if not (columns := columns or self.holding("boolean") or numeric):
            raise ReadError(
                f"there is no numeric column to analyse among {listed(list(table.cells.columns))}. Choose "
                "one with --column, or describe the file with --separator and --header."
            )
        used.update(columns)
        if rest := [name for name in self.kinds if name not in used]:
            count = counted(len(rest), "column")
            table.notes.append(f"Left out {count} without measurements: {listed(rest)}.")
        return columns

    def _time_like(self) -> list[str]:
        """The numeric columns that are years, clocks or row numbers rather than data, the best first."""
        dated = bool(self.holding("date") or (self.named(YEAR_NAME) and self.named(MONTH_NAME)))
        found = [name for name in self.holding("number") if _tells_time(self._table, name, dated)]
        if found == self.holding("number", "boolean") and not self._columns:
            found = [name for name in found if is_named(name, _CALENDAR_NAME)]  # the rest are all the data
        return sorted(
            found, key=lambda name: [not is_named(name, own) for own in (_CALENDAR_NAME, TIME_NAME)]
        )

    def _find_time(self) -> str | None:
        """The one date column, or else the best of the numeric ones that are like a time, or a duration."""
        table, dated = self._table, self.holding("date")
        if len(dated) > 1 and not table.live:
            raise ReadError(f"there are several date columns: {listed(dated)}. Choose one with --time.")
        found = dated or self._clocks or [name for name in self.holding("duration") if _elapses(table, name)]
        found = found or (self.holding("text") if table.options.date_format else [])
        unknown = [name for name in self.holding("text") if is_named(name, _CALENDAR_NAME)]
        if unknown and not (found or table.live):
            first = filled(table.cells[unknown[0]])
            raise ReadError(
                f"row {first.index[0]} of column {first.name!r} has {quoted(first.iloc[0])}, which is not a "
                "known form of date. Describe it with --date-format, or pass --time=none to take the rows as "
                "they come."
            )
        return next(iter(found or unknown), None)


def _split(entry: str, names: list[str]) -> list[str]:
    """Several names with commas between, unless a column has that very name."""
    return [entry] if plain_name(entry) in map(plain_name, names) else list(map(str.strip, entry.split(",")))


def _only_labels(table: Table, name: str, times: pd.Series | None) -> bool:
    """Whether a column is an index or an id, or restates the dates as 1958.2027 does March 1958."""
    if name in table.labels or re.search(r"(?i)(^|[ _])id$|^unnamed: 0$", name):
        return True
    if (
        times is None
        or times.dtype.kind != "M"
        or not re.match(r"[12]\d{3}[.,]", str(table.cells[name].iloc[0]))
    ):
        return False
    dates = times.iloc[:1000].dt
    return bool((_first_numbers(table, name) - dates.year - dates.day_of_year / 365).abs().max() < 0.15)


def _tells_time(table: Table, name: str, dated: bool) -> bool:
    """By the column's name, and by how its first values run. A stream's have yet to come."""
    clock, counter = is_named(name, TIME_NAME), is_named(name, "column1", COUNTER_NAME)
    if (
        is_named(name, _CALENDAR_NAME)
        or (dated and is_named(name, _PART_NAME))
        or (clock and table.options.by)
    ):
        return True
    if table.live:
        return is_named(name, TIME_NAME, COUNTER_NAME) or name in table.labels
    first = name == table.cells.columns[0]
    if not (clock or counter or first):
        return False
    steps = np.diff(_first_numbers(table, name).dropna())
    if len(steps) > 1 and ((steps == 1).all() or (steps == -1).all()):
        return True
    if first and not dated and len(steps) >= _SURE_STEPS and ((steps > 0).all() or (steps < 0).all()):
        return True
    return _runs_one_way(steps) and bool(clock or (counter and (np.abs(steps) == 1).mean() >= 0.5))


def _elapses(table: Table, name: str) -> bool:
    """Whether a column of durations tells the time, and is not what was measured."""
    steps = np.diff(to_durations(filled(table.cells[name].iloc[:1000])).dropna().dt.total_seconds())
    return is_named(name, TIME_NAME) or name == table.cells.columns[0] or _runs_one_way(steps)


def _first_numbers(table: Table, name: str) -> pd.Series:
    return to_numbers(Table(table.cells[[name]].iloc[:1000], table.options, table.separator, faults={}), name)


def _runs_one_way(steps: np.ndarray) -> bool:
    return bool(steps.any() and max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.9)
