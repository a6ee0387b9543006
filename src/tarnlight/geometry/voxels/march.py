"""The innermost loop of a walk: along a line, to the first cell that is not of one material.

A step crosses a cell, the eight around it or the rest of the node, at whatever level. The voxel that the line is in is
kept in integers, and moves on by one face at a time, so it slips between no two.
"""

# mypy: disable-error-code="empty-body"

import itertools
from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import count_bits, floor_to_int, highest_bit, lowest
from tarnlight.compute.kernels import record
from tarnlight.geometry.voxels.nodes import (
    CELLS,
    MOST_DEPTH,
    NONE,
    Node,
    bit_of,
    cells_of,
    child_index,
    fetch_node,
    has,
    material_in,
    split_cells,
)

OCTANT = 0x330033  # the 2 x 2 x 2 cells at a node's first corner
LAST = CELLS - 1
Ancestors: Any = wp.types.vector(MOST_DEPTH, int)


@record
class Line:
    """In voxels, and mirrored so that it runs down every axis. A mirrored voxel is the complement of the true one."""

    origin: wp.vec3
    speed: wp.vec3
    slowness: wp.vec3
    flips: wp.vec3i  # all ones where it is mirrored


@wp.struct
class Place:
    voxel: wp.vec3i  # mirrored
    distance: float
    times: wp.vec3  # at which the line crosses three planes, one of which it came here by
    steps: int


@record
class Stop:
    place: Place
    node: Node
    level: int
    cell: int  # it is split if that was too fine to enter


def _cells_ahead(falling: int, cell: int) -> int:
    """Those that a line may go on to, given a bit for each axis that it runs down."""
    ats = (cell >> 2 * axis & 3 for axis in range(3))
    spans = (range(at + 1) if falling >> axis & 1 else range(at, 4) for axis, at in enumerate(ats))
    return sum(1 << x + 4 * y + 16 * z for x, y, z in itertools.product(*spans))


_AHEAD = ", ".join(f"{_cells_ahead(falling, LAST - rise)}ull" for falling in range(8) for rise in range(CELLS))


@wp.func_native(f"static const unsigned long long ahead[] = {{{_AHEAD}}}; return ahead[entry];")
def _ahead(entry: int) -> wp.uint64: ...


@wp.func_native("return (a & bits) | (b & ~bits);")
def _blend(bits: int, a: int, b: int) -> int: ...


@wp.func
def _rise(voxel: wp.vec3i, shift: int, mirror: int) -> int:
    """The left shift that makes the bit of the voxel's cell a mask's sign."""
    bits = _blend(15, _blend(3, voxel[0] >> shift, (voxel[1] * 4) >> shift), (voxel[2] * 16) >> shift)
    return (bits & LAST) ^ mirror


@wp.func
def _is_set(cells: wp.uint64, rise: int) -> bool:
    return wp.int64(cells << wp.uint64(rise)) < wp.int64(0)


@wp.func
def _is_entered(node: Node, shift: int, rise: int, finest: float) -> bool:
    return _is_set(node.low & node.high, rise) and wp.cast((127 + shift) * (1 << 23), wp.float32) > finest


@wp.func
def axis_of(place: Place) -> int:
    """Of the face that the line came by, or -1 at its start."""
    t = place.distance
    return wp.where(place.times[0] == t, 0, wp.where(place.times[1] == t, 1, wp.where(place.times[2] == t, 2, -1)))


@wp.func
def cross(line: Line, start: Place, grain: int) -> Place:
    """Out of the aligned cube that is 2^`grain` voxels across. Along the other axes it stays within that, and never
    goes back."""
    kept, voxel, place = -1 << grain, start.voxel, Place()
    near = wp.vec3i(voxel[0] & kept, voxel[1] & kept, voxel[2] & kept)
    place.times = wp.cw_mul(line.origin - wp.vec3(near), line.slowness)
    place.distance = lowest(place.times)
    there = wp.min(wp.max(floor_to_int(line.origin - place.distance * line.speed), near), voxel)
    by_x, by_y = place.times[0] == place.distance, place.times[1] == place.distance
    place.voxel = wp.vec3i(
        wp.where(by_x, near[0] - 1, there[0]),
        wp.where(by_y and not by_x, near[1] - 1, there[1]),
        wp.where(by_x or by_y, there[2], near[2] - 1),
    )
    place.steps = start.steps + 1
    return place


