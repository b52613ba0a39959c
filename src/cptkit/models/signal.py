"""The least-squares signal that a set of changepoints implies."""

import numpy as np

from cptkit.models.kinds import Shape


def segment_bounds(changepoints: np.ndarray, n: int) -> np.ndarray:
    """0, the changepoints, and n."""
    return np.concatenate(([0], changepoints, [n])).astype(np.int64)


def shorter_sides(changepoints: np.ndarray, n: int) -> np.ndarray:
    """For each change, the length of the shorter segment beside it."""
    lengths = np.diff(segment_bounds(changepoints, n))
    return np.minimum(lengths[:-1], lengths[1:])


def segment_means(values: np.ndarray, bounds: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The (segments, columns) means of (n, columns) values. A flat segment's is exactly its value."""
    starts = bounds[:-1]
    totals = np.diff(bounds) if weights is None else np.add.reduceat(weights, starts)
    means = np.add.reduceat(_weighed(values, weights), starts) / totals[:, None]
    return means.clip(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))


def segment_slopes(
    values: np.ndarray, times: np.ndarray, bounds: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The (segments, columns) least-squares slopes in time; 0 for a segment of one point."""
    t, x = centred(times[:, None], bounds, weights), centred(values, bounds, weights)
    spread = np.add.reduceat(_weighed(t * t, weights), bounds[:-1])
    return np.add.reduceat(_weighed(t * x, weights), bounds[:-1]) / np.where(spread > 0, spread, 1.0)


def fit_signal(
    values: np.ndarray,
    times: np.ndarray,
    changepoints: np.ndarray,
    shape: Shape,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The (n, columns) fit of a signal of this shape."""
    if shape == "broken line":
        return _broken_line(values, times, changepoints, weights)
    bounds = segment_bounds(changepoints[:0] if shape == "constant" else changepoints, len(values))
    lengths = np.diff(bounds)
    signal = np.repeat(segment_means(values, bounds, weights), lengths, axis=0)
    if shape == "lines":
        slopes = np.repeat(segment_slopes(values, times, bounds, weights), lengths, axis=0)
        signal += slopes * centred(times[:, None], bounds, weights)
    return signal


def regression_signal(values: np.ndarray, design: np.ndarray, changepoints: np.ndarray) -> np.ndarray:
    """The least-squares fit of a separate regression in each segment."""
    bases = map(orthonormal, np.split(design, changepoints))
    parts = zip(bases, np.split(values, changepoints), strict=True)
    return np.concatenate([basis @ (basis.T @ part) for basis, part in parts])


def orthonormal(design: np.ndarray) -> np.ndarray:
    """An orthonormal basis for the columns of a design."""
    if design.shape[1] == 1:
        return design / np.sqrt(np.vdot(design, design))
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    return basis[:, sizes > 1e-10 * sizes[0]]


def line_through(x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The least-squares line through one column."""
    t, mean = times - times.mean(), x.mean()
    return mean + t * (np.einsum("i,i", t, x - mean) / np.einsum("i,i", t, t))


def centred(values: np.ndarray, bounds: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The values less their segment's mean."""
    return values - np.repeat(segment_means(values, bounds, weights), np.diff(bounds), axis=0)


def _weighed(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values * weights[:, None]


def _broken_line(
    values: np.ndarray, times: np.ndarray, changepoints: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """A continuous line with a knot at the last point before each change, through the basis of hats."""
    from scipy.linalg import solveh_banded

    n = len(values)
    knots = np.unique(np.concatenate(([0], changepoints - 1, [n - 1]))).astype(np.int64)
    piece = np.append(np.repeat(np.arange(len(knots) - 1), np.diff(knots)), len(knots) - 2)
    right = ((times - times[knots[piece]]) / np.diff(times[knots])[piece])[:, None]
    left, x = 1.0 - right, values - values[0]

    def at_knots(from_left: np.ndarray, from_right: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(knots), from_left.shape[1]))
        sums[:-1] += np.add.reduceat(_weighed(from_left, weights), knots[:-1])
        sums[1:] += np.add.reduceat(_weighed(from_right, weights), knots[:-1])
        return sums

    gram = np.hstack((at_knots(0 * left, left * right), at_knots(left * left, right * right))).T
    heights = solveh_banded(gram, at_knots(left * x, right * x))
    return values[0] + left * heights[piece] + right * heights[piece + 1]
