"""Keeping a long-running command's state file current, whenever and however the command ends."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import typer

from cptkit.cli.terminal import say

SECONDS_BETWEEN_SAVES = 2.0
_MOST_TIME_SAVING = 0.1


class Keeper:
    """Calls `save` every few seconds and at the end, but never within a `step`, nor after one that failed.

    So the file never holds an alarm that was not printed. SIGTERM and Ctrl-C wait for a step to end.
    """

    def __init__(self, save: Callable[[], None]) -> None:
        self._save, self._lock, self._ended = save, threading.Lock(), threading.Event()
        self._within_step, self._signal = False, 0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        former = {each: signal.signal(each, self._stop) for each in (signal.SIGTERM, signal.SIGINT)}
        timer = threading.Thread(target=self._save_regularly, daemon=True)
        timer.start()
        try:
            yield
        finally:
            failed, self._within_step = self._within_step, True
            self._ended.set()
            timer.join()
            try:
                if not failed:
                    self._save()
            finally:
                for each, handler in former.items():
                    signal.signal(each, handler)

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        with self._lock:
            self._within_step = True
            yield
            self._within_step = False
        if self._signal:
            self._stop(self._signal)

    def save(self) -> None:
        """A full disk is no reason to stop watching."""
        try:
            self._save()
        except OSError as error:
            say(f"Warning: the state was not saved: {error}")

    def _stop(self, number: int, _frame: Any = None) -> None:
        self._signal = number
        if not self._within_step:
            raise typer.Exit(128 + number)

    def _save_regularly(self) -> None:
        taken = 0.0
        while not self._ended.wait(max(SECONDS_BETWEEN_SAVES, taken / _MOST_TIME_SAVING)):
            with self._lock:
                start = time.monotonic()
                if not self._within_step:
                    self.save()
                taken = time.monotonic() - start
