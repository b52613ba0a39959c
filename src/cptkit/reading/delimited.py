"""CSV, TSV and their like: bytes to text by chardet, and text to cells by `csv` or, if plain, by Arrow."""

import codecs
import csv
import functools
import io
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cptkit.core.text.cells import MISSING, kind_of, tidied
from cptkit.core.text.dates import ISO_DATE, TEXT
from cptkit.core.text.numbers import is_one_number
from cptkit.reading.layout import HEAD_ROWS, TOTAL, Layout, Row, find_layout, gather
from cptkit.reading.table import Options, ReadError, Table, quoted

SAMPLE_BYTES = 2**20
# In order of preference: a file with tabs or semicolons may well have decimal commas too.
SEPARATORS = "\t;|,"
# A table has too little language to tell more code pages apart by.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 latin-1"
_DETECTION: dict[str, Any] = {"include_encodings": _ENCODINGS.split(), "max_bytes": SAMPLE_BYTES}
_LONGEST_CELL = 1_000  # in lines
_PLAIN_GAPS = {"NaN", *(form for word in MISSING for form in (word, word.upper(), word.title()))}


def read_delimited(stream: IO[bytes], options: Options) -> Table:
    options.refuse("a text file", "sheet")
    sample = stream.read(SAMPLE_BYTES)
    encoding = encoding_of(sample, options)
    try:
        separator = find_separator(list(itertools.islice(_lines(stream, encoding), HEAD_ROWS)), options)
        splitter = Splitter(separator)
        rows = (row for _, row in splitter.rows(_lines(stream, encoding)))
        head = list(itertools.islice(rows, HEAD_ROWS))
        layout, long = find_layout(head, options), len(sample) == SAMPLE_BYTES
        cells = _plain_cells(stream, encoding, separator, layout, head, options) if long else None
        if cells is None:
            cells = gather(itertools.chain(head, rows), layout, TEXT, aligned=separator == " ")
    except UnicodeError as error:
        raise ReadError(f"the file is not all {encoding} text. Name its encoding with --encoding.") from error
    if not (options.encoding or encoding.startswith("utf")):
        layout.notes.insert(0, "Took the text to be Western European. If names look wrong, pass --encoding.")
    return Table(cells, options, separator, layout.notes + splitter.notes, layout.labels)


def encoding_of(sample: bytes, options: Options) -> str:
    """The encoding of a text that begins so."""
    name = options.encoding or chardet.detect(sample, **_DETECTION)["encoding"]
    if name is None:
        raise ReadError("this is no CSV, Excel, Parquet or JSON file. If it is text, pass its --encoding.")
    try:
        "".encode(name)
    except LookupError as error:
        raise ReadError(f"unknown encoding {name!r}. Try utf-8, utf-16 or cp1252.") from error
    return codecs.lookup(name).name.replace("ascii", "utf-8")


def find_separator(lines: Sequence[str], options: Options) -> str:
    """The mark that sets most of the text apart as numbers and dates."""
    if options.separator:
        return options.separator
    values, regular = {}, {}
    for mark in SEPARATORS + " ":
        rows = [
            row
            for _, row in Splitter(mark).rows(lines if mark in "".join(lines) else [])
            if "".join(row).strip()
        ]
        data = [row for row in rows if not row[0].startswith("#")] or rows or [[]]
        width = statistics.mode(map(len, data))
        regular[mark] = sum(len(row) == width > 1 for row in rows)
        cells = (cell for row in data if len(row) > 1 for cell in row[:100])
        values[mark] = sum(len(cell) + 1 for cell in cells if kind_of(cell) in ("date", "number"))
    mark = max(SEPARATORS, key=lambda mark: (values[mark], regular[mark], mark == "," and not values[mark]))
    # Spaces are common within cells, so they must do better on both counts.
    if values[" "] > values[mark] and regular[" "] + ("  " in "".join(lines[-1:])) > regular[mark]:
        mark = " "
    if mark in ", " and _is_one_column([tidied(line) for line in lines if line.strip()], mark, options):
        return ";" if values[","] else ","
    return mark


