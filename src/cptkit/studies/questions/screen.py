"""Which of many series changed?"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.api import DEFAULT_METHOD, Detector, MethodSpec, detector_from, make_detector
from cptkit.core import checks
from cptkit.core.contract import Finding
from cptkit.core.display import Printable, counted, readable, shortened
from cptkit.core.labels import position_of
from cptkit.core.series import find_gaps
from cptkit.inference.effects.screening import MEASURES, discoveries, measured_shifts
from cptkit.inference.effects.sizes import Sizes
from cptkit.inference.effects.tails import t_tail
from cptkit.result.events import checked_events, match_events
from cptkit.result.segmentation import Segmentation
from cptkit.studies.comparing.batch import Batch
from cptkit.studies.comparing.panel import Panel, as_panel
from cptkit.studies.failures import describe
from cptkit.studies.parallel import map_tasks
from cptkit.studies.questions.effect import measures_of, require_one_column, selected_figures
from cptkit.studies.questions.wording import p_text, span_text

if TYPE_CHECKING:
    from plotnine import ggplot

LEVEL = 0.95
DIRECTIONS = {"both": "change", "up": "rise", "down": "fall"}
MOST_PRINTED = 20
_SHORTEST = 5
_MOST_POINTS_IN_A_TASK, _LEAST_TASKS = 10_000, 16


@dataclass(frozen=True)
class Question:
    """The checked arguments of `screen`. With no `detector`, each series gets the search that suits it."""

    fdr: float
    min_change: float | str | None
    direction: str
    recent: int | None
    detector: Detector | None

    @property
    def least(self) -> checks.LeastChange:
        return checks.least_change("min_change", self.min_change or 0)


@dataclass(frozen=True, eq=False, repr=False)
class Screen(Printable):
    """The changes that were flagged among many series."""

    panel: Panel
    question: Question
    flagged: pd.DataFrame
    failures: dict[int, str]

    @property
    def errors(self) -> dict[Any, str]:
        """Why each series that could not be screened failed, by name."""
        return dict(zip(self.panel.names[list(self.failures)].tolist(), self.failures.values(), strict=True))

    def tidy(self) -> pd.DataFrame:
        """One row a flagged change, largest first: series, the columns of `effect`, and qvalue."""
        members, changepoints = (self.flagged[name].to_numpy(np.int64) for name in ("member", "cp"))
        table = self.flagged.drop(columns=["member", "before"])
        table.insert(0, "series", self.panel.names[members])
        table.insert(2, "first_after", self.panel.labels_at(members, changepoints))
        return table

    def glance(self) -> pd.DataFrame:
        """One row a series: series, n, n_flagged (missing if it failed), error."""
        return self.panel.overview("n_flagged", self.flagged["member"].to_numpy(np.int64), self.failures)

    def plot(self, most: int = 12, *, events: Mapping[str, Any] | None = None) -> "ggplot":
        """A panel for each of the `most` flagged series that moved most, with any `events`."""
        from cptkit.plots.batch import Shown, nothing_plot, panels_plot
        from cptkit.plots.series import captioned

        ranked = self.ranked()
        shown: dict[str, Shown] = {}
        members = self.flagged["member"].drop_duplicates()
        fits = {
            row: self.fit_of(i) for row, i in members.iloc[: checks.integer("most", most, 1, 100)].items()
        }
        matches = self.match(events, list(fits.values()))
        for (row, fit), own in zip(fits.items(), matches, strict=True):
            name, change, when = ranked.loc[row, ["series", "change", "first_after"]]
            title = f"{len(shown) + 1}. {shortened(name, 32)}: {change} at {shortened(when, 19)}"
            shown[title] = Shown(fit.index, fit.series.values, fit.changepoints, _levels(fit), own)
        if not shown:
            return nothing_plot(self.headline)
        plot = panels_plot(list(shown), shown)
        caption = f"The {len(shown)} of {len(members):,} flagged series that moved most"
        return plot if len(shown) == len(members) else captioned(plot, caption)

    def fit_of(self, member: int) -> Segmentation:
        """The flagged changes of the series with this number, as a fit."""
        series, own = (
            self.panel.series(member),
            self.flagged[self.flagged["member"] == member].sort_values("cp"),
        )
        rows = series.sample.original(np.arange(series.sample.n)).searchsorted(own["cp"].to_numpy())
        finding = Finding(rows, change_in="mean", per_change={"kind": own["kind"].to_numpy(str)})
        return make_detector().result(series, finding, 0.0)

    @staticmethod
    def match(events: Mapping[str, Any] | None, fits: list[Segmentation]) -> list[pd.DataFrame | None]:
        """For each fit, `match_events` of those that fall within its series. Each must fall within some."""
        if events is None or not fits:
            return [None] * len(fits)
        inside: list[dict[str, Any]] = [{} for _ in fits]
        for name, when in checked_events(events).items():
            errors = []
            for own, fit in zip(inside, fits, strict=True):
                try:
                    position_of(fit.series, when, f"event {name!r}")
                    own[name] = when
                except ValueError as error:
                    errors.append(error)
            if len(errors) == len(fits):
                raise errors[0]
        return [match_events(fit, own) for fit, own in zip(fits, inside, strict=True)]

    @property
    def headline(self) -> str:
        """The answer in a sentence."""
        asked, count, screened = self.question, len(self.flagged), len(self.panel.names) - len(self.failures)
        noun = DIRECTIONS[asked.direction]
        words = counted(count, noun) if count else f"No {noun}"
        words += f" of over {readable(asked.min_change)}" if asked.min_change else ""
        words += f" within the last {asked.recent:,} times" if asked.recent else ""
        where = f"{self.flagged['member'].nunique():,} of " if count else ""
        words += f" in {where}{screened:,} series, at a false discovery rate of {100 * asked.fdr:g}%."
        return words + (f" {len(self.failures):,} more failed." if self.failures else "")

    def ranked(self) -> pd.DataFrame:
        """`tidy` for reading, all as text: series, first_after, change, interval and qvalue."""
        table = self.tidy()
        spans = [span_text(row) for row in table.to_dict("records")]
        return pd.DataFrame(
            {
                "series": [
                    " / ".join(map(str, name)) if isinstance(name, tuple) else str(name)
                    for name in table["series"]
                ],
                "first_after": table["first_after"].astype(str),
                "change": [each[0] for each in spans],
                "interval": [each[1] for each in spans],
                "qvalue": list(map(p_text, table["qvalue"])),
            },
            dtype=object,
        )

    def summary_parts(self) -> list[str | pd.DataFrame]:
        table, rest = self.ranked().head(MOST_PRINTED), len(self.flagged) - MOST_PRINTED
        more = [f"And {rest:,} smaller, which .tidy() or --format csv lists."] * (rest > 0)
        failures = [f"{name} failed: {message}" for name, message in itertools.islice(self.errors.items(), 5)]
        return [self.headline, *[table] * (len(table) > 0), *more, *failures]


def _levels(fit: Segmentation) -> np.ndarray:
    """Each segment's median, at each observed row."""
    parts = np.split(fit.series.sample.x, fit.finding.changepoints)
    return fit.series.spread(np.concatenate([np.full(len(part), np.median(part)) for part in parts]))


