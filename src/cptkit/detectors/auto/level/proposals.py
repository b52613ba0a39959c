"""Where changes might be. Proposals are generous, since the judge can only drop them."""

from collections.abc import Iterator

import numpy as np

from cptkit.detectors.auto.level.column import SHORTEST, UNLIMITED, Column, Pieces
from cptkit.models.arma import Arma
from cptkit.models.constants import SHORTEST_REGIME, VISIBLE
from cptkit.models.cost_model import mean_cost
from cptkit.models.signal import line_through, segment_bounds
from cptkit.search.penalised import optimal_partition
from cptkit.search.scan import BREAK, best_places

_OUTLINE_GRID = 100


def first_proposals(column: Column, gain: float) -> Iterator[np.ndarray]:
    """The bounds from which pruning starts: of steps, of steps about a trend, and of a wanderer's outline."""
    yield steps(column.values, gain)
    if column.variances[1] < column.variances[0] / 2:
        yield steps(column.values - line_through(column.values, column.times), gain)
    if column.about_line[0].wanders and column.n >= 2 * SHORTEST_REGIME:
        yield _outline(column)


def further_proposals(column: Column, pieces: Pieces, gain: float) -> np.ndarray:
    """The best place for one more change in each segment, by the likelihood and by the ranks."""
    starts, ends, each = pieces.bounds[:-1], pieces.bounds[1:], np.arange(len(pieces.lengths))
    windows, found = np.stack((starts, starts + SHORTEST + 1, ends - SHORTEST, ends), axis=1), []
    for values, limits, noise, needed in (
        (column.values, pieces.limits, pieces.noise, gain),
        (column.ranks, UNLIMITED.repeat(len(each), axis=0), Arma(), 1.5 * gain),
    ):
        places, gains = best_places(values, column.times, windows, limits, noise, column.work)
        gains[:, BREAK] -= gain / 2  # it has a parameter more
        kinds = gains.argmax(axis=1)
        found.append(places[each, kinds] * (gains[each, kinds] > needed))
    near = np.abs(found[0] - found[1]) < np.maximum(2 * SHORTEST, VISIBLE * pieces.lengths)
    return np.concatenate((found[0], found[1] * ~(near & (found[0] > 0))))


def steps(x: np.ndarray, gain: float) -> np.ndarray:
    """The bounds of the steps that each save `gain` in the sum of squares."""
    cost = mean_cost(x[:, None], np.ones(1))[0]
    return segment_bounds(optimal_partition(cost, len(x), gain, SHORTEST, False)[0], len(x))


def _outline(column: Column) -> np.ndarray:
    """The bounds of the straight pieces that follow the series best, if each must explain a visible share.

    This is optimal partitioning over a grid of places, from which pruning goes on to the point.
    """
    grid = np.linspace(0, column.n, min(column.n // SHORTEST, _OUTLINE_GRID) + 1).astype(np.int64)
    t, x = column.times - column.times.mean(), column.values - line_through(column.values, column.times)
    terms, sums = [np.ones(column.n), t, x, t * t, t * x, x * x], np.zeros((6, len(grid)))
    sums[:, 1:] = np.add.reduceat(terms, grid[:-1], axis=1).cumsum(axis=1)
    count, ts, xs, tt, tx, xx = sums[:, :, None] - sums[:, None, :]
    count = np.maximum(count, 1)
    costs = xx - xs * xs / count - (tx - ts * xs / count) ** 2 / np.maximum(tt - ts * ts / count, 1e-9)
    least, last = np.zeros(len(grid)), [0]
    for end in range(1, len(grid)):
        totals = least[:end] + costs[end, :end]
        last.append(int(totals.argmin()))
        least[end] = totals[last[-1]] + 2 * VISIBLE**2 * sums[5, -1]
    chosen = [len(grid) - 1]
    while chosen[-1]:
        chosen.append(last[chosen[-1]])
    return grid[chosen[::-1]]
