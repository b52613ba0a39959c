"""Permutation tests that stop once they can no longer reject (Besag and Clifford 1991)."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from cptkit.core import checks
from cptkit.core.cores import side_by_side

MAX_REPLICATES = 1_000_000
_TIE = 1e-9
_WORTH_A_THREAD = 1e-3  # seconds


def count_replicates(name: str, requested: int | None, default: int, alpha: float) -> int:
    """How many replicates to draw. It takes 1 / alpha - 1 of them to reject at that level."""
    least = 1 / alpha - 1 - _TIE
    if least > MAX_REPLICATES / 2:
        raise ValueError(f"alpha={alpha:g} is too small to reach by resampling. Use a larger one.")
    if requested is None:
        return max(default, 2 * math.ceil(least) + 1)
    if checks.integer(name, requested, 1, MAX_REPLICATES) < least:
        raise ValueError(f"{name}={requested} cannot reach alpha={alpha:g}. Use at least {math.ceil(least)}.")
    return int(requested)


@dataclass(frozen=True)
class PermutationTest:
    """A test's level and size. Each use draws from its own child of `seeds`."""

    alpha: float
    n_permutations: int
    seeds: np.random.SeedSequence

    @classmethod
    def of(cls, alpha: float | None, n_permutations: int | None, seed: int) -> "PermutationTest":
        alpha = 0.05 if alpha is None else alpha
        count = count_replicates("n_permutations", n_permutations, 199, alpha)
        return cls(alpha, count, np.random.SeedSequence(seed))

    @property
    def settings(self) -> dict[str, float]:
        return {"alpha": self.alpha, "n_permutations": self.n_permutations}

    def p_value[T](
        self, observed: float, permute: Callable[[np.random.Generator], T], statistic: Callable[[T], float]
    ) -> float:
        """How often the statistic of a permutation reaches the observed one.

        Stopping early never changes whether this is at most alpha. Above alpha, it rests on fewer draws.
        """
        statistics, reached, drawn = self._statistics(permute, statistic), 0, 0
        while drawn < self.n_permutations and (reached + 1) / (self.n_permutations + 1) <= self.alpha:
            reached += next(statistics) >= observed - _TIE * abs(observed)
            drawn += 1
        return float(reached + 1) / (drawn + 1)

    def _statistics[T](
        self, permute: Callable[[np.random.Generator], T], statistic: Callable[[T], float]
    ) -> Iterator[float]:
        """Permutations are drawn in turn, and measured two at once where that is worth a thread."""
        rng, started = np.random.default_rng(self.seeds.spawn(1)[0]), time.perf_counter()
        first = statistic(permute(rng))
        slow = time.perf_counter() - started > _WORTH_A_THREAD
        yield first
        while True:
            pair = partial(statistic, permute(rng)), partial(statistic, permute(rng))
            yield from side_by_side(*pair) if slow else (each() for each in pair)
