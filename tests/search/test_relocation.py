import numpy as np
import pytest

from cptkit.core.contract import Sample
from cptkit.models.cost_model import build_cost_model
from cptkit.search.relocation import least_cost, relocate, relocate_freely
from tests.support import noise, steps


def best_split(x, start, first, last, end):
    def squares(place):
        return sum(np.sum((part - part.mean()) ** 2) for part in (x[start:place], x[place:end]))

    return min(range(first, last + 1), key=squares)


def one_by_one(x, changepoints, reach, margin):
    bounds = [0, *changepoints, len(x)]
    for i in [*range(1, len(bounds) - 1, 2), *range(2, len(bounds) - 1, 2)]:
        first = max(bounds[i] - reach, bounds[i - 1] + margin)
        last = min(bounds[i] + reach, bounds[i + 1] - margin)
        bounds[i] = best_split(x, bounds[i - 1], first, last, bounds[i + 1])
    return bounds


@pytest.mark.parametrize(("reach", "margin"), [(3, 1), (100, 1), (100, 5)])
@pytest.mark.parametrize("seed", range(5))
def test_each_change_takes_the_best_place_that_its_range_and_its_neighbours_allow(reach, margin, seed):
    x = steps(120, 5, seed=seed)
    found = 5 * np.sort(np.random.default_rng(seed).choice(np.arange(1, 24), 7, replace=False))
    bounds, best = np.r_[0, found, 120], least_cost([build_cost_model(Sample(x[:, None]))])
    moved = relocate(bounds, found - reach, found + reach, margin, best)
    assert moved.tolist() == one_by_one(x, found, reach, margin)
    assert bounds[1:-1].tolist() == found.tolist()


@pytest.mark.parametrize("found", [[], [50], [1, 2, 3, 60, 99]], ids=str)
def test_free_changes_may_go_anywhere_between_their_neighbours(found):
    x = noise(100)

    def best_splits(starts, ends):
        return np.array([best_split(x, a, a + 1, b - 1, b) for a, b in zip(starts, ends, strict=True)])

    moved = relocate_freely(np.array(found, dtype=np.int64), 100, best_splits)
    assert moved.tolist() == one_by_one(x, found, 100, 1)[1:-1]
