"""The change point model (Hawkins, Qiu and Kang 2003; Ross 2015): a two-sample test at every split.

The threshold falls as a run grows, so that each observation has the same chance, 1 / arl0, of a false alarm.
"""

import functools

import numpy as np

from cptkit.core import checks
from cptkit.detectors.sequential import cpm_kernel
from cptkit.detectors.sequential.focus_monitor import mean_watcher
from cptkit.detectors.sequential.thresholds import choose_threshold, tabulated
from cptkit.detectors.sequential.watcher import Baseline, Watcher

DEFAULT_WINDOW, MAX_WINDOW = 1000, 20_000
SHORTEST_RUN = 5

MODELS = {
    "Student": "mean",
    "Mann-Whitney": "mean",
    "Mood": "var",
    "GLR": "meanvar",
    "Lepage": "meanvar",
    "Kolmogorov-Smirnov": "distribution",
}
"""What each statistic looks for. The first for each kind of change is its default."""

_KINDS = {
    "Mann-Whitney": cpm_kernel.MANN_WHITNEY,
    "Mood": cpm_kernel.MOOD,
    "GLR": cpm_kernel.GLR,
    "Lepage": cpm_kernel.LEPAGE,
    "Kolmogorov-Smirnov": cpm_kernel.KOLMOGOROV_SMIRNOV,
}
# Runs past this length have its threshold: by then Student's t is as good as normal.
_LONGEST_RUN = 2000


def cpm(
    baseline: Baseline,
    *,
    arl0: float | None = None,
    threshold: float | None = None,
    change_in: str | None = None,
    statistic: str | None = None,
    window: int | None = None,
) -> Watcher:
    """Watch for a change in mean, variance or distribution. The rank tests take any noise.

    Parameters
    ----------
    statistic : str, default from `change_in`
        "Student" or "Mann-Whitney" for a mean, "Mood" for a variance, "GLR" or "Lepage" for both, or
        "Kolmogorov-Smirnov" for a distribution.
    window : int, default 1000, except with Student
        How many recent values are kept, from 100 to 20,000. GLR summarises older ones. Rank tests forget
        them, and then test no split in the window's oldest quarter. Student tests every split, and takes no
        window.

    References
    ----------
    Hawkins, Qiu and Kang (2003). The changepoint model for statistical process control. Journal of Quality
    Technology 35.
    Ross (2015). Parametric and nonparametric sequential change detection in R: the cpm package. Journal of
    Statistical Software 66.
    """
    if baseline.sigma is not None:
        raise ValueError("cpm compares the data with itself, so it takes no mean or sigma. Use focus.")
    statistic = choose_statistic(statistic, change_in)
    settings = choose_threshold(arl0, threshold, lambda arl0: float(run_limits(statistic, arl0)[-1]))
    limits = (
        run_limits(statistic, settings["arl0"]) if threshold is None else np.array([settings["threshold"]])
    )
    settings = {"statistic": statistic, **settings}
    if statistic == "Student":
        if window is not None:
            raise ValueError("window does not apply to the Student statistic, which tests every split.")
        return mean_watcher(baseline, settings, baseline.first_split(2), limits, student=True)
    window = DEFAULT_WINDOW if window is None else checks.integer("window", window, 100, MAX_WINDOW)
    return Watcher(
        cpm_kernel.watch_splits,
        baseline,
        settings | {"window": window},
        # A monitor cannot read on past an alarm, as a replay can, to place the change well.
        (baseline.first_split(2), _KINDS[statistic], baseline.trusted, limits),
        indices={"counts": (1, window)},
        storage={"values": (cpm_kernel.N_ROWS, window)},
        ranked=statistic != "GLR",
    )


def choose_statistic(statistic: str | None, change_in: str | None) -> str:
    if change_in is not None:
        change_in = checks.choice("change_in", change_in, dict.fromkeys(MODELS.values()))
    fitting = [name for name, model in MODELS.items() if change_in in (None, model)]
    statistic = fitting[0] if statistic is None else checks.choice("statistic", statistic, MODELS)
    if statistic not in fitting:
        raise ValueError(
            f"the {statistic} statistic looks for a change in {MODELS[statistic]}, not in {change_in}. "
            f"Leave change_in out, or take {' or '.join(fitting)}."
        )
    return statistic


@functools.lru_cache(maxsize=64)
def run_limits(statistic: str, arl0: float) -> np.ndarray:
    """The threshold for a run of each length from 0."""
    sizes, levels = tabulated(statistic, arl0)
    n = np.maximum(np.arange(_LONGEST_RUN + 1.0), SHORTEST_RUN)
    return from_level(statistic, np.interp(-1 / n, -1 / sizes, levels), n)


def from_level(statistic: str, level: np.ndarray, n: np.ndarray) -> np.ndarray:
    """A statistic from its level, the scale on which one split's tail falls about as exp(-level)."""
    match statistic:
        case "Student":
            freedom = n - 2
            spread = ((8 * freedom + 1) / (8 * freedom + 3)) ** 2 * freedom
            return np.sqrt((n - 4) * np.expm1(2 * level / spread))
        case "Mann-Whitney" | "Mood":
            return np.sqrt(2 * level)
        case "Kolmogorov-Smirnov":
            return np.sqrt(level / 2)
    return 2 * level
