"""What holds for every monitor."""

import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cptkit as cpt
from benchmarks.monitor import STREAMS
from cptkit.detectors.sequential.cpm_monitor import MODELS
from cptkit.monitoring.monitor import Monitor
from cptkit.registry import MONITORS
from tests.support import noise

EVERY_MONITOR = {
    **{name: (name, {}) for name in MONITORS if name != "cpm"},
    **{name: ("cpm", {"statistic": name}) for name in MODELS},
}


class Kind:
    def __init__(self, name):
        self.name, (self.method, self.options) = name, EVERY_MONITOR[name]
        # Ranks cannot tell the most extreme values before a change from those after it.
        ranks = self.method == "cpm" and name not in ("Student", "GLR")
        self.truth = pytest.approx([150, 500], abs=5 if ranks else 0)

    def data(self, n, seed=0):
        return noise((n, 3) if MONITORS[self.method].multivariate else n, seed)

    def stream(self):
        """Changes at 250 and 600, which are 150 and 500 after a baseline of 100."""
        x = self.data(800)
        x[250:600] += 6
        return x

    def monitor(self, baseline, **options):
        return cpt.monitor(self.method, baseline, **self.options, **options)

    def alarms(self, x, **options):
        return self.monitor(x[:100], **options).update(x[100:])


@pytest.fixture(params=EVERY_MONITOR)
def kind(request):
    return Kind(request.param)


def test_an_alarm_follows_each_change_and_says_where_it_was(kind):
    alarms = kind.alarms(kind.stream())
    assert list(alarms.columns)[:5] == ["time", "cp", "statistic", "threshold", "size"]
    assert alarms["size"].tolist() == pytest.approx([6, -6], abs=2.5)
    assert alarms["cp"].tolist() == kind.truth
    assert (alarms["time"] - [150, 500]).between(1, 10).all()
    assert (alarms["statistic"] > alarms["threshold"]).all()


def test_any_chunking_gives_the_same_alarms(kind):
    x = kind.stream()
    x[[3, 140, 141, 251]] = np.nan
    whole = kind.alarms(x, arl0=50)
    assert len(whole) >= 3
    for pieces in (x[100:].tolist(), np.split(x[100:], [0, 1, 1, 8, 150, 152, 153, 500])):
        watch = kind.monitor(x[:100], arl0=50)
        new = [alarms for alarms in map(watch.update, pieces) if len(alarms)]
        pd.testing.assert_frame_equal(pd.concat(new, ignore_index=True), whole, check_exact=True)
        pd.testing.assert_frame_equal(watch.tidy(), whole, check_exact=True)
        assert (watch.n_seen, watch.alarm_times.tolist()) == (700, whole["time"].tolist())


def test_a_number_takes_the_baseline_from_the_stream_and_none_counts_every_point(kind):
    x = kind.stream()
    pd.testing.assert_frame_equal(kind.monitor(100).update(x), kind.alarms(x))
    given, own = kind.monitor(x[:30]).update(x[30:]), kind.monitor(None).update(x)
    pd.testing.assert_frame_equal(own[["time", "cp"]], given[["time", "cp"]] + 30)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (1e140, 0), (1e-140, 0)])
def test_units_do_not_matter(kind, scale, shift):
    x, columns = kind.stream(), ["time", "cp"]
    pd.testing.assert_frame_equal(
        kind.alarms(scale * x + shift, arl0=100)[columns], kind.alarms(x, arl0=100)[columns]
    )


def test_a_gap_takes_up_time_and_is_otherwise_skipped(kind):
    x = kind.stream()
    plain, gapped = kind.alarms(x), kind.alarms(np.insert(x, [250] * 7, np.nan, axis=0))
    np.testing.assert_array_equal(gapped["time"], plain["time"] + 7)
    np.testing.assert_array_equal(gapped["cp"], plain["cp"] + 7 * (plain["cp"] >= 150))
    np.testing.assert_array_equal(gapped["statistic"], plain["statistic"])


