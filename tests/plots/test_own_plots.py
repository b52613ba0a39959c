"""A fit on a plot of the user's own."""

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.dates import date2num
from matplotlib.figure import Figure

import cptkit as cpt

X = np.repeat([0.0, 5.0], [12, 8])
INDEXES = {
    "positions": pd.RangeIndex(20),
    "dates": pd.date_range("2024-01-01", periods=20),
    "zoned": pd.date_range("2024-01-01", periods=20, freq="h", tz="Asia/Tokyo"),
    "durations": pd.to_timedelta(range(20), "h"),
    "text": pd.Index(list("abcdefghijklmnopqrst")),
}


def drawn(plot):
    plot._build()
    return [layer.data for layer in plot.layers]


@pytest.mark.parametrize("name", INDEXES)
def test_layers_line_up_with_the_users_own_data(name):
    frame = pd.DataFrame({"when": INDEXES[name], "sales": X, "shop": "a"})
    fit = cpt.detect(X, "pelt", index=INDEXES[name])
    plot = p9.ggplot(frame, p9.aes("when", "sales", color="shop")) + p9.geom_point()
    points, lines, levels = drawn(plot + cpt.geom_changepoints(fit, colour="red") + cpt.geom_segments(fit))
    assert lines["xintercept"].tolist() == [points["x"][12]]
    assert (levels["x"].tolist(), levels["y"].tolist()) == (points["x"].tolist(), X.tolist())
    assert levels["group"].nunique() == 2


def test_layers_for_no_change_and_for_several_columns():
    fit = cpt.detect(pd.DataFrame({"a": X, "b": -X}, INDEXES["dates"]), "pelt", n_changes=0)
    plot = p9.ggplot(fit.augment(), p9.aes("index", "value")) + p9.geom_line() + p9.facet_wrap("column")
    plot += [cpt.geom_changepoints(fit), cpt.geom_segments(fit)]
    assert plot.draw().axes
    assert cpt.geom_segments(fit, "b").data["fitted"].unique().tolist() == [-2]
    with pytest.raises(TypeError, match="must be a Segmentation"):
        cpt.geom_segments([12])


@pytest.mark.parametrize("name", INDEXES)
def test_a_fit_draws_on_an_axis_and_keeps_its_titles(name, tmp_path):
    index, ax = INDEXES[name], Figure().subplots()
    ax.set_ylabel("mine")
    fit = cpt.detect(pd.Series(X, index, name="$\\bad{$"), "pelt")
    assert fit.plot(ax=ax, show_ci=True, events={"$\\bad{$": index[3]}) is ax
    ax.figure.savefig(tmp_path / "fit.png")
    data, signal, change, event = ax.lines
    assert data.get_ydata().tolist() == signal.get_ydata().tolist() == X.tolist()
    assert [each.get_xydata()[0, 0] for each in (change, event)] == data.get_xydata()[[12, 3], 0].tolist()
    assert index.dtype.kind != "M" or change.get_xydata()[0, 0] == date2num(index[12])
    assert (len(ax.patches), ax.get_ylabel()) == (1, "mine")
    with pytest.raises(ValueError, match="only the plot of the series"):
        fit.plot("statistic", ax=ax)