def _is_one_column(lines: Sequence[str], mark: str, options: Options) -> bool:
    """Whether rows like 12,5 or 1 250 are one number each."""
    rows = [line for line in lines if re.match(r"[^\w#]?[^\w#]?[0-9]", line) or is_one_number(line)]
    if not rows:
        return False
    header, whole = ["", *lines][lines.index(rows[0])], sum(map(is_one_number, rows))
    if (whole < len(rows) or "," in header) if mark == "," else 2 * whole <= len(rows):
        return False
    if options.decimal == mark or not all(re.search(f"[0-9]{mark}[0-9]", row) for row in rows):
        return True
    firsts = [int(re.sub(f"{mark}.*|[^0-9]", "", row)[:20] or 0) for row in rows]
    steps = {after - before for before, after in itertools.pairwise(firsts)}
    if mark == " ":
        return min(steps, default=1) <= 0 or bool(header and " " not in header)
    if (len(rows) > 3 and steps == {1}) or (not header and (rows[0][:3] == "0,1" or "." in "".join(rows))):
        return False
    if not header:
        raise ReadError(
            f"rows like {quoted(rows[0])} are ambiguous: they may hold one number or two. Pass --decimal=, "
            "for one, or --separator=, for two."
        )
    return True


class Splitter:
    """Lines to rows. A quoted cell may span lines, but a quote that would swallow a row is only text."""

    def __init__(self, separator: str, first_line: int = 1) -> None:
        self.separator, self._next = separator, first_line
        self._reader = functools.partial(csv.reader, delimiter=separator, skipinitialspace=True)
        self.notes: list[str] = []
        self._held: list[str] = []

    def rows(self, lines: Iterable[str], final: bool = True) -> Iterator[tuple[int, Row]]:
        """The rows that these lines complete, each with the number of its first line."""
        line = ""
        unquoted = self._reader(iter(lambda: line, None))  # a new reader for each line would be slower
        for line in lines:
            if self.separator == " ":  # a comment's mark stays with its first word
                line = re.sub(r"^(#+) +", "\\1\xa0", line.expandtabs().strip())
            line = line.removesuffix("\n") + "\n"
            if self._held and self._is_a_row(line):
                yield from self.rows([])
            self._held.append(line)
            if len(self._held) > 1 and '"' not in line:
                continue
            try:
                row = next(self._reader(self._held, strict=True) if '"' in line else unquoted)
            except csv.Error as error:
                if "end of data" in str(error) and not self._held[0].startswith("#"):
                    continue
                if len(self._held) > 1:
                    self._held.pop()
                    yield from itertools.chain(self.rows([]), self.rows([line], final=False))
                    continue
                row = self._alone(line)
            yield self._next, row
            self._next, self._held = self._next + len(self._held), []
        if final and self._held:
            note = f"Line {self._next} opens a quote that it never closes. Such quotes count as text."
            self.notes = self.notes or [note]
            yield from enumerate(map(self._alone, self._held), self._next)
            self._next, self._held = self._next + len(self._held), []

    def _alone(self, line: str) -> list[str]:
        """A line's cells, with any quote that is left open as text."""
        if len(line) > csv.field_size_limit():
            return line[:-1].split(self.separator)
        *cells, last = next(self._reader([line])) or [""]
        return cells + (f'"{last[:-1]}'.split(self.separator) if last.endswith("\n") else [last])

    def _is_a_row(self, line: str) -> bool:
        """Whether a line has numbers, dates or gaps wherever the line that opened the quote has."""
        opening, row = self._alone(self._held[0]), self._alone(line)
        below = [
            cell for above, cell in zip(opening, row, strict=False) if above and kind_of(above) != "text"
        ]
        fits = len(row) == len(opening) and any(below) and "text" not in map(kind_of, below)
        return fits or len(self._held) > _LONGEST_CELL


