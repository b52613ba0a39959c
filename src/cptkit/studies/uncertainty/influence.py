"""Which observations a fit depends on (Wilms, Killick and Matteson 2022)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.api import Detector, MethodSpec
from cptkit.core import checks
from cptkit.core.contract import Finding, Sample
from cptkit.core.display import Printable, counted
from cptkit.models.gaps import observed_means, observed_signal
from cptkit.models.kinds import kind_of
from cptkit.models.signal import segment_bounds
from cptkit.result.segmentation import Segmentation
from cptkit.studies.inputs import fit_of
from cptkit.studies.parallel import map_tasks
from cptkit.studies.uncertainty.refits import failure_note, refit, warn_of_failures, with_seed

if TYPE_CHECKING:
    from plotnine import ggplot

MAX_WORK = 2_500_000_000
"""The most refits times observations: every position of 50,000."""

_MEASURES = ["n_cp", "delta_n_cp", "max_shift", "param_shift", "leverage"]
_OUTLIER_SIZE = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Printable):
    """The result of `influence`."""

    fit: Segmentation
    kind: str
    _table: pd.DataFrame

    def tidy(self) -> pd.DataFrame:
        """One row an observation.

        - position, and its label in `index`
        - n_cp, delta_n_cp: the refit's number of changes, and how many more that is than the fit has
        - max_shift: the farthest that a change of the fit is from the refit's nearest; NaN if none is left
        - param_shift: the largest move of the fitted signal at any other observation, in the data's units.
          Where the spread may change, that of the segment's deviation counts too
        - leverage: |delta_n_cp| + max_shift / mean segment length + param_shift / the series' deviation
        - error: the message of a refit that failed, whose measures are then missing
        """
        return self._table.copy()

    def plot(self) -> "ggplot":
        """Plot the series above each observation's leverage, marking those that alter the changes."""
        from cptkit.plots.uncertainty import influence_plot

        fit = self.fit
        return influence_plot(
            fit.index, fit.series.values[:, 0], fit.changepoints, self._table, self._title()
        )

    def _title(self) -> str:
        action = (
            "deleting each observation" if self.kind == "delete" else "making each observation an outlier"
        )
        return f"Influence on {self.fit.method} of {action}"

    def summary_parts(self) -> list[str | pd.DataFrame]:
        table = self._table
        recounted, moved = (table["delta_n_cp"].abs() > 0).sum(), (table["max_shift"] > 0).sum()
        return [
            self._title(),
            f"Of {counted(len(table), 'refit')}, {recounted:,} altered the number of changes and {moved:,} "
            "moved or lost one. The most influential:",
            table.nlargest(5, "leverage").drop(columns="error"),
            *failure_note(table["error"].dropna(), len(table)),
        ]