def screen(
    data: Any,
    fdr: float = 0.05,
    min_change: float | str | None = None,
    direction: str = "both",
    recent: int | None = None,
    *,
    by: Any = None,
    value: Any = None,
    time: Any = None,
    index: Any = None,
    method: MethodSpec | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Screen:
    """Find which of many series changed, with few false alerts among those flagged.

    Parameters
    ----------
    data : frame, 2-D array, mapping, list or Batch
        As for `batch`. Several rows of a series at one time are runs, and count as their median.
    fdr : float
        The share of the alerts that may be false, on average.
    min_change : float or str, optional
        A size in the data's units, or a percentage such as "3%". An alert for a smaller change is false too.
    direction : {"both", "up", "down"}
    recent : int, optional
        Keeps the changes in the last so many times.
    by, value, time, index
        As for `batch`. A column named like "commit" or "sha" is the time, in the order of the rows.
    method : str, dict or callable, optional
        Finds each series' changes. By default, a quick search for shifts of level under outliers and two
        modes does, and "auto" takes any series that shows a season or a drift.
    seed : int
        Seeds the method.
    n_jobs, progress
        As for `batch`.
    **options
        Arguments for `detect`, such as `period`. With any, the method takes every series.

    Returns
    -------
    Screen
        `.tidy()` has a row a flagged change, largest first: series, the columns of `effect`, and qvalue.
        `.glance()` has a row a series, and `.errors` those that failed.

    Examples
    --------
    >>> import cptkit as cpt, numpy as np, pandas as pd
    >>> timings = pd.DataFrame(np.random.default_rng(0).normal(100, 1, (60, 3)), columns=["a", "b", "c"])
    >>> timings.loc[40:, "b"] *= 1.1
    >>> cpt.screen(timings, min_change="3%").tidy()[["series", "cp", "percent"]].round()
      series  cp  percent
    0      b  40     10.0
    """
    if "covariates" in options:
        raise ValueError("screen does not take covariates, which belong to one series. Call effect on each.")
    own = method is not None or any(each is not None for each in options.values())
    detector = detector_from(method or DEFAULT_METHOD, **({"seed": seed} | options))
    if isinstance(data, Batch):
        if any(each is not None for each in (by, value, time, index)):
            raise ValueError("a batch has its series already, so by, value, time and index do not apply.")
        panel, detector, own = data.panel, detector if own else data.detector, True
    else:
        panel = as_panel(data, by, value, time, index, runs=True)
    question = Question(
        checks.probability("fdr", fdr),
        None if min_change is None else checks.SHARED_OPTIONS["min_change"]("min_change", min_change),
        checks.choice("direction", direction, DIRECTIONS),
        None if recent is None else checks.integer("recent", recent, 1),
        detector if own else None,
    )
    tasks = panel.tasks(min(sum(map(len, panel.values)) // _LEAST_TASKS + 1, _MOST_POINTS_IN_A_TASK))
    answers = map_tasks(
        _analyse, tasks, question, detector, n_jobs=n_jobs, progress=progress, description="screen"
    )
    failures = dict(sorted(failure for each in answers for failure in each.errors.items()))
    columns = ["member", "cp", *MEASURES]
    rows = np.concatenate([np.empty((0, len(columns))), *(rows for each in answers for rows in each.rows)])
    found = pd.DataFrame(rows, columns=columns).astype({"member": np.int64, "cp": np.int64})
    found["kind"] = np.array([kind for each in answers for kind in each.kinds], dtype=str)
    return Screen(
        panel, question, _flagged(found, panel, question, len(panel.names) - len(failures)), failures
    )


def _flagged(found: pd.DataFrame, panel: Panel, question: Question, n_series: int) -> pd.DataFrame:
    if question.direction != "both":
        found = found[found["size"] * (1 if question.direction == "up" else -1) > 0]
    if question.recent:
        found = found[panel.ages_at(found["member"].to_numpy(), found["cp"].to_numpy()) < question.recent]
    n_tests = n_series + int(found["member"].duplicated().sum())
    beyond = found["beyond"].to_numpy() if question.min_change else None
    real, qvalues = discoveries(found["pvalue"].to_numpy(), beyond, n_tests, question.fdr)
    kept = qvalues <= question.fdr
    found = found[kept]
    table = found[["member", "cp"]].assign(**selected_figures(found, real[kept], real[kept], LEVEL))
    table = table.assign(
        pvalue=found["pvalue"], kind=found["kind"], qvalue=qvalues[kept], before=found["before"]
    )
    sizes = np.nan_to_num(np.abs(table[["size", "percent"]].to_numpy().T), nan=-1)
    return table.iloc[np.lexsort(-sizes)].reset_index(drop=True)


@dataclass
class _Answers:
    """For some series: blocks of rows of member, cp and `MEASURES`, and each row's kind of change."""

    rows: list[np.ndarray] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)


def _analyse(task: tuple[int, Panel], question: Question, detector: Detector) -> _Answers:
    (first, panel), least = task, question.least
    answers = _Answers(errors={first + i: message for i, message in panel.errors.items()})
    for i in (each for each in range(len(panel.values)) if each not in panel.errors):
        try:
            quick = None if question.detector else _by_shifts(panel.values[i], least)
            changepoints, measures, kinds = quick or _by_method(panel, i, detector, least)
        except Exception as error:
            answers.errors[first + i] = describe(error)
            continue
        if kinds:
            answers.rows.append(np.column_stack((np.full(len(kinds), first + i), changepoints, measures)))
            answers.kinds += kinds
    return answers


_Changes = tuple[np.ndarray, np.ndarray, list[str]]


def _by_shifts(values: np.ndarray, least: checks.LeastChange) -> _Changes | None:
    """None for a series that the quick search does not suit."""
    gaps = find_gaps(values, "the series")
    rows = np.arange(len(values)) if gaps is None else np.flatnonzero(~gaps[:, 0])
    if (
        values.shape[1] > 1
        or len(rows) < _SHORTEST
        or (found := measured_shifts(values[rows, 0], least)) is None
    ):
        return None
    return rows[found[0]], found[1], ["mean"] * len(found[0])


def _by_method(panel: Panel, i: int, detector: Detector, least: checks.LeastChange) -> _Changes:
    series = panel.series(i)
    require_one_column(series, "screen")
    series.sample.require(_SHORTEST, "screening")
    fit = detector.fit(series)
    if not len(fit.changepoints):
        return fit.changepoints, np.empty((0, len(MEASURES))), []
    sizes = Sizes.found(fit.evidence, None)
    measures = measures_of(fit, sizes).assign(pvalue=sizes.either(*sizes.anywhere()))
    excess = (measures["size"].abs() - least.at(measures["before"].to_numpy())) / measures["error"]
    measures["beyond"] = np.nan_to_num(t_tail(excess.to_numpy(), measures["freedom"].to_numpy()), nan=1.0)
    return fit.changepoints, measures[list(MEASURES)].to_numpy(), sizes.kinds
