"""Measure the costs that have a budget rather than a peer: python -m benchmarks.budgets [WORD ...]."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import resources

import joblib
import pandas as pd
import pyarrow.csv

import cptkit as cpt
from benchmarks.inputs import steps
from benchmarks.race import best_times, duration

NILE = "import cptkit as cpt; cpt.detect(cpt.load_example('nile'))"
LONG_SEARCH = """
import resource, time, numpy as np, cptkit as cpt
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
n = {n}
x = np.random.default_rng(1).standard_normal(n)
x.reshape(100, -1)[1::2] += 1.5
cpt.detect(x[:1000], "pelt")
before, started = peak(), time.perf_counter()
cpt.detect(x, "pelt")
print(time.perf_counter() - started, (peak() - before) / n)
"""


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def ratio(first, second):
    _, (a, b) = best_times([first, second])
    return f"{a / b:.1f}x ({duration(a)} against {duration(b)})"


def default_against_pelt():
    for n, k, budget in ((10**6, 100, 50), (500, 3, 300)):
        x = steps(n, k)
        measured = ratio(lambda x=x: cpt.detect(x), lambda x=x: cpt.detect(x, "pelt"))
        yield f"`auto` against `pelt` on steps({n:,}, {k})", measured, f"at most {budget}x"


def long_search():
    (short, _), (long, size) = (
        map(float, python("-c", LONG_SEARCH.format(n=n)).split()) for n in (10**7, 10**8)
    )
    yield "`pelt` at n = 1e8 against 1e7", f"{long / short:.1f}x ({duration(long)})", "at most 15x"
    yield "its memory beyond the input", f"{size:.0f} bytes a point", "at most 32"


def start_up():
    measured = ratio(lambda: python("-c", NILE), lambda: python("-c", "import numba, pandas"))
    yield "a new process on the Nile, against importing Numba and pandas", measured, "at most 2x"
    with tempfile.TemporaryDirectory() as empty:
        started = time.perf_counter()
        python("-c", NILE, NUMBA_CACHE_DIR=empty)
        yield "the first `detect` after installation", duration(time.perf_counter() - started), "at most 15 s"


def each_method_from_the_shell():
    """Whole commands on the Nile: with an empty cache, and then again."""
    nile, first, later = resources.files("cptkit.data") / "nile.csv", {}, {}
    for method in cpt.methods().query("available and alias_of.isna()")["method"]:
        with tempfile.TemporaryDirectory() as empty:
            for seconds in (first, later):
                started = time.perf_counter()
                python("-m", "cptkit", "detect", str(nile), "--method", method, NUMBA_CACHE_DIR=empty)
                seconds[method] = time.perf_counter() - started
    for name, seconds in (("first use", first), ("later", later)):
        slowest = max(seconds, key=seconds.get)
        measured = (
            f"median {duration(statistics.median(seconds.values()))}, at most {duration(seconds[slowest])}"
        )
        yield f"`cptkit detect` on the Nile with each method, {name}", f"{measured} (`{slowest}`)", ""


def two_cores():
    frame = pd.DataFrame({seed: steps(500, 2, seed=seed) for seed in range(20_000)})
    long, fit = (
        {seed: steps(20_000, 10, seed=seed) for seed in range(20)},
        cpt.detect(steps(20_000, 10), "pelt"),
    )

    def on_processes(jobs):
        with joblib.parallel_config(backend="loky"):
            return cpt.batch(frame.iloc[:, :2000], n_jobs=jobs)

    studies = {
        "`power`, n = 200, 20,000 replicates": lambda jobs: cpt.power(200, 1, n_sim=20_000, n_jobs=jobs),
        "`batch` with `pelt`, 20,000 of 500 points": lambda jobs: cpt.batch(frame, "pelt", n_jobs=jobs),
        "`batch` with `auto`, 2,000 of 500 points": lambda jobs: cpt.batch(frame.iloc[:, :2000], n_jobs=jobs),
        "the same on warm `loky` processes": on_processes,
        "`benchmark`, 20 of 20,000 points": lambda jobs: cpt.benchmark(long, n_jobs=jobs),
        "`stability` of `pelt`, 20,000 points": lambda jobs: cpt.stability(fit, n_jobs=jobs),
    }
    for name, study in studies.items():
        measured = ratio(lambda study=study: study(1), lambda study=study: study(2))
        yield f"{name}: one core against two", measured, "at least 1.6x"


def long_file():
    with tempfile.TemporaryDirectory() as folder:
        path, times = f"{folder}/long.csv", pd.date_range("2020", periods=10**7, freq="s")
        table = pyarrow.table({"time": times.as_unit("s"), "value": steps(10**7, 100).round(4)})
        pyarrow.csv.write_csv(table, path)
        for method in ("pelt", "auto"):
            measured = ratio(
                lambda method=method: python("-m", "cptkit", "detect", path, "--method", method),
                lambda: python("-c", f"import pandas; pandas.read_csv({path!r}, parse_dates=['time'])"),
            )
            yield (
                f"`cptkit detect` with `{method}` on ten million dated rows, against pandas' read",
                measured,
                "near 1x",
            )


def drawing():
    fit = cpt.detect(steps(10**6, 100), "pelt")
    with tempfile.TemporaryDirectory() as folder:
        _, (seconds,) = best_times([lambda: fit.plot().save(f"{folder}/plot.png", verbose=False)])
    yield "a plot of a million points, to PNG", duration(seconds), "a few seconds"


if __name__ == "__main__":
    print("| what | measured | budget |\n|---|---|---|")
    for measure in (
        default_against_pelt,
        long_search,
        start_up,
        each_method_from_the_shell,
        two_cores,
        long_file,
        drawing,
    ):
        if not sys.argv[1:] or any(word in measure.__name__ for word in sys.argv[1:]):
            for row in measure():
                print("|", " | ".join(row), "|", flush=True)
