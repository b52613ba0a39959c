"""Choosing the seasons, and the covariates' effects, that leave a channel with the briefest description."""

from functools import partial

import numpy as np

from cptkit.detectors.auto.channels import Channel
from cptkit.detectors.auto.decomposition import (
    Decomposition,
    change_penalty,
    decomposed,
    description_length,
    effects_of,
)
from cptkit.detectors.auto.signal import fit_level
from cptkit.models.constants import (
    EVIDENCE,
    LEAST_CYCLES,
    MOST_FOUND_SEASONS,
    PRECISION,
    SEASONAL_PENALTY,
    SHORTEST_REGIME,
    VISIBLE,
    WINDOW,
)
from cptkit.models.seasons.cycles import Cycle
from cptkit.models.seasons.fitting import confirmed, discovered, fit_seasons, sharpened
from cptkit.models.signal import line_through


def decompose(channel: Channel) -> Decomposition:
    """The channel's changes in level and slope, with the seasons and effects that go best with them."""
    if channel.covariates is None:
        return _with_seasons(channel, np.empty(0))
    # A change that the covariates lack misleads a regression on levels, and their own noise one on moves.
    both = np.column_stack((channel.covariates, channel.x))
    starts = (_regression(each) for each in (both - both.mean(axis=0), np.diff(both, axis=0)))
    fit = min((_with_seasons(channel, each) for each in starts), key=description_length)
    both[:, -1] -= fit.seasons.values
    left = [each - fit_level(each, channel.times, fit.changes, fit.signal.form).values for each in both.T]
    return _with_seasons(channel, _regression(fit.signal.noise.whiten(np.array(left)).T[~fit.outliers]))


def _with_seasons(channel: Channel, coefficients: np.ndarray) -> Decomposition:
    """The calendar's seasons come first. Any other must describe the channel more briefly than changes do."""
    x, grid = channel.x - effects_of(channel, coefficients), channel.grid
    line = line_through(x, channel.times)
    cycles = confirmed(x - line, grid) if channel.periods is None else channel.periods
    fit = _settled(channel, coefficients, cycles, line)
    if channel.periods is not None:
        return fit
    # Large changes can hide a season.
    if len(fit.changes.places) and (hidden := confirmed(fit.residuals, grid, cycles)):
        fit = _settled(channel, coefficients, cycles + hidden, fit.signal.values)
    for _ in range(MOST_FOUND_SEASONS):
        if (better := _with_another_season(fit)) is None:
            break
        fit = better
    return fit


def _with_another_season(fit: Decomposition) -> Decomposition | None:
    """The season is sought about a line, in case the changes are its pieces, and then about the changes."""
    channel, cycles, left = fit.channel, fit.seasons.cycles, fit.adjusted
    for guess in [line_through(left, channel.times)] + [fit.signal.values] * bool(len(fit.changes.places)):
        if not (profile := discovered(left - guess, channel.grid, cycles, partial(_is_run_of_changes, fit))):
            continue
        trial = _settled(channel, fit.coefficients, (*cycles, profile.cycle), guess)
        floor = 2 * PRECISION * trial.seasons.values.std()
        if description_length(trial, floor) < description_length(fit, floor):
            return trial
    return None


def _settled(
    channel: Channel, coefficients: np.ndarray, cycles: tuple[Cycle, ...], signal: np.ndarray
) -> Decomposition:
    """Seasons given a guess at the signal, changes given those, and both again if the seasons then move."""
    x, cycles = (
        channel.x - effects_of(channel, coefficients),
        tuple(sorted(cycles, key=lambda each: each.period)),
    )
    first = decomposed(channel, fit_seasons(x, signal, cycles), coefficients)
    if not cycles:
        return first
    again = fit_seasons(x, _without_echoes(first), cycles)
    moved = np.mean((again.values - first.seasons.values) ** 2) > VISIBLE**2 * first.signal.noise.variance
    return decomposed(channel, again, coefficients) if moved else first


