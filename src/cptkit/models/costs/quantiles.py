"""The cost of the empirical distribution function at a few quantiles (Haynes, Fearnhead and Eckley 2017)."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import implements
from cptkit.models.costs.protocol import effort, segment_cost


class Quantiles(NamedTuple):
    """A binomial likelihood for the share of observations below each quantile.

    `below` is (n + 1, quantiles): prefix counts in halves, as an observation on a quantile counts half.
    `entropy[c]` is c log c, times the weight of a quantile.
    """

    below: np.ndarray
    entropy: np.ndarray


@implements(segment_cost, Quantiles)
def _quantiles(cost: Quantiles, start: int, end: int) -> float:
    halves, total = 2 * (end - start), 0.0
    whole = cost.entropy[at(halves)]
    for k in range(cost.below.shape[1]):
        count = cost.below[at(end), at(k)] - cost.below[at(start), at(k)]
        total += whole - cost.entropy[at(count)] - cost.entropy[at(halves - count)]
    return total


@implements(effort, Quantiles)
def _quantile_effort(cost: Quantiles) -> int:
    return cost.below.shape[1]
