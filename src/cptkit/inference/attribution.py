"""Which columns moved at each change.

Each column is tested on its own observed cells, between the segments on either side. What the kind of change
lets move becomes a score whose mean then moves, such as the size of a residual for a change of spread.
Bonferroni's bound over the columns holds however they are correlated.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cptkit.core.contract import Sample
from cptkit.inference.two_sample import LEAST_VARIANCE, Cells, compare_segments
from cptkit.models.kinds import kind_of
from cptkit.models.scaling import noise_scale

# At most 5% of changes should have a wrong column named. The rest is kept for the tests' approximations.
_ALPHA = 0.025
_CELLS_AT_ONCE = 200_000
_MOST_DEVIATIONS = 3.0

Score = Callable[[Cells, np.ndarray, np.ndarray], np.ndarray]
"""From the cells, their residuals and those residuals' innovations, a value for each cell."""


def moved_columns(
    data: Sample, changepoints: np.ndarray, change_in: str, kinds: Sequence[str] | None = None
) -> list[tuple[str, ...]]:
    """For each change, the names of the columns that moved. It is empty if none can be told from the rest.

    `change_in` is the fit's model, and `kinds` has each change's own kind, if they differ.
    """
    if not len(changepoints):
        return []
    each = np.array([change_in] * len(changepoints) if kinds is None else kinds, dtype=str)
    here, anywhere = _p_values(data, changepoints, change_in, each) <= _ALPHA
    names = np.array(data.names, dtype=object)
    # The search chose the place, so one column at least must stand out among all places as well.
    return [tuple(names[row]) for row in here & anywhere.any(axis=1, keepdims=True)]


def _p_values(data: Sample, changepoints: np.ndarray, change_in: str, kinds: np.ndarray) -> np.ndarray:
    """Those of `compare_segments`, each multiplied by the number of tests at its change."""
    observed = np.ones(data.values.shape[::-1], bool) if data.missing is None else ~data.missing.T
    values = np.zeros(observed.shape)
    for row, column, seen in zip(values, data.values.T, observed, strict=True):
        row[seen] = _winsorised(column[seen])
    tested = np.flatnonzero(values.any(axis=1))
    sloped = any(kind_of(kind).sloped for kind in {change_in, *kinds})
    wanted = {kind: _scores(kind) for kind in np.unique(kinds).tolist()}
    scores = list(dict.fromkeys(score for each in wanted.values() for score in each))
    uses = np.array([[score in wanted[kind] for kind in kinds] for score in scores]).reshape(-1, len(kinds))
    p_values, paired = np.ones((2, len(kinds), len(values))), kinds == "correlation"
    level = _ALPHA / max(len(tested), 1)

    for part in _parts(tested, data.n):
        cells = Cells.of(observed[part], data.times, changepoints)
        of_signal, residuals, shocks = compare_segments(
            cells, values[part][observed[part]], level, sloped, may_drift=True
        )
        for score, used in zip(scores, uses, strict=True):
            own = (
                of_signal
                if score is None
                else compare_segments(cells, score(cells, residuals, shocks), level)[0]
            )
            block = np.ix_(np.arange(2), used, part)
            p_values[block] = np.minimum(
                p_values[block], own[:, used] * uses.sum(axis=0)[used, None] * len(tested)
            )
        if paired.any():
            sizes = cells.spread(cells.segment_means(np.abs(shocks)))
            bounded = np.zeros((len(part), data.n))
            scaled = np.tanh(shocks / np.maximum(sizes, LEAST_VARIANCE))
            bounded[observed[part]] = scaled - cells.spread(cells.segment_means(scaled))
            values[part] = bounded
    if paired.any():
        pairs = _pair_p_values(values[tested], observed[tested], data.times, changepoints)
        p_values[np.ix_(np.arange(2), paired, tested)] = pairs[:, paired]
    return p_values


def _winsorised(x: np.ndarray) -> np.ndarray:
    """A column in noise deviations. Lone points and pairs, which may be the noise's tail, are pulled in."""
    from scipy.ndimage import median_filter

    if len(x) < 2:
        return np.zeros(len(x))
    z = (x - x[0]) / noise_scale(x)
    usual = median_filter(z, 5, mode="mirror") if len(z) >= 5 else z
    return z.clip(usual - _MOST_DEVIATIONS, usual + _MOST_DEVIATIONS)


def _parts(rows: np.ndarray, n: int) -> Iterator[np.ndarray]:
    step = max(_CELLS_AT_ONCE // n, 1)
    return (rows[first : first + step] for first in range(0, len(rows), step))


def _pair_p_values(
    shocks: np.ndarray, observed: np.ndarray, times: np.ndarray, changepoints: np.ndarray
) -> np.ndarray:
    """The least p-values of each column's products with the others, times the number of pairs."""
    first, second = np.triu_indices(len(shocks), 1)
    least = np.ones((len(shocks), len(changepoints), 2))
    for part in _parts(np.arange(len(first)), len(times)):
        both = observed[first[part]] & observed[second[part]]
        products = (shocks[first[part]] * shocks[second[part]])[both]
        p_values = compare_segments(Cells.of(both, times, changepoints), products, _ALPHA / len(first))[0]
        for members in (first[part], second[part]):
            np.minimum.at(least, members, p_values.T * len(first))
    return least.T


def _spread(cells: Cells, residuals: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    """The root of a size is nearly symmetric, and has light tails where the noise has not."""
    return np.sqrt(np.abs(shocks))


def _skew(cells: Cells, residuals: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    return np.sin(1.5 * _over_usual_size(cells, shocks))


def _peakedness(cells: Cells, residuals: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    return np.cos(2.0 * _over_usual_size(cells, shocks))


def _over_usual_size(cells: Cells, shocks: np.ndarray) -> np.ndarray:
    sizes = np.bincount(cells.column, np.abs(shocks)) / np.maximum(np.bincount(cells.column), 1)
    return shocks / np.maximum(sizes, LEAST_VARIANCE)[cells.column]


def _variogram(lag: int) -> Score:
    def score(cells: Cells, residuals: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        return np.sqrt(np.abs(residuals - residuals[cells.partners(lag)]))

    return score


_LAGS = tuple(_variogram(2**power) for power in range(6))


def _scores(change_in: str) -> tuple[Score | None, ...]:
    """What to test for a kind of change. None stands for the signal: a level, or a line."""
    kind = kind_of(change_in)
    if change_in == "correlation":  # it belongs to pairs
        return ()
    if change_in == "distribution":
        return (None, _spread, _skew, _peakedness)
    if not kind.parameters:
        return (None, _spread, *_LAGS)
    return (None,) * (kind.signal != "constant") + (_spread,) * kind.spread
