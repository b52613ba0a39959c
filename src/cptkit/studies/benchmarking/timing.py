"""How long a method takes on a series, apart from what only a first call pays for."""

import sys
import threading
import time
from typing import Any

from numba.core import event

from cptkit.api import Detector
from cptkit.compiled.interpreter import compile_everything
from cptkit.core.series import Series
from cptkit.result.segmentation import Segmentation

# A wait for Python's lock can be a hundred times a short fit, and a thread's own clock leaves it out.
# On Windows that clock ticks only every 16 ms.
_own_clock = time.perf_counter if sys.platform == "win32" else time.thread_time


class _Compiling(threading.local):
    seconds = 0.0
    depth = 0


_compiling = _Compiling()


class _CompileClock(event.Listener):
    """Adds up the time that each thread spends compiling, loading compiled code, or waiting to."""

    def on_start(self, started: Any) -> None:
        if _compiling.depth == 0:
            _compiling.seconds -= time.perf_counter()
        _compiling.depth += 1

    def on_end(self, ended: Any) -> None:
        if _compiling.depth == 1:
            _compiling.seconds += time.perf_counter()
        _compiling.depth = max(0, _compiling.depth - 1)


event.register("numba:compiler_lock", _CompileClock())


def timed_fit(detector: Detector, series: Series) -> tuple[Segmentation, float]:
    """The fit, and its seconds without compilation or imports."""
    if not detector.method.custom:
        compile_everything()  # an interpreted run would say nothing of the method's speed
    modules, compiled, started = len(sys.modules), _compiling.seconds, _own_clock()
    fit = detector.fit(series)
    if detector.method.custom:
        # A user's function runs only once, and may spend its time outside this thread.
        return fit, max(0.0, fit.runtime - (_compiling.seconds - compiled))
    if _compiling.seconds > compiled or len(sys.modules) > modules:
        started = _own_clock()
        fit = detector.fit(series)
    return fit, _own_clock() - started
