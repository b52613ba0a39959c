"""Each sequential kernel against the slow, obvious form of its statistic."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import cptkit as cpt
from cptkit.detectors.sequential import charts
from cptkit.detectors.sequential import cpm_monitor as cpm
from cptkit.detectors.sequential import focus_monitor as focus
from cptkit.detectors.sequential import ocd_monitor as ocd
from cptkit.detectors.sequential.watcher import Baseline
from tests.support import noise

NEVER = 1e300


def trace(watcher, x):
    rows = np.reshape(x, (len(x), -1))
    return np.array([watcher.kernel(rows[i : i + 1], i, *watcher.arguments)[2] for i in range(len(x))])


def squares(x):
    return ((x - x.mean()) ** 2).sum()


def drifting(n, seed=0):
    return noise(n, seed) + np.sin(np.arange(n) / 15)


def test_scores_are_the_normal_deviates_of_the_predictive_t():
    x = 7 + 3 * noise(60)
    t = [(x[n] - x[:n].mean()) / x[:n].std(ddof=1) * np.sqrt(n / (n + 1)) for n in range(10, 60)]
    expected = stats.norm.isf(stats.t.sf(np.abs(t), np.arange(9, 59)))
    assert trace(charts.ewma(Baseline(10), lam=1, L=NEVER), x)[10:] == pytest.approx(expected, abs=0.01)


def test_the_e_detector_is_the_mean_of_its_summed_likelihood_ratios():
    x = noise(30)
    ratios = [np.exp(np.cumsum(shift * x[::-1] - shift**2 / 2)).sum() for shift in (0.5, 2, -0.5, -2)]
    watcher = charts.edetector(Baseline(0, mean=0, sigma=1), threshold=NEVER, shifts=[0.5, 2])
    assert trace(watcher, x)[-1] == pytest.approx(np.mean(ratios))


def test_focus_with_a_known_mean_is_the_likelihood_ratio_over_every_split():
    x = drifting(200)
    expected = [max(x[k:n].sum() ** 2 / (n - k) for k in range(n)) / 2 for n in range(1, 201)]
    assert trace(focus.focus(Baseline(0, mean=5, sigma=2), threshold=NEVER), 5 + 2 * x) == pytest.approx(
        expected
    )


def test_focus_with_an_unknown_mean_is_the_likelihood_ratio_over_every_split_after_the_baseline():
    x = drifting(120)
    expected = [
        max(squares(x[:n]) - squares(x[:k]) - squares(x[k:n]) for k in range(10, n)) / 2
        for n in range(11, 121)
    ]
    assert trace(focus.focus(Baseline(10, sigma=1), threshold=NEVER), x)[10:] == pytest.approx(expected)


def test_focus_stays_close_to_exact_on_a_smooth_curve_that_overfills_its_hull():
    x = np.linspace(0, 1, 3 * focus.MAX_VERTICES)
    watcher = focus.focus(Baseline(1, sigma=1), threshold=NEVER)
    half = len(x) // 2
    assert trace(watcher, x)[-1] == pytest.approx(squares(x) / 2 - squares(x[:half]), rel=0.05)
    assert watcher.state["counts"].max() <= focus.MAX_VERTICES


def two_sample(statistic, x, k):
    before, after, n, m = x[:k], x[k:], len(x), len(x) - k
    if statistic == "Student":
        spread = np.sqrt((squares(before) + squares(after)) / (n - 2) * (1 / k + 1 / m))
        return abs(before.mean() - after.mean()) / spread * np.sqrt((n - 4) / (n - 2))
    if statistic == "GLR":
        ratio = n * np.log(x.var()) - k * np.log(before.var()) - m * np.log(after.var())
        return ratio / (1 + 11 / 12 * (1 / k + 1 / m - 1 / n) + 1 / k**2 + 1 / m**2 - 1 / n**2)
    if statistic == "Kolmogorov-Smirnov":
        gap = np.abs((before[:, None] <= x).mean(axis=0) - (after[:, None] <= x).mean(axis=0)).max()
        short, long = sorted((k, m))
        correction = 1 / 2 if long > 2 * short else 2 / 5 if long % short else 2 / 3
        return gap * np.sqrt(k * m / n) + correction / np.sqrt(short)
    centred, sharing = np.arange(n) - (n - 1) / 2, before[:, None] == np.sort(x)
    sharing = sharing / sharing.sum(axis=1, keepdims=True)
    location = (sharing @ centred).sum() ** 2 / (k * m * (n + 1) / 12)
    scale = ((sharing @ centred**2).sum() - k * (n * n - 1) / 12) ** 2 / (k * m * (n + 1) * (n * n - 4) / 180)
    return {"Mann-Whitney": np.sqrt(location), "Mood": np.sqrt(scale), "Lepage": location + scale}[statistic]


@pytest.mark.parametrize("statistic", cpm.MODELS)
def test_cpm_is_the_largest_two_sample_statistic(statistic):
    x = drifting(50)
    found = trace(cpm.cpm(Baseline(9, trusted=False), statistic=statistic, threshold=NEVER), x)
    expected = [max(two_sample(statistic, x[:n], k) for k in range(2, n - 1)) for n in range(10, 51, 4)]
    assert found[9::4] == pytest.approx(expected)


@pytest.mark.parametrize("statistic", ["Mann-Whitney", "Mood", "Lepage", "Kolmogorov-Smirnov"])
def test_rank_tests_share_tied_ranks_and_forget_what_leaves_the_window(statistic):
    x = np.round(2 * drifting(260))
    found = trace(cpm.cpm(Baseline(20), statistic=statistic, threshold=NEVER, window=100), x)
    assert found[-1] == pytest.approx(max(two_sample(statistic, x[-100:], k) for k in range(25, 99)))


def test_the_gaussian_ratio_remembers_what_leaves_the_window():
    x = drifting(260)
    found = trace(cpm.cpm(Baseline(20), statistic="GLR", threshold=NEVER, window=100), x)
    assert found[-1] == pytest.approx(max(two_sample("GLR", x, k) for k in range(162, 259)))


def test_ocd_shares_tails_without_changing_the_papers_statistics():
    x, p = noise((80, 5)) + np.array([0, 0.8, 0, 0, -0.5]), 5
    sizes = [sign / np.sqrt(2**level * np.log2(2 * p)) for level in range(4) for sign in (1, -1)]
    starts = dict.fromkeys(itertools.product(sizes, range(p)), 0)
    watcher = ocd.ocd(Baseline(0, p, 0, 1), threshold=[NEVER] * 3)
    for n in range(1, 81):
        expected = np.zeros(3)
        for (size, column), start in starts.items():
            sums = x[start:n].sum(axis=0)
            ratio, others = (
                size * sums[column] - size**2 * (n - start) / 2,
                np.delete(sums, column) ** 2 / (n - start),
            )
            if ratio > 0:
                expected = np.maximum(expected, [ratio, others.sum(), others[others >= 2 * np.log(p)].sum()])
            else:
                starts[size, column] = n
        watcher.kernel(x[n - 1 : n], n - 1, *watcher.arguments)
        assert watcher.state["statistics"] == pytest.approx(expected)


def test_bocpd_gives_the_posterior_and_the_mode_over_every_segmentation():
    x, hazard, (mean, kappa, alpha, beta) = noise(9) + np.repeat([0, 4, 1], 3), 0.2, (0.5, 0.3, 1.5, 0.7)

    def evidence(part):
        n = len(part)
        rate = beta + squares(part) / 2 + kappa * n * (part.mean() - mean) ** 2 / (2 * (kappa + n))
        gammas = special.gammaln(alpha + n / 2) - special.gammaln(alpha)
        return (
            gammas + alpha * np.log(beta) - (alpha + n / 2) * np.log(rate) + np.log(kappa / (kappa + n)) / 2
        )

    flags = np.array([(0, *each) for each in itertools.product((0, 1), repeat=8)])
    logs = [sum(map(evidence, np.split(x, np.flatnonzero(each)))) for each in flags]
    weights = special.softmax(logs + flags.sum(axis=1) * special.logit(hazard))
    fit = cpt.detect(x, "bocpd", hazard=hazard, prior=(mean, kappa, alpha, beta))
    assert fit.details["posterior"] == pytest.approx(weights @ flags)
    assert fit.changepoints.tolist() == np.flatnonzero(flags[weights.argmax()]).tolist()
