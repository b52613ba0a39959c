"""Results out: as a table, CSV or JSON, to standard output or a file, and as pictures."""

import contextlib
import enum
import functools
import json
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from cptkit.cli.markdown import markdown
from cptkit.cli.terminal import say
from cptkit.core.display import inert
from cptkit.core.files import replacing

if TYPE_CHECKING:
    import pandas as pd

PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

shown = functools.partial(typer.Option, rich_help_panel="Output")
Plot = Annotated[Path | None, shown("--plot", metavar="FILE", help="Draw to a PNG, SVG or PDF file.")]


class Format(enum.StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"


@dataclass
class Output:
    format: Annotated[
        Format | None,
        shown("--format", "-f", case_sensitive=False, help="Of the result.", show_default=False),
    ] = None
    output: Annotated[
        Path | None,
        shown(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the result here. .csv, .json and .md set the format.",
        ),
    ] = None

    def __post_init__(self) -> None:
        if str(self.output) == "-":
            self.output = None
        suffix = self.output.suffix.lower()[1:] if self.output else ""
        suffix = Format.MARKDOWN if suffix == "md" else suffix
        if self.format is None and suffix in (Format.CSV, Format.JSON, Format.MARKDOWN):
            self.format = Format(suffix)
        elif self.format is None and f".{suffix}" in (
            ".tsv",
            ".xls",
            ".xlsx",
            ".parquet",
            ".html",
            *PICTURES,
        ):
            raise ValueError(
                f"--output writes a table, CSV or JSON, not {suffix}. Name a .csv or .json file."
            )

    def check(
        self, *inputs: str | Path | None, plots: Iterable[Path | None] = (), events: list[str] | None = None
    ) -> None:
        """Refuse, before any work, outputs that could not or must not be written."""
        pictures = [path for path in plots if path is not None]
        if events and not pictures:
            raise ValueError("--event marks a picture, so it needs --plot.")
        for path in pictures:
            if path.suffix.lower() not in PICTURES:
                raise ValueError(f"cannot draw to {path}: its name must end in {', '.join(PICTURES)}.")
        check_outputs(inputs, [*pictures, *filter(None, [self.output])])

    def write(self, table: "pd.DataFrame", parts: "Iterable[str | pd.DataFrame] | None" = None) -> None:
        """The table as CSV or JSON. For a person, the `parts` of its printout if it has them."""
        if self.format == Format.CSV:
            with self.stream() as stream:
                write_csv(table, stream)
        elif self.format == Format.JSON:
            self.write_text(json.dumps(records(table)))
        elif self.format == Format.MARKDOWN:
            self.write_text("\n\n".join(map(markdown, [table] if parts is None else parts)))
        else:
            self.write_text(inert("\n".join(map(_part_text, [table] if parts is None else parts))))

    def write_result(self, result: Any) -> None:
        """Any of the library's results."""
        self.write(result.tidy(), result.summary_parts())

    def write_text(self, text: str) -> None:
        with self.stream() as stream:
            print(text, file=stream)

    @contextlib.contextmanager
    def stream(self) -> Iterator[IO[str]]:
        if self.output is None:
            yield sys.stdout
            return
        with replacing(self.output) as scratch, scratch.open("w", encoding="utf-8") as stream:
            yield stream
        say(f"Wrote {self.output}.")


def report_failures(errors: dict[Any, str], count: int, noun: str) -> None:
    """Name what failed among `count` methods or series. If everything did, so has the command."""
    if errors and len(errors) == count:
        name = next(iter(errors))
        raise ValueError(f"every {noun} failed. For {name!r}: {errors[name]}")
    for name, message in errors.items():
        say(f"Warning: {noun} {name!r} failed: {message}")


def check_outputs(inputs: Iterable[str | Path | None], outputs: list[Path]) -> None:
    """Refuse an output that is an input under any name, is another output, or cannot be written."""
    sources = [_identity(source) for source in inputs if source is not None]
    for position, path in enumerate(outputs):
        if (identity := _identity(path)) and identity in sources:
            raise ValueError(f"will not overwrite the input file with {path}. Choose another name.")
        if path.resolve() in [other.resolve() for other in outputs[:position]]:
            raise ValueError(f"{path} is named for two outputs. Give each its own file.")
        with contextlib.suppress(_TrialError), replacing(path):
            raise _TrialError


class _TrialError(Exception):
    """Leaves `replacing` before it replaces anything."""


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).expanduser().stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def draw(path: Path | None, plot: Callable[[], Any]) -> None:
    if path is not None:
        import matplotlib

        matplotlib.use("agg")
        with replacing(path) as scratch:
            plot().save(scratch, dpi=150, verbose=False, limitsize=False)
        say(f"Wrote {path}.")


def write_csv(table: "pd.DataFrame", stream: IO[str], header: bool = True) -> None:
    """CSV in which no text is a formula to a spreadsheet."""
    table = table.rename(columns=_as_text)
    for name in table.columns[[dtype.kind not in "iufbMm" for dtype in table.dtypes]]:
        table[name] = table[name].astype(object).map(_as_text)
    table.to_csv(stream, index=False, header=header, lineterminator="\n")


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, with dates in ISO form, null for what is missing, and every digit of each number."""
    return [{name: _plain(cell) for name, cell in row.items()} for row in table.to_dict("records")]


def _plain(cell: Any) -> Any:
    import numpy as np
    import pandas as pd

    if isinstance(cell, list | tuple | np.ndarray):
        return [_plain(item) for item in cell]
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if pd.isna(cell) or cell in (np.inf, -np.inf):
        return None
    if hasattr(cell, "isoformat"):
        return cell.isoformat()
    return cell if isinstance(cell, str | int | float) else str(cell)


def _as_text(cell: Any) -> Any:
    if isinstance(cell, list | tuple):
        # Names may have spaces of their own.
        cell = (", " if any(isinstance(item, str) for item in cell) else " ").join(map(str, cell))
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip(" ").startswith(_FORMULA_STARTS) + inert(cell)


def _part_text(part: "str | pd.DataFrame") -> str:
    from cptkit.core.display import table_text

    if isinstance(part, str):
        return part
    return table_text(part, max_rows=None) if len(part) else "(no rows)"
