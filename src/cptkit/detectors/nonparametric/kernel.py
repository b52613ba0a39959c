"""Penalised kernel segmentation (Arlot, Celisse and Harchaoui 2019), with a Gaussian kernel.

It minimises the segments' scatter in the kernel's feature space, plus a penalty for each change. Both the
bandwidth and the penalty are set from the differences between neighbours, which changes hardly disturb.
"""

import math

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.cores import row_products
from cptkit.core.options import require_length
from cptkit.models.distances import squared_distance_matrix
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.penalties import Penalty, choose_penalty, penalty_settings, penalty_value
from cptkit.models.points import scaled_points
from cptkit.models.scaling import Sigma
from cptkit.search.gram import penalised_search, search_by_count, trace

MAX_OBSERVATIONS = 500_000
_NOISE_PAIRS = 200
_LEAST_PENALTY = 1e-6


def kernel(
    data: Sample,
    *,
    bandwidth: float | None = None,
    penalty: Penalty | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int | None = None,
    sigma: Sigma | None = None,
) -> Finding:
    """Changes in distribution, by the exact penalised search in a Gaussian kernel's feature space.

    Parameters
    ----------
    bandwidth : float, default sqrt(2 p), for p columns that vary
        The kernel's width, in noise deviations. The default is the typical distance between two rows of
        noise.
    penalty : str or float, default "MBIC"
        A number is the penalty for each change in units of the kernel's cost. A name is translated to that
        scale.
    min_size : int, default 2
    sigma : float or list of float
        What each column is divided by. With `sigma=1`, `bandwidth` is in the data's units.

    References
    ----------
    Arlot, Celisse and Harchaoui (2019). A kernel multiple change-point algorithm via model selection. Journal
    of Machine Learning Research 20.
    """
    asked_size, min_size = min_size, min_size or 2
    require_length(data, min_size, n_changes or 1)
    data.refuse_above(MAX_OBSERVATIONS, "kernel", "np (one column) or pelt")
    chosen = choose_penalty(penalty, n_changes, max_changes)
    points, _, scales = scaled_points(data, sigma)
    if bandwidth is None:
        bandwidth = math.sqrt(2 * len(points))  # the root mean square distance between two noise vectors
    bandwidth = checks.number("bandwidth", checks.positive("bandwidth", bandwidth), 1e-100)
    beta = penalty_value(chosen, data.n, 1)
    if isinstance(chosen, str) and beta > 0:
        beta = _on_kernel_scale(beta, points / (math.sqrt(2) * bandwidth))
    settings = penalty_settings(chosen, beta) | {
        "bandwidth": bandwidth,
        "min_size": min_size,
        "sigma": scales,
    }
    if (
        penalty is None
        and n_changes is None
        and (exact := noiseless_finding(data, settings, max_changes, asked_size))
    ):
        return exact

    if n_changes is not None:
        costs, last = search_by_count(points, bandwidth, n_changes, min_size)
        return Finding(trace(last, n_changes), settings, {"objective": float(costs[-1])})
    found, objective = penalised_search(points, bandwidth, beta, min_size)
    if max_changes is not None and len(found) > max_changes:
        costs, last = search_by_count(points, bandwidth, max_changes, min_size)
        objectives = costs + beta * np.arange(max_changes + 1)
        found, objective = trace(last, int(objectives.argmin())), float(objectives.min())
    return Finding(found, settings, {"objective": objective})


def _on_kernel_scale(penalty: float, points: np.ndarray) -> float:
    """The saving that a needless split reaches as rarely as a chi-squared on one degree reaches `penalty`.

    That saving is a sum of chi-squareds weighted by the eigenvalues of the noise's covariance in feature
    space. It is matched in three cumulants to one chi-squared (Pearson 1959).
    """
    from scipy.special import chdtri

    scatters = -np.expm1(-np.square(np.diff(points)).sum(axis=0))
    first = float(scatters.mean())
    if first == 0:
        return _LEAST_PENALTY
    second, third = _eigenvalue_moments(points)
    second = min(max(second, 1e-6 * first**2), first**2)
    weight = min(max(third / second, second / first), math.sqrt(second))
    degrees = second / weight**2
    quantile = first + weight * (float(chdtri(degrees, math.erfc(math.sqrt(penalty / 2)))) - degrees)
    # Rare large moves, as in sparse counts, have a longer tail than any chi-squared with their moments.
    return max(quantile, penalty * float(scatters.var()) / first / 2, _LEAST_PENALTY)


def _eigenvalue_moments(points: np.ndarray) -> tuple[float, float]:
    """Unbiased sums of the squares and cubes of those eigenvalues, from disjoint pairs of neighbours."""
    n = points.shape[1]
    m = min(n // 2, _NOISE_PAIRS)
    if m < 3:
        return math.inf, math.inf
    starts = np.arange(m) * n // m
    gram = np.exp(-squared_distance_matrix(points.take(np.append(starts, starts + 1), axis=1)))
    products = (gram[:m, :m] + gram[m:, m:] - gram[:m, m:] - gram[m:, :m]).astype(float) / 2
    np.fill_diagonal(products, 0.0)
    squared = row_products(products)  # it is symmetric
    return float(squared.trace()) / math.perm(m, 2), float((squared * products).sum()) / math.perm(m, 3)
