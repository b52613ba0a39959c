"""What a change is measured against: the signal with the other changes, and the noise about it."""

import math

import numpy as np

from cptkit.inference.fitted import Fitted
from cptkit.inference.profiles import harmonics
from cptkit.models.arma import Arma
from cptkit.models.constants import EVIDENCE, LEAST_CYCLES
from cptkit.models.kinds import Shape
from cptkit.models.noise import MOST_PERSISTENT, Noise, estimate_noise, tail_freedom
from cptkit.models.robust import is_tied
from cptkit.models.signal import fit_signal, orthonormal, segment_bounds

ROUNDING = 1e-12
"""Values are scaled to a range of 1, so less than this is floating-point error."""

# Choosing a change's place takes as much of the slow noise as this many more parameters would.
_PER_PLACE = 1.5
# No noise is trusted to be Gaussian further out than its series can show. And with outliers drawn in, a sum
# of many has no heavier tails than if each were t with few degrees of freedom.
_LIGHTEST_TAILS, _HEAVIEST_TAILS = 10.0, 5.0


class Background:
    """A level or a line between changes, with the covariates and the seasons' harmonics throughout."""

    def __init__(self, fitted: Fitted, changepoints: np.ndarray, covariates: np.ndarray) -> None:
        self._fitted, n = fitted, len(covariates)
        self.bounds = segment_bounds(changepoints, n)
        others = self._centred(np.hstack((covariates, waves(fitted, 0, n))))
        others = others[:, np.abs(others).max(axis=0) > 1e-9]
        self._basis = orthonormal(others) if others.shape[1] else others
        self._slow = (len(changepoints) + 1) * (1 + fitted.model.sloped)
        self.spare = max(n - self._slow - self._basis.shape[1], 1)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        shape: Shape = "lines" if self._fitted.model.sloped else "levels"
        fitted = self._fitted
        return (
            values - fit_signal(values, fitted.times, self.bounds[1:-1], shape, fitted.weights)
        ) * fitted.roots

    def residuals(self, y: np.ndarray) -> np.ndarray:
        rest = self._centred(y[:, None])[:, 0]
        return rest - self._basis @ (self._basis.T @ rest)

    def without_outliers(self, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values with gross outliers drawn in, and their residuals.

        Among ties, the rest are the noise.
        """
        y, residuals, roots = whole, self.residuals(whole), np.ravel(self._fitted.roots)
        for _ in range(0 if is_tied(whole) else 20):  # a huge outlier drags the first fits with it
            signal, reach = y - residuals / roots, self._reach(np.abs(residuals)) / roots
            clipped = whole.clip(signal - reach, signal + reach)
            if (np.abs(clipped - y) <= reach / 10).all():
                break
            y, residuals = clipped, self.residuals(clipped)
        return y, residuals

    def _reach(self, sizes: np.ndarray) -> np.ndarray:
        """How far from the signal each row may lie. It grows with n, so that a size is still one of means."""
        lengths = np.diff(self.bounds)
        segments = np.arange(len(lengths)).repeat(lengths)
        own = sizes[np.lexsort((sizes, segments))][self.bounds[:-1] + (0.8 * (lengths - 1)).astype(np.int64)]
        deviations = np.maximum(own, np.quantile(sizes, 0.8)) / 1.28
        return 1.5 * len(sizes) ** 0.25 * deviations[segments] + ROUNDING

    def noise(self, residuals: np.ndarray, found: Arma, n_places: int) -> Noise:
        """The noise, with the `found` memory if that says more than AR(1).

        So many places were searched for.
        """
        n, column, count = len(residuals), residuals[:, None], self._slow + int(_PER_PLACE * n_places) + 1
        noise = estimate_noise(column, count, (), self.bounds)
        if found.ar2 or found.ma:
            # As `autocorrelation` does, put back what fitting took away.
            found = shifted(found._replace(variance=1.0), 2 * len(self.bounds) / n * (found.persistence > 1))
            fuller = estimate_noise(column, count, (found,), self.bounds)
            # Chance and fitted changes often make long sums look steadier. Only plain swings really do.
            gain = noise.scales[0] / fuller.scales[0]
            swings = found.rings and found.ar1 > 0 and 2 * n * math.log(gain) > EVIDENCE
            if swings or found.persistence > gain * noise.memory[0].persistence:
                noise = fuller
        tails = np.clip(tail_freedom(noise.whiten(column, self.bounds)), _HEAVIEST_TAILS, _LIGHTEST_TAILS)
        return noise._replace(scales=noise.scales * math.sqrt(max(n - count, 1) / self.spare), tails=tails)


def shifted(memory: Arma, by: float) -> Arma:
    """The memory with its partial autocorrelation at lag one moved."""
    rest = 1 - memory.ar2
    return memory._replace(ar1=rest * min(max(memory.ar1 / rest + by, -MOST_PERSISTENT), MOST_PERSISTENT))


def waves(fitted: Fitted, start: int, end: int) -> np.ndarray:
    """The seasons' first harmonics. Fitting them again frees a size of what the season took from it."""
    steps = fitted.steps[start:end]
    periods = tuple(each for each in fitted.model.periods if LEAST_CYCLES * each <= steps[-1] - steps[0] + 1)
    return harmonics(steps, periods) if periods else np.empty((end - start, 0))
