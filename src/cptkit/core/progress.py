"""A progress bar, on standard error."""

import sys
import time
from typing import Any

from cptkit.core import checks

_QUIET_SECONDS = 1.0


class ProgressBar:
    """Shown at once if `wanted` is True, never if False, and after a second for a person if None."""

    def __init__(self, wanted: bool | None) -> None:
        self._wanted = None if wanted is None else checks.flag("progress", wanted)
        self._total: int | None = 0
        self._description = ""
        self._started = time.monotonic()
        self._waiting = self._wanted is not False
        self._display: Any = None

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._display is not None:
            self._display.stop()

    def begin(self, total: int | None, description: str) -> None:
        """Start a stage of `total` tasks, or one whose length is unknown."""
        self._total, self._description = total, description
        if self._display is not None:
            self._display.reset(self._task, total=total, description=description)
        self.update(0)

    def update(self, completed: int) -> None:
        if self._waiting and completed != self._total and self._is_due():
            self._waiting = False
            self._open()
        if self._display is not None:
            self._display.update(self._task, completed=completed)

    def _is_due(self) -> bool:
        return self._wanted or time.monotonic() - self._started > _QUIET_SECONDS

    def _open(self) -> None:
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        if not (self._wanted or console.is_jupyter or (sys.stderr is not None and sys.stderr.isatty())):
            return
        if console.is_jupyter:
            # rich's notebook display needs ipywidgets, but every notebook redraws a line of a stream.
            console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=80)
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn() if self._total is None else progress.TimeRemainingColumn(),
            console=console,
            transient=not self._wanted,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._display.add_task(self._description, total=self._total)
        self._display.start()