def test_constants_and_ties_raise_no_alarm_and_a_noiseless_step_is_placed_exactly(kind):
    flat = np.full_like(kind.data(600), 0.3)
    flat[::7] = 0.1 + 0.2
    assert kind.alarms(np.zeros_like(flat)).empty
    assert kind.alarms(np.round(0.3 * kind.data(600))).empty
    if kind.method != "cpm":  # to a rank test, the last bit is a difference like any other
        assert kind.alarms(flat).empty
    step = np.zeros_like(flat)
    step[300:] = 1e-3
    assert kind.alarms(step)["cp"].tolist() == [200]


def test_a_huge_step_leaves_a_small_one_visible(kind):
    x = kind.stream()
    x[250:] += 1e9
    assert kind.alarms(x)["cp"].tolist() == kind.truth


@pytest.mark.parametrize("stop", [0, 50, 251, 300, 500])
def test_a_saved_or_pickled_monitor_resumes_with_the_same_alarms(kind, stop, tmp_path):
    x, watch = kind.stream(), kind.monitor(100, arl0=100)
    watch.update(x[:stop])
    watch.save(tmp_path / "watch.json")
    copies = cpt.load(tmp_path / "watch.json"), pickle.loads(pickle.dumps(watch))
    for each in (watch, *copies):
        each.update(x[stop:])
        pd.testing.assert_frame_equal(each.tidy(), kind.alarms(x, arl0=100), check_exact=True)
        assert repr(each) == repr(watch)


def test_alarms_have_the_labels_of_their_rows_however_they_arrive(kind, tmp_path):
    x = pd.DataFrame(kind.stream(), pd.date_range("2024-03-30", periods=800, freq="5min", tz="Europe/Berlin"))
    whole, watch = kind.monitor(100).update(x), kind.monitor(100)
    assert whole["label"].tolist() == x.index[99 + whole["time"]].tolist()
    assert whole["cp_label"].tolist() == x.index[100 + whole["cp"]].tolist()
    assert list(watch.update(x[:251]).columns) == list(whole.columns)
    watch.save(tmp_path / "watch.json")
    watch = cpt.load(tmp_path / "watch.json")
    watch.update(x[251:])
    pd.testing.assert_frame_equal(watch.tidy(), whole)


def shifted(kind, n, at, size, bad=()):
    x = kind.data(n)
    x[at:] += size
    x[list(bad)] = -999
    return x


@pytest.mark.parametrize(
    ("baseline", "bad", "at"),
    [(None, [10], 200), (None, [100, 101], 400), (None, [100, 110], 400), (8, [9], 200)],
)
def test_bad_readings_blind_no_monitor(kind, baseline, bad, at):
    alarms = kind.monitor(baseline).update(shifted(kind, at + 50, at, 5, bad))
    assert (alarms["time"] + (baseline or 0) - at).between(1, 10).any()


def test_a_bad_reading_on_the_unwatched_side_blinds_nothing():
    x = shifted(Kind("cusum"), 450, 400, 3, [100])
    assert cpt.monitor("cusum", side="up").update(x)["time"].between(401, 410).tolist() == [True]


@pytest.mark.parametrize("later", [60, 200])
def test_a_long_baseline_means_no_long_blind_spell(kind, later):
    x = shifted(kind, 1400, 1100, 6)
    x[1100 + later :] += 6
    times = kind.monitor(x[:1000]).update(x[1000:])["time"]
    assert (times - 100 - later).between(1, 12).any()


@pytest.mark.parametrize("method", [name for name in MONITORS if name != "auto"])
@pytest.mark.parametrize(
    ("stream", "fault"), [("AR(0.7)", "autocorrelated"), ("t(3)", "heavy tails"), ("Poisson(2)", "counts")]
)
def test_a_baseline_that_breaks_the_assumptions_is_named_once(method, stream, fault):
    x = STREAMS[stream].draw(np.random.default_rng(0), 3000)
    with pytest.warns(UserWarning, match=f'{fault}.*"auto"') as caught:
        cpt.monitor(method, 1000).update(x[:, None])
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_baseline_that_meets_them_draws_no_warning():
    for seed in range(100):
        cpt.monitor("focus", noise(30 * (1 + seed % 20), seed))
    cpt.monitor("cpm", np.random.default_rng(0).standard_t(3, 500), statistic="Mann-Whitney")


