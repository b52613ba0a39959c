"""CPOP (Fearnhead, Maidstone and Letchford 2019): the best continuous piecewise-linear fit.

It minimises the residual sum of squares, in noise deviations, plus a penalty for each knot.
"""

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.trend.cpop_kernel import best_knots
from cptkit.models.cost_model import trend_cost
from cptkit.models.penalties import Penalty, default_penalty, penalty_settings, penalty_value
from cptkit.models.scaling import Sigma, as_setting, standardise, unit_times
from cptkit.models.signal import fit_signal, segment_bounds
from cptkit.search.partition import extend

MAX_OBSERVATIONS = 100_000
_USUAL_COST_OF_JOINING = 5.0


def cpop(
    data: Sample, *, penalty: Penalty | None = None, min_size: int = 1, sigma: Sigma | None = None
) -> Finding:
    """CPOP: the exact penalised fit of a continuous piecewise-linear signal.

    Parameters
    ----------
    penalty : str or float, default "BIC"
        The penalty for each knot: 2 log max(n, 100) by default. MBIC has no length term here.
    min_size : int
        The shortest segment, in observations.
    sigma : float
        The noise deviation, by default from each point's distance to the line through its neighbours.

    References
    ----------
    Fearnhead, Maidstone and Letchford (2019). Detecting changes in slope with an L0 penalty. Journal of
    Computational and Graphical Statistics 28.
    """
    data.require(max(4, 2 * min_size), f"a knot with min_size={min_size}")
    data.refuse_above(MAX_OBSERVATIONS, "cpop", "segmented")
    z, _, scales = standardise(data, sigma, trend=True)
    penalty = default_penalty("BIC", data.n, 1) if penalty is None else penalty
    beta = penalty_value(penalty, data.n, 1)
    found, objective = _search(unit_times(data), z[:, 0], beta, min_size)
    fitted = fit_signal(data.values, data.times, found, "broken line")[:, 0]
    corners = np.concatenate(([0], found - 1, [data.n - 1]))
    details = {"objective": objective, "knots": data.times[corners], "knot_values": fitted[corners]}
    settings = penalty_settings(penalty, beta) | {"min_size": min_size, "sigma": as_setting(scales)}
    return Finding(found, settings, details, fitted=fitted)


def _search(times: np.ndarray, z: np.ndarray, penalty: float, min_size: int) -> tuple[np.ndarray, float]:
    """Search within a budget, which prunes hard, and raise it until some fit is within it: the optimum."""
    rest, jumps = _cost_with_jumps(times, z, penalty)
    rounding = 1e-3 + 1e-9 * rest[0]

    def solve(shortest: int, excess: float) -> tuple[np.ndarray, float]:
        while True:
            found, objective = best_knots(times, z, penalty, shortest, rest[0] + excess + rounding - rest[1:])
            if objective < np.inf:
                return found, objective
            excess = max(2 * excess, penalty * jumps, 1.0)  # two knots make a jump

    found, objective = solve(1, jumps * min(penalty, _USUAL_COST_OF_JOINING))
    if np.diff(segment_bounds(found, len(z))).min() >= min_size:
        return found, objective
    return solve(min_size, objective - rest[0] + penalty)


def _cost_with_jumps(times: np.ndarray, z: np.ndarray, penalty: float) -> tuple[np.ndarray, int]:
    """A lower bound on the cost of each z[t:], from lines that need not join, and how often they break."""
    n = len(z)
    best, last = np.empty(n + 1), np.empty(n + 1, np.int32)
    best[0] = -penalty
    extend(trend_cost(z[::-1, None], times[::-1]), best, best, last, penalty, 1, False, 0)
    best[0], jumps, position = 0.0, 0, last[n]
    while position > 0:
        jumps, position = jumps + 1, last[position]
    return best[::-1], jumps
