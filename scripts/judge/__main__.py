"""Fit the default's judge, and write its weights into the package. It reads no real series.

The judge must be right on the sets of changes that its own pruning visits. So a first judge learns from a
search by likelihood and truth, and each later one from the searches of the one before (Ross, Gordon and
Bagnell 2011). With --further, the package's judge takes one more short round, as for a new kind of series.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, delayed

from cptkit.detectors.auto.level.column import Column, Pieces
from cptkit.detectors.auto.level.features import Features
from cptkit.detectors.auto.level.judge import (
    MATTERS,
    WEIGHTS_PATH,
    FittedJudge,
    LikelihoodJudge,
    Verdicts,
    fitted_judge,
)
from cptkit.detectors.auto.level.pruning import find_changes
from scripts.judge.network import fit_network
from scripts.judge.series import draw

ROUNDS = (3_000, 30_000, 250_000)
FURTHER = range(1_000_000, 1_030_000)
CHUNK = 500
# A false alarm in a series without changes counts for this many missed changes.
FALSE_ALARM = 2.5


@dataclass
class Recorder:
    """A judge that passes on another's verdicts, and keeps a weighted sample of the cases and their truth."""

    judge: FittedJudge | None
    labels: np.ndarray
    n: int
    rng: np.random.Generator
    rows: list = field(default_factory=list)
    sigma: None = None

    def proposal_gain(self, column: Column) -> float:
        return (self.judge or LikelihoodJudge(math.inf)).proposal_gain(column)

    def scorer(self, column: Column) -> Verdicts:
        features, first = Features(column), LikelihoodJudge(3 * math.log(self.n)).scorer(column)
        # The times are the positions, so they say which rows are missing or set aside.
        kept, places = column.times.astype(int), self.labels[:, 0]
        labels = self.labels[(self.labels[:, 3] > 0) | (np.isin(places, kept) & np.isin(places - 1, kept))]
        labels = labels[labels[:, 3].argsort(kind="stable")]
        labels[:, 0] = kept.searchsorted(labels[:, 0])

        def weigh(pieces: Pieces) -> np.ndarray:
            described, truth = features.of(pieces), _truth(pieces.bounds[1:-1], labels)
            hints = np.outer(2 * truth[:, 0] - 1, [1, 1, 0, 0, 0])
            verdicts = self.judge.weigh(described) if self.judge else first(pieces) + hints
            self._record(described, truth, verdicts)
            return verdicts

        return weigh

    def _record(self, described: np.ndarray, truth: np.ndarray, verdicts: np.ndarray) -> None:
        """An error costs a series less of its F1 the more changes it has. Errors are sampled most."""
        count, reported = self.labels[:, 3].sum(), np.count_nonzero(verdicts[:, MATTERS] > 0)
        weight = 1.0 if count else FALSE_ALARM * min(self.n / 120, 1) ** 0.7
        weight /= max(count, reported, truth[:, 0].sum() / 4, 1) ** 0.7
        errors = np.abs(0.5 + 0.5 * np.tanh(verdicts[:, :2] / 2) - truth[:, :2]).max(axis=1)
        chances = np.minimum(0.9 * weight * (errors + 1 / max(len(truth), 4)), 1)
        chosen = self.rng.random(len(truth)) < chances
        weights = np.minimum(weight / chances[chosen], 40) / 4
        self.rows.append((described[chosen].astype(np.float16), truth[chosen], weights.astype(np.float32)))


def _truth(places: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(changes, 3): whether each is real, that is nearest to a label and close enough; matters; and kind."""
    truth = np.zeros((len(places), 3), np.int8)
    nearest = ((places[1:] + places[:-1]) / 2).searchsorted(labels[:, 0])
    close = np.abs(places[nearest] - labels[:, 0]) <= labels[:, 2]
    truth[nearest[close]] = np.column_stack((close, labels[:, 3], labels[:, 1]))[close]
    return truth


def cases(seeds: range, judge: FittedJudge | None) -> list[np.ndarray]:
    """The features, targets and weights from the searches of these series."""
    rows = []
    for seed in seeds:
        x, seen, labels = draw(seed)
        if np.ptp(x) > 0:
            recorder = Recorder(judge, labels, len(x), np.random.default_rng(seed), rows)
            find_changes(x, seen.astype(float), recorder, odds=0.0)
    return _joined(rows)


def _joined(chunks: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(each) for each in zip(*chunks, strict=True)]


def _in_chunks(seeds: range, judge: FittedJudge | None) -> list[list[np.ndarray]]:
    return Parallel(-1)(delayed(cases)(seeds[i : i + CHUNK], judge) for i in range(0, len(seeds), CHUNK))


def fit_further(judge: FittedJudge) -> FittedJudge:
    return fit_network(*_joined(_in_chunks(FURTHER, judge)), epochs=1, start=judge)


def fit(rounds: Sequence[int]) -> FittedJudge | None:
    judge, chunks, first = None, [], 0
    for number, count in enumerate(rounds):
        earlier = chunks if number > 1 else []  # the first round's search was no judge's own
        chunks, first = earlier + _in_chunks(range(first, first + count), judge), first + count
        judge = fit_network(*_joined(chunks), epochs=16 if count == rounds[-1] else 6, start=None)
        print(f"fitted to {first:,} series", flush=True)
    return judge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, nargs="+", default=ROUNDS, help="the series of each round")
    parser.add_argument("--further", action="store_true", help="go on from the package's judge")
    parser.add_argument("--output", default=WEIGHTS_PATH)
    given = parser.parse_args()
    judge = fit_further(fitted_judge()) if given.further else fit(given.rounds)
    arrays = (judge.low, judge.high, *judge.layers)
    np.savez_compressed(given.output, *(each.astype(np.float16) for each in arrays))


if __name__ == "__main__":
    main()
