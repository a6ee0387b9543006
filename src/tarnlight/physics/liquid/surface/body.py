"""The body of the water: a wetness, one half at the surface, in every open cell and in one layer past floor and lid.

A cell reads only those that it sees, so the two sides of a wall never mix. Cells outside the listed tiles are dry.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import PAD, Grid, spline
from tarnlight.physics.liquid.level import TRACE, TRUSTED, level_at_density
from tarnlight.physics.liquid.solids.boundary import (
    CUT,
    Boundary,
    is_floored,
    is_marked,
    is_roofed,
    is_seen,
)
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

READABLE = 1.1  # a level further from zero says only which side of the surface its cell is on
CELL_BYTES = 48
DRY = wp.constant(wp.vec2(-DEEP, 0.0))


@wp.struct
class Body:
    levels: wp.array[wp.vec2]  # and how sure each is: 1 where a cell reads its own
    limits: wp.array[wp.vec2]  # the range of levels that an unsure cell's own reading allows
    spare: wp.array[wp.vec2]
    raw: wp.array[float]  # the wetness that each level stands for
    wetness: wp.array[float]  # coefficients of a quadratic B-spline
    motion: wp.array[wp.vec4]  # the velocity times a weight, and that weight


@wp.func
def nearest_kept(grid: Grid, at: wp.vec3i) -> wp.vec3i:
    """The nearest cell that has a wetness. So the surface meets the side walls square."""
    return wp.min(wp.max(at, wp.vec3i(PAD, PAD - 1, PAD)), grid.last + wp.vec3i(0, 1, 0))


@wp.func
def kept_index(grid: Grid, at: wp.vec3i) -> int:
    return wp.dot(nearest_kept(grid, at), grid.stride)


@wp.func
def _gain(level: float) -> float:
    near = wp.min(wp.abs(level), 0.5)
    return 1.0 + spline(1.0 + near) / spline(near)


@wp.func
def wetness_of(level: float) -> float:
    """Levels beyond one cell are mostly noise, so they are cut off.

    The cell nearest the surface makes up for that, which puts a flat surface at its exact height.
    """
    return 0.5 + 0.5 * wp.clamp(level, -1.0, 1.0) * _gain(level)


@wp.func
def level_of(wetness: float) -> float:
    scaled = 2.0 * wetness - 1.0
    return scaled / _gain(scaled / _gain(scaled))


@wp.func
def forget_cell(body: Body, i: int) -> None:
    body.levels[i] = DRY
    body.spare[i] = DRY
    body.raw[i] = 0.0
    body.wetness[i] = 0.0
    body.motion[i] = wp.vec4()


@wp.func
def _own_level(boundary: Boundary, fields: Fields, i: int) -> float:
    """A stray drop on a floor is left to its own kernel, or it would be drawn as a wide film."""
    if is_marked(boundary, i, CUT) and is_floored(boundary.layers[i]):
        return wp.lerp(-DEEP, fields.level[i], wp.smoothstep(TRACE, 3.0 * TRACE, fields.readings[i][0]))
    return fields.level[i]


@wp.func
def _is_by_water(grid: Grid, fields: Fields, i: int) -> bool:
    """Such a cell is listed whatever came before, so the surface depends on the present state alone."""
    density = fields.density[i - grid.stride[1]] + fields.density[i + grid.stride[1]]
    for x in range(-1, 2):
        for z in range(-1, 2):
            density += fields.density[i + x * grid.stride[0] + z]
    return density > 0.0


@wp.kernel
def copy_levels(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, body: Body) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i, at = cell_at(grid, tiles, n), place_at(tiles, n)
        level, limits, motion = wp.vec2(DRY), wp.vec2(-DEEP), wp.vec4()
        density = fields.density[i]
        if nearest_kept(grid, at) == at and boundary.sees[i] != 0 and (density > 0.0 or _is_by_water(grid, fields, i)):
            limits[1] = DEEP
            if boundary.room[i] >= TRUSTED:
                level = wp.vec2(_own_level(boundary, fields, i), 1.0)
                # A dry cell on a ledge knows only that the surface is lower, and a full one under a roof the reverse.
                if is_marked(boundary, i, CUT):
                    filled, layers = fields.readings[i][0], boundary.layers[i]
                    if filled < 3.0 * TRACE and is_floored(layers):
                        level[1] = 0.0
                        limits[1] = level_at_density(layers, density + 1.0e-3) + 0.01
                    elif filled > 0.999 and is_roofed(layers):
                        level[1] = 0.0
                        limits[0] = level_at_density(layers, 0.99 * boundary.room[i])
            if density > 0.0:
                for axis in range(3):
                    above = 3 * (i + grid.stride[axis]) + axis
                    motion[axis] = 0.5 * density * (fields.faces[3 * i + axis][0] + fields.faces[above][0])
                motion[3] = density
        body.levels[i] = level
        body.motion[i] = motion
        if level[1] < 1.0:
            body.limits[i] = limits


@wp.func
def _level_from(grid: Grid, boundary: Boundary, levels: wp.array[wp.vec2], at: wp.vec3i, y: int) -> wp.vec2:
    """What the cell `at`, which lies `y` above another, says of that one's level, and how surely."""
    i = kept_index(grid, at)
    known = levels[i]
    if y == 0:
        return known
    if wp.abs(known[0]) > READABLE:
        return wp.vec2(known[0], 1.0e-4 * known[1])
    rise = float(1.0)
    beyond = levels[kept_index(grid, at + wp.vec3i(0, y, 0))]
    if beyond[1] == 1.0 and wp.abs(beyond[0]) <= READABLE and is_seen(boundary.sees[i], wp.vec3i(0, y, 0)):
        rise = wp.clamp(float(y) * (known[0] - beyond[0]), 0.0, 1.0)
    return wp.vec2(wp.clamp(known[0] + float(y) * rise, -DEEP, DEEP), 0.1 * known[1])


