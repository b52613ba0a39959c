"""A stream's seasons, in a form that can be carried forward in time."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration
from cptkit.detectors.sequential.auto.constants import SETTLE
from cptkit.detectors.sequential.auto.history import POSITION, TICK, VALUE
from cptkit.detectors.sequential.auto.steps import deviation, levels_between, plain_steps
from cptkit.models.constants import EVIDENCE, LEAST_CYCLES, MOST_FOUND_SEASONS
from cptkit.models.readings_kernel import JITTER
from cptkit.models.seasons.cycles import Cycle, Grid
from cptkit.models.seasons.fitting import confirmed, discovered
from cptkit.models.seasons.profiles import Profile, fit_profile
from cptkit.models.signal import line_through

type Period = float | str
"""A number of steps, or a duration as text."""

DAY = 86_400.0
_DURATIONS = {"day": "1D", "week": "7D", "month": "1M", "year": "1Y"}
_FINER = 4
_SPARSEST = 8
_UNREPEATED = 0.25  # the best of many lags explains up to half of any noise that lingers
# Times that mostly fail to rise are only labels.
_MOSTLY = 0.9


@dataclass(frozen=True)
class Clock:
    """How rows are placed in time: by their ticks if `step` is positive, and else by their positions.

    `position` and `tick` are those of one reading, from which a missing tick is worked out. `even` rounds to
    whole steps.
    """

    origin: float = 0.0
    step: float = 0.0
    position: float = 0.0
    tick: float = 0.0
    stride: int = 1
    even: bool = True
    dated: bool = False

    @classmethod
    def of(cls, rows: np.ndarray, stride: int, dated: bool) -> tuple["Clock", np.ndarray]:
        """The clock of these rows, and those of them whose times rise."""
        known = rows[~np.isnan(rows[:, TICK])]
        rising = known[_rises(known[:, TICK])]
        if len(rising) < max(_MOSTLY * len(known), 3):
            return cls(origin=rows[0, POSITION], stride=stride), rows
        unit, positions, ticks = DAY if dated else 1.0, rising[:, POSITION], rising[:, TICK]
        calendar: Any = SimpleNamespace(local=_dates(ticks[:1])) if dated else None
        sample = Sample(rising, clock=(ticks - ticks[0]) / unit, calendar=calendar)
        grid = Grid.of(sample)
        # Gaps take up positions, so a step is a position's worth of time.
        pace = float(np.median(np.diff(positions))) / stride
        step, even = (ticks[-1] - ticks[0]) / grid.steps[-1] / pace, not (grid.steps % 1).any()
        origin = ticks[0] - (positions[0] - rows[0, POSITION]) * step / stride
        clock = cls(origin, step, positions[-1], ticks[-1], stride, even and stride == 1, dated)
        return clock, rows[_rises(clock.steps(rows))]

    def ticks(self, rows: np.ndarray) -> np.ndarray:
        implied = self.tick + (rows[:, POSITION] - self.position) * (self.step / self.stride)
        return np.where(np.isnan(rows[:, TICK]), implied, rows[:, TICK])

    def steps(self, rows: np.ndarray) -> np.ndarray:
        if not self.step:
            return (rows[:, POSITION] - self.origin) / self.stride
        steps = (self.ticks(rows) - self.origin) / self.step
        return np.rint(steps) if self.even else steps

    def cycles(self, rows: np.ndarray, periods: tuple[Period, ...]) -> list[Cycle]:
        grid = self.grid(rows)
        # The calendar's turns count from the first date, which must be the same for any rows.
        if grid.dates is not None:
            dates = np.append(_dates(np.array([self.origin])), grid.dates)
            grid = Grid(np.append(0.0, grid.steps), dates, grid.days)
        return [_cycle(grid, period, self.stride).at(slice(-len(rows), None)) for period in periods]

    def grid(self, rows: np.ndarray) -> Grid:
        if not self.dated:
            return Grid(self.steps(rows))
        return Grid(self.steps(rows), _dates(self.ticks(rows)), self.step / DAY)


@dataclass(frozen=True)
class Season:
    """Each period's values at evenly spaced phases.

    `n_parameters` were fitted to `n_readings`.
    """

    clock: Clock = Clock()
    periods: tuple[Period, ...] = ()
    tables: tuple[np.ndarray, ...] = ()
    n_parameters: int = 0
    n_readings: int = 1

    def at(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows))
        if self.periods:
            for cycle, table in zip(self.clock.cycles(rows, self.periods), self.tables, strict=True):
                place = cycle.turns % 1 * len(table)
                below = place.astype(np.int64)
                low, high = table[below % len(table)], table[(below + 1) % len(table)]
                total += low + (place - below) * (high - low)
        return total

    @property
    def optimism(self) -> float:
        """The variance of new residuals over that of the fitted ones: Akaike's final prediction error."""
        share = min(self.n_parameters / self.n_readings, 0.6)
        return (1 + share) / (1 - share)


