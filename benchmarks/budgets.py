"""Measure the costs that have a budget rather than a peer: python -m benchmarks.budgets [WORD ...]."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import pandas as pd
import pyarrow.csv

import cptkit as cpt
from benchmarks.inputs import steps
from benchmarks.race import best_times, duration
from cptkit.registry import TABLE

NILE = "import cptkit as cpt; cpt.detect(cpt.load_example('nile'))"
SHORT = "import numpy as np; x = np.random.default_rng(1).normal(size=600) + 2 * (np.arange(600) // 150 % 2)"
OSCILLATING = """
import time, numpy as np, cptkit as cpt, benchmarks
t, rng = np.arange(8000), np.random.default_rng(1)
x = np.sin(t * np.where(t < 4000, 0.3, 0.45)) + 0.3 * rng.normal(size=8000)
cpt.detect(x)
started = time.perf_counter()
for _ in range(40):
    cpt.detect(x)
print((time.perf_counter() - started) / 40)
"""
BATCH = """
import time, cptkit as cpt
from benchmarks.inputs import steps
series = {{seed: steps(300, 1, seed=seed) for seed in range(8000)}}
cpt.detect(series[0])
started = time.perf_counter()
cpt.batch(series, n_jobs={jobs})
print(time.perf_counter() - started)
"""
LONG_SEARCH = """
import resource, time, numpy as np, cptkit as cpt
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
n = {n}
x = np.random.default_rng(1).standard_normal(n)
x.reshape(100, -1)[1::2] += 1.5
cpt.detect(x[:100_000], "pelt")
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


def uncached(*arguments):
    with tempfile.TemporaryDirectory() as empty:
        python(*arguments, NUMBA_CACHE_DIR=empty)


def first_answer():
    """New processes with no compiled cache, against one that runs ruptures."""

    def peer():
        python("-c", f"{SHORT}; import ruptures; ruptures.KernelCPD().fit(x).predict(pen=19)")

    def detect(method):
        return lambda: uncached("-c", f"{SHORT}; import cptkit; cptkit.detect(x, {method!r})")

    yield (
        "`detect` on 600 points with no cache, against ruptures",
        ratio(detect("auto"), peer),
        "at most 1.5x",
    )
    rows = [row for row in TABLE.values() if row.cost in ("linear", "variable") and not row.alias_of]
    times = {row.name: timed(detect(row.name)) for row in rows if row.name != "geomcp"}
    slowest = max(times, key=times.get)
    yield (
        f"the same for the slowest of {len(times)} methods, `{slowest}`",
        ratio(detect(slowest), peer),
        "at most 2.5x",
    )
    with tempfile.TemporaryDirectory() as folder:
        nile = resources.files("cptkit.data") / "nile.csv"
        measured = ratio(
            lambda: uncached("-m", "cptkit", "report", str(nile), "-o", f"{folder}/a.html"), peer
        )
    yield "`cptkit report` on 100 rows with no cache, against the same", measured, "at most 4x"


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def two_processes():
    def seconds(count):
        with ThreadPoolExecutor(count) as pool:
            return max(map(float, pool.map(lambda _: python("-c", OSCILLATING), range(count))))

    alone, together = (min(seconds(count) for _ in range(3)) for count in (1, 2))
    measured = f"{together / alone:.2f}x ({duration(together)} against {duration(alone)})"
    yield "`detect` on 8,000 oscillating points: two processes at once against one", measured, "at most 1.3x"


def two_cores_for_the_default():
    """Each in a new process, so that starting the workers counts."""
    one, two = (float(python("-c", BATCH.format(jobs=jobs))) for jobs in (1, -1))
    measured = f"{one / two:.1f}x ({duration(one)} against {duration(two)})"
    yield "`batch` with `auto`, 8,000 of 300 points: one core against two", measured, "at least 1.6x"


def two_cores():
    frame = pd.DataFrame({seed: steps(500, 2, seed=seed) for seed in range(20_000)})
    long, fit = (
        {seed: steps(20_000, 10, seed=seed) for seed in range(20)},
        cpt.detect(steps(20_000, 10), "pelt"),
    )

    studies = {
        "`power`, n = 200, 20,000 replicates": lambda jobs: cpt.power(200, 1, n_sim=20_000, n_jobs=jobs),
        "`batch` with `pelt`, 20,000 of 500 points": lambda jobs: cpt.batch(frame, "pelt", n_jobs=jobs),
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
        first_answer,
        two_processes,
        two_cores_for_the_default,
        two_cores,
        long_file,
        drawing,
    ):
        if not sys.argv[1:] or any(word in measure.__name__ for word in sys.argv[1:]):
            for row in measure():
                print("|", " | ".join(row), "|", flush=True)
