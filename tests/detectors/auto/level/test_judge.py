"""The fitted judge, and the script that fits it."""

import numpy as np
import pytest

from cptkit.detectors.auto.level.judge import MATTERS, fitted_judge
from cptkit.models import constants
from scripts.judge import network
from scripts.judge.__main__ import cases
from tests.support import noise


def test_the_network_is_two_rectified_layers_over_clipped_features():
    judge = fitted_judge()
    features = (3 * noise((7, len(judge.low)))).astype(np.float32)
    values = 2 * (features.clip(judge.low, judge.high) - judge.low) / (judge.high - judge.low) - 1
    for layer in judge.layers:
        outputs = values @ layer[:, :-1].T + layer[:, -1]
        values = np.maximum(outputs, 0)
    assert judge.weigh(features) == pytest.approx(outputs, abs=1e-3)


def test_the_shipped_weights_suit_todays_features_and_simulations():
    """It fails if the features change and the judge is not fitted again."""
    features, targets, weights = cases(range(10**6, 10**6 + 300), fitted_judge())
    odds = fitted_judge().weigh(features.astype(np.float32))[:, MATTERS]
    assert np.average((odds > 0) == targets[:, 1], weights=weights) > 0.93


def test_the_script_draws_the_same_cases_each_time():
    assert all(map(np.array_equal, cases(range(20), None), cases(range(20), None), strict=True))


def test_fitting_learns_a_rule_that_no_line_could():
    features = noise((20_000, 4)).astype(np.float16)
    rule = features[:, 0] * features[:, 1] > 0
    targets = np.column_stack((rule, rule, features[:, 2] > 0)).astype(np.int8)
    judge = network.fit_network(features, targets, np.ones(20_000, np.float32), epochs=10, start=None)
    assert np.mean((judge.weigh(features.astype(np.float32))[:, MATTERS] > 0) == rule) > 0.97


def test_the_hand_set_constants_are_few():
    assert sum(name.isupper() for name in vars(constants)) <= 25
