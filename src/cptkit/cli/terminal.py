"""Text for a person's terminal, in which nothing from a file can act."""

import contextlib
import sys
from collections.abc import Iterator

from cptkit.core.display import inert


def say(message: str) -> None:
    """One line on standard error."""
    print(inert(" ".join(message.splitlines())), file=sys.stderr, flush=True)


@contextlib.contextmanager
def working(description: str) -> Iterator[None]:
    """A spinner on a terminal, for work that cannot count its progress."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console

    with Console(stderr=True).status(description):
        yield
