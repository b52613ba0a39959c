"""Exact optimal partitioning in near-linear time, for any cost.

The recursion is best[t] = min over s of opening(s) + cost(s, t) (Jackson et al. 2005). Three rules spare
most of the work, and none changes the optimum.

- PELT (Killick, Fearnhead and Eckley 2012) drops a start that has fallen a whole penalty behind.
- When changes are rare, few starts fall that far, so neighbouring ones are watched as a group. Splitting a
  segment never raises its cost, so for any anchor between the group and t,
  opening(s) + cost(s, t) >= min over the group of (opening(s) + cost(s, anchor)) + cost(anchor, t).
  One evaluation bounds the whole group. A group whose bound beats the best is halved, down to single starts;
  groups merge as they age, so that about log(t) are alive.
- A cost may drop single starts by functional pruning (`dominated`).

Time advances in blocks, so that every inner loop runs along time and vectorises.
"""

from typing import Any

import numpy as np

from cptkit.compiled.arithmetic import at, log, smaller
from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine
from cptkit.compiled.lanes import lanes, lowest, select
from cptkit.models.costs import Cost, costs_from, costs_to, dominated, effort, segment_cost, undercuts

BLOCK = 32
_MERGED_AT_ONCE = 4
_SCAN = 8 * BLOCK

# The starts first..stop-1, none of which costs less than base + cost(anchor, t) at time t.
_GROUP = np.dtype([("first", "i8"), ("stop", "i8"), ("anchor", "i8"), ("base", "f8")])


@inline
def _leader(last: np.ndarray, done: int) -> Any:
    """The best start so far, widened so that its callees are compiled for one type of integer."""
    return np.int64(last[done])


