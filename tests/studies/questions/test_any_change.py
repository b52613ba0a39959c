import pickle

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks import effects
from tests.support import noise

NILE = cpt.load_example("nile")


@pytest.mark.parametrize(
    ("method", "statistic"), [("cusum", 2.9518), ("pettitt", 1617), ("buishand", 2.9518), ("snht", 43.219)]
)
def test_the_classical_statistics_on_the_nile(method, statistic):
    result = cpt.change_test(NILE, method)
    assert (result.statistic, result.cp, result.caution) == (pytest.approx(statistic, abs=1e-3), 28, "")
    assert result.pvalue < 1e-6


@pytest.mark.parametrize("kind", ["gaussian", "t(3)", "AR(0.6)", "seasonal", "counts"])
def test_it_keeps_its_level(kind):
    assert effects.rejections(kind, 250, 100) <= 0.09


def test_a_slow_drift_is_seldom_a_change():
    assert effects.rejections("drift", 250, 100) <= 0.15


def test_it_has_nearly_the_power_of_the_cusum_test():
    ours, cusum = (effects.rejections("gaussian", 250, 150, 0.38, method=each) for each in ("auto", "cusum"))
    assert 0.6 < cusum < ours + 0.1


@pytest.mark.parametrize(
    "x",
    [noise(400) + 4 * (abs(np.arange(400) - 200) < 8), noise(400) * np.repeat([1, 3], 200)],
    ids=["a brief rise", "a change in spread"],
)
def test_it_sees_what_the_cusum_is_weak_against(x):
    assert cpt.change_test(x).pvalue < 1e-4 < 0.005 < cpt.change_test(x, "cusum").pvalue


def test_a_steady_slope_and_a_constant_are_no_change():
    assert cpt.change_test(noise(200) + 0.1 * np.arange(200)).pvalue > 0.05
    assert [cpt.change_test([2.0] * 30, each).pvalue for each in ("auto", "cusum", "snht")] == [1, 1, 1]


def test_a_classical_test_warns_of_memory():
    assert "memory" in repr(cpt.change_test(cpt.simulate(600, noise="ar1", rho=0.9, seed=2), "cusum"))


def test_gaps_units_and_a_fit_give_the_same_answer():
    plain, gapped = cpt.change_test(NILE.to_numpy()), np.insert(NILE.to_numpy(float), [5, 5], np.nan)
    assert cpt.change_test(gapped).cp == plain.cp + 2
    for same in (cpt.change_test(1e-7 * NILE + 3), cpt.change_test(cpt.detect(NILE))):
        assert (same.cp, same.pvalue) == (plain.cp, pytest.approx(plain.pvalue, rel=1e-4))
    copy = pickle.loads(pickle.dumps(same))
    assert copy.tidy()[["method", "cp", "first_after"]].to_numpy().tolist() == [["auto", 28, 1899]]
    profile = copy.plot().data.query("panel == 'statistic of a change'")
    assert profile["value"].max() == pytest.approx(copy.statistic)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (NILE, {"method": "petit"}, "Did you mean 'pettitt'"),
        (NILE, {"method": "cusum", "period": 7}, "no option 'period'"),
        (NILE, {"method": "snht", "covariates": noise(100)}, "no option 'covariates'"),
        ([1.0, 2.0, 3.0], {}, "too short"),
        (pd.DataFrame(noise((30, 2))), {}, "takes one column"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(ValueError, match=message):
        cpt.change_test(x, **options)
