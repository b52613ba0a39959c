"""Propose many changes in one column, and let a judge drop the least credible until the rest stand."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.level.column import SHORTEST, Column, Pieces, Segments
from cptkit.detectors.auto.level.evident import lone_excursion
from cptkit.detectors.auto.level.judge import KINDS, MATTERS, REAL, Judge, Verdicts
from cptkit.detectors.auto.level.placing import halfway, moved
from cptkit.detectors.auto.level.proposals import first_proposals, further_proposals
from cptkit.models.constants import ATTEMPTS, CLIP, KEEP, LONGEST_EPISODE, REALITY, SURE, VISIBLE
from cptkit.models.robust import centres, sketches, spreads
from cptkit.search.scan import STEP


class Judged(NamedTuple):
    """A set of changes, with the judge's verdicts on them.

    `column` has these `rows` of the series, and `aside` marks the series' passing excursions.
    """

    rows: np.ndarray
    aside: np.ndarray
    column: Column
    pieces: Pieces
    verdicts: np.ndarray


def find_changes(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float) -> Judged:
    """The best set of changes. If it has passing excursions, they are set aside and the rest judged again."""
    rows, column, aside = np.arange(len(x)), Column(x, times), np.zeros(len(x), bool)
    for again in (True, False):
        pieces, verdicts = _best_set(column, judge, odds)
        if again and (lone := lone_excursion(column, pieces, verdicts[:, REAL] > 0)) is not None:
            verdicts[lone - 1 : lone + 1, MATTERS] = verdicts[lone - 1 : lone + 1, REAL].min()
        depths = _excursions(column, pieces, verdicts, odds)
        aside[rows] = (depths > 0).repeat(pieces.lengths)
        if not (again and depths.any()) or np.count_nonzero(~aside) < 4 * SHORTEST:
            break
        rows = rows[~aside]
        column = Column(x[rows], times[rows], depths[depths > 0] * column.unit)
    return Judged(rows, aside, column, pieces, verdicts)


def _best_set(column: Column, judge: Judge, odds: float) -> tuple[Pieces, np.ndarray]:
    """Of all the sets of changes on the way, the one of most worth.

    The last set will not do: dropping one true change makes its neighbours look weak, and they follow it.
    """
    weigh, gain, tried = judge.scorer(column), judge.proposal_gain(column), np.zeros(column.n, bool)
    most, best = -math.inf, None
    for bounds in first_proposals(column, gain):
        for attempt in range(ATTEMPTS):
            before = most
            for pieces, verdicts in _pruned(column, weigh, bounds):
                if (worth := _worth(verdicts, odds)) >= most:
                    most, best = worth, (pieces, verdicts)
            if attempt and most < before + VISIBLE:
                break
            tried[pieces.bounds[:-1]] = True
            new = further_proposals(column, pieces, gain)
            if not len(new := new[~tried[new]]):
                break
            tried[new], bounds = True, np.sort(np.concatenate((pieces.bounds, new)))
    assert best is not None
    return best


def _worth(verdicts: np.ndarray, odds: float) -> float:
    """The probability that a set's changes have to spare above `odds`, and a little for their being real.

    Without the latter, a set could win by a doubtful change that the unreal ones beside it prop up.
    """
    real, matters = np.tanh(verdicts[:, [REAL, MATTERS]].T / 2) / 2
    return float(np.maximum(matters - math.tanh(odds / 2) / 2, 0).sum() + REALITY * real.sum())


def _pruned(column: Column, weigh: Verdicts, bounds: np.ndarray) -> Iterator[tuple[Pieces, np.ndarray]]:
    """Each set of changes with its verdicts, from these bounds down to a set in which all stand."""
    standing = 0
    while True:
        pieces = Pieces(column, bounds)
        verdicts = _paired(pieces, weigh(pieces)) if len(bounds) > 2 else np.empty((0, KINDS.stop))
        yield pieces, verdicts
        standing += bool((verdicts[:, REAL] >= KEEP).all())
        if len(bounds) == 2 or standing > 1:
            return
        if np.array_equal(bounds := _next_bounds(column, pieces, verdicts), pieces.bounds):
            return


def _paired(pieces: Pieces, verdicts: np.ndarray) -> np.ndarray:
    """The two edges of a brief excursion that comes back matter together, or not at all."""
    steps, real, lengths = pieces.medians[1:] - pieces.medians[:-1], verdicts[:, REAL] > 0, pieces.lengths
    back = np.abs(steps[1:] + steps[:-1]) < VISIBLE * np.abs(steps[1:] - steps[:-1])
    brief = lengths[1:-1] < np.minimum(np.minimum(lengths[:-2], lengths[2:]), LONGEST_EPISODE + 1)
    if len(first := np.flatnonzero(back & brief & real[1:] & real[:-1])):
        matters = verdicts[:, MATTERS]
        matters[first] = matters[first + 1] = (matters[first] + matters[first + 1]) / 2
    return verdicts


def _next_bounds(column: Column, pieces: Pieces, verdicts: np.ndarray) -> np.ndarray:
    """Drop the weakest changes, and move those beside them; or, if all stand, move each to its best place."""
    bounds, real, kinds = pieces.bounds, verdicts[:, REAL], verdicts[:, KINDS].argmax(axis=1)
    places, kept = bounds[1:-1], ~_weakest(real)
    if kept.all():
        return moved(pieces, column, pieces.noise, kinds, halfway(bounds))
    # A sure step is in its place already.
    slack = np.where((real > KEEP + SURE) & (kinds == STEP), SHORTEST, column.n)
    lowest = np.where(kept[:-2], places, np.maximum(bounds[:-2], places - slack))
    highest = np.where(kept[2:], places, np.minimum(bounds[2:], places + slack))
    ranges = np.array([lowest, highest])[:, kept[1:-1]]
    return moved(Segments(column, bounds[kept]), column, pieces.noise, kinds[kept[1:-1]], ranges)


def _weakest(real: np.ndarray) -> np.ndarray:
    """Which bounds go in one round: the hopeless, and the weaker of the doubtful, but no two neighbours."""
    dropped, doubtful = np.zeros(len(real) + 2, bool), np.flatnonzero(real < KEEP)
    dropped[1:-1] = real < KEEP - 2 * SURE
    order = doubtful[real[doubtful].argsort(kind="stable")]
    for i in order[: max((len(order) + 1) // 2, np.count_nonzero(real < KEEP - SURE))].tolist():
        dropped[i + 1] |= not (dropped[i] or dropped[i + 2])
    return dropped


def _excursions(column: Column, pieces: Pieces, verdicts: np.ndarray, odds: float) -> np.ndarray:
    """The depth of each segment that is real, brief and far from both sides, and yet does not matter."""
    reported = np.concatenate(([True], verdicts[:, MATTERS] > odds, [True]))
    minor = np.concatenate(([False], verdicts[:, REAL] > 0, [False])) & ~reported
    passing = minor[:-1] & minor[1:] & (pieces.lengths <= LONGEST_EPISODE)
    depths = np.zeros(len(pieces.lengths))
    if passing.any():
        starts, ends, lasting = (
            pieces.bounds[:-1][passing],
            pieces.bounds[1:][passing],
            pieces.bounds[reported],
        )
        after, reach = lasting.searchsorted(starts), np.maximum(LONGEST_EPISODE, 2 * (ends - starts))
        first, last = np.maximum(starts - reach, lasting[after - 1]), np.minimum(ends + reach, lasting[after])
        sides = sketches(column.raw, np.concatenate((first, ends)), np.concatenate((starts, last)))
        gaps = pieces.medians[passing] - centres(sides).reshape(2, -1)
        depth, spread = np.abs(gaps).min(axis=0), spreads(sides).reshape(2, -1).min(axis=0)
        depths[passing] = depth * ((gaps[0] * gaps[1] > 0) & (depth > np.maximum(CLIP * spread, CLIP - 1)))
    return depths
