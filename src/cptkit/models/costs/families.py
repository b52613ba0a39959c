"""Costs for counts, waiting times and binary outcomes."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at, larger, log
from cptkit.compiled.jit import implements, inline
from cptkit.compiled.lanes import real
from cptkit.models.costs.gaussian import floored_scale_cost
from cptkit.models.costs.protocol import segment_cost
from cptkit.models.costs.sums import total

_TINY = 1e-300


class Poisson(NamedTuple):
    """A rate of counts. `expected` holds the prefix sums under one overall rate, to keep the cost small."""

    sums: np.ndarray
    expected: np.ndarray


class Exponential(NamedTuple):
    """A mean waiting time, scaled so that the least allowed mean is 1. Moments: x."""

    moments: np.ndarray


class Bernoulli(NamedTuple):
    """A probability of success."""

    sums: np.ndarray


class Binomial(NamedTuple):
    """A probability of success, from the prefix sums of the successes and of the trials."""

    sums: np.ndarray
    trials: np.ndarray


@inline
def _x_log_ratio(count: float, expected: float) -> float:
    return count * log(larger(count / expected, _TINY))


@inline
def _of_trials(ones: float, trials: float) -> float:
    return -2.0 * (_x_log_ratio(ones, trials) + _x_log_ratio(trials - ones, trials))


@implements(segment_cost, Poisson)
def _poisson(cost: Poisson, start: int, end: int) -> float:
    count = cost.sums[at(end)] - cost.sums[at(start)]
    expected = cost.expected[at(end)] - cost.expected[at(start)]
    return -2.0 * (_x_log_ratio(count, expected) - (count - expected))


@implements(segment_cost, Exponential)
def _exponential(cost: Exponential, start: int, end: int) -> float:
    return 2.0 * floored_scale_cost(real(end - start), total(cost.moments, 0, start, end)[0])


@implements(segment_cost, Bernoulli)
def _bernoulli(cost: Bernoulli, start: int, end: int) -> float:
    return _of_trials(cost.sums[at(end)] - cost.sums[at(start)], real(end - start))


@implements(segment_cost, Binomial)
def _binomial(cost: Binomial, start: int, end: int) -> float:
    trials = cost.trials[at(end)] - cost.trials[at(start)]
    return _of_trials(cost.sums[at(end)] - cost.sums[at(start)], trials)
