"""What series do when nothing changes. Each function draws its own parameters."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def pick(rng: Rng, **weights: float) -> str:
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def sign(rng: Rng, size: int | None = None) -> np.ndarray:
    return rng.choice([-1, 1], size)


def standard(x: np.ndarray) -> np.ndarray:
    return (x - x.mean()) / (x.std() or 1)


def piecewise(values: np.ndarray, places: np.ndarray, n: int) -> np.ndarray:
    return np.repeat(values, np.diff(places, prepend=0, append=n))


def shocks(rng: Rng, n: int, gaussian: float = 6) -> np.ndarray:
    """Independent values of about unit size. `gaussian` is that shape's weight, against the others' 2.6."""
    match pick(rng, gaussian=gaussian, t=1.5, gamma=0.5, lognormal=0.4, uniform=0.2):
        case "gaussian":
            return rng.normal(size=n)
        case "t":
            return rng.standard_t(log_uniform(rng, 2.2, 8), n) / 1.25
        case "gamma":
            shape = log_uniform(rng, 0.7, 5)
            return (rng.gamma(shape, size=n) - shape) / shape**0.5
        case "lognormal":
            sigma = rng.uniform(0.4, 1.1)
            return (rng.lognormal(0, sigma, n) - np.exp(sigma**2 / 2)) / sigma
    return rng.uniform(-1.7, 1.7, n)


def arma(
    rng: Rng, n: int, ar: Sequence[float] = (), ma: Sequence[float] | np.ndarray = (), gaussian: float = 9
) -> np.ndarray:
    return lfilter([1, *ma], [1, *np.negative(ar)], shocks(rng, n + 300, gaussian))[300:]


def power_law(rng: Rng, n: int, exponent: float) -> np.ndarray:
    frequencies = np.maximum(np.fft.rfftfreq(2 * n), 0.5 / n)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=2 * n)) / frequencies ** (exponent / 2))[:n]


def autoregression(rng: Rng, n: int) -> np.ndarray:
    kind = pick(rng, negative=12, mild=62, persistent=26)
    phi = {
        "negative": rng.uniform(-0.7, 0),
        "mild": rng.uniform(0.1, 0.8),
        "persistent": 1 - log_uniform(rng, 0.02, 0.2),
    }
    return arma(rng, n, [phi[kind]])


def moving_average(rng: Rng, n: int) -> np.ndarray:
    return arma(rng, n, ma=np.ones(rng.integers(1, 8)) if rng.random() < 0.5 else [rng.uniform(-0.7, 0.95)])


def ringing(rng: Rng, n: int) -> np.ndarray:
    radius, period = 1 - log_uniform(rng, 0.02, 0.3), log_uniform(rng, 4, np.clip(n / 4, 6, 120))
    swings = arma(rng, n, [2 * radius * np.cos(2 * np.pi / period), -(radius**2)])
    return standard(swings) + rng.choice([0, 0, 0.03, 0.3]) * rng.normal(size=n)


def hidden(rng: Rng, n: int) -> np.ndarray:
    """A persistent level, seen through noise."""
    phi = 1 - log_uniform(rng, 0.02, 0.25)
    return arma(rng, n, [phi]) * np.sqrt(1 - phi**2) * log_uniform(rng, 0.5, 2.5) + shocks(rng, n, 12)


def attention(rng: Rng, n: int) -> np.ndarray:
    """Page views and the like: leaps that die away, over a level that wanders a little."""
    leaps = rng.lognormal(size=n) * (rng.random(n) < rng.uniform(0.1, 1))
    fast = standard(lfilter([1], [1, -rng.uniform(0.3, 0.75)], leaps ** rng.uniform(0.5, 1)))
    slow = standard(arma(rng, n, [1 - log_uniform(rng, 0.01, 0.1)]))
    return fast + rng.uniform(0, 0.7) * slow + rng.uniform(0.1, 0.6) * rng.normal(size=n)


def walk(rng: Rng, n: int) -> np.ndarray:
    moves = arma(rng, n, [rng.choice([0, 0, 0, rng.uniform(-0.2, 0.4)])], gaussian=3)
    if rng.random() < 0.15:
        moves = moves * np.exp(standard(arma(rng, n, [0.97])) * rng.uniform(0.1, 0.4))
    return np.exp(standard(moves.cumsum()) * rng.uniform(0.1, 0.5)) if rng.random() < 0.2 else moves.cumsum()


def drift(rng: Rng, n: int) -> np.ndarray:
    """A random walk, seen through noise."""
    return rng.normal(size=n).cumsum() * log_uniform(rng, max(0.03, n**-0.5), 1.5) + shocks(rng, n)


def regimes(rng: Rng, n: int) -> np.ndarray:
    """Noise whose size and memory change, about one level."""
    places = np.sort(rng.integers(1, n, rng.integers(1, 4)))
    same = rng.uniform(0, 0.95) if rng.random() < 0.5 else None
    parts = [
        standard(arma(rng, n, [rng.choice([0, rng.uniform(0.3, 0.95)]) if same is None else same]))
        for _ in range(4)
    ]
    sizes = np.exp(rng.normal(size=4) * rng.choice([0 if same is None else 1, 0.5, 1.3]))
    which = places.searchsorted(np.arange(n), "right")
    return np.choose(which, parts) * sizes[which]


def _form(rng: Rng, kind: str, phase: np.ndarray) -> np.ndarray:
    match kind:
        case "sine":
            return np.sin(2 * np.pi * phase)
        case "smooth":
            orders = np.arange(1, rng.integers(3, 15))[:, None]
            sizes = rng.normal(size=orders.shape) / orders ** rng.uniform(0.3, 1.5, orders.shape)
            waves = np.sin(2 * np.pi * (orders * phase + rng.random(orders.shape)))
            return standard((sizes * waves).sum(axis=0))
        case "pulses":
            bumps = (
                rng.normal() * np.exp(-(((phase - rng.random()) / log_uniform(rng, 0.01, 0.15)) ** 2))
                for _ in range(3)
            )
            return standard(sum(each * (i == 0 or rng.random() < 0.5) for i, each in enumerate(bumps)))
        case "saw":
            return standard(np.exp(-phase * log_uniform(rng, 0.3, 8)))
        case "levels":
            return standard(1.0 * (phase < rng.uniform(0.2, 0.8)))
    stairs = rng.normal(size=9)[np.sort(rng.random(rng.integers(3, 8))).searchsorted(phase)]
    return standard(stairs + rng.normal() * np.sin(2 * np.pi * phase))


def pattern(rng: Rng, n: int, period: float) -> np.ndarray:
    """A repeating form, in cycles of uneven length and size. The form may change, but the level does not."""
    jitter = rng.choice([0, 0, 0.01, 0.03, 0.08])
    count, grid = int(1.5 * n / period) + 4, np.arange(256) / 256
    starts = np.append(0, np.cumsum(period * np.exp(jitter * rng.normal(size=count))))
    turns = np.interp(np.arange(n) + rng.uniform(0, period), starts, np.arange(count + 1))
    # A few teeth of a saw are steps on a slope, and long pieces of two levels are regimes.
    often = n > 7 * period
    kind = pick(rng, sine=2, smooth=4, pulses=2, saw=1.5 * often, levels=1.5 * (period < 18), stairs=often)
    form = _form(rng, kind, grid)
    x = np.interp(turns % 1, grid, form, period=1)
    for start in np.sort(rng.integers(0, n, rng.integers(1, 5) * (rng.random() < 0.5))):
        other = standard(form + log_uniform(rng, 0.2, 3) * _form(rng, kind, grid))
        x[start:] = np.interp(turns[start:] % 1, grid, other, period=1)
    x *= np.exp(rng.choice([0, 0.05, 0.15, 0.35]) * rng.normal(size=count + 1))[turns.astype(int)]
    return x + rng.choice([0, 0.1, 0.3]) * (jitter > 0) * standard(arma(rng, n, [np.exp(-4 / period)]))


def cycle(rng: Rng, n: int) -> np.ndarray:
    if rng.random() < 0.3:  # a few slow waves
        waves = np.sin(2 * np.pi * (np.arange(n) / n * log_uniform(rng, 1.7, 15) + rng.random()))
        return waves * log_uniform(rng, 0.5, 5) + shocks(rng, n)
    period = log_uniform(rng, 3, np.clip(n / 4, 4, 400))
    return pattern(rng, n, period) + log_uniform(rng, 0.01, 1.2) * shocks(rng, n)


def two_modes(rng: Rng, n: int) -> np.ndarray:
    high = rng.random(n) < rng.uniform(0.08, 0.5)
    if rng.random() < 0.25:
        high = high.repeat(rng.geometric(1 / rng.uniform(1, 2.5), n))[:n]
    return rng.normal(size=n) + log_uniform(rng, 4, 50) * high


def volatility(rng: Rng, n: int) -> np.ndarray:
    """A factor by which the noise's size steps, wanders or swings."""
    match pick(rng, steps=1, wanders=1, swings=1.5):
        case "steps":
            places = np.sort(rng.integers(0, n, rng.integers(1, 4)))
            return np.exp(piecewise(rng.normal(size=len(places) + 1), places, n) * rng.uniform(0.2, 1))
        case "wanders":
            return np.exp(rng.uniform(0.2, 0.6) * standard(arma(rng, n, [0.98])))
    return np.exp(rng.uniform(0.2, 0.7) * np.sin(np.arange(n) / n * log_uniform(rng, 6, 60)))


