"""The one door for data: whatever holds a series comes in here and leaves as checked float arrays."""

import datetime
import functools
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cptkit.compiled.arithmetic import magnitude
from cptkit.core.contract import Sample
from cptkit.core.cubes import is_xarray, time_in_rows
from cptkit.core.display import readable

MAX_LENGTH = 1_000_000_000
MAX_COLUMNS = 100_000
# Between these sizes, squares and their sums neither overflow nor vanish.
LARGEST, SMALLEST = 1e150, 1e-150
FILL_VALUE_SIZE, _WIDEST_SPAN = 1e13, 1e12
_MOST_WEIGHT = 1e50

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_OBJECTS = {"date", "datetime", "datetime64"}
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
_NOTES = {
    "held": "The readings{} were held over several rows, so each counts once.",
    "interpolated": "The readings{} were joined by straight lines, so only the corners count.",
    "jitter": "Values{} that differ only by floating-point error count as equal.",
}
_UTC_OFFSET = r"([T ][\d:.]+) ?(?:Z|[+-][\d:]+)$"


@dataclass(slots=True)
class Series:
    """A checked copy of the user's data.

    Attributes
    ----------
    values : (n, columns) float64, with NaN in the gaps
    labels : the index that labels the rows, or None when they have only positions
    sample : the rows that have a value, which is what detectors see
    source : that sample as it first was, if a fit has since left out some of it
    """

    values: np.ndarray
    labels: pd.Index | None
    sample: Sample
    source: Sample | None = None

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.n) if self.labels is None else self.labels

    def using(self, sample: Sample) -> "Series":
        """The same series, of which a fit uses only this sample."""
        if sample is self.sample:
            return self
        return Series(self.values, self.labels, sample, self.source or self.sample)

    def spread(self, observed: np.ndarray) -> np.ndarray:
        """An array with one entry for each observed row, laid out over all rows with NaN in the gaps."""
        if self.sample.positions is None:
            return observed
        full = np.full((self.n, *observed.shape[1:]), np.nan)
        full[self.sample.positions] = observed
        return full

    @property
    def covered(self) -> Sample:
        """The rows that a fit speaks for: its sample's, and those that only repeat or join its readings."""
        return self.sample if self.source is None or self.sample.readings is None else self.source

    def spread_signal(self, signal: np.ndarray) -> np.ndarray:
        """A signal over the sample, shaped like `values`: NaN in the gaps, and held or joined as they are."""
        sample, covered = self.sample, self.covered
        if sample.readings is None:
            full = self.spread(signal)
        else:
            full, rows = np.full(self.values.shape, np.nan), covered.original(np.arange(covered.n))
            for column, kind in enumerate(sample.readings.kinds):
                own = (
                    np.arange(sample.n)
                    if sample.missing is None
                    else np.flatnonzero(~sample.missing[:, column])
                )
                if kind == "interpolated":
                    full[rows, column] = np.interp(covered.times, sample.times[own], signal[own, column])
                else:
                    latest = np.searchsorted(sample.original(own), rows, "right") - 1
                    full[rows, column] = signal[own[np.maximum(latest, 0)], column]
        return full if covered.missing is None else np.where(np.isnan(self.values), np.nan, full)

    @property
    def notes(self) -> list[str]:
        """What a fit left out of the series besides its gaps, or altered, as sentences."""
        sample = self.sample
        notes = ["The values are rates: each count over its exposure."] * sample.is_rate
        if sample.readings is None:
            return notes
        for kind, sentence in _NOTES.items():
            names = [
                name for name, own in zip(sample.names, sample.readings.kinds, strict=True) if own == kind
            ]
            if names:
                notes.append(sentence.format(f" of {readable(names)[1:-1]}" if len(sample.names) > 1 else ""))
        if sample.n < self.covered.n:
            notes.append(f"That leaves {sample.n:,} of {self.covered.n:,} rows.")
        return notes


@dataclass(frozen=True)
class LabelCalendar:
    """The `Calendar` of a checked index."""

    labels: pd.Index

    @functools.cached_property
    def instants(self) -> np.ndarray | None:
        times = _with_dates_read(self.labels)
        if isinstance(times, pd.PeriodIndex):
            return _period_starts(times)
        if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
            return None
        return times.asi8.view(f"{times.dtype.kind}8[{times.unit}]")

    @functools.cached_property
    def local(self) -> np.ndarray | None:
        labels, instants = self.labels, self.instants
        if instants is None or instants.dtype.kind != "M":
            return None
        if labels.dtype.kind in "OU" and not isinstance(labels, pd.PeriodIndex):
            return LabelCalendar(labels.str.replace(_UTC_OFFSET, r"\1", regex=True)).instants
        return instants if getattr(labels, "tz", None) is None else labels.tz_localize(None).to_numpy()


