import numpy as np
import pytest

from cptkit.inference.profiles import regression_profile, signal_profile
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
