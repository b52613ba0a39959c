"""From a method's answer to its whole model, with the season and the noise that the data shows."""

from dataclasses import replace
from itertools import compress

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.inference.evidence import Evidence
from cptkit.inference.fitted import Fitted
from cptkit.models.kinds import kind_of
from cptkit.models.model import Model
from cptkit.models.seasons.cycles import Cycle, Grid
from cptkit.models.seasons.fitting import confirmed, discovered, fit_seasons
from cptkit.models.signal import line_through
from cptkit.models.weighting import precisions

# With fewer cycles, an undated season may be no more than the fit's own changes, evenly spaced.
_MANY_CYCLES = 8
_TRACE = 0.05


def fitted_model(sample: Sample, finding: Finding, change_in: str, assumed: Model) -> Fitted:
    """The model with its data, without any constant columns."""
    kinds = np.array(finding.per_change.get("kind", [change_in] * len(finding.changepoints)), dtype=str)
    model, grid = replace(assumed, season=finding.explained(sample)), Grid.of(sample)
    if sample.weights is not None:  # a rate's noise is then measured, whatever its family
        model = replace(model, family="gaussian")
    in_signal = model.family == "gaussian" and kind_of(change_in).in_signal and sample.covariates is None
    if in_signal and not (model.chosen or sample.tied or np.ndim(model.season)):
        model = _with_seasons(model, sample, grid, finding.changepoints)
    varying = _varying(sample)
    if isinstance(model.season, np.ndarray):
        model = replace(model, season=model.season[:, varying])
    return Fitted(
        model,
        sample.values[:, varying],
        sample.times,
        grid.steps,
        covariates=None if model.chosen else sample.covariates,
        changepoints=finding.changepoints,
        change_in=change_in,
        kinds=kinds,
        found=() if model.noise is None else tuple(compress(model.noise.memory, varying)),
        missing=None if sample.missing is None else sample.missing[:, varying],
        weights=precisions(sample, finding.explained(sample) + np.zeros(sample.values.shape)),
    )


def whole_model(sample: Sample, evidence: Evidence) -> Model:
    """The model over all the columns, with its noise in the data's units."""
    fitted, noise, varying = evidence.fitted, evidence.noise, _varying(sample)
    model = fitted.model
    if isinstance(model.season, np.ndarray):
        season = np.zeros(sample.values.shape)
        season[:, varying] = model.season
        model = replace(model, season=season)
    if noise is None:
        return model
    residuals = (evidence.values - fitted.signal(evidence.clipped, evidence.significant)) * fitted.roots
    noise = noise.with_tails(residuals, fitted.bounds(evidence.significant))
    return replace(model, noise=noise.in_units(fitted.units, varying))


def _varying(sample: Sample) -> np.ndarray:
    varying = np.ptp(sample.values, axis=0) > 0
    return varying if varying.any() else ~varying


def _with_seasons(model: Model, sample: Sample, grid: Grid, changepoints: np.ndarray) -> Model:
    """The calendar's seasons, which the method may have cut up, and any that still shows in its residuals."""
    season, periods, units = np.zeros(sample.values.shape), set(), np.ptp(sample.values, axis=0)
    values = (sample.values - sample.values[0]) / np.where(units > 0, units, 1.0)
    signals = model.fit(values, sample.times, changepoints)
    for column in np.flatnonzero(units):
        x = values[:, column]
        line = line_through(x, sample.times)
        # Misplaced edges leave a trace of regular changes in the residuals, but only a faint one.
        faint = _TRACE * (x - line).var() if len(changepoints) >= _MANY_CYCLES else 0.0
        if cycles := confirmed(x - line, grid) or _undated(x - signals[:, column], grid, faint):
            season[:, column] = units[column] * fit_seasons(x, line, cycles).values
            periods |= {round(each.period, 2) for each in cycles}
    return replace(model, periods=tuple(sorted(periods)), season=season) if periods else model


def _undated(residuals: np.ndarray, grid: Grid, least_variance: float) -> tuple[Cycle, ...]:
    profile = discovered(residuals, grid, ())
    if profile is None or grid.span <= _MANY_CYCLES * profile.cycle.period:
        return ()
    return (profile.cycle,) if profile.values.var() > least_variance else ()
