"""How far to trust the changes: their intervals, whether other methods find them, and their stability."""

import functools
import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cptkit.api import MethodSpec, detector_from
from cptkit.core.display import counted
from cptkit.core.series import Series
from cptkit.models.kinds import kind_of
from cptkit.registry import CONSENSUS, TABLE, Method
from cptkit.reporting.section import MAX_ROWS, NotApplicableError, Section
from cptkit.reporting.wording import Wording
from cptkit.result.intervals import interval_table
from cptkit.result.segmentation import Segmentation
from cptkit.studies.failures import describe
from cptkit.studies.uncertainty.stability import Stability, stability

MARGIN = 5
MAX_VALUES_COMPARED = 1_000_000
MAX_VALUES_RESAMPLED = 100_000
_MAX_ROWS_IF_QUADRATIC = 2_000
# How many replicates, up to how many rows.
_REPLICATES = {100: 10_000, 20: MAX_VALUES_RESAMPLED}
_SLOW_REPLICATES = {100: 300, 20: 1_000}
_N_OTHERS = 3
# The shares by chance above which a change is doubtful, and borderline.
_DOUBTFUL, _BORDERLINE = 0.2, 0.05


class Study:
    """A fit, and what several sections need to know of it."""

    def __init__(
        self, fit: Segmentation, others: Mapping[str, MethodSpec] | None, n_boot: int | None
    ) -> None:
        self.fit, self.words, self.n_boot = fit, Wording(fit), n_boot
        self.others = _second_opinions(fit) if others is None else others
        self.compared: list[str] = []
        self.interval_notices: list[str] = []
        self.intervals: pd.DataFrame | None = None
        try:
            self.intervals = interval_table(fit)
        except Exception as error:  # the changes are worth showing without them
            self.interval_notices.append(f"The intervals failed: {describe(error)}")

    @property
    def seasonal(self) -> bool:
        return np.ndim(self.fit.season) > 0

    @functools.cached_property
    def adjusted(self) -> Series:
        """The series without any season that the fit found, which other methods would take for changes."""
        series = self.fit.series
        if not self.seasonal:
            return series
        sample = series.sample.with_values(series.sample.values - self.fit.season)
        values = sample.values if sample.missing is None else np.where(sample.missing, np.nan, sample.values)
        return Series(series.spread(values), series.labels, sample)

    @functools.cached_property
    def shown(self) -> np.ndarray:
        """Which changes the tables list: all of them, or else the clearest."""
        return np.sort(np.argsort(-self.words.strengths.max(axis=1), kind="stable")[:MAX_ROWS])

    @functools.cached_property
    def stability(self) -> Stability:
        """It raises `NotApplicableError` where the check is left out."""
        fit = self.fit
        if len(fit.changepoints) == 0:
            raise NotApplicableError("There is no change to check.")
        if fit.series.values.shape[1] > 1:
            raise NotApplicableError("This check takes one column. Report on each column to have it.")
        if self.n_boot == 0:
            raise NotApplicableError("Left out, as asked.")
        return stability(
            fit, n_boot=self.n_boot or _affordable_replicates(fit), margin=MARGIN, progress=False
        )

    @property
    def doubted(self) -> np.ndarray:
        """For each change, whether the stability check finds that it could be noise."""
        try:
            return self.stability.null_rate > _BORDERLINE
        except Exception:  # its own section says why there is no check
            return np.zeros(len(self.fit.changepoints), bool)


