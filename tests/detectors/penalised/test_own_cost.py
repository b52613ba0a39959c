"""`cost=`: a function, a Numba function or an object with `fit` and `error`."""

import functools
import pickle

import numba
import numpy as np
import pytest

import cptkit as cpt
from tests.detectors.penalised import oracles


def squares(segment):
    return ((segment - segment.mean()) ** 2).sum()


def absolute(segment):
    return np.abs(segment - np.median(segment)).sum()


def log_variance(segment):
    return len(segment) * np.log(segment.var())


def rewards_length(segment):
    """Splitting often raises it."""
    return len(segment) * segment.var() + 8 * np.cos(len(segment))


compiled_squares, compiled_rewards = numba.njit(squares), numba.njit(rewards_length)


class Squares:
    min_size = 4

    def fit(self, signal):
        self.signal = signal
        return self

    def error(self, start, end):
        assert end - start >= self.min_size
        return squares(self.signal[start:end])


def steps(n=240, seed=0, size=2.0):
    return np.random.default_rng(seed).normal(size=n) + size * (np.arange(n) * 3 // n % 2)


def by_bounds(function, x):
    return functools.cache(lambda start, end: function(x[start:end]))


@pytest.mark.parametrize(
    ("cost", "min_size", "prunes"),
    [
        *((compiled_squares, size, True) for size in (1, 2, 7, 20, 45)),
        (absolute, 2, True),
        (log_variance, 5, True),
        (rewards_length, 2, False),
        (compiled_rewards, 3, False),
    ],
)
def test_the_optimum_is_exact_whether_or_not_pruning_applies(cost, min_size, prunes):
    x = steps(seed=min_size, size=1.0)
    slow = by_bounds(cost, x)
    for penalty in (1.0, 12.0):
        fit = cpt.detect(x, "pelt", cost=cost, penalty=penalty, min_size=min_size)
        least = oracles.least_objective(slow, len(x), penalty, min_size)
        assert oracles.objective(slow, fit.changepoints, len(x), penalty) == pytest.approx(least)
        assert fit.details["objective"] == pytest.approx(least)
        assert fit.settings["prune"] == prunes


@pytest.mark.parametrize("min_size", [2, 5, 13, 40])
def test_a_long_search_agrees_with_the_built_in_cost(min_size):
    x = steps(3000, min_size, 0.3)
    for options in ({"penalty": 5}, {"penalty": "MBIC"}, {"n_changes": 4}):
        own = cpt.detect(x, "pelt", cost=compiled_squares, min_size=min_size, **options)
        usual = cpt.detect(x, "pelt", sigma=1, min_size=min_size, **options)
        assert own.changepoints.tolist() == usual.changepoints.tolist()


def test_a_fault_too_rare_for_the_trial_splits_is_met_by_not_pruning():
    x = steps(120, size=6.0)

    def cost(segment):
        return squares(segment) - 1e4 * (len(segment) == 111 and segment[0] == x[3])

    assert cpt.detect(x, "pelt", cost=cost, penalty=5, prune=False).changepoints.tolist() == [3, 114]


@pytest.mark.parametrize("method", ["pelt", "binseg", "segneigh"])
def test_an_object_is_fitted_as_a_copy_and_keeps_its_least_size(method):
    cost, x = Squares(), steps()
    fit = cpt.detect(x, method, cost=cost, penalty=15)
    usual = cpt.detect(x, method, sigma=1, penalty=15, min_size=4)
    assert fit.changepoints.tolist() == usual.changepoints.tolist()
    assert not hasattr(cost, "signal")
    with pytest.raises(ValueError, match="at least 4"):
        cpt.detect(x, method, cost=cost, min_size=2)


def test_a_python_cost_is_called_a_few_times_a_point_and_a_compiled_one_from_the_search(monkeypatch):
    from cptkit.models import user_cost

    calls, checked = [], user_cost._checked

    def counting(error, data):
        return checked(lambda start, end: calls.append(0) or error(start, end), data)

    monkeypatch.setattr(user_cost, "_checked", counting)
    cpt.detect(steps(3000), "pelt", cost=compiled_squares, penalty=25)
    assert len(calls) <= 1800  # the trial splits
    cpt.detect(steps(3000), "pelt", cost=squares, penalty=25)
    assert 3000 < len(calls) < 25 * 3000


def test_the_default_penalty_follows_the_costs_scale():
    x = steps()
    answers = [cpt.detect(scale * x, "pelt", cost=compiled_squares).changepoints for scale in (1e-6, 1, 1e6)]
    assert np.abs(np.array(answers) - [80, 160]).max() <= 2
    assert cpt.crops(1e-6 * x, cost=compiled_squares).select().changepoints.tolist() == answers[0].tolist()
    noises = np.random.default_rng(0).normal(size=(100, 200))
    assert sum(len(cpt.detect(each, "pelt", cost=compiled_squares).changepoints) > 0 for each in noises) <= 5
    assert cpt.detect(np.repeat([0.1, 0.7, 0.3], 30), "pelt", cost=squares).changepoints.tolist() == [30, 60]
    assert not len(cpt.detect(np.full(60, 0.1), "pelt", cost=squares).changepoints)


def test_gaps_and_several_columns():
    x = np.column_stack((steps(size=5), steps(seed=1, size=5)))
    x[[10, 80], [0, 1]] = np.nan
    for cost in (squares, compiled_squares):
        assert cpt.detect(x, "pelt", cost=cost, penalty=50).changepoints.tolist() == [81, 160]


def test_a_function_that_alters_its_segment_alters_nothing_else():
    def sorting(segment):
        segment.sort()
        return len(segment) * segment.var()

    assert cpt.detect(steps(size=6), "pelt", cost=sorting, penalty=20).changepoints.tolist() == [80, 160]
    with pytest.raises(ValueError, match="changed its segment"):
        cpt.detect(steps(), "pelt", cost=numba.njit(sorting), penalty=20)


def test_the_studies_refit_with_the_cost(tmp_path):
    x = steps(size=6)
    fit = cpt.detect(x, "binseg", cost=compiled_squares, penalty=20)
    assert cpt.stability(fit, n_boot=10).tidy()["stability"].min() == 1
    assert (cpt.confint(fit)["ci_upper"] - fit.changepoints).max() <= 3
    assert cpt.effect(fit).tidy()["size"].abs().tolist() == pytest.approx([6, 6], abs=0.5)
    assert cpt.crops(fit).select().settings["cost"] == "squares"
    assert cpt.batch({"a": x}, "pelt", cost=squares, penalty=20).tidy()["cp"].tolist() == [80, 160]
    assert pickle.loads(pickle.dumps(fit)).changepoints.tolist() == [80, 160]

    fit.save(tmp_path / "fit.json")
    loaded = cpt.load(tmp_path / "fit.json")
    assert loaded.tidy().equals(fit.tidy())
    assert cpt.stability(loaded, n_boot=5, cost=compiled_squares).tidy()["stability"].min() == 1
    with pytest.raises(ValueError, match="saved file cannot hold"):
        cpt.crops(loaded)


def fails_late(segment):
    if len(segment) == 77 and segment[0] == 0:
        raise ZeroDivisionError("no such luck")
    return segment.var() * len(segment)


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit], ids=["python", "numba"])
def test_a_cost_that_fails_is_an_error_that_names_the_segment(wrap):
    x = np.append(0.0, steps(size=0))
    with pytest.raises(ValueError, match=r"ZeroDivisionError on the segment \[0:77\]: no such luck"):
        cpt.detect(x, "pelt", cost=wrap(fails_late), penalty=20)
    with pytest.raises(ValueError, match="returned NaN for the segment"):
        cpt.detect(x, "binseg", cost=wrap(lambda segment: np.nan))
    with pytest.raises(TypeError, match="one number"):
        cpt.detect(x, "pelt", cost=wrap(lambda segment: segment))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": "l2"}, "function of a segment"),
        ({"cost": Squares}, "instance"),
        ({"cost": squares, "sigma": 1}, "sigma does not apply"),
        ({"cost": squares, "family": "poisson"}, "family does not apply"),
        ({"prune": False}, "only with cost"),
    ],
)
def test_options_that_do_not_go_with_a_cost(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cpt.detect(steps(), "pelt", **options)
