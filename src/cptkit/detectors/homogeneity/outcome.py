"""What a test for one change gives, and how that becomes a detector's answer."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.models.noiseless import noiseless_finding
from cptkit.models.scaling import centre_of
from cptkit.models.scaling_kernel import resolution

_SHORTEST = 5


class Outcome(NamedTuple):
    """A test of "no change" against one change in level.

    Attributes
    ----------
    profile : (n,) the evidence for a change at each location. Entry 0 is 0
    """

    statistic: float
    pvalue: float
    profile: np.ndarray

    @property
    def cp(self) -> int:
        """The likeliest change, as the number of observations before it."""
        return 1 + int(self.profile[1:].argmax())


def standard_scores(x: np.ndarray) -> np.ndarray:
    """x less its mean, over its standard deviation. Zeros for a constant."""
    if resolution(x) == math.inf:
        return np.zeros(len(x))
    z = x - centre_of(x)
    z /= np.abs(z).max()
    return z / z.std(ddof=1)


def partial_sums(scores: np.ndarray) -> np.ndarray:
    """The sum of the scores before each location, from 0 to n - 1."""
    return np.append(0.0, scores[:-1].cumsum())


def as_if_known(share: float, n: int) -> float:
    """The squared normal score that is as rare as a contrast that explains this share of the variance."""
    return -(n - 3.5) * math.log1p(-share) if share < 1 else math.inf


def decide(data: Sample, test: Callable[[np.ndarray], Outcome], alpha: float) -> Finding:
    """The test's change, if its p-value is at most alpha."""
    data.require(_SHORTEST, "a test for one change")
    outcome = test(np.ascontiguousarray(data.x))
    # A step with no noise about it is a change, even in a series too short for any order to be rare.
    finding = noiseless_finding(data, {"alpha": alpha}, max_changes=1)
    if finding is None:
        finding = Finding(np.full(int(outcome.pvalue <= alpha), outcome.cp), {"alpha": alpha})
    best = int(data.original(np.array(outcome.cp)))
    finding.details |= {"test_statistic": outcome.statistic, "pvalue": outcome.pvalue, "best_split": best}
    finding.details.setdefault(
        "explanation", f"The statistic is {outcome.statistic:.5g}, with p-value {outcome.pvalue:.2g}."
    )
    finding.per_change["pvalue"] = np.full(len(finding.changepoints), outcome.pvalue)
    finding.per_observation["statistic"] = outcome.profile
    return finding
