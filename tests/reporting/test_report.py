"""The report says what the fit found, in a page that stands alone."""

import html
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import cptkit as cpt
from cptkit.registry import TABLE
from cptkit.reporting import agreement, changes, many
from cptkit.reporting.wording import Wording, number
from cptkit.result import intervals
from tests.support import noise, shared, steps, two_steps

ODD_NAME = "<b>x</b> =1+1 $a_{$"
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def sections(path):
    """The text of each section, by its id."""
    found = re.findall(r'<section id="(.*?)">(.*?)</section>', path.read_text(encoding="utf-8"), re.DOTALL)
    return {name: " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split()) for name, body in found}


def finding(path):
    return html.unescape(re.search(r'<p class="finding">(.*?)</p>', path.read_text(encoding="utf-8"))[1])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    series = pd.Series(two_steps() + 20, pd.date_range("2024-01-01", periods=300), name=ODD_NAME)
    path = tmp_path_factory.mktemp("report") / "report.html"
    fit, events = cpt.detect(series, "pelt", min_size=3), {ODD_NAME: "2024-04-11", "sale": "2024-02-01"}
    return cpt.report(fit, path, events=events, n_boot=20, notes=["<script>a</script>"])


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Writes a report without drawing, which is most of the time that one takes."""
    for module in (changes, many):
        monkeypatch.setattr(module, "picture", lambda *arguments, **options: None)
    return lambda fit, **options: sections(cpt.report(fit, tmp_path / "report.html", **options))


def test_every_section_has_its_finding(page):
    text = sections(page)
    step = r"2024-04-11 The average rose from 19\.9\d to 24\.9\d\. \+25\.\d% \+2[34]\.\d% to \+2[67]\.\d% "
    assert re.search(step + r"19\.9\d on average, not 24\.9\d 5\d\d\.?\d? gained in all", text["changes"])
    assert text["changes"].count("Firm") == 2
    assert "The change at 2024-04-11" in text["events"]
    assert "2024-02-01 No change" in text["events"]
    assert finding(page).startswith("2 changes. The clearest came after")
    assert "2024-04-11 to 2024-07-21 102" in text["segments"]
    assert (
        "Each of 3 other methods found 2 of the 2 changes that stand" in text["agreement-with-other-methods"]
    )
    assert text["stability"].count("100%") == 2
    assert "Little or none" in text["residual-checks"]
    assert "min_size 3" in text["settings"]
    assert "Killick" in text["references"]
    assert "failed" not in "".join(text.values())


def test_an_excursion_is_told_from_its_start_and_expects_nothing_of_its_end(written, tmp_path):
    x = 20 + noise(400) + 6 * (abs(np.arange(400) - 119.5) < 20)
    text = written(cpt.detect(x, "pelt"), methods=["amoc"])["changes"]
    assert "This ends the excursion from position 100" in text
    assert text.count("on average") == 1
    assert re.search(r"after position 99\..* lasted until position 140", finding(tmp_path / "report.html"))


def test_a_fits_intervals_are_worked_out_once_and_cannot_be_altered(written, monkeypatch):
    fit, located = cpt.detect(two_steps(), "pelt"), Mock(wraps=intervals.location_intervals)
    monkeypatch.setattr(intervals, "location_intervals", located)
    written(fit, events={"release": 101}, methods=["amoc"])
    table = cpt.confint(fit)
    table["ci_lower"] = -1
    assert cpt.confint(fit)["ci_lower"].min() > 0
    assert located.call_count == 1


def test_the_call_reproduces_the_fit(page):
    call = re.search(r"cpt\.detect\(.*?\)", sections(page)["reproduce-this"])[0]
    again = eval(call, {"cpt": cpt, "data": two_steps()})
    assert (again.method, again.request.options) == ("pelt", {"min_size": 3})


def test_in_a_browser_it_loads_nothing_fits_the_screen_and_keeps_names_as_text(page):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        tab, requests, problems, pictures = browser.new_page(offline=True), [], [], set()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: problems.append(message.text))
        for width in (1280, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            tab.goto(page.as_uri())
            assert tab.inner_text("h1") == f"Changes in {ODD_NAME}"
            assert tab.locator("b, script").count() == 0
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
            pictures.add(tab.evaluate("document.images[0].currentSrc"))
        browser.close()
    assert len(pictures) == 2
    assert {url for url in requests if not url.startswith("data:")} == {page.as_uri()}
    assert problems == []


def test_a_long_series_with_many_changes_makes_a_small_page(tmp_path):
    path = cpt.report(
        cpt.detect(steps(120_000, 300, jump=4), "pelt"), tmp_path / "long.html", methods=["binseg"]
    )
    text = sections(path)
    assert "the 50 clearest of 300 changes" in text["changes"]
    assert "stability" not in text
    assert path.stat().st_size < 1_500_000


@pytest.mark.parametrize(
    ("method", "options", "n", "others"),
    [
        ("binseg", {}, 300, ["auto", "pelt", "wbs"]),
        ("fpop", {}, 300, ["auto", "wbs", "mosum"]),
        ("segneigh", {}, 300, ["auto", "wbs", "mosum"]),
        ("pelt", {"family": "poisson"}, 300, ["binseg"]),
        ("np", {}, 300, ["ecp", "kernel", "npmojo"]),
        ("np", {}, 3000, ["npmojo", "cpm"]),
    ],
)
def test_second_opinions_come_from_other_searches_that_take_the_model_and_the_length(
    method, options, n, others
):
    counts = np.random.default_rng(0).poisson(np.repeat([20, 40], n // 2))
    assert list(agreement._second_opinions(cpt.detect(counts, method, **options))) == others


def test_several_columns(written):
    frame = pd.DataFrame({f"c{i}": noise(300, i + 2) for i in range(9)} | {"moved": two_steps()})
    text = written(cpt.detect(frame, "pelt"), n_boot=5)
    assert text["changes"].count("Firm") == 2
    assert "moved: the average rose" in text["changes"]
    assert "takes one column" in text["stability"]
    assert "the 3 of 10 columns that move most" in text["segments"]
    assert "failed" not in "".join(text.values())


def test_a_season_is_no_part_of_a_step_and_does_not_mislead_the_other_methods(written):
    time = np.arange(700)
    fit = cpt.detect(10 * np.sin(2 * np.pi * time / 7) + 0.05 * time + 20 * (time > 300) + 0.3 * noise(700))
    text = written(fit, methods={"pelt": {"method": "pelt", "change_in": "trend"}}, n_boot=0)
    before, after = re.search(r"level rose from ([\d.]+) to ([\d.]+\d)", text["changes"]).groups()
    assert (float(before), float(after)) == pytest.approx((15, 35), abs=0.3)
    assert "pelt 1 1 of 1" in text["agreement-with-other-methods"]


def test_a_constant_series(written):
    text = written(cpt.detect([4.0] * 50, "pelt"))
    assert "no change" in text["changes"]
    assert "exact" in text["residual-checks"]
    assert "failed" not in "".join(text.values())


def test_a_failure_is_shown_and_is_not_called_agreement(written):
    def broken(x):
        raise RuntimeError("out of tea")

    text = written(cpt.detect(two_steps(), "pelt"), methods={"mine": broken}, n_boot=0)
    assert text["agreement-with-other-methods"].endswith("methods mine failed: RuntimeError: out of tea")


def test_the_headline_counts_no_change_that_could_be_noise(written, tmp_path):
    fit = cpt.detect(cpt.simulate(300, noise="ar1", rho=0.9, seed=1), "pelt")
    text = written(fit)
    assert text["changes"].count("Could be noise") == len(fit.changepoints) > 5
    assert finding(tmp_path / "report.html").startswith("No change stands out from the noise")
    assert "Neighbours are alike" in text["residual-checks"]


def test_second_opinions_allow_for_what_the_noise_has():
    wandering = cpt.simulate(300, [150], params=[0, 10], noise="ar1", rho=0.8, seed=1)
    spiky = two_steps() + 12 * (np.arange(300) % 37 == 5)
    for x, fault in ((wandering, "memory"), (spiky, "tails")):
        others = agreement._second_opinions(cpt.detect(x, "pelt"))
        assert len(others) == 3
        assert all(fault in TABLE[name].allows for name in others)


def test_many_series_lead_with_their_ranked_table(written, tmp_path):
    days, rises = pd.date_range("2024-01-01", periods=80), np.array([0, 10, 0, 30, 0])
    frame = pd.DataFrame(
        100 + noise((80, 5)) + np.outer(np.arange(80) >= 50, rises), days, [*"abc", ODD_NAME, "e"]
    )
    frame["e"] = np.nan
    for result in (cpt.screen(frame), cpt.batch(frame, "pelt")):
        text = written(result, events={"launch": "2024-02-20"})
        assert list(text) == ["flagged-changes", "the-series", "failures", "settings"]
        assert re.search(
            rf"{re.escape(ODD_NAME)} 2024-02-20 \+\d\d.*launch b 2024-02-20", text["flagged-changes"]
        )
        assert "e the series has no observations" in text["failures"]
        assert finding(tmp_path / "report.html").startswith("2 changes in 2 of 4 series")
        assert "<b>" not in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="outside the series"):
        written(result, events={"launch": "2031-01-01"})
    with pytest.raises(ValueError, match="one series"):
        written(result, n_boot=5)


def test_one_of_their_changes_confirms_only_one_of_ours():
    ours, theirs = np.array([10, 13, 50]), np.array([12, 90])
    confirmed, matched = agreement._match(ours - 5, ours + 5, ours, theirs)
    assert (confirmed.tolist(), matched.tolist()) == ([False, True, False], [True, False])


def test_sizes_in_words():
    days = pd.date_range("2024-01-01", periods=40)
    line = pd.Series(np.r_[np.arange(20.0), 30 - 2 * np.arange(20)], days)
    assert Wording(cpt.detect(line, "pelt", change_in="trend")).what(0) == (
        "The level stepped up by 10, and the slope fell from 1 to -2 per day."
    )
    spread = cpt.detect(np.tile([1, -1], 50) * np.repeat([1, 3], 50), "pelt", change_in="var")
    assert Wording(spread).what(0).startswith("The spread (standard deviation) rose from 1 to 3")
    assert number(1e9 + 0.5, beside=1e9) == "1,000,000,000.5"


def test_only_a_fit_is_taken(tmp_path):
    with pytest.raises(TypeError, match="detect"):
        cpt.report([1, 2, 3], tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []


def test_a_change_is_described_by_the_columns_that_moved_and_no_others():
    x = noise((300, 12), seed=1)
    x[100:, 2:7] += [8, 7, 6, 5, 4]
    words = Wording(cpt.detect(x, "esac")).what(0)
    assert sorted(re.findall(r"x\d+", words)) == ["x2", "x3", "x4", "x5", "x6"]
    assert words.endswith("Also moved: x5, x6.")
    assert Wording(cpt.detect(x[:100], "pelt", n_changes=1)).what(0).startswith("No column stands out")


def test_a_method_that_finds_changes_everywhere_confirms_none(written):
    methods = {"everywhere": lambda x: np.arange(3, 300, 7), "binseg": "binseg"}
    text = written(cpt.detect(two_steps(), "pelt"), methods=methods, n_boot=0)["agreement-with-other-methods"]
    assert "1 other method found so many changes" in text
    assert "everywhere 43 too many to tell" in text
    assert "1 other method found 2 of the 2 changes that stand" in text


def test_agreement_does_not_speak_for_a_change_that_could_be_noise(written, tmp_path):
    fit = cpt.detect(cpt.simulate(300, [150], params=[0, 30], noise="ar1", rho=0.9, seed=1), "pelt")
    text = written(fit, methods={"twin": {"method": "pelt", "n_changes": 1}})
    assert text["changes"].count("Could be noise") == len(fit.changepoints) - 1 > 3
    assert text["changes"].count("Firm") == 1
    assert "1 found the change that stands too" in text["agreement-with-other-methods"]
    assert finding(tmp_path / "report.html").startswith("One change, after position 149.")


def test_real_page_views_get_one_verdict_a_change(written):
    fit = cpt.detect(cpt.read(shared("real/calendar/views_r_log.csv")))
    text = written(fit)
    assert len(re.findall("Firm|Likely|Could be noise", "".join(text.values()))) == len(fit.changepoints)
    assert "No other quick method" in text["agreement-with-other-methods"]
    assert "failed" not in "".join(text.values())


def test_an_escape_character_in_a_name_is_spelled_out(tmp_path):
    x = np.repeat([0.0, 5.0], 20) + np.random.default_rng(0).normal(size=40)
    fit = cpt.detect(pd.DataFrame({"a\x1b[2J": x, "b": x[::-1]}), "pelt")
    page = cpt.report(fit, tmp_path / "report.html", title="\x1b").read_text()
    for text in (repr(fit), fit._repr_html_(), page, fit.plot().data["panel"][0]):
        assert "\x1b" not in text
        assert r"a\x1b[2J" in text
