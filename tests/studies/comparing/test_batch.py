import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cptkit as cpt
from tests.support import steps

DAYS = pd.date_range("2020-01-01", periods=60, name="day")
WIDE = pd.DataFrame({name: steps(60, i, 6, seed=i) for i, name in enumerate(["a", "$b_{$", "c"])}, index=DAYS)
LONG = WIDE.reset_index().melt("day", var_name="shop", value_name="sales")


@pytest.mark.parametrize("method", ["pelt", "binseg"])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WIDE, {}),
        (WIDE.reset_index(), {}),
        (pl.from_pandas(WIDE.reset_index()), {}),
        (dict(WIDE.items()), {}),
        (LONG, {"by": "shop"}),
        (LONG.set_index("day"), {"by": "shop"}),
        (LONG.sort_values("day", kind="stable"), {"by": "shop", "value": "sales", "time": "day"}),
        (LONG.sort_values("day", kind="stable", ascending=False), {"by": "shop", "time": "day"}),
        (pl.from_pandas(LONG), {"by": "shop", "value": "sales", "time": "day"}),
    ],
)
def test_every_layout_gives_what_detect_gives(data, options, method):
    result = pickle.loads(pickle.dumps(cpt.batch(data, method, **options)))
    assert list(result.fits) == list(WIDE)
    table = result.tidy()
    for name, column in WIDE.items():
        expected = cpt.detect(column, method).tidy()
        pd.testing.assert_frame_equal(result.fits[name].tidy(), expected)
        pd.testing.assert_frame_equal(
            table[table["series"] == name].iloc[:, 1:].reset_index(drop=True), expected
        )


def test_one_bad_series_in_500_stops_nothing():
    data = {f"s{i}": steps(100 + i % 2, 1, 8, seed=i) for i in range(500)}
    data["s7"][:] = np.nan
    data["s8"][3] = np.nan
    result = cpt.batch(data, "pelt")
    assert (len(result.fits), list(result.errors)) == (499, ["s7"])
    assert "missing" in result.errors["s7"]
    assert "s7" not in result.fits
    assert result.glance()["n_changepoints"].isna().tolist() == [i == 7 for i in range(500)]
    assert result.tidy().query("series == 's8'")["cp"].tolist() == [50]


def test_faults_of_one_column_or_group_stay_with_it():
    wide = WIDE.assign(note="text", infinite=np.inf)
    assert list(cpt.batch(wide, "pelt").errors) == ["note", "infinite"]
    repeated = pd.concat([LONG, LONG.tail(1)])
    assert "repeats" in cpt.batch(repeated, "pelt", by="shop").errors["c"]


