"""Putting changes in their places. That is left to the likelihood, since the judge forgives a near miss."""

import math

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.level.column import SHORTEST, Column, Pieces, Segments
from cptkit.models.arma import Arma
from cptkit.models.constants import CLIP, EVIDENCE, SHORTEST_REGIME, TIED
from cptkit.models.robust import sketches, spreads
from cptkit.models.signal import segment_bounds, shorter_sides
from cptkit.search.relocation import relocate
from cptkit.search.scan import BEND, BREAK, STEP

# The points on each side from which its density is estimated.
_NEARBY = 100
# The density at 0 of a t distribution with 3 degrees of freedom.
_T3_PEAK = 2 / (math.pi * math.sqrt(3))


def moved(
    segments: Segments, column: Column, noise: Arma, kinds: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """The bounds, with each change at the best place for its kind between the two rows of `ranges`."""

    def best(changes: np.ndarray, windows: np.ndarray) -> np.ndarray:
        places, bends = np.empty(len(changes), np.int64), kinds[changes] == BEND
        for chosen, memory in ((~bends, noise), (bends, _without_momentum(noise))):
            if count := np.count_nonzero(chosen):
                found, _ = column.best_places(
                    windows[chosen], segments.change_limits[changes[chosen]], memory
                )
                places[chosen] = found[np.arange(count), kinds[changes[chosen]]]
        return places

    return relocate(segments.bounds, ranges[0], ranges[1], SHORTEST, best)


def halfway(bounds: np.ndarray) -> np.ndarray:
    """For each change, the range from halfway to the one before it to halfway to the one after."""
    return np.array([(bounds[:-2] + bounds[1:-1]) // 2, (bounds[2:] + bounds[1:-1] + 1) // 2])


def placed(
    column: Column, pieces: Pieces, kinds: np.ndarray, reported: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The places and kinds of the `reported` changes."""
    bounds = moved(pieces, column, pieces.noise, kinds, halfway(pieces.bounds))
    bounds, kinds = bounds[np.concatenate(([True], reported, [True]))], kinds[reported]
    if (kinds != STEP).any():
        bounds, kinds = with_turns_placed(column, bounds, kinds, pieces.noise)
    if not (pieces.noise.wanders or pieces.sloped) and column.tied < TIED:
        for j in np.flatnonzero(kinds == STEP):
            bounds[j + 1] = _by_density(column.raw, pieces.noise, *bounds[j : j + 3])
    return bounds[1:-1], kinds


def with_turns_placed(
    column: Column, bounds: np.ndarray, kinds: np.ndarray, noise: Arma
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds and kinds, with each bend fitted to its whole sides. A break with no jump is a bend.

    A bend is a break if its jump says more than its turn, as when the other end of a plunge is not reported.
    """
    segments, places = Segments(column, bounds), bounds[1:-1]
    reach = np.maximum(shorter_sides(places, column.n) // 3 - 1, 0)
    windows = np.stack((bounds[:-2], places - reach, places + reach, bounds[2:]), axis=1)
    _, gains = column.best_places(windows, segments.change_limits, noise)
    needed = np.where(kinds == BEND, gains[:, BEND] + 2 * EVIDENCE, math.log(column.n))
    turns = np.where(gains[:, BREAK] - gains[:, BEND] < needed, BEND, BREAK)
    kinds, reach = np.where(kinds == STEP, STEP, turns), reach * ((kinds == BEND) | (turns == BEND))
    return moved(segments, column, noise, kinds, places + np.outer([-1, 1], reach * (kinds != STEP))), kinds


def without_straddles(column: Column, changes: Changes) -> Changes:
    """Two steps the same way, a few rows apart, are one if that fits the rows near them as well."""
    bounds, steps = segment_bounds(changes.places, column.n), changes.kinds == "mean"
    lengths, places, kept = np.diff(bounds), changes.places.copy(), np.ones(len(steps), bool)
    brief = (lengths[1:-1] <= 2 * SHORTEST) & (np.minimum(lengths[:-2], lengths[2:]) >= SHORTEST_REGIME)
    for j in np.flatnonzero(brief & steps[1:] & steps[:-1]).tolist():
        near = column.values[places[j] - SHORTEST_REGIME : places[j + 1] + SHORTEST_REGIME]
        edges = [SHORTEST_REGIME, len(near) - SHORTEST_REGIME]
        rises = np.diff([each.mean() for each in np.split(near, edges)])
        singles = [_squares(near, [split]) for split in range(edges[0], edges[1] + 1)]
        if rises[0] * rises[1] > 0 and min(singles) <= _squares(near, edges):
            places[j], kept[j + 1] = places[j] + np.argmin(singles), False
    return changes._replace(places=places).where(kept)


def _squares(x: np.ndarray, splits: list[int]) -> float:
    return sum(len(each) * each.var() for each in np.split(x, splits))


def lasting(column: Column, pieces: Pieces, kinds: np.ndarray, reported: np.ndarray) -> np.ndarray:
    """Those of the `reported` changes that are not one edge of an excursion whose other edge is left out."""
    if reported.all() or pieces.sloped or pieces.noise.wanders:
        return reported
    own, kept = np.diff(pieces.means)[reported], reported.copy()
    left = np.diff(Pieces(column, pieces.bounds[np.concatenate(([True], reported, [True]))]).means)
    kept[reported] = (kinds[reported] != STEP) | (4 * left * own > own * own)
    return kept


def supported(
    column: Column, places: np.ndarray, kinds: np.ndarray, noise: Arma, needed: float
) -> np.ndarray:
    """Which changes save this deviance between their neighbours, under this noise or under independent noise.

    One that does not was propped up by a neighbour that has since moved, or is not reported.
    """
    kept, needed = np.ones(len(places), bool), min(needed, math.log(column.n))
    while kept.any():
        bounds = segment_bounds(places[kept], column.n)
        windows = np.column_stack((bounds[:-2], bounds[1:-1], bounds[1:-1], bounds[2:]))
        limits, own = Segments(column, bounds).change_limits, (np.arange(len(windows)), kinds[kept])
        gains = column.best_places(windows, limits, Arma())[1][own]
        if gains.min() < needed:  # a walk can wander back by as much as it jumped
            gains = np.maximum(gains, column.best_places(windows, limits, noise)[1][own])
        beside = np.pad(gains, 1, constant_values=np.inf)
        if not (weakest := (gains < needed) & (gains <= beside[:-2]) & (gains < beside[2:])).any():
            break
        kept[kept] = ~weakest
    return kept


def _without_momentum(noise: Arma) -> Arma:
    """Noise with momentum would put a bend at the sharpest wiggle, and not where the course turns."""
    return Arma(noise.autocorrelation) if noise.wanders else noise


def _by_density(x: np.ndarray, noise: Arma, start: int, place: int, end: int) -> int:
    """Where the two sides' own densities put a step, if they fit far better than a Gaussian likelihood does.

    That is so when the noise has two modes, or differs much between the sides.
    """
    first, last = max(start, place - _NEARBY), min(end, place + _NEARBY)
    if min(place - first, last - place) <= SHORTEST_REGIME:
        return place
    near, split = x[first:last], place - first
    widths = 0.7 * np.maximum(spreads(sketches(x, np.array([first, place]), np.array([place, last]))), 1e-3)
    earlier = np.arange(len(near)) < split
    before, after = _log_density(near, earlier, widths[0]), _log_density(near, ~earlier, widths[1])
    variance = (near[:split].var() * split + near[split:].var() * (len(near) - split)) / len(near)
    gaussian = -len(near) / 2 * math.log(2 * math.pi * math.e * variance / noise.inflation + 1e-300)
    if before[:split].sum() + after[split:].sum() < gaussian + math.log(len(near)):
        return place
    totals = (before - after).clip(-2 * CLIP, 2 * CLIP).cumsum()[split // 2 : (split + len(near)) // 2]
    return first + split // 2 + 1 + int(totals.argmax())


def _log_density(x: np.ndarray, side: np.ndarray, width: float) -> np.ndarray:
    """At each value, the leave-one-out density of those on one side, with a t kernel."""
    z = x / (width * math.sqrt(3))
    roots = 1 / (1 + (z[:, None] - z[side]) ** 2)
    sums = np.einsum("ij,ij->i", roots, roots)
    return np.log(_T3_PEAK * np.maximum(sums - side, 1e-12) / (roots.shape[1] - side) / width)
