"""What was expected without a change, beside what happened."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from cptkit.plots import theme
from cptkit.plots.series import MAX_POINTS, axis_values, series_plot

_GAP = "cumulative gap"


def effect_plot(
    index: pd.Index, name: str, values: np.ndarray, changepoints: np.ndarray, counterfactual: pd.DataFrame
) -> p9.ggplot:
    """The series with the rows of `Effect.counterfactual`, above their cumulative gap."""
    name = f"{name} (data)" if name == _GAP else name
    panels = {name: values} | ({_GAP: np.full(len(values), np.nan)} if len(counterfactual) else {})
    plot = series_plot(
        index, panels, changepoints, title="What happened, and what was expected without the change"
    )
    if not len(counterfactual):
        return plot
    gaps = counterfactual.drop(columns=["expected", "lower", "upper"])
    gaps = gaps.rename(
        columns=lambda column: column.replace("cumulative_", "").replace("cumulative", "expected")
    )
    zero = pd.DataFrame({"panel": pd.Categorical([_GAP], dtype=plot.data["panel"].dtype), "level": [0.0]})
    return (
        plot
        + expected_layers(plot, index, counterfactual, theme.plain(name))
        + expected_layers(plot, index, gaps, _GAP, theme.CHANGE)
        + p9.geom_hline(p9.aes(yintercept="level"), zero, color=theme.MUTED, size=0.4)
    )


def expected_layers(
    plot: p9.ggplot, index: pd.Index, rows: pd.DataFrame, panel: str, colour: str = theme.GOOD
) -> list[Any]:
    """A line for each cp, from rows of position and expected, in any band from lower to upper."""
    stride = 1 + len(rows) // MAX_POINTS
    ends = ~rows["cp"].duplicated() | ~rows["cp"].duplicated(keep="last")
    rows = rows[ends | (np.arange(len(rows)) % stride == 0)]
    frame = rows.filter(["cp", "lower", "upper"]).assign(
        time=axis_values(index, rows["position"]),
        value=rows["expected"],
        panel=pd.Categorical([panel] * len(rows), dtype=plot.data["panel"].dtype),
    )
    busy = frame.groupby("cp")["value"].diff().abs().sum() > 20 * np.ptp(frame["value"])
    line = p9.geom_line if frame["cp"].duplicated().any() else p9.geom_point
    band = p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper", group="cp"), frame, fill=colour, alpha=0.15)
    return [
        *[band] * ("lower" in frame),
        line(p9.aes(group="cp"), frame, color=colour, size=0.25 if busy else 0.8),
    ]
