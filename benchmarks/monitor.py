"""Measure the default monitor: run lengths, delays, real metrics, chunking and resuming, and speed.

    python -m benchmarks.monitor [--seed 0] [--streams 30] [--shifts 100] [--shared FOLDER]

Each stream has a baseline of 1,000 points. FOLDER holds real/nab and saved/1, and is by default the one that
the tests use.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import cptkit as cpt
from cptkit.compiled.interpreter import compile_everything
from tests.support import SHARED

BASELINE, WATCHED = 1000, 10_000


class Stream(NamedTuple):
    """`sigma` is the noise's deviation, without spikes and within a mode. A shift is due `within` so many."""

    draw: Callable[[np.random.Generator, int], np.ndarray]
    sigma: float = 1.0
    within: int | None = 12


def autoregressive(phi, within):
    def draw(rng, n):
        return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=n + 200))[200:]

    return Stream(draw, within=within)


def lingering(rng, n):
    """1 in the second mode, which lasts 7 points on average, against 20 for the first."""
    lengths = np.column_stack((rng.geometric(0.05, n), rng.geometric(0.15, n))).ravel()
    return lengths.cumsum().searchsorted(np.arange(n), "right") % 2


def phases(rng, n, period):
    return (np.arange(n) + rng.integers(period)) % period / period


def plus_noise(signal, **more):
    return Stream(lambda rng, n: signal(rng, n) + rng.normal(size=n), **more)


STREAMS = {
    "Gaussian": plus_noise(lambda rng, n: 0),
    "AR(0.3)": autoregressive(0.3, 12),
    "AR(0.5)": autoregressive(0.5, 30),
    "AR(0.7)": autoregressive(0.7, 30),
    "AR(0.75)": autoregressive(0.75, 30),
    "AR(0.9)": autoregressive(0.9, None),
    "t(3)": Stream(lambda rng, n: rng.standard_t(3, n), 3**0.5),
    "Poisson(2)": Stream(lambda rng, n: rng.poisson(2, n).astype(float), 2**0.5),
    "Poisson(0.2)": Stream(lambda rng, n: rng.poisson(0.2, n).astype(float), 0.2**0.5),
    "2% spikes": plus_noise(lambda rng, n: (rng.random(n) < 0.02) * rng.uniform(8, 30, n)),
    "two modes": plus_noise(lambda rng, n: 6 * (rng.random(n) < 0.3), within=30),
    "two lingering modes": plus_noise(lambda rng, n: 8 * lingering(rng, n), within=30),
    "smooth season of 24": plus_noise(lambda rng, n: 5 * np.sin(2 * np.pi * phases(rng, n, 24))),
    "smooth season of 288": plus_noise(lambda rng, n: 10 * np.sin(2 * np.pi * phases(rng, n, 288))),
    "on-off day of 24": plus_noise(lambda rng, n: 15 * (phases(rng, n, 24) < 0.4)),
    "on-off day of 288": plus_noise(lambda rng, n: 15 * (phases(rng, n, 288) < 0.4)),
}


def run_length(stream, arl0, streams, rng):
    """Over `arl0`, counting every point after the baseline."""
    draws = (stream.draw(rng, BASELINE + WATCHED) for _ in range(streams))
    alarms = sum(len(cpt.monitor(baseline=BASELINE, arl0=arl0).update(x)) for x in draws)
    return streams * WATCHED / max(alarms, 1) / arl0


def delays(stream, size, shifts, rng, method="auto", patience=200):
    """For shifts of so many deviations, up and down in turn, within 300 points of the baseline."""
    found = []
    for i in range(shifts):
        cp = int(rng.integers(300))
        x = stream.draw(rng, BASELINE + cp + patience)
        x[BASELINE + cp :] += size * stream.sigma * (-1) ** i
        times = cpt.monitor(method, BASELINE).update(x)["time"] - cp
        found.append(min(times[times > 0], default=patience))
    return np.array(found)


