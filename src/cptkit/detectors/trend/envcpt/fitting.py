"""One of EnvCpt's models fitted to a series: its changes, likelihood and autoregression."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.core.options import require_freedom
from cptkit.models.costs import Cost, segment_costs
from cptkit.models.costs.regression import regression_cost
from cptkit.models.penalties import SHORT_SERIES, Penalty, penalty_value
from cptkit.models.regression import Design, fit_segments
from cptkit.models.signal import segment_bounds
from cptkit.search.penalised import optimal_partition

SHORTEST_WITH_LAGS = 6
"""Lags fit some shorter stretch of any noise almost exactly, which a segment's own variance rewards."""
DEFAULT_PENALTY = "MBIC"
SPARE_POINTS = 4
_NEARBY = np.arange(-8, 9)


@dataclass(slots=True)
class Fit:
    """One model's answer. Its regression starts at row `lags`, and its deviance is in the data's units."""

    name: str
    lags: int
    min_size: int
    penalty: float
    changepoints: np.ndarray
    scored_from: np.ndarray
    n_parameters: int
    deviance: float


def _regression(name: str, z: np.ndarray, times: np.ndarray) -> tuple[int, np.ndarray]:
    """How many lags the model has, and its regressors for the rows that have them: the lags, then time."""
    lags = 1 if "ar1" in name else 2 if "ar2" in name else 0
    columns = [z[lags - lag : len(z) - lag] for lag in range(1, lags + 1)]
    if name.startswith("trend"):
        columns.append(times[lags:])
    return lags, np.array(columns).reshape(len(columns), len(z) - lags).T


def fit_model(
    name: str,
    z: np.ndarray,
    times: np.ndarray,
    unit: float,
    penalty: Penalty | None,
    min_size: int | None,
    full: bool,
) -> Fit:
    lags, regressors = _regression(name, z, times)
    n, p = len(regressors), regressors.shape[1] + 1
    if min_size is None:
        min_size = p + SPARE_POINTS
    elif lags:
        min_size = max(min_size, SHORTEST_WITH_LAGS)
    elif name.endswith("cpt"):
        require_freedom(min_size, p)
    cost = regression_cost(z[lags:], Design.of(regressors).matrix, own_variance=True)
    length = n
    if penalty is None:
        penalty, length = DEFAULT_PENALTY, max(len(z), SHORT_SERIES) - lags
    beta, found = penalty_value(penalty, length, p + 1), np.empty(0, np.int64)
    if name.endswith("cpt") and n >= 2 * min_size:
        found, _ = optimal_partition(cost, n, beta, min_size, penalty == "MBIC" and p == 1)
    segments = _Segments(cost, lags if full else 0, min_size)
    if segments.lags:
        found = segments.without_transitions(found, n, beta)
    bounds = segment_bounds(found, n)
    starts, ends = bounds[:-1], bounds[1:]
    deviances = segments.costs(starts, ends) + (ends - starts) * (math.log(2 * math.pi) + 2 * math.log(unit))
    # Leaving out the first points would favour lags by an amount that depends on the data's units.
    deviance = float(deviances.sum() + segments.lags * deviances[0] / ends[0])
    scored_from = segments.first_rows(starts, ends)
    return Fit(name, lags, min_size, beta, found + lags, scored_from, (p + 2) * len(starts) - 1, deviance)


@dataclass(slots=True)
class _Segments:
    """Costs that excuse the rows whose lags reach back across a change: each costs its segment's average."""

    cost: Cost
    lags: int
    min_size: int

    def first_rows(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return starts + self.lags * ((starts > 0) & (ends - starts >= self.min_size + self.lags))

    def costs(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        firsts = self.first_rows(starts, ends)
        return segment_costs(self.cost, firsts, ends) * (ends - starts) / (ends - firsts)

    def without_transitions(self, found: np.ndarray, n: int, penalty: float) -> np.ndarray:
        """After a jump those rows are outliers, which the search may have given a segment of their own."""
        bounds, j = segment_bounds(found, n), 1
        while j < len(bounds) - 2:
            before, first, second, after = bounds[j - 1 : j + 3]
            places = np.unique(np.clip(np.add.outer((first, second), _NEARBY), first, second))
            merged = self.costs(np.full_like(places, before), places)
            merged += self.costs(places, np.full_like(places, after))
            if merged.min() < self.costs(bounds[j - 1 : j + 2], bounds[j : j + 3]).sum() + penalty:
                bounds = np.delete(bounds, j)
                bounds[j] = places[merged.argmin()]
            else:
                j += 1
        return bounds[1:-1]


def autoregression(fit: Fit, z: np.ndarray, times: np.ndarray) -> dict[str, np.ndarray]:
    """Each segment's AR coefficients, which are 0 for the lags that the model lacks."""
    slopes = np.zeros((len(fit.changepoints) + 1, 2))
    if fit.lags:
        design = Design.of(_regression(fit.name, z, times)[1])
        ends = np.append(fit.changepoints, len(z)) - fit.lags
        rows = np.concatenate([np.arange(*span) for span in zip(fit.scored_from, ends, strict=True)])
        cuts = np.cumsum(ends - fit.scored_from)[:-1]
        coefficients, _ = fit_segments(z[fit.lags :][rows], design.matrix[rows], cuts)
        slopes[:, : fit.lags] = design.in_own_units(coefficients)[:, 1 : fit.lags + 1]
    return {"ar1": slopes[:, 0], "ar2": slopes[:, 1]}
