"""Lengths of time, such as "6h" or "1M". Months and years follow the calendar, and the rest are fixed."""

import datetime
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

_SECOND = 10**9
_DAY = 86_400 * _SECOND
_DAYS_IN_A_MONTH = 365.2425 / 12
_LONGEST_DAYS = 4_000_000
_STARTS = 1001

# Each from the largest unit to the smallest, in months or nanoseconds.
_CALENDAR = {"Y": 12, "Q": 3, "M": 1}
_FIXED = {"W": 7 * _DAY, "D": _DAY, "h": 3600 * _SECOND, "min": 60 * _SECOND, "s": _SECOND}
_FIXED |= {"ms": 10**6, "us": 10**3, "ns": 1}
_SPELLINGS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D", "hour": "h"}
_SPELLINGS |= {"minute": "min", "min": "min", "second": "s", "sec": "s"}
_SPELLINGS |= {f"{word}s": unit for word, unit in _SPELLINGS.items()}
_SPELLINGS |= {"y": "Y", "w": "W", "d": "D", "h": "h"}
_TEXT = re.compile(r"\s*(\d{0,20}\.?\d{1,20})\s*([A-Za-z]+)\s*")


@dataclass(frozen=True)
class Duration:
    """Whole calendar `months`, or else a fixed number of `nanoseconds`. The other of the two is 0."""

    months: int = 0
    nanoseconds: int = 0

    @property
    def days(self) -> float:
        """Its length, which for months is their mean length."""
        return self.months * _DAYS_IN_A_MONTH + self.nanoseconds / _DAY

    def __str__(self) -> str:
        count, units = (self.months, ("Y", "M")) if self.months else (self.nanoseconds, tuple(_FIXED)[1:])
        sizes = _CALENDAR | _FIXED
        return next(f"{count // sizes[unit]}{unit}" for unit in units if count % sizes[unit] == 0)

    def rows_in(self, times: np.ndarray) -> int | None:
        """How many of these rising times a stretch of this length holds, or None if they span less.

        Where that varies, it is the median over the stretches that begin at an observation.
        """
        ticks = times.view(np.int64)
        starts = np.unique(np.linspace(0, len(times) - 1, _STARTS).astype(np.int64))
        # Floats, since a difference of nanoseconds wraps round after 292 years.
        elapsed = np.subtract(ticks, ticks[0]).view(np.uint64).astype(float)
        ends = elapsed[starts] + self._ticks_from(times[starts])
        inside = ends <= elapsed[-1]
        if not inside.any():
            return None
        counts = np.interp(ends[inside], elapsed, np.arange(len(times))) - starts[inside]
        return max(math.ceil(np.median(counts) - 0.01), 1)  # a clock that jitters adds no row

    def _ticks_from(self, starts: np.ndarray) -> np.ndarray | float:
        """Its length from each start, in the unit of the starts."""
        ticks_in_a_day = np.timedelta64(1, "D") / np.timedelta64(1, np.datetime_data(starts.dtype)[0])  # type: ignore[call-overload]
        if not self.months:
            return self.days * ticks_in_a_day
        days, month = starts.astype("M8[D]"), starts.astype("M8[M]")
        first, following = (
            (month + np.timedelta64(self.months + extra, "M")).astype("M8[D]") for extra in (0, 1)
        )
        ends = np.minimum(first + (days - month.astype("M8[D]")), following - np.timedelta64(1, "D"))
        return (ends - days).astype(np.int64) * ticks_in_a_day


def is_duration(value: Any) -> bool:
    """Whether a value has the form of a length of time: a number with a unit, or a timedelta."""
    if isinstance(value, str):
        return _TEXT.fullmatch(value) is not None
    return isinstance(value, datetime.timedelta | np.timedelta64 | Duration)


def as_duration(name: str, value: Any) -> Duration:
    """A positive duration from text such as "6h", "3D", "1M" or "2 years", or from any kind of timedelta."""
    if isinstance(value, Duration):
        return value
    count, unit = _count_and_unit(value)
    if unit not in _CALENDAR and unit not in _FIXED:
        hint = ' Write minutes as "min" and months as "M".' if unit == "m" else ""
        raise (ValueError if isinstance(value, str | np.timedelta64) else TypeError)(
            f'{name} must be a number, or a duration such as "90s", "15min", "6h", "3D", "2W", "1M" or "1Y", '
            f"not {value!r}.{hint}"
        )
    size = count * (_CALENDAR | _FIXED)[unit]
    if unit in _CALENDAR and size.denominator != 1:
        raise ValueError(f"{name}={value!r} is not a whole number of months. Give it in days instead.")
    duration = Duration(months=int(size)) if unit in _CALENDAR else Duration(nanoseconds=round(size))
    if not 0 < duration.days <= _LONGEST_DAYS:
        raise ValueError(f"{name} must be a positive duration of at most 10,000 years, not {value!r}.")
    return duration


def _count_and_unit(value: Any) -> tuple[Fraction, str]:
    if hasattr(value, "to_timedelta64"):  # pandas' keeps nanoseconds
        value = value.to_timedelta64()
    if isinstance(value, datetime.timedelta):
        return Fraction(value // datetime.timedelta(microseconds=1)), "us"
    if isinstance(value, np.timedelta64):
        unit, multiple = np.datetime_data(value.dtype)
        return Fraction(int(value.astype(np.int64)) * multiple), "min" if unit == "m" else unit
    if isinstance(value, str) and (found := _TEXT.fullmatch(value)):
        return Fraction(found[1]), _SPELLINGS.get(found[2].lower(), found[2])
    return Fraction(0), ""
