"""Shifts of level under outliers and two modes, quickly enough for thousands of series.

Binary segmentation proposes 0, 1, 2, 4, ... shifts. Each set is fitted with the noise of `models.modes`, and
the best by the Schwarz criterion is refined: shifts are moved, proposed again from its scores, and dropped.
"""

import math

import numpy as np

from cptkit.compiled.jit import checkpoint, kernel, subroutine
from cptkit.models.costs.gaussian import Mean
from cptkit.models.modes import FIRST, SECOND, WORK_ROWS, Modes, densities, fit_modes, pull, weigh
from cptkit.models.robust import despiked
from cptkit.models.scaling_kernel import level_noise, resolution
from cptkit.search.splits import greedy_path

COLUMNS = ("start", "split", "end", "size", "error", "freedom", "before", "deviance", "beyond")
"""Those of `level_shifts`. The deviance is against no shift, and `beyond` against one of the least size."""

SHORTEST = 2
"""One value alone may always be an outlier."""

BRIEFEST, BRIEFEST_EXCURSION = 5, 12
"""A level that is left again sooner was a burst of noise. One that is left back the same way needs longer."""

# In log n: what a proposal or a shift must save, and what a shift or a second mode adds to the criterion.
_PROPOSAL, _STANDING, _PENALTY = 1.5, 2.0, 2.5
# A mode is one that is visited again: the chain switches more often than this.
_LEAST_SWITCHES = 2.5
_MOST_CHALLENGED, _LONGEST_STAY = 32, 40
_FIT_STEPS = 300
# The autocorrelation that is memory, the longest lag tried, and the scores that show a period and a slope.
_MEMORY, _LONGEST_PERIOD, _PERIODIC, _SLOPED = 0.3, 400, 4.5, 3.5


def level_shifts(x: np.ndarray, least: tuple[float, float, float]) -> tuple[np.ndarray, bool]:
    """A row of `COLUMNS` for each shift, and whether this noise suits x: it has no season and little memory.

    `least` is the least rise, the least fall, and a share of the level to add to either.
    """
    return _level_shifts(x, despiked(x), least)


@kernel
def _level_shifts(
    x: np.ndarray, calm: np.ndarray, least: tuple[float, float, float]
) -> tuple[np.ndarray, bool]:
    n, estimate = x.size, level_noise(x)
    if estimate <= 0:  # there is no noise, and no shift either if it is 0
        return np.empty((0, len(COLUMNS))), estimate == 0
    unit, z, work = estimate, np.empty(n), np.empty((WORK_ROWS, n))
    for i in range(n):
        z[i] = (x[i] - x[0]) / unit
    # The noise is no finer than the rounding, or a mode would collapse onto one value.
    floor = max(0.4 * resolution(x) / unit, 0.02)

    path, count, misses, spent = _proposals((calm - x[0]) / unit), 0, 0, 0
    bounds, residuals, noise, best = _fit(z, path[:0], 0.0, floor, work)
    while count < path.size and (misses < 2 or count < 4):
        count, spent = min(max(2 * count, 1), path.size), checkpoint(spent + _FIT_STEPS * n)
        trial = _fit(z, path[:count], 0.0, floor, work)
        misses = misses + 1 if trial[3] >= best else 0
        if not misses:
            bounds, residuals, noise, best = trial
    weigh(residuals, noise, work)
    more = _proposals(_scores(residuals, noise, work) / noise.sigma)
    bounds, noise = _refined(z, residuals, bounds, more[:2], noise, floor, work)
    scaled = least[0] / unit, least[1] / unit, least[2]
    while True:
        likelihood, spent = weigh(residuals, noise, work)[0], checkpoint(spent + _FIT_STEPS * n)
        table, memory = _measured(z, residuals, bounds, noise, scaled, x[0] / unit, work)
        kept, gap = _standing(table, _STANDING * math.log(n)), noise.gap
        if kept.all() and 0 < len(table) <= _MOST_CHALLENGED:
            gap = _challenge(z, bounds, _criterion(likelihood, bounds, noise), table, kept, floor, work)
        if kept.all():
            break
        bounds, residuals, noise, _ = _fit(z, bounds[1:-1][kept], gap, floor, work)
        bounds, noise = _refined(z, residuals, bounds, more[:0], noise, floor, work)
    for j in range(len(table)):
        table[j, 3], table[j, 4], table[j, 6] = table[j, 3] * unit, table[j, 4] * unit, table[j, 6] * unit
    return table, _suits(residuals, bounds, noise, memory, work)


