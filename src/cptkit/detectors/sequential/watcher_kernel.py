"""What every monitor shares: running moments, self-starting scores, and locating a change after an alarm.

A monitor's kernel takes `(rows, clock, ...)`, where `clock` is the first row's position in the stream. It
skips rows with NaN, stops at the first alarm, and returns a `Reading`.
"""

import numpy as np

from cptkit.compiled.jit import inline, subroutine

Reading = tuple[int, float, float, float]
"""Rows used up to the alarm (0 if there is none), the change's position, the statistic and its threshold."""

# Each column's row of `moments`. MEAN is measured from ORIGIN. SIGMA and RESOLUTION are 0 until known.
# A value is learned as if it were at most GUARD deviations out, unless that is 0.
COUNT, ORIGIN, MEAN, SQUARES, LAST, RESOLUTION, SIGMA, MEAN_KNOWN, TIE_SHARE, GUARD = range(10)
N_MOMENTS = 10

_ROUNDING = 4 * float(np.finfo(float).eps)
_TINY = float(np.finfo(float).tiny)
_LARGEST_SCORE = 1e50


@inline
def note_move(moments: np.ndarray, column: int, value: float) -> None:
    """Track the smallest real move between neighbours, which is the unit of rounded data."""
    if moments[column, COUNT] > 0:
        move, smallest = abs(value - moments[column, LAST]), moments[column, RESOLUTION]
        if move > _ROUNDING * abs(value) and (smallest == 0.0 or move < smallest):
            moments[column, RESOLUTION] = move
    elif not moments[column, MEAN_KNOWN]:
        moments[column, ORIGIN] = value
    moments[column, LAST] = value


@inline
def accumulate(moments: np.ndarray, column: int, value: float) -> None:
    """Welford's update, after `note_move`."""
    moments[column, COUNT] += 1
    offset = value - moments[column, ORIGIN]
    residual = offset - moments[column, MEAN]
    moments[column, MEAN] += residual / moments[column, COUNT]
    moments[column, SQUARES] += residual * (offset - moments[column, MEAN])


@inline
def least_variance(moments: np.ndarray, column: int) -> float:
    """The variance that rounding can hide. Without this floor, a run of ties would look like certainty."""
    rounding = moments[column, TIE_SHARE] * moments[column, RESOLUTION] ** 2
    return max(rounding, (_ROUNDING * moments[column, LAST]) ** 2, _TINY)


@inline
def normal_square(t_square: float, freedom: float) -> float:
    """The squared normal deviate with the tail probability of Student's t (Wallace 1959)."""
    return ((8 * freedom + 1) / (8 * freedom + 3)) ** 2 * freedom * np.log1p(t_square / freedom)


@inline
def guarded(moments: np.ndarray, column: int, value: float) -> float:
    """The value, drawn in to where Student's t is as rare as GUARD deviations, so that it blinds nothing."""
    freedom, guard = moments[column, COUNT] - 1, moments[column, GUARD]
    if guard == 0 or freedom < 1:
        return value
    variance = max(moments[column, SQUARES] / freedom, least_variance(moments, column))
    variance = moments[column, SIGMA] ** 2 if moments[column, SIGMA] > 0 else variance
    centre = moments[column, ORIGIN] + moments[column, MEAN]
    if (value - centre) ** 2 <= guard * guard * variance:
        return value
    reach = np.sqrt(variance * t_square_at(guard, freedom))
    return min(max(value, centre - reach), centre + reach)


@inline
def t_square_at(z: float, freedom: float) -> float:
    """About the inverse of `normal_square`."""
    return freedom * np.expm1(z * z / freedom)


@inline
def score(moments: np.ndarray, column: int, value: float) -> float:
    """Standardise a value by those before it, and then learn from it (Hawkins 1987).

    Without a change these scores are independent and standard normal, however short the baseline.
    """
    note_move(moments, column, value)
    count, residual = moments[column, COUNT], value - moments[column, ORIGIN]
    if not moments[column, MEAN_KNOWN]:
        residual = (residual - moments[column, MEAN]) * np.sqrt(count / (count + 1))
    result = 0.0
    if moments[column, SIGMA] > 0:
        result = residual / moments[column, SIGMA]
    elif count > 1:
        variance = max(moments[column, SQUARES] / (count - 1), least_variance(moments, column))
        result = np.copysign(np.sqrt(normal_square(residual**2 / variance, count - 1)), residual)
    accumulate(moments, column, guarded(moments, column, value))
    return min(max(result, -_LARGEST_SCORE), _LARGEST_SCORE)


@subroutine
def locate(recent: np.ndarray, count: int, side: float, totals: np.ndarray) -> float:
    """The likeliest start of a shift, among the ring of recent scores.

    A row of the ring holds its scores and then its position. Each of p columns has shifted with probability
    p^-1/2 (Xie and Siegmund 2013). A `side` of 1 or -1 admits only shifts of that sign.
    """
    columns = totals.size
    share, best, position = 1 / np.sqrt(columns), -1.0, 0.0
    for column in range(columns):
        totals[column] = 0.0
    for age in range(1, min(count, len(recent)) + 1):
        row, evidence = (count - age) % len(recent), 0.0
        for column in range(columns):
            totals[column] += recent[row, column]
            if totals[column] * side >= 0:
                gain = totals[column] ** 2 / (2 * age)
                evidence += gain + np.log(share + (1 - share) * np.exp(-gain)) if columns > 1 else gain
        if evidence > best:
            best, position = evidence, recent[row, columns]
    return position
