"""The complete solution path of WBS2."""

import numpy as np

from cptkit.compiled.jit import checkpoint, kernel
from cptkit.models.costs import Cost
from cptkit.search.splits import CHUNK, best_split

_FLAT = 1e-4
_CENTRAL_BONUS = 1e-7


@kernel
def recursive_cusums(cost: Cost, n: int, grid_size: int, min_size: int) -> np.ndarray:
    """The CUSUM with which each location was split off, or -1 where `min_size` left no room.

    Each segment is split at the largest CUSUM over the intervals between `grid_size` evenly spaced points.
    """
    cusums, scratch, grid = np.full(n, -1.0), np.empty(2 * CHUNK), np.empty(min(grid_size, n), np.int64)
    waiting, work = [(0, n)], 0
    while waiting:
        start, end = waiting.pop()
        length = end - start
        if length < 2 * min_size:
            continue
        size = min(grid_size, length)
        for i in range(size):
            grid[i] = start + int(i * (length - 1) / (size - 1) + 0.5)
        # Flat stretches and ties split near the middle, or periodic data would be peeled a point at a time.
        split, gain, score = start + length // 2, 0.0, _FLAT
        for i in range(size - 1):
            for j in range(i + 1, size):
                place, value = best_split(cost, grid[i], grid[j] + 1, min_size, False, scratch)
                favoured = value * (1.0 + _CENTRAL_BONUS * min(place - start, end - place) / length)
                if favoured > score:
                    split, gain, score = place, value, favoured
                work = checkpoint(work + grid[j] - grid[i])
        cusums[split] = np.sqrt(gain)
        waiting.append((start, split))
        waiting.append((split, end))
    return cusums
