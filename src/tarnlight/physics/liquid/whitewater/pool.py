"""Whitewater's state, its laws for one liquid, and the water as one of its particles feels it."""

import math

import warp as wp

from tarnlight.compute.free_list import FreeList
from tarnlight.geometry.motes import Mote
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.liquid.solids.boundary import (
    NEAR_SOLID,
    SEES_ALL,
    Boundary,
    at_home,
    home_of,
    is_marked,
    is_seen,
)
from tarnlight.physics.liquid.solids.collisions import Flight, fly_among_solids, stop_at_walls
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY
from tarnlight.scene.solver_checks import is_smoothed

AIR_DENSITY = 1.2
SPAN = 2.0  # cells: the smallest eddy that the grid holds
SMOOTHED_SPAN = 1.0  # and that which a particle's neighbours show, under `sph` and `pbf`
FROUDE, WEBER, REYNOLDS = 0.55, 12.0, 100.0  # that an eddy must pass to tear the surface
SHATTERING = 500.0  # the Weber number, over the eddy's own size, past which it also throws spray and foam
PATCH_RADIUS = 0.32  # cells, at first
CYCLE = 8.0  # of foam's patterns, in the time that gravity takes over a cell


@wp.struct
class Laws:
    """In cells and seconds."""

    amount: float
    span: float  # that a particle's strain holds over
    tearing: float  # the least difference of speed across an eddy that tears the surface
    shattering: float  # below this it only drags bubbles down, where the water is deep enough
    shedding: float  # the least speed at which the air strips loose water
    radius: float  # of a middling bubble or drop
    tension: float  # over the density
    viscosity: float
    air: float  # its density over the liquid's
    pace: float  # the time in which a bubble takes up the water's speed
    origin: wp.vec3  # of the grid, and its cell, in metres
    cell: float


@wp.struct
class Tick:
    key: wp.uint32  # of this substep
    ages: wp.vec2  # seconds since each of foam's patterns started, at its end


@wp.struct
class Pool:
    motes: wp.array[Mote]  # for the renderer, in metres
    places: wp.array[wp.vec3]  # in cells
    drifts: wp.array[wp.vec4]  # see `Froth`
    free: FreeList
    laws: wp.array[Laws]
    tick: wp.array[Tick]


def pace_of(layout: Layout) -> float:
    return math.sqrt(layout.cell / GRAVITY)


def laws_of(layout: Layout, liquid: types.Liquid, gravity: float) -> tuple[object, ...]:
    """A `Laws`. The surface tears at the capillary length, or at the eddy's size if that is less."""
    cell, tension = layout.cell, liquid.tension / liquid.density
    eddy = SPAN * cell
    tear = min(eddy, math.sqrt(tension / gravity)) if tension and gravity else eddy
    tearing = max(math.sqrt(FROUDE**2 * gravity * eddy + WEBER * tension / tear), REYNOLDS * liquid.viscosity / tear)
    shedding = math.sqrt(WEBER * liquid.tension / (AIR_DENSITY * cell / 2) + 4 * tearing**2)
    radius = min(max(0.034, 0.0005 / cell), 0.12)
    shattering = max(tearing, math.sqrt(SHATTERING * tension / eddy))
    speeds = (max(speed / cell, 0.1) for speed in (tearing, shattering, shedding))
    fluid = tension / cell**3, liquid.viscosity / cell**2, AIR_DENSITY / liquid.density
    span = SMOOTHED_SPAN if is_smoothed(liquid) else SPAN
    return liquid.whitewater, span, *speeds, radius, *fluid, pace_of(layout), layout.origin, cell


@wp.func
def home_at(grid: Grid, boundary: Boundary, position: wp.vec3) -> wp.vec3i:
    if is_marked(boundary, wp.dot(wp.vec3i(position), grid.stride), NEAR_SOLID):
        return home_of(grid, boundary, position)
    return wp.vec3i(position)


@wp.func
def surface_near(grid: Grid, boundary: Boundary, fields: Fields, home: wp.vec3i, position: wp.vec3) -> wp.vec4:
    """The direction into the water, then the depth."""
    point = at_home(position, home)
    depth, sees = depth_at(grid, boundary, fields, home, point), boundary.sees[wp.dot(home, grid.stride)]
    low, slope = wp.vec3i(point - wp.vec3(0.5)), wp.vec3(0.0, -1.0e-3, 0.0)
    for corner in range(wp.where(wp.abs(depth) < 1.45, 8, 0)):
        step = wp.vec3i(corner & 1, (corner >> 1) & 1, corner >> 2)
        if sees == SEES_ALL or is_seen(sees, low + step - home):
            near = wp.vec3(1.0) - wp.abs(point - wp.vec3(low + step) - wp.vec3(0.5))
            across = wp.vec3(near[1] * near[2], near[0] * near[2], near[0] * near[1])
            rise = fields.grip[wp.dot(low + step, grid.stride)] - depth
            slope += wp.cw_mul(2.0 * wp.vec3(step) - wp.vec3(1.0), across) * rise
    slope = wp.normalize(slope)
    return wp.vec4(slope[0], slope[1], slope[2], depth)


@wp.func
def fly(grid: Grid, boundary: Boundary, position: wp.vec3, velocity: wp.vec3, step: wp.vec3, dt: float) -> Flight:
    """Through neither walls nor solids, as the liquid's own particles go."""
    is_near = is_marked(boundary, wp.dot(wp.vec3i(position), grid.stride), NEAR_SOLID)
    if is_near or (boundary.solids.items.shape[0] > 0 and wp.length(step) > 1.0):
        return fly_among_solids(grid, boundary, Flight(position, velocity, step, -1), dt)
    return stop_at_walls(grid, Flight(position + step, velocity, step, -1))


@wp.func
def drift_with(pool: Pool, flow: wp.vec3) -> wp.vec4:
    """For a new patch: as if it had come with the foam around it."""
    ages = pool.tick[0].ages * pool.laws[0].cell
    return wp.vec4(flow[0] * ages[0], flow[2] * ages[0], flow[0] * ages[1], flow[2] * ages[1])


@wp.func
def scattered(key: wp.uint32) -> wp.vec3:
    """Uniform in the cube from -1 to 1."""
    bits = int(key)
    return wp.vec3(float(bits & 1023), float((bits >> 10) & 1023), float((bits >> 20) & 1023)) / 511.5 - wp.vec3(1.0)
