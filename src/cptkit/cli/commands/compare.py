"""`cptkit compare`."""

from typing import Annotated

import cptkit as cpt
from cptkit.cli.options import (
    Covariates,
    File,
    FileOptions,
    Jobs,
    MethodOptions,
    Methods,
    read_weighed,
    refuse_by,
    series_arguments,
)
from cptkit.cli.output import Output, Plot, draw, report_failures, shown
from cptkit.cli.parsing import given, method_specs


def compare(
    file: File,
    source: FileOptions,
    tuning: MethodOptions,
    out: Output,
    methods: Methods = None,
    covariates: Covariates = None,
    plot: Plot = None,
    layout: Annotated[str | None, shown(metavar="facet|overlay", help="Of the plot.")] = None,
    n_jobs: Jobs = None,
) -> None:
    """Run several methods on one series. By default: auto, pelt, binseg and, for one column, wbs.

    \b
    Examples:
      cptkit compare sales.csv
      cptkit compare sales.csv --methods pelt,wbs,mosum --plot methods.png
      cptkit compare sales.csv --methods pelt:penalty=BIC,pelt:penalty=40
    """
    from cptkit.registry import TABLE
    from cptkit.studies.comparing.compare import DEFAULT_METHODS

    out.check(file, plots=[plot])
    refuse_by(tuning.keywords)
    if layout and not plot:
        raise ValueError("--layout arranges the plot, so it needs --plot.")
    found, weighing = read_weighed(file, source, tuning, covariates)
    usual = [name for name in DEFAULT_METHODS if len(found.columns) == 1 or TABLE[name].multivariate]
    usual = [name for name in usual if set(weighing) <= set(TABLE[name].inputs)]
    chosen = method_specs(methods) or usual
    result = cpt.compare(
        methods=chosen, **given(n_jobs=n_jobs), **tuning.keywords | series_arguments(found, weighing)
    )
    report_failures(result.errors, len(result.errors) + len(result.fits), "method")
    draw(plot, lambda: result.plot(**given(layout=layout)))
    table = result.tidy()
    changes = table.dropna(subset="cp").drop(columns="error")
    out.write(table, [*result.summary_parts(), *(["", changes] if len(changes) else [])])
