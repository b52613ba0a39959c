"""E-Divisive (Matteson and James 2014).

The segment whose best split has the largest energy divergence is split, as long as that divergence stands
out among those of the series permuted within its current segments.
"""

import itertools

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import refuse_beside, require_length, require_min_size
from cptkit.detectors.nonparametric.ecp_kernel import best_energy_split
from cptkit.inference.permutation import PermutationTest
from cptkit.models.distances import squared_distance_matrix
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.points import scaled_points
from cptkit.models.scaling import Sigma
from cptkit.search.divisive import divide

MAX_OBSERVATIONS = 10_000


def ecp(
    data: Sample,
    *,
    alpha: float | None = None,
    n_permutations: int | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int | None = None,
    exponent: float = 1.0,
    sigma: Sigma | None = None,
    seed: int = 0,
) -> Finding:
    """E-Divisive: changes in distribution, by energy divergence and a permutation test.

    Parameters
    ----------
    alpha : float, default 0.05
        The level of each test.
    n_changes : int
        Exactly this many changes, with no test.
    min_size : int, default 5
        The shortest segment, at least 2.
    exponent : float
        The power of the distance, above 0 and at most 2. At 2, only means matter.
    sigma : float or list of float
        What each column is divided by: one number, or one for each.

    References
    ----------
    Matteson and James (2014). A nonparametric approach for multiple change point analysis of multivariate
    data. JASA 109.
    """
    asked_size, min_size = min_size, min_size or 5
    refuse_beside("n_changes", n_changes, alpha=alpha, n_permutations=n_permutations, max_changes=max_changes)
    exponent = checks.number("exponent", checks.positive("exponent", exponent), most=2)
    require_min_size(min_size, 2, "a segment needs a distance within it")
    require_length(data, min_size, n_changes or 1)
    data.refuse_above(MAX_OBSERVATIONS, "ecp", "np (one column) or npmojo")
    test = PermutationTest.of(alpha, n_permutations, seed)
    points, _, scales = scaled_points(data, sigma)
    settings = {"min_size": min_size, "exponent": exponent, "sigma": scales}
    if n_changes is None:
        settings |= test.settings
        if exact := noiseless_finding(data, settings, max_changes, asked_size):
            return exact

    distances = squared_distance_matrix(points / (np.abs(points).max() or 1.0))
    distances **= exponent / 2
    p_values: list[float] = []

    def best_split(start: int, end: int) -> tuple[int, float]:
        split, divergence = best_energy_split(distances, np.arange(start, end), min_size)
        return start + split, divergence

    def significant(divergence: float, splits: list[int]) -> bool:
        bounds = itertools.pairwise([0, *sorted(splits), data.n])
        segments = [np.arange(start, end) for start, end in bounds if end - start >= 2 * min_size]

        def largest(orders: list[np.ndarray]) -> float:
            return max(best_energy_split(distances, order, min_size)[1] for order in orders)

        p_values.append(test.p_value(divergence, lambda rng: list(map(rng.permutation, segments)), largest))
        return p_values[-1] <= test.alpha

    splits, _ = divide(data.n, best_split, significant, min_size, n_changes, max_changes)
    details = {"split_order": data.original(splits), "p_values": np.array(p_values)}
    return Finding(np.sort(splits), settings, details)
