"""A set of changes, each with its kind and the judge's odds on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_NAME = np.dtype("U15")

SIGNAL_KINDS = np.array(["mean", "slope", "trend"], _NAME)
"""The names of a STEP, a BEND and a BREAK."""


class Changes(NamedTuple):
    """Sorted places, with what changes at each, and the log odds that it matters."""

    places: np.ndarray
    kinds: np.ndarray
    odds: np.ndarray

    @classmethod
    def of(
        cls,
        places: np.ndarray | Sequence[int],
        kinds: np.ndarray | Sequence[str] | str = "mean",
        odds: np.ndarray | Sequence[float] | float = np.inf,
    ) -> "Changes":
        """Kinds and odds are one for each place, or one for all."""
        count = len(places)
        return cls(np.asarray(places, np.int64), np.full(count, kinds, _NAME), np.full(count, odds, float))

    def where(self, chosen: np.ndarray) -> "Changes":
        return Changes(self.places[chosen], self.kinds[chosen], self.odds[chosen])

    def without(self, others: "Changes") -> "Changes":
        return self.where(~np.isin(self.places, others.places)) if len(self.places) else self

    def joined(self, *others: "Changes") -> "Changes":
        merged = Changes(*map(np.concatenate, zip(self, *others, strict=True)))
        return merged.where(merged.places.argsort(kind="stable"))

    def among(self, rows: np.ndarray) -> "Changes":
        """Changes that were found in these rows alone, as changes of the whole series."""
        return self._replace(places=rows[self.places])

    def within(self, rows: np.ndarray) -> "Changes":
        """The inverse of `among`. Those with none of the rows between them become one."""
        places = rows.searchsorted(self.places)
        return self._replace(places=places).where((np.diff(places, prepend=0) > 0) & (places < len(rows)))

    @property
    def codes(self) -> np.ndarray:
        """STEP, BEND or BREAK for each change of the signal."""
        return SIGNAL_KINDS.searchsorted(self.kinds)

    @property
    def of_signal(self) -> "Changes":
        """Those in level or slope, under the names of `SIGNAL_KINDS`."""
        kinds = np.where(self.kinds == "meanvar", "mean", self.kinds)
        return self._replace(kinds=kinds).where((kinds[:, None] == SIGNAL_KINDS).any(axis=1))


NONE = Changes.of([])
