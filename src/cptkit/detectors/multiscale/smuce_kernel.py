"""Step functions under multiscale constraints: each tested interval bounds the level of its segment."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import larger, smaller
from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine
from cptkit.models.costs import segment_cost
from cptkit.models.costs.gaussian import PreciseMean, floored_scale_cost
from cptkit.models.costs.sums import total

_LEAST_BLOCK = 16


class LocalTests(NamedTuple):
    """An interval of length `lengths[k]` allows the levels within `widths[k]` deviations of its mean.

    The deviation is 1. If `heterogeneous`, it is the interval's own but at least 1, and the only intervals
    are those that start at a multiple of their length. Lengths rise.
    """

    squares: PreciseMean
    lengths: np.ndarray
    widths: np.ndarray
    heterogeneous: bool


@inline
def _mean(tests: LocalTests, start: int, end: int) -> float:
    return total(tests.squares.moments, 0, start, end)[0] / (end - start)


@inline
def _is_tested(tests: LocalTests, k: int, edge: int, longest: int) -> bool:
    """Whether there is an interval of the k-th length with this edge. If not, there is no longer one."""
    if k == tests.lengths.size or tests.lengths[k] > longest:
        return False
    return not tests.heterogeneous or edge & (tests.lengths[k] - 1) == 0


@inline
def _allowed(tests: LocalTests, k: int, start: int) -> tuple[float, float]:
    end, width = start + tests.lengths[k], tests.widths[k]
    if tests.heterogeneous:
        width *= np.sqrt(larger(segment_cost(tests.squares, start, end) / (end - start - 1), 1.0))
    mean = _mean(tests, start, end)
    return mean - width, mean + width


@kernel
def furthest_changes(tests: LocalTests, n: int, step: int) -> np.ndarray:
    """The fewest changes that pass every test, each as far as it can go in the direction `step`."""
    found, count, work = np.empty(n, np.int64), 0, 0
    edge, length, low, high = 0 if step > 0 else n, 0, -np.inf, np.inf
    while 0 <= edge + step <= n:
        edge, length, k = edge + step, length + 1, 0
        while _is_tested(tests, k, edge, length):
            bottom, top = _allowed(tests, k, edge - tests.lengths[k] if step > 0 else edge)
            low, high, k = larger(low, bottom), smaller(high, top), k + 1
        if low > high:
            edge, length, low, high = edge - step, 0, -np.inf, np.inf
            found[count], count = edge, count + 1
        work = checkpoint(work + k + 1)
    return found[:count].copy()


@inline
def _misfit(tests: LocalTests, start: int, end: int, low: float, high: float) -> tuple[float, float]:
    """The cost of a segment at its best level from `low` to `high`, and that level."""
    mean = _mean(tests, start, end)
    level = smaller(larger(mean, low), high)
    squares = segment_cost(tests.squares, start, end) + (end - start) * (level - mean) ** 2
    return floored_scale_cost(float(end - start), squares) if tests.heterogeneous else squares, level


@subroutine
def _best_start(
    tests: LocalTests,
    best: np.ndarray,
    limits: np.ndarray,
    top: int,
    bottom: int,
    end: int,
    low: float,
    high: float,
) -> tuple[float, int, float]:
    """The least total cost up to `end` over the starts from `top` down to `bottom`: cost, start and level."""
    winner = (np.inf, top, 0.0)
    for start in range(top, bottom - 1, -1):
        low, high = larger(low, limits[start, 0]), smaller(high, limits[start, 1])
        if low > high:
            break
        misfit, level = _misfit(tests, start, end, low, high)
        if best[start] + misfit <= winner[0]:
            winner = (best[start] + misfit, start, level)
    return winner


@inline
def _tighten(limits: np.ndarray, row: int, low: float, high: float) -> None:
    limits[row, 0], limits[row, 1] = larger(limits[row, 0], low), smaller(limits[row, 1], high)


@kernel
def _no_limits(count: int) -> np.ndarray:
    limits = np.full((count, 2), np.inf)
    for row in range(count):
        limits[row, 0] = -np.inf
    return limits


@kernel
def constrained_fit(
    tests: LocalTests, earliest: np.ndarray, latest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest step function that passes every test: its segments' bounds, and its levels.

    Bound k lies from `earliest[k]` to `latest[k]`; the first is 0 and the last n. These ranges are disjoint.

    A weak change has a long range, so a segment's starts are taken in blocks, from the last one back.
    Cutting the segment at a point after a block can only lower its cost, and the part before the cut is
    the same for every end. That gives a bound which rules out most blocks unseen.
    """
    n, count = latest[-1], latest.size - 1
    best, level_to, start_of = np.zeros(n + 1), np.empty(n + 1), np.zeros(n + 1, np.int64)
    limits, work = _no_limits(n + 1), 0
    for segment in range(count):
        first, last = earliest[segment], latest[segment]
        size = max(int(np.sqrt(last - first)), _LEAST_BLOCK)
        n_blocks = (last - first) // size + 1
        # Row b of `inherited` is what the blocks before b demand of every start in it.
        inherited, heads, floors = _no_limits(n_blocks + 1), np.full(n_blocks, np.inf), np.empty(n_blocks)
        for end in range(first + 1, latest[segment + 1] + 1):
            # An interval's limits are filed under the last start that would put it inside the segment.
            k = 0
            while _is_tested(tests, k, end, end - first):
                low, high = _allowed(tests, k, end - tests.lengths[k])
                start, k = min(end - tests.lengths[k], last), k + 1
                if low > limits[start, 0] or high < limits[start, 1]:
                    _tighten(limits, start, low, high)
                    _tighten(inherited, (last - start) // size + 1, low, high)
            work = checkpoint(work + k + 1)
            if end < earliest[segment + 1]:
                continue
            floors[0], likeliest = -np.inf, 0
            for block in range(1, n_blocks):
                _tighten(inherited, block, inherited[block - 1, 0], inherited[block - 1, 1])
                low, high, top = inherited[block, 0], inherited[block, 1], last - block * size
                if end == earliest[segment + 1]:
                    bottom = max(top - size + 1, first)
                    heads[block] = _best_start(tests, best, limits, top, bottom, top + size, low, high)[0]
                tail = np.inf if low > high else _misfit(tests, top + size, end, low, high)[0]
                floors[block] = heads[block] + tail
                if likeliest == 0 or floors[block] < floors[likeliest]:
                    likeliest = block
            best[end] = np.inf
            for turn in range(n_blocks):
                block = (likeliest + turn) % n_blocks
                if floors[block] < best[end]:
                    low, high, top = inherited[block, 0], inherited[block, 1], last - block * size
                    winner = _best_start(tests, best, limits, top, max(top - size + 1, first), end, low, high)
                    if winner[0] < best[end]:
                        best[end], start_of[end], level_to[end] = winner
                    work += 2 * size
            work += 2 * n_blocks
    bounds, levels = np.full(count + 1, n), np.empty(count)
    for segment in range(count - 1, -1, -1):
        bounds[segment], levels[segment] = start_of[bounds[segment + 1]], level_to[bounds[segment + 1]]
    return bounds, levels
