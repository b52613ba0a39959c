"""Fitting the judge's network, by Adam with weight decay (Loshchilov and Hutter 2019)."""

from itertools import pairwise

import numpy as np

from cptkit.detectors.auto.level.judge import KINDS, FittedJudge

HIDDEN, BATCH, RATE, DECAY = (192, 64), 512, 3e-3, 0.08
# A judge that is fitted further takes small steps, so that it keeps what it knows.
FURTHER_RATE = 3e-5


def fit_network(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, epochs: int, start: FittedJudge | None
) -> FittedJudge:
    """`targets` is (rows, 3): real, matters and kind. The result is exact in half precision."""
    rng = np.random.default_rng(0)
    sample = features[rng.integers(len(features), size=100_000)].astype(np.float32)
    low, high = np.quantile(sample, [0.0003, 0.9997], axis=0).astype(np.float16).astype(np.float32)
    ranges = start or FittedJudge(low, np.maximum(high, low + 0.05).astype(np.float16).astype(np.float32), [])
    mean, deviation = ranges.scaled(sample).mean(axis=0), ranges.scaled(sample).std(axis=0) + 0.01
    inputs = np.empty(features.shape, np.float32)
    for row in range(0, len(inputs), 50_000):
        inputs[row : row + 50_000] = (ranges.scaled(features[row : row + 50_000]) - mean) / deviation

    if start is None:
        parameters = []
        for a, b in pairwise([inputs.shape[1], *HIDDEN, 5]):
            parameters += (rng.normal(size=(a, b)) / a**0.5).astype(np.float32), np.zeros(b, np.float32)
    else:
        parameters = [part.copy() for layer in start.layers for part in (layer[:, :-1].T, layer[:, -1])]
        parameters[1] += mean @ parameters[0]
        parameters[0] *= deviation[:, None]
    momenta, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epochs)])
    batches = order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)
    for step, rows in enumerate(batches, 1):
        rate = (FURTHER_RATE if start else RATE) * min(step / 200, 1) * (1 - step / len(batches))
        gradients = _gradients(parameters, inputs[rows], targets[rows], weights[rows] / BATCH)
        for values, gradient, momentum, square in zip(parameters, gradients, momenta, squares, strict=True):
            momentum += 0.1 * (gradient - momentum)
            square += 0.005 * (gradient**2 + 1e-20 - square)
            values -= rate * (momentum / (np.sqrt(square) + 1e-7) + DECAY * (values.ndim == 2) * values)

    parameters[1] -= mean / deviation @ parameters[0]
    parameters[0] /= deviation[:, None]
    layers = [
        np.vstack(pair).T.astype(np.float16).astype(np.float32, order="C")
        for pair in zip(parameters[::2], parameters[1::2], strict=True)
    ]
    return FittedJudge(ranges.low, ranges.high, layers)


def _gradients(
    parameters: list[np.ndarray], inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """Of the log losses of real and of matters, and half that of the kind where the change is real."""
    layers = [inputs]
    for i in range(0, len(parameters), 2):
        outputs = layers[-1] @ parameters[i] + parameters[i + 1]
        layers.append(np.maximum(outputs, 0))
    kinds = np.exp(outputs[:, KINDS] - outputs[:, KINDS].max(axis=1, keepdims=True))
    kinds = kinds / kinds.sum(axis=1, keepdims=True) - (targets[:, 2:] == np.arange(3))
    chances = 0.5 + 0.5 * np.tanh(outputs[:, :2] / 2)
    error = np.hstack((chances - targets[:, :2], 0.5 * kinds * targets[:, :1])) * weights[:, None]
    gradients = []
    for i in range(len(parameters) - 2, -1, -2):
        gradients[:0] = layers[i // 2].T @ error, error.sum(axis=0)
        if i:
            error = error @ parameters[i].T * (layers[i // 2] > 0)
    return gradients
