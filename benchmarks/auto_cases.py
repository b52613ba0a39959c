"""The simulated series on which `auto` is measured."""

import numpy as np


def autoregression(phi):
    def draw(rng, n):
        values = rng.normal(size=n) * np.sqrt(1 - phi * phi)
        values[0] /= np.sqrt(1 - phi * phi)
        for i in range(1, n):
            values[i] += phi * values[i - 1]
        return values

    return draw


def moving_average(*weights):
    unit = np.array(weights) / np.linalg.norm(weights)
    return lambda rng, n: np.convolve(rng.normal(size=n + len(unit) - 1), unit, "valid")


def spikes(rng, n):
    return rng.normal(size=n) + 10 * (rng.random(n) < 0.02) * rng.choice([-1, 1], n)


def around(signal):
    return lambda rng, n: signal(np.arange(n)) + rng.normal(size=n)


WEEK = np.array([1.0, 1.5, 1.0, 1.0, 2.0, -3.0, -3.5])

# Each background, as a function of (rng, n), with the size of the steps that are added to it.
BACKGROUNDS = {
    "Gaussian": (lambda rng, n: rng.normal(size=n), 2),
    "t, 3 degrees of freedom": (lambda rng, n: rng.standard_t(3, n) / np.sqrt(3), 2),
    "skewed: exponential": (lambda rng, n: rng.exponential(size=n), 2),
    "skewed: log-normal": (lambda rng, n: rng.lognormal(size=n) / np.sqrt(np.e * (np.e - 1)), 2),
    "Poisson, mean 4": (lambda rng, n: rng.poisson(4, n) / 2, 2),
    "Poisson, mean 0.5": (lambda rng, n: rng.poisson(0.5, n) / np.sqrt(0.5), 2),
    "rounded": (lambda rng, n: np.round(rng.normal(size=n)), 2),
    "2% spikes": (spikes, 2),
    "AR(1), -0.5": (autoregression(-0.5), 2),
    "AR(1), 0.3": (autoregression(0.3), 3),
    "AR(1), 0.5": (autoregression(0.5), 3),
    "AR(1), 0.7": (autoregression(0.7), 3),
    "AR(1), 0.9": (autoregression(0.9), 3),
    "MA(1), 0.8": (moving_average(1, 0.8), 3),
    "moving average of 5": (moving_average(1, 1, 1, 1, 1), 3),
    "gentle trend": (around(lambda t: 3 * t / len(t)), 2),
    "steep trend": (around(lambda t: 0.05 * t), 2),
    "smooth season of 12": (around(lambda t: 2 * np.sin(2 * np.pi * t / 12)), 2),
    "smooth season of 50": (around(lambda t: 2 * np.sin(2 * np.pi * t / 50)), 2),
    "weekday season": (around(lambda t: WEEK[t % 7]), 2),
    "random walk": (lambda rng, n: rng.normal(size=n).cumsum(), 8),
}


def change_free(name, n, seed):
    return BACKGROUNDS[name][0](np.random.default_rng([seed, n]), n)


def three_steps(name, seed, n=500):
    """A background with three steps, each up or down, near its quarters; and where they are."""
    draw, size = BACKGROUNDS[name]
    rng = np.random.default_rng([seed, 3])
    truth = n * np.arange(1, 4) // 4 + seed % 2 * rng.integers(-n // 12, n // 12, 3)
    steps = (np.arange(n)[:, None] >= truth) @ rng.choice([-size, size], 3)
    return draw(rng, n) + steps, truth


def uneven_bends(seed, n=10_000, k=30):
    """Unit noise on a zigzag that rises or falls by 10 a piece, and its bends. An even one is a season."""
    rng = np.random.default_rng([seed, k])
    knots = np.append(0, rng.uniform(0.5, 1.5, k + 1).cumsum())
    knots = np.rint(knots * (n - 1) / knots[-1]).astype(int)
    return np.interp(np.arange(n), knots, 10.0 * (np.arange(k + 2) % 2)) + rng.normal(size=n), knots[1:-1] + 1
