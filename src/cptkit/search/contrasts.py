"""One interface to the multiscale methods' contrasts: any segment cost, or a bend in a continuous line."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import by_class, checkpoint, implements, inline, kernel, subroutine
from cptkit.models.costs import Cost, segment_cost
from cptkit.models.costs.gaussian import Trend
from cptkit.models.costs.sums import scatter, total
from cptkit.search.splits import CHUNK, best_split

Piece = tuple[float, float, float, float, float, float]
"""The misfit of a stretch as a quadratic in the fitted heights at its two ends.

It holds the least misfit, the two heights that attain it, and the curvatures: left, mixed and right.
Where segments are fitted apart, only the first entry matters.
"""

EMPTY = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class Bend(NamedTuple):
    """A continuous line in real time, with a knot at the last point before each change."""

    values: np.ndarray
    times: np.ndarray
    lines: Trend


@by_class
def strongest(cost: Cost, start: int, end: int, min_size: int, scratch: np.ndarray) -> tuple[int, float]:
    """The best single change in [start, end) and its squared contrast, or -inf if there is no room."""
    return best_split(cost, start, end, min_size, False, scratch)


@by_class
def piece(cost: Cost, start: int, end: int) -> Piece:
    """The segment [start, end), with no change inside it."""
    return segment_cost(cost, start, end), 0.0, 0.0, 1.0, 0.0, 1.0


@inline
def _line(bend: Bend, start: int, end: int) -> tuple[float, float, float, float]:
    """The least-squares line of [start, end): mean time, mean value, slope, and the times' sum of squares."""
    moments, length = bend.lines.moments, float(end - start)
    x, t = total(moments, 0, start, end), total(moments, 2, start, end)
    if end - start == 1:
        return t[0], x[0], 0.0, 0.0
    spread = scatter(length, total(moments, 3, start, end), t, t)[0]
    slope = scatter(length, total(moments, 4, start, end), x, t)[0] / spread
    return t[0] / length, x[0] / length, slope, spread / length


@subroutine
def _best_bend(bend: Bend, start: int, end: int, min_size: int, scratch: np.ndarray) -> tuple[int, float]:
    """The contrast is the line's residuals times a hinge, over the norm of the hinge's own residuals.

    A hinge that opens left gives the same contrast as one that opens right. Each knot takes the one that
    opens away from the mean time, since the other is nearly a line and its norm would be lost to rounding.
    """
    first, last = start + max(min_size, 2) - 1, end - min_size - 1
    best, largest = start, -np.inf
    if first > last:
        return best, largest
    values, times = bend.values, bend.times
    centre, level, slope, spread = _line(bend, start, end)
    per_point, per_spread = 1.0 / (end - start), 1.0 / spread
    for knot, step in ((start, 1), (end - 1, -1)):
        count = residuals = product = hinge = squares = 0.0
        while step * (times[at(knot + step)] - centre) <= 0.0:
            count += 1.0
            residuals += values[at(knot)] - level - slope * (times[at(knot)] - centre)
            gap = step * (times[at(knot + step)] - times[at(knot)])
            knot += step
            product += gap * residuals
            squares += gap * (2.0 * hinge + gap * count)
            hinge += gap * count
            along_time = squares - step * (times[at(knot)] - centre) * hinge
            norm = squares - hinge * hinge * per_point - along_time * along_time * per_spread
            if product * product > largest * norm and norm > 0.0 and first <= knot <= last:
                best, largest = knot + 1, product * product / norm
    return best, largest


@implements(strongest, Bend)
def _best_knot(cost: Cost, start: int, end: int, min_size: int, scratch: np.ndarray) -> tuple[int, float]:
    return _best_bend(cost, start, end, min_size, scratch)


@implements(piece, Bend)
def _joined_piece(cost: Bend, start: int, end: int) -> Piece:
    centre, level, slope, spread = _line(cost, start, end)
    length, right = end - start, cost.times[end - 1]
    left = cost.times[start - 1] if start else cost.times[0] - 1.0  # any time serves for the free end
    weight, variation = (centre - left) / (right - left), spread / (right - left) ** 2
    return (
        segment_cost(cost.lines, start, end),
        level + slope * (left - centre),
        level + slope * (right - centre),
        length * (1.0 - weight) ** 2 + variation,
        length * weight * (1.0 - weight) - variation,
        length * weight**2 + variation,
    )


@inline
def join(first: Piece, second: Piece) -> Piece:
    """Two neighbouring stretches as one, at the best height for the knot between them."""
    misfit_1, left_1, right_1, a_1, b_1, c_1 = first
    misfit_2, left_2, right_2, a_2, b_2, c_2 = second
    if c_2 == 0.0:
        return first
    if c_1 == 0.0:
        return second
    lever_1, lever_2 = b_1 / a_1 if a_1 > 0.0 else 0.0, b_2 / c_2
    pull_1, pull_2 = c_1 - lever_1 * b_1, a_2 - lever_2 * b_2
    gap, share, shared = left_2 - right_1, pull_2 / (pull_1 + pull_2), 1.0 / (c_1 + a_2)
    return (
        misfit_1 + misfit_2 + pull_1 * share * gap * gap,
        left_1 - lever_1 * share * gap,
        right_2 + lever_2 * (1.0 - share) * gap,
        a_1 - b_1 * b_1 * shared,
        -b_1 * b_2 * shared,
        c_2 - b_2 * b_2 * shared,
    )


@kernel
def scan_intervals(
    cost: Cost, starts: np.ndarray, ends: np.ndarray, min_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best single change in each interval [starts[i], ends[i]), and its squared contrast."""
    splits, gains, scratch = np.empty(starts.size, np.int64), np.empty(starts.size), np.empty(2 * CHUNK)
    work = 0
    for i in range(starts.size):
        splits[i], gains[i] = strongest(cost, starts[i], ends[i], min_size, scratch)
        work = checkpoint(work + ends[i] - starts[i])
    return splits, gains
