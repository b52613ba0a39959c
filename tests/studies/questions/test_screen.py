import pickle

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks import screen as suites
from tests.support import noise

COMMITS = [f"{hash_:07x}" for hash_ in np.random.default_rng(0).choice(2**28, 100, replace=False)]


def timings(**rises):
    """100 commits of five benchmarks, with 1% noise. A rise is (commit, percent)."""
    frame = pd.DataFrame(100 + noise((100, 5)), pd.Index(COMMITS, name="commit"), [*"abcde"])
    for name, (cp, percent) in rises.items():
        frame.loc[COMMITS[cp:], name] *= 1 + percent / 100
    return frame


def long(frame):
    rows = frame.reset_index().melt("commit", var_name="benchmark", value_name="seconds")
    return rows.loc[rows.index.repeat(3)].reset_index(drop=True)


def alerts(data, **options):
    return list(cpt.screen(data, **options).tidy()[["series", "first_after"]].itertuples(False, None))


def test_it_finds_large_rises_with_few_false_alerts_in_every_noise():
    scores = [suites.score(suites.ours(values), truth) for values, truth in map(suites.suite, (0, 1))]
    large, flagged = (pd.concat(each) for each in zip(*scores, strict=True))
    assert large.groupby("noise")["found"].mean().min() >= 0.9
    assert flagged["false"].mean() <= 0.08


def test_a_suite_without_changes_is_seldom_flagged():
    assert suites.quiet_alarms(25)[0] <= 0.16


def test_the_table_is_ranked_and_its_intervals_cover():
    rises = np.linspace(5, 25, 200) * np.tile([1, -1], 100)
    table = cpt.screen((100 + noise((80, 200))) * (1 + np.outer(np.arange(80) >= 30, rises) / 100)).tidy()
    assert list(table) == ["series", *cpt.effect(noise(9)).tidy(), "qvalue"]
    assert table["percent"].abs().is_monotonic_decreasing
    table = table[table["cp"] == 30]
    truth = rises[table["series"]]
    assert len(table) > 190
    assert 0.92 <= np.mean((table["percent_lower"] < truth) & (truth < table["percent_upper"])) < 1


def test_size_direction_and_recency_each_narrow_the_alerts():
    frame = timings(a=(40, 2), b=(50, -10), c=(60, 20), d=(98, 15), e=(97, 12))
    a, b, c, d, e = zip("abcde", (COMMITS[cp] for cp in (40, 50, 60, 98, 97)), strict=True)
    assert [name for name, _ in alerts(frame)] == [*"cdeb", a[0]]
    assert alerts(frame, min_change="3%") == alerts(frame, min_change=3) == [c, d, e, b]
    assert alerts(frame, direction="down") == [b]
    assert (alerts(frame, recent=3), alerts(frame, recent=2)) == ([d, e], [d])


def test_one_slow_commit_or_a_brief_burst_is_no_regression():
    frame = timings(a=(99, 40))
    frame.iloc[50:53, 1] *= 1.3
    assert alerts(frame, min_change="3%") == []


def test_a_regression_that_was_reverted_has_both_its_edges():
    frame = timings(a=(30, 10))
    frame.iloc[60:, 0] /= 1.1
    assert alerts(frame, min_change="3%") == [("a", COMMITS[30]), ("a", COMMITS[60])]


def test_runs_by_commit_hash_in_any_layout_and_with_some_missing():
    rows = long(timings(b=(97, 20), c=(50, 10)))
    rows.loc[::7, "seconds"] *= 3  # one run of three, which the median ignores
    rows = rows[~((rows["benchmark"] == "a") & rows["commit"].isin(COMMITS[10:40]))]
    rows = rows[~((rows["benchmark"] == "c") & (rows["commit"] == COMMITS[50]))]
    by_commit = rows.sort_values("commit", key=lambda names: names.map(COMMITS.index), kind="stable")
    dated = rows.assign(
        day=rows["commit"].map(dict(zip(COMMITS, pd.date_range("2024", periods=100), strict=True)))
    )
    for layout in (rows, by_commit, dated.sample(frac=1, random_state=0)):
        assert alerts(layout, by="benchmark") == [("b", COMMITS[97]), ("c", COMMITS[51])]
        assert alerts(layout, by="benchmark", time="commit", value="seconds", recent=3) == [
            ("b", COMMITS[97])
        ]
    wide = timings(b=(97, 20)).iloc[np.arange(100).repeat(2)]
    assert alerts(wide) == alerts(dict(wide)) == [("b", COMMITS[97])]


def test_a_benchmark_that_stopped_running_has_no_recent_change():
    rows = long(timings(b=(67, 20)))
    rows = rows[(rows["benchmark"] != "b") | rows["commit"].isin(COMMITS[:72])]
    assert (alerts(rows, by="benchmark"), alerts(rows, by="benchmark", recent=10)) == (
        [("b", COMMITS[67])],
        [],
    )


def test_seasons_slopes_counts_and_exact_values_go_to_the_default_method():
    time, e = np.arange(210), noise(210)
    series = {
        "season": 100 + 10 * np.sin(time * 2 * np.pi / 7) + e + 4 * (time >= 120),
        "slope": 100 + 0.1 * time + e,
        "counts": np.random.default_rng(0).poisson(0.2 + 2 * (time >= 120)),
        "exact": 1000.0 + 5 * (time >= 208),
        "constant": np.ones(210),
    }
    table = cpt.screen(series).tidy().set_index("series")
    assert table["size"].to_dict() == pytest.approx({"season": 4, "counts": 2, "exact": 5}, abs=0.4)


def test_a_method_a_batch_and_any_number_of_workers_agree():
    frame = timings(b=(50, -10), c=(60, 20))
    assert cpt.screen(frame, n_jobs=1).tidy().equals(cpt.screen(frame, n_jobs=3).tidy())
    assert alerts(frame) == alerts(frame, method="pelt") == alerts(cpt.batch(frame, "pelt"))


def test_a_series_that_fails_is_recorded_and_never_called_unchanged():
    result = cpt.screen(
        {"good": timings(a=(50, 9))["a"], "short": [1, 2], "text": ["x"] * 9, "inf": [np.inf] * 9}
    )
    assert list(result.errors) == ["short", "text", "inf"]
    assert result.glance()["n_flagged"].tolist() == [1, pd.NA, pd.NA, pd.NA]
    assert "3 more failed" in repr(result)


def test_it_pickles_and_draws_the_flagged_series_or_says_that_there_are_none(tmp_path):
    result = pickle.loads(pickle.dumps(cpt.screen(timings(b=(50, -10), c=(60, 20)).add_suffix("$_{$"))))
    plot = result.plot(events={"upgrade": COMMITS[60]})
    assert [name[:4] for name in plot.data["series"].cat.categories] == ["1. c", "2. b"]
    plot.save(tmp_path / "flagged.png", dpi=40, verbose=False)
    nothing = cpt.screen(timings())
    assert list(nothing.tidy()) == list(result.tidy())
    assert nothing.plot().data["message"][0].startswith("No change in 5 series")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 5}, "between 0 and 1"),
        ({"min_change": "3 percent"}, "such as '3%'"),
        ({"direction": "upwards"}, "both, up, down"),
        ({"recent": 0}, "at least 1"),
        ({"recnt": 3}, "no option 'recnt'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        cpt.screen(timings(), **options)