@wp.kernel
def infer_levels(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    body: Body,
    source: wp.array[wp.vec2],
    target: wp.array[wp.vec2],
) -> None:
    """Continues the level into unsure cells, by preference from the side, so that the surface meets solids flat."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        known = source[i]
        if known[1] < 1.0 and body.limits[i][1] > -DEEP:
            at, sees, total, surest = place_at(tiles, n), boundary.sees[i], wp.vec2(), float(0.0)
            for x in range(-1, 2):
                for y in range(-1, 2):
                    for z in range(-1, 2):
                        if (y == 0) == (x != 0 or z != 0) and is_seen(sees, wp.vec3i(x, y, z)):
                            said = _level_from(grid, boundary, source, at + wp.vec3i(x, y, z), y)
                            weight = said[1] * wp.where(x * z == 0, 0.1, 0.03)
                            if nearest_kept(grid, at + wp.vec3i(x, y, z)) == at:
                                weight = 0.0
                            total += wp.vec2(said[0] * weight, weight)
                            surest = wp.max(surest, weight)
            if surest > 0.0:
                known = wp.vec2(wp.clamp(total[0] / total[1], -DEEP, DEEP), surest)
                if known[0] < body.limits[i][0] or known[0] > body.limits[i][1]:
                    known = wp.vec2(_own_level(boundary, fields, i), 1.0)
            above = source[i + grid.stride[1]]
            if above[1] == 1.0 and is_seen(sees, wp.vec3i(0, 1, 0)):
                known[0] = wp.max(known[0], above[0])  # water wets what it lies on
        target[i] = known
        body.raw[i] = wetness_of(known[0])


def make_body(machine: Machine, cells: int) -> Body:
    body = Body()
    body.levels, body.limits, body.spare = (machine.zeros(cells, wp.vec2) for _ in range(3))
    body.raw, body.wetness = (machine.zeros(cells, float) for _ in range(2))
    body.motion = machine.zeros(cells, wp.vec4)
    body.levels.fill_(DRY)
    body.spare.fill_(DRY)
    return body


def shape_body(program: Program, water: Water, body: Body) -> None:
    water.spread(program, copy_levels, water.boundary, water.fields, body)
    for source, target in (body.levels, body.spare), (body.spare, body.levels):
        water.spread(program, infer_levels, water.boundary, water.fields, body, source, target)
