"""Gaussian costs for observations of unequal precision, scaled as in `gaussian`. Moments: w, wx, wxx."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import Pair, larger, multiply, subtract
from cptkit.compiled.jit import implements, inline
from cptkit.compiled.lanes import real, select
from cptkit.models.costs.gaussian import floored_scale_cost
from cptkit.models.costs.protocol import segment_cost
from cptkit.models.costs.sums import product_sums, total


class WeightedMean(NamedTuple):
    """The weighted sum of squares about the segment's weighted mean."""

    moments: np.ndarray


class WeightedMeanVariance(NamedTuple):
    """A mean, and a variance that is divided by each weight."""

    moments: np.ndarray


class WeightedTrend(NamedTuple):
    """The weighted sum of squares about the segment's own line. More moments: wt, wtt, wxt."""

    moments: np.ndarray


def weighted_moments(z: np.ndarray, weights: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
    """For one (n, 1) column. Each is the exact product of two factors, so that they cancel as they should."""
    root = np.sqrt(weights)[:, None]
    x, products = root * z, [(root, root)]
    products += [(root, x), (x, x)]
    if times is not None:
        t = root * times[:, None]
        products += [(root, t), (t, t), (x, t)]
    return product_sums(*products)


@inline
def _scatter(moments: np.ndarray, ab: int, a: int, b: int, start: int, end: int) -> Pair:
    """The total weight times the centred sum of products of two moments."""
    whole = multiply(total(moments, 0, start, end), total(moments, ab, start, end))
    return subtract(whole, multiply(total(moments, a, start, end), total(moments, b, start, end)))


@inline
def _residual_squares(moments: np.ndarray, start: int, end: int) -> float:
    return larger(_scatter(moments, 2, 1, 1, start, end)[0], 0.0) / total(moments, 0, start, end)[0]


@implements(segment_cost, WeightedMean)
def _mean(cost: WeightedMean, start: int, end: int) -> float:
    return _residual_squares(cost.moments, start, end)


@implements(segment_cost, WeightedMeanVariance)
def _mean_variance(cost: WeightedMeanVariance, start: int, end: int) -> float:
    return floored_scale_cost(real(end - start), _residual_squares(cost.moments, start, end))


@implements(segment_cost, WeightedTrend)
def _trend(cost: WeightedTrend, start: int, end: int) -> float:
    xx, tt = _scatter(cost.moments, 2, 1, 1, start, end), _scatter(cost.moments, 4, 3, 3, start, end)
    xt = _scatter(cost.moments, 5, 1, 3, start, end)
    determinant = subtract(multiply(xx, tt), multiply(xt, xt))[0]
    squares = determinant / (total(cost.moments, 0, start, end)[0] * tt[0])
    return select((real(end - start) > 2.0) & (squares > 0.0), squares, 0.0)
