"""Rows of a text stream as they arrive, for a monitor. Nothing waits for the end, or for the next line."""

import codecs
import io
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cptkit.reading.cells import MISSING, kind_of, tidied
from cptkit.reading.delimited import find_separator, split_rows
from cptkit.reading.layout import HEAD_ROWS, find_layout
from cptkit.reading.table import TEXT, Options, ReadError, find_name, listed, quoted
from cptkit.reading.timeline import names_time

LONGEST_LINE = 2**24
_BLOCK_BYTES = 2**16


@dataclass
class Block:
    """The rows that have arrived since the last block.

    Attributes
    ----------
    values : (rows, columns) floats, with NaN for a gap and for whatever could not be read
    lines : the line, from 1, on which each row begins
    labels : each row's time as written, or None if the stream has no time column
    times : those times as dates, durations or numbers, missing where unreadable; None for mere labels
    groups : each row's names in the `by` columns (None if it has none), or None without `by`
    notes : sentences for the user, such as one for each bad line
    """

    values: np.ndarray
    lines: list[int]
    labels: list[str] | None
    times: pd.Index | None
    groups: list[tuple[str, ...] | None] | None
    notes: list[str]


class Stream:
    """Reads up to the first row of numbers, which shows the columns. Iterating gives blocks of rows."""

    def __init__(self, source: Any, options: Options) -> None:
        options.refuse("a stream", "sheet", "dayfirst", "date_format", "timezone", "repeats")
        if options.sort:
            raise ReadError("--sort does not apply to a stream.")
        self._batches = _arriving_lines(source, options.encoding or "utf-8-sig")
        self._missing = MISSING | {tidied(word).lower() for word in options.missing}
        lines: list[str] = []
        for batch in self._batches:
            lines += batch
            self._separator = find_separator(lines[:HEAD_ROWS], options)
            head = list(split_rows(lines[:HEAD_ROWS], self._separator))
            data = head[options.header or 0 :]
            if len(lines) >= HEAD_ROWS or any(kind_of(cell) == "number" for row in data for cell in row):
                break
        else:
            raise ReadError("the stream ended before any row of numbers.")
        layout = find_layout(head, options.header)
        self.notes, self._names = layout.notes, layout.names
        self._waiting, self._row = lines[layout.start :], layout.start
        self._decimal_comma = options.decimal == "," or (options.decimal is None and self._separator in ";\t")
        self._choose(head[layout.start :], options)

    def _choose(self, rows: list[list[str]], options: Options) -> None:
        names = self._names
        kinds = {
            name: next(
                (kind for row in rows if (kind := kind_of("".join(row[i : i + 1]))) != "missing"), None
            )
            for i, name in enumerate(names)
        }
        self.columns = [find_name(name, names) for name in options.column]
        self.by = [find_name(name, names) for name in options.by]
        timed = [name for name in names if kinds[name] == "date"]
        timed += [name for name in names if names_time(name) and len(names) > 1 and name not in self.columns]
        self.time = next(iter(timed), None)
        if options.time is not None:
            self.time = None if options.time.lower() == "none" else find_name(options.time, names)
            timed = [self.time or ""]
        self._dated = kinds.get(self.time or "") == "date"
        # A named column that is still empty may fill with numbers.
        self.columns = self.columns or [
            name
            for i, name in enumerate(names, 1)
            if name not in timed + self.by
            and (kinds[name] == "number" or (not kinds[name] and name != f"column {i}"))
        ]
        if not self.columns:
            raise ReadError(f"there is no numeric column among {listed(names)}. Choose one with --column.")

    def __iter__(self) -> Iterator[Block]:
        for lines in itertools.chain([self._waiting], self._batches):
            if (block := self._block(lines)).lines:
                yield block

    def _block(self, lines: list[str]) -> Block:
        width, rows, problems = len(self._names), {}, {}
        for row in split_rows(lines, self._separator, strict=False):
            self._row += 1
            if width > 1 and not "".join(row).strip():
                continue
            if "".join(row[width:]).strip() or 0 < len(row) < width:
                problems[self._row] = f"does not have {width} cells: {quoted(self._separator.join(row))}"
                row = []
            rows[self._row] = [cell.strip() for cell in (row + [""] * width)[:width]]
        cells = pd.DataFrame(list(rows.values()), list(rows), self._names, TEXT)
        values = np.full((len(cells), len(self.columns)), np.nan)
        for i, name in enumerate(self.columns):
            for k, line in enumerate(rows):
                cell = tidied(rows[line][self._names.index(name)])
                try:
                    number = float(cell.replace(",", ".") if self._decimal_comma else cell)
                except ValueError:
                    number = math.nan
                if cell.lower() not in self._missing:
                    if math.isfinite(number):
                        values[k, i] = number
                    else:
                        problems[line] = f"has {quoted(cell)} in column {name!r}, which is not a number"
        times = None
        if self._dated and rows:
            times = pd.DatetimeIndex(pd.to_datetime(cells[self.time], format="mixed", errors="coerce"))
        return Block(
            values,
            list(rows),
            None if self.time is None else cells[self.time].tolist(),
            times,
            [each if any(each) else None for each in map(tuple, cells[self.by].to_numpy())]
            if self.by
            else None,
            [f"Line {line} {problems[line]}. It counts as a gap." for line in sorted(problems)],
        )


def _arriving_lines(source: Any, encoding: str) -> Iterator[list[str]]:
    """The whole lines that have come since the last time, each time that there are any."""
    try:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)
    except LookupError as error:
        raise ReadError(f"unknown encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from error
    partial = ""
    while arrived := source.read1(_BLOCK_BYTES):
        *lines, partial = (partial + decoder.decode(arrived)).split("\n")
        if len(partial) > LONGEST_LINE:
            raise ReadError(f"a line of the stream is longer than {LONGEST_LINE:,} characters.")
        if lines:
            yield lines
    if last := (partial + decoder.decode(b"", final=True)).rstrip("\n"):
        yield [last]
