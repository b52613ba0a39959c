"""A monitor's alarms on its stream, and its delays."""

import numpy as np
import pandas as pd
import plotnine as p9

from cptkit.plots import theme
from cptkit.plots.series import axis_values, bands, series_plot

_OUTCOMES = {"detected": theme.GOOD, "missed": theme.MUTED, "false alarm": theme.CHANGE}


def alarm_plot(
    times: np.ndarray, index: pd.Index, panels: dict[str, np.ndarray], alarms: pd.DataFrame, title: str
) -> p9.ggplot:
    """A stream against its expected band, shaded from each estimated change to its alarm.

    `index` labels these consecutive positions. Each panel is (3, n): the values, and the band's two edges.
    """
    if not any(np.isfinite(each[0]).any() for each in panels.values()):
        return p9.ggplot() + p9.geom_blank() + p9.labs(title=theme.plain(title)) + theme.theme()
    shown = alarms[alarms["time"] > times[0]]
    changes, raised = shown["cp"].to_numpy() - times[0], shown["time"].to_numpy() - 1 - times[0]
    values = {name: each[0] for name, each in panels.items()}
    plot = series_plot(index, values, changes[changes >= 0], title=title) + bands(index, changes, raised)
    axis, order = axis_values(index, times - times[0]), plot.data["panel"].dtype
    band = pd.concat(
        pd.DataFrame({"time": axis, "lower": lower, "upper": upper, "panel": name})
        for name, (_, lower, upper) in zip(order.categories, panels.values(), strict=True)
    ).dropna()
    if len(band):
        edges = p9.aes(x="time", ymin="lower", ymax="upper")
        plot += p9.geom_ribbon(
            edges, band.astype({"panel": order}), inherit_aes=False, fill=theme.FIT, alpha=0.18
        )
    if shown.empty:
        return plot + p9.labs(caption="band: expected")
    lines = pd.DataFrame({"time": axis[raised]})
    return (
        plot
        + p9.geom_vline(p9.aes(xintercept="time"), lines, color=theme.FIT, size=0.6)
        + p9.labs(caption="band: expected; dashed: estimated change; solid: alarm")
    )


def delay_plot(delays: pd.DataFrame, false_alarms: np.ndarray, n_seen: int, title: str) -> p9.ggplot:
    """A stem for each change, as tall as its delay. Misses and false alarms lie on the axis."""
    outcomes = [*np.where(delays["detected"], "detected", "missed"), *["false alarm"] * len(false_alarms)]
    frame = pd.DataFrame(
        {
            "time": np.append(delays["truth"], false_alarms),
            "delay": np.append(delays["delay"].fillna(0.0), np.zeros(len(false_alarms))),
            "outcome": pd.Categorical(outcomes, list(_OUTCOMES)),
        }
    )
    plot = p9.ggplot(frame, p9.aes("time", "delay")) + p9.expand_limits(x=(0, max(n_seen, 1)), y=(0, 1))
    if len(frame):
        plot += [
            p9.geom_segment(p9.aes(xend="time"), yend=0, color=theme.GOOD),
            p9.geom_point(p9.aes(color="outcome", shape="outcome"), size=3),
            p9.scale_color_manual(_OUTCOMES),
            p9.scale_shape_manual(dict(zip(_OUTCOMES, "osx", strict=True))),
        ]
    return (
        plot + p9.labs(title=theme.plain(title), y="delay (observations)", color="", shape="") + theme.theme()
    )
