"""What a search may ask of a cost.

A cost is a NamedTuple of prefix sums with an implementation of `segment_cost`. It is -2 times the maximised
log-likelihood, up to terms that add to the same total under every segmentation. Its bounds may be
`lanes`. Pruning relies on one property, which every such cost has: splitting a segment never raises it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import by_class, implements
from cptkit.compiled.lanes import ever, lanes

Cost = Any


class Columns(NamedTuple):
    """The sum of one cost over several columns, whose prefix sums lie end to end, `stride` apart."""

    cost: Cost
    n_columns: int
    stride: int


@by_class
def segment_cost(cost: Cost, start: int, end: int) -> float:
    """The cost of the non-empty segment [start, end). Every cost implements this one."""
    raise NotImplementedError


@by_class
def costs_from(cost: Cost, start: int, first_end: int, count: int, out: np.ndarray) -> None:
    """out[i] = the cost of [start, first_end + i), for i below count."""
    for i in lanes(0, count):
        out[at(i)] = segment_cost(cost, start, first_end + i)


@by_class
def costs_to(cost: Cost, first_start: int, end: int, count: int, out: np.ndarray) -> None:
    """out[i] = the cost of [first_start + i, end), for i below count."""
    for i in lanes(0, count):
        out[at(i)] = segment_cost(cost, first_start + i, end)


@by_class
def split_cost(cost: Cost, start: int, place: int, end: int) -> float:
    """The cost of [start, place) plus that of [place, end)."""
    return segment_cost(cost, start, place) + segment_cost(cost, place, end)


@by_class
def undercuts(
    cost: Cost, start: int, first_end: int, count: int, base: float, best: np.ndarray, scratch: np.ndarray
) -> bool:
    """Whether base + the cost of [start, end) is below best[end], for any of `count` ends in a row."""
    costs_from(cost, start, first_end, count, scratch)
    found = False
    for i in lanes(0, count):
        found |= ever(base + scratch[at(i)] < best[at(first_end + i)])
    return found


@by_class
def dominated(
    cost: Cost, earlier: int, start: int, later: int, rise_before: float, rise_after: float
) -> bool:
    """Whether, for every parameter value, a segment from `earlier` or `later` beats one from `start`.

    The rises are the differences between the costs of opening a segment at these three positions.
    Implementing this is optional: it speeds up the exact search around weak changes.
    """
    return False


@by_class
def effort(cost: Cost) -> int:
    """Roughly how many simple costs one evaluation is worth, to pace the checks for Ctrl-C."""
    return 1


@by_class
def prunable(cost: Cost) -> bool:
    """Whether splitting a segment never raises its cost. Otherwise the exact search tries every start."""
    return True


@by_class
def shortest(cost: Cost) -> int:
    """The length below which a segment's cost is no use as a bound."""
    return 1


@functools.singledispatch
def unshared(cost: Cost) -> Cost:
    """The cost for a second thread. One that has scratch space registers how to get its own."""
    return cost


@implements(effort, Columns)
def _column_effort(cost: Columns) -> int:
    return cost.n_columns * effort(cost.cost)


@implements(segment_cost, Columns)
def _column_sum(cost: Columns, start: int, end: int) -> float:
    total = 0.0
    for column in range(cost.n_columns):
        total += segment_cost(cost.cost, start + column * cost.stride, end + column * cost.stride)
    return total


# Columns go in the outer loop, so that the inner one still runs along time and vectorises.
@implements(costs_from, Columns)
def _column_sums_from(cost: Columns, start: int, first_end: int, count: int, out: np.ndarray) -> None:
    for i in lanes(0, count):
        out[at(i)] = 0.0
    for column in range(cost.n_columns):
        shift = column * cost.stride
        for i in lanes(0, count):
            out[at(i)] += segment_cost(cost.cost, start + shift, first_end + shift + i)


@implements(costs_to, Columns)
def _column_sums_to(cost: Columns, first_start: int, end: int, count: int, out: np.ndarray) -> None:
    for i in lanes(0, count):
        out[at(i)] = 0.0
    for column in range(cost.n_columns):
        shift = column * cost.stride
        for i in lanes(0, count):
            out[at(i)] += segment_cost(cost.cost, first_start + shift + i, end + shift)
