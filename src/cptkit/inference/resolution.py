"""From a method's answer to its whole model. The season and the noise come from the data, whatever it assumed."""

from dataclasses import replace

import numpy as np

from cptkit.core.contract import Finding, Sample
from cptkit.inference.evidence import Evidence, Fitted
from cptkit.models.kinds import kind_of
from cptkit.models.model import Model
from cptkit.models.seasons.cycles import Grid
from cptkit.models.seasons.fitting import confirmed, discovered, fit_seasons
from cptkit.models.signal import line_through

# With fewer cycles, an undated season may be no more than the fit's own changes, evenly spaced.
_MANY_CYCLES = 8


def fitted_model(sample: Sample, finding: Finding, change_in: str, assumed: Model) -> Fitted:
    """The model with its data, without any constant columns."""
    kinds = np.array(finding.per_change.get("kind", [change_in] * len(finding.changepoints)), dtype=str)
    model = replace(assumed, season=finding.explained(sample))
    if (
        not (model.chosen or np.ndim(model.season))
        and model.family == "gaussian"
        and kind_of(change_in).in_signal
        and sample.covariates is None
    ):
        model = _with_seasons(model, sample, finding.changepoints)
    varying = _varying(sample)
    season = model.season[:, varying] if isinstance(model.season, np.ndarray) else model.season
    found = (
        ()
        if model.noise is None
        else tuple(each for each, kept in zip(model.noise.memory, varying, strict=True) if kept)
    )
    covariates = None if model.chosen else sample.covariates
    return Fitted(
        replace(model, season=season),
        sample.values[:, varying],
        sample.times,
        covariates,
        finding.changepoints,
        change_in,
        kinds,
        found,
        None if sample.missing is None else sample.missing[:, varying],
    )


def whole_model(sample: Sample, evidence: Evidence) -> Model:
    """The model over all the columns, with its noise in the data's units."""
    fitted, varying, season = evidence.fitted, _varying(sample), evidence.fitted.model.season
    if isinstance(season, np.ndarray):
        season = np.zeros(sample.values.shape)
        season[:, varying] = fitted.model.season
    return replace(
        fitted.model, season=season, noise=evidence.noise and evidence.noise.in_units(fitted.units, varying)
    )


def _varying(sample: Sample) -> np.ndarray:
    varying = np.ptp(sample.values, axis=0) > 0
    return varying if varying.any() else ~varying


def _with_seasons(model: Model, sample: Sample, changepoints: np.ndarray) -> Model:
    """The calendar's seasons, which the method may have cut up, and any that still shows in its residuals."""
    grid, times, season, periods = Grid.of(sample), sample.times, np.zeros(sample.values.shape), set()
    signals = model.fit(sample.values, times, changepoints)
    for column in np.flatnonzero(np.ptp(sample.values, axis=0) > 0):
        x, signal = sample.values[:, column], signals[:, column]
        line = line_through(x, times)
        cycles = confirmed(x - line, grid)
        if (
            not cycles
            and (profile := discovered(x - signal, grid, ()))
            and grid.span > _MANY_CYCLES * profile.cycle.period
        ):
            # Misplaced edges leave a trace of regular changes in the residuals, but only a faint one.
            cycles = (
                (profile.cycle,)
                if profile.values.var() > 0.05 * (x - line).var() or len(changepoints) < _MANY_CYCLES
                else ()
            )
        if cycles:
            season[:, column] = fit_seasons(x, line, cycles).values
            periods |= {round(each.period, 2) for each in cycles}
    return replace(model, periods=tuple(sorted(periods)), season=season) if periods else model
