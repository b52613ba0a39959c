"""The changes in level and slope of one column, at any length."""

import math
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.changes import NONE, SIGNAL_KINDS, Changes
from cptkit.detectors.auto.column import Column, Pieces, Segments
from cptkit.detectors.auto.judge import KINDS, MATTERS, Judge
from cptkit.detectors.auto.pruning import find_changes, moved
from cptkit.models.constants import ANOTHER_LOOK, BLOCK, EVIDENCE, TIED, WINDOW
from cptkit.models.cost_model import trend_cost
from cptkit.models.robust import sketches, spreads
from cptkit.models.scaling import is_noiseless, noise_scale
from cptkit.models.signal import segment_bounds
from cptkit.search.partition import optimal_partition
from cptkit.search.scan import BEND, STEP, best_places


class Level(NamedTuple):
    """The changes, and which rows were set aside as passing excursions."""

    changes: Changes
    aside: np.ndarray


def level_changes(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float) -> Level:
    """The changes whose log odds of mattering pass `odds`."""
    if (exact := _exact_changes(x, times)) is not None:
        return Level(exact, np.zeros(len(x), bool))
    if len(x) > WINDOW:
        return _in_windows_and_blocks(x, times, judge, odds)
    rows, aside, column, pieces, verdicts = find_changes(x, times, judge, odds)
    reported = verdicts[:, MATTERS] > odds
    if not reported.any():
        return Level(NONE, aside)
    kinds = verdicts[reported][:, KINDS].argmax(axis=1)
    places = _placed(column, pieces, reported, kinds)
    return Level(Changes(rows[places], SIGNAL_KINDS[kinds], verdicts[reported, MATTERS].astype(float)), aside)


def _placed(column: Column, pieces: Pieces, reported: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    bounds = pieces.bounds[np.concatenate(([True], reported, [True]))]
    if not reported.all():
        places, reach = (
            bounds[1:-1],
            np.minimum(np.diff(bounds[:-1]), np.diff(bounds[1:])) // 3 * (kinds == BEND),
        )
        bounds = moved(Segments(column, bounds), column, pieces.noise, kinds, places - reach, places + reach)
    if abs(pieces.noise.autocorrelation) < 0.4 and not pieces.sloped and column.tied < TIED:
        for j in np.flatnonzero(kinds == STEP):
            bounds[j + 1] = _by_density(column.raw, *bounds[j : j + 3])
    return bounds[1:-1]


def _by_density(x: np.ndarray, start: int, place: int, end: int) -> int:
    """Where the two sides' own densities put a step, if they fit far better than two Gaussians of one variance."""
    first, last = max(start, place - 100), min(end, place + 100)
    if min(place - first, last - place) < 12:
        return place
    near, split = x[first:last], place - first
    widths = np.maximum(spreads(sketches(x, np.array([first, place]), np.array([place, last]))), 1e-3) * 0.7
    logs = []
    for side, width in zip((slice(0, split), slice(split, None)), widths, strict=True):
        kernel = (1 + ((near[:, None] - near[side]) / width) ** 2 / 3) ** -2
        own = np.zeros(len(near))
        own[side] = 1
        logs.append(
            np.log(0.3676 * np.maximum(kernel.sum(axis=1) - own, 1e-12) / (kernel.shape[1] - own) / width)
        )
    squares = near[:split].var() * split + near[split:].var() * (len(near) - split)
    gaussian = -len(near) / 2 * math.log(2 * math.pi * math.e * squares / len(near) + 1e-300)
    if logs[0][:split].sum() + logs[1][split:].sum() < gaussian + 5:
        return place
    totals = (logs[0] - logs[1]).clip(-6, 6).cumsum()[split // 2 : (split + len(near)) // 2]
    return first + split // 2 + 1 + int(totals.argmax())


def _exact_changes(x: np.ndarray, times: np.ndarray) -> Changes | None:
    """Every move of a noiseless staircase, or every corner of noiseless lines. None for any other series.

    A series that stands still only now and then, such as a balance, is neither: most of its moves come in runs.
    """
    if is_noiseless(x):
        moves = np.flatnonzero(np.abs(np.diff(x)) > noise_scale(x)) + 1
        if np.count_nonzero(np.diff(moves) == 1) <= max(len(moves) // 3, 1):
            return Changes.of(moves)
    if len(x) < 4 or not is_noiseless(x, times):
        return None if len(x) >= 4 else NONE
    z = (x - x.mean()) / noise_scale(x, times)
    places = optimal_partition(trend_cost(z[:, None], times - times[0]), len(x), EVIDENCE, 2, False)[0]
    if np.count_nonzero(np.diff(places) == 2) > max(len(places) // 3, 1):
        return None
    slopes = np.diff(z) / np.diff(times)
    before, across, after = (slopes[places + i] * (times[places] - times[places - 1]) for i in (-2, -1, 0))
    late = np.abs(across - before) < 1  # a knot lies on both of its lines, and counts with the first
    bend = late | (np.abs(across - after) < 1)
    return Changes(
        places + late,
        SIGNAL_KINDS[np.where(bend, 1, 2 * (np.abs(after - before) > 1))],
        np.full(len(places), np.inf),
    )


def _in_windows_and_blocks(x: np.ndarray, times: np.ndarray, judge: Judge, odds: float) -> Level:
    """A long series is judged in overlapping windows, and for its faint and slow changes as means of blocks."""
    n, margin = len(x), WINDOW // 16
    count = -(-n // (WINDOW - 2 * margin))
    edges, aside, found = np.arange(count + 1) * n // count, np.zeros(n, bool), []
    for start, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        first, last = max(start - margin, 0), min(end + margin, n)
        changes, passing = level_changes(x[first:last], times[first:last], judge, odds + math.log(count))
        changes, aside[start:end] = (
            changes._replace(places=changes.places + first),
            passing[start - first : end - first],
        )
        found.append(changes.where((changes.places >= start) & (changes.places < end)))
    fine, rows = NONE.joined(*found), np.flatnonzero(~aside)
    blocks = rows[: len(rows) // BLOCK * BLOCK].reshape(-1, BLOCK)
    coarse = level_changes(
        x[blocks].mean(axis=1), times[blocks].mean(axis=1), judge, odds + ANOTHER_LOOK
    ).changes.among(blocks[:, 0])
    bounds = segment_bounds(fine.places, n)
    after = bounds.searchsorted(coarse.places)
    coarse = coarse.where(
        np.minimum(bounds[after] - coarse.places, coarse.places - bounds[after - 1]) > 2 * BLOCK
    )
    if not len(coarse.places):
        return Level(fine, aside)
    column, bounds = Column(x, times), segment_bounds(fine.joined(coarse).places, n)
    pieces, own = Pieces(column, bounds), bounds.searchsorted(coarse.places)
    windows = np.stack(
        (bounds[own - 1], coarse.places - BLOCK + 2, coarse.places + BLOCK - 2, bounds[own + 1]), axis=1
    )
    places, gains = (
        each[np.arange(len(own)), SIGNAL_KINDS.searchsorted(coarse.kinds)]
        for each in best_places(
            column.values, times, windows, pieces.change_limits[own - 1], pieces.noise, column.work
        )
    )
    return Level(fine.joined(coarse._replace(places=places).where(gains > math.log(n))), aside)
