"""The evidence for one change in any window, under a fit's model and its noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cptkit.inference import profiles
from cptkit.inference.fitted import Fitted
from cptkit.inference.profiles import Profile
from cptkit.models.kinds import Kind, kind_of
from cptkit.models.noise import (
    Noise,
    innovations,
    local_variance,
    unevenness,
)
from cptkit.models.signal import fit_signal
from cptkit.models.weighting import roots_of
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE

_ARMA_LAGS, _PATTERN_LAGS = 3, 12
_SCAN_ROWS = {"broken line": ON_LINE + BEND, "lines": ON_LINE + BREAK}


@dataclass(frozen=True)
class Evidence:
    """A fit with its noise estimated about some of its changes, the `significant` ones.

    Attributes
    ----------
    values : the fit's values, in the units of `noise`
    clipped : the same with outliers drawn in
    squares : each row's squared innovation, averaged over the columns
    clustered : whether the values are mostly tied or in two modes, which a Gaussian likelihood misreads
    outdone : the changes that would be significant, but that a drift explains as well
    """

    fitted: Fitted
    significant: np.ndarray
    values: np.ndarray
    clipped: np.ndarray
    noise: Noise | None = None
    squares: np.ndarray | None = None
    clustered: bool = False
    outdone: tuple[int, ...] = ()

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
        # In noise that drifts, it is the noise near each place that counts.
        if self.fitted.weights is None and self.is_local(change_in, start, split, end):
            shocks = self.noise.whiten(self.clipped[start:end] - self.clipped[start])
            profile = profile._replace(gains=profile.gains / local_variance(shocks)[1:])
        else:
            profile = profile.over(unevenness(self.squares[start:end], split - start))
        if not kind.in_signal:
            profile = _clearer(profile, self._noise_profile(change_in, start, split - start, end))
        if self.clustered:
            profile = profile.over(profiles.overconfidence(self.clipped[start:end, 0], split - start))
            bands = profiles.band_features(self.values[start:end])
            profile = _clearer(profile, profiles.feature_profile(bands, split - start))
        return profile

    def is_local(self, change_in: str, start: int, split: int, end: int) -> bool:
        """Whether it is a step, in noise that drifts so much that only the rows near it bear on it."""
        if self.noise is None or "level" not in kind_of(change_in).parameters:
            return False
        return self.noise.is_local(split - start, end - start, self.fitted.model.sloped)

    @property
    def is_plain(self) -> bool:
        """Whether the noise looks independent, and none of the changes is only an outlier."""
        dependent = self.noise is not None and self.noise.rho > 3 / math.sqrt(len(self.values))
        whole = len(self.significant) == len(self.fitted.changepoints)
        return not dependent and not self.fitted.model.periods and (self.clipped is self.values or whole)

    def on(self, values: np.ndarray) -> "Evidence":
        """The same noise model, to judge other values in the same units."""
        return replace(self, values=values, clipped=values)

    def _signal_profile(self, kind: Kind, noise: Noise, start: int, end: int) -> Profile:
        fitted = self.fitted
        if (design := fitted.design(start, end)) is not None:
            return profiles.regression_profile(self.clipped[start:end], design, noise)
        if fitted.weights is not None:
            roots, times = roots_of(fitted.weights, slice(start, end)), fitted.times[start:end]
            sloped = kind.sloped or fitted.model.sloped
            design = roots * np.vander((times - times[0]) / np.ptp(times), 1 + sloped)
            return profiles.regression_profile(
                roots * (self.clipped[start:end] - self.clipped[start]), design, noise
            )
        # A piece of a broken line runs from the knot before it, which is no place for this change.
        knot = int(start > 0 and fitted.model.shape == "broken line")
        rows = slice(start - knot, end)
        change = _SCAN_ROWS.get(kind.signal, ON_LINE if fitted.model.sloped else ON_LEVEL)
        missing = None if fitted.missing is None else fitted.missing[rows]
        profile = profiles.signal_profile(self.clipped[rows], fitted.times[rows], noise, change, missing)
        return profile._replace(gains=profile.gains[knot:])

    def _noise_profile(self, change_in: str, start: int, split: int, end: int) -> Profile:
        """For a change in anything but the signal. `split` counts from `start`."""
        fitted, kind, values = self.fitted, kind_of(change_in), self.values[start:end]
        model = fitted.model
        if kind.patterned and isinstance(model.season, np.ndarray):
            values = values + model.season[start:end] / fitted.units
        if fitted.weights is not None:
            rows = slice(start, end)
            level = fit_signal(
                values, fitted.times[rows], np.array([split]), model.shape, fitted.weights[rows]
            )
            values = level + (values - level) * roots_of(fitted.weights, rows)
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
                order = _ARMA_LAGS if change_in == "arma" else 1
                return profiles.autoregression_profile(values, split, order)
            case "correlation":
                return profiles.feature_profile(profiles.correlation_features(values), split)
        return profiles.feature_profile(profiles.distribution_features(values), split)


def _clearer(usual: Profile, other: Profile) -> Profile:
    """The usual profile, unless the other has twice its evidence. No regression is then a rival to that."""
    if other.gains.max() - other.n_parameters > 2 * usual.gains.max():
        return other._replace(misfit=-math.inf)
    return usual
