"""Tables as dashboards, loggers, agencies and spreadsheets export them."""

import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import cptkit as cpt
from cptkit.reading import ReadError, delimited, sources

DAYS = pd.date_range("2024-01-01", periods=6)
VALUES = [5.25, 6.5, 4.75, 7.5, 5.5, 6.25]
FRAME = pd.DataFrame({"date": DAYS, "x": VALUES})


def read(content, **options):
    return cpt.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def notes(frame):
    return " ".join(frame.attrs["notes"])


def column(*cells, **options):
    return read("year\tx\n" + "".join(f"{2001 + i}\t{cell}\n" for i, cell in enumerate(cells)), **options)


def workbook(rows, merged=(), hidden=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    if hidden:
        sheet = book.create_sheet("Lookup", 0)
        sheet.sheet_state, book.active = "hidden", 1
        for row in hidden:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def assert_clean(frame):
    assert frame.to_dict("list") == {"x": VALUES}
    assert list(frame.index.tz_localize(None)) == list(DAYS)


def test_typed_numbers_stay_as_they_are_beside_text():
    frame = read(workbook([["x"], [1.125], [2.125], ["1,5"], [2], ["3,5"], [1.625]]))
    assert frame["x"].tolist() == [1.125, 2.125, 1.5, 2, 3.5, 1.625]


@pytest.mark.parametrize("text", ["2,021", "2.021"])
def test_typed_neighbours_tell_decimals_from_thousands(text):
    assert read(workbook([["x"], [987], [text], [950]]))["x"].tolist() == [987, 2021, 950]
    assert read(workbook([["x"], [1.5], [text], [3]]))["x"].tolist() == [1.5, 2.021, 3]


def test_typed_dates_stay_as_they_are_beside_text():
    rows = [["date", "x"], [datetime.date(2024, 1, 12), 1], ["13/01/2024", 2], [datetime.date(2024, 2, 1), 3]]
    assert list(read(workbook(rows)).index.strftime("%b %d")) == ["Jan 12", "Jan 13", "Feb 01"]


@pytest.mark.parametrize("stray", ["5%", datetime.date(2024, 5, 1), True])
def test_a_cell_of_another_kind_among_typed_numbers_is_refused(stray):
    with pytest.raises(ReadError, match="row 4 of column 'x'"):
        read(workbook([["x"], [0.04], [0.06], [stray], [0.07]]))


def test_a_hidden_sheet_is_read_only_by_name():
    content = workbook([["x"], *zip(VALUES)], hidden=[["code"], *zip(range(9))])
    assert read(content)["x"].tolist() == VALUES
    assert list(read(content, sheet="Lookup")) == ["code"]


def test_a_row_of_errors_is_a_gap_in_place():
    frame = read(workbook([["a", "b"], [5, 2], ["#N/A", "#N/A"], [3, 4], [9, 1], ["#N/A", "#DIV/0!"]]))
    np.testing.assert_array_equal(frame["a"], [5, np.nan, 3, 9, np.nan])


@pytest.mark.parametrize("saved", ["workbook", "csv"])
def test_merged_groups_and_years_are_filled_down(saved):
    def content(rows):
        if saved == "workbook":
            return workbook(rows, ["A2:A3", "A4:A5"])
        return "\n".join(",".join(str(cell or "") for cell in row) for row in rows)

    rows = [["shop", "year", "x"], ["a", 2001, 1], [None, 2002, 2], ["b", 2001, 3], [None, 2002, 4]]
    assert read(content(rows), by="shop")["shop"].tolist() == list("aabb")
    rows = [["year", "month", "x"], [2001, "Nov", 1], [None, "Dec", 2], [2002, "Jan", 3], [None, "Feb", 4]]
    assert read(content(rows)).index.equals(pd.date_range("2001-11-01", periods=4, freq="MS"))


def test_a_name_that_is_merely_missing_is_not_filled_down():
    with pytest.raises(ReadError, match=r"row 4 .*no name"):
        read("shop,year,x\na,2001,1\nb,2001,2\n,2002,3\nb,2002,4\n", by="shop")


@pytest.mark.parametrize("sample", [delimited.SAMPLE_BYTES, 16])
@pytest.mark.parametrize("mark", ",\t")
@pytest.mark.parametrize("quotes", [('"late', '"early'), ('"', '"'), ('"late', '5"'), ('"late', "fine")])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1)])
def test_a_lone_quote_costs_no_row(monkeypatch, sample, mark, quotes, order):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", sample)
    remarks = ["ok", quotes[0], "ok", "ok", quotes[1], "ok"]
    rows = [("date", "x", "note"), *zip(DAYS.strftime("%F"), map(str, VALUES), remarks, strict=True)]
    frame = read("".join(mark.join(row[i] for i in order) + "\n" for row in rows))
    assert_clean(frame)
    assert "Line 3 opens a quote" in notes(frame)


