"""From the recent readings to what the kernels need: the noise, the filter's state and the charts."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.constants import LASTING, REACH, RECENT, SETTLE
from cptkit.detectors.sequential.auto.history import N_COLUMNS, POSITION, VALUE
from cptkit.detectors.sequential.auto.kernel import LIMIT, MODE, PEAK, SPREAD, Filter
from cptkit.detectors.sequential.auto.limits import (
    SOURCES,
    TILTS,
    excess_of,
    limits_of,
    records_of,
    tilted_charts,
)
from cptkit.detectors.sequential.auto.regimes import in_first_mode, level_of, stretches
from cptkit.detectors.sequential.auto.season import Season
from cptkit.detectors.sequential.auto.steps import deviation
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import CLIP, EVIDENCE, PRECISION
from cptkit.models.modes import Modes
from cptkit.models.readings_kernel import JITTER
from cptkit.models.robust import despiked, is_tied, median
from cptkit.models.scaling import noise_scale

_GROUPS = 5
_QUIETEST = 0.1
_FIRST_WEIGHT = 4.0
_MOST_DEPENDENT = 10.0


@dataclass(frozen=True)
class Fit:
    """The noise and the charts, as fitted to `n_readings`.

    `spreads` is (2, knots): values of the season, and the noise's relative size at each. `spacing` is the
    usual number of steps between readings. `excess` is how far habits raise each chart's limit.
    """

    filter: Filter
    modes: Modes
    spreads: np.ndarray
    spacing: float
    charts: np.ndarray
    excess: np.ndarray
    n_readings: int

    def spread_at(self, season: np.ndarray) -> np.ndarray:
        return np.interp(season, self.spreads[0], self.spreads[1])

    def in_deviations_of(self, sigma: float) -> "Fit":
        """The same noise, at a known size. A change in its size is then not looked for."""
        factor, model, charts = REACH * sigma / self.filter.span, self.filter, self.charts.copy()
        charts[LIMIT, SOURCES == PEAK] *= factor
        charts[LIMIT, SOURCES == SPREAD] = np.inf
        model = model._replace(reach=model.reach * factor, span=model.span * factor)
        return replace(self, filter=model, charts=charts)


def fit_noise(
    rows: np.ndarray,
    season: Season,
    events: np.ndarray,
    settled: int,
    threshold: float,
    lone: bool,
    former: Fit | None,
) -> tuple[Fit, np.ndarray]:
    """The fit, and the filter's state after the last row. See `stretches` for `events` and `settled`."""
    seasonal, steps = season.at(rows), season.clock.steps(rows)
    x = rows[:, VALUE] - seasonal
    parts, modes = stretches(x, events, settled)
    used = np.concatenate([np.arange(part.start, part.stop) for part in parts])
    bounds = np.cumsum([0, *(part.stop - part.start for part in parts)])
    residuals = np.concatenate([x[part] - level_of(x[part][: 10 * LASTING], modes) for part in parts])
    knots = np.array([[0.0], [1.0]]) if modes.enter else _spreads(residuals, seasonal[used])
    spreads = np.interp(seasonal, *knots)
    residuals = in_first_mode(residuals / spreads[used], modes)

    floor = _least_deviation(rows[used, VALUE], seasonal[used])
    size = max(float(deviation(residuals)), floor)
    memory, shock = _memory(residuals, bounds, size)
    fitted = Filter(
        *map(float, (*memory[:3], REACH * max(shock, floor), REACH * size, 1, memory.wanders, lone))
    )
    stretch = math.sqrt(season.optimism)
    model = fitted._replace(reach=stretch * fitted.reach, span=stretch * fitted.span)

    lags = np.diff(steps, prepend=steps[0])
    spacing = float(median(lags)) if median(lags) > 0 else 1.0
    scores = np.empty((len(used), kernel.N_SCORES))
    for part, first in zip(parts, bounds, strict=False):
        state = first_state(level_of(x[part][:LASTING], modes), modes)
        if memory.wanders:  # it starts where the stretch does, which may be far from its level
            state[[kernel.LAST, kernel.EARLIER]] = (
                median(x[part][:3] - state[kernel.LEVEL]) / spreads[part.start]
            )
        kernel.track(x[part], spreads[part], lags[part] / spacing, fitted, modes, state, scores[first:])

    charts, records = tilted_charts(scores), records_of(scores)
    excess = excess_of(scores, bounds, charts)
    if former is not None and (lost := 1 - len(used) / len(rows)):
        # Habits outlast a change of noise, for as long as much of the past is set aside.
        excess = np.maximum(excess, former.excess**lost)
        records = np.maximum(records, records * (1 - lost) + lost * former.charts[LIMIT, SOURCES == PEAK])
    independent = len(used) / min(max(memory.persistence, 1.0), _MOST_DEPENDENT)
    charts[LIMIT] = limits_of(charts, excess, threshold, independent)
    # Gaussian noise passes this many deviations as seldom as a chart passes its limit.
    charts[LIMIT, SOURCES == PEAK] = np.maximum(records, model.span / REACH * math.sqrt(2 * threshold + 4))
    if size == floor:  # most readings are tied already, so the noise cannot stop
        charts[LIMIT, (SOURCES == SPREAD) & (TILTS < 0)] = np.inf
    if not modes.enter:
        charts[LIMIT, SOURCES == MODE] = np.inf
    return Fit(model, modes, knots, spacing, charts, excess, len(used)), state


