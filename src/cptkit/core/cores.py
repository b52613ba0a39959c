"""Whether a piece of work may use more than its own thread."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np

_WORTH_BLAS = 2e7  # multiplications

# Work inside a study's task stays on that task's thread: the workers are already busy.
_inside_task = contextvars.ContextVar("inside_task", default=False)


def inside_task() -> bool:
    return _inside_task.get()


@contextmanager
def as_task() -> Iterator[None]:
    token = _inside_task.set(True)
    try:
        yield
    finally:
        _inside_task.reset(token)


def configured_jobs() -> int | None:
    """The `n_jobs` of an enclosing `joblib.parallel_config`, which needs joblib to have been imported."""
    return sys.modules["joblib"].parallel.get_active_backend()[1] if "joblib" in sys.modules else None


def side_by_side[A, B](first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Both results, with the first worked out on another thread if there is a core for it."""
    if inside_task() or os.process_cpu_count() == 1 or configured_jobs() == 1:
        return first(), second()
    outcome: Future[A] = Future()

    def work() -> None:
        try:
            outcome.set_result(first())
        except BaseException as error:
            outcome.set_exception(error)

    # An executor's thread would keep the process from ending after Ctrl-C.
    threading.Thread(target=work, daemon=True).start()
    other = second()
    return outcome.result(), other


def row_products(rows: np.ndarray) -> np.ndarray:
    """rows @ rows.T. BLAS's threads spin long after a small product, and keep other processes waiting."""
    return rows @ rows.T if len(rows) * rows.size > _WORTH_BLAS else np.einsum("it,jt->ij", rows, rows)
