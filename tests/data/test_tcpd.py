import functools
import hashlib
import http.server
import json
import threading

import numpy as np
import pytest

import cptkit as cpt
from cptkit.data import tcpd
from tests.support import shared


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "repository"
    times = {"format": "%Y-%m", "raw": ["1600-01", "1600-02", "1600-03", "1600-04"]}
    for name, time in {"dated": times, "plain": {}}.items():
        (root / "datasets" / name).mkdir(parents=True)
        record = {"time": time, "series": [{"label": "y", "raw": [1, None, 5, 6]}]}
        (root / "datasets" / name / f"{name}.json").write_text(json.dumps(record))
    annotations = {"dated": {"1": [2], "2": []}, "plain": {"1": [3]}, "absent": {"1": [9]}}
    (root / "annotations.json").write_text(json.dumps(annotations))
    return root


@pytest.fixture
def served(folder, tmp_path, monkeypatch):
    """The folder on a loopback server, in place of the repository."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    sums = {
        file.relative_to(folder).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.rglob("*.json")
    }
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(tcpd, "SOURCE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(tcpd, "checksums", lambda: sums)
        monkeypatch.setenv("CPTKIT_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_folder_loads_with_its_gaps_dates_and_annotators(folder):
    loaded = cpt.load_tcpd(path=folder)
    assert list(loaded) == ["dated", "plain"]
    np.testing.assert_array_equal(loaded["dated"].values, [1, np.nan, 5, 6])
    assert loaded["dated"].index[1].isoformat() == "1600-02-01T00:00:00"
    assert [each.tolist() for each in loaded["dated"].annotations] == [[2], []]


def test_faults_name_their_cause(folder):
    with pytest.raises(ValueError, match="Valid: dated, plain"):
        cpt.load_tcpd("absent", folder)
    for path in (folder, None):
        with pytest.raises(ValueError, match="does not ship ten of its series"):
            cpt.load_tcpd("apple", path)
    with pytest.raises(ValueError, match="not a folder of the Turing dataset"):
        cpt.load_tcpd(path=folder / "nowhere")
    for text in ("{", "{}", "[]"):
        (folder / "datasets/plain/plain.json").write_text(text)
        with pytest.raises(ValueError, match=r"plain\.json is not"):
            cpt.load_tcpd(path=folder)


def test_a_download_is_cached(served):
    assert list(cpt.load_tcpd()) == ["dated", "plain"]
    (served / "datasets/plain/plain.json").unlink()
    assert cpt.load_tcpd(["plain"])["plain"].changepoints.tolist() == [3]


def test_a_download_that_is_altered_or_missing_is_refused(served, tmp_path):
    (served / "datasets/plain/plain.json").write_text("{}")
    (served / "datasets/dated/dated.json").unlink()
    with pytest.raises(ValueError, match="SHA256"):
        cpt.load_tcpd("plain")
    assert not list((tmp_path / "cache").rglob("plain.json"))
    with pytest.raises(OSError, match="pass its folder as path"):
        cpt.load_tcpd("dated")


def test_the_real_series_load_and_match_their_checksums():
    root = shared("tcpd")
    loaded = cpt.load_tcpd(path=root)
    assert loaded["run_log"].values.shape == (376, 2)
    np.testing.assert_array_equal(loaded["nile"].values, cpt.load_example("nile"))
    for name, data in loaded.items():
        file = f"datasets/{name}/{name}.json"
        assert hashlib.sha256((root / file).read_bytes()).hexdigest() == tcpd.checksums()[file]
        assert len(data.annotations) == 5
