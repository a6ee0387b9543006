"""The body of the water: a wetness, one half at the surface, that carries on through walls and into solids."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.boundary import CUT, OPEN_LAYERS, Boundary, is_floored, is_marked, is_roofed
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import Grid, Layout, clamped_index, spline, spline_weights
from tarnlight.physics.liquid.level import TRACE, TRUSTED, density_at_level, level_at_density

kernel_module(__name__)

READABLE = 1.1  # a level further from zero says only which side of the surface its cell is on
SOLID_LAYERS = 4  # cells that the water is carried into a solid


@wp.struct
class Body:
    levels: wp.array[wp.vec2]  # and how sure each is: 1 where a cell reads its own
    limits: wp.array[wp.vec2]  # the range of levels that a cell's own reading allows
    spare: wp.array[wp.vec2]
    raw: wp.array[float]  # the wetness that each level stands for
    wetness: wp.array[float]  # coefficients of a quadratic B-spline
    motion: wp.array[wp.vec4]  # the velocity times a weight, and that weight


@wp.func
def wetness_at(grid: Grid, body: Body, point: wp.vec3) -> float:
    nearest = wp.vec3i(point)
    x = point - wp.vec3(nearest) - wp.vec3(0.5)
    wx = spline_weights(x[0])
    wy = spline_weights(x[1])
    wz = spline_weights(x[2])
    middle = wp.dot(wp.min(wp.max(nearest, wp.vec3i(1)), grid.size - wp.vec3i(2)), grid.stride)
    total = float(0.0)
    for i in range(3):
        for j in range(3):
            k = middle + (i - 1) * grid.stride[0] + (j - 1) * grid.stride[1]
            total += wx[i] * wy[j] * wp.dot(wz, wp.vec3(body.wetness[k - 1], body.wetness[k], body.wetness[k + 1]))
    return total


@wp.func
def _wetness(level: float) -> float:
    """Levels beyond one cell are mostly noise, so they are cut off.

    The cell nearest the surface makes up for that, which puts a flat surface at its exact height.
    """
    near = wp.min(wp.abs(level), 0.5)
    return 0.5 + 0.5 * wp.clamp(level, -1.0, 1.0) * (1.0 + spline(1.0 + near) / spline(near))


@wp.func
def _own_level(boundary: Boundary, fields: Fields, i: int) -> float:
    """A stray drop on a floor is left to its own kernel, or it would be drawn as a wide film."""
    if is_marked(boundary, i, CUT) and is_floored(boundary.layers[i]):
        return wp.lerp(-DEEP, fields.level[i], wp.smoothstep(TRACE, 3.0 * TRACE, fields.readings[i][0]))
    return fields.level[i]


@wp.kernel
def copy_levels(first: int, grid: Grid, boundary: Boundary, fields: Fields, body: Body) -> None:
    i = first + wp.tid()
    level = wp.vec2(-DEEP, 0.0)
    limits = wp.vec2(-DEEP, DEEP)
    if boundary.room[i] >= TRUSTED:
        level = wp.vec2(_own_level(boundary, fields, i), 1.0)
        # A dry cell on a ledge knows only that the surface is below the ledge, and a full one under a roof the reverse.
        filled = fields.readings[i][0]
        if is_marked(boundary, i, CUT):
            layers = boundary.layers[i]
            if filled < 3.0 * TRACE and is_floored(layers):
                level[1] = 0.0
                limits[1] = level_at_density(layers, fields.density[i] + 1.0e-3) + 0.01
            elif filled > 0.999 and is_roofed(layers):
                level[1] = 0.0
                limits[0] = level_at_density(layers, 0.99 * boundary.room[i])
    body.levels[i] = level
    body.limits[i] = limits
    motion = wp.vec4()
    if fields.density[i] > 0.0:
        for axis in range(3):
            motion[axis] = 0.5 * (fields.faces[3 * i + axis][0] + fields.faces[3 * (i + grid.stride[axis]) + axis][0])
        motion[3] = 1.0
    body.motion[i] = motion * fields.density[i]


@wp.func
def _level_from(grid: Grid, levels: wp.array[wp.vec2], at: wp.vec3i, y: int) -> wp.vec2:
    """What the cell `at`, which lies `y` above another, says of that one's level, and how surely."""
    known = levels[clamped_index(grid, at)]
    if y == 0:
        return known
    if wp.abs(known[0]) > READABLE:
        return wp.vec2(known[0], 1.0e-4 * known[1])
    rise = float(1.0)
    beyond = levels[clamped_index(grid, at + wp.vec3i(0, y, 0))]
    if beyond[1] == 1.0 and wp.abs(beyond[0]) <= READABLE:
        rise = wp.clamp(float(y) * (known[0] - beyond[0]), 0.0, 1.0)
    return wp.vec2(wp.clamp(known[0] + float(y) * rise, -DEEP, DEEP), 0.1 * known[1])


