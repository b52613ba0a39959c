"""`cptkit monitor`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import cptkit as cpt
from cptkit.cli.options import FileOptions, MoreOptions, refuse_by
from cptkit.cli.output import Format, records, shown, write_csv
from cptkit.cli.parsing import given, keywords, literal
from cptkit.cli.terminal import inert, say

_COLUMNS = ["time", "cp", "statistic", "threshold"]


def monitor(
    source: FileOptions,
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="A file to replay. By default, standard input.")
    ] = "-",
    method: Annotated[
        str,
        typer.Option("--method", "-m", metavar="NAME", help="See `cptkit methods --monitors`."),
    ] = "focus",
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="N|FILE",
            help="What is normal: the first N points, or a file of earlier data. Alarm times count from its "
            "end. By default, the first 30 points, which are counted.",
        ),
    ] = None,
    arl0: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="The mean number of points to a false alarm.")
    ] = None,
    format: Annotated[
        Format, shown("--format", "-f", case_sensitive=False, help="json gives one object a line.")
    ] = Format.TABLE,
    option: MoreOptions = None,
) -> None:
    """Watch a stream of numbers, and print each alarm as it happens.

    \b
    Examples:
      tail -f sensor.csv | cptkit monitor --column 2 --baseline 200 --arl0 10000
      cptkit monitor today.csv --baseline last-week.csv --format json
    """
    from cptkit.core.display import counted

    refuse_by(keywords(option or ()))
    normal = None if baseline is None else literal(baseline)
    if baseline is not None and not isinstance(normal, int | float):
        normal = source.read(baseline).frame.to_numpy()
    watcher = cpt.monitor(method, normal, **{**given(arl0=arl0), **keywords(option or ())})
    labelled, blocks = _blocks(file, source)
    columns = _COLUMNS + ["label"] * labelled
    if format == Format.CSV:
        print(",".join(columns), flush=True)

    for values, labels in blocks:
        alarms = watcher.update(values)
        if len(alarms):
            if labelled:
                alarms["label"] = [labels[time - watcher.n_seen - 1] for time in alarms["time"]]
            _print_alarms(alarms, format)
    if watcher.n_watched == 0:
        raise ValueError("the data ended within its baseline, so nothing was watched. Shorten --baseline.")
    say(f"{counted(len(watcher.alarm_times), 'alarm')} in {counted(watcher.n_seen, 'observation')}.")


def _blocks(file: str | Path, source: FileOptions) -> tuple[bool, Iterable[tuple[Any, Any]]]:
    """Whether the rows have labels, and the (values, labels) of each block of them."""
    from cptkit.reading.stream import Stream
    from cptkit.reading.table import listed

    if file != "-" and Path(file).is_file():
        frame = source.read(str(file)).frame
        return frame.index.name is not None, [(frame.to_numpy(), frame.index)]
    if file == "-" and sys.stdin.isatty():
        say("Reading from the keyboard, one row a line. End with Ctrl-D.")
    stream = Stream(sys.stdin.buffer if file == "-" else Path(file).open("rb"), source.for_reader())  # noqa: SIM115
    say(f"Watching {listed(stream.columns)}. Time: {'none' if stream.time is None else repr(stream.time)}.")
    for note in stream.notes:
        say(note)

    def blocks() -> Iterable[tuple[Any, Any]]:
        for block in stream:
            for note in block.notes:
                say(note)
            yield block.values, block.labels

    return stream.time is not None, blocks()


def _print_alarms(alarms: Any, format: Format) -> None:
    if format == Format.CSV:
        write_csv(alarms, sys.stdout, header=False)
    else:
        for alarm in records(alarms):
            print(json.dumps(alarm) if format == Format.JSON else inert(_sentence(alarm)))
    sys.stdout.flush()


def _sentence(alarm: dict[str, Any]) -> str:
    label = f" ({str(alarm['label']).removesuffix('T00:00:00')})" if "label" in alarm else ""
    statistic = "infinite" if alarm["statistic"] is None else f"{alarm['statistic']:.4g}"
    return (
        f"alarm at time {alarm['time']}{label}: change at cp {alarm['cp']}, "
        f"statistic {statistic}, threshold {alarm['threshold']:.4g}"
    )
