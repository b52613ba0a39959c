import numpy as np
import pytest

from cptkit.models.arma import Arma
from cptkit.search.scan import BEND, BREAK, STEP, WORK_ROWS, best_places, scan
from tests.slow_arma import generalised_squares, regressors
from tests.support import noise

MEMORIES = [Arma(), Arma(0.6), Arma(0.95, 0, 0.7), Arma(1.877, -0.9025), Arma(1.2, -0.5, -0.7)]


def scanned(x, times, start, end, memory, low=-np.inf, high=np.inf):
    work = np.zeros((WORK_ROWS, len(x) + 1))
    return scan(x, times, start, end, low, high, memory, work), work[:4, 1 : end - start]


@pytest.mark.parametrize("memory", MEMORIES, ids=lambda memory: str(memory[:3]))
def test_savings_equal_those_of_refitting_a_clipped_window_at_each_place(memory):
    x, times = noise(50), np.sort(noise(50, seed=1))
    misfits, savings = scanned(x, times, 7, 42, memory, -1.0, 1.5)
    y, t = x[7:42].clip(-1.0, 1.5), times[7:42]
    for row in range(4):
        null = generalised_squares(y, regressors(t, row, 1)[0], memory)
        splits = [generalised_squares(y, np.hstack(regressors(t, row, at)), memory) for at in range(1, 35)]
        assert misfits[row > 0] == pytest.approx(null)
        assert savings[row] == pytest.approx(null - np.array(splits), abs=1e-5 * null)


def test_a_huge_offset_and_a_distant_clock_cost_no_precision():
    x, times = noise(200), np.arange(200.0)
    expected = scanned(x, times, 0, 200, Arma(0.5))[1]
    assert scanned(x + 1e9, times + 1e9, 0, 200, Arma(0.5))[1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", [STEP, BEND, BREAK])
def test_each_kind_is_placed_exactly_and_only_within_its_range(kind):
    times = np.arange(120.0)
    x = {STEP: 5.0, BEND: times - 69, BREAK: 5 + times - 69}[kind] * (times >= 70) + 0.01 * noise(120)
    windows = np.array([[0, 2, 118, 120], [10, 20, 60, 110], [0, 9, 8, 120]])
    limits, work = np.tile([-np.inf, np.inf], (3, 1)), np.zeros((WORK_ROWS, 121))
    places, gains = best_places(x, times, windows, limits, Arma(), work)
    assert places[0, kind] == 70
    assert 20 <= places[1, kind] <= 60
    assert gains[0, kind] > gains[1, kind] > gains[2, kind] == 0
