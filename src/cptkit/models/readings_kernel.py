"""The counts that rule out held, interpolated and jittering values, quickly enough for every call."""

import numpy as np

from cptkit.compiled.arithmetic import at, larger, magnitude, smaller
from cptkit.compiled.jit import checkpoint, inline, kernel

EPSILON = float(np.finfo(float).eps)
JITTER = 1024 * EPSILON
"""Values this close, relative to the largest, may differ only by the rounding of some sums."""
WIDEST_JITTER = 1e-9

LEAST_STRETCHES = 8
"""Fewer held or straight stretches are events, such as a stuck sensor, and not how the series was made."""
_LEAST_SHARE = 0.08
_BEYOND_CHANCE = 1.5
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_SLOPE_ERROR = 1e-3


@inline
def _alike(before: float, after: float) -> bool:
    return abs(after - before) < 0.03 * (abs(before) + abs(after))


@kernel
def any_suspect(rows: np.ndarray, times: np.ndarray) -> bool:
    """Whether some row has more ties or straight triples than continuous noise. Even `times` are empty."""
    m = max(rows.shape[1] - 2, 0)
    for row in range(len(rows)):
        x, ties, straight = rows[row], 0, 0
        for i in range(m):
            before, after = x[at(i + 1)] - x[at(i)], x[at(i + 2)] - x[at(i + 1)]
            ties += abs(before) <= WIDEST_JITTER * abs(x[at(i)])
            straight += _alike(before, after)
        for i in range(m if times.size else 0):
            before = (x[at(i + 1)] - x[at(i)]) * (times[at(i + 2)] - times[at(i + 1)])
            straight += _alike(before, (x[at(i + 2)] - x[at(i + 1)]) * (times[at(i + 1)] - times[at(i)]))
        if 16 * ties > m or (16 * straight > m and straight >= LEAST_STRETCHES):
            return True
    return False


@kernel
def jitter_limit(n: int) -> float:
    """The differences of a running total carry the rounding of a total that is n times as large."""
    return min(max(JITTER, 4 * n * EPSILON), WIDEST_JITTER)


@kernel
def may_jitter(x: np.ndarray) -> bool:
    """Whether some neighbours differ by no more than floating-point error."""
    largest, narrow, wide = magnitude(x), 0, 0
    limit = jitter_limit(x.size) * largest
    for i in range(x.size - 1):
        move = abs(x[at(i + 1)] - x[at(i)])
        narrow += (move > 0.0) & (move <= JITTER * largest)
        wide += (move > 0.0) & (move <= limit)
    return narrow > 0 or 20 * wide > x.size


@kernel
def clock_step(x: np.ndarray) -> int:
    """The largest step on whose multiples x makes all its moves, if it makes many; otherwise 1."""
    step, last, moves = 0, -1, 0
    for i in range(1, x.size):
        if x[at(i)] != x[at(i - 1)]:
            rest = i - last if last >= 0 else 0
            while rest:
                step, rest = rest, step % rest
            if step == 1:
                return 1
            last, moves = i, moves + 1
    return step if moves >= LEAST_STRETCHES else 1


@kernel
def repeats_beyond_chance(x: np.ndarray) -> bool:
    """Whether values repeat more often than rounding explains, and at many levels.

    Where a value repeats by chance, it moves by one unit more often still, and returns about as often.
    """
    ties, holds, unit, unit_moves = 0, 0, np.inf, 0
    for i in range(x.size - 2):
        move = abs(x[at(i + 2)] - x[at(i + 1)])
        ties += move == 0.0
        holds += (move == 0.0) & (x[at(i + 1)] != x[at(i)])
        unit = smaller(unit, move if move > 0.0 else np.inf)
    if ties < _LEAST_SHARE * x.size:
        return False
    for i in range(x.size - 1):
        move = abs(x[at(i + 1)] - x[at(i)])
        unit_moves += (move > 0.0) & (move < 1.5 * unit)
    if holds < max(LEAST_STRETCHES, _BEYOND_CHANCE * unit_moves):
        return False
    # Holds that keep to one or two levels are a floor or a ceiling, such as days without rain.
    holds, returns, earlier, held, held_before = 0, 0, np.nan, np.nan, np.nan
    for i in range(1, x.size):
        value = x[at(i)]
        if value != x[at(i - 1)]:
            returns, earlier = returns + (value == earlier), x[at(i - 1)]
        elif value != held:
            holds, held, held_before = holds + (value != held_before), value, held
    return holds >= max(LEAST_STRETCHES, _BEYOND_CHANCE * returns)


@inline
def _bend(x: np.ndarray, times: np.ndarray, i: int) -> float:
    """Twice the distance of point i + 1 below the line through its neighbours."""
    before, after = x[at(i + 1)] - x[at(i)], x[at(i + 2)] - x[at(i + 1)]
    if times.size == 0:
        return after - before
    share = (times[at(i + 1)] - times[at(i)]) / (times[at(i + 2)] - times[at(i)])
    return 2.0 * (share * after - (1.0 - share) * before)


@kernel
def bends_beyond_chance(x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The bend at each inner point, 0 where it is on a line. Empty unless lines are too many for chance.

    A line may be exact, or have been rounded. Where points line up by chance, as many narrowly miss,
    tie, or return to the value before.
    """
    m, near_lines, repeats = x.size - 2, 0, 0
    for i in range(m if times.size == 0 else 0):
        before, after = x[at(i + 1)] - x[at(i)], x[at(i + 2)] - x[at(i + 1)]
        near_lines += _alike(before, after)
        repeats += (before != 0.0) & ((after == 0.0) | (after == -before))
    if times.size == 0 and near_lines < max(m / 20, repeats):
        return np.empty(0)
    largest, single, unit = magnitude(x), True, np.inf
    for i in range(x.size):
        single &= np.float32(x[at(i)]) == x[at(i)]
    error = (4 * _SINGLE_EPSILON if single and largest < 1e6 else JITTER / 8) * largest
    for i in range(m):
        bend = abs(x[at(i + 2)] - 2.0 * x[at(i + 1)] + x[at(i)])
        unit = smaller(unit, bend if bend > error else np.inf)
    for rounding in (0.0, 2.5 * unit):
        lines = stretches = misses = 0
        bends, was_line = np.empty(m), False
        for i in range(m):
            bend, move = _bend(x, times, i), abs(x[at(i + 2)] - x[at(i)]) / 2
            limit = error + rounding + _SLOPE_ERROR * move
            bends[at(i)] = bend if abs(bend) > limit else 0.0
            line = (abs(bend) <= limit) & (move > limit)
            near = (abs(bend) <= larger(3 * limit, 1.5 * unit)) | (move <= error)
            tie = (x[at(i + 2)] == x[at(i + 1)]) & (x[at(i + 1)] != x[at(i)])
            misses += (abs(bend) > limit) & (near | tie)
            lines, stretches, was_line = lines + line, stretches + (line > was_line), line
        if lines >= _LEAST_SHARE * m and stretches >= max(LEAST_STRETCHES, _BEYOND_CHANCE * misses):
            return bends
    return np.empty(0)


@kernel
def need_a_look(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Which rows these counts cannot clear."""
    flags, work = np.zeros(len(rows), np.bool_), 0
    for row in range(len(rows)):
        x = rows[row]
        flags[row] = any_suspect(rows[row : row + 1], times) and (
            may_jitter(x)
            or clock_step(x) > 1
            or repeats_beyond_chance(x)
            or bends_beyond_chance(x, times[:0]).size > 0
            or (times.size > 0 and bends_beyond_chance(x, times).size > 0)
        )
        work = checkpoint(work + 4 * x.size)
    return flags
