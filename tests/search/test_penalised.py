"""The search in two halves gives the optimum that one search over the whole series gives."""

import joblib
import numpy as np
import pytest

import cptkit as cpt
from cptkit.search import penalised
from tests.support import noise


def steps(n, spacing, jump, seed):
    return noise(n, seed) + jump * (np.arange(n) // spacing % 2)


@pytest.fixture
def halved(monkeypatch):
    """Runs `detect` both ways, and records whether it searched in halves."""
    side_by_side, calls = penalised.side_by_side, []
    monkeypatch.setattr(penalised, "side_by_side", lambda *halves: calls.append(1) or side_by_side(*halves))
    monkeypatch.setattr(penalised, "_PROBED_SHARE", 0.2)

    def compare(x, method="pelt", **options):
        monkeypatch.setattr(penalised, "SHORTEST_HALVED", len(x) + 1)
        whole = cpt.detect(x, method, **options)
        monkeypatch.setattr(penalised, "SHORTEST_HALVED", 0)
        calls.clear()
        halves = cpt.detect(x, method, **options)
        assert halves.changepoints.tolist() == whole.changepoints.tolist()
        assert halves.details.get("objective", 0) == pytest.approx(
            whole.details.get("objective", 0), rel=1e-10
        )
        return bool(calls)

    return compare


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"penalty": 4.0},
        {"penalty": "BIC", "min_size": 45},
        {"change_in": "meanvar"},
        {"change_in": "trend"},
    ],
    ids=str,
)
def test_the_halves_give_the_optimum(halved, options):
    cases = [(spacing, jump) for spacing in (7, 50, 170, 2000) for jump in (0.8, 1.5, 4)]
    taken = [halved(steps(4000, *case, seed), **options) for seed in range(5) for case in cases]
    assert any(taken)


def test_each_half_has_its_own_scratch_space(halved):
    assert halved(steps(4000, 100, 6, seed=1), "envcpt", models="trendar1cpt")


@pytest.mark.parametrize("spacing", [50, 5000], ids=["other changes", "no change"])
def test_a_wrong_guess_is_refuted(halved, monkeypatch, spacing):
    certain = penalised._Search.certain
    monkeypatch.setattr(
        penalised._Search, "certain", lambda search: 2021 if search.origin else certain(search)
    )
    assert halved(steps(4000, spacing, 4, seed=1))


def test_one_core_gives_the_same_answer_where_optima_tie():
    x = np.rint(steps(60_000, 40, 2, seed=1))
    with joblib.parallel_config(n_jobs=1):
        on_one = cpt.detect(x, "pelt", penalty=6, sigma=1).changepoints
    assert np.array_equal(cpt.detect(x, "pelt", penalty=6, sigma=1).changepoints, on_one)
