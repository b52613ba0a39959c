"""Fill the cache of compiled kernels ahead of use, by running each method on a few kinds of series."""

import contextlib
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from joblib import parallel_config

import cptkit as cpt
from cptkit.compiled.interpreter import compile_everything
from cptkit.registry import TABLE, find_method
from cptkit.studies.parallel import map_tasks

_QUESTIONS, _MONITORS = "questions", "monitors"


def compile_methods(names: Sequence[str] = (), progress: bool | None = None) -> list[str]:
    """Compile these methods, or else all of them with the questions and monitors. It returns their names."""
    every = [name for name, row in TABLE.items() if row.available and not (row.alias_of or row.custom)]
    parts = [find_method(name).name for name in names] or [*every, _QUESTIONS, _MONITORS]
    with parallel_config(backend="loky"):  # a process compiles one kernel at a time
        map_tasks(_compile, parts, progress=progress, description="compiling")
    return parts


def _compile(part: str) -> None:
    compile_everything()
    with warnings.catch_warnings(action="ignore"):
        {_QUESTIONS: _ask_questions, _MONITORS: _run_monitors}.get(part, lambda: _run_method(part))()


def _steps(n: int = 240, columns: int = 1) -> np.ndarray:
    levels = np.repeat([0.0, 4.0, 0.0], n // 3)
    return (levels[:, None] + np.random.default_rng(0).normal(size=(n, columns))).squeeze()


def _ordinary() -> list[pd.Series]:
    """Dated series with a season that changes, with memory, with spikes, and with held readings."""
    x, time = _steps(1200), np.arange(1200)
    wave = 20 * np.sin(time * np.where(time < 600, 0.9, 0.4))
    kinds = x + wave, x + 5 * (time % 7), (x - x.mean()).cumsum(), x + 30 * (time % 97 == 0), x[time // 3 * 3]
    return [pd.Series(each, pd.date_range("2020", periods=len(x))) for each in kinds]


def _run_method(name: str) -> None:
    row, table = TABLE[name], _steps(columns=3)
    inputs = [_steps(), table, np.where(np.arange(table.size).reshape(table.shape) % 17, table, np.nan)]
    for change_in in row.change_in:
        for x in inputs[: 1 + row.multivariate + row.column_gaps]:
            with contextlib.suppress(ValueError):  # not every model takes one column, or several
                str(cpt.detect(x, name, change_in=change_in))
    if row.cost == "linear" and not row.wide:
        for series in _ordinary():
            cpt.detect(series, name).tidy()
        cpt.batch(pd.DataFrame(table), name)


def _ask_questions() -> None:
    for series in (pd.Series(_steps()), *_ordinary()):
        fit = cpt.detect(series)
        cpt.confint(fit), cpt.effect(fit), cpt.change_test(series), cpt.stability(fit, n_boot=2)
    cpt.screen(pd.DataFrame(_steps(columns=3)))


def _run_monitors() -> None:
    for name, several in cpt.methods(monitors=True)[["method", "multivariate"]].to_numpy():
        cpt.monitor(name).update(_steps(1200, 3 if several else 1))
