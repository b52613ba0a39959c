"""What the default finds. `python -m benchmarks.auto` runs the simulations at full size."""

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks import auto as benchmark
from benchmarks.auto_cases import BACKGROUNDS, WEEK, autoregression
from tests.support import noise, shared, steps, two_steps

T = np.arange(300)


def found(x, **options):
    return cpt.detect(x, **options).changepoints.tolist()


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_a_series_without_changes_seldom_raises_an_alarm(name):
    assert benchmark.alarm_rate(name, 100, range(100)) <= 0.05
    assert benchmark.alarm_rate(name, 500, range(40)) <= 0.05
    assert benchmark.alarm_rate(name, 5000, range(2)) == 0


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_three_steps_are_found_in_any_background(name):
    assert benchmark.steps_f1(name, range(60)) >= 0.95


def test_little_is_lost_on_clean_series():
    table = benchmark.clean(range(80))
    assert table.loc["the classic six", "auto"] >= 0.9
    assert (table["auto"] >= table[["pelt", "wbs"]].max(axis=1) - 0.05).all(), table
    assert table.loc["30 bends", "auto"] > 0.9


def test_it_agrees_with_the_people_who_labelled_real_series():
    shared("real")
    scores = benchmark.real((), cpt.detect)
    assert (scores >= [0.68, 0.84, 0.68, 0.78, 0.82]).all(), scores


def test_it_is_right_on_ordinary_series():
    shared("ordinary.py")
    table = benchmark.ordinary(range(160), cpt.detect)
    assert table.loc["all", "passes"] >= 39, table


def test_an_outlier_is_set_aside_and_reported_at_its_original_position():
    x = two_steps()
    x[[10, 50]] = np.nan, 30
    fit = cpt.detect(x)
    assert fit.changepoints.tolist() == [101, 203]
    assert fit.details["outliers"].tolist() == [50]
    assert fit.tidy()["size"].tolist() == pytest.approx([5, -5], abs=0.4)
    assert "1 outlier" in repr(fit)


def test_a_bend_on_dates_is_one_change_of_slope():
    fit = cpt.detect(
        np.abs(T[:80] - 40) + 0.1 * noise(80), index=pd.date_range("2020", periods=80, freq="2D")
    )
    assert (fit.change_in, fit.changepoints.tolist()) == ("slope", [41])
    assert fit.tidy()[["kind", "size"]].iloc[0].tolist() == ["slope", pytest.approx(1, abs=0.01)]


def test_a_trend_uses_the_real_times():
    times = np.random.default_rng(0).exponential(size=300).cumsum() + 200 * (T >= 150)
    assert found(times + noise(300), index=times) == []


def test_each_change_has_its_own_kind_and_size():
    fit = cpt.detect(np.repeat([0, 5, 5, 60], 150) + noise(600) * np.repeat([1, 1, 8, 1], 150))
    table = fit.tidy()
    assert fit.change_in == "meanvar"
    assert table["cp"].tolist() == pytest.approx([150, 300, 450], abs=2)
    assert table["kind"].tolist() == ["mean", "var", "meanvar"]
    assert table["size"].tolist() == pytest.approx([5, 7, 55], abs=1.5)


@pytest.mark.parametrize("strength", [1, 1000])
def test_a_season_is_part_of_the_signal_and_not_of_a_changes_size(strength):
    season = strength * WEEK[T % 7]
    x = season + 5 * strength * (T >= 101) + noise(300)
    x[[20, 21, 140]] = np.nan
    fit = cpt.detect(x)
    assert (fit.changepoints.tolist(), fit.settings["period"]) == ([101], 7)
    assert fit.tidy()["size"].item() == pytest.approx(5 * strength, abs=0.4)
    assert np.nanmax(np.abs(fit.details["season"] - season)) < 0.6
    assert np.nanstd(x - fit.fitted) == pytest.approx(1, abs=0.15)


def test_a_week_and_a_year_are_both_found():
    t = np.arange(1500)
    fit = cpt.detect(WEEK[t % 7] + 3 * np.sin(2 * np.pi * t / 365.25) + noise(1500))
    assert len(fit.changepoints) == 0
    assert sorted(fit.details["periods"]) == pytest.approx([7, 365.25], rel=0.01)


