"""Score `screen` on simulated benchmarks, and race it against asv and Apache Otava.

    python -m benchmarks.screen [--ci] [--peers PYTHON]

PYTHON is an interpreter that has the packages asv and apache-otava. The race is on three suites, and a time
is the least of the three, on one core.
"""

import argparse
import functools
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import cptkit as cpt

NOISES = ("plain", "outliers", "two modes", "lasting modes")
LEAST, LARGE, MARGIN = 0.03, 0.05, 10


def suite(seed, n_series=2000, n=200, changed=0.1):
    """(commits, series) timings, and each series' noise, true change and its place.

    Noise is 0.5% to 3%. Outliers are 3% of the values, 10% to 50% slow. A second mode is 4% to 12% slow, for
    15% to 45% of the values, and where it lasts, for 3 to 6 commits on average. A tenth of the series change
    by 1% to 25%, evenly on a log scale, anywhere but the first and last ten commits, and four in five of
    those rise.
    """
    rng, kind = np.random.default_rng(seed), np.arange(n_series) % 4
    noise = rng.normal(size=(n, n_series)) * rng.uniform(0.005, 0.03, n_series)
    noise += (kind == 1) * (rng.random((n, n_series)) < 0.03) * rng.uniform(0.1, 0.5, (n, n_series))
    share = rng.uniform(0.15, 0.45, n_series)
    leave = np.where(kind == 3, 1 / rng.uniform(3, 6, n_series), 1 - share)
    slow, gap = rng.random(n_series) < share, (kind >= 2) * rng.uniform(0.04, 0.12, n_series)
    for row in noise:
        slow = rng.random(n_series) < np.where(slow, 1 - leave, leave * share / (1 - share))
        row += gap * slow
    change = np.exp(rng.uniform(np.log(0.01), np.log(0.25), n_series)) * rng.choice(
        [1, -1], n_series, p=[0.8, 0.2]
    )
    change *= rng.permutation(n_series) < n_series * changed
    cp = rng.integers(MARGIN, n - MARGIN + 1, n_series)
    levels = 10 ** rng.uniform(-3, 3, n_series) * (1 + change * (np.arange(n)[:, None] >= cp))
    return levels * (1 + noise), pd.DataFrame({"noise": np.array(NOISES)[kind], "change": change, "cp": cp})


def score(alerts, truth):
    """Of (series, cp, sign) rows: which large rises have one near them, and which alerts are false."""
    series, cp, sign = np.array(alerts, dtype=np.int64).reshape(-1, 3).T
    change, place = truth["change"].to_numpy()[series], truth["cp"].to_numpy()[series]
    right = change * sign >= LEAST
    right[right] = ~pd.Series(series[right]).duplicated().to_numpy()  # a second alert for one change is false
    near = (change * sign > 0) & (np.abs(cp - place) <= MARGIN)
    large = truth[truth["change"] >= LARGE]
    false = pd.DataFrame({"noise": truth["noise"].to_numpy()[series], "false": ~right})
    return large.assign(found=large.index.isin(series[near])), false


def ours(timings):
    table = cpt.screen(timings, min_change=f"{100 * LEAST:g}%", n_jobs=1).tidy()
    return np.column_stack((table["series"], table["cp"], np.sign(table["size"])))


def recent_rises(commits, rise, count=200):
    """The share found, by noise, of single rises in the last few commits of a suite of 200 series."""
    timings, truth = suite(0, count, n=200, changed=0)
    found = []
    for series in range(count):
        own = timings.copy()
        own[-commits:, series] *= 1 + rise
        table = cpt.screen(own, min_change=f"{100 * LEAST:g}%", direction="up", recent=10, n_jobs=1).tidy()
        found.append(series in table["series"].tolist())
    return truth.assign(found=found).groupby("noise")["found"].mean()


def quiet_alarms(count):
    """The share of change-free suites of 200 series with any alert, and with one for a recent rise."""
    suites = [suite(seed, 200, changed=0)[0] for seed in range(count)]
    asked = functools.partial(cpt.screen, min_change=f"{100 * LEAST:g}%", n_jobs=1)
    every = np.mean([len(asked(each).flagged) > 0 for each in suites])
    return every, np.mean([len(asked(each, direction="up", recent=10).flagged) > 0 for each in suites])


def timed(timings):
    started = time.process_time()
    return {"alerts": ours(timings), "seconds": time.process_time() - started}


def peers(python, timings):
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "timings.npy"), timings)
        script = Path(__file__).with_name("screen_peers.py")
        return json.loads(subprocess.check_output([python, "-P", script, path, str(LEAST)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--suites", type=int, default=10)
    parser.add_argument("--ci", action="store_true", help="also score recent rises, and change-free suites")
    args = parser.parse_args()
    scores = [score(ours(timings), truth) for timings, truth in map(suite, range(args.suites))]
    large, alerts = (pd.concat(each) for each in zip(*scores, strict=True))
    table = pd.concat(
        (large.groupby("noise")["found"].mean(), alerts.groupby("noise")["false"].mean()), axis=1
    )
    table.loc["all"] = large["found"].mean(), alerts["false"].mean()
    print(f"{args.suites} suites: {len(large)} large rises, {len(alerts)} alerts\n{table.round(3)}")
    found, false = np.transpose([(each[0]["found"].mean(), each[1]["false"].mean()) for each in scores])
    print(f"the worst suite: found {found.min():.1%}, false {false.max():.1%}\n")

    if args.ci:
        cases = [(2, 0.2), (3, 0.1), (3, 0.2), (5, 0.1)]
        print(
            pd.DataFrame({f"{rise:.0%} in {commits}": recent_rises(commits, rise) for commits, rise in cases})
        )
        print(
            "change-free suites with an alert: {:.0%}, or {:.0%} of a recent rise\n".format(
                *quiet_alarms(100)
            )
        )

    rows = []
    for timings, truth in map(suite, range(3)):
        answers = {"screen": timed(timings)} | (peers(args.peers, timings) if args.peers else {})
        for name, answer in answers.items():
            large, alerts = score(answer["alerts"], truth)
            counts = len(large), large["found"].sum(), len(alerts), alerts["false"].sum()
            rows.append((name, answer["seconds"], *counts))
    tools = pd.DataFrame(
        rows, columns=["tool", "seconds", "large rises", "found", "alerts", "false"]
    ).groupby("tool")
    table = tools.sum().assign(seconds=tools["seconds"].min())
    print(table.assign(ratio=table["seconds"] / table["seconds"]["screen"]).round(2).to_string())


if __name__ == "__main__":
    main()
