"""Headers, footers and shapes that could pass for data, or for one another."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.reading import ReadError, delimited

VALUES = [5.25, 6.5, 4.75, 7.5, 5.5, 6.25]
DAYS = pd.date_range("2024-01-01", periods=6)


def read(content, **options):
    return cpt.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


@pytest.mark.parametrize("gap", ["NA", "nan", "null"])
def test_a_gap_in_the_first_row_is_no_header(gap):
    np.testing.assert_array_equal(read(f"{gap}\n1.5\n2.5\n").iloc[:, 0], [np.nan, 1.5, 2.5])


def test_the_name_that_pandas_gives_a_bare_series_is_no_value():
    content = pd.Series(VALUES).to_csv(index=False)
    frame = read(content)
    assert frame["0"].tolist() == VALUES
    assert "--header=0" in frame.attrs["notes"][0]
    assert read(content, header=0).iloc[:, 0].tolist() == [0, *VALUES]
    assert len(read("0\n1\n3\n2\n5\n4\n2\n")) == 7


def test_numbers_with_spaces_between_are_not_run_together():
    content = "year flow\n1871 1120.5\n1872 963.5\n1873 1210.5\n"
    for separator in (None, " ", "space"):
        assert read(content, separator=separator)["flow"].tolist() == [1120.5, 963.5, 1210.5]
    assert read("t x\n1 120\n2 130\n5 125\n")["x"].tolist() == [120, 130, 125]
    assert read("Flow rate\n1 120\n1 130\n2 125\n")["Flow rate"].tolist() == [1120, 1130, 2125]
    with pytest.raises(ReadError, match="row 3"):
        read("x\n1 120\n1 2345\n963\n")


@pytest.mark.parametrize("times", [range(1990, 2010), pd.date_range("2024-01-01", periods=20).date])
@pytest.mark.parametrize("label", ["item,", ""])
def test_a_table_with_time_across_is_turned(times, label):
    rows = [",".join(map(str, times)), *[",".join(["1.5", "2.5"] * 10)] * 3]
    frame = read("\n".join(label + row for row in rows))
    assert list(frame.index.astype(str)) == list(map(str, times))
    np.testing.assert_array_equal(frame.T, [[1.5, 2.5] * 10] * 3)


def test_merged_headings_name_the_columns_below_them():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    sheet = book.active
    for row in (
        ["Sales"],
        ["Date", "North", None, "South", None],
        [None, "Units", "Price", "Units", "Price"],
    ):
        sheet.append(row)
    for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2"):
        sheet.merge_cells(cells)
    for day, value in zip(DAYS, VALUES, strict=True):
        sheet.append([day, 1, 2, value, 4])
    book.save(stream)
    frame = read(stream.getvalue(), time="date")
    assert list(frame) == ["North Units", "North Price", "South Units", "South Price"]
    assert frame["South Units"].tolist() == VALUES


def test_a_logger_s_names_are_above_its_units_and_its_record_number_is_no_data():
    rows = [f"{day},{i},{value}" for i, (day, value) in enumerate(zip(DAYS, VALUES, strict=True))]
    frame = read("\n".join(["TIMESTAMP,RECORD,AirT", "TS,RN,Deg C", ",,Avg", *rows]))
    assert frame.to_dict("list") == {"AirT": VALUES}


@pytest.mark.parametrize("footer", ["Source: the shop, 2024", "Note,3", "* estimated, 2024"])
def test_a_footnote_may_hold_a_number(footer):
    content = pd.Series(VALUES, DAYS, name="x").to_csv()
    assert read(f"{content}\n{footer}\n")["x"].tolist() == VALUES


@pytest.mark.parametrize("ending", ["\n\n", "\r\n\r\n\r\n", ""])
@pytest.mark.parametrize("row", ["{i},{cell}", "{cell}"])
def test_empty_last_lines_and_a_dash_keep_a_long_file_on_the_quick_path(monkeypatch, tmp_path, row, ending):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 256)
    monkeypatch.delattr(delimited, "gather")
    rows = [row.format(i=i, cell="-" if i == 900 else 0.5) for i in range(1000)]
    path = tmp_path / "long.csv"
    path.write_bytes(("\n".join([row.format(i="t", cell="x"), *rows]) + ending).encode())
    np.testing.assert_array_equal(cpt.read(path)["x"], np.where(np.arange(1000) == 900, np.nan, 0.5))


@pytest.mark.parametrize("sample", [delimited.SAMPLE_BYTES, 16])
def test_points_that_may_mark_thousands_are_not_taken_for_decimals(monkeypatch, sample):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", sample)
    content = "year\tx\n2001\t987\n2002\t1.053\n2003\t940\n"
    with pytest.raises(ReadError, match=r"row 3.*'1\.053'.*--decimal"):
        read(content)
    assert read(content, decimal=",")["x"].tolist() == [987, 1053, 940]
    assert read(content, decimal=".")["x"].tolist() == [987, 1.053, 940]
    assert read("year\tx\n2001\t2\n2002\t1.053\n2003\t1\n")["x"].tolist() == [2, 1.053, 1]