def nab_score(folder):
    """Alarms outside windows per 10,000 points, the windows with an alarm, and all the windows."""
    outside = points = hit = windows = 0
    for name, labels in json.loads((folder / "labels.json").read_text()).items():
        x = pd.read_csv(folder / f"{name}.csv.gz")["value"].to_numpy(float)
        baseline, spans = int(0.15 * len(x)), np.reshape(labels["windows"], (-1, 2))
        rows = baseline + cpt.monitor(baseline=baseline).update(x)["time"].to_numpy() - 1
        inside = (spans[:, :1] <= rows) & (rows < spans[:, 1:])
        outside, points = outside + np.sum(~inside.any(axis=0)), points + len(x) - baseline
        hit, windows = hit + inside.any(axis=1).sum(), windows + len(spans)
    return 10_000 * outside / points, hit, windows


def resumes_alike(x, rng, pieces=12, **options):
    """Whether random pieces, with a save and a load after each, give the alarms of one update."""
    watch = cpt.monitor(**options)
    with tempfile.TemporaryDirectory() as folder:
        cuts = [0, *np.sort(rng.integers(len(x), size=pieces - 1)), len(x)]
        for start, stop in pairwise(cuts):
            watch.update(x[start:stop])
            watch.save(Path(folder, "watch.json"))
            watch = cpt.load(Path(folder, "watch.json"))
    return watch.tidy().equals(cpt.monitor(**options).update(x))


def version_1_resumes(folder):
    expected = json.loads((folder / "expected.json").read_text())
    alarms = {
        path.stem: cpt.load(path).update(expected["next_values"]) for path in folder.glob("monitor_*.json")
    }
    return [table[["time", "cp"]].to_numpy().tolist() == expected[name] for name, table in alarms.items()]


def seconds(method, x):
    start = time.process_time()
    cpt.monitor(method, BASELINE).update(x)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--streams", type=int, default=30, help="of 10,000 points, for each run length")
    parser.add_argument("--shifts", type=int, default=100)
    parser.add_argument("--shared", type=Path, default=SHARED)
    arguments = parser.parse_args()
    rng, alike = np.random.default_rng(arguments.seed), []
    compile_everything()

    print("| stream | arl0 = 2,000 | arl0 = 10,000 | median delay | caught |\n|---|---|---|---|---|")
    for name, stream in STREAMS.items():
        short = run_length(stream, 2000, max(arguments.streams // 3, 1), rng)
        long = run_length(stream, 10_000, arguments.streams, rng)
        waits, within = delays(stream, 3, arguments.shifts, rng), stream.within or 60
        caught = f"{np.mean(waits <= within):.0%} within {within}"
        print(f"| {name} | {short:.1f} | {long:.1f} | {np.median(waits):.0f} | {caught} |", flush=True)
        alike.append(resumes_alike(stream.draw(rng, 3000) + np.repeat([0, 6, 0], 1000), rng, arl0=200))

    ours, theirs = (
        delays(
            STREAMS["Gaussian"], 1, 4 * arguments.shifts, np.random.default_rng(arguments.seed), method
        ).mean()
        for method in ("auto", "focus")
    )
    print(f"\nMean delay for a shift of 1: {ours:.1f}, against {theirs:.1f} for focus ({ours / theirs:.2f}x)")
    print(f"The same alarms in pieces, saved and resumed: {sum(alike)} of {len(alike)} streams")
    x = rng.normal(size=1_000_000)
    ours, theirs = np.min([[seconds(method, x) for method in ("auto", "focus")] for _ in range(3)], axis=0)
    print(f"A million points: {ours:.2f} s, against {theirs:.3f} s for focus: {ours / theirs:.1f} times")
    outside, hit, windows = nab_score(arguments.shared / "real/nab")
    print(
        f"NAB: {outside:.1f} alarms outside windows per 10,000 points; an alarm in {hit} of {windows} windows"
    )
    resumed = version_1_resumes(arguments.shared / "saved/1")
    print(f"Version 1 monitors that resume with their alarms: {sum(resumed)} of {len(resumed)}")


if __name__ == "__main__":
    main()
