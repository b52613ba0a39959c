"""Changes in what the signal leaves: its spread, its memory, the size of its season, or its shape."""

import math
from collections.abc import Sequence

import numpy as np

from cptkit.detectors.auto.changes import NONE, Changes
from cptkit.detectors.auto.columns import unite
from cptkit.detectors.auto.level import level_changes
from cptkit.detectors.auto.stories import Story, blurred
from cptkit.detectors.nonparametric.shape import find_shape_changes
from cptkit.models.constants import ANOTHER_LOOK, CLIP, EVIDENCE, SHAPE_STRENGTH, SHORTEST_REGIME, VISIBLE
from cptkit.models.seasons.fitting import fit_seasons
from cptkit.models.seasons.profiles import fit_profile
from cptkit.models.signal import segment_bounds, segment_means


def with_texture(
    changes: Changes, stories: Sequence[Story], n: int, change_in: str | None, seed: int
) -> Changes:
    """These changes of the signal, with those in spread and pattern that they do not already mark."""
    changes = unite(
        [(each, _spread_changes(each, change_in in ("var", "meanvar"))) for each in stories], n, changes
    )
    patterns = _shape_changes(stories, n, change_in == "shape", seed)
    # A pattern is measured over whole segments, so any change well within them would show in it.
    lengths = np.diff(segment_bounds(patterns.places, n))
    reach = np.minimum(lengths[:-1], lengths[1:]) // 4
    marked = changes.places.searchsorted(patterns.places + reach) > changes.places.searchsorted(
        patterns.places - reach
    )
    return changes.joined(patterns.where(~marked))


def _spread_changes(story: Story, asked: bool) -> Changes:
    """The steps in the size of the innovations, among the sample's rows. Unless `asked`, only the visible ones."""
    track, kept = story.track, np.flatnonzero(~story.aside)
    residuals = blurred(story.adjusted, track.x) - story.signal.values
    shocks = story.signal.noise.whiten(residuals[None, kept])[0]
    visible = 0.0 if asked else VISIBLE * track.x.std()
    if len(kept) < 2 * SHORTEST_REGIME or CLIP * shocks.std() <= max(visible, 1e-9 * track.x.std()):
        return NONE
    # The root of a size is nearly Gaussian, so to the judge a change in spread is one more step.
    shocks = shocks / _usual_size(
        np.abs(shocks), (track.x[kept] - shocks), story.changes.places.searchsorted(kept, "right")
    )
    roots, cycles = (
        np.sqrt(np.abs(shocks)),
        tuple(each._replace(turns=each.turns[kept]) for each in story.seasons.cycles),
    )
    roots -= fit_seasons(roots, np.full(len(roots), roots.mean()), cycles).values
    found = level_changes(roots, track.times[kept], track.judge, track.odds + ANOTHER_LOOK).changes
    lengths = np.diff(segment_bounds(found.places, len(kept)))
    found = found.where((found.kinds != "slope") & (np.minimum(lengths[:-1], lengths[1:]) >= SHORTEST_REGIME))
    if not len(found.places):
        return NONE
    bounds = segment_bounds(found.places, len(kept))
    for j in range(len(found.places)):
        bounds[j + 1] = _place_of_variance(shocks, *bounds[j : j + 3])
    sizes = segment_means(np.abs(shocks * ~story.outliers[kept])[:, None], bounds)[:, 0] * math.sqrt(
        math.pi / 2
    )
    found = Changes.of(bounds[1:-1], "var", found.odds)
    if not asked:  # innovations also shrink when memory grows
        names = [_kind([story], residuals[kept, None], *bounds[j : j + 3]) for j in range(len(found.places))]
        found.kinds[np.array(names) == "autocorrelation"] = "autocorrelation"
    return found.where(np.abs(np.diff(sizes)) > visible).among(track.rows[kept])


def _usual_size(sizes: np.ndarray, level: np.ndarray, segments: np.ndarray) -> np.ndarray | float:
    """The noise's size as c + d * level, relative to its mean, if it plainly follows the level within segments."""
    counts = np.maximum(np.bincount(segments), 1)
    moves, excess = (each - (np.bincount(segments, each) / counts)[segments] for each in (level, sizes))
    product, squares = np.einsum("i,i", moves, excess), np.einsum("i,i", moves, moves)
    if product**2 <= EVIDENCE * np.mean(excess**2) * squares:
        return 1.0
    return np.maximum(1 + product / squares * (level - level.mean()) / sizes.mean(), 2 * VISIBLE)


