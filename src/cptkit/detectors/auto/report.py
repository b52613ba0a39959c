"""From the columns' decompositions to a result in the data's units."""

from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.decomposition import Decomposition
from cptkit.detectors.auto.explanation import explain, name_of_model, summarise_noise
from cptkit.detectors.auto.requests import runs_of
from cptkit.inference.attribution import moved_columns
from cptkit.models.arma import Arma
from cptkit.models.model import Model
from cptkit.models.noise import Noise
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.models.weighting import precisions, roots_of

Fits = Mapping[int, Decomposition]
"""By the number of their column. The other columns are constant."""


def report(
    data: Sample,
    fits: Fits,
    changes: Changes,
    finders: Mapping[int, np.ndarray],
    holiday: np.ndarray | None,
    change_in: str | None,
    settings: dict[str, Any],
) -> Finding:
    """`finders` has the places of the changes that each column showed by itself."""
    n_columns, varying = data.values.shape[1], list(fits.values())
    signal, season, effects = _parts(data, fits, holiday)
    fitted, change_in = signal + season + effects, change_in or _overall_kind(varying, changes)
    outlying, passing = np.zeros((2, data.n), bool)
    for fit in varying:
        outlying[fit.channel.rows[fit.outliers]] = passing[fit.channel.rows[fit.aside]] = True

    def each_column(describe: Callable[[Decomposition], Any], constant: Any) -> list[Any]:
        return [describe(fits[column]) if column in fits else constant for column in range(n_columns)]

    periods = tuple(sorted({round(each.period, 2) for fit in varying for each in fit.seasons.cycles}))
    noises = zip(*each_column(summarise_noise, (0.0, 0.0)), strict=True)
    sigma, correlation = (each[0] if n_columns == 1 else each for each in noises)
    settings = {
        "sigma": sigma,
        **settings,
        "autocorrelation": correlation,
        "period": min(periods, default=None),
    }
    episodes = _episodes(outlying, passing)
    details = {
        "model": name_of_model(varying, change_in),
        "periods": periods,
        "outliers": data.original(np.flatnonzero(outlying)),
        "explanation": explain(varying, changes, episodes, int(outlying.sum())),
    }
    parts = {"season": season} if periods else {}
    if data.covariates is not None:
        none = np.zeros(data.covariates.shape[1])
        coefficients = np.array(each_column(lambda fit: fit.channel.unit * fit.coefficients, none))
        details["coefficients"] = coefficients[0] if n_columns == 1 else coefficients
    if data.covariates is not None or holiday is not None:
        parts["effects"] = effects
    sizes = _sizes(
        data,
        signal,
        season,
        (data.values - fitted) * roots_of(precisions(data)) * ~outlying[:, None],
        changes,
    )
    per_change: dict[str, Any] = {"kind": changes.kinds, "size": sizes}
    if n_columns > 1:
        adjusted = data.with_values(data.values - season - effects)
        per_change["columns"] = _columns(adjusted, changes, change_in, finders)
    noise = Noise.of(tuple(each_column(_noise, Arma(variance=0.0))))
    return Finding(
        changes.places,
        settings,
        details,
        change_in,
        fitted,
        per_change=per_change,
        per_observation={name: each[:, 0] if n_columns == 1 else each for name, each in parts.items()},
        episodes=episodes,
        model=Model.found(change_in, _is_sloped(varying), periods, noise),
    )


