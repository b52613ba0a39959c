"""The noise of timings: a level, a second mode that it may stay in for a while, and outliers.

A hidden Markov chain picks the mode, which adds 0 or `gap` to Gaussian noise. Any value may instead be an
outlier, from a Cauchy distribution. The fit is by expectation and maximisation (Baum et al. 1970).
"""

import math
from typing import NamedTuple

import numpy as np

from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine

WORK_ROWS = 6
FIRST, SECOND = 0, 1
"""The rows of `work` in which `weigh` leaves each value's chance of being of that mode, and no outlier."""

_OUTLIER_SCALE = 5.0
_FEWEST_OUTLIERS, _MOST_OUTLIERS = 1e-3, 0.2
# The two chances of switching add up to this at least. A state that lasts longer is a level, and no mode.
_SLOWEST = 0.1
_MOST_STEPS, _SETTLED = 25, 0.1


class Modes(NamedTuple):
    """`enter` and `leave` are the chances of moving to the second mode and back.

    With one mode, `enter` is 0.
    """

    sigma: float
    outliers: float
    gap: float
    enter: float
    leave: float


@inline
def densities(residual: float, noise: Modes) -> tuple[float, float, float]:
    """Those of a residual as one of the first mode, of the second, and as an outlier, times their chances."""
    height, z = (1 - noise.outliers) * 0.3989422804014327 / noise.sigma, residual / noise.sigma
    other = z - noise.gap / noise.sigma
    first = height * math.exp(-z * z / 2) if z * z < 400 else 0.0
    second = height * math.exp(-other * other / 2) if noise.enter > 0 and other * other < 400 else 0.0
    return first, second, noise.outliers / (math.pi * noise.sigma * (_OUTLIER_SCALE + z * z / _OUTLIER_SCALE))


@subroutine
def weigh(residuals: np.ndarray, noise: Modes, work: np.ndarray) -> tuple[float, float, float, float]:
    """The log likelihood, and the expected numbers of entries, exits and rows in the second mode."""
    n, enter, leave = residuals.size, noise.enter, noise.leave
    chance, product, total = enter / (enter + leave), 1.0, 0.0
    for i in range(n):
        first, second, outlier = densities(residuals[i], noise)
        density = (1 - chance) * first + chance * second + outlier
        work[0, i], work[1, i] = first / (first + outlier), second / (second + outlier)
        work[2, i], work[3, i] = (
            (1 - chance) * (first + outlier) / density,
            chance * (second + outlier) / density,
        )
        work[4, i], work[5, i] = (first + outlier) / density, (second + outlier) / density
        chance, product = work[2, i] * enter + work[3, i] * (1 - leave), product * density
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    later0 = later1 = 1.0
    entries = exits = dwelt = 0.0
    for i in range(n - 1, -1, -1):
        work[FIRST, i] *= work[2, i] * later0
        work[SECOND, i] *= work[3, i] * later1
        dwelt += work[3, i] * later1
        from0, from1 = work[4, i] * later0, work[5, i] * later1
        if i:
            entries += work[2, i - 1] * enter * from1
            exits += work[3, i - 1] * leave * from0
        later0, later1 = (1 - enter) * from0 + enter * from1, leave * from0 + (1 - leave) * from1
    return total + math.log(product), entries, exits, dwelt


@subroutine
def pull(residuals: np.ndarray, start: int, end: int, noise: Modes, work: np.ndarray) -> tuple[float, float]:
    """After `weigh`: how far these rows would move their level, and their weight."""
    total, weight = 0.0, 1e-9
    for i in range(start, end):
        total += (work[FIRST, i] + work[SECOND, i]) * residuals[i] - work[SECOND, i] * noise.gap
        weight += work[FIRST, i] + work[SECOND, i]
    return total / weight, weight


@kernel
def fit_modes(
    residuals: np.ndarray, bounds: np.ndarray, noise: Modes, floor: float, work: np.ndarray
) -> tuple[Modes, float]:
    """Improve the noise and each segment's level, which moves the residuals. It ends with `weigh`."""
    n, last, spent = residuals.size, -np.inf, 0
    for step in range(_MOST_STEPS):
        likelihood, entries, exits, dwelt = weigh(residuals, noise, work)
        if likelihood - last < _SETTLED or step == _MOST_STEPS - 1:
            break
        last, spent = likelihood, checkpoint(spent + 10 * n)
        for j in range(bounds.size - 1):
            move = pull(residuals, bounds[j], bounds[j + 1], noise, work)[0]
            for i in range(bounds[j], bounds[j + 1]):
                residuals[i] -= move
        inside = second = moment = 1e-9
        for i in range(n):
            inside += work[FIRST, i] + work[SECOND, i]
            second, moment = second + work[SECOND, i], moment + work[SECOND, i] * residuals[i]
        gap, squares = moment / second if noise.enter > 0 else 0.0, 0.0
        for i in range(n):
            squares += work[FIRST, i] * residuals[i] ** 2 + work[SECOND, i] * (residuals[i] - gap) ** 2
        enter, leave = (entries + 0.5) / (n - dwelt + 1), (exits + 0.5) / (dwelt + 1)
        haste = max(_SLOWEST / (enter + leave), 1.0)
        noise = Modes(
            max(math.sqrt(squares / max(inside - bounds.size + 1, 1.0)), floor),
            min(max(1 - inside / n, _FEWEST_OUTLIERS), _MOST_OUTLIERS),
            gap,
            enter * haste if noise.enter > 0 else 0.0,
            leave * haste if noise.enter > 0 else 1.0,
        )
    return noise, likelihood
