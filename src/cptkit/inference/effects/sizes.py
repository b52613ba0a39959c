"""Each change of a fit as an estimate, with the evidence for it and what was expected without it."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from cptkit.inference.effects.regression import Estimate, Ratio, Regression, Term, strongest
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
# A needless curve costs a step little precision, and a missing one biases it, so less evidence will do.
_CURVED = 2.0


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
    as_edges : the tests of the steps that are edges of an excursion, by their numbers in `changes`
    """

    evidence: Evidence
    changes: np.ndarray
    windows: np.ndarray
    terms: tuple[tuple[Term, ...], ...]
    regression: Regression | None
    as_edges: Mapping[int, Ratio] = field(default_factory=dict)

    @classmethod
    def found(cls, evidence: Evidence, covariates: np.ndarray | None) -> "Sizes":
        """All the changes, as the fit has them."""
        fitted, changes = evidence.fitted, np.arange(len(evidence.fitted.changepoints))
        if fitted.values.shape[1] > 1 or not len(changes):
            return cls(evidence, changes, _windows(evidence), ((),) * len(changes), None)
        terms = tuple(_terms(kind, fitted.model.sloped) for kind in fitted.kinds.tolist())

        def about(kept: np.ndarray) -> Regression:
            tested = fitted.changepoints[list(fitted.given)].tolist()
            return Regression.of(fitted, fitted.changepoints[kept], covariates, tested)

        regression = about(evidence.significant)
        edges = _other_edges(evidence, terms, regression)
        if edges:
            evidence = replace(evidence, significant=np.union1d(evidence.significant, list(edges)))
            regression = about(evidence.significant)
        tests = {i: regression.estimate("step", ("slope",), *each).test for i, each in edges.items()}
        return cls(evidence, changes, _windows(evidence), terms, regression, tests)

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
        pairs = zip(kinds, self.terms, strict=True)
        return ["trend" if {"step", "bend"} <= set(terms) else kind for kind, terms in pairs]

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
    def _separate(self) -> list[Estimate]:
        estimates = [Estimate.unknown(Ratio(math.nan, math.nan, 1.0))] * len(self.terms)
        for i, (terms, window) in enumerate(zip(self.terms, self.windows.tolist(), strict=True)):
            if terms and self.regression is not None:
                regression = self._spread if self.in_spread[i] else self.regression
                estimates[i] = regression.estimate(terms[-1], terms[:-1], *window)
        return estimates

    @functools.cached_property
    def excursions(self) -> list[tuple[int, int]]:
        """The pairs of significant steps that go out, and come back sooner than either side lasts."""
        found = np.setdiff1d(self.evidence.significant, self.evidence.fitted.given)
        steps = np.flatnonzero(self.only_size & np.isin(self.changes, found)).tolist()
        pairs = []
        for first, second in itertools.pairwise(i for i in steps if self.terms[i][-1] == "step"):
            (start, out, back), (_, split, end) = self.windows[[first, second]]
            brief = split == back and back - out < min(out - start, end - back)
            if brief and self._separate[first].size * self._separate[second].size < 0:
                pairs.append((first, second))
        return pairs

    @functools.cached_property
    def estimates(self) -> list[Estimate]:
        """NaN for a change that has no size."""
        estimates, tests = list(self._separate), [each.test for each in self._separate]
        for i, test in self.as_edges.items():
            tests[i] = strongest(tests[i], test)
        for pair in self.excursions:
            # Both edges rest on the same few rows, so the error that shows one of them serves for the other.
            weaker, surer = sorted(pair, key=lambda i: tests[i].score)
            own, other = tests[weaker], tests[surer]
            size = math.copysign(min(abs(own.size), abs(other.size)), own.size)
            tests[weaker] = strongest(own, other._replace(size=size))
            # An excursion often builds up or dies away, so the jump at an edge is not its height.
            for i in pair:
                assert self.regression is not None
                window = self.windows[i].tolist()
                height = self.regression.estimate("step", self.terms[i][:-1], *window, ordinary=True)
                estimates[i] = height if abs(height.size) > EVIDENT * height.error else estimates[i]
        return [each._replace(test=test) for each, test in zip(estimates, tests, strict=True)]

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
        ahead = design[split - start :] * [True, *(term in ("slope", "curve") for term in terms)]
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


def _windows(evidence: Evidence) -> np.ndarray:
    fitted, between = evidence.fitted, evidence.windows()
    changes, bounds = np.arange(len(between)), segment_bounds(fitted.changepoints, len(fitted.values))
    doubtful = ~np.isin(changes, evidence.significant)
    starts = bounds[np.maximum(changes - _MOST_NEIGHBOURS, 0)] * doubtful
    ends = np.where(doubtful, bounds[np.minimum(changes + 2 + _MOST_NEIGHBOURS, len(bounds) - 1)], bounds[-1])
    return np.column_stack(
        (np.maximum(between[:, 0], starts), fitted.changepoints, np.minimum(between[:, 1], ends))
    )


def _other_edges(
    evidence: Evidence, terms: tuple[tuple[Term, ...], ...], regression: Regression
) -> dict[int, tuple[int, int, int, list[int]]]:
    """The doubtful steps that open or close an excursion from a line, whose other edge is significant.

    In the short window that such an edge has, a steep line stands in for it. So it is tested across the
    whole excursion, with one slope. Each comes with that window, and the place of the other edge.
    """
    fitted, windows, significant = evidence.fitted, _windows(evidence).tolist(), set(evidence.significant)
    edges, needed = {}, 2 * math.log(len(fitted.values)) + 1
    for firm in sorted(significant):
        start, place, end = windows[firm]
        for other in {firm - 1, firm + 1} - significant - {-1, len(terms)}:
            if not terms[firm] == terms[other] == ("slope", "step"):
                continue
            window = start, windows[other][1], end, [place]
            test = regression.estimate("step", ("slope",), *window).test
            if test.score**2 > needed:
                opposite = regression.estimate("step", ("slope",), start, place, end, [window[1]])
                if test.size * opposite.size < 0:
                    edges[other] = window
    return edges


def evident_terms(regression: Regression, start: int, split: int, end: int) -> tuple[Term, ...]:
    """A step, with any slope, curve or bend that it needs. A method may take a weak step for one of them."""

    def score(term: Term, *beside: Term) -> float:
        return regression.estimate(term, beside, start, split, end).test.score

    def misfit(*terms: Term) -> float:
        design, y = regression.terms(terms, start, split, end), regression.y[start:end]
        return float(np.var(y - design @ np.linalg.lstsq(design, y)[0]))

    if not regression.fitted.model.sloped:
        return ("step",)
    # Lines on a curved trend leave a bend and a step wherever they meet, so the better fit of the two stays.
    if score("curve", "slope", "step") > _CURVED and misfit("slope", "curve", "step") < misfit(
        "slope", "bend", "step"
    ):
        return ("slope", "curve", "step")
    if score("bend", "slope", "step") > EVIDENT:
        return ("slope", "bend", "step")
    # Noise that wanders makes no slope evident, however much of the series it explains.
    sloped = score("slope", "step") > EVIDENT or misfit("step") > _STEEP * misfit("slope", "step")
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
