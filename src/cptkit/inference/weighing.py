"""Which of a fit's changes stand above its noise. Each depends on the other, so they are found together."""

import functools
import math
from dataclasses import replace

import numpy as np

from cptkit.inference.evidence import Evidence
from cptkit.inference.fitted import Fitted
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.noise import (
    estimate_noise,
    has_two_modes,
    mostly_wanders,
    tail_freedom,
)
from cptkit.models.robust import clipped_to_signal, is_tied

_MOST_ROUNDS = 3
_SLACK = 3
_NEARBY = 5000
# Changes must beat a drift by this times log(1 + their number). A few are easily fitted to any drift, and
# many vouch for each other. `python -m benchmarks.doubts` measures both kinds of mistake.
_DOUBT = 8.0


def weigh_changes(fitted: Fitted) -> Evidence:
    """The evidence about the changes that stand above the noise."""
    values = fitted.scaled(fitted.values)
    kept = np.union1d(fitted.candidates(), np.array(fitted.given, np.int64))
    evidence = _eliminated(fitted, values, kept, fitted.found)
    if fitted.has_signal and fitted.covariates is None and values.shape[1] == 1:
        return _against_drift(evidence)
    return evidence


def _eliminated(fitted: Fitted, values: np.ndarray, kept: np.ndarray, memory: tuple[Arma, ...]) -> Evidence:
    """Give the weakest changes back to the noise, and estimate it again, until the rest all stand.

    A method that takes dependent noise for changes hides that dependence from its own residuals.
    """
    while True:
        evidence = _evidence(fitted, values, kept, memory)
        needed = 2 * math.log(len(values))
        margins = np.where(np.isin(kept, fitted.given), np.inf, _gains(evidence, 2 * needed) - needed)
        if not (margins < 0).any():
            return evidence
        kept = kept[~_weakest(margins)]


def _gains(evidence: Evidence, enough: float) -> np.ndarray:
    """What each significant change saves between its neighbours, less what its parameters save by chance.

    Where the rows nearby already save `enough`, the rest of a long window is not read.
    """
    fitted, kept = evidence.fitted, evidence.significant
    bounds, gains = fitted.bounds(kept).tolist(), np.empty(len(kept))
    # A method that chose its model placed its changes under it, and so perhaps just off this one's peak.
    slack = _SLACK if fitted.model.chosen else 0

    def gain(kind: str, start: int, split: int, end: int) -> float:
        profile, own = evidence.profile(kind, start, split, end), split - start - 1
        return profile.gains[max(own - slack, 0) : own + slack + 1].max() - profile.n_parameters

    for i, kind in enumerate(fitted.kinds[kept].tolist()):
        start, split, end = bounds[i : i + 3]
        near = max(start, split - _NEARBY), split, min(end, split + _NEARBY)
        gains[i] = gain(kind, *near)
        if gains[i] < enough and near != (start, split, end):
            gains[i] = gain(kind, start, split, end)
    return gains


def _against_drift(evidence: Evidence) -> Evidence:
    """Changes can each stand between their neighbours, and yet together be no more than a slow drift.

    So a rival starts from the other end, with ARMA noise and no change, and admits those that stand above
    that noise. The Schwarz criterion chooses between the two.
    """
    fitted, standing = evidence.fitted, evidence.significant
    kept, own = np.array(fitted.given, np.int64), _schwarz(evidence, standing)[1]
    memory, criterion = _schwarz(evidence, kept)
    for _ in range(_MOST_ROUNDS):
        rival = _eliminated(fitted, evidence.values, standing, (memory,))
        if np.array_equal(rival.significant, kept):
            break
        kept, last = rival.significant, criterion
        memory, criterion = _schwarz(evidence, kept)
        if last - criterion < criterion - own - _DOUBT * math.log1p(len(standing)):
            break  # at this pace it will not catch up
    outdone = np.setdiff1d(standing, kept)
    if criterion > own + _DOUBT * math.log1p(len(outdone)):
        return evidence
    return replace(rival, outdone=tuple(outdone.tolist()))


def _schwarz(evidence: Evidence, kept: np.ndarray) -> tuple[Arma, float]:
    """The memory of one column's noise with only these changes, and the criterion of them and it together."""
    fitted, x, count = evidence.fitted, evidence.clipped, len(kept)
    assert evidence.noise is not None
    residuals = ((x - fitted.signal(x, kept)) * fitted.roots)[:, 0] / evidence.noise.scales[0]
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
    if about_a_level and math.isfinite(tail_freedom((values - signal) * fitted.roots)):
        refit = functools.partial(fitted.signal, kept=kept)
        clipped, signal = clipped_to_signal(values, signal, fitted.changepoints[kept], refit, fitted.roots)
    residuals = (clipped - signal) * fitted.roots
    noise = estimate_noise(residuals, fitted.n_parameters(len(kept)), memory, bounds, fitted.missing)
    squares = np.mean(noise.whiten(residuals, bounds) ** 2, axis=1)
    on_levels = about_a_level and fitted.model.chosen and not fitted.model.sloped and values.shape[1] == 1
    clustered = (
        on_levels and fitted.weights is None and (is_tied(values[:, 0]) or has_two_modes(values - signal))
    )
    return Evidence(fitted, kept, values, clipped, noise, squares, clustered)
