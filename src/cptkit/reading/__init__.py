"""Files as people save them, in; a frame that `detect` takes, out."""

import logging
import os
from collections.abc import Sequence
from typing import IO

import pandas as pd

from cptkit.reading.series import read_series
from cptkit.reading.table import Options, ReadError

__all__ = ["ReadError", "read"]


def read(
    path: str | os.PathLike[str] | IO[bytes],
    column: str | Sequence[str] | None = None,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: str | Sequence[str] | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    sort: bool = False,
    repeats: str | None = None,
) -> pd.DataFrame:
    """Read a series from a CSV, TSV, Excel, Parquet or JSON file.

    Parameters
    ----------
    path : path, binary file, or "-" for standard input
    column : str or list of str, optional
        The columns to read, by name in any letter case, or by number from 1. By default, the numeric ones.
    time : str, optional
        The column that orders the rows, or "none". By default, the one column of dates, years or steps.
    by : str or list of str, optional
        The columns that name each series of a long table.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1. By default, the first visible one that holds a table.
    header : int, optional
        The row that names the columns, from 1, or 0 if none does.
    separator, encoding, decimal : str, optional
        The mark between cells, the text encoding and the decimal mark, where they are not found unaided.
    missing : str or list of str, optional
        More ways to spell a gap, such as "-999".
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Needed only if every date reads both ways.
    date_format : str, optional
        A `strptime` pattern for unusual dates.
    timezone : str, optional
        The zone of local times, such as "Europe/Berlin". Needed where the clocks go back.
    sort : bool
        Sort rows that are out of order. A file with its newest row first needs no sorting.
    repeats : {"mean", "median", "sum", "first", "last"}, optional
        How to merge rows that have the same time.

    Returns
    -------
    DataFrame
        Float columns, after those of `by`, indexed by time with the oldest row first. Whatever was left
        out or interpreted is logged as a warning, and listed in `.attrs["notes"]`.

    Raises
    ------
    ReadError
        A ValueError that names the row, and the option that settles it, if the file is ambiguous.

    Examples
    --------
    >>> import cptkit as cpt, io
    >>> cpt.read(io.BytesIO(b"Year;Flow\\n1871;1.120,5\\n1872;963,0\\n"))
            Flow
    Year
    1871  1120.5
    1872   963.0
    """
    keywords = {name: value for name, value in locals().items() if name != "path"}
    try:
        reading = read_series(path, Options(**keywords))
    except ReadError as error:
        if " --" in str(error):
            error.add_note("In Python, these options are keywords of read(); --monthfirst is dayfirst=False.")
        raise
    for note in reading.notes:
        logging.getLogger("cptkit").warning(note)
    reading.frame.attrs["notes"] = reading.notes
    return reading.frame
