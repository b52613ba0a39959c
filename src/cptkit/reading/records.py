"""JSON as people get it: records, lines, columns, or a Prometheus reply."""

import json
import re
from typing import Any

import pandas as pd

from cptkit.core.text.cells import kind_of
from cptkit.reading.table import ReadError, listed

JSON_START = r"""\s*(\{\s*["}]|\[\s*([\[\]{"]|(-?[0-9][0-9.eE+]*|null|NaN)\s*[,\]]))"""


def read_json(text: str, notes: list[str]) -> pd.DataFrame | list[list[Any]]:
    """The table in one document or in a document a line: a frame, or rows that may include a header."""
    decoder, documents, end = json.JSONDecoder(), [], 0
    try:
        while following := re.compile(r"\S").search(text, end):
            document, end = decoder.raw_decode(text, following.start())
            documents.append(document)
        return _table_in(documents[0] if len(documents) == 1 else documents, notes)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ReadError(f"the JSON holds no table ({error}). Save it as a list of records.") from error


def _table_in(data: Any, notes: list[str]) -> pd.DataFrame | list[list[Any]]:
    parts = dict(enumerate(data)) if isinstance(data, list) else data
    nested = {key: part for key, part in parts.items() if isinstance(part, list | dict)}
    if isinstance(data, list) and len({type(part) for part in nested.values()}) < 2:
        records = any(isinstance(part, dict) for part in data)
        return pd.json_normalize(data) if records else [row if type(row) is list else [row] for row in data]
    if parts.get("status") == "error":
        raise ValueError(f"it is the reply {str(parts.get('error'))[:200]!r}")
    if parts.get("resultType") == "matrix" and parts["result"]:
        return _prometheus(parts["result"])
    if parts.keys() - {"index"} == {"columns", "data"}:
        return pd.DataFrame(parts["data"], parts.get("index"), parts["columns"], object)

    # Columns are lists or mappings of plain values. Anything else wraps the table, which is its largest part.
    largest = max(nested, key=lambda key: len(str(nested[key])), default=None)
    columns = {key: part for key, part in nested.items() if type(part) is type(nested[largest])}
    cells = (cell for part in columns.values() for cell in (part.values() if type(part) is dict else part))
    if any(isinstance(cell, list | dict) for cell in cells):
        columns = {}
    if rest := [str(key) for key in nested if key not in (columns or [largest])]:
        notes.append(f"Left out the JSON's {listed(rest)}, beside its table.")
    if nested and not columns:
        return _table_in(nested[largest], notes)
    frame = pd.DataFrame(columns or {"value": data}, dtype=object)
    return frame.T if all(kind_of(key) == "text" for key in frame.index) else frame


def _prometheus(result: list[Any]) -> pd.DataFrame:
    """A column for each series, named by the labels that tell it from the others."""
    shared, columns = (
        set(result[0]["metric"].items()).intersection(*(each["metric"].items() for each in result)),
        {},
    )
    for series in result:
        name = " ".join("=".join(label) for label in series["metric"].items() if label not in shared)
        columns[name or series["metric"].get("__name__", "value")] = pd.Series(dict(series["values"]))
    frame = pd.DataFrame(columns).astype(float).sort_index()
    return frame.set_axis(pd.to_datetime(frame.index, unit="s", utc=True).round("ms").rename("time"))
