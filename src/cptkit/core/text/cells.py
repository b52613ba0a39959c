"""What a cell looks like, and a column of them. The patterns suit both Python's `re` and Arrow's RE2."""

import datetime
import decimal
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cptkit.core.text.dates import DATE, DURATION, TEXT, matches
from cptkit.core.text.units import commonest_base

# fmt: off
MISSING = frozenset({
    "", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n",
    "-", "--", "---", "–", "—", ".", "..", "...", "?", *("*" * width for width in range(1, 13)),
    "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!",
})
# fmt: on

CURRENCY = (
    r"(?:[A-Z]{0,3}[$£€¥₹₩₽₺₪₫฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|kr\.?|Rs\.?)"
)
NUMBER = (
    rf"^(?P<before>[-+(<]? ?)(?P<currency>{CURRENCY}?) ?(?P<sign>[-+(]?)"
    r"(?P<digits>[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?|[.,]?[0-9](?:[0-9.,]*[0-9.])?)"
    r"(?P<exponent>(?:[eE][-+]?[0-9]+)?)"
    r" ?(?P<unit>(?:[^-+0-9\s.,:;/()#_|][^\s(),;|-]{0,7})?)(?P<after>[-)]?)$"
)
PLAIN_NUMBER = r"^-?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?$"
INFINITY = r"(?i)^[-+]?(?:inf|infinity|∞)$"
BOOLEAN = r"(?i)^(?:true|false|yes|no)$"

_SAMPLE_ROWS = 2_000
_SIGNS = str.maketrans("−‒", "--")


def tidied(cell: str) -> str:
    """A cell with plain digits, spaces and minus signs."""
    return (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_SIGNS)).strip()


def shown(cell: Any) -> str:
    """A cell of any type as a person sees it, for a name or a message."""
    if isinstance(cell, str) or pd.isna(cell) is True:
        return cell if isinstance(cell, str) else ""
    return str(cell).removesuffix(" 00:00:00" if isinstance(cell, datetime.date) else ".0")


def kind_of(cell: Any) -> str:
    """One of "missing", "date", "number" and "text"."""
    cell = tidied(shown(cell))
    if cell.lower() in MISSING:
        return "missing"
    if re.match(DATE, cell):
        return "date"
    return "number" if re.match(NUMBER, cell) or re.match(INFINITY, cell) else "text"


def as_column(cells: pd.Series) -> pd.Series:
    """Python objects as TEXT, numbers, dates or durations if all are alike, and otherwise as they are."""
    column = pd.Series([_scalar(cell) for cell in cells.tolist()], cells.index, name=cells.name)
    return column.astype(TEXT) if column.dtype == "str" else column


def _scalar(cell: Any) -> Any:
    if isinstance(cell, str | int | float | datetime.datetime | datetime.timedelta | None):
        return None if cell == "" else cell
    if isinstance(cell, datetime.date):
        return datetime.datetime.combine(cell, datetime.time())
    if isinstance(cell, datetime.time):
        return pd.Timedelta(cell.replace(tzinfo=None).isoformat())
    return float(cell) if isinstance(cell, decimal.Decimal) else str(cell)


def filled(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """The cells of a column that are not gaps, as tidied TEXT."""
    text = column.dropna() if column.dtype == TEXT else column.astype(object).map(shown).astype(TEXT)
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFKC").str.replace("[−‒]", "-", regex=True)
    text = text.str.strip()
    return text[~text.str.lower().isin(MISSING | {tidied(word).lower() for word in missing})]


def sample_of(column: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """Filled cells from all along a column, enough to tell what it holds."""
    sample = filled(column.iloc[:: len(column) // _SAMPLE_ROWS + 1], missing)
    return sample if len(sample) else filled(column, missing).iloc[:_SAMPLE_ROWS]


def column_kind(column: pd.Series, missing: Sequence[str] = ()) -> str:
    """What half of a column holds: "number", "boolean", "date" or "duration". Or else "text", or "empty"."""
    if column.dtype.kind in "iufbMm":
        typed = {"b": "boolean", "M": "date", "m": "duration"}.get(column.dtype.kind, "number")
        return "empty" if column.iloc[:1].hasnans and column.isna().all() else typed
    if column.dtype == TEXT and matches(column.iloc[:1000].fillna(""), PLAIN_NUMBER).all():
        return "number"
    if (sample := sample_of(column, missing)).empty:
        return "empty"
    for kind, pattern in {"date": DATE, "duration": DURATION, "boolean": BOOLEAN}.items():
        if matches(sample, pattern).mean() >= 0.5:
            return kind
    units = sample.str.extract(NUMBER)["unit"].dropna()
    return "number" if len(units) and 2 * commonest_base(units)[1] >= len(sample) else "text"


def typed_and_text(column: pd.Series, types: Any, missing: Sequence[str]) -> tuple[pd.Series, pd.Series]:
    """The cells that have one of these types already, and the other filled ones as text."""
    if column.dtype == TEXT:
        return column.iloc[:0], filled(column, missing)
    typed = pd.Series([isinstance(cell, types) and type(cell) is not bool for cell in column], column.index)
    return column[typed].dropna().infer_objects(), filled(column[~typed], missing)
