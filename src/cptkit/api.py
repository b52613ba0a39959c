"""`detect`, and the checked request behind it, which studies reuse and send to their workers."""

import copy
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cptkit.compiled.interpreter import count_answer
from cptkit.compiled.jit import unmasked
from cptkit.core import checks
from cptkit.core.contract import INPUTS, Finding, Sample
from cptkit.core.durations import is_duration
from cptkit.core.options import MinSizeError, rows_of
from cptkit.core.series import Series, as_series
from cptkit.models.readings import readings_in, refreshed_rows, settled, unsettled_rows
from cptkit.registry import CONSENSUS, TABLE, Method, find_method, load_function
from cptkit.result.fit import Request
from cptkit.result.min_change import without_small_changes
from cptkit.result.segmentation import Segmentation

DEFAULT_METHOD = "auto"

MOST_LOST = 0.05
"""The share of the observed values that a method may lose by taking complete rows only."""
MOST_THINNED = 0.9
"""The same where some columns are held, and the others are thinned to their rate."""

MethodSpec = str | Mapping[str, Any] | Callable[..., Any]
"""A method's name, a dict of `detect` arguments, or a function from an array to changepoints."""


@dataclass(slots=True)
class Detector:
    """A method with checked options. It holds the function itself, so it runs on any worker."""

    method: Method
    request: Request

    @property
    def allows(self) -> tuple[str, ...]:
        return self.method.allows

    @property
    def column_gaps(self) -> bool:
        """Whether it takes rows with gaps in some columns. A user's cost is given complete rows."""
        return self.method.column_gaps and "cost" not in self.request.options

    def fit(self, series: Series) -> Segmentation:
        started, sample = time.perf_counter(), self.select(series.sample)
        return self.result(series.using(sample), self.find(sample), time.perf_counter() - started)

    def timed(self, sample: Sample) -> tuple[Finding, float]:
        """The first half of `fit`, for a worker. `wrap` is the second."""
        started = time.perf_counter()
        return self.find(self.select(sample)), time.perf_counter() - started

    def wrap(self, series: Series, finding: Finding, runtime: float) -> Segmentation:
        return self.result(series.using(self.select(series.sample)), finding, runtime)

    def result(self, series: Series, finding: Finding, runtime: float) -> Segmentation:
        """The fit, for a series that already uses the sample that gave the finding."""
        return Segmentation(series, finding, self.model_of(finding), self.request, self, runtime)

    def select(self, sample: Sample) -> Sample:
        """What the method is given of a sample. Its finding is in terms of these rows, and so is its fit."""
        method = self.method
        if not method.multivariate and sample.values.shape[1] > 1:  # `find` refuses it
            return sample
        if sample.missing is not None and sample.readings is None and not self.column_gaps:
            sample = self._afford(sample, sample.complete_rows(), MOST_LOST, "a missing value")
        if self.estimates_noise and not sample.tied:
            sample = settled(sample)
        if sample.missing is not None and not self.column_gaps:
            sample = self._afford(sample, refreshed_rows(sample), MOST_THINNED, "a value that is no reading")
        return sample

    @property
    def estimates_noise(self) -> bool:
        """Whether the noise is to be measured, from the readings. A user's function gets every value."""
        options = self.request.options
        if self.method.name == CONSENSUS.name and not self.method.custom:
            voters = label_methods(options["methods"]).values() if "methods" in options else ()
            return all(voter.estimates_noise or voter.method.custom for voter in map(detector_from, voters))
        known = "sigma" in options or options.get("family", "gaussian") != "gaussian"
        return not (known or self.method.custom or "cost" in options)

    def _afford(self, sample: Sample, complete: Sample, most: float, fault: str) -> Sample:
        """The complete rows, unless they lose too much."""
        assert sample.missing is not None
        lost = 1 - complete.values.size / np.count_nonzero(~sample.missing)
        if lost > most:
            raise ValueError(
                f"{self.method.name} takes only complete rows, and {sample.missing.any(axis=1).sum():,} of "
                f"{sample.n:,} have {fault}: it would lose {lost:.1%} of the observed values. "
                f"{self._instead()}, or drop the columns that have the most of these."
            )
        return complete

    def _instead(self) -> str:
        if self.method.column_gaps:
            return "Take a built-in cost, which uses every value"
        able = [row for row in TABLE.values() if row.column_gaps and not (row.alias_of or row.single)]
        alike = [row for row in able if (self.request.change_in or self.method.change_in[0]) in row.change_in]
        return f"Take a method that uses every value ({', '.join(row.name for row in alike or able)})"

    def model_of(self, finding: Finding) -> str:
        return finding.change_in or self.request.change_in or self.method.change_in[0]

    def find(self, sample: Sample) -> Finding:
        """Run the method on what `select` gave. Replicates come this way, and build no result."""
        method = self.method
        if not method.multivariate and sample.values.shape[1] > 1:
            raise ValueError(
                f"{method.name} is univariate, but the data has {sample.values.shape[1]} columns. Choose "
                "one, use batch() for each separately, or take a multivariate method from methods()."
            )
        if sample.tied and not method.any_index:
            raise ValueError(f"{method.name} takes one row for each time, but the index repeats.")
        for name in sample.inputs:
            if name not in method.inputs and not (name == "covariates" and name in method.options):
                checks.refuse_option(method.name, name, method.options - {name})
        if sample.missing is not None and not self.column_gaps:
            raise ValueError(f"{method.name} takes only complete rows. {self._instead()}.")
        finding = self._search(sample)
        count_answer()
        if (least := self._min_change) is None:
            return finding
        return without_small_changes(self.result(Series(sample.values, None, sample), finding, 0.0), least)

    @property
    def _min_change(self) -> float | str | None:
        """Unless a user's function has an option of that name, it is applied here to any method's answer."""
        return None if "min_change" in self.method.options else self.request.options.get("min_change")

    def _search(self, sample: Sample) -> Finding:
        method, min_size = self.method, self.request.options.get("min_size")
        if min_size is None:
            return self._call(method.run, sample)
        if is_duration(min_size):
            return self._with_min_size(sample, rows_of("min_size", min_size, sample))
        if sample.readings is not None and not method.custom:
            return self._with_min_size(sample, readings_in(min_size, sample), most=min_size)
        return self._call(method.run, sample)

    def _with_min_size(self, sample: Sample, count: int, most: int = 0) -> Finding:
        """Run with `min_size` in the sample's rows. If the method needs more, it gets up to `most`."""
        try:
            finding = self._call(self.method.run, sample, min_size=count)
        except MinSizeError as error:
            if not count < error.least <= most:
                raise
            return self._with_min_size(sample, error.least, most)
        finding.settings.setdefault("min_size", count)
        return finding

    def locate_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The changepoints of each row of a finite float array, end to end, and how many each row has."""
        rows = np.ascontiguousarray(rows, dtype=float)
        if self.method.bulk and not self.unsettled(rows).size and (found := self.locate_in_bulk(rows)):
            return found
        samples = (self.select(Sample(row[:, None])) for row in rows)
        each = [sample.original(self.find(sample).changepoints) for sample in samples]
        return np.concatenate([np.empty(0, np.int64), *each]), np.array([len(cps) for cps in each], np.int64)

    def unsettled(self, rows: np.ndarray) -> np.ndarray:
        """The numbers of the rows that `select` would alter, which cannot be searched in bulk."""
        return unsettled_rows(rows) if self.estimates_noise else np.empty(0, np.int64)

    def locate_in_bulk(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """`locate_rows` without returning to Python, or None if the method has no such way for these rows."""
        if self.method.bulk is None or self._min_change or is_duration(self.request.options.get("min_size")):
            return None
        return self._call(load_function(self.method.bulk), rows)

    def as_arguments(self) -> dict[str, Any]:
        """The request as a dict of `detect` arguments. A user's function goes with it, to reach workers."""
        name, change_in, seed, options = self.request
        method = self.method if self.method.custom else name
        return {"method": method, "change_in": change_in, "seed": seed, **options}

    def replace(self, **changes: Any) -> "Detector":
        """The same request with other options, `change_in` or `seed`. None removes an option."""
        return make_detector(**self.as_arguments() | changes)

    def _call(self, function: Callable[..., Any], data: Any, **resolved: Any) -> Any:
        request, accepted = self.request, self.method.keywords or ()
        keywords = request.options | resolved
        if self._min_change is not None:
            del keywords["min_change"]
        if request.change_in is not None and "change_in" in accepted:
            keywords["change_in"] = request.change_in
        if "seed" in accepted:
            keywords["seed"] = request.seed
        try:
            return function(data, **keywords)
        except SystemError as error:
            raise unmasked(error) from None


