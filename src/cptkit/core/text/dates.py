"""Text to time, for files, streams and a frame's column alike. pandas parses; this decides what it cannot."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

TEXT = pd.ArrowDtype(pa.large_string())

# The patterns suit both Python's `re` and Arrow's RE2.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_DAY_AND_MONTH = r"(?P<first>[0-9]{1,2})[-/.] ?(?P<second>[0-9]{1,2})[-/.] ?(?:[0-9]{4}|[0-9]{2})"
_TIME_OF_DAY = r"(?:T|,? +|,[0-9]+:)[0-9][0-9:.]*(?:,[0-9]{3,9})?[^,;|\t]*"
_DATES = (
    r"[0-9]{4}[-/.年][0-9]{1,2}[-/.月][0-9]{1,2}日?",
    r"[0-9]{4}[-/m][01]?[0-9]|[01]?[0-9][-/][0-9]{4}",
    r"(?:19|20)[0-9]{2}[-/–](?:19|20)?[0-9]{2}",
    r"[0-9]{8}T[0-9]{4,6}Z?",
    r"[0-9]{4}[- ]?(?:q[1-4]|w[0-9]{2})|q[1-4][- /]?[0-9]{4}",
    _DAY_AND_MONTH,
    rf"(?:{_DAY}[-/. ]*)?{_MONTH}[-/ ]*(?:{_DAY},?[-/ ]+)?[0-9]{{2,4}}",
    rf"[0-9]{{4}}[-/ ]{_MONTH}(?:[-/ ]{_DAY})?",
)
DATE = rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{'|'.join(_DATES)})(?:{_TIME_OF_DAY})?$"
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_CLOCK = r"[0-9]+:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?"
DURATION = rf"(?i)^(?:(?:[0-9]+ days?,? )?{_CLOCK}(?: ?[ap]m)?|p[0-9d]*t[0-9.hms]+)$"
_ZONE = r"[0-9]:[0-9]{2}[0-9:.,]* ?(?:[AP]M )?(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)$"
_ZONE_NAME = r" [A-Z]{2,3}T$"  # such as CEST or EDT, which do not name one offset the world over
# Forms that pandas does not guess, or guesses wrongly.
_FORMATS = {r"^[A-Za-z]{3}-[0-9]{2}$": "%b-%y", r"^[0-9]{4}M[0-9]{1,2}$": "%YM%m", "日$": "%Y年%m月%d日"}

# Given cells, which of them are faulty, and the fault: it raises, or returns the other cells.
type Refuse = Callable[[pd.Series, pd.Series, str], pd.Series]


class AmbiguousDatesError(ValueError):
    """Dates that read as well with the day first as with the month first."""


def matches(text: pd.Series, pattern: str) -> pd.Series:
    """Which cells hold the pattern, which has no capturing groups as far as pandas is concerned."""
    return text.str.contains(re.sub(r"\(\?P<\w+>", "(?:", pattern)).astype(bool)


def to_dates(
    text: pd.Series, refuse: Refuse, notes: list[str], dayfirst: bool | None = None, form: str | None = None
) -> pd.Series:
    """Filled cells of TEXT as dates. `form` is a `strptime` pattern."""
    if form:
        dates = _parse(text, form, utc="%z" in form)
    elif matches(text, f"^{ISO_DATE}$").all():
        dates = _parse(text, "ISO8601")
    else:
        text = refuse(text, ~matches(text, DATE), "is not a date like the others")
        dates = _guessed(text, refuse, notes, dayfirst) if len(text) else _parse(text, "ISO8601")
    if dates.hasnans:
        dates = dates.loc[refuse(text.loc[dates.index], dates.isna(), "is not a date like the others").index]
    return dates if re.search("[0-9]{4}", "".join(text.iloc[:1])) else _in_their_centuries(dates)


def to_durations(text: pd.Series) -> pd.Series:
    """Durations, and times of day as the time since midnight. NaT where a cell is neither."""
    if matches(text, "(?i)[ap]m$").any():
        return _parse("2000-01-01 " + text, "mixed") - pd.Timestamp("2000-01-01")
    text = text.str.replace("^([0-9]+:[0-9]+)$", r"\1:00", regex=True).str.replace(
        ",([0-9])", r".\1", regex=True
    )
    return pd.to_timedelta(text.where(matches(text, DURATION)).astype(object), errors="coerce")


def turns(values: pd.Series, period: float) -> np.ndarray:
    """How many periods to add to values that wrap round, as hours do. Zeros, unless that orders them."""
    given = values.to_numpy(float)
    steps = np.diff(unwrapped := np.unwrap(given, period=period))
    ordered = ((steps >= 0).all() or (steps <= 0).all()) and not values.is_monotonic_increasing
    return np.round((unwrapped - given) / period).astype(int) * ordered


def _in_their_centuries(dates: pd.Series) -> pd.Series:
    """Two-digit years leap a century where the parser's window ends. The newest is taken to be right."""
    centuries = pd.Series(turns(dates.dt.year, 100), dates.index)
    if not centuries.any():
        return dates
    back = 100 * (centuries.max() - centuries)
    return dates.groupby(back).transform(lambda part: part - pd.DateOffset(years=int(part.name)))


