import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks import effects
from cptkit.inference.effects.sizes import Sizes
from tests.support import noise, shared

NILE = cpt.load_example("nile")
DAYS = pd.date_range("2024-01-01", periods=280)
LATE = np.arange(280) >= 200
COLUMNS = "cp first_after size size_lower size_upper percent percent_lower percent_upper pvalue kind"


def only(result):
    (row,) = result.tidy().to_dict("records")
    return row


def covers(row, truth, of="size"):
    return row[f"{of}_lower"] < truth < row[f"{of}_upper"]


@pytest.mark.parametrize("kind", ["gaussian", "t(3)", "AR(0.6)", "seasonal", "counts"])
def test_intervals_at_a_given_place_cover(kind):
    assert 0.9 <= effects.planned_coverage(kind, 50, 128) <= 0.993


@pytest.mark.parametrize(
    "relation", ["follows the control", "both follow a drift", "only the shift is shared"]
)
def test_a_shift_that_a_control_shares_is_no_effect(relation):
    assert effects.shared_shifts(relation, 250, 30) <= 0.14


def test_an_effect_on_top_of_a_shared_shift_is_measured_against_the_control():
    control = 50 + 3 * noise(280, 1) + 20 * LATE
    result = cpt.effect(2 * control + noise(280) + 7 * LATE, 200, covariates=control)
    assert covers(only(result), 7)
    assert covers(only(result), 5, "percent")
    assert result.counterfactual["expected"].to_numpy() == pytest.approx(2 * control[200:], abs=0.8)


def test_a_covariate_that_is_the_step_itself_leaves_the_size_unknown():
    row = only(cpt.effect(noise(280) + 3 * LATE, 200, covariates=1.0 * LATE))
    assert (row["size_lower"], row["size_upper"], row["pvalue"]) == (-np.inf, np.inf, 1)


@pytest.mark.parametrize(
    ("method", "kind", "count"), [("auto", "gaussian", 50), ("pelt", "AR(0.6)", 10), ("wbs", "t(3)", 20)]
)
def test_the_false_changes_of_a_low_penalty_are_seldom_significant(method, kind, count):
    pvalues = effects.false_changes(kind, 250, count, method, 6)
    assert len(pvalues) > 50
    assert np.mean(pvalues < 0.05) <= 0.07


def test_a_change_that_is_seldom_found_is_covered_and_its_size_deflated():
    _, found, coverage, told, plain = effects.selected_coverage("gaussian", 250, 200, "pelt")
    assert 0.15 < found < 0.5
    assert coverage >= 0.9
    assert abs(told - 1) < plain - 1


def test_a_clear_change_has_its_fits_size_whichever_way_it_is_asked_for():
    fit = cpt.detect(NILE, "pelt")
    rows = [only(cpt.effect(fit, at)) for at in (None, 28, 1899, [1898.5])]
    for row in rows:
        assert " ".join(row) == COLUMNS
        assert (row["cp"], row["first_after"]) == (28, 1899)
        assert (row["size"], row["percent"]) == pytest.approx(tuple(fit.tidy().loc[0, ["size", "percent"]]))
    assert rows[1]["pvalue"] < rows[0]["pvalue"] < 0.01
    rescaled = only(cpt.effect(cpt.detect(1e-8 * NILE - 3, "pelt")))
    assert (1e8 * rescaled["size_upper"], rescaled["pvalue"]) == pytest.approx(
        (rows[0]["size_upper"], rows[0]["pvalue"]), rel=1e-3
    )
    assert np.isnan(rescaled["percent"])


def test_a_season_a_slope_an_outlier_and_another_change_are_all_allowed_for():
    expected = 100 + 0.1 * np.arange(280) + 15 * (DAYS.day_of_week >= 5) - 30 * (np.arange(280) >= 70)
    x = pd.Series(expected + noise(280) + 3 * LATE + 500 * (np.arange(280) == 150), DAYS)
    result = cpt.effect(x, "2024-07-19")
    row, table = only(result), result.counterfactual
    assert covers(row, 3)
    assert row["size_upper"] - row["size_lower"] < 1.6
    assert table["index"].tolist() == DAYS[200:].tolist()
    assert table["expected"].to_numpy() == pytest.approx(expected[200:], abs=1)
    assert covers(table.iloc[-1], 3 * 80, "cumulative")


def test_the_band_and_the_cumulative_gap_cover_where_nothing_happened():
    tables = [cpt.effect(noise(100, seed), 60, method="amoc").counterfactual for seed in range(100)]
    rows, last = pd.concat(tables), pd.DataFrame([table.iloc[-1] for table in tables])
    assert rows["value"].between(rows["lower"], rows["upper"]).mean() == pytest.approx(0.955, abs=0.02)
    assert 0.9 <= np.mean((last["cumulative_lower"] < 0) & (last["cumulative_upper"] > 0)) < 1


def test_other_kinds_of_change_have_sizes_in_their_own_terms():
    spread = only(cpt.effect(cpt.detect(noise(280) * (1 + 2 * LATE), "pelt", change_in="var")))
    bend = only(cpt.effect(cpt.detect(noise(280) + 0.2 * np.cumsum(LATE), "cpop")))
    counts = np.random.default_rng(0).poisson(3 + 3 * LATE)
    rate = only(cpt.effect(cpt.detect(counts, "pelt", family="poisson")))
    assert (covers(spread, 2), covers(bend, 0.2), covers(rate, 100, "percent")) == (True, True, True)
    assert max(spread["pvalue"], bend["pvalue"], rate["pvalue"]) < 1e-4


