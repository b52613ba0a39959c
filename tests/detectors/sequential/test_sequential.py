"""focus, cpm, bocpd and ocd: R's recorded answers, and the defaults."""

import numpy as np
import pytest
from scipy import special

import cptkit as cpt
from benchmarks.run_lengths import MONITORS, alarms_of
from cptkit.detectors.sequential import cpm_monitor as cpm
from cptkit.detectors.sequential import ocd_monitor as ocd
from cptkit.detectors.sequential.watcher import Baseline
from tests.support import (
    case_series,
    noise,
    reference_cases,
    reference_series,
    reference_truth,
    steps,
    two_steps,
)

KOLMOGOROV_SMIRNOV = "Kolmogorov-Smirnov"


def threshold_gap(statistic):
    """Each side simulated its own thresholds: for Kolmogorov-Smirnov, on its own form of the statistic."""
    return 0.07 if statistic == KOLMOGOROV_SMIRNOV else 0.025


def rs_kolmogorov_smirnov(x, k):
    """R's form of the statistic, as the method's page describes it."""
    short, long = sorted((k, len(x) - k + 1))
    correction = 1 / 2 if long > 2 * short else 2 / 3 if long % short == 0 else 2 / 5
    below = x[:, None] <= x
    distance = np.abs(below[:k].mean(axis=0) - below[k:].sum(axis=0) / (len(x) - k + 1)).max()
    z = distance * np.sqrt(short * long / (short + long)) + correction / np.sqrt(long)
    return 1 - 2 * (np.exp(-2 * z**2) - np.exp(-8 * z**2))


def cpm_at_the_end(x, statistic):
    """The change and the statistic when the whole of x has been read."""
    watcher = cpm.cpm(Baseline(len(x) - 1, trusted=False), statistic=statistic, threshold=1e-9)
    return watcher.kernel(x[:, None], 0, *watcher.arguments)[1:3]


@pytest.mark.parametrize("case", reference_cases("cpm", lambda case: "first_alarm" in case["extra"]))
def test_cpm_has_rs_statistic_and_nearly_its_threshold(case):
    name, alarm = case["args"]["cpmType"], case["extra"]["first_alarm"]
    x = case_series(case)[: alarm["time"]]
    change, statistic = cpm_at_the_end(x, name)
    recorded, threshold = alarm["statistic"], alarm["threshold"]
    # Tied values share their mean score here, where R scores their mean rank.
    tolerance = 1e-4 if len(set(x)) < len(x) else 1e-8
    if name == KOLMOGOROV_SMIRNOV:
        assert rs_kolmogorov_smirnov(x, int(change)) == pytest.approx(recorded, abs=1e-9)
        (recorded, threshold), tolerance = special.kolmogi([1 - recorded, 1 - threshold]), 0.02
    assert change == alarm["changepoint"]
    assert statistic == pytest.approx(recorded, rel=tolerance)
    ours = cpm.run_limits(name, case["args"]["ARL0"])[alarm["time"]]
    assert ours == pytest.approx(threshold, rel=threshold_gap(name))


@pytest.mark.parametrize("case", reference_cases("cpm"))
def test_cpm_gives_rs_alarms_until_a_statistic_falls_between_the_two_thresholds(case):
    x, name, arl0, extra = case_series(case), case["args"]["cpmType"], case["args"]["ARL0"], case["extra"]
    table = cpt.detect(x, "cpm", statistic=name, arl0=arl0, startup=20).tidy()
    end, start = [(np.inf, 0)], 0
    ours = [*zip(table["alarm_time"], table["cp"], strict=True), *end]
    theirs = [*zip(extra["detection_times"], extra["changepoints_in_order"], strict=True), *end]
    for our, their in zip(ours, theirs, strict=False):
        if our[0] != their[0]:
            run = x[start : min(our[0], their[0])]
            assert cpm_at_the_end(run, name)[1] == pytest.approx(
                cpm.run_limits(name, arl0)[len(run)], rel=threshold_gap(name)
            )
            break
        assert our == their
        start = our[1]


