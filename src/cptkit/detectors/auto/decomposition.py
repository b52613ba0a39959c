"""One channel's changes in level and slope, with the seasons and covariates that describe it best."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.channels import Channel
from cptkit.detectors.auto.level import level_changes
from cptkit.detectors.auto.signal import Signal, fit_level, without_outliers
from cptkit.models.constants import (
    CLIP,
    EVIDENCE,
    LEAST_CYCLES,
    MOST_FOUND_SEASONS,
    PRECISION,
    SHORTEST_REGIME,
    TAILS,
    VISIBLE,
)
from cptkit.models.robust import is_tied
from cptkit.models.scaling import noise_scale
from cptkit.models.seasons.cycles import Cycle
from cptkit.models.seasons.fitting import Seasons, confirmed, discovered, fit_seasons
from cptkit.models.seasons.profiles import Profile, fit_profile
from cptkit.models.signal import line_through, segment_bounds


@dataclass(frozen=True)
class Decomposition:
    """A channel as signal + seasons + the covariates' effects + noise.

    Attributes
    ----------
    changes : those of the signal, among the channel's own observations
    aside : the observations in passing excursions
    outliers : those and the lone spikes. The signal is fitted without them
    coefficients : one for each covariate
    """

    channel: Channel
    changes: Changes
    aside: np.ndarray
    outliers: np.ndarray
    signal: Signal
    seasons: Seasons
    coefficients: np.ndarray

    @property
    def effects(self) -> np.ndarray | float:
        return _effects(self.channel, self.coefficients)

    @property
    def adjusted(self) -> np.ndarray:
        """The values without seasons or effects."""
        return self.channel.x - self.seasons.values - self.effects

    @property
    def residuals(self) -> np.ndarray:
        return self.adjusted - self.signal.values

    @property
    def found(self) -> Changes:
        """Its changes among the sample's rows."""
        return self.changes.among(self.channel.rows)

    def with_changes(self, shared: Changes) -> "Decomposition":
        """The signal refitted to these changes among the sample's rows. What they mark is no outlier."""
        changes = shared.of_signal.within(self.channel.rows)
        if all(map(np.array_equal, changes[:2], self.changes[:2])):
            return self
        return _decomposition(self.channel, changes, self.aside, self.seasons, self.coefficients)

    def with_seasons(self, seasons: Seasons) -> "Decomposition":
        return _decomposition(self.channel, self.changes, self.aside, seasons, self.coefficients)


def _decomposition(
    channel: Channel, changes: Changes, aside: np.ndarray, seasons: Seasons, coefficients: np.ndarray
) -> Decomposition:
    left = channel.x - seasons.values - _effects(channel, coefficients)
    cleaned, outliers = without_outliers(left, aside)
    # A segment of nothing but outliers is what its changes mark.
    bounds = segment_bounds(changes.places, len(left))
    if (marked := np.logical_and.reduceat(outliers, bounds[:-1])).any():
        marked = marked.repeat(np.diff(bounds))
        cleaned, aside, outliers = np.where(marked, left, cleaned), aside & ~marked, outliers & ~marked
    signal = fit_level(cleaned, channel.times, changes)
    return Decomposition(channel, changes, aside, outliers, signal, seasons, coefficients)


def decompose(channel: Channel) -> Decomposition:
    """The decomposition that describes the channel most briefly."""
    if channel.covariates is None:
        return _with_seasons(channel, np.empty(0))
    # A change that the covariates lack misleads a regression on levels, and their own noise one on moves.
    both = np.column_stack((channel.covariates, channel.x))
    starts = (_regression(each) for each in (both - both.mean(axis=0), np.diff(both, axis=0)))
    fit = min((_with_seasons(channel, each) for each in starts), key=_description_length)
    both[:, -1] -= fit.seasons.values
    left = [each - fit_level(each, channel.times, fit.changes, fit.signal.form).values for each in both.T]
    return _with_seasons(channel, _regression(fit.signal.noise.whiten(np.array(left)).T[~fit.outliers]))


