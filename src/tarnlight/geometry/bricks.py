"""A sparse scalar field in bricks of 8 x 8 x 8 trilinear cells, negative inside the liquid."""

import warp as wp

from tarnlight.compute.intrinsics import fetch

SIDE = 8  # cells along a brick
ROW = SIDE + 1  # nodes along a brick: it repeats those that it shares with its neighbours
NODES = ROW**3
AIR, WATER = -1, -2  # the slots of bricks that the surface does not cross


@wp.struct
class BrickField:
    """Brick (i, j, k) is number `(k * bricks.y + j) * bricks.x + i`, and its node (x, y, z) is at `node_index`.

    The liquid is where the field is negative, between `lower` and `upper`. The field carries on through those walls
    and into solids, so that water wets them.
    """

    origin: wp.vec3
    spacing: float
    bricks: wp.vec3i
    lower: wp.vec3  # the walls, a hair wider than the liquid's bounds, so that a ray meets a flush floor first
    upper: wp.vec3
    # By brick: its slot, or AIR or WATER; then the box of cells that the surface crosses, as `pack_cells` gives it.
    table: wp.array[wp.vec2i]
    # Two corners, in cells from the origin, of the box that holds every crossed cell; the second is exclusive.
    crossed: wp.array[wp.vec3i]
    values: wp.array[float]  # by node, in metres near the surface
    gradients: wp.array[wp.vec4h]  # by node, from central differences; valid at the corners of crossed cells
    velocities: wp.array[wp.vec4h]  # by node, in m/s; valid at the corners of crossed cells


@wp.func
def node_index(slot: int, x: int, y: int, z: int) -> int:
    return slot * NODES + (z * ROW + y) * ROW + x


@wp.func
def pack_cells(first: wp.vec3i, end: wp.vec3i) -> int:
    """A box of cells within one brick, `end` exclusive, at four bits a coordinate."""
    return first[0] | (first[1] << 4) | (first[2] << 8) | (end[0] << 12) | (end[1] << 16) | (end[2] << 20)


@wp.func
def unpack_corner(bits: int) -> wp.vec3i:
    """The first corner of a packed box; shift it down by twelve bits for the second."""
    return wp.vec3i(bits & 15, (bits >> 4) & 15, (bits >> 8) & 15)


@wp.func
def brick_number(bricks: wp.vec3i, brick: wp.vec3i) -> int:
    return (brick[2] * bricks[1] + brick[1]) * bricks[0] + brick[0]


@wp.func
def brick_of_number(bricks: wp.vec3i, number: int) -> wp.vec3i:
    return wp.vec3i(number % bricks[0], (number // bricks[0]) % bricks[1], number // (bricks[0] * bricks[1]))


@wp.func
def field_value(field: BrickField, p: wp.vec3) -> float:
    """At `p` cells from the origin. In a brick that the surface does not cross only the sign has meaning."""
    cell = wp.min(wp.max(wp.vec3i(p), wp.vec3i()), SIDE * field.bricks - wp.vec3i(1))
    brick = cell / SIDE
    slot = field.table[brick_number(field.bricks, brick)][0]
    if slot < 0:
        return wp.where(slot == WATER, -field.spacing, field.spacing)
    t = p - wp.vec3(cell)
    local = cell - SIDE * brick
    value = float(0.0)
    for z in range(2):
        for y in range(2):
            node = node_index(slot, local[0], local[1] + y, local[2] + z)
            weight = wp.where(y == 0, 1.0 - t[1], t[1]) * wp.where(z == 0, 1.0 - t[2], t[2])
            value += weight * wp.lerp(fetch(field.values, node), fetch(field.values, node + 1), t[0])
    return value
