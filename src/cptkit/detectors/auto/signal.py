"""The signal that a column's changes imply, and the noise that it leaves."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cptkit.detectors.auto.changes import Changes
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import CLIP, EVIDENCE
from cptkit.models.robust import is_tied, median, protrusions
from cptkit.models.signal import centred, fit_signal, line_through, segment_bounds

_CURVE_DEGREE = 5
# Quantiles of the size of a Gaussian move, over its median.
_GAUSSIAN_QUANTILE = {0.8: 1.9, 0.97: 3.2}


class Signal(NamedTuple):
    """The fitted values, and the noise about them. `form` is "levels", one "slope", "lines" or a "curve"."""

    values: np.ndarray
    form: str
    noise: Arma


def fit_level(x: np.ndarray, times: np.ndarray, changes: Changes, only: str | None = None) -> Signal:
    """The simplest form that the changes' kinds allow and that fits, by the Schwarz criterion."""
    n, bounds = len(x), segment_bounds(changes.places, len(x))
    turning = np.isin(changes.kinds, ("slope", "trend")).any()
    unit, fits = np.abs(x - x[0]).max() or 1.0, []
    z = (x - x[0]) / unit
    if turning:
        forms = {"lines": (_lines(z, times, changes), 0)}
    else:
        t, rest = centred(np.stack((times, z), axis=1), bounds).T
        slope = np.einsum("i,i", t, rest) / (np.einsum("i,i", t, t) or 1.0)
        forms = {"levels": (z - rest, 0), "slope": (z - rest + slope * t, 1)}
    forms = {only: forms[only]} if only in forms else forms
    scale = min((z - each).std() for each, _ in forms.values()) + 1e-12
    penalty = (math.log(n) + 3) * n / max(n - len(bounds) - 3, 0.01)  # a few points lie on a line by chance
    for form, (values, count) in forms.items():
        noise, criterion = fit_arma((z - values) / scale, bounds)
        fits.append((criterion + count * penalty, form, values, noise))
    least, form, values, noise = min(fits, key=lambda each: each[0])
    smooth = noise.autocorrelation**2 * n > EVIDENCE and n > 4 * _CURVE_DEGREE
    if smooth and not (len(changes.places) or only):
        curve = curve_through(z, times)
        about, criterion = fit_arma((z - curve) / scale, bounds)
        if criterion + _CURVE_DEGREE * penalty < least:
            form, values, noise = "curve", curve, about
    noise = noise._replace(variance=noise.variance * (scale * unit) ** 2)
    if noise.wanders and len(changes.places) and scale > 1e-9:
        values = _with_local_jumps(z, times, changes, Signal(values, form, noise))
    return Signal(x[0] + unit * values, form, noise)


def noise_of(residuals: np.ndarray, places: np.ndarray) -> Arma:
    """The noise behind the residuals of a signal with changes at these places."""
    scale = residuals.std() or 1.0
    noise = fit_arma(residuals / scale, segment_bounds(places, len(residuals)))[0]
    return noise._replace(variance=noise.variance * scale**2)


def curve_through(x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The least-squares polynomial, by the three-term recurrence of orthogonal ones (Forsythe 1957)."""
    t, fitted = (times - times.mean()) / np.ptp(times), np.zeros(len(x))
    earlier, latest = np.zeros(len(x)), np.full(len(x), len(x) ** -0.5)
    for _ in range(_CURVE_DEGREE + 1):
        fitted += latest * np.einsum("i,i", latest, x)
        following = t * latest
        following -= sum(each * np.einsum("i,i", each, following) for each in (latest, earlier))
        earlier, latest = latest, following / np.sqrt(np.einsum("i,i", following, following))
    return fitted


def _lines(x: np.ndarray, times: np.ndarray, changes: Changes) -> np.ndarray:
    """Straight pieces, which join at the bends."""
    bends = changes.kinds == "slope"
    if not bends.any():
        return fit_signal(x[:, None], times, changes.places, "lines")[:, 0]
    bounds, knots, out = segment_bounds(changes.places[~bends], len(x)), changes.places[bends], x.copy()
    for start, end in pairwise(bounds):
        if end - start > 1:
            inside = knots[knots.searchsorted(start) : knots.searchsorted(end)] - start
            out[start:end] = fit_signal(x[start:end, None], times[start:end], inside, "broken line")[:, 0]
    return out


def _with_local_jumps(x: np.ndarray, times: np.ndarray, changes: Changes, plain: Signal) -> np.ndarray:
    """In a series that wanders, the means of two segments say little of the jump between them.

    But if they mostly differ by far more than it wanders, its changes take several rows, and the means stay.
    """
    bounds, jumps, (values, form, noise) = segment_bounds(changes.places, len(x)), np.zeros(len(x)), plain
    gradual = 0.0
    for j in np.flatnonzero(changes.kinds != "slope"):
        start, place, end = bounds[j : j + 3]
        t, step = times[start:end] - times[place], np.arange(start, end) >= place
        slopes = [t / np.ptp(t), t * step / np.ptp(t)][: ("levels", "slope", "lines").index(form)]
        *design, y = noise.whiten(np.array([step, np.ones(end - start), *slopes, x[start:end] - x[place]]))
        local, whole = np.linalg.lstsq(np.transpose(design), y)[0][0], values[place] - values[place - 1]
        wandering = 2 * 1.48 * median(np.abs(x[start:end] - values[start:end]))  # of both sides together
        jumps[place] = local
        gradual += whole**2 * (1 if abs(whole - local) > max(abs(local), CLIP * wandering) else -1)
    if gradual > 0:
        return values
    steps = jumps.cumsum()
    rest = (x - steps)[:, None]
    if form == "lines":
        return steps + fit_signal(rest, times, changes.places, "broken line")[:, 0]
    return steps + (rest.mean() if form == "levels" else line_through(rest[:, 0], times))


def without_outliers(x: np.ndarray, aside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """x with its outliers replaced by a neighbour, and which they are.

    They are the excursions set `aside`, and the lone spikes that no Gaussian series so long would hold.
    """
    if aside.any():
        cleaned, spikes = without_outliers(x[~aside], aside[~aside])
        latest = np.maximum(np.cumsum(~aside) - 1, 0)
        return cleaned[latest], aside | spikes[latest]
    heights, usual = protrusions(x)
    sizes = np.abs(heights) / (1 + math.sqrt(2 * math.log(len(x))))
    if np.count_nonzero(spikes := sizes > usual) > 2:
        # A second mode, or rain among dry days, is what the noise does, and shows in its larger moves.
        share = 0.97 if is_tied(x) else 0.8
        spikes &= sizes > np.quantile(np.abs(np.diff(x)), share) / _GAUSSIAN_QUANTILE[share]
    return x - heights * spikes, spikes
