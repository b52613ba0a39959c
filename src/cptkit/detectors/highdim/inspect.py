"""Informative sparse projection (Wang and Samworth 2018), for a mean change in a few of many columns.

The matrix of the columns' CUSUMs is soft-thresholded, and its leading singular vector estimates the
direction of the change. The series is split where the CUSUM along that direction is largest, recursively.
With gaps, each column's CUSUM is that of the values that it has (Follain, Wang and Samworth 2022).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.cores import row_products
from cptkit.core.options import at_most_one, refuse_beside, require_length
from cptkit.inference.attribution import moved_columns
from cptkit.models.points import scaled_points
from cptkit.models.scaling import Sigma
from cptkit.models.scaling_kernel import level_noise
from cptkit.search.cusum import cusums_of, observed_cusums
from cptkit.search.divisive import divide
from cptkit.search.null_quantiles import upper_quantile

TABULATED_COLUMNS = 1000
# Past the table, the statistic on noise grows a little more slowly than the root of the number of columns.
_GROWTH = 0.45
_NOISE_REACH = 100
_LOCAL_WINDOW, _MOST_DEVIATIONS = 11, 3.0


class Gaps(NamedTuple):
    """Which of the points are observed, and their residuals about a running mean, with 0 in the gaps."""

    observed: np.ndarray
    residuals: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, observed: np.ndarray) -> "Gaps":
        from scipy.ndimage import uniform_filter1d

        residuals = np.zeros(points.shape)
        for row, values, seen in zip(residuals, points, observed, strict=True):
            row[seen] = values[seen] - uniform_filter1d(values[seen], _LOCAL_WINDOW)
        return cls(observed, residuals.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))

    def noise_along(self, direction: np.ndarray, near: slice) -> float:
        """The deviation of a projection, over what it would be if the columns were independent."""
        active = np.flatnonzero(direction)
        weights = direction[active] / np.sqrt(np.maximum(self.observed[active, near].sum(axis=1), 1))
        terms = weights[:, None] * self.residuals[active, near]
        return math.sqrt(np.sum(terms.sum(axis=0) ** 2) / (np.sum(terms**2) or 1.0))


def inspect(
    data: Sample,
    *,
    alpha: float | None = None,
    threshold: float | None = None,
    shrinkage: float | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int = 1,
    sigma: Sigma | None = None,
) -> Finding:
    """Changes in the means of a few of many columns, by sparse projection.

    Parameters
    ----------
    alpha : float, default 0.05
    threshold : float, default from `alpha`
        A fixed threshold for the projected CUSUM.
    shrinkage : float, default sqrt(log(p log n) / 2), for p columns
        The soft threshold. It needs `threshold` or `n_changes`.
    n_changes : int
        Exactly this many changes, the strongest first.
    sigma : float or list of float
        The noise deviation: one number, or one for each column.

    References
    ----------
    Wang and Samworth (2018). High dimensional change point estimation via sparse projection. Journal of the
    Royal Statistical Society B 80.
    """
    refuse_beside("n_changes", n_changes, alpha=alpha, threshold=threshold, max_changes=max_changes)
    at_most_one(threshold=threshold, alpha=alpha)
    require_length(data, min_size, n_changes or 1)
    data.require(5, "inspect")
    points, kept, scales = scaled_points(data, sigma)
    n_columns, n = points.shape
    gaps = None if data.missing is None else Gaps.of(points, ~data.missing.T[kept])
    # The threshold allows for each column's noise being estimated, from as many values as it has.
    length = n if gaps is None else max(round(n * gaps.observed.mean()), 5)
    settings = {"min_size": min_size, "sigma": scales}
    if threshold is not None:
        settings["threshold"] = threshold = checks.positive("threshold", threshold)
    elif n_changes is None:
        if shrinkage is not None:
            raise ValueError(
                "alpha's threshold holds for the default shrinkage. Give threshold or n_changes too."
            )
        settings["alpha"] = alpha = 0.05 if alpha is None else alpha
        threshold = _threshold(alpha, length, n_columns)
    shrinkage = (
        default_shrinkage(n, n_columns) if shrinkage is None else checks.number("shrinkage", shrinkage, 0)
    )
    settings["shrinkage"] = shrinkage
    directions, whole = {}, np.zeros(n)

    def best_split(start: int, end: int) -> tuple[int, float]:
        statistic, direction = projected_cusum(points, start, end, shrinkage, alpha is not None, gaps)
        split = start + min_size + int(statistic[min_size - 1 : end - start - min_size].argmax())
        directions[split] = direction
        if end - start == n:
            whole[1:] = statistic
        return split, float(statistic[split - start - 1])

    cutoff = -math.inf if threshold is None else threshold
    splits, values = divide(n, best_split, lambda value, _: value > cutoff, min_size, n_changes, max_changes)
    if alpha is not None and len(splits) > 1:
        # Every segment had its own chance of a false alarm, so now they share alpha.
        splits, values = _revisit(splits, n, best_split, _threshold(alpha / len(splits), length, n_columns))
    found, projections = np.sort(splits), np.zeros((len(splits), data.values.shape[1]))
    for row, split in zip(projections, found, strict=True):
        row[kept] = directions[split]
    columns = moved_columns(data, found, "mean")
    details: dict[str, Any] = {
        "split_order": data.original(splits),
        "cusum": values,
        "projections": projections,
    }
    details |= {"columns": [list(names) for names in columns]} | (
        {} if threshold is None else {"threshold": threshold}
    )
    return Finding(
        found, settings, details, per_change={"columns": columns}, per_observation={"statistic": whole}
    )


def _threshold(alpha: float, n: int, n_columns: int) -> float:
    tabulated = upper_quantile("inspect", alpha, n=n, columns=min(n_columns, TABULATED_COLUMNS))
    return tabulated * max(n_columns / TABULATED_COLUMNS, 1) ** _GROWTH


def default_shrinkage(n: int, n_columns: int) -> float:
    return math.sqrt(math.log(n_columns * math.log(n)) / 2)


def projected_cusum(
    points: np.ndarray, start: int, end: int, shrinkage: float, rescale: bool, gaps: Gaps | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The absolute CUSUM of a segment along its sparse direction, at each split, and that direction.

    Correlated columns make the projection noisier than one deviation, which `rescale` divides out.
    """
    part = points[:, start:end]
    cusums = cusums_of(part) if gaps is None else observed_cusums(part, gaps.observed[:, start:end])
    direction = _sparse_direction(cusums, shrinkage)
    statistic = np.abs(direction @ cusums)
    if rescale:
        near = slice(max(start - _NOISE_REACH, 0), end + _NOISE_REACH)
        noise = (
            level_noise(direction @ points[:, near]) if gaps is None else gaps.noise_along(direction, near)
        )
        statistic /= max(noise, 1)
    return statistic, direction


