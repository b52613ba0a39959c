import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.auto_cases import WEEK, autoregression
from cptkit.models.seasons.cycles import Grid
from cptkit.models.seasons.fitting import confirmed, discovered, fit_seasons
from cptkit.models.seasons.profiles import fit_profile, running_level
from tests.support import noise

T = np.arange(1200)
PLAIN = Grid(T.astype(float))


def grid_of(dates):
    return Grid.of(cpt.detect(pd.Series(noise(len(dates)), dates), "amoc").series.sample)


@pytest.mark.parametrize(
    ("frequency", "periods"),
    [
        ("h", {"day": 24, "week": 168}),
        ("D", {"week": 7, "month": 30.44, "year": 365.24}),
        ("B", {"week": 7, "month": 30.44, "year": 365.24}),
        ("MS", {"year": 12}),
        ("QS", {"year": 4}),
    ],
)
def test_the_calendar_offers_the_cycles_that_the_dates_can_show(frequency, periods):
    cycles = grid_of(pd.date_range("1900", periods=1200, freq=frequency)).calendar_cycles()
    assert {each.name: round(each.period, 2) for each in cycles} == periods


def test_only_the_calendars_seasons_that_are_there_are_confirmed():
    days = pd.date_range("2020", periods=1200)
    grid, pay_day = grid_of(days), 6.0 * (days.day == 1)
    assert confirmed(noise(1200), grid) == ()
    assert [each.name for each in confirmed(WEEK[T % 7] + noise(1200), grid)] == ["week"]
    assert [each.name for each in confirmed(pay_day + noise(1200), grid)] == ["month"]


def test_the_running_level_is_the_centred_mean_over_one_cycle():
    x = noise(1200)
    assert running_level(x, PLAIN.cycle(7))[3:-3] == pytest.approx(np.convolve(x, np.ones(7) / 7, "valid"))


def test_a_profile_ignores_outliers():
    x = WEEK[T % 7] + 0.3 * noise(1200) + 500 * (T % 97 == 0)
    assert fit_profile(x, PLAIN.cycle(7)).values == pytest.approx(WEEK[T % 7] - WEEK.mean(), abs=0.5)


@pytest.mark.parametrize("period", [2, 2.5, 12, 37.3, 300])
def test_a_period_is_discovered_and_a_whole_one_exactly(period):
    x = 2 * np.cos(2 * np.pi * T / period) + noise(1200)
    found = discovered(x, PLAIN, ()).cycle.period
    assert found == (period if period in (2, 12) else pytest.approx(period, rel=0.01))


def test_the_fundamental_is_preferred_to_a_stronger_overtone():
    x = np.sin(2 * np.pi * T / 60) + 3 * np.sin(2 * np.pi * T / 20) + np.sin(2 * np.pi * T / 30) + noise(1200)
    assert discovered(x, PLAIN, ()).cycle.period == 60


@pytest.mark.parametrize("phi", [0, 0.9, 0.99])
def test_noise_seldom_has_a_season(phi):
    draws = (autoregression(phi)(np.random.default_rng(seed), 1200) for seed in range(100))
    assert sum(discovered(x - x.mean(), PLAIN, ()) is not None for x in draws) <= 3


def test_a_season_grows_with_the_level_under_it():
    level = 100.0 + T
    season = 0.1 * level * (WEEK[T % 7] - WEEK.mean())
    found = fit_seasons(level + season + noise(1200), level, (PLAIN.cycle(7),))
    assert np.std(found.values - season) < 0.01 * np.std(season)
