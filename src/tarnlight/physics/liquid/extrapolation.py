"""Velocities on the faces that particles read but the projection does not reach: in air, in solids and past walls."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.boundary import Boundary, direction_of, distance_at
from tarnlight.physics.liquid.fields import UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import PAD, Grid, Layout, centre_of, coordinates

kernel_module(__name__)

LAYERS = 3


@wp.kernel
def extend(first: int, grid: Grid, fields: Fields, age: int) -> None:
    """A waiting face takes the mean of its older neighbours. Those that this pass writes are not older."""
    face = first + wp.tid()
    if fields.ages[face] != WAITING:
        return
    total = wp.vec2()
    count = float(0.0)
    for axis in range(3):
        for side in range(2):
            other = wp.clamp(face + (6 * side - 3) * grid.stride[axis], 0, fields.ages.shape[0] - 1)
            if fields.ages[other] < age:
                total += fields.faces[other]
                count += 1.0
    if count > 0.0:
        fields.faces[face] = total / count
        fields.ages[face] = age


@wp.func
def _slip(grid: Grid, boundary: Boundary, fields: Fields, at: wp.vec3i, along: wp.vec3i) -> wp.vec2:
    """The value of a closed face, whose axis is the unit vector `along`."""
    axis = along[1] + 2 * along[2]
    x = wp.dot(at, along)
    wall = wp.dot(grid.upper, wp.vec3(along))
    source = wp.min(wp.max(at, wp.vec3i(PAD)), grid.size - wp.vec3i(PAD + 1))
    inside = wp.dot(source, along)
    scale = float(1.0)
    if x <= PAD:
        inside = PAD + 1
        scale = float(x - PAD)
    elif float(x) >= wall:
        inside = int(wall - 0.5)
        scale = (wall - float(x)) / (wall - float(inside))
    source += (inside - wp.dot(source, along)) * along
    cell = wp.dot(source, grid.stride)
    value = fields.faces[3 * cell + axis]
    if boundary.openings[3 * cell + axis] == 0.0:
        normal = direction_of(distance_at(boundary, centre_of(source) - 0.5 * wp.vec3(along)))
        for other in range(3):
            value -= (wp.dot(normal, wp.vec3(along)) * normal[other]) * fields.faces[3 * cell + other]
    return scale * value


@wp.kernel
def slide(first: int, grid: Grid, boundary: Boundary, fields: Fields) -> None:
    """Free slip: a wall mirrors the flow, and a solid takes away the part that would enter it."""
    face = first + wp.tid()
    value = fields.faces[face]
    if fields.ages[face] != UNUSED and boundary.openings[face] == 0.0:
        axis = face % 3
        value = _slip(
            grid, boundary, fields, coordinates(grid.size, face // 3), wp.vec3i(int(axis == 0), axis & 1, axis >> 1)
        )
    fields.flow[face] = value


def extrapolate(program: Program, layout: Layout, boundary: Boundary, fields: Fields) -> None:
    for age in range(1, LAYERS + 1):
        program.spread(extend, 3 * layout.cells, layout.grid, fields, age, grain=131072)
    program.spread(slide, 3 * layout.cells, layout.grid, boundary, fields, grain=131072)