def test_a_refused_update_changes_nothing(kind):
    x, watch = kind.stream(), kind.monitor(100)
    watch.update(x[:200])
    before, spoiled = watch.__getstate__(), x[200:].copy()
    spoiled[-1] = np.inf
    for bad in (spoiled, np.inf, 1e200, "3", [1.0, "two"], [[1, 2], [3, 4]], [1j], np.zeros((2, 2, 2))):
        with pytest.raises((ValueError, TypeError)):
            watch.update(bad)
    np.testing.assert_equal(watch.__getstate__(), before)


def test_an_interrupted_update_changes_nothing(monkeypatch):
    watch = cpt.monitor("focus", noise(100))
    before = watch.__getstate__()

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(watch._test, "_restart", interrupt)
    with pytest.raises(KeyboardInterrupt):
        watch.update(9 + noise(50))
    np.testing.assert_equal(watch.__getstate__(), before)


def test_a_state_that_would_lead_a_kernel_astray_is_refused(kind):
    watch = kind.monitor(kind.data(100))
    watch.update(kind.data(20))
    learned = (("state", np.zeros(2)), ("sums", np.zeros((2, 3))), ("to_learn", -1))
    for name, value in (
        learned
        if kind.method == "auto"
        else (
            ("counts", np.array([-1])),
            ("counts", np.array([2**63 - 1])),
            ("counts", np.ones(1)),
            ("counts", np.ones(9, int)),
            ("moments", np.array([-5.0])),
            ("moments", np.array([np.nan])),
        )
    ):
        state = watch.__getstate__()
        state["test"][name] = value
        with pytest.raises(ValueError, match=r"^its "):
            Monitor.__new__(Monitor).__setstate__(state)


def test_a_file_with_one_wrong_number_is_refused(tmp_path):
    path = tmp_path / "watch.json"
    cpt.monitor("cusum", noise(100)).save(path)
    document = json.loads(path.read_text())
    assert (document["format"], document["version"]) == ("cptkit.monitor", 2)
    document["state"]["test"]["moments"]["$array"][3] += 1
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"corrupt.*checksum"):
        cpt.load(path)


def test_memory_does_not_grow_with_points_fed_one_at_a_time():
    watch, points = cpt.monitor("focus", noise(100), arl0=1e9), noise(20_000).tolist()
    watch.update(noise(1_000_000, seed=1))
    watch.update(0.0)
    tracemalloc.start()
    for point in points:
        watch.update(point)
    grown = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert grown < 10_000
    assert len(pickle.dumps(watch)) < 50_000


def test_altering_one_updates_table_does_not_reach_the_next():
    watch = cpt.monitor("focus")
    watch.update(1.0)["note"] = "mine"
    assert list(watch.update(1.0).columns) == list(watch.tidy().columns)
    watch.update(1.0).loc[0] = 1
    watch.update(1.0).columns.name = "mine"
    assert watch.update(1.0).empty
    assert watch.tidy().columns.name is None


def test_threads_may_share_a_monitor():
    watch = cpt.monitor("cpm", statistic="Mood", window=100)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watch.update, noise((40, 500))))
    assert watch.n_seen == 20_000


def test_every_container_is_an_update():
    x = noise(60) + np.repeat([0, 9], [50, 10])
    for container in (x.tolist(), pd.Series(x), pd.DataFrame(x), pl.Series(x), x.astype(np.float32)):
        assert cpt.monitor().update(container)["cp"].tolist() == [50]
    watch = cpt.monitor()
    for point in (1, np.float32(1), np.int8(1), np.array(1.0), None, pd.NA, np.nan, np.ma.masked, [], [1]):
        assert watch.update(point).empty
    assert (watch.n_seen, watch._test.still_to_learn) == (9, 25)


def test_ocd_takes_single_rows_and_refuses_columns_in_another_order():
    frame = pd.DataFrame(noise((100, 3)), columns=list("abc"))
    watch = cpt.monitor("ocd", frame)
    for row in (frame.iloc[0], frame.iloc[[1]], [0, 0, 0], {"a": 0, "b": 0, "c": 0}):
        watch.update(row)
    assert watch.n_seen == 4
    for reordered in (frame[list("bac")], frame[list("bac")].iloc[0]):
        with pytest.raises(ValueError, match="in that order"):
            watch.update(reordered)
    with pytest.raises(ValueError, match="one row or one column"):
        cpt.monitor("ocd").update([1, 2, 3])