def agreement_section(study: Study) -> Section:
    fit, changepoints = study.fit, study.fit.changepoints
    if not study.others and fit.series.values.size > MAX_VALUES_COMPARED:
        raise NotApplicableError(
            f"Left out, since the series has over {MAX_VALUES_COMPARED:,} values. cptkit compare runs it."
        )
    if not study.others:
        raise NotApplicableError(
            f"No other quick method finds changes in {kind_of(fit.change_in).words} here."
        )
    lower, upper = changepoints - MARGIN, changepoints + MARGIN
    if study.intervals is not None:
        lower = np.minimum(lower, study.intervals["ci_lower"].to_numpy())
        upper = np.maximum(upper, study.intervals["ci_upper"].to_numpy())

    section, votes = Section(), []
    for label, spec in study.others.items():
        try:
            other = detector_from(spec).fit(study.adjusted)
        except Exception as error:  # one method's failure leaves the others' answers standing
            section.notices.append(f"{label} failed: {describe(error)}")
            continue
        study.compared.append(other.method)
        found = other.changepoints
        confirmed, matched = _match(lower, upper, changepoints, found)
        row = {"Method": label, "Changes found": f"{len(found):,}"}
        if _agrees_by_chance(upper - lower + 1, int((~matched).sum()), fit.n):
            row |= {"Agrees with": "too many to tell", "Misses": "too many to tell"}
        else:
            votes.append(confirmed)
            if len(changepoints):
                row["Agrees with"] = f"{confirmed.sum():,} of {len(changepoints):,}"
                row["Misses"] = _places(study, changepoints[~confirmed])
        section.rows.append(row | {"Also finds": _places(study, found[~matched])})
    if section.rows:
        section.lead = _agreement(study, votes, section.rows)
        section.remarks.append(
            f"A method agrees if it puts a change within {MARGIN} observations, or inside the interval. "
            "Methods that suppose independent noise find too many changes where the noise wanders."
            + " The others were given the series without its season."
            * study.seasonal
        )
    return section


def stability_section(study: Study) -> Section:
    result = study.stability
    table = result.tidy()
    section = Section(
        lead=f"The noise was resampled {result.n_boot} times, and the method run again on each new series.",
        remarks=[
            f"Found again is how often a change came back within {MARGIN} observations. Found by chance is "
            "how often one as strong was found after the change was taken out of the signal. A real change "
            "is high on the first and low on the second."
        ],
    )
    for cp, found, chance in table[["cp", "stability", "null_rate"]].to_numpy(float)[study.shown]:
        section.rows.append(
            {
                "First after": study.words.when(int(cp)),
                "Found again": _percent(found),
                "Found by chance": _percent(chance),
                "Reading": _reading(found, chance),
            }
        )
    if result.errors:
        failed = counted(len(result.errors), "refit")
        section.notices.append(f"{failed} failed, and are in neither share. The first: {result.errors[0]}")
    return section


def _second_opinions(fit: Segmentation) -> dict[str, MethodSpec]:
    sample, family = fit.series.sample, fit.settings.get("family")
    if fit.series.values.size > MAX_VALUES_COMPARED:
        return {}
    shared = {"change_in": fit.change_in} | ({"family": family} if family not in (None, "gaussian") else {})
    own = TABLE.get(fit.method)
    asked = [] if own is None else [own]
    chosen: dict[str, MethodSpec] = {}
    for row in sorted(TABLE.values(), key=lambda row: row.rank or math.inf):
        if (
            len(chosen) < _N_OTHERS
            and not (row.custom or row.extra or row.single or row.alias_of)
            and not any(_same_answers(row, other) for other in asked)
            and fit.change_in in row.change_in
            and (row.multivariate or sample.values.shape[1] == 1)
            and (row.column_gaps or sample.missing is None)
            and (row.scales or sample.n <= _MAX_ROWS_IF_QUADRATIC)
            and ("family" not in shared or "family" in row.options)
        ):
            asked.append(row)
            chosen[row.name] = {"method": row.name, **shared}
    return chosen


def _same_answers(row: Method, other: Method) -> bool:
    """Whether one is the other under any name, or both find the optimum of the same costs."""
    return row.name in (other.name, other.alias_of) or (row.exact and other.exact)


