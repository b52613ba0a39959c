"""How often a fit's changes come back when its noise is resampled, and how often noise alone gives them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cptkit.api import Detector, MethodSpec
from cptkit.core import checks
from cptkit.core.contract import Sample
from cptkit.core.display import Printable, counted
from cptkit.inference.nulls import Null, nulls_of, resampler_of
from cptkit.inference.resampling import Resampler
from cptkit.result.segmentation import Segmentation
from cptkit.studies.inputs import fit_of, series_of
from cptkit.studies.parallel import map_tasks, seed_blocks
from cptkit.studies.uncertainty.refits import failure_note, refit, warn_of_failures, with_seed

if TYPE_CHECKING:
    from plotnine import ggplot

MAX_REPLICATES = 1_000_000
_BLOCK = 5


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Printable):
    """The result of `stability`.

    Attributes
    ----------
    frequency : array
        For each position, the share of replicates with a change within `margin` of it.
    null_rate : array
        For each change, how often the method finds one as strong there once it is taken out.
    n_failed : int
        How many of the `n_boot` replicates failed. They count in no share.
    errors : tuple of str
        The message of each failed refit, those for `null_rate` included.
    """

    fit: Segmentation
    frequency: np.ndarray
    null_rate: np.ndarray
    n_boot: int
    margin: int
    n_refits: int
    n_failed: int
    errors: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        """One row a change of the fit: cp, stability, null_rate, and the labels on either side."""
        table = self.fit.tidy()[["cp", "last_before", "first_after"]]
        table.insert(1, "stability", self.frequency[self.fit.changepoints])
        table.insert(2, "null_rate", self.null_rate.copy())
        return table

    def glance(self) -> pd.DataFrame:
        """One row: method, n_changepoints, n_boot, margin, n_failed."""
        row = {"method": self.fit.method, "n_changepoints": len(self.fit.changepoints)}
        return pd.DataFrame([row | {"n_boot": self.n_boot, "margin": self.margin, "n_failed": self.n_failed}])

    def plot(self) -> "ggplot":
        """Plot the frequency along the series, with the fit's changes dashed."""
        from cptkit.plots.uncertainty import stability_plot

        return stability_plot(
            self.fit.index, self.frequency, self.fit.changepoints, self.null_rate, self._title()
        )

    def _title(self) -> str:
        return f"Stability of {self.fit.method}: {counted(self.n_boot, 'replicate')}, margin {self.margin}"

    def summary_parts(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [self._title(), *failure_note(self.errors, self.n_refits)]
        if not len(self.fit.changepoints):
            return [*parts, f"The fit has no change. The highest frequency is {self.frequency.max():.2f}."]
        return [*parts, self.tidy(), "Trust a change whose stability is high and whose null_rate is low."]


def stability(
    x: Any,
    method: MethodSpec | None = None,
    n_boot: int = 100,
    margin: int = 5,
    *,
    seed: int = 0,
    n_jobs: int = -1,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Resample a fit's noise, refit, and count how often each change comes back.

    A spurious change is part of the fitted signal, so it is stable too. `null_rate` tells it apart: the
    change is taken out of the signal, the noise is estimated again, and the rate is how often the method
    still finds a change as strong between its neighbours. If the change does not stand above that noise, any
    place as strong counts, found or not.

    Parameters
    ----------
    x : one univariate series, or a fit, whose request is then reused
    method : str, dict or callable
        By default "auto", or the fit's method.
    n_boot : int
        How many replicates. `null_rate` takes up to twice as many more.
    margin : int
        How far from a position a change may lie and still count for it.
    seed : int
        Seeds the resampling, and the method unless that comes from a fit.
    n_jobs : int
        How many workers, or -1 for one a core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, once the work passes a second.
    **options
        Arguments for `detect`.

    Returns
    -------
    Stability
        `.tidy()` has each change's stability and null_rate, and `.frequency` the share at every position.

    Examples
    --------
    >>> import cptkit as cpt
    >>> table = cpt.stability(cpt.load_example("nile"), "pelt").tidy()
    >>> table[["cp", "stability", "null_rate"]].round(1)
       cp  stability  null_rate
    0  28        1.0        0.0
    """
    n_boot, margin = checks.integer("n_boot", n_boot, 1, MAX_REPLICATES), checks.integer("margin", margin)
    blocks = seed_blocks(seed, n_boot, _BLOCK)
    if (n_columns := series_of(x, options, [method])[0].values.shape[1]) > 1:
        raise ValueError(
            f"stability takes one univariate series, but the data has {n_columns} columns. Choose one, or "
            "use batch() and pass each of its fits."
        )
    fit = fit_of(x, method, with_seed(x, method, options, seed))
    sample, fitted = fit.series.sample, fit.evidence.fitted
    schemes: list[Resampler | Null] = [resampler_of(fitted, fit.signal - fit.season), *nulls_of(fit.evidence)]
    tasks = [(number, *block) for number in range(len(schemes)) for block in blocks]
    shared = schemes, fit.detector.replace(), sample, fitted.model.season
    done = map_tasks(_run_block, tasks, *shared, n_jobs=n_jobs, progress=progress, description="stability")

    outcomes: list[list[np.ndarray]] = [[] for _ in schemes]
    errors = []
    for (number, *_), block in zip(tasks, done, strict=True):
        outcomes[number] += [each for each in block if not isinstance(each, str)]
        errors += [each for each in block if isinstance(each, str)]
    null_rate = np.full(len(fitted.changepoints), np.nan)
    for null, matches in zip(schemes, outcomes, strict=True):
        if isinstance(null, Null) and matches:
            null_rate[null.changes] = np.mean(matches, axis=0)
    frequency = _frequency(outcomes[0], fit.n, min(margin, fit.n))
    frequency.flags.writeable = null_rate.flags.writeable = False
    n_refits, n_failed = n_boot * len(schemes), n_boot - len(outcomes[0])
    warn_of_failures(errors, n_refits)
    return Stability(fit, frequency, null_rate, n_boot, margin, n_refits, n_failed, tuple(errors))


def _run_block(
    task: tuple[int, np.random.SeedSequence, int],
    schemes: list[Resampler | Null],
    detector: Detector,
    sample: Sample,
    season: np.ndarray | float,
) -> list[np.ndarray | str]:
    """For each replicate: its changepoints, or under a null which changes it matched, or its failure."""
    number, seed, count = task
    scheme, rng = schemes[number], np.random.default_rng(seed)
    outcomes: list[np.ndarray | str] = []
    for _ in range(count):
        values = (scheme.resampler if isinstance(scheme, Null) else scheme).draw(rng)
        found = refit(detector, sample.replicate(values + season))
        if isinstance(found, str):
            outcomes.append(found)
        elif isinstance(scheme, Null):
            outcomes.append(scheme.matched(values, found.changepoints))
        else:
            outcomes.append(sample.original(found.changepoints))
    return outcomes


def _frequency(replicates: list[np.ndarray], n: int, margin: int) -> np.ndarray:
    if not replicates:
        return np.full(n, np.nan)
    steps = np.zeros(n + 1, dtype=np.int64)
    for changepoints in replicates:
        ends = np.minimum(changepoints + margin + 1, n)
        # Each stretch starts where the last one ended, if they overlap, so a replicate counts once.
        np.add.at(steps, np.maximum(changepoints - margin, np.append(0, ends)[:-1]), 1)
        np.add.at(steps, ends, -1)
    return steps[:-1].cumsum() / len(replicates)
