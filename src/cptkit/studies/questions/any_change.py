"""Did anything change?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.api import DEFAULT_METHOD, make_detector
from cptkit.core import checks
from cptkit.core.display import Printable, readable
from cptkit.core.series import Series
from cptkit.inference.effects.any_change import Outcome, cusum_test, model_test
from cptkit.registry import TABLE
from cptkit.result.assumptions import noise_faults
from cptkit.studies.inputs import fit_of, series_of
from cptkit.studies.questions.effect import require_one_column
from cptkit.studies.uncertainty.refits import with_seed

if TYPE_CHECKING:
    from plotnine import ggplot

_CUSUM = "cusum"
_SHORTEST = 5


@dataclass(frozen=True, eq=False, repr=False)
class ChangeTest(Printable):
    """A test of "no change" for a whole series.

    Attributes
    ----------
    method : str
    statistic, pvalue : float
    cp : int
        The likeliest change, whether it is significant or not.
    caution : str
        Why the p-value of a classical test may be too small for this series, or "".
    """

    method: str
    statistic: float
    pvalue: float
    cp: int
    series: Series
    profile: np.ndarray
    caution: str = ""

    def tidy(self) -> pd.DataFrame:
        """One row: method, statistic, pvalue, cp and first_after."""
        row = {"method": self.method, "statistic": self.statistic, "pvalue": self.pvalue, "cp": self.cp}
        return pd.DataFrame(row | {"first_after": self.series.index[[self.cp]]})

    def plot(self) -> "ggplot":
        """The series above the statistic at each place, with the likeliest change marked."""
        from cptkit.plots.series import series_plot

        series, name = self.series, (self.series.sample.columns or ("value",))[0]
        panels = {name: series.values[:, 0], "statistic of a change": series.spread(self.profile)}
        return series_plot(series.index, panels, np.array([self.cp]), title=self._headline)

    @property
    def _headline(self) -> str:
        return f"Test of no change ({self.method}): p = {readable(float(f'{self.pvalue:.2g}'))}"

    def summary_parts(self) -> list[str | pd.DataFrame]:
        return [self._headline, *filter(None, [self.caution]), self.tidy().drop(columns="method")]


def change_test(x: Any, method: str = DEFAULT_METHOD, *, seed: int = 0, **options: Any) -> ChangeTest:
    """Test whether anything changed, anywhere in a series.

    Parameters
    ----------
    x : a series of one column, or its Segmentation
    method : {"auto", "cusum", "pettitt", "buishand", "snht"}
        "auto" allows for the season, memory and tails of the series, and sees several changes or brief ones.
        The others are the classical tests for one change in level, which assume independent values.
    seed : int
        Seeds a test that permutes.
    **options
        `index`, and for "auto" the other arguments of `detect`, such as `period` or `covariates`.

    Returns
    -------
    ChangeTest
        With `.statistic`, `.pvalue`, and the likeliest change, `.cp`.

    Examples
    --------
    >>> import cptkit as cpt
    >>> result = cpt.change_test(cpt.load_example("nile"))
    >>> result.cp, result.pvalue < 0.001
    (28, True)
    >>> cpt.change_test(cpt.load_example("nile"), "pettitt").statistic
    1617.0
    """
    classical = [row.name for row in TABLE.values() if row.tests]
    method, caution = checks.choice("test", method, [DEFAULT_METHOD, _CUSUM, *classical]), ""
    series, others = series_of(x, options)
    require_one_column(series, "change_test")
    series.sample.require(_SHORTEST, "a test for a change")
    if method == DEFAULT_METHOD:
        fit = fit_of(x, None, with_seed(x, None, options, seed))
        series, outcome = fit.series, model_test(fit.evidence, fit.series.sample.covariates)
    else:
        for name in [*others, *series.sample.inputs]:
            checks.refuse_option(f"the test {method}", name, ["index"])
        series, outcome = _classical(series, method, seed)
        caution = _caution(series, method) if outcome.pvalue < 0.1 else ""
    cp = int(series.sample.original(np.array(outcome.cp)))
    return ChangeTest(
        method, float(outcome.statistic), float(outcome.pvalue), cp, series, outcome.profile, caution
    )


def _classical(series: Series, method: str, seed: int) -> tuple[Series, Outcome]:
    if method == _CUSUM:
        series = series.using(make_detector().select(series.sample))
        return series, cusum_test(series.sample.x)
    fit = make_detector(method, seed=seed).fit(series)
    details, profile = fit.finding.details, fit.finding.per_observation["statistic"]
    return fit.series, Outcome(
        details["test_statistic"], details["pvalue"], 1 + int(profile[1:].argmax()), profile
    )


def _caution(series: Series, method: str) -> str:
    fit = make_detector().fit(series)
    faults = {
        "a season": fit.model.periods,
        "a trend": fit.model.sloped,
        "memory": any(noise_faults(fit, ["memory"])),
    }
    if not (found := [name for name, there in faults.items() if there]):
        return ""
    return (
        f"{method} assumes independent values, but this series has: {', '.join(found)}. "
        'So its p-value may mislead. The default test, "auto", allows for that.'
    )
