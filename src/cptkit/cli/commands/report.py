"""`cptkit report`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import cptkit as cpt
from cptkit.cli.commands.detect import fit_file
from cptkit.cli.commands.questions import Fdr, screen_file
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
)
from cptkit.cli.output import check_outputs, shown
from cptkit.cli.parsing import given, method_specs
from cptkit.cli.terminal import say, working


def report(
    context: typer.Context,
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    method: Method = "auto",
    by: By = None,
    each: Each = False,
    fdr: Fdr = None,
    covariates: Covariates = None,
    events: Events = None,
    output: Annotated[
        Path | None, shown("--output", "-o", metavar="FILE", help="By default, FILE's name with .html, here.")
    ] = None,
    title: Annotated[str | None, shown(metavar="TEXT", help="The page's heading.")] = None,
    methods: Annotated[
        list[str] | None,
        shown(metavar="NAMES", help="The other methods to compare with, with commas between."),
    ] = None,
    n_boot: Annotated[
        int | None,
        shown("--n-boot", "--replicates", metavar="N", help="Adds a stability check, of so many refits."),
    ] = None,
    n_jobs: Jobs = None,
) -> None:
    """Write one HTML page that says what changed, by how much, and how surely.

    \b
    Examples:
      cptkit report sales.csv -o sales.html
      cptkit report sales.csv --event launch=2024-03-04
      cptkit report shops.csv --by shop --min-change 5%
      cptkit report plant.xlsx --sheet 2024 --column output --title "Line 3"
    """
    output = output or Path("report.html" if file == "-" else f"{Path(file).stem}.html")
    check_outputs([file], [output])
    many = given(fdr=fdr, n_jobs=n_jobs)
    result: Any
    if by or each:
        if covariates:
            raise ValueError("--covariates takes one series, so it does not go with --by or --each.")
        many |= given(method=None if method == "auto" else method) | tuning.keywords
        result, notes = screen_file(file, source, by, many)
    elif many:
        raise ValueError("--fdr and --n-jobs apply only to many series, with --by or --each.")
    else:
        result, notes = fit_file(file, source, covariates, method, tuning)
    say(f"{result.headline.removesuffix('.')}.")
    with working("Checking the changes, and writing the report"):
        cpt.report(
            result,
            output,
            title=title,
            methods=method_specs(methods),
            n_boot=n_boot,
            events=events_in(result.panel.series_labels if by or each else result.index, events),
            notes=notes,
            command=shlex.join(["cptkit", *context.obj]),
        )
    say(f"Wrote {output}.")
