"""A classical test on a live stream: it learns a clean baseline, and starts again after each alarm."""

import array
from collections.abc import Callable
from typing import Any

import numpy as np

from cptkit.detectors.sequential import watcher_kernel
from cptkit.detectors.sequential.watcher import Alarm, Band, Times, Watcher
from cptkit.models.constants import CLIP
from cptkit.monitoring.baselines import broken_assumption, robust_moments, without_bad_readings
from cptkit.monitoring.request import SHORTEST_BASELINE, Request

REMEMBERED = 2000
"""The latest rows that a monitor keeps, to size a change and to plot."""
RELEARNED = 30
"""The longest baseline after an alarm. The tests are self-starting, so it costs power and no false alarms."""

_GUARD = 6.0  # Gaussian noise is this far out twice in a billion


class Restarting:
    """`latest` gives the rows just before an update.

    A baseline is held back until it is whole, so that its bad readings can be told from the rest. One that
    is not `guarded` was saved by release 0.1.0, and keeps that release's ways.
    """

    model = None

    def __init__(self, request: Request, columns: int, latest: Callable[[], np.ndarray]) -> None:
        self._request, self._columns, self._latest = request, columns, latest
        self._guarded, self._pending, self._began = True, array.array("d"), -(2**53)
        self.unwatched, self.fault = 0, ""
        self._start(relearning=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self._watcher.settings

    @property
    def still_to_learn(self) -> int:
        return self._watcher.still_to_learn - len(self._pending) // self._columns

    def alarms(self, rows: np.ndarray, clock: int, _times: Times) -> list[Alarm]:
        """Feed rows from this position on. If that fails part of the way, nothing has changed."""
        if len(rows) == 1:
            return self._run(rows, clock)
        before = vars(self) | {"_pending": self._pending[:]}
        arrays = {name: each.copy() for name, each in self._watcher.state.items()}
        try:
            return self._run(rows, clock)
        except BaseException:
            vars(self).update(before)
            for name, each in arrays.items():
                self._watcher.state[name][:] = each
            raise

    def _run(self, rows: np.ndarray, clock: int) -> list[Alarm]:
        found: list[Alarm] = []
        start = 0
        while start < len(rows):
            if self._learning:
                start += self._learn(rows[start:], clock + start)
                continue
            used, cp, statistic, threshold = self._watcher.kernel(
                rows[start:], clock + start, *self._arguments
            )
            if not used:
                break
            start += used
            size, column = self._size(rows[:start], clock + start, int(cp))
            found.append(Alarm(clock + start, int(cp), statistic, threshold, size, str(column)))
            self._began = clock + start
            self._restart()
        return found

    def _start(self, relearning: bool) -> None:
        self._relearning, longest = relearning, RELEARNED if relearning else None
        self._watcher: Watcher = self._request.built(self._columns, longest, _GUARD * self._guarded)
        self._arguments, self._learning = self._watcher.arguments, self._watcher.still_to_learn > 0

    def _restart(self) -> None:
        if self._guarded and not self._relearning:
            self._start(relearning=True)
        self._watcher.restart()
        self._learning = self._watcher.still_to_learn > 0

    def _learn(self, rows: np.ndarray, clock: int) -> int:
        """Take rows until the baseline is whole, and say how many."""
        wanted = self.still_to_learn
        rows = rows[: max(2 * wanted, 1000)]
        taken = np.flatnonzero(~np.isnan(rows).any(axis=1))[:wanted]
        self._pending.frombytes(rows[taken].tobytes())
        self.unwatched += int(np.count_nonzero(clock + taken >= 0))
        if len(taken) < wanted:
            return len(rows)
        used, baseline = int(taken[-1]) + 1, np.array(self._pending).reshape(-1, self._columns)
        if self._guarded and not self._relearning:
            self.fault = broken_assumption(baseline, self._request.method, self._watcher.ranked)
        if self._guarded and not self._watcher.ranked:
            baseline = without_bad_readings(baseline)
        self._watcher.kernel(baseline, clock + used - len(baseline), *self._arguments)
        self._pending, self._learning = array.array("d"), False
        return used

    def _size(self, rows: np.ndarray, time: int, cp: int) -> tuple[float, int]:
        """The shift in the column that moved most. The rows end at the alarm."""
        rows = np.concatenate((self._latest(), rows[-REMEMBERED:]))[-min(REMEMBERED, time - self._began) :]
        complete = ~np.isnan(rows).any(axis=1)
        later = np.arange(time - len(rows), time) >= cp
        if not complete.any():  # release 0.1.0 saved the recent values of six columns only
            return np.nan, 0
        after, before = rows[complete & later].mean(axis=0), rows[complete & ~later]
        moments, mean = self._watcher.state["moments"], self._watcher.baseline.mean
        if mean is not None:
            level, spread = mean, self._watcher.baseline.sigma
        elif len(before) >= SHORTEST_BASELINE:
            level, spread = robust_moments(before)
        else:  # the change is older than the rows, so its share is taken out of the run's mean
            count, whole = moments[:, watcher_kernel.COUNT], moments[:, watcher_kernel.MEAN]
            share = np.minimum((time - cp) * complete.mean(), count - 1) / count
            level = (moments[:, watcher_kernel.ORIGIN] + whole - share * after) / (1 - share)
            spread = np.sqrt(moments[:, watcher_kernel.SQUARES] / count)
        sizes = after - level
        column = int(np.argmax(np.abs(sizes) / (spread + 1e-12 * np.abs(sizes) + 1e-300)))
        return float(sizes[column]), column

    def band(self, positions: np.ndarray, values: np.ndarray, alarms: list[Alarm]) -> Band:
        """Three deviations about each run's level before its change, from the run's start to its alarm."""
        centre, width = np.full((2, *values.shape), np.nan)
        known, start = self._watcher.baseline, 0
        for end, cp in [*((each.time, each.cp) for each in alarms), (np.inf, np.inf)]:
            stop, steady = positions.searchsorted([end, cp])
            calm = values[start:steady]
            calm = calm[~np.isnan(calm).any(axis=1)]
            if len(calm) > 1:
                centre[start:stop], width[start:stop] = robust_moments(calm)
            start = stop
        centre[:] = centre if known.mean is None else known.mean
        width = CLIP * (width if known.sigma is None else known.sigma)
        return Band(centre - width, centre + width)

    def snapshot(self) -> dict[str, Any]:
        return self._watcher.snapshot() | {
            "guarded": self._guarded,
            "relearning": self._relearning,
            "pending": np.array(self._pending).reshape(-1, self._columns),
            "unwatched": self.unwatched,
            "began": self._began,
            "fault": self.fault,
        }

    def resume(self, saved: dict[str, Any]) -> None:
        self._guarded, self._began = bool(saved["guarded"]), int(saved["began"])
        self.unwatched, self.fault = int(saved["unwatched"]), str(saved["fault"])
        self._start(bool(saved["relearning"]))
        self._watcher.resume({name: saved[name] for name in self._watcher.state})
        self._pending = array.array("d", saved["pending"].reshape(-1, self._columns).tobytes())
        self._learning = self._watcher.still_to_learn > 0
        if self._pending and self.still_to_learn < 1:
            raise ValueError("its baseline is longer than its settings say")
