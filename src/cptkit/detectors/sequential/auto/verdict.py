"""What lies behind a chart that has passed its limit: where the change began, its size, whether it lasts."""

from typing import NamedTuple

import numpy as np

from cptkit.detectors.sequential.auto.constants import REACH
from cptkit.detectors.sequential.auto.regimes import in_first_mode, level_of
from cptkit.detectors.sequential.auto.steps import deviation
from cptkit.models.modes import Modes

# Readings that favour the old state by this log-likelihood ratio have gone back to it.
_RETURNED = 3.0


def onset(residuals: np.ndarray, span: float) -> int:
    """The likeliest start of a shift that lasts to the end. The clipped residuals give a first guess."""
    reach = max(span, float(np.abs(residuals[-2:]).min()))  # two readings far out are no spike
    sums = (residuals.clip(-reach, reach) / reach)[::-1].cumsum()
    start = len(sums) - 1 - int((sums * sums / np.arange(1, len(sums) + 1)).argmax())
    evidence = _for_shift(residuals, float(np.median(residuals[start:])), span)
    return len(sums) - 1 - int(evidence[::-1].cumsum().argmax())


class Change(NamedTuple):
    """A change of `kind` "mean" or "var". `length` is how many readings it is known to have lasted."""

    kind: str
    size: float
    error: float
    length: int
    over: bool


def change_in(residuals: np.ndarray, head: int, span: float, modes: Modes, in_spread: bool) -> Change:
    """The change that these residuals start with. It was noticed within the first `head` of them."""
    sigma, first = span / REACH, level_of(residuals[:head], modes)
    inner = in_first_mode(residuals - first, modes)
    spread = float(deviation(inner[:head]))
    if in_spread and abs(first) < max(spread, sigma):
        sizes = np.abs(in_first_mode(residuals, modes)).clip(max=span) / sigma
        louder = sizes[:head].mean() > 0.8
        evidence = sizes - 1.25 if louder else 0.5 - sizes
        kind, size = "var", float(deviation(in_first_mode(residuals, modes) if louder else inner)) - sigma
    else:
        if modes.enter:
            evidence = (
                np.abs(in_first_mode(residuals, modes)).clip(max=span) - np.abs(inner).clip(max=span)
            ) / sigma
        else:
            evidence = _for_shift(residuals, first, span)
        level = level_of(residuals, modes) if modes.enter else float(np.median(residuals))
        reach = max(span, REACH * spread)
        kind, size = "mean", level + float(in_first_mode(residuals - level, modes).clip(-reach, reach).mean())
    path = evidence.cumsum()
    length = len(path) - int(path[::-1].argmax())
    error = max(sigma, spread) / np.sqrt(len(residuals))
    return Change(kind, size, float(error), length, bool(path.max() - path[-1] > _RETURNED))


def _for_shift(residuals: np.ndarray, size: float, span: float) -> np.ndarray:
    """Each residual's log-likelihood ratio for a shift of this size, but no more than for a clear one."""
    unit = max(span / REACH, abs(size) / (2 * REACH))
    shift = size / unit
    z = residuals.clip(min(size, 0) - span / 2, max(size, 0) + span / 2) / unit
    return shift * (z - shift / 2)
