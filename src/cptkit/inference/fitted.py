"""A fit on arrays: its model, its data and its changes."""

import functools
from dataclasses import dataclass

import numpy as np

from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of
from cptkit.models.model import Model
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.models.weighting import roots_of

_LONGEST_SPIKE = 2


@dataclass(frozen=True)
class Fitted:
    """A model with its data and its changes.

    Attributes
    ----------
    observed : (n, columns), all of which vary unless none does
    steps : the times in the units of the model's periods
    covariates : the regressors, if their coefficients are what changes
    kinds : what changes at each of the `changepoints`
    found : the memory that the method itself found in each column's noise, if any
    missing : the cells that only stand in for a gap, or None
    given : the numbers of the changes that were named beforehand, and so stay whatever their evidence
    weights : each row's precision over their mean, or None. The noise is that of a weight of 1
    """

    model: Model
    observed: np.ndarray
    times: np.ndarray
    steps: np.ndarray
    covariates: np.ndarray | None
    changepoints: np.ndarray
    change_in: str
    kinds: np.ndarray
    found: tuple[Arma, ...] = ()
    missing: np.ndarray | None = None
    given: tuple[int, ...] = ()
    weights: np.ndarray | None = None

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The data less any season."""
        return self.observed - self.model.season

    @functools.cached_property
    def has_signal(self) -> bool:
        """Whether some changes are in a signal. Otherwise they are in the distribution of the values."""
        kinds = {self.change_in, *self.kinds.tolist()}
        in_signal = self.model.chosen or any(kind_of(each).in_signal for each in kinds)
        return in_signal and self.model.family == "gaussian"

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Values with the model's own origin and units taken out, where the family allows that."""
        return (values - self.values[0]) / self.units if self.model.family == "gaussian" else values

    @functools.cached_property
    def units(self) -> np.ndarray:
        return _ranges(self.values)

    def design(self, start: int, end: int) -> np.ndarray | None:
        """The regressors of one window, a constant and the covariates, if there are any."""
        if self.covariates is None:
            return None
        centred = self.covariates[start:end] - self.covariates[start]
        return np.hstack((np.ones((end - start, 1)), centred / _ranges(centred)))

    def bounds(self, kept: np.ndarray) -> np.ndarray:
        """The segments' bounds with only the changes whose numbers are in `kept`."""
        return segment_bounds(self.changepoints[kept], len(self.observed))

    def signal(self, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The least-squares signal with only those changes."""
        design = self.design(0, len(values))
        return self.model.fit(values, self.times, self.changepoints[kept], design, self.weights)

    @functools.cached_property
    def roots(self) -> np.ndarray | float:
        """What residuals are multiplied by, to give them one variance."""
        return roots_of(self.weights)

    def candidates(self) -> np.ndarray:
        """The changes less those that trace an outlier. One edge stays, in case the level changes there."""
        changes = np.arange(len(self.changepoints))
        if self.model.shape != "broken line":
            return np.delete(changes, self.spikes() + 1)
        # Two bends in a row make a step, and it takes three to go out and come back.
        short = np.diff(self.bounds(changes)) <= _LONGEST_SPIKE
        return changes[~(short[:-1] & short[1:])]

    def spikes(self) -> np.ndarray:
        """The first change of each pair that only cuts out an outlier or two from between longer segments."""
        bounds = segment_bounds(self.changepoints, len(self.values))
        lengths = np.diff(bounds)
        short = (lengths[1:-1] <= _LONGEST_SPIKE) & (np.minimum(lengths[:-2], lengths[2:]) > _LONGEST_SPIKE)
        jumping = self.has_signal and self.model.shape != "broken line"
        if not (jumping and short.any()) or (self.values[1:] == self.values[:-1]).mean() > 0.8:
            return self.changepoints[:0]
        jumps = np.diff(segment_means(self.values, bounds), axis=0) / self.units
        return np.flatnonzero(short & ((jumps[:-1] * jumps[1:]).sum(axis=1) < 0))

    def n_parameters(self, n_changes: int) -> int:
        """How many numbers a signal has fitted to one column, the changes' places included."""
        each = 1 + (self.model.sloped if self.covariates is None else self.covariates.shape[1])
        return (n_changes + 1) * each + n_changes


def _ranges(values: np.ndarray) -> np.ndarray:
    ranges = np.ptp(values, axis=0)
    return np.where(ranges > 0, ranges, 1.0)
