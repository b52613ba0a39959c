"""The default monitor, on streams that are not Gaussian noise. `benchmarks.monitor` measures it closely."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.monitor import STREAMS, delays, nab_score, resumes_alike, run_length
from cptkit.detectors.sequential.auto import kernel
from cptkit.detectors.sequential.auto.limits import N_CHARTS, tilted_charts
from cptkit.detectors.sequential.auto.regimes import ONE_MODE
from cptkit.models.arma import Arma
from tests.support import noise, shared


def step(n, at, size, end=None, seed=0):
    x = noise(n, seed)
    x[at:end] += size
    return x


def alarms(x, baseline=500, **options):
    """With positions in x."""
    table = cpt.monitor(baseline=baseline, **{"arl0": 1e6} | options).update(x)
    return table.assign(time=table["time"] + baseline, cp=table["cp"] + baseline)


@pytest.mark.parametrize("name", STREAMS)
def test_false_alarms_are_rare_and_shifts_are_caught(name):
    stream, rng = STREAMS[name], np.random.default_rng(0)
    assert run_length(stream, 2000, 2, rng) >= 0.5
    assert np.mean(delays(stream, 3, 10, rng, patience=100) <= (stream.within or 80)) >= 0.8


def test_real_metrics_raise_few_alarms_outside_their_incidents():
    outside, hit, windows = nab_score(shared("real/nab/labels.json").parent)
    assert outside <= 4
    assert 2 * hit >= windows


def test_without_clips_the_filter_gives_the_models_innovations():
    memory, x = Arma(0.5, 0.2, 0.4), noise(300)
    model = kernel.Filter(*memory[:3], 1e3, 1e3, 0.0, 0.0, 0.0)
    scores, state = np.empty((300, kernel.N_SCORES)), np.zeros(kernel.N_STATE)
    kernel.track(x, np.ones(300), np.ones(300), model, ONE_MODE, state, scores)
    np.testing.assert_allclose(1e3 * scores[50:, kernel.SHIFT], memory.whiten(x[None])[0, 50:], atol=1e-6)


def test_each_chart_is_the_largest_sum_of_log_likelihood_ratios_that_ends_now():
    scores = np.random.default_rng(0).uniform(-0.6, 1, (200, kernel.N_SCORES))
    charts, sums = tilted_charts(scores), np.zeros(N_CHARTS)
    charts[kernel.LIMIT] = np.inf
    assert kernel.watch(scores, charts, sums, np.zeros(N_CHARTS)) == 0
    for total, (source, tilt, allowance, carry, _) in zip(sums, charts.T, strict=True):
        if carry:
            ratios = tilt * scores[:, int(source)] - allowance
            assert total == pytest.approx(max(ratios[start:].sum() for start in range(201)))
            assert 0.8 < np.exp(ratios).mean() < 1.01  # a little is kept for scores not yet seen


def test_a_lone_spike_is_no_change_unless_asked_for():
    x = step(1000, 700, 50, 701)
    assert alarms(x).empty
    assert alarms(x, min_duration=1)[["time", "cp"]].to_numpy().tolist() == [[701, 700]]


def test_a_change_must_last_as_long_as_asked():
    x = step(1500, 700, 10, 715)
    x[730:] += 5
    assert alarms(x, min_duration=20)[["time", "cp"]].to_numpy().tolist() == [[750, 730]]


def test_a_change_that_comes_while_a_burst_is_judged_is_not_lost():
    x = step(3000, 700, 10, 715)
    x[800:] -= 5
    assert alarms(x, min_duration=500)["size"].tolist() == pytest.approx([-5], abs=2.5)


@pytest.mark.parametrize("least", [4, "4%"])
def test_small_changes_pass_until_they_add_up(least):
    x = 100 + step(2000, 700, 3)
    x[1400:] += 3
    found = alarms(x, min_change=least)
    assert found["cp"].tolist() == pytest.approx([1400], abs=1)
    assert found["size"].item() == pytest.approx(6, abs=1.5)


def test_one_side_alone_is_watched():
    x = step(2000, 700, -6, 1400)
    assert (alarms(x, side="up")["cp"].item(), alarms(x, side="down")["cp"].item()) == (1400, 700)


@pytest.mark.parametrize("factor", [0, 5])
def test_noise_that_stops_or_grows_raises_one_alarm_and_is_then_learned(factor):
    x = noise(3000)
    x[1000:] *= factor
    x[2000:] += 5 * factor + 0.1
    found = alarms(x)
    assert found["cp"].tolist() == pytest.approx([1000, 2000], abs=10)
    assert factor or found["kind"].tolist() == ["var", "mean"]


def test_many_plain_steps_do_not_become_a_habit():
    rng = np.random.default_rng(1)
    lengths = rng.integers(80, 400, 25)
    x = np.repeat(np.cumsum(rng.choice([-5, 5], 25)), lengths) + noise(lengths.sum())
    watch = cpt.monitor()
    watch.update(x)
    waits = cpt.delay(watch, lengths.cumsum()[:-1]).tidy()["delay"]
    assert (waits <= 12).all()


def test_it_keeps_the_season_after_an_alarm():
    x = STREAMS["on-off day of 24"].draw(np.random.default_rng(0), 1500)
    x[1100:] += 5
    x[1150:] += 5
    assert alarms(x, 1000)["cp"].tolist() == [1100, 1150]


def test_a_season_that_changes_is_learned_again():
    x = np.sin(np.arange(6000) * 2 * np.pi / 24) * np.repeat([10, 30], [4000, 2000]) + step(6000, 5800, 4)
    found = alarms(x)
    assert found["time"].between(4001, 4100).any()
    assert found["cp"].iloc[-1] == pytest.approx(5800, abs=2)


@pytest.mark.parametrize("dated", [False, True])
def test_it_finds_a_week_that_its_baseline_could_not_show(dated):
    times = pd.date_range("2024-01-01", periods=7 * 7 * 96, freq="15min")
    x = step(len(times), 4500, 5) + 20 * (times.hour.isin(range(8, 18)) & (times.day_of_week < 5))
    found = alarms(pd.Series(x, times) if dated else x, 50)
    assert found["cp"][found["time"] > 3 * 7 * 96].tolist() == [4500]


def test_rows_that_are_absent_do_not_shift_the_season():
    times = pd.date_range("2024-01-01", periods=3000, freq="h")
    x = pd.Series(step(3000, 2500, 5) + 20 * (times.hour < 9), times).drop(times[1500:1607])
    for options in ({}, {"period": "1D"}, {"period": 24}):
        assert alarms(x, **options)["cp_label"].tolist() == [times[2500]]
    assert resumes_alike(x, np.random.default_rng(0), 4, baseline=500)


def test_a_fast_stream_is_thinned_so_that_its_days_fit():
    times = pd.date_range("2024-01-01", periods=200_000, freq="2s")
    watch = cpt.monitor(period="1D")
    watch.update(pd.Series(noise(len(times)) + 10 * np.sin(np.arange(len(times)) * np.pi / 21_600), times))
    assert watch.model.periods == pytest.approx((43_200,))
    assert len(pickle.dumps(watch)) < 1_600_000


def test_a_mode_that_lingers_is_no_season():
    rng = np.random.default_rng(4)
    draws = (STREAMS["two lingering modes"].draw(rng, 1000) for _ in range(40))
    assert not any(cpt.monitor(baseline=x).model.periods for x in draws)


def test_held_readings_count_once():
    x = np.repeat(step(1000, 800, 5), 5)
    assert alarms(x, 1000)["cp"].tolist() == [4000]
    assert resumes_alike(x, np.random.default_rng(0), 4)


def test_a_constant_baseline_with_a_bad_reading_hides_no_small_step():
    x = np.repeat([7.0, 7.5], [700, 50])
    x[10] = -999
    assert alarms(x)[["cp", "size"]].to_numpy().round(9).tolist() == [[700, 0.5]]


def test_a_steady_climb_is_no_change():
    assert alarms(np.arange(2000.0)).empty


def test_a_known_mean_and_sigma_are_kept():
    found = cpt.monitor(mean=10, sigma=2).update(10 + 2 * step(900, 600, 4, 640))
    assert found["cp"].iloc[0] == 600
    assert found["time"].between(601, 645).all()
    assert len(found) > 5
    assert cpt.monitor(sigma=2).update(10 + 2 * step(200, 100, 4))["cp"].tolist() == [100]


def test_the_band_follows_the_season():
    season = 10 * np.sin(np.arange(1500) * 2 * np.pi / 50)
    watch = cpt.monitor(baseline=1000)
    watch.update(season + noise(1500))
    band = next(each.geom.data for each in watch.plot().layers if type(each.geom).__name__ == "geom_ribbon")
    np.testing.assert_allclose(band["upper"], season[1000:] + 3, atol=0.8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": "1D"}, "needs dates"),
        ({"period": 1e6}, "at most"),
        ({"min_duration": 0}, "at least 1"),
        ({"min_change": "much"}, "percentage"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        cpt.monitor(**options).update(1.0)


def test_a_period_that_the_stream_is_too_coarse_to_show_is_refused():
    daily = pd.Series(noise(400), pd.date_range("2024", periods=400))
    with pytest.raises(ValueError, match="shorter than two steps"):
        cpt.monitor(period="1h").update(daily)
