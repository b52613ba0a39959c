import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from tests.support import noise, steps, two_steps

pytest.importorskip("Rbeast")

WAVE = np.sin(np.arange(300) * np.pi / 6)


@pytest.mark.parametrize("period", [12, "auto"])
def test_a_season_is_separated_from_the_trend(period):
    months = pd.date_range("2000", periods=300, freq="MS")
    fit = cpt.detect(two_steps() + 4 * WAVE, "beast", period=period, index=months)
    assert fit.changepoints.tolist() == [101, 203]
    assert fit.details["season"] == pytest.approx(4 * WAVE, abs=0.7)
    assert fit.fitted == pytest.approx(fit.details["trend"] + fit.details["season"])


def test_a_change_in_the_season_is_named_as_such():
    table = cpt.detect(np.repeat([2, 6], 150) * WAVE + noise(300), "beast", period=12).tidy()
    assert table["component"].tolist() == ["season"]
    assert table["cp"].item() == pytest.approx(150, abs=3)


def test_a_straight_line_in_uneven_times_has_no_change():
    times = np.random.default_rng(0).exponential(size=200).cumsum()
    assert len(cpt.detect(times + noise(200), "beast", index=times).changepoints) == 0


def test_there_is_no_cap_unless_one_is_asked_for():
    x = steps(600, 29, jump=6.0)
    assert len(cpt.detect(x, "beast", period="none", chains=1).changepoints) == 29
    assert len(cpt.detect(x, "beast", period="none", chains=1, max_changes=3).changepoints) <= 3


@pytest.mark.parametrize(
    ("n", "place", "deviation"), [(60, 30, 0), (100, 5, 0), (100, 99, 0), (100, 50, 0.2)]
)
def test_a_lone_spike_is_no_change(n, place, deviation):
    x = 2 + deviation * noise(n) + 5 * (np.arange(n) == place)
    assert cpt.detect(x, "beast").changepoints.tolist() == []
    assert cpt.detect(x + 3 * (np.arange(n) >= 20), "beast").changepoints.tolist() == [20]


@pytest.mark.parametrize(("start", "size"), [(30, 10), (30, 3), (90, 10)])
def test_a_piece_may_be_as_short_as_min_size_and_no_shorter(start, size):
    x = 0.05 * noise(100)
    x[start : start + size] += 5
    assert {*cpt.detect(x, "beast", min_size=size).changepoints, 100} == {start, start + size, 100}
    assert cpt.detect(x, "beast", min_size=size + 1).segments["n"].min() > size


def test_the_period_of_held_readings_is_in_the_steps_of_the_series():
    fit = cpt.detect(np.repeat(two_steps() + 4 * WAVE, 3), "beast", period=36)
    assert (fit.changepoints.tolist(), fit.settings["period"]) == ([303, 609], 36)


def test_noise_rarely_raises_an_alarm():
    assert (
        sum(len(cpt.detect(noise(200, seed), "beast", chains=1).changepoints) > 0 for seed in range(20)) <= 2
    )


def test_the_seed_alone_decides_the_answer_and_nothing_is_printed(capfd):
    x, clutter, answers = steps(200, 1), [], []
    for seed in (0, 0, 0, 1):
        clutter.append(np.ones(1001 + 333 * len(clutter)))
        answers.append(cpt.detect(x, "beast", seed=seed, chains=1).details["posterior"].tolist())
    assert answers[0] == answers[1] == answers[2] != answers[3]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("period", ["none", 3, 10])
@pytest.mark.parametrize(
    "x", [np.arange(20.0), np.arange(20) % 2, np.eye(20)[9], np.r_[1:5, [np.nan] * 90, 1:5]]
)
def test_degenerate_series_have_an_answer(x, period):
    fit = cpt.detect(x, "beast", period=period, mcmc=800, chains=1)
    assert np.isfinite(fit.fitted[~np.isnan(x)]).all()


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [(50_001, {}, "too long"), (20, {"period": 12}, "two cycles"), (20, {"period": "yearly"}, "auto, none")],
)
def test_what_cannot_be_fitted_is_refused(n, options, message):
    with pytest.raises(ValueError, match=message):
        cpt.detect(noise(n), "beast", **options)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_the_package_prints_nothing(capfd):
    cpt.detect(cpt.load_example("nile"), "beast")
    assert capfd.readouterr() == ("", "")
