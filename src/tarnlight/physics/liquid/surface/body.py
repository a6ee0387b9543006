"""The body of the water: a smooth wetness, one half at the surface, that carries on through walls and into solids."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.boundary import Boundary
from tarnlight.physics.liquid.fields import WAITING, Fields
from tarnlight.physics.liquid.grid import Grid, Layout, clamped_index, coordinates, spline, spline_weights
from tarnlight.physics.liquid.level import DEEP, TRUSTED

kernel_module(__name__)

SOLID_LAYERS = 4  # cells that the water is carried into a solid


@wp.struct
class Body:
    ages: wp.array[int]  # steps from a cell that reads its own level
    level: wp.array[float]
    raw: wp.array[float]  # the wetness that each level stands for
    blurred: wp.array[float]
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


@wp.kernel
def copy_levels(first: int, grid: Grid, boundary: Boundary, fields: Fields, body: Body) -> None:
    i = first + wp.tid()
    trusted = boundary.room[i] >= TRUSTED
    body.ages[i] = wp.where(trusted, 0, WAITING)
    body.level[i] = fields.level[i]
    body.raw[i] = wp.where(trusted, _wetness(fields.level[i]), 0.0)
    motion = wp.vec4()
    if fields.density[i] > 0.0:
        for axis in range(3):
            motion[axis] = 0.5 * (fields.faces[3 * i + axis][0] + fields.faces[3 * (i + grid.stride[axis]) + axis][0])
        motion[3] = 1.0
    body.motion[i] = motion * fields.density[i]


@wp.kernel
def enter_solids(first: int, grid: Grid, body: Body, age: int) -> None:
    """Continues the surface level, by preference from the side, so that it meets every solid flat."""
    i = first + wp.tid()
    if body.ages[i] != WAITING:
        return
    at = coordinates(grid.size, i)
    total = wp.vec2()
    for x in range(-1, 2):
        for y in range(-1, 2):
            for z in range(-1, 2):
                j = clamped_index(grid, at + wp.vec3i(x, y, z))
                if body.ages[j] < age:
                    level = body.level[j]
                    near_surface = wp.abs(level) < DEEP
                    weight = wp.where(y == 0, 1.0, wp.where(near_surface, 1.0e-2, 1.0e-4))
                    level += float(y) * wp.smoothstep(0.0, 0.3, DEEP - wp.abs(level))
                    total += wp.vec2(wp.clamp(level, -DEEP, DEEP), 1.0) * (weight / float(1 + 3 * x * x * z * z))
    if total[1] > 0.0:
        body.level[i] = total[0] / total[1]
        body.raw[i] = _wetness(total[0] / total[1])
        body.ages[i] = age


@wp.kernel
def filter_wetness(first: int, grid: Grid, body: Body) -> None:
    i = first + wp.tid()
    body.wetness[i] = body.raw[i]


def make_body(machine: Machine, cells: int) -> Body:
    body = Body()
    body.ages, body.motion = machine.zeros(cells, int), machine.zeros(cells, wp.vec4)
    body.level, body.raw, body.blurred, body.wetness = (machine.zeros(cells, float) for _ in range(4))
    return body


def shape_body(program: Program, layout: Layout, boundary: Boundary, fields: Fields, body: Body) -> None:
    program.spread(copy_levels, layout.cells, layout.grid, boundary, fields, body, grain=32768)
    for age in range(1, SOLID_LAYERS + 1):
        program.spread(enter_solids, layout.cells, layout.grid, body, age, grain=32768)
    program.spread(filter_wetness, layout.cells, layout.grid, body, grain=32768)
