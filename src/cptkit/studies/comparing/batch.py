"""One method on many series."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from cptkit.api import DEFAULT_METHOD, Detector, MethodSpec, detector_from, split_inputs
from cptkit.core import checks
from cptkit.core.contract import Finding
from cptkit.core.cubes import is_xarray
from cptkit.core.display import Printable
from cptkit.core.series import FILL_VALUE_SIZE, SMALLEST
from cptkit.inference.effects.percent import meaningful
from cptkit.result.segmentation import Segmentation
from cptkit.result.tables import change_columns
from cptkit.studies.comparing.cube import Cube
from cptkit.studies.comparing.panel import Panel, as_panel
from cptkit.studies.failures import describe
from cptkit.studies.parallel import map_tasks

if TYPE_CHECKING:
    from plotnine import ggplot

_POINTS_IN_A_BULK_TASK = 100_000
_POINTS_IN_A_TASK = 4_000
_LEAST_TASKS = 16


@dataclass
class _Answers:
    """For some series, in columns: each change's series number, cp, last before, size, percent and kind."""

    changes: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    findings: dict[int, tuple[Finding, float]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    moved: dict[int, tuple[tuple[str, ...], ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Printable):
    """The changes of many series."""

    panel: Panel
    detector: Detector
    changes: tuple[np.ndarray, ...]
    findings: dict[int, tuple[Finding, float]]
    failures: dict[int, str]
    moved: dict[int, tuple[tuple[str, ...], ...]]

    @property
    def fits(self) -> Mapping[Any, Segmentation]:
        """The fits by name, each built when it is asked for. A series that failed is in `errors` instead."""
        return _Fits(self)

    @property
    def errors(self) -> dict[Any, str]:
        """Why each failed series failed, by name."""
        return dict(zip(self.panel.names[list(self.failures)].tolist(), self.failures.values(), strict=True))

    def tidy(self) -> pd.DataFrame:
        """One row a change: series, cp, last_before, first_after, size, percent, and any `kind`.

        `glance` lists every series. If any series has several columns, `columns` names those that moved.
        """
        members, changepoints, before, sizes, percents, kinds = self.changes
        table = pd.DataFrame(
            {
                "series": self.panel.names[members],
                "cp": changepoints,
                "last_before": self.panel.labels_at(members, before),
                "first_after": self.panel.labels_at(members, changepoints),
                "size": sizes,
                "percent": percents,
            }
        )
        if any("kind" in finding.per_change for finding, _ in self.findings.values()):
            table["kind"] = kinds
        if any(values.shape[1] > 1 + len(self.panel.inputs) for values in self.panel.values):
            series, counts = np.unique(members, return_counts=True)
            moved = (
                self.moved.get(i, [()] * count) for i, count in zip(series.tolist(), counts, strict=True)
            )
            table["columns"] = pd.Series(list(itertools.chain.from_iterable(moved)), dtype=object)
        return table

    def glance(self) -> pd.DataFrame:
        """One row a series: series, n, n_changepoints (missing if it failed), error."""
        return self.panel.overview("n_changepoints", self.changes[0], self.failures)

    def plot(self) -> "ggplot":
        """A panel for each series or, for more than 12, a row of marks for each."""
        from cptkit.plots.batch import MAX_PANELS, Shown, marks_plot, panels_plot

        panel, (members, changepoints, _, sizes, *_) = self.panel, self.changes
        names = [
            f"{name} (failed)" if i in self.failures else str(name) for i, name in enumerate(panel.names)
        ]
        fitted = [i for i in range(len(names)) if i not in self.failures]
        if not fitted:
            raise ValueError("every series failed, so there is nothing to draw. See .errors.")
        ends = np.array([(0, len(panel.values[i]) - 1) for i in fitted]).ravel()
        if len(names) > MAX_PANELS:
            rows, positions = np.append(members, np.repeat(fitted, 2)), np.append(changepoints, ends)
            return marks_plot(names, members, sizes, pd.Index(panel.labels_at(rows, positions)), positions)
        shown = {names[i]: (panel.series(i), changepoints[members == i]) for i in fitted}
        return panels_plot(
            names, {name: Shown(each.index, each.values, cps) for name, (each, cps) in shown.items()}
        )

    def summary_parts(self) -> list[str | pd.DataFrame]:
        changed, errors = len(np.unique(self.changes[0])), self.errors
        heading = (
            f"{self.detector.method.name} on {len(self.panel.names):,} series: {changed:,} changed, "
            f"{len(errors):,} failed"
        )
        failures = [f"{name} failed: {message}" for name, message in itertools.islice(errors.items(), 5)]
        return [heading, *([self.tidy()] if changed else []), *failures]


@dataclass(frozen=True, eq=False, repr=False)
class _Fits(Mapping[Any, Segmentation]):
    batch: Batch

    def __getitem__(self, name: Any) -> Segmentation:
        batch = self.batch
        i = batch.panel.names.get_loc(name)
        if not isinstance(i, int | np.integer):  # part of a date, say
            raise KeyError(name)
        if i in batch.failures:
            raise KeyError(f"{name!r} failed: {batch.failures[int(i)]}")
        series = batch.panel.series(int(i))
        if i in batch.findings:
            return batch.detector.wrap(series, *batch.findings[int(i)])
        return batch.detector.fit(series)  # it was searched in bulk, which keeps only the locations

    def __iter__(self) -> Iterator[Any]:
        return (name for i, name in enumerate(self.batch.panel.names) if i not in self.batch.failures)

    def __len__(self) -> int:
        return len(self.batch.panel.names) - len(self.batch.failures)

    def __repr__(self) -> str:
        return f"<{len(self):,} fits, by name>"


@overload
def batch(data: Any, method: MethodSpec = ..., *, dim: None = None, **options: Any) -> Batch: ...
@overload
def batch(data: Any, method: MethodSpec = ..., *, dim: str, **options: Any) -> Cube: ...
def batch(
    data: Any,
    method: MethodSpec = DEFAULT_METHOD,
    *,
    by: Any = None,
    value: Any = None,
    time: Any = None,
    index: Any = None,
    dim: str | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Batch | Cube:
    """Find the changes of many series. One that fails is recorded in `.errors`, and stops nothing.

    Parameters
    ----------
    data : frame, 2-D array, mapping, list or DataArray
        A series in each column, item or pixel or, with `by`, a long frame.
    method : str, dict or callable
    by : column or list of columns
        Names the series of each row of a long frame. Like `time`, it may be a level of the index.
    value : column or list of columns
        The values. It is needed when a long frame has several other columns.
    time : column
        Labels the rows, and orders those of a long frame. By default, the one date column or the index.
    index : sequence, optional
        A label for each row, in place of `time`.
    dim : str
        The dimension of a DataArray along which time runs. By default "time", or the one of dates.
    n_jobs : int
        How many workers, or -1 for one a core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
    **options
        Passed to `detect`. `weights` and `exposure` name a column.

    Returns
    -------
    Batch or Cube
        `.tidy()` has a row a change, `.glance()` a row a series, and `.fits` each series' `Segmentation`.
        For a DataArray, `.to_xarray()` has maps over its other dimensions.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.batch({"a": [0, 0, 0, 5, 5, 5], "b": [1] * 6}, "pelt").tidy()[["series", "cp", "size"]]
      series  cp  size
    0      a   3   5.0
    """
    if "covariates" in options:
        raise ValueError("batch does not take covariates, which belong to one series. Call detect on each.")
    inputs, options = split_inputs(options, [method])
    detector = detector_from(method, **options)
    inputs = {name: column for name, column in inputs.items() if column is not None}
    if is_xarray(data):
        options = {"by": by, "value": value, "time": time, "index": index} | inputs
        if name := next((name for name, each in options.items() if each is not None), None):
            raise ValueError(f"{name} does not apply to a DataArray, whose series lie along dim.")
        search = functools.partial(_search_frame, detector=detector, n_jobs=n_jobs, progress=progress)
        return Cube.of(data, dim, detector.method.name, search)
    if dim is not None:
        raise ValueError(f"dim applies only to an xarray DataArray, not to {type(data).__name__}.")
    for name, column in inputs.items():
        if name not in detector.method.inputs:
            checks.refuse_option(detector.method.name, name, detector.method.options)
        named = value is not None if by is not None else isinstance(data, Mapping | list) and value is None
        if not (isinstance(column, str) and named):
            raise ValueError(
                f"in batch, {name} names a column: of a long frame, with by= and value=, or of each frame "
                "in a mapping."
            )
        value = None if value is None else [*(value if isinstance(value, list) else [value]), column]
    return _search(replace(as_panel(data, by, value, time, index), inputs=inputs), detector, n_jobs, progress)


def _search_frame(frame: pd.DataFrame, detector: Detector, n_jobs: int, progress: bool | None) -> Batch:
    return _search(as_panel(frame), detector, n_jobs, progress)


def _search(panel: Panel, detector: Detector, n_jobs: int, progress: bool | None) -> Batch:
    points = sum(map(len, panel.values))
    small = min(_POINTS_IN_A_TASK, points // _LEAST_TASKS + 1)
    tasks = panel.tasks(_POINTS_IN_A_BULK_TASK if detector.method.bulk else small)
    answers = map_tasks(_analyse, tasks, detector, n_jobs=n_jobs, progress=progress, description="batch")

    none = (np.empty(0, np.int64),) * 3 + (np.empty(0),) * 2 + (np.empty(0, str),)
    columns = [
        np.concatenate(each) for each in zip(none, *(c for a in answers for c in a.changes), strict=True)
    ]
    order = np.argsort(columns[0], kind="stable")
    return Batch(
        panel,
        detector,
        tuple(column[order] for column in columns),
        {i: finding for each in answers for i, finding in each.findings.items()},
        {i: message for each in answers for i, message in each.errors.items()},
        {i: names for each in answers for i, names in each.moved.items()},
    )


def _analyse(task: tuple[int, Panel], detector: Detector) -> _Answers:
    (first, panel), answers = task, _Answers()
    waiting = np.ones(len(panel.values), bool)
    if detector.method.bulk and not panel.inputs:
        lengths = (
            np.array([len(values) if values.shape[1] == 1 else 0 for values in panel.values]) * panel.ordered
        )
        for n in np.unique(lengths[lengths > 1]):
            members, changes = _search_in_bulk(panel, np.flatnonzero(lengths == n), detector)
            answers.changes += [(first + numbers, *rest) for numbers, *rest in changes]
            waiting[members] = False
    for i in np.flatnonzero(waiting).tolist():
        if i in panel.errors:
            answers.errors[first + i] = panel.errors[i]
            continue
        try:
            fit = detector.fit(panel.series(i))
        except Exception as error:
            answers.errors[first + i] = describe(error)
            continue
        answers.findings[first + i] = fit.finding, fit.runtime
        if count := len(fit.finding.changepoints):
            if fit.moved_columns is not None:
                answers.moved[first + i] = fit.moved_columns
            columns = change_columns(fit)
            columns.setdefault("kind", np.full(count, fit.change_in))
            names = ("cp", "last_before", "size", "percent", "kind")
            answers.changes.append((np.full(count, first + i), *(columns[name] for name in names)))
    return answers


def _search_in_bulk(
    panel: Panel, members: np.ndarray, detector: Detector
) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
    """Those of some equally long series that have no gap or fault, and their changes in mean."""
    rows = np.concatenate([panel.values[i] for i in members.tolist()]).reshape(len(members), -1)
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    clean = (largest == 0) | ((largest >= SMALLEST) & (largest <= FILL_VALUE_SIZE))
    rows[~clean] = 0.0
    clean[detector.unsettled(rows)] = False
    if not clean.all():
        rows, members = rows[clean], members[clean]
    found = detector.locate_in_bulk(rows) if len(rows) else None
    if found is None:
        return members[:0], []
    changepoints, counts = found
    row, n = np.repeat(np.arange(len(rows)), counts), rows.shape[1]
    bounds = np.sort(np.append(row * n + changepoints, np.arange(len(rows)) * n))
    means = np.add.reduceat((rows - rows[:, :1]).ravel(), bounds) / np.diff(bounds, append=rows.size)
    before = np.flatnonzero(bounds[1:] % n > 0)
    sizes, kinds = np.diff(means)[before], np.full(len(row), "mean")
    levels = meaningful(means[before] + rows[row, 0], rows.ravel(), bounds[before], bounds[before + 1])
    return members, [(members[row], changepoints, changepoints - 1, sizes, 100 * (sizes / levels), kinds)]
