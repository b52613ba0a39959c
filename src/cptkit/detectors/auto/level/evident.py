"""In plain Gaussian noise, the likelihood is surer than the judge, which allows for every kind of series."""

import math

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.level.column import SHORTEST, Column, Pieces
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import ATTEMPTS, EVIDENCE, LONGEST_EPISODE, SURE
from cptkit.models.signal import centred, segment_bounds
from cptkit.search.scan import STEP


def with_evident_steps(column: Column, pieces: Pieces, changes: Changes, odds: float) -> Changes:
    """These changes and any step that the Schwarz criterion prefers, by `odds`, to a slope or memory."""
    n, bounds = column.n, segment_bounds(changes.places, column.n)
    pieces = pieces if np.array_equal(bounds, pieces.bounds) else Pieces(column, bounds)
    for _ in range(ATTEMPTS):
        starts, ends = pieces.bounds[:-1], pieces.bounds[1:]
        windows = np.column_stack((starts, starts + SHORTEST + 1, ends - SHORTEST - 1, ends))
        noise = pieces.noise if pieces.noise.wanders else Arma()  # a missing step passes for slight memory
        places, gains = (each[:, STEP] for each in column.best_places(windows, pieces.limits, noise))
        if gains.max() < _penalty(n) / 2:
            break
        place = places[gains.argmax()]
        trial = Pieces(column, np.sort(np.append(pieces.bounds, place)))
        saved = min(_criteria(column, pieces)) - min(_criteria(column, trial))
        if _remembers(trial, n):
            saved = min(saved, gains.max()) / 2  # a new segment also restarts the memory, which flatters it
        if (support := (saved - _penalty(n)) / 2) <= odds or not _is_plain(column, trial):
            break
        pieces, changes = trial, changes.joined(Changes.of([place], "mean", support))
    return changes


def without_steps_of_a_slope(column: Column, changes: Changes) -> Changes:
    """These changes without the judge's doubtful steps, if one slope through the whole series does as well."""
    sure = changes.where(changes.odds > SURE)
    if not (count := len(changes.places) - len(sure.places)) or (changes.kinds != "mean").any():
        return changes
    every, fewer = (Pieces(column, segment_bounds(each.places, column.n)) for each in (changes, sure))
    flat, sloped, _ = _criteria(column, fewer)
    enough = sloped < min(flat, min(_criteria(column, every)) + count * _penalty(column.n))
    return sure if enough and _is_plain(column, every) and not _remembers(every, column.n) else changes


def lone_excursion(column: Column, pieces: Pieces, real: np.ndarray) -> int | None:
    """The segment, if any, that is a `real` excursion of a few points from noise that has nothing like it."""
    brief = np.flatnonzero((pieces.lengths[1:-1] <= LONGEST_EPISODE) & real[1:] & real[:-1]) + 1
    if len(brief) != 1 or pieces.lengths[brief[0]] <= SHORTEST:
        return None
    there, back = column.moves[pieces.bounds[brief[0] : brief[0] + 2] - 1]
    return int(brief[0]) if there * back < 0 and _is_plain(column, pieces) else None


def _penalty(n: int) -> float:
    return max(3 * math.log(n), EVIDENCE)


def _criteria(column: Column, pieces: Pieces) -> tuple[float, float, float]:
    """The Schwarz criterion about flat levels, about one slope, and about a line for each segment."""
    t, flat = centred(column.times[:, None], pieces.bounds)[:, 0], pieces.residuals[0]
    sloped = fit_arma(flat - t * np.einsum("i,i", t, flat) / np.einsum("i,i", t, t), pieces.bounds)[1]
    each = math.log(column.n)  # for each slope, and once more for there being any
    return pieces.about_levels[1], sloped + 2 * each, pieces.about_lines[1] + (len(pieces.lengths) + 1) * each


def _remembers(pieces: Pieces, n: int) -> bool:
    return pieces.noise.autocorrelation > math.sqrt(EVIDENCE / 2 / n)


def _is_plain(column: Column, pieces: Pieces) -> bool:
    """Whether the noise is AR(1) at most and of steady size, and no move is too large for a Gaussian."""
    if pieces.noise.ar2 or pieces.noise.ma:
        return False
    moves = np.delete(column.moves, pieces.bounds[1:-1] - 1)
    squares = (moves - moves.mean()) ** 2
    quarters = [each.mean() for each in np.array_split(squares, min(4, len(squares)))]
    steady = max(quarters) < min(quarters) * math.exp(EVIDENCE / math.sqrt(len(moves)))
    return bool(steady and squares.max() < (1 + math.sqrt(2 * math.log(column.n))) ** 2 * squares.mean())
