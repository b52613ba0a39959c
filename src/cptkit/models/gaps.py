"""Signals and segment summaries of a sample whose columns have gaps of their own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cptkit.core.contract import Sample, filled_forward
from cptkit.models.kinds import Shape
from cptkit.models.signal import fit_signal, segment_bounds, segment_means


class ColumnSegments(NamedTuple):
    """A column's observed `rows`, the `bounds` of the segments among them, and which segments have any."""

    rows: np.ndarray
    bounds: np.ndarray
    present: np.ndarray


def column_segments(missing: np.ndarray, bounds: np.ndarray) -> Iterator[ColumnSegments]:
    for gaps in missing.T:
        rows = np.flatnonzero(~gaps)
        ranks = np.searchsorted(rows, bounds)
        present = ranks[1:] > ranks[:-1]
        yield ColumnSegments(rows, ranks[np.append(True, present)], present)


def observed_means(values: np.ndarray, bounds: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    """`segment_means` of the cells that are there: NaN where a segment has none of a column."""
    if missing is None:
        return segment_means(values, bounds)
    means = np.full((len(bounds) - 1, values.shape[1]), np.nan)
    for column, (rows, own, present) in enumerate(column_segments(missing, bounds)):
        if len(rows):
            means[present, column] = segment_means(values[rows, column, None], own)[:, 0]
    return means


def observed_signal(data: Sample, changepoints: np.ndarray, shape: Shape) -> np.ndarray:
    """`fit_signal` to the cells that are there. In the others it only stands in, as the values do."""
    values, times = data.values, data.times
    if data.missing is None:
        return fit_signal(values, times, changepoints, shape, data.weights)
    signal, bounds = values.copy(), segment_bounds(changepoints, data.n)
    for column, (rows, own, _) in enumerate(column_segments(data.missing, bounds)):
        if len(rows) > 1:
            weights = None if data.weights is None else data.weights[rows]
            fitted = fit_signal(values[rows, column, None], times[rows], own[1:-1], shape, weights)
            signal[rows, column] = fitted[:, 0]
    return filled_forward(signal, data.missing)