def learn_season(
    archive: np.ndarray, stride: int, dated: bool, asked: tuple[Period, ...] | None, former: Season
) -> Season:
    """The seasons that were `asked` for and have come round twice, or else those that the readings show."""
    clock, rows = Clock.of(archive, stride, dated)
    x = rows[:, VALUE] - rows[-1, VALUE]
    best = Season(clock)
    if former.clock == Clock() and clock.dated:  # only at first: a later lull must not end the watch
        for period in asked or ():
            if _cycle(clock.grid(rows), period, 1).period < 2:
                raise ValueError(f"period={period!r} is shorter than two steps of this stream.")
    if asked == () or len(x) < SETTLE or np.ptp(x) <= JITTER * np.abs(rows[:, VALUE]).max():
        return best
    # A step hides a season, but the edges of an on-off season are steps too. So both guesses are tried.
    left = x - former.at(rows)
    steps = plain_steps(left)
    rivals = [_season_in(x - levels_between(left, steps), rows, clock, asked)]
    if len(steps):
        rivals.append(_season_in(x, rows, clock, asked))
    # A few cycles of long plateaus make no clear line in the spectrum.
    by_calendar = any(isinstance(period, str) for each in rivals for period in each.periods)
    if asked is None and len(steps) > LEAST_CYCLES + 1 and not by_calendar:
        lag = _likeliest_lag(_without_wild_values(x), clock.steps(rows), 2 * SETTLE, math.inf)
        if lag:
            rivals.append(_season_in(x, rows, clock, (float(lag * stride),)))
    if not any(each.periods for each in rivals):
        return best
    if asked is None and len(steps):
        rivals.append(best)
    best = rivals[0] if len(rivals) == 1 else min(rivals, key=lambda each: _description(x, rows, each))
    return _renewed(x, rows, best)


