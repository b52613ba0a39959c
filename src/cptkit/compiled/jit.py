"""The decorators that make a Python function a kernel, or a part of one.

Each leaves a function that Python can run as it stands, and Numba is loaded only when a call is worth
compiling. `interpreter` decides when that is.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cptkit.compiled.interpreter as interpreter

type Function = Callable[..., Any]

# Fused multiply-adds and reordered sums stay off: the double-double arithmetic needs every rounding.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Reference counting on array arguments would keep a caller's loop from vectorising.
_INLINE_OPTIONS = {"nogil": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
_HELPER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}
_STRICT_OPTIONS = {**_HELPER_OPTIONS, "forceinline": True, "fastmath": False}
_WORK_BETWEEN_CHECKS = 30_000_000

_undeclared: deque[tuple[str, tuple[Any, ...]]] = deque()
_declaring = threading.RLock()


def kernel[F: Function](function: F) -> F:
    """A function over arrays that is compiled, and cached on disk, once its work is worth that."""
    return _kernel(function, _OPTIONS)


def summing_kernel[F: Function](function: F) -> F:
    """A kernel whose floating-point sums may be reordered, so that they vectorise."""
    return _kernel(function, {**_OPTIONS, "fastmath": {"reassoc", "nsz", "contract"}})


def inline[F: Function](function: F) -> F:
    """A small helper for kernels' inner loops. It cannot allocate or return an array."""
    _undeclared.append(("helper", (function, function, {**_HELPER_OPTIONS, "forceinline": True})))
    return function


def strict[F: Function](function: F) -> F:
    """Like `inline`, for arithmetic that needs each rounding. Others take a `summing_kernel`'s liberties."""
    return compiled_as(function)(function)


def subroutine[F: Function](function: F) -> F:
    """Like `inline`, for a helper too large to copy into each place that calls it."""
    _undeclared.append(("helper", (function, function, _HELPER_OPTIONS)))
    return function


def compiled_as[F: Function](source: Callable[..., Any]) -> Callable[[F], F]:
    """For a primitive, such as a logarithm: compiled code inlines `source` in its place."""

    def declare(function: F) -> F:
        _undeclared.append(("helper", (function, source, _STRICT_OPTIONS)))
        return function

    return declare


def instruction[F: Function](signature: str, generate: Callable[..., Any]) -> Callable[[F], F]:
    """For a primitive: compiled code has what `generate(context, builder, signature, arguments)` builds."""

    def declare(function: F) -> F:
        _undeclared.append(("instruction", (function, signature, generate)))
        return function

    return declare


def by_class[F: Function](default: F) -> F:
    """An inline helper whose body depends on the NamedTuple class of its first argument. See `implements`."""
    bodies: dict[type, Callable[..., Any]] = {}

    @functools.wraps(default)
    def dispatch(*arguments: Any) -> Any:
        return bodies.get(type(arguments[0]), default)(*arguments)

    dispatch.bodies = bodies  # type: ignore[attr-defined]
    _undeclared.append(("family", (dispatch, bodies, default, _INLINE_OPTIONS)))
    return dispatch  # type: ignore[return-value]


def implements[F: Function](operation: Any, kind: type) -> Callable[[F], F]:
    """Give a `by_class` helper its body for one class."""

    def register(function: F) -> F:
        operation.bodies[kind] = function
        return function

    return register


def _kernel(function: Any, options: dict[str, Any]) -> Any:
    # A search is compiled anew for each class of cost, its first argument, so each has its own account.
    accounts: dict[Any, interpreter.Account] = {}

    def is_cached(first: Any) -> bool:
        return _may_be_cached(function) and _compiler().is_cached(call, first)

    @functools.wraps(function)
    def call(first: Any, /, *others: Any, **keywords: Any) -> Any:
        variant = (type(first), type(first[0])) if isinstance(first, tuple) else None
        if (account := accounts.get(variant)) is None:
            if variant is not None and issubclass(variant[1], interpreter.Uncompilable):
                return interpreter.interpret(function, first, *others, **keywords)
            account = accounts[variant] = interpreter.Account(function, is_cached)
        if account.compiled is None:
            result = interpreter.attempt(account, (first, *others), keywords)
            if result is not interpreter.NEEDS_COMPILING:
                return result
            account.compiled = _compiler().dispatcher_of(call)
        return account.compiled(first, *others, **keywords)

    _undeclared.append(("kernel", (call, function, options)))
    return call


def _may_be_cached(function: Any) -> bool:
    """False if the kernel has no index where Numba would put it, which spares importing Numba to ask."""
    source = Path(function.__code__.co_filename)
    index = f"{source.stem}.{function.__name__}-*.nbi"
    if folder := os.environ.get("NUMBA_CACHE_DIR"):
        return any(Path(folder).glob(f"*/{index}"))
    return not os.access(source.parent, os.W_OK) or any(source.parent.glob(f"__pycache__/{index}"))


def _compiler() -> Any:
    """Numba's side, told of every function so far. A kernel's helpers were all imported before it."""
    with _declaring:
        from cptkit.compiled import compiler

        while _undeclared:
            kind, details = _undeclared[0]
            getattr(compiler, f"declare_{kind}")(*details)
            _undeclared.popleft()  # only now, in case of Ctrl-C
    return compiler


def _check_signals(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    python = context.get_python_api(builder)
    check = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.IntType(32), []), "PyErr_CheckSignals"
    )
    gil = python.gil_ensure()
    status = builder.call(check, [])
    python.gil_release(gil)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
        context.call_conv.return_exc(builder)
    return context.get_dummy_value()


@instruction("none()", _check_signals)
def _run_signal_handlers() -> None:
    """Python runs them unasked."""


def _compiled_checkpoint(work: int) -> int:
    if work < _WORK_BETWEEN_CHECKS:
        return work
    _run_signal_handlers()
    return 0


@compiled_as(_compiled_checkpoint)
def checkpoint(work: int) -> int:
    """Let Ctrl-C through, and stop an uncompiled run that is taking too long, once enough work has been done.

    Use it in a long loop as ``work = checkpoint(work + steps)``, where a compiled step takes 1 to 10 ns.
    """
    if work < interpreter.WORK_BETWEEN_CHECKS:
        return work
    interpreter.check_time()
    return 0


def unmasked(error: SystemError) -> BaseException:
    """The Ctrl-C behind a kernel's SystemError, or else the error itself.

    Numba runs Python code to return an array. A signal that was waiting raises there, and if the array is
    part of a tuple, it comes out as the cause of a SystemError.
    """
    cause: BaseException = error
    while isinstance(cause, SystemError) and cause.__cause__ is not None:
        cause = cause.__cause__
    return cause
