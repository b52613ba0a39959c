"""A fit's model describes its series, whatever the method assumed, and is saved with it."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.models.arma import Arma
from cptkit.models.model import Model
from cptkit.models.noise import autocorrelation
from tests.slow_arma import arma_noise
from tests.support import noise, shared, two_steps

N = 3000
TIMES = np.arange(N, dtype=float)
STEP = 40.0 * (TIMES >= 1200)
WEEK = np.resize([0.0, 1, 1, 2, 6, -4, -6], N)


def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize(
    ("change_in", "added"),
    [
        ("mean", lambda t, after: [after]),
        ("var", lambda t, after: []),
        ("slope", lambda t, after: [t, after * (t - t[19])]),
        ("trend", lambda t, after: [t, after, after * t]),
    ],
)
def test_its_signal_is_the_least_squares_fit(change_in, added):
    y, times = noise((50, 2)), np.sort(noise(50, seed=1))
    design = np.column_stack([np.ones(50), *added(times, np.arange(50) >= 20)])
    expected, model = design @ np.linalg.lstsq(design, y)[0], Model.assumed(change_in)
    assert model.fit(y, times, np.array([20])) == pytest.approx(expected)
    assert model.fit(y[:, 0], times, np.array([20])) == pytest.approx(expected[:, 0])


@pytest.mark.parametrize("method", ["auto", "pelt"])
@pytest.mark.parametrize("memory", [Arma(), Arma(0.7), Arma(0.95, 0, 0.7), Arma(1.2, -0.5)], ids=str)
def test_it_whitens_the_true_noise_and_draws_its_like(method, memory):
    errors = 2 * arma_noise(memory, N)
    model = cpt.detect(STEP + errors, method).model
    assert (model.shape, model.periods, model.chosen) == ("levels", (), method == "auto")
    assert model.noise.scales == pytest.approx([2], rel=0.05)
    assert model.noise.tails == math.inf
    shocks = memory.whiten(errors[None])[0] / 2
    assert np.std(model.whiten(errors) - shocks) < 0.12
    drawn = model.simulate(STEP, rng()) - STEP
    assert drawn.std() == pytest.approx(errors.std(), rel=0.15)
    assert autocorrelation(drawn[:, None], 0) == pytest.approx(memory.autocorrelation, abs=0.1)


@pytest.mark.parametrize("method", ["auto", "pelt"])
def test_it_holds_the_season_and_simulates_it(method):
    model = cpt.detect(
        pd.Series(STEP + WEEK + noise(N), pd.date_range("2015-01-01", periods=N)), method
    ).model
    assert model.periods == (7,)
    assert model.season[:, 0] == pytest.approx(WEEK, abs=0.2)
    assert np.std(model.simulate(STEP, rng()) - STEP - WEEK) == pytest.approx(1, abs=0.06)


def test_its_noise_has_the_size_of_heavy_tails_but_not_of_a_wild_outlier():
    errors = rng().standard_t(5, N)
    heavy = cpt.detect(STEP + errors, "robust").model.noise
    assert heavy.scales == pytest.approx([errors.std()], rel=0.03)
    assert 4 < heavy.tails < 8
    spiked = cpt.detect(STEP + noise(N) - 1e6 * (TIMES == 50), "robust").model.noise
    assert spiked.scales == pytest.approx([1], abs=0.12)


def test_each_column_keeps_its_units_and_a_constant_one_has_no_noise():
    x = np.column_stack((1e-6 * (STEP + noise(N)), np.full(N, 7.0), 1e6 * noise(N, seed=1)))
    fit = cpt.detect(x, "pelt")
    assert fit.model.noise.scales == pytest.approx([1e-6, 0, 1e6], rel=0.05)
    assert np.cov(fit.model.whiten(x - fit.fitted).T) == pytest.approx(np.eye(2), abs=0.05)
    drawn = fit.model.simulate(fit.fitted, rng())
    assert (drawn - fit.fitted).std(axis=0) == pytest.approx([1e-6, 0, 1e6], rel=0.05)


@pytest.mark.parametrize(
    ("family", "variance"), [("poisson", 0.3), ("exponential", 0.09), ("bernoulli", 0.21)]
)
def test_a_family_is_drawn_about_its_mean(family, variance):
    model = cpt.detect(np.resize([1.0, 1.0, family == "exponential"], 30), "pelt", family=family).model
    drawn = model.simulate(np.full(50_000, 0.3), rng())
    assert (drawn.mean(), drawn.var()) == pytest.approx((0.3, variance), rel=0.04)


def test_what_it_cannot_do_is_named():
    spread = cpt.detect(noise(200) * np.repeat([1, 5], 100), "pelt", change_in="var").model
    with pytest.raises(ValueError, match="no one noise to whiten"):
        spread.whiten(noise(200))
    with pytest.raises(ValueError, match="no one noise to draw"):
        spread.simulate(np.zeros(200), rng())
    with pytest.raises(ValueError, match="no gaps"):
        cpt.detect(two_steps(), "pelt").model.whiten(np.array([1.0, np.nan]))


@pytest.mark.parametrize("method", ["auto", "pelt"])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_it_comes_back_from_a_file_and_a_pickle(method, n_columns, tmp_path):
    x = np.column_stack((STEP + WEEK + arma_noise(Arma(0.95, 0, 0.7), N), np.zeros(N)))[:, :n_columns]
    fit = cpt.detect(x, method, index=pd.date_range("2015-01-01", periods=N))
    fit.save(tmp_path / "fit.json")
    assert fit.model.noise.memory[0].ma > 0
    for other in (cpt.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_equal(vars(other.model), vars(fit.model))
        pd.testing.assert_frame_equal(cpt.confint(other), cpt.confint(fit))


@pytest.mark.parametrize(
    "damage",
    [{"shape": "blob"}, {"memory": [[1.5, 0, 0]]}, {"memory": [[0.5]]}, {"memory": []}, {"scales": [-1.0]},
     {"scales": [1.0, 1.0], "memory": [[0, 0, 0]] * 2}, {"periods": ["week"]}, {"periods": None}],
    ids=str,
)  # fmt: skip
def test_a_damaged_model_is_refused(damage, tmp_path):
    document = json.loads(cpt.detect(two_steps()).to_json())
    document["model"] |= damage
    (tmp_path / "fit.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="corrupt"):
        cpt.load(tmp_path / "fit.json")


@pytest.mark.parametrize(
    ("name", "shape", "periods", "chosen"),
    [
        ("auto", "levels", (), True),
        ("auto_columns", "levels", (), True),
        ("auto_season", "lines", (7,), True),
        ("pelt", "levels", (), False),
        ("cpop", "broken line", (), False),
    ],
)
def test_a_file_of_version_1_gets_its_model(name, shape, periods, chosen):
    fit = cpt.load(shared(f"saved/1/fit_{name}.json"))
    assert (fit.model.shape, fit.model.periods, fit.model.chosen) == (shape, periods, chosen)
    residuals = (fit.values - fit.fitted).reshape(fit.n, -1)
    assert fit.model.noise.scales == pytest.approx(np.nanstd(residuals, axis=0), rel=0.1)


@pytest.mark.parametrize(("rho", "scale"), [(0.6, 1.6), (1.0, 2.0)])
def test_version_1_gave_the_deviation_of_the_noise_or_of_a_walks_steps(rho, scale, tmp_path):
    document = json.loads(shared("saved/1/fit_auto.json").read_text())
    document["settings"] |= {"sigma": 2.0, "autocorrelation": rho}
    (tmp_path / "fit.json").write_text(json.dumps(document))
    found = cpt.load(tmp_path / "fit.json").finding.model.noise
    assert (found.rho, found.scales.item()) == pytest.approx((rho, scale), abs=0.002)
