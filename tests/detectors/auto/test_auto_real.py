"""The default on real series whose story is known."""

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.auto import labelled, real_series
from tests.support import shared


def calendar(name):
    return pd.read_csv(shared(f"real/calendar/{name}.csv"), index_col=0, parse_dates=True)["y"]


def dates_of_changes(x):
    return x.index[cpt.detect(x).changepoints]


def missed(value, reason):
    """A known fault, which the default's page lists."""
    return pytest.param(value, marks=pytest.mark.xfail(reason=reason))


@pytest.mark.parametrize("month", ["2020-03", "2020-07", "2021-05"])
def test_the_lockdowns_show_in_a_count_of_pedestrians(month):
    table = cpt.detect(calendar("pedestrians")).tidy()
    falls = pd.DatetimeIndex(table["first_after"][table["size"] < 0])
    assert month in falls.strftime("%Y-%m")


def test_page_views_have_a_week_and_a_year():
    assert cpt.detect(calendar("views_manning_log")).details["periods"] == (7, 365.24)


@pytest.mark.parametrize("share", [0.4, missed(1, "among spikes, it is often judged not to matter")])
def test_a_halving_of_those_views_is_found(share):
    x, misses = calendar("views_manning_log"), []
    for place in range(800, 2200, 70):
        found = cpt.detect(x + np.log(0.5) * (np.arange(len(x)) >= place)).changepoints
        misses.append(np.abs(found - place).min(initial=len(x)))
    assert np.mean(np.array(misses) <= 30) >= share


@pytest.mark.parametrize("scale", [np.positive, np.exp])
def test_christmas_is_no_change_in_page_views(scale):
    dates = dates_of_changes(scale(calendar("views_r_log")))
    assert not ((dates.day_of_year > 350) | (dates.day_of_year < 8)).any()
    assert np.abs(dates - pd.Timestamp("2010-07-19")).min().days <= 7


def test_retail_sales_fall_in_2008_and_air_travel_only_grows():
    assert 2008 in dates_of_changes(calendar("retail_sales")).year
    assert len(dates_of_changes(calendar("air_passengers"))) == 0


@pytest.mark.parametrize(
    "series",
    ["rtt/probe_11171", "rtt/probe_15271", missed("rtt/probe_11254", "brief dips count"), "tssb/FaceFour"],
)
def test_about_as_many_changes_are_found_as_were_labelled(series):
    shared("real")
    collection, name = series.split("/")
    count = len(cpt.detect(real_series(collection, name)).changepoints)
    assert 2 / 3 <= count / len(labelled(collection)[name]) <= 3 / 2


def test_a_plunge_of_two_weeks_is_one_jump_of_its_whole_size():
    first = cpt.detect(calendar("pedestrians")).tidy().iloc[0]
    assert first["kind"] != "slope"
    assert first["percent"] < -75


def test_the_signal_follows_steps_that_take_several_rows():
    shared("real")
    x = real_series("tssb", "UMD").iloc[:, 0]
    assert np.var(x - cpt.detect(x).fitted) < x.var() / 2
