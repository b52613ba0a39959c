"""Strict JSON for what a saved file holds: arrays, tuples, non-finite numbers and index labels."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_ARRAY_TYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool", "U": "str", "O": "object"}
_NON_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}


class SavedFileError(ValueError):
    """A file is not one of ours, is damaged, or comes from a newer release."""


def encode(value: Any) -> Any:
    """A value as JSON data. What JSON lacks becomes an object with one tag that starts with "$"."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, np.ndarray):
        plain = value.dtype.kind != "O" and (value.dtype.kind != "f" or np.isfinite(value).all())
        items = value.ravel().tolist() if plain else [encode(item) for item in value.ravel().tolist()]
        return {"$array": items, "dtype": _ARRAY_TYPES[value.dtype.kind], "shape": list(value.shape)}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple | range):
        return {"$tuple": [encode(item) for item in value]}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if hasattr(value, "saved_as"):
        return value.saved_as
    # Code is never saved, since opening a file must not run any. Only its name is kept.
    return {"$unsaved": getattr(value, "__name__", type(value).__name__)}


def decode(data: Any) -> Any:
    """The inverse of `encode`."""
    match data:
        case list():
            return [decode(item) for item in data]
        case {"$float": name}:
            return _NON_FINITE[name]
        case {"$array": items, "dtype": dtype, "shape": shape} if dtype in _ARRAY_TYPES.values():
            tagged = dtype == "object" or any(type(item) is dict for item in items)
            return np.array(decode(items) if tagged else items, dtype=dtype).reshape(shape)
        case {"$tuple": items}:
            return tuple(decode(item) for item in items)
        case {"$dict": pairs}:
            return {decode(key): decode(item) for key, item in pairs}
        case {"$unsaved": name}:
            return Unsaved(name)
        case dict():
            if any(key.startswith("$") for key in data):
                raise ValueError(f"malformed value with the keys {list(data)}")
            return {key: decode(item) for key, item in data.items()}
    return data


class Unsaved:
    """Stands in a loaded request for a function or other object that a file cannot hold."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *_arguments: Any) -> Any:
        raise ValueError(
            f"this fit used the function {self.__name__!r}, which a saved file cannot hold. To refit it, "
            "pass it again, as method= or cost=, or register() a method under its name."
        )


def label_values(labels: pd.Index) -> list[Any]:
    """Index labels as JSON values: dates in ISO form, numbers as they are."""
    if isinstance(labels, pd.DatetimeIndex):
        naive = labels if labels.tz is None else labels.tz_convert(None)
        ticks = naive.to_numpy()
        exact = next(unit for unit in ("D", "s", labels.unit) if (ticks.astype(f"M8[{unit}]") == ticks).all())
        unit: Any = "s" if labels.tz is not None and exact == "D" else exact
        return np.datetime_as_string(ticks, unit, "naive" if labels.tz is None else "UTC").tolist()
    if labels.dtype.kind in "iufb":
        return labels.tolist()
    return [label if isinstance(label, int | str) else str(label) for label in labels.tolist()]


def encode_index(labels: pd.Index | None) -> dict[str, Any] | None:
    if labels is None:
        return None
    document = {"name": encode(labels.name), "labels": label_values(labels)}
    if isinstance(labels, pd.DatetimeIndex):
        zone = None if labels.tz is None else _zone_name(labels)
        return {"kind": "datetime", "unit": labels.unit, "zone": zone, **document}
    if isinstance(labels, pd.PeriodIndex):
        return {"kind": "period", "frequency": labels.freqstr, "ordinals": labels.asi8.tolist(), **document}
    if isinstance(labels, pd.TimedeltaIndex):
        return {"kind": "duration", "unit": labels.unit, **document}
    return {"kind": "plain", **document}


def _zone_name(labels: pd.DatetimeIndex) -> str:
    """The zone's name, or its offset at the start if it has no name that pandas can read back."""
    return getattr(labels.tz, "key", None) or getattr(labels.tz, "zone", None) or _offset(labels[0])


def _offset(moment: pd.Timestamp) -> str:
    offset = moment.strftime("%z")
    return "UTC" if offset == "+0000" else f"{offset[:3]}:{offset[3:5]}"


def decode_index(document: dict[str, Any] | None) -> pd.Index | None:
    if document is None:
        return None
    labels = document["labels"]
    match document["kind"]:
        case "datetime":
            ticks = np.array([label.removesuffix("Z") for label in labels], dtype=f"M8[{document['unit']}]")
            index = pd.DatetimeIndex(ticks)
            if document["zone"] is not None:
                index = index.tz_localize("UTC").tz_convert(document["zone"])
        case "period":
            index = pd.PeriodIndex.from_ordinals(document["ordinals"], freq=document["frequency"])
        case "duration":
            index = pd.TimedeltaIndex(labels).as_unit(document["unit"])
        case "plain":
            index = pd.Index(labels)
        case kind:
            raise ValueError(f"unknown kind of index {kind!r}")
    return index.rename(decode(document["name"]))


def read_document(path: str | os.PathLike[str], versions: dict[str, int]) -> dict[str, Any]:
    """The JSON in a file, if `versions` lists its "format" at its "version" or a later one."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise SavedFileError(
            f"{path} is corrupt, or was not saved by cptkit: invalid JSON ({error})."
        ) from error
    kind = document.get("format") if isinstance(document, dict) else None
    if not isinstance(kind, str) or kind not in versions:
        raise SavedFileError(f"{path} was not saved by cptkit: its format is not {' or '.join(versions)}.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise SavedFileError(f"{path} is corrupt: its format version is {version!r}.")
    if version > versions[kind]:
        raise SavedFileError(
            f"{path} has format version {version}, from a newer cptkit. This one reads up to version "
            f"{versions[kind]}: upgrade it."
        )
    return document
