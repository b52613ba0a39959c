import numpy as np
import pytest
from scipy import stats

import cptkit as cpt
from benchmarks.columns import NOISES, naming_rates, with_gaps
from cptkit.core.contract import Sample
from cptkit.inference.attribution import moved_columns
from tests.support import noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def named(x, changepoints, change_in="mean", kinds=None):
    return moved_columns(Sample(np.asarray(x, float)), np.array(changepoints), change_in, kinds)


@pytest.mark.parametrize("kind", ["mean", "var", "slope", "distribution"])
@pytest.mark.parametrize("name", ["Gaussian", "AR(0.5)", "AR(0.9)", "t(2)", "correlated 0.64"])
def test_wrong_columns_are_rare_and_the_right_ones_are_named(kind, name):
    wrong, right = naming_rates(kind, name, 100)
    assert wrong <= stats.binom.ppf(0.95, 100, 0.05) / 100
    assert right >= (0.3 if name == "AR(0.9)" else 0.85)


@pytest.mark.parametrize("kind", ["mean", "slope"])
@pytest.mark.parametrize("name", ["AR(0.9)", "AR(0.9) + white", "random walk"])
@pytest.mark.parametrize("n_columns", [4, 20])
def test_wrong_columns_are_rare_in_a_few_rows_of_long_memory(kind, name, n_columns):
    assert naming_rates(kind, name, 60, (60, n_columns))[0] <= 0.05


@pytest.mark.parametrize("kind", ["mean", "var", "slope"])
def test_only_observed_cells_count(kind):
    wrong, right = naming_rates(kind, "AR(0.5)", 100, missing=0.2)
    assert wrong <= 0.05
    assert right >= 0.85


def test_a_column_unseen_on_one_side_is_not_named():
    x = noise((200, 4)) + 9 * (np.arange(200) >= 100)[:, None]
    data = with_gaps(x, 0.01, np.random.default_rng(0))
    data.missing[100:, 1] = data.missing[:, 3] = True
    for kind in ("mean", "trend", "distribution", "shape"):
        assert moved_columns(data, np.array([100]), kind) == [("x0", "x2")]


@pytest.mark.parametrize("name", ["AR(0.5)", "AR(0.9)", "t(2)"])
def test_the_false_changes_of_a_search_rarely_get_a_name(name):
    fits = (cpt.detect(NOISES[name](np.random.default_rng(seed), (400, 5)), "pelt") for seed in range(20))
    names = [each for fit in fits for each in fit.tidy()["columns"]]
    assert len(names) > 40
    assert np.mean([bool(each) for each in names]) <= 0.05


def test_each_change_is_tested_for_its_own_kind():
    x = noise((900, 4), seed=1)
    x[300:, 0] += 3
    x[600:, 2] *= 4
    assert named(x, [300, 600], "meanvar", ["mean", "var"]) == [("x0",), ("x2",)]
    assert named(x, [300, 600], "meanvar", ["var", "mean"]) == [(), ()]


def test_a_steady_trend_has_not_moved_in_a_model_of_lines():
    t = np.arange(300.0)
    x = noise((300, 3), seed=1) + np.column_stack((t, np.minimum(t, 150), -t + 8 * (t >= 150)))
    assert named(x, [150], "trend") == [("x1", "x2")]


def test_a_change_of_frequency_names_its_column_and_one_of_correlation_its_pair():
    x, after = noise((2000, 4), seed=1), np.arange(2000) >= 1000
    waves = 0.3 * x + np.sin(np.cumsum(0.31 + 0.07 * np.outer(after, [0, 1, 0, 0]), axis=0))
    assert named(waves, [1000], "shape") == [("x1",)]
    x[after, 3] = 0.8 * x[after, 0] + 0.6 * x[after, 3]
    x[after, 1] *= 5
    assert named(x, [1000], "correlation") == [("x0", "x3")]


def test_a_change_that_was_split_in_two_hides_no_other():
    x = noise((600, 3), seed=2)
    x[200:, 0] += 4
    x[400:, 0] += 1.5
    assert named(x, [199, 200, 400])[2] == ("x0",)


def test_noiseless_and_constant_columns_and_units():
    x = np.column_stack(([0, 0, 0, 9, 9, 9, 9, 9, 9], [7] * 9, [1, 1, 1, 1, 1, 1, 2, 2, 2]))
    for kind in ("mean", "meanvar", "trend"):
        assert named(x * [1e-9, 1, 1e9] + 0.1, [3, 6], kind) == [("x0",), ("x2",)]
    assert named(np.ones((5, 2)), [1, 2], "correlation") == [(), ()]