def _period_starts(periods: pd.PeriodIndex) -> np.ndarray:
    """By way of ordinals, since pandas' own timestamps may not reach back before 1677."""
    unit = next((unit for unit in ("ms", "us", "ns") if periods.freqstr.endswith(unit)), "s")
    return periods.asfreq(unit, how="start").asi8.view(f"M8[{unit}]")


def as_series(
    x: Any,
    index: Any = None,
    covariates: Any = None,
    weights: Any = None,
    exposure: Any = None,
    any_index: bool = False,
) -> Series:
    """Check and copy a series. NaN is a gap in its own column, and in a covariate a gap in the whole row.

    With `exposure`, x holds counts and the series is of their rates. A row of no weight is a gap.
    With `any_index`, the rows are sorted by their labels, which may repeat.
    """
    if weights is not None and exposure is not None:
        raise ValueError("give weights or exposure, not both: the exposure sets each rate's precision.")
    x, name = _data_of(x), "weights" if exposure is None else "exposure"
    weights, is_rate = weights if exposure is None else exposure, exposure is not None
    if type(x) is Series:
        if index is None and covariates is None and weights is None:
            return x
        any_index = any_index or x.sample.tied
        if x.sample.is_rate and weights is not None:
            raise ValueError(f"this fit's data is already a rate, so {name} does not apply. Pass the counts.")
        if weights is None and x.sample.weights is not None:
            weights, is_rate = x.spread(x.sample.weights), x.sample.is_rate
        if covariates is None and x.sample.covariates is not None:
            covariates = pd.DataFrame(x.spread(x.sample.covariates), columns=x.sample.covariate_names)
    if isinstance(index, str):
        x, index = _take_column(x, index)
    if isinstance(weights, str):
        x, weights = _take_column(x, weights, name, "number")
    values, labels, columns = to_table(x)
    if weights is not None:
        weights = _checked_weights(weights, name, len(values))
        values = _weighed(values, weights, exposure is not None)
    if index is not None or labels is not None:
        labels = checked_labels(labels if index is None else index, len(values), not any_index)

    sample = Sample(values, columns, weights=weights, is_rate=is_rate)
    missing = find_gaps(values, "the series")
    if covariates is not None:
        sample.covariates, _, names = to_table(covariates, "covariates")
        sample.covariate_names = names or tuple(f"x{i + 1}" for i in range(sample.covariates.shape[1]))
        if len(sample.covariates) != len(values):
            raise ValueError(
                f"covariates has {len(sample.covariates)} rows, but the series has {len(values)}."
            )
        also = find_gaps(sample.covariates, "covariates")
        if also is not None:
            missing = np.isnan(values) | also.any(axis=1, keepdims=True)
    if any_index and labels is not None and (ticks := ticks_of(labels)) is not None:
        _refuse_missing_times(labels)
        order = np.argsort(ticks, kind="stable")
        sample = replace(sample.take(order), positions=None, tied=labels.has_duplicates)
        values, labels, missing = sample.values, labels[order], None if missing is None else missing[order]
    if labels is not None:
        sample.clock, sample.calendar = clock_of(labels), LabelCalendar(labels)
    if missing is not None:
        if missing.all(axis=0).any():
            raise ValueError(_why_nothing_is_observed(values, sample.names))
        sample = sample.without(missing)
    if len(sample.values) < 2:
        sample.require(2, "a change")
    return Series(values, labels, sample)


def _checked_weights(given: Any, name: str, n: int) -> np.ndarray:
    table = np.full((n, 1), float(given)) if isinstance(given, int | float) else to_table(given, name)[0]
    if table.shape != (n, 1):
        raise ValueError(
            f"{name} must have one number for each of the {n} rows, not the shape {table.shape}."
        )
    weights = table[:, 0].copy()
    if (bad := (weights < 0) | np.isinf(weights)).any():
        raise ValueError(
            f"{name} must be finite and not negative, but is {weights[bad][0]:g} at position {bad.argmax()}."
        )
    if not (positive := weights[weights > 0]).size:
        raise ValueError(f"{name} is zero or missing in every row, which leaves no observation.")
    low, high = positive.min(), positive.max()
    if high > _WIDEST_SPAN * low or not 1 / _MOST_WEIGHT <= high <= _MOST_WEIGHT:
        raise ValueError(
            f"{name} runs from {low:g} to {high:g}. Keep it between {1 / _MOST_WEIGHT:g} and "
            f"{_MOST_WEIGHT:g}, and within a factor of {_WIDEST_SPAN:g}. Use 0 for a row that does not count."
        )
    return weights


