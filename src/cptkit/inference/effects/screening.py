"""Changes in many series: each one's evidence, and which to flag among them all."""

import math

import numpy as np

from cptkit.core.checks import LeastChange
from cptkit.inference.effects.percent import meaningful
from cptkit.inference.effects.tails import normal_score, q_values, series_tail, t_tail
from cptkit.models.scaling import is_mostly_tied
from cptkit.search.level_shifts import level_shifts

MEASURES = ("size", "error", "freedom", "share", "before", "base", "pvalue", "beyond")
"""An `Estimate`, the `base` of its percentage, and the p-values of no change and of one of the least size."""


def measured_shifts(x: np.ndarray, least: LeastChange) -> tuple[np.ndarray, np.ndarray] | None:
    """The changepoints of `level_shifts` with a row of `MEASURES` each, or None if it does not suit x."""
    if is_mostly_tied(x):  # as sparse counts are, whose every event would pass for an outlier
        return None
    # A percentage says that the scale is one of ratios, on which noise and modes grow with the level.
    ratios = 0 < least.share < 1 and x.min() > 0
    if ratios:
        table, suits = level_shifts(np.log(x), (math.log1p(least.share), -math.log1p(-least.share), 0.0))
    else:
        table, suits = level_shifts(x, (least.size, least.size, least.share))
    if not (suits and len(table)):
        return (np.empty(0, np.int64), np.empty((0, len(MEASURES)))) if suits else None
    windows, (size, error, freedom, before, deviance, beyond) = table[:, :3].astype(np.int64), table[:, 3:].T
    starts, splits, ends = windows.T
    share = (ends - splits) / (ends - starts)
    if ratios:
        before, after = np.exp(before), np.exp(before + size)
        parts = share * before**2, (1 - share) * after**2
        size, error, share = after - before, error * np.sqrt(sum(parts)), parts[0] / sum(parts)
    pvalues = series_tail(normal_score(np.sqrt(deviance), freedom) ** 2, windows, len(x))
    base = meaningful(before, x, starts, splits)
    beyond = np.where(np.abs(size) > least.at(before), t_tail(np.sqrt(beyond), freedom), 1.0)
    return splits, np.column_stack((size, error, freedom, share, before, base, pvalues, beyond))


def discoveries(
    pvalues: np.ndarray, beyond: np.ndarray | None, n_tests: int, fdr: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each change's q-value for being real, and for being both real and `beyond` the least size.

    Only the real ones are asked about their size, so that question is one among few, and keeps its power.
    """
    real = q_values(pvalues, n_tests)
    if beyond is None:
        return real, real
    asked, large = real <= fdr, np.ones(len(real))
    large[asked] = q_values(beyond[asked], int(asked.sum()))
    # The rate is one among the alerts, so real changes that are too small lend the others no credit.
    real = q_values(np.where(large <= fdr, pvalues, 1.0), n_tests)
    return real, np.maximum(real, large)
