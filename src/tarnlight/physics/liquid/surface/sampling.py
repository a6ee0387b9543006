"""The body's wetness between the centres of cells: in open water, and on one side of a wall."""

import warp as wp

from tarnlight.compute.intrinsics import fetch
from tarnlight.physics.liquid.boundary import SEES_ALL, Boundary, is_seen
from tarnlight.physics.liquid.grid import Grid, centre_of, plain, spline_weights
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
def wetness_from(grid: Grid, boundary: Boundary, body: Body, home: wp.vec3i, point: wp.vec3) -> float:
    """Of the water that `home` sees, carried on level through any solid. A closed home takes every open cell."""
    sees = boundary.sees[kept_index(grid, home)]
    near = wp.min(wp.max(point, wp.vec3(home) - wp.vec3(1.0)), wp.vec3(home) + wp.vec3(1.999))
    nearest = wp.vec3i(near)
    x = near - centre_of(nearest)
    wx, wz = spline_weights(x[0]) + wp.vec3(1.0e-5), spline_weights(x[2]) + wp.vec3(1.0e-5)
    layers = wp.vec3()
    for j in range(3):
        total = wp.vec2()
        for n in range(9):
            at = nearest + wp.vec3i(n // 3 - 1, j - 1, n % 3 - 1)
            cell = kept_index(grid, at)
            valid = wp.max(wp.abs(at - home)) < 2 and is_seen(sees, at - home)
            if valid or (sees == 0 and boundary.sees[cell] != 0):
                total += wp.vec2(wp.max(body.wetness[cell], 0.0), 1.0) * (wx[n // 3] * wz[n % 3])
        layers[j] = wp.where(total[1] > 0.0, total[0] / wp.max(total[1], 1.0e-20), -1.0)
    if layers[1] < 0.0:
        layers[1] = _continued(wp.max(wp.max(layers), 0.0), -1.0, wp.where(layers[0] > layers[2], 1.0, -1.0))
    below, above = layers[0], layers[2]
    if below < 0.0:
        below = _continued(layers[1], layers[2], -1.0)
    if above < 0.0:
        above = _continued(layers[1], layers[0], 1.0)
    return wp.dot(wp.vec3(below, layers[1], above), spline_weights(x[1]))


@wp.func
def wetness_near(grid: Grid, boundary: Boundary, body: Body, home: wp.vec3i, point: wp.vec3) -> float:
    """The same, and quicker where there is no solid."""
    if (boundary.sees[kept_index(grid, wp.vec3i(point))] & boundary.sees[plain(wp.dot(home, grid.stride))]) != SEES_ALL:
        return wetness_from(grid, boundary, body, home, point)
    column, y = column_through(grid, point), int(point[1])
    layers = wp.vec3(
        layer_of(grid, body, column, y - 1), layer_of(grid, body, column, y), layer_of(grid, body, column, y + 1)
    )
    return wp.dot(layers, spline_weights(point[1] - float(y) - 0.5))
