"""A fit's model on arrays: which of its changes stand above the noise, and the evidence in any window."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from cptkit.inference import profiles
from cptkit.inference.profiles import Profile
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.kinds import Kind, kind_of
from cptkit.models.model import Model
from cptkit.models.noise import (
    Noise,
    estimate_noise,
    has_two_modes,
    innovations,
    local_variance,
    mostly_wanders,
    tail_freedom,
    unevenness,
)
from cptkit.models.robust import clipped_to_signal
from cptkit.models.signal import fit_signal, segment_bounds, segment_means
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE

_ARMA_LAGS, _PATTERN_LAGS = 3, 12
_LONGEST_SPIKE = 2
_MOST_ROUNDS = 3
# Changes must beat a drift by this times log(1 + their number). A few are easily fitted to any drift, and
# many vouch for each other. `python -m benchmarks.doubts` measures both kinds of mistake.
_DOUBT = 8.0
_SCAN_ROWS = {"broken line": ON_LINE + BEND, "lines": ON_LINE + BREAK}


@dataclass(frozen=True)
class Fitted:
    """A model with its data and its changes.

    Attributes
    ----------
    observed : (n, columns), all of which vary unless none does
    steps : the times in the units of the model's periods
    covariates : the regressors, if their coefficients are what changes
    kinds : what changes at each of the `changepoints`
    found : the memory that the method itself found in each column's noise, if any
    missing : the cells that only stand in for a gap, or None
    """

    model: Model
    observed: np.ndarray
    times: np.ndarray
    steps: np.ndarray
    covariates: np.ndarray | None
    changepoints: np.ndarray
    change_in: str
    kinds: np.ndarray
    found: tuple[Arma, ...] = ()
    missing: np.ndarray | None = None

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The data less any season."""
        return self.observed - self.model.season

    @functools.cached_property
    def has_signal(self) -> bool:
        """Whether some changes are in a signal. Otherwise they are in the distribution of the values."""
        kinds = {self.change_in, *self.kinds.tolist()}
        in_signal = self.model.chosen or any(kind_of(each).in_signal for each in kinds)
        return in_signal and self.model.family == "gaussian"

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """Values with the model's own origin and units taken out, where the family allows that."""
        return (values - self.values[0]) / self.units if self.model.family == "gaussian" else values

    @functools.cached_property
    def units(self) -> np.ndarray:
        return _ranges(self.values)

    def design(self, start: int, end: int) -> np.ndarray | None:
        """The regressors of one window, a constant and the covariates, if there are any."""
        if self.covariates is None:
            return None
        centred = self.covariates[start:end] - self.covariates[start]
        return np.hstack((np.ones((end - start, 1)), centred / _ranges(centred)))

    def bounds(self, kept: np.ndarray) -> np.ndarray:
        """The segments' bounds with only the changes whose numbers are in `kept`."""
        return segment_bounds(self.changepoints[kept], len(self.observed))

    def signal(self, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The least-squares signal with only those changes."""
        return self.model.fit(values, self.times, self.changepoints[kept], self.design(0, len(values)))

    def spikes(self) -> np.ndarray:
        """The first change of each pair that only cuts out an outlier or two from between longer segments."""
        bounds = segment_bounds(self.changepoints, len(self.values))
        lengths = np.diff(bounds)
        short = (lengths[1:-1] <= _LONGEST_SPIKE) & (np.minimum(lengths[:-2], lengths[2:]) > _LONGEST_SPIKE)
        if not (self.has_signal and short.any()) or (self.values[1:] == self.values[:-1]).mean() > 0.8:
            return self.changepoints[:0]
        jumps = np.diff(segment_means(self.values, bounds), axis=0) / self.units
        return np.flatnonzero(short & ((jumps[:-1] * jumps[1:]).sum(axis=1) < 0))

    def n_parameters(self, n_changes: int) -> int:
        """How many numbers a signal has fitted to one column, the changes' places included."""
        each = 1 + (self.model.sloped if self.covariates is None else self.covariates.shape[1])
        return (n_changes + 1) * each + n_changes


@dataclass(frozen=True)
class Evidence:
    """A fit with its noise estimated about some of its changes, the `significant` ones.

    Attributes
    ----------
    values : the fit's values, in the units of `noise`
    clipped : the same with outliers drawn in
    squares : each row's squared innovation, averaged over the columns
    two_modes : whether the noise has a second mode, which can hide a step that each mode shows plainly
    """

    fitted: Fitted
    significant: np.ndarray
    values: np.ndarray
    clipped: np.ndarray
    noise: Noise | None = None
    squares: np.ndarray | None = None
    two_modes: bool = False

    def windows(self) -> np.ndarray:
        """(changes, 2): from the significant change before each change to the one after it."""
        changepoints, bounds = self.fitted.changepoints, self.fitted.bounds(self.significant)
        before = np.searchsorted(bounds, changepoints) - 1
        return np.column_stack((bounds[before], bounds[np.searchsorted(bounds, changepoints, "right")]))

    def profile(self, change_in: str, start: int, split: int, end: int) -> Profile:
        """The evidence for one change in rows start to end. `split` is a guess at its place."""
        model, kind = self.fitted.model, kind_of(change_in)
        if model.family != "gaussian":
            return profiles.family_profile(self.values[start:end], split - start, model.family)
        # A method that chose "meanvar" saw a step, which the spread of a short segment would blur.
        stepped = kind.in_signal or (model.chosen and "level" in kind.parameters)
        if not stepped or self.noise is None or self.squares is None:
            return self._noise_profile(change_in, start, split - start, end)
        profile = self._signal_profile(kind, self.noise, start, end)
        if self.is_local(change_in, start, split, end):  # so it is the noise near each place that counts
            shocks = self.noise.whiten(self.clipped[start:end] - self.clipped[start])
            profile = profile._replace(gains=profile.gains / local_variance(shocks)[1:])
        else:
            profile = profile.over(unevenness(self.squares[start:end], split - start))
        if not kind.in_signal:
            profile = _clearer(profile, self._noise_profile(change_in, start, split - start, end))
        if self.two_modes:
            bands = profiles.band_features(self.values[start:end])
            profile = _clearer(profile, profiles.feature_profile(bands, split - start))
        return profile

    def _signal_profile(self, kind: Kind, noise: Noise, start: int, end: int) -> Profile:
        fitted = self.fitted
        if (design := fitted.design(start, end)) is not None:
            return profiles.regression_profile(self.clipped[start:end], design, noise)
        # A piece of a broken line runs from the knot before it, which is no place for this change.
        knot = int(start > 0 and fitted.model.shape == "broken line")
        rows = slice(start - knot, end)
        change = _SCAN_ROWS.get(kind.signal, ON_LINE if fitted.model.sloped else ON_LEVEL)
        missing = None if fitted.missing is None else fitted.missing[rows]
        profile = profiles.signal_profile(self.clipped[rows], fitted.times[rows], noise, change, missing)
        return profile._replace(gains=profile.gains[knot:])

    def is_local(self, change_in: str, start: int, split: int, end: int) -> bool:
        """Whether it is a step, in noise that drifts so much that only the rows near it bear on it."""
        if self.noise is None or "level" not in kind_of(change_in).parameters:
            return False
        return self.noise.is_local(split - start, end - start, self.fitted.model.sloped)

    def _noise_profile(self, change_in: str, start: int, split: int, end: int) -> Profile:
        """For a change in anything but the signal. `split` counts from `start`."""
        fitted, kind, values = self.fitted, kind_of(change_in), self.values[start:end]
        model = fitted.model
        if kind.patterned and isinstance(model.season, np.ndarray):
            values = values + model.season[start:end] / fitted.units
        if model.sloped:
            values = values - fit_signal(values, fitted.times[start:end], fitted.changepoints[:0], "lines")
        match change_in:
            case "season" if model.periods:
                waves = profiles.harmonics(fitted.steps[start:end], model.periods)
                return profiles.pattern_profile(values, split, 1, waves)
            case _ if kind.patterned:
                return profiles.pattern_profile(values, split, min(_PATTERN_LAGS, 1 + len(values) // 40))
            case "autocorrelation" if model.chosen:  # its innovations' variance may change with it
                return profiles.pattern_profile(values, split, 1)
            case "var" if model.chosen and self.noise is not None:
                shocks = innovations(values - values.mean(axis=0), self.noise.memory)
                return profiles.spread_profile(shocks, split, False)
            case "var" | "meanvar":
                return profiles.spread_profile(values, split, "level" in kind.parameters)
            case "autocorrelation" | "arma":
                return profiles.autoregression_profile(
                    values, split, _ARMA_LAGS if change_in == "arma" else 1
                )
            case "correlation":
                return profiles.feature_profile(profiles.correlation_features(values), split)
        return profiles.feature_profile(profiles.distribution_features(values), split)

    @property
    def is_plain(self) -> bool:
        """Whether the noise looks independent, and none of the changes is only an outlier."""
        dependent = self.noise is not None and self.noise.rho > 3 / math.sqrt(len(self.values))
        whole = len(self.significant) == len(self.fitted.changepoints)
        return not dependent and not self.fitted.model.periods and (self.clipped is self.values or whole)

    def on(self, values: np.ndarray) -> "Evidence":
        """The same noise model, to judge other values in the same units."""
        return replace(self, values=values, clipped=values)


def _clearer(usual: Profile, other: Profile) -> Profile:
    """The usual profile, unless the other has twice its evidence. No regression is then a rival to that."""
    if other.gains.max() - other.n_parameters > 2 * usual.gains.max():
        return other._replace(misfit=-math.inf)
    return usual


def weigh_changes(fitted: Fitted) -> Evidence:
    """The evidence about the changes that stand above the noise."""
    values = fitted.scaled(fitted.values)
    # One edge of a spike stays, in case the level changes there too.
    candidates = np.delete(np.arange(len(fitted.changepoints)), fitted.spikes() + 1)
    evidence = _eliminated(fitted, values, candidates, fitted.found)
    if fitted.has_signal and fitted.covariates is None and values.shape[1] == 1:
        return _against_drift(evidence)
    return evidence


def _eliminated(fitted: Fitted, values: np.ndarray, kept: np.ndarray, memory: tuple[Arma, ...]) -> Evidence:
    """Give the weakest changes back to the noise, and estimate it again, until the rest all stand.

    A method that takes dependent noise for changes hides that dependence from its own residuals.
    """
    while True:
        evidence = _evidence(fitted, values, kept, memory)
        margins = _gains(evidence) - 2 * math.log(len(values))
        if not (margins < 0).any():
            return evidence
        kept = kept[~_weakest(margins)]


def _gains(evidence: Evidence) -> np.ndarray:
    """What each significant change saves between its neighbours, less what its parameters save by chance."""
    fitted, kept = evidence.fitted, evidence.significant
    bounds, gains = fitted.bounds(kept).tolist(), np.empty(len(kept))
    for i, kind in enumerate(fitted.kinds[kept].tolist()):
        start, split, end = bounds[i : i + 3]
        profile = evidence.profile(kind, start, split, end)
        gains[i] = profile.gains[split - start - 1] - profile.n_parameters
    return gains


def _against_drift(evidence: Evidence) -> Evidence:
    """Changes can each stand between their neighbours, and yet together be no more than a slow drift.

    So a rival starts from the other end, with ARMA noise and no change, and admits those that stand above
    that noise. The Schwarz criterion chooses between the two.
    """
    fitted, standing = evidence.fitted, evidence.significant
    kept = standing[:0]
    memory, criterion = _schwarz(evidence, kept)
    for _ in range(_MOST_ROUNDS):
        rival = _eliminated(fitted, evidence.values, standing, (memory,))
        if np.array_equal(rival.significant, kept):
            break
        kept = rival.significant
        memory, criterion = _schwarz(evidence, kept)
    doubt = _DOUBT * math.log1p(len(standing) - len(kept))
    return rival if criterion <= _schwarz(evidence, standing)[1] + doubt else evidence


def _schwarz(evidence: Evidence, kept: np.ndarray) -> tuple[Arma, float]:
    """The memory of one column's noise with only these changes, and the criterion of them and it together."""
    fitted, x, count = evidence.fitted, evidence.clipped, len(kept)
    assert evidence.noise is not None
    residuals = (x - fitted.signal(x, kept))[:, 0] / evidence.noise.scales[0]
    memory, criterion = fit_arma(residuals, fitted.bounds(kept))
    # There are about n^k / k! ways to place k changes.
    places = 2 * (count * math.log(len(x)) - math.lgamma(count + 1))
    return memory._replace(variance=1.0), criterion + places


def _weakest(margins: np.ndarray) -> np.ndarray:
    """The changes to drop in one round: never two neighbours, since one may stand once the other goes."""
    dropped = np.zeros(len(margins) + 2, dtype=bool)
    for i in np.argsort(margins, kind="stable")[: np.count_nonzero(margins < 0)]:
        dropped[i + 1] = not (dropped[i] or dropped[i + 2])
    return dropped[1:-1]


def _evidence(fitted: Fitted, values: np.ndarray, kept: np.ndarray, memory: tuple[Arma, ...]) -> Evidence:
    if not fitted.has_signal:
        return Evidence(fitted, kept, values, values)
    clipped, signal, bounds = values, fitted.signal(values, kept), fitted.bounds(kept)
    wandering = any(each.wanders for each in memory) and mostly_wanders(values - signal)
    about_a_level = fitted.covariates is None and not wandering
    if about_a_level and math.isfinite(tail_freedom(values - signal)):
        refit = functools.partial(fitted.signal, kept=kept)
        clipped, signal = clipped_to_signal(values, signal, fitted.changepoints[kept], refit)
    residuals = clipped - signal
    noise = estimate_noise(residuals, fitted.n_parameters(len(kept)), memory, bounds, fitted.missing)
    squares = np.mean(noise.whiten(residuals, bounds) ** 2, axis=1)
    on_levels = about_a_level and fitted.model.chosen and not fitted.model.sloped and values.shape[1] == 1
    two_modes = on_levels and has_two_modes(values - signal)
    return Evidence(fitted, kept, values, clipped, noise, squares, two_modes)


def _ranges(values: np.ndarray) -> np.ndarray:
    ranges = np.ptp(values, axis=0)
    return np.where(ranges > 0, ranges, 1.0)
