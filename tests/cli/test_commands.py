"""Each command gives what the library does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.cli.parsing import literal
from cptkit.registry import MONITORS, TABLE
from tests.support import noise, shared, two_steps


def is_png(name):
    return Path(name).read_bytes().startswith(b"\x89PNG")


def test_the_nile_needs_no_options(run):
    code, out, err = run("detect nile.csv")
    assert code == 0
    assert out.splitlines()[-1].split()[:3] == ["28", "1898", "1899"]
    assert err == "Read 100 rows. Values: 'flow'. Time: 'year'.\n"


def test_json_is_the_saved_fit(run):
    assert json.loads(run("detect nile.csv --format json").out)["changepoints"] == [28]
    assert run("detect steps.csv -m pelt -o fit.json").out == ""
    assert cpt.load("fit.json").tidy()["first_after"].tolist() == list(
        pd.to_datetime(["2024-04-11", "2024-07-22"])
    )


def test_no_change_is_a_success(run):
    assert list(run("detect - -m pelt -f csv", "1\n" * 30).table)[:1] == ["cp"]
    assert "no change" in run("detect - -m pelt", "1\n" * 30).out


def test_every_change_is_listed(run):
    out = run("detect - -m pelt", "".join(f"{i // 10 % 2}\n" for i in range(1000))).out
    assert [line.split()[0] for line in out.splitlines()[-99:]] == [str(cp) for cp in range(10, 1000, 10)]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("-m pelt --penalty 2.5 --min-size 7 FILE", {"penalty": 2.5, "min_size": 7}),
        ("FILE --method=pelt --penalty bic --sigma 100", {"penalty": "BIC", "sigma": 100}),
        ("--intervals 50 FILE -m wbs --n_changes 3", {"intervals": 50, "n_changes": 3}),
        ("FILE -m wbs --option intervals=seeded", {"intervals": "seeded"}),
    ],
)
def test_options_reach_the_method(run, words, options):
    Path("fit.json").write_text(run(f"detect {words.replace('FILE', 'nile.csv')} -f json").out)
    assert cpt.load("fit.json").request.options == options


def test_a_gap_in_one_column_costs_the_others_nothing(run):
    frame = pd.DataFrame({name: two_steps(seed) for seed, name in enumerate("abc")})
    frame.mask(frame.index.to_numpy()[:, None] % 3 == [0, 1, 2]).to_csv("wide.csv", index=False)
    assert run("detect wide.csv -m pelt -f csv").table["cp"].tolist() == [101, 203]
    assert "uses every value" in run("detect wide.csv -m kernel").err


def test_min_size_may_be_a_duration(run):
    settings = run("detect steps.csv -m pelt --min-size 2W --show settings -f csv").table
    assert settings["min_size"].item() == 14
    assert run("compare steps.csv --methods pelt:min_size=4M -f csv").table["cp"].dropna().min() > 120
    assert "has no dates" in run("detect - -m pelt --min-size 2W", "1\n" * 30).err


def test_no_option_of_a_method_is_hidden_by_one_of_the_command(run):
    import typer

    from cptkit.cli.app import app
    from cptkit.cli.options import MethodOptions

    command = typer.main.get_command(app).commands["detect"]
    own = {flag for each in command.params for flag in each.opts}
    passed_on = {*MethodOptions.__annotations__, "covariates"}
    for method in (method for method in TABLE.values() if method.available):
        assert not {f"--{name.replace('_', '-')}" for name in method.options - passed_on} & own, method.name


@pytest.mark.parametrize(
    ("text", "value"),
    [("3", 3), ("1e3", 1000.0), ("true", True), ("none", "none"), ("10,20", [10, 20]), ("[5]", [5]),
     ("(0,1),(3,2)", [[0, 1], [3, 2]]), ("mean,var", ["mean", "var"])],
)  # fmt: skip
def test_values_of_options(text, value):
    assert literal(text) == value


def test_the_other_tables_of_a_fit(run):
    assert run("detect nile.csv -m pelt -f csv --show segments").table["end"].tolist() == [28, 100]
    assert len(run("detect nile.csv -m pelt -f csv --show observations").table) == 100
    (row,) = json.loads(run("detect nile.csv -m pelt -f json --show intervals").out)
    assert row["ci_lower"] <= 28 <= row["ci_upper"]


def test_a_column_can_be_a_regressor(run):
    x = noise(200, 1)
    pd.DataFrame({"x": x, "y": x * np.repeat([2, -2], 100) + 0.1 * noise(200)}).to_csv("r.csv", index=False)
    table = run("detect r.csv -m strucchange --change-in regression --covariates x -f csv").table
    assert table["cp"].tolist() == [100]


def test_a_long_table_is_a_batch_that_one_bad_series_does_not_stop(run):
    shops = {"north": two_steps(), "flat": np.ones(300), "shut": np.full(300, np.nan)}
    wide = pd.DataFrame(shops, pd.date_range("2024-01-01", periods=300, name="date"))
    wide.melt(var_name="shop", ignore_index=False).sort_index().to_csv("shops.csv")
    outcome = run("detect shops.csv --by shop -m pelt -f csv")
    expected = [["north", 101, "2024-04-11"], ["north", 203, "2024-07-22"]]
    assert outcome.table[["series", "cp", "first_after"]].to_numpy().tolist() == expected
    assert "'shut' failed" in outcome.err
    wide.to_csv("wide.csv")
    assert run("detect wide.csv --each -m pelt -f csv").table.equals(outcome.table)


def test_compare(run):
    rows = json.loads(run("compare steps.csv --methods pelt,pelt:penalty=1e6 -f json --plot c.png").out)
    found = [(row["method"], row["cp"]) for row in rows]
    assert found == [("pelt", 101), ("pelt", 203), ("pelt:penalty=1e6", None)]
    assert rows[0]["first_after"] == "2024-04-11T00:00:00"
    assert is_png("c.png")


def test_report(run):
    assert run("report nile.csv -m pelt --methods binseg --replicates 5").code == 0
    page = Path("nile.html").read_text()
    assert "after 1898" in page
    assert "cptkit report nile.csv -m pelt" in page


def test_benchmark_on_simulated_series(run):
    table = run("benchmark --datasets step,teeth --n 200 -m pelt -m amoc -f csv").table
    expected = cpt.benchmark(cpt.datasets(200, names=["step", "teeth"]), ["pelt", "amoc"]).table
    np.testing.assert_allclose(table[["covering", "f1"]], expected[["covering", "f1"]])


def test_benchmark_on_a_folder_draws_both_pictures(run):
    folder = shared("tcpd")
    pictures = "--heatmap h.png --critical-difference cd.png"
    table = run(f"benchmark '{folder}' --methods pelt,amoc --convention tcpd {pictures} -f csv").table
    expected = cpt.benchmark(cpt.load_tcpd(path=folder), ["pelt", "amoc"], convention="tcpd").table
    np.testing.assert_allclose(table["f1"], expected["f1"])
    assert is_png("h.png")
    assert is_png("cd.png")


def test_power_and_its_inverse(run):
    table = run("power --n 50,100 --jump 1 --jump 2 --n-sim 40 --seed 3 -f csv").table
    assert table["power"].tolist() == cpt.power([50, 100], [1, 2], n_sim=40, seed=3).tidy()["power"].tolist()
    value = run("power --n 100 --power 0.8 --n-sim 40 -f csv").table["value"]
    assert value.tolist() == pytest.approx([cpt.min_detectable(100, n_sim=40).value])


def test_simulate_feeds_detect(run):
    made = run("simulate --n 90 --changepoints 30,60 --params 0,9,4 --seed 1")
    np.testing.assert_allclose(
        made.table["value"], cpt.simulate(90, [30, 60], params=[0, 9, 4], seed=1).values
    )
    assert run("detect - -m pelt -f csv", made.out).table["cp"].tolist() == [30, 60]
    assert json.loads(run("simulate --signal teeth -f json").out)["changepoints"][:2] == [10, 20]


def test_monitor_gives_the_librarys_alarms_with_their_dates(run):
    expected = cpt.monitor(baseline=50).update(two_steps())
    for outcome in (
        run("monitor --baseline 50 -f csv", Path("steps.csv").read_text()),
        run("monitor steps.csv --baseline 50 -f csv"),
    ):
        assert outcome.table[["time", "cp"]].equals(expected[["time", "cp"]])
        assert (
            outcome.table["label"][0]
            == str(pd.Timestamp("2024-01-01") + pd.Timedelta(days=49 + expected["time"][0]))[:10]
        )


def test_methods(run):
    assert run("methods -f csv").table["method"].tolist() == list(TABLE)
    assert run("methods --monitors -f csv").table["method"].tolist() == list(MONITORS)
    assert "another name for pelt" in run("methods").out


@pytest.mark.parametrize(("name", "monitors"), [("wbs", False), ("cpm", False), ("cpm", True)])
def test_methods_gives_the_librarys_text_for_each_option(run, name, monitors):
    shown = run(f"methods {name}" + " --monitors" * monitors).out
    for option, default, meaning in cpt.methods(name, monitors=monitors).to_numpy():
        assert f"--{option.replace('_', '-')}  (default: {default})\n      {meaning}\n" in shown


def test_a_list_may_have_spaces_between_its_items(run):
    assert run("compare --methods pelt binseg nile.csv -f csv").table["method"].tolist() == ["pelt", "binseg"]
    assert run("power --n 50 --jump 0.5 2 --n-sim 5 -f csv").table["jump"].tolist() == [0.5, 2]
    simulated = run("simulate --n 6 --changepoints 2 4 --params 0 -3 1 --sd 1e-9").table
    assert simulated["value"].round().tolist() == [0, 0, -3, -3, 1, 1]


@pytest.mark.parametrize("command", ["effect", "compare"])
def test_by_points_to_the_command_that_takes_it(run, command):
    outcome = run(f"{command} nile.csv --by year")
    assert outcome.code == 1
    assert "cptkit detect --by" in outcome.err


def test_the_names_that_the_library_and_pandas_use_are_taken(run):
    assert run("detect nile.csv --columns flow --index year --sep , -f csv").table["cp"].tolist() == [28]
    assert run("report nile.csv --n-boot 0 --methods pelt").code == 0
    assert "Left out, as asked" in Path("nile.html").read_text(encoding="utf-8")


def test_a_printout_is_not_saved_under_the_name_of_a_data_file(run):
    assert "Name a .csv" in run("detect nile.csv -o changes.tsv").err
    assert not Path("changes.tsv").exists()


def test_the_columns_that_moved_reach_csv_and_json(run):
    x = noise((200, 4), seed=1)
    x[80:, :2] += 4
    table = pd.DataFrame(x, columns=["flow rate", "oil", "c", "d"])
    table.to_csv("wide.csv", index=False)
    pd.concat([table.assign(site="a"), table.assign(site="b")]).to_csv("sites.csv", index=False)
    assert run("detect wide.csv -m esac --format csv").table["columns"].tolist() == ["flow rate, oil"]
    assert json.loads(run("detect wide.csv -m esac --format json").out)["moved_columns"] == [
        ["flow rate", "oil"]
    ]
    rows = json.loads(run("detect sites.csv -m esac --by site --format json").out)
    assert [row["columns"] for row in rows] == [["flow rate", "oil"]] * 2


def test_segmented_takes_a_column_of_doses_as_its_index(run):
    rows = "".join(f"{dose},{min(dose, 4.5)}\n" for dose in [7, 1, 5, 3, 8, 2, 6, 4] * 3)
    found = run("detect - --method segmented --index dose --format csv", stdin=f"dose,y\n{rows}")
    assert found.table["knot"].tolist() == pytest.approx([4.5])
