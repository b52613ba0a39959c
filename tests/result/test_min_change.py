"""`min_change`, `percent` and `events`, which every method's fit has."""

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.result.events import match_events
from tests.support import noise

X = np.repeat([100.0, 102, 120, 119, 60], 60) + 0.2 * noise(300)


def slowly_dropped(x, changepoints, size, share):
    kept = list(changepoints)
    while kept:
        means = np.array([part.mean() for part in np.split(x, kept)])
        margins = np.abs(np.diff(means)) / (size + share * np.abs(means[:-1]))
        if margins.min() >= 1:
            break
        del kept[margins.argmin()]
    return kept


@pytest.mark.parametrize(("least", "size", "share"), [(1.5, 1.5, 0), ("12%", 0, 0.12)])
def test_the_smallest_goes_first_and_its_segments_merge(least, size, share):
    for seed in range(20):
        x = 10 + noise(200, seed) + np.repeat(noise(10, seed + 50), 20)
        every, fit = (cpt.detect(x, "pelt", penalty=2, min_change=each) for each in (None, least))
        assert fit.changepoints.tolist() == slowly_dropped(x, every.changepoints, size, share)


@pytest.mark.parametrize(
    "method", ["auto", "pelt", "smuce", "robust", "decafs", "envcpt", "bcp", "np", "strucchange"]
)
def test_any_methods_fit_stays_whole(method, tmp_path):
    fit = cpt.detect(X, method, min_change="5%")
    assert fit.changepoints.tolist() == [120, 240]
    assert fit.tidy()["size"].tolist() == pytest.approx([18.5, -59.5], abs=0.2)
    assert fit.segments["mean"].tolist() == pytest.approx([101, 119.5, 60], abs=0.2)
    assert fit.fitted[:120] == pytest.approx(101, abs=0.2)
    assert fit.settings["min_change"] == "5%"
    fit.save(tmp_path / "fit.json")
    assert cpt.load(tmp_path / "fit.json").tidy().equals(fit.tidy())


def test_it_reaches_batches_other_kinds_several_columns_and_a_users_function():
    assert cpt.batch({"a": X, "b": X[::-1]}, "pelt", min_change=5).tidy()["cp"].tolist() == [
        120,
        240,
        60,
        180,
    ]
    assert cpt.detect(X, lambda x: [60, 120, 240], min_change=5).changepoints.tolist() == [120, 240]
    assert cpt.detect(X, lambda x, min_change: [min_change], min_change=7).changepoints.tolist() == [7]
    spread = noise(900) * np.repeat([1, 2, 10], 300)
    assert cpt.detect(spread, "pelt", change_in="var", min_change=3).changepoints == pytest.approx(
        [600], abs=5
    )
    bends = np.cumsum(np.repeat([0, 0.1, 1], 100)) + 0.1 * noise(300)
    assert cpt.detect(bends, "cpop", min_change=0.5).changepoints == pytest.approx([200], abs=2)
    both = np.column_stack((X, 1 + 0.01 * noise(300, 1) + 0.5 * (np.arange(300) >= 60)))
    assert cpt.detect(both, "pelt", min_change="5%").changepoints.tolist() == [60, 120, 240]
    assert cpt.detect(both, "pelt", min_change=5).changepoints.tolist() == [120, 240]


@pytest.mark.parametrize("least", [-1, "3", "-3%", "big", np.nan])
def test_a_least_change_that_is_no_size_is_refused(least):
    with pytest.raises(ValueError, match="min_change must"):
        cpt.detect(X, min_change=least)


def test_percent_is_of_the_level_before_unless_that_is_near_zero_or_below():
    x = np.repeat([0.0, 10, 15, -20, -10], 60) + 0.2 * noise(300)
    table = cpt.detect(x, "pelt", penalty=40).tidy()
    assert table["percent"].tolist() == pytest.approx([np.nan, 50, -233, np.nan], abs=1.5, nan_ok=True)
    for method in ("pelt", "wbs"):  # in bulk, and one by one
        many = cpt.batch({"a": x}, method, penalty=40).tidy()
        assert many["percent"].tolist() == pytest.approx(table["percent"].tolist(), nan_ok=True)


def test_a_batch_keeps_each_changes_kind():
    late = np.arange(400) >= 200
    table = cpt.batch({"level": noise(400) + 4 * late, "spread": noise(400) * (1 + 4 * late)}).tidy()
    assert table["kind"].tolist() == ["mean", "var"]


def test_a_plot_of_many_series_leaves_out_the_unchanged_and_sorts_the_rest():
    places = np.random.default_rng(0).integers(10, 90, 200)
    rises = 8 * (np.arange(100)[:, None] >= places) * (np.arange(200) % 2)
    marks = cpt.batch(noise((100, 200)) + rises, "pelt", penalty=30).plot().data.sort_values("row")
    assert (marks["row"].tolist(), marks["time"].tolist()) == (list(range(100)), sorted(places[1::2]))


def test_an_event_matches_the_change_whose_interval_holds_it():
    fit = cpt.detect(cpt.load_example("nile"), "pelt")
    events = {"war": 1914, "dam": 1898}
    assert match_events(fit, events).to_numpy().tolist() == [["dam", 27, 28], ["war", 43, pd.NA]]
    labelled = [layer._data for layer in fit.plot(events=events).layers if "label" in layer.mapping]
    assert [each[["name", "time"]].to_numpy().tolist() for each in labelled] == [
        [["war", 1914]],
        [["dam", 1898]],
    ]
    with pytest.raises(ValueError, match="event 'flood' has 1492, outside"):
        fit.plot(events={"flood": 1492})
    with pytest.raises(TypeError, match="map each name"):
        fit.plot(events=[1898])
