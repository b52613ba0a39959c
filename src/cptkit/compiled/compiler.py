"""Numba's side of the decorators in `jit`. Nothing imports this until a kernel is worth compiling."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event, sigutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.types.misc import unliteral
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, overload, register_model

from cptkit.compiled import cache
from cptkit.compiled.interpreter import interpret

Function = Callable[..., Any]

_dispatchers: dict[Function, Any] = {}


class _Callee(types.Dispatcher):
    """The type of a function that compiled code calls. Numba's own compiles it again for each constant."""

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return super().get_call_type(context, tuple(map(unliteral, arguments)), keywords)


register_model(_Callee)(models.OpaqueModel)


def declare_helper(function: Function, source: Function, options: dict[str, Any]) -> None:
    """Have compiled code that calls `function` call `source`, compiled."""
    _dispatchers[function] = dispatcher = numba.njit(**options)(source)
    if not numba.config.DISABLE_JIT:
        function._numba_type_ = _Callee(dispatcher)  # type: ignore[attr-defined]


def declare_kernel(function: Function, source: Function, options: dict[str, Any]) -> None:
    declare_helper(function, source, options)
    if not numba.config.DISABLE_JIT:
        cache.attach(_dispatchers[function])


def declare_instruction(function: Function, signature: str, generate: Function) -> None:
    arguments, result = sigutils.normalize_signature(signature)
    typed = result(*arguments)

    @infer_global(function)
    class _Template(ConcreteTemplate):
        cases = (typed,)

    lower_builtin(function, *arguments)(generate)


def declare_family(
    function: Function, bodies: dict[type, Function], default: Function, options: dict[str, Any]
) -> None:
    def choose(first: Any, *_others: Any) -> Function:
        return bodies.get(first.instance_class, default)

    overload(function, jit_options=options, strict=False)(choose)


def is_cached(kernel: Function, first: Any) -> bool:
    """Whether the kernel has been compiled before, for a first argument of this type."""
    return bool(numba.config.DISABLE_JIT) or numba.typeof(first) in cache.first_types(_dispatchers[kernel])


def dispatcher_of(kernel: Function) -> Function:
    """The kernel's compiled form."""
    if numba.config.DISABLE_JIT:
        return functools.partial(interpret, _dispatchers[kernel])
    _start()
    return _dispatchers[kernel]


@functools.cache
def _start() -> None:
    """Do the imports that Numba would do at its first call, without collecting garbage all the while."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with global_compiler_lock:
            cpu_target.target_context.refresh()
    finally:
        if collecting:
            gc.enable()


class _CompileNotice(event.Listener):
    """Tells a person at a terminal, once, why this call is slow."""

    told = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("cptkit.")
        if ours and not self.told and sys.stderr is not None and sys.stderr.isatty():
            self.told = True
            print("cptkit: compiling for this machine. It happens once for each method.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
