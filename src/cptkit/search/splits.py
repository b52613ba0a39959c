"""Binary segmentation, plain and wild, for any cost."""

import heapq

import numpy as np

from cptkit.compiled.arithmetic import at, log, smaller
from cptkit.compiled.jit import by_class, checkpoint, implements, inline, kernel, subroutine
from cptkit.compiled.lanes import lanes, lowest, real
from cptkit.models.costs import Cost, costs_from, costs_to, effort, segment_cost, split_cost
from cptkit.models.costs.gaussian import Mean

CHUNK = 512
"""`best_split` needs a scratch array of twice this size."""
_SHORT = 24


@by_class
def _both_sides(cost: Cost, start: int, end: int, first: int, count: int, scratch: np.ndarray) -> None:
    right = scratch[CHUNK:]
    costs_from(cost, start, first, count, scratch)
    costs_to(cost, first, end, count, right)
    for i in lanes(0, count):
        scratch[at(i)] += right[at(i)]


@implements(_both_sides, Mean)
def _both_means(cost: Mean, start: int, end: int, first: int, count: int, scratch: np.ndarray) -> None:
    """With one division a place, and not two."""
    for i in lanes(0, count):
        scratch[at(i)] = split_cost(cost, start, first + i, end)


@subroutine
def _split_costs(
    cost: Cost, start: int, end: int, first: int, count: int, length_term: bool, scratch: np.ndarray
) -> float:
    """Fill `scratch` with the cost of splitting at each of `count` places from `first`; return the least."""
    _both_sides(cost, start, end, first, count, scratch)
    if length_term:
        for i in lanes(0, count):
            scratch[at(i)] += log(real(first + i - start) * real(end - first - i))
    least = np.inf
    for i in lanes(0, count):
        least = smaller(least, lowest(scratch[at(i)]))
    return least


@inline
def best_split(
    cost: Cost, start: int, end: int, min_size: int, length_term: bool, scratch: np.ndarray
) -> tuple[int, float]:
    """The first best place to split [start, end), and what that saves: -inf if there is no room."""
    low, high = start + min_size, end - min_size + 1
    if low >= high:
        return start, -np.inf
    least, split = np.inf, low
    if high - low < _SHORT and not length_term:
        for place in range(low, high):
            value = split_cost(cost, start, place, end)
            split, least = place if value < least else split, smaller(value, least)
    else:
        for first in range(low, high, CHUNK):
            value = _split_costs(cost, start, end, first, min(CHUNK, high - first), length_term, scratch)
            if value < least:
                least, split = value, first
        if split + CHUNK < high:
            least = _split_costs(cost, start, end, split, CHUNK, length_term, scratch)
        for i in range(min(CHUNK, high - split)):
            if scratch[at(i)] == least:
                split += i
                break
    return split, segment_cost(cost, start, end) + (log(end - start) if length_term else 0.0) - least


@kernel
def greedy_path(
    cost: Cost,
    n: int,
    min_size: int,
    length_term: bool,
    threshold: float,
    most: int,
    intervals: np.ndarray,
    interval_gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the most promising segment again and again, while that saves more than `threshold`.

    A segment's candidates are its own best split and those of the `intervals` (rows of start, split, end)
    inside it, which come sorted by start; with none this is plain binary segmentation. Returns up to `most`
    splits in order, what each saved in its interval, and what it saved in its segment.
    """
    scratch = np.empty(2 * CHUNK)
    splits, gains, savings = np.empty(most, np.int64), np.empty(most), np.empty(most)
    heap = [(0.0, 0, 0, n, 0, len(intervals))]
    count, work = -1, 0
    while heap and count < most:
        loss, split, start, end, low, high = heapq.heappop(heap)
        if count >= 0:
            splits[count], gains[count] = split, -loss
            savings[count] = segment_cost(cost, start, end) - split_cost(cost, start, split, end)
        count += 1
        for left, right in ((start, split), (split, end)):
            place, gain = best_split(cost, left, right, min_size, length_term, scratch)
            first = low
            while low < high and intervals[low, 0] < right:
                if intervals[low, 2] <= right and interval_gains[low] > gain:
                    place, gain = intervals[low, 1], interval_gains[low]
                low += 1
            if gain > threshold:
                heapq.heappush(heap, (-gain, place, left, right, first, low))
            work = checkpoint(work + (right - left) * effort(cost) + low - first)
    return splits[:count].copy(), gains[:count].copy(), savings[:count].copy()