def _renewed(x: np.ndarray, rows: np.ndarray, season: Season) -> Season:
    """The season of the latest quarter, or of its latest quarter, if the profile has plainly changed."""
    x, rows = x[-(len(x) // 4) :], rows[-(len(x) // 4) :]
    cycles = season.clock.cycles(rows, season.periods)
    if len(x) < 2 * SETTLE or min((np.ptp(each.turns) for each in cycles), default=0) <= LEAST_CYCLES + 1:
        return season
    left = x - season.at(rows)
    newer = _season_in(x - levels_between(left, plain_steps(left)), rows, season.clock, season.periods)
    if _description(x, rows, newer) < _description(x, rows, season) - len(x) * math.log(
        2
    ):  # half the variance
        season = newer
    return _renewed(x, rows, season)


def _season_in(x: np.ndarray, rows: np.ndarray, clock: Clock, asked: tuple[Period, ...] | None) -> Season:
    grid, x = clock.grid(rows), _without_wild_values(x)
    unit = float(np.abs(x).max()) or 1.0
    left = x / unit - line_through(x / unit, grid.steps)
    if asked is None:
        cycles = confirmed(left, grid)
        periods: list[Period] = [_DURATIONS[str(cycle.name)] for cycle in cycles]
    else:
        usable = [each for each in asked if clock.dated or not isinstance(each, str)]
        lengths = {each: _cycle(grid, each, clock.stride).period for each in usable}
        periods = [each for each in usable if 2 <= lengths[each] <= (grid.span + 1) / LEAST_CYCLES]
        periods.sort(key=lengths.__getitem__)
    profiles: list[Profile] = []
    for cycle in clock.cycles(rows, tuple(periods)):
        profiles.append(fit_profile(left, cycle))
        left = left - profiles[-1].values
    for _ in range(MOST_FOUND_SEASONS if asked is None else 0):
        if (profile := discovered(left, grid, tuple(each.cycle for each in profiles))) is None:
            break
        profile = _with_sharp_edges(left, grid, profile)
        periods.append(profile.cycle.period * clock.stride)
        profiles.append(profile)
        left = left - profile.values
    tables = tuple(unit * _table(each) for each in profiles)
    return Season(clock, tuple(periods), tables, sum(each.n_parameters for each in profiles), len(x))


def _with_sharp_edges(x: np.ndarray, grid: Grid, profile: Profile) -> Profile:
    """The profile at a nearby whole period, if that fits better. Few cycles leave it in doubt."""
    period = profile.cycle.period
    doubt = period * period / grid.span / 2
    if doubt < 1 or (lag := _likeliest_lag(x, grid.steps, period - doubt, period + doubt)) in (0, period):
        return profile
    return max(profile, fit_profile(x, grid.cycle(lag)), key=lambda each: each.evidence)


def _likeliest_lag(x: np.ndarray, steps: np.ndarray, least: float, most: float) -> int:
    """The whole lag, up to half the span, at which the variogram is lowest. 0 if x repeats at none."""
    slots = np.rint(steps - steps[0]).astype(np.int64)
    lags = np.arange(math.ceil(least), int(min(most, (slots[-1] + 1) / LEAST_CYCLES)) + 1)
    if not len(lags) or slots[-1] > _SPARSEST * len(x):
        return 0
    z, size = (x - x.mean()) / (np.ptp(x) or 1.0), 2 << int(slots[-1]).bit_length()
    seen, once, twice = (np.fft.rfft(np.bincount(slots, z**power), size) for power in range(3))
    squares = np.fft.irfft(2 * (twice * seen.conj()).real - 2 * np.abs(once) ** 2)[lags]
    pairs = np.fft.irfft(np.abs(seen) ** 2)[lags]
    variogram = np.where(pairs > len(x) / 8, squares / np.maximum(2 * pairs, 1), np.inf)
    return int(lags[variogram.argmin()]) if variogram.min() < _UNREPEATED * z.var() else 0


def _without_wild_values(x: np.ndarray) -> np.ndarray:
    """x within the range of all but its two highest and two lowest values, which cannot be a season."""
    return x.clip(*np.partition(x, [2, len(x) - 3])[[2, -3]])


def _description(x: np.ndarray, rows: np.ndarray, season: Season) -> float:
    """The deviance of what this season and the plain steps leave, with a penalty for each step."""
    left, n = x - season.at(rows), len(x)
    steps = plain_steps(left)
    left = left - levels_between(left, steps)
    size = float(deviation(left)) + 1e-3 * float(np.abs(x).mean())
    variance = np.mean(np.minimum((left / size) ** 2, EVIDENCE)) * math.sqrt(season.optimism) + 1e-2
    return n * (math.log(variance) + 2 * math.log(size)) + EVIDENCE * math.log(n) * len(steps)


def _table(profile: Profile) -> np.ndarray:
    count = _FINER * profile.cycle.bins
    return np.interp(np.arange(count) / count, profile.cycle.turns % 1, profile.values, period=1)


def _cycle(grid: Grid, period: Period, stride: int) -> Cycle:
    return (
        grid.lasting(as_duration("period", period))
        if isinstance(period, str)
        else grid.cycle(period / stride)
    )


def _dates(ticks: np.ndarray) -> np.ndarray:
    return np.rint(ticks * 1e6).astype(np.int64).view("M8[us]")


def _rises(times: np.ndarray) -> np.ndarray:
    """Which times are later than all before them."""
    return times > np.append(-np.inf, np.maximum.accumulate(times))[:-1]
