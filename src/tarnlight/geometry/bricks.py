"""A sparse scalar field in bricks of 8 x 8 x 8 trilinear cells, negative inside the liquid."""

import warp as wp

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
