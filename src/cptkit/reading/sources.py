"""Opening a file, telling its kind from its first bytes, and the kinds whose cells have types."""

import contextlib
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cptkit.core.text.cells import as_column, kind_of
from cptkit.core.text.dates import TEXT
from cptkit.reading.delimited import SAMPLE_BYTES, encoding_of, read_delimited
from cptkit.reading.layout import HEAD_ROWS, Row, find_layout, gather
from cptkit.reading.records import JSON_START, read_json
from cptkit.reading.table import Options, ReadError, Table, find_name, listed, unique_names

MAX_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = MAX_JSON_BYTES = 256 * 2**20

type Source = str | os.PathLike[str] | IO[bytes]


def read_table(source: Source, options: Options) -> Table:
    with _open(source) as stream:
        size = stream.seek(0, os.SEEK_END)
        _refuse_above(MAX_BYTES, size, "a file")
        stream.seek(0)
        sample = stream.read(SAMPLE_BYTES)
        stream.seek(0)
        if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            _refuse_above(MAX_WORKBOOK_BYTES, size, "a workbook")
            return _read_workbook(stream, options)
        if sample.startswith(b"\x1f\x8b"):
            raise ReadError("the file is compressed. Unpack it, or pipe it in with zcat and the name -.")
        if sample.startswith(b"PAR1"):
            return _read_parquet(stream, options)
        encoding = encoding_of(sample, options)
        if not re.match(JSON_START, sample[:4096].decode(encoding, "replace").removeprefix("\ufeff")):
            return read_delimited(stream, options)
        _refuse_above(MAX_JSON_BYTES, size, "JSON")
        options.refuse("JSON", "sheet", "separator")
        notes: list[str] = []
        found = read_json(stream.read().decode(encoding, "replace").removeprefix("\ufeff"), notes)
        if isinstance(found, list):
            return _from_rows(found, notes, options)
        options.refuse("JSON with named columns", "header")
        return _from_frame(found, notes, options)


def _open(source: Source) -> IO[bytes]:
    """A stream that can be read twice."""
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
            raise TypeError(f"path must be a path or a binary file, not {type(source).__name__}.")
        return _in_memory(source)
    if source == "-":
        return _in_memory(sys.stdin.buffer)
    stream = Path(source).expanduser().open("rb")
    if stream.seekable():
        return stream
    with stream:
        return _in_memory(stream)


def _in_memory(stream: IO[bytes]) -> IO[bytes]:
    copy = io.BytesIO()
    while copy.tell() <= MAX_BYTES and (block := stream.read(2**20)):
        copy.write(block)
    return copy


def _refuse_above(limit: int, size: int, kind: str) -> None:
    if size > limit:
        raise ReadError(
            f"the file is too large: the limit for {kind} is {limit // 2**20:,} MiB. Keep only the columns "
            "that you need, or load the data yourself and pass it to cptkit.detect()."
        )


def _read_workbook(stream: IO[bytes], options: Options) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    options.refuse("a workbook", "separator", "encoding")
    try:
        book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        for name in visible if options.sheet is None else [find_name(options.sheet, names, "sheet")]:
            rows = _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True))
            kinds = (each for row in rows[:HEAD_ROWS] for each in enumerate(map(kind_of, row)))
            numbers = Counter(column for column, kind in kinds if kind == "number")
            # A sheet of remarks has no column with numbers in a few rows, and no row of many.
            if len(visible) == 1 or options.sheet or max(len(numbers) / 2, *numbers.values(), 0) >= 4:
                break
        else:
            raise ReadError(f"no sheet holds a table of numbers. Choose one with --sheet: {listed(names)}.")
    except CalamineError as error:
        raise ReadError(f"the workbook cannot be opened ({error}). Save it again, as xlsx or CSV.") from error
    chosen = f"Read the sheet {name!r}, of {listed(names)}. --sheet chooses another."
    return _from_rows(rows, [chosen] if len(names) > 1 and options.sheet is None else [], options)


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    """A sheet's rows, with errors as gaps and merged cells filled down. An empty row has no cells."""
    from python_calamine import CellError, MergedCellsNotSupported

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    with contextlib.suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return [
        ["#N/A" if type(cell) is CellError else cell for cell in row] if row.count("") < len(row) else []
        for row in rows
    ]


def _from_rows(rows: Sequence[Row], notes: list[str], options: Options) -> Table:
    layout = find_layout(rows[:HEAD_ROWS], options)
    cells = {name: as_column(column) for name, column in gather(rows, layout, object).items()}
    return Table(pd.DataFrame(cells), options, None, notes + layout.notes, layout.labels)


def _read_parquet(stream: IO[bytes], options: Options) -> Table:
    options.refuse("a Parquet file", "sheet", "header", "separator", "encoding")
    try:
        return _from_frame(pd.read_parquet(stream, to_pandas_kwargs={"date_as_object": False}), [], options)
    except (pa.ArrowException, OSError) as error:
        raise ReadError(f"the Parquet file cannot be opened ({error}).") from error


def _from_frame(frame: pd.DataFrame, notes: list[str], options: Options) -> Table:
    """A frame's index becomes columns. One with no name may be the time, but is never data."""
    levels, width = list(frame.index.names), frame.shape[1]
    if levels != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.reset_index(allow_duplicates=True)
    frame.columns = names = unique_names([str(name) for name in frame.columns])
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    labels = [name for name, level in zip(names[: len(names) - width], levels, strict=False) if level is None]
    cells = pd.DataFrame({name: _typed(frame[name]) for name in names}, copy=False)
    return Table(cells, options, None, notes, labels)


def _typed(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if not isinstance(column.dtype, np.dtype):  # Arrow's own types, categories, and those with masks
        array = pa.table({"cells": column.astype(object) if column.dtype == "category" else column})["cells"]
        if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
            return column.astype(TEXT)
        column = array.to_pandas(date_as_object=False).set_axis(column.index)
    return as_column(column) if column.dtype.kind == "O" else column
