import itertools

import numpy as np
import pytest
from scipy import stats

from cptkit.compiled.jit import kernel
from cptkit.models.modes import SECOND, WORK_ROWS, Modes, fit_modes, weigh


@kernel
def weighed(x, noise, work):
    return weigh(x, noise, work)


def test_the_recursions_equal_a_sum_over_every_path():
    x, noise = np.array([0.2, 3.1, 2.7, -0.5, 14.0, 3.3, 0.1]), Modes(0.8, 0.05, 3.0, 0.2, 0.4)
    inside = 0.95 * stats.norm.pdf(x, [[0], [3]], 0.8)
    densities, moves = inside + 0.05 * stats.cauchy.pdf(x, 0, 4), np.array([[0.8, 0.2], [0.4, 0.6]])
    paths = np.array(list(itertools.product((0, 1), repeat=len(x))))
    chances = np.array([2 / 3, 1 / 3])[paths[:, 0]] * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    chances *= densities[paths, np.arange(len(x))].prod(axis=1)
    posterior, work, steps = chances / chances.sum(), np.empty((WORK_ROWS, len(x))), np.diff(paths)
    counts = (posterior @ each.sum(axis=1) for each in (steps > 0, steps < 0, paths))
    assert weighed(x, noise, work) == pytest.approx((np.log(chances.sum()), *counts))
    assert work[SECOND] == pytest.approx(posterior @ paths * inside[1] / densities[1])


def test_the_fit_recovers_lasting_modes_and_outliers():
    rng, slow = np.random.default_rng(0), [False]
    for draw in rng.random(4999):
        slow.append(draw < (0.75 if slow[-1] else 0.1))
    x = 7 + rng.normal(size=5000) + 5 * np.array(slow) + 40 * (rng.random(5000) < 0.02)
    start, work = Modes(2.0, 0.02, 3.0, 0.15, 0.3), np.empty((WORK_ROWS, 5000))
    noise, _ = fit_modes(x - 7.5, np.array([0, 5000]), start, 0.1, work)
    assert (noise.sigma, noise.gap) == pytest.approx((1, 5), rel=0.05)
    assert (noise.outliers, noise.enter, noise.leave) == pytest.approx((0.025, 0.1, 0.25), abs=0.025)
