"""The size of one change and its standard error, by least squares between its neighbours."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import fft, special

from cptkit.inference.effects.background import ROUNDING, Background, shifted, waves
from cptkit.inference.effects.tails import normal_score
from cptkit.inference.fitted import Fitted
from cptkit.models.arma import Arma, fit_arma
from cptkit.models.constants import EVIDENCE
from cptkit.models.noise import (
    Noise,
    unevenness,
)
from cptkit.models.signal import fit_signal, orthonormal
from cptkit.models.weighting import roots_of

Term = Literal["step", "bend", "slope", "curve"]
"""A regressor: a jump at the change, a turn there, or one slope or parabola through the whole window."""

# The whole series' noise level counts as this many observations beside a window's own.
_PRIOR_OBSERVATIONS = 10
# How many times the least variance the plain estimate may have.
_AFFORDABLE = 1.5
# The first stage's F at which a covariate's neighbours in time are a sound instrument for it.
_STRONG_INSTRUMENT = 10.0
# Innovations that are clipped at this many deviations have tails about as light as Gaussian ones.
_BOUNDED = 2.5
# The slowest cosines of a window show a drift, if chance makes them as large less often than this.
_COSINES, _DRIFTING = 8, 0.1


class Ratio(NamedTuple):
    """A coefficient which, less the truth and over `error`, is Student's t with `freedom`."""

    size: float
    error: float
    freedom: float

    @property
    def score(self) -> float:
        """The normal score that is as rare."""
        return float(normal_score(self.size / self.error, self.freedom))


def strongest(*ratios: Ratio) -> Ratio:
    return max(ratios, key=lambda each: each.score)


class Estimate(NamedTuple):
    """A term's `Ratio`, and what goes with it.

    Attributes
    ----------
    before : the level that the change starts from, at the covariates' mean after it
    share : how much of its variance comes from the rows before the change
    coefficients : those of the covariates
    test : the ratio that says most of whether there is any change
    """

    size: float
    error: float
    freedom: float
    before: float
    share: float
    coefficients: np.ndarray
    test: Ratio

    @classmethod
    def unknown(cls, ratio: Ratio, n_covariates: int = 0) -> "Estimate":
        return cls(*ratio, math.nan, 0.5, np.zeros(n_covariates), ratio)


