"""The one result type of every detector."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from cptkit.core.display import Printable, counted, readable
from cptkit.result import tables
from cptkit.result.assumptions import broken_assumption
from cptkit.result.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from plotnine import ggplot

_MOST_PRINTED_SIZES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Fit, Printable):
    """The changepoints of a series, with the data and the settings that gave them.

    Attributes
    ----------
    change_in : str
        The model that was fitted.
    request : Request
        The method, `change_in`, seed and options as requested. `settings` has them as resolved.
    runtime : float
        Seconds spent in the method. The first call on a machine includes compilation.

    Examples
    --------
    >>> import cptkit as cpt
    >>> fit = cpt.detect(cpt.load_example("nile"), "pelt")
    >>> fit.tidy()[["cp", "last_before", "first_after"]]
       cp  last_before  first_after
    0  28         1898         1899
    """

    @property
    def segments(self) -> pd.DataFrame:
        """One row a segment: start, end (exclusive), n (observed) and its parameters in the data's units."""
        return tables.segment_table(self)

    @property
    def episodes(self) -> pd.DataFrame:
        """One row an excursion from the usual level: start, end (exclusive), their labels, and size.

        It is empty for a method that looks for none. `end_label` is missing if the series ends first.
        """
        return tables.episode_table(self)

    def tidy(self) -> pd.DataFrame:
        """One row a change: cp, the labels on either side, and its signed size in the data's units.

        `percent` is that size against the level before, or NaN where that is near zero or below it.
        With several columns, `columns` is a tuple of the names of those that moved.
        """
        return tables.change_table(self)

    def glance(self) -> pd.DataFrame:
        """One row for the fit: its settings as resolved, its counts and its runtime."""
        counts = {
            "n": self.n,
            "n_changepoints": len(self.finding.changepoints),
            "n_missing": self.n - self.series.covered.n,
        }
        if self.series.values.shape[1] > 1:
            counts["n_missing_values"] = int(np.isnan(self.series.values).sum())
        row = {"method": self.method, **self.settings, "seed": self.request.seed, **counts}
        return pd.DataFrame([{**row, "runtime": self.runtime}])

    def augment(self) -> pd.DataFrame:
        """One row an observation: index, value, segment, fitted, residual, is_changepoint.

        `is_changepoint` marks the first observation after each change. Several columns are stacked,
        and named in `column`.
        """
        return tables.observation_table(self)

    @overload
    def plot(self, kind: str | None = None, *, ax: None = None, **options: Any) -> "ggplot": ...
    @overload
    def plot(self, kind: str | None = None, *, ax: "Axes", **options: Any) -> "Axes": ...
    def plot(  # type: ignore[misc]
        self,
        kind: str | None = None,
        *,
        show_ci: bool = False,
        show_fit: bool = True,
        events: Mapping[str, Any] | None = None,
        ax: "Axes | None" = None,
    ) -> "ggplot | Axes":
        """Plot the series with its changes and episodes, and optionally 95% intervals and the fitted signal.

        `kind` is "series", or one that the method offers: "posterior" (the default where there is one),
        "statistic", "run_length" or "agreement"; for changes of shape, "patterns" (the default) or
        "spectrum". The intervals are those of `confint`. `events` maps names to dates, or to other labels
        of the index. Each is drawn, in the changes' colour if a change's interval holds it.

        It returns an undrawn plotnine plot. Given a Matplotlib axis as `ax`, it draws the series there and
        returns that.
        """
        if ax is not None:
            from cptkit.result.axes import draw_on_axis

            return draw_on_axis(self, ax, kind, show_ci, show_fit, events)
        from cptkit.result.drawing import draw_fit

        return draw_fit(self, kind, show_ci, show_fit, events)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and its data as JSON, whole or not at all. `cptkit.load` opens it."""
        from cptkit.result.writing import write_fit

        write_fit(self, path)

    def to_json(self) -> str:
        """The text that `save` writes."""
        from cptkit.result.writing import fit_to_json

        return fit_to_json(self)

    def summary_parts(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [f"{self.headline}, over {self.extent}"]
        shown = [
            f"{name} {readable(value)}" for name, value in self.finding.settings.items() if value is not None
        ]
        if shown:
            parts.append(", ".join(shown))
        if notes := self.series.notes:
            parts.append(" ".join(notes))
        if explanation := self.finding.details.get("explanation"):
            parts.append(explanation)
        if len(self.finding.changepoints):
            parts += [*filter(None, [broken_assumption(self)]), self._abridged(self.tidy())]
        if len(episodes := self.episodes):
            parts += [f"{counted(len(episodes), 'episode')}:", self._abridged(episodes)]
        return parts

    def _abridged(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table for reading: a few of the columns that moved, and no size for each of many."""
        names = self.series.sample.names
        if "percent" in table:
            table = table.drop(columns=[f"percent_{name}" for name in names], errors="ignore")
            table = table.drop(columns="percent") if table["percent"].isna().all() else table
        if len(names) > _MOST_PRINTED_SIZES:
            table = table.drop(
                columns=[f"{size}_{name}" for size in tables.SIZES for name in names], errors="ignore"
            )
        return table.assign(columns=table["columns"].map(readable)) if "columns" in table else table
