"""How large each change is, whether it is real, and what would have been expected without it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.api import MethodSpec
from cptkit.core import checks
from cptkit.core.display import Printable, counted
from cptkit.core.labels import position_of
from cptkit.core.series import Series
from cptkit.inference.effects import selection
from cptkit.inference.effects.controls import is_parallel
from cptkit.inference.effects.percent import meaningful, percent_bounds
from cptkit.inference.effects.sizes import Sizes
from cptkit.inference.effects.tails import t_tail
from cptkit.result.events import match_events
from cptkit.result.segmentation import Segmentation
from cptkit.result.tables import change_columns
from cptkit.studies.inputs import fit_of
from cptkit.studies.parallel import map_tasks
from cptkit.studies.uncertainty.refits import refit, warn_of_failures, with_seed

if TYPE_CHECKING:
    from plotnine import ggplot

MAX_PLACES = 1000
_CLEAR = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Printable):
    """The sizes of some changes, with intervals and p-values.

    Attributes
    ----------
    fit : Segmentation
        The fit whose model was used.
    level : float
    selected : bool
        Whether the changes were found in the data, and not named beforehand.
    """

    fit: Segmentation
    level: float
    selected: bool
    sizes: Sizes
    figures: dict[str, np.ndarray]
    before: np.ndarray
    control: np.ndarray | float = 0.0

    @property
    def changepoints(self) -> np.ndarray:
        return np.array(self.fit.series.sample.original(self.sizes.windows[:, 1]))

    def tidy(self) -> pd.DataFrame:
        """One row a change: cp, first_after, size and percent with their bounds, pvalue and kind."""
        places = {"cp": self.changepoints, "first_after": self.fit.series.index[self.changepoints]}
        return pd.DataFrame(places | self.figures | {"kind": np.array(self.sizes.kinds, dtype=str)})

    @property
    def counterfactual(self) -> pd.DataFrame:
        """One row an observation from each change to the next that stands, had the change not happened.

        The columns are cp, position, index, value, expected with its band from lower to upper, gap (value
        less expected), and the gap's sum so far, cumulative, from cumulative_lower to cumulative_upper. Of
        the changes that were found, only those that stand at this level have rows.
        """
        shown = np.flatnonzero((self.figures["pvalue"] < 1 - self.level) | (not self.selected))
        parts = [self.continued(i) for i in shown.tolist()] or [
            dict.fromkeys(_CONTINUED, np.empty(0, np.int64))
        ]
        table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in _CONTINUED})
        table.insert(2, "index", self.fit.series.index[table["position"].to_numpy()])
        return table

    def continued(self, i: int) -> dict[str, np.ndarray]:
        """The columns of `counterfactual` for one change."""
        sample, (_, split, end) = self.fit.series.sample, self.sizes.windows[i]
        forecast, critical = self.sizes.forecast(i), self.sizes.critical(self.level)[i]
        season = np.broadcast_to(self.sizes.evidence.fitted.model.season, sample.values.shape)[:, 0]
        expected = forecast.expected + (season + self.control)[split:end]
        gap, positions = sample.x[split:end] - expected, sample.original(np.arange(split, end))
        band, total, doubt = critical * forecast.errors, gap.cumsum(), critical * forecast.cumulative_errors
        columns = (np.full(end - split, positions[0]), positions, sample.x[split:end], expected)
        more = (expected - band, expected + band, gap, total, total - doubt, total + doubt)
        return dict(zip(_CONTINUED, columns + more, strict=True))

    def plot(self, *, events: Mapping[str, Any] | None = None) -> "ggplot":
        """The series with what was expected after each change, above the cumulative gap.

        `events` maps names to dates, as in `Segmentation.plot`.
        """
        from cptkit.plots.effects import effect_plot
        from cptkit.plots.series import with_events

        series, name = self.fit.series, self.fit.series.sample.titles[0]
        plot = effect_plot(series.index, name, series.values[:, 0], self.changepoints, self.counterfactual)
        return plot if events is None else with_events(plot, series.index, match_events(self.fit, events))

    def summary_parts(self) -> list[str | pd.DataFrame]:
        count, table = len(self.changepoints), self.tidy()
        if not count:
            return [f"{self.fit.headline}, so there is no effect to measure."]
        standing = int((table["pvalue"] < 1 - self.level).sum())
        source = f"that {self.fit.method} found, allowing for that" if self.selected else "named beforehand"
        heading = (
            f"{counted(count, 'change')} {source}: {standing or 'none'} with p under {1 - self.level:.3g}. "
            f"Intervals are {100 * self.level:g}%."
        )
        notes = ["The control moves in parallel, so it was subtracted."] * np.ndim(self.control)
        return [heading, *notes, table.dropna(axis=1, how="all")]


_CONTINUED = (
    *("cp", "position", "value", "expected", "lower", "upper"),
    *("gap", "cumulative", "cumulative_lower", "cumulative_upper"),
)


def effect(
    x: Any,
    at: Any = None,
    level: float = 0.95,
    covariates: Any = None,
    *,
    method: MethodSpec | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Effect:
    """Measure how large each change is, and test whether it is real, allowing for the season and the noise.

    Parameters
    ----------
    x : a series of one column, or its Segmentation
    at : position, label or list of them, optional
        The first observation after each change, chosen before looking at the data, such as a release date. A
        whole number is a label if it lies within a numeric index, and otherwise a position. By default the
        changes are the fit's, and every figure allows for their having been selected.
    level : float
        How often an interval should cover.
    covariates : array or frame, optional
        Controls, or other series with a steady influence. What they explain is no effect.
    method : str, dict or callable, optional
        By default "auto", or the fit's method.
    seed : int
        Seeds the method, for a series.
    n_jobs, progress
        As in the other studies. A fit's marginal changes take up to eight refits between them.
    **options
        Arguments for `detect`, such as `period` or `index`.

    Returns
    -------
    Effect
        `.tidy()` has a row a change: cp, first_after, size, size_lower, size_upper, percent, percent_lower,
        percent_upper, pvalue and kind. `.counterfactual` continues the earlier model past each change.

    Examples
    --------
    >>> import cptkit as cpt
    >>> table = cpt.effect(cpt.load_example("nile"), at=1899).tidy()
    >>> table[["cp", "size", "percent", "percent_lower", "percent_upper"]].round().astype(int)
       cp  size  percent  percent_lower  percent_upper
    0  28  -248      -23            -28            -17
    """
    level = checks.probability("level", level)
    options = with_seed(x, method, options | ({} if covariates is None else {"covariates": covariates}), seed)
    fit = fit_of(x, method, options)
    require_one_column(fit.series, "effect")
    fit.series.sample.require(4, "an effect")
    return selected_effects(fit, level, n_jobs, progress) if at is None else _planned_effects(fit, at, level)


def require_one_column(series: Series, name: str) -> None:
    if (count := series.values.shape[1]) > 1:
        raise ValueError(
            f"{name} takes one column, but the data has {count}. Choose one, pass any others that explain it "
            "as covariates, or use screen() for each separately."
        )


def selected_effects(
    fit: Segmentation, level: float, n_jobs: int = -1, progress: bool | None = None
) -> Effect:
    """The effects of a fit's own changes. With several columns they have p-values, but no bounds."""
    sizes = Sizes.found(fit.evidence, fit.series.sample.covariates)
    thresholds, groups = selection.usual_thresholds(sizes), selection.marginal_groups(sizes)
    found = map_tasks(_thresholds, groups, fit, sizes, n_jobs=n_jobs, progress=progress, description="effect")
    warn_of_failures([each for each in found if isinstance(each, str)], len(found))
    for group, each in zip(groups, found, strict=True):
        thresholds[group] = thresholds[group] if isinstance(each, str) else each
    strict, of_size, pvalues = selection.selective_pvalues(sizes, thresholds, level)
    measures, least = measures_of(fit, sizes), selection.least_sizes(sizes, strict, level)
    figures = _possible(fit, selected_figures(measures, of_size, strict, level, least * (of_size < _CLEAR)))
    return Effect(fit, level, True, sizes, figures | {"pvalue": pvalues}, measures["before"].to_numpy())


