"""What a fit takes its series to be."""

import math
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from cptkit.models.arma import Arma
from cptkit.models.kinds import Shape, kind_of
from cptkit.models.noise import Noise
from cptkit.models.signal import fit_signal, regression_signal


@dataclass(frozen=True, eq=False)
class Model:
    """Signal + seasons + noise, or draws from a `family` whose mean is the signal.

    Attributes
    ----------
    shape : the signal between changes: a level each, one "constant", a line each, or one broken line
    periods : the seasons' lengths, in steps of the usual spacing
    noise : its size, memory and tails. None where the family or the kind of change leaves no one noise
    chosen : whether the method chose all this from the data, and each change's kind, instead of assuming it
    season : (n, columns), the seasons and any known effects at the observed rows, or 0

    Examples
    --------
    >>> import cptkit as cpt
    >>> model = cpt.detect(cpt.load_example("nile"), "pelt").model
    >>> model.shape, model.family, model.periods
    ('levels', 'gaussian', ())
    """

    shape: Shape
    family: str = "gaussian"
    periods: tuple[float, ...] = ()
    noise: Noise | None = None
    chosen: bool = False
    season: np.ndarray | float = field(default=0.0, repr=False)

    @classmethod
    def assumed(cls, change_in: str, family: str | None = None) -> "Model":
        """The model of a method that assumes independent noise and no season."""
        return cls(kind_of(change_in).signal, family or "gaussian")

    @classmethod
    def found(cls, change_in: str, sloped: bool, periods: tuple[float, ...], noise: Noise) -> "Model":
        """The model of a method that chose it."""
        kind = kind_of(change_in)
        return cls("lines" if sloped and not kind.sloped else kind.signal, "gaussian", periods, noise, True)

    def described(self) -> dict[str, Any]:
        """A model that a method `found`, in plain values."""
        assert self.noise is not None
        memory = [list(each[:3]) for each in self.noise.memory]
        scales = self.noise.scales.tolist()
        return {"shape": self.shape, "periods": list(self.periods), "memory": memory, "scales": scales}

    @classmethod
    def from_description(cls, described: dict[str, Any], n_columns: int) -> "Model":
        """The inverse of `described`. Anything that is no such model of this many columns raises."""
        shape, periods = described["shape"], tuple(map(float, described["periods"]))
        memory = tuple(Arma(float(ar1), float(ar2), float(ma)) for ar1, ar2, ma in described["memory"])
        scales = np.array(described["scales"], dtype=float)
        if not (
            shape in get_args(Shape)
            and scales.shape == (len(memory),) == (n_columns,)
            and all(each.is_valid for each in memory)
            and all(0 <= each < math.inf for each in (*periods, *scales))
        ):
            raise ValueError("its model is not a valid one")
        return cls(shape, "gaussian", periods, Noise(memory, scales), True)

    @property
    def sloped(self) -> bool:
        return self.shape in ("lines", "broken line")

    def fit(
        self,
        values: np.ndarray,
        times: np.ndarray,
        changepoints: np.ndarray,
        design: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """The least-squares signal of values that have no season, or their regression on a `design`.

        Here and in `whiten` and `simulate`, a series is (n,) or (n, columns), with no gaps.
        """
        table = _table(values)
        if design is None:
            return fit_signal(table, times, changepoints, self.shape, weights).reshape(values.shape)
        return regression_signal(table, design, changepoints).reshape(values.shape)

    def whiten(self, residuals: np.ndarray) -> np.ndarray:
        """Residuals as values of unit variance with no memory. A constant or repeated column may drop out."""
        white = self._one_noise("whiten").whiten(_table(residuals))
        return white[:, 0] if residuals.ndim == 1 else white

    def simulate(self, signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new series about this signal, with the model's season and fresh noise."""
        match self.family:
            case "poisson":
                return rng.poisson(signal).astype(float)
            case "exponential":
                return rng.exponential(signal)
            case "bernoulli":
                return (rng.random(signal.shape) < signal).astype(float)
        noise = self._one_noise("draw").draw(len(signal), rng)
        return signal + (self.season + noise).reshape(signal.shape)

    def _one_noise(self, verb: str) -> Noise:
        if self.noise is None:
            raise ValueError(f"this model has no one noise to {verb}: its distribution is what changes.")
        return self.noise


def _table(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("a model takes finite values with no gaps. Leave out the rows that have NaN.")
    return values.reshape(len(values), -1).astype(float, copy=False)
