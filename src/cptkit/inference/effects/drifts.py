"""Slow drifts under white noise, as rivals to the memory that was fitted.

A step at the likeliest place takes much of a drift with it, and what is left passes for a short memory. The
likelihood often cannot choose between the two, so a p-value is averaged over them.
"""

import itertools
import math

import numpy as np
from scipy import special

from cptkit.inference.effects.background import ROUNDING
from cptkit.inference.effects.regression import Regression, Term, sum_variances
from cptkit.models.arma import Arma, whiten

# How many times a drift's memory fits in the series. One that is slower still is a change in all but name.
_TURNS = (8, 16)
# Its share of the variance.
_SHARES = (0.3, 0.6)
# Noise with fewer standard errors of autocorrelation is taken as it looks, or white noise would lose power.
_SOME_MEMORY = 1.64


def drift(rho: float, share: float) -> Arma:
    """AR(1) noise that has this share of the variance, plus white noise (Granger and Morris 1976)."""
    lagged = rho * (1 - share) / (share * (1 - rho**2) + (1 - share) * (1 + rho**2))
    return Arma(rho, 0.0, 2 * lagged / (1 + math.sqrt(1 - 4 * lagged**2)))


def under_drifts(
    regression: Regression, beside: tuple[Term, ...], split: int, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """For the only step of a series: its normal score under each drift, and that drift's probability.

    What the probabilities leave of 1 is that of the fitted memory.
    """
    n, own = len(regression.y), regression.noise.memory[0]
    if own.autocorrelation * math.sqrt(n) < _SOME_MEMORY:
        return np.empty(0), np.empty(0)
    design = regression.terms((*beside, "step"), 0, split, n) * regression.fitted.roots
    rows = np.vstack((design.T, regression.residuals))
    drifts = [drift(math.exp(-turns / n), share) for turns, share in itertools.product(_TURNS, _SHARES)]
    likelihoods, variances = np.transpose([_restricted_likelihood(rows, each) for each in (own, *drifts)])
    likelihoods[0] -= np.count_nonzero(own[:3])  # its coefficients were fitted (Akaike 1974)
    errors = np.sqrt(variances[1:] * sum_variances(np.linalg.pinv(design)[-1], *drifts))
    return abs(size) / (regression.unit * errors), special.softmax(likelihoods)[1:]


def _restricted_likelihood(rows: np.ndarray, memory: Arma) -> tuple[float, float]:
    """Its logarithm for the last row, given the others as regressors, and the innovations' variance."""
    white, spare = np.empty_like(rows), rows.shape[1] - len(rows) + 1
    log_determinant = whiten(rows, rows.shape[1], memory, white, np.empty((2, rows.shape[1])))
    *regressors, rest = np.maximum(np.abs(np.linalg.qr(white.T, "r").diagonal()), ROUNDING)
    return -spare * math.log(rest) - log_determinant / 2 - np.log(regressors).sum(), rest**2 / spare