def influence(
    fit: Any,
    kind: str = "delete",
    *,
    positions: Any = None,
    size: float | None = None,
    method: MethodSpec | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Influence:
    """Refit once for each observation, without it or with an outlier in its place.

    Parameters
    ----------
    fit : Segmentation, or a series to run `method` on
    kind : {"delete", "outlier"}
        A deleted observation becomes a gap, so the others keep their positions.
    positions : sequence of int, optional
        The observations to try. By default, all of them.
    size : float
        For "outlier", how many residual deviations above the fitted signal it lies: 5 by default.
    method : str, dict or callable, optional
        By default "auto", or the fit's method.
    seed : int
        Seeds the method, unless that comes from a fit.
    n_jobs : int
        How many workers, or -1 for one a core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
    **options
        Arguments for `detect`.

    Returns
    -------
    Influence
        `.tidy()` has a row an observation, with how far the refit moved from the fit.

    Examples
    --------
    >>> import cptkit as cpt
    >>> x = [0.1, -0.2, 0.0, 0.2, 9.0, -0.1, 0.1, 0.0, -0.2, 0.1]
    >>> table = cpt.influence(cpt.detect(x, "pelt", sigma=0.2)).tidy()
    >>> table.nlargest(1, "leverage")[["position", "n_cp", "delta_n_cp"]]
       position  n_cp  delta_n_cp
    4         4     0          -2
    """
    kind = checks.choice("kind", kind, ("delete", "outlier"))
    if size is not None and kind == "delete":
        raise ValueError("size applies only to kind='outlier'.")
    size = _OUTLIER_SIZE if size is None else checks.number("size", size, -1e9, 1e9)
    fit = fit_of(fit, method, with_seed(fit, method, options, seed))
    sample = fit.series.sample
    rows = _rows(sample, positions)
    if len(rows) * sample.n > MAX_WORK:
        raise ValueError(
            f"influence would refit {sample.n:,} observations {len(rows):,} times. Choose at most "
            f"{MAX_WORK // sample.n:,} with positions=, such as those near the changes."
        )
    trial = _Trial(
        fit.detector.replace(),
        sample,
        fit.change_in,
        fit.finding.changepoints,
        _parameters(sample, fit.finding, fit.change_in),
        np.where((spread := _deviations(sample.values, sample)) > 0, spread, np.inf),
        _outliers(fit, size) if kind == "outlier" else None,
    )
    done = map_tasks(
        _measure, rows.tolist(), trial, n_jobs=n_jobs, progress=progress, description="influence"
    )
    errors = [each if isinstance(each, str) else None for each in done]
    table = pd.DataFrame(
        [(np.nan,) * 5 if isinstance(each, str) else each for each in done], columns=_MEASURES
    )
    table.insert(0, "position", sample.original(rows))
    table["index"], table["error"] = fit.series.index[sample.original(rows)], pd.Series(errors, dtype=object)
    warn_of_failures(filter(None, errors), len(rows))
    return Influence(fit, kind, table)


@dataclass(frozen=True)
class _Trial:
    """The fit that refits are compared with. `outliers` has each row's replacement, or is None to delete."""

    detector: Detector
    sample: Sample
    change_in: str
    changepoints: np.ndarray
    parameters: np.ndarray
    deviations: np.ndarray
    outliers: np.ndarray | None


def _measure(row: int, trial: _Trial) -> tuple[float, ...] | str:
    sample, expected = trial.sample, trial.changepoints
    others = np.delete(np.arange(sample.n), row)
    if trial.outliers is None:
        altered, expected = sample.take(others), expected - (expected > row)
        if altered.n < 2:
            return "the series is too short: one observation is left."
        if altered.missing is not None and altered.missing.all(axis=0).any():
            return "a column has no other observation."
    else:
        altered = sample.with_values(sample.values.copy())
        altered.values[row] = trial.outliers[row]
    finding = refit(trial.detector, altered)
    if isinstance(finding, str):
        return finding

    parameters = _parameters(altered, finding, trial.change_in)
    moves = np.abs(
        (parameters if trial.outliers is None else parameters[:, others]) - trial.parameters[:, others]
    )
    observed = True if sample.missing is None else ~sample.missing[others]
    moves, found = moves.max(axis=(0, 1), where=observed, initial=0.0), finding.changepoints
    shift = _farthest(altered.original(np.minimum(expected, altered.n - 1)), altered.original(found))
    delta = len(found) - len(expected)
    leverage = (
        abs(delta) + np.nan_to_num(shift) * (len(expected) + 1) / sample.n + (moves / trial.deviations).max()
    )
    return len(found), delta, shift, moves.max(), leverage


def _rows(sample: Sample, positions: Any) -> np.ndarray:
    """The sample's rows at these positions of the original series."""
    if positions is None:
        return np.arange(sample.n)
    observed = sample.original(np.arange(sample.n))
    wanted = np.unique([checks.integer("a position", each) for each in np.atleast_1d(positions).tolist()])
    if not len(wanted):
        raise ValueError("positions is empty: name at least one observation.")
    if len(absent := np.setdiff1d(wanted, observed)):
        raise ValueError(
            f"position {absent[0]} is a gap, is no reading of its own, or lies past the end of the series."
        )
    return np.searchsorted(observed, wanted)


def _deviations(values: np.ndarray, sample: Sample) -> np.ndarray:
    return values.std(axis=0, where=True if sample.missing is None else ~sample.missing)


def _outliers(fit: Segmentation, size: float) -> np.ndarray:
    """An outlier for each row, of a kind that the fit's family allows."""
    sample, family = fit.series.sample, fit.settings.get("family")
    values = sample.values
    if family == "bernoulli" and not sample.is_rate:
        return 1.0 - values
    noise, spread = _deviations(values - fit.signal, sample), _deviations(values, sample)
    outliers = fit.signal + size * np.where(noise > 1e-9 * spread, noise, spread)
    if sample.is_rate:
        return sample.replicate(outliers).values
    if family in ("poisson", "exponential"):
        outliers = np.maximum(np.round(outliers) if family == "poisson" else outliers, 0.0)
    return outliers


def _parameters(sample: Sample, finding: Finding, change_in: str) -> np.ndarray:
    """(1 or 2, n, columns): the fitted signal, and each segment's deviation where that may change."""
    values, change_in = sample.values, finding.change_in or change_in
    if finding.fitted is None:
        signal = observed_signal(sample, finding.changepoints, kind_of(change_in).signal)
    else:
        signal = finding.fitted.reshape(values.shape)
    if not kind_of(change_in).spread:
        return signal[None]
    bounds = segment_bounds(finding.changepoints, sample.n)
    deviations = np.sqrt(observed_means((values - signal) ** 2, bounds, sample.missing))
    return np.stack((signal, np.repeat(deviations, np.diff(bounds), axis=0)))


def _farthest(expected: np.ndarray, found: np.ndarray) -> float:
    if not len(expected) or not len(found):
        return np.nan if len(expected) else 0.0
    after = np.minimum(np.searchsorted(found, expected), len(found) - 1)
    return float(
        np.minimum(abs(found[after] - expected), abs(found[np.maximum(after - 1, 0)] - expected)).max()
    )
