"""Paths through the subsets of some candidate changes. `bounds` is 0, the sorted candidates, and n."""

import heapq

import numpy as np

from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine
from cptkit.models.costs import Cost
from cptkit.search.contrasts import EMPTY, Piece, join, piece
from cptkit.search.rank_tree import VACANT, nearest, rank_tree, set_rank


@subroutine
def _saving(cost: Cost, start: int, split: int, end: int) -> float:
    return piece(cost, start, end)[0] - join(piece(cost, start, split), piece(cost, split, end))[0]


@kernel
def elimination_order(cost: Cost, bounds: np.ndarray) -> np.ndarray:
    """The candidates' indices, as the one that saves least between its neighbours is dropped each time."""
    last = bounds.size - 1
    before, after = np.arange(-1, last), np.arange(1, last + 2)
    savings, order = np.full(last + 1, np.nan), np.empty(last - 1, np.int64)
    heap = [(0.0, 0) for _ in range(0)]
    for i in range(1, last):
        savings[i] = _saving(cost, bounds[i - 1], bounds[i], bounds[i + 1])
        heapq.heappush(heap, (savings[i], i))
    count, work = 0, 0
    while heap:
        saving, i = heapq.heappop(heap)
        if saving != savings[i]:
            continue
        order[count], savings[i], count = i, np.nan, count + 1
        after[before[i]], before[after[i]] = after[i], before[i]
        for j in (before[i], after[i]):
            if 0 < j < last:
                savings[j] = _saving(cost, bounds[before[j]], bounds[j], bounds[after[j]])
                heapq.heappush(heap, (savings[j], j))
        work = checkpoint(work + 300)
    return order[:count]


@inline
def _read(pieces: np.ndarray, i: int) -> Piece:
    return pieces[i, 0], pieces[i, 1], pieces[i, 2], pieces[i, 3], pieces[i, 4], pieces[i, 5]


@subroutine
def _store(pieces: np.ndarray, slot: int, value: Piece) -> None:
    """Set a leaf of a binary tree in which each node joins its two children."""
    node = slot + len(pieces) // 2
    while node:
        for entry in range(6):
            pieces[node, entry] = value[entry]
        node //= 2
        value = join(_read(pieces, 2 * node), _read(pieces, 2 * node + 1))


@kernel
def path_misfits(cost: Cost, bounds: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The whole series' misfit with no change, and after each move: i adds candidate i, and -i drops it.

    Nothing is subtracted, so a huge change cannot drown a small one, and a continuous line is refitted
    as a whole in logarithmic time.
    """
    present = rank_tree(bounds.size)
    pieces, misfits = np.zeros((present.size, 6)), np.empty(moves.size + 1)
    _store(pieces, 0, piece(cost, bounds[0], bounds[-1]))
    misfits[0], work = pieces[1, 0], 0
    for step, move in enumerate(moves):
        i = abs(move)
        left = nearest(present, i - 1, -1, VACANT)[0]
        right = nearest(present, i + 1, 1, VACANT)[0]
        set_rank(present, i, 0 if move > 0 else VACANT)
        _store(pieces, left, piece(cost, bounds[left], bounds[i if move > 0 else right]))
        _store(pieces, i, piece(cost, bounds[i], bounds[right]) if move > 0 else EMPTY)
        misfits[step + 1] = pieces[1, 0]
        work = checkpoint(work + 300)
    return misfits