@pytest.mark.parametrize("case", reference_cases("bocpd"))
def test_bocpd_gives_rs_path_and_run_lengths(case):
    hazard, extra, x = 1 / case["args"]["hazard_lambda"], case["extra"], case_series(case)
    options = {"hazard": hazard, "prior": [case["args"]["init_params"][name] for name in "mkab"]}
    assert cpt.detect(x, "bocpd", **options).changepoints.tolist() == case["changepoints"]
    details = cpt.detect(x, "bocpd", max_runs=len(x), **options).details
    assert details["map_run_length"].tolist() == extra["map_run_length"]
    # R sets aside the hazard for a run of length zero, which starts with the next observation.
    assert details["map_run_length_probability"] * (1 - hazard) == pytest.approx(
        extra["map_run_length_prob"], abs=6e-5
    )
    if "final_run_length_posterior" in extra:
        summary = details["run_length"]
        last = summary["row"] == len(x) - 1
        recorded = np.array(extra["final_run_length_posterior"])[summary["length"][last]]
        assert summary["probability"][last] * (1 - hazard) == pytest.approx(recorded, rel=1e-4)


def ocd_as_r(case, **options):
    """R fixes its baseline after `train` rows, and stops at the first alarm."""
    x, train = case_series(case), case["args"]["train"]
    known = (
        {"mean": x[:train].mean(axis=0), "sigma": x[:train].std(axis=0, ddof=1)}
        if train
        else {"mean": 0, "sigma": 1}
    )
    return cpt.monitor("ocd", **known, **options), x[train:], train


@pytest.mark.parametrize("case", reference_cases("ocd", lambda case: case["args"]["thresh"] != "MC"))
def test_ocd_has_rs_alarm_and_statistics(case):
    watch, x, train = ocd_as_r(case, threshold=list(case["args"]["thresh"].values()))
    assert (watch.update(x)["time"][:1] + train).tolist() == case["changepoints"]
    watch, x, train = ocd_as_r(case, threshold=[1e9] * 3)
    watch.update(x[: case["changepoints"][0] - train] if case["changepoints"] else x)
    assert watch._test._watcher.state["statistics"] == pytest.approx(
        list(case["extra"]["statistics_at_stop"].values())
    )


@pytest.mark.parametrize("case", reference_cases("ocd", lambda case: case["args"]["thresh"] == "MC"))
def test_ocd_agrees_with_rs_simulated_thresholds(case):
    watch, x, train = ocd_as_r(case, arl0=case["args"]["patience"])
    runs = case["extra"]["runs"]
    # R's seeds give alarms up to one row apart.
    alarms = (watch.update(x)["time"][:1] + train).tolist()
    assert any(alarms == pytest.approx(run["changepoints"], abs=1) for run in runs)
    recorded = np.mean([list(run["thresholds"].values()) for run in runs], axis=0)
    assert watch.settings["threshold"] == pytest.approx(recorded, rel=0.07)


def test_beyond_its_table_ocd_takes_the_papers_safe_thresholds():
    bound = ocd.ocd(Baseline(5, 30), arl0=5000, beta=2).settings["threshold"]
    assert bound == pytest.approx([17.029, 106.986, 134.981], abs=0.001)


@pytest.mark.parametrize(
    "name", [name for name, row in MONITORS.items() if row[0] in ("focus", "cpm", "bocpd", "ocd")]
)
def test_by_default_noise_seldom_raises_a_false_alarm(name):
    assert alarms_of(*MONITORS[name], n=200, series=150) <= 0.1
    if name in ("focus", "bocpd", "cpm Student", "ocd, 5 columns"):
        assert alarms_of(*MONITORS[name], n=2000, series=100) <= 0.1


@pytest.mark.parametrize("method", ["cpm", "bocpd"])
def test_by_default_the_reference_series_are_segmented_as_well_as_by_r(method):
    ours, theirs = [], []
    for case in (each.values[0] for each in reference_cases(method)):
        x = reference_series(case["series"] if case else "nile")
        fit = cpt.detect(x, method, change_in=case["change_in"])
        for scores, found in ((ours, fit.changepoints), (theirs, case["changepoints"])):
            scores.append(cpt.metrics(found, reference_truth(case["series"]), len(x))["f1"].item())
    assert np.mean(ours) >= np.mean(theirs) - 0.02


