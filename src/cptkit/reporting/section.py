"""What a section of the page is made of. It is all plain text, which the template escapes."""

import base64
import io
from dataclasses import dataclass, field
from typing import Any

MAX_ROWS = 50
_DPI = 150
_WIDE, _NARROW = 8.0, 3.6


class NotApplicableError(Exception):
    """Why a section has nothing to show."""


@dataclass
class Picture:
    """A plot as PNG data addresses: one drawn for a desk, and one whose text is legible on a phone."""

    description: str
    wide: str
    narrow: str


@dataclass
class Section:
    """Each of `rows` maps a column's heading to a cell, whose second line is set smaller."""

    lead: str = ""
    picture: Picture | None = None
    rows: list[dict[str, str]] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    code: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def picture(
    plot: Any, description: str, height: float, on_a_phone: tuple[Any, float] | None = None
) -> Picture:
    """`on_a_phone` is another layout of the plot, with its height."""
    import plotnine as p9

    drawn = []
    for width, scale, (layout, tall) in (
        (_WIDE, 1.0, (plot, height)),
        (_NARROW, 0.8, on_a_phone or (plot, height)),
    ):
        sized = layout + p9.theme(figure_size=(width, tall * scale), plot_title=p9.element_blank())
        if width == _NARROW:
            sized += p9.theme(axis_text=p9.element_text(size=7), axis_text_x=p9.element_text(rotation=30))
        stream = io.BytesIO()
        sized.save(stream, format="png", dpi=_DPI / scale**2, verbose=False, limitsize=False)
        drawn.append(f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}")
    return Picture(description, *drawn)
