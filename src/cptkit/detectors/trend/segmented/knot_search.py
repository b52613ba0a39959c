"""A local search for the knots of a broken line. Arrays of knots hold the first and last times too."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.detectors.trend.segmented.kernel import fit_heights, relocate, replacements
from cptkit.models.signal import segment_bounds

_ADD, _MERGE = 0, 2  # how many knots one new knot replaces
_TOLERANCE = 1e-2
_MOST_SWEEPS = 100


@dataclass(slots=True)
class KnotSearch:
    """Values are in noise deviations or, if the noise is not known, in the least that it may be.

    Each row of `values` is a mean and its count. `pure_error` is the sum of squares about those means.
    """

    times: np.ndarray
    values: np.ndarray
    min_size: int
    known_noise: bool
    pure_error: float = 0.0

    def at_changes(self, changepoints: np.ndarray) -> np.ndarray:
        return self.times[np.concatenate(([0], changepoints - 1, [-1]))]

    def changepoints(self, knots: np.ndarray) -> np.ndarray:
        """The number of observations up to the one nearest each inner knot."""
        inner, after = knots[1:-1], np.searchsorted(self.times, knots[1:-1])
        return after + (inner - self.times[after - 1] > self.times[after] - inner)

    def keeps_min_size(self, knots: np.ndarray) -> bool:
        return bool(np.diff(segment_bounds(self.changepoints(knots), len(self.times))).min() >= self.min_size)

    def squares(self, knots: np.ndarray) -> float:
        return fit_heights(self.times, self.values, knots)[1]

    def relocated(self, knots: np.ndarray, tolerance: float = _TOLERANCE) -> np.ndarray:
        knots = knots.copy()
        relocate(self.times, self.values, knots, self.min_size, tolerance, _MOST_SWEEPS)
        return knots

    def penalised(self, knots: np.ndarray, penalty: float, most: float = math.inf) -> np.ndarray:
        """Add and merge knots for as long as that lowers the misfit plus `penalty` for each."""
        knots = self.relocated(knots)
        score, move, failures = self._misfit(self.squares(knots)) + penalty * len(knots), _ADD, 0
        while failures < 2:
            failures += 1
            places, costs = replacements(self.times, self.values, knots, self.min_size, move)
            change = penalty if move == _ADD else -penalty
            worthwhile = int(np.sum(self._misfit(costs) + penalty * len(knots) + change < score))
            # All the moves that lower the score alone, or else the best, which may once the others adjust.
            for count in sorted({max(worthwhile, 1), 1}, reverse=True):
                trial = self._apply(knots, move, places, costs, count)
                if trial is not None and len(trial) - 2 <= most:
                    trial_score = self._misfit(self.squares(trial)) + penalty * len(trial)
                    if trial_score < score - _TOLERANCE:
                        knots, score, failures = trial, trial_score, 0
                        break
            move = _MERGE - move
        return knots

    def resized(self, knots: np.ndarray | None, count: int) -> np.ndarray | None:
        """Add or merge knots until there are `count`, or None if that leaves no room."""
        while knots is not None and (missing := count + 2 - len(knots)):
            move = _ADD if missing > 0 else _MERGE
            places, costs = replacements(self.times, self.values, knots, self.min_size, move)
            knots = self._apply(knots, move, places, costs, max(abs(missing) // 8, 1))
        return knots

    def exchanged(self, knots: np.ndarray) -> np.ndarray:
        """Trade the least useful knots for better ones elsewhere, for as long as that helps."""
        knots = self.relocated(knots)
        count = len(knots) - 2
        for detour in (1, -1, 2):
            trial = self.resized(self.resized(knots, max(count + detour, 0)), count)
            while trial is not None and self.squares(trial) < self.squares(knots) - _TOLERANCE:
                knots, trial = trial, self.resized(self.resized(trial, max(count + detour, 0)), count)
        return knots

    def _misfit(self, squares: np.ndarray | float) -> np.ndarray:
        n, squares = self.values[:, 1].sum(), squares + self.pure_error
        if self.known_noise:
            return np.asarray(squares)
        return np.minimum(squares, n) + n * np.log(np.maximum(squares / n, 1.0))

    def _apply(
        self, knots: np.ndarray, move: int, places: np.ndarray, costs: np.ndarray, count: int
    ) -> np.ndarray | None:
        """Make those of the `count` best moves that do not touch each other, then let every knot adjust."""
        if move == _MERGE and len(knots) == 3:
            return knots[[0, 2]]
        busy, kept, added = np.zeros(len(knots), bool), np.ones(len(knots), bool), []
        for j in np.argsort(costs, kind="stable")[:count]:
            if costs[j] < np.inf and not busy[j : j + move + 2].any():
                busy[j : j + move + 2], kept[j + 1 : j + move + 1] = True, False
                added.append(places[j])
        return self.relocated(np.sort(np.append(knots[kept], added))) if added else None
