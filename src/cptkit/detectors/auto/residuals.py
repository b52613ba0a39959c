"""Changes in what the signal leaves: its spread, its memory, the size of its season, or its shape."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cptkit.detectors.auto.changes import NONE, Changes
from cptkit.detectors.auto.columns import unite
from cptkit.detectors.auto.decomposition import Decomposition, dithered
from cptkit.detectors.auto.level.judge import FittedJudge
from cptkit.detectors.auto.level.proposals import steps
from cptkit.detectors.auto.level.search import level_changes
from cptkit.detectors.nonparametric.shape import find_shape_changes
from cptkit.models.constants import (
    ANOTHER_LOOK,
    CLIP,
    EVIDENCE,
    LEAST_CYCLES,
    PROPOSAL,
    SHAPE_STRENGTH,
    SHORTEST_REGIME,
    VISIBLE,
)
from cptkit.models.seasons.fitting import fit_seasons
from cptkit.models.seasons.profiles import fit_profile
from cptkit.models.signal import segment_bounds, shorter_sides

# The lags, and the shortest stretch, of the test for any memory.
_LAGS, _STRETCH = 4, 32


def with_residual_changes(
    changes: Changes, fits: Sequence[Decomposition], n: int, change_in: str | None, seed: int
) -> Changes:
    """These changes of the signal, with those in spread and pattern that they do not already mark."""
    spreads = [(each, _spread_changes(each, change_in in ("var", "meanvar"))) for each in fits]
    changes, patterns = unite(spreads, n, changes), _shape_changes(fits, n, change_in == "shape", seed)
    # A pattern is measured over whole segments, so any change well within them would show in it.
    reach = shorter_sides(patterns.places, n) // 4
    first, last = (changes.places.searchsorted(patterns.places + each) for each in (-reach, reach))
    return changes.joined(patterns.where(first == last))


def with_own_seasons(fit: Decomposition, changes: Changes) -> Decomposition:
    """The same, with its seasons fitted afresh between the changes of pattern."""
    places = changes.where(np.isin(changes.kinds, ("season", "shape"))).within(fit.channel.rows).places
    if not (fit.seasons.cycles and len(places)):
        return fit
    left, values = fit.residuals + fit.seasons.values, fit.seasons.values.copy()
    for start, end in pairwise(segment_bounds(places, len(left)).tolist()):
        rows = slice(start, end)
        cycles = [each.at(rows) for each in fit.seasons.cycles]
        if all(np.ptp(each.turns) > LEAST_CYCLES - VISIBLE for each in cycles):
            values[rows] = 0.0
            for cycle in cycles:
                profile = fit_profile(left[rows] - values[rows], cycle)
                values[rows] += profile.values * (profile.evidence > EVIDENCE)
    return fit.with_seasons(fit.seasons._replace(values=values))


def _spread_changes(fit: Decomposition, asked: bool) -> Changes:
    """The steps in the innovations' size, among the sample's rows. Unless `asked`, only the visible ones."""
    channel, kept = fit.channel, np.flatnonzero(~fit.aside)
    residuals = (dithered(fit.adjusted, channel.x) - fit.signal.values)[kept]
    shocks, deviation = fit.signal.noise.whiten(residuals[None])[0], channel.x.std()
    visible = 0.0 if asked else VISIBLE * deviation
    if len(kept) < 2 * SHORTEST_REGIME or CLIP * shocks.std() <= max(visible, 1e-9 * deviation):
        return NONE
    segments = fit.changes.places.searchsorted(kept, "right")
    shocks = shocks / _usual_size(np.abs(shocks), channel.x[kept] - shocks, segments)
    # The root of a size is nearly Gaussian, so to the judge a change in spread is one more step.
    roots, cycles = np.sqrt(np.abs(shocks)), tuple(each.at(kept) for each in fit.seasons.cycles)
    roots -= fit_seasons(roots, np.full(len(roots), roots.mean()), cycles).values
    # Most series have not even a proposal, and that is quick to see.
    proposals = steps(roots / (roots.std() or 1.0), PROPOSAL * math.log(len(kept)))
    if isinstance(channel.judge, FittedJudge) and len(proposals) == 2:
        return NONE
    odds = channel.odds + ANOTHER_LOOK * fit.outliers.any()  # outliers in a cluster pass for a change
    found = level_changes(roots, channel.times[kept], channel.judge, odds).changes
    found = found.where(
        (found.kinds != "slope") & (shorter_sides(found.places, len(kept)) >= SHORTEST_REGIME)
    )
    if not len(found.places):
        return NONE
    bounds, kinds = segment_bounds(found.places, len(kept)), []
    for j in range(len(found.places)):
        bounds[j + 1] = _place_of_variance(shocks, *bounds[j : j + 3])
        # Innovations also shrink when memory grows.
        remembers = not asked and _kind([fit], residuals[:, None], *bounds[j : j + 3]) == "autocorrelation"
        kinds.append("autocorrelation" if remembers else "var")
        if remembers:
            bounds[j + 1] = _place_of_variance(residuals, *bounds[j : j + 3])
    # The upper quartile of a Gaussian's size is 1.15 deviations, and a cluster of outliers does not move it.
    sizes = np.array([np.quantile(each, 0.75) for each in np.split(np.abs(shocks), bounds[1:-1])]) / 1.15
    found = Changes.of(bounds[1:-1], kinds, found.odds)
    return found.where(np.abs(np.diff(sizes)) > visible).among(channel.rows[kept])


def _usual_size(sizes: np.ndarray, level: np.ndarray, segments: np.ndarray) -> np.ndarray | float:
    """The noise's size over its mean, as c + d * level, if it plainly follows the level within segments."""
    counts = np.maximum(np.bincount(segments), 1)
    moves, excess = (each - (np.bincount(segments, each) / counts)[segments] for each in (level, sizes))
    product, squares = np.einsum("i,i", moves, excess), np.einsum("i,i", moves, moves)
    if product**2 <= EVIDENCE * np.mean(excess**2) * squares:
        return 1.0
    return np.maximum(1 + product / squares * (level - level.mean()) / sizes.mean(), 2 * VISIBLE)


