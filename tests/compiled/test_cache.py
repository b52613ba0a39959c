import importlib.util
import re
import sys
from pathlib import Path

import grimp
import numba
import pytest

from cptkit.compiled import cache, compiler, jit


def test_an_edit_to_an_imported_file_changes_a_kernels_cache_key(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    (tmp_path / "models" / "costs").mkdir(parents=True)
    (tmp_path / "search.py").write_text("from cptkit.models.costs import cost\n")
    (tmp_path / "models/costs/one.py").write_text("from cptkit.helper import constant\n")
    keys = set()
    for version in (1, 2):
        (tmp_path / "helper.py").write_text(f"constant = {version}\n")
        keys.add(cache._digest.__wrapped__(tmp_path / "search.py"))
    assert len(keys) == 2


def test_every_kernels_cache_key_covers_all_that_its_file_imports():
    graph = grimp.build_graph("cptkit", exclude_type_checking_imports=True, cache_dir=None)
    kernels = graph.find_modules_that_directly_import(jit.__name__)
    files = {module: Path(importlib.util.find_spec(module).origin) for module in graph.modules}
    kernels = [each for each in kernels if re.search(r"^@\w*kernel$", files[each].read_text(), re.MULTILINE)]
    assert "cptkit.search.partition" in kernels
    for module in kernels:
        covered = cache._sources(files[module])
        for name in (module, *(name for name in files if files[name] in covered)):
            for other in graph.find_modules_directly_imported_by(name):
                lines = files[name].read_text().splitlines()
                details = graph.get_import_details(importer=name, imported=other)
                if any(not lines[each["line_number"] - 1].startswith(" ") for each in details):
                    assert files[other] in covered, (module, other)


@pytest.fixture
def doubling(tmp_path, monkeypatch):
    """Makes one kernel afresh, as a new process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def make(source="def double(x):\n    return 2 * x\n"):
        (tmp_path / "doubling.py").write_text(source)
        cache._digest.cache_clear()
        specification = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        monkeypatch.setitem(sys.modules, "doubling", module)
        return jit.kernel(module.double)

    return make


def was_loaded(kernel):
    return bool(compiler.dispatcher_of(kernel).stats.cache_hits)


def test_a_kernel_is_cached_for_the_types_that_it_was_given(doubling):
    assert not jit._may_be_cached(doubling().__wrapped__)
    assert doubling()(2) == 4
    again = doubling()
    assert jit._may_be_cached(again.__wrapped__)
    assert (again(3), was_loaded(again)) == (6, True)
    assert (compiler.is_cached(again, 5), compiler.is_cached(again, 0.5)) == (True, False)


def test_two_processes_never_choose_the_same_file_for_different_variants(doubling, tmp_path, monkeypatch):
    compiled = doubling()
    assert compiled(2) == 4
    # What a second process does if it looked before the first had written anything.
    monkeypatch.setattr(cache._Files, "_clear_outdated", lambda files: None)
    (index,) = tmp_path.rglob("*.nbi")
    index.unlink()
    assert compiled(2.5) == 5
    assert len(list(tmp_path.rglob("*.1.nbc"))) == 2


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:60] + bytes(90) + data[150:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_file_is_rebuilt(doubling, tmp_path, suffix, damage):
    doubling()(2)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    rebuilt, later = doubling(), doubling()
    assert (rebuilt(2), was_loaded(rebuilt)) == (4, False)
    assert (later(2), was_loaded(later)) == (4, True)


def test_the_files_of_an_earlier_version_are_deleted_and_no_others(doubling, tmp_path):
    doubling()(2)
    other = tmp_path / "__pycache__" / f"doubling.double_more-1.py3{sys.version_info.minor}.nbi"
    other.touch()
    assert doubling("\ndef double(x):\n    return 3 * x\n")(2) == 6
    assert other.exists()
    assert len(list(tmp_path.rglob("*.nb?"))) == 3


def test_nothing_is_cached_if_numba_names_its_files_in_another_way(doubling, tmp_path, monkeypatch):
    monkeypatch.delattr(numba.core.caching.IndexDataCacheFile, "_data_name")
    cache._warn_of_no_cache.cache_clear()
    with pytest.warns(UserWarning, match="cannot cache"):
        assert doubling()(2) == 4
    assert list(tmp_path.rglob("*.nb?")) == []
