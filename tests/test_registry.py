import ast
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import cptkit as cpt
from cptkit.core import glossary
from cptkit.models.kinds import KINDS
from cptkit.registry import MONITORS, TABLE, Method
from tests.support import noise, two_steps


def big_jumps(x, least=3.0):
    x -= x.mean()
    return np.flatnonzero(np.abs(np.diff(x)) > least) + 1


BUILT_IN = [
    pytest.param(row, id=row.name + " monitor" * row.monitor) for row in (*TABLE.values(), *MONITORS.values())
]


def test_the_table_lists_each_detector_once_and_says_which_are_aliases():
    table = cpt.methods()
    assert table["method"].is_unique
    assert "cusum" not in table["method"].tolist()
    assert table.set_index("method")["alias_of"].dropna().to_dict() == {"fpop": "pelt"}
    assert list(table.columns[:9]) == [
        "method", "change_in", "multivariate", "ci", "fitted", "online", "available",
        "complexity", "reference",
    ]  # fmt: skip


def test_the_monitors_are_listed_in_the_same_columns_and_each_one_starts():
    table = cpt.methods(monitors=True)
    assert list(table.columns) == list(cpt.methods().columns)
    assert {"focus", "cusum", "ocd"} < set(table["method"])
    assert [cpt.monitor(name).method for name in table["method"]] == table["method"].tolist()


@pytest.mark.parametrize("row", BUILT_IN)
def test_a_docstring_gives_the_paper_and_every_option_has_a_default_and_a_meaning(row):
    table = cpt.methods(row.name, monitors=row.monitor).set_index("option")
    assert list(table.columns) == ["default", "meaning"]
    assert table.index[(table == "").any(axis=1)].tolist() == []
    assert set(glossary.documented(row.source)) <= set(table.index)
    assert not row.available or row.options <= set(table.index)
    assert set(row.change_in) <= set(KINDS)
    text = glossary.sections(row.source)
    assert text[""]
    for year in re.findall(r"\(\d{4}\)", row.reference):
        assert year in text["References"]


@pytest.mark.parametrize("row", [each for each in BUILT_IN if each.values[0].available])
def test_passing_a_default_as_it_is_listed_changes_nothing(row):
    x = two_steps()[:, None] + noise((300, 3)) if row.wide else two_steps()

    def outcome(**options):
        if row.monitor:
            return cpt.monitor(row.name, **options).settings
        fit = cpt.detect(x, row.name, **options)
        return fit.changepoints, fit.settings

    expected = outcome()
    for option, (default, _) in row.describe().items():
        try:
            value = ast.literal_eval(default.replace(",000", "000"))
        except ValueError, SyntaxError:  # a rule in words
            continue
        np.testing.assert_equal(outcome(**{option: value}), expected, err_msg=option)


def test_a_name_that_a_detector_and_a_monitor_share_means_the_detector_unless_told():
    assert "lookahead" in cpt.methods("focus")["option"].tolist()
    assert cpt.methods("focus", monitors=True)["option"].tolist() == ["arl0", "threshold", "mean", "sigma"]
    assert cpt.methods("CUSUM").equals(cpt.methods("cusum", monitors=True))
    with pytest.raises(ValueError, match="Did you mean 'pelt'"):
        cpt.methods("plet")
    with pytest.raises(ValueError, match="unknown monitor"):
        cpt.methods("pelt", monitors=True)


def test_a_registered_method_is_described_by_its_own_docstring_alone():
    def mine(x, least=3.0, sigma=None):
        """Large moves.

        Parameters
        ----------
        least : float
            The smallest move
            that counts.
        """

    cpt.register("mine", mine)
    rows = cpt.methods("mine").to_numpy().tolist()
    assert rows == [["least", "3.0", "The smallest move that counts."], ["sigma", "", ""]]


def test_listing_the_methods_loads_no_detector_and_no_numba():
    script = (
        "import sys, cptkit as cpt; cpt.methods(); cpt.methods(monitors=True);"
        "assert not {'numba', 'cptkit.detectors.penalised'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_registered_method_takes_options_sees_no_gaps_and_cannot_harm_the_fit():
    cpt.register("jumps", big_jumps)
    fit = cpt.detect([1, np.nan, 1, 3, 3, 9], "jumps", least=1)
    assert fit.changepoints.tolist() == [3, 5]
    assert fit.values[0] == 1
    assert "jumps" in cpt.methods()["method"].tolist()
    with pytest.raises(TypeError, match="Valid options: least"):
        cpt.detect(two_steps(), "jumps", penalty=3)


@pytest.mark.parametrize(
    ("answer", "message"), [([300], "end marker"), ([1.5], "whole-number"), (None, "None")]
)
def test_a_detector_that_breaks_the_convention_is_told_so(answer, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cpt.detect(two_steps(), lambda x: answer)


def test_a_fit_from_a_lambda_pickles_and_still_refits():
    fit = pickle.loads(pickle.dumps(cpt.detect(two_steps(), lambda x: [len(x) // 2])))
    assert fit.detector.find(fit.series.sample).changepoints.tolist() == [150]


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(ValueError, match="built-in"):
        cpt.register("PELT", big_jumps)


def test_a_missing_extra_gives_the_install_command():
    TABLE["exotic"] = Method(
        "exotic", "", "x:y", ("mean",), "", "", extra=("beast", "a_module_that_is_absent")
    )
    assert not cpt.methods().set_index("method").loc["exotic", "available"]
    with pytest.raises(ImportError, match=r"pip install .*\[beast\]"):
        cpt.detect(two_steps(), "exotic")


def test_every_public_name_resolves():
    assert all(getattr(cpt, name) is not None for name in cpt.__all__)


def test_detecting_loads_neither_plotnine_nor_scipy_stats():
    script = (
        "import sys, cptkit as cpt; cpt.detect(cpt.load_example('nile')).tidy();"
        "assert not {'plotnine', 'matplotlib', 'scipy.stats'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
