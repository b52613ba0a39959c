"""A sequential test in progress: a kernel, its settings and its state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cptkit.detectors.sequential import watcher_kernel
from cptkit.detectors.sequential.watcher_kernel import Reading

LOOK_BACK = 2048
"""How many recent scores are kept, by default, to locate a change after an alarm."""
MAX_COLUMNS = 1000
"""The most columns that any test watches."""

# Rounding to a unit can hide a deviation of up to half of it.
_ROUNDED, _NOISELESS = 0.25, 1e-6


class Alarm(NamedTuple):
    """`time` and `cp` count observations. `what` changed is a kind of change, or a column, or ""."""

    time: int
    cp: int
    statistic: float
    threshold: float
    size: float
    what: str = ""


class Times(NamedTuple):
    """The rows' time labels as numbers, if they have any. In a stream that is `dated`, they are seconds."""

    ticks: np.ndarray | None = None
    dated: bool = False


class Band(NamedTuple):
    """Where each value was expected to lie: (rows, columns), with NaN where nothing was expected."""

    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Baseline:
    """What each run of a test starts from.

    Attributes
    ----------
    size : the observations learned before the first test
    trusted : whether no change is looked for among them
    mean, sigma : known values, one for all columns or one for each. A known mean needs a known sigma
    noiseless : whether ties are known to be exact, and not the work of rounding
    guard : the deviations beyond which a value is drawn in before it is learned, or 0 to learn it as it is
    """

    size: int
    columns: int = 1
    mean: Any = None
    sigma: Any = None
    trusted: bool = True
    noiseless: bool = False
    guard: float = 0.0

    def first_split(self, shortest: int) -> int:
        return max(self.size, shortest) if self.trusted else shortest

    def moments(self) -> np.ndarray:
        table = np.zeros((self.columns, watcher_kernel.N_MOMENTS))
        table[:, watcher_kernel.TIE_SHARE] = _NOISELESS if self.noiseless else _ROUNDED
        table[:, watcher_kernel.GUARD] = self.guard
        if self.sigma is not None:
            table[:, watcher_kernel.SIGMA] = self.sigma
        if self.mean is not None:
            table[:, watcher_kernel.ORIGIN], table[:, watcher_kernel.MEAN_KNOWN] = self.mean, 1.0
        return table


@dataclass
class Watcher:
    """Calls `kernel(rows, clock, baseline.size, *constants, moments, *indices, *totals, *storage)`.

    Attributes
    ----------
    settings : the options as resolved
    indices : the shape of each integer array, and the largest value that each entry may hold
    totals : the shape of each array that a restart clears
    storage : the shape of each array that holds nothing beyond what the indices point to
    ranked : whether it uses ranks alone, and so takes noise of any distribution
    """

    kernel: Callable[..., Reading]
    baseline: Baseline
    settings: dict[str, Any]
    constants: tuple[Any, ...]
    indices: dict[str, tuple[Any, Any]]
    totals: dict[str, Any] = field(default_factory=dict)
    storage: dict[str, Any] = field(default_factory=dict)
    ranked: bool = False

    def __post_init__(self) -> None:
        self._blank = self.baseline.moments()
        self.state = {"moments": self._blank.copy()}
        self.state |= {name: np.zeros(shape, np.int64) for name, (shape, _) in self.indices.items()}
        self.state |= {name: np.zeros(shape) for name, shape in (self.totals | self.storage).items()}

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What the kernel takes after the rows and the clock. The arrays are only ever changed in place."""
        return (self.baseline.size, *self.constants, *self.state.values())

    @property
    def still_to_learn(self) -> int:
        return max(self.baseline.size - int(self.state["moments"][0, watcher_kernel.COUNT]), 0)

    def restart(self) -> None:
        """Forget everything that was learned."""
        self.state["moments"][:] = self._blank
        for name in (*self.indices, *self.totals):
            self.state[name].fill(0)

    def snapshot(self) -> dict[str, np.ndarray]:
        """A flat copy of each array, less its unused end."""
        return {name: _without_final_zeros(array.ravel()) for name, array in self.state.items()}

    def resume(self, snapshot: dict[str, np.ndarray]) -> None:
        """Take up a snapshot. Kernels check no bounds, so one that could lead them astray is refused."""
        for name, array in self.state.items():
            saved = snapshot[name]
            if saved.dtype != array.dtype or saved.ndim != 1 or saved.size > array.size:
                raise ValueError(f"its {name} do not fit its settings")
            array.fill(0)
            array.ravel()[: saved.size] = saved
        for name, (_, most) in self.indices.items():
            if ((self.state[name] < 0) | (self.state[name] > most)).any():
                raise ValueError(f"its {name} are out of range")
        if any(np.isnan(saved).any() for saved in snapshot.values()):
            raise ValueError("its state holds NaN")
        if (self.state["moments"][:, watcher_kernel.COUNT] < 0).any():
            raise ValueError("its count of observations is negative")


def _without_final_zeros(flat: np.ndarray) -> np.ndarray:
    used = flat != 0
    return flat[: flat.size - used[::-1].argmax() if used.any() else 0].copy()
