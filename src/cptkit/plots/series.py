"""A series on its own time axis, with changes, episodes, intervals and a fit: the base of most plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from cptkit.core.display import shortened
from cptkit.plots import theme

MAX_POINTS = 4000
# About a pixel of a saved plot: an episode is drawn at least this share of the axis wide.
_NARROWEST_SPAN = 1 / 1000


def axis_values(index: pd.Index, positions: Any) -> Any:
    """Where these positions lie along the x axis: at their dates or numbers, or else at the position."""
    positions = np.asarray(positions, dtype=np.int64)
    labels = index[positions]
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp().to_numpy()
    if isinstance(labels, pd.DatetimeIndex):
        return labels.tz_localize(None).to_numpy()
    if isinstance(labels, pd.TimedeltaIndex):
        return labels.total_seconds().to_numpy()
    return labels.to_numpy(dtype=float) if labels.dtype.kind in "iuf" else positions


def are_replicates(index: pd.Index) -> bool:
    """Whether rows share a place on the axis, so that no line should join them."""
    return index.dtype.kind in "iufMm" and index.has_duplicates


def time_axis(index: pd.Index) -> list[Any]:
    """The scale and title of an x axis whose values come from `axis_values`."""
    title = theme.plain(index.name) if index.name is not None else ""
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return [p9.scale_x_datetime(labels=_date_labels), p9.labs(x=title)]
    if isinstance(index, pd.TimedeltaIndex):
        return [p9.labs(x=f"{title} (seconds)" if title else "seconds")]
    if index.dtype.kind in "iuf":
        return [p9.labs(x=title or ("position" if isinstance(index, pd.RangeIndex) else ""))]
    ticks = np.unique(np.linspace(0, len(index) - 1, 6).astype(int))
    labels = [theme.plain(label) for label in index[ticks]]
    return [p9.scale_x_continuous(breaks=ticks.tolist(), labels=labels), p9.labs(x=title)]


def _date_labels(breaks: Sequence[Any]) -> list[str]:
    """The shortest form that says all there is to say about every tick."""
    if any(moment.hour or moment.minute or moment.second or moment.microsecond for moment in breaks):
        precision = "auto" if any(moment.second or moment.microsecond for moment in breaks) else "minutes"
        return [f"{moment.time().isoformat(precision)}\n{moment:%Y-%m-%d}" for moment in breaks]
    if any(moment.day > 1 for moment in breaks):
        return [f"{moment:%Y-%m-%d}" for moment in breaks]
    return [f"{moment:{'%b %Y' if any(each.month > 1 for each in breaks) else '%Y'}}" for moment in breaks]


def extremes(values: np.ndarray, max_points: int = MAX_POINTS) -> np.ndarray:
    """The positions worth drawing: all the observed ones, or else the lowest and highest of each stretch."""
    observed = np.flatnonzero(~np.isnan(values))
    if len(observed) <= max_points:
        return observed
    width = -(-2 * len(observed) // max_points)
    stretches = np.pad(observed, (0, -len(observed) % width), mode="edge").reshape(-1, width)
    rows, heights = np.arange(len(stretches)), values[stretches]
    lowest, highest = stretches[rows, heights.argmin(axis=1)], stretches[rows, heights.argmax(axis=1)]
    return np.unique(np.concatenate((lowest, highest, observed[[0, -1]])))


def line_frame(index: pd.Index, values: np.ndarray, max_points: int = MAX_POINTS) -> pd.DataFrame:
    """One column of values, thinned for drawing: position, time, value."""
    kept = extremes(values, max_points)
    return pd.DataFrame({"position": kept, "time": axis_values(index, kept), "value": values[kept]})


def panel_frame(
    index: pd.Index, panels: dict[str, np.ndarray], order: list[str] | None = None
) -> pd.DataFrame:
    """Several named columns, stacked, with an ordered `panel` column to facet by."""
    frames = [line_frame(index, values).assign(panel=name) for name, values in panels.items()]
    frame = pd.concat(frames, ignore_index=True)
    return frame.assign(panel=pd.Categorical(frame["panel"], categories=order or list(panels)))


def change_lines(index: pd.Index, changepoints: np.ndarray, **style: Any) -> list[Any]:
    """A dashed line at the first observation after each change; thin and pale when they crowd."""
    if len(changepoints) == 0:
        return []
    crowded = len(changepoints) > 50
    look = {"size": 0.2, "alpha": 0.5} if crowded else {"size": 0.6, "linetype": "dashed"}
    frame = pd.DataFrame({"cp": changepoints, "time": axis_values(index, changepoints)})
    return [p9.geom_vline(p9.aes(xintercept="time"), frame, **{"color": theme.CHANGE, **look, **style})]


def bands(index: pd.Index, lower: Any, upper: Any, fill: str = theme.CHANGE) -> list[Any]:
    """A full-height band from each lower position to its upper one."""
    if len(lower) == 0:
        return []
    ends = [axis_values(index, np.clip(each, 0, len(index) - 1)) for each in (lower, upper)]
    # Bands that overlap add up, so each is paler where they could together hide the data.
    opened = np.sort(lower)
    depth = np.max(np.arange(1, len(opened) + 1) - np.sort(upper).searchsorted(opened, "right"))
    return _shaded(ends[0], ends[1], fill, min(0.18, 0.36 / max(depth, 1)))


def episode_bands(index: pd.Index, spans: np.ndarray) -> list[Any]:
    """A band over each episode [start, end). Each can be seen, and those that then touch are drawn as one."""
    if len(spans) == 0:
        return []
    first, last = axis_values(index, [0, len(index) - 1])
    starts, ends = (axis_values(index, each) for each in np.minimum(spans, len(index) - 1).T)
    least = (last - first) * _NARROWEST_SPAN
    starts = np.minimum(starts, last - least)
    ends = np.maximum(ends, starts + least)
    apart = starts[1:] > ends[:-1]
    return _shaded(starts[np.append(True, apart)], ends[np.append(apart, True)], theme.GOOD, 0.25)


def _shaded(lower: np.ndarray, upper: np.ndarray, fill: str, alpha: float) -> list[Any]:
    frame = pd.DataFrame({"lower": lower, "upper": upper})
    edges = p9.aes(xmin="lower", xmax="upper")
    return [p9.geom_rect(edges, frame, ymin=-np.inf, ymax=np.inf, fill=fill, alpha=alpha, inherit_aes=False)]


def series_plot(
    index: pd.Index,
    panels: dict[str, np.ndarray],
    changepoints: np.ndarray,
    *,
    fitted: dict[str, np.ndarray] | None = None,
    seasonal: dict[str, np.ndarray] | None = None,
    intervals: np.ndarray | None = None,
    episodes: np.ndarray | None = None,
    title: str = "",
) -> p9.ggplot:
    """Aligned panels, one for each named column, with the changes across all of them.

    `seasonal` is the signal with its season. It goes under the data, which it would otherwise hide.
    """
    panels = {theme.plain(name): values for name, values in panels.items()}
    plot = p9.ggplot(panel_frame(index, panels), p9.aes("time", "value"))
    if episodes is not None:
        plot += episode_bands(index, episodes)
    if intervals is not None:
        plot += bands(index, intervals[:, 0], intervals[:, 1])

    def frame_of(signals: dict[str, np.ndarray]) -> pd.DataFrame:
        return panel_frame(index, {theme.plain(name): each for name, each in signals.items()}, list(panels))

    if seasonal:
        plot += p9.geom_line(data=frame_of(seasonal), color=theme.FIT, size=1.2, alpha=0.2)
    geom, size = (p9.geom_point, 1.0) if are_replicates(index) else (p9.geom_line, 0.4)
    plot += geom(color=theme.MUTED if fitted else theme.DATA, size=size)
    plot += change_lines(index, changepoints)
    if fitted:
        frame = frame_of(fitted)
        # A signal that moves about as much as the data would hide it under a thick line.
        busy = frame["value"].diff().abs().sum() > 0.4 * plot.data["value"].diff().abs().sum()
        plot += p9.geom_line(data=frame, color=theme.FIT, size=0.3 if busy else 0.9)
    if len(panels) > 1:
        plot += p9.facet_wrap("panel", ncol=1, scales="free_y")
    return (
        plot
        + time_axis(index)
        + p9.labs(y=next(iter(panels)) if len(panels) == 1 else "", title=theme.plain(title))
        + theme.theme(height=max(3.5, 1.0 + 1.4 * len(panels)))
    )


def captioned(plot: p9.ggplot, caption: str) -> p9.ggplot:
    return plot + p9.labs(caption=theme.plain(caption))


def with_threshold(plot: p9.ggplot, panel: str, level: float) -> p9.ggplot:
    """Add a dotted level to one panel of a `series_plot`."""
    frame = pd.DataFrame({"panel": pd.Categorical([panel], dtype=plot.data["panel"].dtype), "level": [level]})
    return plot + p9.geom_hline(p9.aes(yintercept="level"), frame, color=theme.FIT, linetype="dotted")


def with_events(plot: p9.ggplot, index: pd.Index, events: pd.DataFrame) -> p9.ggplot:
    """Add rows of name, position and cp to the first panel of a `series_plot`."""
    panels = plot.data["panel"].dtype
    top = plot.data.loc[plot.data["panel"] == panels.categories[0], "value"].max()
    panel = pd.Categorical([panels.categories[0]] * len(events), dtype=panels)
    return plot + event_layers(
        events.assign(time=axis_values(index, events["position"]), value=top, panel=panel)
    )


def event_layers(events: pd.DataFrame) -> list[Any]:
    """A named line at each row's time, hung from its value. One with a cp takes the changes' colour."""
    events = events.assign(name=[theme.plain(shortened(name, 30)) for name in events["name"]])
    look = {"angle": 90, "ha": "right", "va": "top", "size": 8, "label_size": 0, "label_padding": 0.15}
    layers = []
    for matched, rows in events.drop(columns="cp").groupby(events["cp"].notna().to_numpy()):
        colour = theme.CHANGE if matched else theme.DATA
        layers.append(
            p9.geom_vline(p9.aes(xintercept="time"), rows, color=colour, linetype="dotted", size=0.7)
        )
        layers.append(p9.geom_label(p9.aes(label="name"), rows, color=colour, fill="#FFFFFFCC", **look))
    return layers