@pytest.mark.parametrize(("frequency", "period"), [("MS", 12), ("B", 7)])
def test_a_period_is_counted_in_steps_of_the_calendar(frequency, period):
    dates = pd.date_range("1990", periods=300, freq=frequency)
    phase = dates.month if frequency == "MS" else dates.day_of_week
    fit = cpt.detect(3 * np.sin(2 * np.pi * phase.to_numpy() / period) + noise(300), index=dates)
    assert (len(fit.changepoints), fit.settings["period"]) == (0, period)


def test_the_noise_is_described():
    settings = cpt.detect(3 * autoregression(0.6)(np.random.default_rng(0), 3000)).settings
    assert (settings["sigma"], settings["autocorrelation"]) == pytest.approx((3, 0.6), rel=0.08)
    fit = cpt.detect(2 * noise(30_000).cumsum() + 30 * (np.arange(30_000) >= 9000))
    assert fit.changepoints.tolist() == [9000]
    assert (fit.settings["sigma"], fit.settings["autocorrelation"]) == (pytest.approx(2, rel=0.05), 1.0)


def test_smooth_growth_is_no_change():
    fit = cpt.detect(np.exp(T / 80) + noise(300))
    assert (len(fit.changepoints), fit.details["model"]) == (0, "smooth curve")


def test_a_drifting_level_is_not_cut_into_a_staircase():
    counts = [len(found(noise(500, seed) + 0.5 * noise(500, seed + 50).cumsum())) for seed in range(10)]
    assert np.median(counts) <= 3


@pytest.mark.parametrize(
    ("x", "changepoints"),
    [
        ([0] * 5 + [9] * 5, [5]),
        ([0] * 20 + [1, 1] + [0] * 20, [20, 22]),
        ([0] * 50 + [30] + [0] * 50, []),
        (0.1 * T, []),
        (np.maximum(T[:60] - 30, 0), [31]),
        (T[:90] % 30, [30, 60]),
        (np.sin(T / 5), []),
        (WEEK[T % 7] + 5 * (T >= 100), [100]),
    ],
)
def test_a_noiseless_signal_has_exactly_its_changes(x, changepoints):
    assert found(x) == changepoints


def test_a_huge_step_does_not_drown_a_small_one():
    assert found(np.repeat([0, 1e8, 1e8 + 5], 100) + noise(300)) == [100, 200]


def test_a_faint_step_in_a_long_series_is_found():
    assert found(steps(200_000, 1, jump=0.05)) == pytest.approx([100_000], abs=10_000)


def test_evenly_spaced_steps_in_a_long_series_are_no_season():
    fit = cpt.detect(steps(100_000, 999))
    assert fit.settings["period"] is None
    assert len(fit.changepoints) == pytest.approx(999, abs=20)


def test_a_change_in_a_few_of_many_columns_is_found():
    x = noise((300, 50))
    x[:, :3] += np.repeat([0, 3, 0], [101, 102, 97])[:, None]
    assert found(x) == [101, 203]


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: noise((300, 40), seed),
        lambda seed: noise((300, 10), seed) + 2 * noise((300, 1), seed + 50),
        lambda seed: noise((300, 10), seed).cumsum(axis=0),
    ],
    ids=["independent", "correlated", "random walks"],
)
def test_many_columns_raise_no_more_alarms_than_one(draw):
    assert sum(bool(found(draw(seed))) for seed in range(20)) <= 1


def test_a_clear_step_in_a_short_series_is_no_slope():
    assert sum(len(found(noise(40, seed) + 2 * (T[:40] >= 20))) == 1 for seed in range(100)) >= 80


def test_a_jump_counts_though_the_walk_wanders_back():
    x = 0.5 * noise(600).cumsum() + 12 * (np.arange(600) >= 300)
    x[300:] -= (x[300:].mean() - x[:300].mean()) * np.linspace(0, 2, 300)
    assert 300 in found(x)


def test_two_cycles_of_a_wave_are_no_steps():
    assert benchmark.alarm_rate("smooth season of 50", 100, range(400)) <= 0.05


def test_a_brief_piece_that_straddles_a_step_is_no_segment():
    x = noise((300, 4), seed=1)[:, 2] + 5 * ((T >= 101) & (T < 203))
    x[np.random.default_rng(0).random((300, 4))[:, 2] < 0.1] = np.nan
    assert found(x) == [101, 203]
