"""The standard normal homogeneity test (Alexandersson 1986): the likelihood ratio for one shift in mean.

Near either end the statistic rests on a few values, so skew, tails and ties would break its Gaussian p-value.
Those splits are therefore judged by permutation as well.
"""

import math

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.homogeneity.outcome import (
    Outcome,
    as_if_known,
    decide,
    partial_sums,
    standard_scores,
)
from cptkit.detectors.homogeneity.snht_kernel import largest_near_ends
from cptkit.models.penalties import OVERSHOOT

_END = 100
_PERMUTATIONS = 2000


def snht(data: Sample, *, alpha: float = 0.05, seed: int = 0) -> Finding:
    """The standard normal homogeneity test for one change in mean, which is sensitive near the ends too.

    Parameters
    ----------
    alpha : float
        The test's level.

    References
    ----------
    Alexandersson (1986). A homogeneity test applied to precipitation data. Journal of Climatology 6.
    """
    return decide(data, lambda x: snht_test(x, seed), alpha)


def snht_test(x: np.ndarray, seed: int = 0) -> Outcome:
    """T = max of k mean(z[:k])^2 + (n - k) mean(z[k:])^2, for the standardised series z."""
    n, z = len(x), standard_scores(x)
    before = np.arange(1.0, n)
    weights = n / (before * (n - before))
    profile = partial_sums(z) ** 2 * np.append(0.0, weights)
    statistic, end = float(profile.max()), min(_END, n // 2)
    draws = np.random.default_rng(seed).random((_PERMUTATIONS, 2 * end))
    at_ends = float(np.mean(largest_near_ends(z, weights, draws) >= statistic * (1 - 1e-9)))
    score = as_if_known(statistic / (n - 1), n)
    permuted = 1 - (1 - at_ends) * (1 - _gaussian_tail(score, weights[end : n - 1 - end]))
    return Outcome(statistic, max(_gaussian_tail(score, weights), permuted), profile)


def _gaussian_tail(score: float, weights: np.ndarray) -> float:
    """The chance that the squared CUSUM reaches `score` at any of these neighbouring splits.

    It passes there at the first split, or else at one of a Poisson number of crossings (Siegmund 1985).
    """
    if not len(weights) or score == math.inf:
        return 0.0
    b = math.sqrt(max(score, 1.0))  # below 1 the crossings thin out only because it is above all the while
    density = math.exp(-b * b / 2) / math.sqrt(2 * math.pi)
    crossings = b * density * float(np.sum(weights * np.exp(-OVERSHOOT * b * np.sqrt(weights))))
    first = math.erfc(math.sqrt(score / 2))
    return first - (1 - first) * math.expm1(-crossings)
