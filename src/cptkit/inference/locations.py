"""Confidence intervals for the places of changes.

With a flat prior on its place, a change's likelihood is a posterior. Moving the change only shifts that
posterior, so an interval that holds 95% of it also covers the truth in 95% of series (Cobb 1978). Unlike
an interval of fixed shape, it is short when the data near the change are clear.
"""

import functools

import numpy as np

from cptkit.inference.evidence import Evidence
from cptkit.inference.profiles import Profile
from cptkit.models.noise import Noise
from cptkit.models.signal import segment_bounds

# A change that was only just found looks larger than it is. Its evidence is scaled by gain / (gain + this),
# which `python -m benchmarks.coverage` checks.
_SELECTION = 3.0
_NEGLIGIBLE = 1e-16
# With a gain above this, a jump is not mistaken for a bend.
_UNMISTAKABLE = 200.0


def location_intervals(evidence: Evidence, level: float) -> np.ndarray:
    """(changes, 2) inclusive bounds, each pair around its changepoint."""
    fitted = evidence.fitted
    changepoints = fitted.changepoints
    intervals = np.column_stack((changepoints, changepoints))
    if not len(changepoints):
        return intervals
    windows = evidence.windows().tolist()
    # Autocorrelated noise that helps a change to be found also looks less persistent than it is, above all
    # to a method that allows for it. The powers come from simulation.
    rho = 0.0 if evidence.noise is None else min(max(evidence.noise.rho, 0.0), 0.6)
    selection = _SELECTION / (1 - rho) ** (2.2 if fitted.model.chosen else 1.2)
    for change in evidence.significant.tolist():
        (start, end), place = windows[change], int(changepoints[change])
        profile = evidence.profile(fitted.kinds[change], start, place, end)
        reach = evidence.reach(fitted.kinds[change], start, place, end)
        intervals[change] = _interval(_near(profile, place - start, reach), start, level, place, selection)
        if fitted.model.chosen and reach is None:
            _allow_for_bend(evidence, change, profile, windows[change], level, intervals[change])

    bounds = segment_bounds(changepoints, len(fitted.values)).tolist()
    unclipped = evidence.on(evidence.values)
    spikes = {*fitted.spikes().tolist(), *(fitted.spikes() + 1).tolist()}

    @functools.cache
    def anywhere(kind: str, start: int, end: int) -> tuple[int, int]:
        split = int(changepoints[np.searchsorted(changepoints, start, "right")])
        return _interval(evidence.profile(kind, start, split, end), start, level)

    # A doubtful change has a place between its own neighbours. But it may also be a significant change's
    # double, or else the best sign of a change that lies anywhere between the significant ones.
    for change in np.setdiff1d(np.arange(len(changepoints)), evidence.significant).tolist():
        kind, (before, split, after) = fitted.kinds[change], bounds[change : change + 3]
        profile = unclipped.profile(kind, before, split, after)
        reach = evidence.reach(kind, before, split, after)
        # A method that itself allowed for the drift saw something at this very place.
        if reach and fitted.found and Noise.of(fitted.found).reach(split - before, after - before):
            intervals[change] = _interval(_near(profile, split - before, reach), before, level, split)
            continue
        own = _interval(profile, before, level, split)
        place = np.searchsorted(evidence.significant, change)
        nearby = intervals[evidence.significant[max(place - 1, 0) : place + 1]].tolist()
        wider = next((each for each in nearby if each[0] <= split <= each[1]), None)
        if wider is None:
            wider = own if change in spikes else anywhere(kind, *windows[change])
        intervals[change] = min(own[0], wider[0]), max(own[1], wider[1])
    return intervals


def _near(profile: Profile, split: int, reach: int | None) -> Profile:
    """A peak that shares no rows with a change is another event, and no place for this one."""
    if reach is None:
        return profile
    far = np.abs(np.arange(1, len(profile.gains) + 1) - split) > reach
    return profile._replace(gains=np.where(far, -np.inf, profile.gains))


def _allow_for_bend(
    evidence: Evidence, change: int, profile: Profile, window: list[int], level: float, interval: np.ndarray
) -> None:
    """Widen a weak jump's interval to take in that of a bend, if a bend fits about as well."""
    fitted, (start, end) = evidence.fitted, window
    jumps = fitted.kinds[change] in ("mean", "trend")
    if not jumps or profile.gains.max() > _UNMISTAKABLE or end - start < 4:
        return
    bend = evidence.profile("slope", start, int(fitted.changepoints[change]), end)
    # Beside a flat step, a bend has a parameter more, and so must come closer.
    if bend.misfit - bend.gains.max() < profile.misfit - profile.gains.max() + 6.0 * fitted.model.sloped:
        lower, upper = _interval(bend, start, level)
        interval[:] = min(interval[0], lower), max(interval[1], upper)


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