def test_groups_may_have_several_keys_and_no_time():
    result = cpt.batch(LONG.drop(columns="day").assign(town="x"), "pelt", by=["town", "shop"])
    assert result.fits["x", "c"].tidy()["first_after"].tolist() == [20, 40]
    assert result.tidy()["first_after"].tolist() == [30, 20, 40]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LONG, {"by": "shp"}, "Did you mean 'shop'"),
        (LONG.assign(stock=1.0), {"by": "shop"}, "give value="),
        (LONG.assign(shop=None), {"by": "shop"}, "belongs to no series"),
        ({}, {}, "1 to"),
        ("sales.csv", {}, "not str"),
        (WIDE, {"pennalty": 3}, "no option"),
    ],
)
def test_a_fault_of_the_whole_raises(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cpt.batch(data, "pelt", **options)


def test_few_series_get_panels_and_many_get_rows(tmp_path):
    few = cpt.batch(WIDE.assign(empty=np.nan), "pelt").plot()
    many = cpt.batch([steps(60, 1, 9, seed) for seed in range(200)], "pelt", n_changes=1).plot()
    assert len(few.data["series"].cat.categories) == 4
    assert many.data["row"].tolist() == list(range(200))
    for plot in (few, many):
        plot.save(tmp_path / "plot.png", dpi=30, verbose=False)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_long_frame_is_sorted_by_dates_held_as_text_or_categories(dtype):
    shuffled = LONG.astype({"day": dtype}).sample(frac=1, random_state=0)
    fits = cpt.batch(shuffled, "pelt", by="shop", time="day").fits
    assert all(fits[name].values.tolist() == WIDE[name].tolist() for name in WIDE)


def test_text_in_a_long_frame_fails_only_its_own_series():
    frame = LONG.astype({"sales": object})
    frame.loc[125, "sales"] = "n/a"
    result = cpt.batch(frame.sample(frac=1, random_state=0), "pelt", by="shop")
    assert list(result.errors) == ["c"]
    assert "('n/a') at position 5" in result.errors["c"]
    assert result.fits["$b_{$"].values.tolist() == WIDE["$b_{$"].tolist()


@pytest.mark.parametrize("options", [{}, {"time": "day"}])
def test_by_and_time_may_be_levels_of_the_index(options):
    stacked = LONG.set_index(["shop", "day"])["sales"]
    assert cpt.batch(stacked, "pelt", by="shop", **options).tidy().equals(cpt.batch(WIDE, "pelt").tidy())


def test_a_missing_date_among_text_fails_its_series_and_the_rest_are_sorted():
    frame = LONG.astype({"day": str})[::-1].reset_index(drop=True)
    frame.loc[0, "day"] = None
    result = cpt.batch(frame, "pelt", by="shop", time="day")
    assert list(result.errors) == ["c"]
    assert result.fits["a"].values.tolist() == WIDE["a"].tolist()


def test_series_of_several_columns_name_those_that_moved():
    wide = np.random.default_rng(1).normal(size=(300, 3))
    wide[100:, 2] += 5
    wide[200:, 0] += 5
    table = cpt.batch({"one": wide[:, 0], "three": wide}, "pelt").tidy()
    assert table["columns"].tolist() == [(), ("x2",), ("x0",)]
    assert "columns" not in cpt.batch(wide, "pelt").tidy()


def newest_first(times):
    rise = np.random.default_rng(0).normal(size=60) + 8 * (np.arange(60) >= 20)
    return pd.concat([pd.DataFrame({"shop": shop, "day": times, "x": rise})[::-1] for shop in "ab"])


@pytest.mark.parametrize("dtype", ["str", object, "category"])
@pytest.mark.parametrize("form", ["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%b %d, %Y", "%Y%m%d"])
def test_times_as_text_are_sorted_as_dates(form, dtype):
    days = pd.date_range("2020-01-01", periods=60)
    long = newest_first(days.strftime(form)).astype({"day": dtype})
    table = cpt.batch(long, "pelt", by="shop", time="day", n_jobs=1).tidy()
    assert table["first_after"].tolist() == [days[20]] * 2
    assert (table["size"] > 7).all()


@pytest.mark.parametrize("form", ["{}", "10:{:02}"])
def test_counts_and_clocks_as_text_are_sorted_too(form):
    long = newest_first([form.format(i) for i in range(60)])
    assert cpt.batch(long, "pelt", by="shop", time="day", n_jobs=1).tidy()["cp"].tolist() == [20, 20]


def test_versions_stay_labels_in_the_order_of_the_rows():
    long = newest_first([f"1.{i}" for i in range(60)])[::-1]
    assert (
        cpt.batch(long, "pelt", by="shop", time="day", n_jobs=1).tidy()["first_after"].tolist()
        == ["1.20"] * 2
    )


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([f"{i % 12 + 1}/{i % 12 + 1 - (i == 5)}/{2000 + i}" for i in range(60)], "ambiguous"),
        (["soon", *pd.date_range("2020-01-01", periods=59).strftime("%F")], "row 59 .*'soon'"),
    ],
)
def test_times_as_text_that_are_unclear_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        cpt.batch(newest_first(times), "pelt", by="shop", time="day", n_jobs=1)
