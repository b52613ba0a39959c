"""The one-change design that `scenarios`, `power` and its inverses share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cptkit.core import checks

SHAPES = ("mean", "var", "meanvar", "slope")
MAX_JUMP = 1e9


class OneChange(NamedTuple):
    """A series of length n that changes after `location` points, by `jump` noise deviations."""

    n: int
    jump: float
    location: int
    change_in: str

    def apply(self, noise: np.ndarray, sigma: float = 1.0) -> np.ndarray:
        """A copy of noise of deviation sigma, with the change put into each series along the last axis."""
        series = noise.copy()
        after = series[..., self.location :]
        if self.change_in in ("var", "meanvar"):
            after *= _spread(self.jump, self.change_in)
        if self.change_in == "slope":
            after += self.jump * sigma * np.arange(1, after.shape[-1] + 1) / after.shape[-1]
        elif self.change_in != "var":
            after += self.jump * sigma
        return series


def one_change(n: int, jump: Any, location: Any, change_in: str) -> OneChange:
    """Check a design. The location is a fraction of n, or a position."""
    jump = checks.number("jump", jump, -MAX_JUMP, MAX_JUMP)
    if _spread(jump, change_in) <= 0:
        raise ValueError(f"jump={jump:g} leaves no positive deviation after a change in {change_in}.")
    if 0 < checks.number("location", location) < 1:
        position = round(location * n)
    else:
        position = int(location) if location == int(location) else 0
    if not 0 < position < n:
        raise ValueError(
            f"location must be a fraction between 0 and 1 or a whole position, and fall in 1..{n - 1} "
            f"for n={n}. {location} does not."
        )
    return OneChange(n, jump, position, change_in)


def levels[T](name: str, values: Any, check: Callable[[str, Any], T]) -> list[T]:
    """One value or several, as the checked and distinct levels of a grid."""
    checked = [check(name, value) for value in (values if checks.is_sequence(values) else [values])]
    if not checked:
        raise ValueError(f"{name} is empty: give at least one value.")
    return list(dict.fromkeys(checked))


def _spread(jump: float, change_in: str) -> float:
    return {"var": 1 + jump, "meanvar": 1 + jump / 2}.get(change_in, 1.0)
