"""Loops whose turns do not depend on each other, written once for the compiler and for NumPy.

Compiled, `for i in lanes(start, stop)` is a plain loop. Uncompiled, its body runs once, with every i in one
array. So the body must suit both: `select` for `if`, `real` for `float`, and `summed` or `lowest` around
whatever goes into a running total or minimum.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cptkit.compiled.jit import compiled_as, instruction

_FEWEST_FOR_NUMPY = 6
_UNIT_PLACE = np.float64(1.5 * 2**52)


@compiled_as(lambda start, stop: range(start, stop))
def lanes(start: int, stop: int) -> Iterable[Any]:
    return range(start, stop) if stop - start < _FEWEST_FOR_NUMPY else (np.arange(start, stop),)


@compiled_as(lambda start, stop: range(start, stop))
def outer_lanes(start: int, stop: int) -> Iterable[Any]:
    """For a loop around `lanes`: uncompiled, its array is a column, and the two broadcast."""
    return range(start, stop) if stop - start < 2 else (np.arange(start, stop)[:, None],)


@compiled_as(lambda condition, yes, no: yes if condition else no)
def select(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no) if type(condition) is np.ndarray else yes if condition else no


def _convert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Add the integer to the bits of a float whose last place is 1, and take that float away again."""
    double, (count,) = context.get_value_type(signature.return_type), arguments
    bits = builder.add(count, count.type(int(_UNIT_PLACE.view(np.int64))))
    return builder.fsub(builder.bitcast(bits, double), double(float(_UNIT_PLACE)))


@instruction("f8(i8)", _convert)
def _converted(count: int) -> float:
    return float(count)


@compiled_as(lambda count: _converted(count))  # a function of its own, or a caller could reorder its sum
def real(count: Any) -> Any:
    """A count or a position as a float. Without AVX-512, the usual conversion does not vectorise."""
    return count * 1.0


@compiled_as(lambda value: value)
def summed(value: Any) -> Any:
    return value.sum() if type(value) is np.ndarray else value


@compiled_as(lambda value: value)
def lowest(value: Any) -> Any:
    return np.fmin.reduce(value) if type(value) is np.ndarray else value


@compiled_as(lambda value: value)
def ever(value: Any) -> Any:
    return value.any() if type(value) is np.ndarray else value
