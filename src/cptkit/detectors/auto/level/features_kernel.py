"""The loops behind the judge's features."""

import numpy as np

from cptkit.compiled.arithmetic import at, larger, log, smaller
from cptkit.compiled.jit import kernel, summing_kernel
from cptkit.compiled.lanes import lanes, select, summed
from cptkit.models.arma import Arma, whiten
from cptkit.search.scan import dot

LEVEL, LEVEL_STEP, LINE, LINE_STEP, LINE_BREAK, LINE_BEND, CURVE, CURVE_STEP, CURVE_BEND = range(9)
"""The regressions that `misfits` fits to the window around a change."""

# Each adds one regressor (constant, time, step, ramp, time squared) to the latest regression with so many.
_NESTING = np.array([[0, 0], [1, 2], [1, 1], [2, 2], [3, 3], [2, 3], [2, 4], [3, 2], [3, 3]])


@kernel
def misfits(
    x: np.ndarray,
    ranks: np.ndarray,
    times: np.ndarray,
    bounds: np.ndarray,
    limits: np.ndarray,
    noises: np.ndarray,
) -> np.ndarray:
    """(2, changes, noises, regressions) whitened sums of squares between each change's neighbours.

    The first are of x, clipped to the change's `limits`, and the second of the ranks.
    """
    count, longest = bounds.size - 2, 0
    for j in range(count):
        longest = max(longest, bounds[j + 2] - bounds[j])
    plain, white, schedule = np.empty((7, longest)), np.empty((7, longest)), np.empty((2, longest))
    swept, out = np.empty((5, 7, 7)), np.empty((2, count, len(noises), len(_NESTING)))
    for j in range(count):
        start, split, end, low, high = bounds[j], bounds[j + 1], bounds[j + 2], limits[j, 0], limits[j, 1]
        # The step and the ramp are put on the shorter side, where they are far from a constant and a line.
        m, after = end - start, end - split < split - start
        origin, knot, middle = split - after, times[split - 1], times[(start + end) // 2]
        level, rank = min(max(x[origin], low), high), ranks[origin]
        per_span = 1 / (times[end - 1] - times[start])
        for i in lanes(0, m):
            time, on = times[at(start + i)], select((start + i >= split) == after, 1.0, 0.0)
            plain[0, i], plain[1, i], plain[2, i] = 1.0, (time - middle) * per_span, on
            plain[3, i], plain[4, i] = on * (time - knot) * per_span, ((time - middle) * per_span) ** 2
            plain[5, i] = smaller(larger(x[at(start + i)], low), high) - level
            plain[6, i] = ranks[at(start + i)] - rank
        for k in range(len(noises)):
            whiten(plain, m, Arma(noises[k, 0], noises[k, 1], noises[k, 2], 1.0), white, schedule)
            for a in range(7):
                for b in range(a + 1):
                    swept[0, a, b] = swept[0, b, a] = dot(white, a, b, m)
            for model in range(len(_NESTING)):
                depth, added = _NESTING[model, 0], _NESTING[model, 1]
                pivot = swept[depth, added, added]
                inverse = 1 / pivot if pivot > 1e-11 * swept[0, added, added] else 0.0
                for a in range(7):
                    share = swept[depth, a, added] * inverse
                    for b in lanes(0, 7):
                        swept[depth + 1, a, b] = swept[depth, a, b] - share * swept[depth, added, b]
                for a in range(2):
                    out[a, j, k, model] = max(swept[depth + 1, 5 + a, 5 + a], 1e-13 * swept[0, 5 + a, 5 + a])
    return out


@summing_kernel
def fit_pieces(
    x: np.ndarray, times: np.ndarray, bounds: np.ndarray, limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (2, n) residuals about each clipped segment's own level and line, and those levels and slopes."""
    residuals, means, slopes = np.empty((2, x.size)), np.empty(bounds.size - 1), np.empty(bounds.size - 1)
    for j in range(bounds.size - 1):
        start, end, low, high = bounds[j], bounds[j + 1], limits[j, 0], limits[j, 1]
        mean = centre = spread = product = 0.0
        for i in lanes(start, end):
            residuals[0, at(i)] = smaller(larger(x[at(i)], low), high)
            mean, centre = mean + summed(residuals[0, at(i)]), centre + summed(times[at(i)])
        mean, centre = mean / (end - start), centre / (end - start)
        for i in lanes(start, end):
            residuals[0, at(i)] -= mean
            spread += summed((times[at(i)] - centre) ** 2)
            product += summed((times[at(i)] - centre) * residuals[0, at(i)])
        means[j], slopes[j] = mean, product / spread if end - start > 3 else 0.0
        for i in lanes(start, end):
            residuals[1, at(i)] = residuals[0, at(i)] - slopes[j] * (times[at(i)] - centre)
    return residuals, means, slopes


@kernel
def separation(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each pair of rows, the share of pairs of values that rise less that which fall (Cliff's delta)."""
    out, size = np.empty(len(before)), before.shape[1]
    for j in range(len(before)):
        total = 0
        for a in range(size):
            value = before[j, a]
            for b in lanes(0, size):
                total += summed(after[j, at(b)] > value + 1e-5)
                total -= summed(after[j, at(b)] < value - 1e-5)
        out[j] = total / size**2
    return out


@summing_kernel
def allan_deviations(x: np.ndarray, octaves: int) -> np.ndarray:
    """The mean absolute difference between neighbouring blocks of 1, 2, 4, ... values, over root size."""
    sums, out, count = x.copy(), np.empty(octaves), x.size
    for octave in range(octaves):
        total = 0.0
        for i in range(count - 1):
            total += abs(sums[at(i + 1)] - sums[at(i)])
        out[octave], count = total / (count - 1) / 2 ** (octave / 2), count // 2
        for i in range(count):
            sums[i] = sums[2 * i] + sums[2 * i + 1]
    return out


@kernel
def exceedances(x: np.ndarray, bounds: np.ndarray, levels: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """(depths, 3): how many points lie past their segment's level by a signed depth, how many do so the
    other way, and how many pairs in a row do.

    Counting goes by bins an eighth of an e-fold wide, so that it takes one pass.
    """
    bins = 160
    counts, out = np.zeros((4, bins + 1)), np.empty((depths.size, 3))
    for j in range(bounds.size - 1):
        last = 0
        for i in range(bounds[j], bounds[j + 1]):
            gap = x[at(i)] - levels[j]
            size, side = min(int(8 * log(larger(abs(gap), 0.5)) + 6.1), bins - 1), int(gap > 0)
            counts[side, size] += 1
            counts[2 + side, max(min(size, last if side else -last), 0)] += 1
            last = size if side else -size
    for row in range(4):
        for size in range(bins - 1, -1, -1):
            counts[row, size] += counts[row, size + 1]
    for j in range(depths.size):
        size, side = min(int(8 * log(larger(abs(depths[j]), 0.5)) + 7.1), bins), int(depths[j] > 0)
        out[j, 0], out[j, 1], out[j, 2] = counts[side, size], counts[1 - side, size], counts[2 + side, size]
    return out
