"""The groups of options that commands share: how to read a file, and how to run a method."""

import dataclasses
import functools
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cptkit.cli.parsing import given, keywords, literal
from cptkit.cli.terminal import say, working

if TYPE_CHECKING:
    import pandas as pd

    from cptkit.reading.series import Reading
    from cptkit.reading.table import Options

FILE_HELP = "A CSV, TSV, Excel, Parquet or JSON file, or - for standard input."
File = Annotated[str, typer.Argument(metavar="FILE", help=FILE_HELP, show_default=False)]
Method = Annotated[str, typer.Option("--method", "-m", metavar="NAME", help="See `cptkit methods`.")]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--methods",
        "--method",
        "-m",
        metavar="NAMES",
        help="With commas between. One method's own options follow colons: pelt:penalty=30.",
    ),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="How many cores to use. By default, all.")]

columns = functools.partial(typer.Option, rich_help_panel="Columns", metavar="NAME")
reading = functools.partial(typer.Option, rich_help_panel="Reading the file (seldom needed)")
tuning = functools.partial(typer.Option, rich_help_panel="The method's options")

Covariates = Annotated[
    list[str] | None, columns("--covariates", help="A steady influence, or a regressor. Repeatable.")
]
By = Annotated[
    list[str] | None, columns("--by", help="The column that names each series of a long table. Repeatable.")
]
Each = Annotated[
    bool, typer.Option("--each", rich_help_panel="Columns", help="Analyse the columns one by one.")
]
Events = Annotated[
    list[str] | None,
    typer.Option(
        "--event",
        "--events",
        metavar="NAME=DATE",
        rich_help_panel="Output",
        help="A known event to draw. Repeatable.",
    ),
]
MoreOptions = Annotated[
    list[str] | None,
    tuning(
        "--option",
        metavar="NAME=VALUE",
        help="Any other option of the library. --NAME VALUE does too, where this command has no such name.",
    ),
]


