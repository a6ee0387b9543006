"""Moves every particle, bounces it off solids, and frees the entries of those that die."""

import warp as wp

from tarnlight.compute.free_list import FreeList, release
from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, join_bits, xyz
from tarnlight.geometry.solid_packer import REACH, THINNEST
from tarnlight.geometry.solids import has_visitors, nearest_solid, shift_of
from tarnlight.geometry.swarms import FREE, Swarm, key_of, life_of, radius_of
from tarnlight.physics.course import Obstacles, to_cells
from tarnlight.physics.particles.laws import DIE, Flight, Laws, Tick, coast, current_at, pull_on, wrapped
from tarnlight.physics.particles.surroundings import Waters, can_live

kernel_module(__name__)

# In cells.
SHORTEST = 0.4 * THINNEST  # of the strides past a solid: too short to reach the middle of a wall
TOUCHING = 1.0e-3
WIDEST = 1.0  # a larger particle collides as one of this radius
STRIDES = 400  # a particle that needs more rests for what is left of the update
FRICTION = 0.25


@wp.func
def _rebound(velocity: wp.vec3, wall: wp.vec3, normal: wp.vec3, bounce: float) -> wp.vec3:
    """Newton's restitution, and Coulomb's friction."""
    approach = wp.max(wp.dot(wall - velocity, normal), 0.0)
    blow, slip = (1.0 + bounce) * approach, velocity - wall + approach * normal
    return velocity + blow * normal - slip * wp.min(FRICTION * blow / wp.max(wp.length(slip), 1.0e-12), 1.0)


@wp.func
def _fly(
    laws: wp.array[Laws], tick: wp.array[Tick], obstacles: Obstacles, start: Flight, seconds: float, radius: float
) -> tuple[Flight, bool]:
    """Through the last `seconds` of the update, and whether it survives. No stride is longer than the gap to the
    nearest solid, so none passes through a wall; in the open there is only one."""
    flight, left = Flight(start.position, start.velocity), float(seconds)
    current, cell, dt = current_at(laws, tick[0].phases, start.position), obstacles.cell, wp.max(tick[0].dt, 1.0e-12)
    for _stride in range(rolled(STRIDES)):
        p = to_cells(obstacles, flight.position)
        solid, sample = nearest_solid(obstacles.solids, p, left / dt, REACH)
        gap, normal = sample[3] - wp.min(radius / cell, WIDEST), xyz(sample)
        wall = shift_of(obstacles.solids, solid, p) * (cell / dt)
        if gap < TOUCHING:
            if laws[0].collision == DIE:
                return flight, False
            flight.position = flight.position - normal * (gap * cell)
            flight.velocity = _rebound(flight.velocity, wall, normal, laws[0].bounce)
        if left <= 0.0:
            return flight, True
        pull = pull_on(laws, flight.velocity, current)
        gain = wp.length(pull) * wp.min(left, 1.0 / wp.max(laws[0].drag, 1.0e-6))
        speed = wp.length(flight.velocity) + gain + wp.where(has_visitors(obstacles.solids, p), tick[0].stir, 0.0)
        stride = wp.min(left, wp.max(gap, SHORTEST) * cell / wp.max(speed, 1.0e-12))
        approach = wp.dot(wall - flight.velocity, normal)
        stride = wp.where(gap >= TOUCHING and approach * stride > gap * cell, gap * cell / approach, stride)
        after = coast(flight, pull, laws[0].drag, stride)
        flight.position = wrapped(laws, after.position)
        flight.velocity = after.velocity
        left -= stride
        if left <= 0.0 and speed * stride < gap * cell and flight.position == after.position:
            return flight, True
    return flight, True


@wp.kernel
def move_particles(
    first: int,
    swarm: Swarm,
    free: FreeList,
    laws: wp.array[Laws],
    tick: wp.array[Tick],
    obstacles: Obstacles,
    waters: Waters,
) -> None:
    i = first + wp.tid()
    if i >= free.ledger[0].reached:
        return
    place, motion = wp.vec4(swarm.places[i]), wp.vec4(swarm.motions[i])
    identity, age = bits_of(place), motion[3] + tick[0].dt
    if identity == FREE:
        return
    key = key_of(swarm, identity)
    if age < life_of(swarm, key):
        start = Flight(xyz(place), xyz(motion))
        flight, survives = _fly(laws, tick, obstacles, start, wp.min(age, tick[0].dt), radius_of(swarm, key))
        is_inside = wp.min(wp.min(flight.position - laws[0].lower, laws[0].upper - flight.position)) >= 0.0
        if survives and is_inside and can_live(waters, laws[0].within, flight.position):
            swarm.places[i] = join_bits(flight.position, identity)
            swarm.motions[i] = join(flight.velocity, age)
            return
    swarm.places[i] = wp.vec4()
    swarm.motions[i] = wp.vec4()
    release(free, i)
