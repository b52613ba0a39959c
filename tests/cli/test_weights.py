"""Weights and exposure as columns of a file."""

import pandas as pd
import pytest

from benchmarks.exposure import PLACE, conversions


@pytest.fixture
def shops(run):
    frames = {name: conversions("traffic that steps 50-fold", 2, name == "b") for name in "ab"}
    frames["b"].rename_axis("day").to_csv("b.csv")
    frames["a"].eval("rate = orders / visits").rename_axis("day").to_csv("a.csv")
    pd.concat(frames, names=["shop", "day"]).to_csv("shops.csv")


@pytest.mark.usefixtures("shops")
def test_columns_of_exposure_and_weights(run):
    for command in ("detect", "effect", "compare", "detect --each"):
        found = run(f"{command} b.csv --exposure Visits --format csv").table["cp"]
        assert found.tolist() == pytest.approx([PLACE] * max(len(found), 1), abs=30)
    assert run("detect a.csv --column rate --weights visits --format csv").table.empty
    assert run("detect shops.csv --by shop --exposure visits --format csv").table["series"].tolist() == ["b"]
    assert run("change-test b.csv --exposure visits --format csv").table["pvalue"].item() < 0.01
    assert run("report b.csv --exposure visits -o b.html").code == 0
    assert "no column 'clicks'" in run("detect b.csv --exposure clicks").err
    assert "cannot be given here" in run("screen b.csv --exposure visits").err
