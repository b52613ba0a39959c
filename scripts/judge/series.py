"""The labelled series that the judge learns from. To mend a fault of the default, describe its kind here.

A label is (place, kind, tolerance, matters). A proposal within the tolerance is real. Whether it also
matters is this file's own model of what a person would mark.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from cptkit.detectors.auto.level import features_kernel as fits
from cptkit.detectors.auto.level.column import UNLIMITED
from cptkit.models.arma import fit_arma
from cptkit.models.constants import WINDOW
from cptkit.models.signal import line_through, segment_bounds, shorter_sides
from cptkit.search.scan import BEND, BREAK, STEP
from scripts.judge import noises
from scripts.judge.noises import Rng, arma, curve, log_uniform, pick, piecewise, shocks, sign, standard

Labels = list[list[int]]


def draw(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A series, the rows at which it is seen, and its labels."""
    rng = np.random.default_rng([7, seed])
    family = pick(rng, textbook=73, rates=7, operations=3, history=16, staircase=3.8, zigzag=1)
    spans = {"short": (10, 50), "usual": (40, 1500), "long": (1500, 6000), "longest": (6000, WINDOW)}
    n = int(log_uniform(rng, *spans[pick(rng, short=9, usual=79, long=11, longest=1.6)]))
    x, labels = _FAMILIES[family](rng, n)
    labels = np.array(labels, int).reshape(-1, 4)
    rows = _seen(rng, len(x), np.unique(labels[labels[:, 3] > 0, 0]))
    return x[rows] * sign(rng), rows, labels


def _seen(rng: Rng, n: int, places: np.ndarray) -> np.ndarray:
    """Most often every row; or else a random share, or all but some outages. No segment is lost."""
    seen = np.ones(n, bool)
    match pick(rng, every=86, share=5, outages=9):
        case "share":
            seen = rng.random(n) < rng.uniform(0.25, 0.95)
        case "outages":
            for _ in range(int(log_uniform(rng, 1, 6))):
                # A change often comes with an outage.
                end = rng.choice(places) if len(places) and rng.random() < 0.2 else rng.integers(1, n)
                seen[max(end - int(log_uniform(rng, 3, n / 2)), 1) : end] = False
    bounds = segment_bounds(places, n)
    lengths, left = np.diff(bounds), np.add.reduceat(seen, bounds[:-1], dtype=int)
    return np.flatnonzero(seen | (left < np.clip(lengths / 2, 8, 30)).repeat(lengths))


