"""What was asked of the default, checked, and each column's own observations."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration, is_duration
from cptkit.detectors.auto.judge import Judge, LikelihoodJudge, fitted_judge
from cptkit.models.constants import LEAST_CYCLES, ODDS
from cptkit.models.penalties import Penalty, default_penalty, penalty_value
from cptkit.models.scaling import Sigma, noise_scales, unit_times, varying
from cptkit.models.seasons.cycles import Cycle, Grid


@dataclass(frozen=True)
class Track:
    """One series to explain: a column's own observations, or a combination of the columns.

    Attributes
    ----------
    rows : where its observations are among the sample's
    periods : the cycles that were asked for, or None to look for them
    odds : the log odds that a change in it needs
    """

    x: np.ndarray
    rows: np.ndarray
    times: np.ndarray
    grid: Grid
    covariates: np.ndarray | None
    periods: tuple[Cycle, ...] | None
    judge: Judge
    odds: float

    def at(self, chosen: np.ndarray) -> "Track":
        """Only these of its observations."""
        return replace(
            self,
            x=self.x[chosen],
            rows=self.rows[chosen],
            times=self.times[chosen],
            grid=self.grid.at(chosen),
            covariates=None if self.covariates is None else self.covariates[chosen],
            periods=self.periods and tuple(each._replace(turns=each.turns[chosen]) for each in self.periods),
        )


def tracks_of(
    data: Sample, period: Any, holiday: np.ndarray | None, penalty: float | None, sigma: Sigma | None
) -> dict[int, Track]:
    """A track for each column that varies, by the column's number. Holidays are left out like gaps."""
    grid, tracks = Grid.of(data), {}
    moving = np.flatnonzero(varying(data.values))
    scales = None if sigma is None else noise_scales(data, sigma)
    # Every column is another chance of a false alarm.
    odds = ODDS + (1.5 * math.log(max(len(moving), 1)) if penalty is None else 0.0)
    whole = Track(
        data.values[:, 0],
        np.arange(data.n),
        unit_times(data),
        grid,
        data.covariates,
        _cycles(period, grid),
        fitted_judge(),
        odds,
    )
    for column in moving.tolist():
        track = replace(whole, x=np.ascontiguousarray(data.values[:, column]))
        if penalty is not None:
            track = replace(track, judge=LikelihoodJudge(penalty, None if scales is None else scales[column]))
        absent = [
            each
            for each in (holiday, None if data.missing is None else data.missing[:, column])
            if each is not None
        ]
        track = track.at(np.flatnonzero(~np.any(absent, axis=0))) if np.any(absent) else track
        if len(track.x) > 1 and np.ptp(track.x) > 0:
            tracks[column] = track
    return tracks


def penalty_in_force(data: Sample, penalty: Penalty | None, sigma: Sigma | None) -> float | None:
    """The deviance that a change must save in one column, or None if the fitted judge decides."""
    if penalty is None and sigma is None:
        return None
    named = default_penalty("MBIC", data.n, 1) if penalty is None else penalty
    return penalty_value(named, data.n, 1) + (
        2 * math.log(data.values.shape[1]) if isinstance(named, str) else 0.0
    )


def holiday_rows(data: Sample, holidays: Any) -> np.ndarray | None:
    """Which rows fall on one of these dates."""
    if holidays is None:
        return None
    if data.dates is None:
        raise ValueError("holidays needs dates: give the series a date index, or pass index=.")
    rows = np.isin(data.dates.astype("datetime64[D]"), np.array(holidays, "datetime64[D]"))
    if rows.mean() > 0.5:
        raise ValueError(
            f"holidays covers {rows.sum():,} of {data.n:,} observations. It must leave most of them."
        )
    return rows


def _cycles(period: Any, grid: Grid) -> tuple[Cycle, ...] | None:
    """None to look for seasons, or else the cycles that `period` names: none for 0."""
    if period is None:
        return None
    cycles = []
    for each in period if checks.is_sequence(period) else [period]:
        if is_duration(each) or isinstance(each, str):
            duration = as_duration("period", each)
            if grid.dates is None:
                raise ValueError(
                    f"period={each!r} needs dates. Give the series a date index, or a number of steps."
                )
            cycle = grid.lasting(duration)
        elif each is False or checks.number("period", each, 0) in (0, 1):
            continue
        else:
            cycle = grid.cycle(each)
        if cycle.period < 2:
            raise ValueError(f"period must be at least 2 steps, or 0 for no season, not {each!r}.")
        if grid.span < LEAST_CYCLES * cycle.period - 1:
            raise ValueError(
                f"the series is too short: period={each!r} needs {LEAST_CYCLES} cycles of {cycle.period:g} steps, "
                f"and it spans {grid.span:g}."
            )
        cycles.append(cycle)
    return tuple(sorted(cycles, key=lambda each: each.period))
