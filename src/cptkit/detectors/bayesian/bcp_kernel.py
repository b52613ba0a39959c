"""A sampler for Barry and Hartigan's (1993) product partition model.

With the means, the variance and both prior ratios integrated out, a partition's posterior depends only on
its number of blocks and on the sums of squares within and between them.
"""

import math
from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine

_SHIFTS = 3


class Problem(NamedTuple):
    """The model's constants. `floor` is the sum of squares that rounding hides within the blocks."""

    n: int
    n_columns: int
    p0: float
    w0: float
    floor: float


@subroutine
def _beta_fraction(a: float, c: float, x: float) -> float:
    """The incomplete beta integral over x^a (1 - x)^c / a, as a continued fraction (DLMF 8.17.22)."""
    upper, lower = 1.0, 1.0 / (1.0 - (a + c) * x / (a + 1.0))
    value = lower
    for step in range(2, 20_000):
        m = step // 2
        top = -(a + m) * (a + c + m) if step % 2 else m * (c - m)
        term = top * x / ((a + step - 1.0) * (a + step))
        upper, lower = 1.0 + term / upper, 1.0 / (1.0 + term * lower)
        value *= upper * lower
        if step % 2 and abs(upper * lower - 1.0) < 1e-11:
            break
    return value


@subroutine
def _log_integral(a: float, c: float, within: float, between: float, limit: float) -> float:
    """The logarithm of the integral of w^(a - 1) / (within + between w)^(a + c), for w from 0 to `limit`."""
    total = within + between * limit
    x, shared = between * limit / total, a * math.log(limit) - (a + c) * math.log(total)
    if x < (a + 1.0) / (a + c + 2.0):
        return shared + math.log(_beta_fraction(a, c, x) / a)
    whole = (
        math.lgamma(a) + math.lgamma(c) - math.lgamma(a + c) - a * math.log(between) - c * math.log(within)
    )
    if shared - whole < -40.0:
        return whole
    return whole + math.log1p(-np.exp(shared - whole) * _beta_fraction(c, a, within / total) / c)


@subroutine
def _log_likelihood(problem: Problem, blocks: int, within: float, between: float, power: float) -> float:
    """The marginal likelihood, with the variance ratio w raised to `power` inside the integral."""
    a = problem.n_columns * (blocks - 1) / 2 + 1.0 + power
    c = problem.n_columns * (problem.n - 1) / 2 - a
    if c <= 0.0:  # too few observations are left to estimate the variance
        return -np.inf
    return _log_integral(a, c, max(within, 0.0) + problem.floor, max(between, 0.0), problem.w0)


@subroutine
def _log_prior(problem: Problem, blocks: int) -> float:
    """The integral of p^(blocks - 1) (1 - p)^(n - blocks) up to p0, through w = p / (1 - p)."""
    odds = problem.p0 / max(1.0 - problem.p0, 1e-300)
    return _log_integral(float(blocks), float(problem.n - blocks + 1), 1.0, 1.0, odds)


@inline
def _gain(sums: np.ndarray, start: int, split: int, end: int) -> float:
    """The sum of squares that a split moves from within the block to between blocks."""
    left, right, total = float(split - start), float(end - split), 0.0
    for column in range(sums.shape[1]):
        middle = sums[at(split), column]
        difference = (middle - sums[at(start), column]) * right - (sums[at(end), column] - middle) * left
        total += difference * difference
    return total / (left * right * (left + right))


@subroutine
def _squares(z: np.ndarray, sums: np.ndarray, following: np.ndarray) -> tuple[int, float, float]:
    """The number of blocks and the sums of squares within and between them, free of accumulated error."""
    blocks, within, between, start = 0, 0.0, 0.0, 0
    while start < len(z):
        end = following[start]
        for column in range(z.shape[1]):
            mean = (sums[end, column] - sums[start, column]) / (end - start)
            between += (end - start) * mean * mean
            for i in range(start, end):
                within += (z[at(i), column] - mean) ** 2
        blocks, start = blocks + 1, end
    return blocks, within, between


@kernel
def sweep(
    problem: Problem,
    z: np.ndarray,
    sums: np.ndarray,
    following: np.ndarray,
    priors: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Redraw every indicator of change, then try to shift each change. Returns the posterior mean of w.

    `z` is centred and `sums` holds its prefix sums. `following[start]` is the end of the block that opens
    at `start`, and `priors` caches the log prior by number of blocks, with NaN where it is not yet known.
    """
    n, exponent = problem.n, problem.n_columns * (problem.n - 1) / 2
    blocks, within, between = _squares(z, sums, following)
    start, current, idle_odds, work = 0, np.nan, np.nan, 0
    for i in range(1, n):
        if math.isnan(idle_odds):
            for count in range(max(blocks - 1, 1), min(blocks + 1, n) + 1):
                if math.isnan(priors[count]):
                    priors[count] = _log_prior(problem, count)
            current = _log_likelihood(problem, blocks, within, between, 0.0) + priors[blocks]
            idle = _log_likelihood(problem, blocks + 1, within, between, 0.0) + priors[blocks + 1]
            idle_odds, work = np.exp(idle - current), checkpoint(work + 1000)
        present = following[at(start)] == i
        end = following[at(i)] if present else following[at(start)]
        gain, u = _gain(sums, start, i, end), rng.random()
        # The odds of a split that gains nothing bound those of any split, which settles most places at once.
        if not present and gain < within and u >= idle_odds * np.exp(exponent * gain / (within - gain)):
            continue
        step = -1 if present else 1
        other = _log_likelihood(problem, blocks + step, within - step * gain, between + step * gain, 0.0)
        if u * (1.0 + np.exp(current - other - priors[blocks + step])) < 1.0:
            blocks, within, between = blocks + step, within - step * gain, between + step * gain
            following[start], following[i] = end if present else i, end
            present, idle_odds = not present, np.nan
        start = i if present else start

    # One indicator at a time, a clear change can move only through an unlikely state with two.
    current, start = _log_likelihood(problem, blocks, within, between, 0.0), 0
    while following[start] < n:
        place = following[start]
        end = following[place]
        for _ in range(_SHIFTS):
            distance = int(float(end - start) ** (rng.random() ** 2))
            moved = place + distance if rng.random() < 0.5 else place - distance
            if start < moved < end:
                gain = _gain(sums, start, moved, end) - _gain(sums, start, place, end)
                other = _log_likelihood(problem, blocks, within - gain, between + gain, 0.0)
                if rng.random() < np.exp(other - current):
                    place, current, within, between = moved, other, within - gain, between + gain
        following[start], following[place] = place, end
        start, work = place, checkpoint(work + 1000)
    return min(np.exp(_log_likelihood(problem, blocks, within, between, 1.0) - current), problem.w0)


@kernel
def record(
    sums: np.ndarray, following: np.ndarray, weight: float, counts: np.ndarray, rises: np.ndarray
) -> None:
    """Count the partition's changes, and add its block means times `weight` to `rises`, as differences."""
    start = 0
    while start < len(counts):
        end = following[start]
        counts[start] += 1.0
        for column in range(sums.shape[1]):
            mean = weight * (sums[end, column] - sums[start, column]) / (end - start)
            rises[start, column] += mean
            rises[end, column] -= mean
        start = end
