"""Heights and velocities at the user's points. Each kernel replaces a point, in cells, with its reading."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join
from tarnlight.geometry.bricks import BrickField
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import REFINE, Grid
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.liquid.particles import Bins, first_in
from tarnlight.physics.liquid.solids.boundary import (
    CRACK,
    SKIN,
    Boundary,
    at_home,
    distance_at,
    home_of,
    rough_distance,
    within_walls,
)
from tarnlight.physics.liquid.surface.pool import value_at
from tarnlight.physics.liquid.velocities import velocity_at

kernel_module(__name__)

STEP = 0.5 / REFINE  # shorter than any wall is thick
TOUCH = 1.0e-4  # a gauge on the face of a wall is outside it
DROP = 0.45  # a point this near to a particle is in the water: every point of a lattice of sites is


@wp.func
def _share_before_zero(ends: wp.vec2) -> float:
    """Of a line that starts below zero."""
    return ends[0] / (ends[0] - wp.max(ends[1], 0.0))


@wp.kernel
def read_heights(first: int, points: wp.array[wp.vec4], grid: Grid, boundary: Boundary, field: BrickField) -> None:
    """Climbs from the floor, through any solid, to the first air."""
    foot = points[first + wp.tid()]
    if foot[3] == 0.0:
        return
    height, on_bottom = float(grid.lower[1]), bool(True)
    for n in range(int(wp.ceil((grid.upper[1] - grid.lower[1]) / STEP))):
        y = grid.lower[1] + float(n) * STEP
        span, clearance = wp.vec2(y, y + STEP), wp.vec2(1.0)
        if rough_distance(grid, boundary, wp.vec3(foot[0], y, foot[2])) < 1.1:
            for end in range(2):
                clearance[end] = distance_at(boundary, wp.vec3(foot[0], span[end], foot[2]))[3] + TOUCH
        if clearance[0] < 0.0:
            span[0] = y + STEP * _share_before_zero(clearance)
            height = wp.where(on_bottom, span[0], height)
        elif clearance[1] < 0.0:
            span[1] = y + STEP * _share_before_zero(-clearance - wp.vec2(1.0e-9))
        if wp.max(clearance) > CRACK or wp.min(clearance) >= 0.0:
            on_bottom = False
            values = wp.vec2()
            for end in range(2):  # a point on a brick's face must not read the brick beyond, which holds only a sign
                values[end] = value_at(field, wp.vec3(foot[0], span[end] + 2.0e-4 * float(1 - 2 * end), foot[2]))
            if values[0] < 0.0:
                height = wp.lerp(span[0], span[1], _share_before_zero(values))
            if wp.max(values) >= 0.0:
                break
    points[first + wp.tid()] = wp.vec4(0.0, wp.min(height, grid.upper[1]), 0.0, 0.0)


@wp.func
def _is_in_water(grid: Grid, boundary: Boundary, fields: Fields, bins: Bins, home: wp.vec3i, point: wp.vec3) -> bool:
    depth, cell = depth_at(grid, boundary, fields, home, at_home(point, home)), wp.dot(home, grid.stride)
    if depth > -0.4:
        return depth >= 0.0
    for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
        if wp.length(bins.particles[p].position - point) < DROP:
            return True
    return False


@wp.kernel
def read_velocities(
    first: int, points: wp.array[wp.vec4], grid: Grid, boundary: Boundary, fields: Fields, bins: Bins
) -> None:
    """Zero in air, in solids and beyond the walls."""
    given, velocity = points[first + wp.tid()], wp.vec4()
    point = within_walls(grid, normal_of(given))
    if given[3] != 0.0 and wp.length(point - normal_of(given)) < 2.0 * SKIN:
        home = home_of(grid, boundary, point)
        if distance_at(boundary, point)[3] > -SKIN and _is_in_water(grid, boundary, fields, bins, home, point):
            velocity = join(velocity_at(grid, boundary, fields, home, point, False), 0.0)
    points[first + wp.tid()] = velocity
