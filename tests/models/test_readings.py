"""Held, interpolated and jittering values are told from signals that have no noise, and from coarse noise."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import cptkit as cpt
from cptkit.core.series import as_series
from cptkit.models.readings import settled
from tests.support import noise, shared


def joined(readings, spacing):
    return np.interp(
        np.arange(int((len(readings) - 1) * spacing) + 1), np.arange(len(readings)) * spacing, readings
    )


def thinned(rng, x, share):
    lost = np.pad(rng.random(len(x) - 2) < share, 1)
    return pd.Series(np.where(lost, np.nan, x))


def joined_in_time(rng):
    hours = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1, 20, 400).cumsum(), "h")
    return thinned(rng, rng.normal(size=400), 0.7).set_axis(hours).interpolate("time")


def smooth(rng, n, rho):
    return lfilter([1], [1, -rho], rng.normal(size=n))


def cycles_on_a_floor(rng):
    cycle = np.r_[np.zeros(6), np.sin(np.linspace(0.2, 3, 14))]
    return np.concatenate([cycle * rng.normal(1, 0.1, 20) + 0.01 * rng.normal() for _ in range(60)])


SETTLED = {
    "held": {
        "twice": lambda r: np.repeat(r.normal(size=150), 2),
        "for a day": lambda r: np.repeat(r.normal(size=40), 24)[7:],
        "irregularly": lambda r: np.repeat(r.normal(size=60), r.integers(1, 30, 60)),
        "for half the series": lambda r: np.r_[np.repeat(r.normal(size=40), 5), r.normal(size=200)],
        "filled forward": lambda r: thinned(r, r.normal(size=600), 0.3).ffill(),
        "rounded and filled": lambda r: thinned(r, r.normal(size=600).round(1), 0.8).ffill(),
        "counts": lambda r: np.repeat(r.poisson(5, 100), 5),
        "on a huge offset": lambda r: 1e9 + np.repeat(r.normal(size=100), 5),
        "with jitter": lambda r: np.diff(np.repeat(r.normal(size=100), 5).cumsum()),
        "among gaps": lambda r: thinned(r, np.repeat(r.normal(size=100), 5), 0.1),
        "long": lambda r: np.repeat(r.normal(size=3000), 7),
    },
    "interpolated": {
        "regularly": lambda r: joined(r.normal(size=76), 4),
        "at every other row": lambda r: joined(r.normal(size=100), 2),
        "between the rows": lambda r: joined(r.normal(size=100), 3.3),
        "across gaps": lambda r: thinned(r, r.normal(size=600), 0.6).interpolate(),
        "in uneven times": joined_in_time,
        "and rounded": lambda r: joined(r.normal(size=100), 10).round(3),
        "in single precision": lambda r: joined(20 + r.normal(size=100), 4).astype(np.float32),
    },
    "jitter": {
        "of differences": lambda r: np.diff(np.arange(2001) * r.uniform(0.05, 0.5)),
        "of a long total": lambda r: np.diff(np.arange(50_000) * r.uniform(0.05, 0.5)),
        "of sums": lambda r: np.array(
            [r.permutation(np.arange(1000) * 0.1).cumsum()[-1] for _ in range(100)]
        ),
        "of tens of ulps": lambda r: 0.3 + r.integers(-50, 50, 300) * np.spacing(0.3),
    },
}

AS_THEY_ARE = {
    "a set rate": lambda r: np.repeat(r.choice([-0.25, 0.25, 0.5], 60).cumsum(), r.integers(3, 80, 60)),
    "a rate set at meetings": lambda r: np.repeat(r.choice([-0.5, -0.25, 0, 0, 0.25, 0.5], 80).cumsum(), 30),
    "a few levels": lambda r: np.repeat(r.normal(size=12), 25),
    "uneven teeth": lambda r: np.repeat(r.uniform(1, 3, 40) * (-1) ** np.arange(40), 10),
    "a schedule": lambda r: np.repeat(np.tile(r.normal(size=12), 5), 10),
    "on and off": lambda r: np.repeat(r.integers(0, 2, 80), 10),
    "a broken line": lambda r: np.repeat(r.normal(size=30), r.integers(10, 60, 30)).cumsum(),
    "lines that jump": lambda r: (
        3 * r.normal(size=(40, 1)) + r.normal(size=(40, 1)) * np.arange(20)
    ).ravel(),
    "a curve": lambda r: np.sin(np.arange(2000) / r.uniform(2, 300)),
    "coarse noise": lambda r: (r.uniform(0.2, 3) * r.normal(size=500)).round(),
    "coarse steps": lambda r: (0.4 * r.normal(size=1000) + np.repeat(20 * r.normal(size=50), 20)).round(),
    "a coarse drift": lambda r: (r.uniform(0.2, 3) * smooth(r, 1000, 0.98)).round(),
    "coarse in many units": lambda r: smooth(r, 1400, 0.8).round() * np.repeat(r.uniform(1, 2, 20), 70),
    "counts": lambda r: r.poisson(r.uniform(0.1, 10), 500),
    "a running count": lambda r: r.poisson(r.uniform(0.1, 3), 1000).cumsum(),
    "rare events": lambda r: r.random(2000) < 0.1,
    "bursts from zero": lambda r: np.repeat(r.random(200) < 0.3, 10) * r.gamma(2, 10, 2000),
    "a sensor that saturates": lambda r: smooth(r, 2000, 0.9).clip(-1, 1),
    "cycles on a floor": cycles_on_a_floor,
    "one stuck stretch": lambda r: np.r_[r.normal(size=200), np.full(150, 1.5), r.normal(size=200)],
    "noise on a huge offset": lambda r: 1e10 + r.normal(size=100_000),
    "counts on a huge offset": lambda r: 1e12 + r.poisson(2, 10_000),
}


def kind_of(x):
    readings = settled(as_series(x).sample).readings
    return readings and readings.kinds[0]


def held_step(seed=0, hold=5, jump=4):
    return np.repeat(noise(80, seed) + jump * (np.arange(80) >= 40), hold)


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in SETTLED for name in SETTLED[kind]])
def test_noise_that_was_held_joined_or_is_only_rounding_has_no_change(kind, name):
    fits = [cpt.detect(SETTLED[kind][name](np.random.default_rng(seed)), "pelt") for seed in range(20)]
    assert sum(fit.settings.get("readings") == kind and not len(fit.changepoints) for fit in fits) >= 19


@pytest.mark.parametrize("name", AS_THEY_ARE)
def test_other_series_are_left_as_they_are(name):
    assert not any(kind_of(AS_THEY_ARE[name](np.random.default_rng(seed))) for seed in range(20))


@pytest.mark.parametrize("name", ["blocks", "fms", "mix", "teeth", "stairs"])
def test_the_standard_signals_without_noise_keep_every_move(name):
    data = getattr(cpt.signals, name)(sd=0)
    jittering = np.diff(np.append(0, data.values + 0.1).cumsum())
    for x in (data, jittering):
        assert cpt.detect(x, "pelt").changepoints.tolist() == data.changepoints.tolist()


@pytest.mark.parametrize("change_in", ["trend", "slope"])
def test_jitter_does_not_bend_a_line(change_in):
    line = np.interp(np.arange(300), [0, 100, 299], [0.3, 1.1, 0.2])
    assert cpt.detect((line + 50.1) - 50.1, "not", change_in=change_in).changepoints == pytest.approx(
        [101], abs=1
    )
    assert not len(cpt.detect((np.arange(300) / 700 + 50.1) - 50.1, "not", change_in=change_in).changepoints)


def test_real_series_are_settled_only_where_a_value_is_held():
    data = {path.name.split(".")[0]: pd.read_csv(path) for path in shared("real").glob("[cnt]*/*.csv*")}
    data = {name: table.select_dtypes("number") for name, table in data.items()}
    data |= cpt.load_tcpd(path=shared("tcpd"))
    assert {name for name, x in data.items() if settled(as_series(x).sample).readings} == {"FaceFour", "bank"}


@pytest.mark.parametrize("lengths", [5, np.random.default_rng(0).integers(1, 10, 100)])
def test_a_stuck_stretch_among_held_readings_is_still_a_change(lengths):
    x = np.repeat(noise(100), lengths)
    x = np.r_[x[:250], np.full(100, 4.0), x[250:]]
    assert cpt.detect(x, "pelt").changepoints == pytest.approx([250, 350], abs=10)


def test_a_known_noise_level_a_family_or_a_users_function_gets_every_value():
    x = np.repeat(np.random.default_rng(0).poisson(20, 100), 5)
    for options in ({"sigma": 4}, {"family": "poisson"}):
        assert cpt.detect(x, "pelt", **options).series.sample.n == 500
        assert cpt.consensus(x, ["pelt", "binseg"], **options).series.sample.n == 500
    assert cpt.detect(x, lambda x: [len(x) - 1]).changepoints.tolist() == [499]
    assert cpt.detect(cpt.detect(x, "pelt"), "pelt", sigma=4).series.sample.n == 500


def test_a_fit_is_that_of_the_readings_and_speaks_for_every_row():
    fit, plain = cpt.detect(held_step(), "pelt"), cpt.detect(held_step(hold=1), "pelt")
    assert (fit.changepoints.tolist(), fit.settings["sigma"]) == ([200], plain.settings["sigma"])
    assert fit.tidy()["last_before"].item() == 195
    np.testing.assert_array_equal(fit.fitted, np.repeat(plain.fitted, 5))
    assert (fit.segments["n"].tolist(), fit.glance()["n_missing"].item()) == ([200, 200], 0)
    assert "held over several rows" in repr(fit)
    assert "80 of 400 rows" in repr(fit)
    lines = cpt.detect(joined(held_step(hold=1), 5), "pelt")
    np.testing.assert_allclose(lines.fitted, joined(plain.fitted, 5))


@pytest.mark.parametrize("method", ["pelt", "ecp", "strucchange", "envcpt"])
def test_min_size_still_counts_rows(method):
    x = held_step(jump=0) + 12 * (np.arange(400) // 20 == 10)
    assert cpt.detect(x, method, min_size=5).settings["min_size"] <= 5
    assert cpt.detect(x, method, min_size=21).segments["n"].min() >= 21
    if method == "pelt":
        assert cpt.detect(x, method, min_size=20).changepoints.tolist() == [200, 220]


@pytest.mark.parametrize("method", ["pelt", "inspect", "kernel", "bcp"])
def test_each_column_is_settled_at_its_own_rate(method):
    x = np.column_stack(
        (np.repeat(noise(120), 5), noise(600, 1), joined(noise(201, 2), 3)[:600], np.ones(600))
    )
    fit = cpt.detect(x, method)
    assert fit.settings["readings"] == ("held", "", "interpolated", "")
    assert fit.changepoints.tolist() == []
    x[300:, 0] += 5
    fit = cpt.detect(x, method)
    assert fit.changepoints == pytest.approx([300], abs=5)
    assert np.isfinite(fit.fitted).all()


def test_a_method_of_complete_rows_refuses_to_thin_most_values_away():
    x = np.column_stack((np.repeat(noise(40), 30), noise((1200, 3), 1)))
    with pytest.raises(ValueError, match=r"no reading.*pelt"):
        cpt.detect(x, "kernel")


def test_studies_see_the_readings():
    x, plain = held_step(), noise(400, 1)
    assert cpt.batch({"a": plain, "b": x, "c": plain}, "pelt").tidy()[["series", "cp"]].values.tolist() == [
        ["b", 200]
    ]
    assert cpt.compare(x, ["pelt", "wbs"]).tidy()["cp"].tolist() == [200, 200]
    assert cpt.consensus(x, ["pelt", "wbs"]).settings["readings"] == "held"
    assert cpt.crops(x).select().changepoints.tolist() == [200]
    assert cpt.sensitivity(x, "pelt", over={"penalty": [20, 30]}).tidy()["cp"].tolist() == [200, 200]
    assert len(cpt.influence(x, method="pelt").tidy()) == 80
    table = cpt.stability(x, "pelt", n_boot=40).tidy()
    assert (table["stability"].item() > 0.9, table["null_rate"].item() < 0.1) == (True, True)
    held = cpt.power(
        n=300, jump=0, method="pelt", noise=lambda r, n: np.repeat(r.normal(size=n // 3), 3), n_sim=50
    )
    assert held.tidy()["null_rate"].item() < 0.1


@pytest.mark.parametrize("record", [lambda x: np.repeat(x, 5), lambda x: joined(x, 5)])
def test_intervals_cover_a_change_that_came_between_two_readings(record):
    covered = []
    for seed in range(100):
        table = cpt.confint(cpt.detect(record(held_step(seed, hold=1, jump=2)), "pelt"))
        covered.append(((table["ci_lower"] <= 197) & (table["ci_upper"] >= 197)).any())
    assert np.mean(covered) >= 0.9


def test_the_report_says_so_and_checks_the_readings(tmp_path):
    page = cpt.report(cpt.detect(held_step(), "pelt"), tmp_path / "report.html", n_boot=20).read_text()
    for words in ("held over several rows", "all found the change that stands", "Firm", "Little or none"):
        assert words in page


def test_a_saved_fit_keeps_its_readings_and_a_damaged_one_is_refused(tmp_path):
    x = np.column_stack((held_step(), noise(400), np.diff(np.arange(401) * 0.1)))
    for fit in (cpt.detect(x, "inspect"), cpt.detect(x, "kernel"), cpt.detect(x[:, 0], "smuce")):
        fit.save(tmp_path / "fit.json")
        loaded = cpt.load(tmp_path / "fit.json")
        assert repr(loaded) == repr(fit)
        pd.testing.assert_frame_equal(loaded.augment(), fit.augment())
        pd.testing.assert_frame_equal(cpt.confint(loaded), cpt.confint(fit))
    document = json.loads(fit.to_json())
    document["readings"]["positions"][3] = 400
    (tmp_path / "fit.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="corrupt"):
        cpt.load(tmp_path / "fit.json")