def _places(rng: Rng, n: int, count: int, gap: int) -> np.ndarray:
    """Up to `count` places, at least `gap` apart, from haphazard to nearly even."""
    count = max(min(count, n // gap - 1), 0)
    shares = rng.dirichlet(np.full(count + 1, rng.choice([1, 1, 3, 30])))
    return np.cumsum(gap + np.floor(shares * (n - gap * (count + 1))).astype(int))[:-1]


def _labels(places: np.ndarray, kinds: ArrayLike, tolerances: ArrayLike, matters: ArrayLike = True) -> Labels:
    return np.column_stack(np.broadcast_arrays(places, kinds, tolerances, matters)).astype(int).tolist()


def _edges(extra: np.ndarray) -> Labels:
    """The edges of spikes and bursts of two points or more, which are real and do not matter."""
    runs = np.flatnonzero(np.diff(np.abs(extra) > 3.5, prepend=False, append=False)).reshape(-1, 2)
    return _labels(runs[runs[:, 1] - runs[:, 0] > 1].ravel(), STEP, 0, False)


def _information(noise: np.ndarray, places: np.ndarray, sloped: bool) -> np.ndarray:
    """The deviance that a unit step, and a unit bend, would save at each place, were the noise known."""
    memory = fit_arma(noise - noise.mean(), np.array([0, len(noise)]))[0]
    bounds, found = segment_bounds(places, len(noise)), []
    for start, place, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        t = np.arange(start, end) - place + 1.0
        window = np.array([0, place - start, end - start])
        misfits = fits.misfits(1.0 * (t > 0), np.maximum(t, 0), t, window, UNLIMITED, np.array([memory]))
        step, bend = misfits[:, 0, 0]
        found.append((step[fits.LINE if sloped else fits.LEVEL], bend[fits.LINE]))
    return np.transpose(found) / memory.variance + 1e-12


def textbook(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Any noise, perhaps on a smooth trend, with steps, an excursion, a pulse, bends, breaks or nothing."""
    name, noise, extra = noises.background(rng, n)
    x, labels = noise + extra, _edges(extra)
    kind = pick(rng, none=36, steps=42, excursion=4, pulse=9 * max(n / 1000, 1) ** 0.5, bends=10, breaks=5)
    if name == "spells" and rng.random() < 0.8:
        return noise * rng.choice([0, 1, 1]) + extra, labels
    if name == "cycle" and kind != "steps" and rng.random() < 0.6:
        kind = "none"
    chance = {"none": 0.38, "bends": 0, "breaks": 0}.get(kind, 0.29)
    if sloped := rng.random() < chance * min(n / 80, 1) ** 2.5:
        x = _on_a_trend(rng, x, noise.std())
    if kind == "pulse":
        unit = max(np.diff(noise).std() / 1.3, 0.3 * noise.std() * (name == "cycle"))
        signal, marked = _pulse(rng, x, unit)
    else:
        signal, marked = (0.0, []) if kind == "none" else _changes(rng, name, noise, kind, sloped)
    x = x + signal
    if len(marked) and kind != "pulse" and rng.random() < 0.06:  # all in proportion to the level
        low, high = np.quantile(x, [0.02, 0.98])
        x = np.exp(np.minimum((x - high) / (high - low + 1), 1) * rng.uniform(1, 3)) * (high - low + 1)
    if name != "counts" and rng.random() < 0.08:
        grid = log_uniform(rng, 0.5, 3.5)
        x = np.round(x / grid + rng.random()) * grid
    return x, labels + marked


def _on_a_trend(rng: Rng, x: np.ndarray, unit: float) -> np.ndarray:
    """A curve, by which the noise may grow, or a line so steep that it dwarfs the noise."""
    n, size = len(x), pick(rng, faint=40, any=48, steep=12)
    if size == "steep":
        return x + standard(np.arange(n)) * log_uniform(rng, 10, 20 + n / 2) * unit
    trend, height = curve(rng, n), log_uniform(rng, *((0.4, 2) if size == "faint" else (0.3, 30)))
    return x * np.exp(trend * rng.choice([0, 0, 0, 0, 0.4])) + trend * height * unit


def _pulse(rng: Rng, x: np.ndarray, unit: float) -> tuple[np.ndarray, Labels]:
    """A brief, deep excursion, or the start of one at either end. It matters unless there are many such."""
    n, width = len(x), int(log_uniform(rng, 3, 9))
    start = rng.integers(2, max(n - width - 2, 3))
    edges = {"inside": [start, start + width], "end": [n - rng.integers(2, 7)], "start": [width]}
    places = np.array(edges[pick(rng, inside=60, end=32, start=8)])
    places, depth = places[places < n - 1], log_uniform(rng, 5, 60) * unit
    signal = piecewise(np.arange(len(places) + 1) % 2, places, n) * depth * sign(rng)
    rivals = np.count_nonzero(np.abs(np.diff(x)) > max(0.6 * depth, 6 * unit))
    return signal, _labels(places, STEP, 2, rivals <= 6)


def _changes(rng: Rng, name: str, noise: np.ndarray, kind: str, sloped: bool) -> tuple[ArrayLike, Labels]:
    """Steps, an excursion, bends or breaks, of sizes that this noise lets one see."""
    n, places = len(noise), _places_in(rng, name, noise, kind, sloped)
    if not (count := len(places)):
        return 0.0, []
    seen = np.minimum(noise - noise.min(), 8) if name == "two modes" else noise
    of_step, of_bend = _information(seen, places, sloped and count < 6)
    sizes, alternating = _step_sizes(rng, name, noise, of_step), (-1) ** np.arange(count)
    signs = {"any": sign(rng, count), "alternating": alternating, "rising": np.ones(count)}
    signs = signs[pick(rng, any=55, alternating=36, rising=9)]
    if kind == "excursion":
        signal, labels = _steps(rng, n, places, sizes.max() * alternating, of_step)
    elif kind == "steps":
        signal, labels = _steps(rng, n, places, sizes * signs, of_step)
    else:
        jumps = sizes * sign(rng, count) * (rng.random(count) < 0.7 * (kind == "breaks"))
        signs = signs if count < 3 and rng.random() < 0.3 else alternating
        signal, labels = _turns(rng, n, places, signs, jumps, of_bend, name in noises.WANDERING)
    if name in ("white", "autoregression", "hidden") and rng.random() < 0.12:  # the noise changes with it
        shrinking = np.expm1(-np.abs(rng.normal(size=count + 1)) * rng.choice([0.5, 1, 3, 10]))
        signal = signal + noise * piecewise(shrinking, places, n)
    return signal, labels


def _places_in(rng: Rng, name: str, noise: np.ndarray, kind: str, sloped: bool) -> np.ndarray:
    """One place, a few or many. Many could not be told from noise that wanders, or from a slope."""
    n = len(noise)
    if kind == "excursion":
        width = int(log_uniform(rng, 8, max(n / 8, 9)))
        return np.add.outer(_places(rng, n - width, 1, 8), [0, width]).ravel()
    dense = n / log_uniform(rng, 9, np.clip(n / 4, 10, 200))
    counts = {"one": 1, "few": log_uniform(rng, 2, 13), "dense": dense}
    count, gap = int(counts[pick(rng, one=35, few=42, dense=23)]), rng.choice([5, 8, 10])
    if kind != "steps":
        count, gap = max(count // 3, 1), 10
    if name in ("cycle", "bursts", "spells", "two modes", "attention") or (
        name in noises.WANDERING and rng.random() < 0.9
    ):
        count, gap = min(count, 1 + n // 150, 6), max(n // 25, 12)
    if count > 4 and (sloped or np.diff(noise).var() < noise.var()) and rng.random() < 0.8:
        count, gap = rng.integers(1, 6), 10
    return _places(rng, n, count, gap)


def _steps(
    rng: Rng, n: int, places: np.ndarray, sizes: np.ndarray, information: np.ndarray
) -> tuple[np.ndarray, Labels]:
    signal, gains = piecewise(np.append(0, sizes.cumsum()), places, n), sizes**2 * information
    if rng.random() < (0.42 if np.median(np.abs(sizes)) > 8 else 0.08):
        # The new level is reached over a few points, or overshot.
        lag = rng.uniform(0.1, 0.6)
        gradual = lfilter([1 - lag], [1, -lag], signal)
        signal = gradual if rng.random() < 0.8 else signal + (signal - gradual) * rng.uniform(0.5, 2)
    sides = shorter_sides(places, n)
    tolerances = np.minimum(np.maximum(42 * sides / gains, 3), 0.45 * sides + 1)
    return signal, _labels(places[gains > 6], STEP, tolerances[gains > 6])


def _turns(
    rng: Rng,
    n: int,
    places: np.ndarray,
    signs: np.ndarray,
    jumps: np.ndarray,
    information: np.ndarray,
    wandering: bool,
) -> tuple[np.ndarray, Labels]:
    """Bends, and breaks where there are jumps."""
    count, clean = len(places), log_uniform(rng, 10, 1e6) if rng.random() < 0.22 else 1
    gains = np.log(n) * (10 if wandering else 5) * log_uniform(rng, 1, 300) * clean
    turns = np.sqrt(gains * np.exp(0.5 * rng.normal(size=count)) / information)
    turns = (np.median(turns) if count > 3 else turns) * signs
    slopes = np.append(0, turns.cumsum()) - turns[0] * (rng.uniform(-0.3, 1.3) if rng.random() < 0.8 else 0)
    signal = piecewise(slopes, places, n).cumsum()
    signal += piecewise(np.append(0, jumps.cumsum()), places, n) * clean**0.5
    clear, kinds = (jumps != 0) | (turns**2 * information > 10), np.where(jumps, BREAK, BEND)
    tolerances = np.maximum(np.where(jumps, 0.1, 0.25) * shorter_sides(places, n), 4)
    return signal, _labels(places[clear], kinds[clear], tolerances[clear])


def _step_sizes(rng: Rng, name: str, noise: np.ndarray, information: np.ndarray) -> np.ndarray:
    count = len(information)
    clearness = log_uniform(rng, 1.2, 10) if rng.random() < 0.6 else log_uniform(rng, 4, 300)
    variety = np.exp(rng.choice([0, 0.4, 0.8]) * rng.normal(size=count))
    gains = 2.2 * np.log(len(noise)) * clearness * (variety * (2.5 if name in noises.WANDERING else 1))
    if rng.random() < 0.12:
        gains[rng.integers(count)] *= log_uniform(rng, 10, 1e6)
    sizes = np.sqrt(gains / information)
    if name != "cycle" and rng.random() < 0.55:  # alike, however far apart
        sizes = np.median(sizes) * np.exp(rng.choice([0, 0.35]) * rng.normal(size=count))
    if count > 3 and rng.random() < 0.15:
        sizes = sizes * log_uniform(rng, 2, 40)
    # In a walk, only a jump that no innovation could make is a change.
    jump = np.abs(np.diff(noise)).max() * log_uniform(rng, 1.8, 5)
    least = {
        "cycle": noise.std() * log_uniform(rng, 0.7, 5),
        "walk": jump,
        "drift": 0.8 * jump,
        "bursts": 1.5,
        "spells": 3,
    }
    return np.maximum(sizes, least.get(name, 0))


def staircase(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Steps of like size in independent noise: several faint ones, or a great many in a long series."""
    n = int(log_uniform(rng, 2000, WINDOW) if (many := rng.random() < 0.08) else log_uniform(rng, 100, 2000))
    count = n / log_uniform(rng, 30, 300) if many else log_uniform(rng, 3, min(n / 10, 25))
    places = _places(rng, n, int(count), rng.choice([4, 8, 10]))
    lengths, levels, returning = np.diff(segment_bounds(places, n)), [0.0], rng.uniform(0.7, 1)
    sizes = np.sqrt(log_uniform(rng, 15, 70) * (1 + 2 * many) * np.median(1 / lengths[1:] + 1 / lengths[:-1]))
    sizes *= np.exp(rng.uniform(0, 0.4) * rng.normal(size=len(places)))
    for size in sizes:
        back = -1 if levels[-1] > np.mean(levels) else 1
        levels.append(levels[-1] + size * (back if rng.random() < returning else sign(rng)))
    tolerances = np.minimum(np.maximum(40 / sizes**2, 4), shorter_sides(places, n) / 2)
    return np.repeat(levels, lengths) + shocks(rng, n, 20), _labels(places, STEP, tolerances)


def zigzag(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Long, straight rises and falls in turn, too uneven for a cycle."""
    n = int(log_uniform(rng, 200, WINDOW))
    lengths = rng.gamma(log_uniform(rng, 2, 20), size=int(log_uniform(rng, 5, min(n / 35, 70))))
    knots = np.append(0, (15 + lengths / lengths.sum() * (n - 15 * len(lengths))).cumsum()).astype(int)
    height, variety = log_uniform(rng, 4, 60), rng.choice([0, 0.15, 0.4])
    heights = height * (np.arange(len(knots)) % 2 + variety / 2 * rng.normal(size=len(knots)))
    x = np.interp(np.arange(n), knots, heights) + arma(rng, n, [rng.choice([0, 0, rng.uniform(0, 0.4)])])
    return x, _labels(knots[1:-1] + 1, BEND, np.maximum(0.25 * shorter_sides(knots[1:-1], n), 4))


def rates(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Values whose level sets their spread: events, counts, waiting times, rain and the sizes of noise."""
    places = _places(rng, n, int(log_uniform(rng, 1, 5)) * (rng.random() < 0.5), max(n // 20, 12))
    moves = sign(rng, len(places)) * log_uniform(rng, 0.4, 3.5) * np.exp(0.3 * rng.normal(size=len(places)))
    logs = np.append(0, moves.cumsum())
    logs = piecewise(logs - logs.mean(), places, n)
    if rng.random() < 0.3:
        swings = np.sin(np.arange(n) / n * log_uniform(rng, 20, 150))
        logs += rng.uniform(0.1, 0.7) * (
            standard(arma(rng, n, [1 - log_uniform(rng, 0.01, 0.2)])) if rng.random() < 0.5 else swings
        )
    rate = np.exp(logs)
    match pick(rng, events=2, counts=2, waits=1, sizes=4, rain=1):
        case "events":
            x = 1.0 * (rng.random(n) > 1 / (1 + log_uniform(rng, 0.02, 1) * rate))
        case "counts":
            rate = log_uniform(rng, 0.1, 20) * rate * (rng.gamma(3, 1 / 3, n) if rng.random() < 0.3 else 1)
            x = 1.0 * rng.poisson(rate)
        case "waits":
            x = rate * rng.gamma(log_uniform(rng, 0.7, 5), size=n)
        case "sizes":
            x = np.sqrt(np.abs(rate * shocks(rng, n)))
        case _:
            wet = rng.random(n) > 1 / (1 + rng.uniform(0.1, 1) * rate)
            x = wet * rng.gamma(log_uniform(rng, 0.5, 3), size=n)
    summaries = [(each.mean(), each.var(), len(each)) for each in np.split(x, places)]
    means, variances, lengths = np.transpose(summaries)
    effects = np.diff(means) ** 2 / ((variances[1:] + variances[:-1]) / 2 + 1e-9)
    clear = effects > 9 * (1 / lengths[1:] + 1 / lengths[:-1])
    tolerances = np.minimum(np.maximum(40 / effects[clear], 3), 0.35 * shorter_sides(places, n)[clear])
    return x, _labels(places[clear], STEP, tolerances)


def operations(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """A metric with spikes and many shifts of all sizes, of which only the plain and lasting ones matter."""
    n = int(log_uniform(rng, 400, 12_000))
    large = log_uniform(rng, 4, 150 if n > 1500 else 30)
    share, congested = rng.uniform(0.2, 0.8), rng.choice([0, 0, 0.2, 0.5])
    shares = {"large": share, "slight": 0.75 * (1 - share), "middling": 0.25 * (1 - share)}
    level, roughness, shifts = np.zeros(n), np.zeros(n), {}
    for start in rng.integers(5, n - 5, int(n / log_uniform(rng, 100, 900)) + rng.integers(2, 9)):
        sizes = {
            "large": large * np.exp(0.7 * rng.normal()),
            "slight": log_uniform(rng, 0.3, 3),
            "middling": log_uniform(rng, 2, large),
        }
        size = sign(rng) * sizes[pick(rng, **shares)]
        length = n if rng.random() < 0.35 else int(log_uniform(rng, 3, 400))
        if rng.random() < congested:
            length, size = int(log_uniform(rng, 5, 100)), large * log_uniform(rng, 0.7, 6)
            roughness[start : start + length] = size * rng.uniform(0.1, 0.5)
        level[start : start + length] += size
        matters = length > 3 and abs(size) > max(2.5 * (1 + 8 / length), 0.2 * large * (1 + 20 / length))
        shifts |= {place: (abs(size), matters) for place in (start, start + length) if place < n - 1}
    places = np.array(sorted(shifts))
    deviations = np.exp(rng.uniform(0, 0.4) * rng.normal(size=len(places) + 1))
    noise = arma(rng, n, [rng.choice([0, rng.uniform(0, 0.5)])], gaussian=2)
    x = level + piecewise(deviations, places, n) * noise
    drift = rng.uniform(0, 0.6) * standard(noises.power_law(rng, n, 1.5))
    x += drift + roughness * standard(arma(rng, n, [0.4]))
    load = rng.uniform(0, 1.8) * standard(arma(rng, n, [1 - log_uniform(rng, 0.005, 0.1)], gaussian=1e9))
    struck = rng.random(n) < log_uniform(rng, 0.002, 0.04) * np.exp(load)
    extra = struck * log_uniform(rng, 4, 60) * rng.lognormal(size=n)
    for start in rng.integers(0, n, rng.integers(2, 12) * (rng.random() < 0.3)):
        burst = extra[start : start + rng.integers(2, 5)]
        burst += large * log_uniform(rng, 0.5, 4) * np.exp(0.4 * rng.normal(size=len(burst)))
    sizes, matters = np.transpose([shifts[place] for place in places])
    effects, sides = sizes / np.maximum(deviations[1:], deviations[:-1]), shorter_sides(places, n)
    matters = (matters > 0) & (effects > 2)
    real = matters | (effects**2 * sides > 25)
    tolerances = np.where(matters, 3, np.minimum(np.maximum(30 / effects**2, 2), sides / 3))
    return x + extra, _edges(extra) + _labels(places[real], STEP, tolerances[real], matters[real])


def history(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """A short, smooth record whose prominent turns and breaks matter, and whose wiggles do not."""
    n = int(log_uniform(rng, 18, 700))
    t, (signal, places, kinds) = np.arange(n, dtype=float), _course(rng, n)
    if not len(places) or rng.random() < 0.25:
        signal = signal + curve(rng, n) * (signal.std() * rng.uniform(0.2, 2) if len(places) else 1)
    wiggles = {
        "walk": arma(rng, n).cumsum(),
        "momentum": arma(rng, n, [rng.uniform(0.3, 0.92)], gaussian=3).cumsum(),
        "memory": arma(rng, n, [rng.uniform(0.6, 0.95)], gaussian=4),
    }[pick(rng, walk=2, momentum=4, memory=2)]
    wiggles = standard(wiggles - np.polynomial.Polynomial.fit(t, wiggles, rng.integers(1, 6))(t))
    if rng.random() < 0.5:
        growth = rng.uniform(0.3, 0.9) * standard(signal) * rng.choice([1, 1, -1])
        wiggles = standard(wiggles * np.exp(growth))
    errors = rng.choice([0, 0, 0.05, 0.15, 0.3, 0.7]) * shocks(rng, n)
    wiggles += errors + 0.3 * (rng.random() < 0.15) * noises.spikes(rng, n)
    wiggles += (rng.random() < 0.15) * rng.uniform(0.1, 0.7) * noises.pattern(rng, n, rng.choice([4, 7, 12]))
    relief = max(np.std(signal - line_through(signal, t)), 0.12 * signal.std())
    size = relief * log_uniform(rng, 0.05, 0.38 if len(places) else 0.2)
    x = signal + size * wiggles
    if not size:
        return wiggles * 0, []

    def misfit(values: np.ndarray, start: int, end: int) -> float:
        return np.sum((values[start:end] - line_through(values[start:end], t[start:end])) ** 2)

    bounds = segment_bounds(places, n)
    windows = zip(bounds, bounds[1:], bounds[2:], strict=False)
    gains = np.array(
        [misfit(signal, a, c) - misfit(signal, a, b) - misfit(signal, b, c) for a, b, c in windows]
    )
    over_wiggles = gains / (bounds[2:] - bounds[:-2]) / size**2
    real = over_wiggles > 0.2
    matters = (over_wiggles > 0.3) & (gains > 0.02 * (misfit(x, 0, n) + 0.01 * n * x.var()))
    tolerances = np.maximum(np.where(kinds == BEND, 0.3, 0.15) * shorter_sides(places, n), 3)
    return x, _labels(places[real], kinds[real], tolerances[real], matters[real])


def _course(rng: Rng, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lines with rounded corners, and jumps that take from one point to many."""
    places = _places(rng, n, rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5]), max(n // 20, 4))
    kinds = np.full(len(places), STEP)
    if rng.random() < 0.7:
        kinds = rng.choice([STEP, BEND, BEND, BEND, BEND, BREAK], len(places))
    lengths = np.diff(segment_bounds(places, n))
    slopes = [rng.normal() * rng.choice([0, 1, 1]) * (kinds != STEP).any()]
    for kind, length in zip(kinds, lengths[1:], strict=True):
        steepness = min((n / length) ** 0.6 / 1.5, 4)
        slopes.append(slopes[-1] if kind == STEP else rng.normal() * rng.choice([0, 1, 1, 1]) * steepness)
    slopes = (np.repeat(slopes, lengths) + rng.normal() * rng.choice([0, 1, 2])) / n
    jumps, changes = np.zeros(n), {}
    for place, kind, length in zip(places, kinds, lengths[1:], strict=True):
        size = sign(rng) * log_uniform(rng, 0.1, 1)
        width = rng.choice([1, 1, 2, 3, int(log_uniform(rng, 2, max(length / 2, 2.1)))])
        changes[place] = kind
        if kind != BEND and width > 5:
            slopes[place : place + width] += size / width
            changes |= {place: BEND, place + width: BEND}
        elif kind != BEND:
            jumps += size * np.clip((np.arange(n) - place + 1 + width // 2) / width, 0, 1)
    width = int(rng.choice([0, 1, 1]) * rng.uniform(0, 0.06) * n) + 1
    padded = np.pad(slopes, (width // 2, (width - 1) // 2), "edge")
    rounded = np.convolve(padded, np.ones(width) / width, "valid")
    return rounded.cumsum() + jumps, np.array(list(changes), int), np.array(list(changes.values()), int)


_FAMILIES = {each.__name__: each for each in (textbook, rates, operations, history, staircase, zigzag)}
