"""Observations at one x, which least squares sees only through their mean and their number."""

from typing import NamedTuple

import numpy as np

from cptkit.models.signal import centred, segment_bounds, segment_means


class Replicates(NamedTuple):
    """The rows from bounds[i] to bounds[i + 1] share the i-th distinct time."""

    bounds: np.ndarray

    @classmethod
    def at(cls, times: np.ndarray) -> "Replicates":
        return cls(segment_bounds(1 + np.flatnonzero(np.diff(times)), len(times)))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.bounds)

    def means(self, values: np.ndarray) -> np.ndarray:
        return segment_means(values[:, None], self.bounds)[:, 0]

    def pure_error(self, values: np.ndarray) -> float:
        """The sum of squares about those means, which no line can explain."""
        return float(np.sum(centred(values[:, None], self.bounds) ** 2))
