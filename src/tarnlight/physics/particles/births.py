"""Turns free entries into particles."""

import warp as wp

from tarnlight.compute.free_list import FreeList, ask, nth_grant
from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, join_bits
from tarnlight.compute.random import uniform
from tarnlight.compute.workers import my_part
from tarnlight.geometry.solids import nearest_solid
from tarnlight.geometry.swarms import BIRTH, IDENTITIES, Swarm, key_of, life_of
from tarnlight.physics.course import Obstacles, to_cells
from tarnlight.physics.particles.laws import POINT, TOP, VOLUME, Laws, Tick
from tarnlight.physics.particles.surroundings import Waters, can_live

kernel_module(__name__)

TRIES = 8  # at a place in a volume that is neither solid nor on the wrong side of the water's surface
STILLBORN = 1.0e30  # an age


@wp.kernel
def ask_for_entries(free: FreeList, tick: wp.array[Tick]) -> None:
    ask(free, 0, tick[0].births)


@wp.func
def _in_cube(key: wp.uint32, dimension: int) -> wp.vec3:
    return wp.vec3(uniform(key, dimension), uniform(key, dimension + 1), uniform(key, dimension + 2))


@wp.func
def _in_ball(u: wp.vec3) -> wp.vec3:
    y = 2.0 * u[0] - 1.0
    ring = wp.sqrt(wp.max(1.0 - y * y, 0.0))
    return wp.vec3(ring * wp.cos(wp.TAU * u[1]), y, ring * wp.sin(wp.TAU * u[1])) * wp.cbrt(u[2])


@wp.func
def _birthplace(laws: wp.array[Laws], obstacles: Obstacles, waters: Waters, key: wp.uint32) -> tuple[wp.vec3, bool]:
    """And whether a particle can be there."""
    if laws[0].source == POINT:
        return laws[0].position, True
    for turn in range(rolled(wp.where(laws[0].source == VOLUME, TRIES, 1))):
        point = laws[0].lower + wp.cw_mul(laws[0].upper - laws[0].lower, _in_cube(key, BIRTH + 5 + 3 * turn))
        point[1] = wp.where(laws[0].source == TOP, laws[0].upper[1], point[1])
        solid, _sample = nearest_solid(obstacles.solids, to_cells(obstacles, point), 0.0, 0.0)
        if solid < 0 and can_live(waters, laws[0].within, point):
            return point, True
    return laws[0].lower, False


@wp.kernel
def give_birth(
    first: int,
    workers: int,
    swarm: Swarm,
    free: FreeList,
    laws: wp.array[Laws],
    tick: wp.array[Tick],
    obstacles: Obstacles,
    waters: Waters,
) -> None:
    """Each is born at its own instant of the coming update, so its age is below zero until then."""
    start, end, step = my_part(free.ledger[0].granted, first + wp.tid(), workers)
    for n in range(start, end, step):
        grant = nth_grant(free, n)
        identity = (grant[1] & IDENTITIES) + 1
        key = key_of(swarm, identity)
        point, is_viable = _birthplace(laws, obstacles, waters, key)
        u = uniform(key, BIRTH)
        age = wp.where(tick[0].is_first != 0, u * life_of(swarm, key), -u * tick[0].dt)
        velocity = laws[0].velocity + _in_ball(_in_cube(key, BIRTH + 1)) * laws[0].spread
        swarm.places[grant[0]] = join_bits(point, identity)
        swarm.motions[grant[0]] = join(velocity, wp.where(is_viable, age, STILLBORN))
