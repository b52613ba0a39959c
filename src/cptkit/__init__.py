"""Find changepoints in a series, and say how far to trust them."""

import importlib.util
import os
import re
from typing import Any

__version__ = "0.1.0"

# The stub lists the public names. Each is imported on first use, so that the command line starts at once.
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    _HOMES = {name: home for home, name in re.findall(r"(?m)^from (\S+) import (\w+)", _stub.read())}

# `import *` and `help` fetch every listed name, and must work without the extra.
__all__ = [name for name in _HOMES if name != "ChangeDetector" or importlib.util.find_spec("sklearn")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cptkit' has no attribute {name!r}")
    # As `from HOME import NAME` does, this finds a submodule too.
    globals()[name] = value = getattr(__import__(_HOMES[name], fromlist=[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
