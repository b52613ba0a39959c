"""Changepoints for a range of penalties (Haynes, Eckley and Fearnhead 2017).

As a function of the penalty, the optimal objective is the lower envelope of one line a segmentation.
Searching where two known lines cross either finds a line below them, or shows that there is none.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cptkit.api import Detector, MethodSpec
from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.display import Printable, counted, readable
from cptkit.core.series import Series
from cptkit.models.kinds import kind_of
from cptkit.result.segmentation import Segmentation
from cptkit.studies.inputs import series_and_detector
from cptkit.studies.parallel import map_tasks

if TYPE_CHECKING:
    from plotnine import ggplot

DEFAULT_SEARCH = "pelt"
_DECIDED_BY_THE_PATH = ("penalty", "n_changes", "max_changes")
_DEFAULT_SPAN = 10


class Solution(NamedTuple):
    changepoints: np.ndarray
    cost: float


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyPath(Printable):
    """Every optimal segmentation for a range of penalties, from the smallest penalty to the largest."""

    series: Series
    detector: Detector
    solutions: tuple[Solution, ...]
    bounds: tuple[float, ...]
    unit: float = 1.0
    """What a split saves by chance: 1 but for a user's cost."""

    @property
    def elbow(self) -> int:
        """The number of changes that stays optimal over the widest range of penalties, on a log scale.

        That is where the curve of cost against count turns most sharply. A log scale has no ends, so a wide
        range would favour its first and last solutions: penalties below 1 count for none, and those above
        10 log n do not count for the one without a change.
        """
        bounds = np.maximum(np.divide(self.bounds, self.unit), 1.0)
        if len(self.solutions[-1].changepoints) == 0:
            bounds[-1] = np.clip(_DEFAULT_SPAN * math.log(self.series.sample.n), bounds[-2], bounds[-1])
        widths = bounds[1:] / bounds[:-1]
        return len(self.solutions[np.flatnonzero(widths == widths.max())[-1]].changepoints)

    def tidy(self) -> pd.DataFrame:
        """One row a segmentation: penalty_min, penalty_max, n_changes, cost, changepoints."""
        original = self.series.sample.original
        return pd.DataFrame(
            {
                "penalty_min": self.bounds[:-1],
                "penalty_max": self.bounds[1:],
                "n_changes": [len(each.changepoints) for each in self.solutions],
                "cost": [each.cost for each in self.solutions],
                "changepoints": [tuple(original(each.changepoints).tolist()) for each in self.solutions],
            }
        )

    def select(self, n_changes: int | None = None) -> Segmentation:
        """The fit with this many changes, or at the elbow. Its request has a penalty inside its range."""
        count = self.elbow if n_changes is None else checks.integer("n_changes", n_changes)
        counts = [len(each.changepoints) for each in self.solutions]
        if count not in counts:
            nearest = sorted(sorted(counts, key=lambda each: abs(each - count))[:6])
            raise ValueError(
                f"no penalty in this range selects n_changes={count}. The nearest counts on the path are "
                f"{', '.join(map(str, nearest))}; detect(x, 'pelt', n_changes={count}) gives any count."
            )
        row = counts.index(count)
        return self.detector.replace(penalty=(self.bounds[row] + self.bounds[row + 1]) / 2).fit(self.series)

    def plot(self, kind: str = "elbow") -> "ggplot":
        """Cost against count ("elbow"), count against penalty ("path"), or the "segmentations" themselves."""
        from cptkit.plots import penalty_path

        match checks.choice("kind", kind, ("elbow", "path", "segmentations")):
            case "elbow":
                return penalty_path.elbow_plot(self.tidy(), self.elbow)
            case "path":
                return penalty_path.path_plot(self.tidy(), self.elbow)
        return penalty_path.segmentations_plot(self.tidy(), self.elbow, self.series.index)

    def summary_parts(self) -> list[str | pd.DataFrame]:
        table, (low, high) = self.tidy(), (readable(self.bounds[end]) for end in (0, -1))
        heading = f"{counted(len(table), 'optimal segmentation')} for penalties from {low} to {high}"
        return [
            f"{heading}. The elbow is at {counted(self.elbow, 'change')}.",
            table.assign(changepoints=table["changepoints"].map(readable)),
        ]


