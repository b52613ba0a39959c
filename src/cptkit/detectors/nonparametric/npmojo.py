"""NP-MOJO (McGonigle and Cho 2025): changes in the joint distribution of (X[t], X[t + lag]).

A kernel two-sample statistic compares the windows before and after each point. Its threshold comes from a
dependent wild bootstrap, so the noise may be autocorrelated. Several lags and bandwidths share one threshold
level, and their changes are merged from the narrowest window up.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import refuse_beside, whole_numbers
from cptkit.detectors.nonparametric.npmojo_kernel import scan_windows
from cptkit.inference.permutation import count_replicates
from cptkit.models.distances import squared_distances_ahead
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.points import scaled_points, z_scores
from cptkit.models.signal import segment_bounds
from cptkit.search.gram import search_by_count, trace
from cptkit.search.peaks import window_peaks
from cptkit.search.relocation import relocate

MAX_OBSERVATIONS = 500_000
MAX_WINDOW_CELLS = 1_000_000_000
_MEDIAN_PAIRS = 2_000_000
_BLOCK = 100
_BANDWIDTHS = (20, 40, 80, 160, 320)
_ETA, _EPSILON = 0.4, 0.02
_LEAST_STRETCH = 40


def npmojo(
    data: Sample,
    *,
    bandwidth: int | Sequence[int] | None = None,
    lags: int | Sequence[int] = 0,
    alpha: float | None = None,
    n_boot: int | None = None,
    threshold: float | None = None,
    max_changes: int | None = None,
    seed: int = 0,
) -> Finding:
    """NP-MOJO: changes in the joint distribution of a row and a later one, under dependence.

    Parameters
    ----------
    bandwidth : int or list of int, default those of 20, 40, 80, 160 and 320 up to n / 4, or else n / 4
        The length of each of the two windows: one number or several, at least 5 more than any lag.
    lags : int or list of int
        One lag or several, such as [0, 1, 2].
    alpha : float, default 0.05
    n_boot : int, default 200, or 2 / `alpha` if more
        Bootstrap replicates.
    threshold : float, default from the bootstrap
        A fixed threshold, for a single `bandwidth`.
    max_changes : int
        Keep at most this many changes, the strongest.

    References
    ----------
    McGonigle and Cho (2025). Nonparametric data segmentation in multivariate time series via joint
    characteristic functions. Biometrika 112.
    """
    refuse_beside("threshold", threshold, alpha=alpha, n_boot=n_boot)
    lags = whole_numbers("lags", lags, 0)
    n, least = data.n, lags[-1] + 5
    if bandwidth is None:
        usable = [each for each in _BANDWIDTHS if least + lags[-1] <= each <= n // 4]
        bandwidth = usable or max(n // 4, least + lags[-1])
    bandwidths = whole_numbers("bandwidth", bandwidth, least)
    settings: dict[str, Any] = {
        "bandwidth": bandwidths if len(bandwidths) > 1 else bandwidths[0],
        "lags": lags,
    }
    request = f"npmojo with bandwidth={settings['bandwidth']}"
    data.require(2 * bandwidths[-1], request)
    limit = min(MAX_OBSERVATIONS, MAX_WINDOW_CELLS // sum(bandwidths))
    data.refuse_above(limit, request, "np (one column) or pelt")
    scans = list(itertools.product(bandwidths, lags))
    alpha = 0.05 if alpha is None else alpha
    if threshold is None:
        n_boot = count_replicates("n_boot", n_boot, 200, alpha)
        settings |= {"alpha": alpha, "n_boot": n_boot}
        if exact := noiseless_finding(data, settings, max_changes):
            return exact
    elif len(bandwidths) > 1:
        raise ValueError("a threshold suits only one bandwidth. Give a single bandwidth with it.")
    else:
        settings["threshold"] = threshold = checks.positive("threshold", threshold)

    points = z_scores(scaled_points(data)[0])
    statistics, maxima = np.zeros((len(scans), n)), np.empty((len(scans), n_boot or 0))
    parameters = np.empty(len(scans))
    for i, (width, lag) in enumerate(scans):
        joint = _joint(points, lag)
        parameters[i] = _kernel_parameter(joint, width)
        scaled = joint / math.sqrt(4 * parameters[i])
        statistics[i, width : n - width + 1], maxima[i] = _scan(scaled, width, lag, n_boot or 0, seed)
    thresholds = _joint_thresholds(maxima, alpha) if threshold is None else np.full(len(scans), threshold)

    widths, scanned_lags = np.array(scans).T
    found, rows = _merge(statistics, thresholds, widths, max_changes)
    if len(bandwidths) > 1:
        found = _sharpened(found, points, widths[rows], scanned_lags[rows], parameters[rows])
    details: dict[str, Any] = {"lag": scanned_lags[rows], "bandwidth": widths[rows]}
    details |= {"kernel_parameters": parameters, "thresholds": thresholds}
    if len(scans) > 1:
        statistics, thresholds = statistics / thresholds[:, None], np.ones(1)
    details["threshold"] = float(thresholds[0])
    return Finding(found, settings, details, per_observation={"statistic": statistics.max(axis=0)})


def _joint(points: np.ndarray, lag: int) -> np.ndarray:
    """Each point together with the one `lag` later."""
    return np.vstack((points[:, :-lag], points[:, lag:])) if lag else points


def _kernel_parameter(points: np.ndarray, bandwidth: int) -> float:
    """Half the median squared distance between distinct points that share a window."""
    n, reach = points.shape[1], 2 * bandwidth - 1
    origins = np.arange(0, n, math.ceil(n * reach / _MEDIAN_PAIRS))
    distances = squared_distances_ahead(points, origins, reach)
    return float(np.median(distances[distances > 0])) / 2 if distances.any() else 1.0


def _scan(
    points: np.ndarray, bandwidth: int, lag: int, n_boot: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The statistic at each location from `bandwidth` on, and its maximum in each bootstrap replicate."""
    n = points.shape[1] + lag
    memory = math.exp(-1 / (1.5 * n ** (1 / 3)))
    maxima = []
    # Every lag and bandwidth draws the same multipliers, so that their maxima can be calibrated jointly.
    for done in range(0, max(n_boot, 1), _BLOCK):
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(done,)))
        noise = rng.standard_normal((n - bandwidth, min(_BLOCK, n_boot - done)))
        statistic, highest = scan_windows(points, bandwidth, bandwidth - lag, noise, memory)
        maxima.append(highest)
    return statistic, np.concatenate(maxima)


