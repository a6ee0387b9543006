"""The nodes of a tree of voxels. Each has 4 x 4 x 4 cells; a cell of a leaf, at level 0, is one voxel.

A cell is empty, all of one material, or *split*: a child describes it. An occupied cell has a code of two bits, which
picks its material from the node's palette. Above the leaves code 3 means split, and a node's children lie together in
the order of their cells. A leaf of more than four materials links to a byte for each voxel instead.
"""

import warp as wp

from tarnlight.compute.intrinsics import count_bits
from tarnlight.compute.kernels import record

CELLS, SPLIT, MOST_DEPTH = 64, 3, 7
RAW_NODES = 2  # that a leaf's bytes take up
ONE, NONE, EVERY = wp.uint64(1), wp.uint64(0), wp.uint64(2**64 - 1)
OCTANT = wp.uint64(0x330033)  # the 2 x 2 x 2 cells at a node's first corner


@record
class Node:
    occupied: wp.uint64  # a bit a cell
    palette: int  # a byte a code
    link: int  # its first child or its bytes; zero for neither, since that is the root's place
    low: wp.uint64  # the two bits of the codes
    high: wp.uint64


@wp.func
def cell_of(voxel: wp.vec3i, level: int) -> int:
    """In the node at `level` that holds the voxel."""
    shift = 2 * level
    return ((voxel[0] >> shift) & 3) | (((voxel[1] >> shift) & 3) << 2) | (((voxel[2] >> shift) & 3) << 4)


@wp.func
def corner_of(cell: int, level: int) -> wp.vec3i:
    """From its node's corner, in voxels."""
    return wp.vec3i(cell & 3, (cell >> 2) & 3, cell >> 4) * (1 << (2 * level))


@wp.func
def bit_of(cell: int) -> wp.uint64:
    return ONE << wp.uint64(cell)


@wp.func
def has(cells: wp.uint64, cell: int) -> bool:
    return (cells & bit_of(cell)) != NONE


@wp.func
def rank_in(cells: wp.uint64, cell: int) -> int:
    return count_bits(cells & (bit_of(cell) - ONE))


@wp.func
def split_cells(node: Node, level: int) -> wp.uint64:
    return wp.where(level > 0, node.low & node.high, NONE)


@wp.func
def child_index(node: Node, cell: int) -> int:
    return node.link + rank_in(node.low & node.high, cell)


@wp.func
def linked_count(node: Node, level: int) -> int:
    """The length of the block that it links to."""
    return wp.where(level > 0, count_bits(node.low & node.high), wp.where(node.link != 0, RAW_NODES, 0))


@wp.func_native("return ((unsigned char*)(nodes.data + link))[cell];")
def _raw(nodes: wp.array[Node], link: int, cell: int) -> int: ...  # type: ignore[empty-body]


@wp.func_native("((unsigned char*)(nodes.data + link))[cell] = material;")
def set_raw(nodes: wp.array[Node], link: int, cell: int, material: int) -> None: ...


@wp.func
def material_in(nodes: wp.array[Node], node: Node, level: int, cell: int) -> int:
    """Of a cell that is not split; zero where it is empty."""
    if level == 0 and node.link != 0:
        return _raw(nodes, node.link, cell)
    code = wp.where(has(node.low, cell), 1, 0) + wp.where(has(node.high, cell), 2, 0)
    return wp.where(has(node.occupied, cell), (node.palette >> (8 * code)) & 255, 0)


@wp.func
def plain_node(material: int) -> Node:
    """At any level."""
    return Node(wp.where(material != 0, EVERY, NONE), material, 0, NONE, NONE)


@wp.func
def plain_material(node: Node) -> int:
    """That fills the whole node, or -1."""
    is_plain = (node.occupied == NONE or node.occupied == EVERY) and (node.low | node.high) == NONE and node.link == 0
    return wp.where(is_plain, node.palette, -1)


@wp.func
def material_at(nodes: wp.array[Node], depth: int, voxel: wp.vec3i) -> int:
    index, level = int(0), depth - 1
    while has(split_cells(nodes[index], level), cell_of(voxel, level)):
        index = child_index(nodes[index], cell_of(voxel, level))
        level -= 1
    return material_in(nodes, nodes[index], level, cell_of(voxel, level))


@wp.func
def holds_any(nodes: wp.array[Node], depth: int, corner: wp.vec3i, grain: int) -> bool:
    """Of an aligned cube that is 2^`grain` voxels across, and smaller than the root."""
    index, level = int(0), depth - 1
    while level > grain >> 1 and has(split_cells(nodes[index], level), cell_of(corner, level)):
        index = child_index(nodes[index], cell_of(corner, level))
        level -= 1
    cells = wp.where(grain == 2 * level + 1, OCTANT, ONE) << wp.uint64(cell_of(corner, level))
    return (nodes[index].occupied & cells) != NONE
