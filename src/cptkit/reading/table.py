"""What the reader's steps hand each other: the options, and a file's cells before they mean anything."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from cptkit.core import checks

TEXT = pd.ArrowDtype(pa.large_string())
MERGERS = ("mean", "median", "sum", "first", "last")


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
        if self.header is not None:
            self.header = checks.integer("header", self.header)
        if self.dayfirst is not None:
            checks.flag("dayfirst", self.dayfirst)
        if self.repeats is not None:
            self.repeats = checks.choice("repeats", self.repeats, MERGERS)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, or 'tab', not {self.separator!r}.")

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse the options that do not apply to this kind of file."""
        for name in names:
            if getattr(self, name) is not None:
                raise ReadError(f"--{name} does not apply to {kind}.")


@dataclass
class Table:
    """A file's data rows.

    Attributes
    ----------
    cells : columns of TEXT, numbers or dates, with unique names, indexed by the file's row numbers
    separator : the mark between the cells of a text file, which hints at its decimal mark
    notes : what was left out or interpreted so far
    """

    cells: pd.DataFrame
    separator: str | None = None
    notes: list[str] = field(default_factory=list)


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
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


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
    text = str(cell)
    return repr(text if len(text) <= 50 else f"{text[:47]}...")


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
