"""Sizes as percentages of the level before."""

import numpy as np

_MOST_NEGATIVE = 0.05


def meaningful(levels: np.ndarray, values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The levels of some stretches that end at a change, or NaN where one is near zero or below it."""
    if not len(levels):
        return levels
    negatives = np.add.reduceat(values < 0, np.column_stack((starts, ends)).ravel(), dtype=np.int32)[::2]
    shares = (negatives.T / (ends - starts)).T
    return np.where((levels > 0) & (shares <= _MOST_NEGATIVE), levels, np.nan)


def percent_bounds(
    bounds: np.ndarray, size: np.ndarray, error: np.ndarray, share: np.ndarray, base: np.ndarray
) -> np.ndarray:
    """Bounds on a size as percentages of a `base` that is uncertain too (Fieller 1954).

    `share` of the size's variance is the base's. A base that could be zero leaves no upper bound.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio, reach = size / base, (bounds - size) / base
        # The ratio r solves (r - ratio)^2 = reach^2 (1 + share (2 r + r^2)).
        leading = 1 - share * reach**2
        root = np.sqrt(np.maximum(share * (1 + ratio) ** 2 + (1 - share) * leading, 0.0))
        solved = (ratio + share * reach**2 + reach * root) / leading
        unbounded = np.where(reach > 0, np.inf, np.minimum(ratio + reach, -1.0))
        return 100 * np.where((leading <= 0) | np.isinf(error), unbounded + 0 * base, solved)
