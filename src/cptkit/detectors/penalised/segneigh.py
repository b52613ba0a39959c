"""Segment neighbourhoods (Auger and Lawrence 1989): the exact best fit for each number of changes."""

from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.penalised.objective import minimise
from cptkit.models.cost_model import CostModel
from cptkit.models.penalties import Penalty, penalty_settings, penalty_value
from cptkit.models.scaling import Sigma
from cptkit.search.exact import best_by_count
from cptkit.search.penalised import optimal_partition


def segneigh(
    data: Sample,
    *,
    change_in: str | None = None,
    family: str = "gaussian",
    penalty: Penalty | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int | None = None,
    sigma: Sigma | None = None,
    cost: Any = None,
    prune: bool | None = None,
) -> Finding:
    """Segment neighbourhoods: the exact best fit for each number of changes.

    Parameters
    ----------
    penalty : str or float, default "MBIC"
        A name or a number, which picks the count. MBIC's length term is part of each fit's cost.
    n_changes : int
        Take this count, in place of a penalty.
    max_changes : int, default the count of the penalised optimum
        Where the table of fits ends. The default can cut off nothing better.
    min_size : int, default 1 for mean; 2 for var, meanvar and other families; 3 for trend
    sigma : float or list of float
        The noise deviation, for a Gaussian mean or trend: one number, or one for each column.

    References
    ----------
    Auger and Lawrence (1989). Algorithms for the optimal identification of segment neighborhoods. Bulletin of
    Mathematical Biology 51.
    """

    def search(model: CostModel, penalty: Penalty) -> Finding:
        beta, length_term = penalty_value(penalty, model.n, model.n_parameters), penalty == "MBIC"
        most = max_changes if n_changes is None else n_changes
        if most is None:  # no count above that of the free optimum can win, so the table ends there
            most = len(optimal_partition(model.cost, model.n, beta, model.min_size, length_term)[0])
        solutions, costs = best_by_count(model, min(most, model.n // model.min_size - 1), length_term)
        objectives = costs + model.offset + beta * np.arange(len(costs))
        count = int(np.argmin(objectives)) if n_changes is None else n_changes
        details = {
            "objective": float(objectives[count]),
            "best_by_count": [data.original(solution) for solution in solutions],
            "cost_by_count": costs + model.offset,
        }
        return Finding(solutions[count].copy(), penalty_settings(penalty, beta) | model.settings, details)

    return minimise(
        search, data, change_in, family, penalty, n_changes, max_changes, min_size, sigma, cost, prune
    )
