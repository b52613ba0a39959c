"""Sizes, intervals and p-values as short text."""

import math
from collections.abc import Mapping
from typing import Any

from cptkit.core.display import readable
from cptkit.models.kinds import kind_of


def p_text(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.2g}"


def signed(value: float, percent: bool) -> str:
    """Such as "+4.2%" or "-247.8"."""
    if percent and math.isfinite(value):
        return f"{value:+,.{0 if abs(value) >= 100 else 1 if abs(value) >= 0.1 else 3}f}%"
    if 10_000 <= abs(value) < 1e15:
        return f"{value:+,.0f}"
    return "+" * (value > 0) + readable(float(value))


def span_text(row: Mapping[str, Any]) -> tuple[str, str]:
    """A row of `effect` as its size and its interval: in percent, where that is meaningful."""
    kind, percent = kind_of(row["kind"]), not math.isnan(row["percent"])
    size, lower, upper = (row[("percent" if percent else "size") + end] for end in ("", "_lower", "_upper"))
    if math.isnan(lower) and not kind.parameters:
        return f"in {kind.words}", ""
    of = {"sd": " in spread", "slope": " in slope"}.get(kind.parameters[0], "")
    interval = "" if math.isnan(lower) else f"{signed(lower, percent)} to {signed(upper, percent)}"
    return signed(size, percent) + of, interval
