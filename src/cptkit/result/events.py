"""Known events, each beside the change that it may explain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core.labels import position_of
from cptkit.result.fit import Fit
from cptkit.result.intervals import interval_table

MAX_EVENTS = 200


def checked_events(events: Any) -> Mapping[str, Any]:
    if not isinstance(events, Mapping):
        raise TypeError(f"events must map each name to its date, not be {type(events).__name__}.")
    if len(events) > MAX_EVENTS:
        raise ValueError(f"at most {MAX_EVENTS} events can be drawn, not {len(events):,}.")
    return events


def match_events(
    fit: Fit, events: Mapping[str, Any], among: np.ndarray | slice = slice(None)
) -> pd.DataFrame:
    """One row an event, in time order: name, position, and the nearest cp whose 95% interval holds it.

    Only the changes that are true in `among` are matched.
    """
    events = checked_events(events)
    positions = np.array([position_of(fit.series, at, f"event {name!r}") for name, at in events.items()], int)
    matches = _nearest_changes(fit, positions, among) if events else []
    table = pd.DataFrame(
        {"name": list(map(str, events)), "position": positions, "cp": pd.array(matches, "Int64")}
    )
    return table.sort_values("position", kind="stable", ignore_index=True)


def _nearest_changes(fit: Fit, positions: np.ndarray, among: np.ndarray | slice) -> list[int | None]:
    cps, lower, upper = interval_table(fit)[["cp", "ci_lower", "ci_upper"]].to_numpy(np.int64)[among].T
    matches = []
    for position in positions:
        holding = cps[(lower <= position) & (position <= upper)]
        matches.append(holding[np.abs(holding - position).argmin()] if len(holding) else None)
    return matches