@wp.kernel
def enter_solids(
    first: int,
    grid: Grid,
    boundary: Boundary,
    fields: Fields,
    body: Body,
    source: wp.array[wp.vec2],
    target: wp.array[wp.vec2],
) -> None:
    """Continues the level by one cell, by preference from the side, so that the surface meets every solid flat."""
    i = first + wp.tid()
    known = source[i]
    if known[1] < 1.0:
        at = coordinates(grid.size, i)
        total = wp.vec2()
        surest = float(0.0)
        for x in range(-1, 2):
            for y in range(-1, 2):
                for z in range(-1, 2):
                    if x * x + y * y + z * z == 1 or (y == 0 and x * z != 0):
                        said = _level_from(grid, source, at + wp.vec3i(x, y, z), y)
                        weight = said[1] * wp.where(x * z == 0, 0.1, 0.03)
                        total += wp.vec2(said[0] * weight, weight)
                        surest = wp.max(surest, weight)
        if surest > 0.0:
            known = wp.vec2(wp.clamp(total[0] / total[1], -DEEP, DEEP), surest)
            if known[0] < body.limits[i][0] or known[0] > body.limits[i][1]:
                known = wp.vec2(_own_level(boundary, fields, i), 1.0)
        above = source[clamped_index(grid, at + wp.vec3i(0, 1, 0))]
        if above[1] == 1.0:
            known[0] = wp.max(known[0], above[0])  # water wets what it lies on
    target[i] = known


@wp.kernel
def weigh_columns(first: int, grid: Grid, levels: wp.array[wp.vec2], wetness: wp.array[float]) -> None:
    """Takes the height of a level surface from the volume in its column, which no disorder of particles biases."""
    i = first + wp.tid()
    level = levels[i][0]
    if wp.abs(level) < DEEP:
        at = coordinates(grid.size, i)
        density = density_at_level(OPEN_LAYERS, levels[clamped_index(grid, at - wp.vec3i(0, 2, 0))][0])
        doubt = 5.0 * (1.0 - density)  # the column must stand on water
        weighed = density - 2.5
        for y in range(-1, 3):
            above = density_at_level(OPEN_LAYERS, levels[clamped_index(grid, at + wp.vec3i(0, y, 0))][0])
            density = wp.where(y > 0, wp.min(above, density), above)  # spray overhead is no part of the column
            weighed += density
        doubt = wp.max(doubt, 3.0 * (wp.abs(weighed - level) - 0.2 * wp.abs(level)))
        for side in range(4):
            step = wp.vec3i(side & 1, 0, 1 - (side & 1)) * ((side & 2) - 1)
            doubt = wp.max(doubt, wp.abs(levels[clamped_index(grid, at + step)][0] - level))
        level = wp.lerp(weighed, level, wp.smoothstep(0.3, 0.7, doubt))
    wetness[i] = _wetness(level)


def make_body(machine: Machine, cells: int) -> Body:
    body = Body()
    body.levels, body.limits, body.spare = (machine.zeros(cells, wp.vec2) for _ in range(3))
    body.raw, body.wetness = (machine.zeros(cells, float) for _ in range(2))
    body.motion = machine.zeros(cells, wp.vec4)
    return body


def shape_body(program: Program, layout: Layout, boundary: Boundary, fields: Fields, body: Body) -> None:
    program.spread(copy_levels, layout.cells, layout.grid, boundary, fields, body, grain=32768)
    source, target = body.levels, body.spare
    for _ in range(SOLID_LAYERS):
        program.spread(enter_solids, layout.cells, layout.grid, boundary, fields, body, source, target, grain=32768)
        source, target = target, source
    program.spread(weigh_columns, layout.cells, layout.grid, source, body.raw, grain=32768)
