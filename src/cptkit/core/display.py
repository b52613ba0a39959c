"""How every result prints, in a terminal and in a notebook."""

import html
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS = 30
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Printable:
    """Gives a result its two printouts from `summary_parts`: lines of text and tables, in order."""

    def summary_parts(self) -> "list[str | pd.DataFrame]":
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = self.summary_parts()
        return inert("\n".join(part if isinstance(part, str) else table_text(part) for part in parts))

    def _repr_html_(self) -> str:
        page = "\n".join(
            f"<p>{html.escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(index=False, max_rows=_MAX_ROWS, max_cols=14, float_format=readable, border=0)
            for part in self.summary_parts()
        )
        return inert(page)


def inert(text: str) -> str:
    """The text with its control characters spelled out, apart from line ends and tabs."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def table_text(table: "pd.DataFrame", max_rows: int | None = _MAX_ROWS) -> str:
    """A table as aligned text."""
    return table.to_string(index=False, max_rows=max_rows, max_cols=14, float_format=readable)


def readable(value: Any) -> str:
    """A value in a sentence or a table: four significant digits, but never fewer than its whole part."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(readable, value[:6]))}{', ...' if len(value) > 6 else ''})"
    return str(value)


def counted(count: int, noun: str) -> str:
    """Such as "1 change" or "2,000 changes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    """At most so many characters. The middle goes, as names often differ at either end."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"
