"""Which bricks the surface may cross, and their slots in the pool."""

import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.bricks import AIR, SIDE, WATER, BrickField, brick_of_number
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Grid, spline_weights
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.surface.body import Body, forget_cell, nearest_kept
from tarnlight.physics.liquid.surface.pool import BY_SOLID, BY_WATER, Pool, mark_bricks, node_position
from tarnlight.physics.liquid.surface.sampling import SURE, layer_range
from tarnlight.physics.liquid.tiles import SIDES, TILE_CELLS, Tiles

kernel_module(__name__)

EMPTY_BOX = 1 << 30
LEEWAY = 0.05  # of wetness, within which `balance` can always shift the surface


@wp.kernel
def follow_tiles(
    first: int, grid: Grid, tiles: Tiles, shown: wp.array[int], body: Body, pool: Pool, bricks: wp.vec3i
) -> None:
    """Dries the tiles that the water has left since the last build, and marks the bricks around the others."""
    tile = first + wp.tid()
    listed = tiles.ranks[tile + 1] - tiles.ranks[tile]
    if listed == 0 and shown[tile] == 0:
        return
    shown[tile] = listed
    corner = wp.cw_mul(coordinates(tiles.size, tile), SIDES)
    if listed != 0:
        mark_bricks(pool.marks, bricks, wp.vec3(corner) - wp.vec3(1.0), wp.vec3(corner + SIDES) + wp.vec3(1.0))
    else:
        for n in range(TILE_CELLS):
            forget_cell(body, wp.dot(corner + coordinates(SIDES, n), grid.stride))


@wp.kernel
def survey_bricks(first: int, grid: Grid, boundary: Boundary, body: Body, pool: Pool, field: BrickField) -> None:
    """A B-spline stays within the range of its coefficients, which bounds each layer of a brick's nodes."""
    number = first + wp.tid()
    kind = int(AIR)
    if pool.marks[number] == BY_WATER:
        corner = SIDE * brick_of_number(field.bricks, number)
        foot = wp.vec3i(node_position(corner))
        low = nearest_kept(grid, foot - wp.vec3i(1))
        high = nearest_kept(grid, wp.vec3i(node_position(corner + wp.vec3i(SIDE))) + wp.vec3i(1))
        layer, lows, highs = foot[1] - 3, wp.vec3(), wp.vec3()
        nodes, cells, by_solid = wp.vec2(2.0, -1.0), wp.vec2(2.0, -1.0), bool(False)
        for n in range(SIDE + 1):
            y = node_position(corner + wp.vec3i(n))[1]
            while layer < int(y):
                layer += 1
                found = layer_range(grid, boundary, body, low, high, layer + 1)
                lows = wp.vec3(lows[1], lows[2], found[0])
                highs = wp.vec3(highs[1], highs[2], found[1])
                cells = wp.vec2(least(cells[0], found[0]), most(cells[1], found[1]))
                by_solid = by_solid or found[2] > 0.0
            weights = spline_weights(y - float(layer) - 0.5)
            nodes = wp.vec2(least(nodes[0], wp.dot(weights, lows)), most(nodes[1], wp.dot(weights, highs)))
        some_air, some_water = nodes[0] < 0.5 + LEEWAY, nodes[1] > 0.5 - LEEWAY
        if by_solid:
            pool.marks[number] = BY_SOLID
            some_air = cells[0] < 1.0 - SURE
            some_water = cells[1] > SURE
        kind = wp.where(some_water, WATER, AIR)
        if some_air and some_water:
            pool.wanted[number] = 1
    field.table[number] = wp.vec2i(kind, 0)


@wp.kernel
def assign_slots(first: int, pool: Pool, field: BrickField) -> None:
    number = first + wp.tid()
    if number == 0:
        field.crossed[0] = wp.vec3i(EMPTY_BOX)
        field.crossed[1] = wp.vec3i()
        pool.doubts[0] = 0
    if (pool.wanted[number] | pool.marks[number]) != 0:
        slot = pool.slots[number]
        if pool.wanted[number] != 0 and slot < pool.capacity:
            brick = SIDE * brick_of_number(field.bricks, number)
            pool.corners[slot] = wp.vec4i(brick[0], brick[1], brick[2], pool.marks[number])
            field.table[number] = wp.vec2i(slot, 0)
        pool.wanted[number] = 0
        pool.marks[number] = 0
