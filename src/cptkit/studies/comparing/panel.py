"""Many series, from a wide frame, a long frame or a mapping, held without a table for each."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.core.labels import commit_column
from cptkit.core.series import (
    Series,
    as_series,
    checked_labels,
    is_date_column,
    ticks_of,
    to_pandas,
    to_table,
)
from cptkit.core.text.calendar import to_times
from cptkit.core.text.dates import AmbiguousDatesError
from cptkit.studies.comparing.runs import merge_runs
from cptkit.studies.failures import describe

MAX_SERIES = 10_000_000


@dataclass(frozen=True)
class Panel:
    """Series number i is `values[i]`, labelled by `labels[starts[i]:]`, or by `labels[i]` if that is a list.

    `ordered[i]` says that its labels are known to be valid. `errors` holds the series that could not be read.
    `columns` names the columns of all the series or, if it is a list, of each. `ages` goes with `labels`
    where the series share their times but lack some: how many of all those times come later. `inputs`
    names the columns that are no data, but the weights or the exposure.
    """

    names: pd.Index
    values: list[np.ndarray]
    labels: pd.Index | list[pd.Index | None] | None
    starts: np.ndarray
    ordered: np.ndarray
    columns: tuple[str, ...] | list[tuple[str, ...] | None] | None = None
    errors: dict[int, str] = field(default_factory=dict)
    ages: np.ndarray | None = None
    inputs: dict[str, Any] = field(default_factory=dict)

    def ages_at(self, members: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """How many times come after each position, in the series with the matching number."""
        if self.ages is not None:
            return self.ages[self.starts[members] + positions]
        return np.array([len(self.values[i]) for i in members], np.int64) - 1 - positions

    def overview(self, counted: str, members: np.ndarray, failures: dict[int, str]) -> pd.DataFrame:
        """One row a series: its name, its length, how often it is among `members`, and any error."""
        errors = pd.Series(failures, index=range(len(self.names)), dtype="string")
        counts = pd.Series(np.bincount(members, minlength=len(self.names)), dtype="Int64").mask(
            errors.notna()
        )
        lengths = [len(values) for values in self.values]
        return pd.DataFrame({"series": self.names, "n": lengths, counted: counts, "error": errors})

    def tasks(self, most: int) -> list[tuple[int, "Panel"]]:
        """Parts of about so many points, each with the number of its first series."""
        points = np.cumsum([len(values) for values in self.values])
        starts = np.flatnonzero(np.diff(points // most, prepend=-1)).tolist()
        return [(start, self.part(start, stop)) for start, stop in itertools.pairwise([*starts, len(points)])]

    def labels_of(self, i: int) -> pd.Index | None:
        if self.labels is None:
            return None
        if isinstance(self.labels, list):
            return self.labels[i]
        return self.labels[self.starts[i] : self.starts[i] + len(self.values[i])]

    @property
    def series_labels(self) -> pd.Index | None:
        """The labels of all the series, or of the first if each has its own."""
        return self.labels[0] if isinstance(self.labels, list) else self.labels

    def series(self, i: int) -> Series:
        columns = self.columns[i] if isinstance(self.columns, list) else self.columns
        if self.inputs:
            return as_series(pd.DataFrame(self.values[i], columns=columns), self.labels_of(i), **self.inputs)
        series = as_series(self.values[i], self.labels_of(i))
        series.sample.columns = columns
        return series

    def labels_at(self, members: np.ndarray, positions: np.ndarray) -> Any:
        """The label at each position, in the series with the matching number."""
        if self.labels is None:
            return positions
        if not isinstance(self.labels, list):
            return self.labels[self.starts[members] + positions]
        own = (self.labels[i] for i in members)
        return pd.Index(
            [at if labels is None else labels[at] for labels, at in zip(own, positions, strict=True)]
        )

    def part(self, start: int, stop: int) -> "Panel":
        """Some of the series, with no more data than they need."""
        labels, starts = self.labels, self.starts[start:stop]
        if isinstance(labels, list):
            labels = labels[start:stop]
        elif labels is not None:
            labels, starts = labels[starts[0] : starts[-1] + len(self.values[stop - 1])], starts - starts[0]
        errors = (
            {i - start: self.errors[i] for i in range(start, stop) if i in self.errors} if self.errors else {}
        )
        parts = self.names[start:stop], self.values[start:stop], labels, starts, self.ordered[start:stop]
        columns = self.columns[start:stop] if isinstance(self.columns, list) else self.columns
        return Panel(*parts, columns, errors, inputs=self.inputs)


def as_panel(
    data: Any, by: Any = None, value: Any = None, time: Any = None, index: Any = None, runs: bool = False
) -> Panel:
    """Split `data` into series. A fault of one series is recorded; a fault of the whole raises.

    With `runs`, a series' rows at one time become their median, and a column of commits is the time.
    """
    if isinstance(data, Mapping) and by is None and value is None and time is None:
        return _from_mapping(data, index, runs)
    if isinstance(data, list | tuple):
        return as_panel(dict(enumerate(data)), by, value, time, index, runs)
    frame = pd.DataFrame(data, copy=False) if isinstance(data, Mapping | np.ndarray | pd.Series) else data
    frame = frame if isinstance(frame, pd.DataFrame) else to_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"many series come as a frame, a mapping or a list, not {type(data).__name__}.")
    if frame.empty:
        raise ValueError("the frame is empty.")
    if runs and time is None and index is None:
        taken = [name for given in (by, value) for name in (given if isinstance(given, list) else [given])]
        time = commit_column(name for name in frame.columns if name not in taken)
    named = [name for given in (by, time) for name in (given if isinstance(given, list) else [given])]
    if levels := [name for name in frame.index.names if name in named and name not in (None, *frame.columns)]:
        frame = frame.reset_index(levels)
    keys, values = (_columns(frame, name, given) for name, given in (("by", by), ("value", value)))
    if time is not None and (index is not None or len(_columns(frame, "time", time)) != 1):
        raise ValueError("the rows have one time: give one column as time=, or else index=.")
    others = (
        frame.drop(columns=[*keys, *_columns(frame, "time", time)]) if keys or time is not None else frame
    )
    if time is not None:
        index = _with_text_read(frame[_columns(frame, "time", time)[0]])
        hashes = runs and index.dtype.kind in "OU" and ticks_of(pd.Index(index.iloc[:100])) is None
        dates = [
            column for i in _not_numeric(others) if hashes and is_date_column(column := others.iloc[:, i])
        ]
        if len(dates) == 1:  # they give the order that hashes lack
            ordered = frame.iloc[np.argsort(dates[0].to_numpy(), kind="stable")].drop(columns=dates[0].name)
            return as_panel(ordered, by, value, time, None, runs)
    elif index is None:
        index = _times_in(others)
        others = others.drop(columns=index.name) if isinstance(index, pd.Series) else others
    table = frame[values] if values else others
    if table.shape[1] == 0:
        raise ValueError("the frame has no column of values.")
    return (
        _from_long(frame, keys, table, bool(values), index, runs) if keys else _from_wide(table, index, runs)
    )


def _columns(frame: pd.DataFrame, name: str, given: Any) -> list[Hashable]:
    wanted = [] if given is None else list(given) if isinstance(given, list) else [given]
    for column in wanted:
        if column not in frame.columns:
            valid = list(map(str, frame.columns[:50]))
            raise ValueError(
                f"{name}={column!r} is not a column.{checks.suggestion(column, valid)} "
                f"Columns: {', '.join(valid)}."
            )
    return wanted


def _not_numeric(frame: pd.DataFrame) -> list[int]:
    odd = {dtype for dtype in set(frame.dtypes) if dtype.kind not in "fiub"}
    return [i for i, dtype in enumerate(frame.dtypes) if dtype in odd] if odd else []


def _times_in(frame: pd.DataFrame) -> pd.Series | pd.Index | None:
    dates = [column for i in _not_numeric(frame) if is_date_column(column := frame.iloc[:, i])]
    if len(dates) > 1:
        raise ValueError(
            f"there are several date columns ({', '.join(str(d.name) for d in dates)}): give time=."
        )
    return dates[0] if dates else frame.index


def _with_text_read(times: pd.Series) -> pd.Series:
    """Text that tells the time becomes time, as in a file. ISO dates count as time already."""
    if times.dtype.kind not in "OU" or isinstance(times.dtype, pd.PeriodDtype) or commit_column([times.name]):
        return times
    codes, distinct = pd.factorize(times)
    if (
        not all(isinstance(each, str) for each in distinct[:100])
        or ticks_of(distinct.astype(object)) is not None
    ):
        return times

    def refuse(cells: pd.Series, faulty: pd.Series, fault: str) -> pd.Series:
        if faulty.any():
            row = faulty.idxmax()
            raise ValueError(f"row {row} of column {times.name!r} has {cells[row][:50]!r}, which {fault}.")
        return cells

    # Each distinct time is parsed once, under the number of its first row.
    firsts = np.flatnonzero(~times.duplicated().to_numpy() & (codes >= 0))
    text = pd.Series(distinct.astype(object), firsts, name=times.name)
    try:
        parsed = to_times(text, refuse)
    except AmbiguousDatesError as error:
        raise ValueError(f"{error} Convert the column with pandas.to_datetime and a format.") from error
    if parsed is None:
        return times
    return parsed.reindex(np.append(firsts, -1)[codes]).set_axis(times.index)


def _checked_count(count: int) -> int:
    if not 0 < count <= MAX_SERIES:
        raise ValueError(f"one call takes 1 to {MAX_SERIES:,} series, and there are {count:,}.")
    return count


def _from_mapping(data: Mapping[Any, Any], index: Any, runs: bool) -> Panel:
    count, errors = _checked_count(len(data)), {}
    values: list[np.ndarray] = [np.empty((0, 1))] * count
    labels: list[pd.Index | None] = [None] * count
    columns: list[tuple[str, ...] | None] = [None] * count
    for i, x in enumerate(data.values()):
        try:
            series = _with_runs_merged(x, index) if runs else as_series(x, index)
            values[i], labels[i], columns[i] = series.values, series.labels, series.sample.columns
        except (TypeError, ValueError) as error:
            errors[i] = describe(error)
    names = pd.Index(list(data), tupleize_cols=False)
    labelled = any(each is not None for each in labels)
    return Panel(
        names,
        values,
        labels if labelled else None,
        np.zeros(count, int),
        np.ones(count, bool),
        columns,
        errors,
    )


def _with_runs_merged(x: Any, index: Any) -> Series:
    values, labels, columns = to_table(x)
    if index is not None or labels is not None:
        labels = checked_labels(labels if index is None else index, len(values), in_order=False)
        values, labels, _, _ = merge_runs(values, labels, np.zeros(len(values), np.int64))
    series = as_series(values, labels)
    series.sample.columns = columns
    return series


def _from_wide(table: pd.DataFrame, index: Any, runs: bool) -> Panel:
    count, errors = _checked_count(table.shape[1]), {}
    if not table.columns.is_unique:
        raise ValueError(
            f"two columns are named {table.columns[table.columns.duplicated()][0]!r}. Rename one."
        )
    if odd := _not_numeric(table):
        table = table.copy(deep=False)
        for i in odd:
            try:
                table.isetitem(i, to_table(table.iloc[:, i])[0][:, 0])
            except (TypeError, ValueError) as error:
                errors[i] = describe(error)
                table.isetitem(i, np.nan)
    values, labels = table.to_numpy(dtype=float, copy=True), checked_labels(index, len(table), not runs)
    if runs:
        values, labels, _, _ = merge_runs(values, labels, np.zeros(len(values), np.int64))
    return Panel(
        table.columns.to_flat_index(),
        list(values.T[:, :, None]),
        labels,
        np.zeros(count, int),
        np.ones(count, bool),
        None,
        errors,
    )


def _from_long(
    frame: pd.DataFrame, keys: list[Hashable], table: pd.DataFrame, chosen: bool, index: Any, runs: bool
) -> Panel:
    if table.shape[1] > 1 and not chosen:
        raise ValueError(
            f"several columns could hold the values ({', '.join(map(str, table.columns))}): give value=."
        )
    for key in keys:
        if frame[key].hasnans:
            raise ValueError(f"row {frame[key].isna().argmax()} has no {key!r}, so it belongs to no series.")
    codes, names = pd.factorize(frame[keys[0]] if len(keys) == 1 else pd.MultiIndex.from_frame(frame[keys]))
    lengths = np.bincount(codes, minlength=_checked_count(len(names)))
    starts = np.cumsum(lengths) - lengths
    labels, names = _long_labels(index, len(frame)), pd.Index(list(names), tupleize_cols=False)
    if runs and labels is not None:
        return _from_runs(names, codes, labels, table, starts)

    order = None if (codes[1:] >= codes[:-1]).all() else np.argsort(codes, kind="stable")
    ordered = np.ones(len(names), bool)
    if labels is not None and (times := ticks_of(labels)) is not None:
        if not _increasing(times if order is None else times[order], starts).all():
            order = np.lexsort((times, codes))
            ordered = _increasing(times[order], starts)
        ordered[codes[labels.isna()]] = False
    if order is not None and labels is not None:
        labels = labels[order]
    parts, columns, errors = _split(table.reset_index(drop=True), order, [*starts.tolist(), len(table)])
    return Panel(names, parts, labels, starts, ordered, columns, errors)


def _from_runs(
    names: pd.Index, codes: np.ndarray, labels: pd.Index, table: pd.DataFrame, starts: np.ndarray
) -> Panel:
    order = np.argsort(codes, kind="stable")
    parts, columns, errors = _split(table.reset_index(drop=True), order, [*starts.tolist(), len(table)])
    values = np.empty(table.shape)
    values[order] = np.concatenate(parts)
    values, labels, codes, ranks = merge_runs(values, labels, codes)
    starts = codes.searchsorted(np.arange(len(names)))
    # Where each series has times of its own, another's say nothing of how recent they are.
    shared = ranks.max() < 2 * np.diff(starts, append=len(codes)).max()
    parts, ages = np.split(values, starts[1:]), ranks.max() - ranks if shared else None
    return Panel(names, parts, labels, starts, np.ones(len(names), bool), columns, errors, ages)


def _split(
    table: pd.DataFrame, order: np.ndarray | None, bounds: list[int]
) -> tuple[list[np.ndarray], tuple[str, ...] | None, dict[int, str]]:
    """The values between each two bounds of the ordered rows, their column names, and the unreadable ones."""
    try:
        values, _, columns = to_table(table)
    except TypeError:
        if not any(map(pd.api.types.is_object_dtype, table.dtypes)):  # only objects mix numbers with text
            raise
    else:
        values = values if order is None else values[order]
        return [values[start:stop] for start, stop in itertools.pairwise(bounds)], columns, {}
    table, parts, errors, columns = table if order is None else table.iloc[order], [], {}, None
    for i, (start, stop) in enumerate(itertools.pairwise(bounds)):
        try:
            values, _, columns = to_table(table.iloc[start:stop])
        except (TypeError, ValueError) as error:
            values, errors[i] = np.full((stop - start, table.shape[1]), np.nan), describe(error)
        parts.append(values)
    return parts, columns, errors


def _long_labels(index: Any, n: int) -> pd.Index | None:
    """The time of each row. A frame's unnamed whole-number index only counts rows, across all the series."""
    if isinstance(index, pd.MultiIndex) or (
        isinstance(index, pd.Index) and index.name is None and index.dtype.kind == "i"
    ):
        return None
    return checked_labels(index, n, in_order=False)


def _increasing(times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Whether each series' times rise strictly."""
    rises = np.append(True, times[1:] > times[:-1])
    rises[starts] = True
    return np.logical_and.reduceat(rises, starts)
