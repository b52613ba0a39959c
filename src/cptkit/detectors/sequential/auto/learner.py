"""The monitor's course: learn a baseline, watch, judge what a chart finds, settle, and fit again.

Everything happens at a count of readings, so that the way in which they arrive changes nothing.
"""

import copy
import functools
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cptkit.core.checks import LeastChange
from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration
from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.constants import ARCHIVE, GROWTH, LASTING, REACH, RECENT, SETTLE
from cptkit.detectors.sequential.auto.fitting import Fit, first_state, fit_noise
from cptkit.detectors.sequential.auto.history import EXPECTED, N_COLUMNS, POSITION, TICK, VALUE, WIDTH, History
from cptkit.detectors.sequential.auto.limits import N_CHARTS, SOURCES
from cptkit.detectors.sequential.auto.regimes import ONE_MODE, level_of
from cptkit.detectors.sequential.auto.season import DAY, Period, Season, learn_season
from cptkit.detectors.sequential.auto.verdict import change_in, onset
from cptkit.detectors.sequential.watcher import LOOK_BACK, Alarm, Baseline
from cptkit.models.readings import settled

_PIECE = 2048
_LARGEST_RATIO = 1e12


class Wanted(NamedTuple):
    """The changes that raise an alarm. `side` is 1, -1, or 0 for both."""

    side: int
    least: LeastChange
    duration: int


class Suspicion(NamedTuple):
    """A chart has passed its limit. The change began at `position`, from the level `before`."""

    position: float
    head: int
    before: float
    statistic: float
    in_spread: bool


@dataclass
class Progress:
    """All that a monitor has learned. Its arrays are replaced and never changed, but for the history's.

    Attributes
    ----------
    count : the readings so far
    to_learn : those still to come in the baseline, or before watching starts again
    fitted_at, fit_due : the counts at which the seasons were last fitted, and the noise next will be
    events : (events, 2), the position at which each change began, and that from which its level is known
    watched_from : the position of the first reading after the baseline, and `resumed` that after an event
    hold : if readings are held, the most repeats that are no new reading. `repeats` counts the present run
    drift : the sum of the changes that were too small to report
    """

    to_learn: int
    history: History = field(default_factory=History)
    season: Season = field(default_factory=Season)
    fit: Fit | None = None
    state: np.ndarray = field(default_factory=lambda: first_state(0.0, ONE_MODE))
    sums: np.ndarray = field(default_factory=lambda: np.zeros((2, N_CHARTS)))
    events: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    suspicion: Suspicion | None = None
    count: int = 0
    fitted_at: int = 0
    fit_due: int = 0
    unwatched: int = 0
    watched_from: float = -np.inf
    resumed: float = -np.inf
    hold: int = 0
    repeats: int = 0
    drift: float = 0.0
    dated: bool = False


