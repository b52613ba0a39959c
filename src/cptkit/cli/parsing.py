"""From the words of a command line to the library's arguments."""

import dataclasses
import functools
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

CLOSED_PIPE = 141
_LIST_ITEM = r"(-?\d*\.?\d+|\w+(:\w+=\S+)?),?"


class Command(TyperCommand):
    """Takes any `--name value` that it does not know as `--option name=value`, for the library to check.

    So every option of every method can be reached, without loading the methods to list them.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            flag: not getattr(parameter, "is_flag", False)
            for parameter in self.get_params(ctx)
            for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        lists = {
            flag
            for parameter in self.get_params(ctx)
            for flag in parameter.opts
            if parameter.metavar in ("LIST", "NAMES")
        }
        args = list(_known(args, takes_value)) if "--option" in takes_value else args
        return super().parse_args(ctx, _with_lists_joined(args, lists))

    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes standard output again as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(CLOSED_PIPE) from None


def _known(words: list[str], takes_value: dict[str, bool]) -> Iterator[str]:
    words = words[::-1]
    while words:
        word = words.pop()
        flag, equals, value = word.partition("=")
        flag = flag.replace("_", "-") if flag.startswith("--") else flag
        if word == "--":
            yield from (word, *words[::-1])
            return
        if flag in takes_value or not flag.startswith("--"):
            yield flag + equals + value
            if takes_value.get(flag) and not equals and words:
                yield words.pop()
        elif equals or (words and not words[-1].startswith("--") and not flag.startswith("--no-")):
            yield f"--option={flag[2:]}={value if equals else words.pop()}"
        else:
            yield f"--option={flag.removeprefix('--no-').removeprefix('--')}={not flag.startswith('--no-')}"


def _with_lists_joined(words: list[str], lists: set[str]) -> list[str]:
    """`--jump 1 2` as `--jump 1,2`. A word that may be the input is not taken into a list."""
    joined: list[str] = []
    for word in words:
        item = re.fullmatch(_LIST_ITEM, word) and word != "tcpd" and not Path(word).exists()
        if item and len(joined) > 1 and joined[-2] in lists:
            joined[-1] = f"{joined[-1].rstrip(',')},{word}"
        else:
            joined.append(word)
    return joined


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options, so that several commands can share a group of them."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
        command(**values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened


def literal(text: str) -> Any:
    """A number, true or false, a list of those (with commas between, or as JSON), or else the text."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    try:
        if "," in text or text.startswith(("[", "(")):
            items = json.loads(f"[{text.replace('(', '[').replace(')', ']')}]")
            return items[0] if len(items) == 1 else items
    except ValueError:
        return [literal(item) for item in text.split(",") if item.strip()] if "," in text else text
    return text


def items(given: Iterable[str] | None) -> list[str]:
    """The entries of an option that may be repeated, or list several with commas."""
    return [item.strip() for each in given or () for item in re.split(r",(?![^\[]*\])", each) if item.strip()]


def literals(given: Iterable[str] | None) -> list[Any]:
    return [literal(item) for item in items(given)]


def keywords(pairs: Iterable[str]) -> dict[str, Any]:
    """`name=value` texts as keyword arguments."""
    found = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise ValueError(f"{pair!r} is not an option. Write it as name=value.")
        found[name.replace("-", "_")] = literal(value)
    return found


def method_specs(given: Iterable[str] | None) -> dict[str, dict[str, Any]] | None:
    """Entries such as `wbs` or `pelt:penalty=30:min_size=5`, as the library's `methods=`."""
    specs = {}
    for item in items(given):
        name, *options = item.split(":")
        specs[item] = {"method": name, **keywords(options)}
    return specs or None


def given(**arguments: Any) -> dict[str, Any]:
    """The arguments that the user set. The library has the defaults."""
    return {name: value for name, value in arguments.items() if value is not None and value != []}
