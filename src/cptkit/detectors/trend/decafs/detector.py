"""DeCAFS (Romano, Rigaill, Runge and Fearnhead 2022): jumps in a mean that also drifts, in AR(1) noise.

    x[t] = mean[t] + noise[t]
    mean[t] = mean[t-1] + jump[t] + N(0, drift^2)
    noise[t] = rho noise[t-1] + N(0, sigma^2)

Given the parameters, the search is exact. Those not given are fitted in turn with the jumps.
"""

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.detectors.trend.decafs.drift import LAGS, DriftModel, Parameters, from_differences
from cptkit.detectors.trend.decafs.kernel import best_jumps, noise_path
from cptkit.models.cost_model import mean_cost
from cptkit.models.penalties import Penalty, penalty_settings, penalty_value
from cptkit.models.scaling import Sigma, is_noiseless, noise_scale, noise_scales
from cptkit.search.penalised import optimal_partition

ESTIMATORS = ("likelihood", "differences")
MAX_RHO = 0.999
_MOST_DRIFT = 1e6
_NEGLIGIBLE_DRIFT = 1e-100
_MOST_ROUNDS = 5


def decafs(
    data: Sample,
    *,
    penalty: Penalty = "MBIC",
    sigma: Sigma | None = None,
    drift: float | None = None,
    rho: float | None = None,
    estimator: str | None = None,
) -> Finding:
    """DeCAFS: jumps in a mean that also drifts as a random walk, in AR(1) noise.

    Parameters
    ----------
    penalty : str or float
        The penalty for each jump: 3 log n by default, with no length term.
    sigma : float
        The deviation of the noise's innovations.
    drift : float, default estimated
        The deviation of the walk's steps. 0 means no drift.
    rho : float, default estimated
        The noise's autocorrelation, from 0 to 0.999.
    estimator : str, default "likelihood"
        "likelihood" fits the jumps and the missing parameters in turn. "differences" is the paper's
        estimator.

    References
    ----------
    Romano, Rigaill, Runge and Fearnhead (2022). Detecting abrupt changes in the presence of local
    fluctuations and autocorrelated noise. JASA 117.
    """
    given = [value is not None for value in (sigma, drift, rho)]
    if estimator is not None and checks.choice("estimator", estimator, ESTIMATORS) == "differences":
        if any(given):
            raise ValueError(
                "estimator='differences' fits sigma, drift and rho together, so give none of them."
            )
        data.require(2 * LAGS, "estimator='differences'")
        sigma, drift, rho = from_differences(data.x)
    elif estimator is not None and all(given):
        raise ValueError("sigma, drift and rho are all given, so estimator does not apply.")
    data.require(2 if None not in (sigma, drift, rho) else 6, "decafs")
    unit = float(noise_scales(data, sigma)[0])
    if drift is not None:
        drift = checks.number("drift", drift, 0, _MOST_DRIFT * unit) / unit
        drift = drift if drift > _NEGLIGIBLE_DRIFT else 0.0
    model = DriftModel(
        np.diff(data.x) / unit,
        None if sigma is None else 1.0,
        drift,
        None if rho is None else checks.number("rho", rho, 0, MAX_RHO),
    )
    beta = penalty_value(penalty, data.n, 1)

    def search(known: Parameters) -> np.ndarray:
        if known.drift == known.rho == 0:  # plain steps, for which there is a faster exact search
            cost, _ = mean_cost(data.values, np.array([unit * known.sigma]))
            return optimal_partition(cost, data.n, beta, 1, False)[0]
        return best_jumps(model.moves / known.sigma, known.rho, known.wander, beta)

    if sigma is not None and model.drift is not None and model.rho is not None:
        parameters = Parameters(1.0, model.drift, model.rho)
        found = search(parameters)
    else:
        # Steps and drift can pass for each other, so start once from each explanation.
        steps = search(Parameters(noise_scale(data.x) / unit, 0.0, 0.0))
        starts = [steps] if is_noiseless(data.x) else [steps, model.outlying_moves(beta)]
        parameters, found = model.alternate(search, starts, beta, _MOST_ROUNDS)

    noise = noise_path(model.moves, model.marks(found), parameters.rho, parameters.wander)
    fitted = data.x - unit * noise
    settings = {"sigma": unit * parameters.sigma, "drift": unit * parameters.drift, "rho": parameters.rho}
    sizes = fitted[found] - fitted[found - 1]
    return Finding(
        found, penalty_settings(penalty, beta) | settings, fitted=fitted, per_change={"size": sizes}
    )
