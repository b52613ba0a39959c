"""The exact penalised search, under both its names: `pelt` and `fpop`.

Killick, Fearnhead and Eckley (2012) and Maidstone, Hocking, Rigaill and Fearnhead (2017) minimise the same
objective, the sum of the segments' costs plus a penalty for each change, and differ in how they prune.
The search in `search.partition` prunes in both ways.
"""

from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.penalised.objective import minimise
from cptkit.models.cost_model import CostModel
from cptkit.models.penalties import Penalty, penalty_value
from cptkit.models.scaling import Sigma
from cptkit.search.exact import search_exactly


def pelt(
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
    """The segmentation that exactly minimises its segments' costs plus a penalty for each change.

    Parameters
    ----------
    penalty : str or float, default "MBIC"
    n_changes : int
        The best fit with exactly this many changes, in place of a penalty.
    max_changes : int
        The best penalised fit with at most this many changes.
    min_size : int, default 1 for mean; 2 for var, meanvar and other families; 3 for trend
    sigma : float or list of float
        The noise deviation, for a Gaussian mean or trend: one number, or one for each column.

    References
    ----------
    Killick, Fearnhead and Eckley (2012). Optimal detection of changepoints with a linear computational cost.
    JASA 107.
    Maidstone, Hocking, Rigaill and Fearnhead (2017). On optimal multiple changepoint algorithms for large
    data. Statistics and Computing 27.
    """

    def search(model: CostModel, penalty: Penalty) -> Finding:
        return search_exactly(model, penalty, n_changes, max_changes)

    return minimise(
        search, data, change_in, family, penalty, n_changes, max_changes, min_size, sigma, cost, prune
    )


def pelt_rows(
    rows: np.ndarray,
    *,
    change_in: str = "mean",
    penalty: Penalty = "MBIC",
    min_size: int = 1,
    sigma: Sigma = 0.0,
    **others: Any,
) -> tuple[np.ndarray, np.ndarray] | None:
    """`pelt` on each row without returning to Python, or None if these need more than the plain mean cost."""
    from cptkit.detectors.penalised.pelt_kernel import partition_rows

    n = rows.shape[1]
    if others or change_in != "mean" or isinstance(sigma, tuple) or n < 2 * min_size:
        return None
    found, counts = partition_rows(rows, sigma, penalty_value(penalty, n, 1), min_size, penalty == "MBIC")
    return (found, counts) if len(counts) == len(rows) else None
