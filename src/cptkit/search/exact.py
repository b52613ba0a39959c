"""Exact searches under a penalty, for a given number of changes, or for at most that many."""

import numpy as np

from cptkit.core.contract import Finding
from cptkit.models.cost_model import CostModel
from cptkit.models.penalties import Penalty, penalty_settings, penalty_value
from cptkit.search.partition import extend
from cptkit.search.penalised import optimal_partition

MAX_TABLE_CELLS = 1_000_000_000


def search_exactly(
    model: CostModel, penalty: Penalty, n_changes: int | None = None, max_changes: int | None = None
) -> Finding:
    """The optimum for any model, under a penalty, a count or a cap."""
    beta, length_term = penalty_value(penalty, model.n, model.n_parameters), penalty == "MBIC"
    if n_changes is not None:
        found = exactly(model, n_changes)
        objective = model.total_cost(found)
    else:
        found, objective = optimal_partition(model.cost, model.n, beta, model.min_size, length_term)
        if max_changes is not None and len(found) > max_changes:
            found = _at_most(model, max_changes, beta, length_term)
            objective = model.total_cost(found, length_term) + beta * len(found)
    settings = penalty_settings(penalty, beta) | model.settings
    return Finding(found, settings, {"objective": objective + model.offset})


def best_by_count(
    model: CostModel, most: int, length_term: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """The best segmentation with each of 0 to `most` changes, and their costs (Auger and Lawrence 1989)."""
    n = model.n
    if (most + 1) * (n + 2 * most) > MAX_TABLE_CELLS:  # a cell of the solutions' table is twice as wide
        raise ValueError(
            f"an exact search for every count up to {most:,} in {n:,} observations is past the limit of "
            f"{MAX_TABLE_CELLS:,} for (k + 1) (n + 2 k). Use pelt with a penalty, or binseg with n_changes."
        )
    last, costs = np.empty((most + 1, n + 1), np.int32), np.empty(most + 1)
    before = np.full(n + 1, np.inf)
    before[0] = 0.0
    for count in range(most + 1):
        best = np.full(n + 1, np.inf)
        extend(model.cost, before, best, last[count], 0.0, model.min_size, length_term, 0)
        costs[count], before = best[n], best
    # Trace every count back at once: column j of the table holds each solution's change number j.
    table, ends = np.zeros((most + 1, most), np.int64), np.full(most + 1, n)
    for layer in range(most, 0, -1):
        table[layer:, layer - 1] = ends[layer:] = last[layer, ends[layer:]]
    return [table[count, :count] for count in range(most + 1)], costs


def _on_penalty_path(
    model: CostModel, count: int, least_penalty: float, length_term: bool
) -> np.ndarray | None:
    """The best segmentation with `count` changes, if some penalty of at least `least_penalty` selects it.

    This takes a few penalised searches however large the count is, where `best_by_count` takes one a change.
    """

    def solve(penalty: float) -> tuple[np.ndarray, float]:
        found, objective = optimal_partition(model.cost, model.n, penalty, model.min_size, length_term)
        return found, objective - penalty * len(found)

    few = np.empty(0, np.int64)
    few_cost = model.total_cost(few, length_term)
    many, many_cost = solve(least_penalty)
    while len(few) < count < len(many):
        # Where the two solutions tie, any that lies between them does better (Haynes et al. 2017).
        found, cost = solve((few_cost - many_cost) / (len(many) - len(few)))
        if not len(few) < len(found) < len(many):
            return None
        if len(found) <= count:
            few, few_cost = found, cost
        else:
            many, many_cost = found, cost
    return few if len(few) == count else many if len(many) == count else None


def exactly(model: CostModel, count: int) -> np.ndarray:
    """The best segmentation with `count` changes."""
    found = _on_penalty_path(model, count, 0.0, False)
    return best_by_count(model, count)[0][count] if found is None else found


def _at_most(model: CostModel, count: int, penalty: float, length_term: bool) -> np.ndarray:
    """The best penalised segmentation with up to `count` changes, given that the free one has more."""
    found = _on_penalty_path(model, count, penalty, length_term)
    if found is not None:
        return found
    solutions, costs = best_by_count(model, count, length_term)
    return solutions[int(np.argmin(costs + penalty * np.arange(count + 1)))]
