"""The default monitor's options."""

from typing import Any

from cptkit.core import checks
from cptkit.core.durations import as_duration, is_duration
from cptkit.detectors.sequential.auto.constants import ARCHIVE
from cptkit.detectors.sequential.auto.learner import Learner, Wanted
from cptkit.detectors.sequential.auto.limits import threshold_for
from cptkit.detectors.sequential.auto.season import Period
from cptkit.detectors.sequential.thresholds import choose_threshold
from cptkit.detectors.sequential.watcher import Baseline
from cptkit.models.constants import LEAST_CYCLES

LONGEST_DURATION = 1000
_SIDES = {"both": 0, "up": 1, "down": -1}


def auto(
    baseline: Baseline,
    *,
    arl0: float | None = None,
    threshold: float | None = None,
    period: Any = None,
    side: str = "both",
    min_change: float | str | None = None,
    min_duration: int = 2,
) -> Learner:
    """Watch a real metric for a change in level or spread. It learns the season, memory and tails.

    Parameters
    ----------
    period : number, duration or list, default learned
        The seasons: numbers of steps, or durations such as "1D" for values with dates. 0 is none.
    min_change : float or str, default none
        The least `size` that raises an alarm: in the data's units, or a percentage such as "3%".
    min_duration : int
        The readings for which a change must last, up to 1,000. With 1, a lone spike raises an alarm.

    References
    ----------
    Page (1954). Continuous inspection schemes. Biometrika 41.
    Masreliez and Martin (1977). Robust Bayesian estimation for the linear model and robustifying the Kalman
    filter. IEEE Transactions on Automatic Control 22.
    """
    side, periods = checks.choice("side", side, _SIDES), None if period is None else _periods(period)
    least = checks.least_change("min_change", 0 if min_change is None else min_change)
    duration = checks.integer("min_duration", min_duration, 1, LONGEST_DURATION)
    settings = choose_threshold(arl0, threshold, threshold_for)
    settings |= {"period": periods, "side": side, "min_change": min_change, "min_duration": duration}
    return Learner(baseline, settings, periods, Wanted(_SIDES[side], least, duration))


def _periods(period: Any) -> tuple[Period, ...]:
    periods: list[Period] = []
    for each in period if checks.is_sequence(period) else [period]:
        if is_duration(each) or isinstance(each, str):
            periods.append(str(as_duration("period", each)))
        elif each is not False and checks.number("period", each, 0) not in (0, 1):
            periods.append(checks.number("period", each, 2, ARCHIVE // LEAST_CYCLES))
    return tuple(dict.fromkeys(periods))
