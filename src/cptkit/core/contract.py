"""What a detector is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from cptkit.models.model import Model

INPUTS = ("covariates", "weights", "exposure")
"""The arguments that have a value for each row, and so travel with the data and not with the request."""


class Calendar(Protocol):
    """The times of all the rows of a series, gaps included, which are worked out only when asked for."""

    @property
    def local(self) -> np.ndarray | None:
        """Wall-clock times as datetime64, or None if the times are not dates."""

    @property
    def instants(self) -> np.ndarray | None:
        """Rising times, as datetime64 in UTC or as timedelta64, or None if the labels are not times."""


class Readings(NamedTuple):
    """How a sample's readings were recovered from its series.

    Attributes
    ----------
    kinds : for each column "held", "interpolated", "jitter", or "" if it is as it came
    end : the position after the last value, whether that was a reading or not
    """

    kinds: tuple[str, ...]
    end: int


def filled_forward(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """(n, columns) values with each missing cell set to the last one before it, or else the first after."""
    rows = np.where(missing, missing.argmin(axis=0), np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows, axis=0), axis=0)


@dataclass(slots=True)
class Sample:
    """The rows of a series that have a value. Detectors read these arrays and never write to them.

    Attributes
    ----------
    values : (n, columns) finite, C-contiguous float64
    columns : the columns' names, or None for plain arrays
    positions : each row's position in the original series, or None when there are no gaps
    clock : each row's time (days for dates), or None when time is the position
    covariates : (n, regressors) or None
    covariate_names : a name for each regressor
    missing : (n, columns) bool, the cells of `values` that only stand in for a gap, or None if there are
        none. They repeat the column's last value. Only a method with `column_gaps` is given any
    calendar : where `dates` come from, or None if the rows have no labels
    readings : not None if values that only repeat or join readings were made gaps, or jitter was removed
    weights : (n,) positive, each row's relative precision, or None
    is_rate : whether the values are counts over their exposure, which is then what `weights` holds
    tied : whether some rows share a time. Only a method with `any_index` is given such a sample
    """

    values: np.ndarray
    columns: tuple[str, ...] | None = None
    positions: np.ndarray | None = None
    clock: np.ndarray | None = None
    covariates: np.ndarray | None = None
    covariate_names: tuple[str, ...] = ()
    missing: np.ndarray | None = None
    calendar: Calendar | None = None
    readings: Readings | None = None
    weights: np.ndarray | None = None
    is_rate: bool = False
    tied: bool = False

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def x(self) -> np.ndarray:
        """The values of a univariate series."""
        if self.values.shape[1] != 1:
            raise ValueError(
                f"these settings take one column, but the data has {self.values.shape[1]}. "
                "Choose a column, or use batch() to analyse each separately."
            )
        return self.values[:, 0]

    @property
    def times(self) -> np.ndarray:
        """Float times, however uneven, which rise strictly unless the sample is `tied`."""
        if self.clock is not None:
            return self.clock
        return np.arange(self.n, dtype=float) if self.positions is None else self.positions.astype(float)

    @property
    def dates(self) -> np.ndarray | None:
        """Each row's wall-clock time as datetime64, or None without dates. Its unit is seconds or finer.

        A zoned index gives local times, which repeat when the clocks go back. Periods give their starts.
        """
        return None if self.calendar is None else self._observed_rows(self.calendar.local)

    @property
    def instants(self) -> np.ndarray | None:
        """Each row's time as datetime64 in UTC or as timedelta64, strictly rising, or None without either."""
        return None if self.calendar is None else self._observed_rows(self.calendar.instants)

    def _observed_rows(self, full: np.ndarray | None) -> np.ndarray | None:
        return full if full is None or self.positions is None else full[self.positions]

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each column."""
        return self.columns or tuple(f"x{column}" for column in range(self.values.shape[1]))

    @property
    def titles(self) -> tuple[str, ...]:
        """What a plot calls each column."""
        names = self.names if self.values.shape[1] > 1 else self.columns or ("value",)
        return tuple(f"{name} / exposure" for name in names) if self.is_rate else names

    @property
    def inputs(self) -> list[str]:
        """Those of `INPUTS` that came with the values."""
        weighing = [] if self.weights is None else ["exposure" if self.is_rate else "weights"]
        return ["covariates"] * (self.covariates is not None) + weighing

    def original(self, locations: np.ndarray) -> np.ndarray:
        """Locations among the observed rows, as positions in the original series."""
        return locations if self.positions is None else self.positions[locations]

    def observed(self, column: int) -> np.ndarray:
        """One column's values, without those that stand in for a gap."""
        values = self.values[:, column]
        return values.copy() if self.missing is None else values[~self.missing[:, column]]

    def with_values(self, values: np.ndarray) -> "Sample":
        """Other values at the same times, such as a bootstrap replicate."""
        values = np.ascontiguousarray(values, dtype=float).reshape(self.values.shape)
        return replace(self, values=values)

    def replicate(self, values: np.ndarray) -> "Sample":
        """`with_values`, for a method to be run on. Rates stay above 0 and, if these all are, within 1."""
        highest = 1 if self.is_rate and self.values.max() <= 1 else None
        return self.with_values(values.clip(0, highest) if self.is_rate else values)

    def take(self, rows: np.ndarray) -> "Sample":
        """Some of the rows, in order. The others become gaps."""
        clock, covariates, missing, weights = (
            None if each is None else each[rows]
            for each in (self.clock, self.covariates, self.missing, self.weights)
        )
        return replace(
            self,
            values=self.values[rows],
            positions=self.original(rows),
            clock=clock,
            covariates=covariates,
            weights=weights,
            missing=missing if missing is not None and missing.any() else None,
        )

    def column(self, column: int) -> "Sample":
        """One column as a sample of its own, which has only the rows where that column is observed."""
        values, names = self.values[:, [column]], self.columns and (self.columns[column],)
        alone = replace(self, values=values, columns=names, missing=None, readings=None)
        return alone if self.missing is None else alone.take(np.flatnonzero(~self.missing[:, column]))

    def without(self, cells: np.ndarray) -> "Sample":
        """The sample with gaps in these (n, columns) cells too. A row with nothing left is dropped."""
        missing = cells if self.missing is None else cells | self.missing
        sample, kept = replace(self, missing=missing), ~missing.all(axis=1)
        if not kept.all():
            sample = sample.take(np.flatnonzero(kept))
        if sample.missing is None or not sample.missing.any():
            return replace(sample, missing=None)
        return replace(sample, values=filled_forward(sample.values, sample.missing))

    def complete_rows(self) -> "Sample":
        """The rows that have a value in every column."""
        return self if self.missing is None else self.take(np.flatnonzero(~self.missing.any(axis=1)))

    def require(self, least: int, reason: str) -> None:
        """Refuse a series that is too short, saying what needs the length."""
        if self.n < least:
            thinned = self.readings is not None and self.readings.end > self.n
            raise ValueError(
                f"the series is too short: {reason} needs at least {least} observations, and it has {self.n}"
                + (" readings, which its other rows only repeat or join." if thinned else ".")
            )

    def refuse_above(self, limit: int, method: str, instead: str) -> None:
        """Refuse a series past a method's stated limit, naming a method that scales."""
        if self.n > limit:
            raise ValueError(
                f"the series is too long: {method} takes at most {limit:,} observations, and it has "
                f"{self.n:,}. Use {instead}, which scales."
            )


