"""Intervals and stability on the kinds of series that people bring."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from benchmarks.auto import kinds, score_kind
from benchmarks.doubts import null_rates, stepped
from tests.support import noise, shared


@pytest.fixture(autouse=True)
def _needs_the_kinds():
    shared("ordinary.py")


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("step in a short series", 8),
        ("both modes move", 6),
        ("a rate of events", 12),
        ("held readings step", 10),
        ("a price halves", 2),
        ("a step in a drift", 2),
        ("a step under bursts", 8),
        ("office load rises", 3),
        ("smooth noise grows", 10),
        ("the season shrinks", 16),
        ("the frequency rises", 50),
        ("memory appears", 50),
        ("one of fifty columns, with gaps", 5),
    ],
)
def test_the_defaults_intervals_cover_and_are_narrow(name, widest):
    score = score_kind(name, range(30))
    assert score["covered"] >= 0.85  # of 30 draws: `python -m benchmarks.auto ordinary` takes more
    assert score["width"] <= widest


@pytest.mark.parametrize("transform", [np.positive, np.exp])
def test_a_rise_in_real_page_views_is_placed_within_weeks(transform):
    fit = cpt.detect(transform(cpt.read(shared("real/calendar/views_r_log.csv"))))
    table, rise = cpt.confint(fit), pd.Timestamp("2010-07-19")
    row = table.loc[(table["first_after"] - rise).abs().idxmin()]
    assert row["ci_lower_label"] <= rise <= row["ci_upper_label"]
    assert row["ci_upper_label"] - row["ci_lower_label"] <= pd.Timedelta(weeks=8)


@pytest.mark.parametrize(("name", "n_fits"), [("persistence through noise", 20), ("office hours", 3)])
def test_pelts_false_changes_are_doubtful(name, n_fits):
    rates = null_rates(kinds()[name].draw, (), "pelt", n_fits, 20)
    assert len(rates) > 50
    assert np.mean(rates > 0.2) >= 0.8


@pytest.mark.parametrize("name", ["persistence through noise", "office hours"])
def test_a_false_change_is_doubtful_however_seldom_the_default_errs(name):
    """The default is made to err, and then refitted as it is by default."""
    rates = []
    for seed in range(10):
        x = kinds()[name].draw(np.random.default_rng(seed))
        forced = cpt.detect(x, n_changes=1)
        fit = dataclasses.replace(forced, detector=forced.detector.replace(n_changes=None))
        rates += cpt.stability(fit, n_boot=10, n_jobs=1).null_rate.tolist()
    assert np.mean(np.array(rates) > 0.05) >= 0.7


@pytest.mark.parametrize("method", ["auto", "pelt"])
def test_real_steps_in_plain_noise_are_not_doubted(method):
    rates = null_rates(*stepped(300, 3, 2.0), method, 8, 10)
    assert len(rates) >= 24
    assert rates.max() == 0


@pytest.mark.parametrize("method", ["auto", "pelt"])
@pytest.mark.parametrize("name", ["a step in a drift", "a price halves", "office load rises"])
def test_a_real_step_stays_stable_in_a_drift_or_a_season(name, method):
    kind = kinds()[name]
    table = cpt.stability(kind.draw(np.random.default_rng(0)), method, n_boot=10).tidy().set_index("cp")
    assert table.loc[kind.changes[0], "stability"] >= 0.9
    assert table.loc[kind.changes[0], "null_rate"] == 0


def test_two_bends_that_make_a_step_are_not_doubted():
    fit = cpt.detect(noise(140) + 8 * (np.arange(140) >= 70), "cpop")
    assert fit.changepoints.tolist() == [70, 71]
    assert fit.evidence.significant.tolist() == [0, 1]
