"""How likely each of a family of noises is for each column: white noise plus AR(1), up to a random walk.

A few dozen rows cannot tell a drift from a short memory, and a difference of means depends on which it is.
The cosine transform of a segment's residuals has nearly independent terms, whose variances are the noise's
spectrum (Whittle 1953). Leaving out the terms that the fit took makes that a restricted likelihood, so it has
no bias to correct. The prior is learned from all the columns (Robbins 1956).
"""

import math
from typing import NamedTuple

import numpy as np

# The drift's share of the variance.
_SHARES = (0.25, 0.5, 0.75, 0.95, 1.0)
# The slowest cosines of each segment. Quicker ones say little of its mean, and may hold a cycle.
_COSINES = 32
# Before the columns are seen, white noise has this probability, and that counts for so many columns.
_WHITE, _PRIOR_COLUMNS = 0.5, 2.0
_ROUNDS = 20


class Memories(NamedTuple):
    """The noises, of which the first is white, and what each column says of them.

    Attributes
    ----------
    rho, share : (noises,) the drift's coefficient, and its share of the variance
    chances, variances : (columns, noises) the probability of each noise, and the variance under it
    freedom : (columns,) the degrees of freedom of those variances
    """

    rho: np.ndarray
    share: np.ndarray
    chances: np.ndarray
    variances: np.ndarray
    freedom: np.ndarray


def weigh_memories(
    residuals: np.ndarray, column: np.ndarray, lengths: np.ndarray, n_fitted: int, least_variance: float
) -> Memories:
    """From the residuals of segments in a row, each with its column and length, and `n_fitted` parameters."""
    from scipy.fft import dct
    from scipy.special import softmax

    spans = 2.0 ** np.arange(1, math.log2(lengths.max()) + 3)
    rho = np.append(0.0, np.exp(-1 / spans).repeat(len(_SHARES)))
    share = np.append(0.0, np.tile(_SHARES, len(spans)))
    squares, logs = np.zeros((2, column.max() + 1, len(rho)))
    counts, starts = np.zeros((len(squares), 1)), lengths.cumsum() - lengths
    for length in np.unique(lengths[lengths > n_fitted]).tolist():
        alike, terms = lengths == length, np.arange(n_fitted, min(length, _COSINES))
        cosines = dct(residuals[starts[alike, None] + np.arange(length)], norm="ortho")[:, terms]
        gains = (1 - rho) ** 2 + 4 * rho * np.sin(np.pi / 2 * terms[:, None] / length) ** 2
        spectra = 1 - share + share * (1 - rho**2) / gains
        np.add.at(squares, column[alike], (cosines**2 + least_variance) @ (1 / spectra))
        np.add.at(logs, column[alike], np.log(spectra).sum(axis=0))
        np.add.at(counts, column[alike], len(terms))
    variances = np.where(counts > 0, squares / np.maximum(counts, 1), least_variance)
    likelihoods = -(counts * np.log(variances) + logs) / 2
    chances = _posterior(softmax(likelihoods, axis=1))
    return Memories(rho, share, chances, variances, np.maximum(counts[:, 0], 1))


def _posterior(likelihoods: np.ndarray) -> np.ndarray:
    """Each column's, under the prior that the columns make likeliest, by the EM algorithm."""
    count = likelihoods.shape[1] - 1
    prior = first = _PRIOR_COLUMNS * np.append(_WHITE, np.full(count, (1 - _WHITE) / count))
    for _ in range(_ROUNDS):
        chances = likelihoods * prior
        chances /= chances.sum(axis=1, keepdims=True)
        prior = first + chances.sum(axis=0)
    return chances
