"""Copy each method's options, as `methods(name)` gives them, and the default's constants into the manual.

    python scripts/write_options.py

A page asks for a table with the line `<!-- options of NAME -->` or `<!-- constants of NAME -->`. The tables
are committed, so that the pages can be read without building them, and a test fails when one is out of date.
"""

import inspect
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cptkit.core.glossary import sections
from cptkit.detectors.sequential.auto import constants as monitor_constants
from cptkit.models import constants
from cptkit.registry import MONITORS, TABLE

DOCS = Path(__file__).resolve().parents[1] / "docs"
_BLOCK = re.compile(r"^(<!-- (options|constants) of (.+) -->\n)(?:(?:\|.*\n|\n)*<!-- end of \2 -->\n)?", re.M)


def with_tables(page: str) -> str:
    """The text of a page, with its tables up to date."""

    def block(found: re.Match[str]) -> str:
        opening, what, name = found.groups()
        table = _options(name) if what == "options" else _constants(name)
        return f"{opening}\n{table}\n<!-- end of {what} -->\n"

    return _BLOCK.sub(block, page)


def _constants(name: str) -> str:
    module = monitor_constants if name == "the monitor" else constants
    found = re.findall(r'^(\w+) = (.+)\n"""(.+)"""', inspect.getsource(module), re.M)
    rows = [(f"`{name}`", f"{float(value):,g}", reason) for name, value, reason in found]
    return _table(("constant", "value", "meaning, and why"), rows)


def _options(name: str) -> str:
    if name != "the monitors":
        rows = [(f"`{option}`", *text) for option, text in TABLE[name].describe().items()]
        return _table(("option", "default", "meaning"), rows)
    takers: dict[tuple[str, str, str], list[str]] = {}
    for row in MONITORS.values():
        for option, text in row.describe().items():
            takers.setdefault((f"`{option}`", *text), []).append(row.name)
    uses = [(f"`{row.name}`", sections(row.source)[""], row.reference) for row in MONITORS.values()]
    rows = [(option, _some(names), *text) for (option, *text), names in takers.items()]
    return "\n".join(
        (_table(("monitor", "use", "paper"), uses), _table(("option", "of", "default", "meaning"), rows))
    )


def _some(names: list[str]) -> str:
    others = [name for name in MONITORS if name not in names]
    if len(others) < len(names):
        return f"all but {', '.join(others)}" if others else "all"
    return ", ".join(names)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (heads, *rows))
    lines = [f"| {' | '.join(row)} |\n" for row in cells]
    return "".join([lines[0], "|---" * len(heads) + "|\n", *lines[1:]])


if __name__ == "__main__":
    for path in sorted(DOCS.rglob("*.md")):
        if (new := with_tables(old := path.read_text(encoding="utf-8"))) != old:
            path.write_text(new, encoding="utf-8")
            print(f"Wrote {path.relative_to(DOCS.parent)}")
