"""The tail formulas, against simulation and SciPy."""

import numpy as np
import pytest
from scipy import stats

from cptkit.inference.effects import tails
from cptkit.inference.effects.percent import percent_bounds
from cptkit.inference.effects.selection import selective_bounds


@pytest.mark.parametrize(("n", "d"), [(20, 1), (200, 1), (200, 2)])
def test_the_scan_tail_is_that_of_the_largest_deviance(n, d):
    x, k = np.random.default_rng(0).normal(size=(10_000, d, n)), np.arange(1, n)
    sums = (x - x.mean(axis=2, keepdims=True)).cumsum(axis=2)[..., :-1]
    largest = (sums**2 * n / (k * (n - k))).sum(axis=1).max(axis=1)
    for share in (0.1, 0.01):
        assert 0.8 < tails.scan_tail(np.quantile(largest, 1 - share), n, d) / share < 1.35


def test_q_values_are_benjamini_and_hochbergs_with_the_unlisted_as_ones():
    pvalues = np.random.default_rng(0).random(30) ** 6
    expected = stats.false_discovery_control(np.append(pvalues, np.ones(70)))[:30]
    assert tails.q_values(pvalues, 100) == pytest.approx(expected)


@pytest.mark.parametrize("truth", [0.0, 1.5, 3.0, 8.0])
def test_intervals_cover_among_the_estimates_that_pass_a_threshold(truth):
    t = truth + np.random.default_rng(0).standard_t(40, 400_000)
    t = t[np.abs(t) > 3][:2000]
    pvalues, ones = stats.t.sf(np.abs(t), 40) / stats.t.sf(3, 40), np.ones(len(t))
    lower, upper = selective_bounds(t, ones, 40 * ones, pvalues, 0.95)
    assert 0.935 < np.mean((lower <= truth) & (truth <= upper)) < 0.99
    assert np.array_equal((lower > 0) | (upper < 0), pvalues < 0.05)


def test_percentages_cover_although_their_base_is_uncertain():
    before, after = np.random.default_rng(0).normal([[5], [15]], [[1], [0.5]], (2, 20_000))
    size, error = after - before, np.sqrt(1.25)
    lower, upper = percent_bounds(size + 1.96 * error * np.array([[-1], [1]]), size, error, 0.8, before)
    assert np.mean((lower <= 200) & (upper >= 200)) == pytest.approx(0.95, abs=0.01)


def test_a_strong_change_that_only_just_passed_keeps_clear_of_zero():
    lower, _ = selective_bounds(np.array([9.0]), np.ones(1), np.array([24.0]), np.array([0.049]), 0.95)
    assert 4 < lower[0] < 7
