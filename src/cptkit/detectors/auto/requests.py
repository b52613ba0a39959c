"""Meeting what the user asked for: a kind of change, a shortest segment, a number of changes."""

import heapq
from itertools import pairwise

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.decomposition import Decomposition, change_penalty
from cptkit.detectors.auto.gains import Gains
from cptkit.models.signal import segment_bounds

# The kinds that each `change_in` reports.
_REPORTED = {
    "mean": ("mean", "meanvar", "trend"),
    "slope": ("slope", "trend"),
    "trend": ("mean", "meanvar", "slope", "trend"),
    "var": ("var", "meanvar"),
    "meanvar": ("mean", "var", "meanvar", "trend"),
    "shape": ("shape", "season", "autocorrelation"),
}


def of_kind(changes: Changes, change_in: str | None) -> Changes:
    return changes if change_in is None else changes.where(np.isin(changes.kinds, _REPORTED[change_in]))


def outliers_as_changes(fit: Decomposition, min_size: int) -> Changes:
    """The edges of each run of outliers that is as long as a segment may be, among the sample's rows."""
    runs = runs_of(fit.outliers)
    edges = runs[runs[:, 1] - runs[:, 0] >= min_size].ravel()
    return Changes.of(edges[(edges > 0) & (edges < len(fit.outliers))]).among(fit.channel.rows)


def without_brief_excursions(fit: Decomposition, min_size: int) -> Decomposition:
    """The same, with any excursion that is too short for a segment set aside."""
    places, signal = fit.changes.places, fit.signal.values
    rises, brief = signal[places] > signal[places - 1], np.zeros(len(places) + 1, bool)
    brief[1:-1] = (np.diff(fit.channel.rows[places]) < min_size) & (rises[1:] != rises[:-1])
    return fit.with_aside(brief) if 0 < np.diff(places)[brief[1:-1]].sum() < len(signal) / 2 else fit


def runs_of(flags: np.ndarray) -> np.ndarray:
    """(runs, 2): the start and end of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def thinned(changes: Changes, gains: Gains, n: int, min_size: int, most: int | None) -> Changes:
    """Drop the weakest changes, one by one, until no segment is under `min_size` and `most` are left."""
    bounds = segment_bounds(changes.places, n)
    excess = 0 if most is None else len(changes.places) - most
    if excess <= 0 and np.diff(bounds).min() >= min_size:
        return changes
    places, kept = bounds.tolist(), np.ones(len(bounds), bool)
    before, after = list(range(-1, len(bounds) - 1)), list(range(1, len(bounds) + 1))
    waiting: list[tuple[bool, float, int, int, int]] = []

    def weigh(i: int) -> None:
        if 0 < i < len(places) - 1:
            start, place, end = places[before[i]], places[i], places[after[i]]
            gain = gains.between(start, end, str(changes.kinds[i - 1]))[place - start]
            roomy = min(place - start, end - place) >= min_size
            heapq.heappush(waiting, (roomy, gain, i, before[i], after[i]))

    for i in range(len(places)):
        weigh(i)
    stranded = set()
    while waiting:
        roomy, gain, i, left, right = heapq.heappop(waiting)
        if not kept[i] or (left, right) != (before[i], after[i]):
            continue
        # The other edge of an excursion that was too short goes too, unless the level really differs there.
        if roomy and excess <= 0 and not (i in stranded and gain < change_penalty(n)):
            continue
        kept[i], after[left], before[right], excess = False, right, left, excess - 1
        stranded |= set() if roomy else {left, right}
        weigh(left)
        weigh(right)
    return changes.where(kept[1:-1])


def filled(changes: Changes, gains: Gains, n: int, min_size: int, count: int, kind: str) -> Changes:
    """Add the strongest changes of this kind, one by one, until there are `count`.

    Only places that leave room for the rest are taken. If those already there leave none, they give way.
    """
    while (room := int((np.diff(segment_bounds(changes.places, n)) // min_size).sum()) - 1) < count:
        changes = thinned(changes, gains, n, min_size, len(changes.places) - 1)
    bounds = segment_bounds(changes.places, n).tolist()
    added: list[int] = []
    waiting: list[tuple[float, int, int, int]] = []

    def offer(start: int, end: int) -> None:
        if end - start >= 2 * min_size:
            lengths = np.arange(min_size, end - start - min_size + 1)
            wasted = (end - start) // min_size - lengths // min_size - (end - start - lengths) // min_size
            saved = np.where(room - wasted >= count, gains.between(start, end, kind)[lengths], -np.inf)
            heapq.heappush(waiting, (-saved.max(), start + int(lengths[saved.argmax()]), start, end))

    for start, end in pairwise(bounds):
        offer(start, end)
    while len(changes.places) + len(added) < count:
        _, place, start, end = heapq.heappop(waiting)
        wasted = (end - start) // min_size - (place - start) // min_size - (end - place) // min_size
        if room - wasted < count:
            offer(start, end)
            continue
        room -= wasted
        added.append(place)
        offer(start, place)
        offer(place, end)
    return changes.joined(Changes.of(added, kind, -np.inf))