def test_noiseless_and_constant_series_have_exact_answers():
    row = only(cpt.effect(10.0 + 5 * LATE))
    assert (row["size_lower"], row["size_upper"], row["percent"]) == pytest.approx((5, 5, 50))
    assert only(cpt.effect(np.ones(30), 10))["pvalue"] == 1
    nothing, something = cpt.effect(np.ones(30)), cpt.effect(NILE)
    assert " ".join(nothing.tidy()) == COLUMNS
    assert list(nothing.counterfactual) == list(something.counterfactual)
    assert "no effect" in repr(nothing)


def test_places_in_gaps_zones_and_months():
    x = 10 + noise(280) + 4 * LATE
    assert only(cpt.effect(np.where(abs(np.arange(280) - 200) < 3, np.nan, x), 200))["cp"] == 203
    hours = pd.date_range("2024-06-01", periods=280, freq="h", tz="Europe/Berlin")
    for at in ("2024-06-09 08:00", "2024-06-09 06:00Z", "2024-06-09 07:30"):
        assert only(cpt.effect(pd.Series(x, hours), at, method="pelt"))["cp"] == 200
    months = pd.Series(x, pd.period_range("2000-01", periods=280, freq="M"))
    assert cpt.effect(months, ["2016-09-20", "2004-03"], method="pelt").tidy()["cp"].tolist() == [50, 200]


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (0, "no observation before"),
        (280, "outside the series"),
        ("2025-01-01", "outside the series"),
        ("soon", "not a date"),
        ([], "1 to 1,000 places"),
        ([100, "2024-04-10"], "no observation between"),
    ],
)
def test_a_place_that_cannot_be_tested_is_refused(at, message):
    with pytest.raises(ValueError, match=message):
        cpt.effect(pd.Series(noise(280), DAYS), at, method="pelt")


def test_a_refit_that_fails_is_told():
    def once(x):
        if x[-1] != NILE.iloc[-1]:
            raise RuntimeError("only the Nile")
        return [28]

    with pytest.warns(RuntimeWarning, match="only the Nile"):
        assert only(cpt.effect(NILE, method=once))["pvalue"] < 0.05


def test_it_pickles_and_draws_its_counterfactual_with_events(tmp_path):
    result = pickle.loads(pickle.dumps(cpt.effect(NILE.rename("$a_{$"), 1899)))
    plot = result.plot(events={"dam $_{$": 1899})
    frames = [layer._data for layer in plot.layers if isinstance(layer._data, pd.DataFrame)]
    expected, gap = (frame["value"] for frame in frames[1:5:2])
    assert (expected.iloc[-1], gap.iloc[-1]) == pytest.approx((1097.75, -17840))
    plot.save(tmp_path / "effect.png", dpi=40, verbose=False)


def test_the_lockdown_of_march_2020():
    row = only(cpt.effect(cpt.read(shared("real/calendar/pedestrians.csv")), "2020-03-17"))
    assert -85 < row["percent"] < -45
    assert row["pvalue"] < 1e-3


def test_every_lockdown_and_reopening_stands_with_an_interval_that_agrees():
    fit = cpt.detect(cpt.read(shared("real/calendar/pedestrians.csv")))
    table = cpt.effect(fit, n_jobs=1).tidy().assign(own=fit.tidy()["size"]).query("kind != 'slope'")
    table = table.set_index(table["first_after"].dt.strftime("%Y-%m"))
    assert (table.loc[["2020-03", "2020-07", "2020-10", "2021-05", "2021-06"], "pvalue"] < 0.05).all()
    assert table.loc["2021-05", "size"] == pytest.approx(table.loc["2021-05", "own"], rel=0.1)
    assert table.loc["2020-07", "percent_upper"] < -20
    assert table.loc["2020-03", "percent_lower"] == -100


def test_an_excursion_near_the_end_of_a_line_has_both_edges_and_its_whole_size():
    t = np.arange(300)
    x = 0.02 * t + noise(300) - 4 * ((t >= 284) & (t < 292))
    evidence = cpt.detect(x, lambda values: [284, 292], change_in="mean").evidence
    lines = replace(evidence.fitted, model=replace(evidence.fitted.model, shape="lines"))
    sizes = Sizes.found(replace(evidence, fitted=lines, significant=np.array([0])), None)
    assert sizes.windows.tolist() == [[0, 284, 292], [284, 292, 300]]
    assert sizes.column("size")[0] == pytest.approx(-4, abs=1)
    assert sizes.scores.min() > 5


def test_a_noisy_control_serves_in_a_short_series():
    assert effects.shared_shifts("both follow a drift", 50, 150) <= 0.07


def test_a_curved_trend_is_seldom_an_effect_and_a_bend_is():
    assert effects.on_a_trend("growth", 250, 30) <= 0.2
    assert effects.on_a_trend("a bend", 250, 15) >= 0.9


def test_the_expected_values_follow_a_curve():
    curve = 100 + (np.arange(280) / 40) ** 2
    result = cpt.effect(curve + 0.5 * noise(280) + 2 * LATE, 200)
    assert covers(only(result), 2)
    assert result.counterfactual["expected"].to_numpy() == pytest.approx(curve[200:], abs=0.7)
