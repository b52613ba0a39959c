"""How often a wrong column is named for a change, and how often both columns that moved are.

python -m benchmarks.columns [--n-sim N] [--rows N ...] [--columns N]
"""

import argparse

import numpy as np
from scipy.signal import lfilter

from cptkit.core.contract import Sample
from cptkit.inference.attribution import moved_columns

MOVED = {"x0", "x1"}


def autoregressive(rng, shape, rho):
    shocks = rng.normal(size=(shape[0] + 200, shape[1]))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks, axis=0)[200:]


NOISES = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "AR(0.5)": lambda rng, shape: autoregressive(rng, shape, 0.5),
    "AR(0.9)": lambda rng, shape: autoregressive(rng, shape, 0.9),
    "AR(0.9) + white": lambda rng, shape: 0.7 * (autoregressive(rng, shape, 0.9) + rng.normal(size=shape)),
    "random walk": lambda rng, shape: 0.1 * rng.normal(size=shape).cumsum(axis=0),
    "t(2)": lambda rng, shape: rng.standard_t(2, shape) / 1.5,
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) / 2,
    "correlated 0.64": lambda rng, shape: 0.8 * rng.normal(size=(shape[0], 1)) + 0.6 * rng.normal(size=shape),
}


def changed(rng, after, kind):
    """The two columns that move, from the change on."""
    n = len(after)
    match kind:
        case "mean":
            return after + 3
        case "var":
            return 3 * after
        case "slope":
            return after + np.linspace(0, 12, n)[:, None]
    return rng.choice([-1.0, 1.0], (n, 2)) + 0.2 * rng.normal(size=(n, 2))  # two modes, and the same variance


def with_gaps(x, share, rng):
    """A sample with this share of its cells missing. What stands in for them would mislead any reader."""
    missing = rng.random(x.shape) < share
    return Sample(np.where(missing, 1e3 * np.arange(len(x))[:, None], x), missing=missing if share else None)


def naming_rates(kind, noise, replicates, shape=(400, 20), missing=0.0):
    """The shares of series with any wrong name, and with both right ones, for a change in the middle."""
    wrong, right, middle = 0, 0, shape[0] // 2
    for seed in range(replicates):
        rng = np.random.default_rng(seed)
        x = NOISES[noise](rng, shape)
        x[middle:, :2] = changed(rng, x[middle:, :2], kind)
        names = set(moved_columns(with_gaps(x, missing, rng), np.array([middle]), kind)[0])
        wrong, right = wrong + bool(names - MOVED), right + (names >= MOVED)
    return wrong / replicates, right / replicates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-sim", type=int, default=500)
    parser.add_argument("--rows", type=int, nargs="+", default=[400, 60])
    parser.add_argument("--columns", type=int, default=20)
    args, kinds = parser.parse_args(), ("mean", "var", "slope", "distribution")
    print("| noise | rows |", " | ".join(kinds), "|\n|" + "---|" * 6)
    for rows in args.rows:
        for noise in NOISES:
            rates = (naming_rates(kind, noise, args.n_sim, (rows, args.columns)) for kind in kinds)
            cells = (f"{wrong:.1%} / {right:.0%}" for wrong, right in rates)
            print(f"| {noise} | {rows} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
