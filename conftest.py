import os
import signal
from collections.abc import Iterator

import pytest

from cptkit.compiled.interpreter import compile_everything

os.environ.setdefault("MPLBACKEND", "Agg")
# Otherwise a test's kernels would be compiled or not according to what ran before it.
compile_everything()
# A background job starts with SIGINT ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _forget_registered_methods() -> Iterator[None]:
    from cptkit.registry import TABLE

    before = dict(TABLE)
    yield
    TABLE.clear()
    TABLE.update(before)
