"""The loops of `shape`. Callers allocate, which keeps compiling short."""

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import inline, summing_kernel
from cptkit.compiled.lanes import lanes, outer_lanes, select, summed

# Fixed when compiling, so that the loop over a group unrolls into a few vector instructions.
GROUP_SIZE = 64

Moves = tuple[np.float32, np.float32, np.float32, np.float32]


@inline
def _moves(x: np.ndarray, time: int, dilation: int) -> Moves:
    """The differences of five values `dilation` apart, centred on `time` as far as the ends allow."""
    first = min(max(time - 2 * dilation, 0), x.size - 1 - 4 * dilation)
    a, b, c = x[at(first)], x[at(first + dilation)], x[at(first + 2 * dilation)]
    d, e = x[at(first + 3 * dilation)], x[at(first + 4 * dilation)]
    return np.float32(b - a), np.float32(c - b), np.float32(d - c), np.float32(e - d)


@inline
def _output(filters: np.ndarray, k: int, moves: Moves) -> np.float32:
    a, b, c, d = moves
    return filters[0, k] * a + filters[1, k] * b + filters[2, k] * c + filters[3, k] * d


@summing_kernel
def pass_rates(
    x: np.ndarray,
    dilation: int,
    filters: np.ndarray,
    resolution: float,
    times: np.ndarray,
    edges: np.ndarray,
    work: np.ndarray,
    rates: np.ndarray,
) -> None:
    """Set rates[i, k] to the share of times[edges[i]:edges[i + 1]] at which filter k passes its threshold.

    The first four rows of `filters` are weights. The threshold is the filter's own output at the fraction
    of x that the fifth row gives, raised by enough that rounding cannot break a tie.
    """
    for k in range(GROUP_SIZE):
        a, b, c, d = moves = _moves(x, int(filters[4, k] * x.size), dilation)
        work[0, k] = _output(filters, k, moves) + 1e-4 * (abs(a) + abs(b) + abs(c) + abs(d)) + resolution
    for i in range(edges.size - 1):
        for k in lanes(0, GROUP_SIZE):
            work[1, k] = 0
        # Two times at once halves the loads. An odd one out is read twice, and counted once.
        last = edges[i + 1] - 1
        for j in range(edges[i], last + 1, 2):
            first, paired = _moves(x, times[at(j)], dilation), j < last
            second = _moves(x, times[at(j + paired)], dilation)
            for k in lanes(0, GROUP_SIZE):
                passes = np.float32(_output(filters, k, first) > work[0, k])
                work[1, k] += passes + np.float32(paired) * np.float32(
                    _output(filters, k, second) > work[0, k]
                )
        share = np.float32(1 / (edges[i + 1] - edges[i]))
        for k in lanes(0, GROUP_SIZE):
            rates[i, k] = share * work[1, k]


@summing_kernel
def ridge_inverse(rows: np.ndarray, ridge: float, out: np.ndarray, pivot_row: np.ndarray) -> None:
    """Set `out` to the inverse of rows @ rows.T + ridge * I, by Gauss-Jordan elimination."""
    size, width = rows.shape
    for i in range(0, size, 2):
        for j in range(0, i + 1, 2):
            # Two rows by two halves the loads.
            next_i, next_j = min(i + 1, size - 1), min(j + 1, size - 1)
            a = b = c = d = np.float32(0)
            for k in lanes(0, width):
                a += summed(rows[i, k] * rows[j, k])
                b += summed(rows[i, k] * rows[next_j, k])
                c += summed(rows[next_i, k] * rows[j, k])
                d += summed(rows[next_i, k] * rows[next_j, k])
            out[i, j] = out[j, i] = a
            out[i, next_j] = out[next_j, i] = b
            out[next_i, j] = out[j, next_i] = c
            out[next_i, next_j] = out[next_j, next_i] = d
    for i in range(size):
        out[i, i] += ridge
    for pivot in range(size):
        scale = np.float32(1) / out[pivot, pivot]
        out[pivot, pivot] = 1
        for j in lanes(0, size):
            pivot_row[j] = scale * out[pivot, j]
        for i in outer_lanes(0, size):
            factor = out[i, pivot]
            out[i, pivot] = 0
            for j in lanes(0, size):
                out[i, j] -= factor * pivot_row[j]
        for j in lanes(0, size):
            out[pivot, j] = pivot_row[j]


@summing_kernel
def separations(similarity: np.ndarray, gap: int, lags: int, work: np.ndarray, out: np.ndarray) -> None:
    """Set out[:, split] to how far apart the scores lie on the two sides of each split.

    A block's score is its mean similarity to the blocks after the split, less that to the blocks before it,
    leaving out those within `gap` of itself. out[0] is the difference of the sides' mean scores over their
    pooled deviation, and out[1] the ratio of the scores' long-run variance (Newey and West 1987) to their
    variance. `work` is five rows of zeros.
    """
    size = len(similarity)
    total, count, total_before, count_before, scores = work[0], work[1], work[2], work[3], work[4]
    for j in range(size):
        for i in lanes(0, size):
            far = abs(i - j) > gap
            total[i] += far * similarity[j, i]
            count[i] += far
    for split in range(1, size):
        before = after = 0.0
        for i in lanes(0, size):
            far = abs(i - split + 1) > gap
            total_before[i] += far * similarity[split - 1, i]
            count_before[i] += far
            # A side with no block far enough away has a total of 0.
            scores[i] = (total[i] - total_before[i]) / (count[i] - count_before[i] + 1e-6)
            scores[i] -= total_before[i] / (count_before[i] + 1e-6)
            before += summed(scores[i] * (i < split))
            after += summed(scores[i] * (i >= split))
        before, after = before / split, after / (size - split)
        squares, products = 1e-12, 0.0
        for i in lanes(0, size):
            scores[i] -= select(i < split, before, after)
            squares += summed(scores[i] * scores[i])
        for lag in range(1, lags + 1):
            weight = 2 * (1 - lag / (lags + 1))
            for i in lanes(0, size - lag):
                products += summed(weight * scores[i] * scores[at(i + lag)])
        out[0, split] = (after - before) / (squares / size) ** 0.5
        out[1, split] = 1 + products / squares
