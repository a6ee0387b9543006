"""Deals out blocks of 1 to 64 nodes on the device, and takes them back for blocks of the same length.

A kernel may take blocks or give them back, but not both: a list that grew while it shrank could hand one out twice.
"""

import warp as wp

from tarnlight.compute.intrinsics import lowest_bit
from tarnlight.geometry.voxels.nodes import CELLS, Node

LISTS = 32  # of free blocks for each length, since threads that meet at one take turns
TOP, USED = 0, 1  # the books: the end of all blocks so far and the nodes in use, then each list's first block
BOOKS = LISTS * (CELLS + 1)


@wp.func
def take_block(nodes: wp.array[Node], books: wp.array[int], count: int, taker: int) -> int:
    wp.atomic_add(books, USED, count)
    stocked = int(0)
    for n in range(LISTS):
        stocked |= wp.where(books[LISTS * count + (taker + n) % LISTS] != 0, 1 << n, 0)
    while stocked != 0:
        entry = LISTS * count + (taker + lowest_bit(stocked)) % LISTS
        first = books[entry]
        while first != 0:
            found = wp.atomic_cas(books, entry, first, nodes[first].link)
            if found == first:
                return first
            first = found
        stocked &= stocked - 1
    return wp.atomic_add(books, TOP, count)


@wp.func
def give_block(nodes: wp.array[Node], books: wp.array[int], first: int, count: int, giver: int) -> None:
    wp.atomic_sub(books, USED, count)
    nodes[first].link = wp.atomic_exch(books, LISTS * count + giver % LISTS, first)