@inline
def _may_win(cost: Cost, state: Any, anchor: int, base: float, latest_start: int, first: int) -> bool:
    """Whether base + cost(anchor, t) beats the best at some time t of the block, from `first` on."""
    _, best, _, scratch, _, _, length_term = state
    if length_term and first - latest_start > BLOCK:
        base += log(first - latest_start)
    # A fixed count unrolls into straight vector code, and may overshoot: `best` is -inf past the block.
    if first + BLOCK > best.size:
        return undercuts(cost, anchor, first, best.size - first, base, best, scratch)
    if best[at(first + BLOCK // 2)] == -np.inf:
        return undercuts(cost, anchor, first, BLOCK // 2, base, best, scratch)
    return undercuts(cost, anchor, first, BLOCK, base, best, scratch)


@subroutine
def _lower(cost: Cost, state: Any, start: int, first: int) -> None:
    """Let a last segment from `start` take over at each time of the block, from `first` on, where it wins."""
    before, best, last, costs, penalty, _, length_term = state
    opening, count = before[at(start)] + penalty, min(BLOCK, best.size - first)
    costs_from(cost, start, first, count, costs)
    if length_term:
        for i in lanes(0, count):
            costs[at(i)] += log(first + i - start)
    for i in lanes(0, count):
        value, t = opening + costs[at(i)], at(first + i)
        old_value, old_start = best[t], last[t]
        best[t] = smaller(value, old_value)
        last[t] = select(value < old_value, np.int32(start), old_start)


@subroutine
def _try_starts(cost: Cost, state: Any, low: int, high: int, done: int) -> bool:
    """Lower `best` in the block after `done`, wherever a last segment from low..high-1 is cheaper."""
    before, _, _, _, penalty, min_size, _ = state
    improved = False
    for start in range(low, high):
        first, opening = max(start + min_size, done + 1), before[at(start)] + penalty
        if _may_win(cost, state, start, opening, start, first):
            improved = True
            _lower(cost, state, start, first)
    return improved


@inline
def _next_contender(
    cost: Cost, state: Any, groups: np.ndarray, i: int, size: int, done: int, single: bool
) -> int:
    """The first of the single starts, or else of the larger groups, from i on that may win in this block."""
    while i < size:
        group = groups[at(i)]
        wanted = (group["stop"] - group["first"] == 1) == single
        if wanted and _may_win(cost, state, group["anchor"], group["base"], group["stop"] - 1, done + 1):
            break
        i += 1
    return i


@inline
def _challenger(cost: Cost, state: Any, done: int, stop: int) -> int:
    """The start of this block or the last that does best at `stop`, if it beats the best so far; else -1."""
    before, best, _, costs, penalty, min_size, _ = state
    first = max(done - BLOCK, 0)
    count, least = stop - min_size + 1 - first, np.inf
    costs_to(cost, first, stop, count, costs)
    for i in range(count):
        costs[at(i)] += before[at(first + i)]
        least = smaller(least, costs[at(i)])
    if not least + penalty < best[stop]:
        return -1
    latest = 0
    for i in range(count):
        latest = max(latest, i if costs[at(i)] == least else 0)
    return first + latest


@inline
def _make_group(cost: Cost, state: Any, group: Any, first: int, stop: int, lag: int) -> None:
    before, _, _, costs, penalty, _, _ = state
    group["first"], group["stop"] = first, stop
    if stop - first == 1:
        group["anchor"], group["base"] = first, before[first] + penalty
        return
    anchor, base = stop - 1 + lag, np.inf
    for start in range(first, stop, _SCAN):
        count = min(_SCAN, stop - start)
        costs_to(cost, start, anchor, count, costs)
        for i in lanes(0, count):
            base = smaller(base, lowest(before[at(start + i)] + costs[at(i)]))
    group["anchor"], group["base"] = anchor, base + penalty


@inline
def _prune(cost: Cost, state: Any, groups: np.ndarray, size: int, done: int) -> int:
    """Drop the groups that can never win again, and return how many are left."""
    before, _, last, _, penalty, min_size, length_term = state
    rival = done - min_size + 1  # the latest start that every later time may use
    kept, earlier = 0, -1
    for i in range(size):
        group = groups[i]
        start, single = group["first"], group["stop"] - group["first"] == 1
        if group["anchor"] < rival and not start <= last[done] < group["stop"]:
            if group["base"] + segment_cost(cost, group["anchor"], rival) >= before[rival] + penalty:
                continue
            if single and earlier >= 0:
                slack = log((done + 1 - earlier) / (done + 1 - start)) if length_term else 0.0
                rise_before = before[start] - before[earlier] - slack
                if dominated(cost, earlier, start, rival, rise_before, before[rival] - before[start]):
                    continue
        if single and group["base"] < np.inf:
            earlier = start
        groups[kept] = group
        kept += 1
    return kept


@inline
def _merge(cost: Cost, state: Any, groups: np.ndarray, size: int, leader: int, lag: int) -> int:
    """Merge the newest groups like the carries of a counter, unless they hold a contender."""
    _, best, _, _, penalty, _, _ = state
    stop, span = groups[size - 1]["stop"], BLOCK * _MERGED_AT_ONCE
    while stop % span == 0 and leader < stop - span:
        oldest = size - 1
        while oldest > 0 and groups[oldest - 1]["first"] >= stop - span:
            oldest -= 1
        merged = groups[size]
        _make_group(cost, state, merged, groups[oldest]["first"], stop, lag)
        if merged["base"] >= best[merged["anchor"]] + penalty / 4:
            groups[oldest] = merged
            size = oldest + 1
        span *= _MERGED_AT_ONCE
    return size


@kernel
def extend(
    cost: Cost,
    before: np.ndarray,
    best: np.ndarray,
    last: np.ndarray,
    penalty: float,
    min_size: int,
    length_term: bool,
) -> None:
    """Set best[t] to the least of before[s] + penalty + cost(s, t), and last[t] to that s, for t >= 1.

    `before` is `best` itself in a penalised search, and the previous layer in a search by count.
    With `length_term`, each segment also pays the logarithm of its length.
    """
    n = best.size - 1
    costs = np.empty(_SCAN)
    state = (before, best, last, costs, penalty, min_size, length_term)
    groups = np.empty(2 * BLOCK, _GROUP)
    # Costs that need a minimum size fit very short segments too well, so their anchors keep a distance.
    lag = 1 if min_size == 1 else min(max(min_size, 4), 12)
    delay = max(2 * lag - 2, min_size - 2)
    size = done = grouped = work = last[0] = 0
    while done < n:
        stop = min(n, done + (delay - done - 1) % BLOCK + 1)
        for t in range(done + 1, stop + 1):
            best[at(t)], last[at(t)] = np.inf, 0
        for t in range(stop + 1, min(stop + BLOCK, n) + 1):
            best[at(t)] = -np.inf

        # Likely winners go first, since the lower `best` is, the more of the others it rules out.
        leader = _leader(last, done)
        if min_size <= stop:
            _lower(cost, state, leader, max(leader + min_size, done + 1))
        challenger = _challenger(cost, state, done, stop)
        if challenger >= 0:
            _lower(cost, state, challenger, max(challenger + min_size, done + 1))
        i = _next_contender(cost, state, groups, 0, size, done, True)
        while i < size:
            if groups[i]["first"] != leader:
                _try_starts(cost, state, groups[i]["first"], groups[i]["stop"], done)
            i = _next_contender(cost, state, groups, i + 1, size, done, True)
        _try_starts(cost, state, grouped, stop - min_size + 1, done)

        improved, i = False, _next_contender(cost, state, groups, 0, size, done, False)
        while i < size:
            if size + 3 > groups.size:
                groups = _doubled(groups)
            first, past = groups[i]["first"], groups[i]["stop"]
            for j in range(size, i, -1):
                groups[j] = groups[j - 1]
            size += 1
            middle = (first + past) // 2
            for j, low, high in ((i, first, middle), (i + 1, middle, past)):
                _make_group(cost, state, groups[j], low, high, lag)
                if high - low == 1:
                    improved |= _try_starts(cost, state, low, high, done)
            work = checkpoint(work + past - first + size)
            i = _next_contender(cost, state, groups, i, size, done, False)
        if improved:
            _try_starts(cost, state, done + 1, stop - min_size + 1, done)

        done = stop
        size = _prune(cost, state, groups, size, done)
        if grouped + BLOCK + delay <= done < n:
            if size + 3 > groups.size:
                groups = _doubled(groups)
            _make_group(cost, state, groups[size], grouped, grouped + BLOCK, lag)
            grouped += BLOCK
            size = _merge(cost, state, groups, size + 1, _leader(last, done), lag)
        work = checkpoint(work + (size + BLOCK) * BLOCK * effort(cost))


@kernel
def _doubled(groups: np.ndarray) -> np.ndarray:
    larger = np.empty(2 * groups.size, _GROUP)
    for i in range(groups.size):
        larger[i] = groups[i]
    return larger


def optimal_partition(
    cost: Cost, n: int, penalty: float, min_size: int, length_term: bool
) -> tuple[np.ndarray, float]:
    """The changepoints that minimise the total cost plus `penalty` for each, and that minimum."""
    # NumPy asks for huge pages and Numba does not, which at a million points saves a third of the time.
    return partition_within(cost, np.empty(n + 1), np.empty(n + 1, np.int32), penalty, min_size, length_term)


@kernel
def partition_within(
    cost: Cost, best: np.ndarray, last: np.ndarray, penalty: float, min_size: int, length_term: bool
) -> tuple[np.ndarray, float]:
    """`optimal_partition`, given work arrays of size n + 1."""
    n, best[0] = best.size - 1, -penalty
    extend(cost, best, best, last, penalty, min_size, length_term)
    count, position = 0, last[n]
    while position > 0:
        count, position = count + 1, last[position]
    changepoints, position = np.empty(count, np.int64), last[n]
    for i in range(count - 1, -1, -1):
        changepoints[i], position = position, last[position]
    return changepoints, best[n]
