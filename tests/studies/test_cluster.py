"""Every study on a real Dask cluster of worker processes, on loopback."""

import os
import signal
import threading
import time
from contextlib import contextmanager, nullcontext

import joblib
import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit import registry
from cptkit.studies.parallel import map_tasks
from tests.support import steps

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

X = steps(120, 2, jump=3)
PANEL = {f"s{seed}": steps(60, 1, jump=3, seed=seed) for seed in range(40)}

STUDIES = {
    "benchmark": lambda method, **how: cpt.benchmark(cpt.datasets(100), [method, "wbs"], **how).tidy(),
    "power": lambda method, **how: cpt.power([40, 60], [1, 2], method=method, n_sim=70, **how).tidy(),
    "min_detectable": lambda method, **how: cpt.min_detectable(40, method=method, n_sim=40, **how).curve,
    "sample_size": lambda method, **how: cpt.sample_size(3, method=method, n_sim=40, **how).curve,
    "compare": lambda method, **how: cpt.compare(X, [method, "wbs", "amoc"], **how).tidy(),
    "consensus": lambda method, **how: cpt.consensus(X, [method, "wbs", "amoc"], **how).tidy(),
    "batch": lambda method, **how: cpt.batch(PANEL, method, **how).tidy(),
    "screen": lambda method, **how: cpt.screen(PANEL, method=method, **how).tidy(),
    "crops": lambda method, **how: cpt.crops(X, pen_min=2, method=method, **how).tidy(),
    "confint": lambda method, **how: cpt.confint(cpt.detect(X, method), **how),
    "stability": lambda method, **how: cpt.stability(X, method, n_boot=40, **how).tidy(),
    "influence": lambda method, **how: cpt.influence(cpt.detect(X, method), **how).tidy(),
    "sensitivity": lambda method, **how: cpt.sensitivity(X, method, {"penalty": [2, 9, 900]}, **how).tidy(),
    "stability of a consensus": lambda method, **how: cpt.stability(
        cpt.consensus(X, [method, "binseg"], n_jobs=1), n_boot=20, **how
    ).tidy(),
}
# A penalty path exists only for the exact searches.
ANY_METHOD = [study for study in STUDIES if study != "crops"]


@pytest.fixture(scope="module")
def client():
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        # Dask would otherwise try for half a minute to reach a worker that a test has killed.
        dask.config.set({"distributed.comm.timeouts.connect": "10s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@contextmanager
def on_cluster(client):
    client.wait_for_workers(2, timeout=120)
    with joblib.parallel_config(backend="dask"):
        yield


@pytest.fixture
def register():
    """Registers pelt as a user's method, in this process alone, with a hook before each fit."""

    def register(before=lambda: None):
        def mine(x, penalty=12.0):
            before()
            return cpt.detect(x, "pelt", penalty=penalty).changepoints

        cpt.register("mine", mine)
        return "mine"

    yield register
    registry.TABLE.pop("mine", None)


@pytest.mark.parametrize(
    ("study", "method"), [(study, "pelt") for study in STUDIES] + [(study, "mine") for study in ANY_METHOD]
)
def test_one_thread_two_threads_and_the_cluster_agree(study, method, client, register):
    register()
    expected = STUDIES[study](method, n_jobs=1)
    assert len(expected)
    pd.testing.assert_frame_equal(STUDIES[study](method, n_jobs=2), expected, check_exact=True)
    with on_cluster(client), distributed.get_task_stream(client) as ran:
        found = STUDIES[study](method)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert ran.data


def test_work_goes_out_in_chunks_and_a_large_input_goes_once(client, tmp_path):
    here, log = os.getpid(), tmp_path / "sent"

    class Counted:
        def __init__(self):
            self.values = np.arange(2_000_000.0)

        def __getstate__(self):
            if os.getpid() == here:
                with log.open("a") as file:
                    file.write("x")
            return vars(self)

    def look_up(task, large):
        return large.values[task], os.getpid(), large.values.flags.writeable

    with on_cluster(client), distributed.get_task_stream(client) as ran:
        values, workers, writable = zip(*map_tasks(look_up, range(20_000), Counted()), strict=True)
    assert list(values) == list(range(20_000))
    assert here not in workers
    assert all(writable)
    assert log.read_text() == "x"
    assert len(ran.data) < 200


def test_an_error_on_a_worker_is_raised_here(client):
    with on_cluster(client), pytest.raises(ZeroDivisionError):
        map_tasks(lambda task: 1 / task, range(-5, 5))


def test_a_task_that_dask_gives_up_on_is_an_error_and_not_an_endless_wait(client):
    class Unreadable:
        def __reduce__(self):
            return divmod, (1, 0)

    with on_cluster(client), pytest.raises((ZeroDivisionError, RuntimeError)):
        map_tasks(repr, [Unreadable()])


@pytest.mark.parametrize("cluster", [False, True], ids=["threads", "cluster"])
@pytest.mark.parametrize("study", [study for study in ANY_METHOD if study != "confint"])
def test_ctrl_c_stops_a_study_within_two_seconds(study, cluster, client, register, tmp_path):
    caller, busy, released, sent = (os.getpid(), threading.get_ident()), tmp_path / "a", tmp_path / "b", []

    def stall():
        if (os.getpid(), threading.get_ident()) != caller:
            busy.touch()
            deadline = time.monotonic() + 30
            while not released.exists() and time.monotonic() < deadline:
                time.sleep(0.01)

    def interrupt():
        while not released.exists():
            if busy.exists():
                sent.append(time.monotonic())
                return signal.pthread_kill(caller[1], signal.SIGINT)
            time.sleep(0.01)

    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with on_cluster(client) if cluster else nullcontext(), pytest.raises(KeyboardInterrupt):
            STUDIES[study](register(stall), n_jobs=2)
        assert time.monotonic() - sent[0] < 2
    finally:
        released.touch()


@pytest.mark.parametrize("fatal_fit", [1, 100])
def test_a_worker_killed_midway_loses_no_result(fatal_fit, client, register, tmp_path):
    fits, killed = tmp_path / "fits", tmp_path / "killed"

    def die_once():
        with fits.open("a") as file:
            file.write("x")
        if fits.stat().st_size >= fatal_fit:
            try:
                killed.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    expected = STUDIES["power"](register(), n_jobs=1)
    with on_cluster(client):
        found = STUDIES["power"](register(die_once))
    assert killed.exists()
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
