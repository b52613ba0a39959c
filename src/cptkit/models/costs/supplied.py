"""A user's own cost, in Python or compiled. Each evaluation is dear, so these bodies make few."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cptkit.compiled.interpreter import Uncompilable, insist_on_compiling
from cptkit.compiled.jit import by_class, implements, instruction, subroutine
from cptkit.models.costs.protocol import (
    Cost,
    costs_from,
    costs_to,
    effort,
    prunable,
    segment_cost,
    shortest,
    undercuts,
)

# A segment too short for the cost bounds nothing. This is finite, since searches add it to infinity.
_NO_BOUND = -1e300
_ANCHOR_SPACING = 8


class Supplied(NamedTuple):
    """The cost that `source` gives a segment of `min_size` or more.

    `tails[t]` is NaN until it holds the cost from the anchor before t to t.
    """

    source: Any
    min_size: int
    prune: bool
    tails: np.ndarray


class InPython(Uncompilable):
    """A source that is a function of a segment's start and end."""

    def __init__(self, function: Callable[[int, int], float]) -> None:
        self.function = function


class AtAddress(NamedTuple):
    """A source that is a C function of (data, start, end), so that one compiled search serves them all.

    Where the function fails it returns NaN, and `fault` gets that segment.
    """

    address: int
    data: int
    fault: np.ndarray


def _call_pointer(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    from llvmlite import ir

    kind = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)] * 3)
    return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])


@instruction("f8(i8, i8, i8, i8)", _call_pointer)
def _call(address: int, data: int, start: int, end: int) -> float:
    insist_on_compiling()


@by_class
def _evaluate(source: Any, start: int, end: int) -> float:
    return source.function(int(start), int(end))


@implements(_evaluate, AtAddress)
def _evaluate_compiled(source: AtAddress, start: int, end: int) -> float:
    if source.fault[1] == 0:
        value = _call(source.address, source.data, start, end)
        if abs(value) < np.inf:
            return value
        source.fault[0], source.fault[1] = start, end
    return 0.0


@implements(segment_cost, Supplied)
def _supplied(cost: Supplied, start: int, end: int) -> float:
    return _evaluate(cost.source, start, end) if end - start >= cost.min_size else _NO_BOUND


@implements(costs_from, Supplied)
def _supplied_from(cost: Supplied, start: int, first_end: int, count: int, out: np.ndarray) -> None:
    for i in range(count):
        out[i] = segment_cost(cost, start, first_end + i)


@implements(costs_to, Supplied)
def _supplied_to(cost: Supplied, first_start: int, end: int, count: int, out: np.ndarray) -> None:
    for i in range(count):
        out[i] = segment_cost(cost, first_start + i, end)


@subroutine
def _undercuts(cost: Cost, start: int, first_end: int, count: int, base: float, best: np.ndarray) -> bool:
    """Most ends are ruled out by cost(start, anchor) + cost(anchor, end), whose terms many segments share."""
    known, head, tails, least = -1, 0.0, cost.tails, cost.min_size
    for end in range(first_end, first_end + count):
        bar = best[end] - base
        if not bar > -np.inf:  # past the block, or from a start that no segmentation reaches
            return False
        anchor = (end - least) // _ANCHOR_SPACING * _ANCHOR_SPACING
        if cost.prune and anchor - start >= least:
            if anchor != known:
                known, head = anchor, segment_cost(cost, start, anchor)
            if tails[end] != tails[end]:
                tails[end] = segment_cost(cost, anchor, end)
            if head + tails[end] >= bar:
                continue
        if segment_cost(cost, start, end) < bar:
            return True
    return False


@implements(undercuts, Supplied)
def _supplied_undercuts(
    cost: Supplied, start: int, first_end: int, count: int, base: float, best: np.ndarray, scratch: np.ndarray
) -> bool:
    return _undercuts(cost, start, first_end, count, base, best)


@implements(shortest, Supplied)
def _supplied_shortest(cost: Supplied) -> int:
    return cost.min_size


@implements(prunable, Supplied)
def _supplied_prunable(cost: Supplied) -> bool:
    return cost.prune


@implements(effort, Supplied)
def _supplied_effort(cost: Supplied) -> int:
    """It reads the whole segment, which may be the whole series."""
    return cost.tails.size