def _place_of_variance(shocks: np.ndarray, start: int, place: int, end: int) -> int:
    """The Gaussian likelihood's place for a change in variance near this one, with the tails clipped."""
    squares = shocks[start:end] ** 2
    larger = max(squares[: place - start].mean(), squares[place - start :].mean())
    sums = (np.minimum(squares, CLIP**2 * larger) + 1e-9 * larger).cumsum()
    before = np.arange((place - start + 1) // 2, (place + end) // 2 - start + 1)
    after = end - start - before
    costs = before * np.log(sums[before - 1] / before) + after * np.log((sums[-1] - sums[before - 1]) / after)
    return start + int(before[costs.argmin()])


def _pattern(story: Story) -> np.ndarray:
    """What the signal leaves, with any season that the calendar does not explain."""
    found = any(each.name is None for each in story.seasons.cycles) and story.track.periods is None
    return story.residuals + story.seasons.values if found else story.residuals


def _shape_changes(stories: Sequence[Story], n: int, asked: bool, seed: int) -> Changes:
    """The changes of pattern among the sample's rows, in the columns where the pattern is most of what one sees."""
    shown = [each for each in stories if asked or _pattern(each).var() > 0.5 * each.track.x.var()]
    if not shown:
        return NONE
    table = np.column_stack([np.interp(np.arange(n), each.track.rows, _pattern(each)) for each in shown])
    places, strengths = find_shape_changes(table, min_strength=SHAPE_STRENGTH, seed=seed)
    bounds = segment_bounds(places, n)
    kinds = [_kind(shown, table, *bounds[j : j + 3]) for j in range(len(places))]
    return Changes.of(places, kinds, shown[0].track.odds + np.log(strengths / SHAPE_STRENGTH))


def _kind(stories: Sequence[Story], table: np.ndarray, start: int, place: int, end: int) -> str:
    """The plainest name for a change of pattern."""
    sides = [each - each.mean(axis=0) for each in (table[start:place], table[place:end])]
    variances = np.array([np.mean(each**2, axis=0) for each in sides]) + 1e-300
    memories = np.array([np.mean(each[1:] * each[:-1], axis=0) for each in sides]) / variances
    resized, remembers = (
        np.abs(np.log(variances[1] / variances[0])),
        np.abs(np.arctanh(0.99 * memories[1]) - np.arctanh(0.99 * memories[0])),
    )
    story = stories[column := int((resized + 2 * remembers).argmax())]
    if story.seasons.cycles:
        own = np.split(story.seasons.values, story.track.rows.searchsorted([start, place, end]))[1:3]
        seen = np.split(
            story.residuals + story.seasons.values, story.track.rows.searchsorted([start, place, end])
        )[1:3]
        alike = all(
            np.einsum("i,i", a, b) ** 2 > 0.5 * np.einsum("i,i", a, a) * np.einsum("i,i", b, b)
            for a, b in zip(own, seen, strict=True)
        )
        return "season" if alike and (resized[column] > 0.5 or story.seasons.cycles[0].name) else "shape"
    if remembers[column] > 0.25:
        return "autocorrelation"
    return "var" if resized[column] > 0.5 else "shape"


def with_own_seasons(story: Story, changes: Changes) -> Story:
    """The story with its seasons fitted afresh between the changes of pattern."""
    places = (
        changes.where((changes.kinds == "season") | (changes.kinds == "shape"))
        .within(story.track.rows)
        .places
    )
    if not (story.seasons.cycles and len(places)):
        return story
    left, values, bounds = (
        story.residuals + story.seasons.values,
        story.seasons.values.copy(),
        segment_bounds(places, len(story.aside)),
    )
    for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        cycles = [each._replace(turns=each.turns[start:end]) for each in story.seasons.cycles]
        if all(np.ptp(each.turns) > 1.9 for each in cycles):
            values[start:end] = 0.0
            for cycle in cycles:
                profile = fit_profile(left[start:end] - values[start:end], cycle)
                values[start:end] += profile.values * (profile.evidence > EVIDENCE)
    return story.with_seasons(story.seasons._replace(values=values))
