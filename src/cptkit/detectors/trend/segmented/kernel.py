"""Moving, adding and merging the knots of a least-squares broken line, which may lie between points.

`knots` are times, the first and last of the series included. With the others fixed, one knot's best place
is found exactly: where the lines on its two sides cross between two points, or else at a point (Hudson 1966).
`values` has a row for each distinct time: the mean of its observations, and their number.
"""

import numpy as np

from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine
from cptkit.detectors.trend.lines import (
    COST,
    LEVEL,
    SLOPE,
    WEIGHT,
    Line,
    bend,
    height_at,
    line_from,
    line_in,
    observe_mean,
    put_line,
)


@subroutine
def _count_to(times: np.ndarray, knot: float) -> int:
    """The first point after a knot, except the last point, which the right-hand fit starts from."""
    low, high = 1, times.size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] <= knot else (low, middle)
    return low


@inline
def _nearest(times: np.ndarray, knot: float) -> int:
    after = _count_to(times, knot)
    return after - (knot - times[after - 1] <= times[after] - knot)


@subroutine
def _carry(times: np.ndarray, values: np.ndarray, line: Line, knot: float, target: float) -> Line:
    """Take a fit from one knot to the next, in either direction."""
    first, stop = _count_to(times, min(knot, target)), _count_to(times, max(knot, target))
    for i in range(first, stop):
        point = i if knot < target else first + stop - 1 - i
        line = observe_mean(line, times[point], values[point, 0], values[point, 1])
    return bend(line, target)


@kernel
def _summaries(times: np.ndarray, values: np.ndarray, knots: np.ndarray, forward: bool) -> np.ndarray:
    """At each knot, the fit to everything on one side of it."""
    table, step = np.empty((knots.size, 6)), 1 if forward else -1
    j, end = (0, 0) if forward else (knots.size - 1, times.size - 1)
    put_line(table, j, line_from(times[end], values[end, 0], values[end, 1], 0.0))
    for _ in range(knots.size - 1):
        put_line(table, j + step, _carry(times, values, line_in(table, j), knots[j], knots[j + step]))
        j += step
    return table


@inline
def _joined_cost(left: Line, right: Line, gap: float, precision: float, other_precision: float) -> float:
    return left[COST] + right[COST] + gap * gap * precision * other_precision / (precision + other_precision)


@inline
def _allowed(times: np.ndarray, low: float, high: float, min_size: int) -> tuple[int, int]:
    """The first and last points that leave room for a knot between two others."""
    return (_nearest(times, low) if low > times[0] else -1) + min_size, _nearest(times, high) - min_size


@subroutine
def _best_between(series: tuple, left: Line, right: Line, low: float, high: float) -> tuple[float, float]:
    """The best single knot between the knots `low` and `high`, and the whole fit's cost with it.

    The scratch table is left holding, for each allowed point, the cost with the knot there.
    """
    times, values, min_size, rights = series
    first, stop = _count_to(times, low), _count_to(times, high)
    earliest, latest = _allowed(times, low, high, min_size)
    for i in range(stop - 1, earliest, -1):
        right = observe_mean(right, times[i], values[i, 0], values[i, 1])
        put_line(rights, i - 1, right)
    knot, least = np.nan, np.inf
    for i in range(first, latest + 1):
        left = observe_mean(left, times[i], values[i, 0], values[i, 1])
        if i < earliest:
            continue
        right = line_in(rights, i)
        height, precision = height_at(left, times[i])
        other_height, other_precision = height_at(right, times[i])
        gap, turn, spacing = height - other_height, right[SLOPE] - left[SLOPE], times[i + 1] - times[i]
        place, cost = times[i], _joined_cost(left, right, gap, precision, other_precision)
        rights[i, COST] = cost
        if i < latest and gap * (gap - turn * spacing) < 0.0:
            place, cost = min(times[i] + gap / turn, times[i + 1]), left[COST] + right[COST]
        if cost < least:
            knot, least = place, cost
    return knot, least


@kernel
def fit_heights(times: np.ndarray, values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, float]:
    """The fit's height at each knot, and its residual sum of squares."""
    lefts, rights = _summaries(times, values, knots, True), _summaries(times, values, knots, False)
    heights = np.empty(knots.size)
    for j in range(knots.size):
        share = rights[j, WEIGHT] / (lefts[j, WEIGHT] + rights[j, WEIGHT])
        heights[j] = lefts[j, LEVEL] + share * (rights[j, LEVEL] - lefts[j, LEVEL])
    left, right = line_in(lefts, knots.size - 1), line_in(rights, knots.size - 1)
    return heights, _joined_cost(left, right, left[LEVEL] - right[LEVEL], left[WEIGHT], right[WEIGHT])


@kernel
def relocate(
    times: np.ndarray, values: np.ndarray, knots: np.ndarray, min_size: int, tolerance: float, sweeps: int
) -> None:
    """Move each knot in turn to its best place, until a sweep saves less than `tolerance`."""
    series = (times, values, min_size, np.empty((times.size, 6)))
    before, work = np.inf, 0
    for _ in range(sweeps):
        rights = _summaries(times, values, knots, False)
        left, cost = line_from(times[0], values[0, 0], values[0, 1], 0.0), before
        for j in range(1, knots.size - 1):
            knots[j], cost = _best_between(series, left, line_in(rights, j + 1), knots[j - 1], knots[j + 1])
            left = _carry(times, values, left, knots[j - 1], knots[j])
        if not cost < before - tolerance:
            break
        before, work = cost, checkpoint(work + 20 * times.size)


@kernel
def replacements(
    times: np.ndarray, values: np.ndarray, knots: np.ndarray, min_size: int, removed: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each j, the best knot to put in place of the `removed` that follow knot j, and the cost then."""
    series = (times, values, min_size, np.empty((times.size, 6)))
    lefts, rights = _summaries(times, values, knots, True), _summaries(times, values, knots, False)
    count = max(knots.size - removed - 1, 0)
    places, costs = np.empty(count), np.empty(count)
    for j in range(count):
        far = j + removed + 1
        places[j], costs[j] = _best_between(
            series, line_in(lefts, j), line_in(rights, far), knots[j], knots[far]
        )
    return places, costs


@kernel
def plausible_places(
    times: np.ndarray, values: np.ndarray, knots: np.ndarray, min_size: int, limit: float
) -> np.ndarray:
    """For each inner knot, the first and last points where it could go at a cost of at most `limit`."""
    scratch, bounds = np.empty((times.size, 6)), np.empty((knots.size - 2, 2), np.int64)
    lefts, rights = _summaries(times, values, knots, True), _summaries(times, values, knots, False)
    for j in range(knots.size - 2):
        low, high = knots[j], knots[j + 2]
        _best_between(
            (times, values, min_size, scratch), line_in(lefts, j), line_in(rights, j + 2), low, high
        )
        bounds[j, 0] = bounds[j, 1] = _nearest(times, knots[j + 1])
        earliest, latest = _allowed(times, low, high, min_size)
        for i in range(earliest, latest + 1):
            if scratch[i, COST] <= limit:
                bounds[j, 0], bounds[j, 1] = min(bounds[j, 0], i), max(bounds[j, 1], i)
    return bounds
