"""Broken-line regression (Muggeo 2003): least-squares knots, anywhere in time, with their standard errors.

Muggeo linearises the model about the current knots, which amounts to fitting each piece its own line: the
next knots are where these lines cross, and the delta method gives their errors. That iteration stops at
local optima, so it only finishes a search that moves, adds and merges knots exactly, one at a time.
"""

import math

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import require_min_size
from cptkit.detectors.trend.confidence import INTERVAL_KINDS, hull
from cptkit.detectors.trend.segmented.kernel import fit_heights, plausible_places
from cptkit.detectors.trend.segmented.knot_search import KnotSearch
from cptkit.detectors.trend.segmented.replicates import Replicates
from cptkit.models.cost_model import CostModel, trend_cost
from cptkit.models.penalties import (
    Penalty,
    choose_penalty,
    default_penalty,
    penalty_settings,
    penalty_value,
)
from cptkit.models.regression import least_noise
from cptkit.models.scaling import Sigma, centre_of, noise_scale, noise_scales, unit_times
from cptkit.models.signal import segment_bounds, segment_means, segment_slopes
from cptkit.search.exact import exactly
from cptkit.search.penalised import optimal_partition

MAX_OBSERVATIONS = 2_000_000
_ON_A_POINT = 1e-6
# A weak bend's likelihood has several peaks, so its ratio runs above a chi-squared variable.
_KINK_ALLOWANCE = 0.5


