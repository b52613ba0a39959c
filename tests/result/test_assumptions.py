"""The printout names the default when the noise plainly breaks what a method assumes."""

import numpy as np
import pytest

import cptkit as cpt
from tests.support import noise, steps, two_steps

NAMES_AUTO = '"auto"'


def stepped(seed, **kind):
    return cpt.simulate(300, [150], params=[0, 4], seed=seed, **kind).values


def share_noted(words, series, method, **options):
    texts = [repr(cpt.detect(x, method, **options)) for x in series]
    return np.mean([NAMES_AUTO in text and words in text for text in texts])


@pytest.mark.parametrize("method", ["pelt", "wbs", "np"])
@pytest.mark.parametrize("rho", [0.6, 0.95])
def test_memory_is_named(method, rho):
    assert share_noted("autocorrelated", (stepped(s, noise="ar1", rho=rho) for s in range(20)), method) >= 0.9


def test_heavy_tails_are_named_unless_the_method_allows_for_them():
    series = [stepped(seed, noise="t", df=2.5) for seed in range(20)]
    assert share_noted("heavy tails", series, "pelt") >= 0.9
    assert share_noted("", series, "robust") == 0


@pytest.mark.parametrize("change_in", ["mean", "meanvar", "trend"])
@pytest.mark.parametrize("n", [30, 300])
def test_gaussian_noise_is_seldom_questioned(n, change_in):
    series = (steps(n, 2, jump=4, seed=seed) for seed in range(100))
    assert share_noted("", series, "pelt", change_in=change_in) <= 0.02


def test_what_the_model_describes_breaks_no_assumption():
    covariate, counts = (
        noise(300, seed=3).cumsum(),
        np.random.default_rng(0).poisson(np.repeat([0.1, 9], 200)),
    )
    gappy = np.where(noise((300, 2), seed=4) > 0, np.nan, two_steps()[:, None] + noise((300, 2), seed=5))
    fits = [
        cpt.detect(stepped(0, noise="ar1", rho=0.7)),
        cpt.detect(np.repeat([0.1, 0.7, 0.3], 20), "pelt"),
        cpt.detect(noise(300) * np.repeat([1, 30], [270, 30]), "pelt", change_in="var"),
        cpt.detect(counts, "pelt", family="poisson"),
        cpt.detect(two_steps() + covariate, "strucchange", change_in="regression", covariates=covariate),
        cpt.detect(np.column_stack((two_steps(), np.ones(300))), "pelt"),
        cpt.detect(gappy, "pelt"),
    ]
    assert all(len(fit.changepoints) for fit in fits)
    assert [fit for fit in fits if NAMES_AUTO in repr(fit)] == []


def test_a_loaded_fit_with_gaps_in_some_columns_says_the_same(tmp_path):
    x = np.column_stack([stepped(seed, noise="ar1", rho=0.7) for seed in range(3)])
    fit = cpt.detect(np.where(noise(x.shape) > 1.5, np.nan, x), "pelt")
    fit.save(tmp_path / "fit.json")
    assert NAMES_AUTO in repr(fit)
    assert repr(cpt.load(tmp_path / "fit.json")) == repr(fit)
