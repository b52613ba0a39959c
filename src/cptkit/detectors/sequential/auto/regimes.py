"""Which stretches of the recent past speak for the present noise, and whether it has a second mode."""

import math
from itertools import pairwise

import numpy as np

from cptkit.detectors.sequential.auto.constants import HABIT, LASTING, SETTLE
from cptkit.detectors.sequential.auto.kernel import likelihood
from cptkit.detectors.sequential.auto.steps import deviation, plain_steps
from cptkit.models.modes import SECOND, WORK_ROWS, Modes, fit_modes
from cptkit.models.robust import median
from cptkit.models.scaling_kernel import resolution

ONE_MODE = Modes(1.0, 0.0, 0.0, 0.0, 1.0)

_MOST_FITTED = 2048
# Modes nearer than this many deviations overlap, and one rarer than this is a kind of spike.
_LEAST_GAP, _RAREST = 3.5, 0.04


def second_mode(x: np.ndarray) -> Modes:
    """The modes of a stretch with one level, if it keeps moving between two that have a valley between."""
    x = x[-_MOST_FITTED:] - median(x[-_MOST_FITTED:])
    low, high = np.quantile(x, [_RAREST, 1 - _RAREST])
    if len(x) < 2 * SETTLE or low == high:
        return ONE_MODE
    unit = high - low
    z = (x - low) / unit
    if not _has_valley(z, 0.0, 1.0) or (floor := resolution(z) / 2) > 1 / _LEAST_GAP:
        return ONE_MODE
    z = z.clip(-1e6, 1e6)
    lower, upper = median(z[z < 0.5]), median(z[z >= 0.5])
    sigma = max(float(deviation(z - np.where(z < 0.5, lower, upper))), floor)
    left, work = z - lower, np.empty((WORK_ROWS, len(z)))
    guess = Modes(sigma, 0.01, upper - lower, 0.3, 0.3)
    modes = fit_modes(left, np.array([0, len(z)]), guess, max(floor, 1e-6), work)[0]
    visits = np.count_nonzero(np.diff(left > modes.gap / 2)) // 2
    apart = modes.gap > _LEAST_GAP * modes.sigma and _has_valley(left, 0.0, modes.gap)
    if not (apart and visits > 2 * HABIT and _RAREST < work[SECOND].mean() < 1 - _RAREST):
        return ONE_MODE
    return modes._replace(sigma=modes.sigma * unit, gap=modes.gap * unit)


def _has_valley(x: np.ndarray, low: float, high: float) -> bool:
    """Whether some fifth of the way from low to high holds fewer values than one on either side of it."""
    counts = np.histogram(x, 7, (low - (high - low) / 12, high + (high - low) / 12))[0]
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool((rims - counts > 2 * np.sqrt(rims + counts)).any())


def level_of(x: np.ndarray, modes: Modes) -> float:
    """The median or, with two modes, the likeliest level of the first."""
    centre = median(x)
    if not modes.enter:
        return float(centre)
    work, levels = np.empty((WORK_ROWS, len(x))), []
    for guess in (centre, centre - modes.gap):
        level = guess + median(in_first_mode(x - guess, modes))
        levels.append((likelihood(x - level, modes, work), level))
    return float(max(levels)[1])


def in_first_mode(residuals: np.ndarray, modes: Modes) -> np.ndarray:
    return residuals - modes.gap * (residuals > modes.gap / 2)


def stretches(x: np.ndarray, events: np.ndarray, settled: int) -> tuple[list[slice], Modes]:
    """The stretches of x, each with one level, whose noise is like that of the last. And their modes.

    Parameters
    ----------
    events : (events, 2), the row at which each change began, and that from which its new level is known.
        For a change of spread, they are the same
    settled : the rows before this may hold a step that was no event. A later one is left to the charts
    """
    starts = np.unique(np.concatenate(([0], events[:, 0])))
    pieces = np.split(x, starts[1:])
    modes = second_mode(max(reversed(pieces), key=lambda piece: min(len(piece), 2 * LASTING)))
    if modes.enter:
        levels = [level_of(piece[-LASTING:], modes) for piece in pieces]
        x = np.concatenate(
            [in_first_mode(each - at, modes) + at for each, at in zip(pieces, levels, strict=True)]
        )
    steps = plain_steps(x)
    near = (steps[:, None] >= events[:, 0] - SETTLE // 2) & (steps[:, None] <= events[:, 1])
    # A change that was no plain step stays in the stretch before it, where it counts towards a habit.
    cuts = np.union1d(steps[(steps < settled) | near.any(axis=1)], events[~near.any(axis=0), 1])
    parts = [slice(*pair) for pair in pairwise([0, *cuts[(cuts > 0) & (cuts < len(x))].tolist(), len(x)])]
    moves = np.diff(x, prepend=x[min(1, len(x) - 1)])
    present, alike = moves[parts[-1]][1:], [True]
    doubted = bool(len(events) and events[-1, 0] == events[-1, 1])
    for part in parts[-2::-1]:
        alike.append(_is_alike(moves[part], present, doubted))
        if alike[-1] and part.stop - part.start > len(present):
            present = moves[part]
    kept, follows = [], False
    for part, is_alike in zip(parts, reversed(alike), strict=True):
        if follows := is_alike or (follows and part.stop - part.start < LASTING):
            kept.append(part)
    return kept, modes


def _is_alike(former: np.ndarray, present: np.ndarray, doubted: bool) -> bool:
    """Whether the present moves are of a size that the former ones had in some stretch as long.

    The margin for chance is narrow if a chart has already `doubted` that.
    """
    length = min(len(former), len(present), LASTING)
    if length < SETTLE // 3:
        return True
    sizes = deviation(former[len(former) % length :].reshape(-1, length))
    margin = 1 + (1 if doubted else 3) / math.sqrt(length)
    low, high = np.quantile(sizes, [0.1, 0.9])
    return bool(low / margin <= deviation(present) <= high * margin)
