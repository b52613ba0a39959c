"""`cptkit compile`."""

from typing import Annotated

import typer

from cptkit.cli.terminal import say


def compile_ahead(
    methods: Annotated[
        list[str] | None, typer.Argument(metavar="[METHOD]...", help="By default, everything.")
    ] = None,
) -> None:
    """Compile now what long series would wait for later, as when building an image.

    \b
    Examples:
      cptkit compile
      cptkit compile auto pelt
    """
    from cptkit.studies.compiling import compile_methods

    say(f"Compiled {', '.join(compile_methods(methods or ()))}.")