def test_a_lone_quote_deep_in_a_long_file_costs_no_row(monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 256)
    rows = [f"{i},0.5,{'"' if i in (700, 800) else 'ok'}" for i in range(1000)]
    assert len(read("\n".join(["t,x,note", *rows]))) == 1000


@pytest.mark.parametrize("tags", ['"a; b"', "a; b", "a;b", "a|b|c", '"a; b\nc; d"', "it's"])
def test_marks_within_cells_are_no_separator(tags):
    assert_clean(read("date,tags,x\n" + "".join(f"{day:%F},{tags},{x}\n" for day, x in FRAME.to_numpy())))


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["900 MiB", "1.25 GiB", "0 B"], [900, 1280, 0], "in 'MiB'"),
        (["800 kb/s", "1.5 Mb/s", "500 b/s"], [800, 1500, 0.5], "in 'kb/s'"),
        (["250 ms", "1.5 s", "2 min", "500 µs"], [250, 1500, 120_000, 0.5], "in 'ms'"),
        (["2 kW", "500 W", "1 MW"], [2, 0.5, 1000], "in 'kW'"),
        (["5 m²", "2 km²"], [5, 2e6], "in 'm2'"),
        (["900", "1.2k", "3M"], [900, 1200, 3e6], "plain numbers"),
        (["$900K", "$1.5M"], [900, 1500], "converting"),
        (["3", "<1", "12"], [3, 0.5, 12], "half"),
        (["3", "***", "12"], [3, np.nan, 12], "gap"),
    ],
)
def test_cells_come_to_one_unit_with_a_note(cells, values, note):
    frame = column(*cells)
    np.testing.assert_allclose(frame["x"], values, rtol=1e-15)
    assert note in notes(frame)


@pytest.mark.parametrize(
    "units", [("kph", "mph"), ("MB", "Mb"), ("in", "min"), ("s", "m"), ("", "m"), ("t", "ct"), ("kg", "")]
)
def test_units_that_only_look_alike_are_refused(units):
    with pytest.raises(ReadError, match=r"row 4 .*differs"):
        column(f"5 {units[0]}", f"6 {units[0]}", f"7 {units[1]}")


def test_booleans_are_0_and_1_where_they_are_the_data():
    frame = pd.DataFrame({"date": DAYS, "up": [True, False] * 3})
    books = workbook([list(frame), *frame.to_numpy().tolist()])
    for content in (
        frame.to_csv(index=False),
        frame.to_parquet(),
        frame.to_json(orient="records", date_format="iso"),
        books,
    ):
        assert read(content)["up"].tolist() == [1, 0] * 3
    assert_clean(read(FRAME.assign(up=frame["up"]).to_csv(index=False)))
    assert read(FRAME.assign(up=frame["up"]).to_parquet(), column="up")["up"].sum() == 3


