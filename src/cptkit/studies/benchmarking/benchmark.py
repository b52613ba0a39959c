"""Many methods on many series with known changes."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cptkit.api import Detector, detector_from, label_methods
from cptkit.core import checks
from cptkit.core.locations import by_annotator
from cptkit.core.series import Series
from cptkit.data.dataset import Dataset
from cptkit.data.one_change import levels
from cptkit.registry import MissingExtraError
from cptkit.scoring.annotated import CONVENTIONS, score_annotated
from cptkit.scoring.inputs import scored_locations
from cptkit.scoring.metrics import HIGHER_IS_BETTER
from cptkit.studies.benchmarking.benchmark_result import Benchmark
from cptkit.studies.benchmarking.timing import timed_fit
from cptkit.studies.failures import describe
from cptkit.studies.inputs import series_of
from cptkit.studies.parallel import map_tasks

MAX_CELLS = 10_000_000
_TRUTH_KEYS = ("truth", "changepoints", "annotations")
_DATA_KEYS = ("index", "covariates", "weights", "exposure")


class _Case(NamedTuple):
    """A checked dataset. Where the series could not be used, the reason stands in its place."""

    series: Series | str
    truths: list[np.ndarray]


def benchmark(
    datasets: Any,
    methods: Any = ("pelt", "binseg", "wbs"),
    metrics: Any = ("covering", "f1"),
    tolerance: float = 5,
    change_in: str | None = None,
    convention: str = "mean",
    *,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Benchmark:
    """Run each method on each dataset, and score it against the truth.

    A cell that fails records its message, and the others go on.

    Parameters
    ----------
    datasets : mapping
        From a name to a `Dataset`, a bare series (which is not scored), or a dict with "series" and one of
        "truth", "changepoints" and "annotations".
    methods : list or mapping
        Names, or a mapping from a label to a name, a dict of `detect` arguments or a function.
    metrics : str or list of str
        Scores that `metrics` gives. With several annotators, each is their mean.
    tolerance : float
        How far a detection may lie from a true change and still match it.
    convention : {"mean", "tcpd"}
        How precision, recall and f1 treat annotators: see `metrics_annotated`.
    seed : int
        Seeds the methods that use random numbers.
    n_jobs : int
        How many workers, or -1 for one a core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
    change_in, **options
        Passed to `detect`.

    Returns
    -------
    Benchmark
        `.table` has a row for each method on each dataset. `.ranks()` and `.friedman()` compare the methods.

    Examples
    --------
    >>> import cptkit as cpt
    >>> result = cpt.benchmark(cpt.datasets(names=["step", "stairs"]), ["amoc", "pelt"])
    >>> result.ranks()[["method", "mean_rank"]]
      method  mean_rank
    0   pelt        1.0
    1   amoc        2.0
    """
    names = tuple(levels("metrics", metrics, lambda _, name: checks.choice("metric", name, HIGHER_IS_BETTER)))
    scoring = checks.number("tolerance", tolerance, 0), checks.choice("convention", convention, CONVENTIONS)
    detectors = _detectors(methods, {"change_in": change_in, "seed": seed, **options})
    entries = _named(datasets)
    if (count := len(entries) * len(detectors)) > MAX_CELLS:
        raise ValueError(f"this benchmark has {count:,} cells, past the limit of {MAX_CELLS:,}. Split it.")
    cases = {}
    for name, entry in entries.items():
        cases[name] = _case(name, entry)

    cells = list(itertools.product(cases, detectors))
    rows = map_tasks(
        _run_cell,
        cells,
        cases,
        detectors,
        *scoring,
        n_jobs=n_jobs,
        progress=progress,
        description="benchmark",
    )
    columns = ["dataset", "method", "n", "n_annotators", "n_cp", *names, "runtime", "error"]
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys([*names, "runtime"], float))
    return Benchmark(table.astype({"n": "Int64", "n_cp": "Int64"}), names)


def _detectors(methods: Any, shared: dict[str, Any]) -> dict[str, Detector | str]:
    """Each method's detector, or why it cannot run as the others do. A mistake in the call is raised."""
    detectors: dict[str, Detector | str] = {}
    refusals = []
    for label, spec in label_methods(methods).items():
        try:
            detectors[label] = detector_from(spec, **shared)
        except (ValueError, TypeError) as error:
            if not isinstance(error, MissingExtraError):
                detector_from(spec)
            detectors[label] = describe(error)
            refusals.append(error)
    if len(refusals) == len(detectors):
        raise refusals[0]
    return detectors


def _named(datasets: Any) -> dict[Any, Any]:
    """The datasets by name. A lone dataset, or a list of them, is given names."""
    if isinstance(datasets, Mapping) and not ("series" in datasets and set(_TRUTH_KEYS) & set(datasets)):
        named = dict(datasets)
    else:
        entries = [datasets] if isinstance(datasets, Dataset | Mapping) else datasets
        if not isinstance(entries, list | tuple) or any(np.isscalar(entry) for entry in entries):
            raise TypeError(
                f"datasets must map names to series, as in {{'name': series}}, not be a "
                f"{type(datasets).__name__}. To compare methods on one series, use compare()."
            )
        names = [entry.name if isinstance(entry, Dataset) else "dataset" for entry in entries]
        if len(set(names)) < len(names):
            names = [f"{name} {number}" for number, name in enumerate(names, 1)]
        named = dict(zip(names, entries, strict=True))
    if not named:
        raise ValueError("datasets is empty: give at least one.")
    return named


def _case(name: Any, entry: Any) -> _Case:
    x, extras = entry, {}
    truths: Iterable[Any] = entry.annotations if isinstance(entry, Dataset) else []
    if isinstance(entry, Mapping):
        x, truths = entry.get("series"), _truths_in(name, entry)
        extras = {key: entry.get(key) for key in _DATA_KEYS}
    try:
        series, _ = series_of(x, extras)
    except (ValueError, TypeError) as error:
        return _Case(describe(error), list(truths))
    return _Case(series, [scored_locations(each, series.n, f"the truth of {name!r}") for each in truths])


def _truths_in(name: Any, entry: Mapping[str, Any]) -> Iterable[Any]:
    given = [key for key in _TRUTH_KEYS if entry.get(key) is not None]
    keys = f"dataset {name!r} has the keys {', '.join(map(repr, entry))}"
    wanted = f"It needs 'series' and one of {', '.join(map(repr, _TRUTH_KEYS))}."
    if "series" not in entry or len(given) > 1:
        raise ValueError(f"{keys}. {wanted}")
    if not given:
        warnings.warn(f"{keys}, so it has no truth and its scores are NaN. {wanted}", stacklevel=4)
        return []
    return by_annotator(entry["annotations"]) if given == ["annotations"] else [entry[given[0]]]


def _run_cell(
    cell: tuple[Any, str],
    cases: dict[Any, _Case],
    detectors: dict[str, Detector | str],
    tolerance: float,
    convention: str,
) -> dict[str, Any]:
    (series, truths), detector = cases[cell[0]], detectors[cell[1]]
    row = {"dataset": cell[0], "method": cell[1], "n_annotators": len(truths), "error": None}
    if isinstance(series, str):
        return row | {"error": series}
    row["n"] = series.n
    if isinstance(detector, str):
        return row | {"error": detector}
    try:
        fit, runtime = timed_fit(detector, series)
    except Exception as error:
        return row | {"error": describe(error)}
    scores = score_annotated(fit.changepoints, truths, series.n, tolerance, convention) if truths else {}
    return row | scores | {"n_cp": len(fit.changepoints), "runtime": runtime}
