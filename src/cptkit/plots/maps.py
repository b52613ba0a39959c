"""The changes of a cube, over its two other dimensions."""

from collections.abc import Hashable

import pandas as pd
import plotnine as p9

from cptkit.plots import theme


def map_plot(pixels: pd.DataFrame, x: Hashable, y: Hashable, title: str) -> p9.ggplot:
    """Each pixel's change_size: white where nothing changed, and grey where there is no answer."""
    sizes = pixels["change_size"].mask(pixels["n_changes"] == 0, 0.0)
    frame, reach = pd.DataFrame({"x": pixels[x], "y": pixels[y], "size": sizes}), sizes.abs().max()
    limits = (-reach, reach) if reach > 0 else (-1, 1)
    colours = {"low": theme.FIT, "mid": "white", "high": theme.CHANGE, "na_value": theme.MUTED}
    return (
        p9.ggplot(frame, p9.aes("x", "y", fill="size"))
        + p9.geom_tile()
        + p9.scale_fill_gradient2(limits=limits, **colours)
        + p9.labs(x=theme.plain(x), y=theme.plain(y), title=theme.plain(title))
        + theme.theme(6.0, 5.0)
    )
