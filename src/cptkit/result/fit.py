"""What a fit holds. Its tables, intervals, plots and saved form are all made from this."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from cptkit.core.contract import Finding, Sample
from cptkit.core.display import counted
from cptkit.core.series import Series
from cptkit.inference.attribution import moved_columns
from cptkit.inference.evidence import Evidence
from cptkit.inference.resolution import fitted_model, whole_model
from cptkit.inference.weighing import weigh_changes
from cptkit.models.gaps import observed_signal
from cptkit.models.model import Model
from cptkit.models.weighting import precisions, roots_of


class Request(NamedTuple):
    """The arguments of `detect`, as they were given."""

    method: str
    change_in: str | None
    seed: int
    options: dict[str, Any]


class Refitter(Protocol):
    """Repeats a fit's request on other data."""

    @property
    def allows(self) -> Collection[str]:
        """What the method allows for in the noise, of "memory" and "tails"."""

    def find(self, sample: Sample) -> Finding: ...

    def replace(self, **changes: Any) -> Any:
        """A detector for the same request, with these arguments changed."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The data, the request and the method's finding, in terms of the original series."""

    series: Series
    finding: Finding
    change_in: str
    request: Request
    detector: Refitter
    runtime: float

    @property
    def changepoints(self) -> np.ndarray:
        """The number of observations before each change, sorted: the parts are x[:cp] and x[cp:]."""
        return _read_only(self.series.sample.original(self.finding.changepoints))

    @property
    def episode_spans(self) -> np.ndarray:
        """(episodes, 2): the first observation of each episode, and the first after it, or else n."""
        sample, spans = self.series.sample, self.finding.episodes
        if spans is None:
            return np.empty((0, 2), np.int64)
        return np.where(spans < sample.n, sample.original(np.minimum(spans, sample.n - 1)), self.n)

    @property
    def n(self) -> int:
        """The length of the series, gaps included."""
        return self.series.n

    @property
    def method(self) -> str:
        return self.request.method

    @property
    def index(self) -> pd.Index:
        """The label of each observation."""
        return self.series.index.copy()

    @property
    def values(self) -> np.ndarray:
        """The data: (n,) or (n, columns), with NaN in the gaps."""
        return _squeezed(self.series.values)

    @property
    def fitted(self) -> np.ndarray:
        """The fitted signal, shaped like `values`."""
        return _squeezed(self.series.spread_signal(self.signal))

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as resolved, such as the penalty's value and the noise level."""
        settings = {"change_in": self.change_in, **self.finding.settings}
        if (readings := self.series.sample.readings) is not None:
            settings["readings"] = readings.kinds if len(readings.kinds) > 1 else readings.kinds[0]
        return settings

    @property
    def details(self) -> dict[str, Any]:
        """What is particular to the method, beside the resolved settings."""
        profiles = {name: self.series.spread(each) for name, each in self.finding.per_observation.items()}
        details = _protected({**self.settings, **self.finding.details, **profiles})
        return details | {name: pd.DataFrame(details[name]) for name in details.pop("tables", ())}

    @property
    def season(self) -> np.ndarray | float:
        """The part of `signal` that the method put down to seasons or known effects, or 0."""
        return self.finding.explained(self.series.sample)

    @property
    def assumed(self) -> Model:
        """The model that the method chose, or else the one that its kind of change and its family imply."""
        return self.finding.model or Model.assumed(self.change_in, self.finding.settings.get("family"))

    @functools.cached_property
    def evidence(self) -> Evidence:
        """The noise about the changes that stand above it, which intervals, resampling and `model` read."""
        return weigh_changes(fitted_model(self.series.sample, self.finding, self.change_in, self.assumed))

    @functools.cached_property
    def interval_tables(self) -> dict[tuple[float, str], pd.DataFrame]:
        """Those that `interval_table` has worked out, by their level and source."""
        return {}

    @property
    def model(self) -> Model:
        """The signal's shape and the family, with the seasons and the noise that the data shows."""
        return whole_model(self.series.sample, self.evidence)

    @functools.cached_property
    def signal(self) -> np.ndarray:
        """The fitted signal at the observed rows alone, always with two dimensions."""
        sample, finding = self.series.sample, self.finding
        if finding.fitted is not None:
            return _read_only(finding.fitted.reshape(sample.values.shape))
        return _read_only(observed_signal(sample, finding.changepoints, self.assumed.shape))

    @property
    def even_residuals(self) -> np.ndarray:
        """The observed values less `signal`, scaled to a row of mean precision if they have weights."""
        sample = self.series.sample
        return (sample.values - self.signal) * roots_of(precisions(sample, self.signal))

    @functools.cached_property
    def moved_columns(self) -> tuple[tuple[str, ...], ...] | None:
        """For each change, the names of the columns that moved; None for a series of one column."""
        sample, finding = self.series.sample, self.finding
        if "columns" in finding.per_change:
            return tuple(map(tuple, finding.per_change["columns"]))
        if sample.values.shape[1] == 1:
            return None
        sample = sample.with_values(sample.values - self.season)
        kinds = finding.per_change.get("kind")
        return tuple(moved_columns(sample, finding.changepoints, self.change_in, kinds))

    @property
    def extent(self) -> str:
        """The length of the series and its gaps, in a few words."""
        covered = self.series.covered
        gaps = [f"{self.n - covered.n:,} missing"] if covered.n < self.n else []
        if covered.missing is not None:
            gaps.append(f"{np.count_nonzero(covered.missing.any(axis=1)):,} incomplete")
        return counted(self.n, "observation") + (f" ({', '.join(gaps)})" if gaps else "")

    @property
    def headline(self) -> str:
        """The answer in a few words."""
        count = len(self.finding.changepoints)
        return f"{self.method}: {counted(count, 'change') if count else 'no change'} in {self.change_in}"


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _squeezed(values: np.ndarray) -> np.ndarray:
    return _read_only(values[:, 0] if values.shape[1] == 1 else values)


def _protected(value: Any) -> Any:
    """A copy through which the fit cannot be changed."""
    if isinstance(value, dict):
        return {name: _protected(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_protected(item) for item in value]
    return _read_only(value) if isinstance(value, np.ndarray) else value
