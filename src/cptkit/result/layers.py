"""A fit as plotnine layers, for a plot of the user's own."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from cptkit.core import checks
from cptkit.plots import theme
from cptkit.result.fit import Fit


def geom_changepoints(fit: Fit, **style: Any) -> Any:
    """Add a vertical line at the first observation after each change, to a plot whose x is the fit's index.

    Parameters
    ----------
    fit : Segmentation
    **style
        Arguments of plotnine's `geom_vline`, such as `color` or `linetype`.

    Returns
    -------
    geom
        Its data has cp and index.

    Examples
    --------
    >>> import cptkit as cpt, plotnine as p9
    >>> fit = cpt.detect(cpt.load_example("nile"), "pelt")
    >>> plot = p9.ggplot(fit.augment(), p9.aes("index", "value")) + p9.geom_line()
    >>> (plot + cpt.geom_changepoints(fit)).layers[-1].geom.data["index"].tolist()
    [1899]
    """
    frame = pd.DataFrame({"cp": _checked(fit).changepoints, "index": axis_labels(fit)[fit.changepoints]})
    return p9.geom_vline(p9.aes(xintercept="index"), frame, **_look(style, theme.CHANGE, 0.6, "dashed"))


def geom_segments(fit: Fit, column: str | None = None, **style: Any) -> Any:
    """Add each segment's fitted level or line, without any season, to a plot whose x is the fit's index.

    Parameters
    ----------
    fit : Segmentation
    column : str, optional
        Which of several columns. By default all, each in its own panel if the plot is faceted by "column".
    **style
        Arguments of plotnine's `geom_line`, such as `color` or `size`.

    Returns
    -------
    geom
        Its data has index, fitted, segment and column.

    Examples
    --------
    >>> import cptkit as cpt, plotnine as p9
    >>> fit = cpt.detect(cpt.load_example("nile"), "pelt")
    >>> plot = p9.ggplot(fit.augment(), p9.aes("index", "value")) + p9.geom_line()
    >>> (plot + cpt.geom_segments(fit)).layers[-1].geom.data["fitted"].round().unique()
    array([1098.,  850.])
    """
    names = _checked(fit).series.sample.names
    chosen = names if column is None else [checks.choice("column", column, names)]
    signals = fit.series.spread_signal(fit.signal - fit.season)
    rows = {"index": axis_labels(fit), "segment": fit.changepoints.searchsorted(np.arange(fit.n), "right")}
    parts = (
        pd.DataFrame(rows | {"fitted": signals[:, names.index(name)], "column": name}) for name in chosen
    )
    frame = pd.concat(parts, ignore_index=True).dropna(subset="fitted")
    frame["piece"] = frame.groupby(["column", "segment"]).ngroup()
    mapping = p9.aes("index", "fitted", group="piece")
    return p9.geom_line(mapping, frame, inherit_aes=False, **_look(style, theme.FIT, 0.9, "solid"))


def axis_labels(fit: Fit) -> pd.Index:
    """The index as a user would plot it. No plotting library draws periods as they are."""
    return fit.index.to_timestamp() if isinstance(fit.index, pd.PeriodIndex) else fit.index


def _checked(fit: Any) -> Fit:
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be a Segmentation, such as detect gives, not {type(fit).__name__}.")
    return fit


def _look(style: dict[str, Any], colour: str, size: float, linetype: str) -> dict[str, Any]:
    style = {"color" if name == "colour" else name: value for name, value in style.items()}
    return {"color": colour, "size": size, "linetype": linetype} | style
