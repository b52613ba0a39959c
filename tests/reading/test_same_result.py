"""However a file is saved, it gives what the clean one does."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.reading import delimited

DATES = pd.date_range("2024-01-05", periods=40)
VALUES = np.round(np.random.default_rng(0).normal(500, 1500, 40), 2)


def text(date="%Y-%m-%d", number="{:.2f}".format, separator=",", header="date,sales", end="\n"):
    rows = [f"{day:{date}}{separator}{number(value)}" for day, value in zip(DATES, VALUES, strict=True)]
    return end.join([header.replace(",", separator), *rows] if header else rows) + end


def read(content, **options):
    return cpt.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def continental(value, thousands="."):
    return f"{value:,.2f}".translate(str.maketrans({",": thousands, ".": ","}))


def reversed_rows(content):
    header, *rows = content.splitlines()
    return "\n".join([header, *rows[::-1]])


FILES = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces after commas": text(separator=", "),
    "windows line ends": text(end="\r\n"),
    "mac line ends": text(end="\r"),
    "doubled line ends": text(end="\r\r\n"),
    "decimal commas": text(separator=";", number=continental),
    "quoted decimal commas": text(number=lambda value: f'"{continental(value, "")}"'),
    "no-break spaces": text(separator=";", number=lambda value: continental(value, "\u202f") + "\xa0€"),
    "swiss": text(separator=";", number=lambda value: f"CHF {value:,.2f}".replace(",", "'")),
    "dollars": text(number='"${:,.2f}"'.format),
    "accounting": text(number=lambda value: f'"${value:,.2f}"' if value > 0 else f'"(${-value:,.2f})"'),
    "percent": text(number="{:.2f}%".format),
    "units": text(number="{:.2f} m³/s".format),
    "exponents": text(number="{:.8E}".format),
    "typographic minus": text(number=lambda value: f"{value:.2f}".replace("-", "−")),
    "utf-8 mark": text().encode("utf-8-sig"),
    "utf-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "utf-16 with no mark": text().encode("utf-16-le"),
    "cp1252": text(number="£{:.2f}".format).encode("cp1252"),
    "title": "Sales report, 2024\n\n" + text(),
    "title without a gap": "Sales report\n" + text(),
    "padded title": "Sales report,\n,\n" + text(),
    "dated title": "2024-03-01\nShop,17\nExported,2024-03-01\n" + text(),
    "comments": "# made by hand, in 2024\n# unit: EUR\n" + text(),
    "separator line": "sep=;\n" + text(separator=";"),
    "no header": text(header=None),
    "title and no header": "Sales\n" + text(header=None),
    "row of units": text(header="date,sales\n,(EUR)"),
    "total": text() + "Total,123\n",
    "footnote": text() + "\nSource: the shop\n",
    "empty rows": text().replace("\n2024-01-10", "\n\n,\n \n2024-01-10") + ",\n\n",
    "empty last column": text(end=",\n"),
    "newest first": reversed_rows(text()),
    "day first": text("%d/%m/%Y"),
    "month first": text("%m/%d/%Y"),
    "short years": text("%d.%m.%y"),
    "named months": text("%d %b %Y"),
    "long names": text('"%A, %B %d, %Y"'),
    "excel's months": text("%d-%b-%y"),
    "twelve hours": text("%m/%d/%Y %I:%M %p"),
    "digits only": text("%Y%m%d"),
    "year, month and day": text("%Y,%m,%d", header="Year,Month,Day,sales"),
    "pandas row numbers": pd.DataFrame({"date": DATES, "sales": VALUES}).to_csv(),
}


def assert_clean(frame):
    assert list(frame.index) == list(DATES)
    np.testing.assert_array_equal(frame.to_numpy(), VALUES[:, None])


@pytest.mark.parametrize("name", FILES)
def test_a_text_file_reads_as_the_clean_one(name):
    frame = read(FILES[name])
    assert_clean(frame)
    assert list(frame) == ["column 2" if "no header" in name else "sales"]


@pytest.mark.parametrize("name", [name for name, content in FILES.items() if isinstance(content, str)])
def test_a_long_file_reads_as_a_short_one(name, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 256)
    assert_clean(read(FILES[name].replace("−", "-").replace("\u202f", "").replace("\xa0€", "")))


def test_a_long_clean_file_is_not_read_row_by_row(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 256)
    monkeypatch.delattr(delimited, "gather")
    (tmp_path / "année.csv").write_text(text())
    assert_clean(cpt.read(tmp_path / "année.csv"))
    assert_clean(read(text(separator=";", number=lambda value: continental(value, ""))))
    assert_clean(read(FILES["utf-16"]))


def test_what_is_left_out_is_said(caplog):
    notes = read("Sales report\n" + reversed_rows(text()) + "\nTotal,9\n").attrs["notes"]
    assert [note.split(",")[0] for note in notes] == [
        "Left out row 1",
        "Left out row 43",
        "The newest row is first",
    ]
    assert caplog.messages == notes
    assert read(text()).attrs["notes"] == []


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "null", "-", "#DIV/0!", " "])
def test_a_missing_value_stays_in_place(gap):
    np.testing.assert_array_equal(
        read(f"year,x\n2001,{gap}\n2002,1\n2003,{gap}\n2004,2\n")["x"], [np.nan, 1, np.nan, 2]
    )
    np.testing.assert_array_equal(read(f"x\n1.5\n{gap}\n2.5\n")["x"], [1.5, np.nan, 2.5])


@pytest.mark.parametrize(
    ("content", "columns", "time"),
    [
        ("flow,Year\n5,1871\n3,1872\n4,1873\n", ["flow"], "Year"),
        ("1871,5\n1872,3\n1873,4\n1874,1\n", ["column 2"], "column 1"),
        ("t,x,y\n0.5,5,1\n1.5,3,1\n4,4,2\n", ["x", "y"], "t"),
        ("time,x\n35,5\n12,3\n80,4\n20,1\n", ["time", "x"], None),
        ("depth,x\n" + "".join(f"{i**1.5:.2f},{i % 3}\n" for i in range(12)), ["x"], "depth"),
        ("x\n1\n2\n3\n4\n", ["x"], None),
        ("a,b\n3,0\n1,1\n7,2\n", ["a", "b"], None),
        ('"x"\n"1",0.5\n"2",0.1\n"3",0.3\n', ["x"], "column 1"),
        (",0\n0,0.5\n1,0.1\n2,0.3\n", ["0"], "column 1"),
        ("0,1\n0.5,0.2\n0.1,0.7\n", ["0", "1"], None),
        ("date,2019,2020\n2024-01-01,5,6\n2024-01-02,7,8\n", ["2019", "2020"], "date"),
        ("date,year,month,x\n2024-01-01,2024,1,5\n2024-01-02,2024,1,3\n", ["x"], "date"),
        ("label,x\nA1,5\nA2,3\nA3,4\n", ["x"], None),
        ("x,x\n5,1\n3,4\n", ["x", "x (2)"], None),
        ("id,x\n17,5\n4,3\n99,4\n", ["x"], None),
    ],
)
def test_the_time_and_the_data_are_told_apart(content, columns, time):
    frame = read(content)
    assert (list(frame), frame.index.name) == (columns, time)


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (["2023-12", "2024-01"], "2024-01-01"),
        (["Dec 2023", "Jan 2024"], "2024-01-01"),
        (["Dec-23", "Jan-24"], "2024-01-01"),
        (["12/2023", "01/2024"], "2024-01-01"),
        (["2024Q1", "2024Q2"], "2024-04-01"),
        (["Q1 2024", "Q2 2024"], "2024-04-01"),
        (["2024-W01", "2024-W02"], "2024-01-08"),
        (["01.02.2024", "02.02.2024"], "2024-02-02"),
        (["11/01/2024", "12/01/2024", "01/02/2024"], "2024-02-01"),
        (["45292", "45293"], "2024-01-02"),
        (["1704067200", "1704067260"], "2024-01-01 00:01Z"),
        (["2024-01-01T00:00:00+05:30", "2024-01-01T01:00:00+05:30"], "2024-01-01 01:00+05:30"),
        (["2024-10-27 02:30+02:00", "2024-10-27 02:30+01:00"], "2024-10-27 01:30Z"),
        (["2024-01-01 00:00:00 UTC", "2024-01-01 01:00:00 UTC"], "2024-01-01 01:00Z"),
        (["13/01/2024", "13/01/2024 06:00", "01/02/2024"], "2024-02-01"),
        (["1659-01-01", "1659-02-01"], "1659-02-01"),
    ],
)
def test_forms_of_date(cells, last):
    assert read("date,x\n" + "".join(f"{cell},1\n" for cell in cells)).index[-1] == pd.Timestamp(last)


def test_a_date_and_a_time_of_day_are_joined():
    frame = read("Date;Time;x\n16/12/2006;17:24:00;4,2\n16/12/2006;17:25:00;5,3\n")
    assert frame["x"].to_dict() == {
        pd.Timestamp("2006-12-16 17:24"): 4.2,
        pd.Timestamp("2006-12-16 17:25"): 5.3,
    }


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("Readings\n\nx\n1,5\n2,25\n3,0\n", [1.5, 2.25, 3]),
        ('year,x\n2001,"1,234"\n2002,987\n', [1234, 987]),
        ("year;x\n2001;1,234\n2002;0,987\n", [1.234, 0.987]),
        ("year;x;y\n2001;1.234;0,5\n2002;987;0,25\n", [1234, 987]),
        ("year\tx\n2001\t1.234\n2002\t9.870\n", [1.234, 9.87]),
        ('year,x\n2001,"1,23,456"\n2002,5\n', [123456, 5]),
    ],
)
def test_the_decimal_mark_is_found(content, values):
    assert read(content)["x"].tolist() == values


def test_names_match_in_any_case_and_spacing():
    content = " Sale Date ,Net  Sales,Other\n2024-01-01,1,5\n2024-01-02,2,oops\n"
    for column in ("net_sales", "NET SALES", "2"):
        assert read(content, column=column, time="sale date")["Net Sales"].tolist() == [1, 2]


def test_a_western_code_page_keeps_its_names():
    assert list(read("année;Température °C\n2001;1,5\n2002;2,5\n".encode("cp1252"))) == ["Température °C"]
    assert list(read("year;Сток\n2001;1\n2002;2\n".encode("cp1251"), encoding="cp1251")) == ["Сток"]


def test_a_long_table_keeps_each_series_in_order():
    frame = read("year,region,x\n2002,NA,2\n2002,007,4\n2001,NA,1\n2001,007,3\n", by="region")
    assert list(frame.itertuples()) == [(2001, "NA", 1), (2002, "NA", 2), (2001, "007", 3), (2002, "007", 4)]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["Made by", "someone"])
    for name, shift in (("First", 0), ("Second", 1)):
        sheet = book.create_sheet(name)
        for row in [["Sales report"], [], [None, "date", "sales"]]:
            sheet.append(row)
        for day, value in zip(DATES, VALUES, strict=True):
            sheet.append([None, day.to_pydatetime(), value + shift])
    book.save(tmp_path / "book.xlsx")
    assert_clean(cpt.read(tmp_path / "book.xlsx"))
    np.testing.assert_allclose(cpt.read(tmp_path / "book.xlsx", sheet="second")["sales"], VALUES + 1)


@pytest.mark.parametrize("dates", [DATES, DATES.date, DATES.strftime("%Y-%m-%d"), DATES.to_period("D")])
def test_parquet_with_dates_as_a_column_or_the_index(tmp_path, dates):
    frame = pd.DataFrame({"date": dates, "sales": VALUES, "shop": "a"})
    for saved in (frame, frame.set_index("date")):
        saved.to_parquet(tmp_path / "sales.parquet")
        assert_clean(cpt.read(tmp_path / "sales.parquet"))
