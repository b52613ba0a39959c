"""The evidence for one change at each place in a window, under each kind of model.

A profile of m rows has m - 1 gains: entry i is twice the log-likelihood ratio of a change before row i + 1
against no change, with both sides' parameters refitted, and divided by the noise's dispersion.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cptkit.models.arma import Arma
from cptkit.models.noise import Noise, estimate_noise, innovations, long_run_variance, unevenness
from cptkit.models.signal import orthonormal, regression_signal
from cptkit.search.scan import BREAK, ON_LEVEL, ON_LINE, WORK_ROWS, scan

# The whole series' noise level counts as this many observations beside a window's own.
_PRIOR_OBSERVATIONS = 10
_ROUNDING = 1e-13
# Past this dispersion of the squares, ranks locate a change in spread better than a Gaussian likelihood.
_HEAVY_TAILS = 1.5
_MOST_PAIRED_COLUMNS = 10
# Features of ranks are only roughly Gaussian, and in simulation their likelihood is this much too sure.
_NOT_GAUSSIAN = 1.25
_TAILS = 8.0
_HARMONICS = 3
_TEMPERATURES = (1.0, 1.2, 1.5, 2.0, 3.0)


class Profile(NamedTuple):
    """`misfit` is the cost of no change, on the scale of the gains, to compare regressions on one window."""

    gains: np.ndarray
    n_parameters: float
    misfit: float = 0.0

    def over(self, dispersion: float) -> "Profile":
        return Profile(self.gains / dispersion, self.n_parameters, self.misfit / dispersion)


def signal_profile(
    values: np.ndarray, times: np.ndarray, noise: Noise, change: int, missing: np.ndarray | None = None
) -> Profile:
    """A step, a bend or a break under ARMA noise, in the observed cells. `change` is a row of `scan`."""
    columns, m = np.ascontiguousarray(noise.standardised(values - values[0]).T), len(values)
    totals, explained = np.zeros(len(columns)), np.zeros((len(columns), m - 1))
    work, places, sloped = np.zeros((WORK_ROWS, m + 1)), np.arange(1, m), change != ON_LEVEL
    for i, x in enumerate(columns):
        rows = np.arange(m) if missing is None else np.flatnonzero(~missing[:, i])
        if len(rows) > 1:
            misfits = scan(x[rows], times[rows], 0, len(rows), -np.inf, np.inf, noise.memory[i], work)
            totals[i] = max(misfits[sloped], 0.0)
            work[change, len(rows)] = 0.0  # a change after a column's last value explains none of it
            explained[i] = work[change, places if missing is None else rows.searchsorted(places)]
    seen = m if missing is None else m - missing.sum(axis=0)[:, None]
    return _profile(totals, explained, seen, 1 + sloped, 1 + (change == ON_LINE + BREAK), noise)


def regression_profile(values: np.ndarray, design: np.ndarray, noise: Noise) -> Profile:
    """A change in all the coefficients of a regression with AR(1) errors."""
    filtered = innovations(design, noise.memory[:1])
    basis = orthonormal(filtered)
    residuals = noise.whiten(values - values[0])
    residuals = residuals - basis @ (basis.T @ residuals)

    # A regressor that is switched on at a row is unfiltered in that row, and filtered after it.
    head, tail = design.T[:, None], filtered.T[:, None]
    scores = _sums_from(head * residuals.T, tail * residuals.T)
    overlap = _sums_from(head * basis.T, tail * basis.T)
    squares = _sums_from(head * head[:, 0], tail * tail[:, 0])
    explained = _explained(scores, squares - np.einsum("ikm,jkm->ijm", overlap, overlap), squares)
    totals = np.einsum("ij,ij->j", residuals, residuals)
    return _profile(totals, explained, len(values), basis.shape[1], len(scores), noise)


def _profile(
    totals: np.ndarray,
    explained: np.ndarray,
    seen: np.ndarray | int,
    n_fixed: int,
    n_changing: int,
    noise: Noise,
) -> Profile:
    """From each column's sum of squares without a change, and what a change at each place explains of it."""
    # Integrating out each column's variance turns the sum of squares into its logarithm.
    total = totals[:, None]
    prior = _PRIOR_OBSERVATIONS + _ROUNDING * total
    ratios = (total + prior) / (np.maximum(total - explained, 0.0) + prior)
    freedom = np.maximum(seen - n_fixed - n_changing, 0) + _PRIOR_OBSERVATIONS
    n_parameters = n_changing * max((total > 0).sum() / noise.sharing, 1.0)
    misfit = float(((seen + _PRIOR_OBSERVATIONS) * np.log(total + prior)).sum())
    gains = (freedom * np.log(ratios)).sum(axis=0)
    return Profile(gains, n_parameters, misfit).over(noise.dispersion * noise.sharing)


