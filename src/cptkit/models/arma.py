"""ARMA(2, 1) noise: x[i] = ar1 x[i-1] + ar2 x[i-2] + e[i] - ma e[i-1].

It spans independent noise, AR(1) up to a random walk, ringing, and a drifting level seen through noise.
Whitening is exact from the first row on, by the innovations algorithm (Brockwell and Davis 1991, 5.3).
"""

import math
from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import inline, kernel, subroutine
from cptkit.compiled.lanes import lanes, summed
from cptkit.models.constants import WANDERING

UNIT_ROOT = 1 - 1e-5
"""The coefficient that stands for a random walk. At exactly 1, the level would be undetermined."""

# A drifting level is smoothed over about 1 / (1 - ma) points, so this grid doubles that span at each step.
_MA_GRID = np.array([0.0, -0.7, 0.4, 0.7, 0.85, 0.93, 0.97, 0.99])
_TINY = 1e-12


class Arma(NamedTuple):
    """The coefficients, and the variance of the innovations e."""

    ar1: float = 0.0
    ar2: float = 0.0
    ma: float = 0.0
    variance: float = 1.0

    @property
    def autocorrelation(self) -> float:
        """The correlation at lag one."""
        return _moments(*self[:3])[1]

    @property
    def inflation(self) -> float:
        """The variance of the noise, over that of its innovations."""
        return _moments(*self[:3])[0]

    @property
    def persistence(self) -> float:
        """The deviation that each row adds to a long sum, over that of the innovations."""
        return (1 - self.ma) / (1 - self.ar1 - self.ar2)

    @property
    def is_valid(self) -> bool:
        """Whether it is stationary and invertible, with a finite variance."""
        return abs(self.ar1) < 1 - self.ar2 < 2 and abs(self.ma) < 1 and 0 <= self.variance < math.inf

    @property
    def wanders(self) -> bool:
        """Whether most of its variance is memory, so that its level says little."""
        return self.inflation > WANDERING

    @property
    def rings(self) -> bool:
        """Whether a shock dies away in swings."""
        return self.ar1**2 + 4 * self.ar2 < 0

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """The innovations of each row of a (series, n) array."""
        if not any(self[:3]):
            return rows
        rows = np.ascontiguousarray(rows, dtype=float)
        out = np.empty_like(rows)
        whiten(rows, rows.shape[1], self, out, np.empty((2, max(rows.shape[1], 2))))
        return out

    def colour(self, innovations: np.ndarray) -> np.ndarray:
        """The inverse of `whiten`, for one series."""
        return _colour(np.ascontiguousarray(innovations, dtype=float), self)


@inline
def _moments(ar1: float, ar2: float, ma: float) -> tuple[float, float]:
    """The variance and lag-one correlation, for unit innovations."""
    rest = 1 - ar2
    variance = rest * (1 - ma * (ar1 - ma)) - ma * ar1 * (1 + ar2)
    variance /= (1 + ar2) * (rest - ar1) * (rest + ar1)
    return variance, (ar1 - ma / variance) / rest


@subroutine
def _schedule(noise: Arma, count: int, schedule: np.ndarray) -> float:
    """For each row, how much of the last prediction error it carries, and 1 over its error's deviation.

    It returns the logarithm of the determinant of the covariance.
    """
    first, correlation = _moments(noise.ar1, noise.ar2, noise.ma)
    variance = max(first * (1 - correlation * correlation), 1.0)
    schedule[0, 0], schedule[1, 0] = 0.0, 1 / math.sqrt(first)
    schedule[0, 1], schedule[1, 1] = -correlation, 1 / math.sqrt(variance)
    determinant, i = first * variance, 2
    while i < count and variance > 1 + 1e-7:
        carry = noise.ma / variance
        variance = 1 + noise.ma * (noise.ma - carry)
        schedule[0, i], schedule[1, i] = carry, 1 / math.sqrt(variance)
        determinant, i = determinant * variance, i + 1
    for j in lanes(i, count):
        schedule[0, at(j)], schedule[1, at(j)] = noise.ma, 1.0
    return math.log(determinant)


@kernel
def whiten(rows: np.ndarray, count: int, noise: Arma, out: np.ndarray, schedule: np.ndarray) -> float:
    """Put the innovations of each row's first `count` entries in `out`, and return as `_schedule` does."""
    log_determinant = _schedule(noise, count, schedule)
    for row in range(len(rows)):
        out[row, 0] = rows[row, 0]
        if count > 1:
            out[row, 1] = rows[row, 1] + schedule[0, 1] * rows[row, 0]
        for i in lanes(2, count):
            now, last, before = rows[row, at(i)], rows[row, at(i - 1)], rows[row, at(i - 2)]
            out[row, at(i)] = now - noise.ar1 * last - noise.ar2 * before
    if noise.ma != 0.0:
        for i in range(2, count):  # rows innermost, so that their recursions overlap
            for row in range(len(rows)):
                out[row, at(i)] += schedule[0, at(i)] * out[row, at(i - 1)]
    i = 0
    while i < count and (i < 2 or schedule[1, i] != 1.0):
        for row in range(len(rows)):
            out[row, i] *= schedule[1, i]
        i += 1
    return log_determinant


