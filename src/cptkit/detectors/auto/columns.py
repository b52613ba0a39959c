"""Several columns: the combinations that are judged beside them, and the union of all their changes."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.changes import NONE, Changes
from cptkit.detectors.auto.channels import Channel
from cptkit.detectors.auto.decomposition import Decomposition
from cptkit.detectors.auto.gains import Gains
from cptkit.detectors.auto.level.judge import LikelihoodJudge
from cptkit.detectors.auto.signal import without_outliers
from cptkit.models.constants import COMPONENTS, EVIDENCE
from cptkit.models.signal import segment_bounds


def components(fits: Sequence[Decomposition], n: int) -> list[Channel]:
    """The leading principal components, in which a change that is faint in each column adds up.

    They are chosen without regard to the order of the rows, so choosing them invents no change.
    """
    if len(fits) < 2:
        return []
    table = np.zeros((len(fits), n))
    for row, fit in zip(table, fits, strict=True):
        values = without_outliers(fit.adjusted, fit.aside)[0]
        row[fit.channel.rows] = (values - values.mean()) / (values.std() or 1.0)
    # Power iteration from a fixed start: no covariance is formed, however many the columns.
    directions = np.random.default_rng(0).standard_normal((len(fits), min(COMPONENTS, len(fits) - 1)))
    for _ in range(12):
        scores = np.einsum("ck,ct->kt", directions, table)
        directions = np.linalg.qr(np.einsum("kt,ct->ck", scores, table))[0]
    fullest = max((each.channel for each in fits), key=lambda each: len(each.x))
    scores, judge = np.einsum("ck,ct->kt", directions, table)[:, fullest.rows], fullest.judge
    if isinstance(judge, LikelihoodJudge):
        judge = replace(judge, sigma=None)
    plain = replace(fullest, covariates=None, periods=(), judge=judge)
    return [replace(plain, x=each) for each in scores if each.std() > 1e-6]


def unite(found: Sequence[tuple[Decomposition, Changes]], n: int, taken: Changes = NONE) -> Changes:
    """The changes that each column found among the sample's rows, as one set with those already `taken`.

    The surest come first. A change joins one that is already there if that place suits its own column
    nearly as well; a step and a bend then make a break. Their place is the one that suits them all best.
    """
    if len(found) == 1 and not len(taken.places):
        return found[0][1]
    places, kinds, odds = (each.tolist() for each in taken)
    groups: list[list[_Sighting]] = [[] for _ in places]
    for new in sorted((each for pair in found for each in _sightings(*pair, n)), key=lambda each: -each.odds):
        if (twin := _twin(places, new, n)) is None:
            after = bisect.bisect_left(places, new.place)
            for values, value in ((places, new.place), (kinds, new.kind), (odds, new.odds)):
                values.insert(after, value)
            groups.insert(after, [new])
        else:
            kinds[twin] = _both(kinds[twin], new.kind)
            groups[twin] += [new] * bool(groups[twin])  # one that was `taken` keeps its place
    for k, group in enumerate(groups):
        before, after = places[k - 1] if k else 0, places[k + 1] if k + 1 < len(places) else n
        if len(choices := np.unique([each.place for each in group if before < each.place < after])) > 1:
            places[k] = choices[np.sum([each.gains_at(choices) for each in group], axis=0).argmax()]
    return Changes.of(places, kinds, odds)


class _Sighting(NamedTuple):
    """A change as one column found it, between its neighbours there."""

    gains: Gains
    start: int
    place: int
    end: int
    kind: str
    odds: float

    def gains_at(self, places: np.ndarray) -> np.ndarray:
        return self.gains.between(self.start, self.end, self.kind).take(places - self.start, mode="clip")


def _sightings(fit: Decomposition, changes: Changes, n: int) -> list[_Sighting]:
    gains, bounds = Gains([fit]), segment_bounds(changes.places, n).tolist()
    columns = bounds[:-2], bounds[1:-1], bounds[2:], changes.kinds.tolist(), changes.odds.tolist()
    return [_Sighting(gains, *each) for each in zip(*columns, strict=True)]


def _twin(places: list[int], new: _Sighting, n: int) -> int | None:
    """Which of the places, if any, would do for this change."""
    after = bisect.bisect_left(places, new.place)
    beside = range(max(after - 1, 0), min(after + 1, len(places)))
    if not (near := [k for k in beside if new.start < 2 * places[k] - new.place < new.end]):
        return None
    own, *there = new.gains_at(np.array([new.place, *(places[k] for k in near)]))
    losses = [(own - gain) * (abs(places[k] - new.place) > 1) for k, gain in zip(near, there, strict=True)]
    return near[int(np.argmin(losses))] if min(losses) < max(EVIDENCE, own / math.log(n) / 2) else None


def _both(first: str, second: str) -> str:
    """The kind of a change that is both."""
    if {first, second} == {"mean", "var"}:
        return "meanvar"
    return "trend" if first != second and {first, second} <= {"mean", "slope", "trend"} else first
