"""A monitor's state as a JSON document."""

import base64
import hashlib
import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from cptkit.core.files import replacing
from cptkit.result.encoding import decode, encode

FORMAT = "cptkit.monitor"
GROUP_FORMAT = "cptkit.monitors"
FORMATS, VERSION = (FORMAT, GROUP_FORMAT), 2

# A longer array of floats is saved as its bytes: as text it would take 30 times as long, every few seconds.
_LONGEST_LISTED = 256
_MOMENTS_IN_VERSION_1 = 9


def document_of(state: dict[str, Any]) -> str:
    packed = encode(_mapped(state, _packed))
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(packed), "state": packed}
    return json.dumps(document, allow_nan=False)


def group_document(documents: dict[tuple[str, ...], str]) -> str:
    """Many monitors' documents as one. As text, only those that have moved need be made again."""
    pairs = ", ".join(f"[{json.dumps(name)}, {text}]" for name, text in documents.items())
    return f'{{"format": "{GROUP_FORMAT}", "version": {VERSION}, "monitors": [{pairs}]}}'


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def read_state(document: dict[str, Any]) -> dict[str, Any]:
    # One wrong digit in a running sum would silence or set off every later alarm, and break no other check.
    if _digest(document["state"]) != document["sha256"]:
        raise ValueError("its state does not match its checksum")
    return _mapped(decode(document["state"]), _unpacked)


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """The state in today's form. It goes on as it would have, unguarded and with long baselines.

    Its earlier alarms have no size.
    """
    request, kernel, alarms = state["request"], state["test"], state["alarms"].reshape(-1, 4)
    saved, columns = kernel["moments"], state["columns"] or 1
    moments = np.pad(saved, (0, columns * _MOMENTS_IN_VERSION_1 - len(saved))).reshape(columns, -1)
    baselines, to_learn = len(alarms) + request["self_starting"], max(request["size"] - int(moments[0, 0]), 0)
    # Its ring of recent values was saved only as far as the clock had come, and so lacks the baseline.
    ring = state["recent"]
    return state | {
        "alarms": np.column_stack((alarms, np.full(len(alarms), np.nan))),
        "changed": [""] * len(alarms),
        "labels": {"n_alarms": 2 * len(alarms)},
        "recent": np.pad(
            np.roll(ring, -max(state["clock"], 0), axis=0),
            ((0, 0), (0, columns - ring.shape[1])),
            constant_values=np.nan,
        ),
        "test": kernel
        | {
            "moments": np.pad(moments, ((0, 0), (0, 1))).ravel(),
            "guarded": False,
            "relearning": False,
            "pending": np.empty((0, columns)),
            "unwatched": baselines * request["size"] - to_learn if baselines else 0,
            "began": int(alarms[-1, 0]) if len(alarms) else -(2**53),
            "fault": "",
        },
    }


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    value = convert(value)
    if isinstance(value, dict):
        return {key: _mapped(each, convert) for key, each in value.items()}
    return tuple(_mapped(each, convert) for each in value) if isinstance(value, tuple) else value


def _packed(value: Any) -> Any:
    if not (isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > _LONGEST_LISTED):
        return value
    return {"float64": base64.b64encode(value.astype("<f8").tobytes()).decode(), "shape": list(value.shape)}


def _unpacked(value: Any) -> Any:
    if not (isinstance(value, dict) and "float64" in value):
        return value
    return np.frombuffer(base64.b64decode(value["float64"]), "<f8").astype(float).reshape(value["shape"])


def _digest(state: Any) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()
