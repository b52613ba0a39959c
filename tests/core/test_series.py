import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cptkit as cpt
from tests.support import two_steps

DAYS = pd.date_range("2020-01-01", periods=300)


def detect(x, **options):
    return cpt.detect(x, "pelt", **options)


def with_gap(marker):
    values = two_steps().tolist()
    values[50] = marker
    return values


@pytest.mark.parametrize(
    "x",
    [
        with_gap(np.nan),
        with_gap(None),
        with_gap(pd.NA),
        np.array(with_gap(np.nan), dtype=np.float32),
        np.array(with_gap(np.nan), dtype=">f8"),
        np.ma.masked_equal(with_gap(999.0), 999.0),
        pd.Series(with_gap(np.nan)),
        pd.Series(with_gap(None), dtype="Float64"),
        pd.Series(with_gap(None), dtype="float64[pyarrow]"),
        pl.Series(with_gap(None)),
        pl.DataFrame({"y": with_gap(np.nan)}).lazy(),
        [None if value is None else Decimal(value) for value in with_gap(None)],
    ],
    ids=lambda x: type(x).__name__,
)
def test_a_gap_is_the_same_in_every_container(x):
    fit = detect(x)
    assert fit.changepoints.tolist() == [101, 203]
    assert np.flatnonzero(np.isnan(fit.values)).tolist() == [50]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.float16, np.longdouble])
def test_any_real_dtype_enters(dtype):
    assert detect(np.repeat([0, 1], 20).astype(dtype)).changepoints.tolist() == [20]


@pytest.mark.parametrize(
    "x",
    [
        pd.DataFrame({"day": DAYS, "y": two_steps()}),
        pd.DataFrame({"y": two_steps(), "day": DAYS.date}),
        pd.Series(two_steps(), DAYS),
        pl.DataFrame({"day": DAYS.date.tolist(), "y": two_steps()}),
    ],
)
def test_dates_become_labels(x):
    assert detect(x).tidy()["first_after"].tolist() == [DAYS[101], DAYS[203]]


def test_centuries_of_nanoseconds_do_not_overflow():
    years = pd.date_range("1700", "2099", freq="YS").as_unit("ns")
    days = (years.as_unit("s") - years.as_unit("s")[0]).days
    assert detect(np.array(days), index=years, change_in="trend").segments["slope"].tolist() == pytest.approx(
        [1]
    )


def test_a_fit_keeps_its_own_copy_of_the_data():
    x, years = two_steps(), np.arange(1700, 2000)
    fit = detect(x, index=years)
    before = fit.augment()
    x[:], years[:] = 0, 0
    pd.testing.assert_frame_equal(fit.augment(), before)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, np.inf, 4], {}, "infinite value at position 2"),
        ([1, "two", 3], {}, r"text \('two'\) at position 1"),
        (["1", "2", "3"], {}, "text"),
        ("data.csv", {}, "cptkit.read"),
        (None, {}, "not NoneType"),
        (3.0, {}, "not float"),
        ([], {}, "empty"),
        ([1.0], {}, "too short"),
        ([np.nan] * 5, {}, "every value is missing"),
        ([[1, 2], [3]], {}, "different lengths"),
        (np.zeros((3, 3, 3)), {}, "dimension"),
        (np.zeros((2, 200_000)), {}, "Rows are time"),
        ([1j, 2j], {}, "complex"),
        (with_gap(9.97e36), {}, "position 50.*stands for missing"),
        ([1e200, 0, 1], {}, "Rescale"),
        ([1e-200, 0, 0], {}, "Rescale"),
        (DAYS.to_numpy(), {}, "dates"),
        ([datetime.date(2020, 1, 1)] * 3, {}, "a date"),
        (pd.Series([1, 2, 1], dtype="category"), {}, "categorical"),
        (pd.DataFrame({"y": [1, 2], "town": ["a", "b"]}), {}, "'town' must be numeric"),
        (pd.DataFrame({"y": [1, 2], "z": [np.nan] * 2}), {}, "'z' has no observations"),
        (pd.DataFrame({"a": DAYS, "b": DAYS, "y": 1.0}), {}, "several date columns"),
        (pd.Series(two_steps(), DAYS[::-1]), {}, "out of order at position 1"),
        ([1, 2, 3], {"index": [1990, 1990, 1991]}, "repeats at position 1"),
        ([1, 2, 3], {"index": [1990, np.nan, 1991]}, "missing"),
        ([1, 2, 3], {"index": [1, 2]}, "2 labels"),
    ],
)
def test_bad_data_is_refused_with_its_cause(x, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        detect(x, **options)


@pytest.mark.parametrize("disguise", [lambda days: days.astype(str), pd.CategoricalIndex])
def test_dates_held_as_text_or_categories_are_still_times(disguise):
    with pytest.raises(ValueError, match="out of order at position 1"):
        detect(two_steps(), index=disguise(DAYS[::-1]))
    elapsed = np.arange(24) ** 2
    labels = disguise(DAYS[0] + pd.to_timedelta(elapsed, "D"))
    line = detect(2.0 * elapsed, index=labels, change_in="trend")
    assert line.segments["slope"].tolist() == pytest.approx([2])
    assert line.index.tolist() == labels.tolist()


def test_text_that_only_looks_like_dates_stays_a_label():
    seasons = [f"{year}-{(year + 1) % 100:02}" for year in range(2005, 2025)]
    assert detect([0] * 10 + [1] * 10, index=seasons).tidy()["first_after"].tolist() == ["2015-16"]


def test_a_fit_supplies_its_data_wherever_a_series_is_taken():
    fit = detect(two_steps(), index=DAYS)
    assert detect(fit).tidy().equals(fit.tidy())
    assert cpt.batch({"a": fit}, "pelt").tidy()["first_after"].tolist() == DAYS[[101, 203]].tolist()
    assert cpt.monitor().update(fit).equals(cpt.monitor().update(pd.Series(two_steps(), DAYS)))
    assert detect(pd.DataFrame({"series": two_steps()})).changepoints.tolist() == [101, 203]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_index_may_name_a_column_which_is_then_not_data(frame):
    data = frame({"year": np.arange(1700, 2000), "flow": two_steps()})
    assert detect(data, index="year").tidy()["first_after"].tolist() == [1801, 1903]
    with pytest.raises(TypeError, match="name a column of a frame, not 'day'"):
        detect(data, index="day")


@pytest.mark.filterwarnings("error")
def test_a_single_precision_option_raises_no_warning():
    assert detect(two_steps(), penalty=np.float32(30)).settings["penalty_value"] == 30
