"""The cost of a separate linear regression in each segment."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import Pair, at, larger, multiply, subtract
from cptkit.compiled.jit import implements, inline, subroutine
from cptkit.compiled.lanes import lanes, outer_lanes, real, select
from cptkit.models.costs.gaussian import floored_scale_cost
from cptkit.models.costs.protocol import costs_from, costs_to, effort, segment_cost, unshared
from cptkit.models.costs.sums import product_sums

_BATCH = 32
_NEGLIGIBLE_PIVOT = 1e-26


class Regression(NamedTuple):
    """`weight` times the residual sum of squares or, with `own_variance`, a floored variance's cost.

    The moments are the upper triangle, row by row, of the products of the regressors and then the response.
    `work` is scratch space.
    """

    moments: np.ndarray
    work: np.ndarray
    size: int
    weight: float
    own_variance: bool


def regression_cost(response: np.ndarray, regressors: np.ndarray, own_variance: bool = False) -> Regression:
    """The cost for (n, p) regressors, which are of order 1 and include any intercept."""
    columns = [column[:, None] for column in (*regressors.T, response)]
    products = [(left, right) for i, left in enumerate(columns) for right in columns[i:]]
    work = np.empty(2 * (len(products) + 2) * _BATCH)
    return Regression(product_sums(*products), work, len(columns), 1.0, own_variance)


@unshared.register
def _with_own_work(cost: Regression) -> Regression:
    return cost._replace(work=np.empty_like(cost.work))


@inline
def _get(work: np.ndarray, entry: int, i: int) -> Pair:
    return work[at(2 * entry * _BATCH + i)], work[at((2 * entry + 1) * _BATCH + i)]


@inline
def _put(work: np.ndarray, entry: int, i: int, value: Pair) -> None:
    work[at(2 * entry * _BATCH + i)], work[at((2 * entry + 1) * _BATCH + i)] = value


@subroutine
def _evaluate(cost: Regression, fixed: int, first: int, count: int) -> None:
    """Leave in work[i] the cost of the segment between `fixed` and first + i, for a batch of i.

    Gaussian elimination in double-double, so that a steep trend or a huge step does not drown the noise.
    """
    moments, work, size = cost.moments, cost.work, cost.size
    entries = size * (size + 1) // 2
    inverse, factor = entries, entries + 1
    sign = 1.0 if first > fixed else -1.0
    for entry in outer_lanes(0, entries):
        origin = moments[2 * entry, fixed], moments[2 * entry + 1, fixed]
        for i in lanes(0, count):
            moving = moments[2 * entry, at(first + i)], moments[2 * entry + 1, at(first + i)]
            high, low = subtract(moving, origin)
            _put(work, entry, i, (sign * high, sign * low))
    pivot, least = 0, _NEGLIGIBLE_PIVOT * moments.shape[1]
    for width in range(size, 1, -1):
        for i in lanes(0, count):
            value = _get(work, pivot, i)
            guess = select(value[0] > least, 1.0 / value[0], 0.0)  # a redundant regressor explains nothing
            _put(work, inverse, i, (guess, guess * subtract((1.0, 0.0), multiply(value, (guess, 0.0)))[0]))
        target = pivot + width
        for row in range(1, width):
            for i in lanes(0, count):
                _put(work, factor, i, multiply(_get(work, pivot + row, i), _get(work, inverse, i)))
            for column in outer_lanes(0, width - row):
                for i in lanes(0, count):
                    explained = multiply(_get(work, factor, i), _get(work, pivot + row + column, i))
                    _put(work, target + column, i, subtract(_get(work, target + column, i), explained))
            target += width - row
        pivot += width
    for i in lanes(0, count):
        work[at(i)] = cost.weight * larger(_get(work, pivot, i)[0], 0.0)
    if cost.own_variance:
        for i in lanes(0, count):
            work[at(i)] = floored_scale_cost(real(abs(first + i - fixed)), work[at(i)])


@subroutine
def _fill(cost: Regression, fixed: int, first: int, count: int, out: np.ndarray) -> None:
    for done in range(0, count, _BATCH):
        batch = min(_BATCH, count - done)
        _evaluate(cost, fixed, first + done, batch)
        for i in lanes(0, batch):
            out[at(done + i)] = cost.work[at(i)]


@implements(segment_cost, Regression)
def _regression(cost: Regression, start: int, end: int) -> float:
    _fill(cost, start, end, 1, cost.work)
    return cost.work[0]


@implements(costs_from, Regression)
def _regressions_from(cost: Regression, start: int, first_end: int, count: int, out: np.ndarray) -> None:
    _fill(cost, start, first_end, count, out)


@implements(costs_to, Regression)
def _regressions_to(cost: Regression, first_start: int, end: int, count: int, out: np.ndarray) -> None:
    _fill(cost, end, first_start, count, out)


@implements(effort, Regression)
def _regression_effort(cost: Regression) -> int:
    return cost.size**3 // 2
