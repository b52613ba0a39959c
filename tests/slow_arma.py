"""ARMA noise by its dense covariance matrix: the slow twin of whitening and of every scan under it."""

import numpy as np
from scipy.linalg import solve_triangular, toeplitz
from scipy.signal import lfilter


def covariance(memory, n):
    """From the response to one shock, taken far enough for any coefficients that the tests use."""
    response = lfilter([1, -memory.ma], [1, -memory.ar1, -memory.ar2], np.arange(5000) == 0)
    return toeplitz([response[lag:] @ response[: len(response) - lag] for lag in range(n)])


def whitened(values, memory):
    return solve_triangular(np.linalg.cholesky(covariance(memory, len(values))), values, lower=True)


def generalised_squares(y, design, memory):
    white = whitened(np.column_stack((y, design)), memory)
    y, design = white[:, 0], white[:, 1:]
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]) ** 2)


def regressors(times, row, place):
    """For a row of `scan`: the design with no change, and what a change at this place adds to it."""
    line, after = np.column_stack((np.ones(len(times)), times)), (np.arange(len(times)) >= place)[:, None]
    added = [1.0, 1.0, times[:, None] - times[place - 1], line][row]
    return line[:, : 2 if row else 1], after * added


def arma_noise(memory, n, seed=0):
    shocks = np.random.default_rng(seed).normal(size=n + 1000)
    return lfilter([1, -memory.ma], [1, -memory.ar1, -memory.ar2], shocks)[1000:]
