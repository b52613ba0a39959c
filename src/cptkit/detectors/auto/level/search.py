"""The changes in level and slope of one column, at any length."""

import math
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from cptkit.core.cores import side_by_side
from cptkit.detectors.auto.changes import NONE, SIGNAL_KINDS, Changes
from cptkit.detectors.auto.level.column import SHORTEST, Column, Pieces
from cptkit.detectors.auto.level.evident import with_evident_steps, without_steps_of_a_slope
from cptkit.detectors.auto.level.judge import KINDS, MATTERS, FittedJudge, Judge
from cptkit.detectors.auto.level.noiseless import exact_changes
from cptkit.detectors.auto.level.placing import (
    lasting,
    placed,
    supported,
    with_turns_placed,
    without_straddles,
)
from cptkit.detectors.auto.level.pruning import find_changes
from cptkit.models.constants import ANOTHER_LOOK, BLOCK, VISIBLE, WINDOW
from cptkit.models.signal import segment_bounds


class Level(NamedTuple):
    """The changes, and which rows were set aside as passing excursions."""

    changes: Changes
    aside: np.ndarray


def level_changes(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float, looks: int = 1) -> Level:
    """The changes whose log odds of mattering pass `odds`, if the surest does so by log `looks`.

    `looks` is how many stretches like this one are judged, each of which could raise a false alarm.
    """
    if (exact := exact_changes(x, times)) is not None:
        return Level(exact, np.zeros(len(x), bool))
    if len(x) > WINDOW:
        return _in_windows_and_blocks(x, times, judge, odds)
    rows, aside, column, pieces, verdicts = find_changes(x, times, judge, odds)
    matters, changes = verdicts[:, MATTERS].astype(float), NONE
    if (matters > odds + math.log(looks)).any():
        kinds = verdicts[:, KINDS].argmax(axis=1)
        reported = lasting(column, pieces, kinds, matters > odds)
        places, kinds = placed(column, pieces, kinds, reported)
        changes = Changes(places, SIGNAL_KINDS[kinds], matters[reported])
        changes = changes.where(supported(column, places, kinds, pieces.noise, judge.proposal_gain(column)))
        changes = without_straddles(column, changes)
    if isinstance(judge, FittedJudge) and not aside.any():
        changes = without_steps_of_a_slope(column, changes)
        changes = with_evident_steps(column, pieces.noise, changes, odds + math.log(looks))
    return Level(changes.among(rows), aside)


def _in_windows_and_blocks(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float) -> Level:
    """A long series is judged in windows and, for its faint and slow changes, as the means of blocks."""
    fine, aside = _in_windows(x, times, judge, odds)
    rows = np.flatnonzero(~aside)
    blocks = rows[: len(rows) // BLOCK * BLOCK].reshape(-1, BLOCK)
    in_blocks = level_changes(x[blocks].mean(axis=1), times[blocks].mean(axis=1), judge, odds + ANOTHER_LOOK)
    coarse = in_blocks.changes.among(blocks[:, 0])
    bounds = segment_bounds(fine.places, len(x))
    after = bounds.searchsorted(coarse.places)
    apart = np.minimum(bounds[after] - coarse.places, coarse.places - bounds[after - 1])
    # The blocks place a change less well, so one near a window's own is its double.
    coarse = coarse.where(apart > np.maximum(2 * BLOCK, VISIBLE * (bounds[after] - bounds[after - 1])))
    if not len(coarse.places) and (fine.kinds == "mean").all():
        return Level(fine, aside)
    return Level(_merged(Column(x, times), fine, coarse, judge), aside)


def _in_windows(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float) -> Level:
    """The windows overlap, so that no change is near the end of the one that reports it."""
    n, margin = len(x), BLOCK**2
    count = -(-n // (WINDOW - 2 * margin))
    aside, windows = np.zeros(n, bool), list(pairwise((np.arange(count + 1) * n // count).tolist()))

    def judged(start: int, end: int) -> Changes:
        first, last = max(start - margin, 0), min(end + margin, n)
        changes, passing = level_changes(x[first:last], times[first:last], judge, odds, count)
        changes = changes._replace(places=changes.places + first)
        aside[start:end] = passing[start - first : end - first]
        return changes.where((changes.places >= start) & (changes.places < end))

    early, late = side_by_side(
        lambda: list(starmap(judged, windows[: count // 2])),
        lambda: list(starmap(judged, windows[count // 2 :])),
    )
    return Level(NONE.joined(*early, *late), aside)


def _merged(column: Column, fine: Changes, coarse: Changes, judge: Judge) -> Changes:
    """The windows' changes, and those of the blocks that add to them, all placed by the whole series."""
    bounds = segment_bounds(fine.joined(coarse).places, column.n)
    pieces, own = Pieces(column, bounds), bounds.searchsorted(coarse.places)
    lowest, highest = coarse.places - BLOCK + SHORTEST, coarse.places + BLOCK - SHORTEST
    windows = np.column_stack((bounds[own - 1], lowest, highest, bounds[own + 1]))
    limits, chosen = pieces.change_limits[own - 1], (np.arange(len(own)), coarse.codes)
    places, gains = column.best_places(windows, limits, pieces.noise)
    # A series that wanders turns in every window, and only the blocks show which turns stand out.
    fine = fine.where(fine.kinds != "slope") if pieces.noise.wanders else fine
    changes = fine.joined(coarse._replace(places=places[chosen]).where(gains[chosen] > math.log(column.n)))
    bounds = segment_bounds(changes.places, column.n)
    bounds, kinds = with_turns_placed(column, bounds, changes.codes, pieces.noise)
    changes = Changes(bounds[1:-1], SIGNAL_KINDS[kinds], changes.odds)
    return changes.where(supported(column, changes.places, kinds, pieces.noise, judge.proposal_gain(column)))
