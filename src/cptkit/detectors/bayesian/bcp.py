"""Barry and Hartigan's (1993) Bayesian analysis of changes in mean.

Each place is a change with probability p, uniform on (0, p0). Each block's mean is drawn about a common
one, and w, the noise's share of a block mean's variance, is uniform on (0, w0).
"""

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.detectors.bayesian.bcp_kernel import Problem, record, sweep
from cptkit.detectors.bayesian.posterior import pick_changes
from cptkit.detectors.penalised.pelt import pelt
from cptkit.models.scaling import columns_of, is_noiseless, standardise, varying
from cptkit.models.scaling_kernel import resolution

MAX_SWEEPS = 10_000_000


def bcp(
    data: Sample,
    *,
    p0: float | None = None,
    w0: float = 0.2,
    burnin: int = 50,
    mcmc: int = 500,
    threshold: float = 0.5,
    seed: int = 0,
) -> Finding:
    """A posterior probability of a change in mean at every place, by Gibbs sampling.

    Parameters
    ----------
    p0 : float, default 1 / n
        The largest prior probability of a change at one place. It does not cap the number of changes.
    w0 : float
        The noise's largest share of a block mean's variance. Smaller values expect larger changes.
    burnin : int
        Sweeps that are discarded.
    mcmc : int
        Sweeps that are kept.
    threshold : float
        The pooled probability that makes a change.

    References
    ----------
    Barry and Hartigan (1993). A Bayesian analysis for change point problems. JASA 88.
    """
    p0 = min(0.2, 1 / data.n) if p0 is None else _share("p0", p0)
    w0, threshold = _share("w0", w0), _share("threshold", threshold)
    burnin, mcmc = (
        checks.integer("burnin", burnin, 0, MAX_SWEEPS),
        checks.integer("mcmc", mcmc, 1, MAX_SWEEPS),
    )
    data.require(6, "bcp")

    z, centres, scales = standardise(data)
    posterior, signal, live = np.zeros(data.n), np.zeros_like(z), varying(data.values)
    if live.any():
        floor = sum(map(_hidden_variance, columns_of(data.values[:, live]), scales[live], strict=True))
        problem = Problem(data.n, int(live.sum()), p0, w0, data.n * floor)
        posterior, signal[:, live] = _sample(problem, np.ascontiguousarray(z[:, live]), burnin, mcmc, seed)

    background = float(np.quantile(posterior[1:], 0.5))
    changepoints, pooled = pick_changes(posterior, threshold, max(10, data.n // 25), min(background, p0))
    return Finding(
        changepoints,
        {"p0": p0, "w0": w0, "burnin": burnin, "mcmc": mcmc, "threshold": threshold},
        {"expected_changes": float(posterior.sum())},
        fitted=centres + scales * signal,
        per_change={"posterior": pooled},
        per_observation={"posterior": posterior},
    )


def _sample(
    problem: Problem, z: np.ndarray, burnin: int, mcmc: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each place's probability of change, and the posterior mean of the signal."""
    n, rng = problem.n, np.random.default_rng(seed)
    sums = np.concatenate((np.zeros_like(z[:1]), z.cumsum(axis=0)))
    # From no change at all, the chain is slow to find a short block, since neither end helps alone.
    first = pelt(Sample(z), sigma=1.0).changepoints[: n - 5]
    following = np.full(n, n, dtype=np.int64)
    following[np.append(0, first)[:-1]] = first
    priors, counts, rises = np.full(n + 2, np.nan), np.zeros(n), np.zeros_like(sums)
    for step in range(burnin + mcmc):
        shrinkage = sweep(problem, z, sums, following, priors, rng)
        if step >= burnin:
            record(sums, following, 1.0 - shrinkage, counts, rises)
    counts[0] = 0.0
    return counts / mcmc, rises[:-1].cumsum(axis=0) / mcmc


def _hidden_variance(x: np.ndarray, scale: float) -> float:
    """In noise variances, what ties may hide. Without it, cutting out every untied point is a perfect fit."""
    return 1e-6 if is_noiseless(x) else max((resolution(x) / scale) ** 2 / (2 * np.pi), 1e-12)


def _share(name: str, value: float) -> float:
    return checks.number(name, checks.positive(name, value), 1e-300, 1.0)
