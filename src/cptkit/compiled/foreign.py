"""A user's Numba function of a segment, as a C function that any kernel can call by its address."""

import functools
import math
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.extending import intrinsic


@intrinsic
def _pointer(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@functools.lru_cache(maxsize=32)
def as_c_function(function: Any, row_shape: tuple[int, ...]) -> Any:
    """(data, start, end) to the function of those rows of a C-ordered float array, or NaN if it raises.

    None if the function has no compiled form that takes such rows and returns a number.
    """

    def call(data: int, start: int, end: int) -> float:
        try:
            shape = (end,) + row_shape  # noqa: RUF005, since Numba cannot unpack a tuple here
            return function(numba.carray(_pointer(data), shape, np.float64)[start:])
        except Exception:
            return math.nan

    try:
        return numba.cfunc("f8(i8, i8, i8)")(call)
    except TypingError:
        return None
