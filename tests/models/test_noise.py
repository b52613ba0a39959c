import math

import numpy as np
import pytest

from cptkit.models.arma import UNIT_ROOT, Arma
from cptkit.models.noise import (
    Noise,
    autocorrelation,
    estimate_noise,
    has_two_modes,
    innovations,
    local_variance,
    long_run_variance,
    mostly_wanders,
    tail_freedom,
    unevenness,
)
from cptkit.models.signal import centred
from tests.slow_arma import arma_noise, whitened
from tests.support import noise

MIXING = np.array([[1.0, 80.0, 0.0], [0.0, 60.0, 0.01], [0.0, 0.0, 0.01]])


def columns(memory, n, count):
    return np.column_stack([arma_noise(memory, n, seed) for seed in range(count)])


def test_the_autocorrelation_allows_for_what_fitting_levels_took_away():
    residuals = centred(columns(Arma(0.5), 100, 400), np.arange(0, 101, 25))
    plain = np.mean(np.sum(residuals[1:] * residuals[:-1], axis=0) / np.sum(residuals**2, axis=0))
    assert plain < 0.43
    assert autocorrelation(residuals, 4) == pytest.approx(0.5, abs=0.03)
    assert autocorrelation(columns(Arma(-0.5), 100, 1), 1) == autocorrelation(np.zeros((9, 2)), 1) == 0


def test_the_long_run_variance_is_that_of_long_sums():
    assert long_run_variance(columns(Arma(0.5), 50_000, 1), 1) == pytest.approx(4, rel=0.05)


def test_each_column_is_whitened_by_its_own_memory():
    x, memory = noise((40, 2)), (Arma(0.5), Arma(0.9, 0, 0.4))
    expected = np.column_stack([whitened(*each) for each in zip(x.T, memory, strict=True)])
    assert innovations(x, memory) == pytest.approx(expected, abs=1e-6)


def test_the_residuals_of_a_walk_may_jump_between_segments():
    bounds = np.arange(0, 5001, 250)
    residuals = centred(noise((5000, 1)).cumsum(axis=0), bounds)
    assert estimate_noise(residuals, 20, (Arma(UNIT_ROOT),), bounds).scales == pytest.approx([1], rel=0.03)


def test_correlated_columns_in_any_units_are_whitened_and_drawn_alike():
    x = columns(Arma(0.6), 20_000, 3) @ MIXING
    found = estimate_noise(x, 1)
    white, drawn = found.whiten(x), found.draw(20_000, np.random.default_rng(9))
    assert np.cov(white.T) == pytest.approx(np.eye(3), abs=0.01)
    assert autocorrelation(white, 0) < 0.02
    assert drawn.std(axis=0) == pytest.approx(x.std(axis=0), rel=0.04)
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(x.T), abs=0.04)
    assert autocorrelation(drawn, 0) == pytest.approx(0.6, abs=0.02)


def test_a_repeated_column_is_no_new_evidence():
    x = noise((500, 2))[:, [0, 1, 0]]
    assert estimate_noise(x, 1).whiten(x).shape == (500, 2)


def test_columns_too_many_to_rotate_count_for_less_when_they_share_a_factor():
    x = noise((200, 100))
    assert estimate_noise(x, 1).sharing == 1
    assert estimate_noise(x + noise((200, 1), seed=1), 1).sharing == pytest.approx(50, rel=0.2)


def test_the_cells_that_stand_in_for_gaps_are_left_out():
    x, missing = noise((2000, 2)) * [1, 5], noise((2000, 2), seed=1) > 0.5
    found = estimate_noise(np.where(missing, 1e6, x), 1, missing=missing)
    assert found.scales == pytest.approx([1, 5], rel=0.06)


def test_slow_memory_that_one_lag_misses_shows_as_dispersion():
    white = noise((5000, 1), seed=5)
    assert estimate_noise(white, 1).dispersion == 1
    assert estimate_noise(white + 0.1 * columns(Arma(0.98), 5000, 1), 1).dispersion > 2


def test_tails_are_measured_and_drawn():
    assert tail_freedom(noise((5000, 1))) == math.inf
    drawn = Noise((Arma(),), np.array([2.0]), tails=10.0).draw(200_000, np.random.default_rng(0))
    assert drawn.std() == pytest.approx(2, rel=0.01)
    assert tail_freedom(drawn) == pytest.approx(10, abs=1)


def test_only_clearly_unequal_sides_are_uneven():
    squares = noise(4000) ** 2
    assert unevenness(squares, 2000) == 1
    assert unevenness(squares * np.repeat([1, 9], 2000), 2000) == pytest.approx(1.8, abs=0.03)


def test_the_local_variance_follows_a_change_in_spread():
    local = local_variance(noise((4000, 1)) * np.repeat([[1], [3]], 2000, axis=0))
    assert (local[:1800].mean(), local[2200:].mean()) == pytest.approx((0.2, 1.8), abs=0.03)


def test_only_in_a_drift_does_a_step_rest_on_its_own_jump():
    walk, slow = Noise.of((Arma(UNIT_ROOT),)), Noise.of((Arma(0.9),))
    assert walk.is_local(5000, 10_000, sloped=False)
    assert slow.is_local(50, 100, sloped=False)
    assert not slow.is_local(5000, 10_000, sloped=False)
    assert Noise.of((Arma(0.5),)).reach is None


def test_two_modes_and_wandering_are_told_from_plain_noise():
    plain = noise((2000, 1))
    modes = plain + 20 * (noise((2000, 1), seed=1) > 0.5)
    bursts = plain + 50 * (np.arange(2000)[:, None] % 100 < 10)
    assert [has_two_modes(x) for x in (plain, modes, 0 * plain)] == [False, True, False]
    assert [mostly_wanders(x) for x in (plain, bursts, plain.cumsum(axis=0))] == [False, False, True]
