"""The judges of a proposed change: the fitted one, and one by likelihood for a given penalty or noise."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import summing_kernel
from cptkit.compiled.lanes import lanes, summed
from cptkit.detectors.auto.level import features_kernel as fits
from cptkit.detectors.auto.level.column import Column, Pieces
from cptkit.detectors.auto.level.features import Features
from cptkit.models.arma import Arma
from cptkit.models.constants import KEEP, ODDS, PROPOSAL
from cptkit.models.penalties import SHORT_SERIES

REAL, MATTERS, KINDS = 0, 1, slice(2, 5)
WEIGHTS_PATH = Path(__file__).with_suffix(".npz")

Verdicts = Callable[[Pieces], np.ndarray]
"""For each change, the log odds that it is REAL and that it MATTERS, and a score for each of its KINDS."""


class Judge(Protocol):
    @property
    def sigma(self) -> float | None:
        """The noise's deviation, if it is known."""

    def proposal_gain(self, column: Column) -> float:
        """The sum of squares that a step must save to be worth judging, in the column's units."""

    def scorer(self, column: Column) -> Verdicts:
        """The function that judges sets of changes in this column."""


@dataclass(frozen=True)
class FittedJudge:
    """A network of two hidden layers over a change's `Features`. scripts/judge fits it to simulations.

    Features are clipped to the range that it was fitted on, from `low` to `high`, which become -1 and 1.
    A layer has a row for each output, with the bias last.
    """

    low: np.ndarray
    high: np.ndarray
    layers: Sequence[np.ndarray]
    sigma: None = None

    def proposal_gain(self, column: Column) -> float:
        return PROPOSAL * math.log(max(column.n, SHORT_SERIES))

    def scorer(self, column: Column) -> Verdicts:
        features = functools.cache(lambda: Features(column))  # often nothing is proposed
        return lambda pieces: self.weigh(features().of(pieces))

    def scaled(self, features: np.ndarray) -> np.ndarray:
        middle, reach = (self.high + self.low) / 2, (self.high - self.low) / 2
        return np.ascontiguousarray((np.minimum(np.maximum(features, self.low), self.high) - middle) / reach)

    def weigh(self, features: np.ndarray) -> np.ndarray:
        values = self.scaled(features)
        for depth, layer in enumerate(self.layers, 1):
            values, inputs = np.empty((len(values), len(layer)), np.float32), values
            _apply(layer, inputs, np.float32(0 if depth < len(self.layers) else -np.inf), values)
        return values


@summing_kernel
def _apply(layer: np.ndarray, inputs: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    """One layer. A matrix product this small would only wake BLAS's threads."""
    width = inputs.shape[1]
    for row in range(len(inputs)):
        for unit in range(len(layer)):
            total = layer[unit, width]
            for i in lanes(0, width):
                total += summed(layer[unit, at(i)] * inputs[row, at(i)])
            out[row, unit] = max(total, floor)


@functools.cache
def fitted_judge(path: Path = WEIGHTS_PATH) -> FittedJudge:
    with np.load(path) as saved:
        low, high, *layers = (saved[name].astype(np.float32) for name in saved.files)
    return FittedJudge(low, high, layers)


@dataclass(frozen=True)
class LikelihoodJudge:
    """A change stands if it saves `penalty` in deviance, under ARMA noise or independent noise of `sigma`."""

    penalty: float
    sigma: float | None = None

    def proposal_gain(self, column: Column) -> float:
        gain = min(self.penalty, PROPOSAL * math.log(max(column.n, SHORT_SERIES)))
        return gain * (1.0 if self.sigma is None else (self.sigma / column.unit) ** 2)

    def scorer(self, column: Column) -> Verdicts:
        return functools.partial(self._weigh, column)

    def _weigh(self, column: Column, pieces: Pieces) -> np.ndarray:
        noise = pieces.noise if self.sigma is None else Arma(variance=(self.sigma / column.unit) ** 2)
        bounds, limits, slope = pieces.bounds, pieces.change_limits, math.log(column.n)
        squares = fits.misfits(column.values, column.ranks, column.times, bounds, limits, np.array([noise]))
        deviance = squares[0, :, 0].T / noise.variance
        step = np.minimum(deviance[fits.LEVEL_STEP], deviance[fits.LINE_STEP] + slope)
        kinds = -np.array([step, deviance[fits.LINE_BEND] + slope, deviance[fits.LINE_BREAK] + 2 * slope])
        without = np.minimum(deviance[fits.LEVEL], deviance[fits.LINE] + slope)
        excess = without + kinds.max(axis=0) - self.penalty
        # No proposal is hopeless, since its twin may have taken all its gain.
        real = np.arcsinh(excess / max(self.penalty, 1.0))
        return np.vstack((real + KEEP, excess / 2 + ODDS, kinds)).T
