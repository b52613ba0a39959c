"""BEAST (Zhao et al. 2019), through its makers' package Rbeast.

The series is a piecewise-linear trend plus a piecewise-harmonic season. A reversible-jump sampler averages
over the number and the places of the changes in both.
"""

import contextlib
import math
import sys
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.options import require_min_size
from cptkit.detectors.auto import auto
from cptkit.detectors.bayesian.posterior import pick_changes
from cptkit.models.scaling import centre_of

# Rbeast cannot be interrupted within a chain, whose time grows with both of these.
MAX_LENGTH = 50_000
MAX_CHANGES = 320

_FIRST_CAP = 20
_MOST_HARMONICS = 5
_MOST_SLOTS_A_ROW = 8
# In moves as large as one in twenty, which for Gaussian noise makes about eight deviations.
_SPIKE = 3.0
# Rbeast keeps its state in C globals.
_ONE_AT_A_TIME = threading.Lock()

Request = tuple[dict[str, Any], ...]


class Component(NamedTuple):
    """The trend or the season on the grid, and the probability that its changes reach their cap."""

    signal: np.ndarray
    posterior: np.ndarray
    full: float


def beast(
    data: Sample,
    *,
    period: float | str = "auto",
    min_size: int = 3,
    max_changes: int | None = None,
    complexity: float = -2.0,
    mcmc: int = 8000,
    chains: int = 3,
    threshold: float = 0.5,
    seed: int = 0,
) -> Finding:
    """BEAST: Bayesian model averaging over changes in a trend and a season, through Rbeast.

    Parameters
    ----------
    period : float or str
        The season's length in steps of the usual spacing: at least 3, and at most half the series. "auto"
        takes the period that the default method finds, if any. "none" fits only a trend.
    min_size : int
        The shortest piece of trend, at least 2, though Rbeast fits none below 3 steps. A piece
        of season also spans half a period.
    complexity : float
        The log prior odds of one more change, from -20 to 20.
    mcmc : int
        Samples that each chain keeps, from 800 to 100,000.
    chains : int
        How many chains, up to 100.
    threshold : float
        The pooled probability that makes a change.

    References
    ----------
    Zhao et al. (2019). Detecting change-point, trend, and seasonality in satellite time series data to track
    abrupt changes and nonlinear dynamics: a Bayesian ensemble algorithm. Remote Sensing of Environment 232.
    """
    complexity, threshold = (
        checks.number("complexity", complexity, -20, 20),
        checks.probability("threshold", threshold),
    )
    mcmc, chains = checks.integer("mcmc", mcmc, 800, 100_000), checks.integer("chains", chains, 1, 100)
    require_min_size(min_size, 2, "each piece needs its own slope")
    data.require(2 * min_size + 2, f"beast with min_size={min_size}")
    data.refuse_above(MAX_LENGTH, "beast", "auto")
    slots, fineness = _grid(data.times)
    # A period counts the steps of the series as it came, of which a held reading takes several.
    hold = 1.0 if data.readings is None else _usual(np.diff(data.original(np.arange(data.n))))
    cycle = _period(data, period, (slots[-1] + 1) / fineness, hold)

    kept = ~_spikes(data.x)
    centre = centre_of(data.values[kept])[0]
    spread, grid = float(np.abs(data.x[kept] - centre).max()), np.full(slots[-1] + 1, np.nan)
    parts = {"trend": Component(np.zeros(len(grid)), np.zeros(len(grid)), 0.0)}
    if spread > 0:
        grid[slots[kept]] = (data.x[kept] - centre) / spread
        harmonics = min(_MOST_HARMONICS, int(((cycle or 0) - 1) // 2))
        options = _request(min_size * fineness, cycle and cycle * fineness, harmonics, complexity, mcmc)
        parts = _average(grid, options, max_changes, np.random.SeedSequence(seed).generate_state(chains))

    # Probability that falls between two rows belongs to the later one.
    posteriors = {
        name: np.diff(part.posterior.cumsum()[slots], prepend=0.0).clip(0, 1) for name, part in parts.items()
    }
    changepoints, pooled, components = _changes(posteriors, threshold, cycle, max_changes)
    signals = {name: spread * part.signal[slots] for name, part in parts.items()}
    signals["trend"] += centre
    settings = {
        "period": cycle and cycle * hold,
        "min_size": min_size,
        "complexity": complexity,
        "mcmc": mcmc,
        "chains": chains,
    }
    return Finding(
        changepoints,
        settings | {"threshold": threshold},
        fitted=np.sum(list(signals.values()), axis=0),
        per_change={"posterior": pooled, "component": components},
        per_observation={"posterior": np.max(list(posteriors.values()), axis=0), **signals},
    )


def _spikes(x: np.ndarray) -> np.ndarray:
    """The lone points far outside the noise. No piece is that short, so one would be fitted around each."""
    from scipy.ndimage import median_filter

    moves = np.sort(np.abs(np.diff(x)))
    return np.abs(x - median_filter(x, 3, mode="mirror")) > _SPIKE * moves[-max(len(x) // 20, 5)]


def _usual(spacings: np.ndarray) -> float:
    return float(np.quantile(spacings, 0.5, method="lower"))


def _grid(times: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's slot on a regular grid, and how many slots make the usual spacing."""
    spacings = np.diff(times)
    steps = spacings / _usual(spacings)
    # Whole steps, give or take the lengths of months, need no finer grid.
    even = steps.min() > 0.5 and np.abs(steps - np.rint(steps)).max() < 0.15
    if steps.sum() > 2 * MAX_LENGTH:
        raise ValueError(
            f"the series is too long: beast takes at most {2 * MAX_LENGTH:,} time steps, gaps included, "
            f"and it spans {steps.sum():,.0f}. Use auto, which scales."
        )
    if even:
        return np.append(0, np.rint(steps).cumsum()).astype(np.int64), 1
    fineness = int(np.clip(MAX_LENGTH // steps.sum(), 1, _MOST_SLOTS_A_ROW))
    slots, rows = np.rint(np.append(0, steps.cumsum()) * fineness).astype(np.int64), np.arange(len(times))
    return np.maximum.accumulate(slots - rows) + rows, fineness


def _period(data: Sample, period: float | str, span: float, hold: float) -> float | None:
    """The period in readings, each of which is held for `hold` steps."""
    if isinstance(period, str):
        if checks.choice("period", period, ("auto", "none")) == "none":
            return None
        found = auto(data.with_values(data.values / (np.ptp(data.x) or 1.0))).settings.get("period")
        return found / hold if found and 3 <= found / hold <= span / 2 else None
    if checks.number("period", period, 3 * hold) > span * hold / 2:
        raise ValueError(
            f"the series is too short: period={period} needs two cycles, and it spans {span * hold:g} steps."
        )
    return float(period) / hold


def _request(shortest: int, period: float | None, harmonics: int, complexity: float, mcmc: int) -> Request:
    """Rbeast's four groups of options, with lengths in slots."""
    metadata = {
        "isRegularOrdered": True,
        "startTime": 1,
        "deltaTime": 1,
        "maxMissingRate": 1.0,
        "season": "none",
    }
    prior = {
        "trendMinOrder": 0,
        "trendMaxOrder": 1,
        "trendMinSepDist": shortest - 1,  # it counts the slots between two changes
        "trendComplexityFactor": complexity,
    }
    if period is not None:
        metadata |= {"season": "harmonic", "period": period}
        prior |= {"seasonMinOrder": 1, "seasonMaxOrder": harmonics, "seasonComplexityFactor": complexity}
        prior["seasonMinSepDist"] = max(shortest - 1, math.ceil(period / 2))
    sampler = {"samples": mcmc, "thinningFactor": 5, "burnin": 200, "chainNumber": 1}
    # With its AVX routines, the same seed gives other answers whenever memory is laid out differently.
    extra = {
        "cputype": "sse",
        "quiet": True,
        "printProgress": False,
        "printParameter": False,
        "printWarning": False,
    }
    return metadata, prior, sampler, extra | {"computeTrendChngpt": True, "computeSeasonChngpt": True}


def _average(
    grid: np.ndarray, options: Request, max_changes: int | None, seeds: np.ndarray
) -> dict[str, Component]:
    """The mean over chains. Rbeast needs a cap on the changes, so it is doubled until it no longer binds."""
    cap = _FIRST_CAP if max_changes is None else min(max_changes, _FIRST_CAP)
    first = _chain(grid, options, cap, seeds[0])
    while cap != max_changes and max(part.full for part in first.values()) > 0.01:
        if cap >= MAX_CHANGES:
            raise ValueError(
                f"beast fits at most {MAX_CHANGES} changes, and this series has more. Use auto, which scales."
            )
        cap = 2 * cap if max_changes is None else min(2 * cap, max_changes)
        first = _chain(grid, options, cap, seeds[0])
    runs = [first, *(_chain(grid, options, cap, seed) for seed in seeds[1:])]
    return {
        name: Component._make(
            np.mean(each, axis=0) for each in zip(*(run[name] for run in runs), strict=True)
        )
        for name in first
    }


def _chain(grid: np.ndarray, options: Request, cap: int, seed: int) -> dict[str, Component]:
    import Rbeast

    metadata, prior, sampler, extra = (SimpleNamespace(**group) for group in options)
    prior.trendMinKnotNum = prior.seasonMinKnotNum = 0
    prior.trendMaxKnotNum = prior.seasonMaxKnotNum = cap
    sampler.seed = int(seed) % 2**24 + 1  # 0 would mean the clock
    with _ONE_AT_A_TIME, _without_stray_errors():
        result = Rbeast.beast123(grid, metadata, prior, sampler, extra)
    parts = {}
    for name in ("trend",) if metadata.season == "none" else ("trend", "season"):
        part = getattr(result, name)
        signal, posterior, counts = (
            np.array(each, dtype=float).ravel() for each in (part.Y, part.cpOccPr, part.ncpPr)
        )
        if not np.isfinite(signal).all():
            raise ValueError("Rbeast could not fit this series. Use auto.")
        parts[name] = Component(signal, posterior, counts[cap] if len(counts) > cap else 0.0)
    return parts


@contextlib.contextmanager
def _without_stray_errors() -> Iterator[None]:
    """Rbeast 0.1.25 leaves a SystemError pending in its C code, which Python would print."""
    hook = sys.unraisablehook
    sys.unraisablehook = lambda stray: None if stray.exc_type is SystemError else hook(stray)
    try:
        yield
    finally:
        sys.unraisablehook = hook


def _changes(
    posteriors: dict[str, np.ndarray], threshold: float, cycle: float | None, max_changes: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The changes of both components, with their probabilities and the component that each is in."""
    radius = max(10, len(posteriors["trend"]) // 25)
    places, pooled = pick_changes(posteriors["trend"], threshold, radius)
    found = {place: (chance, "trend") for place, chance in zip(places, pooled, strict=True)}
    if "season" in posteriors and cycle is not None:
        for place, chance in zip(*pick_changes(posteriors["season"], threshold, radius), strict=True):
            near = places[np.abs(places - place) <= cycle / 2]
            found[near[0] if len(near) else place] = (
                (found[near[0]][0], "both") if len(near) else (chance, "season")
            )
    kept = sorted(sorted(found, key=lambda place: -found[place][0])[:max_changes])
    return (
        np.array(kept, dtype=np.int64),
        np.array([found[place][0] for place in kept], dtype=float),
        np.array([found[place][1] for place in kept], dtype=str),
    )
