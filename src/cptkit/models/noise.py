"""What a fit's residuals say about the noise: its memory, its tails and how its columns move together."""

import math
from typing import NamedTuple

import numpy as np

from cptkit.models.arma import Arma

MOST_PERSISTENT = 0.999
"""A random walk is treated as an AR(1) process with this coefficient."""

# Residuals come from data scaled to a range of 1, so a deviation below this is floating-point error.
_LEAST_DEVIATION = 1e-12
_MOST_WHITENED_COLUMNS = 500
_LEAST_DRIFT = 3.0
_NEARBY = 100


class Noise(NamedTuple):
    """ARMA noise in one column or several.

    Attributes
    ----------
    memory : each column's coefficients, with innovations of unit variance
    scales : each column's innovation deviation
    rotation : makes scaled innovations uncorrelated, or None where they are left as they are. With one, the
        columns share their memory
    dispersion : how much noisier long sums are than all that implies; at least 1
    sharing : for columns that are not rotated, how many of them amount to one independent column
    tails : the degrees of freedom of the innovations' t distribution: infinite if they look Gaussian
    """

    memory: tuple[Arma, ...]
    scales: np.ndarray
    rotation: np.ndarray | None = None
    dispersion: float = 1.0
    sharing: float = 1.0
    tails: float = math.inf

    @classmethod
    def of(cls, columns: tuple[Arma, ...]) -> "Noise":
        """Independent columns, each with its own fit."""
        memory = tuple(each._replace(variance=1.0) for each in columns)
        return cls(memory, np.sqrt([each.variance for each in columns]))

    @property
    def rho(self) -> float:
        """The columns' mean autocorrelation at lag one."""
        return sum(each.autocorrelation for each in self.memory) / len(self.memory)

    @property
    def reach(self) -> int | None:
        """The rows within which a drift takes up 95% of a jump, or None if the noise hardly drifts."""
        if any(each.persistence < _LEAST_DRIFT for each in self.memory):
            return None
        return 2 + math.ceil(3 / (1 - max(0.0, *(each.ma for each in self.memory))))

    def is_local(self, split: int, n: int, sloped: bool) -> bool:
        """Whether a step at `split` of n rows shows more in its own jump than in the means of its sides."""
        if self.reach is None:
            return False
        # A line takes up three quarters of what the means would say.
        weight = split * (n - split) / n / (4 if sloped else 1)
        jump = np.append([0.0, 0.0], np.ones(2 * self.reach))[None]
        return all(weight / each.persistence**2 < np.sum(each.whiten(jump) ** 2) for each in set(self.memory))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """(n, columns) values whose innovations are uncorrelated, with unit variance."""
        scaled = values / np.where(self.scales > 0, self.scales, np.inf)
        return scaled if self.rotation is None else scaled @ self.rotation

    def whiten(self, values: np.ndarray, bounds: np.ndarray | None = None) -> np.ndarray:
        """Those innovations. `bounds` is as for `innovations`."""
        return self.standardised(innovations(values, self.memory, bounds))

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, columns) of fresh noise."""
        shape = n, len(self.scales) if self.rotation is None else self.rotation.shape[1]
        if math.isinf(self.tails):
            shocks = rng.standard_normal(shape)
        else:
            shocks = rng.standard_t(self.tails, shape) * math.sqrt(1 - 2 / self.tails)
        shocks = shocks if self.rotation is None else shocks @ np.linalg.pinv(self.rotation)
        columns = [each.colour(x) for each, x in zip(self.memory, shocks.T, strict=True)]
        return np.column_stack(columns) * self.scales

    def with_tails(self, residuals: np.ndarray, bounds: np.ndarray) -> "Noise":
        """Noise that was estimated from clipped residuals, with the size and tails of these whole ones."""
        shocks = innovations(residuals, self.memory, bounds) / self.scales
        # A t distribution with 4 degrees of freedom seldom passes this. What does is an outlier, and no tail.
        limit = 3 * len(shocks) ** 0.25
        shocks = shocks.clip(-limit, limit)
        sizes = np.sqrt(np.maximum(np.mean(shocks**2, axis=0), 1.0))
        return self._replace(scales=self.scales * sizes, tails=tail_freedom(shocks))

    def in_units(self, units: np.ndarray, varying: np.ndarray) -> "Noise":
        """The noise of the `varying` columns, times their units, beside constant columns that have none."""
        scales, own = np.zeros(len(varying)), iter(self.memory)
        scales[varying], rotation = self.scales * units, None
        if self.rotation is not None:
            rotation = np.zeros((len(varying), self.rotation.shape[1]))
            rotation[varying] = self.rotation
        memory = tuple(next(own) if each else Arma() for each in varying)
        return self._replace(memory=memory, scales=scales, rotation=rotation)


def estimate_noise(
    residuals: np.ndarray,
    n_parameters: int,
    found: tuple[Arma, ...] = (),
    bounds: np.ndarray | None = None,
    missing: np.ndarray | None = None,
) -> Noise:
    """The noise behind (n, columns) residuals, each column of which has had `n_parameters` fitted.

    Parameters
    ----------
    found : each column's memory, if it is known. It is kept where it says more than one AR(1) for them all
    bounds : those of the segments that were fitted
    missing : the cells that only stand in for a gap
    """
    if missing is not None:
        return _noise_with_gaps(residuals, n_parameters, found, bounds, missing)
    n, n_columns = residuals.shape
    rho = autocorrelation(residuals, n_parameters)
    own = any(_says_more(each, rho, n, n_columns) for each in found)
    memory = found if own else (Arma(rho),) * n_columns
    shocks = innovations(residuals, memory, bounds)
    scales = np.sqrt(np.einsum("ij,ij->j", shocks, shocks) / max(n - n_parameters, 1))
    scales = np.maximum(scales, _LEAST_DEVIATION)
    shocks = shocks / scales
    dispersion = _slow_dispersion(shocks)
    if n_columns == 1:
        return Noise(memory, scales, dispersion=dispersion)
    if own or n_columns > min((n - n_parameters) / 4, _MOST_WHITENED_COLUMNS):
        return Noise(memory, scales, dispersion=dispersion, sharing=_common_factor(shocks))
    return Noise(memory, scales, _rotation(shocks, n_parameters), dispersion * n / (n - n_columns))


def _says_more(memory: Arma, rho: float, n: int, n_columns: int) -> bool:
    """Whether a column's memory is more than AR(1) with `rho`. Among several, some seem so by chance."""
    if n_columns == 1:
        return bool(memory.ar2 or memory.ma or memory.ar1 > rho)
    if memory.ar2 or memory.ma:
        return n * math.log(memory.inflation / Arma(rho).inflation) > 3 * math.log(n * n_columns)
    return memory.ar1 > rho + 4 / math.sqrt(n)


