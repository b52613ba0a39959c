"""How the methods that threshold a contrast get from their candidates to an answer."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.options import at_most_one, require_count
from cptkit.models.cost_model import CostModel, build_cost_model
from cptkit.models.penalties import (
    Penalty,
    choose_penalty,
    default_penalty,
    penalty_settings,
    penalty_value,
)
from cptkit.models.scaling import Sigma, centre_of, is_mostly_tied, unit_times
from cptkit.models.signal import segment_bounds
from cptkit.search.candidates import elimination_order, path_misfits
from cptkit.search.contrasts import Bend, scan_intervals
from cptkit.search.relocation import relocate_freely

_MOST_ROUNDS = 10
_LEAST_THRESHOLD = 1e-4
_EXPLAINED, _UNEXPLAINED = 1.05, 1.5
# Far below any noise and far above rounding error, so that exact fits tie and the smallest wins.
_LEAST_VARIANCE = 1e-6


def _low_threshold(n: int) -> float:
    """The squared statistic, in noise deviations, that a candidate must pass to enter a criterion.

    n log(RSS / n) falls without bound as the count nears n, so a path with no cap must stop somewhere.
    """
    return 0.9**2 * 2 * float(np.log(n))


def contrast_model(
    data: Sample, change_in: str, sigma: Sigma | None, min_size: int | None, n_changes: int | None
) -> CostModel:
    """As `build_cost_model`, and for "slope" too, whose cost only `search.contrasts` understands."""
    if change_in != "slope":
        return build_cost_model(data, change_in, sigma=sigma, min_size=min_size, n_changes=n_changes)
    min_size = 2 if min_size is None else checks.integer("min_size for a change of slope", min_size, 2)
    lines = build_cost_model(data, "trend", sigma=sigma, min_size=min_size, n_changes=n_changes)
    z = (data.x - centre_of(data.x)) / lines.settings["sigma"]
    return dataclasses.replace(lines, cost=Bend(z, unit_times(data), lines.cost), n_parameters=1)


@dataclass(frozen=True, slots=True)
class Selection:
    """The rule that says how many candidates to keep: a Schwarz criterion, a threshold or a count.

    Attributes
    ----------
    threshold : the squared contrast that a candidate must pass
    penalty : the criterion's penalty for a change, or None if the criterion is not in use
    known_noise : whether the model's cost is already -2 log-likelihood, with no variance left to estimate
    """

    model: CostModel
    threshold: float
    penalty: float | None
    n_changes: int | None
    max_changes: int | None
    known_noise: bool
    settings: dict[str, Any]

    @property
    def lowest_threshold(self) -> float:
        """What a candidate must pass to be of any use. For an exact count, any may be."""
        return self.threshold if self.n_changes is None else -np.inf

    def gather(self, search: Callable[[float], np.ndarray]) -> np.ndarray:
        """The candidates that `search` finds over the threshold, lowered until it finds `n_changes`."""
        for threshold in (self.threshold, self.threshold / 2, self.threshold / 8, -1.0):
            candidates = search(threshold)
            if len(candidates) >= (self.n_changes or 0):
                break
        require_count(len(candidates), self.n_changes or 0, self.model.min_size)
        return candidates

    def best(self, misfits: np.ndarray, counts: np.ndarray) -> int:
        """Which of some segmentations to keep. With no criterion, the best of the largest allowed."""
        n, cap = self.model.n, self.max_changes if self.n_changes is None else self.n_changes
        allowed = counts <= (n if cap is None else cap)
        if self.penalty is None:
            return int(np.where(counts == counts[allowed].max(), misfits, np.inf).argmin())
        penalties = np.where(allowed, self.penalty * counts, np.inf)
        at_noise_level = int((misfits + penalties).argmin())
        if self.known_noise:
            return at_noise_level
        variances = np.maximum((misfits + self.model.offset) / n, _LEAST_VARIANCE)
        chosen = int((n * np.log(variances) + penalties).argmin())
        # An estimated variance can absorb frequent changes. The sign of it is a variance well above the
        # noise level, when another solution leaves just that level.
        absorbed = variances[chosen] > _UNEXPLAINED and variances[at_noise_level] < _EXPLAINED
        return at_noise_level if absorbed else chosen

    def prune(self, candidates: np.ndarray, refine: bool = False) -> np.ndarray:
        """Drop the weakest candidate again and again, and keep the best set on the way.

        With `refine`, each candidate is first placed afresh between its neighbours, any change over the
        threshold within a segment joins them, two that straddle one change are fused, and all of it repeats.
        """
        if not refine:
            return self._eliminate(candidates)
        kept = np.unique(candidates)
        for _ in range(_MOST_ROUNDS):
            before, placed = kept, relocate_freely(kept, self.model.n, self._best_splits)
            kept = self._fuse(self._eliminate(self._complete(placed)))
            if np.array_equal(kept, before):
                break
        return kept

    def better(self, *solutions: np.ndarray) -> np.ndarray:
        """The best of some unrelated segmentations."""
        misfits = np.array([self._misfits(each)[-1] for each in solutions])
        return solutions[self.best(misfits, np.array([len(each) for each in solutions]))]

    def _misfits(self, ranked: np.ndarray) -> np.ndarray:
        bounds = segment_bounds(np.sort(ranked), self.model.n)
        return path_misfits(self.model.cost, bounds, np.searchsorted(bounds, ranked))

    def leading(self, ranked: np.ndarray) -> np.ndarray:
        """The best of the sets that start at the top of a ranking of candidates."""
        misfits = self._misfits(ranked)
        return np.sort(ranked[: self.best(misfits, np.arange(len(misfits)))])

    def _eliminate(self, candidates: np.ndarray) -> np.ndarray:
        bounds = segment_bounds(np.unique(candidates), self.model.n)
        return self.leading(bounds[elimination_order(self.model.cost, bounds)[::-1]])

    def _complete(self, changepoints: np.ndarray) -> np.ndarray:
        model = self.model
        bounds = segment_bounds(changepoints, model.n)
        splits, gains = scan_intervals(model.cost, bounds[:-1], bounds[1:], model.min_size)
        return np.append(changepoints, splits[gains > self.threshold])

    def _fuse(self, changepoints: np.ndarray) -> np.ndarray:
        """Put one change in the place of two neighbours, where that loses less than a change's penalty."""
        model = self.model
        if self.penalty is None or len(changepoints) < 2:
            return changepoints
        bounds = segment_bounds(changepoints, model.n)
        singles = self._best_splits(bounds[:-3], bounds[3:])
        places = np.union1d(bounds, singles)
        own, single = np.searchsorted(places, changepoints), np.searchsorted(places, singles)
        try_and_undo = np.column_stack((-own[:-1], -own[1:], single, -single, own[:-1], own[1:]))
        misfits = path_misfits(model.cost, places, np.append(own, try_and_undo))[len(own) :]
        pairs = np.flatnonzero(misfits[3::6] - misfits[0] < self.penalty)
        pairs = pairs[np.diff(pairs, prepend=-3) > 2]  # those that share no segment
        if not len(pairs):
            return changepoints
        fused = changepoints.copy()
        fused[pairs] = singles[pairs]
        return self.better(changepoints, np.delete(fused, pairs + 1))

    def _best_splits(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return scan_intervals(self.model.cost, starts, ends, self.model.min_size)[0]


def choose_selection(
    data: Sample,
    model: CostModel,
    *,
    sigma: Sigma | None,
    penalty: Penalty | None,
    threshold: float | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    default: str = "sSIC",
    candidate_threshold: float | None = None,
) -> Selection:
    """The rule that these options ask for. `candidate_threshold` replaces `_low_threshold`."""
    beta, known_noise = None, sigma is not None or "sigma" not in model.settings
    if not known_noise and is_mostly_tied(data.x):
        # Ties would drive a fitted variance towards zero, and the few points that stick out are not Gaussian.
        known_noise, default = True, "MBIC"
    if threshold is not None:
        at_most_one(threshold=threshold, penalty=penalty, n_changes=n_changes)
        threshold = checks.number("threshold", threshold, 1e-2, 1e100)
        cutoff, settings = threshold**2, {"threshold": threshold} | model.settings
    else:
        chosen = choose_penalty(
            penalty, n_changes, max_changes, default_penalty(default, model.n, model.n_parameters)
        )
        value = penalty_value(chosen, model.n, model.n_parameters)
        cutoff = candidate_threshold or _low_threshold(model.n)
        settings = penalty_settings(chosen, value) | model.settings
        beta = value if n_changes is None else None
        if penalty is not None:  # a light penalty lets in weak candidates, but never rounding error
            cutoff = max(min(cutoff, value), _LEAST_THRESHOLD)
    return Selection(model, cutoff, beta, n_changes, max_changes, known_noise, settings)
