"""Tasks on threads, with a measure of how much the threads wait for each other.

joblib polls its threads every 10 ms, which is longer than many whole studies take. An executor's threads
would keep the process from ending after Ctrl-C.
"""

import contextvars
import statistics
import threading
import time
from collections.abc import Callable
from typing import Any

from cptkit.core.cores import as_task

_PROCESS_START = 1.5
"""The seconds that a worker process needs to import cptkit and load its kernels."""
_WATCHED = 0.3
"""The seconds to watch the threads before judging them."""
_BUSY = 0.75
"""Threads that work for less than this share of their time are held up by Python's lock."""


class ThreadMap:
    """Calls `job` on each task in turn, from `start` until `stop`."""

    def __init__(self, job: Callable[[Any], Any], tasks: list[Any], workers: int) -> None:
        self._job, self._count, self._waiting = job, len(tasks), enumerate(tasks)
        self._turn, self._stopped = threading.Lock(), threading.Event()
        self._results: dict[int, Any] = {}
        self._errors: dict[int, BaseException] = {}
        self._times: list[tuple[float, float]] = []  # each task's time on the wall, and on the processor
        self._started = time.perf_counter()
        self._threads = [
            threading.Thread(target=contextvars.copy_context().run, args=(self._work,), daemon=True)
            for _ in range(workers)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    @property
    def completed(self) -> int:
        return len(self._results)

    def stop(self) -> None:
        """Begin no more tasks."""
        self._stopped.set()

    def wait(self, seconds: float) -> bool:
        """Whether all the threads have ended, after waiting for up to this long."""
        deadline = time.perf_counter() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.perf_counter(), 0.0))
        return not any(thread.is_alive() for thread in self._threads)

    def results(self) -> list[Any]:
        """Those of the tasks that were begun, which are the first ones, once the threads have ended."""
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[position] for position in range(self.completed)]

    def processes_worth_starting(self) -> int:
        """How many processes would finish the other tasks sooner than the threads, if any would."""
        workers, recent = len(self._threads), self._times[-100:]
        if len(recent) <= workers or time.perf_counter() - self._started < _WATCHED:
            return 0
        # Medians, since the first tasks may have waited for a compiler.
        wall, busy = (statistics.median(each) for each in zip(*recent, strict=True))
        left = self._count - self.completed - workers
        processes = min(workers, left, int(left * busy / _PROCESS_START))
        if processes < 2 or busy > _BUSY * wall:
            return 0
        return processes if _PROCESS_START + left * busy / processes < left * wall / workers else 0

    def _work(self) -> None:
        with as_task():
            while not self._stopped.is_set():
                with self._turn:
                    position, task = next(self._waiting, (-1, None))
                if position < 0:
                    return
                wall, busy = time.perf_counter(), time.thread_time()
                try:
                    self._results[position] = self._job(task)
                except BaseException as error:
                    self._errors[position] = error
                    self.stop()
                self._times.append((time.perf_counter() - wall, time.thread_time() - busy))