def _joint_thresholds(maxima: np.ndarray, alpha: float) -> np.ndarray:
    """Each scan's own quantile, times the factor that leaves a share alpha of replicates over any of them."""
    own = np.maximum(np.quantile(maxima, 1 - alpha, axis=1), 1e-9)
    return own * max(np.quantile((maxima / own[:, None]).max(axis=0), 1 - alpha), 1.0)


def _merge(
    statistics: np.ndarray, thresholds: np.ndarray, widths: np.ndarray, max_changes: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The changes, and the scan that found each.

    Narrow windows go first, since they tell close changes apart. A peak is a new change unless another scan
    has one within its window. If there is just one, the stronger peak of the two says where it is, unless
    the change lies too near an end for the wider window to be centred on it.
    """
    peaks = [
        (width, -statistic[peak] / threshold, peak, row)
        for row, (statistic, threshold, width) in enumerate(zip(statistics, thresholds, widths, strict=True))
        for peak in window_peaks(statistic, threshold, int(_ETA * width), min_run=_EPSILON * width + 1)
    ]
    owners, strengths = np.full(statistics.shape[1], -1), np.zeros(statistics.shape[1])
    for width, weakness, peak, row in sorted(peaks):
        nearby = peak - width + 1 + np.flatnonzero(owners[peak - width + 1 : peak + width] >= 0)
        if (owners[nearby] != row).any():
            in_reach = width <= nearby[0] <= len(owners) - width
            if len(nearby) > 1 or strengths[nearby[0]] >= -weakness or not in_reach:
                continue
            owners[nearby] = -1
        owners[peak], strengths[peak] = row, -weakness
    found = np.flatnonzero(owners >= 0)
    found = np.sort(found[np.argsort(-strengths[found], kind="stable")][:max_changes])
    return found, owners[found]


def _sharpened(
    found: np.ndarray, points: np.ndarray, widths: np.ndarray, lags: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """Move each change to the best split, by a Gaussian kernel, of a stretch that holds no other.

    A wide window's peak is blunt, since points enter and leave at its far ends as it moves. A fixed stretch
    has no such noise.
    """
    reaches = (_ETA * widths).astype(np.int64)

    def place(change: int, start: int, end: int) -> int:
        peak, lag = found[change], lags[change]
        half = min(max(widths[change], _LEAST_STRETCH), peak - start, end - peak)
        shortest = half - min(reaches[change], half // 2)
        if shortest <= lag:
            return peak
        stretch = np.ascontiguousarray(_joint(points[:, peak - half : peak + half], lag))
        last = search_by_count(stretch, math.sqrt(2 * parameters[change]), 1, shortest - lag // 2)[1]
        return peak - half + trace(last, 1)[0] + lag // 2

    def best(changes: np.ndarray, windows: np.ndarray) -> list[int]:
        return list(map(place, changes, windows[:, 0], windows[:, 3], strict=True))

    return relocate(segment_bounds(found, points.shape[1]), found - reaches, found + reaches, 1, best)[1:-1]
