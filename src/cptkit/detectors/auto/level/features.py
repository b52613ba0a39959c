"""What the judge is told about each change. Nothing here has units, or depends on which way is up.

Sizes are given as logarithms, so that the judge's first layer can form any ratio of them.
"""

import numpy as np

from cptkit.detectors.auto.level import features_kernel as fits
from cptkit.detectors.auto.level.column import Column, Pieces
from cptkit.models.arma import UNIT_ROOT, Arma
from cptkit.models.robust import centres, median, sketches, spreads

# Pairs of regressions to compare: the deviance that the second saves over the first.
_RIVALS = np.transpose(
    [
        (fits.LEVEL, fits.LEVEL_STEP),
        (fits.LINE, fits.LINE_STEP),
        (fits.LINE, fits.LINE_BEND),
        (fits.LINE, fits.LINE_BREAK),
        (fits.LINE_STEP, fits.LINE_BREAK),
        (fits.LINE_BEND, fits.LINE_BREAK),
        (fits.CURVE, fits.CURVE_STEP),
        (fits.CURVE, fits.CURVE_BEND),
        (fits.LEVEL_STEP, fits.LINE_STEP),
        (fits.LINE, fits.LEVEL_STEP),
        (fits.CURVE, fits.LINE_BEND),
    ]
)
_WHITE, _WALK = Arma(), Arma(UNIT_ROOT, variance=2.0)
_PERCENTILES = np.array([50, 85, 97])
_FINE_OCTAVES = np.array([[0], [1], [3]])
_LOG_SHARES = np.log([0.3, 0.55, 0.8])[:, None, None]
_REACHES = np.array([[12], [48], [250]])
# Keeps the sorted sizes of each scale apart in one array.
_APART = 100.0