def _place_of_variance(x: np.ndarray, start: int, place: int, end: int) -> int:
    """The likeliest place near this one, if each side is AR(1) noise of its own. Tails are clipped."""
    larger = max(np.mean(x[start:place] ** 2), np.mean(x[place:end] ** 2))
    now = (x[start:end] / math.sqrt(larger)).clip(-CLIP, CLIP)
    last = np.append(0.0, now[:-1])
    sums = np.cumsum([np.ones(len(now)), now * now + 1e-9, now * last, last * last + 1e-9], axis=1)
    places = np.arange((place - start + 1) // 2, (place + end) // 2 - start + 1)
    count, squares, products, lagged = np.stack(
        (sums[:, places - 1], sums[:, -1:] - sums[:, places - 1]), axis=1
    )
    costs = count * np.log((squares - products**2 / lagged) / count + 1e-12)
    return start + int(places[costs.sum(axis=0).argmin()])


def _pattern(fit: Decomposition) -> np.ndarray:
    """What the signal leaves, with any season that the calendar does not explain."""
    found = any(each.name is None for each in fit.seasons.cycles) and fit.channel.periods is None
    return fit.residuals + fit.seasons.values if found else fit.residuals


def _shape_changes(fits: Sequence[Decomposition], n: int, asked: bool, seed: int) -> Changes:
    """The changes of pattern among the sample's rows, in the columns where it is most of what one sees."""
    patterns = [(fit, _pattern(fit)) for fit in fits]
    patterns = [(fit, each) for fit, each in patterns if asked or each.var() > fit.channel.x.var() / 2]
    if not (asked or any(fit.seasons.cycles or _has_memory(each) for fit, each in patterns)) or not patterns:
        return NONE
    shown = [fit for fit, _ in patterns]
    table = np.column_stack([np.interp(np.arange(n), fit.channel.rows, each) for fit, each in patterns])
    places, strengths = find_shape_changes(table, min_strength=SHAPE_STRENGTH, seed=seed)
    bounds = segment_bounds(places, n)
    kinds = [_kind(shown, table, *bounds[j : j + 3]) for j in range(len(places))]
    return Changes.of(places, kinds, shown[0].channel.odds + np.log(strengths / SHAPE_STRENGTH))


def _has_memory(x: np.ndarray) -> bool:
    """Whether the Box-Pierce statistic of the signs passes chance in some stretch, of any size."""
    signs, starts = np.sign(x).astype(np.int8), np.arange(0, len(x) - _LAGS, _STRETCH)
    if not len(starts):
        return False
    products = (signs[lag : len(x) - _LAGS + lag] * signs[:-_LAGS] for lag in range(1, _LAGS + 1))
    sums, size = np.array([np.add.reduceat(each, starts, dtype=float) for each in products]), _STRETCH
    while (sums**2).sum(axis=0).max() < min(size, len(x)) * (EVIDENCE + _LAGS * math.log(len(starts))):
        if size >= len(x):
            return False
        sums, size = np.add.reduceat(sums, np.arange(0, sums.shape[1], 2), axis=1), 2 * size
    return True


def _kind(fits: Sequence[Decomposition], table: np.ndarray, start: int, place: int, end: int) -> str:
    """The plainest name for a change of pattern, going by the column in which it is clearest."""
    sides = [each - each.mean(axis=0) for each in (table[start:place], table[place:end])]
    variances = np.array([np.mean(each**2, axis=0) for each in sides]) + 1e-300
    memories = np.array([np.mean(each[1:] * each[:-1], axis=0) for each in sides]) / variances
    # On these scales, both have the same standard error, and 1 is plain to see.
    resized = 2 * np.abs(np.log(variances[1] / variances[0]))
    remembers = 4 * np.ptp(np.arctanh(0.99 * memories.clip(-1, 1)), axis=0)
    fit = fits[column := int((resized + remembers).argmax())]
    if fit.seasons.cycles:
        plain = resized[column] > 1 or fit.seasons.cycles[0].name
        return "season" if plain and _keeps_its_season(fit, start, place, end) else "shape"
    return "autocorrelation" if remembers[column] > 1 else "var" if resized[column] > 1 else "shape"


def _keeps_its_season(fit: Decomposition, start: int, place: int, end: int) -> bool:
    """Whether the season, at some size, explains most of each side."""
    for first, last in pairwise(fit.channel.rows.searchsorted([start, place, end])):
        season = fit.seasons.values[first:last]
        seen = fit.residuals[first:last] + season
        if 2 * np.sum(season * seen) ** 2 <= np.sum(season**2) * np.sum(seen**2):
            return False
    return True
