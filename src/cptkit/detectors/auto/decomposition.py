"""One channel as signal, seasons, effects and noise."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.channels import Channel
from cptkit.detectors.auto.level.search import level_changes
from cptkit.detectors.auto.signal import Signal, fit_level, noise_of, without_outliers
from cptkit.models.constants import (
    CLIP,
    PRECISION,
    SEASONAL_PENALTY,
    TAILS,
)
from cptkit.models.robust import is_tied
from cptkit.models.scaling import noise_scale
from cptkit.models.seasons.fitting import Seasons
from cptkit.models.signal import segment_bounds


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
        return effects_of(self.channel, self.coefficients)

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
        if all(map(np.array_equal, changes[:2], self.changes[:2], strict=True)):
            return self
        return _decomposition(self.channel, changes, self.aside, self.seasons, self.coefficients)

    def with_aside(self, segments: np.ndarray) -> "Decomposition":
        """The signal refitted with these of its segments set aside, and without their edges."""
        lengths = np.diff(segment_bounds(self.changes.places, len(self.aside)))
        aside = self.aside | segments.repeat(lengths)
        changes = self.changes.where(~(segments[1:] | segments[:-1]))
        return _decomposition(self.channel, changes, aside, self.seasons, self.coefficients)

    def with_seasons(self, seasons: Seasons) -> "Decomposition":
        return _decomposition(self.channel, self.changes, self.aside, seasons, self.coefficients)


def _decomposition(
    channel: Channel, changes: Changes, aside: np.ndarray, seasons: Seasons, coefficients: np.ndarray
) -> Decomposition:
    left = channel.x - seasons.values - effects_of(channel, coefficients)
    cleaned, outliers = without_outliers(left, aside)
    # A segment of nothing but outliers is what its changes mark.
    bounds = segment_bounds(changes.places, len(left))
    if (marked := np.logical_and.reduceat(outliers, bounds[:-1])).any():
        marked = marked.repeat(np.diff(bounds))
        cleaned, aside, outliers = np.where(marked, left, cleaned), aside & ~marked, outliers & ~marked
    signal = fit_level(cleaned, channel.times, changes)
    if aside.any():  # the values that stand in for them would pass for memory
        kept = np.flatnonzero(~aside)
        noise = noise_of((cleaned - signal.values)[kept], changes.within(kept).places)
        signal = signal._replace(noise=noise)
    return Decomposition(channel, changes, aside, outliers, signal, seasons, coefficients)


def decomposed(channel: Channel, seasons: Seasons, coefficients: np.ndarray) -> Decomposition:
    """The changes in what these seasons and effects leave."""
    left = channel.x - seasons.values - effects_of(channel, coefficients)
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


def effects_of(channel: Channel, coefficients: np.ndarray) -> np.ndarray | float:
    if channel.covariates is None:
        return 0.0
    return np.einsum("ij,j->i", channel.covariates - channel.covariates.mean(axis=0), coefficients)


def change_penalty(n: int) -> float:
    """What a change adds to a description: log n for its size, and twice that for its place."""
    return 3 * math.log(n)


def description_length(fit: Decomposition, floor: float = 0.0) -> float:
    """The deviance under heavy-tailed innovations, plus the penalties for its parts."""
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
    return deviance + penalties + SEASONAL_PENALTY * fit.seasons.n_parameters
