"""The charts, and the limit of each.

A chart is a CUSUM of log-likelihood ratios (Page 1954) between the scores as they have been and an exponential
tilt of them. That holds for counts, skew and heavy tails alike. For independent scores, its excursions pass h
at a rate near r exp(-h), where r depends on the tilt (Siegmund 1985). Real scores are not independent, so each
chart is also run over the past, and its limit rises as far as its habitual excursions pass that law.
"""

import math

import numpy as np

from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.constants import CAUTION, HABIT
from cptkit.detectors.sequential.auto.kernel import ALLOWANCE, CARRY, EXTREME, LIMIT, MODE, SHIFT, SOURCE, SPREAD, TILT

# In deviations of the score. Doubling loses at most a ninth of the evidence for a shift between two tilts.
_TILTS = {SHIFT: (0.25, 0.5, 1.0, 2.0), SPREAD: (0.5, 1.0), MODE: (1.0,), EXTREME: (1.0,)}
SOURCES, TILTS = np.array([(s, sign * t) for s, tilts in _TILTS.items() for t in tilts for sign in (1, -1)]).T
N_CHARTS = len(SOURCES)

_SUMMED = SOURCES != EXTREME
_RATES = TILTS**2 / 2 * np.exp(-1.166 * np.abs(TILTS))
_UNIT_RATE = 0.5 * math.exp(-1.166)
_BINS = 64
_LEAST_DEVIATION = 0.1  # of scores within 1, so that the charts of a constant stream are finite
_SLACK = 1.0  # by chance, a habitual peak is seldom more than this above its law


def threshold_for(arl0: float) -> float:
    """The limit of a chart with a unit tilt, when all the charts share the false alarms equally."""
    return math.log(arl0 * N_CHARTS * _UNIT_RATE)


def charts_for(
    parts: list[np.ndarray], threshold: float, independent: float, optimism: float, typical: float, lone: bool
) -> np.ndarray:
    """The table that the kernels take, from the scores of each stretch.

    They amount to so many `independent` readings, and new ones will have `optimism` times their variance.
    `typical` is the deviation of a reading about the level.
    """
    scores, charts = np.concatenate(parts), np.zeros((LIMIT + 1, N_CHARTS))
    charts[SOURCE], charts[TILT], charts[CARRY] = SOURCES, TILTS, _SUMMED
    for source in (SHIFT, SPREAD, MODE):
        own = SOURCES == source
        charts[TILT, own], charts[ALLOWANCE, own] = _tilted(scores[:, source], TILTS[own], source != SPREAD)

    n, block = len(scores), min(max(len(scores) // 12, 1), 100)
    peaks, first = np.zeros((N_CHARTS, n // block + HABIT)), 0
    for part in parts:
        kernel.excursions(part, first, block, charts, peaks)
        first += len(part)
    rank = max(HABIT, n // 1000)
    habits = np.sort(peaks, axis=1)[:, -rank]

    nominal = np.maximum(threshold + np.log(_RATES / _UNIT_RATE), threshold / 2)
    lawful = np.log(np.maximum(n * _RATES / rank, 1.0)) + _SLACK
    charts[LIMIT] = nominal * np.maximum(habits / lawful, 1.0) * (1 + CAUTION / independent) * optimism
    for k in np.flatnonzero(~_SUMMED):
        # Past the habitual peak, the tail is taken to be exponential.
        rarity = threshold - math.log(_UNIT_RATE)
        habit = habits[k] * rarity / math.log(max(n / rank, math.e))
        charts[LIMIT, k] = max(habit, typical * math.sqrt(2 * threshold))
    return charts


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