def _match(
    lower: np.ndarray, upper: np.ndarray, ours: np.ndarray, theirs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which of our changes, and which of theirs, are paired: each of ours with the nearest in its reach."""
    confirmed, matched = np.zeros(len(ours), bool), np.zeros(len(theirs), bool)
    if len(theirs):
        right = np.minimum(np.searchsorted(theirs, ours), len(theirs) - 1)
        left = np.maximum(right - 1, 0)
        nearest = np.where(np.abs(theirs[left] - ours) <= np.abs(theirs[right] - ours), left, right)
        near = np.flatnonzero((lower <= theirs[nearest]) & (theirs[nearest] <= upper))
        near = near[np.argsort(np.abs(theirs[nearest] - ours)[near], kind="stable")]
        taken, closest = np.unique(nearest[near], return_index=True)
        confirmed[near[closest]], matched[taken] = True, True
    return confirmed, matched


def _agrees_by_chance(reaches: np.ndarray, n_extra: int, n: int) -> bool:
    """Whether a method finds so many other changes that one would often fall within reach of ours anyway."""
    return 0 < len(reaches) < n_extra and n_extra * reaches.mean() / n > 2 * _BORDERLINE


def _agreement(study: Study, votes: list[np.ndarray], rows: list[dict[str, str]]) -> str:
    """What the other methods add to the verdict. Agreement never speaks for a change that could be noise."""
    if not len(study.fit.changepoints):
        n_finding = sum(row["Changes found"] != "0" for row in rows)
        return f"Of {counted(len(rows), 'other method')}, {n_finding or 'none'} found a change."
    sentences = []
    if (n_idle := len(rows) - len(votes)) > 0:
        idle = counted(n_idle, "other method")
        sentences.append(f"{idle} found so many changes that some would fall near these by chance.")
    if votes:
        sentences += _tally(np.array(votes), study.doubted)
    return " ".join(sentences)


def _tally(votes: np.ndarray, doubted: np.ndarray) -> list[str]:
    (n_methods, n_changes), n_doubted = votes.shape, np.count_nonzero(doubted)
    others, votes, sentences = counted(n_methods, "other method"), votes[:, ~doubted], []
    if n_doubted:
        which = "This change" if n_changes == 1 else f"{n_doubted:,} of the {n_changes:,} changes"
        sentences.append(f"{which} could be noise (see Stability), which would mislead other methods too.")
    if n_changes - n_doubted == 1:
        agreeing = "all" if votes.all() and n_methods > 1 else votes.sum() or "none"
        sentences.append(
            f"Of {others}, {agreeing} found {'the one left' if n_doubted else 'this change'} too."
        )
    elif n_changes > n_doubted:
        rest = f"other {n_changes - n_doubted:,}" if n_doubted else f"{n_changes:,} changes"
        sentences.append(f"{votes.all(axis=0).sum():,} of the {rest} were found by each of {others}.")
    return sentences


def _places(study: Study, positions: np.ndarray) -> str:
    more = f" and {len(positions) - 4:,} more" if len(positions) > 4 else ""
    return "; ".join(map(study.words.when, positions[:4])) + more or "none"


def _affordable_replicates(fit: Segmentation) -> int:
    advice = "cptkit.stability(fit) runs it, as does n_boot= or --n-boot."
    n, row = fit.series.sample.n, (TABLE | {CONSENSUS.name: CONSENSUS}).get(fit.method)
    if n > MAX_VALUES_RESAMPLED:
        raise NotApplicableError(
            f"Left out, since the series has over {MAX_VALUES_RESAMPLED:,} values. {advice}"
        )
    for n_boot, most in (_SLOW_REPLICATES if row and row.slow else _REPLICATES).items():
        if n <= most:
            return n_boot
    raise NotApplicableError(f"Left out, since refitting {fit.method} so often would take long. {advice}")


def _reading(found: float, chance: float) -> str:
    if np.isnan(found) or np.isnan(chance):
        return "Could not be checked"
    if chance > _DOUBTFUL:
        return "Doubtful: noise like this often looks like a change"
    if chance > _BORDERLINE:
        return "Borderline: it could be noise"
    return "Firm" if found >= 0.8 else "Unlikely to be noise, but its exact place is uncertain"


def _percent(share: float) -> str:
    return "unknown" if np.isnan(share) else f"{share:.0%}"
