"""`weights` and `exposure`, from the door to the studies."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import cptkit as cpt
from benchmarks.exposure import CASES, PLACE, conversions
from tests.detectors.penalised import oracles

METHODS = ["auto", "pelt", "binseg"]


def uneven(n=200, step=0.0, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1.5, n) * np.where(np.arange(n) < 3 * n // 4, 1, 20)
    return 10 + step * (np.arange(n) >= n // 2) + rng.normal(size=n) / np.sqrt(weights), weights


@pytest.mark.parametrize("case", CASES)
def test_a_steady_rate_is_no_change_and_a_real_one_is_found(case):
    def changes(changed):
        frames = (conversions(case, seed, changed) for seed in range(8))
        return [cpt.detect(frame, exposure="visits").changepoints for frame in frames]

    assert sum(map(len, changes(False))) <= 1
    assert sum(len(each) == 1 and abs(each[0] - PLACE) < 30 for each in changes(True)) >= 5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", ["traffic that varies 20-fold", "overdispersed"])
def test_the_fit_is_of_the_pooled_rate(method, case):
    frame = conversions(case, 2, changed=True)
    fit = cpt.detect(frame["orders"], method, exposure=frame["visits"])
    (cp,) = fit.changepoints
    pooled = [part["orders"].sum() / part["visits"].sum() for part in (frame[:cp], frame[cp:])]
    assert fit.segments["mean"].tolist() == pytest.approx(pooled, rel=0.01 if method == "auto" else 1e-9)
    assert fit.tidy()["size"].item() == pytest.approx(np.diff(fit.segments["mean"]).item())
    assert not len(cpt.detect(conversions(case, 1), method, exposure="visits").changepoints)


@pytest.mark.parametrize("model", ["mean", "trend", "meanvar", "poisson", "bernoulli"])
def test_the_search_is_exact(model):
    x, w = uneven(70, 1.0)
    options = {"weights": w, "change_in": model} | ({} if model == "meanvar" else {"sigma": 1})
    if model in ("poisson", "bernoulli"):
        w = np.ceil(10 * w)
        x, options = np.random.default_rng(0).binomial(w.astype(int), 0.3), {"exposure": w, "family": model}

    @functools.cache
    def cost(start, end):
        part, own = x[start:end], w[start:end]
        ones, trials = part.sum(), own.sum()
        if "family" in options:
            return -2 * (
                xlogy(ones, ones / trials) + (model == "bernoulli") * xlogy(trials - ones, 1 - ones / trials)
            )
        design = np.vander(np.arange(end - start), 1 + (model == "trend")) * np.sqrt(own)[:, None]
        squares = np.linalg.lstsq(design, part * np.sqrt(own))[1].sum()
        return (end - start) * np.log(squares / (end - start)) if model == "meanvar" else squares

    found = cpt.detect(x, "pelt", penalty=3, min_size=4, **options).changepoints
    assert len(found) > 1
    assert oracles.objective(cost, found, 70, 3) == pytest.approx(oracles.least_objective(cost, 70, 3, 4))


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_relative_and_units_do_not_matter(method):
    x, w = uneven(step=1.0)
    (cp,) = cpt.detect(x, method, weights=w).changepoints
    assert abs(cp - 100) <= 3
    assert cpt.detect(1e-6 * x + 3, method, weights=1e9 * w).changepoints.tolist() == [cp]
    steady = (cpt.detect(x, method, weights=w) for x, w in (uneven(seed=seed) for seed in range(20)))
    assert sum(len(fit.changepoints) > 0 for fit in steady) <= 1


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_series_have_their_answers(method):
    w, visits = uneven()[1], np.arange(200) % 13 * 40 + 20
    assert cpt.detect(np.repeat([0.1, 0.7], 100), method, weights=w).changepoints.tolist() == [100]
    assert not len(cpt.detect(np.full(200, 0.1), method, weights=w).changepoints)
    for counts in (0 * visits, visits, visits // 20, 0.037 * visits):
        assert not len(cpt.detect(counts, method, exposure=visits).changepoints)
    assert cpt.detect(visits * np.repeat([0, 0.5], 100), method, exposure=visits).changepoints.tolist() == [
        100
    ]


@pytest.mark.parametrize("method", METHODS)
def test_gaps_held_readings_and_several_columns(method):
    x, w = uneven(step=8.0)
    held = cpt.detect(x.repeat(3), method, weights=w.repeat(3))
    assert (held.changepoints.tolist(), held.settings["readings"]) == ([300], "held")
    x[5], w[[100, 101]] = np.nan, [0, np.nan]
    assert cpt.detect(x, method, weights=w).changepoints.tolist() == [102]
    both = cpt.detect(np.column_stack((x, uneven()[0])), method, weights=w)
    assert both.changepoints.tolist() == [102]
    assert cpt.confint(both)["ci_upper"].item() <= 104


@pytest.mark.parametrize("method", METHODS)
def test_a_change_of_spread_is_beyond_what_the_weights_explain(method):
    x, w = uneven(400)
    assert not len(cpt.detect(x, method, weights=w, change_in="var").changepoints)
    x[200:] = 10 + 3 * (x[200:] - 10)
    fit = cpt.detect(x, method, weights=w, change_in="var")
    assert fit.changepoints.tolist() == pytest.approx([200], abs=5)
    assert fit.segments["sd"][1] / fit.segments["sd"][0] == pytest.approx(3, rel=0.2)
    assert cpt.stability(fit, n_boot=5).tidy()["null_rate"].item() == 0


def test_intervals_and_effects_allow_for_the_weights():
    covered, sized, false = [], [], []
    for seed in range(40):
        x, w = uneven(step=1.0, seed=seed)
        fit = cpt.detect(x, "pelt", weights=w, n_changes=1)
        covered.append(cpt.confint(fit).eval("ci_lower <= 100 <= ci_upper").item())
        sized.append(cpt.effect(fit, at=100).tidy().eval("size_lower <= 1 <= size_upper").item())
        false.append(cpt.change_test(uneven(seed=seed)[0], weights=w).pvalue < 0.05)
    assert min(sum(covered), sum(sized)) >= 36
    assert sum(false) <= 5


@pytest.mark.parametrize("method", ["auto", "pelt"])
def test_a_saved_fit_and_its_studies_keep_the_exposure(method, tmp_path):
    frame = conversions("overdispersed", 0, changed=True)
    frame.iloc[7] = 0
    fit = cpt.detect(frame, method, exposure="visits")
    fit.save(tmp_path / "fit.json")
    loaded = cpt.load(tmp_path / "fit.json")
    for table in (lambda each: each.augment(), cpt.confint, lambda each: cpt.effect(each).tidy()):
        pd.testing.assert_frame_equal(table(loaded), table(fit), check_freq=False)
    assert cpt.detect(loaded, method).changepoints.tolist() == fit.changepoints.tolist()
    stable = cpt.stability(loaded, n_boot=10, margin=15).tidy()
    assert (stable["stability"].item() >= 0.8, stable["null_rate"].item()) == (True, 0)
    assert cpt.effect(fit).tidy().eval("percent_lower < 20 < percent_upper").item()


def test_many_series_name_their_column_of_exposure():
    frames = {name: conversions("overdispersed", 0, name == "b") for name in "ab"}
    long = pd.concat(frames, names=["shop", "day"]).reset_index()
    table = cpt.batch(long, "pelt", by="shop", value="orders", exposure="visits").tidy()
    assert table["series"].tolist() == ["b"]
    assert table.equals(cpt.batch(frames, "pelt", exposure="visits").tidy())
    with pytest.raises(ValueError, match="names a column"):
        cpt.batch(frames["a"], exposure=frames["a"]["visits"])


def test_a_users_function_keeps_an_option_named_weights():
    def own(x, weights):
        return [weights]

    assert cpt.detect(np.arange(9.0), own, weights=4).changepoints.tolist() == [4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 1, -2, 1, 1, 1]}, "not negative, but is -2 at position 2"),
        ({"weights": [1, np.inf, 1, 1, 1, 1]}, "finite"),
        ({"weights": [1, 1]}, "each of the 6 rows"),
        ({"weights": [0] * 6}, "zero or missing in every row"),
        ({"weights": ["a"] * 6}, "weights must be numeric"),
        ({"weights": [1e-20, 1, 1, 1, 1, 1]}, "within a factor"),
        ({"weights": "w"}, "name a column"),
        ({"weights": [1] * 6, "exposure": [9] * 6}, "not both"),
        ({"weights": [1] * 6, "family": "poisson"}, "give exposure"),
        ({"weights": [1] * 6, "method": "wbs"}, "wbs has no option 'weights'"),
        ({"weights": [1] * 6, "cost": np.var}, "weights does not apply"),
        ({"exposure": [9, 0, 9, 9, 9, 9]}, "position 1 has an exposure of 0"),
        ({"exposure": [4] * 6, "family": "bernoulli"}, "position 4, 5, exceeds its exposure of 4 trials"),
        ({"exposure": [9] * 6, "sigma": 1}, "sigma does not apply"),
    ],
)
def test_bad_weights_are_errors_that_name_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cpt.detect([1, 2, 1, 3, 5, 2], **{"method": "pelt"} | options)
