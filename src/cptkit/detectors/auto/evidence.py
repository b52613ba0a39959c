"""The deviance that one change saves at each place of a window, summed over some stories."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.signal import without_outliers
from cptkit.detectors.auto.stories import Story
from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE, WORK_ROWS, scan

_ROW = {"slope": ON_LINE + BEND, "trend": ON_LINE + BREAK}


class Witness(NamedTuple):
    """A series in which a change would be a step or a bend: values at some of the sample's rows."""

    values: np.ndarray
    rows: np.ndarray
    times: np.ndarray
    noise: Arma
    sloped: bool

    @classmethod
    def of_level(cls, story: Story) -> "Witness":
        values, noise = without_outliers(story.adjusted, story.aside)[0], story.signal.noise
        unit = max(noise.variance**0.5, 1e-9 * np.ptp(story.track.x))
        return cls(
            (values - values[0]) / unit,
            story.track.rows,
            story.track.times,
            noise,
            story.signal.form != "levels",
        )

    @classmethod
    def of_spread(cls, story: Story) -> "Witness":
        sizes = np.sqrt(np.abs(story.signal.noise.whiten((story.residuals * ~story.outliers)[None])[0]))
        return cls(sizes / (sizes.std() or 1.0), story.track.rows, story.track.times, Arma(), False)

    def gains(self, kind: str, start: int, end: int) -> np.ndarray:
        """The gain of a change before each of the sample's rows from `start` to `end`."""
        first, last = self.rows.searchsorted([start, end]).tolist()
        if last - first < 2:
            return np.zeros(end - start)
        work = np.zeros((WORK_ROWS, last - first + 1))
        scan(self.values, self.times, first, last, -np.inf, np.inf, self.noise, work)
        return np.nan_to_num(
            work[
                _ROW.get(kind, ON_LINE if self.sloped else ON_LEVEL),
                self.rows.searchsorted(np.arange(start, end)) - first,
            ]
        )


class Evidence:
    """What several stories say of a change together."""

    def __init__(self, stories: Iterable[Story]) -> None:
        self.stories = list(stories)

    @functools.cached_property
    def _levels(self) -> list[Witness]:
        return [Witness.of_level(each) for each in self.stories]

    @functools.cached_property
    def _spreads(self) -> list[Witness]:
        return [Witness.of_spread(each) for each in self.stories]

    def gains(self, kind: str, start: int, end: int) -> np.ndarray:
        """The gain of a change of this kind before each of the sample's rows from `start` to `end`."""
        known = kind_of(kind)
        levels = self._levels if {"level", "slope"} & set(known.parameters) else []
        spreads = [] if known.in_signal else self._spreads
        return sum((each.gains(kind, start, end) for each in levels + spreads), np.zeros(end - start))
