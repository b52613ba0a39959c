import numpy as np
import pytest

from cptkit.inference.effects import drifts
from tests.inference.effects.test_regression import covariance
from tests.support import noise


@pytest.mark.parametrize(("rho", "share"), [(0.7, 0.3), (0.97, 0.6)])
def test_a_drift_has_the_correlations_and_the_likelihood_of_its_two_parts(rho, share):
    memory, lags = drifts.drift(rho, share), np.arange(40)
    sigma = covariance(memory, 40)
    assert sigma[0, 1:] / sigma[0, 0] == pytest.approx(share * rho ** lags[1:])

    design, y = np.column_stack((np.ones(40), lags >= 15)), noise(40)
    information = design.T @ np.linalg.solve(sigma, design)
    rest = y - design @ np.linalg.solve(information, design.T @ np.linalg.solve(sigma, y))
    squares = rest @ np.linalg.solve(sigma, rest)
    expected = -(38 * np.log(squares) + np.linalg.slogdet(sigma)[1] + np.linalg.slogdet(information)[1]) / 2
    found = drifts._restricted_likelihood(np.vstack((design.T, y)), memory)
    assert found == pytest.approx((expected, squares / 38), rel=1e-5)
