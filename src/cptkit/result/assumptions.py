"""Whether a fit's own residuals plainly break what its method assumes."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from cptkit.models.gaps import observed_means
from cptkit.models.kinds import kind_of
from cptkit.models.noise import autocorrelation
from cptkit.models.signal import segment_bounds
from cptkit.result.fit import Fit

# Less memory than this hardly moves a threshold, however many points confirm it.
_LEAST_MEMORY = 0.25
_LEAST_EXCESS_KURTOSIS = 2.0
_STANDARD_ERRORS = 4
_ROUNDING = 1e-10


def broken_assumption(fit: Fit) -> str | None:
    """A sentence that names the fault and the remedy, or None. It is cheap, since every printout asks."""
    unmodelled = {"memory", "tails"} - set(fit.detector.allows)
    match next(noise_faults(fit, unmodelled), None):
        case "memory", rho:
            fault, assumed = f"The residuals are autocorrelated ({rho:.2f})", "independent noise"
        case "tails", _:
            fault, assumed = "The noise has outliers or heavy tails", "that it is Gaussian"
        case _:
            return None
    return (
        f"{fault}, and {fit.method} assumes {assumed}, so some of these changes may be false. "
        'The default method, "auto", allows for that.'
    )


def is_persistent(rho: float, n: int) -> bool:
    """Whether this autocorrelation in n values is plain, and enough to mislead a method."""
    return rho > max(_LEAST_MEMORY, _STANDARD_ERRORS / math.sqrt(n))


def noise_faults(fit: Fit, among: Collection[str] = ("memory", "tails")) -> Iterator[tuple[str, float]]:
    """Which of "memory" and heavy "tails" the fit's residuals plainly have, with the former's correlation."""
    if not among or (residuals := _residuals(fit)) is None:
        return
    rho = autocorrelation(residuals, len(fit.changepoints) + 1)
    if "memory" in among and is_persistent(rho, len(residuals)):
        yield "memory", rho
    if "tails" in among and fit.assumed.family == "gaussian" and _has_outliers(fit, residuals):
        yield "tails", math.nan


def _residuals(fit: Fit) -> np.ndarray | None:
    """The noisy columns' residuals, with 0 in the gaps, or None if they should not look like one noise."""
    sample, kind = fit.series.sample, kind_of(fit.change_in)
    if kind.dependence or (sample.covariates is not None and fit.finding.fitted is None):
        return None
    residuals = fit.even_residuals / (np.ptp(sample.values, axis=0) + 1e-300)
    if kind.spread:
        bounds = segment_bounds(fit.finding.changepoints, sample.n)
        residuals -= observed_means(residuals, bounds, sample.missing).repeat(np.diff(bounds), axis=0)
        deviations = np.sqrt(observed_means(residuals**2, bounds, sample.missing))
        residuals /= np.where(deviations > _ROUNDING, deviations, np.inf).repeat(np.diff(bounds), axis=0)
    if sample.missing is not None:
        residuals[sample.missing] = 0.0
    noisy = np.abs(residuals).max(axis=0) > _ROUNDING
    return residuals[:, noisy] if noisy.any() else None


def _has_outliers(fit: Fit, residuals: np.ndarray) -> bool:
    # A search that assumes light tails gives each outlier a segment of its own, and so hides it.
    if np.count_nonzero(np.diff(fit.finding.changepoints) == 1) > 1:
        return True
    squares, counts = residuals**2, np.count_nonzero(residuals, axis=0)
    kurtosis = float(np.mean(counts * (squares**2).sum(axis=0) / squares.sum(axis=0) ** 2))
    return kurtosis - 3 > max(_LEAST_EXCESS_KURTOSIS, _STANDARD_ERRORS * math.sqrt(24 / counts.mean()))