def test_a_known_baseline_is_kept_after_an_alarm():
    alarms = cpt.monitor("cusum", mean=10, sigma=2, h=4, side="up").update([2] * 20 + [14] * 6)
    assert alarms[["time", "cp", "statistic"]].to_numpy().tolist() == [[23, 20, 4.5], [26, 23, 4.5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "focuss"}, "Did you mean 'focus'"),
        ({"method": "focus", "k": 0.5}, "no option 'k'.*Valid options: arl0, mean, sigma, threshold"),
        ({"arl0": 500, "threshold": 9}, "one or the other"),
        ({"arl0": 1}, "at least 20"),
        ({"baseline": [1, 2, np.nan]}, "too short.*has 2"),
        ({"baseline": 0.5}, "whole number"),
        ({"baseline": noise((50, 2))}, "univariate"),
        ({"mean": 0}, "needs a known sigma"),
        ({"mean": 0, "sigma": 1, "baseline": 50}, "no baseline to learn"),
        ({"sigma": 0}, "positive"),
        ({"method": "cusum", "h": 4, "threshold": 4}, "one or the other"),
        ({"method": "cusum", "k": 5, "arl0": 100}, "Lower k"),
        ({"method": "cpm", "sigma": 1}, "no mean or sigma"),
        ({"method": "cpm", "window": 200}, "does not apply"),
        ({"method": "cpm", "statistic": "Mood", "change_in": "mean"}, "Student or Mann-Whitney"),
        ({"method": "ocd", "threshold": 5}, "three numbers"),
        ({"method": "ocd", "mean": [0, 0], "sigma": [1, 1, 1]}, "3 values"),
        ({"method": "ocd", "baseline": np.zeros((5, 1001))}, "at most 1,000 columns"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        cpt.monitor(**arguments)


def test_a_monitor_prints_and_plots_its_latest_points_and_alarms(tmp_path):
    watch = cpt.monitor("focus", 100, arl0=1e6)
    assert "no alarm" in repr(watch)
    assert "100 more observations" in watch._repr_html_()
    watch.plot().save(tmp_path / "empty.png", dpi=30, verbose=False)
    x = noise(5100) + np.repeat([0, 5, 0], [600, 4000, 500])
    watch.update(x)
    assert "2 alarms in 5,000 observations" in repr(watch)
    assert watch.glance()[["n_seen", "n_alarms", "learning"]].iloc[0].tolist() == [5000, 2, False]
    plot = watch.plot()
    np.testing.assert_array_equal(plot.data[["time", "value"]].T, [np.arange(3000, 5000), x[-2000:]])
    band = next(each.geom.data for each in plot.layers if type(each.geom).__name__ == "geom_ribbon")
    assert band[["lower", "upper"]].iloc[0].tolist() == pytest.approx([2, 8], abs=0.3)
    plot.save(tmp_path / "plot.png", dpi=30, verbose=False)


def test_times_out_of_order_are_refused_and_an_empty_polars_update_is_not():
    newest_first = pd.Series(noise(50), pd.date_range("2020-01-01", periods=50)[::-1])
    with pytest.raises(ValueError, match="out of order"):
        cpt.monitor(baseline=newest_first)
    watch = cpt.monitor()
    with pytest.raises(ValueError, match="out of order"):
        watch.update(newest_first)
    assert watch.update(pl.Series([], dtype=pl.Float64)).empty
    assert watch.n_seen == 0


def test_a_monitor_takes_a_seed_like_every_analysis():
    x = noise(200) + np.repeat([0, 5], 100)
    assert cpt.monitor(seed=7).update(x).equals(cpt.monitor().update(x))


def test_a_row_of_numbered_sensors_needs_no_order():
    frame = pd.DataFrame(noise(90).reshape(30, 3), columns=[7, 2, 5])
    watch = cpt.monitor("ocd", frame)
    watch.update(frame.iloc[0])
    assert watch.n_seen == 1
