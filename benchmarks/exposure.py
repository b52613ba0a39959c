"""False alarms and power for a rate over traffic that varies, and the coverage of its intervals.

uv run python -m benchmarks.exposure [REPLICATES]
"""

import sys

import numpy as np
import pandas as pd

import cptkit as cpt

N, PLACE = 365, 200
DAYS = pd.date_range("2024-01-01", periods=N)
T = np.arange(N)
WEEK = np.where(T % 7 < 5, 1.0, 0.25)

# The traffic, the rate, how much the true rate varies from day to day, and the rise to find.
CASES = {
    "traffic that varies 20-fold": (lambda rng: rng.lognormal(7, 0.75, N), 0.05, 0.0, 1.08),
    "weekly traffic that grows 20-fold": (lambda rng: 300 * WEEK * 20 ** (T / N), 0.05, 0.0, 1.1),
    "traffic that steps 50-fold": (lambda rng: np.where(T < 280, 200, 10_000), 0.05, 0.0, 1.15),
    "overdispersed": (lambda rng: rng.lognormal(7, 1.5, N), 0.05, 0.15, 1.2),
    "few counts, days without traffic": (lambda rng: 6 * WEEK * 10 ** (T / N) * (T % 11 > 0), 0.05, 0.0, 2),
    "a weekly rate": (lambda rng: 3000 * WEEK * 20 ** (T / N), 0.05 * WEEK**0.2, 0.0, 1.04),
    "a rising rate": (lambda rng: 3000 * WEEK * 20 ** (T / N), 0.04 + 0.02 * T / N, 0.0, 1.1),
}


def conversions(case, seed, changed=False):
    """A frame of daily orders and visits."""
    traffic, rate, scatter, rise = CASES[case]
    rng = np.random.default_rng(seed)
    visits = rng.poisson(traffic(rng))
    rates = rate * np.where(changed & (T >= PLACE), rise, 1) * np.exp(scatter * rng.normal(size=N))
    return pd.DataFrame({"orders": rng.binomial(visits, rates), "visits": visits}, index=DAYS)


def row(case, method, count):
    def fits(changed):
        return [cpt.detect(conversions(case, i, changed), method, exposure="visits") for i in range(count)]

    alarms = np.mean([len(fit.changepoints) > 0 for fit in fits(False)])
    found = [
        fit for fit in fits(True) if len(fit.changepoints) == 1 and abs(fit.changepoints[0] - PLACE) < 30
    ]
    bounds = [cpt.confint(fit).iloc[0] for fit in found]
    held = [each["ci_lower"] <= PLACE <= each["ci_upper"] for each in bounds]
    covered = f"{np.mean(held):.0%}" if held else "none"
    return f"{alarms:.0%} | {len(found) / count:.0%} | {covered}"


def main(count):
    print("| series | auto: false alarms | found | covered | pelt: false alarms | found | covered |")
    print("|---" * 7 + "|")
    for case in CASES:
        print(f"| {case} | {row(case, 'auto', count)} | {row(case, 'pelt', count)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
