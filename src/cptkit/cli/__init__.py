"""The command line. The library is imported inside each command, so that help answers at once."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence

import typer

from cptkit.cli.app import app
from cptkit.cli.terminal import say

BAD_INPUT, BAD_USAGE, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    if arguments is None:
        # The process is ours. Libraries' objects all last, so searching them for garbage only takes time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *where: say(f"Warning: {message}")
        try:
            command = typer.main.get_command(app)
            return command.main(arguments, "cptkit", standalone_mode=False, obj=arguments) or 0
        except KeyboardInterrupt, typer.Abort:
            return INTERRUPTED
        except (ValueError, TypeError, OSError, MemoryError) as error:
            say(f"Error: {_cause(error)}")
            return BAD_INPUT
        except Exception as error:
            # Typer's usage errors have no public base class that is the same in all its versions.
            if not hasattr(error, "format_message"):
                raise
            say(f"Error: {error.format_message()} See --help.")
            return BAD_USAGE


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input."
    if isinstance(error, OSError) and error.filename:
        return f"cannot open {error.filename}: {(error.strerror or 'failed').lower()}."
    return str(error)
