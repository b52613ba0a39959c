"""The changes of a column without noise, which leaves the judge nothing to measure against."""

import numpy as np

from cptkit.detectors.auto.changes import NONE, SIGNAL_KINDS, Changes
from cptkit.models.constants import EVIDENCE
from cptkit.models.cost_model import trend_cost
from cptkit.models.scaling import is_noiseless, noise_scale
from cptkit.search.penalised import optimal_partition
from cptkit.search.scan import BEND, BREAK, STEP


def exact_changes(x: np.ndarray, times: np.ndarray) -> Changes | None:
    """Every move of a noiseless staircase, or every corner of noiseless lines. None for any other series."""
    if is_noiseless(x):
        moves = np.flatnonzero(np.abs(np.diff(x)) > noise_scale(x)) + 1
        if _are_apart(moves, 1):
            return Changes.of(moves)
    if len(x) < 4:
        return NONE
    if not is_noiseless(x, times):
        return None
    z = (x - x.mean()) / noise_scale(x, times)
    places = optimal_partition(trend_cost(z[:, None], times - times[0]), len(x), EVIDENCE, 2, False)[0]
    if not _are_apart(places, 2):
        return None
    slopes, spans = np.diff(z) / np.diff(times), times[places] - times[places - 1]
    before, across, after = (slopes[places + i] * spans for i in (-2, -1, 0))
    late = np.abs(across - before) < 1  # a knot lies on both of its lines, and counts with the first
    joined, turning = late | (np.abs(across - after) < 1), np.abs(after - before) > 1
    return Changes.of(places + late, SIGNAL_KINDS[np.select([joined, turning], [BEND, BREAK], STEP)])


def _are_apart(places: np.ndarray, closest: int) -> bool:
    """Not so for a series that stands still only now and then, such as a balance: its moves come in runs."""
    return bool(np.count_nonzero(np.diff(places) == closest) <= max(len(places) // 3, 1))
