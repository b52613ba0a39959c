"""A table's columns as numbers."""

import contextlib
import functools

import numpy as np
import pandas as pd

from cptkit.core.text.cells import typed_and_text
from cptkit.core.text.numbers import AMBIGUOUS, NumberParser
from cptkit.reading.table import ReadError, Table


def to_numbers(table: Table, name: str) -> pd.Series:
    """A column as numbers, with NaN in its gaps."""
    numbers, options = table.cells[name], table.options
    if numbers.dtype.kind == "M":
        raise ReadError(f"column {name!r} holds dates, not numbers. Pass it as --time.")
    if numbers.dtype.kind == "m":
        table.notes.append(f"Read column {name!r} in seconds.")
        numbers = numbers.dt.total_seconds()
    elif numbers.dtype.kind not in "iuf":
        typed, text = typed_and_text(numbers, int | float, options.missing)
        refuse = functools.partial(_refuse, table)
        parser = table.parsers.setdefault(name, NumberParser(options.decimal, table.separator))
        parsed = parser.parse(text, typed, refuse, table.notes, lambda: table.decimal_mark)
        numbers = (pd.concat([parsed, typed]).astype(float) if len(typed) else parsed).reindex(numbers.index)
    for word in options.missing:
        with contextlib.suppress(ValueError):
            numbers = numbers.mask(numbers == float(word))
    if (infinite := np.isinf(numbers := numbers.rename(name))).any():
        return _refuse(table, numbers, infinite, "is infinite").reindex(numbers.index)
    return numbers


def _refuse(table: Table, cells: pd.Series, faulty: pd.Series, fault: str) -> pd.Series:
    advice = "Correct it, pass --missing=CELL if it marks a gap, or choose other columns with --column."
    marks = "Pass --decimal=, or --decimal=. to name the decimal mark."
    return table.refuse(cells, faulty, fault, marks if fault == AMBIGUOUS else advice)
