"""The period that a series might have: the line that stands highest above its neighbours in the spectrum."""

import math

import numpy as np

from cptkit.models.constants import LEAST_CYCLES

_MOST_OVERTONE = 150
_PADDED_UP_TO = 50_000


def likeliest_period(x: np.ndarray, steps: np.ndarray) -> float | None:
    """The fundamental of the highest line, if noise would seldom give one so high. x has no trend."""
    slots = np.rint(steps - steps[0]).astype(np.int64)
    stride = max(int(np.gcd.reduce(slots[:100])), 1)
    stride = 1 if (slots % stride).any() else stride
    slots //= stride
    span = int(slots[-1]) + 1
    if len(x) < 12 or span > 8 * len(x):
        return None
    # Prewhitening keeps the power of slow wandering from leaking into other frequencies.
    lag = min(max(np.einsum("i,i", x[1:], x[:-1]) / (np.einsum("i,i", x, x) + 1e-300), 0.0), 0.99)
    size = 1 << math.ceil(math.log2(span * (3 if span <= _PADDED_UP_TO else 1)))
    spectrum = np.fft.rfft(np.bincount(slots[1:], x[1:] - lag * x[:-1]), size)
    power, per_cycle = spectrum.real**2 + spectrum.imag**2, size / span
    heights = power / _background(power, per_cycle)
    lowest = int((LEAST_CYCLES - 0.15) * per_cycle) + 1
    peak = lowest + int(heights[lowest:].argmax())
    if heights[peak] < math.log(span) + 2:
        return None
    while lowest < peak < len(power) - 1 and max(power[peak - 1], power[peak + 1]) > power[peak]:
        peak += 1 if power[peak + 1] > power[peak - 1] else -1
    below, top, above = np.log(power[[peak - 1, peak, min(peak + 1, size - peak - 1)]] + 1e-300)
    frequency = peak + float(np.clip((above - below) / max(2 * (2 * top - above - below), 1e-9), -0.5, 0.5))

    # The line is an overtone of that frequency whose multiples hold the most lines.
    orders = np.arange(1, max(min(int(frequency / lowest), _MOST_OVERTONE), 1) + 1)[:, None]
    multiples = np.arange(1, 2 * len(orders) + 1)
    places = np.rint(frequency * multiples / orders).astype(np.int64)
    counted = (multiples <= 2 * orders) & (places < len(power))
    scores = ((np.log1p(heights[places * counted]) - 2) * counted).sum(axis=1)
    return stride * max(size / frequency * (1 + int(scores.argmax())), 2.0)


def _background(power: np.ndarray, per_cycle: float) -> np.ndarray:
    """The spectrum's local median, over bands that widen with the frequency, as the mean of noise."""
    bands = max(int(3 * math.log(len(power) / per_cycle)) - 4, 2)
    centres = np.geomspace(4 * per_cycle, len(power) - 1, bands)
    reach = np.maximum(0.4 * centres, 12 * per_cycle)
    starts, ends = np.maximum(centres - reach, per_cycle), np.minimum(centres + reach, len(power) - 1)
    samples = power[(starts[:, None] + (ends - starts)[:, None] * np.linspace(0, 1, 201)).astype(np.int64)]
    samples.sort(axis=1)
    floor = 1e-20 * power.max() + 1e-300
    return np.interp(np.arange(len(power)), centres, samples[:, 100] / math.log(2)) + floor
