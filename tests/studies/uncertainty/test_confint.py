import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import cptkit as cpt
from benchmarks.coverage import measure
from cptkit.inference.locations import location_intervals
from cptkit.registry import TABLE
from tests.support import noise, steps, two_steps

AFTER = np.arange(300) >= 150
COVARIATE = noise(300, seed=99)


def bounds(fit, *arguments, **options):
    return cpt.confint(fit, *arguments, **options)[["ci_lower", "ci_upper"]].to_numpy().tolist()


def fit_at(x, changepoints, change_in="mean", **options):
    """A fit from a registered method that knows its answer."""
    cpt.register("told", lambda x, covariates=None: changepoints, change_in=change_in, multivariate=True)
    return cpt.detect(x, "told", **options)


@pytest.fixture(autouse=True)
def _own_method_table(monkeypatch):
    monkeypatch.setitem(TABLE, "told", None)


@pytest.mark.parametrize(
    ("method", "change_in", "size", "kind", "widest"),
    [
        ("pelt", "mean", 0.7, "gauss", 45),
        ("pelt", "mean", 3.0, "gauss", 2),
        ("amoc", "mean", 1.5, "t3", 6),
        ("amoc", "mean", 1.5, "ar(0.5)", 26),
        ("pelt", "var", 2.0, "gauss", 10),
        ("cpop", "slope", 10.0, "gauss", 16),
    ],
)
def test_intervals_cover_and_are_narrow(method, change_in, size, kind, widest):
    measured = measure(method, change_in, size, kind, n=200, n_sim=200)
    assert measured["found"] >= 140
    assert measured["coverage"] >= 0.93
    assert measured["median_width"] <= widest


def test_spurious_neighbours_do_not_spoil_the_coverage_of_a_real_change():
    assert measure("pelt", "mean", 1.5, "ar(0.5)", n=200, n_sim=150)["nearest_coverage"] >= 0.93


@pytest.mark.parametrize(("method", "change_in", "size"), [("pelt", "mean", 0.7), ("cpop", "slope", 10.0)])
def test_nor_do_outliers_that_were_taken_for_changes(method, change_in, size):
    assert measure(method, change_in, size, "t3", n_sim=150)["nearest_coverage"] >= 0.92


def correlated(rng):
    x = rng.normal(size=(300, 2))
    x[AFTER, 1] = 0.8 * x[AFTER, 0] + 0.6 * x[AFTER, 1]
    return x


MODELS = {
    "trend": lambda rng: rng.normal(size=300) + AFTER * (2 + 0.02 * np.arange(-150, 150)),
    "meanvar": lambda rng: rng.normal(size=300) * (1 + AFTER) + AFTER,
    "distribution": lambda rng: rng.standard_cauchy(300) + 3 * AFTER,
    "garch": lambda rng: rng.normal(size=300) * (1 + 2 * AFTER),
    "correlation": correlated,
    "autocorrelation": lambda rng: np.r_[
        rng.normal(size=150), lfilter([0.6], [1, -0.8], rng.normal(size=150))
    ],
    "arma": lambda rng: np.r_[rng.normal(size=150), lfilter([0.6], [1, 0, -0.8], rng.normal(size=150))],
    "regression": lambda rng: rng.normal(size=300) + COVARIATE * (1 + AFTER),
    "mean": lambda rng: rng.normal(size=(300, 100)) + rng.normal(size=(300, 1)) + 2 * AFTER[:, None],
}


@pytest.mark.parametrize("change_in", MODELS)
def test_every_model_reaches_the_truth_from_a_misplaced_estimate(change_in):
    options = {"covariates": COVARIATE} if change_in == "regression" else {}
    series = (MODELS[change_in](np.random.default_rng(seed)) for seed in range(40))
    found = np.array([bounds(fit_at(x, [153], change_in, **options))[0] for x in series])
    assert np.mean(found[:, 0] <= 150) >= 0.9
    assert np.median(found[:, 1] - found[:, 0]) < 60


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("poisson", lambda rng: rng.negative_binomial(2, 2 / (7 + 6 * AFTER))),
        ("exponential", lambda rng: rng.exponential(1 + 2 * AFTER)),
        ("bernoulli", lambda rng: rng.random(300) < 0.2 + 0.4 * AFTER),
    ],
)
def test_families_cover_even_when_overdispersed(family, draw):
    fits = (
        cpt.detect(draw(np.random.default_rng(s)), "pelt", family=family, n_changes=1) for s in range(100)
    )
    lower, upper = np.array([location_intervals(fit.evidence, 0.95)[0] for fit in fits]).T
    assert np.mean((lower <= 150) & (upper >= 150)) >= 0.9
    assert np.median(upper - lower) < 35


