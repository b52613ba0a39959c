"""A stream is read as it arrives."""

import numpy as np
import pytest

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
