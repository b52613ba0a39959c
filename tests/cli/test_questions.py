"""`change-test`, `effect` and `screen`, and the report of many series."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import noise

ODD_NAME = "<b>a|b</b> [x](y) @me *z*"
COMMITS = [f"{hash_:07x}" for hash_ in np.random.default_rng(0).choice(2**28, 60, replace=False)]
COMMITS[57] = "1234567"


@pytest.fixture
def timings(run):
    """Two runs a commit. `slow_one` regresses in the last three commits, and another improves halfway."""
    values = 100 + noise((60, 3))
    values[57:, 0] *= 1.2
    values[30:, 1] *= 0.9
    wide = pd.DataFrame(values, pd.Index(COMMITS, name="commit"), ["slow_one", ODD_NAME, "steady"])
    wide.to_csv("wide.csv")
    rows = wide.reset_index().melt("commit", var_name="benchmark", value_name="time").drop(index=[5, 70])
    rows = pd.concat([rows.assign(run=each) for each in (1, 2)]).sort_index(kind="stable")
    rows.to_csv("timings.csv", index=False)
    return rows


def test_change_test(run):
    assert run("change-test nile.csv -m pettitt -f csv").table.loc[0, ["statistic", "cp"]].tolist() == [
        1617,
        28,
    ]
    assert json.loads(run("change-test nile.csv -f json").out)[0]["pvalue"] < 0.01


def test_effect_at_dates_and_with_a_control(run):
    table = run("effect steps.csv --at 2024-04-11,2024-07-22 -f csv").table
    assert table["size"].tolist() == pytest.approx([5, -5], abs=0.4)
    assert run("effect nile.csv --at 1899 --counterfactual -f csv").table["cumulative"].iloc[
        -1
    ] == pytest.approx(-17840)
    frame = pd.read_csv("steps.csv")
    frame.assign(treated=2 * frame["sales"] + noise(300, 5)).to_csv("both.csv", index=False)
    assert (
        run("effect both.csv --at 2024-04-11 -c treated --covariates sales -f csv").table["pvalue"][0] > 0.05
    )


@pytest.mark.parametrize(
    "source", ["timings.csv --by benchmark", "timings.csv --by benchmark -t commit", "wide.csv"]
)
def test_screen_fails_a_job_only_when_asked_and_only_for_what_was_asked(run, timings, source):
    outcome = run(f"screen {source} --min-change 3% -f json")
    flagged = [(row["series"], row["first_after"]) for row in json.loads(outcome.out)]
    assert (outcome.code, flagged) == (0, [("slow_one", "1234567"), (ODD_NAME, COMMITS[30])])
    assert run(f"screen {source} --direction up --recent 5 --fail").code == 3
    assert run(f"screen {source} --direction down --recent 5 --fail").code == 0


def test_screen_orders_hashes_by_their_dates_and_takes_each_measure(run, timings):
    days = timings["commit"].map(dict(zip(COMMITS, pd.date_range("2024", periods=60), strict=True)))
    timings.assign(date=days, memory=512).sample(frac=1, random_state=0).to_csv("dated.csv", index=False)
    table = run("screen dated.csv --by benchmark --recent 5 -f csv").table
    assert table[["series", "first_after"]].to_numpy().tolist() == [["slow_one / time", 1234567]]


def test_in_markdown_a_name_stays_text_in_its_own_cell(run, timings):
    assert run("screen timings.csv --by benchmark -o alerts.md").code == 0
    headline, _, _, _, first, second = Path("alerts.md").read_text().splitlines()
    assert headline.startswith("2 changes in 2 of 3 series")
    assert first.startswith("| slow_one | 1234567 | +")
    assert second.startswith(r"| &lt;b&gt;a\|b&lt;/b&gt; \[x\](y) @&#8203;me \*z\* | ")


def test_a_report_of_many_series_with_an_event(run, timings):
    assert run("report timings.csv --by benchmark --min-change 15% --event compiler=1234567").code == 0
    page = Path("timings.html").read_text()
    assert "1 change of over 15% in 1 of 3 series" in page
    assert "<div>compiler</div>" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("effect nile.csv --at 1492", "outside the series"),
        ("effect nile.csv --event dam=1899", "needs --plot"),
        ("detect nile.csv --plot a.png --event dam", "NAME=DATE"),
        ("detect nile.csv --min-change lots", "such as '3%'"),
        ("change-test timings.csv --by benchmark", "one series"),
        ("report nile.csv --fdr 0.1", "only to many series"),
    ],
)
def test_refusals(run, timings, line, message):
    outcome = run(line)
    assert outcome.code == 1
    assert message in outcome.err
