"""The default's scoreboard: python -m benchmarks.auto [PART ...] [--method NAME] [--penalty NAME].

The real series, and the kinds of ordinary series, are in ../shared. Any method or judge can be scored.
"""

import argparse
import functools
import importlib.util
import json
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import cptkit as cpt
from benchmarks import inputs
from benchmarks.auto_cases import BACKGROUNDS, change_free, three_steps, uneven_bends

SHARED = Path(__file__).resolve().parents[2] / "shared"
LENGTHS = (100, 500, 5000)
CLASSIC = ["blocks", "fms", "mix", "teeth", "stairs", "step"]
# Each collection's score, and the margin of its F1.
COLLECTIONS = {"rtt": ("f1", 2), "tssb": ("covering", 5), "skab": ("covering", 5)}


def each_of(function, names, *arguments):
    """A table with a row for each name, worked out on every core."""
    rows = Parallel(-1)(delayed(function)(name, *arguments) for name in names)
    return pd.DataFrame(rows, index=list(names))


def f1(fit, truth, margin=5):
    return cpt.metrics(fit, truth, margin=margin)["f1"].item()


def alarm_rate(name, n, seeds, detect=cpt.detect):
    return np.mean([len(detect(change_free(name, n, seed)).changepoints) > 0 for seed in seeds])


def steps_f1(name, seeds, detect=cpt.detect):
    return np.mean([f1(detect(x), truth) for x, truth in (three_steps(name, seed) for seed in seeds)])


def labelled(collection):
    """The true changes of each series, by name."""
    labels = json.loads((SHARED / "real" / collection / "labels.json").read_text())
    return {name: each["changes"] for name, each in labels.items()}


def real_series(collection, name):
    """The value columns alone."""
    return pd.read_csv(SHARED / "real" / collection / f"{name}.csv.gz").drop(columns="time", errors="ignore")


def score_real(name, collection, detect=cpt.detect):
    score, margin = COLLECTIONS[collection]
    fit, truth = detect(real_series(collection, name)), labelled(collection)[name]
    return {"score": cpt.metrics(fit, truth, margin=margin)[score].item(), "found": len(fit.changepoints)}


def turing(detect=cpt.detect):
    """Covering and F1 on the real univariate series of the Turing dataset."""
    return pd.DataFrame(
        cpt.metrics_annotated(detect(each), each.annotations, convention="tcpd").iloc[0].rename(name)
        for name, each in cpt.load_tcpd(path=SHARED / "tcpd").items()
        if each.values.ndim == 1 and not name.startswith("quality_control")
    )[["covering", "f1"]]


def kinds():
    specification = importlib.util.spec_from_file_location("ordinary", SHARED / "ordinary.py")
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module.KINDS


def score_kind(name, seeds, detect=cpt.detect):
    """The share of draws that are right and, where one change is found, how its 95% interval does."""
    kind, right, intervals = kinds()[name], [], []
    for seed in seeds:
        fit = detect(kind.draw(np.random.default_rng(seed)))
        right.append(f1(fit, kind.changes, kind.margin) >= 0.9 if kind.changes else not len(fit.changepoints))
        if len(kind.changes) == 1 == len(fit.changepoints):
            lower, upper = cpt.confint(fit)[["ci_lower", "ci_upper"]].iloc[0]
            intervals.append((lower <= kind.changes[0] <= upper, upper - lower + 1))
    covered, widths = np.transpose(intervals) if intervals else ([np.nan], [np.nan])
    share = np.mean(right)
    return {"right": share, "needed": kind.need, "covered": np.mean(covered), "width": np.median(widths)}


def score_background(name, seeds, detect):
    # Fewer of the long series, which cost the most.
    rates = {f"n = {n:,}": alarm_rate(name, n, seeds[:: 1 if n < 1000 else 4], detect) for n in LENGTHS}
    return rates | {"F1": steps_f1(name, seeds, detect)}


def score_clean(seed, detect):
    """F1 by method and series. `pelt` is told what changes."""
    series = {
        name: (each.values, each.changepoints, "var" if name == "varshift" else "mean")
        for name, each in cpt.datasets(seed=seed).items()
    }
    series["100 steps"] = inputs.steps(10_000, 100, seed=seed), inputs.truth(10_000, 100), "mean"
    series["30 bends"] = *uneven_bends(seed), "trend"
    scores = {}
    for name, (x, truth, change_in) in series.items():
        fits = {
            "auto": detect(x),
            "pelt": cpt.detect(x, "pelt", change_in=change_in),
            "wbs": cpt.detect(x, "wbs"),
        }
        scores |= {(name, method): f1(fit, truth) for method, fit in fits.items()}
    return scores


def real(seeds, detect):
    """Real series. Targets: rtt 0.68, tssb 0.84, skab 0.68, tcpd 0.78 and 0.82."""
    rows = {
        f"{name}, {score}": each_of(score_real, labelled(name), name, detect)["score"].mean()
        for name, (score, _) in COLLECTIONS.items()
    }
    return pd.Series(rows | {f"tcpd, {score}": mean for score, mean in turing(detect).mean().items()})


def ordinary(seeds, detect):
    """Kinds of ordinary series. Targets: 39 kinds pass, and intervals cover in 90%."""
    table = each_of(score_kind, kinds(), seeds[: len(seeds) // 4], detect)
    table["passes"] = (table["right"] >= table["needed"]).astype(int)
    return pd.concat([table, table.mean().to_frame("all").T.assign(passes=table["passes"].sum())])


def backgrounds(seeds, detect):
    """False alarms, and F1 on three steps in 500 points. Targets: at most 0.05, and at least 0.95."""
    return each_of(score_background, BACKGROUNDS, seeds, detect)


def clean(seeds, detect=cpt.detect):
    """Mean F1 on clean series. Targets: 0.90 on the classic six, and within 0.05 of pelt and wbs."""
    means = each_of(score_clean, seeds[: len(seeds) // 4], detect).mean()
    table = pd.Series(means.to_dict()).unstack(sort=False)
    return pd.concat([table, table.loc[CLASSIC].mean().to_frame("the classic six").T])


def main():
    parts = {part.__name__: part for part in (real, ordinary, backgrounds, clean)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"which of {', '.join(parts)} to print; by default, all")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--penalty", help="a named penalty. With one, auto judges by likelihood")
    parser.add_argument("--replicates", type=int, default=400, help="of a background; the rest take 1 in 4")
    parser.add_argument("--first-seed", type=int, default=10_000)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    options = {} if given.penalty is None else {"penalty": given.penalty}
    detect = functools.partial(cpt.detect, method=given.method, **options)
    for name in given.parts or parts:
        table = parts[name](range(given.first_seed, given.first_seed + given.replicates), detect)
        print(f"\n{parts[name].__doc__}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
