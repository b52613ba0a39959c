"""From a file's cells to a series: which columns are the data, the time and the names of the groups."""

import re
from dataclasses import dataclass

import pandas as pd

from cptkit.core.display import counted
from cptkit.core.labels import commit_column
from cptkit.reading.cells import PLAIN_NUMBER, matches
from cptkit.reading.dates import holds_dates, in_zone
from cptkit.reading.numbers import holds_numbers, sample_of, to_numbers
from cptkit.reading.sources import Source, read_table
from cptkit.reading.table import TEXT, Options, ReadError, Table, find_name, listed, plain_name
from cptkit.reading.timeline import counts_rows, find_time, in_order, read_time, time_like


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
    names = list(table.cells.columns)
    if table.cells.empty:
        raise ReadError(f"there are no rows of data below the header ({listed(names)}).")
    columns, by, covariates = (
        [find_name(name, names) for entry in wanted for name in _split(entry, names)]
        for wanted in (options.column, options.by, options.covariates)
    )
    untimed = options.time is not None and options.time.lower() == "none" and options.time not in names
    time = None if options.time is None or untimed else find_name(options.time, names)
    taken = [*columns, *by, *covariates, *([time] if time else [])]
    if twice := [name for name in taken if taken.count(name) > 1]:
        raise ReadError(f"column {twice[0]!r} is chosen twice. A column can play only one part.")

    kinds = {name: _kind(table.cells[name], options) for name in names if name not in taken or name == time}
    clocks = time_like(table, kinds, options)
    commit = None
    if options.runs and (time := time or (None if untimed else commit_column(kinds))):
        clocks = [name for name in kinds if counts_rows(name)]
        if kinds[time] == "text" and not (options.date_format or options.repeats):
            # Hashes have no order, so any dates beside them give it.
            commit, dated = time, [name for name, kind in kinds.items() if kind == "date"]
            time = dated[0] if len(dated) == 1 else None
        elif kinds[time] == "text" and options.repeats:
            raise ReadError(
                "--repeats needs dates or numbers for a time. The runs of a commit count as their median."
            )
    elif options.time is None:
        time = find_time(table, kinds, clocks, options)
    times, merged = (None, []) if time is None else read_time(table, time, kinds, options)
    if not columns:
        free = {name: kind for name, kind in kinds.items() if name not in (time, commit, *merged)}
        columns = _numeric_columns(table, free, clocks)

    groups = {name: _group_names(table.cells[name]) for name in [*by, *filter(None, [commit])]}
    values = {name: to_numbers(table, name, options).astype(float) for name in columns + covariates}
    frame = pd.DataFrame(groups | values, copy=False)
    if by:
        frame = _without_unnamed(frame, by)
    if commit:
        frame = _without_unnamed(frame, [commit])
    if times is not None:
        times = times.loc[frame.index] if groups else times
        if options.timezone:
            times = in_zone(times, frame[by], options.timezone)
        frame = in_order(frame, times, by, options, table.notes)
    elif options.sort or options.repeats or options.date_format or options.timezone:
        raise ReadError(
            "--sort, --repeats, --date-format and --timezone need a time column. Name one with --time."
        )
    else:
        frame = frame.reset_index(drop=True)
    if gaps := sum(int(frame[name].isna().sum()) for name in values):
        table.notes.append(f"Kept {counted(gaps, 'missing value')} as {'a gap' if gaps == 1 else 'gaps'}.")
    return Reading(frame, columns, by, covariates, table.notes, commit)


def _split(entry: str, names: list[str]) -> list[str]:
    """Several names with commas between, unless a column has that very name."""
    return (
        [entry]
        if plain_name(entry) in map(plain_name, names)
        else [name.strip() for name in entry.split(",")]
    )


def _kind(column: pd.Series, options: Options) -> str:
    if column.dtype != TEXT:
        return "empty" if column.isna().all() else "date" if column.dtype.kind == "M" else "number"
    if matches(column.iloc[:1000].fillna(""), PLAIN_NUMBER).all():
        return "number"
    sample = sample_of(column, options)
    if sample.empty:
        return "empty"
    return "date" if holds_dates(sample) else "number" if holds_numbers(sample) else "text"


def _numeric_columns(table: Table, kinds: dict[str, str], clocks: list[str]) -> list[str]:
    columns = [name for name, kind in kinds.items() if kind == "number" and name not in clocks]
    columns = [name for name in columns if not re.search(r"(?i)(^|[ _])id$", name)] or columns
    if not columns:
        raise ReadError(
            f"there is no numeric column to analyse among {listed(list(table.cells.columns))}. Choose one "
            "with --column, or describe the file with --separator and --header."
        )
    unnamed = {f"column {number}" for number in range(1, table.cells.shape[1] + 1)}
    rest = [
        name for name in kinds if name not in columns and not (kinds[name] == "empty" and name in unnamed)
    ]
    if rest:
        table.notes.append(f"Left out {counted(len(rest), 'column')} without measurements: {listed(rest)}.")
    return columns


def _group_names(column: pd.Series) -> pd.Series:
    """Names as text. "NA" is a name here: it may be North America."""
    if column.dtype == TEXT:
        return column.fillna("").str.strip().astype(str)
    return column.astype("string").fillna("").str.removesuffix(".0").astype(str)


def _without_unnamed(frame: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    unnamed = (frame[by] == "").all(axis=1)
    stranded = unnamed & frame.drop(columns=by).notna().any(axis=1)
    if stranded.any():
        raise ReadError(f"row {stranded.idxmax()} has a value but no name in column {by[0]!r}. Fill it in.")
    return frame[~unnamed]
