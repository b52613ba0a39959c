"""The table of commands."""

from typing import Annotated

import typer

from cptkit import __version__
from cptkit.cli.commands import (
    benchmark,
    compare,
    compiling,
    detect,
    methods,
    monitor,
    power,
    questions,
    report,
    simulate,
)
from cptkit.cli.parsing import Command, with_groups

app = typer.Typer(
    add_completion=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)

for _function in (
    detect.detect,
    questions.change_test,
    questions.effect,
    questions.screen,
    report.report,
    compare.compare,
    monitor.monitor,
    benchmark.benchmark,
    power.power,
    simulate.simulate,
    methods.methods,
):
    app.command(cls=Command)(with_groups(_function))
app.command("compile", cls=Command)(with_groups(compiling.compile_ahead))
app.command("test", cls=Command, hidden=True)(with_groups(questions.change_test))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cptkit {__version__}")
        raise typer.Exit


@app.callback()
def cptkit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find changepoints in a series, and say how far to trust them.

    \b
    Examples:
      cptkit detect sales.csv
      cptkit report sales.xlsx --column revenue -o sales.html
      cptkit detect --help
    """
