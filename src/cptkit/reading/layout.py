"""Where the table lies among a file's rows: below any title, and above any totals or footnotes."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cptkit.core.display import counted
from cptkit.core.text.cells import kind_of, shown
from cptkit.reading.table import Options, ReadError, listed, named_rows, quoted, unique_names
from cptkit.reading.turning import times_across

HEAD_ROWS = 300
_BLOCK_ROWS = 20_000
_LONGEST_FOOTER = 30
_VALUES = ("date", "number")
COMMENT = r"\s*#+(?:\s+(?!of\b)|$|(?<=##))"  # "# of visits" is a name
TOTAL = r"(?i)(grand |overall )?(totals?|sum|summe|gesamt|average|mean)\b"
_FOOTNOTE = r"(?i)(sources?|notes?|quelle)\b|[*#©]"
_UNIT = r"(?i)[(\[].*[)\]]|-|%|°.|.{1,4}/.{1,4}|[ymd]{1,4}[-/.][ymd]{2}.*|units?|[kcm]?[gm]|usd|eur|gbp|[$£€]"

type Row = Sequence[Any]


@dataclass
class Layout:
    """The columns' names, how many rows come before the data, and what to say about those rows.

    `labels` are the columns that only label the rows. With a `lone` column, an empty line is an empty cell.
    """

    names: list[str]
    start: int
    notes: list[str]
    labels: list[str]
    leads_with_value: bool
    lone: bool

    def is_comment(self, row: Row) -> bool:
        """Among labels, #12 in a whole row is one more label."""
        if not (row and isinstance(row[0], str) and row[0].startswith("#")) or kind_of(row[0]) == "missing":
            return False
        return self.leads_with_value or _is_remark(row) or len(row) < len(self.names)


def find_layout(rows: Sequence[Row], options: Options) -> Layout:
    """The layout that a file's first rows show."""
    header, written = options.header, [[shown(cell) for cell in row] for row in rows]
    head = [[] if _is_remark(row) else row for row in written]
    if not any(map(_has_text, head)):
        raise ReadError("the file is empty.")
    if header is None:
        named, start = _row_of_times(head) or _locate(head)
    elif header > len(head):
        raise ReadError(f"--header is {header}, past the file's first {counted(len(head), 'row')}.")
    else:
        named, start = header - 1 if header else None, header
    body = [row for row in head[start:] if _has_text(row)]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if named is None and header is None:
        comments = [i for i in range(start) if not head[i] and re.search(r"[^\W\d]", "".join(written[i]))]
        named = next((i for i in comments[-1:] if len(written[i]) == width), None)

    names = [] if named is None else list(written[named])
    if _is_remark(names):
        names[0] = re.sub(COMMENT, "", names[0], count=1)
    merged = named and header is None and _under_headings(head[named - 1], names)
    names = merged or names
    width = max(len(names), width)
    if len(names) == width - 1 and names and _is_numbered(body):
        names.insert(0, "")  # R names every column but its row numbers
    elif names and any(_has_text(row[len(names) :]) for row in body):
        width = len(names)  # so that `gather` refuses the row, which may hold an unquoted comma

    notes = []
    used = (named, named - 1) if named and merged else (named,)
    if skipped := [i + 1 for i in range(start) if i not in used and _has_text(written[i])]:
        notes.append(f"Left out {named_rows(skipped)}, above the data: {_shown(written[skipped[0] - 1])}.")
    if header is None and names == ["0"]:
        notes.append("Took the 0 above the decimals for the column's name. If it is data, pass --header=0.")
    if named is None and header is None:
        notes.append("No row names the columns, so the first row is data.")
    labels = ["column 1"] if any(names[1:]) and not names[0] else []
    leading = _usual([kind_of(row[0]) for row in body]) in _VALUES
    in_use = {i for row in [names, *body] for i, cell in enumerate(row) if cell.strip()}
    names = unique_names(names + [""] * (width - len(names)))
    return Layout(names, start, notes, labels, leading, len(in_use) == 1)


