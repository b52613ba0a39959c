"""Exact optimal partitioning under the loss min((x - level)^2, cap^2): Fearnhead and Rigaill (2019).

The cost of the data so far, as a function of the last segment's level, is piecewise quadratic. Each step
replaces it by the cost of a new segment wherever that is lower, and adds one point's loss.

In a long segment, about sqrt(length) pieces gather around its level, and few of them matter. For a block of
steps, each run of pieces that cannot hold the minimum is carried as one of them, which bounds the run from
above. If that piece comes through whole, the run gains what it gained. Otherwise the block is redone in full.
"""

import numpy as np

from cptkit.compiled.arithmetic import at
from cptkit.compiled.jit import checkpoint, inline, kernel, subroutine

# A piece is count * d^2 - 2 * pull * d + base, with d = level - origin, from the previous piece's right end
# to its own. The origin is its first point within the cap, so that distant levels cost no precision.
_PIECE = np.dtype([(name, "f8") for name in ("right", "origin", "count", "pull", "base")] + [("start", "i8")])
_Quadratic = tuple[float, float, float, float, int]

_TIE = 1e-9
_BLOCK = 64
# A run is not bundled within this share of the penalty of being replaced, which would only waste the block.
_MARGIN = 0.15


@inline
def _value(piece: _Quadratic, level: float) -> float:
    origin, count, pull, base, _ = piece
    return (count * (level - origin) - 2.0 * pull) * (level - origin) + base


@inline
def _store(pieces: np.ndarray, i: int, right: float, piece: _Quadratic) -> None:
    slot = pieces[at(i)]
    slot["right"] = right
    slot["origin"], slot["count"], slot["pull"], slot["base"], slot["start"] = piece


@inline
def _load(pieces: np.ndarray, i: int) -> _Quadratic:
    slot = pieces[at(i)]
    return slot["origin"], slot["count"], slot["pull"], slot["base"], slot["start"]


@inline
def _open_segment(
    pieces: np.ndarray, size: int, left: float, opening: float, start: int, out: np.ndarray
) -> int:
    """Write min(pieces, opening) to `out`, and return its size."""
    fresh, kept, pending = (0.0, 0.0, 0.0, opening, start), 0, False
    for i in range(size):
        piece, right = _load(pieces, i), pieces[at(i)]["right"]
        low, high = left, right
        if max(_value(piece, left), _value(piece, right)) > opening + _TIE:
            origin, count, pull, base, _ = piece
            discriminant = pull * pull + count * (opening - base) if count > 0.0 else 0.0
            if discriminant > 0.0:
                reach = np.sqrt(discriminant)
                low, high = (
                    max(left, origin + (pull - reach) / count),
                    min(right, origin + (pull + reach) / count),
                )
            else:
                high = low
        if low < high:
            if pending or low > left:
                _store(out, kept, low, fresh)
                kept += 1
            _store(out, kept, high, piece)
            kept += 1
        pending, left = low >= high or high < right, right
    if pending:
        _store(out, kept, left, fresh)
    return kept + pending


@inline
def _add_point(
    pieces: np.ndarray, size: int, left: float, x: float, cap: float, out: np.ndarray
) -> tuple[int, float, float, int]:
    """Write pieces + loss to `out`. Return its size, its minimum, and the level and start that attain it."""
    kept, least, best_level, best_start = 0, np.inf, 0.0, 0
    for i in range(size):
        end = pieces[at(i)]["right"]
        while left < end:
            origin, count, pull, base, start = _load(pieces, i)
            if x - cap <= left < x + cap:
                right, origin = min(end, x + cap), origin if count > 0.0 else x
                count, pull, base = count + 1.0, pull + (x - origin), base + (x - origin) ** 2
            else:
                right, base = min(end, x - cap) if left < x else end, base + cap * cap
            piece = (origin, count, pull, base, start)
            _store(out, kept, right, piece)
            # The loss has only concave kinks, so the least value is at the vertex of some piece.
            if count * base - pull * pull < count * (least - _TIE):
                least, best_level, best_start = base - pull * pull / count, origin + pull / count, start
            kept, left = kept + 1, right
    return kept, least, best_level, best_start


