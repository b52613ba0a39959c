"""Labels as users write them: which column holds commits, and where a date or a label falls in a series."""

import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.core.series import Series

_COMMIT = re.compile(r"(?i)(git[ _-]?)?(commit([ _-]?(hash|sha|id))?|sha1?|hash|rev|revision)")


def commit_column(names: Iterable[Any]) -> Any:
    """The first name that says it is a commit's, or None."""
    return next((name for name in names if _COMMIT.fullmatch(str(name))), None)


def position_of(series: Series, label: Any, name: str) -> int:
    """The position of the first row at or after a label. A whole number that is no label is a position."""
    index, whole = series.index, isinstance(label, numbers.Integral) and not isinstance(label, bool)
    if index.dtype.kind in "iuf":
        if whole and not index[0] <= label <= index[-1]:
            return _position(label, series, name)
        times, wanted = index.to_numpy(), _converted(float, label, name, "a number, as the index is")
    elif whole and not (index.dtype == object and label in index):
        return _position(label, series, name)
    elif series.sample.calendar is None or (instants := series.sample.calendar.instants) is None:
        matches = np.flatnonzero(index == label)
        if not len(matches):
            hint = checks.suggestion(label, list(map(str, index[:10_000])))
            raise ValueError(f"{name} has {label!r}, which is no label of the series.{hint}")
        return int(matches[0])
    elif instants.dtype.kind == "m":
        times, wanted = instants, _converted(pd.Timedelta, label, name, "a duration").to_timedelta64()
    else:
        moment = _converted(
            pd.Timestamp, str(label) if isinstance(label, pd.Period) else label, name, "a date"
        )
        if isinstance(index, pd.PeriodIndex):  # a day belongs to its month
            moment = moment.tz_localize(None).to_period(index.freq).start_time
        zoned = moment.tz is not None and getattr(index, "tz", "") is not None
        times = instants if zoned else series.sample.calendar.local
        wanted = (moment.tz_convert(None) if zoned else moment.tz_localize(None)).to_datetime64()
    if not times[0] <= wanted <= times[-1]:
        raise ValueError(
            f"{name} has {label!r}, outside the series, which runs from {index[0]} to {index[-1]}."
        )
    return int(np.argmax(times >= wanted))


def _position(value: Any, series: Series, name: str) -> int:
    if not 0 <= value < series.n:
        index = series.index
        labels = "" if series.labels is None else f", and its labels from {index[0]} to {index[-1]}"
        raise ValueError(
            f"{name} has {value}, outside the series: its positions run from 0 to {series.n - 1}{labels}."
        )
    return int(value)


def _converted(convert: Any, label: Any, name: str, wanted: str) -> Any:
    try:
        value = None if isinstance(label, bool) else convert(label)
    except TypeError, ValueError:
        value = None
    if pd.isna(value):
        raise ValueError(f"{name} has {label!r}, which is not {wanted}.")
    return value
