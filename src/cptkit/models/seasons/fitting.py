"""All the seasons of one column, given a guess at its signal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cptkit.models.arma import fit_arma
from cptkit.models.constants import EVIDENCE, LEAST_CYCLES, VISIBLE
from cptkit.models.seasons.cycles import Cycle, Grid
from cptkit.models.seasons.periods import likeliest_period
from cptkit.models.seasons.profiles import Profile, curve_at, fit_profile, running_level


class Seasons(NamedTuple):
    """The cycles, shortest first, the sum of their seasons at each observation, and the numbers that took."""

    cycles: tuple[Cycle, ...]
    values: np.ndarray
    n_parameters: int


def confirmed(residuals: np.ndarray, grid: Grid, known: tuple[Cycle, ...] = ()) -> tuple[Cycle, ...]:
    """Those of the calendar's cycles whose seasons are there, besides those `known`."""
    found: tuple[Cycle, ...] = ()
    for cycle in grid.calendar_cycles():
        if (
            cycle.name in [each.name for each in known]
            or not (profile := fit_profile(residuals, cycle)).is_clear
        ):
            continue
        # A few years are also nearly a whole number of some short cycle, such as one of four weeks.
        if cycle.name == "year":
            rival = discovered(residuals, grid, known + found)
            if (
                rival
                and LEAST_CYCLES * rival.cycle.period < cycle.period
                and rival.evidence > profile.evidence
            ):
                profile = fit_profile(residuals := residuals - rival.values, cycle)
        if profile.is_clear and profile.values.var() > VISIBLE**2 * residuals.var():
            found += (cycle,)
        residuals = residuals - profile.values  # even if faint, or a longer cycle would claim it
    return found


def discovered(
    residuals: np.ndarray,
    grid: Grid,
    known: tuple[Cycle, ...],
    unless: Callable[[float], bool] = lambda period: False,
) -> Profile | None:
    """The season of the likeliest period besides those `known`, if it is clear and visible."""
    period = likeliest_period(residuals, grid.steps)
    # A season that varies from cycle to cycle leaves lines beside its own, and they are no new period.
    if period is None or any(each.holds(grid.cycle(period)) for each in known) or unless(period):
        return None
    profile = sharpened(residuals, grid, period)
    clear = profile.evidence > EVIDENCE + 2 * math.log(len(residuals))
    return profile if clear and profile.values.var() > VISIBLE * residuals.var() else None


def fit_seasons(x: np.ndarray, signal: np.ndarray, cycles: tuple[Cycle, ...]) -> Seasons:
    """Each season in turn. Its size may follow the level under it, as c + d * level."""
    residuals, count = x - signal, 0
    groups: list[tuple[Cycle, np.ndarray]] = []  # a day within a week is one season, with one size
    for cycle in cycles:
        profile = fit_profile(residuals, cycle)
        residuals, count, values = residuals - profile.values, count + profile.n_parameters, profile.values
        if groups and cycle.holds(groups[-1][0]):
            values = values + groups.pop()[1]
        groups.append((cycle, values))
    total = np.zeros(len(x))
    for cycle, values in reversed(groups):
        level = signal + total + running_level(residuals, cycle)
        if (size := _growth(residuals, values, level - level.mean())) is not None:
            residuals = residuals + values * (1 - size)
            more = fit_profile(residuals * size / np.mean(size * size), cycle)
            values, count = (values + more.values * (more.evidence > 0)) * size, count + 1
            residuals = residuals - more.values * (more.evidence > 0) * size
        total += values
    return Seasons(cycles, total, count)


def _growth(residuals: np.ndarray, season: np.ndarray, level: np.ndarray) -> np.ndarray | None:
    """The season's size at each observation relative to its mean, if the level plainly explains it."""
    slope, evidence = _regression(residuals, season * level)
    return np.maximum(1 + slope * level, 0.0) if evidence > EVIDENCE else None


def _regression(residuals: np.ndarray, regressor: np.ndarray) -> tuple[float, float]:
    """The coefficient of one regressor under the residuals' noise, and the deviance that it saves."""
    n, centred = len(residuals), residuals - residuals.mean()
    noise = fit_arma(centred / (centred.std() or 1.0), np.array([0, n]))[0]
    y, u = noise.whiten(np.array([centred, regressor]))
    uu, uy, yy = (float(np.einsum("i,i", a, b)) for a, b in ((u, u), (u, y), (y, y)))
    if uu * yy <= 0:
        return 0.0, 0.0
    return uy / uu, -n * math.log(max(1 - uy * uy / (uu * yy), 1e-300))


def sharpened(x: np.ndarray, grid: Grid, period: float) -> Profile:
    """The profile at the best period near this one, by Gauss-Newton, or at a whole number as good."""
    middle, reach = grid.steps - grid.steps.mean(), 0.3 / grid.span
    near = abs(1 / round(period) - 1 / period) < reach
    profile = fit_profile(x, grid.cycle(round(period) if near else period))
    if profile.repeats > 1 and profile.cycle.period >= 2 * profile.repeats:
        return sharpened(x, grid, period / profile.repeats)
    for _ in range(4):
        if profile.evidence < EVIDENCE:
            break
        cycle = profile.cycle
        change, evidence = _regression(x - profile.values, _derivative(profile) * middle)
        period = 1 / (1 / cycle.period + min(max(change, -reach), reach))
        # The nearest whole number is as good if going there would lose little of what the step saves.
        if evidence * (period - round(period)) ** 2 <= EVIDENCE * (period - cycle.period) ** 2:
            period = round(period)
        if period == cycle.period or evidence < 1 or not 2 <= period <= grid.span / (LEAST_CYCLES - 0.2):
            break
        better = fit_profile(x, grid.cycle(period))
        if better.evidence < profile.evidence and np.var(x - better.values) > np.var(x - profile.values):
            break
        profile = better
    return profile


def _derivative(profile: Profile) -> np.ndarray:
    """The season's slope at each observation, in turns."""
    cycle = profile.cycle
    shift, orders = 0.5 / min(cycle.period, cycle.bins), np.arange(len(profile.amplitudes))
    # A central difference over one step, harmonic by harmonic.
    return curve_at(
        profile.amplitudes * 1j * np.sin(2 * np.pi * orders * shift) / shift, cycle.bins, cycle.turns
    )