@pytest.mark.parametrize("method", ["pelt", "auto"])
def test_a_strong_and_a_weak_step_have_signed_sizes_and_the_weak_one_a_wider_interval(method):
    covered = []
    for seed in range(200):
        fit = cpt.detect(np.repeat([0, 5, 4.3], 300) + noise(900, seed), method)
        if len(fit.changepoints) == 2:
            assert fit.tidy()["size"].tolist() == pytest.approx([5, -0.7], abs=0.35)
            strong, weak = bounds(fit)
            assert weak[1] - weak[0] > strong[1] - strong[0] + 5
            covered.append((strong[0] <= 300 <= strong[1], weak[0] <= 600 <= weak[1]))
    assert len(covered) >= 190
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_methods_own_intervals_give_way_under_autocorrelated_noise():
    assert measure("strucchange", "mean", 1.5, "ar(0.5)", n=200, n_sim=100)["nearest_coverage"] >= 0.9


def test_intervals_are_nested_in_the_level_and_hold_their_estimates():
    fit = cpt.detect(steps(600, 3, jump=1.0), "pelt")
    nested = np.array([bounds(fit, level) for level in (0.01, 0.5, 0.95, 0.9999)])
    assert (np.diff(nested[:, :, 0], axis=0) <= 0).all()
    assert (np.diff(nested[:, :, 1], axis=0) >= 0).all()
    assert ((nested[0, :, 0] <= fit.changepoints) & (fit.changepoints <= nested[0, :, 1])).all()


@pytest.mark.parametrize("change_in", ["mean", "trend", "slope", "var", "meanvar", "distribution", "arma"])
def test_units_and_constant_columns_do_not_matter(change_in):
    x = noise(300) * (1 + AFTER) + AFTER
    expected = bounds(fit_at(x, [150], change_in))
    for other in (1e-9 * x - 1, 1e140 * x, x + 1e9, np.column_stack((x, np.full(300, 7.3)))):
        assert np.allclose(bounds(fit_at(other, [150], change_in)), expected, atol=1)


def test_noiseless_changes_are_certain():
    assert bounds(cpt.detect([0] * 5 + [9] * 5, "pelt")) == [[5, 5]]
    assert bounds(fit_at(np.maximum(0, np.arange(60) - 30), [31], "slope")) == [[31, 31]]


def test_a_huge_step_or_outlier_does_not_drown_a_small_step():
    x = steps(300, 1, jump=3.0)
    expected = bounds(fit_at(x, [150]))[0]
    assert bounds(fit_at(x + 1e8 * (np.arange(300) >= 40), [40, 150])) == [[40, 40], expected]
    assert np.allclose(bounds(fit_at(x + 1e7 * (np.arange(300) == 40), [150]))[0], expected, atol=1)


def test_a_change_that_is_not_there_could_be_anywhere():
    ((lower, upper),) = bounds(fit_at(noise(300), [150]))
    assert upper - lower > 200


def test_an_interval_spans_the_gap_that_hides_its_change_and_carries_labels(tmp_path):
    x, dates = two_steps(), pd.date_range("2020-01-01", periods=300)
    x[99:104] = np.nan
    fit = cpt.detect(x, "pelt", index=dates)
    table = cpt.confint(fit)
    assert bounds(fit) == [[99, 104], [203, 203]]
    assert table["ci_lower_label"].tolist() == dates[[99, 203]].tolist()
    fit.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(cpt.confint(cpt.load(tmp_path / "fit.json")), table)
    assert list(cpt.confint(noise(50), method="pelt").columns) == list(table.columns)


def test_a_methods_own_intervals_are_used_at_the_level_asked():
    x = steps(300, 1, jump=2.0)
    fit = cpt.detect(x, "strucchange")
    for level in (0.95, 0.8):
        own = cpt.detect(x, "strucchange", alpha=1 - level).tidy()
        assert bounds(fit, level) == own[["ci_lower", "ci_upper"]].to_numpy().tolist()
    assert cpt.confint(fit)["source"].item() == "method"
    assert cpt.confint(fit, source="likelihood")["source"].item() == "likelihood"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"source": "method"}, "no intervals"),
        ({"n_boot": 9}, "no option"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cpt.confint(cpt.detect(two_steps(), "pelt"), **options)
