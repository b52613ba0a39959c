"""From `change_in` and `family` to a cost that any search can use."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cptkit.core.contract import Sample
from cptkit.core.options import require_length
from cptkit.models.costs import Columns, Cost, segment_costs
from cptkit.models.costs.families import Bernoulli, Binomial, Exponential, Poisson
from cptkit.models.costs.gapped import join_columns
from cptkit.models.costs.gaussian import PLAIN_SUMS_LIMIT, Mean, MeanVariance, PreciseMean, Trend, Variance
from cptkit.models.costs.sums import fill_centred_sums, product_sums
from cptkit.models.costs.weighted import WeightedMean, WeightedMeanVariance, WeightedTrend, weighted_moments
from cptkit.models.scaling import (
    Sigma,
    as_setting,
    centre_of,
    columns_of,
    is_noiseless,
    noise_scale,
    noise_scales,
    unit_times,
    varying,
    weighted_noise_scale,
)
from cptkit.models.scaling_kernel import resolution
from cptkit.models.signal import segment_bounds, segment_means
from cptkit.models.weighting import rate_of

_DEFAULT_MIN_SIZE = {"mean": 1, "var": 2, "meanvar": 2, "trend": 3}
_LARGEST_TOTAL_COUNT = 2.0**53
# A smaller exposure than this share of the total would be lost in the prefix sums.
_LEAST_SHARE = 1e-14


@dataclass(slots=True)
class CostModel:
    """A segment cost over n observations. Adding `offset` to a total gives it its usual origin."""

    cost: Cost
    n: int
    n_parameters: int
    min_size: int
    offset: float
    settings: dict[str, Any]

    def total_cost(self, changepoints: np.ndarray, length_term: bool = False) -> float:
        """The cost of a segmentation, without the penalty and without `offset`."""
        bounds = segment_bounds(changepoints, self.n)
        total = segment_costs(self.cost, bounds[:-1], bounds[1:]).sum()
        return float(total + np.log(np.diff(bounds)).sum() if length_term else total)


def build_cost_model(
    data: Sample,
    change_in: str = "mean",
    family: str = "gaussian",
    sigma: Sigma | None = None,
    min_size: int | None = None,
    n_changes: int | None = None,
) -> CostModel:
    """The model for these options, once the series is known to hold `n_changes` changes, or else one."""
    gaussian = family == "gaussian"
    if not gaussian and change_in not in ("mean", "meanvar"):
        raise ValueError(f"family={family!r} has one parameter, so change_in must be 'mean' or 'meanvar'.")
    if data.weights is not None:
        _check_weighing(data, family, sigma)
    known_noise = gaussian and change_in in ("mean", "trend")
    if sigma is not None and not known_noise:
        raise ValueError(
            "sigma applies only to Gaussian changes in 'mean' or 'trend': this model fits the spread itself."
        )
    if min_size is None:
        min_size = _DEFAULT_MIN_SIZE[change_in] if gaussian else 2
        if data.missing is not None and gaussian and not known_noise:
            # One value has no spread, so a segment needs as many of each column as it would without gaps.
            min_size = round(min_size / (1 - data.missing.mean()))
    require_length(data, min_size, n_changes)

    settings: dict[str, Any] = {"family": family, "min_size": min_size}
    values, scales = data.values, None
    if known_noise and not data.is_rate:
        scales = noise_scales(data, sigma, trend=change_in == "trend")
        settings["sigma"] = as_setting(scales)
    if data.weights is not None:
        cost, offset = _weighted_cost(data, change_in, family, scales), 0.0
    else:
        cost, offset = (_cost if data.missing is None else _gapped_cost)(data, change_in, family, scales)

    n_parameters = 2 if gaussian and change_in in ("meanvar", "trend") else 1
    if values.shape[1] > 1:
        cost = Columns(cost, values.shape[1], data.n + 1)
        n_parameters *= max(int(varying(values).sum()), 1)
    return CostModel(cost, data.n, n_parameters, min_size, offset, settings)


def _cost(data: Sample, change_in: str, family: str, scales: np.ndarray | None) -> tuple[Cost, float]:
    """The cost of complete rows, and its offset. `scales` is None where the model fits the spread itself."""
    values = data.values
    if scales is not None:
        if change_in == "mean":
            return mean_cost(values, scales)
        return trend_cost((values - centre_of(values)) / scales, unit_times(data)), 0.0
    if family != "gaussian":
        return _FAMILY_COSTS[family](values)
    floors = np.array([least_deviation(column) for column in columns_of(values)])
    z = (values - centre_of(values)) / floors
    cost = Variance(product_sums((z, z))) if change_in == "var" else MeanVariance(_two_moments(z))
    return cost, data.n * float(np.sum(2 * np.log(floors) + math.log(2 * math.pi)))


def _gapped_cost(data: Sample, change_in: str, family: str, scales: np.ndarray | None) -> tuple[Cost, float]:
    """The same for columns with gaps of their own: each has the cost of the cells that it has."""
    assert data.missing is not None
    columns = [data.column(column) for column in range(data.values.shape[1])]
    own = [None] * len(columns) if scales is None else list(scales[:, None])
    parts = [_cost(column, change_in, family, scale) for column, scale in zip(columns, own, strict=True)]
    if scales is not None and any(type(cost) is PreciseMean for cost, _ in parts):
        parts = [_precise_mean_cost(each.values, scale) for each, scale in zip(columns, scales, strict=True)]
    return join_columns([cost for cost, _ in parts], data.missing), sum(offset for _, offset in parts)


def _check_weighing(data: Sample, family: str, sigma: Sigma | None) -> None:
    assert data.weights is not None
    if not data.is_rate and family != "gaussian":
        raise ValueError(f"weights do not apply to family={family!r}. For counts, give exposure instead.")
    if data.is_rate and (sigma is not None or family == "exponential"):
        option = "family='exponential'" if sigma is None else "sigma"
        raise ValueError(f"with exposure the series holds counts, so {option} does not apply.")
    if family == "bernoulli" and (above := data.values > 1).any():
        row = above.any(axis=1).argmax()
        position, trials = data.original(np.array(row)), data.weights[row]
        raise ValueError(
            f"the count at position {position}, {data.values[row].max() * trials:g}, exceeds its exposure of "
            f"{trials:g} trials. If they are not trials, take family='poisson'."
        )


def _weighted_cost(data: Sample, change_in: str, family: str, scales: np.ndarray | None) -> Cost:
    columns = [data.column(column) for column in range(data.values.shape[1])]
    if data.is_rate and (change_in == "mean" or family != "gaussian"):
        # With no family named, the noise is estimated, and the deviance is that of a quasi-likelihood.
        rates = [rate_of(each) for each in columns]
        trials = all(each.trials for each in rates) if family == "gaussian" else family == "bernoulli"
        costs = [
            _rate_cost(column.x, rate.exposure if family == "gaussian" else column.weights, trials)
            for column, rate in zip(columns, rates, strict=True)
        ]
    else:
        own = [None] * len(columns) if scales is None else scales.tolist()
        costs = [_weighted_gaussian(each, change_in, scale) for each, scale in zip(columns, own, strict=True)]
    if len(costs) == 1:
        return costs[0]
    return join_columns(costs, np.zeros(data.values.shape, bool) if data.missing is None else data.missing)


def _rate_cost(x: np.ndarray, exposure: Any, trials: bool) -> Cost:
    exposure = np.maximum(exposure, _LEAST_SHARE * exposure.sum())[:, None]
    # A resampled rate may stray past its limits.
    counts = _prefix_sums(x.clip(0, 1 if trials else None)[:, None] * exposure)
    totals = _prefix_sums(exposure)
    return (
        Binomial(counts, totals) if trials else Poisson(counts, totals * ((counts[-1] or 1.0) / totals[-1]))
    )


def _weighted_gaussian(data: Sample, change_in: str, scale: float | None) -> Cost:
    """The cost of one column. `scale` is the noise at a weight of 1, if that is known."""
    weights = rate_of(data).exposure if data.is_rate else data.weights
    assert weights is not None
    usual, x = weights.mean(), data.values - segment_means(data.values, np.array([0, data.n]), weights)
    if change_in in ("var", "meanvar"):
        z, weights = x / least_deviation(data.x.copy()), weights / usual
        if change_in == "var":
            return Variance(product_sums((z, z * weights[:, None])))
        return WeightedMeanVariance(weighted_moments(z, weights))
    times = unit_times(data) if change_in == "trend" else None
    z = x * (np.sqrt(usual) / (scale or weighted_noise_scale(data.x, weights, times)))
    moments = weighted_moments(z, weights / usual, times)
    return WeightedMean(moments) if times is None else WeightedTrend(moments)


def mean_cost(values: np.ndarray, scales: np.ndarray) -> tuple[Cost, float]:
    """The mean cost, in as much precision as the data needs, and what to add to get a sum of squares."""
    sums = np.empty(values.size + len(scales))
    squares = fill_centred_sums(values, scales, sums)
    # A long series reaches a large sum without any huge step, and its larger penalty dwarfs an error of 1e-4.
    if squares <= PLAIN_SUMS_LIMIT or squares <= PLAIN_SUMS_LIMIT * min(len(values) / 1e4, 100):
        return Mean(sums), squares
    return _precise_mean_cost(values, scales)


def _precise_mean_cost(values: np.ndarray, scales: np.ndarray) -> tuple[Cost, float]:
    return PreciseMean(_two_moments((values - centre_of(values)) / scales)), 0.0


def trend_cost(z: np.ndarray, times: np.ndarray) -> Trend:
    """The cost of a separate line in each segment, for (n, columns) values in noise deviations."""
    t = np.repeat(times[:, None], z.shape[1], axis=1)
    return Trend(product_sums((z, 1.0), (z, z), (t, 1.0), (t, t), (z, t)))


def _two_moments(z: np.ndarray) -> np.ndarray:
    return product_sums((z, 1.0), (z, z))


def least_deviation(x: np.ndarray) -> float:
    """The deviation below which a density would claim more than certainty for one rounding step."""
    if is_noiseless(x):
        return noise_scale(x)
    return resolution(x) / math.sqrt(2 * math.pi)


def _prefix_sums(values: np.ndarray) -> np.ndarray:
    return np.pad(values.T.cumsum(axis=1), ((0, 0), (1, 0))).ravel()


def _demand(allowed: np.ndarray, values: np.ndarray, family: str, what: str) -> None:
    if not allowed.all():
        raise ValueError(f"family={family!r} takes only {what}, but the data holds {values[~allowed][0]:g}.")


def _poisson(values: np.ndarray) -> tuple[Cost, float]:
    _demand((values >= 0) & (values == np.floor(values)), values, "poisson", "non-negative whole counts")
    totals = values.sum(axis=0)
    if totals.max() > _LARGEST_TOTAL_COUNT:
        raise ValueError("these counts are too large to add exactly. Use family='gaussian'.")
    rates = np.maximum(totals, 1.0) / len(values)
    expected = np.outer(rates, np.arange(len(values) + 1)).ravel()
    return Poisson(_prefix_sums(values), expected), 0.0


def _exponential(values: np.ndarray) -> tuple[Cost, float]:
    _demand(values >= 0, values, "exponential", "non-negative values")
    # Zeros would make the likelihood unbounded, so no mean may fall below the least positive value.
    floors = np.array([x[x > 0].min() if x.any() else 1.0 for x in values.T])
    return Exponential(product_sums((values / floors, 1.0))), 2 * len(values) * float(np.log(floors).sum())


def _bernoulli(values: np.ndarray) -> tuple[Cost, float]:
    _demand((values == 0) | (values == 1), values, "bernoulli", "0 and 1")
    return Bernoulli(_prefix_sums(values)), 0.0


_FAMILY_COSTS = {"poisson": _poisson, "exponential": _exponential, "bernoulli": _bernoulli}