@pytest.mark.parametrize("step", ["90s", "13h", "25h"])
def test_a_duration_is_the_time(step):
    elapsed = pd.timedelta_range(0, periods=6, freq=step)
    frame = pd.DataFrame({"elapsed": elapsed, "x": VALUES})
    hours = [f"{t // 3600:.0f}:{t % 3600 // 60:02.0f}:{t % 60:02.0f}" for t in elapsed.total_seconds()]
    book = workbook([list(frame), *zip(elapsed.to_pytimedelta(), VALUES, strict=True)])
    texts = [each.to_csv(index=False) for each in (frame, frame.assign(elapsed=hours))]
    for content in (frame.to_parquet(), book, *texts):
        assert list(read(content).index) == list(elapsed)


def test_a_duration_that_was_measured_is_no_time():
    content = pd.DataFrame({"x": VALUES, "lap": pd.to_timedelta(VALUES, unit="s")}).to_parquet()
    assert read(content)["x"].tolist() == VALUES
    assert read(content, column="lap")["lap"].tolist() == VALUES


@pytest.mark.parametrize("mark", [",", ";", "\t", " ", "    "])
@pytest.mark.parametrize("header", ["# date{}x", "#date{}x", "date{}x"])
def test_comments_are_left_out_and_the_last_may_be_the_header(mark, header):
    rows = [f"{day:%F}{mark}{x}" for day, x in FRAME.to_numpy()]
    lines = ['# Station 12, "north; 2024', "#", header.format(mark), *rows[:3], "# moved, 3 m", *rows[3:]]
    frame = read("\n".join([*lines, f"#2024-01-07{mark}9"]), column="x")
    assert_clean(frame)
    assert "rows 7, 11, as comments" in notes(frame)


def test_a_hash_sign_may_begin_a_name_or_a_label():
    assert read("#,x\n1,5\n2,3\n3,4\n").index.name == "#"
    assert list(read("# of visits,date\n5,2024-01-01\n3,2024-01-02\n")) == ["# of visits"]
    assert read("build,x\n#11,5\n#12,3\n# flaky\n#13,4\n")["x"].tolist() == [5, 3, 4]


def test_aligned_columns_are_read_and_a_short_row_is_refused():
    content = "# Flows\n# year   flow rain\n  1871 1120.5    3\n  1872  963.0   12\n  1873   21.5    7\n"
    assert read(content).to_dict() == {
        "flow": {1871: 1120.5, 1872: 963, 1873: 21.5},
        "rain": {1871: 3, 1872: 12, 1873: 7},
    }
    with pytest.raises(ReadError, match="row 4 has 2 cells"):
        read(content.replace("963.0", "     "))


@pytest.mark.parametrize("form", ["{0.month}/{0.day}/{0.year}", "{0.day}/{0.month}/{0.year}"])
def test_the_evenly_spaced_reading_of_dates_is_taken(form):
    months = pd.date_range("2019-01-01", periods=13, freq="MS")
    assert list(read("date,x\n" + "".join(f"{form.format(day)},1\n" for day in months)).index) == list(months)


def test_the_parts_of_a_date_are_no_data():
    rows = [f"2024,1,{day.day},{day.day_of_week + 1},{x}" for day, x in FRAME.to_numpy()]
    assert_clean(read("\n".join(["year,month,date_of_month,day_of_week,x", *rows])))
    rows = [f"1958,{month},{1958 + (month - 0.5) / 12:.4f},{x}" for month, x in enumerate(VALUES, 3)]
    assert read("\n".join(["year,month,decimal date,x", *rows])).to_dict("list") == {"x": VALUES}


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_for_each_country_is_a_series_for_each(count, step):
    years, values = list(range(1990, 1990 + count)), np.random.default_rng(0).normal(size=(2, count)).round(2)
    wide = pd.DataFrame(values, columns=years).iloc[:, ::step]
    wide.insert(0, "country", ["Chad", "Korea, Rep."])
    wide.insert(1, "indicator", "GDP")
    csv = "Source,Bank\n\n" + wide.to_csv(index=False)
    for content in (csv, workbook([list(wide), *wide.to_numpy().tolist()]), wide.to_json(orient="records")):
        frame = read(content)
        assert (list(frame), list(frame.index)) == (["Chad", "Korea, Rep."], years)
        np.testing.assert_array_equal(frame.T, values)
    assert list(read(csv, column="chad")) == ["Chad"]
    long = read(csv, by="country")
    assert long["country"].tolist() == ["Chad"] * count + ["Korea, Rep."] * count
    np.testing.assert_array_equal(long["value"], values.ravel())
    assert read(csv, header=3).shape == (2, count)