def segmented(
    data: Sample,
    *,
    penalty: Penalty | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int = 3,
    sigma: Sigma | None = None,
    alpha: float = 0.05,
    interval: str = "safe",
) -> Finding:
    """Broken-line regression: least-squares knots, anywhere in time, with their standard errors.

    Parameters
    ----------
    penalty : str or float, default "BIC"
        The penalty for each knot: 2 log max(n, 100) by default. MBIC has no length term here.
    min_size : int
        The shortest segment, at least 2.
    sigma : float
        The noise deviation. When it is given, the criterion is RSS / sigma^2.
    alpha : float
        One minus the level of each interval.

    References
    ----------
    Muggeo (2003). Estimating regression models with unknown break-points. Statistics in Medicine 22.
    """
    interval = checks.choice("interval", interval, INTERVAL_KINDS)
    require_min_size(min_size, 2, "each piece needs its own slope")
    n, count = data.n, 1 if n_changes is None else n_changes
    data.require(
        max((count + 1) * min_size, 2 * count + 3), f"room for {count} knot(s) with min_size={min_size}"
    )
    replicates = Replicates.at(data.times)
    bounds, counts = replicates.bounds, replicates.counts
    # From here on the points are the distinct times, of which a piece needs two.
    m, least = len(counts), max(-(-min_size // int(counts.min())), 2)
    if m < (count + 1) * least:
        raise ValueError(
            f"the index has {m} distinct values, and room for {count} knot(s) with min_size={min_size} "
            f"needs {(count + 1) * least}."
        )
    data.refuse_above(MAX_OBSERVATIONS, "segmented", "pelt with change_in='trend'")
    means, distinct = replicates.means(data.x), data.times[bounds[:-1]]
    unit = least_noise(means, distinct) if sigma is None else float(noise_scales(data, sigma)[0])
    centre, times = centre_of(data.x), unit_times(data)[bounds[:-1]]
    z = np.column_stack(((means - centre) / unit, counts))
    pure_error = replicates.pure_error((data.x - centre) / unit)
    penalty = choose_penalty(penalty, n_changes, max_changes, default_penalty("BIC", n, 1))
    beta = penalty_value(penalty, n, 1)

    # Lines that need not join are found exactly, and their breaks are where the search starts.
    model = CostModel(trend_cost(z[:, :1], times), m, 2, least, 0.0, {})
    search = KnotSearch(times, z, least, sigma is not None, pure_error)
    usual = penalty_value("BIC", n, 1)
    variance = m / n if sigma is not None else (noise_scale(means, distinct) / unit) ** 2
    free_penalty = usual if n_changes is not None else beta
    breaks, _ = optimal_partition(model.cost, m, 1.5 * max(free_penalty, usual) * variance, least, False)
    knots = search.penalised(search.at_changes(breaks), free_penalty)
    if max_changes is not None and len(knots) - 2 > max_changes:
        knots = search.penalised(_with_count(search, model, knots, max_changes), beta, max_changes)
    elif n_changes is not None:
        knots = _with_count(search, model, knots, n_changes)
    knots = _finish(search, knots)

    heights, squares = fit_heights(times, z, knots)
    freedom = max(n - 2 * len(knots) + 2, 1)
    deviation = 1.0 if sigma is not None else math.sqrt((squares + pure_error) / freedom)
    errors = deviation * _linearise(times, z, knots)[1]
    critical = _critical_value(alpha, math.inf if sigma is not None else freedom)
    inner, margins = knots[1:-1], critical * errors
    lower, upper = np.interp((inner - margins, inner + margins), times, np.arange(1.0, m + 1))
    intervals = np.column_stack((np.floor(lower + _ON_A_POINT), np.ceil(upper - _ON_A_POINT)))
    if interval == "safe":
        limit = squares + deviation**2 * (critical**2 + _KINK_ALLOWANCE)
        intervals = hull(intervals, 1 + plausible_places(times, z, knots, least, limit))

    start, tick = data.times[0], (data.times[-1] - data.times[0]) / times[-1]
    found, slopes = search.changepoints(knots), np.diff(heights) / np.diff(knots)
    firsts = times[np.append(0, found)]
    settings = {"min_size": min_size, "sigma": unit * deviation, "alpha": alpha, "interval": interval}
    details = {
        "knots": start + tick * knots,
        "knot_values": centre + unit * heights,
        "rss": (squares + pure_error) * unit * unit,
    }
    return Finding(
        bounds[found],
        penalty_settings(penalty, beta) | settings,
        details,
        fitted=centre + unit * np.interp(times, knots, heights).repeat(counts),
        intervals=bounds[np.clip(intervals, 1, m - 1).astype(np.int64)],
        per_change={
            "size": np.diff(slopes) * unit / tick,
            "knot": start + tick * inner,
            "knot_se": tick * errors,
            "knot_lower": start + tick * (inner - margins),
            "knot_upper": start + tick * (inner + margins),
        },
        per_segment={
            "intercept": centre + unit * (heights[:-1] + slopes * (firsts - knots[:-1])),
            "slope": slopes * unit / tick,
        },
    )


def _with_count(search: KnotSearch, model: CostModel, knots: np.ndarray, count: int) -> np.ndarray:
    """The better of two searches: from the knots that a penalty chose, and from the best breaks."""
    starts = (search.at_changes(exactly(model, count)), search.resized(knots, count))
    return min((search.exchanged(start) for start in starts if start is not None), key=search.squares)


def _linearise(times: np.ndarray, z: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Muggeo's step: each knot's move to where its two lines cross, and its error in noise deviations."""
    inner = knots[1:-1]
    bounds = segment_bounds(np.searchsorted(times, inner, side="right"), len(z))
    means, counts = z[:, :1], z[:, 1]
    lengths, centres = (
        np.add.reduceat(counts, bounds[:-1]),
        segment_means(times[:, None], bounds, counts)[:, 0],
    )
    levels = segment_means(means, bounds, counts)[:, 0]
    slopes = segment_slopes(means, times, bounds, counts)[:, 0]
    spreads = np.add.reduceat(counts * (times - np.repeat(centres, np.diff(bounds))) ** 2, bounds[:-1])
    before, after = inner - centres[:-1], inner - centres[1:]
    gaps = levels[:-1] + slopes[:-1] * before - levels[1:] - slopes[1:] * after
    spreads, turns = np.maximum(spreads, 1e-100), np.diff(slopes)
    variances = 1 / lengths[:-1] + before**2 / spreads[:-1] + 1 / lengths[1:] + after**2 / spreads[1:]
    turns = np.where(np.abs(turns) > 1e-100, turns, 1e-100)
    return gaps / turns, np.sqrt(variances) / np.abs(turns)


def _finish(search: KnotSearch, knots: np.ndarray) -> np.ndarray:
    """Converge. Muggeo's step is exact once no knot has to pass a point."""
    knots = search.relocated(knots, tolerance=1e-9)
    moved, times = knots.copy(), search.times
    moved[1:-1] += _linearise(times, search.values, knots)[0]
    moved = np.where(np.searchsorted(times, moved) == np.searchsorted(times, knots), moved, knots)
    return min(knots, moved, key=search.squares) if search.keeps_min_size(moved) else knots


def _critical_value(alpha: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, alpha / 2))
