"""Geometric mapping (Grundy, Killick and Mihaylov 2020), for changes that many columns share.

Each column is shifted to a minimum of 1. A row's distance from the vector of ones then follows the means, and
its angle to that vector follows the variances. Both series get the exact mean-and-variance search.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import require_length
from cptkit.models.cost_model import CostModel, build_cost_model, least_deviation
from cptkit.models.costs.gaussian import MeanVariance
from cptkit.models.costs.sums import product_sums
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.penalties import Penalty
from cptkit.models.points import rounding_units, scaled_points
from cptkit.models.scaling import Sigma, noise_scale
from cptkit.models.signal import segment_bounds
from cptkit.search.exact import search_exactly
from cptkit.search.relocation import least_cost, relocate

_ROUNDING = 1e-5


def geomcp(
    data: Sample,
    *,
    penalty: Penalty | None = None,
    min_size: int | None = None,
    tolerance: int = 10,
    sigma: Sigma | None = None,
) -> Finding:
    """Changes in mean and variance that many columns share, from each row's distance and angle.

    Parameters
    ----------
    penalty : str or float, default "MBIC"
        The penalty for each change in both searches: a name or a number.
    min_size : int, default 5
        The shortest segment in each search.
    tolerance : int
        How far apart the two searches may place one change. 0 gives their union.
    sigma : float or list of float
        What each column is divided by: one number, or one for each.

    References
    ----------
    Grundy, Killick and Mihaylov (2020). High-dimensional changepoint detection via a geometrically inspired
    mapping. Statistics and Computing 30.
    """
    asked_size, min_size = min_size, min_size or 5
    tolerance = checks.integer("tolerance", tolerance)
    require_length(data, min_size)
    points, _, scales = scaled_points(data, sigma)
    distance, angle = _distance_and_angle(points)
    # Rows that tie say nothing finer than the columns' rounding, however finely the maps tell others apart.
    floor = math.sqrt(np.mean(rounding_units(points) ** 2) / (2 * math.pi))
    typical_length = distance.mean() + math.sqrt(len(points))
    models = _model(distance, floor, min_size), _model(angle, floor / typical_length, min_size)
    by_distance, by_angle = (
        search_exactly(model, "MBIC" if penalty is None else penalty) for model in models
    )
    settings = by_distance.settings | {"tolerance": tolerance, "sigma": scales}
    if penalty is None and (exact := noiseless_finding(data, settings, None, asked_size)):
        return exact
    details = {
        "distance_changepoints": data.original(by_distance.changepoints),
        "angle_changepoints": data.original(by_angle.changepoints),
    }
    found = _merge(models, by_distance.changepoints, by_angle.changepoints, tolerance)
    return Finding(found, settings, details, per_observation={"distance": distance, "angle": angle})


def _distance_and_angle(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = points - points.min(axis=1, keepdims=True)
    along = shifted.mean(axis=0)
    across = np.linalg.norm(shifted - along, axis=0) / math.sqrt(len(points))
    if across.max() < _ROUNDING * noise_scale(along):  # the columns repeat each other
        across[:] = 0.0
    # From its two sides, as an arc cosine would lose small angles.
    return np.linalg.norm(shifted, axis=0), np.arctan2(across, along + 1)


def _model(series: np.ndarray, floor: float, min_size: int) -> CostModel:
    """The mean-and-variance model, with no segment's deviation below `floor`."""
    model = build_cost_model(Sample(series[:, None]), "meanvar", min_size=min_size)
    if floor <= least_deviation(series):
        return model
    z = (series[:, None] - series.mean()) / floor
    return dataclasses.replace(model, cost=MeanVariance(product_sums((z, 1.0), (z, z))))


def _merge(models: Sequence[CostModel], first: np.ndarray, second: np.ndarray, tolerance: int) -> np.ndarray:
    """The union, where two changes within `tolerance` become one at the place between that fits both maps."""
    if not first.size:
        return second
    right = np.searchsorted(first, second).clip(max=len(first) - 1)
    left = (right - 1).clip(min=0)
    nearest = first[np.where(second - first[left] <= first[right] - second, left, right)]
    duplicate = np.abs(nearest - second) <= tolerance
    found = np.union1d(first, second[~duplicate])
    lowest, highest, twins = found.copy(), found.copy(), np.searchsorted(found, nearest[duplicate])
    np.minimum.at(lowest, twins, second[duplicate])
    np.maximum.at(highest, twins, second[duplicate])
    return relocate(
        segment_bounds(found, models[0].n), lowest, highest, models[0].min_size, least_cost(models)
    )[1:-1]
