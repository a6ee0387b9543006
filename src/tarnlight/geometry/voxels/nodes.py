"""The nodes of a tree of voxels. Each has 4 x 4 x 4 cells; a cell of a leaf, at level 0, is one voxel.

A cell is empty, all of one material, or *split*: a child describes it. An occupied cell has a code of two bits, which
picks its material from the node's palette. Above the leaves code 3 means split, and a node's children lie together in
the order of their cells. A leaf of more than four materials links to a byte for each voxel instead.
"""

import warp as wp

from tarnlight.compute.intrinsics import count_bits, either
from tarnlight.compute.kernels import record

CELLS, SPLIT, MOST_DEPTH = 64, 3, 7
FOAM, WATER, LEVELS = 239, 240, 16  # the last materials of a volume with water: foam, then ever fuller voxels
TICKS = 60  # of that water, in a second
FULL_WATER = WATER + LEVELS - 1
RAW_NODES = 2  # that a leaf's bytes take up
ONE, NONE, EVERY = wp.uint64(1), wp.uint64(0), wp.uint64(2**64 - 1)


@record
class Node:
    occupied: wp.uint64  # a bit a cell
    palette: int  # a byte a code
    link: int  # its first child or its bytes; zero for neither, since that is the root's place
    low: wp.uint64  # the two bits of the codes
    high: wp.uint64


@wp.func_native(
    either("int4 v = __ldg((int4*)nodes.data + i); return *(wp::vec2ul*)&v;", "return ((wp::vec2ul*)nodes.data)[i];")
)
def _fetch_half(nodes: wp.array[Node], i: wp.int64) -> wp.vec2ul: ...


@wp.func
def fetch_node(nodes: wp.array[Node], index: int) -> Node:
    """For a kernel that writes none."""
    a, b = (
        _fetch_half(nodes, wp.int64(2) * wp.int64(index)),
        _fetch_half(nodes, wp.int64(2) * wp.int64(index) + wp.int64(1)),
    )
    return Node(a[0], int(a[1]), int(a[1] >> wp.uint64(32)), b[0], b[1])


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
def first_cell(cells: wp.uint64) -> int:
    return count_bits(~cells & (cells - ONE))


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
def cells_of(node: Node, material: int) -> wp.uint64:
    """Those that its palette gives a material, which is not 0."""
    second, third, fourth = (node.palette >> 8) & 255, (node.palette >> 16) & 255, (node.palette >> 24) & 255
    is_low, is_high = second == material or fourth == material, third == material or fourth == material
    cells = node.occupied & wp.where(is_low, node.low, ~node.low) & wp.where(is_high, node.high, ~node.high)
    return wp.where(is_low or is_high or node.palette & 255 == material, cells, NONE)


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
def _locate(nodes: wp.array[Node], depth: int, voxel: wp.vec3i) -> wp.vec3i:
    """The material of the plain cell around a voxel, its level and its node."""
    index, level = int(0), depth - 1
    while has(split_cells(nodes[index], level), cell_of(voxel, level)):
        index = child_index(nodes[index], cell_of(voxel, level))
        level -= 1
    return wp.vec3i(material_in(nodes, nodes[index], level, cell_of(voxel, level)), level, index)


@wp.func
def material_at(nodes: wp.array[Node], depth: int, voxel: wp.vec3i) -> int:
    return _locate(nodes, depth, voxel)[0]


@wp.func
def holds_any(nodes: wp.array[Node], depth: int, corner: wp.vec3i, grain: int, materials: wp.vec2i) -> bool:
    """Of a range of materials, in an aligned cube that is 2^`grain` voxels across. It goes by Morton's order."""
    n = wp.int64(0)
    while n < wp.int64(1) << wp.int64(3 * grain):
        voxel = wp.vec3i(corner)
        for bit in range(grain):
            octant = int((n >> wp.int64(3 * bit)) & wp.int64(7))
            voxel += wp.vec3i(octant & 1, (octant >> 1) & 1, octant >> 2) * (1 << bit)
        found = _locate(nodes, depth, voxel)
        if found[0] >= materials[0] and found[0] < materials[1]:
            return True
        level, leaf = int(found[1]), nodes[found[2]]
        if level == 0 and grain >= 2 and leaf.link == 0:  # its palette speaks for the whole leaf
            level = 1
            for code in range(4):
                material = (leaf.palette >> (8 * code)) & 255
                if (material != 0 and material >= materials[0] and material < materials[1]) or (
                    materials[0] == 0 and leaf.occupied != EVERY
                ):
                    return True
        n += wp.int64(1) << wp.int64(6 * level)
    return False
