"""The changes of many series."""

import textwrap
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotnine as p9

from cptkit.core.display import shortened
from cptkit.plots import theme
from cptkit.plots.series import axis_values, captioned, event_layers, line_frame, time_axis

MAX_PANELS = 12
_MAX_NAMES = 30
_MAX_MARKS = 100_000


class Shown(NamedTuple):
    """One series: its index, (n, columns) values, changes, any fitted signal, and rows of `match_events`."""

    labels: pd.Index
    values: np.ndarray
    changepoints: np.ndarray
    fitted: np.ndarray | None = None
    events: pd.DataFrame | None = None


def panels_plot(names: list[str], shown: dict[str, Shown]) -> p9.ggplot:
    """A panel for each name, which is empty if it is not in `shown`."""
    axes = {name: each.labels for name, each in shown.items()}
    kinds = {axis_values(index, [0]).dtype.kind == "M" for index in axes.values()}
    if len(kinds) > 1 or any(
        index.dtype.kind == "O" and not isinstance(index, pd.PeriodIndex) for index in axes.values()
    ):
        axes = {name: pd.RangeIndex(len(index)) for name, index in axes.items()}
    lines, marks, signals, events = [], [], [], []
    for name, (_, values, changepoints, fitted, own) in shown.items():
        label, index = theme.plain(name), axes[name]
        if fitted is not None:
            signals.append(line_frame(index, fitted).assign(series=label))
        if own is not None:
            times = axis_values(index, own["position"])
            events.append(own.assign(series=label, time=times, value=np.nanmax(values)))
        lines += [
            line_frame(index, column).assign(series=label, column=i) for i, column in enumerate(values.T)
        ]
        marks.append(
            pd.DataFrame({"series": label, "cp": changepoints, "time": axis_values(index, changepoints)})
        )
    order = {"series": pd.CategoricalDtype(list(dict.fromkeys(map(theme.plain, names))))}
    changes, n_columns = pd.concat(marks).astype(order), 1 if len(names) <= 5 else 2
    plot = p9.ggplot(pd.concat(lines).astype(order), p9.aes("time", "value"))
    plot += p9.geom_line(p9.aes(group="column"), color=theme.MUTED if signals else theme.DATA, size=0.3)
    if signals:
        plot += p9.geom_line(data=pd.concat(signals).astype(order), color=theme.FIT, size=0.8)
    if events:
        plot += event_layers(pd.concat(events).astype(order))
    if len(changes):
        plot += p9.geom_vline(p9.aes(xintercept="time"), changes, color=theme.CHANGE, linetype="dashed")
    return (
        plot
        + p9.facet_wrap("series", ncol=n_columns, scales="free_y", drop=False)
        + time_axis(next(iter(axes.values())))
        + theme.theme(6 + 2 * n_columns, 1 + 1.3 * -(-len(names) // n_columns))
    )


def marks_plot(
    names: list[str], members: np.ndarray, sizes: np.ndarray, labels: pd.Index, positions: np.ndarray
) -> p9.ggplot:
    """A row for each series, a mark for each change. `labels` and `positions` go on to the series' ends.

    Too many to name, they are sorted by the time of their largest change, and those with none are left out.
    """
    if labels.dtype.kind not in "iufMm" and not isinstance(labels, pd.PeriodIndex):
        labels = pd.Index(positions, name="position")
    times, count = axis_values(labels, np.arange(len(labels))), len(members)
    title, subtitle = f"Changes in {len(names):,} series", None
    if len(names) > _MAX_NAMES and count:
        changes = pd.DataFrame(
            {"member": members, "time": times[:count], "size": np.abs(sizes), "rose": sizes >= 0}
        )
        largest = changes.sort_values("size").drop_duplicates("member", keep="last")
        order = pd.Index(largest.sort_values(["time", "rose", "member"])["member"])
        names, members = [names[i] for i in order], order.get_indexer(members)
        subtitle = f"The {len(names):,} that changed, in order of their largest change"
    direction = pd.Categorical(np.where(sizes < 0, "down", "up"), ["up", "down"])
    stride = 1 + count // _MAX_MARKS
    marks = pd.DataFrame({"time": times[:count], "row": members, "direction": direction})[
        members % stride == 0
    ]
    corners = pd.DataFrame({"time": [times.min(), times.max()], "row": [0, len(names) - 1]})
    ticks = np.unique(np.linspace(0, len(names) - 1, _MAX_NAMES).round().astype(int))
    plot = p9.ggplot(marks, p9.aes("time", "row")) + p9.geom_blank(data=corners)
    if count:
        plot += p9.geom_point(p9.aes(color="direction"), size=max(1.0, min(2.5, 300 / len(names))), stroke=0)
        plot += p9.scale_color_manual({"up": theme.CHANGE, "down": theme.FIT})
        plot += p9.guides(color=p9.guide_legend(override_aes={"size": 3}))
    plot = (
        plot
        + p9.scale_y_reverse(
            breaks=ticks.tolist(), labels=[theme.plain(shortened(names[i], 40)) for i in ticks]
        )
        + time_axis(labels)
        + p9.labs(y="", color="", title=title, subtitle=subtitle)
        + theme.theme(height=6)
    )
    return plot if stride == 1 else captioned(plot, f"One series in {stride} is drawn")


def nothing_plot(message: str) -> p9.ggplot:
    """A sentence in place of a plot, so that a job that draws still has its file."""
    frame = pd.DataFrame({"x": [0], "y": [0], "message": [theme.plain(textwrap.fill(message, 80))]})
    bare = p9.theme(
        axis_text=p9.element_blank(), axis_title=p9.element_blank(), panel_grid_major=p9.element_blank()
    )
    return (
        p9.ggplot(frame, p9.aes("x", "y", label="message"))
        + p9.geom_text(size=10)
        + theme.theme(height=1.5)
        + bare
    )
