"""From a file's cells to a series: which columns are the data, the time and the names of the groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cptkit.core.display import counted
from cptkit.core.text.cells import shown
from cptkit.core.text.dates import TEXT
from cptkit.reading.order import in_order
from cptkit.reading.roles import Roles
from cptkit.reading.sources import Source, read_table
from cptkit.reading.table import Options, ReadError, Table, listed, named_rows
from cptkit.reading.times import read_time
from cptkit.reading.turning import turned
from cptkit.reading.values import to_numbers


@dataclass
class Reading:
    """A file's series, the part that each column of the frame plays, and what the user should know."""

    frame: pd.DataFrame
    columns: list[str]
    by: list[str]
    covariates: list[str]
    notes: list[str]
    commit: str | None = None

    @property
    def choice(self) -> str:
        """Which columns were taken, in a sentence."""
        name = self.commit or self.frame.index.name
        time = "none, so rows are numbered from 0" if name is None else repr(name)
        groups = f" One series for each {listed(self.by)}." if self.by else ""
        return (
            f"Read {counted(len(self.frame), 'row')}. Values: {listed(self.columns)}. Time: {time}.{groups}"
        )


def read_series(source: Source, options: Options) -> Reading:
    table = read_table(source, options)
    if table.cells.empty:
        raise ReadError("there are no rows of data.")
    if table.separator is None and all(dtype.kind in "iufbMm" for dtype in table.cells.dtypes):
        options.refuse("a file with no text in its cells", "decimal", "dayfirst")
    table = turned(table)
    found = _read(table)
    if not (table.turned and options.by):
        return found
    key = " / ".join(options.by)
    long = pd.concat([pd.DataFrame({key: name, "value": values}) for name, values in found.frame.items()])
    return Reading(long, ["value"], [key], [], found.notes)


def _read(table: Table) -> Reading:
    roles = Roles(table)
    times, merged = read_time(table, roles)
    by, commit, columns = roles.by, roles.commit, roles.values(times, merged)
    keys = {name: _names(table, name) for name in [*by, *filter(None, [commit])]}
    values = {name: to_numbers(table, name).astype(float) for name in columns + roles.covariates}
    frame = pd.DataFrame(keys | values, copy=False)
    for names in filter(None, [by, [commit] if commit else []]):
        if (unnamed := (frame[names] == "").all(axis=1)).any():
            if (stranded := unnamed & frame[list(values)].notna().any(axis=1)).any():
                raise ReadError(
                    f"row {stranded.idxmax()} has a value but no name in column {names[0]!r}. Fill it in."
                )
            table.notes.append(f"Left out {named_rows(frame.index[unnamed])}, with no name and no value.")
            frame = frame[~unnamed]
    if times is None:
        frame = frame.reset_index(drop=True)
    else:
        frame = in_order(frame, times.loc[frame.index] if keys else times, by, table)
    if gaps := sum(int(np.count_nonzero(np.isnan(frame[name].to_numpy()))) for name in values):
        table.notes.append(f"Kept {counted(gaps, 'missing value')} as {'a gap' if gaps == 1 else 'gaps'}.")
    return Reading(frame, columns, by, roles.covariates, table.notes, commit)


def _names(table: Table, name: str) -> pd.Series:
    """Names as text. "NA" is a name here: it may be North America."""
    if (column := table.cells[name]).dtype != TEXT:
        column = column.map({cell: shown(cell) for cell in column.dropna().unique()}).astype(TEXT)
    names = column.fillna("").str.strip()
    if (empty := names == "").mean() >= 0.5 and names[~empty].is_unique:
        names = table.filled_down(names.mask(empty)).fillna("")
    return names.astype(str)
