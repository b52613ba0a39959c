"""Every Python example in the manual runs."""

import re
from pathlib import Path

import pytest

from cptkit.registry import TABLE
from scripts.write_options import with_tables

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    if page.stem in TABLE and not TABLE[page.stem].available:
        pytest.skip("its extra is not installed")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in EXAMPLE.findall(page.read_text()):
        exec(compile(example, str(page), "exec"), names)
    for picture in tmp_path.glob("*.png"):
        assert picture.stat().st_size > 1000


@pytest.mark.parametrize("row", TABLE.values(), ids=list(TABLE))
def test_each_method_has_a_page_with_its_options(row):
    text = (ROOT / "docs" / "methods" / f"{row.name}.md").read_text()
    if row.alias_of:
        assert f"({row.alias_of}.md)" in text
    else:
        assert f"<!-- options of {row.name} -->" in text


def test_the_tables_of_options_and_constants_are_up_to_date():
    stale = [page.name for page in ROOT.glob("docs/**/*.md") if with_tables(text := page.read_text()) != text]
    assert stale == [], "run python scripts/write_options.py"
