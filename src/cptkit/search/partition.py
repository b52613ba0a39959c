"""Exact optimal partitioning in near-linear time, for any cost.

The recursion is best[t] = min over s of opening(s) + cost(s, t) (Jackson et al. 2005). These rules spare
most of the work, and none changes the optimum.

- PELT (Killick, Fearnhead and Eckley 2012) drops a start that has fallen a whole penalty behind.
- When changes are rare, few starts fall that far, so neighbouring ones are watched as a group. Splitting a
  segment never raises its cost, so for any anchor between the group and t,
  opening(s) + cost(s, t) >= min over the group of (opening(s) + cost(s, anchor)) + cost(anchor, t).
  One evaluation bounds the whole group. A group whose bound beats the best is halved, down to single starts;
  groups merge as they age, so that about log(t) are alive.
- The same bound, split again where a block of times begins, clears most groups for the whole block at once.
  Split at every point, it clears most of the starts within the block.
- A cost may drop single starts by functional pruning (`dominated`).

Time advances in blocks, so that every inner loop runs along time and vectorises.
"""

from typing import Any

import numpy as np

from cptkit.compiled.arithmetic import at, larger, log, smaller
from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine
from cptkit.compiled.lanes import lanes, lowest, real, select
from cptkit.models.costs import (
    Cost,
    costs_from,
    costs_to,
    dominated,
    effort,
    prunable,
    segment_cost,
    shortest,
    undercuts,
)

BLOCK = 32
_MERGED_AT_ONCE = 4
_SCAN = 8 * BLOCK

# The starts first..stop-1, none of which costs less than base + cost(anchor, t) at time t. Nor does any cost
# less than carried + cost(rival, t), where the rival is the latest start that the whole block may use.
_GROUP = np.dtype([("first", "i8"), ("stop", "i8"), ("anchor", "i8"), ("base", "f8"), ("carried", "f8")])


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
            costs[at(i)] += log(real(first + i - start))
    for i in lanes(0, count):
        value, t = opening + costs[at(i)], at(first + i)
        old_value, old_start = best[t], last[t]
        best[t] = smaller(value, old_value)
        last[t] = select(value < old_value, np.int32(start), old_start)


@subroutine
def _try_starts(cost: Cost, state: Any, low: int, high: int, done: int) -> None:
    """Lower `best` in the block after `done`, wherever a last segment from low..high-1 is cheaper."""
    before, _, _, _, penalty, min_size, _ = state
    for start in range(low, high):
        first, opening = max(start + min_size, done + 1), before[at(start)] + penalty
        if _may_win(cost, state, start, opening, start, first):
            _lower(cost, state, start, first)


@subroutine
def _try_recent_starts(cost: Cost, state: Any, low: int, done: int, stop: int, ceilings: np.ndarray) -> None:
    """`_try_starts` from `low` on, but for those that would lose even if each point were fitted alone."""
    before, best, _, _, penalty, min_size, _ = state
    if min_size > 1:  # a single point then fits too well to bound anything
        _try_starts(cost, state, low, stop - min_size + 1, done)
        return
    ceiling, alone, first = -np.inf, 0.0, stop
    for start in range(stop - 1, low - 1, -1):
        ceiling = larger(ceiling, best[at(start + 1)] + alone)
        alone += segment_cost(cost, start, start + 1)
        ceilings[at(start - low)] = bound = ceiling - alone
        first = start if before[at(start)] + penalty < bound else first
    while first < stop:
        past = first
        while past < stop and before[at(past)] + penalty < ceilings[at(past - low)]:
            past += 1
        if past > first:
            _try_starts(cost, state, first, past, done)
        first = max(past, first + 1)


@inline
def _ceiling(cost: Cost, state: Any, done: int, stop: int) -> float:
    """What a group must have carried to the rival, or less, to win at any time of the block."""
    _, best, _, costs, _, min_size, _ = state
    if done < min_size:
        return np.inf
    costs_from(cost, done - min_size + 1, done + 1, stop - done, costs)
    ceiling = -np.inf
    for i in lanes(0, stop - done):
        ceiling = larger(ceiling, -lowest(costs[at(i)] - best[at(done + 1 + i)]))
    return ceiling


@inline
def _next_contender(
    cost: Cost, state: Any, groups: np.ndarray, i: int, size: int, done: int, ceiling: float, single: bool
) -> int:
    """The first of the single starts, or else of the larger groups, from i on that may win in this block."""
    while i < size:
        group = groups[at(i)]
        wanted = group["carried"] < ceiling and (group["stop"] - group["first"] == 1) == single
        if wanted and _may_win(cost, state, group["anchor"], group["base"], group["stop"] - 1, done + 1):
            break
        i += 1
    return i