@subroutine
def _bundle(
    pieces: np.ndarray,
    size: int,
    level: float,
    least: float,
    slope: float,
    ceiling: float,
    out: np.ndarray,
    runs: np.ndarray,
) -> tuple[int, int]:
    """Copy to `out` with the runs merged, whose ends go in `runs`. Return how many pieces and runs there are.

    No level can gain on the best `level` by more than `slope` times their distance.
    """
    kept = n_runs = i = 0
    while i < size:
        stop = i
        while (
            0 < stop < size
            and pieces[stop]["start"] == pieces[i]["start"]
            and pieces[stop]["origin"] == pieces[i]["origin"]
        ):
            piece, left, right = _load(pieces, stop), pieces[stop - 1]["right"], pieces[stop]["right"]
            origin, count, pull, _, _ = piece
            if count == 0.0 or max(_value(piece, left), _value(piece, right)) > ceiling:
                break
            lowest = _value(piece, min(max(origin + pull / count, left), right))
            if lowest <= least + slope * max(level - left, right - level) + _TIE:
                break
            stop += 1
        if stop > i + 1:
            runs[n_runs, 0], runs[n_runs, 1], n_runs = i, stop, n_runs + 1
        stop = max(stop, i + 1)
        _store(out, kept, pieces[stop - 1]["right"], _load(pieces, (i + stop) // 2))
        kept, i = kept + 1, stop
    return kept, n_runs


@subroutine
def _unbundle(
    pieces: np.ndarray, size: int, saved: np.ndarray, runs: np.ndarray, n_runs: int, out: np.ndarray
) -> int:
    """Copy to `out` with the `saved` runs brought up to date. Return its size, or 0 if a run was cut."""
    kept = run = 0
    for i in range(size):
        now, first, stop = pieces[i], runs[run, 0], runs[run, 1]
        if run == n_runs or now["right"] <= saved[first - 1]["right"]:
            _store(out, kept, now["right"], _load(pieces, i))
            kept += 1
            continue
        whole = (
            i > 0
            and pieces[i - 1]["right"] == saved[first - 1]["right"]
            and now["right"] == saved[stop - 1]["right"]
        )
        if not whole or now["start"] != saved[first]["start"]:
            return 0
        then, run = saved[(first + stop) // 2], run + 1
        for j in range(first, stop):
            origin, count, pull, base, start = _load(saved, j)
            count, pull, base = (
                count + (now["count"] - then["count"]),
                pull + (now["pull"] - then["pull"]),
                base + (now["base"] - then["base"]),
            )
            _store(out, kept, saved[j]["right"], (origin, count, pull, base, start))
            kept += 1
    return kept


@kernel
def _resized(pieces: np.ndarray, size: int, capacity: int) -> np.ndarray:
    larger = np.empty(capacity, _PIECE)
    for i in range(size):
        larger[i] = pieces[i]
    return larger


@kernel
def extend_bounded(
    x: np.ndarray,
    cap: float,
    before: np.ndarray,
    best: np.ndarray,
    last: np.ndarray,
    levels: np.ndarray,
    penalty: float,
    bundle_from: int,
) -> None:
    """Set best[t] to the least of before[s] + penalty + loss(s, t), and record its s and its level.

    `before` is `best` itself in a penalised search, and the previous layer in a search by count. Pieces are
    bundled when there are more than `bundle_from`, which changes only the speed.
    """
    lowest, highest, done = np.inf, -np.inf, 0
    for value in x:
        lowest, highest = min(lowest, value - cap), max(highest, value + cap)
    while before[done] == np.inf:
        done += 1
    pieces, opened, size, work, redo = np.empty(64, _PIECE), np.empty(64, _PIECE), 1, 0, False
    _store(pieces, 0, highest, (0.0, 0.0, 0.0, before[done] + penalty, done))
    while done < x.size:
        stop, n_runs, saved, saved_size = min(done + _BLOCK, x.size), 0, pieces, size
        runs = np.zeros((size // 2 + 1, 2), np.int64)
        if size > bundle_from and not redo:
            ceiling = best[done] + (1 - _MARGIN) * (before[done] + penalty - best[done])
            pieces = np.empty(saved.size, _PIECE)
            size, n_runs = _bundle(
                saved, size, levels[done], best[done], 2 * cap * _BLOCK, ceiling, pieces, runs
            )
        for t in range(done, stop):
            if 2 * size + 3 > min(pieces.size, opened.size):
                pieces, opened = _resized(pieces, size, 4 * size + 6), np.empty(4 * size + 6, _PIECE)
            size = _open_segment(pieces, size, lowest, before[t] + penalty, t, opened)
            size, best[t + 1], levels[t + 1], last[t + 1] = _add_point(
                opened, size, lowest, x[t], cap, pieces
            )
            work = checkpoint(work + size)
        if n_runs:
            full = np.empty(size + saved_size, _PIECE)
            pieces, size = full, _unbundle(pieces, size, saved, runs, n_runs, full)
        redo = size == 0
        if redo:
            pieces, size = saved, saved_size
        else:
            done = stop
