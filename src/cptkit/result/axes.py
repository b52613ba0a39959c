"""A fit on a Matplotlib axis of the user's own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cptkit.core import checks
from cptkit.plots import theme
from cptkit.plots.series import are_replicates, axis_values, extremes
from cptkit.result.events import match_events
from cptkit.result.fit import Fit
from cptkit.result.intervals import interval_table
from cptkit.result.layers import axis_labels


def draw_on_axis(
    fit: Fit, ax: Axes, kind: str | None, show_ci: bool, show_fit: bool, events: Mapping[str, Any] | None
) -> Axes:
    """Every column, with the changes and episodes. The axis keeps any titles that it has."""
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib axis, not {type(ax).__name__}.")
    if kind not in (None, "series"):
        raise ValueError(f"ax takes only the plot of the series, not kind={kind!r}.")
    index, names = axis_labels(fit), [theme.plain(name) for name in fit.series.sample.titles]
    # Dates keep their zone, so that they line up with what else is on the axis.
    times = index if index.dtype.kind == "M" else axis_values(index, np.arange(fit.n))
    matched = None if events is None else match_events(fit, events)
    intervals = (
        interval_table(fit)[["ci_lower", "ci_upper"]].to_numpy() if checks.flag("show_ci", show_ci) else ()
    )
    signals = fit.series.spread_signal(fit.signal - fit.season) if checks.flag("show_fit", show_fit) else None

    colours = theme.colours(len(names)) if len(names) > 1 else [theme.MUTED]
    marks = {"linestyle": "", "marker": "."} if are_replicates(index) else {"linewidth": 0.8}
    for column, values in enumerate(fit.series.values.T):
        kept = extremes(values)
        ax.plot(times[kept], values[kept], color=colours[column], label=names[column], **marks)
        if signals is not None:
            kept = extremes(signals[:, column])
            ax.plot(times[kept], signals[kept, column], color=theme.FIT if len(names) == 1 else theme.DATA)
    for time in times[fit.changepoints]:
        ax.axvline(time, color=theme.CHANGE, linestyle="--", linewidth=1)
    for spans, colour in ((intervals, theme.CHANGE), (fit.episode_spans, theme.GOOD)):
        for first, last in spans:
            ax.axvspan(times[first], times[min(last, fit.n - 1)], color=colour, alpha=0.2, linewidth=0)
    if matched is not None:
        look: dict[str, Any] = {
            "rotation": 90,
            "ha": "right",
            "va": "top",
            "transform": ax.get_xaxis_transform(),
        }
        for name, position, alone in zip(
            matched["name"], matched["position"], matched["cp"].isna(), strict=True
        ):
            colour = theme.DATA if alone else theme.CHANGE
            ax.axvline(times[position], color=colour, linestyle=":")
            ax.text(times[position], 0.98, theme.plain(name), color=colour, **look)
    ax.set_xlabel(ax.get_xlabel() or theme.plain(index.name or ""))
    ax.set_ylabel(ax.get_ylabel() or (names[0] if len(names) == 1 else ""))
    return ax
