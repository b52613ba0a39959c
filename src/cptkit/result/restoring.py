"""A fit from its saved document, of this format version or an earlier one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Readings, Sample
from cptkit.core.series import as_series
from cptkit.models.arma import Arma
from cptkit.models.kinds import kind_of
from cptkit.models.model import Model
from cptkit.models.noise import MOST_PERSISTENT, Noise
from cptkit.result.encoding import decode, decode_index
from cptkit.result.fit import Refitter, Request
from cptkit.result.segmentation import Segmentation
from cptkit.result.writing import MAPPINGS


def restore(document: dict[str, Any], refitter: Callable[[Request], Refitter]) -> Segmentation:
    """The fit in a document. Anything that does not hang together raises."""
    if document["version"] == 1:
        document = _from_version_1(document)
    covariates, labels = document["covariates"], decode_index(document["index"])
    series = as_series(
        np.array(document["values"], dtype=float).T,
        labels,
        None if covariates is None else np.array(covariates, dtype=float).T,
        document["weights"],
        any_index=True,
    )
    sample = series.sample
    _expect(series.labels is None or series.labels.equals(labels), "index")
    sample.is_rate = document["is_rate"] is True and sample.weights is not None
    if document["columns"] is not None:
        sample.columns = tuple(map(str, document["columns"]))
    sample.covariate_names = tuple(map(str, document["covariate_names"]))
    if document["readings"] is not None:
        sample = _readings(sample, document["readings"])
    elif document["complete_rows"]:
        sample = sample.complete_rows()
    series = series.using(sample)

    observed, locations = sample.original(np.arange(sample.n)), document["changepoints"]
    _expect(document["n"] == series.n and len(sample.names) == sample.values.shape[1], "size")
    _expect(all(type(location) is int for location in locations), "changepoints")
    _expect(locations == sorted(set(locations)) and np.isin(locations, observed[1:]).all(), "changepoints")
    model = document["model"]
    finding = Finding(
        np.searchsorted(observed, locations).astype(np.int64),
        change_in=document["change_in"],
        fitted=decode(document["fitted"]),
        intervals=decode(document["intervals"]),
        episodes=_episode_rows(document["episodes"], np.append(observed, series.n)),
        model=None if model is None else Model.from_description(model, len(sample.names)),
        per_change=dict(decode(document["per_change"])),
        **{name: dict(decode(document[name])) for name in MAPPINGS},
    )
    count, names = len(locations), set(sample.names)
    if (moved := document["moved_columns"]) is not None:
        _expect(all(type(each) is list and names.issuperset(each) for each in moved), "columns that moved")
        finding.per_change["columns"] = [tuple(each) for each in moved]
    _expect(finding.fitted is None or finding.fitted.size == sample.values.size, "fitted values")
    if (intervals := finding.intervals) is not None:
        inside = intervals.dtype.kind == "i" and ((intervals >= 0) & (intervals < sample.n)).all()
        _expect(intervals.shape == (count, 2) and inside, "intervals")
    lengths = {
        "per_change": count,
        "per_segment": count + 1,
        "per_episode": len(document["episodes"]),
        "per_observation": sample.n,
    }
    for name, length in lengths.items():
        _expect(all(len(column) == length for column in getattr(finding, name).values()), name)

    request = Request(**decode(document["request"]))
    _expect(request.method == document["method"] and isinstance(request.method, str), "method")
    _expect(isinstance(request.options, dict) and isinstance(finding.change_in, str), "request")
    runtime = float(document["runtime"])
    return Segmentation(series, finding, document["change_in"], request, refitter(request), runtime)


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no episodes, and every method took the complete rows as they came.

    Only inspect named columns: as text in its table, and in its details.
    """
    moved = document["details"]["columns"] if "columns" in document["per_change"] else None
    return document | {
        "episodes": [],
        "per_episode": {},
        "moved_columns": moved,
        "complete_rows": True,
        "readings": None,
        "weights": None,
        "is_rate": False,
        "model": _model_of_version_1(document),
    }


def _model_of_version_1(document: dict[str, Any]) -> dict[str, Any] | None:
    """Only auto chose a model. Its settings had the noise's AR(1) coefficient and its deviation.

    For a random walk, that was the deviation of a step.
    """
    if document["method"] != "auto":
        return None
    settings, n_columns = decode(document["settings"]), len(document["values"])
    sigmas, rhos = (np.broadcast_to(settings[name], n_columns) for name in ("sigma", "autocorrelation"))
    memory = tuple(Arma(rho) for rho in np.minimum(rhos, MOST_PERSISTENT).tolist())
    noise = Noise(memory, sigmas * np.sqrt(np.where(rhos < 1, 1 - rhos**2, 1.0)))
    sloped = any(kind_of(each).sloped for each in decode(document["per_change"]).get("kind", ()))
    return Model.found(
        document["change_in"], sloped, decode(document["details"]["periods"]), noise
    ).described()


def _readings(whole: Sample, saved: dict[str, Any]) -> Sample:
    observed, positions = whole.original(np.arange(whole.n)), np.array(saved["positions"])
    values = np.ascontiguousarray(np.array(saved["values"], dtype=float).T)
    readings, gaps = Readings(tuple(map(str, saved["kinds"])), int(saved["end"])), np.isnan(values)
    _expect(np.isin(positions, observed).all() and (np.diff(positions) > 0).all(), "readings")
    _expect(len(readings.kinds) == len(whole.names), "readings")
    _expect(values.shape == (len(positions), len(whole.names)), "readings")
    _expect(not (gaps.all(axis=0).any() or gaps.all(axis=1).any() or np.isinf(values).any()), "readings")
    rows = whole.take(np.searchsorted(observed, positions))
    return replace(rows, values=values, missing=None, readings=readings).without(gaps)


def _episode_rows(spans: list[list[int]], positions: np.ndarray) -> np.ndarray | None:
    """Saved episodes in terms of the observed rows. `positions` has those rows' positions, and n."""
    if spans == []:
        return None
    edges = np.array(spans)
    _expect(edges.dtype.kind == "i" and edges.shape[1:] == (2,), "episodes")
    _expect(np.isin(edges, positions).all(), "episodes")
    _expect((edges[:, 0] < edges[:, 1]).all() and (edges[:-1, 1] <= edges[1:, 0]).all(), "episodes")
    return np.searchsorted(positions, edges)


def _expect(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"the {part} and the data do not agree")
