"""`monitor`: watch a stream, and raise an alarm when it changes."""

import numbers
import os
import threading
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.core.display import Printable, counted, readable
from cptkit.core.series import LARGEST, checked_labels, to_table
from cptkit.detectors.sequential.watcher import MAX_COLUMNS, Alarm, Times, Watcher
from cptkit.monitoring import saving
from cptkit.monitoring.labels import Labels
from cptkit.monitoring.request import Request
from cptkit.monitoring.restarting import REMEMBERED, Restarting
from cptkit.registry import find_monitor

if TYPE_CHECKING:
    from plotnine import ggplot

    from cptkit.models.model import Model

DEFAULT_BASELINE = 30
PLOTTED_COLUMNS = 6


class Monitor(Printable):
    """A sequential test, with its alarms so far. `monitor` makes one, and `cptkit.load` resumes one."""

    def __init__(self, request: Request, columns: int | None) -> None:
        self._request, self._lock = request, threading.Lock()
        self._names: tuple[str, ...] | None = None
        self._clock = 0  # the next point's position: negative within the first baseline
        self._alarms: list[Alarm] = []
        self._labels = Labels()
        self._prepare(columns)

    @property
    def method(self) -> str:
        return self._request.method

    @property
    def request(self) -> dict[str, Any]:
        """The arguments of `monitor` that start one like it, with the baseline as a count."""
        request = self._request
        size = None if request.self_starting else request.size
        named = {"method": self.method, "baseline": size, "mean": request.mean, "sigma": request.sigma}
        return {name: value for name, value in named.items() if value is not None} | request.options

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as resolved, such as the threshold."""
        known = {"mean": self._request.mean, "sigma": self._request.sigma}
        given = {name: value for name, value in known.items() if value is not None}
        return {"baseline": self._request.size, **given, **self._test.settings}

    @property
    def n_seen(self) -> int:
        """The observations so far, gaps included, not counting the baseline that was given."""
        return max(self._clock, 0)

    @property
    def n_watched(self) -> int:
        """`n_seen`, less the observations that were spent learning a baseline."""
        return self.n_seen - self._test.unwatched

    @property
    def alarm_times(self) -> np.ndarray:
        """How many observations had been seen at each alarm."""
        return np.array([alarm.time for alarm in self._alarms], dtype=np.int64)

    @property
    def last_time(self) -> float | None:
        """The latest date among the labels so far, in seconds since 1970, or None without dates."""
        return self._labels.latest

    @property
    def model(self) -> "Model | None":
        """The seasons and noise that it has learned, or None if it has learned none."""
        return self._test.model

    def update(self, values: Any) -> pd.DataFrame:
        """Take one point or many, and return the new alarms, with the columns of `tidy`.

        Any chunking gives the same alarms. NaN is a gap, which takes up time and is otherwise skipped.
        An update that is refused changes nothing.

        Parameters
        ----------
        values : number, list, array, Series or DataFrame
            The next observations, with time in rows.

        Returns
        -------
        DataFrame
            One row for each alarm that these observations raised.

        Examples
        --------
        >>> import cptkit as cpt
        >>> cpt.monitor("cusum", mean=0, sigma=1, h=4).update([0, 0, 3, 3])[["time", "cp"]]
           time  cp
        0     4   2
        """
        with self._lock:
            known, fault = len(self._alarms), self._fault
            if isinstance(values, float | int) and self._columns == 1 and -LARGEST <= values <= LARGEST:
                self._take_point(values)
            else:
                self._take_rows(*self._checked(values))
            table = self._table(known) if len(self._alarms) > known else self._empty_table()
        if self._fault != fault:
            warnings.warn(self._fault, stacklevel=2)
        return table

    def tidy(self) -> pd.DataFrame:
        """One row an alarm: time (observations seen), cp (the estimated change), statistic, threshold, size.

        Some methods add the `kind` of change, or the `column` that moved most. If the values came with an
        index, `label` is that of the alarm's own row, and `cp_label` that of the first after the change.
        """
        return self._table(0)

    def glance(self) -> pd.DataFrame:
        """One row for the monitor: its settings as resolved, and its counts."""
        counts = {"n_seen": self.n_seen, "n_alarms": len(self._alarms)}
        learning = self._test.still_to_learn > 0
        return pd.DataFrame([{"method": self.method, **self.settings, **counts, "learning": learning}])

    def plot(self) -> "ggplot":
        """Plot the latest 2,000 points (of up to six columns) against the expected band, with the alarms."""
        from cptkit.plots.alarms import alarm_plot

        times = np.arange(max(self._clock - REMEMBERED, 0), self.n_seen)
        values = self._recent[times % REMEMBERED]
        band = self._test.band(times, values, self._alarms)
        names = self._column_names()[:PLOTTED_COLUMNS]
        panels = {name: np.array([each[:, i] for each in (values, *band)]) for i, name in enumerate(names)}
        return alarm_plot(times, self._labels.axis(times), panels, self.tidy(), self._headline())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the monitor as JSON, whole or not at all. `cptkit.load` resumes it."""
        saving.write_text(saving.document_of(self.__getstate__()), path)

    @classmethod
    def restore(cls, document: dict[str, Any]) -> "Monitor":
        """The monitor that a saved document describes. A state that does not hold together is refused."""
        restored = cls.__new__(cls)
        restored.__setstate__(saving.read_state(document))
        return restored

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {
                "request": dict(vars(self._request)),
                "columns": self._columns,
                "names": self._names,
                "clock": self._clock,
                "alarms": np.array([alarm[:5] for alarm in self._alarms], dtype=float).reshape(-1, 5),
                "changed": [alarm.what for alarm in self._alarms],
                "labels": self._labels.described(),
                "recent": self._latest(),
                "test": self._test.snapshot(),
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state if "changed" in state else saving.from_version_1(state)
        columns, names = state["columns"], state["names"]
        columns = None if columns is None else checks.integer("columns", columns, 1, MAX_COLUMNS)
        Monitor.__init__(self, Request(**state["request"]), columns)
        self._names = None if names is None else tuple(map(str, names))
        self._clock = checks.integer("clock", state["clock"], -(2**53), 2**53)
        for (time, cp, *figures), what in zip(state["alarms"].tolist(), state["changed"], strict=True):
            self._alarms.append(Alarm._make((int(time), int(cp), *figures, str(what))))
        self._labels = Labels.from_description(state["labels"])
        self._remember(state["recent"])
        self._test.resume(state["test"])

    def _prepare(self, columns: int | None) -> None:
        """Set the test up. Until the width of the data is known, one column stands in."""
        built = self._request.built(columns or 1)
        self._test = (
            Restarting(self._request, columns or 1, self._latest) if isinstance(built, Watcher) else built
        )
        self._columns, self._point = columns, np.empty((1, 1))
        self._recent = np.full((REMEMBERED, columns or 1), np.nan)
        self._no_alarms: pd.DataFrame | None = None

    @property
    def _fault(self) -> str:
        return self._test.fault

    def _latest(self) -> np.ndarray:
        """The rows that are remembered, in order, from the first that has a value."""
        rows = np.roll(self._recent, -self._clock % REMEMBERED, axis=0)
        return rows[np.append(~np.isnan(rows).all(axis=1), True).argmax() :]

    def _remember(self, rows: np.ndarray) -> None:
        """Keep the rows that end at the clock."""
        rows = rows[-REMEMBERED:]
        self._recent[np.arange(self._clock - len(rows), self._clock) % REMEMBERED] = rows

    def _column_names(self) -> tuple[str, ...]:
        count = self._columns or 1
        return self._names or (("value",) if count == 1 else tuple(f"x{i}" for i in range(count)))

    def _table(self, first: int) -> pd.DataFrame:
        alarms, row = self._alarms[first:], self._request.row
        time, cp, statistic, threshold, size = np.array([each[:5] for each in alarms], float).reshape(-1, 5).T
        columns: dict[str, Any] = {"time": time.astype(np.int64), "cp": cp.astype(np.int64)}
        columns |= {"statistic": statistic, "threshold": threshold, "size": size}
        if row.multivariate:
            names = self._column_names()
            columns["column"] = pd.array([each.what and names[int(each.what)] for each in alarms], "str")
        elif not isinstance(self._test, Restarting):
            columns["kind"] = pd.array([each.what for each in alarms], "str")
        return pd.DataFrame(columns | self._labels.of_alarms(first, len(alarms)))

    def _empty_table(self) -> pd.DataFrame:
        """Building a frame takes far longer than a test, so this one is reused until it is altered."""
        table = self._no_alarms
        if table is None or table.index is not self._axes[0] or table.columns is not self._axes[1]:
            table = self._no_alarms = self._table(len(self._alarms))
            self._axes: list[pd.Index] = table.axes
        return table

    def _checked(self, values: Any) -> tuple[np.ndarray, pd.Index | None, tuple[str, ...] | None]:
        """The update as rows of this monitor's width, with their labels and its column names."""
        if isinstance(values, dict) and not any(map(checks.is_sequence, values.values())):
            values = pd.DataFrame([values])
        elif pd.api.types.is_scalar(values) or getattr(values, "ndim", 1) == 0:
            values = np.ma.atleast_1d(values)
        if (checks.is_sequence(values) or hasattr(values, "__array__")) and len(values) == 0:
            return np.empty((0, self._columns or 1)), None, None
        rows, labels, names = _table(
            values, "the update", self._columns != 1 and isinstance(values, pd.Series)
        )
        if not self._request.row.multivariate:
            if rows.shape[1] > 1:
                self._request.built(rows.shape[1])  # refuses, and says why
            return rows, labels, names
        if rows.shape[1] == 1 and self._columns != 1 and np.ndim(values) == 1:
            if self._columns is None and 1 < len(rows) <= MAX_COLUMNS:
                raise ValueError(
                    f"{len(rows)} values could be one row or one column. Give {self.method} its first "
                    "update in two dimensions, with time in rows, such as [row]."
                )
            if self._columns is not None:
                names = tuple(labels) if labels is not None and labels.inferred_type == "string" else None
                rows, labels = rows.reshape(1, -1), None
        if self._columns not in (None, rows.shape[1]):
            raise ValueError(
                f"the update has {rows.shape[1]} columns, but the monitor watches {self._columns}."
            )
        if rows.shape[1] > 1 and names and self._names and names != self._names:
            raise ValueError(
                f"the update has the columns {readable(names)}, but the monitor watches "
                f"{readable(self._names)}, in that order."
            )
        return rows, labels, names

    def _take_point(self, value: float) -> None:
        """`_take_rows` for one number, without its overhead."""
        self._point[0, 0], times = value, Times(None, self._labels.dated)
        found = self._test.alarms(self._point, self._clock, times)
        if found or self._labels.dtype is not None:
            self._labels.add(None, self._clock, 1, found, times.dated)
        self._recent[self._clock % REMEMBERED, 0] = value
        self._clock += 1
        self._alarms += found

    def _take_rows(self, rows: np.ndarray, labels: pd.Index | None, names: tuple[str, ...] | None) -> None:
        if len(rows) == 0:
            return
        if self._columns is None:
            self._prepare(rows.shape[1])
        found = self._test.alarms(rows, self._clock, times := self._labels.times_of(labels))
        if labels is not None and self._labels.dtype is None:
            self._no_alarms = None
        self._labels.add(labels, self._clock, len(rows), found, times.dated)
        self._clock, self._names = self._clock + len(rows), self._names or names
        self._alarms += found
        self._remember(rows)

    def _headline(self) -> str:
        alarms = counted(len(self._alarms), "alarm") if self._alarms else "no alarm"
        return f"{self.method} monitor: {alarms} in {counted(self.n_seen, 'observation')}"

    def summary_parts(self) -> list[str | pd.DataFrame]:
        shown = [f"{name} {readable(value)}" for name, value in self.settings.items() if value is not None]
        parts: list[str | pd.DataFrame] = [self._headline(), ", ".join(shown), *filter(None, [self._fault])]
        if remaining := self._test.still_to_learn:
            parts.append(f"Learning a baseline: {counted(remaining, 'more observation')} before it watches.")
        return [*parts, self.tidy()] if self._alarms else parts


def monitor(
    method: str = "auto",
    baseline: Any = None,
    arl0: float | None = None,
    *,
    mean: Any = None,
    sigma: Any = None,
    seed: int = 0,
    **options: Any,
) -> Monitor:
    """Start watching a stream for a change.

    Parameters
    ----------
    method : str
        A name from `methods(monitors=True)`. The default learns the season, memory and tails of its stream.
    baseline : data or int, optional
        Data from before any change, or how many of the stream's first points are that data. Either way,
        `time` starts after it. Without one, the monitor learns from the first 30 points, and `time` counts
        them. After an alarm, a monitor is watching again within 30 points.
    arl0 : float, default 10,000
        The mean number of points watched before a false alarm. It sets the threshold.
    mean, sigma : float, or one for each column, optional
        The known noise deviation and, with it, the known mean. With both there is no baseline to learn.
    seed : int
        Taken as by every analysis. The alarms do not depend on it.
    **options
        The method's options, such as `threshold`. `methods(name, monitors=True)` lists them.

    Returns
    -------
    Monitor
        Its `update` takes one point or many, and returns the new alarms.

    Examples
    --------
    >>> import cptkit as cpt, numpy as np
    >>> x = np.random.default_rng(0).normal(size=400) + np.repeat([0, 3], [300, 100])
    >>> cpt.monitor(baseline=x[:100]).update(x[100:])[["time", "cp", "size"]].round(1)
       time   cp  size
    0   206  200   3.1
    """
    method = find_monitor(method).name
    checks.integer("seed", seed, most=2**64)
    options = {name: _frozen(value) for name, value in {"arl0": arl0, **options}.items() if value is not None}
    if mean is not None and baseline is not None:
        raise ValueError("a known mean leaves no baseline to learn: give mean and sigma, or baseline.")
    rows, labels, names = None, None, None
    if baseline is None:
        size = DEFAULT_BASELINE if mean is None else 0
    elif isinstance(baseline, numbers.Number):
        size = checks.integer("baseline", baseline)
    else:
        rows, labels, names = _table(baseline, "the baseline")
        size = int((~np.isnan(rows).any(axis=1)).sum())
    request = Request(method, size, baseline is None, _frozen(mean), _frozen(sigma), options)
    result = Monitor(request, request.columns if rows is None else rows.shape[1])
    if baseline is not None:
        result._clock = -size if rows is None else -len(rows)
    if rows is not None:
        result._take_rows(rows, labels, names)
    if result._fault:
        warnings.warn(result._fault, stacklevel=2)
    return result


def _table(values: Any, name: str, one_row: bool = False) -> tuple[np.ndarray, Any, tuple[str, ...] | None]:
    """Checked values, labels and column names. The labels of one row name columns, and need no order."""
    rows, labels, names = to_table(values, name)
    if labels is not None and not one_row:
        labels = checked_labels(labels, len(rows))
    too_large = np.abs(rows) > LARGEST
    if too_large.any():
        position, value = too_large.any(axis=1).argmax(), rows[too_large][0]
        if np.isinf(value):
            raise ValueError(f"{name} has an infinite value at position {position}. Use NaN to mark a gap.")
        raise ValueError(f"{name} has {value:g} at position {position}, past {LARGEST:g}. Rescale it.")
    return rows, labels, names


def _frozen(value: Any) -> Any:
    """An option as plain values, which later changes to the caller's own cannot reach."""
    if isinstance(value, dict):
        return dict(value)
    return tuple(np.asarray(value, dtype=object).tolist()) if checks.is_sequence(value) else value
