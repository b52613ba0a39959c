"""Text to number: 1.234,5 €, (12.50), 45%, 1.2 GiB."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cptkit.core.text.cells import BOOLEAN, CURRENCY, INFINITY, NUMBER, PLAIN_NUMBER
from cptkit.core.text.dates import TEXT, Refuse, matches
from cptkit.core.text.units import bases_of, commonest_base

WHOLE_NUMBER = r"^-?[0-9]{1,18}$"
AMBIGUOUS = "is ambiguous: its mark may be for decimals or for thousands"
_STYLE = r"^(?:[0-9]*D?[0-9]*|[1-9][0-9]{0,2}(?:T[0-9]{2,3})*T[0-9]{3}(?:D[0-9]*)?)$"
_STYLES = {mark: _STYLE.replace("D", f"[{mark}]").replace("T", f"[{other}]") for mark, other in (".,", ",.")}

# Gives the decimal mark of the table's other columns, for one whose every cell reads both ways.
type Hint = Callable[[], str | None]


@dataclass
class NumberParser:
    """Reads one column, and keeps its decimal mark and unit once it knows them, for any cells that follow."""

    decimal: str | None = None
    separator: str | None = None
    unit: str | None = None

    def parse(
        self, text: pd.Series, typed: pd.Series, refuse: Refuse, notes: list[str], hint: Hint = lambda: None
    ) -> pd.Series:
        """Filled cells of TEXT as numbers. `typed` has the column's cells that are numbers already."""
        if len(text) and not self.unit and matches(text, PLAIN_NUMBER).all():
            self.unit = ""
            if matches(text, WHOLE_NUMBER).all():
                return text.astype("int64[pyarrow]").astype(np.int64)  # exact, as epoch nanoseconds must be
            digits = text.str.replace("^-|[eE].*", "", regex=True)
            if (self.decimal or self._decimal_mark(digits, typed, notes, hint)) == ".":
                return _floats(text)
        if 2 * (boolean := matches(text, BOOLEAN)).sum() > len(text) + len(typed):
            return matches(refuse(text, ~boolean, "is not true or false"), "(?i)^[ty]").astype(float)

        if (infinite := matches(text, INFINITY)).any():
            text = text.mask(infinite, text.str.replace(r"[^-+]+", "1e999", regex=True))
        parts = text.str.extract(NUMBER)
        parts["sign"] = (parts["before"] + parts["sign"] + parts["after"]).str.replace(" ", "")
        parts["digits"] = parts["digits"].str.replace("[ '’]", "", regex=True)
        known = parts["sign"].isin(["", "+", "-", "()", "<"])
        text, parts = refuse(text, ~known, "is not a number"), parts[known]

        decimal = self._decimal_mark(parts["digits"].rename(text.name), typed, notes, hint)
        fits = matches(parts["digits"], _STYLES[decimal] if decimal else "^[0-9]*$")
        fault = f"is not a number with the decimal mark {decimal!r}" if decimal else AMBIGUOUS
        text, parts = refuse(text, ~fits, fault), parts[fits]
        digits = parts["digits"].str.replace("." if decimal == "," else ",", "").str.replace(",", ".")
        if (below := parts["sign"].isin(["<"])).any():
            notes.append(
                f"In column {text.name!r}, took each value below a limit, as in <1, to be half of it."
            )
        numbers = _floats(digits + parts["exponent"])
        numbers *= np.select([parts["sign"].isin(["-", "()"]), below], [-1, 0.5], 1)

        # Zero is the same in any unit, and is often written with none.
        typed = typed[typed != 0].astype(str).astype(TEXT)
        units = pd.concat([(parts["unit"] + parts["currency"])[numbers != 0], typed.str[:0]]).sort_index()
        factors = self._factors(pd.concat([text, typed]).rename(text.name), units, refuse, notes)
        return numbers * factors.reindex(numbers.index, fill_value=1)

    def _factors(self, cells: pd.Series, units: pd.Series, refuse: Refuse, notes: list[str]) -> pd.Series:
        """What brings each cell to the unit of the first, or NaN for a cell in a unit of another kind."""
        if matches(units, f"^{CURRENCY}?$").all() and (units != "").any():  # it may be shown only once
            units = units[units != ""]
        if units.empty:
            return pd.Series(1.0, units.index)
        found, commonest = list(units.unique()), commonest_base(units)[0]
        if (unit := self.unit) is None:
            unit = self.unit = next(each for each in found if commonest in bases_of(each))
        target = bases_of(unit) | ({"": 1} if re.fullmatch(CURRENCY, unit) else {})
        ratios = {
            each: bases_of(each)[base] / target[base]
            for each in found
            for base in target
            if base in bases_of(each)
        }
        factors = units.astype(object).map(ratios).astype(float)
        usual = f"are in {unit!r}" if unit else "have no unit"
        refuse(cells.loc[units.index], factors.isna(), f"differs from the other cells, which {usual}")
        if others := ", ".join(repr(each) for each in ratios if each != unit):
            named = repr(unit) if unit else "plain numbers"
            notes.append(f"Read column {cells.name!r} in {named}, converting its cells in {others}.")
        elif unit:
            notes.append(f"Read column {cells.name!r} as written, without its {unit!r}.")
        return factors

    def _decimal_mark(self, digits: pd.Series, typed: pd.Series, notes: list[str], hint: Hint) -> str | None:
        """The column's decimal mark, or None if nothing tells."""
        self.decimal = self.decimal or _evident_mark([digits])
        if self.decimal or not (marked := matches(digits, "[.,]")).any():
            return self.decimal or "."

        # Every cell reads both ways, as 1,234 does. Its neighbours may tell, other columns, or the separator.
        mark, other = (",", ".") if "," in digits[marked.idxmax()] else (".", ",")
        size = _floats(digits[marked].str.replace("[,.]([0-9]*).*", r".\1", regex=True)).median()
        # As thousands, cells like 1.053 would be nearer to ones like 987.
        nearer = (typed.abs() if len(typed) else _floats(digits[~marked])).median() > 1000**0.5 * size
        points = mark == "." and self.separator != ";" and not nearer
        evident = None if points and self.separator == "," else hint()
        if points and evident != ",":
            return "."
        if len(typed):
            self.decimal = other if nearer else mark
        elif evident or self.separator == mark == ",":
            self.decimal = evident or "."
        elif self.separator == ";" and marked.all():
            self.decimal = mark  # the other reading is the same series, a thousand times larger
        if self.decimal:
            role = "decimals" if self.decimal == mark else "thousands"
            notes.append(f"In column {digits.name!r}, took {mark!r} to mark {role}. --decimal changes that.")
        return self.decimal


def is_one_number(cell: str) -> bool:
    digits = found["digits"].replace(" ", "") if (found := re.match(NUMBER, cell)) else "none"
    return any(re.match(style, digits) for style in _STYLES.values())


def mark_of(columns: Iterable[pd.Series]) -> str | None:
    """The decimal mark that more cells of these columns of text allow, if either."""
    return _evident_mark(each.str.extract(NUMBER)["digits"].dropna() for each in columns)


def _evident_mark(columns: Iterable[pd.Series]) -> str | None:
    lead = sum(int(matches(each, _STYLES["."]).sum() - matches(each, _STYLES[","]).sum()) for each in columns)
    return None if lead == 0 else "." if lead > 0 else ","


def _floats(text: pd.Series) -> pd.Series:
    return text.astype("float64[pyarrow]").astype(float)
