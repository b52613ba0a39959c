"""FOCuS (Romano, Eckley, Fearnhead and Rigaill 2023): the likelihood ratio over every split, online.

The best split is a vertex of the convex hull of the cumulative sums, which has about 2 log n of them.
"""

import numpy as np

from cptkit.compiled.jit import checkpoint, inline, kernel
from cptkit.detectors.sequential.watcher_kernel import (
    COUNT,
    MEAN_KNOWN,
    ORIGIN,
    SIGMA,
    SQUARES,
    Reading,
    accumulate,
    guarded,
    least_variance,
    normal_square,
    note_move,
)

# A vertex: the observations before the split, their sum, and the position of the next one.
_SPLIT, _SUM, _POSITION = range(3)
_TOTAL, _PREVIOUS_TOTAL, _PREVIOUS_POSITION = range(3)


@inline
def _push(hull: np.ndarray, sizes: np.ndarray, split: float, total: float, position: float) -> None:
    """Add a point to the lower and to the upper hull."""
    for side in range(2):
        size = sizes[side]
        while size > 1:
            k, s = hull[side, size - 1, _SPLIT], hull[side, size - 1, _SUM]
            turn = (total - s) * (k - hull[side, size - 2, _SPLIT])
            turn -= (s - hull[side, size - 2, _SUM]) * (split - k)
            if (turn if side else -turn) > 0:
                break
            size -= 1
        if size == hull.shape[1]:  # only a smooth, noiseless curve fills it: keep every other vertex
            size //= 2
            for vertex in range(size):
                for field in range(3):
                    hull[side, vertex, field] = hull[side, 2 * vertex, field]
        hull[side, size, _SPLIT], hull[side, size, _SUM], hull[side, size, _POSITION] = split, total, position
        sizes[side] = size + 1


@inline
def _best_split(
    hull: np.ndarray, sizes: np.ndarray, n: float, total: float, scale: float, mean_known: bool
) -> tuple[float, float]:
    """The largest fall in the sum of squares, in units of `scale` squared, and where."""
    best, position, mean, factor = 0.0, 0.0, total / n, 1 / scale
    for side in range(2):
        for vertex in range(sizes[side]):
            k, s = hull[side, vertex, _SPLIT], hull[side, vertex, _SUM]
            if mean_known:
                gain = ((total - s) * factor) ** 2 / (n - k)
            else:
                gain = ((s - k * mean) * factor) ** 2 * n / (k * (n - k))
            if gain > best:
                best, position = gain, hull[side, vertex, _POSITION]
    return best, position


@kernel
def watch_mean(
    rows: np.ndarray,
    clock: int,
    wait: int,
    first: int,
    student: bool,
    limits: np.ndarray,
    moments: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    hull: np.ndarray,
) -> Reading:
    """Test the splits from `first` on, once more than `wait` values are in, against `limits[n]`.

    The statistic is the log-likelihood ratio or, for `student`, the t statistic scaled to unit variance,
    which needs two values after the split.
    """
    statistic, threshold, work = 0.0, limits[-1], 0
    for i in range(len(rows)):
        work = checkpoint(work + 30)
        value = rows[i, 0]
        if np.isnan(value):
            continue
        note_move(moments, 0, value)
        if student:  # it needs two values to raise an alarm, so a lone one would only swell the variance
            value = guarded(moments, 0, value)
        accumulate(moments, 0, value)
        n, position = moments[0, COUNT], float(clock + i)
        if student and n - 2 >= first:
            _push(hull, counts, n - 2, sums[_PREVIOUS_TOTAL], sums[_PREVIOUS_POSITION])
        elif not student and n - 1 >= first:
            _push(hull, counts, n - 1, sums[_TOTAL], position)
        sums[_PREVIOUS_TOTAL], sums[_PREVIOUS_POSITION] = sums[_TOTAL], position
        sums[_TOTAL] += value - moments[0, ORIGIN]
        if n <= wait:
            continue

        sigma, floor = moments[0, SIGMA], least_variance(moments, 0)
        variance = max(moments[0, SQUARES] / n, floor)
        scale = sigma if sigma > 0 else np.sqrt(variance)
        gain, change = _best_split(hull, counts, n, sums[_TOTAL], scale, moments[0, MEAN_KNOWN] > 0)
        if sigma > 0:
            statistic = gain / 2
        else:
            t_square = gain * (variance / max((moments[0, SQUARES] - gain * variance) / (n - 2), floor))
            statistic = (
                np.sqrt(t_square * (n - 4) / (n - 2)) if student else normal_square(t_square, n - 2) / 2
            )
        threshold = limits[int(min(n, limits.size - 1))]
        if statistic > threshold:
            # One value far from the rest can set off a test that needs two, and is then itself the change.
            if (
                student
                and ((value - moments[0, ORIGIN] - sums[_TOTAL] / n) / scale) ** 2 * n / (n - 1) > gain
            ):
                change = position
            return i + 1, change, statistic, threshold
    return 0, 0.0, statistic, threshold
