"""The nodes beside solids. Each takes the water of its own side, and a thin wall hides the change of side.

Where a wall parts water from air, the field is scaled by the distance from the wall's middle. It then passes through
zero there, wherever the nodes fall, and the free surface keeps its height right up to the wall.
"""

import warp as wp

from tarnlight.compute.intrinsics import least, most, take_number
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.bricks import SIDE, BrickField, node_index
from tarnlight.geometry.solids import is_only_terrain
from tarnlight.physics.liquid.grid import REFINE, Grid
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary, within_walls
from tarnlight.physics.liquid.surface.body import Body, kept_index, nearest_kept
from tarnlight.physics.liquid.surface.pool import (
    APRON,
    BY_SOLID,
    COLUMNS,
    Pool,
    apron_index,
    corner_node,
    depth_of,
    node_position,
    slots_in_use,
)
from tarnlight.physics.liquid.surface.sampling import SURE, layer_range, wetness_from
from tarnlight.physics.liquid.surface.sides import NO_EXIT, RAMP, SHADED, find_sides
from tarnlight.physics.liquid.surface.spray import spray_from

kernel_module(__name__, hasty=True)

# The cells around a node: with no solid; or else all dry, all full, each one or the other, or with a free surface.
OPEN, DRY, FULL, PARTED, SHORE = range(5)


@wp.func
def _depths(grid: Grid, boundary: Boundary, body: Body, spray: wp.vec2i, point: wp.vec3, reach: float) -> wp.vec2:
    """Under the surface: as rays find it, and as it is shaded, which is unscaled and reaches through the wall."""
    sides = find_sides(grid, boundary, within_walls(grid, point), reach)
    own, other, across, turn = float(0.0), float(0.0), float(0.0), int(0)  # across: at a node on the other side
    while turn == 0 or (turn == 1 and sides.offset <= reach) or (turn == 2 and own < 0.0 and other > -0.99):
        home = wp.where(turn == 0, sides.own, sides.other)
        at = point - sides.normal * (float(turn >> 1) / float(REFINE))
        across = -1.0
        if home[0] != 0:
            across = depth_of(wetness_from(grid, boundary, body, home, at), spray_from(grid, boundary, home, spray))
        own = wp.where(turn == 0, across, own)
        other = wp.where(turn < 2, across, other)
        turn += 1
    contrast, depth = wp.smoothstep(0.1, 0.4, wp.max(wp.abs(own - other), across - own)), float(own)
    if own < 0.0 and other > own:
        mirrored = -wp.max(across, 0.02 + 0.25 * wp.abs(sides.normal[1]))
        depth = wp.lerp(own, mirrored, contrast * wp.smoothstep(0.35, 0.7, -own))
    depth *= wp.lerp(1.0, wp.clamp(sides.offset / RAMP, 0.01, 1.0), contrast)
    return wp.vec2(depth, wp.where(wp.abs(own) > 0.7 and wp.abs(other) < wp.abs(own), other, own))


@wp.func
def _kind_around(grid: Grid, boundary: Boundary, body: Body, at: wp.vec3i) -> int:
    driest, wettest, shore = float(1.0), float(0.0), float(0.0)
    low, high = nearest_kept(grid, at - wp.vec3i(1)), nearest_kept(grid, at + wp.vec3i(1))
    for y in range(low[1], high[1] + 1):
        found = layer_range(grid, boundary, body, low, high, y)
        driest = least(driest, found[0])
        wettest = most(wettest, found[1])
        shore = most(shore, found[3])
    if wettest < SURE:
        return DRY
    return wp.where(driest > 1.0 - SURE, FULL, wp.where(shore < SURE, PARTED, SHORE))


@wp.func
def _write_node(pool: Pool, field: BrickField, slot: int, at: wp.vec3i, depths: wp.vec2) -> None:
    values = -depths * (float(REFINE) * field.spacing)
    if wp.min(at) >= 0 and wp.max(at) <= SIDE:
        field.values[node_index(slot, at[0], at[1], at[2])] = values[0]
    pool.apron[apron_index(slot, at[0], at[1], at[2])] = values[1]


@wp.kernel
def list_doubtful(first: int, grid: Grid, boundary: Boundary, body: Body, pool: Pool, field: BrickField) -> None:
    """Of the nodes that `evaluate_columns` took for open water, those whose side matters."""
    start, end, step = my_part(slots_in_use(pool) * COLUMNS, first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        slot, x, z = item // COLUMNS, item % APRON - 1, (item // APRON) % APRON - 1
        if pool.corners[slot][3] != BY_SOLID:
            continue
        layer, kind, sprayed = int(-1), int(OPEN), pool.sprayed[slot] != 0
        for y in range(-1, APRON - 1):
            local, node = wp.vec3i(x, y, z), apron_index(slot, x, y, z)
            at = wp.vec3i(node_position(corner_node(pool, slot) + local))
            if layer != at[1]:
                layer = at[1]
                kind = OPEN
                if boundary.sees[kept_index(grid, at)] != SEES_ALL:
                    kind = _kind_around(grid, boundary, body, at)
            if kind == SHORE or (kind != OPEN and kind != FULL and sprayed and pool.spray[node] != 0):
                pool.doubtful[take_number(pool.doubts, 0)] = node
                continue
            if kind == PARTED and wp.min(local) >= 0 and wp.max(local) <= SIDE:
                pool.doubtful[take_number(pool.doubts, 0)] = ~node
            elif kind == DRY:
                _write_node(pool, field, slot, local, wp.vec2(-1.0))
            elif kind == FULL:
                _write_node(pool, field, slot, local, wp.vec2(1.0))
            if sprayed:
                pool.spray[node] = 0
                pool.sources[node] = 0


@wp.kernel
def part_sides(first: int, grid: Grid, boundary: Boundary, body: Body, pool: Pool, field: BrickField) -> None:
    start, end, step = my_part(pool.doubts[0], first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        entry = pool.doubtful[item]
        node = wp.max(entry, ~entry)
        slot = node // (COLUMNS * APRON)
        at = wp.vec3i(node % APRON, (node // COLUMNS) % APRON, (node // APRON) % APRON) - wp.vec3i(1)
        point, spray = node_position(corner_node(pool, slot) + at), wp.vec2i(pool.spray[node], pool.sources[node])
        if spray[0] != 0:
            pool.spray[node] = 0
            pool.sources[node] = 0
        reach = wp.where(is_only_terrain(boundary.solids, point), -NO_EXIT, wp.where(entry < 0, RAMP, SHADED))
        _write_node(pool, field, slot, at, _depths(grid, boundary, body, spray, point, reach))
