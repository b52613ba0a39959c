"""Putting rows in the order of their times, with one row for each time."""

import numpy as np
import pandas as pd

from cptkit.core.text.calendar import in_zone
from cptkit.core.text.cells import shown
from cptkit.reading.table import MERGERS, Options, ReadError, Table, named_rows

_AS_THEY_COME = "pass --time=none to take the rows as they come"
_NAME_THE_ZONE = "If the clocks went back then, name their zone, as in --timezone=Europe/Berlin."


def in_order(frame: pd.DataFrame, times: pd.Series, by: list[str], table: Table) -> pd.DataFrame:
    """The frame indexed by time, with each series oldest first and one row for each time."""
    options, notes = table.options, table.notes
    groups = frame.groupby(by, sort=False).ngroup().to_numpy() if by else np.zeros(len(frame), np.int8)
    written, times = times, _zoned(times, groups, options) if options.timezone else times
    if times.hasnans:
        untimed = times.isna()
        if (stranded := frame[untimed].drop(columns=by).notna().any(axis=1)).any():
            if pd.isna(written[row := stranded.idxmax()]):
                raise ReadError(
                    f"row {row} has a value but no time in column {times.name!r}. Fill it in or delete the "
                    f"row, or {_AS_THEY_COME}."
                )
            raise ReadError(
                f"row {row} has {written[row]}, which the clocks of {options.timezone} skipped. Name the "
                "right zone, or leave out --timezone and merge any hour that repeats with --repeats=mean."
            )
        notes.append(f"Left out {named_rows(times.index[untimed])}, with no time and no value.")
        frame, times, groups = frame[~untimed], times[~untimed], groups[~untimed]
    if times.dtype.kind == "f" and times.abs().max() < 2**53 and (times == times.round()).all():
        times = times.astype(np.int64)

    index = pd.Index(times)
    if times.dtype.kind in "iufMm":
        if not by and (index[1:] > index[:-1]).all():
            return frame.set_axis(index)
        ticks = index.asi8 if times.dtype.kind in "Mm" else index.to_numpy()
    else:
        options.refuse(f"column {times.name!r}, whose labels have no order", "sort")
        if not options.repeats:
            return frame.set_axis(index)
        ticks = times.groupby([groups, times], sort=False).ngroup().to_numpy()
    order = np.lexsort((ticks, groups))
    firsts = np.r_[True, (np.diff(groups[order]) != 0) | (np.diff(ticks[order]) != 0)]
    # A later row of the same time says nothing of the direction.
    distinct = slice(None) if firsts.all() else np.sort(order[firsts])
    against = _against_direction(times.iloc[distinct], ticks[distinct], groups[distinct], table)
    if not (firsts.all() or options.repeats or options.runs):
        first, second = times.index[order[firsts.argmin() - 1 :][:2]]
        cause = "If the file holds several series, name the column that tells them apart with --by."
        raise ReadError(
            f"rows {first} and {second} repeat the time {shown(times[first])} in column {times.name!r}. "
            f"{_NAME_THE_ZONE if _in_small_hours(index[order[~firsts]]) else cause} Or merge such rows with "
            f"--repeats={'|'.join(MERGERS)}{' and --sort' if against else ''}, or {_AS_THEY_COME}."
        )
    if against:
        before, row = against
        raise ReadError(
            f"row {row} of column {times.name!r} is out of order: {shown(times[row])} follows "
            f"{shown(times[before])}. Correct it, or pass --sort to sort the rows by time."
            + f" {_NAME_THE_ZONE}"
            * _in_small_hours(pd.Index(times[against]))
        )
    frame = frame.set_axis(index).iloc[order]
    if firsts.all() or not options.repeats:
        return frame
    later = named_rows(np.sort(times.index[order[~firsts]]))
    notes.append(f"Merged {later} with the first row of the same time, by the {options.repeats}.")
    grouped = frame.drop(columns=by).groupby(np.cumsum(firsts))
    merged = grouped.agg(options.repeats).where(grouped.count() > 0)
    return pd.concat([frame[firsts][by].set_axis(merged.index), merged], axis=1).set_axis(frame.index[firsts])


def _zoned(times: pd.Series, groups: np.ndarray, options: Options) -> pd.Series:
    """Each series' own order tells apart the two like hours where the clocks go back."""
    if times.dtype.kind != "M":
        raise ReadError(f"--timezone does not apply, since column {times.name!r} has no dates.")
    zone, shared = str(options.timezone), bool(options.repeats or options.runs)

    def zoned(local: pd.Series) -> pd.Series:
        steps = local.dropna().diff().dt.total_seconds()
        return in_zone(local.iloc[:: -1 if (steps < 0).sum() > (steps > 0).sum() else 1], zone, shared)

    return pd.concat([zoned(local) for _, local in times.groupby(groups)]).reindex(times.index)


def _against_direction(times: pd.Series, ticks: np.ndarray, groups: np.ndarray, table: Table) -> list[int]:
    """Rows may run oldest first or newest first. Two rows that break that may hold a mistyped date."""
    order = np.argsort(groups, kind="stable")
    later, earlier = ticks[order][1:], ticks[order][:-1]
    same_series = np.diff(groups[order]) == 0
    rising, falling = same_series & (later > earlier), same_series & (later < earlier)
    if falling.any() and not rising.any():
        table.notes.append("The newest row is first, so the rows were reversed.")
    elif falling.any() and (table.options.sort or table.options.runs):
        table.notes.append("Sorted the rows by time.")
    elif falling.any():
        return list(times.index[order[(falling if rising.sum() >= falling.sum() else rising).argmax() :][:2]])
    return []


def _in_small_hours(times: pd.Index) -> bool:
    """Whether these are all local times at which clocks go back: early on a Sunday."""
    local = isinstance(times, pd.DatetimeIndex) and times.tz is None
    return local and bool(((times.day_of_week == 6) & times.hour.isin([1, 2, 3])).all())
