"""Measure the error rates of `change_test` and `effect`: python -m benchmarks.effects [PART ...]"""

import argparse
import functools
import itertools
import math

import numpy as np
import pandas as pd
from scipy import linalg, signal, special

import cptkit as cpt
from cptkit.compiled.interpreter import compile_everything
from cptkit.inference.effects.any_change import cusum_test

LENGTHS = (50, 250, 2000)
NOISES = ("gaussian", "t(3)", "AR(0.6)", "seasonal", "counts", "drift")
METHODS = ("auto", "pelt", "wbs")
PARTS = ("level", "power", "at", "control", "trend", "bound", "false", "selected")
RATE = 4.0


def draw(noise, n, seed, size=0.0, at=None):
    """Noise of deviation about 1, with a step.

    Counts are Poisson with a deviation of 2, and step by twice as much.
    """
    rng = np.random.default_rng([n, NOISES.index(noise), seed])
    step = size * (np.arange(n) >= (n // 2 if at is None else at))
    match noise:
        case "t(3)":
            return step + rng.standard_t(3, n) / math.sqrt(3)
        case "AR(0.6)":
            return step + signal.lfilter([0.8], [1, -0.6], rng.normal(size=n + 50))[50:]
        case "seasonal":
            period = (7, 12)[seed % 2]
            return step + 2 * np.sin(2 * np.pi * (np.arange(n) / period + rng.random())) + rng.normal(size=n)
        case "drift":  # half the variance is white, and half is AR(0.95)
            slow = signal.lfilter([0.312], [1, -0.95], rng.normal(size=n + 200))[200:]
            return step + (slow + rng.normal(size=n)) / math.sqrt(2)
        case "counts":
            return rng.poisson(RATE + 2 * step) / 2
    return step + rng.normal(size=n)


def rejections(noise, n, count, size=0.0, at=None, method="auto"):
    # `change_test` would also fit a model for the classical test, only to check its assumptions.
    test = {"auto": cpt.change_test, "cusum": cusum_test}[method]
    return np.mean([test(draw(noise, n, seed, size, at)).pvalue < 0.05 for seed in range(count)])


def planned_coverage(noise, n, count):
    """Steps of 0, 0.5, 1 and 3 deviations in turn, at a half or three quarters of the series."""
    covered = []
    for seed in range(count):
        size, at = (0, 0.5, 1, 3)[seed // 2 % 4], (n // 2, 3 * n // 4)[seed // 8 % 2]
        figures = cpt.effect(draw(noise, n, seed, size, at), at).figures
        covered.append(figures["size_lower"][0] <= size <= figures["size_upper"][0])
    return np.mean(covered)


def shared_shifts(relation, n, count):
    """How often a shift that a control shares is called an effect."""
    called = []
    for seed in range(count):
        shift, (own, theirs, common) = (
            3.0 * (np.arange(n) >= n // 2),
            np.random.default_rng(seed).normal(size=(3, n)),
        )
        if relation == "follows the control":
            x, control = 0.8 * (shift + theirs) + own, shift + theirs
        elif relation == "both follow a drift":
            drift = shift + signal.lfilter([1], [1, -0.8], common)
            x, control = 2 * drift + own, drift + theirs / 2
        else:
            x, control = shift + own, shift + theirs
        called.append(cpt.effect(x, n // 2, covariates=control).figures["pvalue"][0] < 0.05)
    return np.mean(called)


def on_a_trend(trend, n, count):
    """How often a random date has p < 0.05, on a trend that rises by some 30 deviations of AR(0.6) noise.

    "a bend" has its slope triple at that date. The others are smooth.
    """
    called, t = [], np.arange(n) / n
    for seed in range(count):
        at = int(np.random.default_rng(seed).uniform(0.15, 0.85) * n)
        rise = {
            "a line": t,
            "growth": np.expm1(1.5 * t) / np.expm1(1.5),
            "an S-curve": special.expit(5 * (t - 0.5)),
            "a bend": t / 2 + np.maximum(t - t[at], 0),
        }[trend]
        called.append(cpt.effect(30 * rise + draw("AR(0.6)", n, seed), at).figures["pvalue"][0] < 0.05)
    return np.mean(called)


def least_drift_rejections(n, count, power):
    """How often the best of all tests takes the drift for a change, if it is to have this power.

    The power is against a step of 3.5 standard errors in white noise, anywhere in the middle half. Among
    tests that ignore units, the best is the likelihood ratio of the two (Neyman and Pearson 1933).
    """
    places, contrasts = np.arange(n // 4, 3 * n // 4), linalg.helmert(n)
    steps = contrasts @ np.greater_equal.outer(np.arange(n), places)
    lengths = np.linalg.norm(steps, axis=0)
    inverse = np.linalg.inv(contrasts @ linalg.toeplitz(0.95 ** np.arange(n) + np.eye(1, n)[0]) @ contrasts.T)

    def ratio(x):
        x = contrasts @ x / np.linalg.norm(contrasts @ x)
        step = special.hyp1f1((n - 1) / 2, 0.5, (3.5 * x @ steps / lengths) ** 2 / 2).mean()
        return math.log(step) + (n - 1) / 2 * math.log(x @ inverse @ x)

    seeds = [(seed, seed % len(places)) for seed in range(count)]
    changed = [ratio(draw("gaussian", n, seed, 3.5 / lengths[i], places[i])) for seed, i in seeds]
    return np.mean([ratio(draw("drift", n, seed)) for seed in range(count)] > np.quantile(changed, 1 - power))


def false_changes(noise, n, count, method, penalty, enough=500):
    """The p-values of the changes in up to `count` change-free series, until there are `enough`."""
    pvalues = []
    for seed in range(count):
        if len((fit := cpt.detect(draw(noise, n, seed), method, penalty=penalty)).changepoints):
            pvalues += cpt.effect(fit, n_jobs=1).figures["pvalue"].tolist()
        if len(pvalues) >= enough:
            break
    return np.array(pvalues)


def _nearest(fit, n):
    """The number of the change that counts as finding the one in the middle, or None."""
    distances = np.abs(fit.changepoints - n // 2)
    return distances.argmin() if len(distances) and distances.min() <= n // 10 else None


def selected_coverage(noise, n, count, method):
    """For a step found a third of the time: its size, that share, the coverage, and two sizes' bias."""
    # Where the method errs all over, any step is found a third of the time, so none is under two errors.
    low, high = 4 / math.sqrt(n), 20 / math.sqrt(n)
    for _ in range(5):
        size = (low + high) / 2
        fits = (cpt.detect(draw(noise, n, seed, size), method) for seed in range(count, count + 45))
        low, high = (
            (size, high) if np.mean([_nearest(fit, n) is not None for fit in fits]) < 1 / 3 else (low, size)
        )
    covered, sizes = [], []
    for seed in range(count):
        fit = cpt.detect(draw(noise, n, seed, size), method)
        if (i := _nearest(fit, n)) is not None:
            figures = cpt.effect(fit, n_jobs=1).figures
            covered.append(figures["size_lower"][i] <= size <= figures["size_upper"][i])
            sizes.append((figures["size"][i], fit.tidy()["size"][i]))
    return size, len(covered) / count, np.mean(covered), *np.mean(sizes, axis=0) / size


def show(title, rows, columns, cell):
    table = pd.DataFrame([[cell(row, column) for column in columns] for row in rows], rows, columns)
    print(f"\n{title}\n{table.to_string()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--n-sim", type=int, default=1000)
    parser.add_argument("--lengths", type=int, nargs="+", default=LENGTHS)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--noises", nargs="+", default=NOISES[:-1], choices=NOISES)
    parser.add_argument("--penalties", type=float, nargs="+", default=[6, 10])
    args = parser.parse_args()
    compile_everything()
    count, lengths, noises = args.n_sim, args.lengths, args.noises

    def power(case, n):
        size, at = case[0] / math.sqrt(n * case[1] * (1 - case[1])), round(n * case[1])
        return " v ".join(
            f"{rejections('gaussian', n, count, size, at, each):.1%}" for each in ("auto", "cusum")
        )

    def false(method, penalty, noise, n):
        pvalues = false_changes(noise, n, count, method, penalty)
        return f"{np.mean(pvalues < 0.05):.1%} of {len(pvalues)}" if len(pvalues) else "none"

    def selected(method, noise, n):
        return "{2:.1%} (size {0:.2f}, found {1:.0%}, told x{3:.2f}, fit x{4:.2f})".format(
            *selected_coverage(noise, n, count, method)
        )

    if "level" in args.parts:
        show(
            "change_test rejects, with no change",
            noises,
            lengths,
            lambda *case: f"{rejections(*case, count):.1%}",
        )
    if "power" in args.parts:
        cases = [(2.5, 0.5), (3.5, 0.5), (3.5, 0.25), (4, 0.1)]
        show("power, auto v cusum, by the step's standard errors and place", cases, lengths, power)
    if "at" in args.parts:
        show("effect(at=) covers", noises, lengths, lambda *case: f"{planned_coverage(*case, count):.1%}")
    if "control" in args.parts:
        relations = ["follows the control", "both follow a drift", "only the shift is shared"]
        show(
            "a shared shift is an effect",
            relations,
            lengths,
            lambda *case: f"{shared_shifts(*case, count):.1%}",
        )
    if "trend" in args.parts:
        trends = ["a line", "growth", "an S-curve", "a bend"]
        show("a random date is an effect", trends, lengths, lambda *case: f"{on_a_trend(*case, count):.1%}")
    if "bound" in args.parts:
        title = "the best test takes a drift for a change, by its power"
        show(
            title,
            [0.5, 0.7, 0.85],
            lengths,
            lambda power, n: f"{least_drift_rejections(n, count, power):.1%}",
        )
    for method, penalty in itertools.product(args.methods, args.penalties if "false" in args.parts else ()):
        title = f"false changes with p < 0.05: {method}, penalty {penalty:g}"
        show(title, noises, lengths, functools.partial(false, method, penalty))
    for method in args.methods if "selected" in args.parts else ():
        show(f"coverage after detection: {method}", noises, lengths, functools.partial(selected, method))


if __name__ == "__main__":
    main()