@inline
def _challenger(cost: Cost, state: Any, first: int, stop: int) -> int:
    """The start from `first` on that does best at `stop`, if it beats the best so far; else -1."""
    before, best, _, costs, penalty, min_size, _ = state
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
    group["first"], group["stop"], group["carried"] = first, stop, -np.inf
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
    if rival < 1:
        return size
    for i in range(size):  # a loop of its own, so that no branch waits for a division
        group = groups[at(i)]
        carried = group["base"] + segment_cost(cost, min(group["anchor"], rival - 1), rival)
        group["carried"] = carried if group["anchor"] < rival else -np.inf
    kept, earlier, leader, bar = 0, -1, last[done], before[rival] + penalty
    for i in range(size):
        group = groups[at(i)]
        start, single = group["first"], group["stop"] - group["first"] == 1
        if group["anchor"] < rival and not start <= leader < group["stop"]:
            if group["carried"] >= bar:
                continue
            if length_term:
                group["carried"] += log(done + 2 - group["stop"])
            if single and earlier >= 0:
                slack = log((done + 1 - earlier) / (done + 1 - start)) if length_term else 0.0
                rise_before = before[start] - before[earlier] - slack
                if dominated(cost, earlier, start, rival, rise_before, before[rival] - before[start]):
                    continue
        if single and group["base"] < np.inf:
            earlier = start
        if kept < i:
            groups[at(kept)] = group
        kept += 1
    return kept


@inline
def _merge(cost: Cost, state: Any, groups: np.ndarray, size: int, origin: int, leader: int, lag: int) -> int:
    """Merge the newest groups like the carries of a counter, unless they hold a contender."""
    _, best, _, _, penalty, _, _ = state
    stop, span = groups[size - 1]["stop"], BLOCK * _MERGED_AT_ONCE
    while (stop - origin) % span == 0 and leader < stop - span:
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
    origin: int,
) -> int:
    """Set best[t] to the least of before[s] + penalty + cost(s, t), and last[t] to that s: origin <= s < t.

    `before` is `best` itself in a penalised search, and the previous layer in a search by count.
    With `length_term`, each segment also pays the logarithm of its length. It returns the earliest start
    that could still win, were the series to go on.
    """
    n = best.size - 1
    costs, ceilings = np.empty(_SCAN), np.empty(2 * BLOCK)
    state = (before, best, last, costs, penalty, min_size, length_term)
    groups = np.empty(2 * BLOCK, _GROUP)
    # Costs that need a minimum size fit very short segments too well, so their anchors keep a distance.
    lag = 1 if min_size == 1 else max(min(max(min_size, 4), 12), shortest(cost))
    delay = max(2 * lag - 2, min_size - 2)
    size = work = 0
    done = grouped = last[origin] = origin
    while done < n:
        stop = min(n, done + (origin + delay - done - 1) % BLOCK + 1)
        for t in range(done + 1, stop + 1):
            best[at(t)], last[at(t)] = np.inf, origin
        for t in range(stop + 1, min(stop + BLOCK, n) + 1):
            best[at(t)] = -np.inf
        if not prunable(cost):
            for start in range(origin, stop - min_size + 1):
                _try_starts(cost, state, start, start + 1, done)
                work = checkpoint(work + BLOCK * effort(cost))
            done = stop
            continue

        # Likely winners go first, since the lower `best` is, the more of the others it rules out.
        leader = _leader(last, done)
        if origin + min_size <= stop:
            _lower(cost, state, leader, max(leader + min_size, done + 1))
        challenger = _challenger(cost, state, max(done - BLOCK, origin), stop)
        if challenger >= 0:
            _lower(cost, state, challenger, max(challenger + min_size, done + 1))
        ceiling = _ceiling(cost, state, done, stop)
        i = _next_contender(cost, state, groups, 0, size, done, ceiling, True)
        while i < size:
            if groups[i]["first"] != leader:
                _try_starts(cost, state, groups[i]["first"], groups[i]["stop"], done)
            i = _next_contender(cost, state, groups, i + 1, size, done, ceiling, True)

        i = _next_contender(cost, state, groups, 0, size, done, ceiling, False)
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
                    _try_starts(cost, state, low, high, done)
            work = checkpoint(work + past - first + size)
            i = _next_contender(cost, state, groups, i, size, done, ceiling, False)
        # These come last, since what a start in this block costs depends on all the earlier ones.
        _try_recent_starts(cost, state, grouped, done, stop, ceilings)

        done = stop
        size = _prune(cost, state, groups, size, done)
        if grouped + BLOCK + delay <= done < n:
            if size + 3 > groups.size:
                groups = _doubled(groups)
            _make_group(cost, state, groups[size], grouped, grouped + BLOCK, lag)
            grouped += BLOCK
            size = _merge(cost, state, groups, size + 1, origin, _leader(last, done), lag)
        work = checkpoint(work + (size + BLOCK) * BLOCK * effort(cost))
    return groups[0]["first"] if size else grouped


@kernel
def _doubled(groups: np.ndarray) -> np.ndarray:
    larger = np.empty(2 * groups.size, _GROUP)
    for i in range(groups.size):
        larger[i] = groups[i]
    return larger


@kernel
def trace_back(last: np.ndarray, origin: int, end: int) -> np.ndarray:
    """The changepoints of the best segmentation of [origin, end)."""
    count, position = 0, last[end]
    while position > origin:
        count, position = count + 1, last[position]
    changepoints, position = np.empty(count, np.int64), last[end]
    for i in range(count - 1, -1, -1):
        changepoints[i], position = position, last[position]
    return changepoints