@dataclass(frozen=True)
class Regression:
    """One column less its season, with the noise about some of its changes.

    Attributes
    ----------
    y : the values less `origin` and over `unit`, with gross outliers drawn in
    residuals : about those changes
    covariates : (n, regressors), of which there may be none
    spare : the rows less the parameters
    tested : the places whose changes no search has weighed against a drift
    """

    fitted: Fitted
    y: np.ndarray
    origin: float
    unit: float
    residuals: np.ndarray
    covariates: np.ndarray
    noise: Noise
    spare: int
    tested: Sequence[int] = ()

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        changepoints: np.ndarray,
        covariates: np.ndarray | None,
        tested: Sequence[int] = (),
    ) -> "Regression":
        """The changepoints that are `tested` may be no more than a drift."""
        x, unit, n = fitted.values[:, 0], float(fitted.units[0]), len(fitted.values)
        covariates = np.empty((n, 0)) if covariates is None else covariates - covariates.mean(axis=0)
        covariates = covariates / np.maximum(np.abs(covariates).max(axis=0), 1e-300)
        signal = Background(fitted, changepoints, covariates)
        y, residuals = signal.without_outliers((x - x[0]) / unit)
        scale = residuals.std() or 1.0
        found, criterion = fit_arma(residuals / scale, signal.bounds)
        if len(tested):
            rival = Background(fitted, np.setdiff1d(changepoints, tested), covariates)
            drift, without = fit_arma(rival.residuals(y) / scale, rival.bounds)
            found = drift if drift.ma > 0 and without < criterion + 2 * math.log(n) * len(tested) else found
        noise = signal.noise(residuals, found, len(changepoints) - len(tested))
        return cls(fitted, y, x[0], unit, residuals, covariates, noise, signal.spare, tested)

    def of_spread(self, changepoints: np.ndarray) -> "Regression":
        """For changes in the deviation: each row's part in that of its segment, to first order."""
        fitted, squares = self.fitted, self.residuals[:, None] ** 2
        deviations = np.sqrt(fit_signal(squares, fitted.times, changepoints, "levels")) + ROUNDING
        fitted = replace(fitted, model=replace(fitted.model, shape="levels", periods=()), weights=None)
        y, none = (deviations + squares / deviations)[:, 0] / 2, self.covariates[:, :0]
        signal = Background(fitted, changepoints, none)
        noise = signal.noise(residuals := signal.residuals(y), Arma(), len(changepoints))
        return Regression(fitted, y, 0.0, self.unit, residuals, none, noise, signal.spare)

    def terms(self, names: tuple[Term, ...], start: int, split: int, end: int) -> np.ndarray:
        """(rows, 1 + terms): a constant and those regressors, with time in units of the window's span."""
        times = self.fitted.times[start:end]
        since = (times - times[split - start - 1]) / (times[-1] - times[0])
        columns = {"step": since > 0, "bend": np.maximum(since, 0), "slope": since, "curve": since**2}
        if "step" in names:  # so that the step is the jump at the first row after the change
            columns["bend"] = np.maximum(since - since[split - start], 0)
        return np.column_stack((np.ones(end - start), *(columns[name] for name in names)))

    def estimate(
        self,
        term: Term,
        beside: tuple[Term, ...],
        start: int,
        split: int,
        end: int,
        steps: Sequence[int] = (),
        *,
        ordinary: bool = False,
    ) -> Estimate:
        """One term of a change before row `split`, fitted `beside` others in rows start to end.

        The level is also free to move at the rows in `steps`.

        Ordinary least squares gives the fit's own size, such as a difference of means, and a change that
        takes a few rows does not mislead it. Generalised least squares serves where the noise wanders too
        much for that, unless the `ordinary` estimate is asked for.
        """
        design, y = self.terms((*beside, term), start, split, end), self.y[start:end]
        elsewhere = np.greater_equal.outer(np.arange(start, end), steps)
        others = np.hstack((design[:, :-1], waves(self.fitted, start, end), elsewhere))
        covariates, memory = self.covariates[start:end], self.noise.memory[0]
        roots, first = roots_of(self.fitted.weights, slice(start, end)), 0.0
        if self.fitted.weights is not None:
            first = y[0]  # `_solve` takes it off again
            y = first + np.ravel(roots) * (y - first)
            design, others, covariates = roots * design, roots * others, roots * covariates
        if (plain := _solve(y, design[:, -1], others, covariates, Arma())) is None:
            return Estimate.unknown(Ratio(0.0, math.inf, 1.0), covariates.shape[1])
        solve = functools.partial(_solve, y, design[:, -1], others, covariates, noisy=plain.instrumented)
        best = (solve(memory) if any(memory[:3]) else None) or plain
        variance, freedom, share = self._shock_variance(best, split - start)

        # The memory is estimated too, which costs degrees of freedom (Satterthwaite 1946).
        partial = memory.ar1 / (1 - memory.ar2)
        doubt = math.sqrt((1 - partial**2) / self.spare + (2 / self.spare) ** 2)
        # Where none shows, the estimate was negative, and taking it as 0 is caution enough.
        rival = shifted(memory, doubt if partial + doubt < 1 else -doubt) if any(memory[:3]) else memory
        least = best.weights @ best.weights, np.sum((solve(rival) or best).weights ** 2)

        slow, slow_freedom = (
            _slow_variance(best) if split in self.tested and term in ("step", "bend") else (1.0, 1.0)
        )

        def ratios(fit: _Solution, own: float, other: float) -> tuple[Ratio, Ratio]:
            """For an interval, and for a test, which reads much further into the tail."""
            exposed = _slow_share(fit.weights) if slow > 1 else 0.0
            drift = 1 + exposed * (slow - 1)
            error = max(math.sqrt(own * variance * max(self.noise.dispersion, drift)), ROUNDING)
            # A sum of few values is as heavy in the tail as they are.
            heavy = 4 + (self.noise.tails - 4) * np.sum(fit.weights**2) ** 2 / np.sum(fit.weights**4)
            swing = math.log(own / other) ** 2 / 2 + (exposed * slow / drift) ** 2 / slow_freedom

            def ratio(error: float, *doubts: float) -> Ratio:
                return Ratio(fit.size * unit, error * unit, max(1 / (1 / freedom + sum(doubts)), 1.0))

            def far_out(error: float) -> float:
                # The variance's logarithm errs normally, and far out that is a lighter tail than t's. To
                # reach this estimate it would most likely have erred by `slip`.
                slip = special.lambertw(swing * (fit.size / error) ** 2).real
                return swing / (1 + slip / 3)

            tests = [ratio(error, 1 / heavy, far_out(error))]
            if fit is best and (kept := _kept_when_clipped(fit, math.sqrt(variance))) > 0:
                tests.append(ratio(error / kept, far_out(error / kept)))
            return ratio(error, 1 / heavy, swing), strongest(*tests)

        unit = self.unit / (1.0 if term == "step" else self.fitted.times[end - 1] - self.fitted.times[start])
        simple, simple_test = ratios(plain, *sum_variances(plain.weights, memory, rival))
        surest, surest_test = ratios(best, *least)
        # They differ by more than chance (Hausman 1978), as the rows at the change show only part of it.
        gradual = (simple.size - surest.size) ** 2 > EVIDENCE * (simple.error**2 - surest.error**2)
        if gradual and abs(simple.size) / simple.error > abs(surest.size) / surest.error:
            fit, shown, test = plain, simple, strongest(simple_test, surest_test)
        elif ordinary or simple.error**2 < _AFFORDABLE * surest.error**2:
            fit, shown, test = plain, simple, simple_test
        else:
            fit, shown, test = best, surest, surest_test

        level = first + np.linalg.lstsq(design, y - first - covariates @ fit.coefficients)[0][0]
        level += (self.covariates[split:end] @ fit.coefficients).mean()
        return Estimate(*shown, self.origin + self.unit * level, share, fit.coefficients, test)

    def _shock_variance(self, fit: "_Solution", split: int) -> tuple[float, float, float]:
        """The innovations' variance, its degrees of freedom, and the share of the first side."""
        m, sides, whole = len(fit.shocks), [0, split], float(self.noise.scales[0]) ** 2
        shares, scatter = np.add.reduceat(fit.weights**2, sides) / np.sum(fit.weights**2), fit.shocks**2
        if m > 2 * fit.n_parameters and unevenness(scatter / whole, split) > 1:  # as in Welch's test
            spare = np.array([split, m - split]) * (1 - fit.n_parameters / m)
            parts = shares * np.add.reduceat(scatter, sides) / spare
            return parts.sum(), parts.sum() ** 2 / np.sum(parts**2 / spare), parts[0] / parts.sum()
        # Where the window is the whole series, its own residuals are those that the noise came from.
        own = max(m - fit.n_parameters, 0)
        prior = _PRIOR_OBSERVATIONS if self.spare > own + 2 else ROUNDING
        return (scatter.sum() * (own > 0) + prior * whole) / (own + prior), max(own + prior, 1), shares[0]