@kernel
def _proposals(z: np.ndarray) -> np.ndarray:
    """The splits of values in unit noise, the first found first."""
    n, sums = z.size, np.zeros(z.size + 1)
    for i in range(n):
        sums[i + 1] = sums[i] + z[i]
    none = np.empty((0, 3), np.int64)
    return greedy_path(
        Mean(sums), n, SHORTEST, False, _PROPOSAL * math.log(n), n // SHORTEST, none, sums[:0]
    )[0]


@kernel
def _bounds(splits: np.ndarray, n: int) -> np.ndarray:
    """0, the splits in order, and n, with no segment too short."""
    marked, bounds, count = np.zeros(n, np.bool_), np.zeros(splits.size + 2, np.int64), 1
    for split in splits:
        marked[split] = True
    for i in range(n - SHORTEST + 1):
        if marked[i] and i - bounds[count - 1] >= SHORTEST:
            bounds[count], count = i, count + 1
    bounds[count] = n
    return bounds[: count + 1]


@kernel
def _fit(
    z: np.ndarray, splits: np.ndarray, guess: float, floor: float, work: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Modes, float]:
    """The bounds, the residuals, the noise with one mode or two, and the criterion, for these splits.

    `guess` is at the gap between the modes, or 0.
    """
    n, bounds, residuals = z.size, _bounds(splits, z.size), z.copy()
    for j in range(bounds.size - 1):
        centre = np.sort(z[bounds[j] : bounds[j + 1]])[(bounds[j + 1] - bounds[j]) // 2]
        for i in range(bounds[j], bounds[j + 1]):
            residuals[i] -= centre
    ordered, other = np.sort(residuals), residuals.copy()
    low, high, first, third = (
        ordered[n // 15],
        ordered[n - 1 - n // 15],
        ordered[n // 4],
        ordered[n - 1 - n // 4],
    )
    noise, likelihood = fit_modes(
        residuals, bounds, Modes(max((third - first) / 1.35, floor), 0.02, 0.0, 0.0, 1.0), floor, work
    )

    # The second mode starts in the longer tail.
    level, gap = (first, high - first) if high > -low else (third, low - third)
    if guess:
        level, gap = (0.0 if abs(guess) > 2 * (third - first) else level), math.copysign(guess, gap)
    _move(other, level)
    start = Modes(max(min(abs(gap) / 3, 1.0), floor), 0.02, gap, 0.15, 0.3)
    modes, better = fit_modes(other, bounds, start, floor, work)
    if _realigned(other, bounds, modes, work):
        modes, better = fit_modes(other, bounds, modes, floor, work)
    _, entries, exits, _ = weigh(other, modes, work)
    one, two = _criterion(likelihood, bounds, noise), _criterion(better, bounds, modes)
    if two < one and entries + exits > _LEAST_SWITCHES:
        return bounds, other, modes, two
    return bounds, residuals, noise, one


@subroutine
def _criterion(likelihood: float, bounds: np.ndarray, noise: Modes) -> float:
    return _PENALTY * math.log(bounds[-1]) * (bounds.size - 2 + (noise.enter > 0)) - 2 * likelihood


@kernel
def _challenge(
    z: np.ndarray,
    bounds: np.ndarray,
    criterion: float,
    table: np.ndarray,
    kept: np.ndarray,
    floor: float,
    work: np.ndarray,
) -> float:
    """Ask of each shift, and of up to four in a row, whether they are only long stays in a second mode.

    That caps their deviances in the table. If it is the better account they leave `kept`, and its gap is
    returned.
    """
    best, gap, first, last, spent = criterion, 0.0, 0, 0, 0
    for j in range(len(table)):
        for stop in range(j + 1, min(j + 4, len(table)) + 1):
            lengths = bounds[j + 1] - bounds[j], bounds[j + 2] - bounds[j + 1]
            if (min(lengths) if stop == j + 1 else lengths[1]) > _LONGEST_STAY:
                continue
            spent = checkpoint(spent + _FIT_STEPS * z.size)
            others = np.concatenate((bounds[1 : j + 1], bounds[stop + 1 : -1]))
            _, _, noise, rival = _fit(z, others, table[j, 3], floor, work)
            if noise.enter > 0:
                saved = max(rival - criterion + _PENALTY * math.log(z.size), 0.0)
                for k in range(j, stop):
                    table[k, 7], table[k, 8] = min(table[k, 7], saved), min(table[k, 8], saved)
                if rival < best:
                    best, gap, first, last = rival, table[j, 3], j, stop
    for k in range(first, last):
        kept[k] = False
    return gap


@subroutine
def _move(residuals: np.ndarray, by: float) -> None:
    for i in range(residuals.size):
        residuals[i] -= by


@kernel
def _realigned(residuals: np.ndarray, bounds: np.ndarray, noise: Modes, work: np.ndarray) -> bool:
    """Move any segment's level that has settled on the wrong mode, and say whether one did."""
    moved = False
    for j in range(bounds.size - 1):
        part = residuals[bounds[j] : bounds[j + 1]]
        likelihood, _, _, dwelt = weigh(part, noise, work)
        move = noise.gap if 2 * dwelt > part.size else -noise.gap
        _move(part, move)
        if weigh(part, noise, work)[0] > likelihood:
            moved = True
        else:
            _move(part, -move)
    return moved


@kernel
def _scores(residuals: np.ndarray, noise: Modes, work: np.ndarray) -> np.ndarray:
    """After `weigh`: the residuals less their modes, with outliers at 0."""
    scores = np.empty(residuals.size)
    for i in range(residuals.size):
        scores[i] = (work[FIRST, i] + work[SECOND, i]) * residuals[i] - work[SECOND, i] * noise.gap
    return scores


@kernel
def _refined(
    z: np.ndarray,
    residuals: np.ndarray,
    bounds: np.ndarray,
    more: np.ndarray,
    noise: Modes,
    floor: float,
    work: np.ndarray,
) -> tuple[np.ndarray, Modes]:
    """Add `more` splits, move each to its likeliest place, and refit. The residuals follow."""
    if more.size:
        bounds = _bounds(np.concatenate((bounds[1:-1], more)), z.size)
        for j in range(bounds.size - 1):  # where a split gave way to another, its rows join the next level
            level = z[bounds[j + 1] - 1] - residuals[bounds[j + 1] - 1]
            for i in range(bounds[j], bounds[j + 1]):
                residuals[i] = z[i] - level
        noise = fit_modes(residuals, bounds, noise, floor, work)[0]
    share = noise.enter / (noise.enter + noise.leave)
    for j in range(1, bounds.size - 1):
        start, end = bounds[j - 1], bounds[j + 1]
        before, after, total, best = (
            z[start] - residuals[start],
            z[end - 1] - residuals[end - 1],
            0.0,
            -np.inf,
        )
        for i in range(start, end - SHORTEST):
            old, new = densities(z[i] - before, noise), densities(z[i] - after, noise)
            total += math.log(
                ((1 - share) * old[0] + share * old[1] + old[2])
                / ((1 - share) * new[0] + share * new[1] + new[2])
            )
            if total > best and i + 1 - start >= SHORTEST:
                best, bounds[j] = total, i + 1
        for i in range(start, end):
            residuals[i] = z[i] - (before if i < bounds[j] else after)
    return bounds, fit_modes(residuals, bounds, noise, floor, work)[0]


@kernel
def _likelihood(
    z: np.ndarray, split: int, size: float, before: float, after: float, noise: Modes, work: np.ndarray
) -> float:
    """The best for a window with a shift of this size, starting from either side's level, and between."""
    residuals, level, best = z.copy(), 0.0, -np.inf
    _move(residuals[split:], size)
    chosen, between = before, (split * before + (z.size - split) * (after - size)) / z.size
    for start in (before, after - size, between):
        _move(residuals, start - level)
        level, likelihood = start, weigh(residuals, noise, work)[0]
        if likelihood > best:
            best, chosen = likelihood, start
    if chosen != level:
        _move(residuals, chosen - level)
        weigh(residuals, noise, work)
    for _ in range(2):
        _move(residuals, pull(residuals, 0, z.size, noise, work)[0])
        best = max(best, weigh(residuals, noise, work)[0])
    return best


@kernel
def _measured(
    z: np.ndarray,
    residuals: np.ndarray,
    bounds: np.ndarray,
    noise: Modes,
    least: tuple[float, float, float],
    origin: float,
    work: np.ndarray,
) -> tuple[np.ndarray, float]:
    """After `weigh`: a row of `COLUMNS` for each shift, and the memory that the noise leaves unexplained."""
    n, table, spent = z.size, np.empty((bounds.size - 2, len(COLUMNS))), 0
    memory = _correlation(_scores(residuals, noise, work), 1) + bounds.size / n
    # Memory that shows widens the errors, and estimating it costs degrees of freedom.
    rho = min(memory, 0.95) if memory * math.sqrt(n) > 1 else 0.0
    inflation, freedom = (1 + rho) / (1 - rho), max((n - bounds.size + 1) / (3 if rho else 1), 1.0)
    for j in range(len(table)):
        start, split, end = bounds[j], bounds[j + 1], bounds[j + 2]
        window, first, spent = z[start:end], split - start, checkpoint(spent + _FIT_STEPS * (end - start))
        before, after = z[start] - residuals[start], z[split] - residuals[split]
        size, level = after - before, origin + before + noise.gap * noise.enter / (noise.enter + noise.leave)
        full, error = (
            weigh(residuals[start:end], noise, work)[0],
            noise.sigma * math.sqrt(1 / first + 1 / (end - split)),
        )
        smallest, saved = (least[0] if size > 0 else least[1]) + least[2] * abs(level), np.zeros(3)
        for k, rival in enumerate((0.0, min(smallest, abs(size)), abs(size) - 2 * error)):
            saved[k] = max(
                2
                * (
                    full
                    - _likelihood(window, first, math.copysign(1.0, size) * rival, before, after, noise, work)
                ),
                0.0,
            )
        # The likelihood's own curvature, which counts what outliers and uncertain modes cost.
        error *= math.sqrt(inflation * 4 / min(max(saved[2], 0.25), 4.0))
        row = (
            start * 1.0,
            split * 1.0,
            end * 1.0,
            size,
            error,
            freedom,
            level,
            saved[0] / inflation,
            saved[1] / inflation,
        )
        for k in range(len(row)):
            table[j, k] = row[k]
    return table, memory


@kernel
def _standing(table: np.ndarray, needed: float) -> np.ndarray:
    """Which shifts stay this round. Of weak neighbours only the weaker goes, as the other may then stand."""
    kept, deviances = np.ones(len(table), np.bool_), table[:, 7].copy()
    if len(table) and table[0, 1] < min(BRIEFEST, table[-1, 2] // 3):
        deviances[0] = 0.0
    for j in range(1, deviances.size):
        returns = table[j - 1, 3] * table[j, 3] < 0
        if table[j, 1] - table[j, 0] < (BRIEFEST_EXCURSION if returns else BRIEFEST):
            deviances[j - (deviances[j - 1] < deviances[j])] = 0.0
    for j in range(deviances.size):
        weakest = (j == 0 or deviances[j] < deviances[j - 1]) and (
            j + 1 == kept.size or deviances[j] <= deviances[j + 1]
        )
        kept[j] = not (weakest and deviances[j] < needed)
    return kept


@subroutine
def _correlation(x: np.ndarray, lag: int) -> float:
    products, squares = 0.0, 1e-300
    for i in range(lag, x.size):
        products, squares = products + x[i] * x[i - lag], squares + x[i] * x[i]
    return products / squares


@kernel
def _suits(residuals: np.ndarray, bounds: np.ndarray, noise: Modes, memory: float, work: np.ndarray) -> bool:
    """Whether the residuals show no period and, where a shift rests on it, no drift or slope."""
    n, reach, x, mean = residuals.size, abs(noise.gap) + 4 * noise.sigma, residuals.copy(), 0.0
    for i in range(n):
        x[i] = min(max(x[i], -reach), reach)
        mean += x[i] / n
    _move(x, mean)
    rho, squares = _correlation(x, 1), 1e-300
    for i in range(n - 1, 0, -1):
        x[i] -= rho * x[i - 1]
        squares += x[i] * x[i] / (n - 1)
    if bounds.size > 2 and rho > _MEMORY:
        autoregression = -n / 2 * (math.log(2 * math.pi * squares) + 1)
        if memory > _MEMORY or autoregression > weigh(residuals, noise, work)[0]:
            return False
    weigh(residuals, noise, work)
    x, product, leverage, squares = _scores(residuals, noise, work), 0.0, 0.0, 0.0
    for j in range(bounds.size - 1):
        for i in range(bounds[j], bounds[j + 1]):
            time = i - (bounds[j] + bounds[j + 1] - 1) / 2
            product, leverage, squares = (
                product + time * x[i],
                leverage + time * time,
                squares + x[i] * x[i] / n,
            )
    if bounds.size > 2 and product**2 > _SLOPED**2 * leverage * squares:
        return False
    for i in range(n - 1, 0, -1):
        x[i] -= memory * x[i - 1]
    for lag in range(2, min(n // 3, _LONGEST_PERIOD) + 1):
        if abs(_correlation(x[1:], lag)) * math.sqrt(n - lag) > _PERIODIC:
            return False
    return True
