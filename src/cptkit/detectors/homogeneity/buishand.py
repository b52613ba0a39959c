"""Buishand's (1982) range test: how far the cumulative departures from the mean spread."""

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
from cptkit.models.penalties import OVERSHOOT


def buishand(data: Sample, *, alpha: float = 0.05) -> Finding:
    """Buishand's range test for one change in mean, which is most sensitive in the middle of a series.

    Parameters
    ----------
    alpha : float
        The test's level.

    References
    ----------
    Buishand (1982). Some methods for testing the homogeneity of rainfall records. Journal of Hydrology 58.
    """
    return decide(data, buishand_test, alpha)


def buishand_test(x: np.ndarray) -> Outcome:
    """R / sqrt(n), where R is the range of the rescaled adjusted partial sums."""
    n = len(x)
    sums = partial_sums(standard_scores(x)) / math.sqrt(n)
    statistic = float(np.ptp(sums))
    # A wide range spans about half the series, a contrast that explains 4 R^2 / (n (n - 1)) of the variance.
    known = math.sqrt(as_if_known(4 * statistic**2 / (n - 1), n)) / 2
    return Outcome(
        statistic,
        _bridge_range_tail(known + 2 * OVERSHOOT / math.sqrt(n)) if statistic else 1.0,
        np.abs(sums),
    )


def _bridge_range_tail(width: float) -> float:
    """The chance that a Brownian bridge's range exceeds this (Kuiper 1960)."""
    if not 0.4 < width < 30:
        return float(width <= 0.4)
    squares = (np.arange(1, 20) * width) ** 2
    return min(float(2 * np.sum((4 * squares - 1) * np.exp(-2 * squares))), 1.0)
