"""The material that a cell shows from too far away to tell its voxels apart."""

import warp as wp

from tarnlight.compute.intrinsics import count_bits
from tarnlight.geometry.voxels.nodes import (
    CELLS,
    Node,
    child_index,
    fetch_node,
    first_cell,
    has,
    material_in,
    split_cells,
)
from tarnlight.geometry.voxels.reading import Volume, nodes_of

HALF_Y, HALF_X, HALF_Z, ODD_Y = (
    wp.uint64(sum(1 << cell for cell in range(CELLS) if cell >> bit & 1)) for bit in (3, 1, 5, 2)
)


@wp.func
def _thinner(cells: wp.uint64, half: wp.uint64) -> wp.uint64:
    """Those in `half` or else the others, whichever are fewer but not none."""
    within, without = count_bits(cells & half), count_bits(cells & ~half)
    return cells & wp.where(without == 0 or (within != 0 and within <= without), half, ~half)


@wp.func
def _outermost(occupied: wp.uint64) -> int:
    """A cell on the node's thin side, which is the one in the open."""
    return first_cell(_thinner(_thinner(_thinner(_thinner(occupied, HALF_Y), HALF_X), HALF_Z), ODD_Y))


@wp.func
def plain_likeness(volume: Volume, parent: Node, top: int, first: int) -> int:
    """Of the cell `first` in a node at the level `top`; zero if it is not plain, or a node on the way down is not."""
    node, level, cell = (
        Node(parent.occupied, parent.palette, parent.link, parent.low, parent.high),
        int(top),
        int(first),
    )
    while has(split_cells(node, level), cell):
        node = fetch_node(nodes_of(volume), child_index(node, cell))
        level -= 1
        for code in range(4):
            if (node.palette >> (8 * code)) & 255 > volume.plain or (level == 0 and node.link != 0):
                return 0
        cell = _outermost(node.occupied)
    material = material_in(nodes_of(volume), node, level, cell)
    return wp.where(material > volume.plain, 0, material)
