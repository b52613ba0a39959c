"""`cptkit monitor` survives bad lines, restarts and signals."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from tests.support import noise

VALUES = (noise(400) + np.repeat([0, 8, 0], [100, 200, 100])).round(3)
DATES = pd.date_range("2024-01-01", periods=400, freq="h")


def lines(start=0, stop=None):
    return "".join(f"{value}\n" for value in VALUES[start:stop])


def long_table(start=0, stop=None):
    table = pd.concat(
        pd.DataFrame({"when": DATES, "host": host, "load": x})[start:stop]
        for host, x in (("a", VALUES), ("=b", -VALUES[::-1] * (np.arange(400) < 250)))
    )
    return table.sort_values("when", kind="stable").to_csv(index=False)


@pytest.mark.parametrize("file", ["", "log.txt"])
def test_a_bad_line_is_named_and_is_a_gap(run, file):
    Path("log.txt").write_text(text := f"{lines(0, 160)}ERR\n1e200\n{lines(160)}")
    outcome = run(f"monitor {file} -f csv", text)
    assert outcome.table["cp"].tolist() == [100, 302]
    assert "Line 161" in outcome.err


def test_times_may_repeat_step_back_or_be_missing(run):
    times = DATES.astype(str).tolist()
    times[50], times[60], times[70] = times[49], times[3], "soon"
    text = pd.DataFrame({"when": times, "load": VALUES}).to_csv(index=False)
    assert "(2024-01-05T04:00:00), size +" in run("monitor", text).out


def test_a_restart_gives_the_alarms_of_one_run(run):
    parts = [
        run("monitor --state s.json -f json", lines(*span)).out for span in ((0, 10), (10, 101), (101, 400))
    ]
    assert "".join(parts) == run("monitor -f json", lines()).out != ""
    assert cpt.load("s.json").n_seen == 400
    refused = run("monitor --state s.json --arl0 500", lines())
    assert (refused.code, "saved with arl0=10000" in refused.err) == (1, True)


def test_a_damaged_state_is_refused_and_left_alone(run):
    Path("s.json").write_text("{")
    assert "corrupt" in run("monitor --state s.json", lines()).err
    assert Path("s.json").read_text() == "{"


def test_many_series_share_a_stream_and_a_state_and_seen_rows_are_skipped(run):
    Path("long.csv").write_text(long_table())
    whole = run("monitor --by host -f csv", long_table()).table
    assert whole.loc[whole["host"] == "a", "cp"].tolist() == [100, 300]
    assert whole.loc[whole["host"] == "'=b", "size"].iloc[0] < 0
    assert run("monitor long.csv --by host -f csv").table["cp"].tolist() == whole["cp"].tolist()
    first = run("monitor --by host --state s.json -f csv", long_table(0, 200)).table
    again = run("monitor --by host --state s.json -f csv", long_table())
    assert sorted([*first["time"], *again.table["time"]]) == sorted(whole["time"])
    assert "Skipped 400 rows" in again.err
    assert list(cpt.load("s.json")) == [("a",), ("=b",)]
    assert "1 --by column" in run("monitor --state s.json", lines()).err


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_the_state_is_saved_while_the_stream_is_quiet_and_at_sigterm(tmp_path):
    state = tmp_path / "s.json"
    command = [sys.executable, "-m", "cptkit", "monitor", "--state", state, "-f", "json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        print(lines(0, 90), end="", file=process.stdin, flush=True)
        while process.poll() is None and not (state.exists() and cpt.load(state).n_seen == 90):
            time.sleep(0.2)
        print(lines(90, 120), end="", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["cp"] == 100
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, cpt.load(state).n_seen) == (143, 120)
