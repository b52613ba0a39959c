"""A fit with its effects, its intervals and one verdict on each change: what every section reads."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cptkit.reporting.section import MAX_ROWS
from cptkit.reporting.wording import Wording
from cptkit.result.events import match_events
from cptkit.result.intervals import interval_table
from cptkit.result.segmentation import Segmentation
from cptkit.studies.questions.effect import selected_effects
from cptkit.studies.questions.wording import p_text

LEVEL = 0.95
STANDS, FIRM = 0.05, 0.005
"""The p-values under which a change stands, and is firm."""


class Study:
    def __init__(self, fit: Segmentation, events: Mapping[str, Any] | None) -> None:
        self.fit, self.words, self.events = fit, Wording(fit), events
        self.effect = selected_effects(fit, LEVEL, progress=False)
        table = self.effect.tidy()
        # The page gives slopes per a span that suits the series.
        bends = np.array([terms[-1:] == ("bend",) for terms in self.effect.sizes.terms], bool)
        table.loc[bends, ["size", "size_lower", "size_upper"]] *= self.words.slope_unit[1]
        self.rows = table.to_dict("records")
        self.pvalues = self.effect.figures["pvalue"]
        self.stands = self.pvalues < STANDS
        # A change that ends an excursion, with the one that began it.
        self.returns = {
            back: out for out, back in self.effect.sizes.excursions if self.stands[[out, back]].all()
        }
        self.intervals = interval_table(fit, LEVEL)[["ci_lower", "ci_upper"]].to_numpy(np.int64)
        self.matches: pd.DataFrame = match_events(fit, events or {}, self.stands)
        self.compared: list[str] = []

    @property
    def seasonal(self) -> bool:
        return np.ndim(self.fit.season) > 0

    @functools.cached_property
    def ranked(self) -> np.ndarray:
        """The surest change first and, among equals, the largest against the noise."""
        return np.lexsort((-self.words.strengths.max(axis=1), self.pvalues))

    @property
    def clearest(self) -> int:
        """The change to lead with. Of an excursion, that is where it began."""
        first = int(self.ranked[0])
        return self.returns.get(first, first)

    @property
    def shown(self) -> np.ndarray:
        """Which changes the tables list, in time order."""
        return np.sort(self.ranked[:MAX_ROWS])

    def verdict(self, change: int) -> str:
        pvalue = self.pvalues[change]
        word = "Firm" if pvalue < FIRM else "Likely" if pvalue < STANDS else "Could be noise"
        return f"{word}\np {'= ' * bool(pvalue >= 0.001)}{p_text(pvalue)}"

    def events_at(self, change: int) -> list[str]:
        return self.matches["name"][self.matches["cp"].isin([self.fit.changepoints[change]])].tolist()
