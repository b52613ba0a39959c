"""A gap in one column costs no other column its value, by any route."""

import json

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.core.series import as_series
from tests.support import noise


def with_gaps(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def plant(share=0.1, seed=0, n=400):
    """Twelve columns, of which the first three step by 3 halfway, where they have no gap."""
    x = noise((n, 12), seed)
    x[n // 2 :, :3] += 3
    gapped = with_gaps(x, share, seed + 100)
    gapped[n // 2 - 1 : n // 2 + 1] = x[n // 2 - 1 : n // 2 + 1]
    return gapped


def test_a_sample_marks_the_cells_that_stand_in_and_drops_only_empty_rows():
    nan = np.nan
    sample = as_series([[nan, 1], [2, nan], [nan, nan], [3, 4], [nan, 5]]).sample
    assert sample.positions.tolist() == [0, 1, 3, 4]
    assert sample.values.tolist() == [[2, 1], [2, 1], [3, 4], [3, 5]]
    assert sample.missing.tolist() == [[True, False], [False, True], [False, False], [True, False]]
    assert (sample.column(0).x.tolist(), sample.column(0).positions.tolist()) == ([2, 3], [1, 3])
    assert sample.complete_rows().positions.tolist() == [3]
    assert as_series([[1, 2], [nan, nan], [3, 4]]).sample.missing is None


@pytest.mark.parametrize("method", ["pelt", "binseg", "segneigh", "amoc", "inspect", "esac"])
def test_a_step_in_three_of_forty_columns_is_found_with_a_tenth_missing(method):
    x = noise((2000, 40))
    x[1200:, [3, 17, 30]] += 1.5
    table = cpt.detect(with_gaps(x, 0.1), method).tidy()
    assert table["cp"].tolist() == pytest.approx([1200], abs=2)
    assert table["columns"].item() == ("x3", "x17", "x30")


@pytest.mark.parametrize("change_in", ["mean", "var", "meanvar", "trend"])
def test_columns_that_never_share_a_row_show_their_change_and_no_other(change_in):
    x = noise((600, 6))
    x[np.arange(600)[:, None] % 3 != np.arange(6) % 3] = np.nan
    assert cpt.detect(x, "pelt", change_in=change_in).changepoints.tolist() == []
    x[300:] = 6 * x[300:] if "var" in change_in else x[300:] + 5
    assert cpt.detect(x, "pelt", change_in=change_in).changepoints == pytest.approx([300], abs=3)


@pytest.mark.parametrize(("share", "shared"), [(0.1, 0), (0.6, 0), (0.3, 1)])
def test_inspect_keeps_its_level(share, shared):
    series = (
        with_gaps(noise((150, 30), s) + shared * noise((150, 1), s + 999), share, s + 1) for s in range(100)
    )
    assert sum(len(cpt.detect(x, "inspect").changepoints) > 0 for x in series) <= 10


def test_inspects_statistic_is_the_cusum_of_the_values_that_are_there():
    x = np.column_stack((with_gaps(noise(40), 0.3), np.ones(40)))
    x[[0, -1], 0] = 0.5
    statistic = cpt.detect(x, "inspect", sigma=1, threshold=99).details["statistic"]
    for split in range(1, 40):
        left, right = (part[~np.isnan(part)] for part in np.split(x[:, 0], [split]))
        error = np.sqrt(1 / len(left) + 1 / len(right))
        assert statistic[split] == pytest.approx(abs(left.mean() - right.mean()) / error)


@pytest.mark.parametrize("change_in", ["mean", "trend"])
def test_tables_and_fitted_values_are_those_of_the_values_that_are_there(change_in):
    x = plant(0.2)
    x[200:, 11] = np.nan
    fit = cpt.detect(x, "pelt", change_in=change_in)
    assert fit.changepoints.tolist() == [200]
    np.testing.assert_array_equal(np.isnan(fit.fitted), np.isnan(x))
    assert fit.glance()[["n_missing", "n_missing_values"]].iloc[0].tolist() == [0, np.isnan(x).sum()]
    assert fit.augment()["residual"].isna().sum() == np.isnan(x).sum()
    last, rows = fit.segments.iloc[1], 200 + np.flatnonzero(~np.isnan(x[200:, 1]))
    line = np.polyfit(rows - 200, x[rows, 1], int(change_in == "trend"))
    assert fit.fitted[rows, 1] == pytest.approx(np.polyval(line, rows - 200))
    assert last["mean_x1"] == pytest.approx(x[rows, 1].mean())
    assert last["sd_x1"] == pytest.approx(np.std(x[rows, 1] - fit.fitted[rows, 1]))
    if change_in == "trend":
        assert last[["slope_x1", "intercept_x1"]].tolist() == pytest.approx(line)
    assert np.isnan([last["mean_x11"], fit.tidy()["size_x11"].item()]).all()
    assert fit.tidy()["size"].item() == pytest.approx(27**0.5, abs=0.6)
    assert "incomplete" in repr(fit)
    drawn = fit.plot().data
    assert drawn["value"].notna().all()
    assert len(drawn[drawn["panel"] == "x1"]) == np.isfinite(x[:, 1]).sum()


def test_a_method_of_complete_rows_leaves_out_a_few_and_another_gets_them_back():
    x = plant(0.002)
    incomplete = np.isnan(x).any(axis=1)
    fit = cpt.detect(x, "kernel")
    assert fit.glance()["n_missing"].item() == incomplete.sum() > 0
    assert np.isnan(fit.fitted[incomplete]).all()
    assert cpt.detect(fit, "pelt").glance()["n_missing"].item() == 0
    assert cpt.compare(fit, ["pelt"]).fits["pelt"].glance()["n_missing"].item() == 0


@pytest.mark.parametrize("method", ["pelt", "inspect"])
def test_a_column_with_one_value_changes_nothing(method):
    x = plant()
    x[1:, 11], x[0, 11] = np.nan, 1.0
    assert cpt.detect(x, method).changepoints.tolist() == [200]


def test_a_users_function_is_given_complete_rows_or_refused():
    assert cpt.detect(plant(0.002), lambda x: [len(x) - 1]).changepoints.tolist() == [399]
    with pytest.raises(ValueError, match="pelt"):
        cpt.detect(plant(), lambda x: [1])


def test_studies_use_every_value_or_record_the_refusal():
    x, few = plant(), plant(0.002)
    compared = cpt.compare(x, ["pelt", "kernel"])
    assert compared.fits["pelt"].changepoints.tolist() == [200]
    assert "would lose" in compared.errors["kernel"]
    assert cpt.compare(few, ["pelt", "kernel"]).tidy()["cp"].tolist() == [200, 200]
    assert cpt.consensus(x, ["pelt", "inspect"]).changepoints.tolist() == [200]
    assert cpt.consensus(few, ["pelt", "kernel"], tolerance=0, min_votes="all").changepoints.tolist() == [200]
    assert cpt.batch({"a": x, "b": x[100:]}, "pelt").tidy()["cp"].tolist() == [200, 100]
    assert cpt.batch({"a": few}, "kernel").fits["a"].changepoints.tolist() == [200]
    scores = cpt.benchmark({"a": cpt.Dataset(x, changepoints=[200])}, ["pelt", "kernel"]).table
    assert scores["f1"].fillna(-1).tolist() == [1, -1]
    for data, method in ((x, "pelt"), (few, "kernel")):
        fits = cpt.sensitivity(data, method, over={"min_size": [2, 20]}).fits
        assert [fit.changepoints.tolist() for fit in fits] == [[200], [200]]
        for kind in ("delete", "outlier"):
            table = cpt.influence(fits[0], kind, positions=[50, 300]).tidy()
            assert (table["param_shift"] < 0.1).all() or kind == "outlier"
            assert table["leverage"].notna().all()


def test_intervals_cover_a_change_among_gaps():
    covered = []
    for seed in range(60):
        x = noise((200, 4), seed) + 1.2 * (np.arange(200) >= 100)[:, None]
        table = cpt.confint(cpt.detect(with_gaps(x, 0.1, seed + 100), "pelt"))
        covered.append(((table["ci_lower"] <= 100) & (table["ci_upper"] >= 100)).any())
    assert np.mean(covered) >= 0.88


def test_the_report_has_every_section(tmp_path):
    x = plant()
    x[200:, 3] = np.nan
    page = cpt.report(cpt.detect(x, "pelt"), tmp_path / "report.html").read_text()
    assert "failed" not in page
    assert "all found the change that stands too" in page
    assert ">nan" not in page


@pytest.mark.parametrize(("method", "share"), [("inspect", 0.1), ("kernel", 0.002)])
def test_a_saved_fit_keeps_the_rows_that_it_used(method, share, tmp_path):
    fit = cpt.detect(plant(share), method)
    fit.save(tmp_path / "fit.json")
    loaded = cpt.load(tmp_path / "fit.json")
    for table in ("tidy", "glance", "augment"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)())
    np.testing.assert_equal(loaded.details, fit.details)


def test_a_file_of_format_1_has_its_arrays_over_complete_rows(tmp_path):
    x = plant(0.05)
    incomplete = np.isnan(x).any(axis=1)
    fit = cpt.detect(np.where(incomplete[:, None], np.nan, x), "bcp", mcmc=50)
    document = json.loads(fit.to_json()) | {"version": 1, "values": np.where(np.isnan(x), None, x).T.tolist()}
    for key in ("episodes", "per_episode", "moved_columns", "complete_rows", "readings"):
        del document[key]
    (tmp_path / "old.json").write_text(json.dumps(document))
    cpt.load(tmp_path / "old.json").save(tmp_path / "new.json")
    for loaded in (cpt.load(tmp_path / name) for name in ("old.json", "new.json")):
        np.testing.assert_array_equal(loaded.values, x)
        np.testing.assert_array_equal(loaded.fitted, fit.fitted)
        np.testing.assert_array_equal(loaded.details["posterior"], fit.details["posterior"])
        pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy())