def test_a_fault_in_a_turned_table_has_its_place_in_the_file():
    with pytest.raises(ReadError, match="column 3 of row 'Peru' has 'oops'"):
        read("country,2001,2002,2003\nChad,1,2,3\nPeru,4,oops,6\n")


def test_values_that_look_like_years_are_no_header():
    assert read("2001,2010,2020\n2002,1990,2030\n2003,2015,1995\n").shape == (3, 2)


@pytest.mark.parametrize(
    ("header", "row", "value"),
    [
        ("week no,net sales", "Week {},5", 5),
        ("net sales", "EUR 5.5", 5.5),
        ("net sales", "1 234,5", 1234.5),
        ("net sales", "5,5 kg", 5.5),
        ("Shop, 2024\nweek;net sales", "{};5,5", 5.5),
    ],
)
def test_spaces_and_commas_within_cells_are_no_separator(header, row, value):
    assert read("\n".join([header, *map(row.format, range(1, 13))]))["net sales"].tolist() == [value] * 12


@pytest.mark.parametrize(
    "save", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv, lambda f: f.to_json(date_format="iso")]
)
def test_the_index_of_a_sorted_frame_is_no_data(save):
    assert_clean(read(save(FRAME.set_axis([4, 0, 9, 2, 7, 5]))))


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("ms"), pa.timestamp("us", "UTC")])
def test_parquet_with_arrows_types(kind):
    dates = pd.array(pa.array(DAYS).cast(kind), pd.ArrowDtype(kind))
    frame = FRAME.convert_dtypes(dtype_backend="pyarrow").assign(date=dates, blob=b"\xff\x00")
    assert_clean(read(frame[::-1].to_parquet()))
    long = pd.concat([frame.assign(shop=name) for name in "ab"]).astype({"shop": "category"})
    assert read(long.to_parquet(), by="shop")["x"].tolist() == 2 * VALUES


RECORDS = [{"date": f"{day:%F}", "x": x} for day, x in FRAME.to_numpy()]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS[::-1], indent=2).encode("utf-16"),
        json.dumps(RECORDS).encode("utf-8-sig"),
        "\r\n".join(map(json.dumps, RECORDS)) + "\n\n",
        json.dumps({"count": 6, "links": {"next": None}, "data": RECORDS}),
        json.dumps([{"page": 1}, RECORDS]),
        json.dumps({"latitude": 52.5, "daily": {"date": list(DAYS.strftime("%F")), "x": VALUES}}),
        json.dumps([["date", "x"], *(list(record.values()) for record in RECORDS)]),
        *(FRAME.to_json(orient=form, date_format="iso") for form in ("columns", "split", "table", "index")),
        FRAME.set_index("date").to_json(date_format="iso"),
    ],
    ids=range(13),
)
def test_json_in_any_usual_shape(content):
    assert_clean(read(content))


def test_json_with_nested_and_absent_fields_or_bare_numbers():
    frame = read('[{"t": 1, "cpu": {"user": 2.5}}, {"t": 2}, {"t": 3, "cpu": {"user": 1.125}}]')
    np.testing.assert_array_equal(frame["cpu.user"], [2.5, np.nan, 1.125])
    np.testing.assert_array_equal(read("[1.5, null, 2]").iloc[:, 0], [1.5, np.nan, 2])


