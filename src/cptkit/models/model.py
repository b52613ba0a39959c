"""What a fit takes its series to be."""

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
        noise = [
            [*each[:3], scale**2]
            for each, scale in zip(self.noise.memory, self.noise.scales.tolist(), strict=True)
        ]
        return {"shape": self.shape, "periods": list(self.periods), "noise": noise}

    @classmethod
    def from_description(cls, described: dict[str, Any]) -> "Model":
        """The inverse of `described`. Anything that is no such model raises."""
        memory = tuple(Arma(*map(float, each)) for each in described["noise"])
        if described["shape"] not in get_args(Shape) or not all(each.is_valid for each in memory):
            raise ValueError("its model is not a valid one")
        return cls(
            described["shape"], "gaussian", tuple(map(float, described["periods"])), Noise.of(memory), True
        )

    @property
    def sloped(self) -> bool:
        return self.shape in ("lines", "broken line")

    def fit(
        self,
        values: np.ndarray,
        times: np.ndarray,
        changepoints: np.ndarray,
        design: np.ndarray | None = None,
    ) -> np.ndarray:
        """The least-squares signal of (n, columns) values without their season, or their regression on a design."""
        if design is not None:
            return regression_signal(values, design, changepoints)
        return fit_signal(values, times, changepoints, self.shape)

    def whiten(self, residuals: np.ndarray) -> np.ndarray:
        """(n, columns) residuals as independent values of unit variance."""
        if self.noise is None:
            raise ValueError(
                "this model has no one noise to whiten: its changes are in the distribution itself."
            )
        return self.noise.whiten(residuals)

    def simulate(self, signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new (n, columns) series about this signal, with the model's season and fresh noise."""
        match self.family:
            case "poisson":
                return rng.poisson(signal).astype(float)
            case "exponential":
                return rng.exponential(signal)
            case "bernoulli":
                return (rng.random(signal.shape) < signal).astype(float)
        if self.noise is None:
            raise ValueError(
                "this model has no one noise to draw: its changes are in the distribution itself."
            )
        return signal + self.season + self.noise.draw(len(signal), rng)
