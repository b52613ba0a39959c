"""From a user's `cost=` to a model that the shared searches can use."""

import copy
import functools
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.cores import as_task
from cptkit.core.options import require_length, require_min_size
from cptkit.models.cost_model import CostModel
from cptkit.models.costs.supplied import AtAddress, InPython, Supplied

type Evaluate = Callable[[int, int], float]

_DEFAULT_MIN_SIZE = 2
_REMEMBERED = 2**18
_TRIAL_SPLITS = 300
_ROUNDING = 1e-9
_SHORT_SIDE = 5
# A chi-squared value passes this many times its mean about once in 2,000.
_NO_CHANCE = 12.0


@contextmanager
def user_cost_model(
    data: Sample, cost: Any, min_size: int | None, n_changes: int | None, prune: bool | None
) -> Iterator[CostModel]:
    """The model, for searches made inside the block. With `prune` None, it prunes if trial splits allow."""
    values = data.values.copy()
    values = values[:, 0] if values.shape[1] == 1 else values
    error, least = _error_of(cost, values)
    min_size = max(least, _DEFAULT_MIN_SIZE) if min_size is None else min_size
    require_min_size(min_size, least, f"this cost takes segments of {least} or more")
    require_length(data, min_size, n_changes or None)  # the trial splits need room for one

    evaluate = _checked(error, data)
    compiled = _compiled(cost, values.shape[1:])
    fault = np.zeros(2, np.int64)
    source = (
        InPython(evaluate) if compiled is None else AtAddress(compiled.address, values.ctypes.data, fault)
    )
    prune = _splits_never_raise(evaluate, data.n, min_size) if prune is None else checks.flag("prune", prune)
    settings = {
        "cost": getattr(cost, "__name__", type(cost).__name__),
        "cost_unit": _chance_saving(evaluate, data.n, min_size),
        "prune": prune,
        "min_size": min_size,
    }
    supplied = Supplied(source, min_size, prune, np.full(data.n + 1, np.nan))
    with as_task():  # on one thread, since the cost may keep state
        yield CostModel(supplied, data.n, int(data.values.shape[1]), min_size, 0.0, settings)
    if compiled is not None and not np.array_equal(values.ravel(), data.values.ravel()):
        raise ValueError("the cost changed its segment, which in compiled code is a view. Work on a copy.")
    if fault[1]:
        evaluate(*fault.tolist())  # from Python it raises, and says why
        raise ValueError(f"the cost failed on rows {fault[0]} to {fault[1]}, but only inside the search.")


def _error_of(cost: Any, values: np.ndarray) -> tuple[Evaluate, int]:
    """The cost of a segment by its bounds, and the shortest segment that it takes."""
    if not checks.is_cost_object(cost):
        # A function that sorts its segment in place must not alter the next. Numba's may have a signature,
        # which a read-only array would not match.
        return lambda start, end: cost(values[start:end].copy()), 1
    own = copy.deepcopy(cost)  # a study fits it to many series at once
    if hasattr(own, "_gram"):  # ruptures' kernel costs keep this from any series that they have met
        own._gram = None
    try:
        own.fit(values)
    except Exception as error:
        raise ValueError(f"the cost's fit raised {type(error).__name__}: {error}") from error
    return own.error, int(getattr(own, "min_size", 1))


def _checked(error: Evaluate, data: Sample) -> Evaluate:
    def segment(start: int, end: int) -> str:
        first, last = data.original(np.array([start, end - 1]))
        return f"the segment [{first}:{last + 1}]"

    @functools.lru_cache(maxsize=_REMEMBERED)
    def evaluate(start: int, end: int) -> float:
        try:
            answer = error(start, end)
        except Exception as failure:
            raise ValueError(
                f"the cost raised {type(failure).__name__} on {segment(start, end)}: {failure}"
            ) from failure
        if not isinstance(answer, float):
            if np.size(answer) != 1 or np.asarray(answer).dtype.kind not in "fiu":
                raise TypeError(
                    f"the cost must return one number, but {segment(start, end)} gave {answer!r}."
                )
            answer = np.asarray(answer, float).item()
        if not math.isfinite(answer):
            raise ValueError(
                f"the cost returned {'NaN' if math.isnan(answer) else answer} for {segment(start, end)}. It "
                "must be finite for every segment of min_size or more: raise min_size, or bound the cost."
            )
        return answer

    return evaluate


def _compiled(cost: Any, row_shape: tuple[int, ...]) -> Any:
    """A Numba function as a C function, or else None. Without Numba loaded, it cannot be one."""
    extending = sys.modules.get("numba.extending")
    if extending is None or not extending.is_jitted(cost):
        return None
    from cptkit.compiled.foreign import as_c_function

    return as_c_function(cost, row_shape)


def _savings(evaluate: Evaluate, splits: np.ndarray) -> np.ndarray:
    """What each (start, place, end) saves by its split, with 0 for what may be rounding."""
    whole, left, right = np.array(
        [(evaluate(a, c), evaluate(a, b), evaluate(b, c)) for a, b, c in splits.tolist()]
    ).T
    savings = whole - left - right
    return savings * (np.abs(savings) > _ROUNDING * (np.abs(whole) + np.abs(left) + np.abs(right)))


def _splits_never_raise(evaluate: Evaluate, n: int, min_size: int) -> bool:
    """Whether pruning's assumption holds on a fixed spread of segments, of every length."""
    length, side, place = np.random.default_rng(0).random((3, min(_TRIAL_SPLITS, n)))
    lengths = np.rint(2 * min_size * (n / (2 * min_size)) ** length)
    starts = np.rint(place * (n - lengths))
    places = starts + min_size + np.rint(side * (lengths - 2 * min_size))
    splits = np.column_stack((starts, places, starts + lengths)).astype(np.int64)
    return bool((_savings(evaluate, splits) >= 0).all())


def _chance_saving(evaluate: Evaluate, n: int, min_size: int) -> float:
    """What a split saves where nothing changes. For -2 log-likelihood that is about 1 a parameter."""
    side = min(max(2 * min_size, _SHORT_SIDE), n // 2)
    places = np.unique(np.linspace(side, n - side, _TRIAL_SPLITS).astype(np.int64))
    savings = np.abs(_savings(evaluate, places[:, None] + [-side, 0, side]))
    # From below, so that the splits near real changes are left out. Without noise only those save anything.
    usual = np.quantile(savings, 0.6)
    for _ in range(10):
        usual = max(savings[savings <= _NO_CHANCE * usual].mean(), 1e-6 * savings.max())
    return float(usual) or 1.0
