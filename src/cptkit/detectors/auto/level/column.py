"""One column made ready for the judge, and its pieces under a set of changes."""

from functools import cached_property

import numpy as np

from cptkit.detectors.auto.level.features_kernel import fit_pieces
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import CLIP, TIED, WANDERING
from cptkit.models.robust import centres, despiked, median, sketches, spreads
from cptkit.models.scaling import noise_scale
from cptkit.search.scan import WORK_ROWS, best_places

SHORTEST = 2
"""One point alone is an outlier, so a segment has two."""

UNLIMITED = np.array([[-np.inf, np.inf]])
_NO_BURSTS = np.empty(0)


def mid_ranks(x: np.ndarray) -> np.ndarray:
    """Ranks that ties share. x is in noise deviations, and values within rounding error are tied."""
    order = x.argsort()
    ordered, ranks = x[order], np.empty(len(x))
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] > ordered[:-1] + 1e-6, [True])))
    ranks[order] = ((edges[1:] + edges[:-1]) / 2).repeat(edges[1:] - edges[:-1])
    return ranks


class Column:
    """A series in units of its point-to-point noise, with all that does not depend on its changes.

    Attributes
    ----------
    habit : the number and the usual depth of the `bursts` that were set aside, each plus 1
    raw : the values, less their median, over `unit`
    values : the same with lone spikes drawn in
    tied : the share of neighbours that are equal. Where it is large, rare values are no outliers
    about_level, about_line : the noise, and its Schwarz criterion, if nothing changes
    variances : about one level, and about one line
    """

    def __init__(self, x: np.ndarray, times: np.ndarray, bursts: np.ndarray = _NO_BURSTS) -> None:
        self.n, self.times, self.unit = len(x), times, noise_scale(x)
        self.habit = 1 + len(bursts), 1 + (median(bursts) / self.unit if len(bursts) else 0)
        self.raw = (x - median(x)) / self.unit
        self.moves = self.raw[1:] - self.raw[:-1]
        self.tied = np.count_nonzero(np.abs(self.moves) < 1e-6) / self.n
        self.least_spread = CLIP / 2 if self.tied > TIED else 0.02
        self.values, self.work = despiked(self.raw), np.empty((WORK_ROWS, self.n))
        self._whole = np.array([0, self.n])
        self._residuals = fit_pieces(self.values, times, self._whole, UNLIMITED)[0]
        self.variances = np.einsum("ij,ij->i", self._residuals, self._residuals) / self.n + 1e-9

    @cached_property
    def ranks(self) -> np.ndarray:
        return mid_ranks(self.raw)

    @cached_property
    def about_level(self) -> tuple[Arma, float]:
        return fit_arma(self._residuals[0], self._whole)

    @cached_property
    def about_line(self) -> tuple[Arma, float]:
        return fit_arma(self._residuals[1], self._whole)

    def best_places(
        self, windows: np.ndarray, limits: np.ndarray, noise: Arma
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `scan.best_places`, for its values."""
        return best_places(self.values, self.times, windows, limits, noise, self.work)


class Segments:
    """The segments between some bounds: robust levels and spreads, and each one's limits for outliers."""

    def __init__(self, column: Column, bounds: np.ndarray) -> None:
        self.bounds, self.lengths = bounds, bounds[1:] - bounds[:-1]
        self.samples = sketches(column.raw, bounds[:-1], bounds[1:])
        self.medians, self.spreads = centres(self.samples), spreads(self.samples)
        # A few points say little of their own spread.
        reach = (CLIP + 0.5) * np.maximum(self.spreads, np.maximum(self.lengths < 12, column.least_spread))
        # Where a segment wanders, its far values are its course and no outliers.
        wanders = self.spreads[:, None] ** 2 > WANDERING
        course = np.where(wanders, self.samples[:, [2, -3]], self.medians[:, None])
        self.limits = course + reach[:, None] * (-1.0, 1.0)
        self.change_limits = np.minimum(self.limits[:-1], self.limits[1:])
        self.change_limits[:, 1] = np.maximum(self.limits[:-1, 1], self.limits[1:, 1])


class Pieces(Segments):
    """The segments fitted by levels and by lines, with the noise that each leaves."""

    def __init__(self, column: Column, bounds: np.ndarray) -> None:
        super().__init__(column, bounds)
        self.residuals, self.means, self.slopes = fit_pieces(column.values, column.times, bounds, self.limits)
        self.about_levels, self.about_lines = (fit_arma(each, bounds) for each in self.residuals)
        self.sloped = self.about_levels[1] - self.about_lines[1] > len(self.lengths) * np.log(column.n)
        self.noise: Arma = (self.about_lines if self.sloped else self.about_levels)[0]
