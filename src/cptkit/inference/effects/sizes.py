"""Each change of a fit as an estimate, with the evidence for it and what was expected without it."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from cptkit.inference.effects.regression import Estimate, Ratio, Regression, Term
from cptkit.inference.effects.tails import outliers_tail, series_tail, t_quantile
from cptkit.inference.evidence import Evidence
from cptkit.inference.weighing import weigh_changes
from cptkit.models.kinds import kind_of
from cptkit.models.signal import segment_bounds
from cptkit.models.weighting import roots_of

EVIDENT = 3.0
"""The normal score at which a slope or a bend earns its place beside a step that was named beforehand."""

# A doubtful change is measured over this many of its doubtful neighbours, which keeps the work linear.
_MOST_NEIGHBOURS = 25
_NOISELESS = 1e-10
_STEEP = 2.5


class Forecast(NamedTuple):
    """From a change to the end of its window: the values expected, and the errors of one and of their sum."""

    expected: np.ndarray
    errors: np.ndarray
    cumulative_errors: np.ndarray


@dataclass(frozen=True)
class Sizes:
    """Some changes of a fit, each between the significant ones on either side.

    Attributes
    ----------
    changes : their numbers in `evidence`
    windows : (changes, 3): start, split and end
    terms : the regressors of each, with the one that is its size last. Empty if it has no such size
    regression : None for several columns, whose changes have evidence but no one size
    """

    evidence: Evidence
    changes: np.ndarray
    windows: np.ndarray
    terms: tuple[tuple[Term, ...], ...]
    regression: Regression | None

    @classmethod
    def found(cls, evidence: Evidence, covariates: np.ndarray | None) -> "Sizes":
        """All the changes, as the fit has them."""
        fitted, windows = evidence.fitted, evidence.windows()
        changes, bounds = np.arange(len(windows)), segment_bounds(fitted.changepoints, len(fitted.values))
        doubtful = ~np.isin(changes, evidence.significant)
        starts = bounds[np.maximum(changes - _MOST_NEIGHBOURS, 0)] * doubtful
        ends = np.where(
            doubtful, bounds[np.minimum(changes + 2 + _MOST_NEIGHBOURS, len(bounds) - 1)], bounds[-1]
        )
        windows = np.column_stack(
            (np.maximum(windows[:, 0], starts), fitted.changepoints, np.minimum(windows[:, 1], ends))
        )
        if fitted.values.shape[1] > 1 or not len(changes):
            return cls(evidence, changes, windows, ((),) * len(changes), None)
        terms = tuple(_terms(kind, fitted.model.sloped) for kind in fitted.kinds.tolist())
        regression = Regression.of(
            fitted,
            fitted.changepoints[evidence.significant],
            covariates,
            fitted.changepoints[list(fitted.given)].tolist(),
        )
        return cls(evidence, changes, windows, terms, regression)

    @classmethod
    def given(
        cls, evidence: Evidence, places: np.ndarray, kind: str | None, covariates: np.ndarray | None
    ) -> "Sizes":
        """Changes at places named beforehand. The fit's own stay if they stand beside these.

        With no `kind` each is a step, on a slope or with a bend where those are evident.
        """
        fitted = evidence.fitted
        own = evidence.significant[~np.isin(fitted.changepoints[evidence.significant], places)]
        changepoints = np.append(places, fitted.changepoints[own])
        kinds, order = np.append([kind or "mean"] * len(places), fitted.kinds[own]), changepoints.argsort()
        model = (
            fitted.model
            if kind
            else replace(fitted.model, shape="lines" if fitted.model.sloped else "levels")
        )
        given = np.flatnonzero(order < len(places))
        fitted = replace(fitted, model=model, changepoints=changepoints[order], kinds=kinds[order])
        every = cls.found(weigh_changes(replace(fitted, given=tuple(given.tolist()))), covariates)
        assert every.regression is not None
        windows = every.windows[given]
        if kind:
            return cls(every.evidence, given, windows, tuple(every.terms[i] for i in given), every.regression)
        regression, terms = (
            every.regression,
            [evident_terms(every.regression, *each) for each in windows.tolist()],
        )
        if any("slope" in each for each in terms):
            terms = [("slope", "step") if len(each) == 1 else each for each in terms]
        elif model.sloped:
            flat = replace(regression.fitted, model=replace(model, shape="levels"))
            regression = Regression.of(
                flat, flat.changepoints[every.evidence.significant], covariates, places.tolist()
            )
        return cls(every.evidence, given, windows, tuple(terms), regression)

    @property
    def kinds(self) -> list[str]:
        kinds = self.evidence.fitted.kinds[self.changes].tolist()
        return ["trend" if len(terms) == 3 else kind for kind, terms in zip(kinds, self.terms, strict=True)]

    @functools.cached_property
    def in_spread(self) -> np.ndarray:
        """Whose size is that of the deviation."""
        return np.array([kind_of(kind).parameters == ("sd",) for kind in self.kinds], bool)

    @functools.cached_property
    def only_size(self) -> np.ndarray:
        """Which changes are in one term of the signal alone, so that a test of that is a test of them."""
        single = [bool(terms) and not {"step", "bend"} <= set(terms) for terms in self.terms]
        return np.array(single, bool) & np.array([kind_of(kind).in_signal for kind in self.kinds], bool)

    @functools.cached_property
    def _spread(self) -> Regression:
        assert self.regression is not None
        return self.regression.of_spread(self.evidence.fitted.changepoints[self.evidence.significant])

    @functools.cached_property
    def estimates(self) -> list[Estimate]:
        """NaN for a change that has no size."""
        estimates = [Estimate.unknown(Ratio(math.nan, math.nan, 1.0))] * len(self.terms)
        for i, (terms, window) in enumerate(zip(self.terms, self.windows.tolist(), strict=True)):
            if terms and self.regression is not None:
                regression = self._spread if self.in_spread[i] else self.regression
                estimates[i] = regression.estimate(terms[-1], terms[:-1], *window)
        return estimates

    def column(self, name: str) -> np.ndarray:
        """One field of the estimates."""
        return np.array([getattr(each, name) for each in self.estimates], float)

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """The normal score of each size, or 0."""
        return np.nan_to_num([each.test.score for each in self.estimates])

    @functools.cached_property
    def deviances(self) -> np.ndarray:
        """(2, changes): what a change of several parameters saves in all, and how many they are."""
        saved = np.array([[0.0], [1.0]]).repeat(len(self.terms), axis=1)
        for i in np.flatnonzero(~self.only_size).tolist():
            start, split, end = self.windows[i].tolist()
            if (
                self.regression is not None and "bend" in self.terms[i]
            ):  # the bend, and then the jump beside it
                bend = self.regression.estimate("bend", ("slope",), start, split, end)
                saved[:, i] = bend.test.score**2 + self.scores[i] ** 2, 2
            else:
                profile = self.evidence.profile(self.kinds[i], start, split, end)
                saved[:, i] = max(profile.gains[split - start - 1], 0.0), max(profile.n_parameters, 1)
        return saved

    def either(self, of_size: np.ndarray, of_whole: np.ndarray) -> np.ndarray:
        """One p-value from those of each size and of all the change's parameters, by Bonferroni's bound."""
        both = np.minimum(np.where(self.scores > 0, 2 * np.minimum(of_size, of_whole), of_whole), 1.0)
        return np.where(self.only_size, of_size, both)

    def anywhere(self) -> tuple[np.ndarray, np.ndarray]:
        """The chance that noise has a change as strong anywhere: by its size, and by all its parameters."""
        n, (deviances, counts) = len(self.evidence.values), self.deviances
        noiseless = self.regression is not None and self.regression.noise.scales[0] < _NOISELESS
        least = 0.0 if noiseless else outliers_tail(self.windows, n)
        of_size, of_whole = (
            series_tail(self.scores**2, self.windows, n),
            series_tail(deviances, self.windows, n, counts),
        )
        return np.maximum(of_size, least), np.maximum(of_whole, least)

    def at_their_places(self) -> np.ndarray:
        """The chance that noise has a change as strong, in all its parameters, at a given place."""
        deviances, counts = self.deviances
        return special.chdtrc(counts, deviances)

    def forecast(self, i: int) -> Forecast:
        """The model before one change, carried on past it, without its season."""
        regression, estimate, (start, split, end) = (
            self.regression,
            self.estimates[i],
            self.windows[i].tolist(),
        )
        assert regression is not None
        terms = self.terms[i] if self.terms[i] and not self.in_spread[i] else ("step",)
        own = terms is self.terms[i] and math.isfinite(estimate.error)
        controlled = (
            regression.covariates[start:end] @ estimate.coefficients if own else np.zeros(end - start)
        )
        design, y = regression.terms(terms, start, split, end), regression.y[start:end] - controlled
        roots = roots_of(regression.fitted.weights, slice(start, end)) * np.ones((end - start, 1))
        inverse = np.linalg.pinv(roots * design)
        solver, own_variances = inverse * roots.T, roots[split - start :, 0] ** -2
        ahead = design[split - start :] * [True, *(term == "slope" for term in terms)]
        expected = ahead @ (solver @ y) + controlled[split - start :]

        residuals = (roots[:, 0] * (y - design @ (solver @ y)))[: split - start]
        variance = (residuals @ residuals + 2 * regression.residuals.var()) / (len(residuals) + 1)
        # Memory makes a sum of many rows vary more than their own variance says.
        memory, covariance = regression.noise.memory[0], inverse @ inverse.T
        inflation = max(memory.persistence**2 / memory.inflation * regression.noise.dispersion, 1.0)
        counts, sums = np.arange(1, len(ahead) + 1), ahead.cumsum(axis=0)
        of_model = min(inflation, split - start) * covariance
        one = own_variances + np.einsum("ij,jk,ik->i", ahead, of_model, ahead)
        many = own_variances.cumsum() * np.minimum(inflation, counts) + np.einsum(
            "ij,jk,ik->i", sums, of_model, sums
        )
        origin, deviation = regression.origin, regression.unit * math.sqrt(variance)
        return Forecast(
            origin + regression.unit * expected, deviation * np.sqrt(one), deviation * np.sqrt(many)
        )

    def critical(self, level: float) -> np.ndarray:
        """How many errors each side of an interval at this level takes."""
        return t_quantile((1 - level) / 2, self.column("freedom"))


def evident_terms(regression: Regression, start: int, split: int, end: int) -> tuple[Term, ...]:
    """A step, with whichever of a slope and a bend it needs. A method may take a weak step for either."""

    def is_evident(term: Term, *beside: Term) -> bool:
        return regression.estimate(term, beside, start, split, end).test.score > EVIDENT

    def misfit(*terms: Term) -> float:
        design, y = regression.terms(terms, start, split, end), regression.y[start:end]
        return float(np.var(y - design @ np.linalg.lstsq(design, y)[0]))

    if not regression.fitted.model.sloped:
        return ("step",)
    if is_evident("bend", "slope", "step"):
        return ("slope", "bend", "step")
    # Noise that wanders makes no slope evident, however much of the series it explains.
    sloped = is_evident("slope", "step") or misfit("step") > _STEEP * misfit("slope", "step")
    return ("slope", "step") if sloped else ("step",)


def _terms(change_in: str, sloped: bool) -> tuple[Term, ...]:
    match kind_of(change_in).parameters:
        case ():
            return ()
        case ("sd",):
            return ("step",)
        case ("slope",):
            return ("slope", "bend")
        case ("level", "slope"):
            return ("slope", "bend", "step")
    return ("slope", "step") if sloped else ("step",)
