"""Rows of a text stream as they arrive, for a monitor. Nothing waits for the end, or for the next line."""

import codecs
import dataclasses
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core.text.calendar import in_zone
from cptkit.core.text.cells import BOOLEAN, kind_of, shown
from cptkit.core.text.dates import TEXT, AmbiguousDatesError
from cptkit.reading.delimited import Splitter, encoding_of, find_separator
from cptkit.reading.layout import HEAD_ROWS, Row, find_layout
from cptkit.reading.roles import Roles
from cptkit.reading.table import Options, ReadError, Table, quoted
from cptkit.reading.times import read_time
from cptkit.reading.values import to_numbers

LONGEST_LINE = 2**24
_BLOCK_BYTES = 2**18
# So many earlier rows are parsed again with each block, since one row alone may read in several ways.
_CONTEXT_ROWS = 20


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
        options.refuse("a stream", "sheet", "repeats", "sort")
        batches, lines = _arriving_lines(source, options), []
        first = next(batches, [""])
        self._batches: Iterator[list[str]] = itertools.chain([first], batches)
        if records := bool(re.match(r'\s*{\s*"', first[0])):
            options.refuse("JSON", "separator", "header")
            options = dataclasses.replace(options, separator="\t", decimal=options.decimal or ".", header=1)
            self._batches = _tabulated(self._batches)
        for batch in itertools.chain(self._batches, [[]]):
            lines += batch
            self._splitter = Splitter(find_separator(lines[:HEAD_ROWS], options), 0 if records else 1)
            rows = list(self._splitter.rows(lines, final=not batch))
            head = [row for _, row in rows[:HEAD_ROWS]]
            if len(head) == HEAD_ROWS or _has_data(head, options.header or 0, ended=not batch):
                break
        else:
            raise ReadError("the stream ended before any row of numbers.")
        self._layout = layout = find_layout(head, options)
        self._waiting, self._latest = rows[layout.start :], pd.NaT
        cells, faults = self._cells(self._waiting[:HEAD_ROWS], 0)
        self._table = table = Table(
            cells, options, self._splitter.separator, layout.notes, layout.labels, faults=faults
        )
        self._roles = Roles(table)
        times, self._parts = self._times(first=True)
        self.time, self.by, self.columns = (
            self._roles.time,
            self._roles.by,
            self._roles.values(times, self._parts),
        )
        self.notes, self._said, table.cells = table.notes, set(table.notes), cells.iloc[:0]

    def __iter__(self) -> Iterator[Block]:
        later = (
            self._splitter.rows(lines, final=not lines) for lines in itertools.chain(self._batches, [[]])
        )
        needed = self._layout.names if self._table.separator == " " else self.columns
        for rows in itertools.chain([self._waiting], later):
            cells, faults = self._cells(rows, max(map(self._layout.names.index, needed)) + 1)
            if len(cells):
                yield self._block(cells, faults)

    def _cells(self, rows: Iterable[tuple[int, Row]], needed: int) -> tuple[pd.DataFrame, dict[int, str]]:
        """The rows that are data. One with too many cells, or fewer than are needed, is left empty."""
        layout, width, kept, faults = self._layout, len(self._layout.names), {}, {}
        for line, row in rows:
            if len(row) != width and (0 < len(row) < needed or "".join(row[width:]).strip()):
                faults[line] = f"does not fit the columns: {quoted(' | '.join(row))}"
            if not layout.is_comment(row) and (len(row) == width or layout.lone or "".join(row).strip()):
                kept[line] = [""] * width if line in faults else [*row, *[""] * width][:width]
        return pd.DataFrame(list(kept.values()), list(kept), layout.names, object).astype(TEXT), faults

    def _block(self, new: pd.DataFrame, faults: dict[int, str]) -> Block:
        cells, count = pd.concat([self._table.cells.iloc[-_CONTEXT_ROWS:], new]), len(new)
        self._table = table = dataclasses.replace(self._table, cells=cells, faults=faults, notes=[])
        values = np.column_stack([to_numbers(table, name).to_numpy(float)[-count:] for name in self.columns])
        gaps, times = set(faults), self._times(first=False)[0]
        notes = [note for note in dict.fromkeys(self._splitter.notes + table.notes) if note not in self._said]
        self._said.update(notes)
        for line in sorted(faults.keys() & set(new.index)):
            notes.append(
                f"Line {line} {faults[line]}. It counts {'as a gap' if line in gaps else 'with no time'}."
            )

        def texts(names: list[str]) -> Iterator[tuple[str, ...]]:
            return zip(*(map(str.strip, new[name].to_numpy(object)) for name in names), strict=True)

        labels = [" ".join(row).strip() for row in texts([self.time, *self._parts])] if self.time else None
        groups = [row if any(row) else None for row in texts(self.by)] if self.by else None
        index = pd.Index(times.iloc[-count:]) if times is not None and times.dtype.kind in "iufMm" else None
        return Block(values, new.index.tolist(), labels, index, groups, notes)

    def _times(self, first: bool) -> tuple[pd.Series | None, list[str]]:
        """The table's times, if they can be told yet. Only the first rows' may raise an error."""
        try:
            times, parts = read_time(self._table, self._roles)
        except ReadError as error:
            if first and not isinstance(error.__cause__, AmbiguousDatesError):
                raise
            return None, []
        if times is not None and times.dtype.kind == "M" and (zone := self._table.options.timezone):
            latest, self._latest = (
                self._latest,
                pd.NaT if first else pd.Series([self._latest, times.iloc[:-_CONTEXT_ROWS].max()]).max(),
            )
            return in_zone(times, zone, bool(self._table.options.by), latest), parts
        if first:
            self._table.options.refuse("a stream with no dates", "timezone")
        return times, parts