@kernel
def _colour(innovations: np.ndarray, noise: Arma) -> np.ndarray:
    n = innovations.size
    x, schedule, error = np.empty(n), np.empty((2, max(n, 2))), 0.0
    _schedule(noise, n, schedule)
    for i in range(n):
        carried, error = schedule[0, i] * error, innovations[i] / schedule[1, i]
        x[i] = error - carried + (noise.ar1 * x[i - 1] + noise.ar2 * x[i - 2] if i > 1 else 0.0)
    return x


@subroutine
def _add_products(x: np.ndarray, start: int, end: int, pair: int, sums: np.ndarray) -> None:
    """For two values of ma at once, the products of z[i] = x[i] + ma z[i-1] and its two lags."""
    a, b = _MA_GRID[pair], _MA_GRID[pair + 1]
    p2 = q2 = x[start]
    p1, q1 = x[start + 1] + a * p2, x[start + 1] + b * q2
    first = (p1, p2), (q1, q2)
    pp0 = pp1 = pp2 = qq0 = qq1 = qq2 = 0.0
    for i in range(start + 2, end):
        p, q = x[at(i)] + a * p1, x[at(i)] + b * q1
        pp0, pp1, pp2 = pp0 + p * p, pp1 + p * p1, pp2 + p * p2
        qq0, qq1, qq2 = qq0 + q * q, qq1 + q * q1, qq2 + q * q2
        p2, p1, q2, q1 = p1, p, q1, q
    for k, (own, lag1, lag2, z1, z2) in enumerate(((pp0, pp1, pp2, p1, p2), (qq0, qq1, qq2, q1, q2))):
        (y1, y2), row = first[k], pair + k
        sums[row, 0] += own
        sums[row, 1] += lag1
        sums[row, 2] += lag2
        sums[row, 3] += own + y1 * y1 - z1 * z1
        sums[row, 4] += lag1 + y1 * y2 - z1 * z2
        sums[row, 5] += own + y1 * y1 + y2 * y2 - z1 * z1 - z2 * z2


@subroutine
def _least_squares(sums: np.ndarray, row: int, order: int) -> Arma:
    """The stationary fit of this order for one entry of the grid, with its sum of squares for `variance`."""
    c00, c01, c02 = sums[row, 0], sums[row, 1], sums[row, 2]
    c11, c12, c22 = sums[row, 3], sums[row, 4], sums[row, 5]
    determinant, ar2, ma = c11 * c22 - c12 * c12, 0.0, _MA_GRID[row]
    if order == 2 and determinant > _TINY * c11 * c22:
        ar2 = min(max((c02 * c11 - c01 * c12) / determinant, -0.999), 0.9)
    ar1 = min(max((c01 - ar2 * c12) / (c11 + _TINY), -0.99 * (1 - ar2)), UNIT_ROOT * (1 - ar2))
    squares = c00 + ar1 * (ar1 * c11 - 2 * c01) + ar2 * (ar2 * c22 - 2 * c02 + 2 * ar1 * c12)
    # Fitting a signal takes the slowest part out of its residuals, which is no property of the noise.
    # It shows as a moving average that outlasts the autoregression, in its sum or in its larger root.
    lasting = min(ar1 + ar2, (ar1 + math.sqrt(max(ar1 * ar1 + 4 * ar2, 0.0))) / 2)
    return Arma(ar1, ar2, ma, np.inf if ma > max(lasting, 0.0) else max(squares, _TINY * c00) + 1e-300)


@kernel
def fit_arma(x: np.ndarray, bounds: np.ndarray) -> tuple[Arma, float]:
    """The noise behind residuals whose segments have these bounds, and its Schwarz criterion.

    Conditional least squares proposes a model of each order, and the exact likelihood chooses among them.
    """
    n, sums, count, total = x.size, np.zeros((_MA_GRID.size, 6)), 0, 0.0
    for j in range(bounds.size - 1):
        if bounds[j + 1] - bounds[j] > 2:
            count += bounds[j + 1] - bounds[j] - 2
            for pair in range(0, _MA_GRID.size, 2):
                _add_products(x, bounds[j], bounds[j + 1], pair, sums)
    for i in lanes(0, n):
        total += summed(x[at(i)] ** 2)
    best = Arma(0.0, 0.0, 0.0, total / n + _TINY)
    least, penalty = n * math.log(best.variance), math.log(n) + 1
    if count < 6 or total <= _TINY * n:
        return best, least
    rows, out, schedule = np.empty((1, n)), np.empty((1, n)), np.empty((2, n))
    simplest = _least_squares(sums, 0, 1)
    for kind in range(4):
        order, moving = 1 + kind // 2, kind % 2
        noise = _least_squares(sums, moving, order)
        for row in range(2, _MA_GRID.size * moving):
            other = _least_squares(sums, row, order)
            noise = other if other.variance < noise.variance else noise
        if kind and count * math.log(simplest.variance / noise.variance) < penalty / 2:
            continue
        squares = log_determinant = 0.0
        for j in range(bounds.size - 1):
            length = bounds[j + 1] - bounds[j]
            for i in lanes(0, length):
                rows[0, at(i)] = x[at(bounds[j] + i)]
            log_determinant += whiten(rows, length, noise, out, schedule)
            for i in lanes(0, length):
                squares += summed(out[0, at(i)] ** 2)
        criterion = n * math.log(squares / n + _TINY) + log_determinant + penalty * (order - 1 + moving)
        if kind == 0 or criterion < least:
            best, least = Arma(noise.ar1, noise.ar2, noise.ma, squares / n + _TINY), criterion
    return best, least
