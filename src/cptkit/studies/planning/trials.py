"""Simulated trials of detectors on one-change series: the engine of `power` and its inverses."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cptkit.api import Detector, detector_from, label_methods
from cptkit.core import checks
from cptkit.core.progress import ProgressBar
from cptkit.data.noise import Noise, NoiseSpec, make_noise
from cptkit.data.one_change import SHAPES, OneChange
from cptkit.models.kinds import kind_of
from cptkit.studies.failures import describe
from cptkit.studies.parallel import map_tasks, seed_blocks

MAX_LENGTH = 10_000_000
MAX_SIMULATIONS = 10_000_000
MAX_FITS = 100_000_000
MAX_POINTS = 10**12

# Each block of replicates has its own seed, so these two decide the random numbers.
_BLOCK, _ALIGNED_BLOCK = 32, 8
_POINTS_AT_ONCE = 2**16
_CHANGES_AT_ONCE = 8
_Z_95 = 1.959963984540054


class Tally(NamedTuple):
    """Counts over the replicates of one design. Those that failed are in `failed` and nowhere else."""

    ran: int = 0
    hits: int = 0
    total_error: int = 0
    detections: int = 0
    alarmed: int = 0
    noticed: int = 0  # with a detection within a tenth of the series from the change
    failed: int = 0
    error: str | None = None

    def plus(self, other: "Tally") -> "Tally":
        sums: list[Any] = [mine + theirs for mine, theirs in zip(self[:-1], other[:-1], strict=True)]
        return Tally._make([*sums, self.error or other.error])

    def share(self, count: float) -> float:
        return count / self.ran if self.ran else math.nan

    @property
    def power(self) -> float:
        return self.share(self.hits)

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.share(self.power * (1 - self.power)))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the power."""
        if not self.ran:
            return math.nan, math.nan
        weight = self.ran + _Z_95**2
        centre = (self.hits + _Z_95**2 / 2) / weight
        reach = _Z_95 * math.sqrt(self.hits * (1 - self.power) + _Z_95**2 / 4) / weight
        return centre - reach if self.hits else 0.0, centre + reach if self.hits < self.ran else 1.0


