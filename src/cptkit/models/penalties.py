"""Named penalties, on the -2 log-likelihood scale."""

import math

from cptkit.core.options import refuse_beside

Penalty = str | float

OVERSHOOT = 0.5826
"""How far a random walk's extreme falls short of a Brownian motion's, in steps (Siegmund 1985)."""

SHORT_SERIES = 100
"""Schwarz's log n is a large-sample penalty. In a shorter series than this, noise exceeds it too often."""


def penalty_value(penalty: Penalty, n: int, n_parameters: int) -> float:
    """The penalty for one change, when each segment has `n_parameters` besides its location.

    MBIC (Zhang and Siegmund 2007) also adds log(length) for each segment, which is the search's job.
    """
    if not isinstance(penalty, str):
        return penalty
    log_n, count = math.log(n), n_parameters + 1
    match penalty:
        case "MBIC":
            return (count + 1) * log_n
        case "BIC" | "SIC":
            return count * log_n
        case "sSIC":
            return count * log_n**1.01
        case "AIC":
            return 2.0 * count
        case "Hannan-Quinn":
            return 2.0 * count * max(math.log(log_n), 0.0)
    return 0.0


def default_penalty(name: str, n: int, n_parameters: int) -> Penalty:
    """The named penalty or, in a short series, its value at `SHORT_SERIES`."""
    return name if n >= SHORT_SERIES else penalty_value(name, SHORT_SERIES, n_parameters)


def penalty_settings(penalty: Penalty, value: float) -> dict[str, Penalty]:
    """How a fit records its penalty: as it was named, and as a number."""
    return {"penalty": penalty, "penalty_value": value}


def choose_penalty(
    penalty: Penalty | None, n_changes: int | None, max_changes: int | None, default: Penalty = "MBIC"
) -> Penalty:
    """The penalty in force. An exact count leaves nothing for a penalty or a cap to decide."""
    refuse_beside("n_changes", n_changes, penalty=penalty, max_changes=max_changes)
    if n_changes is not None:
        return "none"
    return default if penalty is None else penalty