def test_a_prometheus_reply_gives_its_series():
    points = [[1_704_067_200 + 60 * i, str(x)] for i, x in enumerate(VALUES)]
    result = [
        {"metric": {"__name__": "load", "job": "node", "instance": name}, "values": values}
        for name, values in {"a": points[1:], "b": points}.items()
    ]

    def reply(result):
        return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})

    frame = read(reply(result))
    assert list(frame) == ["instance=a", "instance=b"]
    assert list(frame.index) == list(pd.date_range("2024-01-01", periods=6, freq="min", tz="UTC"))
    np.testing.assert_array_equal(frame.T, [[np.nan, *VALUES[1:]], VALUES])
    assert read(reply(result[1:])).to_dict("list") == {"load": VALUES}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"x": 1},\n {"x": ', "line 2"),
        ('{"status": "error", "error": "bad query"}', "bad query"),
        ("[]", "empty|no rows"),
        ("[" * 100_000, "no table"),
    ],
    ids=range(4),
)
def test_json_without_a_table_is_refused(content, message):
    with pytest.raises(ReadError, match=message):
        read(content)


def test_json_past_its_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr(sources, "MAX_JSON_BYTES", 10)
    monkeypatch.delattr(sources, "read_json")
    with pytest.raises(ReadError, match="too large"):
        read(json.dumps(RECORDS))


def test_the_runs_of_a_commit_are_merged_in_the_order_of_the_rows():
    rows = [
        f"{commit},{base + run}"
        for commit, base in {"f3a": 10, "0bc": 30, "9de": 20}.items()
        for run in (0, 5, 1)
    ]
    frame = read("\n".join(["commit,x", *rows]), time="commit", repeats="median")
    assert list(frame["x"].items()) == [("f3a", 11), ("0bc", 31), ("9de", 21)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("commit,x\nf3a,1\nabc,2\n", {"time": "commit", "sort": True}),
        ("commit,x\nf3a,1\nabc,2\n", {"time": "commit", "timezone": "UTC"}),
        ("x\n5\n3\n", {"dayfirst": True}),
        ("x\n5\n3\n", {"repeats": "mean"}),
        ("year,x\n2001,5\n2002,3\n", {"dayfirst": False}),
        ("date,x\n01 02 2024,5\n", {"dayfirst": True, "date_format": "%m %d %Y"}),
        (FRAME.to_parquet(), {"date_format": "%Y"}),
        (FRAME.to_parquet(), {"dayfirst": True}),
        (FRAME.to_parquet(), {"decimal": ","}),
        (json.dumps(RECORDS), {"separator": ","}),
        (json.dumps(RECORDS), {"header": 1}),
    ],
    ids=range(11),
)
def test_an_option_that_cannot_apply_is_an_error(content, options):
    with pytest.raises(ReadError, match="does not apply"):
        read(content, **options)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("step", ["1h", "20min"])
def test_either_advice_on_a_year_of_local_times_works(zone, step):
    times = pd.date_range("2023-01-01", "2023-12-31", freq=step, tz=zone)
    content = pd.DataFrame({"time": times.tz_localize(None), "x": 1.5}).to_csv(index=False)
    with pytest.raises(ReadError, match=r"--timezone.*--repeats=\S+, or"):
        read(content)
    assert read(content, timezone=zone).index.equals(times)
    assert list(read(content, repeats="mean").index) == list(times.tz_localize(None).unique())


def test_an_hour_that_came_twice_may_be_given_once_and_one_that_was_skipped_may_be_empty():
    content = "time,x\n2023-03-26 01:00,1\n2023-03-26 02:00,\n2023-10-29 02:00,2\n2023-10-29 03:00,3\n"
    frame = read(content, timezone="Europe/Berlin")
    assert frame["x"].tolist() == [1, 2, 3]
    assert "Left out row 3" in notes(frame)
