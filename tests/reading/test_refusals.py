"""An ambiguous or broken file is refused with its cause, its row and the option that settles it."""

import io

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.reading import ReadError, delimited, sources


def read(content, **options):
    return cpt.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


# The file, its message, the settling options, and the values that they give.
AMBIGUOUS = [
    ("d,x\n01/01/2024,1\n01/02/2024,2\n", "ambiguous.*row 3.*--dayfirst", {"dayfirst": True}, [1, 2]),
    ("year,x\n2001,1\n2001,2\n2002,4\n", "rows 2 and 3 repeat.*2001.*--repeats", {"repeats": "sum"}, [3, 4]),
    ("year,x\n2001,1\n2003,3\n2002,2\n2004,4\n", "row 4.*out of order.*--sort", {"sort": True}, [1, 2, 3, 4]),
    ("year,x\n2001,1\n2002,shut\n2003,3\n", "row 3.*'shut'.*--missing", {"missing": "shut"}, [1, np.nan, 3]),
    ("year,x\n2001,shut\n2002,2\n2003,3\n", "row 2.*'shut'.*--missing", {"missing": "shut"}, [np.nan, 2, 3]),
    ("x\nabout 1\n2\n3\n", "row 2.*'about 1'", {"missing": "about 1"}, [np.nan, 2, 3]),
    ("x\n1\n2\nshut\n", "row 4.*'shut'", {"missing": "shut"}, [1, 2, np.nan]),
    ("x\n1\nshut\n3\n4\n", "row 3.*'shut'", {"missing": "shut"}, [1, np.nan, 3, 4]),
    ("x\n1\ninf\n3\n", "row 3.*infinite.*--missing", {"missing": "inf"}, [1, np.nan, 3]),
    ("year;x\n2001;1.234\n2002;987\n", "row 2.*'1.234'.*--decimal", {"decimal": ","}, [1234, 987]),
    ("d,x\n2024-01-01,1\n,2\n2024-01-03,3\n", "row 3.*no time.*--time=none", {"time": "none"}, [1, 2, 3]),
    ("d,x\nsoon,1\n2024-01-02,2\n2024-01-03,3\n", "row 2.*'soon'.*not a date", {"time": "none"}, [1, 2, 3]),
    ("d,x\n2024-02-28,1\n2024-02-30,2\n", "row 3.*'2024-02-30'", {"time": "none"}, [1, 2]),
    ("d,x\n13/01/2024,1\n01/14/2024,2\n", "row 3.*day first", {"time": "none"}, [1, 2]),
    ("d,x\n2024-01-01 00:00Z,1\n2024-01-01 01:00,2\n", "row 3.*zone", {"time": "none"}, [1, 2]),
    ("date,x\n2024#001,1\n2024#002,2\n", "--date-format", {"date_format": "%Y#%j"}, [1, 2]),
    (
        "a,b,x\n2024-01-01,2024-02-01,1\n2024-01-02,2024-02-02,2\n",
        "several date.*--time",
        {"time": "b"},
        [1, 2],
    ),
]


@pytest.mark.parametrize(("content", "message", "options", "values"), AMBIGUOUS)
def test_an_ambiguity_is_named_and_an_option_settles_it(content, message, options, values):
    with pytest.raises(ReadError, match=message):
        read(content)
    np.testing.assert_array_equal(read(content, **options)["x"], values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("12,5\n13,25\n11,0\n", "one number or two.*--decimal"),
        ("date,x\n", "no rows of data"),
        ("a,b\nx,y\nz,w\n", "no numeric column"),
        ("year,x\n2001,900\n2002,1,234\n2003,800\n", "row 3 has 3 cells"),
        ("x\n900\n1.2 kg\n800\n", "row 3.*'1.2 kg'"),
        ("x\n$9\n€8\n$7\n", "row 3.*'€8'"),
        ("x\n5%\n0.06\n7%\n", "row 3.*'0.06'"),
        ("year;x\n2001;1.5\n2002;2,5\n2003;3.5\n", "row 3.*decimal mark"),
        (b"PK\x03\x04 not a workbook", "workbook cannot be opened"),
        (b"PAR1 not Parquet", "Parquet file cannot be opened"),
        (bytes(range(256)), "--encoding"),
    ],
)
def test_a_broken_file_is_refused(content, message):
    with pytest.raises(ReadError, match=message):
        read(content)


def test_a_time_that_is_set_aside_does_not_become_data():
    assert list(read("year,x\n2001,1\n2001,2\n", time="none")) == ["x"]


def test_dayfirst_decides_the_dates():
    content = "d,x\n01/01/2024,1\n01/02/2024,2\n"
    assert read(content, dayfirst=True).index[1] == pd.Timestamp("2024-02-01")
    assert read(content, dayfirst=False).index[1] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    ("bad", "message"), [("900,oops", "row 902 .*'oops'"), ("899,1", "rows 901 and 902")]
)
def test_a_fault_deep_in_a_long_file_has_its_row(monkeypatch, bad, message):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 256)
    with pytest.raises(ReadError, match=message):
        read("\n".join(["t,x", *(bad if i == 900 else f"{i},0.5" for i in range(1000))]))


def test_an_unknown_column_gets_a_suggestion():
    with pytest.raises(ReadError, match="Did you mean 'flow'"):
        read("year,flow\n1871,1\n", column="flwo")


def test_an_option_for_another_kind_of_file_is_refused():
    with pytest.raises(ReadError, match="--sheet does not apply"):
        read("x\n1\n2\n", sheet="Data")


def test_a_file_past_the_limit_is_refused_unread(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "MAX_BYTES", 10)
    monkeypatch.delattr(sources, "read_delimited")
    (tmp_path / "long.csv").write_text("x\n" + "1\n" * 10)
    with pytest.raises(ReadError, match="too large"):
        cpt.read(tmp_path / "long.csv")
