"""P-values and intervals for changes that were found in the same data.

A change is reported only if it passes its method's threshold, so it is judged among those that do (Jewell,
Fearnhead and Witten 2022). For any method, the threshold shows when the change is shrunk in the data until
the method loses it (Carrington and Fearnhead 2023).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from cptkit.inference.effects.sizes import Sizes
from cptkit.inference.effects.tails import LEAST_TAIL, scan_tail, t_quantile, t_tail

Locate = Callable[[np.ndarray], np.ndarray]
"""From (n, 1) values to the changepoints that the fit's method finds in them."""

_BISECTIONS = 4
_LOWEST_SCORE = 2.0
# This far above the highest threshold, the threshold moves no figure by a visible amount.
_CLEAR = 2.5
# A method whose threshold is low errs in most series, and its changes are held to the whole series' chance.
# This many times that chance also covers a threshold that shrinking one change at a time makes too low.
_MARGIN = 4.0
# A method that errs in a smaller share of series than this casts no more doubt on what it does find.
_RAREST = 0.01


def highest_threshold(n: int) -> float:
    """A normal score that noise all but never reaches."""
    return math.sqrt(4 * math.log(n)) + 0.5


def usual_thresholds(sizes: Sizes) -> np.ndarray:
    """Without refitting: the highest for a clear change, and else the score that makes one significant."""
    n = len(sizes.evidence.values)
    highest = highest_threshold(n)
    return np.where(sizes.scores > highest + _CLEAR, highest, math.sqrt(2 * math.log(n) + 1))


def marginal_groups(sizes: Sizes) -> list[np.ndarray]:
    """The changes whose thresholds matter and can be sought, in groups with no two neighbours."""
    fitted = sizes.evidence.fitted
    unclear = sizes.scores <= highest_threshold(len(fitted.values)) + _CLEAR
    sought = (
        unclear & (_MARGIN * sizes.anywhere()[0] < 1) & ~sizes.in_spread & (fitted.model.family == "gaussian")
    )
    marginal = np.flatnonzero(sought)
    return [group for group in (marginal[::2], marginal[1::2]) if len(group)]


def thresholds_of(group: np.ndarray, sizes: Sizes, locate: Locate) -> np.ndarray:
    """The least normal score at which each of these changes is still found, by bisection, rounded up."""
    fitted, (starts, splits, ends) = sizes.evidence.fitted, sizes.windows[group].T
    size, error, freedom = np.transpose([sizes.estimates[i].test for i in group.tolist()])
    bends = np.array([sizes.terms[i][-1] == "bend" for i in group.tolist()])
    near = np.maximum(np.minimum(splits - starts, ends - splits) // 4, 1)
    high = np.minimum(sizes.scores[group], highest_threshold(len(fitted.values)))
    low = np.minimum(high, _LOWEST_SCORE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        jumps, turns = moves = np.zeros((2, len(fitted.values)))
        moves[1 * bends, splits] = np.sign(size) * error * t_quantile(special.ndtr(-middle), freedom) - size
        shift = (jumps + turns.cumsum() * np.diff(fitted.times, prepend=fitted.times[0])).cumsum()
        found = locate(fitted.observed + shift[:, None])
        kept = found.searchsorted(splits + near, "right") > found.searchsorted(splits - near)
        low, high = np.where(kept, low, middle), np.where(kept, middle, high)
    return high


def selective_pvalues(sizes: Sizes, thresholds: np.ndarray, level: float) -> np.ndarray:
    """Of the changes that pass each threshold in noise, the share that are as strong.

    The rows are a strict one for `selective_bounds`, one of the size alone, and one of the whole change.
    """
    n, lengths = len(sizes.evidence.values), np.ptp(sizes.windows, axis=1)
    (deviances, counts), anywhere = sizes.deviances, np.minimum(_MARGIN * np.array(sizes.anywhere()), 1.0)
    own, passing = scan_tail(sizes.scores**2, lengths), scan_tail(thresholds**2, lengths)
    strict, of_size = (
        np.clip(own / each, anywhere[0], 1.0) for each in (passing, np.maximum(passing, _RAREST))
    )
    passing = np.maximum(scan_tail(2 * math.log(n) + counts, lengths, counts), _RAREST)
    of_whole = np.clip(scan_tail(deviances, lengths, counts) / passing, anywhere[1], 1.0)
    # However strict the method, its threshold inflates a size. But a change that stands is not of size 0.
    strict = np.where(of_size < 1 - level, np.minimum(strict, (1 - level) * 0.99), strict)
    return np.array([strict, of_size, sizes.either(of_size, of_whole)])


def selective_bounds(
    size: np.ndarray, error: np.ndarray, freedom: np.ndarray, pvalues: np.ndarray, level: float
) -> np.ndarray:
    """(2, changes): an interval for each size, which holds 0 if its p-value is over 1 - level.

    The estimate is taken as Student's t, cut off below the threshold that gives that p-value. Selection only
    inflates it, so the far end of the interval is the usual one. As in the p-value, a size that would pass
    less often than `_RAREST` counts as passing that often, so a clear change keeps clear of 0.
    """
    t, tail = np.abs(size) / error, (1 - level) / 2
    passing = np.minimum(t_tail(t, freedom) / np.maximum(pvalues, LEAST_TAIL), 0.5)
    cut, usual = np.minimum(t_quantile(passing, freedom), t), t_quantile(tail, freedom)
    # The near end is the true t from which an estimate that passes is this large with the chance `tail`.
    positive = pvalues < 1 - level
    low, high = np.where(positive, 0.0, -2 * usual - t), np.where(positive, t, 0.0)
    for _ in range(50):
        middle = (low + high) / 2
        passes = t_tail(cut - middle, freedom) + t_tail(cut + middle, freedom)
        below = t_tail(t - middle, freedom) < tail * np.maximum(passes, _RAREST * positive)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.sort(np.where(size < 0, -error, error) * [np.minimum(high, t - usual), t + usual], axis=0)


def least_sizes(sizes: Sizes, pvalues: np.ndarray, level: float) -> np.ndarray:
    """How far from 0 each change lies by its test, which may be surer than the estimate that is shown."""
    size, error, freedom = np.reshape([each.test for each in sizes.estimates], (-1, 3)).T
    near = selective_bounds(np.abs(size), error, freedom, pvalues, level)[0]
    return np.where(size * sizes.column("size") > 0, np.maximum(near, 0.0), 0.0)
