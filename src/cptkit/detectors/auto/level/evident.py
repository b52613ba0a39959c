"""In plain Gaussian noise, the likelihood is surer than the judge, which allows for every kind of series."""

import math
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.level.column import SHORTEST, UNLIMITED, Column, Pieces
from cptkit.detectors.auto.level.features_kernel import fit_pieces
from cptkit.detectors.auto.signal import curve_through
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import ATTEMPTS, EVIDENCE, LONGEST_EPISODE, SHORTEST_REGIME, SURE
from cptkit.models.signal import centred, segment_bounds
from cptkit.search.scan import STEP


def with_evident_steps(column: Column, noise: Arma, changes: Changes, odds: float) -> Changes:
    """These changes and any step that the Schwarz criterion prefers, by `odds`, to a trend or memory."""
    n, needed = column.n, _penalty(column.n) + 2 * odds
    noise = noise if noise.wanders else Arma()  # a missing step passes for slight memory
    for _ in range(ATTEMPTS * (n >= 2 * SHORTEST_REGIME)):
        bounds = segment_bounds(changes.places, n)
        starts, ends, limits = bounds[:-1], bounds[1:], UNLIMITED.repeat(len(bounds) - 1, axis=0)
        windows = np.column_stack((starts, starts + SHORTEST + 1, ends - SHORTEST - 1, ends))
        places, gains = (each[:, STEP] for each in column.best_places(windows, limits, noise))
        if gains.max() < needed / 2:
            break
        more = changes.joined(Changes.of([places[gains.argmax()]], "mean", odds))
        if not _is_plain(column, more.places, (trial := _schwarz(column, more.places)).noise):
            break
        saved = _schwarz(column, changes.places, or_curve=True).least - trial.least
        if _remembers(trial.noise, n):  # a new segment restarts the memory, which flatters it
            saved = min(saved, gains.max()) - EVIDENCE
        if saved <= needed:
            break
        changes = more
    return changes


def without_steps_of_a_slope(column: Column, changes: Changes) -> Changes:
    """These changes without the judge's doubtful steps, if one slope for the whole series does as well."""
    sure = changes.where(changes.odds > SURE)
    if not (count := len(changes.places) - len(sure.places)) or (changes.kinds != "mean").any():
        return changes
    every = _schwarz(column, changes.places)
    if _remembers(every.noise, column.n) or not _is_plain(column, changes.places, every.noise):
        return changes
    fewer = _schwarz(column, sure.places)
    if _remembers(fewer.noise, column.n):  # then memory explains the steps, and not the slope
        return changes
    return sure if fewer.sloped < min(fewer.flat, every.least + count * 2 * math.log(column.n)) else changes


def lone_excursion(column: Column, pieces: Pieces, real: np.ndarray) -> int | None:
    """The segment, if any, that is a `real` excursion of a few points from noise that has nothing like it."""
    brief = np.flatnonzero((pieces.lengths[1:-1] <= LONGEST_EPISODE) & real[1:] & real[:-1]) + 1
    if len(brief) != 1 or pieces.lengths[brief[0]] <= SHORTEST:
        return None
    there, back = column.moves[pieces.bounds[brief[0] : brief[0] + 2] - 1]
    return (
        int(brief[0]) if there * back < 0 and _is_plain(column, pieces.bounds[1:-1], pieces.noise) else None
    )


class _Criteria(NamedTuple):
    """About flat levels, about one slope, and the least of all, with the noise that goes with that."""

    flat: float
    sloped: float
    least: float
    noise: Arma


def _schwarz(column: Column, places: np.ndarray, or_curve: bool = False) -> _Criteria:
    """The criteria of these changes, less their own penalty. Nothing is clipped, so that sets compare."""
    bounds, times = segment_bounds(places, column.n), column.times
    flat, lines = fit_pieces(column.values, times, bounds, UNLIMITED.repeat(len(places) + 1, axis=0))[0]
    t = centred(times[:, None], bounds)[:, 0]
    # Residuals with their parameters, of which having any trend at all is one.
    forms = [
        (flat, 0),
        (flat - t * np.einsum("i,i", t, flat) / np.einsum("i,i", t, t), 2),
        (lines, len(bounds)),
    ]
    forms += [(flat - curve_through(flat, times), 4)] if or_curve else []
    fits = [(*fit_arma(residuals, bounds), count) for residuals, count in forms]
    criteria = [criterion + count * math.log(column.n) for _, criterion, count in fits]
    return _Criteria(criteria[0], criteria[1], min(criteria), fits[int(np.argmin(criteria))][0])


def _penalty(n: int) -> float:
    return max(3 * math.log(n), EVIDENCE)


def _remembers(noise: Arma, n: int) -> bool:
    """Whether its means vary more than those of AR(1) noise whose correlation could be chance."""
    return noise.persistence > Arma(math.sqrt(EVIDENCE / 2 / max(n, EVIDENCE))).persistence


def _is_plain(column: Column, places: np.ndarray, noise: Arma) -> bool:
    """Whether the noise is AR(1) at most and of steady size, and no move is too large for a Gaussian."""
    if noise.ar2 or noise.ma:
        return False
    moves = np.delete(column.moves, places - 1)
    squares = (moves - moves.mean()) ** 2
    quarters = [each.mean() for each in np.array_split(squares, min(4, len(squares)))]
    steady = max(quarters) < min(quarters) * math.exp(EVIDENCE / math.sqrt(len(moves)))
    return bool(steady and squares.max() < (1 + math.sqrt(2 * math.log(column.n))) ** 2 * squares.mean())
