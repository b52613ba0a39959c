"""One track's story: its changes in level and slope, with whatever seasons and covariates describe it best."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.level import level_changes
from cptkit.detectors.auto.plan import Track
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
class Story:
    """A track as signal + seasons + the covariates' effects + noise.

    Attributes
    ----------
    changes : those of the signal, among the track's own observations
    aside : the observations in passing excursions
    outliers : those and the lone spikes. The signal is fitted without them
    coefficients : one for each covariate
    """

    track: Track
    changes: Changes
    aside: np.ndarray
    outliers: np.ndarray
    signal: Signal
    seasons: Seasons
    coefficients: np.ndarray

    @property
    def effects(self) -> np.ndarray | float:
        return _effects(self.track, self.coefficients)

    @property
    def adjusted(self) -> np.ndarray:
        """The values without seasons or effects."""
        return self.track.x - self.seasons.values - self.effects

    @property
    def residuals(self) -> np.ndarray:
        return self.adjusted - self.signal.values

    @property
    def found(self) -> Changes:
        """Its changes among the sample's rows."""
        return self.changes.among(self.track.rows)

    def with_changes(self, shared: Changes) -> "Story":
        """The signal refitted to these changes among the sample's rows. What they mark is no longer an outlier."""
        changes = shared.of_signal.within(self.track.rows)
        if all(map(np.array_equal, changes[:2], self.changes[:2])):
            return self
        return _story(self.track, changes, self.aside, self.seasons, self.coefficients)

    def with_seasons(self, seasons: Seasons) -> "Story":
        return _story(self.track, self.changes, self.aside, seasons, self.coefficients)


def _story(
    track: Track, changes: Changes, aside: np.ndarray, seasons: Seasons, coefficients: np.ndarray
) -> Story:
    left = track.x - seasons.values - _effects(track, coefficients)
    cleaned, outliers = without_outliers(left, aside)
    # A segment of nothing but outliers is what its changes mark.
    bounds = segment_bounds(changes.places, len(left))
    if (marked := np.logical_and.reduceat(outliers, bounds[:-1])).any():
        marked = marked.repeat(np.diff(bounds))
        cleaned, aside, outliers = np.where(marked, left, cleaned), aside & ~marked, outliers & ~marked
    return Story(
        track, changes, aside, outliers, fit_level(cleaned, track.times, changes), seasons, coefficients
    )


def tell(track: Track) -> Story:
    """The story that describes the track most briefly."""
    if track.covariates is None:
        return _with_seasons(track, np.empty(0))
    # A change that the covariates lack misleads a regression on levels, and their own noise one on moves.
    both = np.column_stack((track.covariates, track.x))
    starts = (_regression(each) for each in (both - both.mean(axis=0), np.diff(both, axis=0)))
    story = min((_with_seasons(track, each) for each in starts), key=_description_length)
    both[:, -1] -= story.seasons.values
    left = [each - fit_level(each, track.times, story.changes, story.signal.form).values for each in both.T]
    return _with_seasons(track, _regression(story.signal.noise.whiten(np.array(left)).T[~story.outliers]))


def _with_seasons(track: Track, coefficients: np.ndarray) -> Story:
    """The calendar's seasons come first. Any other must describe the track more briefly than changes do."""
    x = track.x - _effects(track, coefficients)

    def settled(cycles: tuple[Cycle, ...], signal: np.ndarray) -> Story:
        """Seasons given a guess at the signal, changes given those, and both again if the seasons then move."""
        cycles = tuple(sorted(cycles, key=lambda each: each.period))
        first = _given(track, fit_seasons(x, signal, cycles), coefficients)
        if not cycles:
            return first
        again = fit_seasons(x, first.signal.values, cycles)
        moved = np.mean((again.values - first.seasons.values) ** 2) > VISIBLE**2 * first.signal.noise.variance
        return _given(track, again, coefficients) if moved else first

    line = line_through(x, track.times)
    if track.periods is not None:
        return settled(track.periods, line)
    calendar = track.grid.calendar_cycles()
    story = settled(confirmed(x - line, calendar), line)
    if len(story.changes.places):  # large changes can hide a season
        others = [each for each in calendar if all(each is not known for known in story.seasons.cycles)]
        if hidden := confirmed(story.residuals, others):
            story = settled(story.seasons.cycles + hidden, story.signal.values)
    for _ in range(MOST_FOUND_SEASONS):
        before, left = story, story.adjusted
        for guess in [line_through(left, track.times), story.signal.values][
            : 1 + bool(len(story.changes.places))
        ]:
            profile = discovered(left - guess, track.grid, story.seasons.cycles)
            if profile is None or (track.grid.dates is None and _is_run_of_changes(story, profile)):
                continue
            trial = settled((*story.seasons.cycles, profile.cycle), guess)
            floor = 2 * PRECISION * trial.seasons.values.std()
            if _description_length(trial, floor) < _description_length(story, floor):
                story = trial
                break
        if story is before:
            break
    return story