def sum_variances(weights: np.ndarray, *memories: Arma) -> list[float]:
    """Those of a weighted sum of noise with each memory, and innovations of unit variance."""
    m, size = len(weights), 1 << (2 * len(weights)).bit_length()
    overlaps = np.fft.irfft(np.abs(np.fft.rfft(weights, size)) ** 2)[:m] * np.where(np.arange(m), 2, 1)
    # The first column of the covariance's Cholesky factor is that of the covariance, over its first entry.
    firsts = (each.colour(np.eye(1, m)[0]) for each in memories)
    return [max(float(first[0] * first @ overlaps), 1e-300) for first in firsts]


class _Solution(NamedTuple):
    """The `size` is the sum of the whitened values times the `weights`.

    `shocks` are the whitened residuals, `basis` spans the whitened regressors but for the covariates, and
    `instrumented` says which of those had an instrument.
    """

    size: float
    weights: np.ndarray
    shocks: np.ndarray
    coefficients: np.ndarray
    basis: np.ndarray
    instrumented: np.ndarray

    @property
    def n_parameters(self) -> int:
        return self.basis.shape[1] + len(self.coefficients)


def _slow_share(rows: np.ndarray) -> float:
    """How much of a vector lies in the slowest cosines, or the sum of that over the columns of an array."""
    slowest = fft.dct(rows, axis=0, norm="ortho")[: _COSINES + 1]
    return float(np.sum(np.sum(slowest**2, axis=0) / np.sum(rows**2, axis=0)))


