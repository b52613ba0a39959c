"""Tests of "no change" for a whole series."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cptkit.inference.effects.drifts import under_drifts
from cptkit.inference.effects.regression import Regression, Term
from cptkit.inference.effects.sizes import Sizes, evident_terms
from cptkit.inference.effects.tails import bridge_tail, scan_tail
from cptkit.inference.evidence import Evidence
from cptkit.search.cusum import cusums_of

# The CUSUM's share of the level. The rest goes to the fit's own changes, which may be brief, many, near an
# end or not in the mean, and are seldom faint.
_CUSUM_SHARE = 0.95
# On a slope, the largest score stands in for it, away from either end (Andrews 1993).
_TRIMMED = 0.15


class Outcome(NamedTuple):
    """`profile` is the CUSUM before each row, scaled so that its peak is the statistic."""

    statistic: float
    pvalue: float
    cp: int
    profile: np.ndarray


def cusum_test(x: np.ndarray) -> Outcome:
    """max |S_k| / (s sqrt(n)), for the partial sums S of independent values less their mean."""
    z = (x - x[0]) / (np.ptp(x) or 1.0)
    profile = _bridge(z) / (z.std(ddof=1) or 1.0)
    statistic = float(profile.max())
    return Outcome(statistic, bridge_tail(statistic, len(x)), 1 + int(profile[1:].argmax()), profile)


def model_test(evidence: Evidence, covariates: np.ndarray | None) -> Outcome:
    """The CUSUM test under a fit's season and noise, together with the fit's strongest change."""
    fitted, n = evidence.fitted, len(evidence.values)
    flat = replace(fitted, model=replace(fitted.model, shape="levels"))
    profile = _bridge(Regression.of(flat, fitted.changepoints[:0], covariates).residuals)
    cp = 1 + int(profile[1:].argmax())
    on_slope = (
        fitted.model.sloped
        and len(evident_terms(Regression.of(fitted, np.array([cp]), covariates), 0, cp, n)) > 1
    )
    if on_slope:
        profile = _bridge(Regression.of(fitted, fitted.changepoints[:0], covariates).residuals)
        gains, trimmed = evidence.profile("mean", 0, cp, n).gains, int(_TRIMMED * n)
        cp = 1 + trimmed + int(gains[trimmed : n - 1 - trimmed].argmax())
    regression = Regression.of(fitted if on_slope else flat, np.array([cp]), covariates, [cp])
    beside: tuple[Term, ...] = ("slope",) if on_slope else ()
    # The drifts stand in for a look at the slowest swings, at less cost in power.
    test = replace(regression, tested=()).estimate("step", beside, 0, cp, n).test
    scale = math.sqrt(cp * (n - cp)) / n

    def tail(score: float) -> float:
        return float(scan_tail(score**2, n)) if on_slope else bridge_tail(score * scale, n)

    statistic, fitted_tail = test.score * scale, tail(test.score)
    scores, chances = under_drifts(regression, beside, cp, test.size)
    pvalue = fitted_tail + max(float(chances @ [tail(each) - fitted_tail for each in scores]), 0.0)
    pvalue, profile = pvalue / _CUSUM_SHARE, profile * (statistic / (profile[cp] or 1.0))

    if len(fitted.changepoints):
        sizes = Sizes.found(evidence, covariates)
        own = sizes.either(*sizes.anywhere()) / (1 - _CUSUM_SHARE)
        if own.min() < pvalue:
            pvalue, cp = float(own.min()), int(fitted.changepoints[own.argmin()])
    return Outcome(statistic, min(pvalue, 1.0), cp, profile)


def _bridge(x: np.ndarray) -> np.ndarray:
    before = np.arange(1.0, len(x))
    return np.append(0.0, np.abs(cusums_of(x)) * np.sqrt(before * before[::-1]) / len(x))
