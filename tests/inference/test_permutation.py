import itertools

import numpy as np
import pytest

from cptkit.inference import permutation
from cptkit.inference.permutation import PermutationTest, count_replicates


@pytest.mark.parametrize("observed", np.linspace(0.85, 1, 16))
def test_stopping_early_never_changes_the_decision(observed):
    draws = np.random.default_rng(0).random(199)
    remaining = iter(draws)
    p_value = PermutationTest.of(0.05, 199, 0).p_value(observed, lambda _: next(remaining), float)
    in_full = (1 + (draws >= observed).sum()) / 200
    assert p_value == in_full if in_full <= 0.05 else p_value > 0.05


def test_a_hopeless_test_stops_after_a_few_draws_and_ties_count_against_it():
    calls = itertools.count()
    assert (
        PermutationTest.of(0.05, 199, 0).p_value(1.0, lambda _: None, lambda _: 1.0 - 1e-14 * next(calls))
        == 1
    )
    assert next(calls) == 10


def test_two_cores_give_the_same_p_value(monkeypatch):
    def p_value(worth_a_thread):
        monkeypatch.setattr(permutation, "_WORTH_A_THREAD", worth_a_thread)
        return PermutationTest.of(0.05, 199, 0).p_value(0.97, lambda rng: rng.random(), float)

    assert p_value(0.0) == p_value(np.inf)


def test_the_count_rises_to_reach_a_small_level_unless_it_was_given():
    assert count_replicates("n_boot", None, 200, 0.001) == 1999
    with pytest.raises(ValueError, match=r"n_boot=200 cannot reach alpha=0\.001\. Use at least 999"):
        count_replicates("n_boot", 200, 200, 0.001)