class Features:
    """Describes the changes of one column. What it holds is the usual size of a step at every scale."""

    def __init__(self, column: Column) -> None:
        self.column, n = column, column.n
        self.sums = np.concatenate(([0.0], column.values.cumsum()))
        self.octaves = max(int(np.log2(n / 3)), 0) + 1
        self.drifts, self.usual, ladder = np.empty(self.octaves), np.empty((self.octaves, 3)), []
        for octave in range(self.octaves):
            width = 1 << octave
            sums, lag = self.sums[:: max(width // 2, 1)], min(width, 2)
            steps = (sums[2 * lag :] - 2 * sums[lag:-lag] + sums[: -2 * lag]) / width
            self.drifts[octave] = median(steps)
            sizes = np.abs(steps - self.drifts[octave]) + 0.02 / width**0.5
            sizes.sort()
            self.usual[octave] = sizes[len(sizes) * _PERCENTILES // 100]
            if octave == 0:
                self.largest = sizes[-np.minimum(1 << np.arange(5), len(sizes))]
            ladder.append(np.log(sizes) + _APART * octave)
        self.ladder, self.rungs = np.concatenate(ladder), np.cumsum([len(each) for each in ladder])
        self.moves = np.abs(column.moves - self.drifts[0])
        spacings = column.times[1:] - column.times[:-1]
        self.gaps = np.log(spacings / median(spacings))
        self.whole = self._whole()

    def of(self, pieces: Pieces) -> np.ndarray:
        """(changes, features)."""
        step = pieces.means[1:] - pieces.means[:-1]
        sign, size = np.where(step < 0, -1.0, 1.0), np.abs(step) + 1e-3
        lengths = pieces.lengths
        octave = np.minimum(np.log2(np.minimum(lengths[:-1], lengths[1:])).astype(np.int64), self.octaves - 1)
        allan = np.log(fits.allan_deviations(pieces.residuals[0], self.octaves) + 0.01)
        shared = np.concatenate((self.whole, self._state(pieces, sign, size, allan)))
        groups = (
            *self._likelihoods(pieces),
            *self._sides(pieces, sign, size),
            self._on_one_slope(pieces, step),
            *self._surroundings(pieces, sign, size),
            *self._scales(pieces.bounds[1:-1], sign, octave),
            allan[np.maximum(octave - np.arange(3)[:, None], 0)],
            shared[:, None].repeat(len(step), axis=1),
        )
        return np.concatenate(groups, dtype=np.float32).T

    def _whole(self) -> np.ndarray:
        """The series as a whole: its ties, spikes, smoothness, and noise if nothing changes."""
        column, n = self.column, self.column.n
        moves = (column.moves - self.drifts[0]).clip(-4, 4)
        usual = self.usual[:, 0]
        sizes = [
            n,
            median(np.abs(column.moves[1:] - column.moves[:-1])) + 0.03,
            self.moves.sum() / n + 0.01,
            np.count_nonzero(column.raw != column.values) / n + 0.002,
            np.count_nonzero(self.moves > 6) / n + 0.002,
            abs(self.drifts[0]) + 0.1,
            *column.variances,
            *usual[np.minimum([1, 2, 3, 4, 6, 30], self.octaves - 1)],
            *self.usual[0, 1:],
            *self.largest,
            *column.habit,
            usual.max(),
            int(usual.argmax()) + 1,
        ]
        turning = np.einsum("i,i", moves[1:], moves[:-1]) / (np.einsum("i,i", moves, moves) + 1e-9)
        uneven = np.sqrt(np.einsum("i,i", self.gaps, self.gaps) / n)
        return np.array([*np.log(sizes), column.tied, turning, uneven, *_describe(column.about_line[0])])

    def _state(self, pieces: Pieces, sign: np.ndarray, size: np.ndarray, allan: np.ndarray) -> np.ndarray:
        """The present changes together: how much they explain, how alike they are, and what they leave."""
        column, n, count = self.column, self.column.n, len(size)
        left = np.einsum("ij,ij->i", pieces.residuals, pieces.residuals) / n + 1e-6
        level, line = column.about_level[1], column.about_line[1]
        levels, lines = pieces.about_levels[1], pieces.about_lines[1]
        white = n * np.log(left)
        under_memory = [level - levels, line - levels, line - lines, levels - lines]
        gains = np.array([*under_memory, level - white[0], line - white[1], white[0] - levels])
        lengths, sizes = np.log(pieces.lengths), np.log(size)
        lengths -= (usual_length := lengths.sum() / (count + 1))
        sizes -= (usual_size := sizes.sum() / count)
        plain = [
            usual_length,
            usual_size,
            (lengths @ lengths / (count + 1)) ** 0.5,
            (sizes @ sizes / count) ** 0.5,
            sign[1:] @ sign[:-1] / count,
            np.log(pieces.spreads + 0.1) @ pieces.lengths / n,
            *allan[np.minimum([0, 3, 5], self.octaves - 1)],
            *_describe(pieces.about_levels[0]),
            *_describe(pieces.about_lines[0]),
        ]
        counts = np.log(np.array([count, 1 + np.count_nonzero(pieces.lengths < 8), size.max(), *left]))
        each, in_all = np.arcsinh(gains / (6 * count)), np.arcsinh((gains[:3] - 8 * count) / 10)
        return np.concatenate((each, in_all, counts, plain))

    def _likelihoods(self, pieces: Pieces) -> list[np.ndarray]:
        """Steps and bends against levels, lines and curves, between the neighbours, under four noises."""
        column, count = self.column, len(pieces.lengths) - 1
        noises = np.array([_WHITE, pieces.noise, column.about_line[0], _WALK])
        squares, of_ranks = fits.misfits(
            column.values, column.ranks, column.times, pieces.bounds, pieces.change_limits, noises
        )
        squares = squares.transpose(2, 1, 0) / noises[:, 3:] + 1e-3
        logs, rank_logs = np.log(squares), np.log(of_ranks[:, :2].transpose(2, 1, 0) + 0.1)
        freedom = np.maximum(pieces.bounds[2:] - pieces.bounds[:-2] - 3, 1)
        rank_gains = rank_logs[_RIVALS[0, :3]] - rank_logs[_RIVALS[1, :3]]
        gains = (logs[_RIVALS[0]] - logs[_RIVALS[1]]).reshape(-1, count)
        gains = np.concatenate((gains, rank_gains.reshape(-1, count)))
        saved = squares[_RIVALS[0, :4]] - squares[_RIVALS[1, :4]]
        # A change under one noise against no change under another.
        absolute = logs + np.log(noises[:, 3:])
        across = absolute[[0, 2, 2, 2, 2], [2, 2, 3, 2, 3]] - absolute[[1, 4, 4, 4, 4], [0, 0, 0, 1, 1]]
        shares = saved[:, 0] / (column.n * column.variances[[0, 1, 1, 1], None])
        deviances = np.concatenate((gains * freedom, across * (freedom / 2), saved.reshape(-1, count)))
        return [
            np.arcsinh(deviances / 4),
            np.arcsinh(3 * gains[:16:4]),
            np.log(squares[fits.LINE_BREAK] / freedom + 0.01),
            np.sqrt(shares.clip(0, 1.5)),
        ]

    def _on_one_slope(self, pieces: Pieces, step: np.ndarray) -> np.ndarray:
        """The steps again, if all the segments share one slope, and how well that fits."""
        column, bounds, lengths, count = self.column, pieces.bounds, pieces.lengths, len(step)
        middles = np.add.reduceat(column.times, bounds[:-1]) / lengths
        weights = lengths * (column.times[bounds[1:] - 1] - column.times[bounds[:-1]]) ** 2 / 12
        slope = weights @ pieces.slopes / weights.sum()
        flat, sloped = np.einsum("ij,ij->i", pieces.residuals, pieces.residuals) + 1e-6
        left = min(max(flat - slope * slope * weights.sum(), sloped), flat)
        jump, scale = step - slope * (middles[1:] - middles[:-1]), (left / column.n) ** 0.5
        harmonic = lengths[1:] * lengths[:-1] / (lengths[1:] + lengths[:-1])
        strays = (pieces.slopes - slope) ** 2 * weights / scale**2
        ratios = [flat / left, left / sloped, column.about_line[0].variance / scale**2]
        fit = column.n * np.log(ratios) / (6, 3 * count, 6 * count)
        rows = [
            jump * np.sign(step) / scale,
            jump**2 * harmonic / scale**2 / 10,
            (strays[1:] + strays[:-1]) / 2,
        ]
        return np.arcsinh(np.concatenate((rows, fit[:, None].repeat(count, axis=1))))

    def _sides(self, pieces: Pieces, sign: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
        """The shorter and the longer side, whether the shorter comes back, and how often others go as far."""
        bounds, lengths, levels, times = pieces.bounds, pieces.lengths, pieces.medians, self.column.times
        count = len(size)
        short = np.arange(count) + (lengths[1:] < lengths[:-1])
        long = 2 * np.arange(count) + 1 - short
        beyond = np.minimum(np.abs(2 * short - long), count)
        depth = levels[short] - levels[long]
        deep, length = np.abs(depth) + 0.03, lengths[short]
        brief = np.sort(depth[length <= 12])
        below = brief.searchsorted(0.4 * depth)
        alike = np.where(depth > 0, len(brief) - below, below)
        rises = pieces.slopes * (times[bounds[1:] - 1] - times[bounds[:-1]])
        before, after = pieces.slopes[:-1], pieces.slopes[1:]
        widths = pieces.spreads + 0.05
        sizes = [length, lengths[long], lengths[beyond], size, deep, widths[short], widths[long], alike + 1]
        lasting = 2 * (levels[beyond] - levels[long]) * np.sign(depth) / deep
        signed = [lasting, rises[:-1] * sign / size, rises[1:] * sign / size]
        parallel = before * after / (before**2 + after**2 + 1e-30)
        plain = [length == 2, length == 3, short == 0, short == count, parallel]
        others = fits.exceedances(self.column.raw, bounds, levels, np.concatenate((depth / 2, depth / 4)))
        return [
            np.log(sizes),
            np.arcsinh(signed),
            np.array(plain),
            *np.log1p([others[:count].T, others[count:].T]),
        ]

    def _surroundings(self, pieces: Pieces, sign: np.ndarray, size: np.ndarray) -> list[np.ndarray]:
        """How well the points on either side separate, near and far, and how large the moves about it are."""
        column, bounds, count = self.column, pieces.bounds, len(size)
        places = bounds[1:-1]
        starts, ends = np.maximum(places - _REACHES, 0), np.minimum(places + _REACHES, column.n)
        starts = np.append(starts, np.maximum(starts[1], bounds[:-2]))
        ends = np.append(ends, np.minimum(ends[1], bounds[2:]))
        repeated = np.concatenate((places,) * 4)
        samples = sketches(column.raw, np.concatenate((starts, repeated)), np.concatenate((repeated, ends)))
        levels, widths = centres(samples).reshape(2, 4, count), spreads(samples).reshape(2, 4, count) + 0.05
        apart = fits.separation(
            np.concatenate((samples[: 4 * count], pieces.samples[:-1])),
            np.concatenate((samples[4 * count :], pieces.samples[1:])),
        )
        shift, last = (levels[1] - levels[0]) * sign, column.n - 1
        moves = sketches(
            self.moves,
            np.concatenate((np.maximum(places - 33, 0), np.minimum(places, last - 1))),
            np.concatenate((np.maximum(places - 1, 1), np.minimum(places + 32, last))),
        )[:, [16, 28]].reshape(2, count, 2)
        near = (places + np.arange(-3, 2)[:, None]).clip(0, last - 1)
        jumps, gaps = column.moves[near[1:4]] * sign, self.gaps[near]
        return [
            np.array([gaps[2], gaps.max(axis=0)]),
            apart.reshape(5, count) * sign,
            np.arcsinh(np.concatenate((2 * shift / size, shift / (widths[0] + widths[1]), jumps))),
            np.log(np.concatenate((widths[:, 3], moves.max(axis=0).T + 0.03, moves.min(axis=0).T + 0.03))),
        ]

    def _scales(self, places: np.ndarray, sign: np.ndarray, octave: np.ndarray) -> list[np.ndarray]:
        """The step between blocks of five widths, against the steps of that width all over the series."""
        octaves = np.vstack((np.minimum(octave, _FINE_OCTAVES), np.maximum(octave - 2, 0), octave))
        widths, sums = 1 << octaves, self.sums
        steps = (sums[places + widths] - 2 * sums[places] + sums[places - widths]) / widths
        steps = (steps - self.drifts[octaves]) * sign
        rungs = np.log(np.maximum(steps, 1e-9)) + _APART * octaves
        as_large = self.rungs[octaves] - self.ladder.searchsorted(rungs + _LOG_SHARES)
        relative = steps / self.usual[octaves].transpose(2, 0, 1)
        return [np.arcsinh(relative).reshape(15, -1), np.log1p(as_large).reshape(15, -1)]


def _describe(noise: Arma) -> list[float]:
    sizes = np.log([min(noise.persistence, 1e3), min(noise.inflation, 1e4), noise.variance])
    return [*sizes, noise.autocorrelation, noise.ar2, noise.ma]
