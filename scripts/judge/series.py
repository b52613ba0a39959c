"""The labelled series that the judge learns from. To mend a fault of the default, describe its kind here.

A label is (place, kind, tolerance, matters). A proposal within the tolerance is real. Whether it also matters is
this file's own model of what a person would mark.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from cptkit.detectors.auto import features_kernel as fits
from cptkit.detectors.auto.column import UNLIMITED
from cptkit.models.arma import fit_arma
from cptkit.models.constants import WINDOW
from cptkit.models.signal import line_through, segment_bounds
from cptkit.search.scan import BEND, BREAK, STEP
from scripts.judge import noises
from scripts.judge.noises import Rng, arma, curve, log_uniform, pick, piecewise, shocks, sign, standard

Labels = list[list[int]]


def draw(seed: int) -> tuple[str, np.ndarray, np.ndarray]:
    """A family's name, a series and its labels."""
    rng = np.random.default_rng([7, seed])
    family = pick(rng, textbook=73, rates=7, operations=3, history=16, staircase=3.3)
    spans = {"short": (10, 50), "usual": (40, 1500), "long": (1500, 6000), "longest": (6000, WINDOW)}
    n = int(log_uniform(rng, *spans[pick(rng, short=9, usual=79, long=11, longest=1)]))
    x, labels = globals()[family](rng, n)
    return family, x * sign(rng), np.array(labels, int).reshape(-1, 4)


