"""Replicates with some of the changes taken out, to see what a method finds in their place."""

from dataclasses import dataclass, replace

import numpy as np

from cptkit.inference.evidence import Evidence
from cptkit.inference.fitted import Fitted
from cptkit.inference.resampling import Resampler, within_segments
from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of


@dataclass(frozen=True)
class Null:
    """Replicates without the changes whose numbers are in `changes`.

    Attributes
    ----------
    stretches : each stretch (kind, start, end) that has lost its changes, with their places in `changes`
    strengths : the evidence for each of those changes in the observed series
    """

    resampler: Resampler
    evidence: Evidence
    changes: np.ndarray
    stretches: dict[tuple[str, int, int], list[int]]
    strengths: np.ndarray

    def matched(self, values: np.ndarray, found: np.ndarray) -> np.ndarray:
        """For each change, whether a replicate's `found` has one as strong in the stretch where it was.

        For a change that does not stand above the noise, any place there counts, found or not. That a
        cautious method seldom errs in such noise says nothing for the one time that it did.
        """
        evidence = self.evidence.on(self.evidence.fitted.scaled(values))
        doubtful, matched = ~np.isin(self.changes, evidence.significant), np.zeros(len(self.changes), bool)
        for (kind, start, end), members in self.stretches.items():
            inside = found[np.searchsorted(found, start, "right") : np.searchsorted(found, end)]
            if len(inside) or doubtful[members].any():
                guess = inside[len(inside) // 2] if len(inside) else (start + end) // 2
                gains = evidence.profile(kind, start, int(guess), end).gains
                best_found = gains[inside - start - 1].max(initial=-np.inf)
                best = np.where(doubtful[members], gains.max(), best_found)
                matched[members] = best >= self.strengths[members]
        return matched


def nulls_of(evidence: Evidence) -> list[Null]:
    """One or two nulls, which between them take out every change.

    The changes that do not stand above the noise go back into it. Of the others, each null takes out
    every second one, so that each has its neighbours in place.
    """
    fitted = evidence.fitted
    if not len(fitted.changepoints):
        return []
    significant, windows = evidence.significant, evidence.windows().tolist()
    doubtful = np.setdiff1d(np.arange(len(fitted.changepoints)), significant)
    centred = fitted.has_signal or fitted.weights is not None
    signal = fitted.signal(fitted.values, significant) if centred else np.zeros_like(fitted.values)
    memory = () if evidence.noise is None else evidence.noise.memory
    about_them = _resampler(fitted, signal, fitted.changepoints[significant], memory)

    nulls = []
    for changes, kept in (
        (np.union1d(significant[::2], doubtful), significant[1::2]),
        (significant[1::2], significant[::2]),
    ):
        if not len(changes):
            continue
        resampler = replace(about_them, bounds=fitted.bounds(kept))
        if centred:
            without = fitted.signal(fitted.values, kept)
            values = resampler.values - signal + without if fitted.has_signal else resampler.values
            resampler = replace(resampler, values=values, signal=without)
        stretches: dict[tuple[str, int, int], list[int]] = {}
        for place, change in enumerate(changes):
            stretches.setdefault((fitted.kinds[change], *windows[change]), []).append(place)
        strengths = _strengths(evidence.on(evidence.values), fitted.changepoints[changes], stretches)
        nulls.append(Null(resampler, evidence, changes, stretches, strengths))
    return nulls


def resampler_of(fitted: Fitted, signal: np.ndarray) -> Resampler:
    """Replicates with all the changes in, about the method's own signal less its season."""
    if (
        fitted.model.periods and not fitted.model.chosen
    ):  # that signal follows a season that it knew nothing of
        signal = fitted.signal(fitted.values, np.arange(len(fitted.changepoints)))
    return _resampler(fitted, signal, fitted.changepoints, fitted.found)


def _resampler(
    fitted: Fitted, signal: np.ndarray, changepoints: np.ndarray, memory: tuple[Arma, ...]
) -> Resampler:
    dependent = any(kind_of(each).dependence for each in {fitted.change_in, *fitted.kinds.tolist()})
    roots = None if fitted.weights is None else np.asarray(fitted.roots)
    values = fitted.values if roots is None else signal + (fitted.values - signal) * roots
    even = within_segments(
        values, signal, changepoints, additive=fitted.has_signal, dependent=dependent, found=memory
    )
    return replace(even, roots=roots)


def _strengths(
    evidence: Evidence, changepoints: np.ndarray, stretches: dict[tuple[str, int, int], list[int]]
) -> np.ndarray:
    strengths = np.empty(len(changepoints))
    for (kind, start, end), members in stretches.items():
        inside = changepoints[members]
        gains = evidence.profile(kind, start, int(inside[len(inside) // 2]), end).gains
        strengths[members] = gains[inside - start - 1]
    return strengths
