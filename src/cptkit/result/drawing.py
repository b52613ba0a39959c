"""From a fit to the arrays that its plots take."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cptkit.core import checks
from cptkit.models.kinds import kind_of
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.plots.series import captioned, series_plot, with_events, with_threshold
from cptkit.result.events import match_events
from cptkit.result.fit import Fit
from cptkit.result.intervals import interval_table

if TYPE_CHECKING:
    from plotnine import ggplot

MAX_PANELS = 8


def draw_fit(
    fit: Fit,
    kind: str | None,
    show_ci: bool,
    show_fit: bool,
    events: Mapping[str, Any] | None = None,
    marked: np.ndarray | slice = slice(None),
) -> "ggplot":
    """Only the `marked` changes get a line, and the events that they match."""
    details = fit.details
    profiles = [name for name in ("posterior", "statistic") if name in fit.finding.per_observation]
    kinds = ["series", *profiles, *(name for name in ("run_length", "agreement") if name in details)]
    kinds += ["patterns", "spectrum"] if kind_of(fit.change_in).patterned else []
    default = next(name for name in ("posterior", "patterns", "series") if name in kinds)
    kind = checks.choice(f"kind of plot for {fit.method}", default if kind is None else kind, kinds)
    if events is not None and kind in ("run_length", "agreement", "spectrum"):
        raise ValueError(f"events are drawn on the series, which a plot of kind {kind!r} does not show.")
    if kind == "run_length":
        from cptkit.plots.run_length import run_length_plot

        sample = fit.series.sample
        return run_length_plot(details["run_length"], fit.index[sample.original(np.arange(sample.n))])
    if kind == "agreement":
        from cptkit.plots.comparison import agreement_plot

        return agreement_plot(fit.index, details["agreement"], fit.changepoints, details["tolerance"])

    (columns, caption), names = _shown_columns(fit), fit.series.sample.titles
    shown = [names[column] for column in columns]
    panels = dict(zip(shown, fit.series.values.T[columns], strict=True))
    if kind == "spectrum":
        return _spectra(fit, columns, shown)

    def by_name(signal: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(shown, fit.series.spread_signal(signal).T[columns], strict=True))

    fitted = by_name(fit.signal - fit.season) if checks.flag("show_fit", show_fit) else None
    seasonal = by_name(fit.signal) if fitted and kind != "patterns" and np.ndim(fit.season) else None
    if kind == "patterns" and fitted:
        fitted = _patterns(fit, columns, shown)
        panels = dict(itertools.chain(*zip(panels.items(), fitted.items(), strict=True)))
    profile = f"{kind} of a change"
    if kind in profiles:
        panels[profile] = details[kind] if details[kind].ndim == 1 else np.fmax.reduce(details[kind], axis=1)
    intervals = None
    if checks.flag("show_ci", show_ci):
        intervals = interval_table(fit)[["ci_lower", "ci_upper"]].to_numpy(np.int64)
    plot = series_plot(
        fit.index,
        panels,
        fit.changepoints[marked],
        fitted=fitted,
        seasonal=seasonal,
        intervals=intervals,
        episodes=fit.episode_spans,
        title=fit.headline,
    )
    if events is not None:
        plot = with_events(plot, fit.index, match_events(fit, events, marked))
    if kind == "statistic" and isinstance(details.get("threshold"), float):
        plot = with_threshold(plot, profile, details["threshold"])
    return captioned(plot, caption) if caption else plot


def _shown_columns(fit: Fit) -> tuple[np.ndarray, str]:
    """The columns to draw and, if they are not all, a caption that says which they are."""
    sample = fit.series.sample
    values, n_columns = sample.values, len(sample.names)
    if n_columns <= MAX_PANELS:
        return np.arange(n_columns), ""
    bounds = segment_bounds(fit.finding.changepoints, len(values))
    between = np.diff(bounds) @ (segment_means(values, bounds) - values.mean(axis=0)) ** 2
    explained = between / np.maximum(values.var(axis=0), np.finfo(float).tiny)
    times_named = Counter(name for names in fit.moved_columns or () for name in names)
    ranked = np.lexsort((-explained, [-times_named[name] for name in sample.names]))
    moved = len(times_named)
    if not moved:
        caption = f"The {MAX_PANELS} of {n_columns:,} columns whose means move most"
    elif moved <= MAX_PANELS:
        caption = f"The {moved} of {n_columns:,} columns that moved"
    else:
        caption = f"{MAX_PANELS} of the {moved:,} columns that moved, out of {n_columns:,}"
    return np.sort(ranked[: min(moved or MAX_PANELS, MAX_PANELS)]), caption


def _patterns(fit: Fit, columns: np.ndarray, names: list[str]) -> dict[str, np.ndarray]:
    """A panel for each column, with every segment's typical pattern."""
    from cptkit.plots.patterns import magnified_patterns

    sample = fit.series.sample
    bounds = segment_bounds(fit.finding.changepoints, sample.n)
    patterns, times = magnified_patterns(sample.values[:, columns], bounds)
    titles = [f"{name}: typical pattern of each segment, {times:,} times as wide" for name in names]
    return dict(zip(titles, fit.series.spread_signal(patterns).T, strict=True))


def _spectra(fit: Fit, columns: np.ndarray, names: list[str]) -> "ggplot":
    from cptkit.plots.patterns import spectrum_plot

    sample = fit.series.sample
    bounds = segment_bounds(fit.finding.changepoints, sample.n)
    labels = fit.index[sample.original(np.arange(sample.n))]
    return spectrum_plot(sample.values[:, columns], names, bounds, labels, fit.headline)
