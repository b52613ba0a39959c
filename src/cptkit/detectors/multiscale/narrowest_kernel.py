"""Every solution of narrowest-over-threshold, as the threshold rises."""

import heapq

import numpy as np

from cptkit.compiled.jit import checkpoint, kernel
from cptkit.search.rank_tree import VACANT, nearest, rank_tree, set_rank


@kernel
def threshold_path(
    intervals: np.ndarray, weakest_first: np.ndarray, n_slots: int
) -> tuple[np.ndarray, np.ndarray]:
    """The moves (i adds candidate i, -i drops it), and how many are made before each interval falls out.

    `intervals` is sorted narrowest first, and a row holds three candidates: the first inside the interval,
    its own, and the last inside it. An interval is accepted unless it holds the candidate of a narrower
    accepted one. It then waits on that one, and is looked at again only when that one goes.
    """
    count = len(intervals)
    owners = rank_tree(n_slots)
    first_waiting, next_waiting = np.full(count, -1), np.full(count, -1)
    over, accepted = np.ones(count, np.bool_), np.zeros(count, np.bool_)
    undecided, leaving, moves = list(range(count)), [0 for _ in range(0)], [0 for _ in range(0)]
    made, fallen, work = np.empty(count + 1, np.int64), 0, 0
    while True:
        joining = -1
        if undecided:
            i = heapq.heappop(undecided)
            if not over[i]:
                continue
            slot, owner = nearest(owners, intervals[i, 0], 1, i)
            if slot <= intervals[i, 2]:
                next_waiting[i], first_waiting[owner] = first_waiting[owner], i
            else:
                joining, own = i, intervals[i, 1]
                for step in (-1, 1):
                    # Only an interval narrower than all between can reach over them to this candidate.
                    slot, owner = nearest(owners, own + max(step, 0), step, VACANT)
                    while owner > i:
                        if intervals[owner, 0] <= own <= intervals[owner, 2]:
                            leaving.append(owner)
                        slot, owner = nearest(owners, slot, step, owner)
        else:
            made[fallen] = len(moves)
            if fallen == count:
                return np.array(moves), made
            i, fallen = weakest_first[fallen], fallen + 1
            over[i] = False
            if accepted[i]:
                leaving.append(i)
        while leaving:
            i = leaving.pop()
            accepted[i] = False
            set_rank(owners, intervals[i, 1], VACANT)
            moves.append(-intervals[i, 1])
            next_waiting[i], first_waiting[i] = first_waiting[i], -1
            while i >= 0:
                heapq.heappush(undecided, i)
                i = next_waiting[i]
        if joining >= 0:
            accepted[joining] = True
            set_rank(owners, intervals[joining, 1], joining)
            moves.append(intervals[joining, 1])
        work = checkpoint(work + 100)
