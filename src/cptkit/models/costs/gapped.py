"""Any cost of one column, taken over the cells that the column has."""

from typing import NamedTuple

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import implements
from cptkit.compiled.lanes import select
from cptkit.models.costs.protocol import Cost, effort, segment_cost


class Gapped(NamedTuple):
    """`cost` has the observed cells alone, and `ranks[t]` says how many of them come before row t.

    A segment without any costs nothing. So splitting a segment still never raises its cost.
    """

    cost: Cost
    ranks: np.ndarray


def join_columns(costs: list[Cost], missing: np.ndarray) -> Gapped:
    """One cost from each column's own, which are of one class, laid out as `Columns` expects."""
    n, n_columns = missing.shape
    ranks = np.zeros((n_columns, n + 1), np.int64)
    np.cumsum(~missing.T, axis=1, out=ranks[:, 1:])
    sizes = ranks[:, -1] + 1
    ranks += (sizes.cumsum() - sizes)[:, None]
    # The last entry is there twice, so that an empty segment at the very end may read one cell on.
    fields = (np.concatenate((*parts, parts[-1][..., -1:]), axis=-1) for parts in zip(*costs, strict=True))
    return Gapped(type(costs[0])(*fields), ranks.ravel())


@implements(segment_cost, Gapped)
def _gapped(cost: Gapped, start: int, end: int) -> float:
    first, last = cost.ranks[at(start)], cost.ranks[at(end)]
    # No branch, so that it vectorises.
    value = segment_cost(cost.cost, first, select(last > first, last, first + 1))
    return select(last > first, value, 0.0)


@implements(effort, Gapped)
def _gapped_effort(cost: Gapped) -> int:
    return 2 * effort(cost.cost)
