"""The judge's features, and their kernels against slow twins."""

import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from cptkit.detectors.auto.level import features_kernel as fits
from cptkit.detectors.auto.level.column import Column, Pieces
from cptkit.detectors.auto.level.features import Features
from tests.support import noise

TIMES = np.random.default_rng(0).uniform(0.5, 2, 120).cumsum()
X = noise(120) + np.repeat([0, 4, 1], 40) + 0.02 * TIMES
BOUNDS = np.array([0, 25, 80, 120])


def features_of(x, times):
    column = Column(x, times)
    return Features(column).of(Pieces(column, BOUNDS))


def test_features_have_no_units():
    assert features_of(1e6 * X - 3e8, 7 * TIMES + 100) == pytest.approx(features_of(X, TIMES), abs=1e-3)


@pytest.mark.parametrize("arma", [(0, 0, 0), (0.7, 0, 0), (1.2, -0.5, 0), (0.9, 0, 0.6)])
def test_misfits_are_those_of_generalised_least_squares(arma):
    limits, other = np.array([[-1.0, 6.0], [0.0, 7.0]]), noise(120, 1)
    found = fits.misfits(X, other, TIMES, BOUNDS, limits, np.array([[*arma, 1.0]]))
    response = lfilter([1, -arma[2]], [1, -arma[0], -arma[1]], np.eye(1, 2000)[0])
    for j, (start, place, end) in enumerate(zip(BOUNDS, BOUNDS[1:], BOUNDS[2:], strict=False)):
        covariance = toeplitz([response[lag:] @ response[: 2000 - lag] for lag in range(end - start)])
        white, t = np.linalg.inv(np.linalg.cholesky(covariance)), TIMES[start:end] - TIMES[place - 1]
        one, step, ramp = np.ones(len(t)), t > 0, np.maximum(t, 0)
        designs = {
            fits.LEVEL: [one],
            fits.LEVEL_STEP: [one, step],
            fits.LINE: [one, t],
            fits.LINE_STEP: [one, t, step],
            fits.LINE_BEND: [one, t, ramp],
            fits.LINE_BREAK: [one, t, step, ramp],
            fits.CURVE: [one, t, t * t],
            fits.CURVE_STEP: [one, t, t * t, step],
            fits.CURVE_BEND: [one, t, t * t, ramp],
        }
        targets = np.column_stack((X[start:end].clip(*limits[j]), other[start:end]))
        for model, design in designs.items():
            squares = np.linalg.lstsq(white @ np.transpose(design), white @ targets)[1]
            assert found[:, j, 0, model] == pytest.approx(squares, rel=1e-5)


def test_pieces_are_the_least_squares_levels_and_lines_of_clipped_values():
    limits = np.array([[-1.0, 1.0], [-np.inf, np.inf], [2.0, 9.0]])
    residuals, means, slopes = fits.fit_pieces(X, TIMES, BOUNDS, limits)
    for j, rows in enumerate(np.split(np.arange(120), BOUNDS[1:-1])):
        x = X[rows].clip(*limits[j])
        line = np.polyfit(TIMES[rows], x, 1)
        assert (means[j], slopes[j]) == pytest.approx((x.mean(), line[0]))
        assert np.allclose(residuals[:, rows], [x - x.mean(), x - np.polyval(line, TIMES[rows])])


def test_separation_is_cliffs_delta():
    before, after = np.round(noise((2, 5, 32)))
    expected = np.sign(after[:, None, :] - before[:, :, None]).mean(axis=(1, 2))
    assert fits.separation(before, after) == pytest.approx(expected)


def test_allan_deviations_compare_neighbouring_blocks():
    sums = [X[: 120 // size * size].reshape(-1, size).sum(axis=1) / size**0.5 for size in (1, 2, 4, 8, 16)]
    assert fits.allan_deviations(X, 5) == pytest.approx([np.abs(np.diff(each)).mean() for each in sums])


def test_exceedances_count_points_and_pairs_past_a_depth():
    x = np.array([0, 9, 9, 9, 0, -9, 0, 3, 100, 109, 100, 91, 91.0])
    found = fits.exceedances(x, np.array([0, 8, 13]), np.array([0.0, 100]), np.array([5.0, -5, 2, 20]))
    assert found.tolist() == [[4, 3, 2], [3, 4, 1], [5, 3, 2], [0, 0, 0]]
