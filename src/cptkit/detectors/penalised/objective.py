"""What the penalised searches minimise: a built-in cost or the user's own, and a penalty for each change."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cptkit.core.contract import Finding, Sample
from cptkit.core.options import refuse_beside
from cptkit.models.cost_model import CostModel, build_cost_model
from cptkit.models.penalties import SHORT_SERIES, Penalty, choose_penalty, penalty_value
from cptkit.models.scaling import Sigma


def minimise(
    search: Callable[[CostModel, Penalty], Finding],
    data: Sample,
    change_in: str | None,
    family: str,
    penalty: Penalty | None,
    n_changes: int | None,
    max_changes: int | None,
    min_size: int | None,
    sigma: Sigma | None,
    cost: Any,
    prune: bool | None,
) -> Finding:
    """Run a search with the model and the penalty that these options name."""
    if cost is None:
        if prune is not None:
            raise ValueError("prune applies only with cost=: pruning is exact for every built-in cost.")
        model = build_cost_model(data, change_in or "mean", family, sigma, min_size, n_changes)
        return search(model, choose_penalty(penalty, n_changes, max_changes))

    from cptkit.models.user_cost import user_cost_model

    refuse_beside("cost", cost, sigma=sigma, family=None if family == "gaussian" else family)
    if data.weights is not None:
        raise ValueError(
            f"with cost, {data.inputs[-1]} does not apply. Give your cost one more column instead."
        )
    with user_cost_model(data, cost, min_size, n_changes, prune) as model:
        default = model.settings["cost_unit"] * penalty_value("MBIC", max(data.n, SHORT_SERIES), 1)
        finding = search(model, choose_penalty(penalty, n_changes, max_changes, default))
    return replace(finding, change_in=change_in or "distribution")
