"""What was asked of a monitor, checked, and the test that it stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.series import LARGEST, SMALLEST
from cptkit.detectors.sequential.watcher import Baseline
from cptkit.registry import MONITORS, Method, find_monitor

SHORTEST_BASELINE = 5


@dataclass(frozen=True)
class Request:
    """A method and its options, with the points in each baseline, or else the known mean and sigma.

    `self_starting` says that no baseline was given, so that the clock runs from the first point.
    """

    method: str
    size: int
    self_starting: bool
    mean: Any
    sigma: Any
    options: dict[str, Any]

    @property
    def row(self) -> Method:
        return find_monitor(self.method)

    @property
    def columns(self) -> int | None:
        """How many columns the request implies, if it implies any."""
        listed = [len(each) for each in (self.mean, self.sigma) if checks.is_sequence(each)]
        return listed[0] if listed else None if self.row.multivariate else 1

    def built(self, columns: int, longest: int | None = None, guard: float = 0.0) -> Any:
        """The method's `Watcher` or `Learner`. `longest` caps the baseline."""
        row = self.row
        valid = row.options.union(row.keywords or ())
        for name in self.options:
            if name not in valid:
                checks.refuse_option(f"the {self.method} monitor", name, valid)
        if columns > 1 and not row.multivariate:
            instead = " or ".join(name for name, other in MONITORS.items() if other.multivariate)
            raise ValueError(
                f"the {self.method} monitor is univariate, but it was given {columns} columns. Choose one, "
                f"or use {instead}."
            )
        mean = _per_column("mean", self.mean, columns, -LARGEST)
        sigma = _per_column("sigma", self.sigma, columns, SMALLEST)
        if mean is not None and sigma is None:
            raise ValueError("a known mean needs a known sigma. Give both, or pass data as baseline=.")
        least = 0 if mean is not None else SHORTEST_BASELINE
        if checks.integer("baseline", self.size) < least:
            raise ValueError(
                f"the baseline is too short: it needs {least} observations, and has {self.size}."
            )
        return row.run(
            Baseline(int(min(self.size, longest or self.size)), columns, mean, sigma, guard=guard),
            **self.options,
        )


def _per_column(name: str, value: Any, columns: int, least: float) -> np.ndarray | None:
    if value is None:
        return None
    values = list(value) if checks.is_sequence(value) else [value] * columns
    if len(values) != columns:
        raise ValueError(f"{name} has {len(values)} values, but there are {columns} columns.")
    check = checks.positive if least > 0 else checks.number
    return np.array([checks.number(name, check(name, each), least, LARGEST) for each in values])
