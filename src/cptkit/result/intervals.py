"""A fit's confidence intervals: its method's own where they serve, or else from its model's likelihood."""

import math

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.inference.locations import location_intervals
from cptkit.result.fit import Fit

SOURCES = ("auto", "method", "likelihood")


def interval_table(fit: Fit, level: float = 0.95, seed: int = 0, source: str = "auto") -> pd.DataFrame:
    """The table that `confint` describes. No interval is random, so `seed` is only checked."""
    level, source = checks.probability("level", level), checks.choice("source", source, SOURCES)
    checks.integer("seed", seed, most=2**64)
    if (level, source) not in fit.interval_tables:
        fit.interval_tables[level, source] = _table(fit, level, source)
    return fit.interval_tables[level, source].copy()


def _table(fit: Fit, level: float, source: str) -> pd.DataFrame:
    sample, index = fit.series.sample, fit.series.index
    own = None if source == "likelihood" else _own_intervals(fit, level)
    # The methods' own intervals assume independent noise, and cover far too little without it.
    if source == "auto" and own is not None and len(own) and not fit.evidence.is_plain:
        own = None
    if own is not None:
        lower, upper = sample.original(own).T
    elif source == "method":
        raise ValueError(
            f"{fit.method} has no intervals of its own for these changes at level {level}. "
            "Use source='likelihood'."
        )
    else:
        lower, upper = location_intervals(fit.evidence, level).T
        # A change that shows first after a gap may have happened anywhere in the gap.
        lower, upper = sample.original(_last_seen(fit, lower)) + 1, sample.original(upper)
    return pd.DataFrame(
        {
            "cp": np.array(fit.changepoints),
            "ci_lower": lower,
            "ci_upper": upper,
            "level": level,
            "source": "likelihood" if own is None else "method",
            "last_before": index[sample.original(fit.finding.changepoints - 1)],
            "first_after": index[fit.changepoints],
            "ci_lower_label": index[lower],
            "ci_upper_label": index[upper],
        }
    )


def _last_seen(fit: Fit, rows: np.ndarray) -> np.ndarray:
    """For each change, the last row before `rows` from which on every column that moved has a value."""
    sample, before = fit.series.sample, rows - 1
    if sample.missing is not None:
        for change, names in enumerate(fit.moved_columns or ()):
            moved = np.isin(sample.names, names or sample.names)
            before[change] -= sample.missing[before[change] :: -1, moved].argmin(axis=0).max()
    return before


def _own_intervals(fit: Fit, level: float) -> np.ndarray | None:
    """The method's intervals at this level, provided that they are for the same changes."""
    finding, changepoints = fit.finding, fit.finding.changepoints
    if finding.intervals is None or finding.settings.get("alpha") is None:
        return None
    if not math.isclose(finding.settings["alpha"], 1 - level):
        try:
            finding = fit.detector.replace(alpha=round(1 - level, 15)).find(fit.series.sample)
        except ValueError:  # the method offers no such level
            return None
    intervals = finding.intervals
    if intervals is None or len(intervals) != len(changepoints):
        return None
    lower, upper = intervals.T
    return intervals if ((lower <= changepoints) & (changepoints <= upper)).all() else None
