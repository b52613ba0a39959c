"""Exit codes, start-up, pipes, and what must never happen to a user's files or terminal."""

import functools
import gc
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cptkit as cpt
from tests.support import noise, two_steps

COMMANDS = ["detect", "report", "compare", "monitor", "benchmark", "power", "simulate", "methods"]


def start(*words, **settings):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "cptkit", *words], text=True, **pipes | settings)


def modules_loaded_by(*lines):
    script = (
        "import json, sys; from cptkit.cli import main\n"
        f"assert not any(main(line.split()) for line in {lines!r})\n"
        "print(json.dumps(list(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(json.loads(done.stdout.splitlines()[-1]))


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(run, command):
    code, out, _ = run(f"{command} --help")
    assert code == 0
    assert "Examples:" in out


def test_version(run):
    assert run("--version") == (0, f"cptkit {cpt.__version__}\n", "")


def test_help_loads_no_numerical_library():
    loaded = modules_loaded_by("--help", "--version", *(f"{command} --help" for command in COMMANDS))
    assert not loaded & {"numba", "pandas", "numpy"}


def test_detect_loads_nothing_for_plots_or_statistics(run):
    assert not modules_loaded_by("detect nile.csv") & {"plotnine", "matplotlib", "scipy.stats"}


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("detect absent.csv", 1, "absent.csv: no such file"),
        ("detect .", 1, "directory"),
        ("detect -", 1, "empty"),
        ("detect nile.csv -m plet", 1, "Did you mean 'pelt'"),
        ("detect nile.csv -m pelt --penalti 3", 1, "Did you mean 'penalty'"),
        ("detect nile.csv -m pelt --penalty -3", 1, "penalty must be at least 0"),
        ("detect nile.csv --column rain", 1, "no column 'rain'"),
        ("detect nile.csv -m wbs -c year,flow", 1, "--column"),
        ("compare nile.csv -m wbs,mosum -c year -c flow", 1, "every method failed"),
        ("detect nile.csv --plot nile.txt", 1, ".png"),
        ("detect nile.csv -o absent/out.csv", 1, "does not exist"),
        ("detect nile.csv -o a.png --format csv --plot a.png", 1, "two outputs"),
        ("detect nile.csv --format xml", 2, "xml"),
        ("detect", 2, "FILE"),
        ("detcet nile.csv", 2, "detcet"),
        ("power --n 100", 1, "--jump"),
        ("simulate --n 10 --changepoints 5 --params 1,2,3", 1, "params"),
        ("benchmark absent", 1, "absent"),
        ("monitor nile.csv --baseline 500", 1, "nothing was watched"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, line, code, cause):
    outcome = run(line)
    assert (outcome.code, outcome.out) == (code, "")
    (error,) = [line for line in outcome.err.splitlines() if not line.startswith("Read ")]
    assert error.startswith("Error: ")
    assert cause in error


@pytest.mark.parametrize("line", ["detect nile.csv -o", "compare nile.csv -o", "report nile.csv -o"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_command_overwrites_its_input(run, line, link):
    before = Path("nile.csv").read_bytes()
    if link:
        link("nile.csv", "alias.csv")
    outcome = run(f"{line} {'alias.csv' if link else './nile.csv'}")
    assert outcome.code == 1
    assert "will not overwrite" in outcome.err
    assert Path("nile.csv").read_bytes() == before


def test_a_file_on_standard_input_is_not_overwritten_either(run):
    with Path("nile.csv").open() as file, start("detect", "-", "-o", "nile.csv", stdin=file) as process:
        assert "will not overwrite" in process.communicate()[1]


def test_a_failed_write_leaves_the_old_file_whole(run, monkeypatch):
    def fill_the_disk(table, stream, **options):
        stream.write("cp,")
        raise OSError("No space left on device")

    Path("out.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    assert run("detect nile.csv -m pelt -o out.csv").code == 1
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["nile.csv", "out.csv", "steps.csv"]


def test_names_stay_text_in_csv_the_terminal_and_plots(run):
    names = ["=1+1", "<b>x</b>", "$a_{$", "[red]x[/]", "\x1b[2Jx"]
    pd.DataFrame(dict.fromkeys(names, -two_steps())).to_csv("odd.csv", index=False)
    table = run("detect odd.csv --each -m pelt -f csv").table
    assert list(table["series"].unique()) == ["'=1+1", *names[1:4], r"\x1b[2Jx"]
    assert table["size"][0] < 0
    _, out, err = run("detect odd.csv --each -m pelt")
    assert "\x1b" not in out + err
    assert "[red]x[/]" in out
    assert run("detect odd.csv -c 1 -c 2 -c 3 -m pelt --plot odd.png").code == 0


def test_a_closed_pipe_ends_quietly():
    with start("simulate", "--n", "200000") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == "Simulated 200,000 points. Changepoints: none.\n"
    assert process.returncode == 141


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_monitor_speaks_while_its_stream_is_open_and_stops_quietly_at_ctrl_c():
    # A test run in the background hands its children an ignored Ctrl-C.
    heed_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start("monitor", "--format", "json", preexec_fn=heed_ctrl_c) as process:
        process.stdin.write("".join(f"{value}\n" for value in [*noise(80), 50, 50]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["time"] == 82
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_a_program_that_calls_main_keeps_its_garbage_collector(run):
    before = gc.get_threshold()
    assert run("--version").code == 0
    assert gc.get_threshold() == before
