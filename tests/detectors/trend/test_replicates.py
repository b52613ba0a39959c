"""`segmented` on an x that is not time: unsorted, and with repeats."""

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt

DOSES = [0, 1, 2, 5, 10, 15, 20, 30, 40]


def doses(seed=0, replicates=3, bend=2.0):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.repeat(DOSES, replicates))
    return x, bend * np.minimum(x, 12) + rng.normal(size=len(x))


def least_squares(x, y, knot):
    design = np.column_stack((np.ones(len(x)), x, np.maximum(x - knot, 0)))
    return np.linalg.lstsq(design, y)[1].item()


@pytest.mark.parametrize("replicates", [3, [2, 5, 3, 2, 4, 2, 6, 3, 2]])
def test_the_knot_is_that_of_least_squares_on_all_the_rows(replicates):
    x, y = doses(replicates=replicates)
    fit = cpt.detect(y, "segmented", index=x)
    ((knot, error, cp),) = fit.tidy()[["knot", "knot_se", "cp"]].to_numpy()
    rss = least_squares(x, y, knot)
    assert rss <= min(least_squares(x, y, each) for each in np.linspace(1, 20, 400))
    assert fit.details["rss"] == pytest.approx(rss) == (fit.augment()["residual"] ** 2).sum()
    assert cp == np.count_nonzero(x <= 10)
    # The error of a nonlinear least-squares estimate, from its Jacobian.
    jacobian = np.column_stack(
        (np.ones(len(x)), x, np.maximum(x - knot, 0), fit.tidy()["size"][0] * (x > knot))
    )
    assert error == pytest.approx(np.sqrt(rss / (len(x) - 4) * np.linalg.inv(jacobian.T @ jacobian)[3, 3]))


def test_intervals_cover_and_a_straight_line_has_no_knot():
    tables = [cpt.detect(y, "segmented", index=x, n_changes=1).tidy() for x, y in map(doses, range(100))]
    assert pd.concat(tables).eval("knot_lower <= 12 <= knot_upper").mean() >= 0.9
    lines = (doses(seed, bend=0.0) for seed in range(100))
    assert sum(len(cpt.detect(y + x, "segmented", index=x).changepoints) > 0 for x, y in lines) <= 5


def test_the_order_of_the_rows_and_a_gap_do_not_matter():
    x, y = doses()
    order = np.argsort(x, kind="stable")
    fit = cpt.detect(pd.DataFrame({"dose": x, "y": y}), "segmented", index="dose")
    assert np.array_equal(fit.values, y[order])
    gapped = cpt.detect(np.append(y[::-1], np.nan), "segmented", index=np.append(x[::-1], 0))
    assert gapped.tidy()["knot"].item() == pytest.approx(fit.tidy()["knot"].item())
    assert gapped.changepoints == fit.changepoints + 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_fit_can_be_saved_and_studied(tmp_path):
    x, y = doses()
    cpt.detect(y, "segmented", index=x).save(tmp_path / "fit.json")
    fit = cpt.load(tmp_path / "fit.json")
    assert cpt.confint(fit, source="likelihood").eval("9 <= ci_lower <= cp <= ci_upper <= 21").item()
    assert cpt.stability(y, "segmented", index=x, n_boot=10).tidy()["stability"].item() == 1
    assert cpt.effect(fit).tidy().eval("size_lower < -1.9 < size_upper + 0.3").item()
    assert "geom_point" in [type(layer.geom).__name__ for layer in fit.plot().layers]
    assert "failed" not in cpt.report(fit, tmp_path / "fit.html").read_text()
    with pytest.raises(ValueError, match="index repeats"):
        cpt.detect(fit, "pelt")


def test_too_few_distinct_values_and_a_missing_one_are_errors():
    with pytest.raises(ValueError, match="3 distinct values"):
        cpt.detect(np.arange(12.0), "segmented", index=[1, 2, 3] * 4)
    with pytest.raises(ValueError, match="missing or infinite label at position 2"):
        cpt.detect(np.arange(12.0), "segmented", index=[1, 2, np.nan] * 4)
