"""The likelihood of each noise, against the textbook's matrices."""

import numpy as np
import pytest
from scipy import linalg

from cptkit.inference.memories import weigh_memories
from tests.support import noise


def memories_of(x):
    """Each column is one segment, less its mean."""
    n, count = x.shape
    return weigh_memories((x - x.mean(axis=0)).T.ravel(), np.arange(count), np.full(count, n), 1, 1e-12)


def test_variances_are_close_to_those_of_the_restricted_likelihood():
    x, contrasts = noise((30, 40)) + 0.3 * noise((30, 40), 1).cumsum(axis=0), linalg.helmert(30)
    memories, z = memories_of(x), contrasts @ x
    for i, (rho, share) in enumerate(zip(memories.rho, memories.share, strict=True)):
        covariance = contrasts @ (share * linalg.toeplitz(rho ** np.arange(30)) + (1 - share) * np.eye(30))
        exact = np.sum(z * np.linalg.solve(covariance @ contrasts.T, z), axis=0) / 29
        # The cosines are exactly independent only for white noise and a random walk.
        assert memories.variances[:, i] == pytest.approx(exact, rel=0.15)
        assert memories.variances[:, i].mean() == pytest.approx(exact.mean(), rel=0.05)


def test_columns_lend_each_other_their_noise_and_a_plain_exception_keeps_its_own():
    white, walks = noise((30, 40)), noise((30, 40), 1).cumsum(axis=0)
    alone = np.mean([memories_of(white[:, [i]]).chances[0, 0] for i in range(40)])
    assert alone + 0.1 < memories_of(white).chances[:, 0].mean()
    mixed = memories_of(np.hstack((white, walks[:, :4]))).chances[:, 0]
    assert mixed[40:].max() < 0.05 < 0.8 < np.median(mixed[:40])
