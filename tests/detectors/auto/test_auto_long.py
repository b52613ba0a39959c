"""The short cuts that the default takes in a very long series."""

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
def test_a_window_or_the_blocks_show_any_period(period):
    slots = np.arange(600_000)
    x = noise(len(slots))[None]
    assert not has_period(x, np.zeros(1), slots)
    assert has_period(x + 0.05 * np.sin(2 * np.pi * slots / period), np.zeros(1), slots)


def test_blocks_of_exact_lines_join_up_to_their_change():
    times = np.random.default_rng(0).uniform(0.5, 2, 4_000).cumsum()
    x = np.where(np.arange(4_000) < 1_304, 3 * times, 1e5 - times)
    problem = x[None], times, np.ones((1, 4_000)), np.zeros(1), np.ones(1)
    assert rough_lines(problem, 40.0, 4).tolist() == [1_304]


@pytest.mark.parametrize("period", [8.0, 37.3])
@pytest.mark.parametrize("slots", [T, T[T % 13 > 1] - 2])
def test_factored_waves_agree_with_a_full_design(slots, period):
    orders, phi = np.arange(1, 5), 0.6
    waves = np.exp(2j * np.pi / period * np.outer(slots, orders))
    target, line = noise(len(slots) - 1), whiten(slots / N - 0.5, phi)
    design = np.column_stack((np.ones(len(line)), line, whiten(waves.view(float), phi)))
    gram, moments = normal_equations(target, line, phi, slots, period, orders)
    assert gram == pytest.approx(design.T @ design, abs=1e-5)
    assert moments == pytest.approx(target @ design, abs=1e-5)
    amplitudes = noise((2, 8)).view(complex)
    assert np.allclose(superpose(amplitudes, slots, period, orders), (amplitudes @ waves.T).real)
