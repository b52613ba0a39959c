"""Tail probabilities of statistics that were maximised over places, or tested among many."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cptkit.models.penalties import OVERSHOOT

LEAST_TAIL = 1e-100
_NODES = (np.arange(16) + 0.5) / 16


def t_tail(t: ArrayLike, freedom: ArrayLike) -> np.ndarray:
    """The chance that Student's t exceeds this."""
    return np.maximum(special.stdtr(freedom, np.negative(t)), LEAST_TAIL)


def t_quantile(tail: ArrayLike, freedom: ArrayLike) -> np.ndarray:
    """The inverse of `t_tail`."""
    return -special.stdtrit(freedom, tail)


def normal_score(t: ArrayLike, freedom: ArrayLike) -> np.ndarray:
    """The size of a standard normal value that is as rare as this t."""
    return np.abs(special.ndtri(t_tail(np.abs(t), freedom)))


def scan_tail(deviance: ArrayLike, length: ArrayLike, n_parameters: ArrayLike = 1) -> np.ndarray:
    """The chance that some split of a window of this length saves as much deviance in noise.

    It passes at the first split, or else at one of a Poisson number of crossings (Siegmund 1985).
    """
    deviance, length, d = np.broadcast_arrays(np.clip(deviance, 0, 1e300), length, n_parameters)
    half, reach = np.maximum(deviance, d) / 2, np.log(2.0 * length - 1)
    # Summed over the logit of the place, in which the statistic is stationary.
    spacings = (2 + 2 * np.cosh(reach[..., None] * _NODES)) / length[..., None]
    splits = 2 * reach * np.exp(-OVERSHOOT * np.sqrt(2 * half[..., None] * spacings)).mean(axis=-1)
    crossings = splits * np.exp(d / 2 * np.log(half) - half - special.gammaln(d / 2))
    first = special.chdtrc(d, deviance)
    return np.maximum(first - (1 - first) * np.expm1(-crossings), LEAST_TAIL)


def series_tail(deviance: ArrayLike, windows: np.ndarray, n: ArrayLike, d: ArrayLike = 1) -> np.ndarray:
    """The chance of so strong a change anywhere in n rows of noise. A window is (start, split, end).

    A side that ends at another change was chosen too, from all the stretches of its length and their scales.
    """
    start, split, end = windows.T
    chosen = np.minimum(np.where(start > 0, split - start, np.inf), np.where(end < n, end - split, np.inf))
    choices = np.maximum(n / chosen * np.log(n) / 2, 1.0)
    return -np.expm1(choices * np.log1p(-np.minimum(scan_tail(deviance, end - start, d), 1 - 1e-16)))


def outliers_tail(windows: np.ndarray, n: int) -> np.ndarray:
    """The chance that the most extreme of n values fall in a row as long as a window's shorter side.

    Whatever the noise, no change is rarer than that. The row may be high or low, and at either end or
    anywhere.
    """
    start, split, end = windows.T
    length, inside = (
        np.minimum(split - start, end - split),
        np.where(split - start < end - split, start > 0, end < n),
    )
    return np.minimum(np.where(inside, 2.0 * n, 4.0) / special.binom(n, length), 1.0)


def bridge_tail(statistic: float, n: int) -> float:
    """The chance that the CUSUM of n values, over their deviation and root n, strays so far (Kolmogorov)."""
    return float(special.kolmogorov(statistic + OVERSHOOT / np.sqrt(n))) if statistic else 1.0


def q_values(pvalues: np.ndarray, n_tests: int) -> np.ndarray:
    """The false discovery rate at which each is a discovery (Benjamini and Hochberg 1995).

    Those of the `n_tests` that have no p-value here count as 1.
    """
    order, q = np.argsort(-pvalues, kind="stable"), np.empty(len(pvalues))
    q[order] = np.minimum.accumulate(pvalues[order] * n_tests / np.arange(len(pvalues), 0, -1))
    return np.minimum(q, 1.0)
