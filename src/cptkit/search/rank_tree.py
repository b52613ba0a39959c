"""A row of slots, some holding a rank, that finds the nearest rank below a bound in logarithmic time."""

import numpy as np

from cptkit.compiled.jit import kernel, subroutine

VACANT = 2**62


@subroutine
def set_rank(tree: np.ndarray, slot: int, rank: int) -> None:
    node = slot + tree.size // 2
    tree[node] = rank
    while node > 1:
        node //= 2
        tree[node] = min(tree[2 * node], tree[2 * node + 1])


@subroutine
def nearest(tree: np.ndarray, slot: int, step: int, bound: int) -> tuple[int, int]:
    """The first slot with a rank below `bound`, from `slot` on in the direction `step`, and that rank."""
    leaves, far_child = tree.size // 2, (step + 1) // 2
    node = slot + leaves
    while tree[node] >= bound:
        while node % 2 == far_child:
            node //= 2
        node += step
    while node < leaves:
        node = 2 * node + 1 - far_child
        if tree[node] >= bound:
            node += step
    return node - leaves, tree[node]


@kernel
def rank_tree(n_slots: int) -> np.ndarray:
    """Vacant slots, but for the first and the last, whose rank of -1 ends every search."""
    leaves = 2
    while leaves < n_slots:
        leaves *= 2
    tree = np.full(2 * leaves, VACANT)
    for slot in (0, n_slots - 1):
        set_rank(tree, slot, -1)
    return tree
