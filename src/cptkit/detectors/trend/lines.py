"""The last piece of a least-squares broken line, updated one point at a time.

All that the earlier pieces know is summed up at the last knot, as one weighted observation. The updates
are Welford's, so that nothing cancels however steep the line or uneven the times.
"""

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import inline

WEIGHT, TIME, LEVEL, SPREAD, SLOPE, COST = range(6)

Line = tuple[float, float, float, float, float, float]
"""The total weight, mean time, mean value, sum of squares of time, slope, and the whole fit's cost."""


@inline
def line_from(time: float, level: float, weight: float, cost: float) -> Line:
    """A line of unknown slope through one observation."""
    return weight, time, level, 0.0, 0.0, cost


@inline
def observe(line: Line, time: float, value: float) -> Line:
    return observe_mean(line, time, value, 1.0)


@inline
def observe_mean(line: Line, time: float, value: float, count: float) -> Line:
    """Add the mean of so many observations at one time."""
    weight, centre, level, spread, slope, cost = line
    share, lag = count / (weight + count), time - centre
    kept, miss = weight * share, value - level - slope * lag
    wider = spread + kept * lag * lag
    inverse = 1.0 / wider if wider > 0.0 else 0.0
    cost += kept * miss * miss * (spread * inverse if wider > 0.0 else 1.0)
    slope += kept * lag * miss * inverse
    return weight + count, centre + lag * share, level + (value - level) * share, wider, slope, cost


@inline
def height_at(line: Line, time: float) -> tuple[float, float]:
    """The line's height and its precision: to move it by h adds precision * h^2 to the cost."""
    lag = time - line[TIME]
    precision = line[WEIGHT] * line[SPREAD] / (line[SPREAD] + line[WEIGHT] * lag * lag)
    return line[LEVEL] + line[SLOPE] * lag, precision


@inline
def bend(line: Line, time: float) -> Line:
    """The next piece, after a knot at this time."""
    height, precision = height_at(line, time)
    return line_from(time, height, precision, line[COST])


@inline
def line_in(table: np.ndarray, i: int) -> Line:
    row = at(i)
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4], table[row, 5]


@inline
def put_line(table: np.ndarray, i: int, line: Line) -> None:
    row = at(i)
    table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4], table[row, 5] = line