def _with_seasons(channel: Channel, coefficients: np.ndarray) -> Decomposition:
    """The calendar's seasons come first. Any other must describe the channel more briefly than changes do."""
    x = channel.x - _effects(channel, coefficients)

    def settled(cycles: tuple[Cycle, ...], signal: np.ndarray) -> Decomposition:
        """Seasons given a guess at the signal, changes given those, and both again if the seasons move."""
        cycles = tuple(sorted(cycles, key=lambda each: each.period))
        first = _given(channel, fit_seasons(x, signal, cycles), coefficients)
        if not cycles:
            return first
        again = fit_seasons(x, first.signal.values, cycles)
        moved = np.mean((again.values - first.seasons.values) ** 2) > VISIBLE**2 * first.signal.noise.variance
        return _given(channel, again, coefficients) if moved else first

    line = line_through(x, channel.times)
    if channel.periods is not None:
        return settled(channel.periods, line)
    calendar = channel.grid.calendar_cycles()
    fit = settled(confirmed(x - line, calendar), line)
    if len(fit.changes.places):  # large changes can hide a season
        others = [each for each in calendar if all(each is not known for known in fit.seasons.cycles)]
        if hidden := confirmed(fit.residuals, others):
            fit = settled(fit.seasons.cycles + hidden, fit.signal.values)
    for _ in range(MOST_FOUND_SEASONS):
        before, left = fit, fit.adjusted
        guesses = [line_through(left, channel.times)] + [fit.signal.values] * bool(len(fit.changes.places))
        for guess in guesses:
            profile = discovered(left - guess, channel.grid, fit.seasons.cycles)
            if profile is None or (channel.grid.dates is None and _is_run_of_changes(fit, profile)):
                continue
            trial = settled((*fit.seasons.cycles, profile.cycle), guess)
            floor = 2 * PRECISION * trial.seasons.values.std()
            if _description_length(trial, floor) < _description_length(fit, floor):
                fit = trial
                break
        if fit is before:
            break
    return fit


def _given(channel: Channel, seasons: Seasons, coefficients: np.ndarray) -> Decomposition:
    """The changes in what these seasons and effects leave."""
    left = channel.x - seasons.values - _effects(channel, coefficients)
    changes, aside = level_changes(dithered(left, channel.x), channel.times, channel.judge, channel.odds)
    return _decomposition(channel, changes, aside, seasons, coefficients)


def dithered(left: np.ndarray, x: np.ndarray) -> np.ndarray:
    """What is left of x, dithered so that it claims no more precision than x and the part taken out have.

    Otherwise tied values less a season would trace that season exactly, and pass for a signal without noise.
    """
    if not (removed := float(np.std(x - left))):
        return left
    rounding = min(noise_scale(x), CLIP * removed) / 2 if is_tied(x) else 0.0
    return left + max(PRECISION * removed, rounding) * np.random.default_rng(0).standard_normal(len(x))


def _effects(channel: Channel, coefficients: np.ndarray) -> np.ndarray | float:
    if channel.covariates is None:
        return 0.0
    return np.einsum("ij,j->i", channel.covariates - channel.covariates.mean(axis=0), coefficients)


def _regression(table: np.ndarray) -> np.ndarray:
    """The least-squares coefficients of the last column on the others."""
    units = np.abs(table[:, :-1]).max(axis=0)
    units[units == 0] = 1.0
    return np.linalg.lstsq(table[:, :-1] / units, table[:, -1], rcond=1e-9)[0] / units


def _is_run_of_changes(fit: Decomposition, season: Profile) -> bool:
    """Whether the fit's steps already are this season: two levels in turn, or a stair, in long pieces."""
    places, signal = fit.changes.places, fit.signal.values
    lengths, rises = np.diff(places, prepend=0, append=len(signal)), signal[places] > signal[places - 1]
    if not len(places):
        return False
    if max(np.mean(lengths < SHORTEST_REGIME - 1), np.mean(fit.changes.kinds == "slope")) > 1 / 3:
        return False
    turning = np.count_nonzero(rises[1:] != rises[:-1]) / max(len(places) - 1, 1)
    # On a slope, a stair of more than a few steps is a saw.
    stair = turning < 1 / 3 and (fit.signal.form == "levels" or len(places) <= 2 * LEAST_CYCLES)
    pieces_a_cycle = round(len(lengths) / np.ptp(season.cycle.turns))
    if pieces_a_cycle > 2 or not (turning > 2 / 3 or stair or len(places) < 3):
        return False
    left = fit_profile(fit.residuals * ~fit.aside, season.cycle)
    return left.evidence < EVIDENCE or left.values.var() < VISIBLE * season.values.var()


def change_penalty(n: int) -> float:
    """What a change adds to a description: log n for its size, and twice that for its place."""
    return 3 * math.log(n)


def _description_length(fit: Decomposition, floor: float = 0.0) -> float:
    """The deviance under heavy-tailed innovations, plus penalties for its parts: 3 a seasonal parameter."""
    n, noise = len(fit.aside), fit.signal.noise
    squares = noise.whiten(fit.residuals[None])[0] ** 2 + max(floor**2, 1e-24 * fit.channel.x.var())
    variance = squares.mean()
    if is_tied(fit.channel.x):  # a t distribution would collapse onto the ties
        deviance = n * math.log(variance)
    else:
        for _ in range(6):
            variance = np.mean((TAILS + 1) * squares / (TAILS + squares / variance))
        deviance = n * math.log(variance) + (TAILS + 1) * np.log1p(squares / (TAILS * variance)).sum()
    parts = (fit.signal.form != "levels") + np.count_nonzero(noise[:3]) + len(fit.seasons.cycles)
    penalties = change_penalty(n) * len(fit.changes.places) + math.log(n) * parts
    return deviance + penalties + 3 * fit.seasons.n_parameters
