"""Calls to the fastcpd package, whose compiled code can print, abort, and ignore Ctrl-C.

Short searches with closed-form costs run here. All others run in a process of their own: this file.
"""

import contextlib
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import numpy as np

from cptkit.core.cores import inside_task
from cptkit.core.progress import ProgressBar

_UNIVARIATE_CLOSED_FORMS = ("variance", "meanvariance", "exponential")
_QUICK_SIZE = 10_000


def run_fastcpd(rows: np.ndarray, family: str, penalty: float, **options: Any) -> np.ndarray:
    """The package's changepoints at this penalty, which is on our scale: twice the package's."""
    arguments = {"data": rows, "family": family, "beta": penalty / 2, **options}
    closed_form = family == "mean" or (family in _UNIVARIATE_CLOSED_FORMS and rows.shape[1] == 1)
    if closed_form and rows.size <= _QUICK_SIZE:
        return _detect(arguments)
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "request"), Path(folder, "changepoints.npy")
        request.write_bytes(pickle.dumps(arguments))
        # -P keeps this folder's modules from hiding others of the same name.
        status, errors = _run_watched([sys.executable, "-P", __file__, str(request), str(answer)])
        if status:
            lines = errors.decode(errors="replace").strip().splitlines()
            reason = lines[-1] if lines else f"exit status {status}"
            raise ValueError(f"the fastcpd package could not fit its {family!r} model to this data: {reason}")
        return np.load(answer)


def _run_watched(command: list[str]) -> tuple[int, bytes]:
    """The exit status and standard error. The package reports no progress, so the bar shows only the time."""
    with (
        subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE) as process,
        ProgressBar(False if inside_task() else None) as bar,
    ):
        bar.begin(None, "fastcpd")
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=0.5)[1]
                    return process.returncode, errors
                bar.update(0)
        finally:
            process.kill()


def _detect(arguments: dict[str, Any]) -> np.ndarray:
    from fastcpd import detect

    return np.array(detect(**arguments, cost_adjustment="BIC", trim=0, cp_only=True).cp_set, np.int64)


if __name__ == "__main__":
    np.save(sys.argv[2], _detect(pickle.loads(Path(sys.argv[1]).read_bytes())))
