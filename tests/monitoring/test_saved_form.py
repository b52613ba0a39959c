"""The saved forms of a monitor are pinned: a change to one needs a new version and a migration."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.result.encoding import decode
from tests.support import noise, shared

# Release 0.1.0 wrote each line, after a baseline of 10 and the first 50 rows of the stream.
PINNED = Path(__file__).with_name("format_1.jsonl").read_text().splitlines()
STREAM = pd.DataFrame(noise((90, 2)).round(2) + np.repeat([0, 6, 0], 30)[:, None], columns=["a", "b"])
# format_2.json is the default monitor after a baseline of 60 and 50 more of these.
SEASONAL = pd.Series(
    noise(160).round(2) + np.tile([0, 9, 3, -5], 40) + np.repeat([0, 8, 0], [80, 60, 20]),
    pd.date_range("2024-01-01", periods=160, freq="6h"),
)


@pytest.fixture(params=PINNED, ids=lambda line: json.loads(line)["state"]["request"]["method"])
def pinned(request, tmp_path):
    """The file, a monitor of today in the same position, and the rest of their stream."""
    (tmp_path / "pinned.json").write_text(request.param)
    asked = json.loads(request.param)["state"]["request"]
    live = cpt.monitor(asked["method"], 10, **decode(asked["options"]))
    stream = STREAM if asked["method"] == "ocd" else STREAM["a"].to_numpy()
    live.update(stream[:50])
    return tmp_path / "pinned.json", live, stream[50:]


def test_a_file_of_format_1_resumes_as_if_it_had_never_stopped(pinned):
    path, live, rest = pinned
    resumed = cpt.load(path)
    assert (resumed.n_seen, len(resumed.tidy())) == (40, 1)
    assert resumed.update(rest)["cp"].tolist() == live.update(rest)["cp"].tolist() == [50]
    expected = live.tidy()
    expected.loc[0, "size"] = np.nan  # format 1 had none
    pd.testing.assert_frame_equal(*(each.iloc[:, :5] for each in (resumed.tidy(), expected)))


def test_a_file_of_format_1_is_saved_again_in_format_2_and_keeps_its_ways(tmp_path):
    """Release 0.1.0 relearned from as many points as its baseline had, here 40."""
    watch = cpt.load(shared("saved/1/monitor_focus.json"))
    watch.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["version"] == 2
    watch = cpt.load(tmp_path / "again.json")
    assert watch.update([99.0])["size"].item() == pytest.approx(99, abs=0.5)
    assert "40 more observations" in repr(watch)


def test_a_file_of_format_2_resumes_as_if_it_had_never_stopped():
    resumed, live = cpt.load(Path(__file__).with_name("format_2.json")), cpt.monitor(baseline=60)
    resumed.update(SEASONAL[110:])
    assert resumed.tidy()["cp"].tolist() == live.update(SEASONAL)["cp"].tolist() == [20, 80]
    assert resumed.tidy()["cp_label"].tolist() == SEASONAL.index[[80, 140]].tolist()
