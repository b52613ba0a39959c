"""How precise each observation is, given `weights` or the exposure behind a rate."""

from typing import NamedTuple

import numpy as np

from cptkit.core.contract import Sample

# The share of the variance that does not shrink with exposure, over the rest, at the median exposure.
_EXTRA_VARIANCES = np.append(0.0, np.geomspace(0.01, 1000, 26))
# A squared move past this many times its mean is a change or an outlier.
_NO_CHANCE = 12.0
_MOST_PAIRS = 20_000
_ROUNDING = 1e-12


class Rate(NamedTuple):
    """A rate p has the variance `variance(p) / exposure`.

    Attributes
    ----------
    exposure : the effective exposure, which overdispersion makes smaller than the real one
    trials : whether the counts are out of so many trials, and so binomial
    counts : the counts if they are whole, or else None
    """

    exposure: np.ndarray
    trials: bool
    counts: np.ndarray | None

    def variance(self, p: np.ndarray) -> np.ndarray:
        return np.maximum(p * (1 - p) if self.trials else p, 0.0)


def rate_of(data: Sample, expected: np.ndarray | None = None) -> Rate:
    """The noise of one column of rates, from the moves between neighbours, less any that are `expected`.

    The variance is V(p) (a / exposure + b): a for counts that come in clusters (McCullagh and Nelder 1989),
    and b for a true rate that itself varies from row to row (Williams 1982).
    """
    assert data.weights is not None
    x, exposure = data.x, data.weights
    counts = x * exposure
    whole = np.allclose(counts, counts.round(), rtol=1e-12, atol=1e-9)
    trials = bool(x.max() <= 1 and (exposure == exposure.round()).all())
    plain = Rate(exposure, trials, counts.round() if whole else None)

    before = np.arange(0, data.n - 1, data.n // _MOST_PAIRS + 1)
    left, right, rest = exposure[before], exposure[before + 1], x if expected is None else x - expected
    variances = plain.variance((counts[before] + counts[before + 1]) / (left + right))
    # A pair without a count says nothing. Given a pair's total, Pearson's statistic has a mean near 1.
    if not (telling := variances > 0).any():
        return plain
    typical = (2 / (1 / left + 1 / right))[telling]
    squares = (rest[before + 1] - rest[before])[telling] ** 2 * typical / (2 * variances[telling])

    extras = _EXTRA_VARIANCES[:, None] / np.median(typical)
    shapes, least = 1 + extras * typical, 1.0 if whole else _ROUNDING * max(exposure.sum(), counts.sum())
    ratios = squares / shapes
    scales = np.maximum(np.quantile(ratios, 0.75, axis=1, keepdims=True, method="lower"), least)
    for _ in range(5):
        kept = ratios <= _NO_CHANCE * scales
        scales = np.maximum(ratios.mean(axis=1, where=kept, keepdims=True), least)
    best = (np.log(scales * shapes) + np.minimum(ratios / scales, _NO_CHANCE)).sum(axis=1).argmin()
    return plain._replace(exposure=exposure / (scales[best] * (1 + extras[best] * exposure)))


def precisions(data: Sample, expected: np.ndarray | None = None) -> np.ndarray | None:
    """Each row's precision over their mean, or None without weights. `expected` is shaped like the values."""
    if data.weights is None:
        return None
    if not data.is_rate:
        return data.weights / data.weights.mean()
    columns = (Sample(each[:, None], weights=data.weights) for each in data.values.T)
    exposures = [
        rate_of(column, None if expected is None else expected[:, i]).exposure
        for i, column in enumerate(columns)
    ]
    return np.mean([each / each.mean() for each in exposures], axis=0)


def roots_of(weights: np.ndarray | None, rows: slice = slice(None)) -> np.ndarray | float:
    """What to multiply (rows, columns) residuals by, to give them one variance."""
    return 1.0 if weights is None else np.sqrt(weights[rows, None])
