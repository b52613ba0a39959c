"""Moving changes to their best places, given their neighbours."""

from collections.abc import Callable, Sequence

import numpy as np

from cptkit.models.cost_model import CostModel
from cptkit.models.costs import segment_costs
from cptkit.models.signal import segment_bounds

BestPlaces = Callable[[np.ndarray, np.ndarray], np.ndarray | Sequence[int]]
"""From some changes' numbers and their windows, each (start, first place, last place, end), to places."""


def relocate(
    bounds: np.ndarray, lowest: np.ndarray, highest: np.ndarray, margin: int, best: BestPlaces
) -> np.ndarray:
    """The bounds with each change moved within its range, and no nearer than `margin` to a neighbour.

    Every second change moves at once, so that each is placed against its neighbours' present places.
    """
    bounds = bounds.copy()
    for parity in (0, 1):
        moving = np.arange(parity, len(lowest), 2)
        starts, ends = bounds[moving], bounds[moving + 2]
        first, last = np.maximum(lowest[moving], starts + margin), np.minimum(highest[moving], ends - margin)
        if (free := first < last).any():
            bounds[moving[free] + 1] = best(moving[free], np.array((starts, first, last, ends)).T[free])
    return bounds


def relocate_freely(
    changepoints: np.ndarray, n: int, best_splits: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each change at the best split between its neighbours, by a search that takes starts and ends."""

    def best(_: np.ndarray, windows: np.ndarray) -> np.ndarray:
        return best_splits(windows[:, 0].copy(), windows[:, 3].copy())

    lowest, highest = np.zeros_like(changepoints), np.full_like(changepoints, n)
    return relocate(segment_bounds(changepoints, n), lowest, highest, 1, best)[1:-1]


def least_cost(models: Sequence[CostModel]) -> BestPlaces:
    """The places where these models' costs add up to least."""

    def place(start: int, first: int, last: int, end: int) -> int:
        places = np.arange(first, last + 1)
        sides = (np.full_like(places, start), places), (places, np.full_like(places, end))
        costs = sum(segment_costs(model.cost, *side) for model in models for side in sides)
        return int(places[np.argmin(costs)])

    return lambda _, windows: [place(*window) for window in windows.tolist()]
