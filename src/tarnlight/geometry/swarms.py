"""The particles of one emitter, as physics keeps them and hands them to the renderer.

A particle is two aligned vectors of four, so a pass over a pool is two coalesced reads. Whatever else differs between
particles is worked out from their identity.
"""

from dataclasses import dataclass

import warp as wp

from tarnlight.compute.random import combine, uniform
from tarnlight.optics.looks import Look

FREE = 0  # the identity of an entry that holds no particle
IDENTITIES = (1 << 30) - 1  # they count up to this, and start again
SIZE, LIFE, BIRTH = 0, 1, 2  # dimensions of a particle's random numbers; a birth takes all from the last on


@wp.struct
class Traits:
    key: wp.uint32
    lifetime: float  # the mean, as is the
    radius: float
    fades: int  # 1 if they come and go in plain sight, and so should grow and shrink
    shutter: float
    cooling: float
    look: Look


@wp.struct
class Swarm:
    places: wp.array[wp.vec4]  # the position, and the bits of the identity
    motions: wp.array[wp.vec4]  # the velocity, and the age
    traits: wp.array[Traits]


@dataclass(frozen=True)
class Sighting:
    """A swarm, and how many of it may be drawn. Equal ones have the same arrays."""

    swarm: Swarm
    drawn: int


@wp.func
def key_of(swarm: Swarm, identity: int) -> wp.uint32:
    return combine(swarm.traits[0].key, identity)


@wp.func
def life_of(swarm: Swarm, key: wp.uint32) -> float:
    return swarm.traits[0].lifetime * (0.5 + uniform(key, LIFE))


@wp.func
def radius_of(swarm: Swarm, key: wp.uint32) -> float:
    """From half the mean to twice it, with small ones the commonest."""
    u = uniform(key, SIZE)
    return swarm.traits[0].radius * (0.5 + 1.5 * u * u)