class Learner:
    """The default monitor in progress."""

    def __init__(
        self, baseline: Baseline, settings: dict[str, Any], periods: tuple[Period, ...] | None, wanted: Wanted
    ) -> None:
        self.baseline, self._settings, self._periods, self._wanted = baseline, settings, periods, wanted
        self._mean, self._sigma = (None if each is None else each.item() for each in (baseline.mean, baseline.sigma))
        self._threshold, self.now = settings["threshold"], Progress(baseline.size)

    @property
    def settings(self) -> dict[str, Any]:
        """As resolved: `period` has the seasons that are in use."""
        periods = tuple(each if isinstance(each, str) else round(each, 3) for each in self.now.season.periods)
        return self._settings | {"period": periods or self._settings["period"]}

    @property
    def still_to_learn(self) -> int:
        return self.now.to_learn

    def alarms(self, rows: np.ndarray, clock: int, ticks: np.ndarray | None, dated: bool) -> list[Alarm]:
        """Feed (n, 1) rows from this position on. If that fails part of the way, nothing has changed."""
        seen = np.flatnonzero(rows[:, 0] == rows[:, 0])
        table = np.full((len(seen), N_COLUMNS), np.nan)
        table[:, POSITION], table[:, VALUE] = clock + seen, rows[seen, 0]
        if ticks is not None:
            table[:, TICK] = ticks[seen]
        before, found = self.now, []
        self.now = now = copy.copy(before)
        now.history, now.dated = copy.copy(now.history), dated
        try:
            while len(table):
                table = table[self._take(table[:_PIECE]) :]
                if now.suspicion is not None and (alarm := self._judge(now.suspicion)):
                    found.append(alarm)
        except BaseException:
            self.now = before
            raise
        return found

    def _take(self, table: np.ndarray) -> int:
        """Take rows up to the next moment at which there is something to decide, and say how many."""
        now = self.now
        if now.fit is None and now.to_learn:
            table = table[: now.to_learn]
            now.history.add(table)
            now.count, now.to_learn = now.count + len(table), now.to_learn - len(table)
            if not now.to_learn:
                now.watched_from = now.resumed = table[-1, POSITION] + 1
                self._refit()
            return len(table)
        if now.fit is None:
            self._refit()
        repeats = self._repeats(table)
        fresh = np.flatnonzero((repeats == 0) | (repeats > now.hold))[: self._patience()]
        used = self._score(table[fresh]) if len(fresh) else 0
        last = int(fresh[used - 1]) if used else len(table) - 1
        now.repeats, now.count = int(repeats[last]), now.count + used
        if now.to_learn and used:
            now.to_learn, now.unwatched = now.to_learn - used, now.unwatched + used
            if not now.to_learn:
                self._close_event(now.history.size - SETTLE // 2)
        elif used and now.count >= now.fit_due and now.suspicion is None:
            self._refit()
        return last + 1

    def _patience(self) -> int:
        """The readings until the next decision."""
        now = self.now
        if now.suspicion is not None:
            return max(self._wanted.duration - (now.history.size - now.history.row_at(now.suspicion.position)), 1)
        return now.to_learn or max(now.fit_due - now.count, 1)

    def _repeats(self, table: np.ndarray) -> np.ndarray:
        """How many times in a row each value has been repeated, in a stream that holds its readings."""
        if not self.now.hold:
            return np.zeros(len(table), np.int64)
        places = np.arange(len(table))
        moved = np.diff(table[:, VALUE], prepend=self.now.history.rows[-1, VALUE]) != 0
        return places - np.maximum.accumulate(np.where(moved, places, -1 - self.now.repeats))

    def _score(self, rows: np.ndarray) -> int:
        """Filter and chart the rows, up to the first at which a chart passes its limit."""
        now, fit = self.now, self.now.fit
        assert fit is not None
        seasonal = now.season.at(rows)
        x, spreads = rows[:, VALUE] - seasonal, fit.spread_at(seasonal)
        steps = now.season.clock.steps(np.concatenate((now.history.rows[-1:] if now.count else rows[:1], rows)))
        lags = (steps[1:] - steps[:-1]) / fit.spacing
        scores, state, passed = np.empty((len(rows), kernel.N_SCORES)), now.state.copy(), 0
        kernel.track(x, spreads, lags, fit.filter, fit.modes, state, scores)
        if now.suspicion is None and not now.to_learn:
            now.sums = now.sums.copy()
            passed = kernel.watch(scores, fit.charts, now.sums[0], now.sums[1])
        if 0 < passed < len(rows):
            state = now.state.copy()
            kernel.track(x[:passed], spreads, lags, fit.filter, fit.modes, state, scores)
        rows[:, EXPECTED] = seasonal + scores[:, kernel.CENTRE]
        rows[:, WIDTH] = spreads * (fit.filter.reach if fit.filter.wanders else fit.filter.span)
        now.state = state
        now.history.add(rows[: passed or None])
        if passed:
            now.suspicion = self._suspect(fit)
        return passed or len(rows)

    def _suspect(self, fit: Fit) -> Suspicion:
        now = self.now
        with np.errstate(over="ignore"):
            ratios = np.minimum(now.sums[0] / fit.charts[kernel.LIMIT], _LARGEST_RATIO)
        chart = int(ratios.argmax())
        source = SOURCES[chart]
        age = int(now.sums[1, chart]) + (source == kernel.EXTREME and not fit.filter.lone)
        earliest = max(now.history.row_at(now.resumed), now.history.size - LOOK_BACK)
        rows = now.history.rows[max(now.history.size - 2 * age - SETTLE // 2, earliest) :]
        seasonal, start = now.season.at(rows), max(len(rows) - age, 0)
        before = float(rows[start, EXPECTED] - seasonal[start])
        if source != kernel.SPREAD and not fit.modes.enter:
            start = onset((rows[:, VALUE] - seasonal - before) / fit.spread_at(seasonal), self._span)
        statistic = float(ratios[chart]) * self._threshold
        return Suspicion(rows[start, POSITION], len(rows) - start, before, statistic, source == kernel.SPREAD)

    @property
    def _span(self) -> float:
        assert self.now.fit is not None
        model = self.now.fit.filter
        return model.reach if model.wanders else model.span

    def _judge(self, suspicion: Suspicion) -> Alarm | None:
        """Raise the alarm, drop the suspicion, or wait for another reading."""
        now, wanted, fit = self.now, self._wanted, self.now.fit
        assert fit is not None
        start = now.history.row_at(suspicion.position)
        rows = now.history.rows[start:]
        if len(rows) < wanted.duration:
            return None
        seasonal = now.season.at(rows)
        residuals = rows[:, VALUE] - seasonal - suspicion.before
        span = self._span * float(fit.spread_at(seasonal).mean())
        change = change_in(residuals, suspicion.head, span, fit.modes, suspicion.in_spread)
        overdue = len(rows) >= max(suspicion.head, wanted.duration) + SETTLE
        if change.length < wanted.duration and (change.over or not overdue):
            if change.over:
                self._forget(start, start + change.length)
            return None

        size, before = change.size, suspicion.before - now.drift
        if change.kind == "mean":
            if overdue:  # a larger change may have come since
                size = level_of(residuals[-SETTLE // 2 :], fit.modes)
            size += now.drift
        least = float(wanted.least.at(np.float64(before if change.kind == "mean" else span / REACH)))
        margin = (size * wanted.side if wanted.side else abs(size)) - least
        if change.kind == "var" and wanted.side:
            margin = -np.inf
        if margin >= (2 * change.error if least and not overdue else 0.0):
            now.suspicion, now.drift = None, 0.0
            self._open_event(suspicion.position)
            time, position = int(rows[-1, POSITION]) + 1, int(suspicion.position)
            return Alarm(time, position, suspicion.statistic, self._threshold, size, change.kind)
        if overdue:
            if change.kind == "mean" and self._mean is None:
                now.drift = size if abs(size) < least else 0.0
            now.suspicion = None
            self._open_event(suspicion.position)
            if now.to_learn:
                now.to_learn = 0
                self._close_event(now.history.size - SETTLE // 2)
        return None

    def _open_event(self, position: float) -> None:
        now = self.now
        now.sums, now.resumed = np.zeros_like(now.sums), now.history.rows[-1, POSITION] + 1
        if self._mean is None:
            now.events, now.to_learn = np.vstack((now.events, [position, position])), SETTLE

    def _close_event(self, row: int) -> None:
        now = self.now
        now.events = np.vstack((now.events[:-1], [now.events[-1, 0], now.history.rows[row, POSITION]]))
        now.resumed = now.history.rows[-1, POSITION] + 1
        self._refit(after_event=True)

    def _forget(self, start: int, stop: int) -> None:
        """Make gaps of an excursion that was too brief to be a change."""
        now = self.now
        now.history = History(np.delete(now.history.rows, np.s_[start:stop], axis=0), now.history.stride)
        now.suspicion, now.sums = None, np.zeros_like(now.sums)
        self._refit()

    def _refit(self, after_event: bool = False) -> None:
        now = self.now
        # Seasons take longer to fit than the noise, and a full archive has little more to teach.
        known = min(now.fitted_at, ARCHIVE * now.history.stride)
        growth = GROWTH**2 if after_event else 1.0 if known < now.fitted_at else GROWTH
        if now.count > now.fitted_at + int(growth * known) - 1 and now.count:
            self._refit_season()
        rows = now.history.rows[-RECENT:]
        if self._sigma is not None and len(rows) < LASTING:
            now.fit, state = _gaussian(self._threshold, self._wanted.duration == 1), now.state
            if self._mean is None and (after_event or now.count == self.baseline.size):
                latest = rows[-SETTLE // 2 :] if after_event else rows
                state = first_state(level_of(latest[:, VALUE] - now.season.at(latest), ONE_MODE), ONE_MODE)
        else:
            now.events = now.events[now.events[:, 1] > rows[0, POSITION]]
            events = rows[:, POSITION].searchsorted(now.events)
            steady = max(int(rows[:, POSITION].searchsorted(now.watched_from)), len(rows) - LASTING)
            lone = self._wanted.duration == 1
            now.fit, state = fit_noise(rows, now.season, events, steady, self._threshold, lone)
        if self._sigma is not None:
            now.fit = now.fit.in_deviations_of(self._sigma)
        if self._mean is not None:
            now.fit = replace(now.fit, filter=now.fit.filter._replace(follows=0.0, wanders=0.0))
            state = now.state.copy()
            state[kernel.LEVEL] = self._mean
        now.state = state
        now.fit_due = now.count + max(int(GROWTH * min(now.fit.n_readings, len(rows))), SETTLE // 2)
        if now.fit.n_readings == RECENT:
            now.fit_due = now.count + RECENT // 2

    def _refit_season(self) -> None:
        now = self.now
        if not now.hold:
            self._look_for_holds()
        durations = [as_duration("period", each).days for each in self._periods or () if isinstance(each, str)]
        now.history = now.history.trimmed(3 * DAY * max(durations, default=7) if now.dated else 0.0)
        former, history = now.season, now.history
        now.season = learn_season(history.archive, history.stride, now.dated, self._periods, former)
        now.fitted_at = now.count
        if len(now.season.periods) != len(former.periods):  # the evidence so far was against another model
            now.sums, now.resumed = np.zeros_like(now.sums), history.rows[-1, POSITION] + 1

    def _look_for_holds(self) -> None:
        """From now on, count a held reading once. A hold far longer than the others is a stuck stretch."""
        now = self.now
        rows = now.history.rows
        readings = settled(Sample(np.ascontiguousarray(rows[-RECENT:, VALUE, None]))).readings
        if readings is not None and readings.kinds == ("held",):
            fresh = np.flatnonzero(np.diff(rows[:, VALUE], prepend=np.nan))
            now.hold = int(len(rows) / len(fresh) * (4 + np.log(RECENT)))
            now.history, now.repeats = History(rows[fresh], now.history.stride), len(rows) - 1 - int(fresh[-1])


@functools.lru_cache(maxsize=16)
def _gaussian(threshold: float, lone: bool) -> Fit:
    """The fit to independent Gaussian noise, which stands in while a known `sigma` is all there is."""
    rows = np.full((RECENT, N_COLUMNS), np.nan)
    rows[:, POSITION], rows[:, VALUE] = np.arange(RECENT), np.random.default_rng(0).standard_normal(RECENT)
    return replace(fit_noise(rows, Season(), np.empty((0, 2), np.int64), 0, threshold, lone)[0], n_readings=LASTING)