def _sparse_direction(cusums: np.ndarray, shrinkage: float) -> np.ndarray:
    """The leading left singular vector after soft thresholding, with its largest entry positive."""
    peaks = np.abs(cusums).max(axis=1)
    direction, active = np.zeros(len(cusums)), np.flatnonzero(peaks > shrinkage)
    if active.size <= 1:
        direction[peaks.argmax()] = 1.0
        return direction
    shrunk = cusums[active]
    shrunk -= shrunk.clip(-shrinkage, shrinkage)
    if len(shrunk) <= shrunk.shape[1]:
        leading = _leading_eigenvector(row_products(shrunk))
    else:
        leading = shrunk @ _leading_eigenvector(row_products(shrunk.T))
    leading /= leading[np.abs(leading).argmax()]
    direction[active] = leading / np.linalg.norm(leading)
    return direction


def _leading_eigenvector(matrix: np.ndarray) -> np.ndarray:
    from scipy.linalg import eigh

    return eigh(matrix, subset_by_index=[len(matrix) - 1] * 2)[1][:, 0]


def _revisit(
    splits: np.ndarray, n: int, best_split: Callable[[int, int], tuple[int, float]], threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Test and place each change again between its neighbours, where no other change pulls it aside."""
    places, values, order, start = splits.copy(), np.empty(len(splits)), splits.argsort(), 0
    for i, end in zip(order, [*splits[order[1:]], n], strict=True):
        places[i], values[i] = best_split(start, end)
        if values[i] > threshold:
            start = places[i]
    return places[values > threshold], values[values > threshold]