def _guessed(text: pd.Series, refuse: Refuse, notes: list[str], dayfirst: bool | None) -> pd.Series:
    first = text.iloc[0]
    for pattern, known in _FORMATS.items():
        if re.search(pattern, first):
            return _parse(text, known)
    if re.search("(?i)w[0-9]{2}$", first):
        return _parse(text.str.replace(r"[- ]?[wW](.*)", r" \1 1", regex=True), "%G %V %u")
    if re.search("(?i)q[1-4]", first):
        for quarter in range(1, 5):
            pattern = f"(?i)^([0-9]*)[- ]?q{quarter}[- /]?([0-9]*)$"
            text = text.str.replace(pattern, rf"\1\2 {3 * quarter - 2}", regex=True)
        return _parse(text, "%Y %m")

    zones = text.str.extract(_ZONE)["zone"]
    if zones.isna().all() and matches(text, _ZONE_NAME).any():
        notes.append(f"Read column {text.name!r} by the local clock, without the names of its zones.")
        text = text.str.replace(_ZONE_NAME, "", regex=True)
    text = refuse(
        text, zones.isna() != zones.isna().iloc[0], "differs from the first time in having a zone or not"
    )
    if utc := zones.nunique() > 1:
        notes.append(f"Column {text.name!r} has several offsets from UTC, so its times are given in UTC.")
    fields = text.str.extract(rf"^(?:[A-Za-z]+,? )?{_DAY_AND_MONTH}").dropna().astype(int)
    if fields.empty:
        return _any_format(text, False, utc)
    text = refuse(
        text, pd.Series(~text.index.isin(fields.index), text.index), "is not a date like the others"
    )
    if dayfirst is None:
        dayfirst = _is_dayfirst(text, fields, utc, notes)
    month, leading = ("second", "day") if dayfirst else ("first", "month")
    text = refuse(text, fields[month] > 12, f"is not a date with the {leading} first")
    return _any_format(text, dayfirst, utc)


def _is_dayfirst(text: pd.Series, fields: pd.DataFrame, utc: bool, notes: list[str]) -> bool:
    days, differ = (fields > 12).sum(), fields["first"] != fields["second"]
    if days.any():
        return bool(days["first"] >= days["second"])
    if not differ.any() or matches(text, r"^[0-9]+\.").all():  # only day-first countries write 01.02.2024
        return True
    steps = {
        order: _any_format(text, order, utc).drop_duplicates().diff().dropna() for order in (True, False)
    }
    ordered = [order for order, each in steps.items() if abs(each.sum()) == each.abs().sum()]
    if len(ordered) != 1:
        # A month varies by a tenth, and one that is left out doubles a step.
        ordered = [order for order in ordered if steps[order].abs().max() < 3.5 * steps[order].abs().min()]
        if len(ordered) != 1:
            raise AmbiguousDatesError(
                f"the dates in column {text.name!r} are ambiguous: {text[differ.idxmax()][:50]!r} in row "
                f"{differ.idxmax()} reads with the day first or the month first, as do the rest."
            )
        leading = "day" if ordered[0] else "month"
        notes.append(f"Read column {text.name!r} with the {leading} first, which spaces its dates evenly.")
    return ordered[0]


def _any_format(text: pd.Series, dayfirst: bool, utc: bool) -> pd.Series:
    """Parse by the first cell's format, which is quick, or else cell by cell."""
    with warnings.catch_warnings(action="ignore"):
        first = next(iter(text), "")
        guess = "ISO8601" if first[:4].isdigit() else guess_datetime_format(first, dayfirst=dayfirst)
        dates = _parse(text, guess, utc=utc) if guess else None
        return _parse(text, "mixed", utc=utc, dayfirst=dayfirst) if dates is None or dates.hasnans else dates


def _parse(text: pd.Series, pattern: str, **settings: bool) -> pd.Series:
    return pd.to_datetime(text.astype(object), format=pattern, errors="coerce", **settings)
