"""A fit as one JSON document, with its data, so that a loaded fit does all that a fresh one does."""

import json
import os
from typing import Any

import numpy as np

from cptkit import __version__
from cptkit.core.contract import Sample
from cptkit.core.files import replacing
from cptkit.core.series import as_series
from cptkit.result.encoding import encode, encode_index, label_values
from cptkit.result.fit import Fit

FORMAT, VERSION = "cptkit.fit", 2

MAPPINGS = ("settings", "details", "per_segment", "per_episode", "per_observation")


def fit_to_json(fit: Fit) -> str:
    series, finding, sample = fit.series, fit.finding, fit.series.sample
    whole = as_series(fit)
    covariates, weights = whole.sample.covariates, whole.sample.weights
    per_change = {name: each for name, each in finding.per_change.items() if name != "columns"}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"cptkit {__version__}",
        "method": fit.method,
        "change_in": fit.change_in,
        "n": fit.n,
        "changepoints": fit.changepoints.tolist(),
        "last_before": label_values(series.index[sample.original(finding.changepoints - 1)]),
        "first_after": label_values(series.index[fit.changepoints]),
        "moved_columns": fit.moved_columns,
        "episodes": fit.episode_spans.tolist(),
        "runtime": fit.runtime,
        "request": encode(fit.request._asdict()),
        **{name: encode(getattr(finding, name)) for name in (*MAPPINGS, "intervals", "fitted")},
        "per_change": encode(per_change),
        "model": None if finding.model is None else finding.model.described(),
        "columns": sample.columns,
        "covariate_names": sample.covariate_names,
        "index": encode_index(series.labels),
        "values": _columns(series.values),
        "covariates": None if covariates is None else _columns(whole.spread(covariates)),
        "weights": None if weights is None else _columns(whole.spread(weights[:, None]))[0],
        "is_rate": sample.is_rate,
        "complete_rows": whole.sample.missing is not None and sample.missing is None,
        "readings": _readings(sample),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def write_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    text = fit_to_json(fit)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _readings(sample: Sample) -> dict[str, Any] | None:
    """The readings themselves, so that the fit opens the same whatever a later release takes for readings."""
    if sample.readings is None:
        return None
    values = sample.values if sample.missing is None else np.where(sample.missing, np.nan, sample.values)
    positions = sample.original(np.arange(sample.n)).tolist()
    return sample.readings._asdict() | {"positions": positions, "values": _columns(values)}


def _columns(values: np.ndarray) -> list[list[float | None]]:
    gaps = np.isnan(values)
    return (np.where(gaps, None, values) if gaps.any() else values).T.tolist()  # type: ignore[call-overload]
