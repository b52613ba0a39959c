"""Sizes and their errors, against the textbook's matrices."""

import numpy as np
import pytest
from scipy import linalg, stats

import cptkit as cpt
from cptkit.inference.effects import regression
from cptkit.models.arma import Arma
from tests.support import noise


def covariance(memory, n):
    """From the weights that each past innovation has."""
    weights = [1.0, memory.ar1 - memory.ma]
    for _ in range(3000):
        weights.append(memory.ar1 * weights[-1] + memory.ar2 * weights[-2])
    return linalg.toeplitz([np.dot(weights[: len(weights) - lag], weights[lag:]) for lag in range(n)])


@pytest.mark.parametrize("memory", [Arma(), Arma(0.6), Arma(1.2, -0.3, 0.7)])
def test_both_estimators_have_their_textbook_values_and_variances(memory):
    y, control, step = noise(60), noise((60, 1), 1), 1.0 * (np.arange(60) >= 25)
    others = np.column_stack((np.ones(60), np.arange(60.0)))
    design, sigma = np.column_stack((step, others, control)), covariance(memory, 60)
    inverse = np.linalg.inv(design.T @ np.linalg.solve(sigma, design))
    best, plain = (regression._solve(y, step, others, control, each) for each in (memory, Arma()))
    assert best.size == pytest.approx((inverse @ design.T @ np.linalg.solve(sigma, y))[0])
    assert best.weights @ best.weights == pytest.approx(inverse[0, 0])
    weights = np.linalg.pinv(design)[0]
    assert plain.size == pytest.approx(weights @ y)
    assert regression.sum_variances(plain.weights, memory) == pytest.approx([weights @ sigma @ weights])


def test_without_memory_it_is_students_test():
    x = np.diff(noise(81)) + 0.8 * (np.arange(80) >= 30)  # its neighbours are unlike, so no memory is taken
    row, test = cpt.effect(x, 30, method="amoc").tidy().iloc[0], stats.ttest_ind(x[30:], x[:30])
    assert row["size"] == pytest.approx(x[30:].mean() - x[:30].mean())
    assert (row["size_lower"], row["size_upper"]) == pytest.approx(test.confidence_interval(), abs=0.005)


def test_clipping_keeps_a_lasting_step_and_not_one_huge_innovation():
    memory, step = Arma(0.99, 0.0, 0.8), 1.0 * (np.arange(400) >= 200)

    def kept(y):
        return regression._kept_when_clipped(
            regression._solve(y, step, np.ones((400, 1)), np.empty((400, 0)), memory), 1.0
        )

    assert kept(memory.colour(noise(400)) + 3 * step) > 0.85
    assert kept(memory.colour(noise(400) + 15 * (np.arange(400) == 200))) < 0.5
