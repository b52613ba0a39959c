"""Kernel changepoints on running statistics (Cabrieto et al. 2018).

A statistic is computed in a moving window, and the kernel search segments that series. There is a change if
the largest drop in scatter from one more change stands out among those of the permuted series. The count is
then the one that holds over the widest range of penalties.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import refuse_beside
from cptkit.inference.permutation import PermutationTest
from cptkit.models.cost_model import build_cost_model
from cptkit.models.distances import squared_distances_ahead
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.points import paired_rows, require_pairs, scaled_points, z_scores
from cptkit.models.signal import segment_bounds
from cptkit.search.gram import search_by_count, trace
from cptkit.search.relocation import least_cost, relocate

MAX_OBSERVATIONS = 10_000
_TESTED_COUNTS = 10
_MEDIAN_POINTS = 2000
_ROUNDING = 1e-24
_LARGEST_CORRELATION = 1 - 1e-9


def kcp(
    data: Sample,
    *,
    change_in: str = "mean",
    bandwidth: int | None = None,
    alpha: float | None = None,
    n_permutations: int | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    refine: bool = True,
    seed: int = 0,
) -> Finding:
    """Kernel changepoints on a running mean, variance, autocorrelation or correlation.

    Parameters
    ----------
    bandwidth : int, default 12, or n / 16 if less
        The window holds 2 `bandwidth` + 1 rows.
    alpha : float, default 0.05
        The level of the test.
    n_changes : int
        Exactly this many changes, with no test.
    refine : bool
        Move each change to the likeliest place within its window. Without it, locations are the windows'
        centres.

    References
    ----------
    Cabrieto, Tuerlinckx, Kuppens, Wilhelm, Liedlgruber and Ceulemans (2018). Capturing correlation changes by
    applying kernel change point detection on the running correlations. Information Sciences 447.
    """
    refuse_beside("n_changes", n_changes, alpha=alpha, n_permutations=n_permutations, max_changes=max_changes)
    least = 1 if change_in in ("mean", "var") else 2
    if bandwidth is None:
        bandwidth = min(max(data.n // 16, least), 12)
    bandwidth = checks.integer("bandwidth", bandwidth, least)
    window = 2 * bandwidth + 1
    data.require(window + 1 + (n_changes or 1), f"kcp with bandwidth={bandwidth}")
    data.refuse_above(MAX_OBSERVATIONS, "kcp", "pelt or npmojo")
    if change_in == "correlation":
        require_pairs(data)
    test = PermutationTest.of(alpha, n_permutations, seed)
    settings: dict[str, Any] = {"bandwidth": bandwidth, "refine": checks.flag("refine", refine)}
    if n_changes is None:
        settings |= test.settings
        if change_in == "mean" and (exact := noiseless_finding(data, settings, max_changes)):
            return exact

    points = z_scores(scaled_points(data)[0])
    running = _running_statistics(points, change_in, window)
    size = running.shape[1]
    tested = min(_TESTED_COUNTS, size - 1)
    # Running statistics cannot tell apart more segments than there are separate windows.
    most = max(tested, size // window) if n_changes is None else n_changes
    median = _median_squared_distance(running)
    costs, last = search_by_count(running, math.sqrt(median), most, 1)
    details = {"scatter": costs / size, "median_squared_distance": median}

    def permute(rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(points, axis=1)

    def drop(permuted: np.ndarray) -> float:
        shuffled = _running_statistics(permuted, change_in, window)
        spread = math.sqrt(_median_squared_distance(shuffled))
        return _largest_drop(search_by_count(shuffled, spread, tested, 1)[0])

    count = n_changes
    if count is None:
        details["p_value"] = p_value = test.p_value(_largest_drop(costs[: tested + 1]), permute, drop)
        allowed = costs if max_changes is None else costs[: max_changes + 1]
        count = _most_stable_count(allowed, size) if p_value <= test.alpha else 0
    found = trace(last, count) + bandwidth
    if refine and count:
        found = _refined(found, points, change_in, bandwidth)
    return Finding(found, settings, details)


def _running_statistics(points: np.ndarray, change_in: str, window: int) -> np.ndarray:
    """One row a statistic, one column a window. Correlations between columns are Fisher-transformed."""

    def centred(rows: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(rows, window, axis=1)
        windows = windows - windows[..., :1]  # so that a flat window is exactly zero
        return windows - windows.mean(axis=2, keepdims=True)

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ijk,ijk->ij", a, b)

    if change_in == "mean":
        return np.ascontiguousarray(sliding_window_view(points, window, axis=1).mean(axis=2))
    if change_in == "var":
        deviations = centred(points)
        return np.ascontiguousarray(products(deviations, deviations)) / (window - 1)
    u, v = map(centred, paired_rows(points, change_in))
    spread = np.sqrt(products(u, u) * products(v, v))
    correlations = np.ascontiguousarray(products(u, v) / np.where(spread > 0, spread, 1.0))
    if change_in == "autocorrelation":
        return correlations
    return np.arctanh(correlations.clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION))


def _median_squared_distance(running: np.ndarray) -> float:
    """The median over all ordered pairs, each window with itself too. Where ties make it 0, the mean."""
    thinned = np.ascontiguousarray(running[:, :: math.ceil(running.shape[1] / _MEDIAN_POINTS)])
    m = thinned.shape[1]
    distances = squared_distances_ahead(thinned, np.arange(m), m)
    # In the full matrix, m zeros come first and then each of these twice.
    low, high = (max(rank - m, 0) // 2 for rank in ((m * m - 1) // 2, m * m // 2))
    distances.partition(high)
    median = float(distances[high] + distances[: low + 1].max()) / 2
    if median <= _ROUNDING:
        median = float(distances.mean())
    return median if median > _ROUNDING else math.inf


def _largest_drop(costs: np.ndarray) -> float:
    return float(-np.diff(costs).min())


def _most_stable_count(costs: np.ndarray, size: int) -> int:
    """The positive count that minimises cost + C D (1 + log(size / D)), with D segments, for the most C."""
    segments = np.arange(1.0, len(costs) + 1)
    shape = segments * (1 + np.log(size / segments))
    widths = np.zeros(len(costs))
    for count in range(1, len(costs)):
        others = np.arange(len(costs)) != count
        ties = (costs[count] - costs[others]) / (shape[others] - shape[count])
        widths[count] = ties[:count].min() - ties[count:].max(initial=0.0)
    return int(widths.argmax())


def _refined(found: np.ndarray, points: np.ndarray, change_in: str, reach: int) -> np.ndarray:
    """Move each change to the likeliest place within the window that blurred it."""
    if change_in not in ("mean", "var"):
        # A correlation is a contrast between the variances of a sum and of a difference.
        u, v = paired_rows(points, change_in)
        points = np.vstack((u + v, u - v))
    features = Sample(np.ascontiguousarray(points.T))
    if change_in == "mean":
        model = build_cost_model(features)
    else:
        model = build_cost_model(features, "meanvar", min_size=min(5, features.n // 2))
    return relocate(
        segment_bounds(found, model.n), found - reach, found + reach, model.min_size, least_cost([model])
    )[1:-1]
