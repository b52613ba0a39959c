"""Whether a level or a line differs between neighbouring segments, for many columns with gaps and memory.

A search that fits many changes takes the noise's memory away with them. So each column's noise is measured
about its own changes alone: the others are merged away, the weakest first, as the estimate settles.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cptkit.inference.memories import Memories, weigh_memories
from cptkit.models.noise import MOST_PERSISTENT

LEAST_VARIANCE = 1e-6
"""Values come in units of their noise, so a variance below this is floating-point error."""

_MOST_ROUNDS = 6
_LEAST_BLOCKS = 12
# A long-run variance has the error of rho as well as that of a variance, which is twice as large.
_BLOCKS_A_FREEDOM = 3
# A coarser scale replaces a finer one when their variances differ by this many standard errors. Noise that
# shows some memory often has more than AR(1) implies, so there a hint is enough.
_CLEARLY, _A_HINT, _CYCLE = 3.5, 0.5, 2.5
# Noise is taken for a random walk unless rho is this many standard errors below 1.
_WALK_ERRORS = 3.5
# The variance beside a change is shrunk towards its column's, which counts for this many observations.
_PRIOR_COUNT = 20
# Under a random walk, a contrast between lines has at most this share of the variance of one between levels.
_LEFT_BY_A_LINE = 0.4


@dataclass(frozen=True)
class Cells:
    """The observed cells of some columns, one column after another.

    Attributes
    ----------
    counts : (columns, segments) how many cells each segment has
    column, rank, times : each cell's column, its place among that column's cells, and its time
    """

    counts: np.ndarray
    column: np.ndarray
    rank: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, observed: np.ndarray, times: np.ndarray, changepoints: np.ndarray) -> "Cells":
        """From a (columns, n) mask."""
        counts = np.add.reduceat(observed, np.append(0, changepoints), axis=1, dtype=np.int64)
        lengths = counts.sum(axis=1)
        rank = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        column = np.repeat(np.arange(len(counts)), lengths)
        return cls(counts, column, rank, np.broadcast_to(times, observed.shape)[observed])

    def segment_means(self, values: np.ndarray) -> np.ndarray:
        """Shaped like `counts`, with 0 for a segment that has no cell."""
        means, filled = np.zeros(self.counts.shape), self.counts > 0
        sizes = self.counts[filled]
        means[filled] = np.add.reduceat(values, sizes.cumsum() - sizes) / sizes
        return means

    def spread(self, per_segment: np.ndarray) -> np.ndarray:
        return np.repeat(per_segment.ravel(), self.counts.ravel())

    def partners(self, lag: int) -> np.ndarray:
        """Where each cell's column was `lag` cells earlier or, near its start, will be that much later."""
        last = self.counts.sum(axis=1)[self.column] - 1
        ranks = np.where(self.rank >= lag, self.rank - lag, np.minimum(self.rank + lag, last))
        return np.arange(len(ranks)) + ranks - self.rank


class _Pieces(NamedTuple):
    """Fitted lines: mean time, mean value, slope, and the times' sum of squares. A level has no time."""

    column: np.ndarray
    n: np.ndarray
    time: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    scatter: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "_Pieces":
        return _Pieces(*(each[chosen] for each in self))

    def joined(self) -> tuple["_Pieces", np.ndarray]:
        """Each piece with the next as one, and how much that adds to the residual sum of squares."""
        a, b = self.take(slice(-1)), self.take(slice(1, None))
        n, span, rise = a.n + b.n, b.time - a.time, b.level - a.level
        weight = a.n * b.n / n
        scatter = a.scatter + b.scatter + weight * span**2
        slope = (a.scatter * a.slope + b.scatter * b.slope + weight * span * rise) / np.where(
            scatter > 0, scatter, 1.0
        )
        loss = weight * (rise - slope * span) ** 2
        loss += a.scatter * (a.slope - slope) ** 2 + b.scatter * (b.slope - slope) ** 2
        return _Pieces(a.column, n, a.time + span * b.n / n, a.level + rise * b.n / n, slope, scatter), loss


