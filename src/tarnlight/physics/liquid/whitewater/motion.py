"""Spray flies and lands. Bubbles rise, and pop or leave patches of foam, which ride the surface and shrink."""

import warp as wp

from tarnlight.compute.free_list import release
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.compute.random import combine, uniform
from tarnlight.compute.workers import my_part
from tarnlight.geometry.froth import PATCH
from tarnlight.geometry.motes import Mote
from tarnlight.optics.looks import BUBBLE, DROP
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.solids.boundary import NEAR_SOLID, Boundary, distance_at, is_marked
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.velocities import velocity_at
from tarnlight.physics.liquid.whitewater.pool import (
    PATCH_RADIUS,
    Laws,
    Pool,
    drift_with,
    fly,
    home_at,
    scattered,
    surface_near,
)

kernel_module(__name__)

DRAG = 0.47  # of a drop
FOAMING = 0.3  # the share of bubbles that leave a patch
FOAM_PACES, FOAM_LIFE = 20.0, 3.5  # the mean life of foam's area grows with the scale, up to so many seconds
BUBBLE_LIFE = 15.0  # seconds in which one that is trapped dissolves
STRANDED, SUNK = -0.9, 1.4  # the depths, in cells, at which a patch has lost the surface
GONE = 0


@wp.func
def rise_speed(laws: Laws, radius: float, gravity: float) -> float:
    """Hadamard's for a small bubble, and Mendelson's for a large one."""
    viscous = gravity * radius * radius / (3.0 * laws.viscosity + 1.0e-12)
    return wp.min(viscous, wp.sqrt(laws.tension / radius + gravity * radius))


@wp.func
def _fate(mote: Mote, surface: wp.vec4, slip: wp.vec3, key: wp.uint32, dt: float) -> int:
    """What it is to be from now on; `slip` is its velocity through the water."""
    depth, sinking = surface[3], wp.dot(slip, xyz(surface)) > 0.0
    if mote.look == PATCH:
        return wp.where(mote.radius <= 0.0 or depth < STRANDED, GONE, wp.where(depth > SUNK, BUBBLE, PATCH))
    if mote.look == BUBBLE and depth < mote.radius and (not sinking or depth < -0.3):
        return wp.where(uniform(key, 0) < FOAMING, PATCH, GONE)
    if mote.look == DROP and depth > 0.0 and (sinking or depth > SUNK):
        return GONE
    return wp.where(uniform(key, 0) < dt / BUBBLE_LIFE, GONE, mote.look)


@wp.func
def _drifted(before: wp.vec4, step: wp.vec3, ages: wp.vec2, dt: float) -> wp.vec4:
    drift = wp.vec4()
    for k in range(2):
        drift[2 * k] = wp.where(ages[k] < dt, 0.0, before[2 * k] + step[0])
        drift[2 * k + 1] = wp.where(ages[k] < dt, 0.0, before[2 * k + 1] + step[2])
    return drift


@wp.func
def _move(grid: Grid, boundary: Boundary, fields: Fields, pool: Pool, status: wp.array[Status], i: int) -> None:
    laws, mote, place, dt, ages = pool.laws[0], pool.motes[i], wp.vec3(pool.places[i]), status[0].dt, pool.tick[0].ages
    mote.velocity /= laws.cell
    mote.radius /= laws.cell
    home, key = home_at(grid, boundary, place), combine(pool.tick[0].key, -mote.identity)
    surface, flow = surface_near(grid, boundary, fields, home, place), wp.vec3()
    if surface[3] > wp.where(mote.look == DROP, 0.0, STRANDED):
        flow = velocity_at(grid, boundary, fields, home, place, True)
    look = _fate(mote, surface, mote.velocity - flow, key, dt)
    if look == PATCH and mote.look != PATCH:
        mote.radius = PATCH_RADIUS
        pool.drifts[i] = drift_with(pool, flow)
    if look == BUBBLE and mote.look == PATCH:
        mote.radius = laws.radius * (0.6 + mote.radius / PATCH_RADIUS)
    before, correction = wp.vec3(mote.velocity), wp.vec3()
    if look == DROP:
        mote.velocity[1] -= status[0].gravity * dt
        mote.velocity /= 1.0 + 0.375 * DRAG * laws.air * wp.length(before) * dt / mote.radius
    elif look == BUBBLE:
        rise = rise_speed(laws, mote.radius, status[0].gravity)
        share = dt / (dt + laws.pace)
        mote.velocity = wp.lerp(before, flow + wp.vec3(0.0, rise, 0.0), share)
        mote.velocity += scattered(combine(key, 1)) * (0.5 * rise * wp.sqrt(share))  # it wobbles in its own wake
    else:
        mote.velocity = flow
        before = wp.vec3(flow)
        correction = xyz(surface) * wp.clamp(-0.5 * surface[3], -0.25, 0.25)
        # An area that shrinks as a square lasts a third of its life on average.
        life = wp.min(FOAM_PACES * laws.pace, FOAM_LIFE) * (0.3 + 1.4 * uniform(wp.uint32(mote.identity), 0))
        mote.radius -= PATCH_RADIUS * dt / (3.0 * life)
    flight = fly(grid, boundary, place, mote.velocity, 0.5 * (before + mote.velocity) * dt + correction, dt)
    if (
        look == DROP and surface[3] < 0.0 and wp.length_sq(flight.velocity - mote.velocity) > 0.0
    ):  # it wets what it hits
        look = GONE
    if is_marked(boundary, wp.dot(wp.vec3i(flight.position), grid.stride), NEAR_SOLID):
        look = wp.where(distance_at(boundary, flight.position)[3] < 0.0, GONE, look)
    if look == GONE:
        pool.motes[i] = Mote()
        release(pool.free, i)
        return
    if look == PATCH:
        pool.drifts[i] = _drifted(pool.drifts[i], (flight.position - place) * laws.cell, ages, dt)
    mote.look = look
    mote.position = laws.origin + flight.position * laws.cell
    mote.velocity = flight.velocity * laws.cell
    mote.radius *= laws.cell
    pool.motes[i] = mote
    pool.places[i] = flight.position


@wp.kernel
def move_whitewater(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, pool: Pool, status: wp.array[Status]
) -> None:
    start, end, step = my_part(pool.free.ledger[0].reached, first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        if pool.motes[i].look != GONE:
            _move(grid, boundary, fields, pool, status, i)
