"""The monitor's course: learn a baseline, watch, judge what a chart finds, settle, and fit again.

Everything happens at a count of readings, so that the way in which they arrive changes nothing.
"""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cptkit.core.checks import LeastChange
from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration
from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.constants import ARCHIVE, GROWTH, LASTING, LOUDER, REACH, RECENT, SETTLE
from cptkit.detectors.sequential.auto.fitting import Fit, first_state, fit_noise, gaussian_fit
from cptkit.detectors.sequential.auto.history import (
    EXPECTED,
    N_COLUMNS,
    POSITION,
    TICK,
    USUAL,
    VALUE,
    WIDTH,
    History,
)
from cptkit.detectors.sequential.auto.limits import SOURCES
from cptkit.detectors.sequential.auto.progress import Progress, Suspicion
from cptkit.detectors.sequential.auto.regimes import ONE_MODE, level_of
from cptkit.detectors.sequential.auto.season import DAY, Period, learn_season
from cptkit.detectors.sequential.auto.verdict import Change, change_in, onset
from cptkit.detectors.sequential.watcher import LOOK_BACK, Alarm, Band, Baseline, Times
from cptkit.models.arma import Arma
from cptkit.models.constants import CLIP, VISIBLE
from cptkit.models.model import Model
from cptkit.models.noise import Noise
from cptkit.models.readings import settled

_PIECE = 2048
_LARGEST_RATIO = 1e12
_LEAST_SHIFT = 0.25  # in deviations: the most sensitive chart gains nothing from less


class Wanted(NamedTuple):
    """The changes that raise an alarm. `side` is 1, -1, or 0 for both."""

    side: int
    least: LeastChange
    duration: int


