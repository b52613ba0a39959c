"""Power, inverted: the smallest change that can be found, and the shortest series that finds one."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from cptkit.core import checks
from cptkit.core.display import Printable, readable
from cptkit.core.progress import ProgressBar
from cptkit.data.noise import DEFAULT_DF, NoiseSpec
from cptkit.data.one_change import OneChange, one_change
from cptkit.studies.planning.power import HIGH_NULL_RATE, report_failures
from cptkit.studies.planning.trials import MAX_LENGTH, Experiment, Tally, make_experiment

if TYPE_CHECKING:
    from plotnine import ggplot

LARGEST_JUMP = 2.0**16
MAX_SAMPLE_SIZE = 1_000_000
_SHORTEST = 4
_RELATIVE_PRECISION = 0.005


@dataclass(frozen=True, eq=False, repr=False)
class Requirement(Printable):
    """The jump or the length at which a method reaches a target power.

    Attributes
    ----------
    quantity : {"jump", "n"}
    value : number
        NaN if the target cannot be reached. `message` then says why.
    ci_lower, ci_upper : number
        The 95% interval for the simulation's error. It has no end if the target is never clearly passed.
    null_rate : float
        The share of change-free series of that length with any detection.
    """

    quantity: str
    value: float
    ci_lower: float
    ci_upper: float
    target: float
    null_rate: float
    n_sim: int
    message: str
    _title: str
    _curve: pd.DataFrame

    @property
    def reachable(self) -> bool:
        return not math.isnan(self.value)

    @property
    def interval(self) -> tuple[float, float]:
        return self.ci_lower, self.ci_upper

    @property
    def curve(self) -> pd.DataFrame:
        """The power, with its interval, at each point that the search tried."""
        return self._curve.copy()

    def tidy(self) -> pd.DataFrame:
        """One row: quantity, value, ci_lower, ci_upper, target, reachable, null_rate and n_sim."""
        columns = ("quantity", "value", "ci_lower", "ci_upper", "target", "reachable", "null_rate", "n_sim")
        return pd.DataFrame([{column: getattr(self, column) for column in columns}])

    def plot(self) -> "ggplot":
        """Plot the power curve, the target, and where they cross."""
        from cptkit.plots.power import requirement_plot

        return requirement_plot(self.curve, self.quantity, self.target, self.value, self.message, self._title)

    def summary_parts(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [self._title, self.message]
        if self.null_rate > HIGH_NULL_RATE:
            parts.append(f"Some of that power is luck: {self.null_rate:.0%} of change-free series alarm too.")
        return parts


def min_detectable(
    n: int,
    power: float = 0.8,
    sigma: float = 1,
    method: Any = "pelt",
    location: float = 0.5,
    n_sim: int = 500,
    tolerance: float = 5,
    change_in: str = "mean",
    noise: NoiseSpec = "gauss",
    rho: float | None = None,
    df: float = DEFAULT_DF,
    *,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Requirement:
    """The smallest jump, in units of sigma, that a method finds with this power in n observations.

    Every jump is tried on the same noise.

    Parameters
    ----------
    n : int
        The length of the series.
    power : float
        The share of replicates in which the change must be found.
    sigma, method, location, n_sim, tolerance, change_in, noise, rho, df, seed, n_jobs, progress, **options
        As in `power`, with one value each.

    Returns
    -------
    Requirement
        The jump in `.value`, which is NaN if none reaches that power, with its interval and the power curve.

    Examples
    --------
    >>> import cptkit as cpt
    >>> round(cpt.min_detectable(200).value)
    1
    """
    n, target = checks.integer("n", n, 2, MAX_LENGTH), checks.probability("power", power)
    experiment = make_experiment(
        method, options, change_in=change_in, noise=noise, rho=rho, df=df, sigma=sigma, tolerance=tolerance,
        n_sim=n_sim, seed=seed,
    )  # fmt: skip
    with ProgressBar(progress) as bar:
        search = _Search(
            "jump", lambda jump: one_change(n, jump, location, experiment.change_in), experiment, n_jobs, bar
        )
        jump = 0.0
        while search.at(jump).ran and search.at(jump).interval[0] < target and jump < LARGEST_JUMP:
            jump = max(2 * jump, 0.5)
        report_failures(search.tried.values())
        return search.conclude(target, f"at n = {n:,}", f"with jumps up to {readable(jump)} sigma")


def sample_size(
    jump: float,
    power: float = 0.8,
    sigma: float = 1,
    method: Any = "pelt",
    location: float = 0.5,
    n_sim: int = 500,
    tolerance: float = 5,
    change_in: str = "mean",
    noise: NoiseSpec = "gauss",
    rho: float | None = None,
    df: float = DEFAULT_DF,
    *,
    max_n: int = 100_000,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Requirement:
    """The shortest series, up to `max_n`, in which a method finds this jump with this power.

    Every length is tried on the same noise around the change. More data shows that there is a change, but
    does not place it better, so at a fixed tolerance the power levels off, perhaps below the target.

    Parameters
    ----------
    jump : float
        The size of the change, in units of sigma.
    power : float
        The share of replicates in which the change must be found.
    max_n : int
        The longest series to try.
    sigma, method, location, n_sim, tolerance, change_in, noise, rho, df, seed, n_jobs, progress, **options
        As in `power`, with one value each.

    Returns
    -------
    Requirement
        The length in `.value`, which is NaN if none reaches that power, with its interval and the power
        curve.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.sample_size(2).value < 40, cpt.sample_size(0.5).reachable
    (True, False)
    """
    jump, target = checks.number("jump", jump), checks.probability("power", power)
    if jump == 0:
        raise ValueError("jump must not be 0: no length finds a change that is not there.")
    experiment = make_experiment(
        method, options, change_in=change_in, noise=noise, rho=rho, df=df, sigma=sigma, tolerance=tolerance,
        n_sim=n_sim, seed=seed,
    )  # fmt: skip
    experiment = dataclasses.replace(experiment, aligned=True)
    lengths = _doublings(location, checks.integer("max_n", max_n, _SHORTEST, MAX_SAMPLE_SIZE))

    def design(n: float) -> OneChange:
        return one_change(int(n), jump, location, experiment.change_in)

    with ProgressBar(progress) as bar:
        # One replicate shows cheaply which lengths are too short for the method.
        probe = _Search("n", design, dataclasses.replace(experiment, n_sim=1), n_jobs, bar)
        first = next((i for i, n in enumerate(lengths) if probe.at(n).ran), None)
        if first is None:
            report_failures(probe.tried.values())
        search, tallies = _Search("n", design, experiment, n_jobs, bar), []
        limit = f"with up to max_n = {lengths[-1]:,} observations"
        for n in lengths[max(0, (first or 0) - 1) :]:
            tallies.append(search.at(n))
            if tallies[-1].interval[0] >= target:
                break
            if _levels_off(tallies):
                limit = f"by a longer series: it levels off by n = {n:,}, so widen the tolerance"
                break
            if not tallies[-1].ran and len(tallies) > 1:
                limit = f"before the method fails, at n = {n:,} ({tallies[-1].error})"
                break
        report_failures([tally for tally in tallies if tally.ran])
        return search.conclude(target, f"for a jump of {readable(jump)} sigma", limit)


def _doublings(location: float, max_n: int) -> list[int]:
    """Lengths from the shortest that has room for the change, up to max_n."""
    one_change(max_n, 1, location, "mean")
    room = location + 1 if location >= 1 else 1 / min(location, 1 - location)
    lengths = [min(max_n, max(_SHORTEST, math.ceil(room)))]
    while lengths[-1] < max_n:
        lengths.append(min(2 * lengths[-1], max_n))
    return lengths


def _levels_off(tallies: list[Tally]) -> bool:
    """Whether the change has been all but always noticed over two doublings, which added no power."""
    last = tallies[-3:]
    noticed = len(last) == 3 and all(tally.share(tally.noticed) >= 0.98 for tally in last)
    return noticed and last[-1].power <= last[0].power + last[0].standard_error / 2


@dataclass
class _Search:
    """Power as a function of one quantity, simulated once at each point that is asked for."""

    quantity: str
    design: Callable[[float], OneChange]
    experiment: Experiment
    n_jobs: int
    bar: ProgressBar
    tried: dict[float, Tally] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.experiment.detectors) > 1:
            raise ValueError("this takes one method at a time. To compare several, use power().")

    def at(self, point: float) -> Tally:
        if point not in self.tried:
            self.tried[point] = self._run(self.design(point), f"{self.quantity} = {readable(point)}")
        return self.tried[point]

    def conclude(self, target: float, given: str, limit: str) -> Requirement:
        # Each bisection starts from the points of those before it, so the three come out in order.
        value = self._first(lambda tally: tally.power >= target)
        lower = self._first(lambda tally: tally.interval[1] >= target)
        upper = max(value, self._first(lambda tally: tally.interval[0] >= target))
        curve = pd.DataFrame(
            [
                (point, tally.power, *tally.interval)
                for point, tally in sorted(self.tried.items())
                if tally.ran
            ],
            columns=[self.quantity, "power", "ci_lower", "ci_upper"],
        )
        if value == math.inf:
            value = lower = upper = null_rate = math.nan
            message = f"Power {target:g} cannot be reached {limit}. The best was {curve['power'].max():.2f}."
        else:
            null = self._run(self.design(value)._replace(jump=0.0), "no change")
            null_rate, unit = null.share(null.alarmed), " sigma" if self.quantity == "jump" else ""
            span = (
                f"{readable(lower)} to {readable(upper)}"
                if upper < math.inf
                else f"from {readable(lower)} up"
            )
            message = (
                f"Power {target:g} needs {self.quantity} = {readable(value)}{unit} (95% interval {span})."
            )
        experiment = self.experiment
        title = f"{next(iter(experiment.detectors))}, {given}, to find {experiment.describe()}"
        return Requirement(
            self.quantity, value, lower, upper, target, null_rate, experiment.n_sim, message, title, curve
        )

    def _run(self, change: OneChange, description: str) -> Tally:
        (tally,) = self.experiment.run([change], self.n_jobs, self.bar, description).values()
        return tally

    def _first(self, enough: Callable[[Tally], bool]) -> float:
        """Bisect between the first point tried that has enough and the one before. Infinity if none has."""
        high = min((at for at, tally in self.tried.items() if enough(tally)), default=math.inf)
        low = max((at for at in self.tried if at < high), default=high)
        whole = self.quantity == "n"
        while high < math.inf and high - low > max(_RELATIVE_PRECISION * high, 1 if whole else 1e-6):
            middle = (low + high) // 2 if whole else (low + high) / 2
            low, high = (low, middle) if enough(self.at(middle)) else (middle, high)
        return high
