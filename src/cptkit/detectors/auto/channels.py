"""What was asked of the default, checked, and each column's own observations."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.durations import as_duration, is_duration
from cptkit.detectors.auto.level.judge import Judge, LikelihoodJudge, fitted_judge
from cptkit.models.constants import LEAST_CYCLES, ODDS, PER_COLUMN
from cptkit.models.penalties import Penalty, default_penalty, penalty_value
from cptkit.models.scaling import Sigma, noise_scales, unit_times, varying
from cptkit.models.seasons.cycles import Cycle, Grid


@dataclass(frozen=True)
class Channel:
    """One series to explain: a column's own observations, or a combination of the columns.

    Attributes
    ----------
    x, unit : its values are x times `unit`, a power of two that keeps their squares in range
    rows : where its observations are among the sample's
    periods : the cycles that were asked for, or None to look for them
    odds : the log odds that a change in it needs
    """

    x: np.ndarray
    unit: float
    rows: np.ndarray
    times: np.ndarray
    grid: Grid
    covariates: np.ndarray | None
    periods: tuple[Cycle, ...] | None
    judge: Judge
    odds: float

    def at(self, chosen: np.ndarray) -> "Channel":
        """Only these of its observations."""
        return replace(
            self,
            x=self.x[chosen],
            rows=self.rows[chosen],
            times=self.times[chosen],
            grid=self.grid.at(chosen),
            covariates=None if self.covariates is None else self.covariates[chosen],
            periods=self.periods and tuple(each.at(chosen) for each in self.periods),
        )


def channels_of(
    data: Sample, period: Any, holiday: np.ndarray | None, penalty: float | None, sigma: Sigma | None
) -> dict[int, Channel]:
    """A channel for each column that varies, by the column's number. Holidays are left out like gaps."""
    grid, channels = Grid.of(data), {}
    moving = np.flatnonzero(varying(data.values))
    scales = None if sigma is None else noise_scales(data, sigma)
    if scales is not None and data.weights is not None:  # the noise is evened to that of the mean weight
        scales = scales / math.sqrt(data.weights.mean())
    odds = ODDS + (PER_COLUMN * math.log(max(len(moving), 1)) if penalty is None else 0.0)
    rows, times, periods = np.arange(data.n), unit_times(data), _cycles(period, grid)
    for column in moving.tolist():
        unit = 2.0 ** math.frexp(np.ptp(data.values[:, column]))[1]
        scale = None if scales is None else scales[column] / unit
        judge = fitted_judge() if penalty is None else LikelihoodJudge(penalty, scale)
        channel = Channel(
            data.values[:, column] / unit, unit, rows, times, grid, data.covariates, periods, judge, odds
        )
        absent = np.zeros(data.n, bool) if holiday is None else holiday
        absent = absent if data.missing is None else absent | data.missing[:, column]
        channel = channel.at(np.flatnonzero(~absent)) if absent.any() else channel
        if len(channel.x) > 1 and np.ptp(channel.x) > 0:
            channels[column] = channel
    return channels


def penalty_in_force(data: Sample, penalty: Penalty | None, sigma: Sigma | None) -> float | None:
    """The deviance that a change must save in one column, or None if the fitted judge decides."""
    if penalty is None and sigma is None:
        return None
    named = default_penalty("MBIC", data.n, 1) if penalty is None else penalty
    for_columns = 2 * math.log(data.values.shape[1]) if isinstance(named, str) else 0.0
    return penalty_value(named, data.n, 1) + for_columns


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
                f"the series is too short: period={each!r} needs {LEAST_CYCLES} cycles of "
                f"{cycle.period:g} steps, and it spans {grid.span:g}."
            )
        cycles.append(cycle)
    return tuple(sorted(cycles, key=lambda each: each.period))
