"""Levels and spreads that outliers do not move, and the outliers themselves."""

from collections.abc import Callable

import numpy as np

from cptkit.models.constants import CLIP, TIED
from cptkit.models.scaling import noise_scale
from cptkit.models.signal import segment_bounds

SKETCH = 32
# One point from each of equal strata, at golden-ratio offsets that cannot fall in with a period.
_STRATA = (np.arange(SKETCH) + (0.5 + np.arange(SKETCH) * 0.6180339887498949) % 1) / SKETCH
# The mean length of the shortest half of a Gaussian sketch, in deviations.
_SHORTEST_HALF = 1.2
_TWO_DEVIATIONS = 2.0 * 1.4826  # in median absolute residuals


def sketches(x: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A sorted sample of fixed size from each stretch, so that its quantiles cost the same at any length."""
    samples = x[starts[:, None] + (_STRATA * (ends - starts)[:, None]).astype(np.int64)]
    samples.sort(axis=1)
    return samples


def centres(samples: np.ndarray) -> np.ndarray:
    """The median of each sketch."""
    return (samples[:, SKETCH // 2 - 1] + samples[:, SKETCH // 2]) / 2


def spreads(samples: np.ndarray) -> np.ndarray:
    """Each sketch's deviation, from its shortest half (Rousseeuw and Leroy 1988), so within one mode."""
    return (samples[:, SKETCH // 2 :] - samples[:, : SKETCH // 2]).min(axis=1) / _SHORTEST_HALF


def median(x: np.ndarray) -> float:
    """The upper median."""
    return np.partition(x, len(x) // 2)[len(x) // 2]


def is_tied(x: np.ndarray) -> bool:
    """Whether so many neighbours are equal that the values must be counts, or coarsely rounded."""
    return bool(np.count_nonzero(x[1:] == x[:-1]) > TIED * len(x))


def protrusions(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each point lies outside the range of its two neighbours, and the usual move near it.

    A point beside a step or on a slope does not protrude, and a noisy stretch has its own usual size.
    """
    n = len(x)
    if n < 4:
        return np.zeros(n), np.ones(n)
    blocks = max(n // SKETCH, 1)
    edges = np.arange(blocks + 1) * (n - 1) // blocks
    usual = centres(sketches(np.abs(x[1:] - x[:-1]), edges[:-1], edges[1:]))
    if is_tied(x):
        usual = np.maximum(usual, CLIP / 2 * noise_scale(x))
    usual[1:], edges[-1] = np.maximum(usual[1:], usual[:-1]), n
    usual[:-1] = np.maximum(usual[1:], usual[:-1])
    beside = np.concatenate(([x[2]], x, [x[-3]]))
    low, high = np.minimum(beside[:-2], beside[2:]), np.maximum(beside[:-2], beside[2:])
    inside = np.minimum(np.maximum(x, low), high)
    return x - inside, usual.repeat(edges[1:] - edges[:-1])


def despiked(x: np.ndarray) -> np.ndarray:
    """The values with lone spikes drawn in to near their neighbours."""
    heights, usual = protrusions(x)
    reach = (CLIP - 0.5) * usual  # the nearer neighbour is itself about half a deviation out
    return x - (heights - np.minimum(np.maximum(heights, -reach), reach))


def clipped_to_signal(
    values: np.ndarray,
    signal: np.ndarray,
    changepoints: np.ndarray,
    refit: Callable[[np.ndarray], np.ndarray],
    roots: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """(n, columns) values clipped to near their segment's level or a neighbour's, and the signal refitted.

    Allowing the neighbours' levels keeps the clipping from favouring the fitted place of a change. `roots`
    are those of the rows' precisions.
    """
    lengths = np.diff(segment_bounds(changepoints, len(values)))
    for _ in range(20):  # a huge outlier drags the first signals with it
        jumps = np.pad(signal[changepoints] - signal[changepoints - 1], ((1, 1), (0, 0)))
        below = np.repeat(np.minimum(np.minimum(-jumps[:-1], jumps[1:]), 0), lengths, axis=0)
        above = np.repeat(np.maximum(np.maximum(-jumps[:-1], jumps[1:]), 0), lengths, axis=0)
        typical = np.median(np.abs(values - signal) * roots, axis=0) / roots
        # Where most values are tied, the rest are the noise and not its outliers.
        reach = np.where(np.mean(values[1:] == values[:-1], axis=0) < 0.4, _TWO_DEVIATIONS * typical, np.inf)
        clipped = np.clip(values, signal + below - reach, signal + above + reach)
        signal, last = refit(clipped), signal
        if (np.abs(signal - last) <= reach / 4).all():
            break
    return clipped, signal
