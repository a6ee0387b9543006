"""The grid's velocity at a point."""

import warp as wp

from tarnlight.physics.liquid.fields import CLOSED, UNUSED, Fields
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary, at_home, is_seen


@wp.func
def _reading(boundary: Boundary, fields: Fields, face: int, is_projected: bool) -> wp.vec2:
    """A face's velocity, and how far to trust it. A closed one may hold the velocity of both its sides."""
    if is_projected:
        return wp.vec2(fields.flow[face][0], wp.where(fields.ages[face] == CLOSED, 0.0, 1.0))
    trust = wp.where(boundary.openings[face] > 0.0, 1.0, 1.0e-8)
    return wp.vec2(fields.faces[face][0], wp.where(fields.ages[face] == UNUSED, 0.0, trust))


@wp.func
def velocity_at(
    grid: Grid, boundary: Boundary, fields: Fields, home: wp.vec3i, position: wp.vec3, is_projected: bool
) -> wp.vec3:
    """Trilinear, over the faces on this side of any wall: of the projected flow, or of what particles gave the grid."""
    sees, velocity = boundary.sees[wp.dot(home, grid.stride)], wp.vec3()
    for axis in range(3):
        point = at_home(position, home) - 0.5 * wp.vec3(wp.vec3i(1) - unit(axis))
        low, total = wp.vec3i(point), wp.vec2()
        for x in range(2):
            for y in range(2):
                for z in range(2):
                    at = low + wp.vec3i(x, y, z)
                    if sees == SEES_ALL or is_seen(sees, wp.cw_mul(at - home, wp.vec3i(1) - unit(axis))):
                        near = wp.vec3(1.0) - wp.abs(point - wp.vec3(at))
                        reading = _reading(boundary, fields, 3 * wp.dot(at, grid.stride) + axis, is_projected)
                        total += (near[0] * near[1] * near[2] + 1.0e-6) * reading[1] * wp.vec2(reading[0], 1.0)
        velocity[axis] = total[0] / wp.max(total[1], 1.0e-20)
    return velocity
