"""The charts, and the limit of each.

A chart is a CUSUM of log-likelihood ratios (Page 1954) between the scores as they have been and an
exponential tilt of them. That holds for counts, skew and heavy tails alike. For independent scores, its
excursions pass h at a rate near r exp(-h), where r depends on the tilt (Siegmund 1985). Real scores are not
independent, so each chart is also run over the past, and its limit rises as far as the stream's habits
pass that law.
"""

import math

import numpy as np

from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.constants import CAUTION, HABIT, RECENT, RECORD, SETTLE
from cptkit.detectors.sequential.auto.kernel import (
    ALLOWANCE,
    CARRY,
    DEVIATION,
    LIMIT,
    MODE,
    PEAK,
    SHIFT,
    SOURCE,
    SPREAD,
    TILT,
)
from cptkit.detectors.sequential.auto.steps import deviation

# In deviations of the score. Doubling loses at most a ninth of the evidence for a shift between two tilts.
_TILTS = {SHIFT: (0.5, 1.0, 2.0), SPREAD: (0.5, 1.0), MODE: (1.0,), PEAK: (1.0,)}
SOURCES, TILTS = np.array([(s, sign * t) for s, tilts in _TILTS.items() for t in tilts for sign in (1, -1)]).T
N_CHARTS = len(SOURCES)

_IN_ALL_STREAMS = (SOURCES == SHIFT) | (SOURCES == SPREAD)
_RATES = TILTS**2 / 2 * np.exp(-1.166 * np.abs(TILTS))
_UNIT_RATE = 0.5 * math.exp(-1.166)
_DISTINCT = 5  # neighbouring tilts pass their limits together, so the charts amount to about this many
_BINS = 64
_LEAST_DEVIATION = 0.1  # of scores within 1, so that the charts of a constant stream are finite
_SLACK = 0.7  # by chance, the second highest peak is this far above its law one time in four
_LONGEST_BLOCK = 128


def threshold_for(arl0: float) -> float:
    """The limit of a chart with a unit tilt, when the charts share the false alarms equally."""
    return math.log(arl0 * _DISTINCT * _UNIT_RATE)


def tilted_charts(scores: np.ndarray) -> np.ndarray:
    """The table that the kernels take, but for its limits."""
    charts = np.zeros((LIMIT + 1, N_CHARTS))
    charts[SOURCE], charts[TILT], charts[CARRY] = SOURCES, TILTS, SOURCES != PEAK
    for source in (SHIFT, SPREAD, MODE):
        own = source == SOURCES
        charts[TILT, own], charts[ALLOWANCE, own] = _tilted(scores[:, source], TILTS[own], source != SPREAD)
    return charts


def excess_of(scores: np.ndarray, bounds: np.ndarray, charts: np.ndarray) -> np.ndarray:
    """How many times higher each chart's excursions run than independent scores would give; at least 1.

    Two measures count: its habitual peak, and the variance of long sums. A stream that breaks the law in
    some charts will break it in the rest, and in ways not yet seen, so all rise by their mean excess too.
    """
    n, block = len(scores), _block(len(scores))
    peaks = np.zeros((N_CHARTS, n // block + HABIT))
    kernel.excursions(scores, bounds, block, charts, peaks)
    lawful = np.log(np.maximum(n * _RATES / HABIT, 1.0)) + _SLACK
    excess = np.maximum(np.sort(peaks, axis=1)[:, -HABIT] / lawful, 1.0)
    for source in (SHIFT, SPREAD):
        own = source == SOURCES
        excess[own] = np.maximum(excess[own], _dispersion(scores[:, source], block))
    shared = np.exp(np.log(excess[_IN_ALL_STREAMS]).mean())
    return np.where(SOURCES == PEAK, 1.0, np.maximum(excess, shared)) * shared


def limits_of(charts: np.ndarray, excess: np.ndarray, threshold: float, independent: float) -> np.ndarray:
    """The CUSUMs' limits, when their fit rests on so many independent readings."""
    lawful = np.maximum(threshold + np.log(_RATES / _UNIT_RATE), threshold / 2) * (
        1 + CAUTION / math.sqrt(independent)
    )
    # No habit may hide a shift that gives full scores for twice as long as a plain step takes to show.
    plain = 2 * SETTLE * (np.abs(charts[TILT]) - charts[ALLOWANCE])
    steepest = (SOURCES == SHIFT) & (np.abs(TILTS) == max(_TILTS[SHIFT]))
    return np.minimum(lawful * excess, np.where(steepest, np.maximum(plain, lawful), np.inf))


def records_of(scores: np.ndarray) -> np.ndarray:
    """The deviations, upwards and downwards, that are well past the habitual peaks. A short past has few."""
    n, block = len(scores), _block(len(scores))
    blocks = np.pad(scores[:, DEVIATION], (0, -n % block + HABIT * block)).reshape(-1, block)
    habits = np.sort([blocks.max(axis=1), -blocks.min(axis=1)], axis=1)[:, -HABIT]
    return habits * RECORD * math.log(RECENT) / math.log(n + 1)


def _block(n: int) -> int:
    """The readings within which several peaks are one incident."""
    return min(max(n // 16, 1), _LONGEST_BLOCK)


def _dispersion(scores: np.ndarray, block: int) -> float:
    """The usual variance of a block's sum over what independence gives, less what chance could add."""
    count, variance = len(scores) // block, scores.var()
    sums = (scores[len(scores) % block :] - scores.mean()).reshape(count, block).sum(axis=1)
    return float(deviation(sums)) ** 2 / (block * variance + 1e-12) / (1 + 3 / math.sqrt(count))


def _tilted(scores: np.ndarray, tilts: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The tilts in the scores' units, and the log of their moment generating function at each."""
    # A full score is never impossible, however quiet the past.
    scores = np.concatenate((scores, [1.0, -1.0 * signed]))
    mean = scores.mean()
    tilts = tilts / max(scores.std(), _LEAST_DEVIATION)
    which = ((scores + 1) * (_BINS / 2)).astype(np.int64)
    counts = np.bincount(which)
    centres = np.bincount(which, scores - mean) / np.maximum(counts, 1)
    moments = (np.exp(tilts[:, None] * centres) * counts).sum(axis=1) / len(scores)
    return tilts, np.log(moments) + tilts * mean
