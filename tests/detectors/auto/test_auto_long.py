"""The default on a series longer than its judge sees at once."""

import numpy as np
import pytest

import cptkit as cpt
from benchmarks.auto_cases import three_steps
from tests.support import noise

N = 40_000
T = np.arange(N)
ZIGZAG = np.interp(T, [0, 9_000, 21_000, N], [0, 10, 0, 8])


@pytest.mark.parametrize("name", ["AR(1), 0.7", "random walk", "steep trend", "weekday season"])
def test_steps_are_placed_to_the_point(name):
    x, truth = three_steps(name, 1, N)
    assert cpt.detect(x).changepoints == pytest.approx(truth, abs=3)


@pytest.mark.parametrize("options", [{}, {"sigma": 1}])
def test_bends_are_neither_steps_nor_a_season(options):
    fit = cpt.detect(ZIGZAG + noise(N), **options)
    assert (fit.change_in, fit.settings["period"]) == ("slope", None)
    assert fit.changepoints == pytest.approx([9_000, 21_000], abs=100)


def test_a_short_excursion_from_a_trend_is_found():
    x = T / 500 + noise(N) + 6 * ((T >= 12_345) & (T < 12_351))
    assert cpt.detect(x).changepoints.tolist() == [12_345, 12_351]


@pytest.mark.parametrize("period", [37.3, 7_000])
def test_a_season_is_found_across_gaps(period):
    x = 2 * np.sin(2 * np.pi * T / period) + 5 * (T >= 12_345) + noise(N)
    x[::11] = x[30_000:31_000] = np.nan
    fit = cpt.detect(x)
    assert fit.settings["period"] == pytest.approx(period, rel=0.01)
    assert fit.changepoints == pytest.approx([12_345], abs=1)


@pytest.mark.parametrize("period", [2.5, 24, 100_000])
def test_a_short_or_a_slow_season_is_found(period):
    t = np.arange(400_000)
    fit = cpt.detect(np.sin(2 * np.pi * t / period) + noise(len(t)))
    assert (len(fit.changepoints), fit.settings["period"]) == (0, pytest.approx(period, rel=0.01))


def test_a_change_is_found_once_wherever_the_windows_meet():
    for place in (N // 3 - 1, N // 3, N // 3 + 1, N // 3 + 256, 2 * N // 3 - 256):
        assert cpt.detect(noise(N) + 10 * (place <= T)).changepoints.tolist() == [place]


def test_windows_raise_no_more_alarms_than_one_series():
    assert sum(len(cpt.detect(noise(200_000, seed)).changepoints) > 0 for seed in range(10)) <= 1
