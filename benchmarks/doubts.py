"""Measure how often `stability` doubts false changes, and real ones: python -m benchmarks.doubts"""

import argparse
import itertools

import numpy as np
import pandas as pd

import cptkit as cpt
from benchmarks.auto import kinds

NOISES = ("persistence through noise", "arma noise", "office hours")
# Length, number of steps, and their size in deviations of Gaussian noise.
STEPS = ((300, 1, 1.0), (100, 1, 1.5), (500, 4, 1.0), (500, 4, 1.5), (300, 5, 2.0))
MARGIN = 15


def stepped(n, count, size):
    truth = np.arange(1, count + 1) * n // (count + 1)
    level = size * (truth.searchsorted(np.arange(n), "right") % 2)
    return lambda rng: level + rng.normal(size=n), truth


def null_rates(draw, truth, method, n_fits, n_boot, most_draws=1000):
    """Those of the true changes, or with no truth of all, in the first `n_fits` draws that have a change."""
    fits = (cpt.detect(draw(np.random.default_rng(seed)), method) for seed in range(most_draws))
    rates = []
    for fit in itertools.islice((fit for fit in fits if len(fit.changepoints)), n_fits):
        near = [not len(truth) or np.abs(truth - cp).min() <= MARGIN for cp in fit.changepoints]
        rates += cpt.stability(fit, n_boot=n_boot, n_jobs=1, progress=False).null_rate[near].tolist()
    return np.array(rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["pelt", "auto"])
    parser.add_argument("--n-fits", type=int, default=40)
    parser.add_argument("--n-boot", type=int, default=40)
    args = parser.parse_args()
    cases = {name: (kinds()[name].draw, ()) for name in NOISES}
    cases |= {f"{count} of {size} in {n}": stepped(n, count, size) for n, count, size in STEPS}
    rows = []
    for method, (name, case) in itertools.product(args.methods, cases.items()):
        rates = null_rates(*case, method, args.n_fits, args.n_boot)
        shares = {f"over {limit}": np.mean(rates > limit) for limit in (0.05, 0.2) if len(rates)}
        rows.append({"method": method, "series": name, "changes": len(rates), **shares})
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