def _noise_with_gaps(
    residuals: np.ndarray,
    n_parameters: int,
    found: tuple[Arma, ...],
    bounds: np.ndarray | None,
    missing: np.ndarray,
) -> Noise:
    """Each column's own noise, from the cells that it has."""
    columns = []
    for column, gaps in enumerate(missing.T):
        rows = np.flatnonzero(~gaps)
        own = None if bounds is None else np.unique(rows.searchsorted(bounds))
        columns.append(estimate_noise(residuals[rows, column, None], n_parameters, found[column:][:1], own))
    noise = Noise(tuple(each.memory[0] for each in columns), np.array([each.scales[0] for each in columns]))
    return noise._replace(sharing=_common_factor(noise.whiten(residuals, bounds) * ~missing))


def innovations(values: np.ndarray, memory: tuple[Arma, ...], bounds: np.ndarray | None = None) -> np.ndarray:
    """What each row of (n, columns) values adds to the rows before it. One memory serves for all the columns.

    Where noise wanders, two segments' means say little of the jump between them, so the residuals jump too.
    Given their `bounds`, each segment then starts afresh.
    """
    distinct = set(memory)
    if bounds is not None and any(each.wanders for each in distinct):
        return np.concatenate([innovations(part, memory) for part in np.split(values, bounds[1:-1])])
    if len(distinct) == 1:
        return memory[0].whiten(values.T).T
    return np.column_stack([each.whiten(x[None])[0] for each, x in zip(memory, values.T, strict=True)])


def autocorrelation(residuals: np.ndarray, n_parameters: int) -> float:
    """The columns' mean lag-one autocorrelation, with what fitting took away put back. Never negative."""
    squares = np.einsum("ij,ij->j", residuals, residuals)
    noisy = squares > len(residuals) * _LEAST_DEVIATION**2
    if not noisy.any():
        return 0.0
    rho = float(np.mean(np.einsum("ij,ij->j", residuals[1:], residuals[:-1])[noisy] / squares[noisy]))
    bias = (n_parameters * (1 + rho) + 2 * rho) / len(residuals)
    return min(max(rho + min(bias, 0.25), 0.0), MOST_PERSISTENT)


