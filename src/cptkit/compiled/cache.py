"""Compiled kernels on disk: Numba's cache, made safe against edits, races, damage and clutter."""

import contextlib
import functools
import hashlib
import pickle
import re
import uuid
import warnings
import zlib
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^(?:from|import) cptkit\.([\w.]+)", re.MULTILINE)
_INTERNALS = ("_data_name", "_load_index", "_load_data", "_dump", "_data_path")


def attach(dispatcher: Any) -> None:
    """Cache a kernel, if that can be done safely."""
    if all(hasattr(caching.IndexDataCacheFile, name) for name in _INTERNALS):
        dispatcher._cache = _LazyCache(dispatcher.py_func)
    else:
        _warn_of_no_cache()


def first_types(dispatcher: Any) -> list[Any]:
    """The type of the first argument in each of the kernel's variants that this machine could load."""
    if (files := getattr(dispatcher._cache, "_cache_file", None)) is None:
        return []
    machine = dispatcher.targetctx.codegen().magic_tuple()
    return [types[0] for types, made_for, _ in files._load_index() if made_for == machine]


class _LazyCache:
    """Opens a kernel's cache at its first use. Most of the kernels that are imported are never called."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @functools.cached_property
    def _opened(self) -> Any:
        try:
            opened = caching.FunctionCache(self._function)
        except RuntimeError:  # with no writable folder at all, each process compiles afresh
            return caching.NullCache()
        # Numba watches only the kernel's own file. The digest covers all that the file imports.
        digest = _digest(Path(self._function.__code__.co_filename))
        opened._cache_file = _Files(opened.cache_path, opened._impl.filename_base, digest)
        return opened

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)


class _Files(caching.IndexDataCacheFile):
    """One kernel's index, and a file for each variant. Whatever is damaged counts as absent."""

    def save(self, key: Any, data: Any) -> None:
        self._clear_outdated()
        with contextlib.suppress(OSError):  # a full disk costs the cache, and not the answer
            super().save(key, data)

    def _data_name(self, number: int) -> str:
        # Numba numbers the variants without a lock. Two processes that compile different ones at once could
        # take the same number, and leave one variant's code under the other's name.
        return f"{uuid.uuid4().hex[:8]}.{super()._data_name(number)}"

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # unpickling damaged bytes can raise almost anything
            return {}

    def _dump(self, content: Any) -> bytes:
        data = super()._dump(content)
        return data + zlib.crc32(data).to_bytes(4)  # pickle ignores what follows its own bytes

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        intact = len(data) > 4 and data[-4:] == zlib.crc32(data[:-4]).to_bytes(4)
        return pickle.loads(data) if intact else None

    def _clear_outdated(self) -> None:
        """Before a fresh index is begun, delete what this Python left for earlier versions of the kernel."""
        if self._load_index():
            return
        kernel, place = self._index_name.rsplit("-", 1)
        python = place.split(".")[1]
        ours = re.compile(rf"(\w{{8}}\.)?{re.escape(kernel)}(_[0-9a-f]{{12}})?-\d+\.{python}\.(\d+\.nbc|nbi)")
        for path in Path(self._cache_path).glob(f"*{kernel}*"):
            if ours.fullmatch(path.name):
                with contextlib.suppress(OSError):
                    path.unlink()


@functools.cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        f"cptkit cannot cache compiled code safely with Numba {numba.__version__}, so every process compiles "
        "afresh. Install a version of Numba that cptkit's requirements allow.",
        stacklevel=1,
    )


@functools.cache
def _digest(path: Path) -> str:
    return hashlib.sha256(b"".join(_sources(path).values())).hexdigest()


def _sources(path: Path) -> dict[Path, bytes]:
    """The file, and all of ours that it imports at the top, directly or not. A folder counts whole."""
    sources: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file not in sources:
            sources[file] = file.read_bytes()
            for module in _IMPORT.findall(sources[file]):
                target = _PACKAGE.joinpath(*module.decode().split("."))
                waiting += sorted(target.glob("*.py")) if target.is_dir() else [target.with_suffix(".py")]
    return sources
