"""The Turing Change Point Dataset: real series, each labelled by five volunteers.

van den Burg and Williams (2020), "An Evaluation of Change Point Detection Algorithms", arXiv:2003.06222.
"""

import json
import os
from collections.abc import Callable
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cptkit.core import checks
from cptkit.data.dataset import Dataset
from cptkit.data.one_change import levels

COMMIT = "83b3039b5c67eaf21a720e3eac4ffdade3fb421c"
SOURCE = f"https://raw.githubusercontent.com/alan-turing-institute/TCPD/{COMMIT}/"
_ANNOTATIONS = "annotations.json"
# fmt: off
_NOT_SHIPPED = (
    "apple", "bee_waggle_6", "bitcoin", "iceland_tourism", "measles", "occupancy", "ratner_stock",
    "robocalls", "scanline_126007", "scanline_42049",
)
# fmt: on


def load_tcpd(names: Any = None, path: str | os.PathLike[str] | None = None) -> dict[str, Dataset]:
    """Load series of the Turing Change Point Dataset, with their annotations.

    Parameters
    ----------
    names : str or list of str, optional
        By default, every series that is there.
    path : path, optional
        A folder with `annotations.json` and `datasets/NAME/NAME.json`. Without it the files are downloaded
        from a pinned commit, checked, and cached in the folder that CPTKIT_DATA names or the user's cache.

    Returns
    -------
    dict
        From each name to a `Dataset`, with one array of `.annotations` for each annotator.

    Examples
    --------
    >>> import cptkit as cpt
    >>> cpt.load_tcpd("nile")["nile"].values[:2]  # doctest: +SKIP
    array([1120., 1160.])
    """
    files, locate = _online() if path is None else _in_folder(Path(path).expanduser())
    available = {Path(file).stem: file for file in sorted(files) if file != _ANNOTATIONS}

    def known(label: str, name: Any) -> str:
        if isinstance(name, str) and name.lower() in _NOT_SHIPPED and name.lower() not in available:
            raise ValueError(
                f"the Turing dataset does not ship ten of its series, for their licences, and {name!r} is "
                "one. Build it as its repository describes, and pass that folder as path."
            )
        return checks.choice(label, name, available)

    chosen = list(available) if names is None else levels("series", names, known)
    annotations = _read_json(locate(_ANNOTATIONS))
    return {name: _dataset(name, locate(available[name]), annotations) for name in chosen}


def _in_folder(folder: Path) -> tuple[list[str], Callable[[str], Path]]:
    found = [file for file in folder.glob("datasets/*/*.json") if file.stem == file.parent.name]
    if not found or not (folder / _ANNOTATIONS).is_file():
        error = ValueError if folder.exists() else FolderNotFoundError
        raise error(
            f"{folder} is not a folder of the Turing dataset, which has {_ANNOTATIONS} and "
            "datasets/NAME/NAME.json. Leave out path to download it."
        )
    return [str(file.relative_to(folder)) for file in found], folder.joinpath


class FolderNotFoundError(FileNotFoundError, ValueError):
    """The folder given as `path` does not exist."""


def checksums() -> dict[str, str]:
    """The SHA-256 of each file at the pinned commit."""
    lines = resources.files("cptkit.data").joinpath("tcpd_checksums.txt").read_text().splitlines()
    return dict(line.split() for line in lines)


def _online() -> tuple[list[str], Callable[[str], Path]]:
    import pooch

    cache = Path(os.environ.get("CPTKIT_DATA") or pooch.os_cache("cptkit"), "tcpd", COMMIT)
    store = pooch.create(cache, SOURCE, registry=checksums())

    def fetch(file: str) -> Path:
        try:
            return Path(store.fetch(file))
        except OSError as error:
            raise OSError(
                f"could not fetch {SOURCE}{file} into {cache}: {error}. If you have a copy of the "
                "repository, pass its folder as path."
            ) from error

    return store.registry_files, fetch


def _read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON: {error}.") from error


def _dataset(name: str, file: Path, annotations: Any) -> Dataset:
    record = _read_json(file)
    try:
        columns = record["series"]
        values = np.array([column["raw"] for column in columns], dtype=float).T
        labels = [column.get("label", f"V{number}") for number, column in enumerate(columns, 1)]
        frame = pd.DataFrame(values, _times(record.get("time", {})), labels)
        return Dataset(frame, annotations.get(name), name=name)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"{file} is not a valid series of the Turing dataset: {error!r}") from error


def _times(time: dict[str, Any]) -> pd.Index | None:
    """Years or dates. The dataset's own clock is the position, which stands in where they do not rise."""
    if "raw" not in time or "format" not in time:
        return None
    try:
        dates = [datetime.strptime(text, time["format"]) for text in time["raw"]]
    except ValueError:
        return None
    if time["format"] == "%Y":
        index = pd.Index([date.year for date in dates], name="year")
    else:
        index = pd.Index(np.array(dates, dtype="datetime64[us]"), name="date")
    return index if index.is_monotonic_increasing and index.is_unique else None
