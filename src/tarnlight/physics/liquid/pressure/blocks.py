"""A coarser pressure grid: a block of 2 x 2 x 2 retired cells has one unknown (Losasso, Gibou and Fedkiw 2004).

That belongs to the block's first cell. The pressure is hydrostatic within the block, so still water stays still,
and its inner faces are solved exactly afterwards, so every cell ends free of divergence.
"""

import warp as wp

from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.pressure.multigrid import Hierarchy
from tarnlight.physics.liquid.solids.boundary import corner_of


@wp.func
def is_merged(heads: wp.array[int], cell: int) -> bool:
    """`heads` gives each cell's block by its first cell, or zero; it is empty while the grid is uniform."""
    if heads.shape[0] == 0:
        return False
    return heads[cell] != 0


@wp.func
def child_of(grid: Grid, head: int, number: int) -> int:
    return head + wp.dot(corner_of(number), grid.stride)


@wp.func
def link_between(heads: wp.array[int], a: int, b: int) -> float:
    """One over the distance between the unknowns of two neighbouring cells, or zero if they have the same."""
    if is_merged(heads, a) and heads[a] == heads[b]:
        return 0.0
    return 2.0 / float(2 + int(is_merged(heads, a)) + int(is_merged(heads, b)))


@wp.func
def multiply_block(grid: Grid, heads: wp.array[int], h: Hierarchy, head: int) -> wp.vec2:
    """A block's row of the matrix, times `h.result`."""
    here, total = h.result[head], wp.vec2()
    for axis in range(3):
        for upper in range(2):
            step = (2 * upper - 1) * grid.stride[axis]
            if is_merged(heads, head + 2 * step):
                total += 2.0 * (here - h.result[head + 2 * step])
            else:
                for number in range(8):
                    if corner_of(number)[axis] == upper:
                        cell = child_of(grid, head, number)
                        link = wp.where(upper == 0, h.rows[cell].low[axis], h.rows[cell].high[axis])
                        total += link * (here - h.result[cell + step])
    return total
