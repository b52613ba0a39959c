import numpy as np
import pytest

from cptkit.models.arma import UNIT_ROOT, Arma, fit_arma
from tests.slow_arma import arma_noise, covariance, whitened
from tests.support import noise

MEMORIES = [Arma(), Arma(0.6), Arma(-0.5), Arma(0.95, 0, 0.7), Arma(1.877, -0.9025), Arma(1.2, -0.5, -0.7)]
each_memory = pytest.mark.parametrize("memory", MEMORIES, ids=lambda memory: str(memory[:3]))


@each_memory
@pytest.mark.parametrize("n", [1, 2, 3, 80])
def test_whitening_is_exact_from_the_first_row_and_colouring_undoes_it(memory, n):
    x = noise((2, n))
    white = memory.whiten(x)
    np.testing.assert_allclose(white.T, whitened(x.T, memory), atol=1e-6)
    assert memory.colour(white[1]) == pytest.approx(x[1])


@each_memory
def test_its_moments_are_those_of_its_covariance(memory):
    (variance, lagged), long = covariance(memory, 2)[0], covariance(memory, 2000)[0]
    assert (memory.inflation, memory.autocorrelation) == pytest.approx((variance, lagged / variance))
    assert memory.persistence**2 == pytest.approx(2 * long.sum() - variance)


@each_memory
def test_a_fit_recovers_the_noise_and_its_criterion_is_the_exact_likelihoods(memory):
    found = fit_arma(3 * arma_noise(memory, 20_000), np.array([0, 20_000]))[0]
    assert found[:3] == pytest.approx(memory[:3], abs=0.03)
    assert found.variance == pytest.approx(9, rel=0.03)

    x, bounds = arma_noise(memory, 200), np.array([0, 70, 200])
    found, criterion = fit_arma(x, bounds)
    parts = np.split(x, bounds[1:-1])
    variance = sum(np.sum(whitened(part, found) ** 2) for part in parts) / 200
    determinant = sum(np.linalg.slogdet(covariance(found, len(part)))[1] for part in parts)
    penalty = (np.log(200) + 1) * np.count_nonzero(found[1:3])
    assert found.variance == pytest.approx(variance)
    assert criterion == pytest.approx(200 * np.log(variance) + determinant + penalty, abs=1e-4)


def test_independent_noise_is_seldom_given_more_than_one_coefficient():
    fits = [fit_arma(noise(300, seed), np.array([0, 300]))[0] for seed in range(200)]
    assert np.mean([bool(each.ar2 or each.ma) for each in fits]) < 0.05


def test_a_random_walk_wanders_and_a_jump_between_segments_is_no_shock():
    x = noise(2000).cumsum() + 1000 * (np.arange(2000) >= 900)
    found = fit_arma(x - np.repeat([x[:900].mean(), x[900:].mean()], [900, 1100]), np.array([0, 900, 2000]))[
        0
    ]
    assert found.wanders
    assert found.variance == pytest.approx(1, rel=0.1)
    assert not Arma(0.6).wanders


@pytest.mark.parametrize(
    "x",
    [np.zeros(50), np.arange(50.0), np.tile([1.0, -1.0], 25), np.sin(np.arange(50.0)), np.ones(2)],
    ids=len,
)
def test_degenerate_residuals_give_a_valid_model(x):
    found, criterion = fit_arma(x, np.array([0, len(x)]))
    assert found.is_valid
    assert np.isfinite(criterion)


def test_only_stationary_invertible_models_are_valid():
    assert Arma(UNIT_ROOT).is_valid
    assert not any(each.is_valid for each in (Arma(1.0), Arma(0.5, 0.6), Arma(ma=1.0), Arma(np.nan)))


def test_the_levels_taken_out_of_a_walk_do_not_pass_for_a_moving_average():
    bounds = np.arange(0, 501, 125)
    for seed in range(200):
        pieces = noise(500, seed).cumsum().reshape(4, -1)
        memory = fit_arma((pieces - pieces.mean(axis=1, keepdims=True)).ravel(), bounds)[0]
        assert memory.ma <= np.roots([1, -memory.ar1, -memory.ar2]).real.max() + 1e-9
