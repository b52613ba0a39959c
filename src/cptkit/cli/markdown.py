"""Printouts as Markdown, in which no name from a file is markup."""

import re
from typing import TYPE_CHECKING, Any

from cptkit.core.display import inert

if TYPE_CHECKING:
    import pandas as pd

# What opens a tag, a link, emphasis, code, mathematics, a cell, a mention or an emoji. An underscore within a
# word opens nothing.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:(?!\d))|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def markdown(part: "str | pd.DataFrame") -> str:
    """A paragraph, or a table."""
    if isinstance(part, str):
        return _escaped(part)
    rows = [part.columns, *part.itertuples(index=False)]
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * part.shape[1] + "|", *lines[1:]])


def _escaped(cell: Any) -> str:
    from cptkit.core.display import readable

    return _MARKUP.sub(r"\\\g<0>", inert(" ".join(readable(cell).splitlines()))).translate(_ENTITIES)