class _RefitError(Exception):
    """Carries the message of a failed refit out of a search."""


def _thresholds(group: np.ndarray, fit: Segmentation, sizes: Sizes) -> np.ndarray | str:
    def locate(values: np.ndarray) -> np.ndarray:
        if isinstance(finding := refit(fit.detector, fit.series.sample.replicate(values)), str):  # type: ignore[arg-type]
            raise _RefitError(finding)
        return finding.changepoints

    try:
        return selection.thresholds_of(group, sizes, locate)
    except _RefitError as error:
        return str(error)


def measures_of(fit: Segmentation, sizes: Sizes, control: np.ndarray | float = 0.0) -> pd.DataFrame:
    """One row a change: its estimate, the level `before`, and any `base` for a percentage."""
    sample, (starts, splits, ends) = fit.series.sample, sizes.windows.T
    table = {name: sizes.column(name) for name in ("size", "error", "freedom", "share", "before")}
    effects = fit.finding.per_observation.get("effects", np.zeros(sample.n))
    if sample.values.shape[1] == 1:
        sums = np.append(0.0, np.cumsum(effects + control))
        table["before"] += (sums[ends] - sums[splits]) / (ends - splits) * ~sizes.in_spread
    levels = meaningful(table["before"], sample.values[:, 0], starts, splits)
    steps = np.array([terms[-1:] == ("step",) for terms in sizes.terms], bool)
    table["base"] = np.where(sizes.in_spread, table["before"], np.where(steps, levels, np.nan))
    if not all(sizes.terms) and np.array_equal(splits, fit.finding.changepoints):
        table["size"] = np.where(np.isnan(table["size"]), change_columns(fit)["size"], table["size"])
    return pd.DataFrame(table)


