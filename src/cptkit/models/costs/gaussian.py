"""Gaussian costs. Their values are scaled so that the noise, or else the least allowed variance, is 1."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at, larger, log, multiply, subtract
from cptkit.compiled.jit import implements, inline
from cptkit.compiled.lanes import ever, lanes, real, select
from cptkit.models.costs.protocol import dominated, segment_cost, split_cost, undercuts
from cptkit.models.costs.sums import scatter, total

PLAIN_SUMS_LIMIT = 1e10
"""Up to this total sum of squares, rounding moves the `Mean` cost by about 1e-6 at most."""


class Mean(NamedTuple):
    """The residual sum of squares about the segment's mean, less the raw sum of squares."""

    sums: np.ndarray


class PreciseMean(NamedTuple):
    """The residual sum of squares, for steps so large that `Mean` would lose small ones. Moments: x, xx."""

    moments: np.ndarray


class Variance(NamedTuple):
    """A variance about a known mean of zero. Moments: xx."""

    moments: np.ndarray


class MeanVariance(NamedTuple):
    """A mean and a variance. Moments: x, xx."""

    moments: np.ndarray


class Trend(NamedTuple):
    """The residual sum of squares about the segment's own line in time. Moments: x, xx, t, tt, xt."""

    moments: np.ndarray


@implements(segment_cost, Mean)
def _mean(cost: Mean, start: int, end: int) -> float:
    within = cost.sums[at(end)] - cost.sums[at(start)]
    return -within * within / real(end - start)


@implements(split_cost, Mean)
def _mean_split(cost: Mean, start: int, place: int, end: int) -> float:
    """Over a common denominator, since a scan of short intervals waits on its divisions."""
    left, right = cost.sums[at(place)] - cost.sums[at(start)], cost.sums[at(end)] - cost.sums[at(place)]
    n_left, n_right = real(place - start), real(end - place)
    return -(left * left * n_right + right * right * n_left) / (n_left * n_right)


@implements(undercuts, Mean)
def _mean_undercuts(
    cost: Mean, start: int, first_end: int, count: int, base: float, best: np.ndarray, scratch: np.ndarray
) -> bool:
    """The search's hottest loop, multiplied through by the length to spare a division."""
    origin, shortest, found = cost.sums[at(start)], float(first_end - start), False
    for i in lanes(0, count):
        within = cost.sums[at(first_end + i)] - origin
        found |= ever(within * within > (base - best[at(first_end + i)]) * (shortest + real(i)))
    return found


@implements(dominated, Mean)
def _mean_dominated(
    cost: Mean, earlier: int, start: int, later: int, rise_before: float, rise_after: float
) -> bool:
    """DUST (Runge, Truong and Querné 2025): the means where `start` beats `later` all favour `earlier`."""
    after = (cost.sums[later] - cost.sums[start]) / (later - start)
    before = (cost.sums[start] - cost.sums[earlier]) / (start - earlier)
    own_radius = np.sqrt(max(after * after + rise_after / (later - start), 0.0))
    reach = abs(after - before) + own_radius
    return reach * reach <= before * before + rise_before / (start - earlier)


@inline
def _residual_squares(moments: np.ndarray, start: int, end: int) -> float:
    length, x = real(end - start), total(moments, 0, start, end)
    return larger(scatter(length, total(moments, 1, start, end), x, x)[0], 0.0) / length


@inline
def floored_scale_cost(length: float, spread: float) -> float:
    """The least of length * log(scale) + spread / scale over scales of 1 or more."""
    scale = larger(spread / length, 1.0)
    return length * log(scale) + select(spread > length, length, spread)


@implements(segment_cost, PreciseMean)
def _precise_mean(cost: PreciseMean, start: int, end: int) -> float:
    return _residual_squares(cost.moments, start, end)


@implements(segment_cost, Variance)
def _variance(cost: Variance, start: int, end: int) -> float:
    return floored_scale_cost(real(end - start), total(cost.moments, 0, start, end)[0])


@implements(segment_cost, MeanVariance)
def _mean_variance(cost: MeanVariance, start: int, end: int) -> float:
    return floored_scale_cost(real(end - start), _residual_squares(cost.moments, start, end))


@implements(segment_cost, Trend)
def _trend(cost: Trend, start: int, end: int) -> float:
    length = real(end - start)
    x, t = total(cost.moments, 0, start, end), total(cost.moments, 2, start, end)
    xx = scatter(length, total(cost.moments, 1, start, end), x, x)
    tt = scatter(length, total(cost.moments, 3, start, end), t, t)
    xt = scatter(length, total(cost.moments, 4, start, end), x, t)
    determinant = subtract(multiply(xx, tt), multiply(xt, xt))[0]
    squares = determinant / (length * tt[0])
    return select((length > 2.0) & (squares > 0.0), squares, 0.0)