def gather(rows: Iterable[Row], layout: Layout, dtype: Any, aligned: bool = False) -> pd.DataFrame:
    """The data rows, indexed by their numbers. Whatever is left out is noted in `layout`."""
    width, parts = len(layout.names), []
    left_out: dict[str, list[int]] = {"comments": [], "empty lines": []}
    numbered, end = itertools.islice(enumerate(rows, 1), layout.start, None), 0
    for block in itertools.batched(numbered, _BLOCK_ROWS, strict=False):
        kept = {}
        for number, row in block:
            if layout.is_comment(row):
                left_out["comments"].append(number)
                continue
            if _has_text(row):
                end = number
            elif len(row) != width and not layout.lone:
                left_out["empty lines"].append(number)
                continue
            if len(row) != width:
                # Between spaces, nothing shows which cell a short row lacks.
                shifted = aligned and row and kind_of(row[0]) in _VALUES
                if shifted or _has_text(row[width:]):
                    raise ReadError(
                        f"row {number} has {counted(len(row), 'cell')}, but the table has "
                        f"{counted(width, 'column')}: {_shown(row)}. Put quotes around a cell that holds the "
                        "separator, write NA for a gap between spaces, or pass --separator or --header."
                    )
                row = [*row, *[""] * width][:width]
            kept[number] = row
        parts.append(pd.DataFrame(list(kept.values()), list(kept), layout.names, object).astype(dtype))
    if not end:
        raise ReadError(f"there are no rows of data below the header ({listed(layout.names)}).")
    cells = _without_footer(pd.concat(parts).loc[:end], layout)
    left_out["empty lines"] = [number for number in left_out["empty lines"] if number < end]
    layout.notes += [f"Left out {named_rows(found)}, as {kind}." for kind, found in left_out.items() if found]
    return cells


def _row_of_times(head: Sequence[Row]) -> tuple[int, int] | None:
    """A header of years or dates, which looks like data, and the row after it."""
    most = max(sum(map(bool, row)) for row in head)
    i = next(i for i, row in enumerate(head) if 2 * sum(map(bool, row)) > most)
    times, below = times_across(head[i]), [*head, []][i + 1]
    # A few values may rise through such numbers by chance, but then the next row's are like them.
    return (i, i + 1) if times and not times_across(below if len(times) >= 8 else sorted(below)) else None


def _locate(head: Sequence[Row]) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row of data."""
    rows = {i: [kind_of(cell) for cell in row] for i, row in enumerate(head) if _has_text(row)}
    order = list(rows)
    valued = [kinds for kinds in rows.values() if any(kind in _VALUES for kind in kinds)]
    body = valued[len(valued) // 2 :]
    usual = [_usual(column) for column in itertools.zip_longest(*body, fillvalue="missing")]
    anchor = next((usual.index(kind) for kind in _VALUES if kind in usual), None)
    if anchor is None:
        return order[0], order[0] + 1

    start = order[_first_data_row(list(rows.values()), usual, anchor)]
    above = [i for i in order if i < start]
    if above and all(set(rows[i]) == {"missing"} for i in above):
        return None, above[0]
    if not above:
        return (start, start + 1) if _counts_columns(head[start], head[start + 1 :]) else (None, start)

    # The names are in the last paragraph above: in its row with most words, and the lowest of those.
    while len(above) > 1 and not _words(rows[above[-1]], usual) and len(head[above[-1]]) >= len(usual):
        above.pop()
    paragraph = [i for k, i in enumerate(reversed(above)) if i == above[-1] - k]
    named = end = max(paragraph, key=lambda i: _likeness_to_names(head[i], rows[i], usual))
    used = sum(kind != "missing" for kind in usual)
    if len(head[named]) < len(usual) - 1 or (
        used > 1 and len(head[named]) == 1 and not _is_numbered(head[start:])
    ):
        return None, start
    for below in (i for i in order if named < i < start and len(usual) > 1):
        if not _words(rows[below], usual) or any(kind in _VALUES for kind in rows[below]):
            break
        end = below  # a row of units
    return named, end + 1


def _under_headings(above: Row, names: Row) -> list[str] | None:
    """The names with the merged headings above them, if they need those to be whole and distinct."""
    above, names = [cell.strip() for cell in above], [name.strip() for name in names]
    given = [name for name in names if name]
    if len(above) != len(names) or sum(map(bool, above)) < 2:
        return None
    if len(set(given)) < len(given):
        spread = pd.Series([cell or None for cell in above]).ffill().fillna("")
        return [
            f"{wide} {name}" if name not in ("", own) else own
            for own, wide, name in zip(above, spread, names, strict=True)
        ]
    completed = [name or own for own, name in zip(above, names, strict=True)]
    return None if completed == names else completed


def _first_data_row(rows: Sequence[list[str]], usual: list[str], anchor: int) -> int:
    """The first row with all its values, or with its `anchor` value and no row of names just below it."""
    valued = [i for i, kind in enumerate(usual) if kind in _VALUES]
    anchored = [k for k, kinds in enumerate(rows) if kinds[anchor : anchor + 1] == [usual[anchor]]]
    for k in anchored:
        complete = all(rows[k][i : i + 1] == [usual[i]] for i in valued)
        if complete or not any(_words(kinds, usual) == len(valued) for kinds in rows[k + 1 : k + 6]):
            return k
    return anchored[0]


def _usual(kinds: Sequence[str]) -> str:
    counts = Counter(kind for kind in kinds if kind != "missing")
    return counts.most_common(1)[0][0] if counts else "missing"


def _words(kinds: Sequence[str], usual: Sequence[str]) -> int:
    """How many of a row's cells hold text where the data holds values."""
    return sum(kind == "text" and below in _VALUES for kind, below in zip(kinds, usual, strict=False))


