"""The one parallel map behind every study, and the seeds that make its results independent of the workers."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np

from cptkit.core import checks
from cptkit.core.cores import as_task, configured_jobs, inside_task
from cptkit.core.progress import ProgressBar
from cptkit.studies.backends import Job, can_leave_process, map_on_backend
from cptkit.studies.threads import ThreadMap

MAX_JOBS = 4096
_SECONDS_BETWEEN_UPDATES = 0.1


def map_tasks[R](
    function: Callable[..., R],
    tasks: Iterable[Any],
    *shared: Any,
    n_jobs: int | None = -1,
    progress: bool | ProgressBar | None = None,
    description: str = "",
) -> list[R]:
    """Call `function(task, *shared)` for each task, and return the results in order.

    The work runs on the backend chosen with `joblib.parallel_config`, such as "dask". Without one it starts
    on threads, and moves to processes if it is long and the threads wait for each other. Put whatever is
    large and common to the tasks in `shared`, which goes to a cluster once. An exception in a task ends the
    map and is raised here.

    Parameters
    ----------
    n_jobs : int
        How many workers: -1 is one a core, or what `joblib.parallel_config` says, and -2 one fewer than
        the cores. 1 runs in the calling thread on any backend.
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
    tasks, job = list(tasks), Job(function, shared)
    if inside_task() or not tasks:
        return [job(task) for task in tasks]

    backend, workers = _workers(n_jobs)
    with display as bar:
        bar.begin(len(tasks), description)
        if workers > 1 and not (backend is None or getattr(backend, "uses_threads", False)):
            return map_on_backend(job, tasks, backend, workers, bar.update)
        if min(workers, len(tasks)) > 1:
            return _map_locally(job, tasks, min(workers, len(tasks)), backend is None, bar)
        results = []
        with as_task():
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


def _checked_jobs(n_jobs: Any) -> int:
    n_jobs = -1 if n_jobs is None else checks.integer("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Give a number of threads, or -1 for one a core.")
    return n_jobs


def _workers(n_jobs: int) -> tuple[Any, int]:
    """The backend that the user chose, if any, and how many workers to use."""
    n_jobs = (configured_jobs() or -1) if n_jobs == -1 else n_jobs
    if n_jobs == 1:
        return None, 1
    from joblib.parallel import get_active_backend

    # Only a backend that was chosen is the same whatever is preferred.
    backend, unless_chosen = get_active_backend()[0], get_active_backend(prefer="threads")[0]
    chosen = type(backend) is type(unless_chosen)
    return backend if chosen else None, unless_chosen.effective_n_jobs(n_jobs)


def _map_locally(job: Job, tasks: list[Any], workers: int, may_move: bool, bar: ProgressBar) -> list[Any]:
    threads, processes = ThreadMap(job, tasks, workers), 0
    try:
        threads.start()
        while not threads.wait(_SECONDS_BETWEEN_UPDATES):
            bar.update(threads.completed)
            if may_move and (wanted := threads.processes_worth_starting()):
                may_move = False
                if can_leave_process(job, tasks):
                    processes = wanted
                    threads.stop()
    finally:
        threads.stop()
    results = threads.results()
    bar.update(done := len(results))
    if done < len(tasks):
        results += map_on_backend(job, tasks[done:], None, processes, lambda more: bar.update(done + more))
    return results
