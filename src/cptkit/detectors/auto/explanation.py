"""What the default decided, in words."""

from collections.abc import Sequence

import numpy as np

from cptkit.core.display import counted
from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.decomposition import Decomposition
from cptkit.models.constants import CLIP, PRECISION, VISIBLE
from cptkit.models.kinds import kind_of
from cptkit.models.seasons.cycles import Cycle

_SIGNALS = {
    "levels": ("flat", "flat between changes"),
    "slope": ("one straight line", "one steady slope with steps in it"),
    "curve": ("a smooth curve", "a smooth curve"),
    "lines": ("one straight line", "straight between changes"),
}
_OF_THE_RESIDUALS = ("var", "autocorrelation", "season", "shape")
_SEASONS = {"day": "a daily", "week": "a weekly", "month": "a monthly", "year": "a yearly"}
# Noise that takes more than a twentieth of the series to forget a shock cannot be told from a random walk.
_UNIT_ROOT = 20


def summarise_noise(fit: Decomposition) -> tuple[float, float]:
    """The noise's deviation and lag-one correlation: for a random walk, the deviation of its step and 1."""
    noise, sigma, unit = fit.signal.noise, fit.channel.judge.sigma, fit.channel.unit
    if sigma is not None:
        return float(unit * sigma), 0.0
    residuals = fit.residuals[~fit.outliers]
    if len(residuals) < 2 or _is_noiseless(fit):
        return 0.0, 0.0
    if _is_walk(fit):
        return unit * float(np.diff(residuals).std()), 1.0
    correlation = noise.autocorrelation
    return unit * float(residuals.std()), correlation * (correlation**2 * len(residuals) > CLIP**2) + 0.0


def name_of_model(fits: Sequence[Decomposition], change_in: str) -> str:
    """The model in a few words."""
    if not fits:
        return "constant"
    fit = _most_persistent(fits)
    noise, correlation = fit.signal.noise, summarise_noise(fit)[1]
    parts = (
        "smooth curve" if any(each.signal.form == "curve" for each in fits) else change_in,
        any(each.seasons.cycles for each in fits) and "season",
        correlation and ("random walk" if correlation == 1 else "ARMA" if noise.ar2 or noise.ma else "AR(1)"),
    )
    return " + ".join(part for part in parts if part)


def explain(
    fits: Sequence[Decomposition], changes: Changes, episodes: np.ndarray | None, n_outliers: int
) -> str:
    """The model in sentences."""
    if not fits:
        return "The series is constant."
    fit = max(fits, key=lambda each: list(_SIGNALS).index(each.signal.form))
    bends = len(fit.changes.places) and (fit.changes.kinds == "slope").all()
    signal = "a line that bends" if bends else _SIGNALS[fit.signal.form][bool(len(fit.changes.places))]
    cycles = {_season(each): None for one in fits for each in one.seasons.cycles}
    seasons = ", plus " + " and ".join(cycles) if 0 < len(cycles) <= 4 else ", plus seasons" * bool(cycles)
    covariates = ", once the covariates' effects are taken out" * (fit.channel.covariates is not None)
    sentences = [f"The signal is {signal}{seasons}{covariates}.", _noise(_most_persistent(fits))]
    kinds = {"var" if each == "meanvar" else each for each in changes.kinds.tolist()}
    if other := [kind_of(each).words for each in _OF_THE_RESIDUALS if each in kinds]:
        sentences.append(f"There are changes in {' and in '.join(other)}.")
    if episodes is not None:
        sentences.append(f"{counted(len(episodes), 'excursion')} came back: see .episodes.")
    elif n_outliers:
        sentences.append(
            f"{counted(n_outliers, 'outlier')} {'was' if n_outliers == 1 else 'were'} set aside."
        )
    if any(each.outliers[-1] for each in fits):
        sentences.append("The last point is far off its level: an outlier, or the start of a change.")
    return " ".join(sentences)


def _season(cycle: Cycle) -> str:
    if cycle.name:
        return f"{_SEASONS[cycle.name]} season"
    return f"a season of period {round(cycle.period, 2):g}"


def _noise(fit: Decomposition) -> str:
    noise, correlation = fit.signal.noise, summarise_noise(fit)[1]
    if _is_noiseless(fit):
        return "There is no noise."
    if correlation == 1:
        return "The level wanders like a random walk, and only what stands out from that is a change."
    if noise.rings and noise.wanders:
        return "What is left swings up and down, without a steady period."
    if correlation and noise.ma > 0:
        return f"The level drifts beneath the noise, whose autocorrelation is {correlation:.2f}."
    return f"The noise has autocorrelation {correlation:.2f}." if correlation else "The noise is independent."


def _most_persistent(fits: Sequence[Decomposition]) -> Decomposition:
    return max(fits, key=lambda each: each.signal.noise.inflation)


def _is_noiseless(fit: Decomposition) -> bool:
    precision = max(PRECISION * fit.seasons.values.std(), 1e-12 * np.abs(fit.channel.x).max())
    return bool(np.abs(fit.residuals[~fit.outliers]).max(initial=0) <= precision)


def _is_walk(fit: Decomposition) -> bool:
    noise = fit.signal.noise
    return 1 - noise.autocorrelation < min(_UNIT_ROOT / len(fit.aside), VISIBLE) and not noise.rings
