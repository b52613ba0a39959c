"""The default method, from the data to the answer."""

from collections.abc import Sequence
from typing import Any

from cptkit.core.contract import Finding, Sample
from cptkit.core.options import require_length
from cptkit.detectors.auto.changes import Changes
from cptkit.detectors.auto.channels import channels_of, holiday_rows, penalty_in_force
from cptkit.detectors.auto.columns import components, unite
from cptkit.detectors.auto.decomposition import change_penalty
from cptkit.detectors.auto.gains import Gains
from cptkit.detectors.auto.report import report
from cptkit.detectors.auto.requests import (
    filled,
    of_kind,
    outliers_as_changes,
    thinned,
    without_brief_excursions,
)
from cptkit.detectors.auto.residuals import with_own_seasons, with_residual_changes
from cptkit.detectors.auto.selection import decompose
from cptkit.detectors.auto.weighted import Weighted
from cptkit.models.penalties import Penalty, choose_penalty, penalty_settings
from cptkit.models.scaling import Sigma


def auto(
    data: Sample,
    *,
    change_in: str | None = None,
    period: float | str | Sequence[float | str] | None = None,
    holidays: Any = None,
    penalty: Penalty | None = None,
    n_changes: int | None = None,
    max_changes: int | None = None,
    min_size: int | None = None,
    sigma: Sigma | None = None,
    seed: int = 0,
) -> Finding:
    """The changes that a person would mark, whatever their kind, the season and the noise.

    Parameters
    ----------
    change_in : str, default any
        Report only changes in "mean", "trend", "slope", "var", "meanvar" or "shape". The rest is fitted too.
    period : float, duration or list, default the calendar's, and any that it finds
        Each season's length: in steps of the usual spacing, such as 12, or as a duration, such as "1D", "7D",
        "1M" or "1Y". 0 means no season.
    holidays : list of dates, default none
        Days whose own effect is no change.
    covariates : array or frame
        Series whose effect is steady, such as a price or a control. Changes are sought in what is left.
    penalty : str or float, default none: the fitted judge decides
        A name or a number. A change then stands if it saves this much deviance under the noise fitted to it.
    min_size : int or duration, default none
        The shortest segment. Shorter excursions are then episodes, and outliers as long are segments.
    sigma : float
        The deviation of independent noise, in the data's units. Changes in level and slope are then judged by
        `penalty`, or MBIC, and no others are sought.

    References
    ----------
    The method is cptkit's own, and its page in the manual describes it.
    """
    choose_penalty(penalty, n_changes, max_changes)
    if sigma is not None and change_in in ("var", "meanvar", "shape"):
        raise ValueError(f"sigma does not apply to change_in={change_in!r}, which fits the spread itself.")
    if sigma is not None and data.is_rate:
        raise ValueError("with exposure the series holds counts, so sigma does not apply.")
    least = min_size or 1
    require_length(data, least, n_changes)
    holiday, deviance = holiday_rows(data, holidays), penalty_in_force(data, penalty, sigma)

    # 1. Each column's seasons, and the changes in its level and slope that the judge lets stand.
    channels = channels_of(data, period, holiday, deviance, sigma)
    weighted = {} if data.weights is None else {i: Weighted.of(data, i, each) for i, each in channels.items()}
    fits = {i: weighted[i].decomposed() if weighted else decompose(each) for i, each in channels.items()}
    # 2. The columns share their changes, and those of their leading components.
    judged = [*fits.values(), *map(decompose, components(list(fits.values()), data.n))]
    changes = unite([(each, each.found) for each in judged], data.n)
    finders = {column: each.found.places for column, each in fits.items()}
    fits = {column: each.with_changes(changes) for column, each in fits.items()}
    # 3. Changes in what is left: its spread, memory, season or shape.
    if sigma is None and not (data.is_rate and change_in is None):
        changes = with_residual_changes(changes, list(fits.values()), data.n, change_in, seed)
    # 4. What the user asked for.
    if min_size is not None:
        for fit in fits.values():
            changes = changes.joined(outliers_as_changes(fit, min_size).without(changes))
        fits = {column: without_brief_excursions(each, min_size) for column, each in fits.items()}
    gains, wanted = Gains(fits.values()), of_kind(changes, change_in)
    reported = thinned(wanted, gains, data.n, least, max_changes if n_changes is None else n_changes)
    if n_changes is not None:
        reported = filled(reported, gains, data.n, least, n_changes, change_in or _commonest(reported))
    # 5. The model of the series, given its changes.
    changes = reported.joined(changes.without(wanted).without(reported))
    fits = {column: with_own_seasons(each, changes).with_changes(changes) for column, each in fits.items()}
    fits |= {column: each.refitted(fits[column]) for column, each in weighted.items()}
    due = change_penalty(data.n) if deviance is None else deviance
    settings = penalty_settings(due if penalty is None else penalty, due) | {"min_size": least}
    return report(data, fits, reported, finders, holiday, change_in, settings)


def _commonest(changes: Changes) -> str:
    kinds = changes.kinds.tolist()
    return max(kinds, key=kinds.count, default="mean")