def _likeness_to_names(row: Row, kinds: Sequence[str], usual: Sequence[str]) -> tuple[bool, bool, int]:
    cells = [cell.strip() for cell in row if cell.strip()]
    units = sum(bool(re.fullmatch(_UNIT, cell)) for cell in cells) > len(cells) / 2
    units = units or cells[:2] == ["TS", "RN"]  # how Campbell's loggers begin their row of units
    remark = len(usual) == 1 and bool(re.fullmatch(r"[^0-9]{1,8}[0-9]+[.,]?[0-9]*\W*", cells[0]))
    width = sum(kind != "missing" for kind in usual)
    return 2 * len(cells) > width, not (units or remark), kinds[: len(usual)].count("text")


def _counts_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a first row is the 0, 1, ... that pandas writes for unnamed columns."""
    counting = list(row) == [str(i) for i in range(len(row))]
    enough = len(row) > 1 or len(below) >= 5
    return counting and enough and all("." in cell for each in below for cell in each if cell)


def _is_numbered(rows: Sequence[Row]) -> bool:
    return all(row and row[0] == str(number) for number, row in enumerate(rows[:5], 1))


def _without_footer(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Drop the totals and footnotes at the end, and the empty rows among them."""
    end, tail = len(cells), cells.iloc[-_LONGEST_FOOTER:].to_numpy()
    for row in ([shown(cell).strip() for cell in row] for row in tail[::-1]):
        if end == 1 or (any(row) and not _is_footer(row, cells, layout)):
            break
        end -= 1
    if end < len(cells):
        footer = next(filter(_has_text, tail[end - len(cells) :]))
        layout.notes.append(f"Left out {named_rows(cells.index[end:])}, below the data: {_shown(footer)}.")
    return cells.iloc[:end]


def _is_footer(row: Row, cells: pd.DataFrame, layout: Layout) -> bool:
    kinds = [kind_of(cell) for cell in row]
    if "date" in kinds or "text" not in kinds or len(row) == 1:
        return False
    label = kinds.index("text")
    if re.match(TOTAL, row[label]):
        return sum(shown(cell).strip() == row[label] for cell in cells.iloc[-_BLOCK_ROWS:, label]) == 1
    remark = "number" not in kinds or bool(re.match(_FOOTNOTE, row[label]))
    return remark and label == 0 and layout.leads_with_value


def _is_remark(row: Row) -> bool:
    """Whether a row is surely a comment. A lone # before other cells names a column."""
    return bool(row and re.match(COMMENT, row[0])) and (row[0] != "#" or not _has_text(row[1:]))


def _has_text(row: Row) -> bool:
    return any(map(str.strip, map(shown, row)))


def _shown(row: Row) -> str:
    return quoted(" | ".join(filter(str.strip, map(shown, row))))
