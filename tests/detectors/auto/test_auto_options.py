import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.auto_cases import WEEK
from tests.support import noise, two_steps

T = np.arange(300)
MODELS = [None, "mean", "trend", "slope", "var", "meanvar", "shape"]


def found(x, **options):
    return cpt.detect(x, **options).changepoints.tolist()


def test_change_in_narrows_what_is_reported():
    x = noise(600) * np.repeat([1, 1, 6], 200) + np.repeat([0, 3, 3], 200)
    assert found(x) == pytest.approx([200, 400], abs=2)
    assert found(x, change_in="mean") == pytest.approx([200], abs=2)
    assert found(x, change_in="var") == pytest.approx([400], abs=2)


def test_mean_and_variance_survive_steps_ties_and_a_stuck_sensor():
    assert found(two_steps(), change_in="meanvar") == [101, 203]
    assert found(noise(300), change_in="meanvar") == []
    assert found(np.round(noise(300)), change_in="meanvar") == []
    assert found(np.where((T >= 100) & (T < 180), 0.7, noise(300)), change_in="meanvar") == [100, 180]


@pytest.mark.parametrize("change_in", MODELS)
@pytest.mark.parametrize("count", [0, 1, 5, 29])
def test_n_changes_and_min_size_are_met_under_every_model(change_in, count):
    fit = cpt.detect(two_steps(), change_in=change_in, n_changes=count, min_size=10)
    assert len(fit.changepoints) == count
    assert fit.segments["n"].min() >= 10
    assert fit.change_in == change_in or change_in is None


def test_max_changes_keeps_the_strongest():
    x = np.repeat([0, 4, 20], 100) + noise(300)
    assert (found(x, max_changes=1), found(x, max_changes=5)) == ([200], [100, 200])


def test_min_size_draws_the_line_between_a_segment_and_outliers():
    x = noise(300) + 20 * ((T >= 100) & (T < 103)) + 20 * (T == 200)
    assert found(x, min_size=4) == []
    assert cpt.detect(x, min_size=4).episodes[["start", "end"]].to_numpy().tolist() == [[100, 103]]
    assert found(x, min_size=3) == [100, 103]
    assert found(x, min_size=1) == [100, 103, 200, 201]


def test_min_size_may_be_a_duration():
    x = pd.Series(noise(300) + 20 * ((T >= 100) & (T < 105)), pd.date_range("2024", periods=300, freq="h"))
    assert (found(x, min_size="5h"), found(x, min_size="6h")) == ([100, 105], [])


def test_a_penalty_or_a_noise_level_is_obeyed_and_recorded():
    counts = [len(found(two_steps(), penalty=penalty)) for penalty in (2, "MBIC", 1e6)]
    assert counts[0] > counts[1] == 2 > counts[2]
    assert cpt.detect(two_steps(), penalty="BIC").settings["penalty_value"] == pytest.approx(2 * np.log(300))
    fit = cpt.detect(two_steps(), sigma=50)
    assert (len(fit.changepoints), fit.settings["sigma"]) == (0, 50)


def test_a_period_can_be_given_or_ruled_out():
    x = 5 * (T % 40 >= 20) + noise(300)
    assert len(found(x)) == 14
    assert found(x, period=40) == []
    assert cpt.detect(WEEK[T % 7] + noise(300), period=0).settings["period"] is None


def sales():
    """Two years of days, with a week, a dip each Christmas and a rise of 8 at 500; and the dips' days."""
    days = pd.date_range("2021", periods=730)
    closed = (days.month == 12) & (days.day >= 22) & (days.day <= 28)
    x = 100 + 2 * noise(730) + 10 * (days.day_of_week < 5) - 40 * closed + 8 * (np.arange(730) >= 500)
    return pd.Series(x, days), days[closed]


@pytest.mark.parametrize(
    ("period", "periods"),
    [("7D", [7]), ("1W", [7]), (pd.Timedelta(days=7), [7]), (["1Y", 7], [7, 365.24]), ([7, 7], [7])],
)
def test_a_period_may_be_a_duration_or_a_list(period, periods):
    x, holidays = sales()
    fit = cpt.detect(x, period=period, holidays=holidays)
    assert (fit.changepoints.tolist(), list(fit.details["periods"])) == ([500], periods)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("written", [list, lambda days: [str(day.date()) for day in days]])
def test_a_holidays_own_effect_is_no_change(zone, written):
    x, holidays = sales()
    fit = cpt.detect(x.tz_localize(zone), period=7, holidays=written(holidays.tz_localize(zone)))
    assert fit.changepoints.tolist() == [500]
    assert fit.tidy()["size"].item() == pytest.approx(8, abs=0.5)
    assert np.std(x.to_numpy() - fit.fitted) == pytest.approx(2, abs=0.2)


def test_changes_are_sought_in_what_the_covariates_leave():
    price = np.repeat(noise(10, 4), 30)
    x = 100 - 5 * price + 5 * (T >= 101) + noise(300)
    fit = cpt.detect(x, covariates=price)
    assert len(found(x)) > 4
    assert fit.changepoints.tolist() == [101]
    assert fit.details["coefficients"] == pytest.approx([-5], abs=0.3)


def test_a_shift_that_a_control_shares_is_no_change():
    control = noise(300, 3).cumsum() + 20 * (T >= 60)
    assert found(2 * control + 6 * (T >= 203) + noise(300), covariates=control) == [203]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": 1.5}, "at least 2"),
        ({"period": 200}, "too short"),
        ({"period": "7D"}, "needs dates"),
        ({"period": "weekly"}, "a duration such as"),
        ({"holidays": ["2024-12-25"]}, "needs dates"),
        ({"holidays": ["Christmas"]}, "must hold dates"),
        ({"min_size": 200}, "too short"),
        ({"n_changes": 300}, "too short"),
        ({"n_changes": 1, "penalty": 3}, "only one"),
        ({"sigma": 1, "change_in": "var"}, "does not apply"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cpt.detect(two_steps(), **options)