@pytest.mark.parametrize("name", ["mv_sparse_mean", "mv_dense_mean", "mv_no_change"])
def test_ocd_locates_every_change_of_the_reference_series(name):
    assert cpt.detect(reference_series(name), "ocd").changepoints == pytest.approx(
        reference_truth(name), abs=3
    )


@pytest.mark.parametrize("method", ["focus", "cpm", "ocd"])
def test_a_replay_keeps_the_alarm_apart_from_the_location(method):
    x = two_steps()
    x[50] = np.nan
    fit = cpt.detect(x, method)
    assert fit.changepoints.tolist() == [101, 203]
    assert (fit.tidy()["alarm_time"] - fit.changepoints).between(1, 5).all()
    assert fit.settings["arl0"] == 30 * 299


@pytest.mark.parametrize(
    ("method", "options", "within"),
    # bocpd keeps few of the old run lengths, and ocd looks for shifts of about beta or more.
    [("focus", {}, 10_000), ("cpm", {}, 10_000), ("bocpd", {}, 20_000), ("ocd", {"beta": 0.1}, 10_000)],
)
def test_a_faint_step_in_a_long_series_is_found(method, options, within):
    fit = cpt.detect(steps(200_000, 1, jump=0.05), method, **options)
    assert fit.changepoints == pytest.approx([100_000], abs=within)


@pytest.mark.parametrize("method", ["focus", "bocpd", "ocd"])
def test_the_shortest_noiseless_step_is_found(method):
    assert cpt.detect([0] * 5 + [9] * 5, method).changepoints.tolist() == [5]


@pytest.mark.parametrize("method", ["cpm", "bocpd"])
def test_mean_and_variance_models_are_not_fooled_by_ties(method):
    stuck = noise(300)
    stuck[100:200] = 0.5
    for x, expected in (
        (two_steps(), [101, 203]),
        (noise(300), []),
        (np.round(noise(300)), []),
        (stuck, [100, 200]),
    ):
        assert cpt.detect(x, method, change_in="meanvar").changepoints.tolist() == expected


def test_bocpd_gives_a_clear_change_more_probability_than_a_doubtful_one():
    x = noise(600) + np.repeat([0, 5, 5.6], 200)
    clear, doubtful = cpt.detect(x, "bocpd").tidy()["posterior"]
    assert clear > 0.99 > doubtful > 0.3


def test_bocpds_blocks_join_up_and_its_summary_stays_small():
    x = steps(9000, 8, jump=3)
    fit = cpt.detect(x, "bocpd")
    assert fit.changepoints == pytest.approx(np.arange(1000, 9000, 1000), abs=2)
    assert fit.details["posterior"].sum() == pytest.approx(8, abs=0.3)
    assert len(np.unique(fit.details["run_length"]["row"])) == 400


def test_the_run_length_plot_holds_a_whole_distribution_at_each_time(tmp_path):
    plot = cpt.detect(cpt.load_example("nile"), "bocpd").plot("run_length")
    totals = plot.data.groupby("end")["probability"].sum()
    assert totals.index.tolist() == list(range(1871, 1971))
    assert totals.to_numpy() == pytest.approx(1, abs=0.01)
    plot.save(tmp_path / "run_length.png", dpi=30, verbose=False)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("focus", {"arl0": 500, "threshold": 9}, "one or the other"),
        ("cpm", {"statistic": "Wilcoxon"}, "Mann-Whitney"),
        ("cpm", {"startup": 400}, "too short"),
        ("bocpd", {"hazard": 100}, "between 0 and 1"),
        ("bocpd", {"prior": (0, 1, 1)}, "four numbers"),
        ("bocpd", {"prior": (0, 1, 1, 1), "sigma": 1}, "one or the other"),
        ("bocpd", {"prior": (1e200, 1, 1, 1)}, "own units"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(method, options, message):
    with pytest.raises(ValueError, match=message):
        cpt.detect(two_steps(), method, **options)
