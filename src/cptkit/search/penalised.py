"""The exact penalised segmentation of a series, in two halves at once where it is long and changes often.

If a point is a change in the optimum, the stretches on either side of it are separate problems. A short
search around the middle guesses at one. The right half is solved from the guess while the left is solved a
little past it, which proves or refutes the guess. So the answer is exact, and the same on one core as on two.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cptkit.core.cores import side_by_side
from cptkit.models.costs import Cost, unshared
from cptkit.search.partition import extend, trace_back

SHORTEST_HALVED = 50_000
_PROBED_SHARE = 1 / 50


@dataclass(slots=True)
class _Search:
    """The best segmentations of [origin, t), for each t up to an end."""

    origin: int
    best: np.ndarray
    last: np.ndarray
    earliest: int

    def certain(self) -> int:
        """The latest change that the optimum has however the series goes on, or else the origin."""
        ends = set(np.unique(self.last[self.earliest :]).tolist())
        while len(ends) > 1:
            ends.remove(latest := max(ends))
            ends.add(int(self.last[latest]))
        return ends.pop()

    def changes(self, end: int) -> np.ndarray:
        return trace_back(self.last, self.origin, end)


def _search(cost: Cost, origin: int, end: int, penalty: float, min_size: int, length_term: bool) -> _Search:
    # NumPy asks for huge pages and Numba does not, which at a million points saves a third of the time.
    best, last = np.empty(end + 1), np.empty(end + 1, np.int32)
    best[origin] = -penalty
    return _Search(origin, best, last, extend(cost, best, best, last, penalty, min_size, length_term, origin))


def optimal_partition(
    cost: Cost, n: int, penalty: float, min_size: int, length_term: bool
) -> tuple[np.ndarray, float]:
    """The changepoints that minimise the total cost plus `penalty` for each, and that minimum."""
    if n >= SHORTEST_HALVED and (found := _in_halves(cost, n, penalty, min_size, length_term)):
        return found
    whole = _search(cost, 0, n, penalty, min_size, length_term)
    return whole.changes(n), float(whole.best[n])


def _in_halves(
    cost: Cost, n: int, penalty: float, min_size: int, length_term: bool
) -> tuple[np.ndarray, float] | None:
    """None if no change near the middle is plain enough to guess at."""
    search = partial(_search, penalty=penalty, min_size=min_size, length_term=length_term)
    reach = int(n * (1 + _PROBED_SHARE) / 2)
    if (guess := search(cost, n - reach, reach).certain()) == n - reach:
        return None
    left, right = side_by_side(partial(search, unshared(cost), 0, reach), partial(search, cost, guess, n))
    known = left.certain()
    if guess != known and guess not in left.changes(known):
        right = search(cost, known, n)
    if (middle := right.origin) == 0:
        return right.changes(n), float(right.best[n])
    changes = np.concatenate((left.changes(middle), [middle], right.changes(n)))
    return changes, float(left.best[middle] + penalty + right.best[n])
