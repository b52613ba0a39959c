"""What the default calls a change, a habit or a season, and how it says so."""

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.auto_cases import autoregression
from tests.support import noise

T = np.arange(900)


def changes(x, **options):
    table = cpt.detect(x, **options).tidy()
    return table["cp"].tolist(), table["kind"].tolist()


def wave(period):
    return np.sin(2 * np.pi * T / period)


@pytest.mark.parametrize(
    ("x", "kind", "margin"),
    [
        (np.where(T < 400, 5, 1.5) * wave(30) + 0.5 * noise(900), "season", 8),
        (np.where(T < 400, wave(20), wave(14)) + 0.3 * noise(900), "shape", 15),
        (
            np.where(T < 400, noise(900), autoregression(0.85)(np.random.default_rng(1), 900)),
            "autocorrelation",
            30,
        ),
        (np.where(T < 400, 10 + 3 * noise(900), 5 + 0.3 * noise(900)), "meanvar", 1),
        (np.abs(T - 399) + 0.01 * noise(900), "slope", 0),
        (np.where(T < 400, 0.1 * T, 10) + noise(900), "trend", 0),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_each_kind_of_change_is_found_and_named(x, kind, margin):
    assert changes(x) == ([pytest.approx(400, abs=margin)], [kind])


@pytest.mark.parametrize("n", [60, 1500, 15_000])
def test_a_lone_deep_dip_of_three_is_two_changes(n):
    x = noise(n)
    x[30:33] -= 12
    assert changes(x)[0] == [30, 33]


def test_bursts_that_are_a_habit_are_episodes():
    x, starts = (
        noise(3000) + 5 * (np.arange(3000) >= 1700),
        np.arange(40, 2900, 90) + 7 * np.arange(32) ** 2 % 41,
    )
    for i, start in enumerate(starts):
        x[start : start + 2 + i % 5] += 30 + i
    fit = cpt.detect(x)
    assert fit.changepoints.tolist() == [1700]
    assert set(starts) <= set(fit.episodes["start"])
    assert (fit.settings["sigma"], fit.settings["autocorrelation"]) == (pytest.approx(1, abs=0.05), 0)


def test_a_far_last_point_is_no_change_but_is_mentioned():
    fit = cpt.detect(np.append(noise(99), 30))
    assert len(fit.changepoints) == 0
    assert "The last point is far off" in fit.details["explanation"]
    assert "last point" not in cpt.detect(noise(100)).details["explanation"]


def test_a_second_mode_is_noise_and_not_outliers():
    fit = cpt.detect(noise(300) + 20 * (np.random.default_rng(1).random(300) < 0.3))
    assert fit.details["explanation"] == "The signal is flat. The noise is independent."


@pytest.mark.parametrize(
    ("pattern", "period"),
    [
        (T % 30, 30),
        (5 * (T % 12 < 6), 12),
        (np.array([0, 5, 9])[T % 45 // 15], 45),
        (np.abs(T % 100 - 50), 100),
        (20 * (T % 50 == 0), 50),
        (20 * (T % 50 < 4), 50),
    ],
    ids=["saw", "brief levels", "three levels", "zigzag", "pulses", "duty cycle"],
)
def test_a_pattern_of_any_form_is_one_season(pattern, period):
    fit = cpt.detect(pattern + noise(900))
    assert (len(fit.changepoints), fit.details["periods"]) == (0, (period,))


def test_two_levels_in_long_turns_are_a_season_only_with_dates():
    x = 8 * (T % 28 < 14) + noise(900)
    assert changes(x)[0] == list(range(14, 900, 14))
    fit = cpt.detect(x, index=pd.date_range("2021", periods=900))
    assert (len(fit.changepoints), fit.details["periods"]) == (0, (28,))


def test_one_step_does_not_hide_a_strong_season():
    fit = cpt.detect(10 * wave(7) + 0.05 * T + 20 * (T >= 400) + 0.3 * noise(900))
    assert (fit.changepoints.tolist(), fit.details["periods"]) == ([400], (7,))


def test_office_hours_follow_the_clock_on_the_wall():
    hours = pd.date_range("2021-03-01", periods=900, freq="h", tz="Europe/Berlin")
    busy = (hours.hour >= 8) & (hours.hour < 18) & (hours.day_of_week < 5)
    fit = cpt.detect(pd.Series(50 * busy + 3 * noise(900), hours))
    assert (len(fit.changepoints), fit.details["periods"]) == (0, (24, 168))
    assert "a daily season and a weekly season" in fit.details["explanation"]


def test_a_step_in_two_years_has_no_echo_in_the_other():
    x = (3 * wave(365.25) + 5 * (T >= 500) + noise(900))[:730]
    table = cpt.detect(x, index=pd.date_range("2021", periods=730)).tidy()
    assert table["cp"].tolist() == [500]
    assert table["size"].item() == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("signal", [0.2 * T + noise(900), noise(900).cumsum()], ids=["trend", "walk"])
def test_what_happens_unseen_in_a_gap_is_no_jump(signal):
    assert changes(np.where((T > 300) & (T < 500), np.nan, signal))[0] == []


@pytest.mark.parametrize("n", range(4, 10))
def test_a_plain_step_in_a_few_points_is_on_flat_levels(n):
    fit = cpt.detect(noise(n) + 30 * (np.arange(n) >= n // 2))
    assert (fit.changepoints.tolist(), fit.change_in) == ([n // 2], "mean")


def test_the_column_that_moved_is_named():
    x = noise((900, 30)) + noise((900, 1), 1)
    x[400:, 7] += 8
    assert cpt.detect(x).tidy()[["cp", "columns"]].to_numpy().tolist() == [[400, ("x7",)]]


def test_a_change_that_is_faint_in_every_column_adds_up():
    assert changes(noise((900, 100)) + 0.25 * (T >= 400)[:, None])[0] == pytest.approx([400], abs=5)
