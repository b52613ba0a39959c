"""What the reader's steps hand each other: the options, and a file's cells before they mean anything."""

import functools
import itertools
import re
import unicodedata
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.core.text.cells import column_kind, sample_of, shown
from cptkit.core.text.numbers import NumberParser, mark_of

MERGERS = ("mean", "median", "sum", "first", "last")
_MOST_RUNS = 10


class ReadError(ValueError):
    """A file that cannot be read, or that reads in more than one way."""


@dataclass
class Options:
    """The arguments of `read`. With `runs`, rows may share a time, and a column of commits labels them."""

    column: Sequence[str] = ()
    time: str | None = None
    by: Sequence[str] = ()
    covariates: Sequence[str] = ()
    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    sort: bool = False
    repeats: str | None = None
    runs: bool = False

    def __post_init__(self) -> None:
        self.column, self.by, self.missing = (
            () if each is None else _names(each) for each in (self.column, self.by, self.missing)
        )
        self.time, self.sheet = (None if each is None else str(each) for each in (self.time, self.sheet))
        if self.header is not None:
            self.header = checks.integer("header", self.header)
        if self.dayfirst is not None:
            checks.flag("dayfirst", self.dayfirst)
        if self.repeats is not None:
            self.repeats = checks.choice("repeats", self.repeats, MERGERS)
        if self.timezone is not None:
            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError) as error:
                raise ReadError(
                    f"unknown time zone {self.timezone!r}. Name one like Europe/Berlin."
                ) from error
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator in ("tab", r"\t", "space"):
            self.separator = " " if self.separator == "space" else "\t"
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, 'tab' or 'space', not {self.separator!r}.")

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse the options that do not apply to this kind of file."""
        for name in names:
            if getattr(self, name) is not None and (name != "sort" or self.sort):
                flag = "monthfirst" if getattr(self, name) is False else name.replace("_", "-")
                raise ReadError(f"--{flag} does not apply to {kind}.")


@dataclass
class Table:
    """A file's data rows, or a stream's latest.

    Attributes
    ----------
    cells : columns of TEXT, typed cells or both, with unique names, indexed by the file's row numbers
    separator : the mark between the cells of a text file, which hints at its decimal mark
    notes : what was left out or interpreted so far
    labels : the columns that only label the rows, as a frame's index does
    turned : whether the rows are the file's columns
    parsers : each column's parser, which a stream keeps for its later rows
    faults : for a stream, what is wrong in each row. Without it the first fault is an error
    """

    cells: pd.DataFrame
    options: Options
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    labels: Sequence[str] = ()
    turned: bool = False
    parsers: dict[str, NumberParser] = field(default_factory=dict)
    faults: dict[int, str] | None = None

    @property
    def live(self) -> bool:
        return self.faults is not None

    def kind(self, name: str) -> str:
        return column_kind(self.cells[name], self.options.missing)

    @functools.cached_property
    def decimal_mark(self) -> str | None:
        """The mark that the first few columns of numbers as text show, if any."""
        texts = (name for name, column in self.cells.items() if column.dtype.kind in "OU")
        names = itertools.islice((name for name in texts if self.kind(name) == "number"), 10)
        return mark_of(sample_of(self.cells[name]) for name in names)

    def filled_down(self, column: pd.Series) -> pd.Series:
        """A column that gives each year or name once, above its rows, as merged cells are saved."""
        if column.hasnans and not self.live:
            self.notes.append(f"Filled each empty cell of column {column.name!r} from the one above.")
        return column if self.live else column.ffill()

    def refuse(self, cells: pd.Series, faulty: pd.Series, fault: str, advice: str) -> pd.Series:
        """The cells that are not faulty. CELL in the advice stands for the first that is."""
        if not faulty.any():
            return cells
        for row, cell in cells[faulty].items():
            if self.faults is None:
                place = ("column {} of row {!r}" if self.turned else "row {} of column {!r}").format
                raise ReadError(
                    f"{place(row, cells.name)} has {quoted(cell)}, which {fault}. "
                    + advice.replace("CELL", quoted(cell))
                )
            self.faults.setdefault(row, f"has {quoted(cell)} in column {cells.name!r}, which {fault}")
        return cells[~faulty]


def _names(given: Any) -> tuple[str, ...]:
    return (str(given),) if isinstance(given, str | int | float) else tuple(map(str, given))


def named_rows(rows: Sequence[int]) -> str:
    """Rising row numbers in a note, such as "rows 1 to 3, 7 and 40 more"."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1)[:_MOST_RUNS] + 1)
    named = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_MOST_RUNS])
    more = f" and {len(runs[-1]):,} more" if len(runs) > _MOST_RUNS else ""
    return f"row{'s' * (len(rows) > 1)} {named}{more}"


def unique_names(header: Sequence[str]) -> list[str]:
    """Trimmed names. A column with none is "column 3", and one with an earlier column's gets its number."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(unicodedata.normalize("NFC", cell).split()) or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def plain_name(name: str) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"^#(?=.)|[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_name(wanted: str, names: Sequence[str], kind: str = "column") -> str:
    """The column or sheet that a user means: by its name, loosely spelled, or by its number from 1."""
    if wanted in names:
        return wanted
    close = [name for name in names if plain_name(name) == plain_name(wanted)]
    if len(close) > 1:
        raise ReadError(f"{wanted!r} could mean {listed(close)}. Spell the {kind}'s name exactly.")
    if close:
        return close[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise ReadError(
        f"there is no {kind} {wanted!r}.{checks.suggestion(wanted, names)} "
        f"The {kind}s are {listed(names, 20)}."
    )


def quoted(cell: object) -> str:
    """A cell in a message: short, and with its control characters spelled out."""
    text = shown(cell)
    return repr(text if len(text) <= 50 else f"{text[:47]}...")


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
