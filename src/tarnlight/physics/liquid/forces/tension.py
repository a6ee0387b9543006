"""Surface tension as a jump in pressure where the level crosses zero (Kang, Fedkiw and Liu 2000).

The ghost fluid's pressure there is no longer zero. That is the same as a kick to the face between liquid and air before
the projection, so a drop of even curvature is balanced exactly.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module, record
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, face_of, unit, within_grid
from tarnlight.physics.liquid.level import TRUSTED
from tarnlight.physics.liquid.pressure.projection import reach_to_air
from tarnlight.physics.liquid.solids.boundary import CUT, Boundary, is_marked, is_seen, step_to
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

SHARPEST = 2.0  # the curvature of a ball one cell in radius
SIDE = 1 / 6  # the weight of each side in the mean across a difference, for the same error in all directions
THIN = wp.constant(wp.vec2(0.3, 0.8))  # levels between which tension fades in: a thinner film has no curvature to read


@record
class Shape:
    """The first and second derivatives of the level, and its greatest value in the cells around."""

    slope: wp.vec3
    bend: wp.mat33
    deepest: float


@wp.func
def _is_readable(grid: Grid, boundary: Boundary, at: wp.vec3i, cell: int, step: wp.vec3i) -> bool:
    is_inside = at + step == within_grid(grid, at + step)
    return (
        is_inside and is_seen(boundary.sees[cell], step) and boundary.room[cell + wp.dot(step, grid.stride)] >= TRUSTED
    )


@wp.func
def cell_beside(grid: Grid, boundary: Boundary, at: wp.vec3i, cell: int, way: wp.vec3i) -> int:
    """A solid mirrors the surface, and does so sideways if it can, so that level water stays level in any vessel."""
    step = wp.vec3i(way)
    if is_marked(boundary, cell, CUT) and not _is_readable(grid, boundary, at, cell, step):
        step = wp.vec3i()
        for n in range(3):
            axis = (n + 1) % 3
            if _is_readable(grid, boundary, at, cell, step + way[axis] * unit(axis)):
                step += way[axis] * unit(axis)
    return cell + wp.dot(step, grid.stride)


@wp.func
def _shape_at(grid: Grid, boundary: Boundary, fields: Fields, at: wp.vec3i) -> Shape:
    cell, slope, bend, deepest = wp.dot(at, grid.stride), wp.vec3(), wp.mat33(), float(0.0)
    for number in range(27):
        level, x = fields.level[cell_beside(grid, boundary, at, cell, step_to(number))], wp.vec3(step_to(number))
        mean = wp.vec3(1.0 - 2.0 * SIDE) + (3.0 * SIDE - 1.0) * wp.abs(x)
        others = wp.vec3(mean[1] * mean[2], mean[0] * mean[2], mean[0] * mean[1])
        slope += 0.5 * level * wp.cw_mul(x, others)
        xy, xz, yz = x[0] * x[1] * mean[2], x[0] * x[2] * mean[1], x[1] * x[2] * mean[0]
        bend += 0.25 * level * wp.mat33(0.0, xy, xz, xy, 0.0, yz, xz, yz, 0.0)
        bend += level * wp.diag(wp.cw_mul(3.0 * wp.abs(x) - wp.vec3(2.0), others))
        deepest = wp.max(deepest, level)
    return Shape(slope, bend, deepest)


@wp.func
def _curvature(slope: wp.vec3, bend: wp.mat33) -> float:
    normal = wp.normalize(slope)
    curvature = (wp.dot(normal, bend * normal) - wp.trace(bend)) / wp.max(wp.length(slope), 0.1)
    return wp.clamp(curvature, -SHARPEST, SHARPEST)


@wp.func
def face_to_air(grid: Grid, boundary: Boundary, fields: Fields, cell: int, side: int) -> int:
    """The face on one of a liquid cell's six sides if it is open to the air, or else -1."""
    other = cell + (2 * (side & 1) - 1) * grid.stride[side >> 1]
    face = face_of(grid, cell, side >> 1, side & 1)
    return wp.where(fields.liquid[other] == 0 and boundary.openings[face] > 0.0, face, -1)


@wp.kernel
def pull_surface(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    jumps: wp.array[float],
    status: wp.array[Status],
) -> None:
    """Notes the `jumps` by face, unless they are empty."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if fields.liquid[cell] == 0:
            continue
        own, is_known = Shape(wp.vec3(), wp.mat33(), 0.0), bool(False)
        for side in range(6):
            face = face_to_air(grid, boundary, fields, cell, side)
            if face >= 0:
                if not is_known:
                    own = _shape_at(grid, boundary, fields, at)
                    is_known = True
                sign = 2 * (side & 1) - 1
                air = at + sign * unit(side >> 1)
                far = _shape_at(grid, boundary, fields, air)
                reach = reach_to_air(fields, cell, wp.dot(air, grid.stride))
                along = 1.0 / wp.max(reach, 1.0)
                curvature = _curvature(wp.lerp(own.slope, far.slope, along), wp.lerp(own.bend, far.bend, along))
                jump = status[0].tension * status[0].dt * curvature * wp.smoothstep(THIN[0], THIN[1], own.deepest)
                fields.faces[face] = fields.faces[face] - wp.vec2(float(sign) * jump * reach, 0.0)
                if jumps.shape[0] > 0:
                    jumps[face] = jump
