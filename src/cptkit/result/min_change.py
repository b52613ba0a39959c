"""Leaving out the changes that are too small to matter, whatever method found them."""

import heapq
from dataclasses import replace
from itertools import compress

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding
from cptkit.models.signal import fit_signal, segment_bounds
from cptkit.result import tables
from cptkit.result.fit import Fit

_ROUNDING = 1 - 1e-9


def without_small_changes(fit: Fit, min_change: float | str) -> Finding:
    """The finding with its changes under `min_change` dropped, smallest first, and their segments merged."""
    least = checks.least_change("min_change", min_change)
    # Merging works from each segment's sums, so a method with its own signal may need another round.
    while len(fit.finding.changepoints):
        sizes = tables.own_sizes(fit)
        if (margins := _margins(sizes, tables.values_before(fit), least)).min() >= _ROUNDING:
            break
        fit = _merged(fit, *_survivors(fit, sizes, margins, least))
    return replace(
        _without_small_episodes(fit, least), settings=fit.finding.settings | {"min_change": min_change}
    )


def _margins(sizes: np.ndarray, before: np.ndarray, least: checks.LeastChange) -> np.ndarray:
    """Each size over the least allowed.

    Of several columns, their length counts, or the largest percentage.
    """
    sizes = np.abs(np.nan_to_num(sizes))
    with np.errstate(divide="ignore", invalid="ignore"):
        if least.share:
            return np.nan_to_num(sizes / least.at(before), posinf=np.inf).max(axis=-1)
        return np.nan_to_num(np.hypot.reduce(sizes, axis=-1) / least.size, nan=np.inf, posinf=np.inf)


class _Segments:
    """The level, slope and deviation of any run of a fit's segments, from sums over each."""

    def __init__(self, fit: Fit) -> None:
        sample, bounds = fit.series.sample, segment_bounds(fit.finding.changepoints, fit.series.sample.n)
        signal, self.sloped = fit.signal - fit.season, fit.assumed.sloped
        self.origin, self.times = signal[0], sample.times[np.minimum(bounds, sample.n - 1)] - sample.times[0]
        y, t = signal - self.origin, (sample.times - sample.times[0])[:, None]
        seen = np.ones(y.shape) if sample.missing is None else 1.0 * ~sample.missing
        seen = seen if sample.weights is None else seen * sample.weights[:, None] / sample.weights.min()
        squares = y * y + (sample.values - fit.signal) ** 2
        self.sums = np.stack(
            [np.add.reduceat(seen * each, bounds[:-1]) for each in (1, y, t, t * t, t * y, squares)], 1
        )

    def measure(self, segment: int, parameter: str, at: int) -> np.ndarray:
        """The parameter of one segment, at the start of another."""
        y, t, tt, ty, yy = self.sums[segment, 1:] / np.maximum(self.sums[segment, 0], 1)
        spread = tt - t * t
        slope = self.sloped * (ty - t * y) / np.where(spread > 1e-14 * tt, spread, np.inf)
        if parameter == "sd":
            return np.sqrt(np.maximum(yy - y * y - slope * slope * spread, 0.0))
        return slope if parameter == "slope" else self.origin + y + slope * (self.times[at] - t)


def _survivors(
    fit: Fit, sizes: np.ndarray, margins: np.ndarray, least: checks.LeastChange
) -> tuple[np.ndarray, np.ndarray]:
    """Which changes stay, and their sizes then.

    Change i opens segment i + 1, and a merged one keeps its first.
    """
    segments, parameters, count = _Segments(fit), tables.size_parameters(fit), len(margins)
    before, after = list(range(-1, count - 1)), list(range(1, count + 1))
    kept, sizes, waiting = (
        np.ones(count, bool),
        sizes.copy(),
        sorted(zip(margins.tolist(), range(count), strict=True)),
    )
    while waiting and waiting[0][0] < _ROUNDING:
        margin, i = heapq.heappop(waiting)
        if not kept[i] or margin != margins[i]:
            continue
        kept[i], left, right = False, before[i], after[i]
        segments.sums[left + 1] += segments.sums[i + 1]
        if left >= 0:
            after[left] = right
        if right < count:
            before[right] = left
        for j in (each for each in (left, right) if 0 <= each < count):
            old, new = (segments.measure(each + 1, parameters[j], j + 1) for each in (before[j], j))
            # A method's own measure of a change in its pattern owes nothing to these sums.
            if parameters[j] or "size" not in fit.finding.per_change:
                sizes[j], margins[j] = new - old, _margins(new - old, old, least)
                heapq.heappush(waiting, (margins[j], j))
    return kept, sizes


def _merged(fit: Fit, kept: np.ndarray, sizes: np.ndarray) -> Fit:
    """The fit with only some changes. A method's own signal and parameters stay where nothing merged."""
    finding, sample = fit.finding, fit.series.sample
    changepoints, opens = finding.changepoints[kept], np.append(True, kept)
    merged = ~np.logical_and.reduceat(np.append(kept, True), np.flatnonzero(opens))
    per_change = {
        name: list(compress(each, kept)) if isinstance(each, list) else np.asarray(each)[kept]
        for name, each in finding.per_change.items()
    }
    if "size" in per_change:
        lengths = sizes[kept, 0] if sizes.shape[1] == 1 else np.hypot.reduce(np.abs(sizes[kept]), axis=1)
        per_change["size"] = np.where(merged[1:] | merged[:-1], lengths, per_change["size"])
    fitted = finding.fitted
    if fitted is not None:
        signal, shape = fit.signal - fit.season, fit.assumed.shape
        rows = (merged | (shape == "broken line")).repeat(np.diff(segment_bounds(changepoints, sample.n)))
        refitted = fit_signal(signal, sample.times, changepoints, shape, sample.weights)
        signal = np.where(rows[:, None], refitted, signal)
        fitted = (signal + fit.season).reshape(fitted.shape)
    plain = replace(
        finding,
        changepoints=changepoints,
        fitted=fitted,
        intervals=None if finding.intervals is None else finding.intervals[kept],
        per_change=per_change,
        per_segment={},
    )
    usual = tables.segment_parameters(replace(fit, finding=plain)) if finding.per_segment else {}
    per_segment = {
        name: np.where(merged, usual[name][:, 0] if name in usual else np.nan, np.asarray(each)[opens])
        for name, each in finding.per_segment.items()
    }
    return replace(fit, finding=replace(plain, per_segment=per_segment))


def _without_small_episodes(fit: Fit, least: checks.LeastChange) -> Finding:
    finding = fit.finding
    if finding.episodes is None or not len(finding.episodes):
        return finding
    usual = (fit.signal - fit.season)[np.maximum(finding.episodes[:, 0] - 1, 0)]
    kept = _margins(tables.episode_sizes(fit), usual, least) >= _ROUNDING
    per_episode = {name: np.asarray(each)[kept] for name, each in finding.per_episode.items()}
    return replace(finding, episodes=finding.episodes[kept], per_episode=per_episode)
