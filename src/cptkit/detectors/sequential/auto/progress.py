"""All that the default monitor has learned, and its form in a saved file."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.fitting import Fit, first_state
from cptkit.detectors.sequential.auto.history import EXPECTED, N_COLUMNS, History
from cptkit.detectors.sequential.auto.limits import N_CHARTS, SOURCES
from cptkit.detectors.sequential.auto.regimes import ONE_MODE
from cptkit.detectors.sequential.auto.season import Clock, Season
from cptkit.detectors.sequential.watcher import LOOK_BACK
from cptkit.models.modes import Modes


class Suspicion(NamedTuple):
    """A chart passed its limit after `head` readings of a change from the level `before`, at `position`."""

    position: float
    head: int
    before: float
    statistic: float
    in_spread: bool


@dataclass
class Progress:
    """Its arrays are replaced and never changed, so that a shallow copy is enough to undo an update.

    Attributes
    ----------
    to_learn : the readings still to come in the baseline, or after an alarm
    state : the filter's
    sums : each chart's value, and the readings since it was 0
    events : (events, 2), the position at which each change began, and that from which its level is known
    count : the readings so far, of which `unwatched` took up time in being learned
    fitted_at, fit_due : the counts at which the seasons were last fitted, and the noise next will be
    watched_from : the position after the baseline, and `resumed` that after the last event
    hold : if readings are held, the most repeats that are no new reading. `repeats` counts the present run
    drift : the sum of the changes that were under `min_change`, since the last alarm
    """

    to_learn: int
    history: History = field(default_factory=History)
    season: Season = field(default_factory=Season)
    fit: Fit | None = None
    state: np.ndarray = field(default_factory=lambda: first_state(0.0, ONE_MODE))
    sums: np.ndarray = field(default_factory=lambda: np.zeros((2, N_CHARTS)))
    events: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    suspicion: Suspicion | None = None
    count: int = 0
    unwatched: int = 0
    fitted_at: int = 0
    fit_due: int = 0
    watched_from: float = -np.inf
    resumed: float = -np.inf
    hold: int = 0
    repeats: int = 0
    drift: float = 0.0
    dated: bool = False

    def described(self) -> dict[str, Any]:
        """In plain values and arrays. What was expected of a reading is kept only while it may be used."""
        rows, fit = self.history.rows, self.fit
        return vars(self) | {
            "history": (
                rows[:, :EXPECTED].T.copy(),
                rows[-LOOK_BACK:, EXPECTED:].copy(),
                self.history.stride,
            ),
            "season": vars(self.season) | {"clock": dict(vars(self.season.clock))},
            "fit": fit and vars(fit) | {"filter": tuple(fit.filter), "modes": tuple(fit.modes)},
            "suspicion": self.suspicion and tuple(self.suspicion),
        }

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> "Progress":
        """The inverse of `described`. Kernels check no bounds, so what could lead them astray is refused."""
        (readings, latest, stride), season, fit = saved["history"], saved["season"], saved["fit"]
        rows = np.full((readings.shape[1], N_COLUMNS), np.nan)
        rows[:, :EXPECTED], rows[len(rows) - len(latest) :, EXPECTED:] = readings.T, latest
        if fit is not None:
            fit = Fit(**fit | {"filter": kernel.Filter(*fit["filter"]), "modes": Modes(*fit["modes"])})
            if (
                fit.charts.shape != (kernel.LIMIT + 1, N_CHARTS)
                or (fit.charts[kernel.SOURCE] != SOURCES).any()
            ):
                raise ValueError("its charts are not those of this monitor")
        if saved["state"].shape != (kernel.N_STATE,) or saved["sums"].shape != (2, N_CHARTS):
            raise ValueError("its sums do not fit its charts")
        if min(saved["to_learn"], saved["count"], saved["hold"], stride - 1) < 0:
            raise ValueError("its count of observations is negative")
        parts = {
            "history": History(rows, stride),
            "season": Season(**season | {"clock": Clock(**season["clock"])}),
            "fit": fit,
            "suspicion": saved["suspicion"] and Suspicion(*saved["suspicion"]),
        }
        return cls(**saved | parts)