class _Memory(NamedTuple):
    """AR(1) fits to each column's sums over blocks of 1, 2, 4, ... cells, as (scales, columns) arrays.

    Attributes
    ----------
    long_run : the variance that a cell adds to a long sum
    rho : the autocorrelation, from one cell to the next
    freedom : the degrees of freedom of `long_run`, or 0 where there are too few blocks
    cyclic : whether blocks have at some size varied less than their halves, as in a cycle
    """

    long_run: np.ndarray
    rho: np.ndarray
    freedom: np.ndarray
    cyclic: np.ndarray

    def of_difference(
        self, column: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The variance of a unit contrast between sides of these lengths, and its degrees of freedom."""
        rho = self.rho[:, column]
        variances = self.long_run[:, column] * _reached(rho, before * after)
        freedoms, shorter = self.freedom[:, column], np.minimum(before, after)
        variance, freedom = variances[0], freedoms[0]
        needed = np.where(rho[0] ** 2 * _BLOCKS_A_FREEDOM * freedom > 9, _A_HINT, _CLEARLY)
        for scale in range(1, len(variances)):
            errors = np.log(variances[scale] / variance) * np.sqrt(freedoms[scale] / 2)
            # A cycle looks like memory until it averages out, which it does only in a long enough side.
            averaged = self.cyclic[scale, column] & (shorter >= 2**scale)
            chosen = (errors > needed) | (averaged & (errors < -_CYCLE))
            variance, freedom = (
                np.where(chosen, variances[scale], variance),
                np.where(chosen, freedoms[scale], freedom),
            )
        return variance, freedom


def _reached(rho: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The share of AR(1) noise's long-run variance that a contrast has, given its sides' product.

    It is exact for white noise and for a random walk, and an upper bound between them and for lines.
    """
    return 1 / (1 + rho / ((1 - rho) ** 2 * (sides / 3 + 1 / 6)))


def compare_segments(
    cells: Cells, values: np.ndarray, level: float, sloped: bool = False, *, may_drift: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (2, changes, columns) p-values, and each cell's residual and innovation.

    The first p-value is for a place chosen beforehand, and the second for the best of all places.
    The residuals are about the changes that pass `level` in their column. If the values `may_drift`, as a
    signal does and its innovations do not, neither p-value is less than its average over many drifts.
    """
    times = cells.times if sloped else np.zeros(len(values))
    pieces = own = _fit(cells, values, times)
    for _ in range(_MOST_ROUNDS):
        centre, height, slope = (np.repeat(each, own.n) for each in (own.time, own.level, own.slope))
        residuals = values - height - slope * (times - centre)
        n_parameters = np.bincount(own.column, minlength=len(cells.counts)) * (1 + sloped)
        memory = _memory(cells, residuals, n_parameters)
        fitted, own = own, _merge_weak(own, memory, level, sloped)
        if len(own.n) == len(fitted.n):
            break
    shocks = residuals - np.where(cells.rank > 0, memory.rho[0, cells.column] * np.roll(residuals, 1), 0.0)

    column, segment = np.nonzero(cells.counts)
    unevenness = _unevenness(cells, shocks)
    adjacent = np.flatnonzero((np.diff(column) == 0) & (np.diff(segment) == 1))
    places = column[adjacent], segment[adjacent]
    p_values = np.ones((2, *unevenness.shape))
    tests = _test(pieces, adjacent, memory, sloped, unevenness[places])
    if may_drift and (passing := tests[0] <= level).any():
        memories = weigh_memories(residuals, fitted.column, fitted.n, 1 + sloped, LEAST_VARIANCE)
        tests[:, passing] = np.maximum(
            tests[:, passing], _averaged(pieces, adjacent[passing], memories, sloped)
        )
    p_values[:, *places] = tests
    return p_values.swapaxes(1, 2), residuals, shocks


def _fit(cells: Cells, values: np.ndarray, times: np.ndarray) -> _Pieces:
    time, level, filled = cells.segment_means(times), cells.segment_means(values), cells.counts > 0
    slope = scatter = np.zeros(time.shape)
    if times.any():
        t = times - cells.spread(time)
        scatter = cells.segment_means(t * t)
        slope = cells.segment_means(t * (values - cells.spread(level))) / np.where(scatter > 0, scatter, 1.0)
    parts = cells.counts, time, level, slope, scatter * cells.counts
    return _Pieces(np.nonzero(filled)[0], *(each[filled] for each in parts))


def _test(
    pieces: _Pieces, first: np.ndarray, memory: _Memory, sloped: bool, unevenness: np.ndarray | None = None
) -> np.ndarray:
    """The F test of each of these pieces against the next: for its own place, and for the best of all."""
    from scipy.special import fdtrc

    before, after = pieces.n[first], pieces.n[first + 1]
    variance, freedom = memory.of_difference(pieces.column[first], before, after)
    n_blocks = _BLOCKS_A_FREEDOM * freedom
    if unevenness is not None:
        variance = variance * unevenness
        freedom = 1 / (1 / freedom + 1 / (before + after + _PRIOR_COUNT))
    p_values = fdtrc(1 + sloped, freedom, pieces.joined()[1][first] / variance / (1 + sloped))
    return np.array([p_values, p_values * n_blocks])


def _averaged(pieces: _Pieces, first: np.ndarray, memories: Memories, sloped: bool) -> np.ndarray:
    """The p-value of each of these pieces against the next, averaged over the noises that are not white."""
    from scipy.special import fdtrc

    column, rho, share = pieces.column[first], memories.rho, memories.share
    sides = pieces.n[first, None] * pieces.n[first + 1, None] * (_LEFT_BY_A_LINE if sloped else 1.0)
    drift = (1 + rho) / (1 - rho) * _reached(rho, sides)
    ratios = pieces.joined()[1][first, None] / memories.variances[column] / (1 - share + share * drift)
    p_values = fdtrc(1 + sloped, memories.freedom[column, None], ratios / (1 + sloped))
    return np.sum(memories.chances[column] * p_values, axis=1, where=share > 0)


def _merge_weak(pieces: _Pieces, memory: _Memory, level: float, sloped: bool) -> _Pieces:
    """Join the neighbours that do not differ. One change may be split over two, so those beside it wait."""
    while True:
        p_values, inner = np.zeros(len(pieces.n) + 1), np.flatnonzero(np.diff(pieces.column) == 0)
        p_values[inner + 1] = _test(pieces, inner, memory, sloped)[0]
        own = p_values[1:-1]
        weakest = (own > level) & (own >= p_values[:-2]) & (own >= p_values[2:])
        weakest[1::2] &= ~(weakest[:-1:2] | np.append(weakest, False)[2::2])  # of equals, every other one
        if not weakest.any():
            return pieces
        both = zip(pieces, pieces.joined()[0], strict=True)
        merged = _Pieces(*(np.append(np.where(weakest, new, old[:-1]), old[-1]) for old, new in both))
        pieces = merged.take(~np.append(False, weakest))


def _memory(cells: Cells, residuals: np.ndarray, n_parameters: np.ndarray) -> _Memory:
    lengths = cells.counts.sum(axis=1)
    sums = np.zeros((len(lengths), lengths.max()))
    sums[np.arange(sums.shape[1]) < lengths[:, None]] = residuals
    scales: list[tuple[np.ndarray, ...]] = []
    size, variance, cyclic = 1, np.zeros(len(lengths)), np.zeros(len(lengths), bool)
    while size == 1 or sums.shape[1] >= _LEAST_BLOCKS:
        count = np.maximum(lengths // size, 1)
        free = np.maximum(count - n_parameters, 1)
        squares = np.einsum("ij,ij->i", sums, sums) + LEAST_VARIANCE * free
        rho = np.maximum(np.einsum("ij,ij->i", sums[:, 1:], sums[:, :-1]) / squares, 0.0)
        # Blocks of a whole cycle hide it, so a block is taken to vary no less than a part of it.
        cyclic, variance = cyclic | (squares / free < variance), np.maximum(variance, squares / free)
        innovation = variance * (1 - rho * rho)
        # Fitting takes memory away, and too little of it is the costlier error.
        bias, error = (n_parameters * (1 + rho) + 2 * rho) / count, np.sqrt((1 - rho * rho) / count)
        may_be_a_walk = (size == 1) & (rho + bias + _WALK_ERRORS * rho * error > 1)
        rho = np.minimum(np.where(may_be_a_walk, 1.0, rho + bias + rho * error), MOST_PERSISTENT)
        freedom = np.maximum(free / _BLOCKS_A_FREEDOM, 3)
        freedom *= (size == 1) | (free >= np.maximum(_LEAST_BLOCKS, 2 * n_parameters))
        scales.append((innovation / (1 - rho) ** 2 / size, rho ** (1 / size), freedom, cyclic))
        sums, size = sums[:, :-1:2] + sums[:, 1::2], 2 * size
    return _Memory(*map(np.array, zip(*scales, strict=True)))


def _unevenness(cells: Cells, shocks: np.ndarray) -> np.ndarray:
    """(columns, changes): the variance beside each change over its column's.

    It is the larger of the pooled variance and Welch's, since skewed noise can make either one too small.
    """
    counts, variances = np.maximum(cells.counts, 1), cells.segment_means(shocks * shocks) + LEAST_VARIANCE
    variances /= np.average(variances, axis=1, weights=counts, keepdims=True)
    n_1, n_2, v_1, v_2 = counts[:, :-1], counts[:, 1:], variances[:, :-1], variances[:, 1:]
    pooled = (n_1 * v_1 + n_2 * v_2 + _PRIOR_COUNT) / (n_1 + n_2 + _PRIOR_COUNT)
    return np.maximum(pooled, (n_2 * v_1 + n_1 * v_2) / (n_1 + n_2))
