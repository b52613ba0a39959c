"""Whether a fit's own residuals plainly break what its method assumes."""

import math

import numpy as np

from cptkit.models.kinds import kind_of
from cptkit.models.noise import autocorrelation
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.result.fit import Fit

# Less memory than this hardly moves a threshold, however many points confirm it.
_LEAST_MEMORY = 0.25
_LEAST_EXCESS_KURTOSIS = 2.0
_STANDARD_ERRORS = 4


def broken_assumption(fit: Fit) -> str | None:
    """A sentence that names the fault and the remedy, or None. It takes one pass, since every printout asks."""
    sample, places = fit.series.sample, fit.finding.changepoints
    unmodelled = {"memory", "tails"} - set(fit.detector.allows)
    if not unmodelled or kind_of(fit.change_in).dependence or sample.missing is not None:
        return None
    residuals, bounds = (
        (sample.values - fit.signal) / (np.ptp(sample.values, axis=0) + 1e-300),
        segment_bounds(places, sample.n),
    )
    if kind_of(fit.change_in).spread:
        residuals = residuals / np.sqrt(segment_means(residuals**2, bounds) + 1e-24).repeat(
            np.diff(bounds), axis=0
        )
    squares, rho = residuals**2, autocorrelation(residuals, len(places) + 1)
    if squares.mean() < 1e-20:
        return None
    kurtosis = float(np.mean(np.mean(squares**2, axis=0) / (squares.mean(axis=0) ** 2 + 1e-300)))
    # A search that assumes light tails gives each outlier a segment of its own, and so hides it.
    spikes = np.count_nonzero(np.diff(bounds)[1:-1] == 1)
    heavy = spikes > 1 or kurtosis - 3 > max(
        _LEAST_EXCESS_KURTOSIS, _STANDARD_ERRORS * math.sqrt(24 / sample.n)
    )
    if "memory" in unmodelled and rho > max(_LEAST_MEMORY, _STANDARD_ERRORS / math.sqrt(sample.n)):
        fault = f"The residuals are autocorrelated ({rho:.2f}), and {fit.method} assumes independent noise"
    elif "tails" in unmodelled and fit.assumed.family == "gaussian" and heavy:
        fault = f"The noise has outliers or heavy tails, and {fit.method} assumes that it is Gaussian"
    else:
        return None
    return f'{fault}, so some of these changes may be false. The default method, "auto", allows for that.'
