"""`cptkit monitor`."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import cptkit as cpt
from cptkit.cli.keeping import Keeper
from cptkit.cli.options import By, FileOptions, MoreOptions, tuning
from cptkit.cli.output import Format, records, shown, write_csv
from cptkit.cli.parsing import given, keywords, literal
from cptkit.cli.terminal import inert, say

if TYPE_CHECKING:
    import pandas as pd

    from cptkit.monitoring.monitor import Monitor
    from cptkit.monitoring.watchlist import Name
    from cptkit.reading.series import Reading
    from cptkit.reading.stream import Stream

# A file is fed in pieces, so that its state is saved on the way and a signal is soon heeded.
_ROWS_AT_ONCE = 50_000


class Piece(NamedTuple):
    """Rows of one series. `labels` are their times as written, where the index does not give them so."""

    name: "Name"
    rows: "pd.DataFrame"
    labels: list[str] | None = None


class Feed(NamedTuple):
    """The pieces of each read, whether their rows have labels, and the names of the group columns."""

    reads: Iterator[list[Piece]]
    labelled: bool
    by: list[str]


def monitor(
    source: FileOptions,
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="A file to replay. By default, standard input.")
    ] = "-",
    method: Annotated[
        str | None,
        typer.Option(
            "--method", "-m", metavar="NAME", help="By default, auto. See `cptkit methods --monitors`."
        ),
    ] = None,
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
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Resume from this file if it exists, and keep it current."),
    ] = None,
    by: By = None,
    format: Annotated[
        Format, shown("--format", "-f", case_sensitive=False, help="json gives one object a line.")
    ] = Format.TABLE,
    min_change: Annotated[
        str | None, tuning(metavar="SIZE|N%", help="The least change that matters: a size, or such as 3%.")
    ] = None,
    min_duration: Annotated[
        int | None, tuning(metavar="N", help="The readings for which a change must last. 1 for spikes too.")
    ] = None,
    option: MoreOptions = None,
) -> None:
    """Watch a stream of numbers, and print each alarm as it happens.

    \b
    Examples:
      tail -f sensor.csv | cptkit monitor --column 2 --baseline 200 --state sensor.json
      tail -f latency.csv | cptkit monitor --by host --side up --min-change 10%
      cptkit monitor today.csv --baseline last-week.csv --format json
    """
    from cptkit.core.display import counted
    from cptkit.monitoring.watchlist import Watchlist

    normal = None if baseline is None else literal(baseline)
    asked = given(
        method=method, arl0=arl0, min_change=min_change and literal(min_change), min_duration=min_duration
    )
    asked |= keywords(option or ())
    if isinstance(normal, int | float):
        asked["baseline"] = normal
    resumed = _resumed(state, asked, len(by or ())) if state is not None and state.exists() else {}
    if resumed:
        asked = next(iter(resumed.values())).request | asked
    fresh, earlier = cpt.monitor(**asked), {}
    if baseline is not None and not isinstance(normal, int | float) and () not in resumed:
        earlier = {piece.name: piece.rows for piece in _pieces(source.read(baseline, by=by))}

    def start(name: "Name") -> "Monitor":
        return cpt.monitor(**asked | given(baseline=earlier.pop(name, None)))

    watchlist = Watchlist(start, resumed)
    keeper = Keeper(lambda: watchlist.save(state) if state else None)
    if not by:
        watchlist.add(())
    if state is not None:  # a file that cannot be written is better found now than at the first alarm
        watchlist.save(state)
    with keeper.running() if state else contextlib.nullcontext():
        feed = _feed(file, source, by)
        printer = _Printer(format, feed, fresh)
        for pieces in feed.reads:
            with keeper.step():
                found = [
                    (piece, *each) for piece in pieces for each in watchlist.feed(piece.name, piece.rows)
                ]
                for piece, alarms, rows in found:
                    printer.print(piece, alarms, rows)
                if found:
                    keeper.save()

    monitors = watchlist.monitors.values()
    if state is None and not any(each.n_watched for each in monitors):
        raise ValueError("the data ended within its baseline, so nothing was watched. Shorten --baseline.")
    if watchlist.skipped:
        say(f"Skipped {counted(watchlist.skipped, 'row')} from no later than the state's last time.")
    n_alarms, n_seen = sum(len(each.alarm_times) for each in monitors), sum(each.n_seen for each in monitors)
    series = f" of {len(monitors):,} series" if by else ""
    say(f"{counted(n_alarms, 'alarm')} in {counted(n_seen, 'observation')}{series}.")


def _resumed(state: Path, asked: dict[str, Any], n_groups: int) -> dict["Name", "Monitor"]:
    """The saved monitors. Options may be left out, but none that is given may differ from theirs."""
    from cptkit.core.display import counted
    from cptkit.monitoring.monitor import Monitor

    loaded = cpt.load(state)
    monitors = loaded if isinstance(loaded, dict) else {(): loaded}
    for name, saved in monitors.items():
        if not isinstance(saved, Monitor):
            raise ValueError(f"{state} holds a fit, and not a monitor's state. Give --state another file.")
        if len(name) != n_groups:
            raise ValueError(
                f"{state} was saved with {counted(len(name), '--by column')}. Give the same again."
            )
        theirs = saved.settings | saved.request
        for option in asked.keys() - {"seed"}:
            if _plain(theirs.get(option)) != _plain(asked[option]):
                raise ValueError(
                    f"{state} was saved with {option}={theirs.get(option)}, not {asked[option]}. Leave "
                    "that option out, or give --state a new file to start again."
                )
    n_seen = sum(each.n_seen for each in monitors.values())
    say(f"Resuming from {state}, after {counted(n_seen, 'observation')}.")
    return monitors


def _plain(value: Any) -> Any:
    """An option in the form in which two spellings of it are equal."""
    return tuple(value) if isinstance(value, list) else value.lower() if isinstance(value, str) else value


def _feed(file: str, source: FileOptions, by: list[str] | None) -> Feed:
    from cptkit.reading.stream import Stream
    from cptkit.reading.table import ReadError, listed

    options, refusal = source.for_reader(by=by), None
    if file != "-" and Path(file).is_file():
        try:
            found = source.read(file, by=by)
        except ReadError as error:  # a log with a bad line is no table, but it is still a stream
            refusal = error
        else:
            reads = (
                [Piece(name, rows.iloc[start : start + _ROWS_AT_ONCE])]
                for name, rows, _ in _pieces(found)
                for start in range(0, len(rows), _ROWS_AT_ONCE)
            )
            return Feed(reads, found.frame.index.name is not None, list(found.by))
    if file == "-" and sys.stdin.isatty():
        say("Reading from the keyboard, one row a line. End with Ctrl-D.")
    try:
        stream = Stream(sys.stdin.buffer if file == "-" else Path(file).open("rb"), options)  # noqa: SIM115
    except ReadError as error:
        raise refusal or error from None
    if refusal:
        say(f"Reading {file} line by line, since as a table it has a fault: {refusal}")
    say(f"Watching {listed(stream.columns)}. Time: {'none' if stream.time is None else repr(stream.time)}.")
    for note in stream.notes:
        say(note)
    return Feed(_reads(stream), stream.time is not None, list(stream.by))


def _pieces(found: "Reading") -> list[Piece]:
    if not found.by:
        return [Piece((), found.frame)]
    groups = found.frame.groupby(list(found.by), sort=False, observed=True)
    return [Piece(tuple(map(str, name)), rows[found.columns]) for name, rows in groups]


def _reads(stream: "Stream") -> Iterator[list[Piece]]:
    import numpy as np
    import pandas as pd

    from cptkit.core.series import LARGEST

    for block in stream:
        values = np.where(np.abs(block.values) > LARGEST, np.nan, block.values)
        huge = np.flatnonzero((np.abs(block.values) > LARGEST).any(axis=1))
        for note in (
            *block.notes,
            *(f"Line {block.lines[i]} has a value past {LARGEST:g}: a gap." for i in huge),
        ):
            say(note)
        frame = pd.DataFrame(values, block.labels if block.times is None else block.times, stream.columns)
        numbers: dict[Name, list[int]] = {}
        for number, name in enumerate(block.groups or [()] * len(frame)):
            if name is not None:
                numbers.setdefault(name, []).append(number)
        yield [
            Piece(name, frame.take(own), block.labels and [block.labels[i] for i in own])
            for name, own in numbers.items()
        ]


class _Printer:
    """Prints alarms, with the same columns for each."""

    def __init__(self, format: Format, feed: Feed, like: "Monitor") -> None:
        import pandas as pd

        own = [name for name in like.tidy().columns if "label" not in name]
        if feed.labelled:
            own = [*own[:4], "label", *own[4:], "cp_label"]
        self._by = [f"by_{name}" if name in own else name for name in feed.by]
        self._format, self._columns = format, [*self._by, *own]
        if format == Format.CSV:
            write_csv(pd.DataFrame(columns=self._columns), sys.stdout)
            sys.stdout.flush()

    def print(self, piece: Piece, alarms: "pd.DataFrame", rows: Any) -> None:
        alarms = alarms.reindex(columns=self._columns)
        for column, name in zip(self._by, piece.name, strict=True):
            alarms[column] = name
        if piece.labels is not None:
            alarms["label"] = [piece.labels[row] for row in rows]
        if self._format == Format.CSV:
            write_csv(alarms, sys.stdout, header=False)
        else:
            for alarm in records(alarms):
                print(json.dumps(alarm) if self._format == Format.JSON else _sentence(piece.name, alarm))
        sys.stdout.flush()


def _sentence(name: "Name", alarm: dict[str, Any]) -> str:
    def label(key: str) -> str:
        return "" if alarm.get(key) in (None, "") else f" ({str(alarm[key]).removesuffix('T00:00:00')})"

    statistic = "infinite" if alarm["statistic"] is None else f"{alarm['statistic']:.4g}"
    size = "unknown" if alarm["size"] is None else f"{alarm['size']:+.4g}"
    what = " in the noise's deviation" if alarm.get("kind") == "var" else ""
    what += f" in {alarm['column']}" if "column" in alarm else ""
    series = f"{', '.join(name)}: " if name else ""
    sentence = (
        f"{series}alarm at time {alarm['time']}{label('label')}: change at cp "
        f"{alarm['cp']}{label('cp_label')}, size {size}{what}, statistic {statistic}, "
        f"threshold {alarm['threshold']:.4g}"
    )
    return inert(" ".join(sentence.splitlines()))