def _given(track: Track, seasons: Seasons, coefficients: np.ndarray) -> Story:
    """The changes in what these seasons and effects leave."""
    left = track.x - seasons.values - _effects(track, coefficients)
    changes, aside = level_changes(blurred(left, track.x), track.times, track.judge, track.odds)
    return _story(track, changes, aside, seasons, coefficients)


def blurred(left: np.ndarray, x: np.ndarray) -> np.ndarray:
    """What is left of x, dithered so that it claims no more precision than x and the part taken out have.

    Otherwise tied values less a season would trace that season exactly, and pass for a signal without noise.
    """
    if not (removed := float(np.std(x - left))):
        return left
    rounding = min(noise_scale(x), CLIP * removed) / 2 if is_tied(x) else 0.0
    return left + max(PRECISION * removed, rounding) * np.random.default_rng(0).standard_normal(len(x))


def _effects(track: Track, coefficients: np.ndarray) -> np.ndarray | float:
    if track.covariates is None:
        return 0.0
    return np.einsum("ij,j->i", track.covariates - track.covariates.mean(axis=0), coefficients)


def _regression(table: np.ndarray) -> np.ndarray:
    """The least-squares coefficients of the last column on the others."""
    units = np.abs(table[:, :-1]).max(axis=0)
    units[units == 0] = 1.0
    return np.linalg.lstsq(table[:, :-1] / units, table[:, -1], rcond=1e-9)[0] / units


def _is_run_of_changes(story: Story, season: Profile) -> bool:
    """Whether the story's steps already are this season: two levels in turn, or a stair, in long pieces."""
    places, signal = story.changes.places, story.signal.values
    lengths, rises = np.diff(places, prepend=0, append=len(signal)), signal[places] > signal[places - 1]
    if (
        not len(places)
        or np.mean(lengths < SHORTEST_REGIME - 1) > 1 / 3
        or np.mean(story.changes.kinds == "slope") > 1 / 3
    ):
        return False
    turning = np.count_nonzero(rises[1:] != rises[:-1]) / max(len(places) - 1, 1)
    # On a slope, a stair of more than a few steps is a saw.
    stair = turning < 1 / 3 and (story.signal.form == "levels" or len(places) <= 2 * LEAST_CYCLES)
    if (
        not (turning > 2 / 3 or stair or len(places) < 3)
        or round(len(lengths) / np.ptp(season.cycle.turns)) > 2
    ):
        return False
    left = fit_profile(story.residuals * ~story.aside, season.cycle)
    return left.evidence < EVIDENCE or left.values.var() < VISIBLE * season.values.var()


def change_penalty(n: int) -> float:
    """What a change adds to a description: log n for its size, and twice that for its place."""
    return 3 * math.log(n)


def _description_length(story: Story, floor: float = 0.0) -> float:
    """The deviance under heavy-tailed innovations, plus the penalties for its parts: 3 for a season's parameter."""
    n, noise = len(story.aside), story.signal.noise
    squares = noise.whiten(story.residuals[None])[0] ** 2 + max(floor**2, 1e-24 * story.track.x.var())
    variance = squares.mean()
    if is_tied(story.track.x):  # a t distribution would collapse onto the ties
        deviance = n * math.log(variance)
    else:
        for _ in range(6):
            variance = np.mean((TAILS + 1) * squares / (TAILS + squares / variance))
        deviance = n * math.log(variance) + (TAILS + 1) * np.log1p(squares / (TAILS * variance)).sum()
    parts = (story.signal.form != "levels") + np.count_nonzero(noise[:3]) + len(story.seasons.cycles)
    return (
        deviance
        + change_penalty(n) * len(story.changes.places)
        + math.log(n) * parts
        + 3 * story.seasons.n_parameters
    )
