"""Several columns: the combinations that are judged beside them, and the union of all their changes."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import replace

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
    nearly as well; a step and a bend then make a break.
    """
    if len(found) == 1 and not len(taken.places):
        return found[0][1]
    places, kinds, odds = (each.tolist() for each in taken)
    gains = [Gains([fit]) for fit, _ in found]
    bounds = [segment_bounds(own.places, n).tolist() for _, own in found]
    queue = [(-odd, i, j) for i, (_, own) in enumerate(found) for j, odd in enumerate(own.odds.tolist())]
    for against, i, j in sorted(queue):
        window, kind = bounds[i][j : j + 3], str(found[i][1].kinds[j])
        if (twin := _twin(places, window, kind, gains[i], n)) is not None:
            kinds[twin] = _both(kinds[twin], kind)
        else:
            after = bisect.bisect_left(places, window[1])
            for values, value in ((places, window[1]), (kinds, kind), (odds, -against)):
                values.insert(after, value)
    return Changes.of(places, kinds, odds)


def _twin(places: list[int], window: list[int], kind: str, gains: Gains, n: int) -> int | None:
    """Which of the places, if any, would do for the change in this window: (start, place, end)."""
    start, place, end = window
    after = bisect.bisect_left(places, place)
    beside = range(max(after - 1, 0), min(after + 1, len(places)))
    if not (near := [k for k in beside if start + place < 2 * places[k] < place + end]):
        return None
    profile = gains.between(start, end, kind)
    own = profile[place - start]
    lost, twin = min(((own - profile[places[k] - start]) * (abs(places[k] - place) > 1), k) for k in near)
    return twin if lost < max(EVIDENCE, own / math.log(n) / 2) else None


def _both(first: str, second: str) -> str:
    """The kind of a change that is both."""
    if {first, second} == {"mean", "var"}:
        return "meanvar"
    return "trend" if first != second and {first, second} <= {"mean", "slope", "trend"} else first