def _has_data(head: list[Row], start: int, ended: bool) -> bool:
    """Whether a row has a value. A title may hold a number too, but is not as wide as the row before it."""
    return any(
        "number" in (kinds := [kind_of(re.sub(BOOLEAN, "1", cell)) for cell in row])
        and (ended or "text" not in kinds or (len(row) == len(before) and not row[0].startswith("#")))
        for before, row in list(itertools.pairwise([[], *head]))[start:]
    )


def _tabulated(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    """Lines of JSON as lines of TSV, below the first record's names."""
    names: list[str] = []
    for lines in batches:
        rows = []
        for line in lines:
            try:
                record = _flat(json.loads(line))
            except ValueError, AttributeError, RecursionError:
                rows.append(
                    [*[""] * len(names), line] if line.strip() else []
                )  # a cell too many marks it as bad
                continue
            if not names:
                rows.append(names := list(record))
            rows.append([shown(record.get(name)) for name in names])
        yield ["\t".join(re.sub(r'[\s"]', " ", cell) for cell in row) for row in rows]


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    return pd.json_normalize(record).iloc[0].to_dict() if dict in map(type, record.values()) else record


def _arriving_lines(source: Any, options: Options) -> Iterator[list[str]]:
    """The whole lines that have come since the last time, each time that there are any."""
    arrived, partial = b"", ""
    while (
        len(arrived) < _BLOCK_BYTES
        and not re.search(b"[\r\n]", arrived)
        and (more := source.read1(_BLOCK_BYTES))
    ):
        arrived += more
    decoder = codecs.getincrementaldecoder(encoding_of(arrived, options))("replace")
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    while arrived:
        *lines, partial = (partial[:LONGEST_LINE] + newlines.decode(arrived)).split("\n")
        if lines:
            yield [line.removeprefix("\ufeff") for line in lines]
        arrived = source.read1(_BLOCK_BYTES)
    if last := (partial + newlines.decode(b"", final=True)).rstrip("\n"):
        yield [last]
