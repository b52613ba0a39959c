"""A fit's tables: one row a change, a segment, an episode or an observation."""

from typing import Any

import numpy as np
import pandas as pd

from cptkit.inference.effects.percent import meaningful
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
    for name, values in segment_parameters(fit).items():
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
    sizes = _sizes(fit)
    for name, values in sizes.items():
        table |= _with_length(fit, name, values)
    percents = 100 * (own_sizes(fit, sizes) / _percent_bases(fit))
    if percents.shape[1] > 1:  # the largest speaks for them all
        table["percent"] = percents[
            np.arange(len(percents)), np.nan_to_num(np.abs(percents), nan=-1).argmax(axis=1)
        ]
    table |= _by_column(fit, "percent", percents)
    if finding.intervals is not None:
        table["ci_lower"], table["ci_upper"] = sample.original(finding.intervals).T
    return table | finding.per_change


def size_parameters(fit: Fit) -> np.ndarray:
    """What each change's size is of: "level", "slope", "sd", or "" for a kind that has no parameter."""
    kinds = fit.finding.per_change.get("kind", [fit.change_in] * len(fit.finding.changepoints))
    names = {kind: (*kind_of(kind).parameters, "")[0] for kind in set(kinds)}
    return np.array([names[kind] for kind in kinds], dtype=str)


def own_sizes(fit: Fit, sizes: dict[str, np.ndarray] | None = None) -> np.ndarray:
    """(changes, columns): each change's size in the parameter of its own kind."""
    if "size" in fit.finding.per_change and fit.series.values.shape[1] == 1:
        return np.reshape(fit.finding.per_change["size"], (-1, 1))
    sizes, of = sizes or _sizes(fit), size_parameters(fit)[:, None]
    slopes, spreads = (sizes.get(name, sizes["size"]) for name in ("slope_change", "sd_change"))
    return np.where(of == "slope", slopes, np.where(of == "sd", spreads, sizes["size"]))


def values_before(fit: Fit) -> np.ndarray:
    """(changes, columns): the level, the slope or the deviation from which each change's size counts."""
    sample, of, signal = fit.series.sample, size_parameters(fit)[:, None], fit.signal - fit.season
    if fit.assumed.sloped:
        before = signal[fit.finding.changepoints - 1]
    else:
        before = observed_means(signal, _observed_bounds(fit), sample.missing)[:-1]
    if np.isin(of, ("slope", "sd")).any():
        for name, values in segment_parameters(fit).items():
            before = np.where(of == name, values[:-1], before)
    return before


def _percent_bases(fit: Fit) -> np.ndarray:
    """`values_before`, or NaN where a percentage of that would mislead."""
    if not len(fit.finding.changepoints):
        return np.empty((0, fit.series.values.shape[1]))
    before, of, bounds = values_before(fit), size_parameters(fit)[:, None], _observed_bounds(fit)
    levels = meaningful(before, fit.series.sample.values, bounds[:-2], bounds[1:-1])
    return np.where(of == "level", levels, np.where((of == "sd") & (before > 0), before, np.nan))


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
    extras = {name: each for name, each in fit.finding.per_episode.items() if name != "size"}
    return pd.DataFrame(table | _with_length(fit, "size", episode_sizes(fit)) | extras)


def episode_sizes(fit: Fit) -> np.ndarray:
    """(episodes, columns): how far the observed values lie from the fitted signal, on average."""
    sample, spans = fit.series.sample, fit.finding.episodes
    if spans is None or not len(spans):
        return np.empty((0, sample.values.shape[1]))
    if "size" in fit.finding.per_episode:
        return np.reshape(fit.finding.per_episode["size"], (len(spans), -1))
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


def segment_parameters(fit: Fit) -> dict[str, np.ndarray]:
    """(segments, columns) arrays: the signal's mean, the deviation about it, and any line.

    They are NaN where a segment has no value of a column.
    """
    sample, bounds, signal = fit.series.sample, _observed_bounds(fit), fit.signal - fit.season
    parameters = {
        "mean": observed_means(signal, bounds, sample.missing),
        "sd": np.sqrt(observed_means(fit.even_residuals**2, bounds, sample.missing)),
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
        plain = fit.finding.fitted is None and fit.series.sample.weights is None
        levels = fit.series.sample.values if plain else fit.signal - fit.season
        return {
            "size": np.diff(observed_means(levels, _observed_bounds(fit), fit.series.sample.missing), axis=0)
        }
    parameters = segment_parameters(fit)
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
