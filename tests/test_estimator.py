"""`ChangeDetector` among scikit-learn's tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import cptkit as cpt

X = np.random.default_rng(0).normal(size=(90, 2)) + 8 * (np.arange(90) >= 50)[:, None]


def test_it_clones_pickles_and_ends_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), cpt.ChangeDetector("pelt", options={"n_changes": 2}))
    assert clone(pipeline).fit_predict(X).max() == 2
    pipeline.set_params(changedetector__options=None).fit(X)
    again = pickle.loads(pickle.dumps(pipeline))[-1]
    check_is_fitted(again)
    assert (again.changepoints_.tolist(), again.n_features_in_) == ([50], 2)
    assert not hasattr(clone(again), "changepoints_")


def test_every_row_has_a_label_and_a_frame_keeps_its_names():
    frame = pd.DataFrame(X, pd.date_range("2024-01-01", periods=90), ["a", "b"])
    frame.iloc[60] = np.nan
    detector = cpt.ChangeDetector()
    assert detector.fit_predict(frame).tolist() == [0] * 50 + [1] * 40
    assert detector.feature_names_in_.tolist() == ["a", "b"]
    assert detector.segmentation_.tidy()["first_after"].item() == frame.index[50]
    assert detector.fit(X[:, 0]).n_features_in_ == 1


def test_a_bad_option_is_refused_by_fit():
    detector = cpt.ChangeDetector("pelt", options={"penality": 3})
    with pytest.raises(ValueError, match="Did you mean 'penalty'"):
        detector.fit(X)


def test_all_else_works_without_the_extras():
    script = (
        "import sys; sys.modules.update(sklearn=None, xarray=None)\n"
        "from cptkit import *\n"
        "print(batch({'a': [0, 0, 0, 5, 5, 5]}, 'pelt').tidy()['cp'].item())\n"
        "from cptkit import ChangeDetector"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "3"
    assert 'pip install "cptkit[sklearn]"' in done.stderr
