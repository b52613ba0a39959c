"""The one parallel map behind every study, and the seeds that make its results independent of the workers."""

import contextvars
import pickle
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.studies.progress import ProgressBar

MAX_JOBS = 4096
_CHUNKS_PER_WORKER = 64
_SECONDS_BETWEEN_UPDATES = 0.1

# A study inside another one's task stays on that task's thread: the workers are already busy.
_inside_task = contextvars.ContextVar("inside_task", default=False)


def map_tasks[R](
    function: Callable[..., R],
    tasks: Iterable[Any],
    *shared: Any,
    n_jobs: int | None = -1,
    progress: bool | ProgressBar | None = None,
    description: str = "",
) -> list[R]:
    """Call `function(task, *shared)` for each task, and return the results in order.

    The work runs on threads, or on the backend chosen with `joblib.parallel_config`, such as "dask". Put
    whatever is large and common to the tasks in `shared`, which goes to a cluster once. An exception in a
    task ends the map and is raised here.

    Parameters
    ----------
    n_jobs : int
        How many threads: -1 is one a core, and -2 one fewer. 1 runs in the calling thread on any backend.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
        A study of several maps passes them all one open `ProgressBar`.

    Examples
    --------
    >>> map_tasks(pow, [1, 2, 3], 2)
    [1, 4, 9]
    """
    n_jobs = _checked_jobs(n_jobs)
    display = nullcontext(progress) if isinstance(progress, ProgressBar) else ProgressBar(progress)
    tasks, job = list(tasks), _Job(function, shared)
    if _inside_task.get() or not tasks:
        return [job(task) for task in tasks]

    backend, workers = _workers(n_jobs)
    with display as bar:
        bar.begin(len(tasks), description)
        if workers > 1 and not getattr(backend, "uses_threads", False):
            return _map_on_backend(job, tasks, backend, workers, bar)
        with _as_task():
            if min(workers, len(tasks)) > 1:
                return _map_on_threads(job, tasks, min(workers, len(tasks)), bar)
            results = []
            for task in tasks:
                results.append(job(task))
                bar.update(len(results))
            return results


def seed_blocks(
    seed: int | np.random.SeedSequence, n_replicates: int, block_size: int
) -> list[tuple[np.random.SeedSequence, int]]:
    """Split replicates into blocks, each a seed of its own and a count, whatever the number of workers.

    Examples
    --------
    >>> [count for _, count in seed_blocks(0, 25, 10)]
    [10, 10, 5]
    """
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(checks.integer("seed", seed, most=2**64))
    # These are the children that `spawn` gives, but `spawn` would also advance the parent.
    return [
        (
            np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, block)),
            min(block_size, n_replicates - start),
        )
        for block, start in enumerate(range(0, n_replicates, block_size))
    ]


@dataclass(frozen=True)
class _Job:
    function: Callable[..., Any]
    shared: tuple[Any, ...]

    def __call__(self, task: Any) -> Any:
        return self.function(task, *self.shared)


@dataclass(frozen=True)
class _Chunk:
    """Several tasks, in a form that Dask neither searches through nor scatters."""

    tasks: list[Any]

    def run(self, job: Any) -> list[Any]:
        if not isinstance(job, _Job):  # joblib runs chunks locally if the cluster has shrunk to one thread
            job = job.result()
        with _as_task():
            return [job(task) for task in self.tasks]


@contextmanager
def _as_task() -> Iterator[None]:
    token = _inside_task.set(True)
    try:
        yield
    finally:
        _inside_task.reset(token)


def _checked_jobs(n_jobs: Any) -> int:
    n_jobs = -1 if n_jobs is None else checks.integer("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Give a number of threads, or -1 for one a core.")
    return n_jobs


def _workers(n_jobs: int) -> tuple[Any, int]:
    if n_jobs == 1:
        return None, 1
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    return backend, backend.effective_n_jobs(n_jobs)


def _map_on_threads(job: _Job, tasks: list[Any], workers: int, bar: ProgressBar) -> list[Any]:
    # joblib polls its threads every 10 ms, which is longer than many whole studies take.
    waiting, turn, stopped = enumerate(tasks), threading.Lock(), threading.Event()
    results: dict[int, Any] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        while not stopped.is_set():
            with turn:
                position, task = next(waiting, (-1, None))
            if position < 0:
                return
            try:
                results[position] = job(task)
            except BaseException as error:
                errors[position] = error
                stopped.set()

    # Daemon threads, so that after Ctrl-C the process need not wait for the tasks under way.
    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        for _ in range(workers)
    ]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_SECONDS_BETWEEN_UPDATES)
                bar.update(len(results))
    finally:
        stopped.set()
    if errors:
        raise errors[min(errors)]
    bar.update(len(tasks))
    return [results[position] for position in range(len(tasks))]


def _map_on_backend(job: _Job, tasks: list[Any], backend: Any, workers: int, bar: ProgressBar) -> list[Any]:
    from joblib import Parallel, delayed

    size = -(-len(tasks) // (workers * _CHUNKS_PER_WORKER))
    chunks = (_Chunk(tasks[start : start + size]) for start in range(0, len(tasks), size))
    results: list[Any] = []
    with ExitStack() as stack:
        sent = job
        if hasattr(backend, "client"):  # Dask
            sent = stack.enter_context(_sent_once(job, backend.client))
            stack.enter_context(_reporting_lost_tasks(backend))
        parallel = Parallel(n_jobs=workers, return_as="generator", max_nbytes=None)
        for finished in parallel(delayed(_Chunk.run)(chunk, sent) for chunk in chunks):
            results += finished
            bar.update(len(results))
    return results


@contextmanager
def _sent_once(job: _Job, client: Any) -> Iterator[Any]:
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
