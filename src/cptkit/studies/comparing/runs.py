"""Tables with several runs at one time, and times that are commits, whose order only the rows show."""

import graphlib

import numpy as np
import pandas as pd

from cptkit.core.series import ticks_of


def merge_runs(
    values: np.ndarray, labels: pd.Index, series: np.ndarray
) -> tuple[np.ndarray, pd.Index, np.ndarray, np.ndarray]:
    """The median of each series' rows at each time, in order: values, labels, series and the times' ranks."""
    if labels.hasnans:
        raise ValueError(
            f"row {labels.isna().argmax()} has no {labels.name or 'time'!r}, so it has no place."
        )
    codes, distinct = pd.factorize(labels)
    ticks = ticks_of(distinct)
    order = (
        _order_of_rows(codes, series, len(distinct)) if ticks is None else np.argsort(ticks, kind="stable")
    )
    keys = series * len(distinct) + order.argsort()[codes]
    if not (keys[1:] > keys[:-1]).all():
        medians = pd.DataFrame(values).groupby(keys).median()
        values, keys = medians.to_numpy(), medians.index.to_numpy()
    series, ranks = np.divmod(keys, len(distinct))
    return values, distinct[order[ranks]].rename(labels.name), series, ranks


def _order_of_rows(codes: np.ndarray, series: np.ndarray, count: int) -> np.ndarray:
    """An order of the labels that every series keeps. If they disagree, that of first appearance.

    A commit that the first series lacks is first seen after all the others, so appearance alone will not do.
    """
    own = pd.unique((series * count + codes)[np.argsort(series, kind="stable")])
    (earlier, later), together = (own[:-1] % count, own[1:] % count), own[:-1] // count == own[1:] // count
    if (later > earlier)[together].all():
        return np.arange(count)
    sorter: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter(dict.fromkeys(range(count), ()))
    for pair in pd.unique((later * count + earlier)[together]).tolist():
        sorter.add(*divmod(pair, count))
    try:
        return np.array(list(sorter.static_order()))
    except graphlib.CycleError:
        return np.arange(count)
