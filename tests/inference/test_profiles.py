import numpy as np
import pytest

from cptkit.inference.profiles import overconfidence, pattern_profile, regression_profile, signal_profile
from cptkit.models.arma import Arma
from cptkit.models.noise import Noise
from cptkit.search.scan import BEND, BREAK, ON_LEVEL, ON_LINE, STEP
from tests.slow_arma import generalised_squares, regressors
from tests.support import noise

Y, TIMES = noise(30), np.sort(noise(30, seed=1))
PRIOR = 10


def refitted_gains(y, design, added_at, memory):
    """Twice the log-likelihood ratio at each place, with the variance integrated out."""
    gains = []
    for place in range(1, len(y)):
        both = np.hstack((design, added_at(place)))
        null, split = (generalised_squares(y, each, memory) for each in (design, both))
        gains.append((len(y) + PRIOR - both.shape[1]) * np.log((null + PRIOR) / (split + PRIOR)))
    return np.array(gains)


@pytest.mark.parametrize("memory", [Arma(), Arma(0.6), Arma(0.95, 0.0, 0.7)], ids=str)
@pytest.mark.parametrize("row", [ON_LEVEL, ON_LINE + STEP, ON_LINE + BEND, ON_LINE + BREAK])
def test_a_signals_gains_equal_those_of_refitting_at_each_place(row, memory):
    design = regressors(TIMES, row, 1)[0]
    expected = refitted_gains(Y, design, lambda place: regressors(TIMES, row, place)[1], memory)
    found = signal_profile(Y[:, None], TIMES, Noise.of((memory,)), row)
    assert found.gains == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rho", [0.0, 0.6])
def test_a_regressions_gains_equal_those_of_refitting_at_each_place(rho):
    design = np.column_stack((np.ones(30), noise(30, seed=2)))
    expected = refitted_gains(Y, design, lambda place: design * (np.arange(30) >= place)[:, None], Arma(rho))
    found = regression_profile(Y[:, None], design, Noise.of((Arma(rho),)))
    assert found.gains == pytest.approx(expected, abs=1e-6)


def test_a_column_with_gaps_gives_the_gain_of_its_next_observed_place():
    missing, unit = np.isin(np.arange(30), [0, 11, 12, 29]), Noise.of((Arma(),))
    gains = signal_profile(Y[:, None], TIMES, unit, ON_LEVEL, missing[:, None]).gains
    own = signal_profile(Y[~missing, None], TIMES[~missing], unit, ON_LEVEL).gains
    assert gains == pytest.approx([0, *own[:10], own[9], own[9], *own[10:], 0])


def test_only_a_likelihood_that_is_too_sure_is_tempered():
    after = np.arange(20_000) >= 10_000
    events = np.random.default_rng(0).random(20_000) < 0.2 + 0.6 * after
    assert overconfidence(noise(20_000) + after, 10_000) <= 1.2
    # An event's score is 0.6 * 0.5 / 0.16, where the true log ratio is log 4: 1.35 times less.
    assert overconfidence(1.0 * events, 10_000) == 1.5


def test_a_pattern_is_placed_by_what_each_side_predicts():
    x = np.sin(np.cumsum(np.repeat([0.5, 1.1], 300))) + 0.1 * noise(600)
    profile = pattern_profile(x[:, None], 320, 4)
    assert abs(profile.gains.argmax() + 1 - 300) <= 4
    steady = pattern_profile(noise((600, 1)), 320, 4)
    assert steady.gains.max() < 3 * steady.n_parameters < profile.gains.max() / 10