def make_detector(
    method: str | Method | Callable[..., Any] = DEFAULT_METHOD,
    change_in: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Detector:
    """Check a request once. An option set to None takes the method's default."""
    row = find_method(method)
    if change_in is not None and change_in not in row.change_in:
        change_in = checks.choice(f"change_in for {row.name}", change_in, row.change_in)
    if type(seed) is not int or seed < 0:
        seed = checks.integer("seed", seed, most=2**64)
    valid, checked = row.options, {}
    for name, value in options.items():
        generic = name == "min_change" and name not in valid
        if name not in valid and row.keywords is not None and not generic:
            checks.refuse_option(row.name, name, valid | {"min_change"})
        if value is not None and name in row.inputs:
            raise ValueError(
                f"{name} has a value for each row of one series, so it cannot be given here. Pass it beside "
                "that series, as in detect."
            )
        if value is not None:
            # A user's function checks its own options. But it sees no dates, so it cannot count a duration.
            ours = generic or not row.custom or (name == "min_size" and is_duration(value))
            check = checks.SHARED_OPTIONS.get(name) if ours else None
            checked[name] = check(name, value) if check else copy.copy(value)
    return Detector(row, Request(row.name, change_in, seed, checked))


def detector_from(spec: "MethodSpec | Detector", **shared: Any) -> Detector:
    """The detector for one entry of `methods=`. The entry's own arguments override the shared ones."""
    if isinstance(spec, Detector):
        return spec.replace(**shared) if shared else spec
    if isinstance(spec, Mapping):
        return make_detector(**{**shared, **spec})
    return make_detector(spec, **shared)


def label_methods(methods: MethodSpec | Iterable[MethodSpec]) -> dict[str, MethodSpec]:
    """`methods=` in any of its forms, as a mapping from a label to one method."""
    if isinstance(methods, Mapping) and "method" not in methods:
        labelled = {str(label): spec for label, spec in methods.items()}
    else:
        labelled = {}
        specs: Any = [methods] if isinstance(methods, str | Mapping) or callable(methods) else methods
        for spec in specs:
            label = row_of(spec).name
            if label in labelled:
                raise ValueError(f"methods names {label!r} twice. Pass a mapping, to label each one.")
            labelled[label] = spec
    if not labelled:
        raise ValueError("methods is empty: name at least one.")
    return labelled


def row_of(spec: MethodSpec | Detector | None) -> Method:
    """The method that an entry of `methods=` names, or else the default."""
    if isinstance(spec, Detector):
        return spec.method
    return find_method((spec.get("method") if isinstance(spec, Mapping) else spec) or DEFAULT_METHOD)


def split_inputs(
    options: dict[str, Any], methods: Iterable[Any] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that go with the data, and the rest. A user's function keeps `weights` of its own."""
    given = [name for name in INPUTS if name in options]
    for spec in methods if given else ():
        if (row := row_of(spec)).custom:
            own = INPUTS if row.keywords is None else row.keywords
            given = [name for name in given if name == "covariates" or name not in own]
    rest = {name: value for name, value in options.items() if name not in given}
    return {name: options[name] for name in given}, rest


def detect(
    x: Any,
    method: str | Callable[..., Any] = DEFAULT_METHOD,
    *,
    change_in: str | None = None,
    index: Any = None,
    seed: int = 0,
    **options: Any,
) -> Segmentation:
    """Find the changepoints of a series.

    Parameters
    ----------
    x : list, array, Series, DataFrame, Dataset or Segmentation
        Rows are time. NaN marks a gap, which is skipped. A fit supplies only its data.
    method : str or callable
        A name from `methods()`. The default needs no tuning.
    change_in : str, optional
        What changes, such as "mean", "var", "meanvar", "slope" or "trend". By default, the method decides.
    index : sequence or str, optional
        A label for each row, or the column that holds them. By default, a pandas index or a frame's one
        date column.
    seed : int
        Seeds the methods that use random numbers.
    **options
        The method's options, such as `penalty`, `n_changes`, `min_size` or `sigma`. With dates, `min_size`
        may be a duration, such as "6h", "3D", "1M" or a timedelta. Every method takes `min_change`: a size
        in the data's units, or a percentage such as "3%". Smaller changes go, and their segments merge.
        `weights` gives each row's relative precision. With `exposure`, x holds counts out of so many trials
        or so much exposure, and the fit is of their rate.

    Returns
    -------
    Segmentation
        Each of its `changepoints` is the number of observations before a change.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.detect(cpt.load_example("nile")).changepoints
    array([28])
    """
    inputs, options = split_inputs(options, [method])
    detector = make_detector(method, change_in, seed, **options)
    return detector.fit(as_series(x, index, **inputs, any_index=detector.method.any_index))
