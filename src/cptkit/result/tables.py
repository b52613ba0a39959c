"""A fit's tables: one row a change, a segment, an episode or an observation."""

from typing import Any

import numpy as np
import pandas as pd

from cptkit.models.gaps import column_segments, observed_means
from cptkit.models.kinds import kind_of
from cptkit.models.signal import segment_bounds, segment_means, segment_slopes
from cptkit.result.fit import Fit

LABEL_COLUMNS = ("last_before", "first_after")
SIZES = ("size", "slope_change", "sd_change")


def segment_table(fit: Fit) -> pd.DataFrame:
    bounds = segment_bounds(fit.changepoints, fit.n)
    positions = fit.series.covered.positions
    lengths = np.diff(bounds if positions is None else np.searchsorted(positions, bounds))
    table: dict[str, Any] = {"start": bounds[:-1], "end": bounds[1:], "n": lengths}
    for name, values in _parameters(fit).items():
        table |= _by_column(fit, name, values)
    return pd.DataFrame(table | fit.finding.per_segment)


def change_table(fit: Fit) -> pd.DataFrame:
    table, index = change_columns(fit), fit.series.index
    if fit.moved_columns is not None:
        table.pop("columns", None)  # so that it comes last, whoever gave it
        table["columns"] = pd.Series(fit.moved_columns, dtype=object)
    return pd.DataFrame(table | {name: index[table[name]] for name in LABEL_COLUMNS})


def change_columns(fit: Fit) -> dict[str, Any]:
    """The columns of `change_table`, with positions in place of labels, and without finding `columns`."""
    sample, finding = fit.series.sample, fit.finding
    table: dict[str, Any] = {
        "cp": np.array(fit.changepoints),
        "last_before": sample.original(finding.changepoints - 1),
        "first_after": fit.changepoints,
    }
    for name, values in _sizes(fit).items():
        table |= _with_length(fit, name, values)
    if finding.intervals is not None:
        table["ci_lower"], table["ci_upper"] = sample.original(finding.intervals).T
    return table | finding.per_change


def episode_table(fit: Fit) -> pd.DataFrame:
    (starts, ends), index = fit.episode_spans.T, fit.series.index
    after = index[np.minimum(ends, fit.n - 1)]
    # An episode that runs to the end has no label there, which NumPy's integers could not say.
    labels = pd.array(after.to_numpy()) if index.dtype.kind in "iub" else after
    table = {
        "start": starts,
        "end": ends,
        "start_label": index[starts],
        "end_label": pd.Series(labels).where(ends < fit.n),
    }
    extras = dict(fit.finding.per_episode)
    sizes = extras.pop("size") if "size" in extras else _episode_sizes(fit)
    sizes = np.reshape(sizes, (len(starts), fit.series.values.shape[1]))
    return pd.DataFrame(table | _with_length(fit, "size", sizes) | extras)


def _episode_sizes(fit: Fit) -> np.ndarray:
    """(episodes, columns): how far the observed values lie from the fitted signal, on average."""
    sample, spans = fit.series.sample, fit.finding.episodes
    if spans is None or not len(spans):
        return np.empty(0)
    observed = np.ones(sample.values.shape, bool) if sample.missing is None else ~sample.missing
    edges = spans.ravel()[spans.ravel() < sample.n]
    sums = np.add.reduceat(np.where(observed, sample.values - fit.signal, 0.0), edges)[::2]
    return sums / np.maximum(np.add.reduceat(observed, edges, dtype=np.int64)[::2], 1)


def observation_table(fit: Fit) -> pd.DataFrame:
    values, fitted = fit.series.values, fit.series.spread_signal(fit.signal)
    n, n_columns = values.shape
    starts = np.zeros(n, dtype=bool)
    starts[fit.changepoints] = True
    rows = np.tile(np.arange(n), n_columns)
    table = pd.DataFrame(
        {
            "index": fit.series.index[rows],
            "value": values.T.ravel(),
            "segment": starts.cumsum()[rows],
            "fitted": fitted.T.ravel(),
            "residual": (values - fitted).T.ravel(),
            "is_changepoint": starts[rows],
        }
    )
    if n_columns > 1:
        table.insert(1, "column", np.repeat(np.array(fit.series.sample.names, dtype=object), n))
    return table


def _observed_bounds(fit: Fit) -> np.ndarray:
    return segment_bounds(fit.finding.changepoints, fit.series.sample.n)


def _parameters(fit: Fit) -> dict[str, np.ndarray]:
    """(segments, columns) arrays: the signal's mean, the deviation about it, and any line.

    They are NaN where a segment has no value of a column.
    """
    sample, bounds, signal = fit.series.sample, _observed_bounds(fit), fit.signal - fit.season
    parameters = {
        "mean": observed_means(signal, bounds, sample.missing),
        "sd": np.sqrt(observed_means((sample.values - fit.signal) ** 2, bounds, sample.missing)),
    }
    if (kind := kind_of(fit.change_in)).sloped:
        times, joined = sample.times, kind.signal == "broken line"
        if sample.missing is None:
            slopes, middles = _slopes(signal, times, bounds, joined), segment_means(times[:, None], bounds)
        else:
            slopes = np.full(parameters["mean"].shape, np.nan)
            middles = observed_means(np.broadcast_to(times[:, None], signal.shape), bounds, sample.missing)
            for column, (rows, own, present) in enumerate(column_segments(sample.missing, bounds)):
                slopes[present, column] = _slopes(signal[rows, column, None], times[rows], own, joined)[:, 0]
        to_start = times[bounds[:-1], None] - middles
        parameters |= {"intercept": parameters["mean"] + slopes * to_start, "slope": slopes}
    return parameters


def _slopes(signal: np.ndarray, times: np.ndarray, bounds: np.ndarray, joined: bool) -> np.ndarray:
    slopes = segment_slopes(signal, times, bounds)
    if joined:  # a piece runs from the knot before it, so even one point has a slope
        left, right = np.maximum(bounds[:-1] - 1, 0), bounds[1:] - 1
        single = np.flatnonzero((np.diff(bounds) == 1) & (right > left))
        slopes[single] = (signal[right] - signal[left])[single] / (times[right] - times[left])[single, None]
    return slopes


def _sizes(fit: Fit) -> dict[str, np.ndarray]:
    """(changes, columns) arrays: after minus before, in what the model lets change."""
    changing = kind_of(fit.change_in).parameters
    if changing == ("level",):
        levels = fit.series.sample.values if fit.finding.fitted is None else fit.signal - fit.season
        return {
            "size": np.diff(observed_means(levels, _observed_bounds(fit), fit.series.sample.missing), axis=0)
        }
    parameters = _parameters(fit)
    moves = {name: np.diff(values, axis=0) for name, values in parameters.items()}
    match changing:
        case ("sd",):
            return {"size": moves["sd"]}
        case ("slope",):
            return {"size": moves["slope"]}
        case ("level", "slope"):
            spans = np.diff(fit.series.sample.times[_observed_bounds(fit)[:-1]])[:, None]
            jumps = moves["intercept"] - parameters["slope"][:-1] * spans
            return {"size": jumps, "slope_change": moves["slope"]}
    return {"size": moves["mean"], "sd_change": moves["sd"]}


def _with_length(fit: Fit, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Each column's signed size and, first, their Euclidean length if there are several."""
    length = {name: np.hypot.reduce(np.nan_to_num(values), axis=1)} if values.shape[1] > 1 else {}
    return length | _by_column(fit, name, values)


def _by_column(fit: Fit, name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    return {
        f"{name}_{label}": column for label, column in zip(fit.series.sample.names, values.T, strict=True)
    }
