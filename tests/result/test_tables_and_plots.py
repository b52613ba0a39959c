import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.models.signal import fit_signal
from tests.support import noise, steps, two_steps


def test_sizes_are_signed_and_in_the_datas_units():
    x = 10 * two_steps()
    fit = cpt.detect(x, "pelt")
    means = [x[:101].mean(), x[101:203].mean(), x[203:].mean()]
    assert fit.segments[["start", "end", "n"]].to_numpy().tolist() == [
        [0, 101, 101],
        [101, 203, 102],
        [203, 300, 97],
    ]
    assert fit.segments["mean"].tolist() == pytest.approx(means)
    assert fit.tidy()["size"].tolist() == pytest.approx(np.diff(means))


def test_a_change_of_trend_has_a_jump_and_a_change_of_slope():
    t = np.arange(100.0)
    change = cpt.detect(np.where(t < 50, t, 70 - 2 * (t - 50)), "pelt", change_in="trend").tidy().iloc[0]
    assert (change["cp"], change["size"], change["slope_change"]) == pytest.approx((50, 20, -3))


def test_observations_add_up():
    table = cpt.detect(two_steps(), "pelt").augment()
    assert list(table.columns) == ["index", "value", "segment", "fitted", "residual", "is_changepoint"]
    np.testing.assert_allclose(table["fitted"] + table["residual"], two_steps())
    assert table.index[table["is_changepoint"]].tolist() == [101, 203]
    assert table["segment"].iloc[[100, 101, 203]].tolist() == [0, 1, 2]


def test_the_broken_line_is_the_least_squares_one():
    times, x = np.cumsum(np.random.default_rng(0).exponential(size=40)), noise((40, 2))
    changepoints = np.array([2, 3, 20, 39])
    basis = np.column_stack(
        [np.ones(40), times, *(np.maximum(times - times[cp - 1], 0) for cp in changepoints)]
    )
    expected = basis @ np.linalg.lstsq(basis, x)[0]
    np.testing.assert_allclose(fit_signal(x, times, changepoints, "broken line"), expected, atol=1e-9)


def test_a_long_series_is_thinned_for_drawing_but_keeps_its_extremes():
    x = steps(1_000_000, 3)
    x[[123_457, 876_543]] = 40, -40
    drawn = cpt.detect(x, "pelt").plot().data
    assert len(drawn) < 5000
    assert (drawn["value"].min(), drawn["value"].max()) == (-40, 40)


@pytest.mark.parametrize(
    "index",
    [pd.date_range("1600", periods=300, freq="YS", unit="s"),
     pd.date_range("2020", periods=300, freq="min", tz="UTC"),
     pd.period_range("2000", periods=300, freq="M"),
     pd.Index([f"${i}_{{$" for i in range(300)], name="$a_{$")],
    ids=lambda index: str(index.dtype),
)  # fmt: skip
def test_panels_render_on_any_axis_with_names_left_as_text(index, tmp_path):
    frame = pd.DataFrame({"$a_{ $": two_steps(), "<b>x</b>": noise(300)}, index=index)
    plot = cpt.detect(frame, "pelt").plot()
    plot.save(tmp_path / "plot.png", dpi=40, verbose=False)
    assert plot.data["panel"].nunique() == 2
    assert "<b>" not in cpt.detect(frame, "pelt")._repr_html_()


def interval_layer(plot):
    return next(layer for layer in plot.layers if "lower" in getattr(layer.geom.data, "columns", ()))


@pytest.mark.parametrize(("rho", "source"), [(0.0, "method"), (0.7, "likelihood")])
def test_the_plot_draws_the_intervals_of_confint(rho, source):
    fit = cpt.detect(
        cpt.simulate(400, [200], params=[0, 3], noise="ar1", rho=rho, seed=0), "smuce", alpha=0.05
    )
    table, own = cpt.confint(fit), fit.tidy()[["ci_lower", "ci_upper"]].to_numpy().tolist()
    drawn = interval_layer(fit.plot(show_ci=True)).geom.data[["lower", "upper"]].to_numpy().tolist()
    assert set(table["source"]) == {source}
    assert drawn == table[["ci_lower", "ci_upper"]].to_numpy().tolist()
    assert (drawn == own) == (source == "method")


def test_intervals_that_overlap_do_not_hide_the_data():
    layer = interval_layer(cpt.detect(noise(300), lambda x: np.arange(20, 300, 20)).plot(show_ci=True))
    covering = np.count_nonzero((layer.geom.data["lower"] < 150) & (layer.geom.data["upper"] > 150))
    assert covering > 10
    assert (1 - layer.geom.aes_params["alpha"]) ** covering > 0.65