def spread_profile(values: np.ndarray, split: int, moving_mean: bool) -> Profile:
    """A change in a Gaussian variance, and perhaps in the mean too. Heavy tails are ranked instead."""
    x = values - values.mean(axis=0)
    x = x[:, np.ptp(values, axis=0) > 0]
    if not x.size:
        return Profile(np.zeros(len(values) - 1), 1)
    x = x / np.sqrt(np.mean(x * x, axis=0))
    residuals = x - _side_means(x, split) if moving_mean else x
    z = residuals / np.sqrt(_side_means(residuals**2, split) + _ROUNDING)
    excess = z * z - _side_means(z * z, split)
    if np.mean(excess**2) / 2 > _HEAVY_TAILS:
        sizes = _ranks(np.abs(x - np.median(x, axis=0)))
        return feature_profile(np.hstack((sizes, _ranks(x))) if moving_mean else sizes, split)

    # A side's variance leans on the whole window's a little, or a short or tied side would be certain.
    def cost(count: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        scatter = np.maximum(squares - sums * sums / count, 0.0) if moving_mean else squares
        return count * np.log((scatter + pseudo) / (count + 0.1))

    pseudo = 0.1 * np.mean(residuals**2, axis=0) + _ROUNDING
    dispersion = max(long_run_variance(excess, 2) / 2, long_run_variance(z, 2) if moving_mean else 0.0, 1.0)
    return Profile(_split_gains(cost, x, x * x), x.shape[1] * (1 + moving_mean)).over(dispersion)


def family_profile(values: np.ndarray, split: int, family: str) -> Profile:
    """A change in a Poisson rate, an exponential mean or a probability, allowing for overdispersion."""

    def cost(count: np.ndarray, sums: np.ndarray) -> np.ndarray:
        mean = np.maximum(sums / count, tiny)
        if family == "exponential":
            return 2 * count * np.log(mean)
        failures = np.maximum(count - sums, tiny) * (family == "bernoulli")
        return -2 * (sums * np.log(mean) + failures * np.log(np.maximum(1 - mean, tiny)))

    tiny = _ROUNDING * min(float(values.max()), 1.0) or _ROUNDING
    means = _side_means(values, split)
    variances = {"poisson": means, "exponential": means**2, "bernoulli": means * (1 - means)}[family]
    pearson = (values - means) / np.sqrt(np.where(variances > 0, variances, 1.0))
    return Profile(_split_gains(cost, values), values.shape[1]).over(max(long_run_variance(pearson, 2), 1.0))


def feature_profile(features: np.ndarray, split: int) -> Profile:
    """A change in the mean of bounded features, with their noise estimated within the window."""
    residuals = features - _side_means(features, split)
    noise = estimate_noise(residuals, 2)
    profile = signal_profile(features, np.arange(len(features), dtype=float), noise, ON_LEVEL)
    return profile.over(_NOT_GAUSSIAN * unevenness(np.mean(noise.whiten(residuals) ** 2, axis=1), split))


def autoregression_profile(values: np.ndarray, split: int, order: int) -> Profile:
    """A change in the coefficients of each column's autoregression."""
    gains, n_parameters = np.zeros(len(values) - 1), 0.0
    for x in _standard_columns(values):
        design = _lagged(x, order)
        residuals = x[:, None] - regression_signal(x[:, None], design, np.array([split]))
        noise = Noise((Arma(),), estimate_noise(residuals, 2 * order + 2).scales)
        profile = regression_profile(x[:, None], design, noise)
        profile = profile.over(unevenness(noise.whiten(residuals)[:, 0] ** 2, split))
        gains, n_parameters = gains + profile.gains, n_parameters + profile.n_parameters
    return Profile(gains, max(n_parameters, 1.0))


def pattern_profile(values: np.ndarray, split: int, order: int, waves: np.ndarray | None = None) -> Profile:
    """A change in how each column follows from its last `order` values and any `waves`, and in how closely.

    The two sides' regressions are fitted at `split` alone, and then both predict each row (Cobb 1978).
    """
    m, columns = len(values), _standard_columns(values)
    if not len(columns):
        return Profile(np.zeros(m - 1), 1)
    before, after = np.empty((2, m, len(columns)))
    n_parameters = 0
    for i, x in enumerate(columns):
        basis = orthonormal(_lagged(x, order) if waves is None else np.hstack((_lagged(x, order), waves)))
        residuals = x - basis @ (basis.T @ x)
        before[:, i] = _savings(residuals, basis, slice(split))
        after[:, i] = _savings(residuals, basis, slice(split, m))
        n_parameters += basis.shape[1] + 1
    contrasts = before - after
    gains = after.sum() + contrasts.sum(axis=1).cumsum()[:-1]
    # Rows whose lags reach back past the change fit neither side, so it may lie earlier than it shows.
    gains = sliding_window_view(np.pad(gains, (0, order - 1), "edge"), order).max(axis=1)
    scatter = contrasts - _side_means(contrasts, split)
    dispersion = max(long_run_variance(scatter, 2) / (np.mean(scatter**2) + _ROUNDING), 1.0)
    return Profile(gains, n_parameters).over(_NOT_GAUSSIAN * dispersion)


def _savings(residuals: np.ndarray, basis: np.ndarray, side: slice) -> np.ndarray:
    """The deviance that each row saves under a side's own regression and variance, over the window's."""
    own, pooled = basis[side], np.mean(residuals**2) + _ROUNDING
    # A short side leans on the window's fit, as if it had two more rows of it.
    ridge = np.eye(basis.shape[1]) * 2 / len(basis)
    errors = residuals - basis @ np.linalg.solve(own.T @ own + ridge, own.T @ residuals[side])
    variance = (np.sum(errors[side] ** 2) + 2 * pooled) / (len(own) + 2)
    return _t_deviance(residuals, pooled) - _t_deviance(errors, variance)


def _t_deviance(errors: np.ndarray, variance: float) -> np.ndarray:
    """Under a t distribution, so that no one row decides."""
    return np.log(variance) + (_TAILS + 1) * np.log1p(errors**2 / ((_TAILS - 2) * variance))


def _standard_columns(values: np.ndarray) -> np.ndarray:
    """(columns, n): those that vary, with a mean of 0 and a variance of 1."""
    x = values[:, np.ptp(values, axis=0) > 0]
    return ((x - x.mean(axis=0)) / x.std(axis=0)).T


def _lagged(x: np.ndarray, order: int) -> np.ndarray:
    """A constant, and the `order` values before each."""
    padded = np.concatenate((np.zeros(order), x))
    return np.column_stack([np.ones_like(x), *(padded[lag : lag + len(x)] for lag in range(order))])


def harmonics(steps: np.ndarray, periods: tuple[float, ...]) -> np.ndarray:
    """The first few sines and cosines of each period."""
    angles = 2 * np.pi * np.outer(steps, np.outer(1 / np.array(periods), np.arange(1, _HARMONICS + 1)))
    return np.hstack((np.cos(angles), np.sin(angles)))


def overconfidence(x: np.ndarray, split: int) -> float:
    """How many times too sure the Gaussian likelihood is of a step's place, in noise of another shape.

    A true likelihood ratio averages 1 on the side that it counts against. This one is tempered until it does.
    """
    before, after = x[:split].mean(), x[split:].mean()
    variance = np.mean((x - _side_means(x, split)) ** 2) + _ROUNDING
    scores = (after - before) * (x - (before + after) / 2) / variance
    for factor in _TEMPERATURES:
        ratios = (np.exp(np.minimum(side / factor, 50)) for side in (scores[:split], -scores[split:]))
        if all(each.mean() <= 1 for each in ratios):
            break
    return factor


def band_features(values: np.ndarray) -> np.ndarray:
    """Whether each value of one column is above each of its octiles, which tells modes apart."""
    return (values > np.unique(np.quantile(values, np.arange(1, 8) / 8))).astype(float)


def distribution_features(values: np.ndarray) -> np.ndarray:
    """Location, spread and skew, as Legendre polynomials of the ranks, and a few columns' dependence."""
    u = _ranks(values)
    features = [u, u * u, u * (5 * u * u - 3) / 2]
    return np.hstack([*features, _products(u)] if u.shape[1] <= _MOST_PAIRED_COLUMNS // 2 else features)


def correlation_features(values: np.ndarray) -> np.ndarray:
    """Products of pairs of columns' ranks; of their leading components, if the columns are many."""
    u = _ranks(values)
    if u.shape[1] <= _MOST_PAIRED_COLUMNS:
        return _products(u) if u.shape[1] > 1 else u * u
    components = _ranks(np.linalg.svd(u, full_matrices=False)[0][:, :_MOST_PAIRED_COLUMNS])
    return np.hstack((_products(components), components**2))


def _sums_from(head: np.ndarray, tail: np.ndarray) -> np.ndarray:
    """For each place from 1 on, its own `head` plus the `tail` of all later places."""
    sums = head[..., 1:].copy()
    sums[..., :-1] += tail[..., :1:-1].cumsum(axis=-1)[..., ::-1]
    return sums


def _explained(scores: np.ndarray, information: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """score' information^-1 score for each column and place, by elimination that skips lost directions."""
    explained = np.zeros(scores.shape[1:])
    for i in range(len(scores)):
        pivot = np.where(information[i, i] > 1e-11 * squares[i, i], information[i, i], np.inf)
        explained += scores[i] ** 2 / pivot
        factors = information[i + 1 :, i, None] / pivot
        scores[i + 1 :] -= factors * scores[i]
        information[i + 1 :] -= factors * information[i]
    return explained


def _split_gains(cost: Callable[..., np.ndarray], *statistics: np.ndarray) -> np.ndarray:
    count = np.arange(1.0, len(statistics[0]) + 1)[:, None]
    before = cost(count, *(each.cumsum(axis=0) for each in statistics))
    after = cost(count, *(each[::-1].cumsum(axis=0) for each in statistics))
    return (before[-1] - before[:-1] - after[-2::-1]).sum(axis=1)


def _side_means(values: np.ndarray, split: int) -> np.ndarray:
    means = values[:split].mean(axis=0), values[split:].mean(axis=0)
    return np.repeat(means, (split, len(values) - split), axis=0)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each column's mid-ranks, spread over -1 to 1."""
    ranks = np.empty(values.shape)
    for column, x in enumerate(values.T):
        _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
        ranks[:, column] = (2 * counts.cumsum() - counts)[which] / len(x) - 1
    return ranks


def _products(values: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(values.shape[1], 1)
    return values[:, first] * values[:, second]
