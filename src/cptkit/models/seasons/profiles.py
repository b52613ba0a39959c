"""The profile of one season: a robust mean at each phase, cut down to the harmonics above the noise."""

import math
from typing import NamedTuple

import numpy as np

from cptkit.models.arma import fit_arma
from cptkit.models.constants import CLIP, EVIDENCE, WINDOW
from cptkit.models.robust import median
from cptkit.models.seasons.cycles import Cycle


class Profile(NamedTuple):
    """A season's value at each observation, its number of parameters, and the deviance saved beyond them.

    `repeats` is how many times the season repeats within the cycle, to judge by its clear harmonics.
    `amplitudes` are those of its harmonics, and of its mean.
    """

    cycle: Cycle
    values: np.ndarray
    n_parameters: int
    evidence: float
    repeats: int = 1
    amplitudes: np.ndarray = np.zeros(1)

    @property
    def is_clear(self) -> bool:
        return self.evidence > EVIDENCE + self.n_parameters


def fit_profile(x: np.ndarray, cycle: Cycle) -> Profile:
    """The season in x, which has no trend."""
    n, bins = len(x), cycle.bins
    if (block := _block_size(cycle)) > 1:
        means, turns = (each[: n - n % block].reshape(-1, block).mean(axis=1) for each in (x, cycle.turns))
        coarse = fit_profile(means, cycle._replace(turns=turns, period=cycle.period / block))
        return coarse._replace(cycle=cycle, values=curve_at(coarse.amplitudes, bins, cycle.turns))
    phase = cycle.turns % 1 * bins
    nearest = np.rint(phase).astype(np.int64)
    exact, which = np.abs(phase - nearest).max() < 1e-6, nearest % bins
    counts = np.bincount(which, minlength=bins)
    seen = np.flatnonzero(counts)
    if len(seen) < 2 or n < 1.5 * len(seen):
        return Profile(cycle, np.zeros(n), 0, -math.inf)

    def harmonics(means: np.ndarray) -> np.ndarray:
        filled = means if len(seen) == bins else np.interp(np.arange(bins), seen, means[seen], period=bins)
        return np.fft.rfft(filled) / bins

    def values(amplitudes: np.ndarray) -> np.ndarray:
        return (
            np.fft.irfft(amplitudes * bins, bins)[which] if exact else curve_at(amplitudes, bins, cycle.turns)
        )

    # Over one whole cycle the season cancels, which leaves what the series does besides.
    level = running_level(x, cycle)
    means, reach = _robust_means(x - level, which, counts)
    amplitudes = harmonics(means)
    rest = (x - level - means[which]).clip(-reach, reach) + level
    spectrum = _spectrum(rest - rest.mean(), cycle, len(amplitudes))
    unevenness = np.mean(1 / counts[seen]) * n / len(seen)
    heights = np.abs(amplitudes) ** 2 * (n - len(seen)) / spectrum / unevenness
    heights[0] = 0.0
    kept = heights > math.log(bins) + 2
    repeats = max(int(np.gcd.reduce(np.flatnonzero(heights > math.log(bins) + 4))), 1)
    kept[: int(np.append(0.0, np.minimum(heights[1:], 8) - 2).cumsum().argmax()) + 1] = True
    kept[0] = False
    season = values(amplitudes := amplitudes * kept)
    if not exact:  # binning blurs a profile, and each pass restores most of what the last one lost
        for _ in range(2):
            left = x - season
            left = (left - running_level(left, cycle)).clip(-reach, reach)
            amplitudes += harmonics(np.bincount(which, left, bins) / np.maximum(counts, 1)) * kept
            season = values(amplitudes)
    count = min(2 * int(kept.sum()), len(seen) - 1)
    amplitudes[0] = -np.mean(np.bincount(which, season)[seen] / counts[seen])
    season += amplitudes[0].real
    return Profile(cycle, season, count, float(2 * heights[kept].sum() - 2 * count), repeats, amplitudes)


def curve_at(amplitudes: np.ndarray, bins: int, turns: np.ndarray) -> np.ndarray:
    """The season that has these harmonics, at any phases."""
    fine = max(8 * bins, 8192)
    curve = np.fft.irfft(amplitudes * np.where(2 * np.arange(len(amplitudes)) == bins, fine / 2, fine), fine)
    places = (turns - np.floor(turns)) * fine
    below = np.minimum(places.astype(np.int64), fine - 1)
    return curve[below] + (places - below) * (np.roll(curve, -1) - curve)[below]


def _block_size(cycle: Cycle) -> int:
    """How many neighbours in a long series can be averaged first, as they share half a bin."""
    return int(len(cycle.turns) / max(2 * cycle.bins * (cycle.turns[-1] - cycle.turns[0]), WINDOW))


def _spectrum(rest: np.ndarray, cycle: Cycle, count: int) -> np.ndarray:
    """The noise's power at each harmonic: an ARMA model's, or the nearby periodogram's if that is more."""
    n, unit, cycles = len(rest), rest.std(), cycle.turns[-1] - cycle.turns[0]
    if not unit:
        return np.full(count, 1e-300)
    noise, orders = fit_arma(rest / unit, np.array([0, n]))[0], np.arange(count)
    lag = np.exp(-2j * np.pi * orders * cycles / n)
    power = np.abs(np.fft.rfft(noise.whiten(rest[None] / unit)[0])) ** 2 / n
    sums, last = np.append(0.0, power.cumsum()), len(power)
    centres, reach = np.abs((orders * cycles + n / 2) % n - n / 2), min(max(cycles, 8), 40)
    starts = np.clip(centres - reach, 1, last - 1).astype(np.int64)
    ends = np.clip(centres + reach + 1, 2, last).astype(np.int64)
    nearby = (sums[ends] - sums[starts]) / (ends - starts)
    transfer = (1 - noise.ma * lag) / (1 - lag * (noise.ar1 + noise.ar2 * lag))
    return np.maximum(nearby, noise.variance) * np.abs(unit * transfer) ** 2


def running_level(x: np.ndarray, cycle: Cycle) -> np.ndarray:
    """The mean over the one cycle around each observation; near the ends, over the first or the last."""
    turns, sums = cycle.turns, np.append(0.0, x.cumsum())
    padded = np.concatenate(([2 * turns[0] - turns[1]], turns, [2 * turns[-1] - turns[-2]]))
    edges, rows = (padded[1:] + padded[:-1]) / 2, np.arange(len(sums), dtype=float)
    ends = np.clip(turns + 0.5, edges[0] + 1, max(edges[-1], edges[0] + 1))
    last, first = np.interp(ends, edges, rows), np.interp(ends - 1, edges, rows)
    return (np.interp(last, rows, sums) - np.interp(first, rows, sums)) / np.maximum(last - first, 1e-9)


def _robust_means(x: np.ndarray, which: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean in each bin, of values clipped to near the bin's median, and how near."""
    order, starts = x.argsort(), counts.cumsum() - counts
    ordered = x[order[which[order].astype(np.uint16).argsort(kind="stable")]]
    medians = ordered.take([starts + (counts - 1) // 2, starts + counts // 2], mode="clip").mean(axis=0)
    gaps = x - medians[which]
    # With three cycles, a third of the gaps are zero. With two, nothing says which of a pair is the outlier.
    quartile = float(np.partition(np.abs(gaps), len(x) * 3 // 4)[len(x) * 3 // 4])
    reach = CLIP * quartile if quartile and median(counts[counts > 0]) > 2 else math.inf
    return medians + np.bincount(which, gaps.clip(-reach, reach), len(counts)) / np.maximum(counts, 1), reach
