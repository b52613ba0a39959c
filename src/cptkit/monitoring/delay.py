"""`delay`: how soon a monitor caught known changes, and how often it cried wolf."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.core.display import Printable, counted, readable
from cptkit.core.locations import as_locations
from cptkit.monitoring.monitor import Monitor

if TYPE_CHECKING:
    from plotnine import ggplot


@dataclass(frozen=True, eq=False, repr=False)
class Delays(Printable):
    """A monitor's alarms, as they stood, matched to the true changes."""

    method: str
    n_seen: int
    n_watched: int
    _table: pd.DataFrame
    _false_alarms: np.ndarray

    @property
    def false_alarms(self) -> np.ndarray:
        """The times of the alarms that were not the first after a change."""
        return self._false_alarms.copy()

    def tidy(self) -> pd.DataFrame:
        """One row a change: truth, detected, and its alarm's time, delay and cp, which are NaN for a miss."""
        return self._table.copy()

    def glance(self) -> pd.DataFrame:
        """One row: n_changes, n_detected, mean_delay, median_delay, n_false_alarms and arl.

        `arl` is the observations watched for each false alarm, and infinite without one. Like `arl0`, it
        leaves out those spent learning a baseline.
        """
        delays, n_false = self._table["delay"].dropna(), len(self._false_alarms)
        row = {
            "n_changes": len(self._table),
            "n_detected": len(delays),
            "mean_delay": delays.mean(),
            "median_delay": delays.median(),
            "n_false_alarms": n_false,
            "arl": self.n_watched / n_false if n_false else np.inf,
        }
        return pd.DataFrame([row])

    def plot(self) -> "ggplot":
        """Plot each change's delay over time, with the misses and the false alarms."""
        from cptkit.plots.alarms import delay_plot

        return delay_plot(self._table, self._false_alarms, self.n_seen, self._headline())

    def _headline(self) -> str:
        caught = f"{self._table['detected'].sum():,} of {counted(len(self._table), 'change')} detected"
        return f"{self.method} monitor: {caught}, {counted(len(self._false_alarms), 'false alarm')}"

    def summary_parts(self) -> list[str | pd.DataFrame]:
        figures = self.glance().iloc[0][["mean_delay", "median_delay", "arl"]]
        shown = ", ".join(
            f"{name} {readable(value)}" for name, value in figures.items() if np.isfinite(value)
        )
        return [self._headline(), *([shown] if shown else []), *([self._table] if len(self._table) else [])]


def delay(monitor: Monitor, truth: Any) -> Delays:
    """Judge a monitor against known changes.

    A change is detected by the first alarm with truth < time <= the next truth. Every other alarm is false.

    Parameters
    ----------
    monitor : Monitor
    truth : sequence of int, or Dataset
        The observations before each change, counted as the monitor's `time` is. It may be empty.

    Returns
    -------
    Delays
        `.tidy()` has a row a change, and `.glance()` the mean delay and the false alarms.

    Examples
    --------
    >>> import cptkit as cpt
    >>> watch = cpt.monitor("cusum", mean=0, sigma=1, h=4)
    >>> _ = watch.update([0] * 50 + [2] * 3)
    >>> cpt.delay(watch, [50]).tidy()
       truth  detected  time  delay    cp
    0     50      True  53.0    3.0  50.0
    """
    if not isinstance(monitor, Monitor):
        raise TypeError(
            f"delay takes a monitor, not {type(monitor).__name__}. To score a fit, use metrics()."
        )
    if getattr(truth, "changepoints", ()) is None:
        raise ValueError("this dataset has no single truth. Pass one of its .annotations.")
    changes = as_locations(getattr(truth, "changepoints", truth), "truth")
    if changes.size and changes[0] < 0:
        raise ValueError(f"truth has {changes[0]}, but it counts the observations before a change.")
    if changes.size and changes[-1] >= monitor.n_seen:
        warnings.warn(
            f"truth has {changes[-1]}, but the monitor has seen {monitor.n_seen} observations after its "
            "baseline. A change that it has not reached counts as missed.",
            stacklevel=2,
        )
    alarms = monitor.tidy()[["time", "cp"]]
    times = alarms["time"].to_numpy()
    first = times.searchsorted(changes, side="right")
    detected = first < np.append(first[1:], len(times))[: len(first)]
    matched = alarms.reindex(np.where(detected, first, -1)).reset_index(drop=True).astype(float)
    table = pd.DataFrame(
        {
            "truth": changes,
            "detected": detected,
            "time": matched["time"],
            "delay": matched["time"] - changes,
            "cp": matched["cp"],
        }
    )
    return Delays(monitor.method, monitor.n_seen, monitor.n_watched, table, np.delete(times, first[detected]))