@functools.lru_cache(maxsize=16)
def gaussian_fit(threshold: float, lone: bool) -> Fit:
    """The fit to a fixed sample of independent Gaussian noise, for when a known `sigma` is all there is."""
    rows = np.full((RECENT, N_COLUMNS), np.nan)
    rows[:, POSITION], rows[:, VALUE] = np.arange(RECENT), np.random.default_rng(0).standard_normal(RECENT)
    fit = fit_noise(rows, Season(), np.empty((0, 2), np.int64), 0, threshold, lone, None)[0]
    return replace(fit, n_readings=LASTING)


def first_state(level: float, modes: Modes) -> np.ndarray:
    state = np.zeros(kernel.N_STATE)
    state[kernel.LEVEL], state[kernel.WEIGHT] = level, _FIRST_WEIGHT
    state[kernel.CHANCE] = modes.enter / (modes.enter + modes.leave)
    return state


def _least_deviation(values: np.ndarray, seasonal: np.ndarray) -> float:
    """What rounding and the season's own error can hide. Tied values less a season would trace it exactly."""
    removed = float(np.ptp(seasonal)) / 4
    rounding = min(noise_scale(values), CLIP * removed) / 2 if removed and is_tied(values) else 0.0
    return max(JITTER * abs(float(median(values))), PRECISION * removed, rounding, 1e-300)


def _memory(residuals: np.ndarray, bounds: np.ndarray, size: float) -> tuple[Arma, float]:
    """The memory of residuals whose deviation is `size`, and the deviation of its innovations."""
    clipped = residuals.clip(-CLIP * size, CLIP * size) / size
    z = despiked(clipped)
    if not deviation(z) > 0.01:  # nearly all are tied, and the rest are bursts
        return Arma(), size
    memory = fit_arma(z - z.mean(), bounds)[0]
    if not any(memory[:3]):
        return memory, size
    shocks = memory.whiten(clipped[None] - z.mean())[0]
    # Ties, or a steady climb, are predicted exactly. The filter must still be free to follow the usual move.
    return memory, size * max(
        float(deviation(shocks)), math.sqrt(memory.variance) / 2, float(deviation(np.diff(z))) / 3
    )


def _spreads(residuals: np.ndarray, seasonal: np.ndarray) -> np.ndarray:
    """The noise's relative size at some values of the season, if it plainly varies with them."""
    length, flat = len(residuals) // _GROUPS, np.array([[0.0], [1.0]])
    if length < SETTLE or not np.ptp(seasonal):
        return flat
    groups = seasonal.argsort(kind="stable")[np.linspace(0, len(seasonal) - 1, _GROUPS * length).astype(int)]
    groups = groups.reshape(_GROUPS, length)
    sizes = deviation(residuals[groups])
    if not sizes.any():
        return flat
    sizes = np.maximum(sizes / sizes.max(), _QUIETEST)
    if length * _GROUPS * np.log(sizes).var() < EVIDENCE:
        return flat
    return np.array([seasonal[groups[:, length // 2]], sizes * math.sqrt(np.mean(sizes**-2.0))])