def selected_figures(
    measures: pd.DataFrame,
    pvalues: np.ndarray,
    strict: np.ndarray,
    level: float,
    least: np.ndarray | float = 0.0,
) -> dict[str, np.ndarray]:
    """Sizes and percentages with their bounds, given the first two p-values of `selective_pvalues`.

    No bound comes nearer to 0 than the `least` size that a change is known to have.
    """
    size, error, freedom = measures[["size", "error", "freedom"]].to_numpy().T
    bounds = selection.selective_bounds(size, error, freedom, strict, level)
    least, sign = np.minimum(least, np.abs(size)), np.copysign(1.0, size)
    bounds = np.where((least > 0) & (sign * bounds < least), sign * least, bounds)
    # A change that was only just found is inflated, and one that is clear keeps the size that its fit gives.
    shrunk = np.where(pvalues < _CLEAR, size, np.clip(size * (1 - pvalues) + 0.0, *bounds))
    return _figures(measures, np.where(np.isnan(error), size, shrunk), bounds)


def _figures(measures: pd.DataFrame, shown: np.ndarray, bounds: np.ndarray) -> dict[str, np.ndarray]:
    size, error, share, base = measures[["size", "error", "share", "base"]].to_numpy().T
    shown = np.where(np.isinf(error), np.nan, shown)
    lower, upper = percent_bounds(bounds, size, error, share, base)
    return {
        "size": shown,
        "size_lower": bounds[0],
        "size_upper": bounds[1],
        "percent": 100 * shown / base,
        "percent_lower": lower,
        "percent_upper": upper,
    }


def _possible(fit: Segmentation, figures: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A series that is never negative cannot lose more than all of its level."""
    if fit.series.sample.values.min() < 0:
        return figures
    least = np.minimum(figures["percent"], -100.0)
    return figures | {
        "percent_lower": np.where(figures["percent_lower"] < least, least, figures["percent_lower"])
    }


def _planned_effects(fit: Segmentation, at: Any, level: float) -> Effect:
    sample, control = fit.series.sample, 0.0
    kind = fit.request.change_in or (None if fit.assumed.chosen else fit.change_in)
    given = functools.partial(Sizes.given, places=_rows_of(fit.series, at), kind=kind)
    sizes = given(fit.evidence, covariates=sample.covariates)
    if sample.covariates is not None and sample.covariates.shape[1] == 1:
        series = sample.covariates[:, 0]
        if is_parallel(sizes, sample.x, series):
            control = series - series.mean()
            difference = replace(sample.with_values(sample.x - control), covariates=None, covariate_names=())
            finding = fit.detector.find(difference)
            change_in = finding.change_in or fit.change_in
            fit = replace(fit, finding=finding, change_in=change_in)
            sizes = given(replace(fit, series=fit.series.using(difference)).evidence, covariates=None)
    measures = measures_of(fit, sizes, control)
    size, error, freedom = measures[["size", "error", "freedom"]].to_numpy().T
    reach = sizes.critical(level) * error
    pvalues = sizes.either(
        np.minimum(2 * t_tail(np.abs(size) / error, freedom), 1.0), sizes.at_their_places()
    )
    figures = _possible(fit, _figures(measures, size, np.array([size - reach, size + reach])))
    figures |= {"pvalue": pvalues}
    return Effect(fit, level, False, sizes, figures, measures["before"].to_numpy(), control)


def _rows_of(series: Series, at: Any) -> np.ndarray:
    """The sample's first row at or after each place."""
    places = list(at) if checks.is_sequence(at) else [at]
    if not 0 < len(places) <= MAX_PLACES:
        raise ValueError(f"at takes 1 to {MAX_PLACES:,} places, not {len(places):,}.")
    observed = series.sample.original(np.arange(series.sample.n))
    rows = observed.searchsorted([position_of(series, place, "at") for place in places])
    for place, row in zip(places, rows.tolist(), strict=True):
        if not 0 < row < len(observed):
            raise ValueError(
                f"at has {place!r}, with no observation {'after' if row else 'before'} it to compare."
            )
        if np.count_nonzero(rows == row) > 1:
            raise ValueError(f"at has {place!r} and another place with no observation between them.")
    return np.sort(rows)
