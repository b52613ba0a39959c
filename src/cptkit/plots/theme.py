"""One look for every plot: colours (Okabe and Ito's, safe for colour-blind readers), theme and labels."""

from typing import Any

import plotnine as p9

from cptkit.core.display import inert

DATA = "#555555"
CHANGE = "#D55E00"
FIT = "#0072B2"
GOOD = "#009E73"
MUTED = "#999999"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


def theme(width: float = 8.0, height: float = 3.5) -> Any:
    """The house theme, at a size in inches."""
    return p9.theme_minimal(base_size=10) + p9.theme(
        figure_size=(width, height),
        plot_background=p9.element_rect(fill="white", color="white"),
        panel_grid_minor=p9.element_blank(),
        panel_grid_major=p9.element_line(color="#EBEBEB", size=0.5),
        plot_title=p9.element_text(ha="left", size=12),
        plot_subtitle=p9.element_text(ha="left", color=DATA),
        plot_caption=p9.element_text(color=DATA, size=8),
        strip_text=p9.element_text(ha="left"),
    )


def colours(count: int) -> list[str]:
    """A colour for each of `count` groups. Past eight they repeat, so rely on position as well."""
    return [PALETTE[i % len(PALETTE)] for i in range(count)]


def plain(text: Any) -> str:
    """Users' text, made safe to draw: Matplotlib would read what lies between dollar signs as mathematics."""
    return inert(str(text)).replace("$", r"\$")