def _weighed(values: np.ndarray, weights: np.ndarray, counts: bool) -> np.ndarray:
    """The values, or the rates of counts, with gaps where there is no weight."""
    weights = weights[:, None]
    faults = {"is negative": values < 0, "has an exposure of 0": (values > 0) & (weights == 0)}
    for fault, cells in faults.items() if counts else ():
        if cells.any():
            raise ValueError(
                f"with exposure, the series holds counts, but {values[cells][0]:g} at position "
                f"{cells.any(axis=1).argmax()} {fault}."
            )
    return np.divide(values, weights if counts else 1.0, out=np.full(values.shape, np.nan), where=weights > 0)


def to_table(x: Any, name: str = "the series") -> tuple[np.ndarray, pd.Index | None, tuple[str, ...] | None]:
    """A private (rows, columns) float copy of x, with its row labels and column names if it has them."""
    if type(x) is np.ndarray:
        return _numbers(x, name), None, None
    if isinstance(x := _data_of(x), Series):
        return x.values, x.labels, x.sample.columns
    if isinstance(x, pd.Series):
        columns = None if x.name is None else (str(x.name),)
        return _numbers(_column(x, name), name), _own_labels(x.index), columns
    if isinstance(x, pd.DataFrame):
        return _from_frame(x, name)
    if isinstance(x, dict):
        return _from_frame(pd.DataFrame(x), name)
    if hasattr(x, "annotations") and hasattr(x, "values") and not is_xarray(x):  # a Dataset
        labels = None if x.index is None else _own_labels(_as_index(x.index))
        return _numbers(x.values, name), labels, getattr(x, "columns", None)
    if not isinstance(x, list | tuple | range | np.ndarray):
        converted = to_pandas(x)
        if converted is not None:
            return to_table(converted, name)
        if isinstance(x, str | bytes) or not hasattr(x, "__len__") or isinstance(x, set | frozenset):
            hint = " To open a file, use cptkit.read(path)." if isinstance(x, str) else ""
            raise TypeError(f"{name} must be a list, array, Series or frame, not {type(x).__name__}.{hint}")
    return _numbers(x, name), None, None


def _data_of(x: Any) -> Any:
    """A fit's checked data, all of it, or else x."""
    held = getattr(x, "series", None)
    if type(held) is not Series:
        return x
    return held if held.source is None else Series(held.values, held.labels, held.source)


def _take_column(
    x: Any, name: str, option: str = "index", cell: str = "label"
) -> tuple[pd.DataFrame, pd.Series]:
    frame = to_pandas(pd.DataFrame(x) if isinstance(x, dict) else x)
    if not isinstance(frame, pd.DataFrame) or name not in frame.columns:
        raise TypeError(
            f"{option} must hold one {cell} for each row, or name a column of a frame, not {name!r}."
        )
    return frame.drop(columns=name), frame[name]


def to_pandas(x: Any) -> pd.DataFrame | pd.Series | None:
    """A polars, Arrow or other library's frame or series in pandas, or None if x is neither."""
    if is_xarray(x):
        return time_in_rows(x)
    import narwhals

    wrapped = narwhals.from_native(x, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, narwhals.Series):
        return wrapped.to_pandas().rename(wrapped.name or None)
    return wrapped.to_pandas() if isinstance(wrapped, narwhals.DataFrame) else None


