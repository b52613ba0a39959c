"""Binary segmentation (Scott and Knott 1974).

Take the split that saves the most cost in any segment, and repeat until none saves more than the penalty.
"""

from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.penalised.objective import minimise
from cptkit.models.cost_model import CostModel
from cptkit.models.penalties import Penalty, penalty_settings, penalty_value
from cptkit.models.scaling import Sigma
from cptkit.search.paths import split_path


def binseg(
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
) -> Finding:
    """Binary segmentation: take the best split of any segment, until none saves more than the penalty.

    Parameters
    ----------
    penalty : str or float, default "MBIC"
    n_changes : int
        Make exactly this many splits, in place of a penalty.
    min_size : int, default 1 for mean; 2 for var, meanvar and other families; 3 for trend
    sigma : float or list of float
        The noise deviation, for a Gaussian mean or trend: one number, or one for each column.

    References
    ----------
    Scott and Knott (1974). A cluster analysis method for grouping means in the analysis of variance.
    Biometrics 30.
    """

    def search(model: CostModel, penalty: Penalty) -> Finding:
        beta = penalty_value(penalty, model.n, model.n_parameters)
        splits, gains, _ = split_path(model, beta, n_changes, max_changes, length_term=penalty == "MBIC")
        details = {"split_order": data.original(splits), "split_gains": gains}
        return Finding(np.sort(splits), penalty_settings(penalty, beta) | model.settings, details)

    return minimise(
        search, data, change_in, family, penalty, n_changes, max_changes, min_size, sigma, cost, None
    )
