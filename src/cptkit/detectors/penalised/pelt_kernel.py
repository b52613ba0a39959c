"""The exact mean search over many short series, where Python's overhead would outweigh the search."""

import numpy as np

from cptkit.compiled.arithmetic import magnitude
from cptkit.compiled.jit import checkpoint, kernel
from cptkit.models.costs.gaussian import PLAIN_SUMS_LIMIT, Mean
from cptkit.models.costs.sums import fill_centred_sums
from cptkit.models.scaling_kernel import level_noise, working_noise
from cptkit.search.partition import BLOCK, extend, trace_back


@kernel
def partition_rows(
    rows: np.ndarray, sigma: float, penalty: float, min_size: int, length_term: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's changepoints, end to end, and their counts. A sigma of 0 is estimated row by row.

    It stops short at a row whose range is too wide for plain sums.
    """
    n_rows, n = rows.shape
    found, counts, scale = np.empty(rows.size, np.int64), np.empty(n_rows, np.int64), np.empty(1)
    sums, best, last = np.empty(n + 1), np.empty(n + 1), np.empty(n + 1, np.int32)
    used = work = 0
    for row in range(n_rows):
        x = rows[row]
        scale[0] = sigma if sigma > 0.0 else working_noise(level_noise(x), magnitude(x))
        if not fill_centred_sums(x.reshape(n, 1), scale, sums) <= PLAIN_SUMS_LIMIT:
            return found[:0], counts[:0]
        best[0] = -penalty
        extend(Mean(sums), best, best, last, penalty, min_size, length_term, 0)
        changepoints = trace_back(last, 0, n)
        counts[row] = changepoints.size
        for changepoint in changepoints:
            found[used], used = changepoint, used + 1
        work = checkpoint(work + BLOCK * n)
    return found[:used].copy(), counts