def _without_echoes(fit: Decomposition) -> np.ndarray:
    """The signal, fitted together with the longest season and not after it.

    A season of few cycles takes up part of a change, and then shows the reverse of it in its other cycles.
    So the changes are chosen again, by forward selection, on what differs between the cycles.
    """
    cycle, times, changes = fit.seasons.cycles[-1], fit.channel.times, fit.changes
    if not 0 < len(changes.places) < EVIDENCE or np.ptp(cycle.turns) > EVIDENCE:
        return fit.signal.values
    since = (times - times[changes.places - 1, None]) / np.ptp(times)
    steps, ramps = since[changes.kinds != "slope"] > 0, np.maximum(since[changes.kinds != "mean"], 0)
    terms = np.vstack((times / np.ptp(times), steps, ramps))
    table = np.vstack((terms, np.where(fit.outliers, fit.signal.values, fit.adjusted)))
    phases = np.rint(cycle.turns % 1 * cycle.bins).astype(np.int64) % cycle.bins
    counts = np.maximum(np.bincount(phases), 1)
    table = fit.signal.noise.whiten(
        np.array([row - (np.bincount(phases, row) / counts)[phases] for row in table])
    )
    products, chosen = np.einsum("at,bt->ab", table, table), []
    left, needed = products.copy(), change_penalty(len(times)) * fit.signal.noise.variance
    while (
        gains := left[-1, :-1] ** 2 / (left.diagonal() + 1e-9 * products.diagonal() + 1e-300)[:-1]
    ).max() > needed:
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best]) / left[best, best]
    sizes = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, -1])
    signal = np.einsum("a,at->t", sizes, terms[chosen])
    return signal - signal.mean() + fit.signal.values.mean()


def _regression(table: np.ndarray) -> np.ndarray:
    """The least-squares coefficients of the last column on the others."""
    units = np.abs(table[:, :-1]).max(axis=0)
    units[units == 0] = 1.0
    return np.linalg.lstsq(table[:, :-1] / units, table[:, -1], rcond=1e-9)[0] / units


def _is_run_of_changes(fit: Decomposition, period: float) -> bool:
    """Whether an undated series' steps are no season of this period, however briefly one would describe them.

    They must be long pieces of two levels in turn, or of a stair, or else repeat too few times to be regular.
    And they must fit as well as the season does, which steps through a wave do not.
    """
    places, signal, grid = fit.changes.places, fit.signal.values, fit.channel.grid
    if grid.dates is not None or not len(places):
        return False
    lengths, rises = np.diff(places, prepend=0, append=len(signal)), signal[places] > signal[places - 1]
    if max(np.mean(lengths < SHORTEST_REGIME - 1), np.mean(fit.changes.kinds == "slope")) > 1 / 3:
        return False
    turning, cycles = np.count_nonzero(rises[1:] != rises[:-1]) / max(len(places) - 1, 1), grid.span / period
    # On a slope, a stair of more than a few steps is a saw.
    stair = turning < 1 / 3 and (fit.signal.form == "levels" or len(places) <= 2 * LEAST_CYCLES)
    in_turn = round(len(lengths) / cycles) in (1, 2) and (turning > 2 / 3 or stair or len(places) < 3)
    return (in_turn or cycles < LEAST_CYCLES + 0.5) and _steps_fit_as_well(fit, period)


def _steps_fit_as_well(fit: Decomposition, period: float) -> bool:
    """Whether the steps, or two levels in turn, fit the first few cycles as well as their season does."""
    rows, noise = slice(max(WINDOW, int(2 * LEAST_CYCLES * period))), fit.signal.noise
    x, times = np.where(fit.outliers, fit.signal.values, fit.adjusted)[rows], fit.channel.times[rows]
    season = sharpened(x - line_through(x, times), fit.channel.grid.at(rows), period)
    left, high = x - line_through(x - season.values, times), 1 * (season.values > 0)
    levels = np.bincount(high, left) / np.maximum(np.bincount(high), 1)
    rivals = np.array([left - season.values, x - fit.signal.values[rows], left - levels[high]])
    by_season, *by_steps = np.sum(noise.whiten(rivals) ** 2, axis=1) / noise.variance
    # The steps' places were chosen too. Steps through a wave take over two a cycle, and those pay in full.
    count, cycles = int(fit.changes.places.searchsorted(len(x))), np.ptp(season.cycle.turns)
    few = min(count, 2 * LEAST_CYCLES)
    by_steps[0] += SEASONAL_PENALTY / 2 * few + change_penalty(len(x)) * max(count - 2 * cycles, 0)
    spared = season.n_parameters - few
    return bool(min(by_steps) <= by_season + SEASONAL_PENALTY * spared)
