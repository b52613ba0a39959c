"""Observations of unequal precision, turned into a series with even noise, which is what the judge knows.

That series is a weighted fit plus its residuals, each in proportion to the root of its precision. The first
fit is the exact search's. Where the judge then finds more than steps, its own model is the next.
"""

from dataclasses import dataclass, replace

import numpy as np

from cptkit.core.contract import Sample
from cptkit.detectors.auto.channels import Channel
from cptkit.detectors.auto.decomposition import Decomposition, effects_of
from cptkit.detectors.auto.selection import decompose
from cptkit.models.cost_model import build_cost_model
from cptkit.models.kinds import Shape
from cptkit.models.penalties import default_penalty
from cptkit.models.seasons.cycles import Cycle
from cptkit.models.seasons.profiles import fit_profile
from cptkit.models.signal import fit_signal, segment_bounds
from cptkit.models.weighting import Rate, rate_of
from cptkit.search.exact import search_exactly

_MOST_ROUNDS = 3
# With a variance below this, a count is too skewed and coarse to pass for Gaussian.
_FEW = 10.0
_RAREST = 1e-300


@dataclass(frozen=True)
class Weighted:
    """A channel as it was observed, and its sample: one column in the data's units, with its weights."""

    channel: Channel
    data: Sample

    @classmethod
    def of(cls, data: Sample, column: int, channel: Channel) -> "Weighted":
        return cls(channel, replace(data, values=data.values[:, [column]], missing=None).take(channel.rows))

    def decomposed(self) -> Decomposition:
        """The decomposition of the series with even noise."""
        n, x = self.data.n, self.channel.x
        model = build_cost_model(self.data)
        steps = search_exactly(model, default_penalty("MBIC", n, 1)).changepoints
        level = fit_signal(x[:, None], self.channel.times, steps, "levels", self._precision(None)[0])[:, 0]
        fit = decompose(self._evened(level, level, steps))
        for _ in range(_MOST_ROUNDS - 1):
            if fit.signal.form == "levels" and not fit.seasons.cycles and self.channel.covariates is None:
                break
            fit = self.refitted(fit, self._precision(self._expected(self.refitted(fit)))[0])
            steps = fit.changes.places[fit.changes.kinds != "slope"]
            fit = decompose(self._evened(self._expected(fit), fit.signal.values, steps))
        return fit

    def refitted(self, fit: Decomposition, weights: np.ndarray | None = None) -> Decomposition:
        """The same parts, corrected by weighted least squares to fit the values as they were observed."""
        channel, weights = self.channel, self.data.weights if weights is None else weights
        assert weights is not None
        weights = np.where(fit.outliers, 1e-12 * weights.min(), weights)
        bends = len(fit.changes.kinds) and (fit.changes.kinds == "slope").all()
        shape: Shape = "levels" if fit.signal.form == "levels" else "broken line" if bends else "lines"

        def trend(values: np.ndarray) -> np.ndarray:
            return fit_signal(values, channel.times, fit.changes.places, shape, weights)

        fit = replace(fit, channel=channel)
        signal, season, coefficients = fit.signal.values, fit.seasons.values, fit.coefficients
        for _ in range(2 if fit.seasons.cycles else 1):
            rest = (channel.x - signal - season - effects_of(channel, coefficients))[:, None]
            if channel.covariates is not None:
                table = np.hstack((channel.covariates, rest))
                table = (table - trend(table)) * np.sqrt(weights)[:, None]
                coefficients = coefficients + np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-9)[0]
            rest = channel.x - season - effects_of(channel, coefficients)
            # Levels are taken afresh, so that a flat stretch has exactly its value.
            signal = signal * (shape != "levels")
            signal = signal + trend((rest - signal)[:, None])[:, 0]
            rest = rest - signal
            for cycle in fit.seasons.cycles:
                correction = fit_profile(rest * _within_phase(weights, cycle), cycle).values
                season, rest = season + correction, rest - correction
        return replace(
            fit,
            signal=fit.signal._replace(values=signal),
            seasons=fit.seasons._replace(values=season),
            coefficients=coefficients,
        )

    @staticmethod
    def _expected(fit: Decomposition) -> np.ndarray:
        return fit.signal.values + fit.seasons.values + fit.effects

    def _precision(self, expected: np.ndarray | None) -> tuple[np.ndarray, Rate | None]:
        assert self.data.weights is not None
        if not self.data.is_rate:
            return self.data.weights, None
        rate = rate_of(self.data, None if expected is None else expected * self.channel.unit)
        return rate.exposure, rate

    def _evened(self, expected: np.ndarray, signal: np.ndarray, steps: np.ndarray) -> Channel:
        precision, rate = self._precision(expected)
        unit, weights = self.channel.unit, precision / precision.mean()
        residuals = (self.channel.x - expected) * np.sqrt(weights)
        if rate is not None and rate.counts is not None:
            few, scores = self._scores_of_few(rate, expected * unit)
            residuals[few] = scores * np.sqrt(rate.variance(expected[few] * unit) / precision.mean()) / unit
        # A step keeps the evidence that the weights on either side give it.
        bounds = segment_bounds(steps, len(weights))
        counts, sums = 1 / np.diff(bounds), 1 / np.add.reduceat(weights, bounds[:-1])
        factors = np.sqrt((counts[1:] + counts[:-1]) / (sums[1:] + sums[:-1]))
        extra = np.append(0.0, np.cumsum((factors - 1) * (signal[steps] - signal[steps - 1])))
        return replace(self.channel, x=expected + extra.repeat(np.diff(bounds)) + residuals)

    def _scores_of_few(self, rate: Rate, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows with few counts, and their randomised quantile residuals (Dunn and Smyth 1996).

        Otherwise a run of zeros would trace the exposure.
        """
        from scipy import special, stats

        assert self.data.weights is not None
        assert rate.counts is not None
        variances = rate.variance(p) * self.data.weights
        few = np.flatnonzero((variances > 0) & (variances < _FEW))
        counts, exposure, p = rate.counts[few], self.data.weights[few], p[few]
        law = stats.binom(exposure, p) if rate.trials else stats.poisson(exposure * p)
        share, own = np.random.default_rng(0).random(len(few)), law.pmf(counts)
        below, above = law.cdf(counts - 1) + share * own, law.sf(counts) + (1 - share) * own
        scores = np.sign(below - above) * -special.ndtri(np.minimum(below, above).clip(_RAREST))
        return few, scores * np.sqrt(rate.exposure[few] / exposure)


def _within_phase(weights: np.ndarray, cycle: Cycle) -> np.ndarray:
    """Weights over their mean at each phase, which makes a plain mean there a weighted one."""
    bins = max(min(cycle.bins, round(cycle.period), len(weights) // 8), 1)
    phases = np.rint(cycle.turns % 1 * bins).astype(np.int64) % bins
    return weights / (np.bincount(phases, weights) / np.maximum(np.bincount(phases), 1))[phases]