def _parts(data: Sample, fits: Fits, holiday: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (n, columns) signal, season and effects, carried forward over the rows that a column lacks."""
    signal, season, effects = data.values.copy(), np.zeros(data.values.shape), np.zeros(data.values.shape)
    for column, fit in fits.items():
        rows, unit = fit.channel.rows, fit.channel.unit
        latest = slice(None) if len(rows) == data.n else _latest(rows, data.n)
        signal[:, column], season[:, column] = (
            unit * fit.signal.values[latest],
            unit * fit.seasons.values[latest],
        )
        if data.covariates is not None:
            effects[:, column] = unit * np.asarray(fit.effects)[latest]
    if holiday is not None:
        effects[holiday] = (data.values - signal - season)[holiday]
    return signal, season, effects


def _latest(rows: np.ndarray, n: int) -> np.ndarray:
    return np.maximum(rows.searchsorted(np.arange(n), "right") - 1, 0)


def _noise(fit: Decomposition) -> Arma:
    return fit.signal.noise._replace(variance=fit.signal.noise.variance * fit.channel.unit**2)


def _is_sloped(fits: list[Decomposition]) -> bool:
    return any(each.signal.form != "levels" for each in fits)


def _overall_kind(fits: list[Decomposition], changes: Changes) -> str:
    """The narrowest `change_in` that covers the changes and the signal."""
    kinds = set(changes.kinds.tolist())
    if kinds and kinds <= {"shape", "season", "autocorrelation"}:
        return kinds.pop() if len(kinds) == 1 else "shape"
    if kinds in ({"slope"}, {"var"}):
        return kinds.pop()
    return "trend" if _is_sloped(fits) else "meanvar" if kinds & {"var", "meanvar"} else "mean"


def _columns(
    data: Sample, changes: Changes, change_in: str, finders: Mapping[int, np.ndarray]
) -> list[tuple[str, ...]]:
    """For each change, the columns that showed it by themselves, and those that a test at its place names."""
    places, names = changes.places, data.names
    tested = moved_columns(data, places, change_in, changes.kinds.tolist())
    named = np.array([[name in each for name in names] for each in tested], bool).reshape(-1, len(names))
    reach = np.diff(segment_bounds(places, data.n)) / 4
    for column, own in finders.items():
        named[:, column] |= own.searchsorted(places + reach[1:], "right") > own.searchsorted(
            places - reach[:-1]
        )
    return [tuple(compress(names, row)) for row in named]


def _episodes(outlying: np.ndarray, passing: np.ndarray) -> np.ndarray | None:
    """The excursions. Where they are a habit, a lone spike is one more of them."""
    runs = runs_of(passing)
    return runs_of(outlying) if len(runs) > 2 else runs if len(runs) else None


def _sizes(
    data: Sample, signal: np.ndarray, season: np.ndarray, residuals: np.ndarray, changes: Changes
) -> np.ndarray:
    """After minus before: the jump, the slope, the deviation or the autocorrelation, as the kind says."""
    places, kinds = changes.places, changes.kinds[:, None]
    if not len(places):
        return np.empty(0)
    rows = np.clip(places + np.arange(-2, 2)[:, None], 0, data.n - 1)
    heights, spans = signal[rows], np.diff(data.times[rows], axis=0)[..., None]
    slopes = np.diff(heights, axis=0) / np.where(spans > 0, spans, 1)
    # Steps can be one point apart, and lines cannot, so only a line has a slope to carry across its jump.
    carried = np.where((np.diff(places, prepend=0) == 1)[:, None], 0, slopes[0] * spans[1])
    sizes = np.where(kinds == "slope", slopes[2] - slopes[0], heights[2] - heights[1] - carried)
    if len(changes.of_signal.places) < len(places):
        bounds = segment_bounds(places, data.n)
        variances = segment_means(residuals**2, bounds)
        memories = segment_means(residuals * np.roll(residuals, 1, axis=0), bounds) / (variances + 1e-300)
        patterns = np.sqrt(segment_means((residuals + season) ** 2, bounds))
        measures = {
            "var": np.sqrt(variances),
            "autocorrelation": memories,
            "season": patterns,
            "shape": patterns,
        }
        for kind, values in measures.items():
            sizes = np.where(kinds == kind, np.diff(values, axis=0), sizes)
    return sizes[:, 0] if sizes.shape[1] == 1 else np.hypot.reduce(np.abs(sizes), axis=1)
