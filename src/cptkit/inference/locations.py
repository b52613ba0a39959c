"""Confidence intervals for the places of changes.

With a flat prior on its place, a change's likelihood is a posterior. Moving the change only shifts that
posterior, so an interval that holds 95% of it also covers the truth in 95% of series (Cobb 1978). Unlike
an interval of fixed shape, it is short when the data near the change are clear.
"""

import functools

import numpy as np

from cptkit.inference.evidence import Evidence
from cptkit.inference.fitted import Fitted
from cptkit.inference.profiles import Profile
from cptkit.models.noise import Noise
from cptkit.models.signal import segment_bounds

# A change that was only just found looks larger than it is. Its evidence is scaled by gain / (gain + this),
# which `python -m benchmarks.coverage` checks.
_SELECTION = 3.0
_NEGLIGIBLE = 1e-16
# With a gain above this, a jump is not mistaken for a bend.
_UNMISTAKABLE = 200.0
_JUMPS = ("mean", "meanvar", "trend")


def location_intervals(evidence: Evidence, level: float) -> np.ndarray:
    """(changes, 2) inclusive bounds, each pair around its changepoint."""
    changepoints = evidence.fitted.changepoints
    intervals = np.column_stack((changepoints, changepoints))
    windows = evidence.windows().tolist()
    for change in evidence.significant.tolist():
        start, end = windows[change]
        intervals[change] = _of_significant(evidence, change, start, end, level)
    if len(evidence.significant) < len(changepoints):
        _fill_doubtful(evidence, intervals, level)
    return intervals


def _of_significant(evidence: Evidence, change: int, start: int, end: int, level: float) -> tuple[int, int]:
    fitted, noise = evidence.fitted, evidence.noise
    kind, place = fitted.kinds[change], int(fitted.changepoints[change])
    profile = evidence.profile(kind, start, place, end)
    jumps = kind in _JUMPS
    own_reach = _own_reach(fitted, change, start, end)
    local = own_reach > 0 or evidence.is_local(kind, start, place, end)
    if jumps and noise is not None and (reach := max(noise.reach or 0, own_reach)):
        profile = _own_peak(profile, place - start - 1, reach, 0.5 if local else 0.25)
    # Autocorrelated noise that helps a difference of means to be found also looks less persistent than it is,
    # above all to a method that allows for it. The powers come from simulation.
    rho = 0.0 if noise is None or local else min(max(noise.rho, 0.0), 0.6)
    selection = _SELECTION / (1 - rho) ** (2.2 if fitted.model.chosen else 1.2)
    lower, upper = _interval(profile, start, level, place, selection)

    # A drift that the method did not see may be no more than what a step leaves of a bend.
    weak = profile.gains.max() <= _UNMISTAKABLE and end - start > 3
    has_bend = fitted.weights is None or fitted.model.sloped  # with weights, a bend is weighed as a break
    if fitted.model.chosen and jumps and weak and has_bend and not own_reach:
        # Beside a flat step a bend has a parameter more, and so must come closer, unless memory blurs both.
        bend, margin = evidence.profile("slope", start, place, end), 6.0 * max(fitted.model.sloped, rho)
        if bend.misfit - bend.gains.max() < profile.misfit - profile.gains.max() + margin:
            first, last = _interval(bend, start, level)
            return min(lower, first), max(upper, last)
    return lower, upper


def _fill_doubtful(evidence: Evidence, intervals: np.ndarray, level: float) -> None:
    """A doubtful change has a place between its own neighbours.

    But it may also be a significant change's double, or else the best sign of a change that lies anywhere
    between the significant ones.
    """
    fitted, significant, windows = evidence.fitted, evidence.significant, evidence.windows().tolist()
    changepoints, unclipped = fitted.changepoints, evidence.on(evidence.values)
    bounds = segment_bounds(changepoints, len(fitted.values)).tolist()
    edges = np.setdiff1d(fitted.spikes(), evidence.outdone)  # where the level also moves, it is no mere spike
    spikes = {*edges.tolist(), *(edges + 1).tolist()}

    @functools.cache
    def anywhere(kind: str, start: int, end: int) -> tuple[int, int]:
        split = int(changepoints[np.searchsorted(changepoints, start, "right")])
        return _interval(evidence.profile(kind, start, split, end), start, level)

    for change in np.setdiff1d(np.arange(len(changepoints)), significant).tolist():
        kind, (before, split, after) = fitted.kinds[change], bounds[change : change + 3]
        profile = unclipped.profile(kind, before, split, after)
        if reach := _own_reach(fitted, change, before, after):
            own_entry = split - before - 1
            near = _within(profile, own_entry - reach, own_entry + reach)
            intervals[change] = _interval(near, before, level, split)
            continue
        own = _interval(profile, before, level, split)
        place = np.searchsorted(significant, change)
        nearby = intervals[significant[max(place - 1, 0) : place + 1]].tolist()
        wider = next((each for each in nearby if each[0] <= split <= each[1]), None)
        if wider is None:
            wider = own if change in spikes else anywhere(kind, *windows[change])
        intervals[change] = min(own[0], wider[0]), max(own[1], wider[1])


def _own_reach(fitted: Fitted, change: int, start: int, end: int) -> int:
    """If the method itself allowed for a drift, it saw a jump within this many rows. Otherwise 0."""
    if not fitted.found or fitted.kinds[change] not in _JUMPS:
        return 0
    noise, split = Noise.of(fitted.found), int(fitted.changepoints[change]) - start
    return (noise.reach or 0) * noise.is_local(split, end - start, fitted.model.sloped)


def _own_peak(profile: Profile, own: int, reach: int, share: float) -> Profile:
    """Beyond `reach` places in a row with under this share of its own height, a peak is another event."""
    height = profile.gains[max(own - reach, 0) : own + reach + 1].max()
    high = np.union1d(np.flatnonzero(profile.gains >= share * height), [own])
    peaks = np.split(high, np.flatnonzero(np.diff(high) > reach) + 1)
    peak = next(each for each in peaks if each[-1] >= own)
    return _within(profile, peak[0] - reach, peak[-1] + reach)


def _within(profile: Profile, first: int, last: int) -> Profile:
    entries = np.arange(len(profile.gains))
    return profile._replace(gains=np.where((first <= entries) & (entries <= last), profile.gains, -np.inf))


def _interval(
    profile: Profile, start: int, level: float, including: int | None = None, selection: float = _SELECTION
) -> tuple[int, int]:
    """Take in the likeliest places, one by one, until the span that they cover holds `level`."""
    best = float(profile.gains.max())
    # Each fitted parameter gains 1 by chance, which is no evidence.
    trust = max(best - profile.n_parameters, 0.0) / (abs(best) + selection)
    weights = np.exp(max(trust, _NEGLIGIBLE) / 2 * (profile.gains - best))
    likely = np.flatnonzero(weights > _NEGLIGIBLE)
    order = likely[np.argsort(-profile.gains[likely], kind="stable")]
    if including is not None:
        order = np.concatenate(([including - start - 1], order))
    lowers, uppers = np.minimum.accumulate(order), np.maximum.accumulate(order)
    total = weights.cumsum()
    held = total[uppers] - total[lowers] + weights[lowers]
    enough = min(int(np.searchsorted(held, level * total[-1])), len(order) - 1)
    return start + 1 + int(lowers[enough]), start + 1 + int(uppers[enough])
