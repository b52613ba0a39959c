"""Every row of a table comes out, or a note names it."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.reading import delimited
from cptkit.reading.stream import Stream
from cptkit.reading.table import Options

REMARKS = ["ok", "", "a; b", "a, b", 'say "hi"', '"', '"late', "two\nlines", "a,\n\n# b\n", "it's", "x|y\tz"]


def awkward_table(seed):
    """A file's text, its number of rows, and the value of each row of data by its number."""
    rng = np.random.default_rng(seed)
    mark, dated, bare = rng.choice(list(",;\t|")), rng.random() < 0.7, rng.random() < 0.3
    order = [name for name in rng.permutation(["date", "x", "note"]) if dated or name != "date"]
    rows, values = [], {}

    def write(**cells):
        row = [cells[name] for name in order]
        text = io.StringIO()
        csv.writer(
            text, delimiter=mark, quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        ).writerow(row)
        rows.append(mark.join(row) if bare else text.getvalue().removesuffix("\r\n"))

    rows += ["Weekly report", '# by "ops, 2024'][: rng.integers(3)]
    write(date="date", x="x", note="note")
    # A writer that quotes nothing cannot hold a separator or a line break.
    remarks = [each for each in REMARKS if not (bare and {mark, "\n"} & set(each))]
    for day in pd.date_range("2024-01-01", periods=rng.integers(8, 30)):
        if rng.random() < 0.1:
            rows.append(rng.choice(["", "# restarted", f'# a{mark}"b']))
        value = np.nan if values and rng.random() < 0.1 else round(rng.normal(), 2)
        written = rng.choice(["NA", "-", "***"]) if np.isnan(value) else f"{value:.2f}"
        write(
            date=f"{day:%F}",
            x=written.replace(".", ",") if mark == ";" else written,
            note=rng.choice(remarks),
        )
        values[len(rows)] = value
    return rng.choice(["\n", "\r\n"]).join([*rows, ""]).encode(), len(rows), values


def rows_named(notes):
    named = re.findall(r"Left out rows? ((?:\d+(?: to \d+)?, )+)", " ".join(notes))
    spans = [span.split(" to ") for spans in named for span in spans.split(", ")[:-1]]
    return [row for span in spans for row in range(int(span[0]), int(span[-1]) + 1)]


@pytest.mark.parametrize("seed", range(100))
def test_rows_in_equal_rows_out_plus_rows_named(seed, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 64 if seed % 2 else delimited.SAMPLE_BYTES)
    content, count, values = awkward_table(seed)
    frame = cpt.read(io.BytesIO(content))
    np.testing.assert_array_equal(frame["x"], list(values.values()))
    named = rows_named(frame.attrs["notes"])
    assert not set(named) & set(values)
    assert count == 1 + len(frame) + len(set(named))


@pytest.mark.parametrize("seed", range(12))
def test_a_stream_gives_the_same_rows_however_they_arrive(seed):
    content, _, values = awkward_table(seed)

    class Pipe(io.BytesIO):
        def read1(self, size):
            return self.read(3 + 13 * seed)

    blocks = list(Stream(Pipe(content), Options(column=["x"])))
    np.testing.assert_array_equal(
        np.concatenate([block.values[:, 0] for block in blocks]), list(values.values())
    )