def long_run_variance(scores: np.ndarray, n_parameters: int) -> float:
    """The variance that each row adds to a long sum of (n, columns) centred scores.

    Columns that move together count as they would if they all changed at once.
    """
    rho = autocorrelation(scores, n_parameters)
    variance = max(np.mean(scores**2), np.mean(scores.sum(axis=1) ** 2) / scores.shape[1])
    return float(variance) * (1 + rho) / (1 - rho)


def tail_freedom(residuals: np.ndarray) -> float:
    """The degrees of freedom of a t with the columns' largest kurtosis, or infinity if that is not high."""
    squares = residuals * residuals
    variances = np.maximum(squares.mean(axis=0), _LEAST_DEVIATION**2)
    excess = float((np.einsum("ij,ij->j", squares, squares) / (len(squares) * variances**2)).max()) - 3
    return 4 + 6 / excess if excess > 2.5 * math.sqrt(24 / len(squares)) else math.inf


def mostly_wanders(residuals: np.ndarray) -> bool:
    """Whether some column's usual move is small beside its usual distance from its median.

    Bursts have memory too, but between them the noise keeps to its level.
    """
    distances = np.median(np.abs(residuals - np.median(residuals, axis=0)), axis=0)
    return bool((distances > 1.5 * np.median(np.abs(np.diff(residuals, axis=0)), axis=0)).any())


def has_two_modes(residuals: np.ndarray) -> bool:
    """Whether Sarle's bimodality coefficient is nearer 1, that of two points, than 1/3, the normal's."""
    if residuals.std() <= _LEAST_DEVIATION:
        return False
    z = (residuals - residuals.mean()) / residuals.std()
    return bool(1 + np.mean(z * z * z) ** 2 > 2 / 3 * np.mean((z * z) ** 2))


def local_variance(shocks: np.ndarray) -> np.ndarray:
    """The variance of (n, columns) innovations near each row, over that of them all."""
    n, squares = len(shocks), np.sum((shocks - shocks.mean(axis=0)) ** 2, axis=1) + _LEAST_DEVIATION
    width = min(2 * _NEARBY, n)
    # A quiet stretch leans on the whole a little, or any move in it would be certain.
    sums = np.append(0.0, np.cumsum(squares / squares.mean() + 0.01)) / 1.01
    starts = np.clip(np.arange(n) - _NEARBY, 0, n - width)
    return (sums[starts + width] - sums[starts]) / width


def unevenness(squares: np.ndarray, split: int) -> float:
    """The noisier side's variance over that of both sides, where they clearly differ; otherwise 1."""
    sides = squares[:split], squares[split:]
    if min(map(len, sides)) < 5:
        return 1.0
    low, high = sorted(float(side.mean()) for side in sides)
    error = math.sqrt(sum(2 / len(side) for side in sides))
    return high / float(squares.mean()) if high > max(low * math.exp(3 * error), 1e-6) else 1.0


def _rotation(shocks: np.ndarray, n_parameters: int) -> np.ndarray:
    """What makes columns of unit variance uncorrelated."""
    correlation = shocks.T @ shocks / (len(shocks) - n_parameters)
    np.fill_diagonal(correlation, 1.0)
    variances, directions = np.linalg.eigh(correlation)
    kept = variances > 1e-9  # a repeated column is no new evidence
    return directions[:, kept] / np.sqrt(variances[kept])


def _slow_dispersion(shocks: np.ndarray) -> float:
    """The variance of block sums over what independence gives, where it is clearly larger; otherwise 1."""
    size = min(round(len(shocks) ** (1 / 3)) * 2, 50)
    count = len(shocks) // size
    if count < 8:
        return 1.0
    sums = shocks[: count * size].reshape(count, size, -1).sum(axis=1)
    ratio = float(np.mean(sums**2)) / size
    return ratio if ratio > 1 + 2.5 * math.sqrt(2 / sums.size) else 1.0


def _common_factor(shocks: np.ndarray) -> float:
    """The variance along the leading direction, over the most that independent columns would show."""
    n, n_columns = shocks.shape
    direction = shocks[0] + shocks.mean(axis=0) + 1e-3
    for _ in range(10):
        direction = shocks.T @ (shocks @ (direction / max(np.linalg.norm(direction), 1e-300))) / n
    leading = float(np.linalg.norm(direction))
    return leading if leading > 1.1 * (1 + math.sqrt(n_columns / n)) ** 2 else 1.0
