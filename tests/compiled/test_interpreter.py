"""Kernels give the same answers as plain Python, and are compiled when that pays."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cptkit.compiled import interpreter
from cptkit.compiled.interpreter import NEEDS_COMPILING, Account, attempt
from cptkit.compiled.jit import checkpoint
from tests.compiled.every_answer import PARTS, answers


def python(*arguments, **environment):
    command, root = [sys.executable, *arguments], Path(__file__).parents[2]
    done = subprocess.run(command, env=os.environ | environment, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("part", range(PARTS))
def test_every_method_finds_the_same_changes_uncompiled(part):
    plain = json.loads(python("-m", "tests.compiled.every_answer", str(part), NUMBA_DISABLE_JIT="1"))
    assert plain == answers(part)
    assert sum(map(bool, plain.values())) > len(plain) / 2


def test_a_first_answer_on_a_small_series_compiles_nothing(tmp_path):
    code = "import cptkit as cpt; print(cpt.detect(cpt.load_example('nile')).tidy()['cp'].item())"
    assert python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)) == "28\n"
    assert list(tmp_path.rglob("*.nbc")) == []


def test_the_compile_command_leaves_nothing_for_a_long_series_to_compile(tmp_path):
    python("-m", "cptkit", "compile", "pettitt", NUMBA_CACHE_DIR=str(tmp_path))
    compiled = set(tmp_path.rglob("*.nbc"))
    code = "import cptkit as cpt; print(cpt.detect(cpt.simulate(100_000, seed=1), 'pettitt'))"
    python("-c", code, NUMBA_CACHE_DIR=str(tmp_path))
    assert set(tmp_path.rglob("*.nbc")) == compiled != set()


@pytest.fixture
def _fresh_process(monkeypatch):
    monkeypatch.setattr(interpreter, "_process", interpreter._Process())


def total(x):
    return x.sum(), np.int32(x.size)


def tried(function, *arguments, cached=False):
    return attempt(Account(function, lambda first: cached), arguments, {})


@pytest.mark.usefixtures("_fresh_process")
class TestWhenToCompile:
    def test_results_have_the_types_that_compiled_code_gives(self):
        assert [type(each) for each in tried(total, np.ones(3))] == [float, int]

    def test_after_one_long_array_nothing_is_interpreted(self):
        assert tried(total, np.ones(interpreter.LONG)) is NEEDS_COMPILING
        assert tried(total, np.ones(3)) is NEEDS_COMPILING

    def test_a_second_answer_loads_what_is_cached_and_compiles_nothing(self):
        assert tried(total, np.ones(3), cached=True) == (3, 3)
        interpreter.count_answer()
        assert tried(total, np.ones(3), cached=True) is NEEDS_COMPILING
        assert tried(total, np.ones(3)) == (3, 3)

    def test_a_call_that_overruns_is_undone(self, monkeypatch):
        def endless(x, rng):
            while True:
                x += rng.random()
                checkpoint(interpreter.WORK_BETWEEN_CHECKS)

        monkeypatch.setattr(interpreter, "STARTING", 0.0)
        x, rng = np.zeros(3), np.random.default_rng(1)
        assert tried(endless, x, rng) is NEEDS_COMPILING
        assert not x.any()
        assert rng.random() == np.random.default_rng(1).random()

    def test_arithmetic_that_only_python_refuses_is_left_to_compiled_code(self):
        assert tried(lambda x: 1 / x, 0.0) is NEEDS_COMPILING
