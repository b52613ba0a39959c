"""EnvCpt (Beaulieu and Killick 2018): twelve explanations of a series, compared by a criterion.

A mean or a trend, with independent, AR(1) or AR(2) errors, is fitted with and without changes. Every
parameter, the variance included, may differ between segments.
"""

import math
from collections.abc import Sequence

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.detectors.trend.envcpt.fitting import (
    DEFAULT_PENALTY,
    SPARE_POINTS,
    Fit,
    autoregression,
    fit_model,
)
from cptkit.models.kinds import kind_of
from cptkit.models.penalties import Penalty, penalty_settings
from cptkit.models.scaling import centre_of, noise_scale
from cptkit.models.scaling_kernel import resolution
from cptkit.models.signal import fit_signal

MAX_OBSERVATIONS = 2_000_000
MODELS = tuple(
    shape + errors + changes
    for shape in ("mean", "trend")
    for errors in ("", "ar1", "ar2")
    for changes in ("", "cpt")
)


def envcpt(
    data: Sample,
    *,
    change_in: str = "meanvar",
    models: str | Sequence[str] = "all",
    criterion: str = "BIC",
    likelihood: str = "full",
    penalty: Penalty | None = None,
    min_size: int | None = None,
) -> Finding:
    """EnvCpt: the best of twelve models, from means and trends with and without changes and memory.

    Parameters
    ----------
    change_in : str
        "meanvar" compares all twelve models. "mean" or "trend" keeps the six of that kind.
    models : str or list of str
        Which to compare: a name such as "trendar1cpt", or a list of names.
    criterion : str
        What chooses between the models: "BIC" or "AIC".
    likelihood : str
        With p lags, "full" scores all n points, and "conditional" leaves out the first p.
    penalty : str or float, default "MBIC"
        The penalty for each change within a model. The default counts a shorter series as 100 points. Only
        meancpt adds MBIC's length term.
    min_size : int, default 4 more than the model's coefficients
        The shortest segment. Models with lags never take less than 6.

    References
    ----------
    Beaulieu and Killick (2018). Distinguishing trends and shifts from memory in climate data. Journal of
    Climate 31.
    """
    names = _model_names(models, change_in)
    criterion = checks.choice("criterion", criterion, ("BIC", "AIC"))
    likelihood = checks.choice("likelihood", likelihood, ("full", "conditional"))
    data.require(2 * max(min_size or 0, 1 + SPARE_POINTS), "room for a change")
    data.refuse_above(MAX_OBSERVATIONS, "envcpt", "auto or decafs")
    unit = _common_floor(data)
    z = (data.x - centre_of(data.x)) / unit
    fits = [fit_model(name, z, data.times, unit, penalty, min_size, likelihood == "full") for name in names]

    deviances, counts = np.array([fit.deviance for fit in fits]), np.array([fit.n_parameters for fit in fits])
    scores = {"aic": deviances + 2 * counts, "bic": deviances + math.log(data.n) * counts}
    chosen = scores[criterion.lower()]
    best, weights = fits[int(np.argmin(chosen))], np.exp((chosen.min() - chosen) / 2)
    table = {
        "model": names,
        "n_changes": np.array([len(fit.changepoints) for fit in fits]),
        "n_parameters": counts,
        "min_size": np.array([fit.min_size for fit in fits]),
        "minus2_loglik": deviances,
        **scores,
        "weight": weights / weights.sum(),
        "changepoints": [data.original(fit.changepoints).tolist() for fit in fits],
    }
    shape = "trend" if best.name.startswith("trend") else "mean"
    settings = {
        "model": best.name,
        "criterion": criterion,
        "likelihood": likelihood,
        "min_size": best.min_size,
    }
    return Finding(
        best.changepoints,
        settings | penalty_settings(DEFAULT_PENALTY if penalty is None else penalty, best.penalty),
        {"model": best.name, "models": table, "tables": ["models"], "explanation": _explain(best, criterion)},
        change_in if shape == "mean" else shape,
        fitted=fit_signal(data.values, data.times, best.changepoints, kind_of(shape).signal)[:, 0],
        per_segment=autoregression(best, z, data.times),
    )


def _model_names(models: str | Sequence[str], change_in: str) -> list[str]:
    valid = [name for name in MODELS if change_in == "meanvar" or name.startswith(change_in)]
    if isinstance(models, str) and models == "all":
        return valid
    asked = {
        checks.choice("model", name, valid) for name in (models if checks.is_sequence(models) else [models])
    }
    if not asked:
        raise ValueError(f"models is empty. Name some of: {', '.join(valid)}.")
    return [name for name in valid if name in asked]


def _common_floor(data: Sample) -> float:
    """One floor for every model's noise, so that ties and exact fits leave their likelihoods comparable."""
    x = data.x
    return min(resolution(x) / math.sqrt(2 * math.pi), noise_scale(x), noise_scale(x, data.times))


def _explain(fit: Fit, criterion: str) -> str:
    shape = "a trend" if fit.name.startswith("trend") else "a mean"
    errors = f"AR({fit.lags})" if fit.lags else "independent"
    changes = "that changes" if len(fit.changepoints) else "that does not change"
    return f"By {criterion}, the best model is {fit.name}: {shape} {changes}, with {errors} errors."