def _places(rng: Rng, n: int, count: int, gap: int) -> np.ndarray:
    """Up to `count` places, at least `gap` apart, from haphazard to nearly even."""
    count = max(min(count, n // gap - 1), 0)
    shares = rng.dirichlet(np.full(count + 1, rng.choice([1, 1, 3, 30])))
    return np.cumsum(gap + np.floor(shares * (n - gap * (count + 1))).astype(int))[:-1]


def _shorter_sides(places: np.ndarray, n: int) -> np.ndarray:
    lengths = np.diff(segment_bounds(places, n))
    return np.minimum(lengths[:-1], lengths[1:])


def _labels(places: np.ndarray, kinds: ArrayLike, tolerances: ArrayLike, matters: ArrayLike = True) -> Labels:
    return np.column_stack(np.broadcast_arrays(places, kinds, tolerances, matters)).astype(int).tolist()


def _edges(extra: np.ndarray) -> Labels:
    """The edges of spikes and bursts of two points or more, which are real and do not matter."""
    runs = np.flatnonzero(np.diff(np.abs(extra) > 3.5, prepend=False, append=False)).reshape(-1, 2)
    return _labels(runs[runs[:, 1] - runs[:, 0] > 1].ravel(), STEP, 0, False)


def _information(noise: np.ndarray, places: np.ndarray, sloped: bool) -> np.ndarray:
    """The deviance that a unit step, and a unit bend, would save at each place, were the noise known."""
    bounds, memory, found = (
        segment_bounds(places, len(noise)),
        fit_arma(noise - noise.mean(), np.array([0, len(noise)]))[0],
        [],
    )
    for start, place, end in zip(bounds, bounds[1:], bounds[2:], strict=False):
        t = np.arange(start, end) - place + 1.0
        window = np.array([0, place - start, end - start])
        step, bend = fits.misfits(1.0 * (t > 0), np.maximum(t, 0), t, window, UNLIMITED, np.array([memory]))[
            :, 0, 0
        ]
        found.append((step[fits.LINE if sloped else fits.LEVEL], bend[fits.LINE]))
    return np.transpose(found) / memory.variance + 1e-12


def textbook(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Any noise, perhaps on a smooth trend, with steps, a pulse, bends or nothing."""
    name, noise, extra = noises.background(rng, n)
    kind, x, labels = pick(rng, none=36, steps=44, pulse=9, bends=9, breaks=5), noise + extra, _edges(extra)
    if name == "spells" and rng.random() < 0.8:
        return noise * rng.choice([0, 1, 1]) + extra, labels
    if name == "cycle" and kind != "steps" and rng.random() < 0.6:
        kind = "none"
    sloped = rng.random() < {"none": 0.36, "steps": 0.25, "pulse": 0.25}.get(kind, 0) * min(n / 80, 1) ** 2.5
    if sloped:
        trend, size = (
            curve(rng, n),
            log_uniform(rng, 0.3, 30) if rng.random() < 0.55 else log_uniform(rng, 0.4, 2),
        )
        x = x * np.exp(trend * rng.choice([0, 0, 0, 0, 0.4])) + trend * size * noise.std()
    if kind == "pulse":
        signal, marked = _pulse(
            rng, x, max(np.diff(noise).std() / 1.3, 0.3 * noise.std() * (name == "cycle"))
        )
    else:
        signal, marked = (0.0, []) if kind == "none" else _changes(rng, name, noise, kind, sloped)
    x = x + signal
    if name != "counts" and rng.random() < 0.08:
        grid = log_uniform(rng, 0.5, 3.5)
        x = np.round(x / grid + rng.random()) * grid
    return x, labels + marked


def _pulse(rng: Rng, x: np.ndarray, unit: float) -> tuple[np.ndarray, Labels]:
    """A brief, deep excursion, or the start of one at either end. It matters unless the series has many such."""
    n, width = len(x), int(log_uniform(rng, 3, 9))
    start = rng.integers(2, max(n - width - 2, 3))
    places = np.array(
        {"inside": [start, start + width], "end": [n - rng.integers(2, 7)], "start": [width]}[
            pick(rng, inside=60, end=32, start=8)
        ]
    )
    places, depth = places[places < n - 1], log_uniform(rng, 5, 60) * unit
    signal = piecewise(np.arange(len(places) + 1) % 2, places, n) * depth * sign(rng)
    return signal, _labels(places, STEP, 2, np.count_nonzero(np.abs(np.diff(x)) > 0.6 * depth) <= 6)


def _changes(
    rng: Rng, name: str, noise: np.ndarray, kind: str, sloped: bool
) -> tuple[np.ndarray | float, Labels]:
    """Steps, bends or breaks, of sizes that this noise lets one see."""
    n, wandering = len(noise), name in noises.WANDERING
    counts = {
        "one": 1,
        "few": log_uniform(rng, 2, 13),
        "dense": n / log_uniform(rng, 9, np.clip(n / 4, 10, 200)),
    }
    count, gap = int(counts[pick(rng, one=35, few=42, dense=23)]), rng.choice([5, 8, 10])
    if kind != "steps":
        count, gap = max(count // 3, 1), 10
    if name in ("cycle", "bursts", "spells", "two modes") or (wandering and rng.random() < 0.9):
        count, gap = min(count, 1 + n // 150, 6), max(n // 25, 12)
    if count > 4 and (sloped or np.diff(noise).var() < noise.var()) and rng.random() < 0.8:
        count, gap = rng.integers(1, 6), 10
    places = _places(rng, n, count, gap)
    if not (count := len(places)):
        return 0.0, []
    seen = np.minimum(noise - noise.min(), 8) if name == "two modes" else noise
    of_step, of_bend = _information(seen, places, sloped and count < 6)
    sizes, sides = _step_sizes(rng, name, noise, of_step), _shorter_sides(places, n)
    alternating = (-1) ** np.arange(count)
    signs = {"any": sign(rng, count), "alternating": alternating, "rising": np.ones(count)}[
        pick(rng, any=55, alternating=36, rising=9)
    ]
    if kind == "steps":
        signal, gains = piecewise(np.append(0, np.cumsum(sizes * signs)), places, n), sizes**2 * of_step
        if rng.random() < (
            0.35 if np.median(sizes) > 8 else 0.08
        ):  # the new level is reached over a few points
            lag = rng.uniform(0.1, 0.6)
            signal = lfilter([1 - lag], [1, -lag], signal)
        if name in ("white", "autoregression", "hidden") and rng.random() < 0.12:  # the noise changes with it
            signal = signal + noise * piecewise(
                np.expm1(-np.abs(rng.normal(size=count + 1)) * rng.choice([0.5, 1, 3])), places, n
            )
        tolerances = np.minimum(np.maximum(42 * sides / gains, 3), 0.45 * sides + 1)
        return signal, _labels(places[gains > 6], STEP, tolerances[gains > 6])
    gains = (
        np.log(n) * (10 if wandering else 5) * log_uniform(rng, 1, 300) * np.exp(0.5 * rng.normal(size=count))
    )
    turns = np.sqrt(gains / of_bend)
    turns = (np.median(turns) if count > 3 else turns) * (
        signs if count < 3 and rng.random() < 0.3 else alternating
    )
    slopes, jumps = (
        np.append(0, turns.cumsum()) - turns[0] * rng.uniform(-0.3, 1.3),
        (rng.random(count) < 0.7) & (kind == "breaks"),
    )
    signal = piecewise(slopes, places, n).cumsum() + piecewise(
        np.append(0, np.cumsum(sizes * jumps * sign(rng, count))), places, n
    )
    clear = jumps | (turns**2 * of_bend > 10)
    return signal, _labels(
        places[clear],
        np.where(jumps, BREAK, BEND)[clear],
        np.maximum(np.where(jumps, 0.1, 0.25) * sides, 4)[clear],
    )


def _step_sizes(rng: Rng, name: str, noise: np.ndarray, information: np.ndarray) -> np.ndarray:
    count = len(information)
    gains = (
        2.2
        * np.log(len(noise))
        * (log_uniform(rng, 1.2, 10) if rng.random() < 0.6 else log_uniform(rng, 4, 300))
    )
    gains *= np.exp(rng.choice([0, 0.4, 0.8]) * rng.normal(size=count)) * (
        2.5 if name in noises.WANDERING else 1
    )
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
    """Several faint steps of like size, at random times, in independent noise."""
    n = int(log_uniform(rng, 100, 2000))
    places = _places(rng, n, int(log_uniform(rng, 3, min(n / 10, 25))), rng.choice([4, 8, 10]))
    lengths, levels, returning = np.diff(segment_bounds(places, n)), [0.0], rng.uniform(0.7, 1)
    sizes = np.sqrt(log_uniform(rng, 15, 70) * np.median(1 / lengths[1:] + 1 / lengths[:-1]))
    sizes *= np.exp(rng.uniform(0, 0.4) * rng.normal(size=len(places)))
    for size in sizes:
        back = -1 if levels[-1] > np.mean(levels) else 1
        levels.append(levels[-1] + size * (back if rng.random() < returning else sign(rng)))
    tolerances = np.minimum(np.maximum(40 / sizes**2, 4), _shorter_sides(places, n) / 2)
    return np.repeat(levels, lengths) + shocks(rng, n, 20), _labels(places, STEP, tolerances)


def rates(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """Values whose level sets their spread: events, counts, waiting times, rain, and the roots of sizes of noise."""
    places = _places(rng, n, int(log_uniform(rng, 1, 5)) * (rng.random() < 0.5), max(n // 20, 12))
    logs = np.append(
        0,
        np.cumsum(
            sign(rng, len(places)) * log_uniform(rng, 0.4, 3.5) * np.exp(0.3 * rng.normal(size=len(places)))
        ),
    )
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
            x = 1.0 * rng.poisson(
                log_uniform(rng, 0.1, 20) * rate * (rng.gamma(3, 1 / 3, n) if rng.random() < 0.3 else 1)
            )
        case "waits":
            x = rate * rng.gamma(log_uniform(rng, 0.7, 5), size=n)
        case "sizes":
            x = np.sqrt(np.abs(rate * shocks(rng, n)))
        case _:
            x = (rng.random(n) > 1 / (1 + rng.uniform(0.1, 1) * rate)) * rng.gamma(
                log_uniform(rng, 0.5, 3), size=n
            )
    means, variances, lengths = np.transpose(
        [(each.mean(), each.var(), len(each)) for each in np.split(x, places)]
    )
    effects = np.diff(means) ** 2 / ((variances[1:] + variances[:-1]) / 2 + 1e-9)
    clear = effects > 9 * (1 / lengths[1:] + 1 / lengths[:-1])
    return x, _labels(
        places[clear],
        STEP,
        np.minimum(np.maximum(40 / effects[clear], 3), 0.35 * _shorter_sides(places, n)[clear]),
    )


def operations(rng: Rng, n: int) -> tuple[np.ndarray, Labels]:
    """A metric with spikes and many shifts of all sizes, of which only the plain and lasting ones matter."""
    n = int(log_uniform(rng, 400, 12_000))
    large, share, congested = (
        log_uniform(rng, 4, 150 if n > 1500 else 30),
        rng.uniform(0.2, 0.8),
        rng.choice([0, 0, 0.2, 0.5]),
    )
    level, roughness, shifts = np.zeros(n), np.zeros(n), {}
    for start in rng.integers(5, n - 5, int(n / log_uniform(rng, 100, 900)) + rng.integers(2, 9)):
        sizes = {
            "large": large * np.exp(0.7 * rng.normal()),
            "slight": log_uniform(rng, 0.3, 3),
            "middling": log_uniform(rng, 2, large),
        }
        size = (
            sign(rng) * sizes[pick(rng, large=share, slight=0.75 * (1 - share), middling=0.25 * (1 - share))]
        )
        length = n if rng.random() < 0.35 else int(log_uniform(rng, 3, 400))
        if rng.random() < congested:
            length, size = int(log_uniform(rng, 5, 100)), large * log_uniform(rng, 0.7, 6)
            roughness[start : start + length] = size * rng.uniform(0.1, 0.5)
        level[start : start + length] += size
        matters = length > 3 and abs(size) > max(2.5 * (1 + 8 / length), 0.2 * large * (1 + 20 / length))
        shifts |= {place: (abs(size), matters) for place in (start, start + length) if place < n - 1}
    places = np.array(sorted(shifts))
    deviations = np.exp(rng.uniform(0, 0.4) * rng.normal(size=len(places) + 1))
    x = level + piecewise(deviations, places, n) * arma(
        rng, n, [rng.choice([0, rng.uniform(0, 0.5)])], gaussian=2
    )
    x += rng.uniform(0, 0.6) * standard(noises.power_law(rng, n, 1.5)) + roughness * standard(
        arma(rng, n, [0.4])
    )
    load = np.exp(
        rng.uniform(0, 1.8) * standard(arma(rng, n, [1 - log_uniform(rng, 0.005, 0.1)], gaussian=1e9))
    )
    extra = (
        (rng.random(n) < log_uniform(rng, 0.002, 0.04) * load)
        * log_uniform(rng, 4, 60)
        * rng.lognormal(size=n)
    )
    for start in rng.integers(0, n, rng.integers(2, 12) * (rng.random() < 0.3)):
        burst = extra[start : start + rng.integers(2, 5)]
        burst += large * log_uniform(rng, 0.5, 4) * np.exp(0.4 * rng.normal(size=len(burst)))
    sizes, matters = np.transpose([shifts[place] for place in places])
    effects, sides = sizes / np.maximum(deviations[1:], deviations[:-1]), _shorter_sides(places, n)
    matters = (matters > 0) & (effects > 2)
    real, tolerances = (
        matters | (effects**2 * sides > 25),
        np.where(matters, 3, np.minimum(np.maximum(30 / effects**2, 2), sides / 3)),
    )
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
        wiggles = standard(
            wiggles * np.exp(rng.uniform(0.3, 0.9) * standard(signal) * rng.choice([1, 1, -1]))
        )
    wiggles += rng.choice([0, 0, 0.05, 0.15, 0.3, 0.7]) * shocks(rng, n) + 0.3 * (
        rng.random() < 0.15
    ) * noises.spikes(rng, n)
    wiggles += (rng.random() < 0.15) * rng.uniform(0.1, 0.7) * noises.pattern(rng, n, rng.choice([4, 7, 12]))
    size = max(np.std(signal - line_through(signal, t)), 0.12 * signal.std()) * log_uniform(
        rng, 0.05, 0.38 if len(places) else 0.2
    )
    x = signal + size * wiggles
    if not size:
        return wiggles * 0, []

    def misfit(values: np.ndarray, start: int, end: int) -> float:
        return np.sum((values[start:end] - line_through(values[start:end], t[start:end])) ** 2)

    bounds = segment_bounds(places, n)
    gains = np.array(
        [
            misfit(signal, a, c) - misfit(signal, a, b) - misfit(signal, b, c)
            for a, b, c in zip(bounds, bounds[1:], bounds[2:], strict=False)
        ]
    )
    over_wiggles = gains / (bounds[2:] - bounds[:-2]) / size**2
    real, matters = (
        over_wiggles > 0.2,
        (over_wiggles > 0.3) & (gains > 0.02 * (misfit(x, 0, n) + 0.01 * n * x.var())),
    )
    tolerances = np.maximum(np.where(kinds == BEND, 0.3, 0.15) * _shorter_sides(places, n), 3)
    return x, _labels(places[real], kinds[real], tolerances[real], matters[real])


def _course(rng: Rng, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lines with rounded corners, and jumps that take from one point to many."""
    places = _places(rng, n, rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5]), max(n // 20, 4))
    kinds = (
        rng.choice([STEP, BEND, BEND, BEND, BEND, BREAK], len(places))
        if rng.random() < 0.7
        else np.full(len(places), STEP)
    )
    lengths = np.diff(segment_bounds(places, n))
    slopes = [rng.normal() * rng.choice([0, 1, 1]) * (kinds != STEP).any()]
    for kind, length in zip(kinds, lengths[1:], strict=True):
        slopes.append(
            slopes[-1]
            if kind == STEP
            else rng.normal() * rng.choice([0, 1, 1, 1]) * min((n / length) ** 0.6 / 1.5, 4)
        )
    slopes, jumps, changes = (
        (np.repeat(slopes, lengths) + rng.normal() * rng.choice([0, 1, 2])) / n,
        np.zeros(n),
        {},
    )
    for place, kind, length in zip(places, kinds, lengths[1:], strict=True):
        size, width = (
            sign(rng) * log_uniform(rng, 0.1, 1),
            rng.choice([1, 1, 2, 3, int(log_uniform(rng, 2, max(length / 2, 2.1)))]),
        )
        changes[place] = kind
        if kind != BEND and width > 5:
            slopes[place : place + width] += size / width
            changes |= {place: BEND, place + width: BEND}
        elif kind != BEND:
            jumps += size * np.clip((np.arange(n) - place + 1 + width // 2) / width, 0, 1)
    width = int(rng.choice([0, 1, 1]) * rng.uniform(0, 0.06) * n) + 1
    rounded = np.convolve(
        np.pad(slopes, (width // 2, (width - 1) // 2), "edge"), np.ones(width) / width, "valid"
    )
    return rounded.cumsum() + jumps, np.array(list(changes), int), np.array(list(changes.values()), int)
