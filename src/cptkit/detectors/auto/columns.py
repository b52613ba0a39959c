"""Several columns: the combinations that are judged beside them, and the union of everyone's changes."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cptkit.detectors.auto.changes import NONE, Changes
from cptkit.detectors.auto.evidence import Evidence
from cptkit.detectors.auto.judge import LikelihoodJudge
from cptkit.detectors.auto.plan import Track
from cptkit.detectors.auto.signal import without_outliers
from cptkit.detectors.auto.stories import Story
from cptkit.models.constants import COMPONENTS, EVIDENCE
from cptkit.models.signal import segment_bounds


def components(stories: Sequence[Story], n: int) -> list[Track]:
    """The leading principal components, in which a change that is faint in each column adds up.

    They are chosen without regard to the order of the rows, so choosing them invents no change.
    """
    if len(stories) < 2:
        return []
    table = np.zeros((len(stories), n))
    for row, story in zip(table, stories, strict=True):
        values = without_outliers(story.adjusted, story.aside)[0]
        row[story.track.rows] = (values - values.mean()) / (values.std() or 1.0)
    fullest = max((each.track for each in stories), key=lambda each: len(each.x))
    # Power iteration from a fixed start: no matrix is formed, however many the columns.
    directions = np.random.default_rng(0).standard_normal((min(COMPONENTS, len(stories) - 1), len(stories)))
    for _ in range(12):
        directions = np.linalg.qr(np.einsum("kt,ct->ck", np.einsum("kc,ct->kt", directions, table), table))[
            0
        ].T
    scores = np.einsum("kc,ct->kt", directions, table)[:, fullest.rows]
    judge = (
        replace(fullest.judge, sigma=None) if isinstance(fullest.judge, LikelihoodJudge) else fullest.judge
    )
    return [
        replace(fullest, x=each, covariates=None, periods=(), judge=judge)
        for each in scores
        if each.std() > 1e-6
    ]


def unite(found: Sequence[tuple[Story, Changes]], n: int, taken: Changes = NONE) -> Changes:
    """The changes that the stories found among the sample's rows, as one set, beside those already `taken`.

    The surest come first. A change joins one that is already there if that place suits its own story nearly as
    well; a step and a bend then make a break.
    """
    if len(found) == 1 and not len(taken.places):
        return found[0][1]
    places, kinds, odds = (each.tolist() for each in taken)
    evidence = [Evidence([story]) for story, _ in found]
    bounds = [segment_bounds(own.places, n).tolist() for _, own in found]
    for _, i, j in sorted(
        (-odd, i, j) for i, (_, own) in enumerate(found) for j, odd in enumerate(own.odds.tolist())
    ):
        (start, place, end), kind = bounds[i][j : j + 3], str(found[i][1].kinds[j])
        after = bisect.bisect_left(places, place)
        near = [
            k
            for k in (after - 1, after)
            if 0 <= k < len(places) and (start + place) / 2 < places[k] < (place + end) / 2
        ]
        near = near or [k for k in (after,) if places[k : k + 1] == [place]]
        gains = evidence[i].gains(kind, start, end) if near else np.empty(0)
        lost = {
            k: (gains[place - start] - gains[places[k] - start]) * (abs(places[k] - place) > 1) for k in near
        }
        if lost and min(lost.values()) < max(EVIDENCE, gains[place - start] / math.log(n) / 2):
            twin = min(lost, key=lost.__getitem__)
            kinds[twin] = _both(kinds[twin], kind)
        else:
            for values, value in ((places, place), (kinds, kind), (odds, found[i][1].odds[j])):
                values.insert(after, value)
    return Changes.of(places, kinds, odds)


def _both(first: str, second: str) -> str:
    """The kind of a change that is both."""
    if {first, second} == {"mean", "var"}:
        return "meanvar"
    return "trend" if first != second and {first, second} <= {"mean", "slope", "trend"} else first
