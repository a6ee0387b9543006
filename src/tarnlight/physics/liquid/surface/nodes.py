"""Fills bricks: wetness becomes distance at their nodes, then come their crossed cells, gradients and velocities."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.bricks import (
    AIR,
    ROW,
    SIDE,
    WATER,
    BrickField,
    brick_of_number,
    node_index,
    pack_cells,
    unpack_corner,
)
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Grid, centre_of, clamped_index, spline_weights
from tarnlight.physics.liquid.surface.body import Body
from tarnlight.physics.liquid.surface.pool import (
    APRON,
    COLUMNS,
    REFINE,
    SPRAY_ONE,
    Pool,
    apron_index,
    node_position,
    slots_in_use,
    want_bricks,
)

kernel_module(__name__)

EMPTY_BOX = 1 << 30


@wp.kernel
def want_body(first: int, grid: Grid, body: Body, pool: Pool, bricks: wp.vec3i) -> None:
    """A B-spline stays within the range of its coefficients, so it crosses a half only where two neighbours do."""
    i = first + wp.tid()
    at = coordinates(grid.size, i)
    for axis in range(3):
        if at[axis] + 1 < grid.size[axis] and (body.wetness[i] > 0.5) != (body.wetness[i + grid.stride[axis]] > 0.5):
            low = centre_of(at) - wp.vec3(1.5)
            low[axis] += 1.0
            want_bricks(pool, bricks, low, centre_of(at) + wp.vec3(1.5))


@wp.kernel
def assign_slots(grid: Grid, body: Body, pool: Pool, field: BrickField) -> None:
    number = wp.tid()
    if number == 0:
        field.crossed[0] = wp.vec3i(EMPTY_BOX)
        field.crossed[1] = wp.vec3i()
    slot = pool.slots[number]
    if pool.wanted[number] != 0 and slot < pool.capacity:
        pool.owners[slot] = number
    middle = node_position(SIDE * brick_of_number(field.bricks, number) + wp.vec3i(SIDE // 2))
    field.table[number] = wp.vec2i(wp.where(body.wetness[clamped_index(grid, wp.vec3i(middle))] > 0.5, WATER, AIR), 0)
    pool.wanted[number] = 0


@wp.func
def _layer(grid: Grid, body: Body, rows: wp.vec3i, columns: wp.vec3i, wx: wp.vec3, wz: wp.vec3, y: int) -> float:
    total = float(0.0)
    for i in range(3):
        k = rows[i] + wp.min(y, grid.size[1] - 1) * grid.stride[1]
        total += wx[i] * wp.dot(
            wz, wp.vec3(body.wetness[k + columns[0]], body.wetness[k + columns[1]], body.wetness[k + columns[2]])
        )
    return total


@wp.kernel
def evaluate_columns(first: int, grid: Grid, body: Body, pool: Pool, field: BrickField) -> None:
    column = first + wp.tid()
    slot = column // COLUMNS
    if slot >= slots_in_use(pool):
        return
    x = column % APRON - 1
    z = (column // APRON) % APRON - 1
    foot = node_position(SIDE * brick_of_number(field.bricks, pool.owners[slot]) + wp.vec3i(x, -1, z))
    nearest = wp.vec3i(foot)
    wx = spline_weights(foot[0] - float(nearest[0]) - 0.5)
    wz = spline_weights(foot[2] - float(nearest[2]) - 0.5)
    rows = wp.min(wp.vec3i(nearest[0]) + wp.vec3i(-1, 0, 1), wp.vec3i(grid.size[0] - 1)) * grid.stride[0]
    columns = wp.min(wp.vec3i(nearest[2]) + wp.vec3i(-1, 0, 1), wp.vec3i(grid.size[2] - 1))
    layer = nearest[1] - 3
    window = wp.vec3()  # the layers around `layer`, interpolated to this column
    sprayed = pool.sprayed[slot] != 0
    signs = int(0)
    for n in range(APRON):
        y = foot[1] + float(n) / float(REFINE)
        while layer < int(y):
            layer += 1
            window = wp.vec3(window[1], window[2], _layer(grid, body, rows, columns, wx, wz, layer + 1))
        wetness = wp.dot(window, spline_weights(y - float(layer) - 0.5))
        node = apron_index(slot, x, n - 1, z)
        if sprayed and pool.spray[node] != 0:
            wetness = wp.length(wp.vec2(wp.max(wetness, 0.0), float(pool.spray[node]) / SPRAY_ONE))
            pool.spray[node] = 0
        value = (1.0 - 2.0 * wp.min(wetness, 1.0)) * (float(REFINE) * field.spacing)
        pool.apron[node] = value
        signs |= wp.where(value < 0.0, 1 << n, 0)
    pool.signs[column] = signs >> 1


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
            cells = (some | (some >> 1)) & ~(every & (every >> 1)) & ((1 << SIDE) - 1)
            if cells != 0:
                crossed = wp.vec3i(crossed[0] | (1 << x), crossed[1] | cells, crossed[2] | (1 << z))
    number = pool.owners[slot]
    if crossed[0] == 0:
        field.table[number] = wp.vec2i(wp.where(pool.apron[apron_index(slot, 0, 0, 0)] < 0.0, WATER, AIR), 0)
        return
    begin = wp.vec3i()
    end = wp.vec3i()
    for axis in range(3):
        span = _span(crossed[axis])
        begin[axis] = span[0]
        end[axis] = span[1]
    field.table[number] = wp.vec2i(slot, pack_cells(begin, end))
    corner = SIDE * brick_of_number(field.bricks, number)
    wp.atomic_min(field.crossed, 0, corner + begin)
    wp.atomic_max(field.crossed, 1, corner + end)


@wp.func
def _velocity_at(grid: Grid, body: Body, point: wp.vec3) -> wp.vec3:
    low = wp.min(wp.vec3i(point - wp.vec3(0.5)), grid.size - wp.vec3i(2))
    t = wp.min(point - centre_of(low), wp.vec3(1.0))
    total = wp.vec4()
    for x in range(2):
        for y in range(2):
            i = wp.dot(low + wp.vec3i(x, y, 0), grid.stride)
            weight = wp.where(x == 0, 1.0 - t[0], t[0]) * wp.where(y == 0, 1.0 - t[1], t[1])
            total += weight * wp.lerp(body.motion[i], body.motion[i + 1], t[2])
    return wp.vec3(total[0], total[1], total[2]) / wp.max(total[3], 1.0e-12)


@wp.kernel
def write_nodes(first: int, grid: Grid, body: Body, pool: Pool, field: BrickField) -> None:
    column = first + wp.tid()
    slot = column // (ROW * ROW)
    if slot >= slots_in_use(pool):
        return
    entry = field.table[pool.owners[slot]]
    if entry[0] < 0:
        return
    x = column % ROW
    z = (column // ROW) % ROW
    for y in range(ROW):
        field.values[node_index(slot, x, y, z)] = pool.apron[apron_index(slot, x, y, z)]
    begin = unpack_corner(entry[1])
    end = unpack_corner(entry[1] >> 12)
    if x < begin[0] or x > end[0] or z < begin[2] or z > end[2]:
        return
    corner = SIDE * brick_of_number(field.bricks, pool.owners[slot])
    for y in range(begin[1], end[1] + 1):
        i = apron_index(slot, x, y, z)
        gradient = wp.vec4(
            pool.apron[i + 1] - pool.apron[i - 1],
            pool.apron[i + COLUMNS] - pool.apron[i - COLUMNS],
            pool.apron[i + APRON] - pool.apron[i - APRON],
            0.0,
        )
        velocity = _velocity_at(grid, body, node_position(corner + wp.vec3i(x, y, z))) * (float(REFINE) * field.spacing)
        field.gradients[node_index(slot, x, y, z)] = wp.vec4h(gradient * (0.5 / field.spacing))
        field.velocities[node_index(slot, x, y, z)] = wp.vec4h(wp.vec4(velocity[0], velocity[1], velocity[2], 0.0))
