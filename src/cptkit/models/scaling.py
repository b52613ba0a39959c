"""Taking the units out of a series, so that a*x + b has the same changepoints as x."""

import numpy as np

from cptkit.compiled.arithmetic import magnitude
from cptkit.core.contract import Sample
from cptkit.models.scaling_kernel import (
    contrast_deviation,
    level_noise,
    resolution,
    trend_noise,
    working_noise,
)

Sigma = float | tuple[float, ...]
"""A noise deviation: one for all columns, or one for each."""

_WIDEST_RANGE = 1e100


def columns_of(values: np.ndarray) -> np.ndarray:
    """The columns as contiguous rows."""
    return np.ascontiguousarray(values.T)


def varying(values: np.ndarray) -> np.ndarray:
    """Which columns are not constant. The others carry no evidence, and count for no parameter."""
    return np.array([resolution(column) < np.inf for column in columns_of(values)])


def is_noiseless(x: np.ndarray, times: np.ndarray | None = None) -> bool:
    """Whether x is exactly piecewise constant or, given times, piecewise linear."""
    return (level_noise(x) if times is None else trend_noise(x, times)) <= 0


def is_mostly_tied(x: np.ndarray) -> bool:
    """Whether x has noise, and yet a third or more of its neighbours are equal, as in sparse counts."""
    return 3 * int(np.count_nonzero(x[1:] == x[:-1])) >= len(x) - 1 and not is_noiseless(x)


def noise_scale(x: np.ndarray, times: np.ndarray | None = None) -> float:
    """The noise deviation of one column about steps or, given times, about straight pieces.

    It is always positive: a noiseless signal gets a scale far below its smallest feature, and one with no
    feature at all gets its own magnitude, far above its floating-point error.
    """
    estimate = level_noise(x) if times is None else trend_noise(x, times)
    return estimate if estimate > 0 else working_noise(estimate, magnitude(x))


def weighted_noise_scale(x: np.ndarray, weights: np.ndarray, times: np.ndarray | None = None) -> float:
    """`noise_scale` at a weight of 1, from contrasts that are each divided by their own deviation."""
    if times is None:
        contrasts, variances = np.diff(x), 1 / weights[1:] + 1 / weights[:-1]
    else:
        later = (times[1:-1] - times[:-2]) / (times[2:] - times[:-2])
        contrasts = x[1:-1] - x[:-2] - later * (x[2:] - x[:-2])
        variances = 1 / weights[1:-1] + (1 - later) ** 2 / weights[:-2] + later**2 / weights[2:]
    largest = np.abs(x).max() * np.sqrt(weights.max())
    estimate = contrast_deviation(contrasts / np.sqrt(variances), 1 if times is None else 2, largest)
    return working_noise(estimate, largest)


def noise_scales(data: Sample, sigma: Sigma | None = None, *, trend: bool = False) -> np.ndarray:
    """Each column's noise deviation: `sigma` if given, and otherwise estimated."""
    n_columns = data.values.shape[1]
    if sigma is None:
        if data.missing is not None:
            return np.array(
                [noise_scales(data.column(column), trend=trend)[0] for column in range(n_columns)]
            )
        times = data.times if trend else None
        if data.weights is not None:
            return np.array([weighted_noise_scale(x, data.weights, times) for x in data.values.T])
        if n_columns == 1:
            return np.array([noise_scale(data.x, times)])
        return np.array([noise_scale(column, times) for column in columns_of(data.values)])
    scales = sigma if isinstance(sigma, tuple) else (sigma,) * n_columns
    if len(scales) != n_columns:
        raise ValueError(f"sigma has {len(scales)} values, but the data has {n_columns} columns.")
    if magnitude(data.values.ravel()) > _WIDEST_RANGE * min(scales):
        raise ValueError(f"sigma={sigma} is too small for this data: give it in the data's own units.")
    return np.array(scales, dtype=float)


def as_setting(scales: np.ndarray) -> Sigma:
    """Noise deviations in the form that `sigma=` takes."""
    return scales.item() if scales.size == 1 else tuple(scales.tolist())


def centre_of(values: np.ndarray) -> np.ndarray:
    """Each column's mean, taken so that a constant column's is exactly its value."""
    return values[0] + (values - values[0]).mean(axis=0)


def standardise(
    data: Sample, sigma: Sigma | None = None, *, trend: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (n, columns) values centred and in noise deviations, with each column's centre and deviation."""
    centres, scales = centre_of(data.values), noise_scales(data, sigma, trend=trend)
    return (data.values - centres) / scales, centres, scales


def unit_times(data: Sample) -> np.ndarray:
    """The times from 0, in units of about the mean spacing. Whole numbers stay exact."""
    times = data.times - data.times[0]
    return np.ldexp(times, 1 - np.frexp(times[-1] / max(data.n - 1, 1))[1])
