"""What a classical test's baseline holds besides Gaussian noise."""

import math

import numpy as np

from cptkit.detectors.sequential.watcher_kernel import t_square_at
from cptkit.models.constants import CLIP
from cptkit.models.noise import autocorrelation, has_two_modes
from cptkit.models.scaling_kernel import MEDIAN_OF_ABSOLUTE_NORMAL
from cptkit.result.assumptions import is_persistent

# Gaussian noise is this far out 7 times in a million, and passes the next once in 2,000.
_BAD, _OUTLYING = 4.5, 3.5
_FEW = 2
_SMALL_COUNTS = 10
_SHORTEST_JUDGED = 20


def robust_moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation, without its bad readings."""
    rows = without_bad_readings(rows)
    return rows.mean(axis=0), rows.std(axis=0)


def without_bad_readings(rows: np.ndarray) -> np.ndarray:
    """The rows, with the median in place of any value that Gaussian noise could not have given."""
    centre, gaps, deviation = _about_the_median(rows)
    # The median deviation is worth about half as many values. Where most are tied, the largest few go.
    reach = deviation * math.sqrt(t_square_at(_BAD, max(len(rows) / 2, 1)))
    tied = np.sort(gaps, axis=0)[max(len(rows) - 1 - _FEW, 0)] * _BAD * 2
    return np.where(gaps > np.where(deviation > 0, reach, tied), centre, rows)


def broken_assumption(rows: np.ndarray, method: str, ranked: bool) -> str:
    """A sentence that names what the baseline plainly has and the method does not allow for, or ""."""
    rows = rows[:, np.ptp(rows, axis=0) > 1e-12 * np.abs(rows).max(axis=0)]
    if len(rows) < _SHORTEST_JUDGED or not rows.size:
        return ""
    clean = without_bad_readings(rows)
    z = (clean - clean.mean(axis=0)) / (np.ptp(clean, axis=0) + 1e-300)
    z = z / (z.std(axis=0) + 1e-300)
    if is_persistent(rho := autocorrelation(z, 1), len(z)):
        fault = f"is autocorrelated ({rho:.2f}), and {method} assumes independent noise"
    elif not ranked and (shape := _shape(rows, z)):
        fault = f"{shape}, and {method} assumes Gaussian noise"
    else:
        return ""
    remedy = 'The default monitor, "auto", allows for that.'
    return f"The baseline {fault}, so false alarms will come sooner than arl0 says. {remedy}"


def _shape(rows: np.ndarray, z: np.ndarray) -> str:
    _, gaps, deviation = _about_the_median(rows)
    if (rows == np.rint(rows)).all() and rows.min() >= 0 and np.median(rows) < _SMALL_COUNTS:
        return "holds small counts"
    outlying = np.count_nonzero(gaps > deviation * math.sqrt(t_square_at(_OUTLYING, len(rows) / 2)))
    if deviation.all() and outlying > max(_FEW, rows.size / 100):
        return "has outliers or heavy tails"
    if deviation.all() and np.mean(z**3) ** 2 > max(0.25, (CLIP + 1) ** 2 * 6 / z.size):
        return "is skewed"
    return "has two modes" if len(z) > 2 * _SHORTEST_JUDGED and has_two_modes(z.ravel()) else ""


def _about_the_median(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre = np.median(rows, axis=0)
    gaps = np.abs(rows - centre)
    return centre, gaps, np.median(gaps, axis=0) / MEDIAN_OF_ABSOLUTE_NORMAL
