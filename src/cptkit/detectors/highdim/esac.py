"""Efficient sparsity adaptive changepoint estimation (Moen, Glad and Tveten 2024).

For each guess t at how many columns change, the squared CUSUMs that pass a cut a(t)^2 are centred at their
mean in noise, nu(t), and summed. An interval holds a change if any sum passes gamma(t), and the change lies
where the best sum less lambda(t) is largest. Of the seeded intervals that hold one, the narrowest go first.
"""

import bisect
import functools
import math
from collections.abc import Callable

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.core.options import require_length
from cptkit.detectors.highdim.esac_kernel import scan
from cptkit.models.column_noise import column_noises
from cptkit.models.scaling import Sigma, as_setting, noise_scales
from cptkit.models.signal import segment_bounds
from cptkit.search.intervals import seeded_intervals
from cptkit.search.relocation import relocate_freely

Scan = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

_SHORTEST = 8
# Chernoff's bound at alpha / (this many tests a row) holds the whole scan to alpha, by simulation.
_TESTS_A_ROW = 0.6
# The noise estimate from m values is like a variance with this share of m - 4 degrees of freedom.
_EFFICIENCY = 0.55


def esac(data: Sample, *, alpha: float = 0.05, min_size: int = 1, sigma: Sigma | None = None) -> Finding:
    """Changes in the means of many columns, whether one of them moves, a few or all.

    Parameters
    ----------
    sigma : float or list of float
        The noise deviation: one number, or one for each column.

    References
    ----------
    Moen, Glad and Tveten (2024). Efficient sparsity adaptive changepoint estimation. Electronic Journal of
    Statistics 18.
    """
    require_length(data, min_size)
    if sigma is None:
        data.require(_SHORTEST, "esac, unless sigma is given,")
    z, observed, scales, estimated = _standardise(data, sigma)
    levels = sparsity_levels(data.n, z.shape[1], alpha, estimated)
    counts = None if observed is None else _prefix_sums(observed)
    search = functools.partial(scan, _prefix_sums(z), counts, levels, min_size=min_size)
    found = _narrowest_over_threshold(search, data.n, min_size)
    # The narrowest interval has few rows by which to place a change.
    found = relocate_freely(found, data.n, lambda starts, ends: search(starts, ends)[0])
    bounds = segment_bounds(found, data.n)
    details = {"scores": search(bounds[:-2], bounds[2:])[2]}
    return Finding(found, {"alpha": alpha, "min_size": min_size, "sigma": as_setting(scales)}, details)


def _standardise(data: Sample, sigma: Sigma | None) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, bool]:
    """The informative columns in noise deviations, with 0 in the gaps, and their observed cells.

    Also every column's deviation, and whether any of those is an estimate of real noise.
    """
    columns = [data.observed(column) for column in range(data.values.shape[1])]
    lengths = np.array([len(x) for x in columns])
    noises, noisy = column_noises(columns, _SHORTEST if sigma is None else 2)
    scales = noises if sigma is None else noise_scales(data, sigma)
    kept = np.flatnonzero(noises)
    if not len(kept):
        return np.zeros((data.n, 1)), None, scales, False
    estimated, divisors = sigma is None and noisy, scales[kept]
    z = data.values[:, kept] - [columns[column][0] for column in kept]
    if data.missing is None:
        z -= z.mean(axis=0)
        return z / divisors, None, scales, estimated
    observed = ~data.missing[:, kept]
    if estimated:  # a column with fewer values has a rougher estimate
        needed = _rarity(data.n, 0.05) + math.log(len(kept))
        divisors = divisors * np.sqrt(_inflation(lengths[kept], needed) / _inflation(data.n, needed))
    z -= z.mean(axis=0, where=observed)
    return np.where(observed, z / divisors, 0.0), observed, scales, estimated


def _prefix_sums(values: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


@functools.lru_cache(maxsize=64)
def sparsity_levels(n: int, p: int, alpha: float, estimated: bool) -> np.ndarray:
    """A row (a^2, nu, lambda, gamma) for t = p, and for each power of two up to sqrt(p log n), falling."""
    log_n = 4 * math.log(n)  # the paper's constants take n^4 for n
    rows = [(0.0, 1.0, 1.5 * (math.sqrt(p * log_n) + log_n))]
    powers = range(math.floor(math.log2(max(min(math.sqrt(p * math.log(n)), p - 1), 0.5))), -1, -1)
    for t in (2**power for power in powers):
        entropy = math.log(math.e * p * log_n / t**2)
        a = math.sqrt(2 * entropy)
        nu = 1 + a * math.sqrt(2 / math.pi) * math.exp(-entropy) / math.erfc(a / math.sqrt(2))
        rows.append((a * a, nu, t * entropy + log_n))
    rarity = _rarity(n, alpha) + math.log(len(rows))
    levels = np.array([(cut, nu, penalty, _chernoff(p, cut, nu, rarity)) for cut, nu, penalty in rows])
    if estimated:
        levels *= _inflation(n, rarity + math.log(p))
        # By simulation, this is just above the mean of a square over its estimate.
        levels[0, 1] = 1 + 5 / n + 100 / n**2
    return levels


def _rarity(n: int, alpha: float) -> float:
    """Minus the logarithm of the level at which each split is tested."""
    return math.log(_TESTS_A_ROW * n) - math.log(alpha)


def _inflation(n: np.ndarray | int, rarity: float) -> np.ndarray:
    """Roughly, a squared t quantile over the squared normal one, for noise estimated from n values."""
    ratio = np.minimum(2 * rarity / (_EFFICIENCY * (n - 4)), 50.0)
    return np.expm1(ratio) / ratio


def _chernoff(p: int, cut: float, nu: float, rarity: float) -> float:
    """What the sum of p thresholded, centred squares of normals passes with chance exp(-rarity) at most."""
    thetas = 0.5 / (1 + np.geomspace(1e-3, 1e3, 60))
    passing = np.array([math.erfc(math.sqrt(cut * (0.5 - theta))) for theta in thetas])
    excess = np.exp(-thetas * nu) * passing / np.sqrt(1 - 2 * thetas) - math.erfc(math.sqrt(cut / 2))
    return float(np.min((p * np.log1p(excess) + rarity) / thetas))


def _narrowest_over_threshold(search: Scan, n: int, min_size: int) -> np.ndarray:
    passed: list[tuple[int, float, int, int]] = []
    for starts, ends in seeded_intervals(n, 2 * min_size):
        splits, scores, tests = search(starts, ends)
        if (over := np.flatnonzero(tests > 0)).size:
            passed += zip(
                *(each[over].tolist() for each in (ends - starts, -scores, starts, splits)), strict=True
            )
    found = [n]
    for length, _, start, split in sorted(passed):
        following = bisect.bisect_right(found, start)
        if found[following] >= start + length:
            found.insert(following, split)
    return np.array(found[:-1], dtype=np.int64)