def crops(
    x: Any,
    change_in: str | None = None,
    pen_min: float | None = None,
    pen_max: float | None = None,
    *,
    method: MethodSpec | None = None,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> PenaltyPath:
    """Find every optimal segmentation for a range of penalties.

    Parameters
    ----------
    x : series or Segmentation
        One column. A fit supplies its model, family and sigma and, if its method is exact, its other options.
    change_in : str
        "mean" unless a fit says otherwise.
    pen_min, pen_max : float
        The range, log n to 10 log n by default. With your own `cost`, that is times its `cost_unit`.
    method : str
        An exact penalised method: "pelt" by default.
    n_jobs : int
        How many workers, or -1 for one a core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
    **options
        Passed to `detect`, such as `sigma`, `min_size`, `family` or `cost`.

    Returns
    -------
    PenaltyPath
        `.tidy()` has a row a segmentation, and `.select()` gives one as a fit.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.crops(cpt.load_example("nile")).select().changepoints
    array([28])
    """
    series, detector = _subject(x, change_in, method, options)
    series = series.using(detector.select(series.sample))
    sample = series.sample
    if sample.values.shape[1] > 1:
        raise ValueError(f"crops takes one column, but the data has {sample.values.shape[1]}. See batch().")
    unit = 1.0
    if "cost" in detector.request.options:
        unit = detector.replace(n_changes=0).find(sample).settings["cost_unit"]
    usual = unit * math.log(sample.n)
    low = usual if pen_min is None else checks.number("pen_min", pen_min, 0)
    high = _DEFAULT_SPAN * usual if pen_max is None else checks.number("pen_max", pen_max, 0)
    if low >= high:
        raise ValueError(f"pen_min ({low:g}) must be below pen_max ({high:g}).")

    def solve(penalties: list[float]) -> list[Solution]:
        return map_tasks(
            _solve, penalties, detector, sample, n_jobs=n_jobs, progress=progress, description="crops"
        )

    most, fewest = solve([low, high])
    known, gaps = {len(each.changepoints): each for each in (most, fewest)}, [(most, fewest)]
    while gaps := [(many, few) for many, few in gaps if len(many.changepoints) > len(few.changepoints) + 1]:
        found, searched, gaps = solve([max(_crossing(*gap), low) for gap in gaps]), gaps, []
        for (many, few), between in zip(searched, found, strict=True):
            if len(few.changepoints) < len(between.changepoints) < len(many.changepoints):
                known[len(between.changepoints)] = between
                gaps += [(many, between), (between, few)]
    return PenaltyPath(
        series, detector, *_envelope([known[k] for k in sorted(known, reverse=True)], low, high, unit), unit
    )


def _subject(
    x: Any, change_in: str | None, method: MethodSpec | None, options: dict[str, Any]
) -> tuple[Series, Detector]:
    for name in _DECIDED_BY_THE_PATH:
        if name in options:
            raise ValueError(f"crops tries every penalty, so {name} does not apply. Use pen_min and pen_max.")
    if method is None and isinstance(x, Segmentation) and not x.detector.replace().method.exact:
        method = DEFAULT_SEARCH
        own = kind_of(x.change_in).special_case_of or x.change_in
        change_in = change_in or (x.request.change_in if "cost" in x.request.options else own)
    elif method is None and not isinstance(x, Segmentation):
        method = DEFAULT_SEARCH
    series, detector = series_and_detector(
        x, method, options | ({"change_in": change_in} if change_in else {})
    )
    if not detector.method.exact:
        raise ValueError(
            f"crops needs an exact penalised search, such as pelt, and {detector.method.name} is not."
        )
    decided = set(_DECIDED_BY_THE_PATH) & set(detector.request.options)
    return series, detector.replace(**dict.fromkeys(decided))


def _solve(penalty: float, detector: Detector, sample: Sample) -> Solution:
    finding = detector.replace(penalty=penalty).find(sample)
    return Solution(finding.changepoints, finding.details["objective"] - penalty * len(finding.changepoints))


def _crossing(many: Solution, few: Solution) -> float:
    return (few.cost - many.cost) / (len(many.changepoints) - len(few.changepoints))


def _envelope(
    solutions: list[Solution], low: float, high: float, unit: float
) -> tuple[tuple[Solution, ...], tuple[float, ...]]:
    """The solutions that are optimal on a stretch of the range, not only in a tie, and its ends."""
    kept, starts = solutions[:1], [low]
    for solution in solutions[1:]:
        while kept and _crossing(kept[-1], solution) <= starts[-1] * (1 + 1e-9) + 1e-9 * unit:
            kept.pop()
            starts.pop()
        start = _crossing(kept[-1], solution) if kept else low
        if start < high:
            kept.append(solution)
            starts.append(start)
    return tuple(kept), (*starts, high)
