"""The plain steps in a stream's past, which are no part of its season or its noise."""

import numpy as np

from cptkit.detectors.sequential.auto.constants import SETTLE
from cptkit.models.constants import EVIDENCE
from cptkit.models.readings_kernel import JITTER
from cptkit.models.robust import median
from cptkit.models.scaling_kernel import MEDIAN_OF_ABSOLUTE_NORMAL

_BLOCK = SETTLE // 2
_SHARE, _NORMAL_QUANTILE = 0.8, 1.2816


def deviation(residuals: np.ndarray) -> np.ndarray:
    """Along the last axis, from the size that 80% stay within: enough to take in counts and a skew."""
    rank = int(_SHARE * residuals.shape[-1])
    return np.partition(np.abs(residuals), rank, axis=-1)[..., rank] / _NORMAL_QUANTILE


def plain_steps(x: np.ndarray) -> np.ndarray:
    """Where the level moves by far more than it usually does, and the readings on either side separate."""
    count = len(x) // _BLOCK
    if count < 5:
        return np.empty(0, np.int64)
    first = len(x) - count * _BLOCK
    levels = np.sort(x[first:].reshape(count, _BLOCK), axis=1)[:, _BLOCK // 2]
    moves = np.abs(levels[2:] - levels[:-2])  # across a block, which may hold the step
    usual = median(moves) / MEDIAN_OF_ABSOLUTE_NORMAL + JITTER * np.abs(levels[2:])
    places: list[int] = []
    for block in np.flatnonzero(moves * moves > EVIDENCE * usual * usual):
        start, (before, after) = first + block * _BLOCK, levels[[block, block + 2]]
        rise = np.clip((x[start : start + 3 * _BLOCK] - before) / (after - before), 0, 1)
        place = int(start + 1 + (rise - 0.5).cumsum().argmin())
        if place - (places[-1] if places else 0) >= SETTLE and place + SETTLE <= len(x):
            beyond = (x[place - SETTLE : place + SETTLE] - before) / (after - before) > 0.5
            if min(1 - beyond[:SETTLE].mean(), beyond[SETTLE:].mean()) >= _SHARE:
                places.append(place)
    return np.array(places, np.int64)


def levels_between(x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The median of each reading's stretch."""
    return np.concatenate([np.full(len(part), median(part)) for part in np.split(x, places)])