def is_date_column(column: pd.Series) -> bool:
    """Whether a column holds dates or times, and so labels the rows instead of being data."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    return column.dtype == object and pd.api.types.infer_dtype(column) in _DATE_OBJECTS


def find_gaps(values: np.ndarray, name: str) -> np.ndarray | None:
    """Which cells hold a NaN, or None if none does. Values that no method could square are refused."""
    largest, missing = magnitude(values.ravel()), None
    if largest == np.inf:
        infinite = np.isinf(values).any(axis=1)
        if infinite.any():
            raise ValueError(
                f"{name} has an infinite value at position {infinite.argmax()}. Use NaN to mark a gap."
            )
        missing = np.isnan(values)
        largest = magnitude(values[~missing])
    if largest > LARGEST or 0 < largest < SMALLEST:
        raise ValueError(
            f"{name} reaches a size of {largest:g}, outside {SMALLEST:g} to {LARGEST:g}. Rescale it: "
            "units do not affect the changepoints."
        )
    if largest > FILL_VALUE_SIZE:
        _refuse_fill_values(values, name)
    return missing


def _refuse_fill_values(values: np.ndarray, name: str) -> None:
    """Beside a stand-in for missing data, such as 1e30, all the real values would round to one."""
    for column in np.abs(values.T):
        sizes = column[column > 0]
        if sizes.size and sizes.max() > max(FILL_VALUE_SIZE, _WIDEST_SPAN * np.median(sizes)):
            raise ValueError(
                f"{name} has a value of size {sizes.max():g} at position {np.nanargmax(column)}, over "
                f"{_WIDEST_SPAN:g} times its typical one. If it stands for missing data, replace it by NaN; "
                "otherwise take logarithms."
            )


def ticks_of(labels: pd.Index) -> np.ndarray | None:
    """The labels as exact numbers that sort as they do, or None if they are not times."""
    labels = _with_dates_read(labels)
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return labels.asi8
    return labels.to_numpy() if labels.dtype.kind in "iuf" else None


def clock_of(labels: pd.Index) -> np.ndarray | None:
    """The labels as float times (days from the start, for dates), or None if they are not times."""
    labels = _with_dates_read(labels)
    ticks = ticks_of(labels)
    if ticks is None:
        return None
    # Numbers stay as they are, unless they are too large for a float to tell apart, like epoch nanoseconds.
    if ticks.dtype.kind == "f" or (labels.dtype.kind in "iu" and max(-int(ticks[0]), int(ticks[-1])) < 2**53):
        return ticks.astype(float)
    elapsed = np.subtract(ticks, ticks[0], out=np.empty(len(ticks)))
    # Over more than 292 years, a difference of nanoseconds wraps round.
    np.add(elapsed, 2.0**64, out=elapsed, where=elapsed < 0)
    if labels.dtype.kind in "Mm":
        elapsed /= np.timedelta64(1, "D") / np.timedelta64(1, labels.unit)
    return elapsed


def _with_dates_read(labels: pd.Index) -> pd.Index:
    """Text that is all ISO dates, as a CSV file leaves them, is time. Other labels stay as they are."""
    first = labels[labels.notna().argmax()] if labels.dtype.kind in "OU" else None
    if not (isinstance(first, str) and _ISO_DATE.match(first)):
        return labels
    try:
        return pd.to_datetime(labels, format="ISO8601", utc=True)
    except ValueError:
        return labels


def _from_frame(frame: pd.DataFrame, name: str) -> tuple[np.ndarray, pd.Index | None, tuple[str, ...]]:
    labels = _own_labels(frame.index)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(frame.dtypes)):
        return _numbers(frame.to_numpy(dtype=float), name), labels, _distinct(frame.columns)
    columns = [frame.iloc[:, i] for i in range(frame.shape[1])]
    dates = [column for column in columns if is_date_column(column)]
    if len(dates) > 1:
        found = ", ".join(repr(column.name) for column in dates)
        raise ValueError(f"{name} has several date columns ({found}). Keep the one that orders the rows.")
    data = [column for column in columns if not is_date_column(column)]
    if not data:
        raise ValueError(f"{name} has no numeric column.")
    values = np.column_stack([_column(column, f"column {column.name!r}") for column in data])
    labels = pd.Index(dates[0]) if dates else labels
    return _numbers(values, name), labels, _distinct([column.name for column in data])


def _distinct(names: Any) -> tuple[str, ...]:
    """Column names as text, numbered if any two are alike."""
    texts = tuple(map(str, names))
    return texts if len(set(texts)) == len(texts) else tuple(f"{text}_{i}" for i, text in enumerate(texts))


def _column(column: pd.Series, name: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        raise TypeError(f"{name} is categorical, and categories have no numeric scale. Convert or drop it.")
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=float, na_value=np.nan)
    return _real(column.to_numpy(), name)


def _real(array: np.ndarray, name: str) -> np.ndarray:
    """The array with a real dtype, or an error that says what it holds instead."""
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "Mm":
        raise TypeError(f"{name} holds dates or durations, not numbers. Pass dates as index=.")
    if array.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers. Take their real part or their modulus.")
    flat = array.astype(object).ravel()
    missing = pd.isna(flat)
    if pd.api.types.infer_dtype(flat[~missing]) not in _NUMERIC_OBJECTS:
        for position in np.flatnonzero(~missing):
            item = flat[position]
            if not hasattr(item, "__float__") or isinstance(item, str | bytes):
                dated = isinstance(item, datetime.date)
                kind = "text" if isinstance(item, str | bytes) else "a date" if dated else type(item).__name__
                row = np.unravel_index(position, array.shape)[0]
                raise TypeError(f"{name} must be numeric, but has {kind} ({item!r}) at position {row}.")
    return np.where(missing, np.nan, flat).astype(float).reshape(array.shape)


def _numbers(x: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths.") from error
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one dimension, or two with time in rows, not {array.ndim}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty.")
    if array.size > MAX_COLUMNS and (len(array) > MAX_LENGTH or array[0].size > MAX_COLUMNS):
        raise ValueError(
            f"{name} has shape {array.shape}, past the limit of {MAX_LENGTH:,} rows and {MAX_COLUMNS:,} "
            "columns. Rows are time."
        )
    if array.dtype.kind not in "fiub":
        # NumPy turns every number of a list into text once one item is text.
        array = _real(np.array(x, dtype=object) if isinstance(x, list | tuple) else array, name)
    values = array.astype(np.float64, order="C")
    if array is not x and isinstance(x, np.ma.MaskedArray):
        values[np.ma.getmaskarray(x)] = np.nan
    return values[:, None] if values.ndim == 1 else values


def _own_labels(index: pd.Index) -> pd.Index | None:
    plain = isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1 and index.name is None
    return None if plain else index


def _as_index(index: Any) -> pd.Index:
    if isinstance(index, str) or not hasattr(index, "__len__"):
        raise TypeError(f"index must hold one label for each row, not {index!r}.")
    if not isinstance(index, pd.Index | pd.Series | np.ndarray | list | tuple | range):
        converted = to_pandas(index)
        index = index if converted is None else converted
    return index if isinstance(index, pd.Index) else pd.Index(index)


def checked_labels(index: Any, n: int, in_order: bool = True) -> pd.Index:
    """A private index of n labels. If they are times, they must rise, unless `in_order` is off."""
    labels = _as_index(index)
    if len(labels) != n:
        raise ValueError(f"index has {len(labels)} labels, but the series has {n} rows.")
    if isinstance(labels, pd.MultiIndex):
        raise ValueError(
            "the index has several levels. Keep the time level, or use batch() for one series a group."
        )
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.astype(object if labels.hasnans else labels.categories.dtype)
    if labels.dtype == object and labels.inferred_type in _DATE_OBJECTS:
        zoned = getattr(labels[0], "tzinfo", None)
        labels = pd.to_datetime(labels, utc=True).tz_convert(zoned) if zoned else pd.DatetimeIndex(labels)
    elif labels.dtype == object:
        labels = labels.infer_objects()
    elif labels.dtype.kind in "Mm":  # they may be Arrow's
        labels = pd.DatetimeIndex(labels) if labels.dtype.kind == "M" else pd.TimedeltaIndex(labels)
    if in_order and (ticks := ticks_of(labels)) is not None:
        _refuse_missing_times(labels)
        if not (rises := ticks[1:] > ticks[:-1]).all():
            position = int(rises.argmin()) + 1
            fault = "repeats" if labels[position] == labels[position - 1] else "is out of order"
            raise ValueError(
                f"the time index {fault} at position {position}: {labels[position]} follows "
                f"{labels[position - 1]}. Sort the rows so that time is increasing, with one row for each "
                "time, or drop the index if it is not time."
            )
    return labels.copy(deep=True)


def _refuse_missing_times(labels: pd.Index) -> None:
    if labels.hasnans or (labels.dtype.kind == "f" and np.isinf(labels).any()):
        position = (labels.isna() if labels.hasnans else np.isinf(labels)).argmax()
        raise ValueError(f"the time index has a missing or infinite label at position {position}.")


def _why_nothing_is_observed(values: np.ndarray, names: tuple[str, ...]) -> str:
    empty = np.isnan(values).all(axis=0)
    if empty.all():
        return "the series has no observations: every value is missing (NaN)."
    if empty.any():
        return f"column {names[empty.argmax()]!r} has no observations: every value is missing (NaN). Drop it."
    return "the series has no complete row: a covariate is missing (NaN) wherever there is a value."
