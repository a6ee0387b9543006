"""The bricks of the surface: where they lie on the liquid's grid, and the arrays that they are built in."""

import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.geometry.bricks import ROW, SIDE, BrickField, field_value, node_index
from tarnlight.physics.liquid.grid import CORNER, REFINE

APRON = ROW + 2  # nodes along a brick, with one more on each side for gradients
COLUMNS = APRON * APRON
BY_WATER, BY_SOLID = 1, 2  # a brick's mark: the water may reach it; and some of its nodes do not see all around
SPRAY_ONE = float(1 << 16)  # one, in fixed point


@wp.struct
class Pool:
    capacity: int
    workers: int
    marks: wp.array[int]  # by brick; zero between builds
    wanted: wp.array[int]  # by brick, and one entry more for the scan; zero between builds
    slots: wp.array[int]  # its prefix sums
    corners: wp.array[wp.vec4i]  # by slot: the brick's first node, and its mark
    sprayed: wp.array[int]  # by slot: whether any kernel reached it
    spray: wp.array[int]  # by apron node: the sum of those kernels; zero between builds
    apron: wp.array[float]  # by apron node: the field that shades
    signs: wp.array[int]  # by apron column: a bit for each wet node
    # These are empty in a scene with no solids.
    sources: wp.array[int]  # by apron node: its strongest kernel, as `Blob.home` under the amount; zero between builds
    doubtful: wp.array[int]  # the apron nodes whose side matters, in any order; inverted if no surface is near
    doubts: wp.array[int]  # their number


@wp.func
def apron_index(slot: int, x: int, y: int, z: int) -> int:
    """Coordinates run from -1 to `ROW`."""
    return (((slot * APRON + y + 1) * APRON + z + 1) * APRON + x + 1) & 0x7FFFFFFF


@wp.func
def slots_in_use(pool: Pool) -> int:
    return wp.min(pool.slots[pool.slots.shape[0] - 1], pool.capacity)


@wp.func
def corner_node(pool: Pool, slot: int) -> wp.vec3i:
    corner = pool.corners[slot]
    return wp.vec3i(corner[0], corner[1], corner[2])


@wp.func
def depth_of(body: float, spray: float) -> float:
    """From the two parts of the wetness: how far a point lies under the surface, up to a cell either way."""
    wetness = float(body)
    if spray > 0.0:
        wetness = wp.length(wp.vec2(most(body, 0.0), spray))
    return 2.0 * least(wetness, 1.0) - 1.0


@wp.func
def is_free(pool: Pool, field: BrickField, slot: int, at: wp.vec3i) -> bool:
    """Whether a node may be shifted. One that `walls` has scaled may not, or water would show behind the wall."""
    return field.values[node_index(slot, at[0], at[1], at[2])] == pool.apron[apron_index(slot, at[0], at[1], at[2])]


@wp.func
def node_position(node: wp.vec3i) -> wp.vec3:
    return wp.vec3(node) * (1.0 / float(REFINE)) + wp.vec3(CORNER + 1.0e-5)  # one on a face is in the cell above


@wp.func
def value_at(field: BrickField, point: wp.vec3) -> float:
    """At a point that is given in cells of the grid."""
    return field_value(field, (point - wp.vec3(CORNER)) * float(REFINE))


@wp.func
def nodes_within(low: wp.vec3, high: wp.vec3) -> tuple[wp.vec3i, wp.vec3i]:
    """The first and last nodes in a box. The shift by a brick makes truncation round down."""
    first = wp.vec3i((low - wp.vec3(CORNER)) * float(REFINE) + wp.vec3(float(SIDE + 1)))
    last = wp.vec3i((high - wp.vec3(CORNER)) * float(REFINE) + wp.vec3(float(SIDE)))
    return first - wp.vec3i(SIDE), last - wp.vec3i(SIDE)


@wp.func
def bricks_holding(bricks: wp.vec3i, first: wp.vec3i, last: wp.vec3i, margin: int) -> tuple[wp.vec3i, wp.vec3i]:
    """The box of bricks, its end exclusive, that come within `margin` nodes of a box of nodes."""
    begin = wp.max(first - wp.vec3i(1 + margin), wp.vec3i()) / SIDE
    end = wp.min((last + wp.vec3i(SIDE + margin)) / SIDE, bricks)
    return begin, end


@wp.func
def mark_bricks(marks: wp.array[int], bricks: wp.vec3i, low: wp.vec3, high: wp.vec3) -> None:
    """Writes a one for the bricks that hold any node in a box. Threads that meet here all write the same value."""
    first, last = nodes_within(low, high)
    begin, end = bricks_holding(bricks, first, last, 0)
    for z in range(begin[2], end[2]):
        for y in range(begin[1], end[1]):
            for x in range(begin[0], end[0]):
                marks[(z * bricks[1] + y) * bricks[0] + x] = 1