@dataclass(slots=True)
class Finding:
    """A detector's answer, in terms of the Sample's rows. The result maps it back across gaps.

    Everything here is saved with the fit, so it holds only None, booleans, numbers, strings, arrays,
    and lists, tuples or string-keyed dicts of those.

    Attributes
    ----------
    changepoints : sorted int64 locations in 1..n-1
    settings : the options as resolved (penalty, sigma, min_size, ...): scalars or short tuples
    details : what is particular to the method. Locations in it have been through `Sample.original`.
        "explanation" is printed, and the dicts of columns that "tables" names are shown as DataFrames
    change_in : the model that was fitted, when it is not simply the one requested
    fitted : the method's own signal in the data's units, (n,) or (n, columns)
    intervals : (changes, 2) inclusive confidence bounds; `settings["alpha"]` is one minus their level
    per_change : more columns for `.tidy()`, one value a change, such as "posterior". They override its own.
        "columns" is a list with a tuple of names for each change, in place of `inference.attribution`'s
    per_segment : more columns for `.segments`, one value a segment. They override its own
    per_observation : arrays for `.details` with one entry a row. In "posterior" and "statistic", entry i
        is about a change at location i, that is, just before row i. "season" is the seasonal part of
        `fitted` and "effects" that of covariates and holidays, which the segments' parameters leave out
    episodes : (episodes, 2) int64 rows [start, end) of excursions, in order and not overlapping. Their ends
        need not be changepoints
    per_episode : more columns for `.episodes`, one value an episode. "size", (episodes,) or (episodes,
        columns), overrides its own, which is the mean of the values less the fitted signal
    model : the model that the method chose, if it chose one. Otherwise `change_in` and the family imply it
    """

    changepoints: np.ndarray
    settings: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    change_in: str | None = None
    fitted: np.ndarray | None = None
    intervals: np.ndarray | None = None
    per_change: dict[str, Any] = field(default_factory=dict)
    per_segment: dict[str, Any] = field(default_factory=dict)
    per_observation: dict[str, np.ndarray] = field(default_factory=dict)
    episodes: np.ndarray | None = None
    per_episode: dict[str, Any] = field(default_factory=dict)
    model: "Model | None" = None

    def explained(self, data: Sample) -> np.ndarray | float:
        """The part of `fitted` that is season or known effects, shaped like the values, or 0."""
        parts = (self.per_observation[name] for name in ("season", "effects") if name in self.per_observation)
        return sum((part.reshape(data.n, -1) for part in parts), 0.0)
