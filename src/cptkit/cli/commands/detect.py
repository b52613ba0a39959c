"""`cptkit detect`."""

import enum
from typing import TYPE_CHECKING, Annotated, Any

import cptkit as cpt
from cptkit.cli.options import (
    By,
    Covariates,
    Each,
    Events,
    File,
    FileOptions,
    Jobs,
    Method,
    MethodOptions,
    events_in,
    read_weighed,
    refuse_by,
    series_arguments,
)
from cptkit.cli.output import Format, Output, Plot, draw, report_failures, shown
from cptkit.cli.parsing import given
from cptkit.cli.terminal import working

if TYPE_CHECKING:
    from cptkit.reading.series import Reading
    from cptkit.result.segmentation import Segmentation


class Show(enum.StrEnum):
    CHANGES = "changes"
    INTERVALS = "intervals"
    SEGMENTS = "segments"
    OBSERVATIONS = "observations"
    SETTINGS = "settings"


def detect(
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    out: Output,
    method: Method = "auto",
    by: By = None,
    each: Each = False,
    covariates: Covariates = None,
    show: Annotated[Show, shown(help="Which table to give.")] = Show.CHANGES,
    plot: Plot = None,
    events: Events = None,
    n_jobs: Jobs = None,
) -> None:
    """Find the changes in a file's series.

    \b
    Examples:
      cptkit detect sales.csv
      cptkit detect sales.xlsx --column revenue --show intervals --plot sales.png
      cptkit detect sales.csv --method pelt --penalty BIC --format json
      cptkit detect shops.csv --by shop --format csv
    """
    out.check(file, plots=[plot], events=events)
    if by or each:
        if covariates or events or show != Show.CHANGES:
            raise ValueError(
                "--covariates, --event and --show take one series, so they do not go with --by or --each."
            )
        found, weighing = read_weighed(file, source, tuning, by=by)
        many = _many(found, each, list(weighing.values()))
        results = cpt.batch(many, method, **given(n_jobs=n_jobs), **given(**tuning.keywords | weighing))
        report_failures(results.errors, len(results.panel.names), "series")
        draw(plot, results.plot)
        out.write_result(results)
        return
    if n_jobs is not None:
        raise ValueError("--n-jobs applies only to many series, with --by or --each.")

    fit, _ = fit_file(file, source, covariates, method, tuning)
    draw(plot, lambda: fit.plot(show_ci=show == Show.INTERVALS, events=events_in(fit.index, events)))
    if show != Show.CHANGES:
        table = _table(fit, show)
        out.write(table, [fit.headline, table])
    elif out.format == Format.JSON:
        out.write_text(fit.to_json())
    else:
        out.write_result(fit)


def fit_file(
    file: str, source: FileOptions, covariates: list[str] | None, method: str, tuning: MethodOptions
) -> tuple["Segmentation", list[str]]:
    """The fit of a file's one series, and the notes on how it was read."""
    import pyarrow

    from cptkit.api import make_detector
    from cptkit.core.series import as_series

    refuse_by(tuning.keywords)
    # A mistyped option is refused before a long read.
    detector = make_detector(method, **given(**tuning.keywords | dict.fromkeys(tuning.weighing)))
    any_index = detector.method.any_index
    unordered = {"sort": True, "runs": True} if any_index and source.time not in (None, "none") else {}
    found, weighing = read_weighed(file, source, tuning, covariates, **unordered)
    if len(found.columns) > 1 and not detector.method.multivariate:
        raise ValueError(
            f"{method} is univariate, but there are {len(found.columns)} columns. Choose one with --column, "
            "or analyse them one by one with `cptkit detect --each`."
        )
    series, notes = (
        as_series(**series_arguments(found, weighing), any_index=any_index),
        [found.choice, *found.notes],
    )
    del found  # the series is a copy, and a long search needs the memory
    pyarrow.default_memory_pool().release_unused()
    with working("Detecting"):
        return detector.fit(series), notes


def _table(fit: "Segmentation", show: Show) -> Any:
    match show:
        case Show.INTERVALS:
            return cpt.confint(fit)
        case Show.SEGMENTS:
            return fit.segments
    return fit.augment() if show == Show.OBSERVATIONS else fit.glance()


def _many(found: "Reading", each: bool, beside: list[str]) -> dict[str, Any]:
    """The file's series by name: one for each group, each column, or both. Each has the columns `beside`."""
    frame = found.frame
    if not found.by:
        return {name: frame[[name, *beside]] for name in found.columns}
    values = frame[found.columns + beside]
    series: dict[str, Any] = {}
    for key, rows in frame.groupby(found.by, sort=False).indices.items():
        name, part = key if isinstance(key, str) else " / ".join(key), values.iloc[rows]
        part = part.reset_index(drop=True) if frame.index.name is None else part
        apart = {f"{name} / {column}": part[[column, *beside]] for column in found.columns if each}
        series |= apart or {name: part}
    return series
