"""A fit's model on arrays: which of its changes stand above the noise, and the evidence in any window."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from cptkit.inference import profiles
from cptkit.inference.profiles import Profile
from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of
from cptkit.models.model import Model
from cptkit.models.noise import Noise, estimate_noise, hidden_drift, innovations, tail_freedom, unevenness
from cptkit.models.robust import clipped_to_signal
from cptkit.models.signal import fit_signal, segment_bounds, segment_means
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE

_ARMA_LAGS, _PATTERN_LAGS = 3, 12
_LONGEST_SPIKE = 2


@dataclass(frozen=True)
class Fitted:
    """A model with its data and its changes.

    Attributes
    ----------
    observed : (n, columns), all of which vary unless none does
    covariates : the regressors, if their coefficients are what changes
    kinds : what changes at each of the `changepoints`
    found : the memory that the method itself found in each column's noise, if any
    missing : the cells that only stand in for a gap, or None
    """

    model: Model
    observed: np.ndarray
    times: np.ndarray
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
        return self.model.family == "gaussian" and (
            self.model.chosen or any(kind_of(each).in_signal for each in kinds)
        )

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

    def signal(self, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The least-squares signal with only the changes whose numbers are in `kept`."""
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
    """

    fitted: Fitted
    significant: np.ndarray
    values: np.ndarray
    clipped: np.ndarray
    noise: Noise | None = None
    squares: np.ndarray | None = None

    def windows(self) -> np.ndarray:
        """(changes, 2): from the significant change before each change to the one after it."""
        changepoints = self.fitted.changepoints
        bounds = segment_bounds(changepoints[self.significant], len(self.values))
        before = np.searchsorted(bounds, changepoints) - 1
        return np.column_stack((bounds[before], bounds[np.searchsorted(bounds, changepoints, "right")]))

    def profile(self, change_in: str, start: int, split: int, end: int) -> Profile:
        """The evidence for one change in rows start to end. `split` is a guess at its place."""
        fitted, kind, values, split = self.fitted, kind_of(change_in), self.values[start:end], split - start
        model, times = fitted.model, fitted.times[start:end]
        if model.family != "gaussian":
            return profiles.family_profile(values, split, model.family)
        if kind.in_signal and self.noise is not None and self.squares is not None:
            if (design := fitted.design(start, end)) is not None:
                profile = profiles.regression_profile(self.clipped[start:end], design, self.noise)
            else:
                flat = ON_LINE if model.sloped else ON_LEVEL
                row = {"broken line": ON_LINE + BEND, "lines": ON_LINE + BREAK}.get(kind.signal, flat)
                profile = profiles.signal_profile(
                    self.clipped[start:end],
                    times,
                    self.noise,
                    row,
                    None if fitted.missing is None else fitted.missing[start:end],
                )
            return profile.over(unevenness(self.squares[start:end], split))
        if kind.patterned:
            values = values + np.broadcast_to(model.season, self.values.shape)[start:end] / fitted.units
        if model.sloped:
            values = values - fit_signal(values, times, fitted.changepoints[:0], "lines")
        if kind.patterned:
            return profiles.autoregression_profile(
                values, split, min(_PATTERN_LAGS, 1 + len(values) // 40), True
            )
        match change_in:
            case "var" if model.chosen and self.noise is not None:
                return profiles.spread_profile(
                    innovations(values - values.mean(axis=0), self.noise.memory), split, False
                )
            case "var" | "meanvar":
                return profiles.spread_profile(values, split, "level" in kind.parameters)
            case "autocorrelation" | "arma":
                return profiles.autoregression_profile(
                    values, split, _ARMA_LAGS if change_in == "arma" else 1, model.chosen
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


def weigh_changes(fitted: Fitted) -> Evidence:
    """The evidence about the changes that stand above the noise.

    A method that takes dependent noise for changes hides that dependence from its own residuals. So the
    weakest changes are given back to the noise, which is then estimated again, until the rest all stand.
    """
    values, memory = fitted.scaled(fitted.values), fitted.found
    # One edge of a spike stays, in case the level changes there too.
    kept, threshold = (
        np.delete(np.arange(len(fitted.changepoints)), fitted.spikes() + 1),
        2 * math.log(len(values)),
    )
    drifting = fitted.has_signal and fitted.covariates is None and values.shape[1] == 1
    while True:
        evidence = _evidence(fitted, values, kept, memory)
        margins = np.empty(len(kept))
        for i, (change, (start, end)) in enumerate(
            zip(kept.tolist(), evidence.windows()[kept].tolist(), strict=True)
        ):
            split = int(fitted.changepoints[change])
            profile = evidence.profile(fitted.kinds[change], start, split, end)
            margins[i] = profile.gains[split - start - 1] - profile.n_parameters - threshold
        if (margins < 0).any():
            kept = kept[~_weakest(margins)]
        elif drifting and len(kept) and (drift := _drift(evidence, threshold)) is not None:
            memory, drifting = (drift,), False
        else:
            return evidence


def _drift(evidence: Evidence, threshold: float) -> Arma | None:
    """Changes can each stand between their neighbours, and yet all together be no more than a slow drift."""
    fitted, x, kept = evidence.fitted, evidence.clipped, evidence.significant
    without, with_them = ((x - fitted.signal(x, each))[:, 0] for each in (kept[:0], kept))
    bounds = segment_bounds(fitted.changepoints[kept], len(x))
    return hidden_drift(
        without, with_them, bounds, threshold * len(kept) - 2 * math.lgamma(len(kept) + 1) + DRIFT * len(kept)
    )


DRIFT = 0.0


def _weakest(margins: np.ndarray) -> np.ndarray:
    """The changes to drop in one round: never two neighbours, since one may stand once the other goes."""
    dropped = np.zeros(len(margins) + 2, dtype=bool)
    for i in np.argsort(margins, kind="stable")[: np.count_nonzero(margins < 0)]:
        dropped[i + 1] = not (dropped[i] or dropped[i + 2])
    return dropped[1:-1]


def _evidence(fitted: Fitted, values: np.ndarray, kept: np.ndarray, memory: tuple[Arma, ...]) -> Evidence:
    if not fitted.has_signal:
        return Evidence(fitted, kept, values, values)
    clipped, signal = values, fitted.signal(values, kept)
    tails = tail_freedom(values - signal)
    if fitted.covariates is None and math.isfinite(tails) and not any(each.wanders for each in memory):
        refit = functools.partial(fitted.signal, kept=kept)
        clipped, signal = clipped_to_signal(values, signal, fitted.changepoints[kept], refit)
    noise = estimate_noise(clipped - signal, fitted.n_parameters(len(kept)), memory, fitted.missing)._replace(
        tails=tails
    )
    return Evidence(
        fitted, kept, values, clipped, noise, np.mean(noise.whiten(clipped - signal) ** 2, axis=1)
    )


def _ranges(values: np.ndarray) -> np.ndarray:
    ranges = np.ptp(values, axis=0)
    return np.where(ranges > 0, ranges, 1.0)
