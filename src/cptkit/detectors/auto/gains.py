"""The deviance that one change saves at each place of a window, summed over some columns."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.decomposition import Decomposition
from cptkit.detectors.auto.signal import without_outliers
from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE, WORK_ROWS, scan

_ROW = {"slope": ON_LINE + BEND, "trend": ON_LINE + BREAK}


class Scores(NamedTuple):
    """Values at some of the sample's rows, in which a change would be a step or a bend."""

    values: np.ndarray
    rows: np.ndarray
    times: np.ndarray
    noise: Arma
    sloped: bool

    @classmethod
    def of_level(cls, fit: Decomposition) -> "Scores":
        channel, values, noise = fit.channel, without_outliers(fit.adjusted, fit.aside)[0], fit.signal.noise
        unit = max(noise.variance**0.5, 1e-9 * np.ptp(channel.x))
        return cls(
            (values - values[0]) / unit, channel.rows, channel.times, noise, fit.signal.form != "levels"
        )

    @classmethod
    def of_spread(cls, fit: Decomposition) -> "Scores":
        sizes = np.sqrt(np.abs(fit.signal.noise.whiten((fit.residuals * ~fit.outliers)[None])[0]))
        return cls(sizes / (sizes.std() or 1.0), fit.channel.rows, fit.channel.times, Arma(), False)

    def gains(self, kind: str, start: int, end: int) -> np.ndarray:
        first, last = self.rows.searchsorted([start, end]).tolist()
        if last - first < 2:
            return np.zeros(end - start)
        work = np.zeros((WORK_ROWS, last - first + 1))
        scan(self.values, self.times, first, last, -np.inf, np.inf, self.noise, work)
        row = _ROW.get(kind, ON_LINE if self.sloped else ON_LEVEL)
        return np.nan_to_num(work[row, self.rows.searchsorted(np.arange(start, end)) - first])


class Gains:
    """What several columns say of a change together."""

    def __init__(self, fits: Iterable[Decomposition]) -> None:
        self.fits = list(fits)

    @functools.cached_property
    def _levels(self) -> list[Scores]:
        return [Scores.of_level(each) for each in self.fits]

    @functools.cached_property
    def _spreads(self) -> list[Scores]:
        return [Scores.of_spread(each) for each in self.fits]

    def between(self, start: int, end: int, kind: str) -> np.ndarray:
        """The gain of a change of this kind before each of the sample's rows from `start` to `end`."""
        known = kind_of(kind)
        levels = self._levels if {"level", "slope"} & set(known.parameters) else []
        spreads = [] if known.in_signal else self._spreads
        return sum((each.gains(kind, start, end) for each in levels + spreads), np.zeros(end - start))
