"""Bootstrap replicates of a series that keep each segment's own noise, and its autocorrelation."""

import math
from dataclasses import dataclass

import numpy as np

from cptkit.models.arma import Arma
from cptkit.models.noise import autocorrelation, estimate_noise, innovations
from cptkit.models.signal import centred, segment_bounds

# Dependence that is itself what changes may lie at any lag, so blocks are this long at least.
_DEPENDENT_BLOCK = 10


@dataclass(frozen=True)
class Resampler:
    """Draws circular blocks of innovations from within each segment, and adds them to a signal.

    With no `memory` and a flat signal it only rearranges the values, so counts stay counts.
    """

    values: np.ndarray
    signal: np.ndarray
    bounds: np.ndarray
    memory: Arma
    shocks: np.ndarray
    block: int
    roots: np.ndarray | None = None
    """Those of the rows' precisions, by which the residuals in `values` were multiplied."""

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        even = self._draw_even(rng)
        return even if self.roots is None else self.signal + (even - self.signal) / self.roots

    def _draw_even(self, rng: np.random.Generator) -> np.ndarray:
        lengths = np.diff(self.bounds)
        first, length = np.repeat(self.bounds[:-1], lengths), np.repeat(lengths, lengths)
        # A block as long as its segment would only rotate it.
        step = (np.arange(len(first)) - first) % np.clip(length // 3, 1, self.block)
        opens = step == 0
        rows = first + (rng.integers(length[opens])[opens.cumsum() - 1] + step) % length
        if self.memory == Arma():
            return self.values[rows] + (self.signal - self.signal[rows])
        return self.signal + self.memory.colour(self.shocks[rows, 0])[:, None]


def within_segments(
    values: np.ndarray,
    signal: np.ndarray,
    changepoints: np.ndarray,
    *,
    additive: bool,
    dependent: bool = False,
    found: tuple[Arma, ...] = (),
) -> Resampler:
    """A resampler for (n, 1) values about their signal.

    Parameters
    ----------
    additive : whether the noise is added to the signal, so that it can be filtered. Otherwise blocks alone
        keep its autocorrelation
    dependent : whether the changes are in the dependence itself
    found : the memory that is already known of the noise, if any
    """
    n, bounds = len(values), segment_bounds(changepoints, len(values))
    unit, clear = np.ptp(values) or 1.0, 2 / math.sqrt(n)
    residuals = (values - signal) / unit
    memory = estimate_noise(residuals, len(bounds) - 1, found).memory[0] if additive else Arma()
    if not (memory.ar2 or memory.ma or memory.ar1 > clear):
        memory = Arma()

    shocks = centred(innovations(residuals, (memory,), bounds), bounds)
    left = min(max(autocorrelation(each, 0) for each in (shocks, centred(np.abs(shocks), bounds))), 0.99)
    # The best block for an AR(1) process (Carlstein 1986).
    block = math.ceil((2 * left / (1 - left * left)) ** (2 / 3) * (1.5 * n) ** (1 / 3)) if left > clear else 1
    block = max(block, _DEPENDENT_BLOCK if dependent else 1)
    return Resampler(values, signal, bounds, memory, shocks * unit, block)