@dataclass(frozen=True)
class Experiment:
    """All that the designs of a study have in common.

    Designs of one length see the same noise. If `aligned`, so do those of different lengths, near the change.
    """

    detectors: dict[str, Detector]
    change_in: str
    noise: Noise
    sigma: float
    tolerance: float
    n_sim: int
    seed: int
    aligned: bool = False

    def run(
        self,
        changes: Sequence[OneChange],
        n_jobs: int,
        progress: bool | ProgressBar | None,
        description: str,
    ) -> dict[tuple[str, OneChange], Tally]:
        """The tally of each detector on each design."""
        fits = len(self.detectors) * len(changes) * self.n_sim
        points = len(self.detectors) * sum(change.n for change in changes) * self.n_sim
        if fits > MAX_FITS or points > MAX_POINTS:
            raise ValueError(
                f"this study needs {fits:,} fits of {points:,} points in all, past the limit of {MAX_FITS:,} "
                f"fits and {MAX_POINTS:.0e} points. Lower n_sim, or split the grid."
            )
        tasks = list(self._tasks(changes))
        outcomes = map_tasks(
            _run_task, tasks, self, n_jobs=n_jobs, progress=progress, description=description
        )
        tallies = dict.fromkeys(itertools.product(self.detectors, changes), Tally())
        for task, outcome in zip(tasks, outcomes, strict=True):
            for change, tally in zip(task.changes, outcome, strict=True):
                tallies[task.label, change] = tallies[task.label, change].plus(tally)
        return tallies

    def describe(self) -> str:
        """What was simulated, and any method that looks for something else."""
        kind = self.noise.kind
        noise = {"t": f"t({self.noise.df:g})", "ar1": f"ar1({self.noise.rho:g})"}
        text = f"a change in {self.change_in} to within {self.tolerance:g}, in "
        text += "custom noise" if callable(kind) else f"{noise.get(kind, kind)} noise"
        for label, detector in self.detectors.items():
            model = detector.request.change_in or detector.method.change_in[0]
            if model != self.change_in and not detector.method.custom:
                text += f"; {label} looks for a change in {model}"
        return text

    def _tasks(self, changes: Sequence[OneChange]) -> Iterator["_Task"]:
        by_length: dict[int, list[OneChange]] = {}
        for change in changes:
            by_length.setdefault(change.n, []).append(change)
        for n, designs in by_length.items():
            size = _ALIGNED_BLOCK if self.aligned else min(_BLOCK, max(1, _POINTS_AT_ONCE // n))
            blocks = seed_blocks(self.seed, self.n_sim, size)
            for label, detector in self.detectors.items():
                # A method that takes many series at once is fast enough for Python's overhead to matter.
                bulk = detector.method.bulk is not None and not self.aligned and n <= _POINTS_AT_ONCE
                many = max(1, _POINTS_AT_ONCE // (n * size)) if detector.method.bulk else 1
                for some in _batched(designs, _CHANGES_AT_ONCE if bulk else 1):
                    yield from (_Task(label, some, batch) for batch in _batched(blocks, many))


def make_experiment(
    method: Any,
    options: dict[str, Any],
    *,
    change_in: str,
    noise: NoiseSpec,
    rho: float | None,
    df: float,
    sigma: float,
    tolerance: float,
    n_sim: int,
    seed: int,
) -> Experiment:
    """Check the arguments that `power` and its inverses share."""
    change_in, seed = checks.choice("change_in", change_in, SHAPES), checks.integer("seed", seed, most=2**64)
    if is_one_request(method):
        method = {"method": "pelt", **method}
    detectors = {
        label: _aimed(detector_from(spec, seed=seed, **options), change_in)
        for label, spec in label_methods(method).items()
    }
    return Experiment(
        detectors,
        change_in,
        make_noise(noise, df, rho),
        checks.number("sigma", checks.positive("sigma", sigma), 1e-100, 1e100),
        checks.number("tolerance", tolerance, 0),
        checks.integer("n_sim", n_sim, 1, MAX_SIMULATIONS),
        seed,
    )


def is_one_request(method: Any) -> bool:
    """Whether this is a dict of `detect` arguments, and not of labelled methods."""
    arguments = {"change_in", *checks.SHARED_OPTIONS}
    return isinstance(method, Mapping) and ("method" in method or set() < set(method) <= arguments)


def _aimed(detector: Detector, change_in: str) -> Detector:
    """The detector set to the simulated kind of change, unless it has been set or has no such model."""
    models = detector.method.change_in
    model = change_in if change_in in models else kind_of(change_in).special_case_of
    if detector.request.change_in is None and model in models[1:]:
        return detector.replace(change_in=model)
    return detector


class _Task(NamedTuple):
    label: str
    changes: list[OneChange]
    blocks: list[tuple[np.random.SeedSequence, int]]


def _batched(items: list[Any], size: int) -> Iterator[list[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _run_task(task: _Task, experiment: Experiment) -> list[Tally]:
    source, first, sigma = experiment.noise, task.changes[0], experiment.sigma
    around = first.location if experiment.aligned else None
    noise = np.concatenate(
        [source.draw(np.random.default_rng(seed), count, first.n, around) for seed, count in task.blocks]
    )
    if sigma != 1 and not callable(source.kind):
        noise *= sigma
    detector = experiment.detectors[task.label]
    return [_try(detector, each.apply(noise, sigma), each, experiment.tolerance) for each in task.changes]


def _try(detector: Detector, rows: np.ndarray, change: OneChange, tolerance: float) -> Tally:
    try:
        found, counts = detector.locate_rows(rows)
    except Exception as error:
        if len(rows) == 1:
            return Tally(failed=1, error=describe(error))
        tally = Tally()
        for row in rows:
            tally = tally.plus(_try(detector, row[None], change, tolerance))
        return tally
    starts = (counts.cumsum() - counts)[counts > 0]
    nearest = np.minimum.reduceat(np.abs(found - change.location), starts)
    errors = nearest[nearest <= tolerance]
    noticed = int(np.count_nonzero(nearest <= change.n / 10))
    return Tally(len(rows), len(errors), int(errors.sum()), len(found), len(nearest), noticed)
