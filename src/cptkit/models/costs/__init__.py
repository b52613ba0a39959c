"""Segment costs. Every cost for the shared searches lives in this folder, which their cache watches."""

import numpy as np

from cptkit.compiled.jit import kernel
from cptkit.models.costs.protocol import (
    Columns,
    Cost,
    costs_from,
    costs_to,
    dominated,
    effort,
    prunable,
    segment_cost,
    shortest,
    split_cost,
    undercuts,
    unshared,
)

__all__ = [
    "Columns",
    "Cost",
    "costs_from",
    "costs_to",
    "dominated",
    "effort",
    "prunable",
    "segment_cost",
    "segment_costs",
    "shortest",
    "split_cost",
    "undercuts",
    "unshared",
]


@kernel
def segment_costs(cost: Cost, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The cost of each segment [starts[i], ends[i])."""
    out = np.empty(starts.size)
    for i in range(starts.size):
        out[i] = segment_cost(cost, starts[i], ends[i])
    return out
