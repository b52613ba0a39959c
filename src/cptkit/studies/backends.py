"""Tasks on joblib's backends: local processes, or a Dask cluster."""

import multiprocessing
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from cptkit.core.cores import as_task

_CHUNKS_PER_WORKER = 64
_OUR_PACKAGES = sys.stdlib_module_names | {"cptkit", "dateutil", "numpy", "pandas", "pyarrow"}


@dataclass(frozen=True)
class Job:
    """A function of one task, and the further arguments that all tasks share."""

    function: Callable[..., Any]
    shared: tuple[Any, ...]

    def __call__(self, task: Any) -> Any:
        return self.function(task, *self.shared)


@dataclass(frozen=True)
class _Chunk:
    """Several tasks, in a form that Dask neither searches through nor scatters."""

    tasks: list[Any]

    def run(self, job: Any) -> list[Any]:
        if not isinstance(job, Job):  # joblib runs chunks locally if the cluster has shrunk to one thread
            job = job.result()
        with as_task():
            return [job(task) for task in self.tasks]


def map_on_backend(
    job: Job, tasks: list[Any], backend: Any, workers: int, report: Callable[[int], None]
) -> list[Any]:
    """The results from the active backend, or if that is None from joblib's default, which is processes."""
    from joblib import Parallel, delayed

    size = -(-len(tasks) // (workers * _CHUNKS_PER_WORKER))
    chunks = (_Chunk(tasks[start : start + size]) for start in range(0, len(tasks), size))
    streams = backend is None or backend.supports_return_generator
    results: list[Any] = []
    with ExitStack() as stack:
        # joblib replaces a process that has grown, as one does by compiling, and no task is lost by that.
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        sent = job
        if hasattr(backend, "client"):  # Dask
            sent = stack.enter_context(_sent_once(job, backend.client))
            stack.enter_context(_reporting_lost_tasks(backend))
        parallel = Parallel(n_jobs=workers, return_as="generator" if streams else "list", max_nbytes=None)
        for finished in parallel(delayed(_Chunk.run)(chunk, sent) for chunk in chunks):
            results += finished
            report(len(results))
    return results


def can_leave_process(job: Job, tasks: list[Any]) -> bool:
    """Whether the work may move to other processes unasked. A user's code may count on sharing its memory."""
    if multiprocessing.current_process().daemon:  # which can have no children
        return False
    try:
        with open(os.devnull, "wb") as nowhere:
            _OwnCodePickler(nowhere, protocol=5).dump((job, tasks))
    except pickle.PicklingError, TypeError:
        return False
    return True


class _OwnCodePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and value.__module__.split(".")[0] not in _OUR_PACKAGES:
            raise pickle.PicklingError
        return NotImplemented


@contextmanager
def _sent_once(job: Job, client: Any) -> Iterator[Any]:
    """The job as a Dask future.

    joblib would scatter it, and scattered data dies with the worker that holds it. What a task returns,
    Dask can make again.
    """
    import cloudpickle

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    if error := future.exception():
        raise error
    try:
        yield future
    except BaseException:
        future.cancel()  # and with it every chunk still queued
        raise


@contextmanager
def _reporting_lost_tasks(backend: Any) -> Iterator[None]:
    """joblib waits for ever on a task that Dask gives up on, such as one that crashes every worker."""
    submit = backend.submit

    def watched(batch: Any, callback: Any) -> Any:
        future = submit(batch, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    backend.submit = watched
    try:
        yield
    finally:
        del backend.submit
