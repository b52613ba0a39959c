"""The fastest Python peer for each job, called as its own documentation does. Each returns changepoints."""

import numpy as np


def ruptures_linear(x, penalty):
    import ruptures

    return ruptures.KernelCPD("linear", min_size=1, jump=1).fit(x).predict(pen=penalty)[:-1]


def ruptures_custom(x, penalty, function):
    import ruptures

    class Cost(ruptures.base.BaseCost):
        model, min_size = "own", 2

        def fit(self, signal):
            self.signal = signal
            return self

        def error(self, start, end):
            return function(self.signal[start:end])

    return ruptures.Pelt(custom_cost=Cost(), jump=1).fit(x).predict(pen=penalty)[:-1]


def skchange_fpop(x, penalty):
    from skchange.detectors import FPOP

    return FPOP(penalty=penalty).fit(x[:, None]).predict(x[:, None])


def fastcpd_meanvar(x, penalty):
    import fastcpd

    return fastcpd.meanvariance(x, beta=penalty / 2, cost_adjustment="BIC", trim=0, cp_only=True).cp_set


def ruptures_rs_binseg(x, penalty):
    import ruptures_rs

    return ruptures_rs.Binseg(model="l2", min_size=1, jump=1).fit(x).predict(pen=penalty)[:-1]


def changeforest_seeded(x):
    from changeforest import Control, changeforest

    # By default no segment is under 1% of the series, which is too long to find a hundred changes.
    control = Control(minimal_relative_segment_length=0.005)
    return changeforest(x[:, None], "change_in_mean", "sbs", control).split_points()


def skchange_window(x, bandwidth):
    from skchange.detectors import MovingWindow

    return MovingWindow(bandwidth=bandwidth).fit(x[:, None]).predict(x[:, None])


def rustures_rbf(x):
    import rustures

    search = rustures.KernelCPD("rbf", min_size=2, jump=1, gamma_policy="sampled")
    return search.fit(x).predict(pen=np.log(len(x)))[:-1]


def doctor_bocpd(x):
    import cpd

    run_lengths = np.array([step.run_length_mode for step in cpd.Bocpd().update_many(x)])
    starts, votes = np.unique(np.arange(1, len(x) + 1) - run_lengths, return_counts=True)
    return starts[(votes > 20) & (starts > 1)]


def online_focus(x):
    from changepoint_online import Focus, Gaussian

    found, origin, detector, threshold = [], 0, Focus(Gaussian()), 1.5 * np.log(len(x))
    for time, value in enumerate(x, 1):
        detector.update(value)
        if detector.statistic() >= threshold:
            found.append(origin + detector.changepoint()["changepoint"])
            origin, detector = time, Focus(Gaussian())
    return found


def power_loop(n, jump, n_sim):
    rng, hits = np.random.default_rng(0), 0
    signal, penalty = jump * (np.arange(n) >= n // 2), 3 * np.log(n)
    for _ in range(n_sim):
        hits += any(abs(cp - n // 2) <= 5 for cp in ruptures_linear(signal + rng.normal(size=n), penalty))
    return hits / n_sim