@dataclass
class FileOptions:
    column: Annotated[
        list[str] | None,
        columns(
            "--column",
            "--columns",
            "-c",
            help="A column to analyse. Repeatable. By default, the numeric ones.",
        ),
    ] = None
    time: Annotated[
        str | None,
        columns(
            "--time",
            "--index",
            "-t",
            help="The column that orders the rows, or none. By default, dates or years.",
        ),
    ] = None
    sheet: Annotated[str | None, columns(help="A workbook's sheet. By default, the first visible table.")] = (
        None
    )
    header: Annotated[int | None, reading(metavar="ROW", help="The row of names, from 1; 0 if none.")] = None
    separator: Annotated[
        str | None,
        reading("--separator", "--sep", metavar="MARK", help="Between cells, such as ';', tab or space."),
    ] = None
    decimal: Annotated[str | None, reading(metavar="MARK", help="The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, reading(metavar="NAME", help="Such as cp1251 or shift_jis.")] = None
    missing: Annotated[
        list[str] | None, reading(metavar="TEXT", help="Another spelling of a gap, such as -999. Repeatable.")
    ] = None
    dayfirst: Annotated[
        bool | None, reading("--dayfirst/--monthfirst", help="How to read 01/02/2024.", show_default=False)
    ] = None
    date_format: Annotated[str | None, reading(metavar="PATTERN", help="Such as '%d %m %Y'.")] = None
    timezone: Annotated[
        str | None, reading(metavar="ZONE", help="Of local times, such as Europe/Berlin.")
    ] = None
    sort: Annotated[bool, reading("--sort", help="Sort rows that are out of order.")] = False
    repeats: Annotated[
        str | None, reading(metavar="HOW", help="Merge rows of one time: mean, median, sum, first or last.")
    ] = None

    def for_reader(self, **more: Any) -> "Options":
        from cptkit.reading.table import Options

        return Options(**given(**dataclasses.asdict(self) | more))

    def read(self, file: str, **more: Any) -> "Reading":
        """Read the file, and say how it was understood."""
        from cptkit.reading.series import read_series

        if file == "-" and sys.stdin.isatty():
            say("Reading from the keyboard. End with Ctrl-D.")
        with working("Reading"):
            found = read_series(file, self.for_reader(**more))
        for line in (found.choice, *found.notes):
            say(line)
        return found


@dataclass
class MethodOptions:
    change_in: Annotated[
        str | None, tuning(metavar="KIND", help="What changes: mean, var, meanvar, slope, trend, ...")
    ] = None
    penalty: Annotated[
        str | None,
        tuning(metavar="NAME|NUMBER", help="MBIC, BIC, AIC, Hannan-Quinn, sSIC, none or a number."),
    ] = None
    n_changes: Annotated[int | None, tuning(metavar="N", help="Exactly this many changes.")] = None
    max_changes: Annotated[int | None, tuning(metavar="N", help="At most this many changes.")] = None
    min_size: Annotated[
        str | None,
        tuning(metavar="N|DURATION", help="The shortest segment: a count, or a time such as 6h, 3D or 1M."),
    ] = None
    min_change: Annotated[
        str | None, tuning(metavar="SIZE|N%", help="The least change that matters: a size, or such as 3%.")
    ] = None
    sigma: Annotated[str | None, tuning(metavar="NUMBER", help="The noise deviation, if known.")] = None
    alpha: Annotated[float | None, tuning(metavar="NUMBER", help="The error level.")] = None
    family: Annotated[
        str | None, tuning(metavar="NAME", help="gaussian, poisson, exponential or bernoulli.")
    ] = None
    seed: Annotated[int | None, tuning(metavar="N", help="Seeds the random numbers. By default, 0.")] = None
    weights: Annotated[str | None, columns(help="Each row's relative precision.")] = None
    exposure: Annotated[
        str | None, columns(help="The trials or exposure behind each count. The change is in the rate.")
    ] = None
    option: MoreOptions = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `detect`, with the names of any columns as they were typed."""
        named = given(**dataclasses.asdict(self))
        more = keywords(named.pop("option", ()))
        literals = {name: literal(each) if isinstance(each, str) else each for name, each in named.items()}
        return literals | self.weighing | more

    @property
    def weighing(self) -> dict[str, str]:
        return given(weights=self.weights, exposure=self.exposure)


def refuse_by(keywords: dict[str, Any]) -> None:
    if "by" in keywords:
        raise ValueError(
            "this command takes one series. For a long table, run `cptkit detect --by` or `cptkit "
            "screen --by`."
        )


def label_in(index: "pd.Index | None", text: str) -> Any:
    """A date or label as it was typed, or a number. A commit's hash may be all digits."""
    value = literal(text)
    if index is not None and (
        text in index if index.dtype.kind in "OU" else not isinstance(value, int | float)
    ):
        return text
    # Beside dates, a number too large for a position is a year, or a date without its hyphens.
    dated = index is not None and index.dtype.kind == "M" and isinstance(value, int) and value >= len(index)
    return text if dated or not isinstance(value, int | float) else value


def events_in(index: "pd.Index | None", pairs: list[str] | None) -> dict[str, Any] | None:
    events = {}
    for pair in pairs or ():
        name, _, when = pair.rpartition("=")
        if not (name and when) or name in events:
            raise ValueError(f"{pair!r} is not an event. Write it as NAME=DATE, with a name of its own.")
        events[name] = label_in(index, when)
    return events or None


def read_weighed(
    file: str, source: FileOptions, tuning: MethodOptions, covariates: list[str] | None = None, **more: Any
) -> tuple["Reading", dict[str, str]]:
    """Read a file, with the name that it has for any column of weights or exposure."""
    found = source.read(file, covariates=[*tuning.weighing.values(), *(covariates or ())], **more)
    names = {option: found.covariates.pop(0) for option in tuning.weighing}
    if found.covariates and not covariates:
        raise ValueError(f"--{next(iter(names))} takes one column.")
    return found, names


def series_arguments(found: "Reading", weighing: dict[str, str]) -> dict[str, Any]:
    """The data of a file, as the `x`, `covariates` and `weights` or `exposure` of `detect` or a study."""
    if not (found.covariates or weighing):
        return {"x": found.frame}
    inputs = {option: found.frame[name] for option, name in weighing.items()}
    inputs |= {"covariates": found.frame[found.covariates]} if found.covariates else {}
    return {"x": found.frame[found.columns], **inputs}
