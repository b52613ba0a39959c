import io
import operator
import os
import signal
import sys
import threading
import time
from functools import partial

import joblib
import numpy as np
import pytest

from cptkit.core import progress
from cptkit.studies.parallel import map_tasks, seed_blocks
from cptkit.studies.threads import ThreadMap


@pytest.mark.parametrize("n_jobs", [1, 2, -1, 7])
def test_results_come_in_order(n_jobs):
    assert map_tasks(divmod, iter(range(500)), 7, n_jobs=n_jobs) == [divmod(i, 7) for i in range(500)]
    assert map_tasks(divmod, [], 7, n_jobs=n_jobs) == []


def test_two_threads_work_at_once():
    assert sorted(map_tasks(lambda _, both: both.wait(10), "ab", threading.Barrier(2), n_jobs=2)) == [0, 1]


def test_the_earliest_error_is_raised_and_ends_the_map():
    started = []

    def fail(task):
        started.append(task)
        time.sleep(0.05 if task == 0 else 0)
        raise KeyError(task)

    with pytest.raises(KeyError, match="0"):
        map_tasks(fail, range(100), n_jobs=2)
    assert len(started) <= 2


def test_a_map_inside_a_task_starts_no_threads():
    def inner(_):
        return set(map_tasks(lambda _: threading.get_ident(), range(9), n_jobs=2)) == {threading.get_ident()}

    assert all(map_tasks(inner, range(4), n_jobs=2))


def test_other_joblib_backends_work():
    with joblib.parallel_config(backend="loky"):
        assert map_tasks(pow, range(300), 2, n_jobs=2) == [i**2 for i in range(300)]


def test_ctrl_c_leaves_tasks_under_way_behind_and_starts_no_more():
    started, release, main = [], threading.Event(), threading.get_ident()

    def wait(task):
        started.append(task)
        if task == 1:
            signal.pthread_kill(main, signal.SIGINT)
        release.wait(20)
        finished.append(task)

    finished = []
    with pytest.raises(KeyboardInterrupt):
        map_tasks(wait, range(100), n_jobs=2)
    assert not finished
    release.set()
    time.sleep(0.1)
    assert sorted(started) == [0, 1]


@pytest.mark.parametrize(
    ("wanted", "terminal", "quiet_seconds", "shown"),
    [
        (None, True, 0, True),
        (None, True, 60, False),
        (None, False, 0, False),
        (False, True, 0, False),
        (True, False, 60, True),
    ],
)
def test_the_bar_is_for_a_person_who_has_waited(wanted, terminal, quiet_seconds, shown, monkeypatch, capsys):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    map_tasks(abs, range(5), n_jobs=2, progress=wanted, description="[counting]")
    assert ("[counting]" in stream.getvalue()) == ("100%" in stream.getvalue()) == shown
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "bad", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"n_jobs": "2"}, {"n_jobs": 10**6}, {"progress": "yes"}]
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        map_tasks(abs, [], **bad)


def test_blocks_are_the_children_of_the_seed_and_leave_it_alone():
    parent = np.random.SeedSequence(5)
    states = [
        [seed.generate_state(1) for seed, _ in seed_blocks(each, 25, 10)] for each in (parent, parent, 5)
    ]
    assert states == [[child.generate_state(1) for child in parent.spawn(3)]] * 3


def test_joblibs_n_jobs_is_respected_unless_the_call_gives_its_own():
    def used(**arguments):
        return set(map_tasks(lambda _: threading.get_ident(), range(4), **arguments))

    with joblib.parallel_config(n_jobs=1):
        assert used() == {threading.get_ident()}
        assert threading.get_ident() not in used(n_jobs=2)


def test_a_backend_that_cannot_stream_its_results_works():
    with joblib.parallel_config(backend="multiprocessing"):
        assert map_tasks(pow, [1, 2, 3], 2, n_jobs=2) == [1, 4, 9]


@pytest.fixture
def _eager_to_move(monkeypatch):
    monkeypatch.setattr(ThreadMap, "processes_worth_starting", lambda threads: 2)


NAP_THEN_PID = [*[partial(time.sleep, 0.3)] * 2, *[os.getpid] * 4]


@pytest.mark.usefixtures("_eager_to_move")
def test_work_that_moves_to_processes_keeps_its_order():
    results = map_tasks(operator.call, [*NAP_THEN_PID, partial(abs, -7)], n_jobs=2)
    assert results[:2] == [None, None]
    assert os.getpid() not in results
    assert results[-1] == 7


@pytest.mark.usefixtures("_eager_to_move")
def test_a_users_own_code_or_choice_of_threads_stays_in_the_process():
    assert map_tasks(lambda task: task(), NAP_THEN_PID, n_jobs=2)[-1] == os.getpid()
    with joblib.parallel_config(backend="threading"):
        assert map_tasks(operator.call, NAP_THEN_PID, n_jobs=2)[-1] == os.getpid()


@pytest.mark.parametrize(
    ("busy", "tasks", "processes"),
    [(0.05, 1000, 2), (0.1, 1000, 0), (0.05, 40, 0)],
    ids=["waiting, with much left", "busy", "waiting, with little left"],
)
def test_processes_are_started_only_if_they_would_finish_sooner(busy, tasks, processes):
    threads = ThreadMap(abs, list(range(tasks)), 2)
    threads._times, threads._started = [(20.0, 20.0)] + [(0.1, busy)] * 9, 0.0
    assert threads.processes_worth_starting() == processes