def _slow_variance(fit: _Solution) -> tuple[float, float]:
    """The variance of the slowest swings over what the memory implies, or 1, and its degrees of freedom.

    A likelihood fits the memory to the quick swings, which are many. It overlooks a faint drift or a curve,
    and yet those are what a difference of means depends on (Müller 2007).
    """
    spare = len(fit.shocks) - fit.n_parameters
    if spare < 4 * _COSINES or np.abs(fit.shocks).max() <= ROUNDING:
        return 1.0, 1.0
    freedom = max(_COSINES + 1 - _slow_share(fit.basis), 1.0)
    share = min(_slow_share(fit.shocks), 1 - ROUNDING)
    ratio = share / freedom / ((1 - share) / (spare - freedom))
    return (ratio if special.fdtrc(freedom, spare - freedom, ratio) < _DRIFTING else 1.0), freedom


def _kept_when_clipped(fit: _Solution, deviation: float) -> float:
    """The share of its t ratio that an estimate keeps, when the innovations under no change are clipped.

    Heavy tails mimic a change by one or two huge innovations, and a real change moves many. So this share
    of the ratio has no heavy tail to allow for (Huber 1964).
    """
    limit, leverage, squares = _BOUNDED * deviation, fit.weights @ fit.weights, np.mean(fit.shocks**2)
    if abs(fit.size) <= ROUNDING or min(squares, limit**2) <= ROUNDING**2:
        return 0.0
    usual = fit.shocks.clip(-limit, limit)
    without = (fit.shocks + fit.size * fit.weights / leverage).clip(-limit, limit)
    size = fit.weights @ (without - usual.mean())
    return min(size / fit.size * math.sqrt(squares / np.mean(usual**2)), 1.0)


def _solve(
    y: np.ndarray,
    target: np.ndarray,
    others: np.ndarray,
    covariates: np.ndarray,
    memory: Arma,
    noisy: np.ndarray | None = None,
) -> _Solution | None:
    """None if the other regressors leave nothing of the target. `noisy` is as for `_instruments`."""
    white = memory.whiten(np.vstack((y - y[0], target, covariates.T, others.T))).T
    count = 2 + covariates.shape[1]
    basis = orthonormal(white[:, count:])
    rest = white[:, :count] - basis @ (basis.T @ white[:, :count])
    values, own, controls = rest[:, 0], rest[:, 1], rest[:, 2:]
    if own @ own <= ROUNDING * (white[:, 1] @ white[:, 1]):
        return None
    weights, coefficients = own / (own @ own), np.zeros(controls.shape[1])
    basis = np.column_stack((basis, own / math.sqrt(own @ own)))
    instrumented = np.zeros(controls.shape[1], bool)
    if controls.shape[1]:
        moves = weights @ controls
        left = controls - np.outer(own, moves)
        # A covariate that moves only with the target cannot be told from it.
        idle = np.sum(left**2, axis=0) <= ROUNDING * np.sum(white[:, 2:count] ** 2, axis=0)
        if (idle & (np.abs(moves) > 1e-6)).any():
            return None
        left[:, idle] = 0.0
        instruments, instrumented = _instruments(left, basis, noisy)
        solver = np.linalg.pinv(instruments.T @ left, rtol=1e-10) @ instruments.T
        coefficients, weights = solver @ values, weights - moves @ solver
    shocks = values - controls @ coefficients - own * (weights @ values)
    return _Solution(float(weights @ values), weights, shocks, coefficients, basis, instrumented)


def _instruments(
    controls: np.ndarray, basis: np.ndarray, noisy: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each covariate's neighbours in time, if they predict it well, or else itself; and which have them.

    A control's own noise would shrink its coefficient, and so leave part of a shared shift as an effect.
    Whitening hides what the neighbours predict, and spreads that noise to the next row. So whitened
    covariates take the values two rows away, if they were found to be `noisy` before it.
    """

    def neighbours(lag: int) -> tuple[np.ndarray, np.ndarray]:
        padded = np.pad(controls, ((lag, lag), (0, 0)))
        nearby = padded[2 * lag :] + padded[: -2 * lag]
        nearby -= basis @ (basis.T @ nearby)
        products = np.sum(nearby * controls, axis=0)
        explained = products**2 / (np.sum(nearby**2, axis=0) * np.sum(controls**2, axis=0) + 1e-300)
        return nearby, (products > 0) & (explained * len(controls) > _STRONG_INSTRUMENT * (1 - explained))

    far, strong = neighbours(2)
    if noisy is not None:
        return np.where(noisy, far, controls), noisy
    near, serves = neighbours(1)
    return np.where(strong, far, np.where(serves, near, controls)), strong | serves
