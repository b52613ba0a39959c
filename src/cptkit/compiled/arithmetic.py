"""Arithmetic that vectorises, and double-double arithmetic (Dekker 1971) for sums that cancel."""

import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from cptkit.compiled.jit import compiled_as, instruction, kernel, strict
from cptkit.compiled.lanes import real

Pair = tuple[float, float]
"""A value held as an unevaluated sum of two floats: about 32 digits."""

_LOG_2 = float(np.log(2.0))
_SQRT_HALF_BITS = int(np.sqrt(np.float64(0.5)).view(np.int64))
_SPLITTER = 2.0**27 + 1.0


def _llvm_function(name: str, flags: tuple[str, ...] = ()) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        from llvmlite import ir

        double = ir.DoubleType()
        kind = ir.FunctionType(double, [double] * len(arguments))
        return builder.call(builder.module.declare_intrinsic(name, [double], kind), arguments, fastmath=flags)

    return generate


def _bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@instruction("f8(f8, f8, f8)", _llvm_function("llvm.fma"))
def fma(a: float, b: float, c: float) -> float:
    """a * b + c, rounded once, but for uncompiled `lanes`: NumPy has no fused multiply-add."""
    return a * b + c if type(c) is np.ndarray else math.fma(a, b, c)


@instruction("f8(f8, f8)", _llvm_function("llvm.minnum", ("nnan", "nsz")))
def smaller(a: Any, b: Any) -> Any:
    """min(a, b) for values that are never NaN. A running minimum made with it vectorises."""
    return np.fmin(a, b) if type(a) is np.ndarray or type(b) is np.ndarray else a if a < b else b


@instruction("f8(f8, f8)", _llvm_function("llvm.maxnum", ("nnan", "nsz")))
def larger(a: Any, b: Any) -> Any:
    """max(a, b) for values that are never NaN. A running maximum made with it vectorises."""
    return np.fmax(a, b) if type(a) is np.ndarray or type(b) is np.ndarray else a if a > b else b


@instruction("i8(f8)", _bitcast)
def _bits_of(value: Any) -> Any:
    return value.view(np.int64) if type(value) is np.ndarray else int.from_bytes(struct.pack(">d", value))


@instruction("f8(i8)", _bitcast)
def _float_of(bits: Any) -> Any:
    return bits.view(np.float64) if type(bits) is np.ndarray else struct.unpack(">d", bits.to_bytes(8))[0]


@compiled_as(lambda position: np.uint64(position))
def at(position: int) -> Any:
    """An array index that is known not to be negative: the wrap-around test blocks vectorisation."""
    return position


@kernel
def magnitude(values: np.ndarray) -> float:
    """The largest absolute value in a flat array, or infinity if it holds a NaN."""
    largest = 0.0
    for i in range(values.size):
        size = abs(values[at(i)])
        largest = larger(largest, size if size < np.inf else np.inf)
    return largest


@strict
def log(value: Any) -> Any:
    """The natural logarithm of a positive, finite, normal number. Unlike libm's, it vectorises.

    It has no fused multiply-add, so that it rounds alike compiled or not, and costs that tie break alike.
    """
    bits = _bits_of(value * 1.0)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _float_of(bits - (exponent << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    # log(m) = 2 atanh(ratio), with |ratio| < 0.172; the series is split in two to shorten its chain.
    square = ratio * ratio
    fourth = square * square
    even = (((2 / 17 * fourth + 2 / 13) * fourth + 2 / 9) * fourth + 2 / 5) * fourth + 2.0
    odd = (((2 / 19 * fourth + 2 / 15) * fourth + 2 / 11) * fourth + 2 / 7) * fourth + 2 / 3
    return real(exponent) * _LOG_2 + ratio * (odd * square + even)


@compiled_as(lambda a, b, product: fma(a, b, -product))
def _product_error(a: float, b: float, product: float) -> float:
    """Exactly what was lost in rounding a * b to `product`, in `lanes` too."""
    if type(product) is not np.ndarray and math.isfinite(product):
        return math.fma(a, b, -product)
    scaled_a, scaled_b = _SPLITTER * a, _SPLITTER * b
    high_a, high_b = scaled_a - (scaled_a - a), scaled_b - (scaled_b - b)
    low_a, low_b = a - high_a, b - high_b
    return high_a * high_b - product + high_a * low_b + low_a * high_b + low_a * low_b


@strict
def exact_sum(a: float, b: float) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@strict
def add(a: Pair, b: Pair) -> Pair:
    high, low = exact_sum(a[0], b[0])
    return exact_sum(high, low + (a[1] + b[1]))


@strict
def subtract(a: Pair, b: Pair) -> Pair:
    return add(a, (-b[0], -b[1]))


@strict
def multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fma(a[0], b[1], fma(a[1], b[0], _product_error(a[0], b[0], high)))
