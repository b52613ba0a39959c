"""The two passes over a stream: a robust filter that scores each reading, and CUSUMs of those scores.

The filter clips each innovation before it learns from it (Masreliez and Martin 1977). So a spike leaves no
echo, and a jump that no innovation could make gives a run of full scores, however the stream wanders.
"""

import math
from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at, larger
from cptkit.compiled.jit import checkpoint, inline, kernel
from cptkit.detectors.sequential.auto.constants import LEVEL_MEMORY, REACH
from cptkit.models.constants import CLIP
from cptkit.models.modes import Modes, densities, weigh

# The filter's state. LAST and EARLIER are cleaned deviations from the level, and BEFORE is the last raw one.
LEVEL, WEIGHT, LAST, EARLIER, SHOCK, CHANCE, BEFORE = range(7)
N_STATE = 7
# A reading's scores: its clipped innovation, the square of that, and how surprising its mode is. PEAK is the
# larger deviation of it and the reading before, if both are far out on one side. CENTRE is what was expected.
SHIFT, SPREAD, MODE, PEAK, DEVIATION, CENTRE = range(6)
N_SCORES = 6
# The rows of `charts`, which has a column for each chart.
SOURCE, TILT, ALLOWANCE, CARRY, LIMIT = range(5)

_LONG_GAP = 3.0


class Filter(NamedTuple):
    """ARMA coefficients, and the clips of an innovation and of a deviation from the level.

    `follows` is 0 if the level is known. `wanders` says that the level predicts little, and `lone` that one
    extreme reading is enough.
    """

    ar1: float
    ar2: float
    ma: float
    reach: float
    span: float
    follows: float
    wanders: float
    lone: float


@inline
def _clipped(value: float, reach: float) -> float:
    return min(max(value, -reach), reach)


@inline
def _likelier_mode(error: float, modes: Modes, state: np.ndarray) -> tuple[float, float]:
    """1 for the second mode or else 0, and that less its chance. An outlier is of the nearer one."""
    first, second, outlier = densities(error, modes)
    chance = state[CHANCE]
    first, second = (1 - chance) * first, chance * second
    chosen = second > first if first + second > outlier else abs(error - modes.gap) < abs(error)
    mode = 1.0 if chosen else 0.0
    state[CHANCE] = 1 - modes.leave if chosen else modes.enter
    return mode, mode - chance


@kernel
def track(
    values: np.ndarray,
    spreads: np.ndarray,
    lags: np.ndarray,
    model: Filter,
    modes: Modes,
    state: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score values that have no season. Each has its noise's relative size, and its steps since the last."""
    work = 0
    for i in range(values.size):
        work = checkpoint(work + 10)
        spread = spreads[i]
        deviation = (values[i] - state[LEVEL]) / spread
        predicted = model.ar1 * state[LAST] + model.ar2 * state[EARLIER] - model.ma * state[SHOCK]
        scores[i, MODE], scores[i, CENTRE] = 0.0, state[LEVEL] + model.wanders * predicted * spread
        if modes.enter > 0:
            mode, scores[i, MODE] = _likelier_mode(deviation - predicted, modes, state)
            deviation -= mode * modes.gap
        reach = model.reach
        if lags[i] >= _LONG_GAP:  # the noise has moved on unseen, but by no more than it ever does
            reach = max(min(reach * math.sqrt(lags[i]), model.span), reach)
        shock = _clipped(deviation - predicted, reach)
        scores[i, SHIFT], scores[i, SPREAD] = shock / reach, (shock / reach) ** 2
        other = deviation if model.lone else state[BEFORE]
        low, high, far = min(deviation, other), max(deviation, other), model.span * (CLIP / REACH)
        scores[i, PEAK], scores[i, DEVIATION] = high if low > far else low if high < -far else 0.0, deviation

        state[WEIGHT] = min(state[WEIGHT] + 1 / spread**2, LEVEL_MEMORY)
        move = model.follows * _clipped(deviation, model.span) / (spread**2 * state[WEIGHT])
        state[LEVEL] += move * spread
        state[EARLIER], state[LAST] = state[LAST] - move, predicted + shock - move
        state[SHOCK], state[BEFORE] = shock, deviation


@inline
def _risen(total: float, scores: np.ndarray, i: int, charts: np.ndarray, k: int) -> float:
    score = scores[i, at(int(charts[SOURCE, k]))]
    return larger(charts[CARRY, k] * total + charts[TILT, k] * score - charts[ALLOWANCE, k], 0.0)


@kernel
def watch(scores: np.ndarray, charts: np.ndarray, sums: np.ndarray, ages: np.ndarray) -> int:
    """The readings used when a chart first passes its limit, or 0. `ages` counts those since each was 0."""
    work = 0
    for i in range(len(scores)):
        work, passed = checkpoint(work + 2 * sums.size), False
        for k in range(sums.size):
            sums[k] = _risen(sums[k], scores, i, charts, k)
            ages[k] = charts[CARRY, k] * ages[k] + 1 if sums[k] > 0 else 0.0
            passed |= sums[k] > charts[LIMIT, k]
        if passed:
            return i + 1
    return 0


@kernel
def excursions(
    scores: np.ndarray, bounds: np.ndarray, block: int, charts: np.ndarray, peaks: np.ndarray
) -> None:
    """Note in `peaks[chart, b]` its highest excursion from block b. The charts restart at the `bounds`."""
    sums, blocks, work = np.empty(len(peaks)), np.empty(len(peaks), np.int64), 0
    for j in range(bounds.size - 1):
        for k in range(sums.size):
            sums[k], blocks[k] = 0.0, bounds[j] // block
        for i in range(bounds[j], bounds[j + 1]):
            work, now = checkpoint(work + 2 * sums.size), i // block
            for k in range(sums.size):
                sums[k] = _risen(sums[k], scores, i, charts, k)
                peaks[k, at(blocks[k])] = larger(peaks[k, at(blocks[k])], sums[k])
                blocks[k] = blocks[k] if sums[k] > 0 else now


@kernel
def likelihood(residuals: np.ndarray, modes: Modes, work: np.ndarray) -> float:
    return weigh(residuals, modes, work)[0]
