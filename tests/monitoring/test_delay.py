import numpy as np
import pytest

import cptkit as cpt
from tests.support import noise


def alarming_at(times, n=100):
    x = np.zeros(n)
    x[np.array(times, dtype=int) - 1] = 10
    watch = cpt.monitor("cusum", mean=0, sigma=1, h=4)
    watch.update(x)
    return watch


def test_each_change_takes_the_first_alarm_after_it_and_up_to_the_next():
    delays = cpt.delay(alarming_at([5, 20, 40, 63, 70]), [60, 20, 40])
    np.testing.assert_array_equal(
        delays.tidy()[["truth", "time", "delay"]], [[20, 40, 20], [40, np.nan, np.nan], [60, 63, 3]]
    )
    assert delays.tidy()["detected"].tolist() == [True, False, True]
    assert delays.false_alarms.tolist() == [5, 20, 70]
    expected = {
        "n_changes": 3,
        "n_detected": 2,
        "mean_delay": 11.5,
        "median_delay": 11.5,
        "n_false_alarms": 3,
    }
    assert delays.glance().iloc[0].to_dict() == expected | {"arl": 100 / 3}
    assert "2 of 3 changes detected, 3 false alarms" in repr(delays)


@pytest.mark.parametrize(
    ("times", "truth", "arl"),
    [([], [], np.inf), ([], [50], np.inf), ([10, 90], [], 50), ([10, 60], [50, 70], 100)],
)
def test_empty_truth_and_no_alarms_keep_the_same_columns_and_plot(times, truth, arl, tmp_path):
    delays = cpt.delay(alarming_at(times), truth)
    assert list(delays.tidy().columns) == ["truth", "detected", "time", "delay", "cp"]
    assert delays.glance()["arl"].item() == arl
    assert len(delays.plot().data) == len(truth) + len(delays.false_alarms)
    delays.plot().save(tmp_path / "delays.png", dpi=30, verbose=False)


@pytest.mark.parametrize(
    ("baseline", "n", "watched"),
    [(None, 20, 0), (None, 300, 240), (50, 20, 0), (50, 211, 151), (50, 300, 220)],
)
def test_the_run_length_leaves_out_the_time_spent_learning(baseline, n, watched):
    watch = cpt.monitor("focus", baseline)
    watch.update((noise(300) + np.repeat([0, 50], [200, 100]))[:n])
    assert cpt.delay(watch, []).n_watched == watched


def test_misuse_is_pointed_out():
    with pytest.raises(TypeError, match="metrics"):
        cpt.delay(cpt.detect([0, 0, 9, 9], "focus"), [2])
    with pytest.raises(ValueError, match="truth has -1"):
        cpt.delay(alarming_at([5]), [-1])
    with pytest.warns(UserWarning, match="has seen 100"):
        cpt.delay(alarming_at([5]), [150])
    with pytest.warns(UserWarning, match="delay"):
        assert cpt.metrics(alarming_at([52]), [50])["f1"].item() == 1


def test_annotators_who_differ_are_no_truth():
    with pytest.raises(ValueError, match="no single truth"):
        cpt.delay(cpt.monitor(), cpt.Dataset(range(10), annotations=[[3], [5]]))