def _lines(stream: IO[bytes], encoding: str) -> Iterator[str]:
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding)
    try:
        yield text.readline().removeprefix("\ufeff")
        yield from iter(text.readline, "")
    finally:
        if not stream.closed:
            text.detach()  # or the stream would close with it


def _plain_cells(
    stream: IO[bytes], encoding: str, separator: str, layout: Layout, head: Sequence[Row], options: Options
) -> pd.DataFrame | None:
    """A long, regular file's cells, by Arrow's parser. None if any row needs a closer look."""
    if any("\n" in cell for row in head for cell in row):
        return None
    rows = head[layout.start :]
    with_commas = any(re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", cell) for row in rows for cell in row)
    decimal = options.decimal or ("," if with_commas else ".")
    types = {
        name: _plain_type([row[i] for row in rows if i < len(row)], separator, decimal, options)
        for i, name in enumerate(layout.names)
    }
    texts = [name for name in types if types[name] == TEXT.pyarrow_dtype]
    # Arrow's threads read ahead, even after an error, so they get a handle of their own.
    handle = pa.BufferReader(stream.getvalue()) if isinstance(stream, io.BytesIO) else pa.OSFile(stream.name)
    size = handle.size()
    if len("\n".encode(encoding)) == 1:  # leave out the empty lines at the end
        size = handle.seek(max(size - 4096, 0)) + len(handle.read().rstrip(b"\r\n"))
    try:
        table = pyarrow.csv.read_csv(
            handle.get_stream(0, size),
            pyarrow.csv.ReadOptions(skip_rows=layout.start, column_names=layout.names, encoding=encoding),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=bool(texts)
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, decimal_point=decimal, null_values=[*_PLAIN_GAPS, *options.missing]
            ),
        )
    except pa.ArrowInvalid:
        return None
    for name in texts:  # a line break in a cell may be a stray quote's work, and a # may begin a comment
        signs = b"\r\n#" if name == layout.names[0] else b"\r\n"
        for text in (bytes(chunk.buffers()[2] or b"") for chunk in table[name].chunks):
            if any(sign in text for sign in signs):
                return None
    blank = table[0].null_count > 0
    cells = table.to_pandas(
        types_mapper={TEXT.pyarrow_dtype: TEXT}.get, split_blocks=True, self_destruct=True
    )
    del table
    pa.default_memory_pool().release_unused()
    cells.index = pd.RangeIndex(layout.start + 1, layout.start + 1 + len(cells))
    blank = blank or (layout.names[0] in texts and (cells.iloc[:, 0] == "").any())
    last = [str(cell).strip() for cell in cells.iloc[-1]]
    irregular = kind_of(last[0]) == "missing" or (len(last) > 1 and blank)
    footnote = kind_of(last[0]) == "text" and layout.leads_with_value
    return None if irregular or footnote or any(re.match(TOTAL, cell) for cell in last) else cells


def _plain_type(column: Sequence[str], separator: str, decimal: str, options: Options) -> pa.DataType:
    """A type for cells that can mean only one thing, and otherwise text."""
    cells = [cell for cell in column if cell not in _PLAIN_GAPS]

    def are(pattern: str) -> bool:
        return all(re.fullmatch(pattern, cell) for cell in cells)

    if not cells or options.date_format or any(re.fullmatch(r"0\d+", cell) for cell in cells):
        return pa.large_string()
    if are(r"-?\d{1,19}") and len(cells) > 1 and all(int(a) < int(b) for a, b in itertools.pairwise(cells)):
        return pa.int64()
    maybe_thousands = (separator in ";\t" or decimal == ",") and are(r"-?[1-9]\d{0,2}([.,]\d{3})?")
    if are(rf"-?(\d{{1,15}}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?") and not maybe_thousands:
        return pa.float64()
    if are(ISO_DATE) or are(ISO_DATE + r"(Z|\+00:00)"):
        return pa.timestamp("us", None if are(ISO_DATE) else "UTC")
    return pa.large_string()
