"""Tables with a row for each series and a column for each time."""

import dataclasses
import re
from collections.abc import Sequence

import pandas as pd

from cptkit.core.text.cells import as_column, kind_of, shown
from cptkit.reading.roles import TIME_NAME, is_named
from cptkit.reading.table import Table, find_name, listed, unique_names

_YEAR = r"(?:[XY]|[FC]Y ?|YR)?(1[5-9]\d\d|20\d\d|2100)(?: \[.*\])?"
_FEWEST_TIMES = 3


def times_across(names: Sequence[str]) -> dict[str, str]:
    """The names that are dates or years in order, each with its time, if they are most of a header."""
    years = {name: found[1] for name in names if (found := re.fullmatch(_YEAR, name.strip()))}
    dates = {name: name for name in names if kind_of(name) == "date"}
    in_order = list(years.values()) in (sorted(years.values()), sorted(years.values(), reverse=True))
    times = dates or (years if in_order else {})
    return times if len(times) >= max(_FEWEST_TIMES, sum(map(bool, names)) / 3) else {}


def turned(table: Table) -> Table:
    """The table with a row for each time, if its times run across."""
    cells, options, names = table.cells, table.options, list(table.cells.columns)
    if options.header is not None or options.time is not None or not (times := times_across(names)):
        return table
    kinds = {name: table.kind(name) for name in names if name not in times}
    if "date" in kinds.values() or any(is_named(name, TIME_NAME) for name in kinds):
        return table
    labels = [find_name(name, names) for name in options.by]
    if not labels:
        labels = [name for name in kinds if kinds[name] == "text"] or list(kinds)[:1]
        labels = [name for name in labels if cells[name].is_unique][:1] or labels
    series = [
        " / ".join(filter(None, map(shown, row))) or f"row {number}"
        for number, row in zip(cells.index, cells[labels].to_numpy(), strict=True)
    ]
    time = "year" if next(iter(times.values())).isdigit() else "date"
    values = cells[list(times)].astype(object).where(cells[list(times)].notna(), None).T
    values.insert(0, time, list(times.values()))
    values.columns, values.index = unique_names([time, *series]), [names.index(name) + 1 for name in times]
    rest = [name for name in kinds if name not in labels and kinds[name] != "empty"]
    note = "The times run across, so each row is a series. --header takes them for mere names."
    notes = [*table.notes, note + (f" Left out {listed(rest)}." if rest else "")]
    cells = pd.DataFrame({name: as_column(column) for name, column in values.items()})
    return Table(cells, dataclasses.replace(options, by=()), table.separator, notes, turned=True)
