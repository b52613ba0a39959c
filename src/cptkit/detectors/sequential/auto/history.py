"""The readings that a monitor remembers."""

import numpy as np

from cptkit.detectors.sequential.auto.constants import ARCHIVE, RECENT

# The columns. TICK is the reading's time label as a number, in seconds for a date, or NaN.
# EXPECTED allows for the readings just before. USUAL, the level and season, does not, and WIDTH is about it.
POSITION, TICK, VALUE, EXPECTED, USUAL, WIDTH = range(6)
N_COLUMNS = 6


class History:
    """A table that is only ever added to or replaced, so that a shallow copy keeps its state.

    The latest readings are all there. Of the older ones, only one in each `stride` positions is.
    """

    def __init__(self, rows: np.ndarray | None = None, stride: int = 1) -> None:
        self._table = np.empty((0, N_COLUMNS)) if rows is None else rows
        self.size, self.stride = len(self._table), stride

    @property
    def rows(self) -> np.ndarray:
        return self._table[: self.size]

    @property
    def archive(self) -> np.ndarray:
        """Evenly thinned readings that reach as far back as any do."""
        return self.rows[_thinned(self.rows, self.stride)[-ARCHIVE:]]

    def add(self, rows: np.ndarray) -> None:
        size = self.size + len(rows)
        if size > len(self._table):
            self._table = np.concatenate((self.rows, np.empty((max(len(rows), self.size // 2), N_COLUMNS))))
        self._table[self.size : size], self.size = rows, size

    def row_at(self, position: float) -> int:
        """The first row at or after a position."""
        return int(self.rows[:, POSITION].searchsorted(position))

    def trimmed(self, seconds: float) -> "History":
        """Without the oldest readings. If the rest would span less than this, it is thinned instead."""
        if self.size <= ARCHIVE + RECENT:
            return self
        rows, stride = self.rows, self.stride
        while len(kept := _thinned(rows, stride)) > ARCHIVE:
            if not 0 < rows[-1, TICK] - rows[kept[-ARCHIVE], TICK] < seconds:
                break
            stride *= 2
        kept = kept[-ARCHIVE:]
        return History(np.concatenate((rows[kept[kept < len(rows) - RECENT]], rows[-RECENT:])), stride)


def _thinned(rows: np.ndarray, stride: int) -> np.ndarray:
    """The first of the rows in each `stride` positions."""
    return np.flatnonzero(np.diff(rows[:, POSITION].astype(np.int64) // stride, prepend=-(2**62)))
