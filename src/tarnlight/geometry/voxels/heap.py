"""Deals out blocks of 1 to 64 nodes on the device, and takes them back for blocks of the same length.

A kernel may take blocks or give them back, but not both: a list that grew while it shrank could hand one out twice.
"""

import warp as wp

from tarnlight.geometry.voxels.nodes import CELLS, Node

TOP, USED = 0, CELLS + 1  # the books: the end of all blocks so far, the first free one of each length, the nodes in use
BOOKS = USED + 1


@wp.func
def take_block(nodes: wp.array[Node], books: wp.array[int], count: int) -> int:
    wp.atomic_add(books, USED, count)
    first = books[count]
    while first != 0:
        found = wp.atomic_cas(books, count, first, nodes[first].link)
        if found == first:
            return first
        first = found
    return wp.atomic_add(books, TOP, count)


@wp.func
def give_block(nodes: wp.array[Node], books: wp.array[int], first: int, count: int) -> None:
    wp.atomic_sub(books, USED, count)
    nodes[first].link = wp.atomic_exch(books, count, first)
