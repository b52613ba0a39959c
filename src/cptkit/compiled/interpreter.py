"""Runs a kernel as plain Python for as long as that is the quicker way to the answer.

Compiled code is hundreds of times faster, but takes seconds to make, and most of a second to load. So a
kernel is interpreted until it has used about as much time as that. A call that overruns is undone, and made
again compiled: the wait is then at most about twice what foresight would have given.
"""

import functools
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

LOADING = 0.3
"""After this many seconds in all, cached code is used wherever there is some."""
STARTING, PER_BYTE = 1.0, 4e-4
"""The seconds that compiling a kernel takes: to start, and for each byte of its and its helpers' bytecode."""
MANY_ANSWERS, LOOPING = 20, 3.0
"""After this many answers and seconds, the process is in a loop, and every kernel is compiled."""
LONG = 50_000
"""So is every kernel once one is given an array of this length."""
LARGE = 1_000_000
"""A kernel is compiled for arguments that hold this many values."""
WORK_BETWEEN_CHECKS = 10_000

NEEDS_COMPILING = object()


class Uncompilable:
    """Holds Python code. A kernel whose first argument is a tuple that opens with one is never compiled."""


@dataclass
class Account:
    """One kernel's standing in this process."""

    function: Callable[..., Any]
    look_in_cache: Callable[[Any], bool]
    cached: bool | None = None
    seconds: float = 0.0
    compiled: Any = None

    @functools.cached_property
    def compiling_seconds(self) -> float:
        reached, waiting = set(), [self.function]
        while waiting:
            if (function := inspect.unwrap(waiting.pop())) not in reached:
                reached.add(function)
                named = map(function.__globals__.get, function.__code__.co_names)
                waiting += filter(inspect.isfunction, named)
        return STARTING + PER_BYTE * sum(len(function.__code__.co_code) for function in reached)


@dataclass(slots=True)
class _Process:
    seconds: float = 0.0
    answers: int = 0
    compiles_all: bool = False


@dataclass(slots=True)
class _Run:
    account: Account
    first: Any
    charged: float = field(default_factory=time.thread_time)


class _Thread(threading.local):
    run: _Run | None = None


class _OverrunError(Exception):
    pass


_process, _thread = _Process(), _Thread()


def compile_everything() -> None:
    """From now on, interpret nothing."""
    _process.compiles_all = True


def count_answer() -> None:
    """A process that comes back for a second answer will probably want many, so it loads cached code."""
    _process.answers += 1


def attempt(account: Account, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The kernel's result, or else NEEDS_COMPILING, with the arguments as they were."""
    if _thread.run is not None:  # one kernel is calling another
        return account.function(*arguments, **keywords)
    parts = list(_leaves((*arguments, *keywords.values())))
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if any(max(array.shape, default=0) >= LONG for array in arrays):
        compile_everything()
    if sum(array.size for array in arrays) >= LARGE or _worth_compiling(account, arguments[0]):
        return NEEDS_COMPILING

    contents = [(array, array.copy()) for array in arrays if array.flags.writeable]
    states = [
        (part.bit_generator, part.bit_generator.state) for part in parts if hasattr(part, "bit_generator")
    ]
    _thread.run = run = _Run(account, arguments[0])
    try:
        return interpret(account.function, *arguments, **keywords)
    # Python raises in a few places where compiled code goes on with an infinity or a NaN.
    except _OverrunError, ArithmeticError, ValueError:
        for array, content in contents:
            array[...] = content
        for generator, state in states:
            generator.state = state
        return NEEDS_COMPILING
    finally:
        _thread.run = None
        _charge(run)


def interpret(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a kernel's source, with the silence and the result's types that its compiled form has."""
    with np.errstate(all="ignore"):
        return _unwrapped(function(*arguments, **keywords))


def check_time() -> None:
    """End the attempt under way, if it has overrun."""
    if (run := _thread.run) is not None:
        _charge(run)
        if _worth_compiling(run.account, run.first):
            raise _OverrunError
        run.charged = time.thread_time()  # looking in the cache may have imported Numba


def insist_on_compiling() -> NoReturn:
    """End the attempt under way: it has met something that only compiled code can do."""
    raise _OverrunError


def _charge(run: _Run) -> None:
    seconds = time.thread_time() - run.charged
    run.charged += seconds
    run.account.seconds += seconds
    _process.seconds += seconds


def _worth_compiling(account: Account, first: Any) -> bool:
    looping = _process.answers > MANY_ANSWERS and _process.seconds > LOOPING
    if _process.compiles_all or looping or account.seconds > account.compiling_seconds:
        return True
    if account.cached is None and (_process.seconds > LOADING or _process.answers):
        account.cached = account.look_in_cache(first)
    return bool(account.cached)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _unwrapped(value: Any) -> Any:
    if isinstance(value, tuple):
        parts = map(_unwrapped, value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    return value.item() if isinstance(value, np.generic) else value
