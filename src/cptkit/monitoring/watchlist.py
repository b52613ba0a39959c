"""The monitors of a stream that holds one series or many, and the file that keeps them."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from cptkit.monitoring import saving
from cptkit.monitoring.labels import seconds_of
from cptkit.monitoring.monitor import Monitor

type Name = tuple[str, ...]
"""What the group columns say of a series. It is empty if there is only one."""

MAX_SERIES = 10_000


class Watchlist:
    """`start` makes the monitor of a series that is new, and `resumed` has those that were saved."""

    def __init__(self, start: Callable[[Name], Monitor], resumed: dict[Name, Monitor]) -> None:
        self.monitors, self._start, self.skipped = dict(resumed), start, 0
        self._documents: dict[Name, str] = {}
        self._unsaved = set(resumed)
        self._seen_until = {
            name: each.last_time for name, each in resumed.items() if each.last_time is not None
        }

    def add(self, name: Name) -> Monitor:
        """The series' monitor, which is started if it has none."""
        if name not in self.monitors:
            if len(self.monitors) >= MAX_SERIES:
                raise ValueError(
                    f"there are over {MAX_SERIES:,} series. Split the stream, or group it otherwise."
                )
            self.monitors[name] = self._start(name)
        self._unsaved.add(name)
        return self.monitors[name]

    def feed(self, name: Name, rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """Yield tables of new alarms, each with the numbers of the rows that raised them.

        The rows' times may be missing, repeat or step back. Any that a resumed monitor saw are skipped.
        """
        watch, first = self.add(name), self._first_unseen(name, rows.index)
        self.skipped += first
        for start, stop in pairwise(first + _runs(rows.index[first:])):
            part = rows.iloc[start:stop]
            alarms = watch.update(part.reset_index(drop=True) if part.index.hasnans else part)
            if len(alarms):
                yield alarms, stop - 1 - (watch.n_seen - alarms["time"].to_numpy())

    def save(self, path: Path) -> None:
        """Write the file, if anything has moved. One series is saved as `Monitor.save` would."""
        if not self._unsaved:
            return
        for name in self._unsaved:
            self._documents[name] = saving.document_of(self.monitors[name].__getstate__())
        documents = {name: self._documents[name] for name in self.monitors}
        saving.write_text(documents.get(()) or saving.group_document(documents), path)
        self._unsaved.clear()

    def _first_unseen(self, name: Name, times: pd.Index) -> int:
        if name not in self._seen_until or not isinstance(times, pd.DatetimeIndex):
            return 0
        seconds, last = seconds_of(times.values), self._seen_until[name]
        if (new := seconds > last).any():
            seconds = seconds[: new.argmax()]
            del self._seen_until[name]
        return int(np.flatnonzero(seconds <= last).max(initial=-1)) + 1


def _runs(times: pd.Index) -> np.ndarray:
    """The bounds of the runs within which times rise, or are all missing."""
    if times.dtype.kind not in "Mmiuf" or len(times) < 2:
        return np.unique([0, len(times)])
    missing = times.isna()
    goes_on = np.asarray(times[1:] > times[:-1]) | (missing[1:] & missing[:-1])
    return np.flatnonzero(np.concatenate(([True], ~goes_on, [True])))
