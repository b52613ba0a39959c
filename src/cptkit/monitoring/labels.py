"""The labels that came with a stream's values: those of its latest rows, and of its alarms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core.series import LabelCalendar
from cptkit.detectors.sequential.watcher import Alarm, Times
from cptkit.monitoring.restarting import REMEMBERED
from cptkit.result.encoding import decode_index, encode_index


@dataclass
class Labels:
    """None stands for a row that had no label.

    Attributes
    ----------
    recent : a ring, by position
    alarms : for each alarm, the label of its row and then that of the first row after its change
    dtype : that of the first labels, or None while there have been none
    latest : the latest date, in seconds
    """

    recent: np.ndarray = field(default_factory=lambda: np.full(REMEMBERED, None))
    alarms: list[Any] = field(default_factory=list)
    dtype: Any = None
    dated: bool = False
    latest: float | None = None

    def times_of(self, labels: pd.Index | None) -> Times:
        """The labels as times. Dates go by the clock on the wall, as seasons do."""
        if labels is None or (isinstance(labels, pd.RangeIndex) and labels.step == 1):
            return Times(None, self.dated)
        if (local := LabelCalendar(labels).local) is not None:
            return Times(seconds_of(local), True)
        if isinstance(labels, pd.TimedeltaIndex) and not self.dated:
            return Times(labels.total_seconds().to_numpy())
        return Times(
            labels.to_numpy(float) if labels.dtype.kind in "iuf" and not self.dated else None, self.dated
        )

    def add(self, labels: pd.Index | None, clock: int, n: int, found: list[Alarm], dated: bool) -> None:
        """Take n rows from this position on, and label the alarms that they raised."""
        for alarm in found:
            for position in (alarm.time - 1, alarm.cp):
                if alarm.time - position > REMEMBERED:
                    self.alarms.append(None)
                elif position < clock:
                    self.alarms.append(self.recent[position % REMEMBERED])
                else:
                    self.alarms.append(None if labels is None else labels[position - clock])
        places = np.arange(clock + max(n - REMEMBERED, 0), clock + n) % REMEMBERED
        self.recent[places] = None if labels is None else labels[-REMEMBERED:].to_numpy(object)
        if labels is not None:
            self.dated, self.dtype = dated, labels.dtype if self.dtype is None else self.dtype
            if (instants := LabelCalendar(labels[-1:]).instants) is not None and instants.dtype.kind == "M":
                self.latest = float(seconds_of(instants)[0])

    def of_alarms(self, first: int, count: int) -> dict[str, pd.Index]:
        """The columns for these alarms, if there have been any labels."""
        if self.dtype is None:
            return {}
        labels = self.alarms[2 * first : 2 * (first + count)]
        index = pd.Index(labels) if labels else pd.Index([], self.dtype)
        return {"label": index[::2], "cp_label": index[1::2]}

    def axis(self, positions: np.ndarray) -> pd.Index:
        """The labels at these positions if they are times that rise, and else the positions."""
        labels = pd.Series(self.recent[positions % REMEMBERED].tolist()).ffill().bfill()
        if self.dated and labels.dtype.kind == "O" and not isinstance(labels.dtype, pd.PeriodDtype):
            local = LabelCalendar(pd.Index(labels.astype(str))).local
            labels = labels if local is None else pd.Series(local)
        is_time = labels.dtype.kind in "Mmiuf" or isinstance(labels.dtype, pd.PeriodDtype)
        return (
            pd.Index(labels)
            if is_time and labels.is_monotonic_increasing
            else pd.Index(positions, name="time")
        )

    def described(self) -> dict[str, Any]:
        if self.dtype is None:
            return {"n_alarms": len(self.alarms)}
        every = [*self.recent, *self.alarms]
        known = np.array([label is not None for label in every])
        index = pd.Index([label for label in every if label is not None])
        return {
            "n_alarms": len(self.alarms),
            "known": np.packbits(known).tobytes().hex(),
            "index": encode_index(index),
            "dated": self.dated,
            "latest": self.latest,
        }

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> "Labels":
        every = np.full(REMEMBERED + saved["n_alarms"], None)
        if (index := decode_index(saved.get("index"))) is None:
            return cls(alarms=every[REMEMBERED:].tolist())
        known = np.unpackbits(np.frombuffer(bytes.fromhex(saved["known"]), np.uint8), count=len(every))
        every[known.astype(bool)] = index.to_numpy(object)
        return cls(
            every[:REMEMBERED], every[REMEMBERED:].tolist(), index.dtype, saved["dated"], saved["latest"]
        )


def seconds_of(dates: np.ndarray) -> np.ndarray:
    return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
