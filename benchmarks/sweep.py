"""The default's time for each value, on every real series and every ordinary kind made long.

python -m benchmarks.sweep [--n 1000000]. Times are the processor's, on one core.
"""

import argparse
import time

import numpy as np
import pandas as pd

import cptkit as cpt
from benchmarks.auto import COLLECTIONS, kinds, labelled, real_series
from cptkit.core.cores import as_task


def stretched(draw, n):
    """Draws of one kind end to end, up to n values. Dates go on at the same spacing, if they can."""
    rng, first = np.random.default_rng(1), draw(np.random.default_rng(0))
    values = np.concatenate([np.asarray(draw(rng), float) for _ in range(max(n // np.size(first), 1))])
    if isinstance(index := getattr(first, "index", None), pd.DatetimeIndex):
        step = np.diff(index.to_numpy()).min().astype("timedelta64[s]")
        if step * len(values) < np.timedelta64(3000 * 365, "D"):
            return pd.DataFrame(values, np.datetime64("2000-01-03", "s") + step * np.arange(len(values)))
    return values


def inputs(n):
    for collection in COLLECTIONS:
        for name in labelled(collection):
            yield f"{collection}/{name}", real_series(collection, name)
    for name, kind in kinds().items():
        yield name, stretched(kind.draw, n)
    yield "a rounded trend", np.rint(np.linspace(0, 5000, n) + 0.1 * np.random.default_rng(1).normal(size=n))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=10**6)
    times = {}
    for name, x in inputs(parser.parse_args().n):
        with as_task():
            cpt.detect(x[:2000])
            started = time.thread_time()
            cpt.detect(x)
        times[name] = (time.thread_time() - started) / np.size(x) * 1e6
    table = pd.Series(times).sort_values(ascending=False)
    print(f"Microseconds a value: median {table.median():.1f} of {len(table)}, and the slowest are")
    print(table.head(8).round(1).to_string())


if __name__ == "__main__":
    main()