class Learner:
    """The default monitor in progress."""

    fault = ""

    def __init__(
        self, baseline: Baseline, settings: dict[str, Any], periods: tuple[Period, ...] | None, wanted: Wanted
    ) -> None:
        self.baseline, self._settings, self._periods, self._wanted = baseline, settings, periods, wanted
        self._mean, self._sigma = (
            None if each is None else each.item() for each in (baseline.mean, baseline.sigma)
        )
        self._threshold, self.now = settings["threshold"], Progress(baseline.size)
        self._durations = [each for each in periods or () if isinstance(each, str)]

    @property
    def settings(self) -> dict[str, Any]:
        """As resolved: `period` has the seasons that are in use."""
        periods = tuple(each if isinstance(each, str) else round(each, 3) for each in self.now.season.periods)
        return self._settings | {"period": periods or self._settings["period"]}

    @property
    def still_to_learn(self) -> int:
        return self.now.to_learn

    @property
    def unwatched(self) -> int:
        return self.now.unwatched

    @property
    def model(self) -> Model | None:
        fit, season = self.now.fit, self.now.season
        if fit is None:
            return None
        noise = Noise((Arma(*fit.filter[:3]),), np.array([fit.filter.reach / REACH]))
        cycles = season.clock.cycles(self.now.history.rows[-1:], season.periods)
        return Model.found("mean", False, tuple(each.period * season.clock.stride for each in cycles), noise)

    def band(self, positions: np.ndarray, _values: np.ndarray, _alarms: list[Alarm]) -> Band:
        """What was expected at each position, within three deviations. With two modes, it spans both."""
        rows, fit = self.now.history.rows[-LOOK_BACK:], self.now.fit
        centre, width = np.full((2, len(positions), 1), np.nan)
        rows = rows[np.isin(rows[:, POSITION], positions)]
        places = positions.searchsorted(rows[:, POSITION])
        centre[places, 0], width[places, 0] = rows[:, USUAL], rows[:, WIDTH] * (CLIP / REACH)
        return Band(centre - width, centre + width + (fit.modes.gap if fit else 0.0))

    def snapshot(self) -> dict[str, Any]:
        return self.now.described()

    def resume(self, snapshot: dict[str, Any]) -> None:
        self.now = Progress.from_description(snapshot)

    def alarms(self, rows: np.ndarray, clock: int, times: Times) -> list[Alarm]:
        """Feed (n, 1) rows from this position on. If that fails part of the way, nothing has changed."""
        if self._durations and not times.dated and clock + len(rows) > 0:
            raise ValueError(
                f"period={self._durations[0]!r} needs dates. Give the values a date index, or give period as "
                "a number of steps."
            )
        seen = np.flatnonzero(rows[:, 0] == rows[:, 0])
        table = np.full((len(seen), N_COLUMNS), np.nan)
        table[:, POSITION], table[:, VALUE] = clock + seen, rows[seen, 0]
        if times.ticks is not None:
            table[:, TICK] = times.ticks[seen]
        before, found = self.now, []
        self.now = now = copy.copy(before)
        now.history, now.dated = copy.copy(now.history), times.dated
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
            now.unwatched += int(np.count_nonzero(table[:, POSITION] >= 0))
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
                self._close_event()
        elif used and now.count >= now.fit_due and now.suspicion is None:
            self._refit()
        return last + 1

    def _patience(self) -> int:
        """The readings until the next decision."""
        now = self.now
        if now.suspicion is not None:
            return max(
                self._wanted.duration - (now.history.size - now.history.row_at(now.suspicion.position)), 1
            )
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
        steps = now.season.clock.steps(
            np.concatenate((now.history.rows[-1:] if now.count else rows[:1], rows))
        )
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
        rows[:, USUAL] = (
            rows[:, EXPECTED] if fit.modes.enter else rows[:, VALUE] - spreads * scores[:, kernel.DEVIATION]
        )
        rows[:, WIDTH] = spreads * fit.filter.span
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
        age = int(now.sums[1, chart]) + (source == kernel.PEAK and not fit.filter.lone)
        earliest = max(now.history.row_at(now.resumed), now.history.size - LOOK_BACK)
        rows = now.history.rows[max(now.history.size - 2 * age - SETTLE // 2, earliest) :]
        seasonal, start = now.season.at(rows), max(len(rows) - age, 0)
        before = float(rows[start, EXPECTED] - seasonal[start])
        level, latest = float(now.state[kernel.LEVEL]), rows[-1, VALUE] - seasonal[-1]
        if source == kernel.PEAK and abs(latest - before) < abs(latest - level) / 2:
            before = level  # it has crept there, and each reading was much as predicted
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
        """Raise the alarm, let the change pass, drop the suspicion, or wait for another reading."""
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
        if change.length < wanted.duration and change.over:
            self._forget(start, start + change.length, suspicion.before)
            return None
        if change.length < wanted.duration and not overdue:
            return None
        if overdue:  # a larger change may have come since, and the new level is about to take it in
            latest = level_of(residuals[-SETTLE // 2 :], fit.modes)
            if abs(latest - change.size * (change.kind == "mean")) > span:
                change = change._replace(kind="mean", size=latest)
        if change.kind == "mean":
            change = change._replace(size=change.size + now.drift)
        before = suspicion.before - now.drift if change.kind == "mean" else span / REACH
        least = float(wanted.least.at(np.float64(before)))
        # An early size is rough, and chosen for being large.
        doubt = 2 * change.error if least and not overdue else 0.0
        if self._matters(change, span / REACH) and abs(change.size) >= least + doubt:
            now.drift = 0.0
            self._open_event(suspicion.position, change.kind)
            time, cp = int(rows[-1, POSITION]) + 1, int(suspicion.position)
            return Alarm(time, cp, suspicion.statistic, self._threshold, change.size, change.kind)
        if overdue:
            if change.kind == "mean" and self._mean is None:
                now.drift = change.size if abs(change.size) < least else 0.0
            self._open_event(suspicion.position, change.kind)
            if now.to_learn:
                self._close_event()
        return None

    def _matters(self, change: Change, sigma: float) -> bool:
        """Whether it is a shift on a watched side, or noise that has grown much louder or stopped."""
        if change.kind == "mean":
            return change.size * self._wanted.side >= 0 and abs(change.size) > _LEAST_SHIFT * sigma
        return not self._wanted.side and not VISIBLE < 1 + change.size / sigma < LOUDER

    def _open_event(self, position: float, kind: str) -> None:
        now = self.now
        self._clear_charts()
        if self._mean is None:
            now.events = np.vstack((now.events, [position, position if kind == "var" else np.inf]))
            now.to_learn = SETTLE

    def _close_event(self) -> None:
        now = self.now
        known = np.minimum(now.events[:, 1], now.history.rows[-SETTLE // 2, POSITION])
        now.events, now.to_learn = np.column_stack((now.events[:, 0], known)), 0
        self._clear_charts()
        self._refit(after_event=True)

    def _clear_charts(self) -> None:
        now = self.now
        now.suspicion, now.sums = None, np.zeros_like(now.sums)
        now.resumed = now.history.rows[-1, POSITION] + 1

    def _forget(self, start: int, stop: int, level: float) -> None:
        """Make gaps of an excursion that was too brief to be a change, and go back to the level before it."""
        now = self.now
        now.history = History(np.delete(now.history.rows, np.s_[start:stop], axis=0), now.history.stride)
        now.suspicion, now.sums = None, np.zeros_like(now.sums)
        assert now.fit is not None
        if now.fit.filter.wanders or now.history.size > ARCHIVE + 2 * RECENT:
            self._refit()
            return
        # Another change may have begun meanwhile. The charts must see it before a fit takes it in.
        weight, now.state = now.state[kernel.WEIGHT], first_state(level, now.fit.modes)
        now.state[kernel.WEIGHT], now.fit_due = weight, max(now.fit_due, now.count + SETTLE)

    def _refit(self, after_event: bool = False) -> None:
        now = self.now
        days = max((as_duration("period", each).days for each in self._durations), default=7)
        now.history = now.history.trimmed(3 * days * DAY if now.dated and self._periods != () else 0.0)
        # Seasons take longer to fit than the noise, and a full archive has little more to teach.
        known = min(now.fitted_at, ARCHIVE * now.history.stride)
        growth = (1.0 if known < now.fitted_at else GROWTH) * (GROWTH if after_event else 1.0)
        if now.count - now.fitted_at >= max(int(growth * known), 1):
            self._refit_season()
        rows = now.history.rows[-RECENT:]
        fit, state = self._fitted(rows, after_event)
        if self._mean is not None:
            fit, state = replace(fit, filter=fit.filter._replace(follows=0.0, wanders=0.0)), now.state.copy()
            state[kernel.LEVEL] = self._mean
        now.fit, now.state = fit, state
        known = min(fit.n_readings, len(rows))
        now.fit_due = now.count + (RECENT if known == RECENT else max(int(GROWTH * known), SETTLE // 2))

    def _fitted(self, rows: np.ndarray, after_event: bool) -> tuple[Fit, np.ndarray]:
        """The fit to these rows, and the filter's state. A known sigma needs none while they say little."""
        now, lone = self.now, self._wanted.duration == 1
        if self._sigma is None or len(rows) >= LASTING:
            now.events = now.events[now.events[:, 1] > rows[0, POSITION]]
            events = rows[:, POSITION].searchsorted(now.events)
            steady = max(int(rows[:, POSITION].searchsorted(now.watched_from)), len(rows) - LASTING)
            fit, state = fit_noise(rows, now.season, events, steady, self._threshold, lone, now.fit)
            if self._sigma is None:
                return fit, state
            if fit.filter.span > VISIBLE * REACH * self._sigma:
                return fit.in_deviations_of(self._sigma), state
        state = now.state
        if len(rows) and (after_event or now.fit is None):
            latest = rows[-SETTLE // 2 :] if after_event else rows
            state = first_state(level_of(latest[:, VALUE] - now.season.at(latest), ONE_MODE), ONE_MODE)
        return gaussian_fit(self._threshold, lone).in_deviations_of(self._sigma), state

    def _refit_season(self) -> None:
        now = self.now
        if not now.hold:
            self._look_for_holds()
        former, history = now.season, now.history
        now.season = learn_season(history.archive, history.stride, now.dated, self._periods, former)
        now.fitted_at = now.count
        if len(now.season.periods) != len(former.periods):  # the evidence so far was against another model
            self._clear_charts()

    def _look_for_holds(self) -> None:
        """From now on, count a held reading once. A hold far longer than the others is a stuck stretch."""
        now = self.now
        rows = now.history.rows
        readings = settled(Sample(np.ascontiguousarray(rows[-RECENT:, VALUE, None]))).readings
        if readings is not None and readings.kinds == ("held",):
            fresh = np.flatnonzero(np.diff(rows[:, VALUE], prepend=np.nan))
            now.hold = int(len(rows) / len(fresh) * (4 + np.log(RECENT)))
            now.history, now.repeats = (
                History(rows[fresh], now.history.stride),
                len(rows) - 1 - int(fresh[-1]),
            )
