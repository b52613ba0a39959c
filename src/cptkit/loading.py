"""Opening what was saved: a fit or a monitor."""

import os
from dataclasses import dataclass
from typing import Any

from cptkit.api import Detector, make_detector
from cptkit.core.contract import Finding, Sample
from cptkit.monitoring import saving as monitor_saving
from cptkit.registry import ANY_NOISE, TABLE
from cptkit.result import restoring, writing
from cptkit.result.encoding import SavedFileError, read_document
from cptkit.result.fit import Request


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved fit or monitor, or the output of `cptkit detect --format json`.

    Parameters
    ----------
    path : path
        A file that `.save` or the command wrote. One that is damaged, or from a newer format, is refused.

    Returns
    -------
    Segmentation or Monitor
        Whichever was saved. The state of `cptkit monitor --by` is a dict, from each series' names to its
        monitor.

    Examples
    --------
    >>> import cptkit as cpt, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cpt.detect([0, 0, 0, 9, 9, 9], "pelt").save(pathlib.Path(folder, "fit.json"))
    ...     cpt.load(pathlib.Path(folder, "fit.json")).changepoints
    array([3])
    """
    versions = {writing.FORMAT: writing.VERSION} | dict.fromkeys(
        monitor_saving.FORMATS, monitor_saving.VERSION
    )
    document = read_document(path, versions)
    try:
        if document["format"] == writing.FORMAT:
            return restoring.restore(document, _SavedDetector)
        from cptkit.monitoring.monitor import Monitor

        if document["format"] == monitor_saving.GROUP_FORMAT:
            return {tuple(name): Monitor.restore(each) for name, each in document["monitors"]}
        return Monitor.restore(document)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise SavedFileError(f"{path} is corrupt: {cause}.") from error


@dataclass(frozen=True)
class _SavedDetector:
    """Looks its method up only for a refit, so that a fit opens where its method is not installed."""

    request: Request

    @property
    def allows(self) -> tuple[str, ...]:
        return TABLE[self.request.method].allows if self.request.method in TABLE else ANY_NOISE

    def replace(self, **changes: Any) -> Detector:
        method, change_in, seed, options = self.request
        return make_detector(method, **{"change_in": change_in, "seed": seed, **options, **changes})

    def find(self, sample: Sample) -> Finding:
        return self.replace().find(sample)
