"""The body's wetness between the centres of cells: in open water, and on one side of a wall."""

import warp as wp

from tarnlight.compute.intrinsics import between, fetch, least, most
from tarnlight.physics.liquid.grid import Grid, spline_weights
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary, step_to
from tarnlight.physics.liquid.surface.body import Body, kept_index, level_of, nearest_kept, wetness_of

SURE = 1.0e-3  # a wetness this near to zero or one says nothing of where the surface is


@wp.struct
class Column:
    """The B-spline's three by three cells around a vertical line."""

    rows: wp.vec3i
    files: wp.vec3i
    wx: wp.vec3
    wz: wp.vec3


@wp.func
def column_through(grid: Grid, point: wp.vec3) -> Column:
    column, at = Column(), wp.vec3i(point)
    low, middle, high = (
        nearest_kept(grid, at - wp.vec3i(1)),
        nearest_kept(grid, at),
        nearest_kept(grid, at + wp.vec3i(1)),
    )
    column.rows = wp.vec3i(low[0], middle[0], high[0]) * grid.stride[0]
    column.files = wp.vec3i(low[2], middle[2], high[2])
    column.wx = spline_weights(point[0] - float(at[0]) - 0.5)
    column.wz = spline_weights(point[2] - float(at[2]) - 0.5)
    return column


@wp.func
def layer_of(grid: Grid, body: Body, column: Column, y: int) -> float:
    total, layer, files = wp.vec3(), nearest_kept(grid, wp.vec3i(y))[1] * grid.stride[1], column.files
    for i in range(3):
        k = column.rows[i] + layer
        values = body.wetness
        total += column.wx[i] * wp.vec3(
            fetch(values, k + files[0]), fetch(values, k + files[1]), fetch(values, k + files[2])
        )
    return wp.dot(total, column.wz)


@wp.func
def _continued(wetness: float, behind: float, y: float) -> float:
    """One cell up or down, into a solid. `behind` is the wetness on the other side, or negative if there is none."""
    if wetness < SURE or wetness > 1.0 - SURE:
        return wetness
    level, rise = level_of(wetness), float(1.0)
    if behind > SURE and behind < 1.0 - SURE:
        rise = wp.clamp(y * (level_of(behind) - level), 0.0, 1.0)
    return wetness_of(level - y * rise)


@wp.func
def _seen_from(sees: int, offset: wp.vec3i) -> int:
    """The bits of `sees` for the cells around a neighbour, which lies `offset` away."""
    seen = int(sees)
    for axis in range(3):
        stride, lowest = wp.vec3i(9, 3, 1)[axis], wp.vec3i(0x1FF, 0x1C0E07, 0x1249249)[axis]
        if offset[axis] > 0:
            seen = (seen & ~lowest) >> stride
        elif offset[axis] < 0:
            seen = (seen & ~(lowest << (2 * stride))) << stride
    return seen


@wp.func
def wetness_from(grid: Grid, boundary: Boundary, body: Body, home: wp.vec3i, point: wp.vec3) -> float:
    """Of the water that `home` sees, carried on level through any solid. A closed home takes every open cell."""
    near = between(point, wp.vec3(home) - wp.vec3(1.0), wp.vec3(home) + wp.vec3(1.999))
    nearest, column = wp.vec3i(near), column_through(grid, near)
    sees = boundary.sees[kept_index(grid, home)]
    seen, layers = _seen_from(sees, nearest - home), wp.vec3()
    if sees == 0:
        for n in range(27):
            seen |= wp.where(boundary.sees[kept_index(grid, nearest + step_to(n))] != 0, 1 << n, 0)
    for j in range(3):
        total, layer = wp.vec2(), nearest_kept(grid, nearest + wp.vec3i(j - 1))[1] * grid.stride[1]
        for i in range(3):
            for k in range(3):
                weight = (column.wx[i] + 1.0e-5) * (column.wz[k] + 1.0e-5) * float((seen >> (9 * i + 3 * j + k)) & 1)
                total += weight * wp.vec2(fetch(body.wetness, column.rows[i] + layer + column.files[k]), 1.0)
        layers[j] = wp.where(total[1] > 0.0, most(total[0], 0.0) / most(total[1], 1.0e-20), -1.0)
    if layers[1] < 0.0:
        layers[1] = _continued(wp.max(wp.max(layers), 0.0), -1.0, wp.where(layers[0] > layers[2], 1.0, -1.0))
    below, above = layers[0], layers[2]
    if below < 0.0:
        below = _continued(layers[1], layers[2], -1.0)
    if above < 0.0:
        above = _continued(layers[1], layers[0], 1.0)
    return wp.dot(wp.vec3(below, layers[1], above), spline_weights(near[1] - float(nearest[1]) - 0.5))


@wp.func
def wetness_near(grid: Grid, boundary: Boundary, body: Body, home: wp.vec3i, point: wp.vec3) -> float:
    """The same, and quicker where there is no solid."""
    if (boundary.sees[kept_index(grid, wp.vec3i(point))] & boundary.sees[wp.dot(home, grid.stride)]) != SEES_ALL:
        return wetness_from(grid, boundary, body, home, point)
    column, y = column_through(grid, point), int(point[1])
    layers = wp.vec3(
        layer_of(grid, body, column, y - 1), layer_of(grid, body, column, y), layer_of(grid, body, column, y + 1)
    )
    return wp.dot(layers, spline_weights(point[1] - float(y) - 0.5))


@wp.func
def layer_range(grid: Grid, boundary: Boundary, body: Body, low: wp.vec3i, high: wp.vec3i, y: int) -> wp.vec4:
    """Over the open cells in one layer of a box: the least and the greatest wetness, 1 if any is by a solid, and how
    far the nearest to the surface is from being full or dry."""
    driest, wettest, all_see, shore = float(2.0), float(-1.0), int(SEES_ALL), float(0.0)
    for x in range(low[0], high[0] + 1):
        row = x * grid.stride[0] + nearest_kept(grid, wp.vec3i(y))[1] * grid.stride[1]
        for z in range(low[2], high[2] + 1):
            sees, wetness = boundary.sees[row + z], fetch(body.wetness, row + z)
            all_see &= sees
            driest = least(driest, wp.where(sees != 0, wetness, 2.0))
            wettest = most(wettest, wetness)
            shore = most(shore, least(wetness, 1.0 - wetness))
    return wp.vec4(driest, wettest, float(all_see != SEES_ALL), shore)