def spikes(rng: Rng, n: int) -> np.ndarray:
    heights = log_uniform(rng, 4, 40) * np.exp(rng.choice([0, rng.uniform(0, 0.9)]) * rng.normal(size=n))
    struck = rng.random(n) < log_uniform(rng, 0.5 / n, 0.05)
    x = struck * heights * (sign(rng, n) if rng.random() < 0.5 else 1)
    if rng.random() < 0.3:
        x[1:-1] += x[:-2] * (rng.random(n - 2) < 0.4) * rng.uniform(0.3, 1.2)
    return x


def bursts(rng: Rng, n: int) -> np.ndarray:
    """Brief excursions that a series has all the time. The briefest may die away slowly."""
    x, longest, height = np.zeros(n), int(log_uniform(rng, 2, 14)), log_uniform(rng, 4, 100)
    count = max(int(n / log_uniform(rng, 20, 400) / (1 + longest / 10)), rng.integers(5, 10))
    if count * longest > 0.6 * n:
        longest, count = 1, max(n // 15, 1)
    between, within, both_ways = rng.uniform(0.1, 0.8), rng.choice([0, 0, 0.2, 0.6]), rng.random() < 0.2
    for start in rng.integers(0, n, count):
        burst = x[start : start + rng.integers(1, longest + 1)]
        heights = height * np.exp(between * rng.normal() + within * rng.normal(size=len(burst)))
        burst += heights * (sign(rng) if both_ways else 1)
    return lfilter([1], [1, -rng.uniform(0.3, 0.8)], x) if longest < 5 and rng.random() < 0.4 else x


def spells(rng: Rng, n: int) -> np.ndarray:
    """Spells of work, far above a level at which nothing happens."""
    work, rest = log_uniform(rng, 2, max(n / 60, 3)), max(n / log_uniform(rng, 12, 60), 6)
    lengths = np.where(np.arange(n) % 2, work, rest)
    busy = (np.arange(n) % 2).repeat(rng.geometric(1 / lengths))[:n] * (rng.random(n) < rng.uniform(0.3, 0.9))
    return busy * log_uniform(rng, 10, 1e5) * np.exp(rng.choice([0.05, 0.5, 1.5]) * rng.normal(size=n))


def curve(rng: Rng, n: int) -> np.ndarray:
    """A smooth trend, of unit deviation."""
    t = np.arange(n) / n
    shapes = {
        "line": t,
        "growth": np.exp(t * rng.uniform(1, 7) * rng.choice([1, 1, -1])),
        "power": (t + 0.03) ** rng.uniform(0.2, 3),
        "arc": (t - rng.choice([rng.uniform(-0.3, 0.2), rng.uniform(0.8, 1.3)])) ** 2,
    }
    return standard(shapes[pick(rng, line=10, growth=2, power=1, arc=0.5)]) * sign(rng)


NOISES = {
    "white": (34, shocks),
    "autoregression": (16, autoregression),
    "moving average": (4, moving_average),
    "ringing": (5, ringing),
    "hidden": (12, hidden),
    "power law": (5, lambda rng, n: power_law(rng, n, rng.uniform(0.4, 1.7))),
    "attention": (4, attention),
    "walk": (14, walk),
    "drift": (6, drift),
    "regimes": (5, regimes),
    "cycle": (12, cycle),
    "two modes": (3, two_modes),
    "bursts": (6, shocks),
    "spells": (2, shocks),
    "counts": (3, lambda rng, n: 1.0 * rng.poisson(log_uniform(rng, 0.3, 10), n)),
}
"""Each noise with its weight."""

WANDERING = ("walk", "drift", "hidden", "power law", "ringing", "cycle", "regimes")


def background(rng: Rng, n: int) -> tuple[str, np.ndarray, np.ndarray]:
    """A noise's name, its values in units of their moves, and the spikes or bursts to add to them."""
    weights = {name: weight for name, (weight, _) in NOISES.items()}
    weights["white"] *= max(90 / n, 1)  # short records seldom show memory
    name = pick(rng, **weights)
    x = NOISES[name][1](rng, n)
    x = 0.954 * x / max(np.median(np.abs(np.diff(x))), 0.3 * np.diff(x).std() * (name == "counts"), 1e-9)
    if name in ("white", "autoregression", "hidden") and rng.random() < 0.15:
        x = x * volatility(rng, n)
    if name in ("bursts", "spells"):
        return name, x, (bursts if name == "bursts" else spells)(rng, n)
    return name, x, spikes(rng, n) if rng.random() < 0.14 else np.zeros(n)
