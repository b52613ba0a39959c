"""`cptkit change-test`, `cptkit effect` and `cptkit screen`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import cptkit as cpt
from cptkit.cli.commands.detect import fit_file
from cptkit.cli.options import (
    By,
    Covariates,
    Events,
    File,
    FileOptions,
    Jobs,
    Method,
    MethodOptions,
    events_in,
    label_in,
    read_weighed,
    refuse_by,
    series_arguments,
)
from cptkit.cli.output import Output, Plot, draw, report_failures, shown
from cptkit.cli.parsing import given, items
from cptkit.cli.terminal import working

if TYPE_CHECKING:
    from cptkit.studies.questions.screen import Screen

FLAGGED = 3

Fdr = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="The share of alerts that may be false. By default, 0.05."),
]


def change_test(
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    out: Output,
    method: Annotated[
        str, typer.Option("--method", "-m", metavar="NAME", help="auto, cusum, pettitt, buishand or snht.")
    ] = "auto",
    covariates: Covariates = None,
    plot: Plot = None,
) -> None:
    """Test whether anything changed in a file's series.

    \b
    Examples:
      cptkit change-test rainfall.csv
      cptkit change-test rainfall.csv --method pettitt --format json
    """
    out.check(file, plots=[plot])
    refuse_by(tuning.keywords)
    data = series_arguments(*read_weighed(file, source, tuning, covariates))
    with working("Testing"):
        result = cpt.change_test(method=method, **tuning.keywords | data)
    draw(plot, result.plot)
    out.write_result(result)


def effect(
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    out: Output,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="WHEN", help="A date, label or position chosen beforehand. Repeatable."),
    ] = None,
    level: Annotated[float, typer.Option(metavar="SHARE", help="How often an interval should cover.")] = 0.95,
    method: Method = "auto",
    covariates: Covariates = None,
    counterfactual: Annotated[
        bool,
        shown("--counterfactual", help="Give what was expected at each later row, in place of the sizes."),
    ] = False,
    plot: Plot = None,
    events: Events = None,
) -> None:
    """Measure how large each change is, and whether it is real.

    \b
    Examples:
      cptkit effect signups.csv --at 2024-03-04 --plot release.png
      cptkit effect signups.csv --at 2024-03-04 --column treated --covariates control
      cptkit effect signups.csv
    """
    out.check(file, plots=[plot], events=events)
    fit, _ = fit_file(file, source, covariates, method, tuning)
    places = [label_in(fit.index, each) for each in items(at)]
    result = cpt.effect(fit, places or None, level)
    draw(plot, lambda: result.plot(events=events_in(fit.index, events)))
    if counterfactual:
        out.write(result.counterfactual)
    else:
        out.write_result(result)


def screen(
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    out: Output,
    by: By = None,
    fdr: Fdr = None,
    direction: Annotated[
        str | None, typer.Option(metavar="WAY", help="up, down or both, the default.")
    ] = None,
    recent: Annotated[int | None, typer.Option(metavar="N", help="Only changes in the last N times.")] = None,
    fail: Annotated[bool, typer.Option("--fail", help="Exit with 3 if any change is flagged.")] = False,
    method: Annotated[
        str | None,
        typer.Option("--method", "-m", metavar="NAME", help="By default, a quick search that suits timings."),
    ] = None,
    plot: Plot = None,
    events: Events = None,
    n_jobs: Jobs = None,
) -> None:
    """Find which of many series changed. Without --by, each column is a series.

    \b
    Examples:
      cptkit screen timings.csv --by benchmark --min-change 3% --direction up --recent 10 --fail
      cptkit screen timings.csv --by benchmark --format markdown --plot flagged.png
    """
    out.check(file, plots=[plot], events=events)
    asked = given(fdr=fdr, direction=direction, recent=recent, method=method, n_jobs=n_jobs)
    result, _ = screen_file(file, source, by, asked | tuning.keywords)
    draw(plot, lambda: result.plot(events=events_in(result.panel.series_labels, events)))
    out.write_result(result)
    if fail and len(result.flagged):
        raise typer.Exit(FLAGGED)


def screen_file(
    file: str, source: FileOptions, by: list[str] | None, arguments: dict[str, Any]
) -> tuple["Screen", list[str]]:
    """The screen of each of a file's columns in each of its groups, and the notes on how it was read."""
    found = source.read(file, by=by, runs=True)
    timed = found.frame.index.name is not None
    frame, keys, values = found.frame.reset_index(drop=not timed), found.by, found.columns
    time = found.commit or found.frame.index.name
    if keys and len(values) > 1:
        name, value = (max(map(str, frame.columns), key=len) + end for end in " _")  # no column has these
        frame = frame.melt([each for each in frame if each not in values], var_name=name, value_name=value)
        keys, values = [*keys, name], [value]
    if len(keys) > 1:
        frame[keys[0]] = frame[keys[0]].str.cat(frame[keys[1:]], sep=" / ")
    result = cpt.screen(frame, by=keys[:1] or None, value=values, time=time, **arguments)
    report_failures(result.errors, len(result.panel.names), "series")
    return result, [found.choice, *found.notes]