@wp.struct
class _State:
    """Fields are assigned in place, whereas Warp follows each branch with a choice for every variable that it set."""

    place: Place
    node: Node
    shift: int  # twice the level
    rise: int
    others: wp.uint64


@wp.func
def march(nodes: wp.array[Node], depth: int, line: Line, start: Place, end: float, passing: int, cone: float) -> Stop:
    """It stops at `end` too, which must lie within the root, and at a cell narrower than `cone` times the distance."""
    falling = line.flips + wp.vec3i(1)
    mirror, row = wp.dot(falling, wp.vec3i(3, 12, 48)), CELLS * wp.dot(falling, wp.vec3i(1, 2, 4))
    ancestors, top, s = Ancestors(), 2 * depth - 2, _State()
    s.place = start
    s.node = fetch_node(nodes, 0)
    s.shift = top
    while True:
        s.rise = _rise(s.place.voxel, s.shift, mirror)
        while _is_entered(s.node, s.shift, s.rise, 1.0 + cone * s.place.distance):
            index = s.node.link + count_bits((s.node.low & s.node.high) << wp.uint64(s.rise)) - 1
            s.shift = s.shift - 2
            ancestors[s.shift >> 1] = index
            s.node = fetch_node(nodes, index)
            s.rise = _rise(s.place.voxel, s.shift, mirror)
        s.others = s.node.occupied
        if passing != 0:
            s.others = ~cells_of(s.node, passing)
            if s.shift == 0 and s.node.link != 0 and material_in(nodes, s.node, 0, LAST - s.rise) == passing:
                s.others = ~bit_of(LAST - s.rise)
        if _is_set(s.others, s.rise):
            break
        grain = wp.where(int(s.others >> wp.uint64(~s.rise & 42)) & OCTANT == 0, 1, 0)
        grain = wp.where((s.others & _ahead(row + s.rise)) == NONE, 2, grain)
        before = wp.vec3i(s.place.voxel)
        s.place = cross(line, s.place, s.shift + grain)
        if not s.place.distance < end:
            break
        moved = (before[0] ^ s.place.voxel[0]) | (before[1] ^ s.place.voxel[1]) | (before[2] ^ s.place.voxel[2])
        if (moved >> s.shift) & ~3 != 0:
            s.shift = wp.min(highest_bit(moved) & 30, top)
            s.node = fetch_node(nodes, ancestors[s.shift >> 1])
    return Stop(s.place, s.node, s.shift >> 1, LAST - s.rise)


@wp.func
def _thinner(cells: wp.uint64, half: wp.uint64) -> wp.uint64:
    within, without = count_bits(cells & half), count_bits(cells & ~half)
    return cells & wp.where(without == 0 or (within != 0 and within <= without), half, ~half)


_HALVES = [
    wp.uint64(sum(1 << cell for cell in range(CELLS) if cell >> bit & 1)) for bit in (3, 1, 5, 2, 0, 4)
]  # along y, x and z, coarsely and then finely


@wp.func
def material_of_stop(nodes: wp.array[Node], stop: Stop, plain: int) -> int:
    """For a split cell, that of a voxel on its thin side, which is the one in the open. Zero if a material over `plain`
    lies near that."""
    s = stop
    while has(split_cells(s.node, s.level), s.cell):
        s.node = fetch_node(nodes, child_index(s.node, s.cell))
        s.level = s.level - 1
        for code in range(4):
            if (s.node.palette >> (8 * code)) & 255 > plain or (s.level == 0 and s.node.link != 0):
                return 0
        cells = wp.uint64(s.node.occupied)
        for n in range(wp.static(len(_HALVES))):
            cells = _thinner(cells, wp.static(_HALVES[n]))
        s.cell = count_bits(cells - bit_of(0))
    return material_in(nodes, s.node, s.level, s.cell)
