"""Second opinions: whether other methods find the changes that stand, and whether they come back."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cptkit.api import MethodSpec, detector_from
from cptkit.core.display import counted
from cptkit.core.series import Series
from cptkit.models.kinds import kind_of
from cptkit.registry import TABLE, Method
from cptkit.reporting.section import NotApplicableError, Section
from cptkit.reporting.study import Study
from cptkit.result.assumptions import is_persistent, noise_faults
from cptkit.result.segmentation import Segmentation
from cptkit.studies.failures import describe
from cptkit.studies.uncertainty.stability import stability

MARGIN = 5
MAX_VALUES_COMPARED = 1_000_000
_MAX_ROWS_IF_QUADRATIC = 2_000
_N_OTHERS = 3
_BY_CHANCE = 0.1
_FAULTS = {"memory": "memory", "tails": "outliers"}


def agreement_section(study: Study, others: Mapping[str, MethodSpec] | None) -> Section:
    fit, changepoints = study.fit, study.fit.changepoints[study.stands]
    if others is None and fit.series.values.size > MAX_VALUES_COMPARED:
        raise NotApplicableError(
            f"Left out, since the series has over {MAX_VALUES_COMPARED:,} values. cptkit compare runs it."
        )
    if not (others := others or _second_opinions(fit)):
        faults = " and ".join(_FAULTS[each] for each in sorted(_faults(fit)))
        raise NotApplicableError(
            f"No other quick method finds changes in {kind_of(fit.change_in).words} here"
            + (
                f" and allows for this series' {faults}. One that does not would find false ones."
                if faults
                else "."
            )
        )
    lower = np.minimum(changepoints - MARGIN, study.intervals[study.stands, 0])
    upper = np.maximum(changepoints + MARGIN, study.intervals[study.stands, 1])

    adjusted = _without_season(study)
    section, votes = Section(), []
    for label, spec in others.items():
        try:
            other = detector_from(spec).fit(adjusted)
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
            "The verdicts do not rest on this."
            + " The others were given the series without its season."
            * (adjusted is not fit.series)
        )
    return section


def stability_section(study: Study, n_boot: int) -> Section:
    if len(study.fit.changepoints) == 0:
        raise NotApplicableError("There is no change to check.")
    if study.fit.series.values.shape[1] > 1:
        raise NotApplicableError("This check takes one column. Report on each column to have it.")
    if n_boot == 0:
        raise NotApplicableError("Left out, as asked.")
    result = stability(study.fit, n_boot=n_boot, margin=MARGIN, progress=False)
    section = Section(
        lead=f"The noise was resampled {result.n_boot} times, and the method run again on each new series.",
        remarks=[
            f"Found again is how often a change came back within {MARGIN} observations. That says "
            "how firm its "
            "place is, and not whether it is real."
        ],
    )
    for cp, found in result.tidy()[["cp", "stability"]].to_numpy(float)[study.shown]:
        share = "unknown" if np.isnan(found) else f"{found:.0%}"
        section.rows.append({"When": study.words.when(int(cp)), "Found again": share})
    if result.errors:
        failed = counted(len(result.errors), "refit")
        section.notices.append(f"{failed} failed, and are in no share. The first: {result.errors[0]}")
    return section


def _without_season(study: Study) -> Series:
    """The series without any season that the fit's model has, which other methods would take for changes."""
    series, season = study.fit.series, study.fit.model.season
    if not np.ndim(season):
        return series
    sample = replace(series.sample.with_values(series.sample.values - season), covariates=None)
    values = sample.values if sample.missing is None else np.where(sample.missing, np.nan, sample.values)
    return Series(series.spread(values), series.labels, sample)


def _faults(fit: Segmentation) -> set[str]:
    """What a method must allow for here.

    False changes hide memory from their residuals, but not from the model.
    """
    # A season that the method missed is in its residuals, but the others are given the series without it.
    faults = set() if np.ndim(fit.model.season) > np.ndim(fit.season) else set(dict(noise_faults(fit)))
    noise = fit.evidence.noise
    return faults | (
        {"memory"} if noise is not None and is_persistent(noise.rho, fit.series.sample.n) else set()
    )


def _second_opinions(fit: Segmentation) -> dict[str, MethodSpec]:
    """Other methods that look for the same kind of change, and whose assumptions the series meets."""
    sample, family, faults = fit.series.sample, fit.settings.get("family"), _faults(fit)
    shared = {"change_in": fit.change_in} | ({"family": family} if family not in (None, "gaussian") else {})
    shared |= {name: each for name, each in fit.request.options.items() if name == "min_change"}
    own = TABLE.get(fit.method)
    asked = [] if own is None else [own]
    chosen: dict[str, MethodSpec] = {}
    for row in sorted(TABLE.values(), key=lambda row: row.rank or math.inf):
        if (
            len(chosen) < _N_OTHERS
            and not (row.custom or row.extra or row.single or row.alias_of)
            and not any(_same_answers(row, other) for other in asked)
            and fit.change_in in row.change_in
            and faults <= set(row.allows)
            and (row.multivariate or sample.values.shape[1] == 1)
            and set(sample.inputs) <= {"covariates", *row.inputs}
            and (row.any_index or not sample.tied)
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
    return 0 < len(reaches) < n_extra and n_extra * reaches.mean() / n > _BY_CHANCE


def _agreement(study: Study, votes: list[np.ndarray], rows: list[dict[str, str]]) -> str:
    """What the other methods say of the changes that stand.

    Agreement never speaks for one that could be noise.
    """
    if not study.stands.any():
        n_finding = sum(row["Changes found"] != "0" for row in rows)
        return f"Of {counted(len(rows), 'other method')}, {n_finding or 'none'} found a change."
    sentences = []
    if (n_idle := len(rows) - len(votes)) > 0:
        idle = counted(n_idle, "other method")
        sentences.append(f"{idle} found so many changes that some would fall near these by chance.")
    if votes:
        table, others = np.array(votes), counted(len(votes), "other method")
        if table.shape[1] == 1:
            agreeing = "all" if table.all() and len(votes) > 1 else table.sum() or "none"
            sentences.append(f"Of {others}, {agreeing} found the change that stands too.")
        else:
            shared = f"{table.all(axis=0).sum():,} of the {table.shape[1]:,} changes that stand"
            sentences.append(f"{'Each of ' * (len(votes) > 1)}{others} found {shared}.")
    return " ".join(sentences)


def _places(study: Study, positions: np.ndarray) -> str:
    more = f" and {len(positions) - 4:,} more" if len(positions) > 4 else ""
    return "; ".join(map(study.words.when, positions[:4])) + more or "none"
