"""Race cptkit against the installed peers and R's recorded times, and print the ratios.

    uv run --group peers python -m benchmarks.race [WORD ...]

Words choose the rows whose names contain them. Every time is the best of several warm runs through the
public call, and the two sides take turns.
"""

import argparse
import csv
import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
import pandas as pd

import cptkit as cpt
from benchmarks import inputs, peers

RECORDED = Path(__file__).resolve().parents[2] / "shared" / "reference" / "timings.csv"


@dataclass
class Race:
    name: str
    peer: str
    target: float
    sides: Callable
    """Builds the input, and returns our call and the peer's."""
    judge: Callable = lambda ours, theirs: ""
    factor: float = 1.0
    """The peer's time as a multiple of the call that stands for it."""


def same(ours, theirs):
    return "same" if list(ours) == list(theirs) else f"{len(set(ours) ^ set(theirs))} differ"


def accuracy(n, k):
    def judge(*answers):
        scores = (cpt.metrics(list(each), inputs.truth(n, k), n, margin=10)["f1"].item() for each in answers)
        return "F1 " + " v ".join(f"{score:.2f}" for score in scores)

    return judge


def on_steps(method, n, k, peer_name, peer, target, *, exact=False, jump=1.5, label="", **options):
    def sides():
        x = inputs.steps(n, k, jump=jump)
        return lambda: cpt.detect(x, method, **options).changepoints, lambda: peer(x)

    name = f"{method}{label} steps({n:,}, {k:,})" + (f" of {jump}" if jump != 1.5 else "")
    return Race(name, peer_name, target, sides, same if exact else accuracy(n, k))


def penalised(method, n, k, peer_name, peer, target, logs=3, **options):
    penalty = logs * math.log(n)
    penalised_peer = functools.partial(peer, penalty=penalty)
    return on_steps(method, n, k, peer_name, penalised_peer, target, exact=True, penalty=penalty, **options)


def squares(segment):
    return ((segment - segment.mean()) ** 2).sum()


def power_sides():
    return lambda: cpt.power(200, 1.0, n_sim=6000), lambda: peers.power_loop(200, 1.0, 6000)


def batch_sides():
    rows, penalty = [inputs.steps(500, 2, seed=seed) for seed in range(10_000)], 3 * math.log(500)
    frame = pd.DataFrame(np.column_stack(rows))
    return (
        lambda: cpt.batch(frame, "pelt", penalty=penalty, sigma=1).tidy()["cp"],
        lambda: np.concatenate([peers.skchange_fpop(x, penalty) for x in rows]),
    )


def python_races() -> Iterator[Race]:
    yield penalised("pelt", 200, 1, "ruptures", peers.ruptures_linear, 2, sigma=1)
    for n, k, jump, target in [
        (10**4, 10, 1.5, 2),
        (50_000, 130, 0.8, 2),
        (10**5, 10, 1.5, 6),
        (10**6, 1000, 1.5, 6),
        (10**6, 0, 1.5, 6),
        (300_000, 7, 0.2, 6),
        (300_000, 6000, 3, 4),
        (10**6, 20_000, 3, 4),
    ]:
        yield penalised("pelt", n, k, "skchange", peers.skchange_fpop, target, jump=jump, sigma=1)
    for k, target in ((10, 20), (1000, 4)):
        meanvar = {"logs": 4, "label": " meanvar", "change_in": "meanvar"}
        yield penalised("pelt", 10**5, k, "fastcpd", peers.fastcpd_meanvar, target, **meanvar)
    for label, cost, target in (("Python", squares, 2), ("Numba", numba.njit(squares), 50)):
        peer = functools.partial(peers.ruptures_custom, function=cost)
        for k in (9, 99):
            yield penalised("pelt", 5000, k, "ruptures", peer, target, label=f" cost in {label}", cost=cost)
    yield penalised("binseg", 10**6, 100, "ruptures-rs", peers.ruptures_rs_binseg, 4, sigma=1)
    yield on_steps("wbs", 10**5, 100, "changeforest", peers.changeforest_seeded, 2, intervals="seeded")
    window = functools.partial(peers.skchange_window, bandwidth=50)
    yield on_steps("mosum", 10**6, 1000, "skchange", window, 4, bandwidth=50)
    yield on_steps("kernel", 10**4, 10, "rustures", peers.rustures_rbf, 2)
    yield on_steps("bocpd", 20_000, 20, "changepoint-doctor", peers.doctor_bocpd, 10)
    yield on_steps("focus", 10**5, 10, "changepoint-online", peers.online_focus, 20)
    yield Race("power n=200, 6,000 replicates", "ruptures loop", 3, power_sides)
    yield Race("batch 10,000 of steps(500, 2)", "skchange loop", 3, batch_sides, same)


def recorded_races() -> Iterator[Race]:
    """R cannot run beside us, so its recorded times are scaled by a yardstick that was timed with them."""
    if not RECORDED.exists():
        print(f"No races against R: {RECORDED} is absent.")
        return
    for row in csv.DictReader(RECORDED.read_text().splitlines()):
        method, n, k, columns = row["method"], int(row["n"]), int(row["changes"]), int(row["columns"])
        options = {name: int(value) for name, value in (pair.split("=") for pair in row["options"].split())}

        def sides(row=row, method=method, shape=(n, k, columns), options=options):
            x, yardstick = getattr(inputs, row["signal"])(*shape), inputs.steps(10**6, 1000)
            return (
                lambda: (
                    (
                        cpt.crops(x).select() if method == "crops" else cpt.detect(x, method, **options)
                    ).changepoints
                ),
                lambda: peers.skchange_fpop(yardstick, 3 * math.log(10**6)),
            )

        name = f"{method} {row['signal']}({n:,}, {k:,})" + (f" x {columns}" if columns > 1 else "")
        judge = accuracy(n, k)
        peer, target, factor = f"R {row['engine']}", float(row["target"]), float(row["yardsticks"])
        yield Race(name, peer, target, sides, lambda ours, _, judge=judge: judge(ours), factor)


def best_times(calls, clock=time.perf_counter, seconds=1.0):
    """Each call's answer and least time, over at least three turns that follow a warm-up."""
    answers, best = [call() for call in calls], [math.inf] * len(calls)
    started, turns = clock(), 0
    while turns < 3 or clock() - started < seconds:
        for side, call in enumerate(calls):
            before = clock()
            call()
            best[side] = min(best[side], clock() - before)
        turns += 1
    return answers, best


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu", action="store_true", help="use processor time, as a guide on a busy machine")
    arguments = parser.parse_args()
    print("| work | peer | peer's time | ours | ratio | target | answers |\n|---|---|---|---|---|---|---|")
    for race in (*python_races(), *recorded_races()):
        if arguments.words and not any(word in race.name for word in arguments.words):
            continue
        try:
            answers, (ours, theirs) = best_times(
                race.sides(), time.process_time if arguments.cpu else time.perf_counter
            )
        except ImportError as error:
            print(f"| {race.name} | {race.peer} | not run: {error} | | | | |")
            continue
        theirs *= race.factor
        target = f"{race.target:g}x" + ("" if theirs / ours >= race.target else " **missed**")
        cells = race.name, race.peer, duration(theirs), duration(ours), f"{theirs / ours:.1f}x", target
        print("|", " | ".join((*cells, race.judge(*answers))), "|", flush=True)


if __name__ == "__main__":
    main()
