"""A stream is read as it arrives."""

import io

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.reading.stream import Stream
from cptkit.reading.table import Options


class Pipe:
    def __init__(self, content, size):
        self.pieces = [content[start : start + size] for start in range(0, len(content), size)]

    def read1(self, size):
        return self.pieces.pop(0) if self.pieces else b""


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "1.5\nNA\n-2\n",
        "x\r\n1.5\r\n\r\n-2",
        "\ufeffdate;x €\n2024-01-01;1,5\n2024-01-02;\n\n2024-01-03;-2\n",
        "Sensor log\nt,unit,x\n1,a,1.5\n2,a,nan\n3,a,-2\n",
    ],
)
def test_any_chunking_gives_the_same_values(content, size):
    blocks = Stream(Pipe(content.encode(), size), Options())
    np.testing.assert_array_equal(np.concatenate([block.values for block in blocks]), [[1.5], [np.nan], [-2]])


def test_a_row_is_given_before_the_next_is_read():
    pipe = Pipe(b"1\n2\n3\n", 2)
    assert next(iter(Stream(pipe, Options()))).values.tolist() == [[1.0]]
    assert len(pipe.pieces) == 2


def test_a_bad_line_is_named_and_is_a_gap():
    (block,) = Stream(Pipe(b"x\n1\n2\n3\noops\n4\n", 1000), Options())
    np.testing.assert_array_equal(block.values[:, 0], [1, 2, 3, np.nan, 4])
    assert block.notes == ["Line 5 has 'oops' in column 'x', which is not a number. It counts as a gap."]


def test_each_row_has_its_line_time_and_group():
    content = b"date,host,x\n2024-01-01,a,1\nERR\n2024-01-02,7,2\n"
    (block,) = Stream(Pipe(content, 1000), Options(by=["host"]))
    np.testing.assert_array_equal(block.values[:, 0], [1, np.nan, 2])
    assert block.lines == [2, 3, 4]
    assert block.labels == ["2024-01-01", "", "2024-01-02"]
    assert block.times.day.fillna(0).tolist() == [1, 0, 2]
    assert block.groups == [("a",), None, ("7",)]


def streamed(content, size=1000, **options):
    blocks = list(Stream(Pipe(content.encode(), size), Options(**options)))
    return np.concatenate([block.values for block in blocks]), blocks


@pytest.mark.parametrize("size", [5, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "a\tb\n1,234\t2.5\n987\t2.5\n1,050\t2.5\n",
        "a\tb\n1.234\t2,5\n987\t2,5\n",
        "a;b\n1.234,5 €;(2,5)\n987 €;<1\n",
        "used\n900 MiB\n1.25 GiB\n***\n512 KiB\n",
        'date,note,x\n2024-01-01,"two\nlines",1.5\n2024-01-02,"a ""b""\n\nc",2.5\n',
        'date,x,note\n2024-01-01,1.5,"late\n2024-01-02,2.5,ok\n2024-01-03,3.5\n2024-01-04,4.5,"\n',
        "# Logger 7\n# year  x\n  2001  1.5\n# moved\n  2002  2.5\n",
        "year,month,x\n2023,12,1.5\n2024,1,2.5\n",
        "date,up\n2024-01-01,true\n2024-01-02,false\n",
        '{"time": 1704067200, "cpu": {"user": 1.125}}\n{"time": 1704067260}\n',
    ],
)
def test_a_stream_gives_the_numbers_and_times_of_a_file(content, size):
    frame, (values, blocks) = cpt.read(io.BytesIO(content.encode())), streamed(content, size)
    np.testing.assert_array_equal(values, frame)
    if frame.index.name:
        assert [time for block in blocks for time in block.times] == list(frame.index)


@pytest.mark.parametrize("size", [50_000, 10**6])
@pytest.mark.parametrize(
    "bad", ["ERR", "t,x", "3,1,2", "3,inf", "3,5 kg", "3," + "9" * 200_000], ids=range(6)
)
def test_no_bad_line_ends_a_stream(bad, size):
    values, blocks = streamed(f"t,x\n1,1.5\n2,2.5\n{bad}\n4,4.5\n", size)
    np.testing.assert_array_equal(values[:, 0], [1.5, 2.5, np.nan, 4.5])
    (note,) = (note for block in blocks for note in block.notes)
    assert note.startswith("Line 4 ")


def test_an_open_quote_holds_back_one_line_at_most():
    pipe = Pipe(b't,x,n\n1,1,a\n2,2,"\n3,3,a\n4,4,a\n', 6)
    blocks = iter(Stream(pipe, Options()))
    assert [next(blocks).lines, next(blocks).lines] == [[2], [3, 4]]
    assert len(pipe.pieces) == 1


def test_a_value_with_an_unreadable_time_still_counts():
    values, (block,) = streamed("date,x\n2024-01-01,1\n2024-01-02,2\nsoon,3\n")
    assert values[:, 0].tolist() == [1, 2, 3]
    assert block.times.isna().tolist() == [False, False, True]
    assert "Line 4 has 'soon'" in block.notes[0]


def test_a_stream_passes_through_the_hour_that_comes_twice():
    times = pd.date_range("2023-10-29 01:50", periods=140, freq="min", tz="Europe/Berlin")
    content = "time,x\n" + "".join(f"{time:%d/%m/%Y %H:%M},1\n" for time in times)
    _, blocks = streamed(content, 150, timezone="Europe/Berlin")
    assert [time for block in blocks for time in block.times] == list(times)
