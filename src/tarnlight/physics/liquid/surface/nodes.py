"""Fills bricks: wetness becomes distance at their nodes, then come their crossed cells, gradients and velocities."""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.bricks import (
    AIR,
    ROW,
    SIDE,
    WATER,
    BrickField,
    brick_number,
    node_index,
    pack_cells,
    unpack_corner,
)
from tarnlight.physics.liquid.grid import REFINE, Grid, centre_of, spline_weights
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary
from tarnlight.physics.liquid.surface.body import Body, kept_index
from tarnlight.physics.liquid.surface.pool import (
    APRON,
    BY_SOLID,
    COLUMNS,
    SPRAY_ONE,
    Pool,
    apron_index,
    corner_node,
    depth_of,
    node_position,
    slots_in_use,
)
from tarnlight.physics.liquid.surface.sampling import column_through, layer_of

kernel_module(__name__)


@wp.kernel
def evaluate_columns(first: int, grid: Grid, body: Body, pool: Pool, field: BrickField) -> None:
    """As if there were no solids."""
    start, end, step = my_part(slots_in_use(pool) * COLUMNS, first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        slot, x, z = item // COLUMNS, item % APRON - 1, (item // APRON) % APRON - 1
        foot = node_position(corner_node(pool, slot) + wp.vec3i(x, -1, z))
        column, layer = column_through(grid, foot), int(foot[1]) - 3
        window = wp.vec3()  # the layers around `layer`, interpolated to this column
        sprayed, by_solid = pool.sprayed[slot] != 0, pool.corners[slot][3] == BY_SOLID
        is_inner = wp.min(x, z) >= 0 and wp.max(x, z) <= SIDE
        for n in range(APRON):
            y = foot[1] + float(n) * (1.0 / float(REFINE))
            while layer < int(y):
                layer += 1
                window = wp.vec3(window[1], window[2], layer_of(grid, body, column, layer + 1))
            node, spray = apron_index(slot, x, n - 1, z), float(0.0)
            if sprayed:
                spray = float(pool.spray[node]) * (1.0 / SPRAY_ONE)
                if not by_solid:
                    pool.spray[node] = 0
            value = depth_of(wp.dot(window, spline_weights(y - float(layer) - 0.5)), spray)
            value *= -float(REFINE) * field.spacing
            pool.apron[node] = value
            if is_inner and n >= 1 and n <= ROW:
                field.values[node_index(slot, x, n - 1, z)] = value


@wp.func
def _crossed_cells(some: int, every: int) -> int:
    """A bit for each layer of cells between columns, from the nodes that are wet in some of them and in every one."""
    return (some | (some >> 1)) & ~(every & (every >> 1)) & ((1 << SIDE) - 1)


@wp.func
def _span(bits: int) -> wp.vec2i:
    """The lowest set bit, and one past the highest."""
    span = wp.vec2i(SIDE, 0)
    for n in range(SIDE):
        if ((bits >> n) & 1) != 0:
            span = wp.vec2i(wp.min(span[0], n), n + 1)
    return span


@wp.kernel
def find_crossed_cells(pool: Pool, field: BrickField) -> None:
    slot = wp.tid()
    if slot >= slots_in_use(pool):
        return
    pool.sprayed[slot] = 0
    crossed = wp.vec3i()  # a bit for each layer of cells, along each axis
    for z in range(SIDE):
        for x in range(SIDE):
            i = slot * COLUMNS + (z + 1) * APRON + x + 1
            some = pool.signs[i] | pool.signs[i + 1] | pool.signs[i + APRON] | pool.signs[i + APRON + 1]
            every = pool.signs[i] & pool.signs[i + 1] & pool.signs[i + APRON] & pool.signs[i + APRON + 1]
            cells = _crossed_cells(some, every)
            if cells != 0:
                crossed = wp.vec3i(crossed[0] | (1 << x), crossed[1] | cells, crossed[2] | (1 << z))
    corner = corner_node(pool, slot)
    number = brick_number(field.bricks, corner / SIDE)
    if crossed[0] == 0:
        field.table[number] = wp.vec2i(wp.where(field.values[node_index(slot, 0, 0, 0)] < 0.0, WATER, AIR), 0)
        return
    begin = wp.vec3i()
    end = wp.vec3i()
    for axis in range(3):
        span = _span(crossed[axis])
        begin[axis] = span[0]
        end[axis] = span[1]
    field.table[number] = wp.vec2i(slot, pack_cells(begin, end))
    wp.atomic_min(field.crossed, 0, corner + begin)
    wp.atomic_max(field.crossed, 1, corner + end)


@wp.func
def _motion_of_layer(grid: Grid, body: Body, point: wp.vec3, y: int) -> wp.vec4:
    low = wp.min(wp.vec3i(point - wp.vec3(0.5)), grid.size - wp.vec3i(2))
    t = wp.min(point - centre_of(low), wp.vec3(1.0))
    i = low[0] * grid.stride[0] + wp.min(y, grid.size[1] - 1) * grid.stride[1] + low[2]
    j = i + grid.stride[0]
    near = wp.lerp(fetch4(body.motion, i), fetch4(body.motion, i + 1), t[2])
    return wp.lerp(near, wp.lerp(fetch4(body.motion, j), fetch4(body.motion, j + 1), t[2]), t[0])


@wp.func
def _change(pool: Pool, node: int, stride: int, rise: float, by_wall: bool) -> float:
    """Over two nodes. A step in a level surface beside a wall is the water behind that, and is left out."""
    here = fetch(pool.apron, node)
    before, after = here - fetch(pool.apron, node - stride), fetch(pool.apron, node + stride) - here
    gentler = wp.where(wp.abs(before) < wp.abs(after), before, after)
    if by_wall:
        return wp.lerp(before + after, 2.0 * gentler, wp.smoothstep(0.03, 0.08, wp.abs(after - before) / rise))
    return before + after


@wp.kernel
def shade_nodes(first: int, grid: Grid, boundary: Boundary, body: Body, pool: Pool, field: BrickField) -> None:
    """At the corners of crossed cells."""
    start, end, step = my_part(slots_in_use(pool) * ROW * ROW, first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        slot, x, z = item // (ROW * ROW), item % ROW, (item // ROW) % ROW
        column, some, every = slot * COLUMNS + (z + 1) * APRON + x + 1, int(0), int(-1)
        for dz in range(-1, 2):
            for dx in range(-1, 2):
                signs = pool.signs[column + (wp.clamp(z + dz, 0, SIDE) - z) * APRON + wp.clamp(x + dx, 0, SIDE) - x]
                some |= signs
                every &= signs
        if _crossed_cells(some, every) == 0:
            continue
        box = field.table[brick_number(field.bricks, corner_node(pool, slot) / SIDE)][1]
        rows = wp.vec2i(unpack_corner(box)[1], unpack_corner(box >> 12)[1])
        foot = node_position(corner_node(pool, slot) + wp.vec3i(x, 0, z))
        layer, below, above, by_solid = int(-1), wp.vec4(), wp.vec4(), pool.corners[slot][3] == BY_SOLID
        for y in range(rows[0], rows[1] + 1):
            i = apron_index(slot, x, y, z)
            rise = fetch(pool.apron, i + COLUMNS) - fetch(pool.apron, i - COLUMNS)
            is_level = by_solid and wp.abs(0.5 * rise / field.spacing - 1.0) < 0.3
            if is_level:
                at = wp.vec3i(node_position(corner_node(pool, slot) + wp.vec3i(x, y, z)))
                is_level = boundary.sees[kept_index(grid, at)] != SEES_ALL
            gradient = wp.vec4(_change(pool, i, 1, rise, is_level), rise, _change(pool, i, APRON, rise, is_level), 0.0)
            height = foot[1] + float(y) * (1.0 / float(REFINE)) - 0.5
            if layer != int(height):
                layer = int(height)
                below = _motion_of_layer(grid, body, foot, layer)
                above = _motion_of_layer(grid, body, foot, layer + 1)
            motion = wp.lerp(below, above, height - float(layer))
            motion *= float(REFINE) * field.spacing / wp.max(motion[3], 1.0e-12)
            field.gradients[node_index(slot, x, y, z)] = wp.vec4h(gradient * (0.5 / field.spacing))
            field.velocities[node_index(slot, x, y, z)] = wp.vec4h(wp.vec4(motion[0], motion[1], motion[2], 0.0))
