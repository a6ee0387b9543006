"""Where the photons of one pass came to rest."""

import warp as wp

from tarnlight.compute.machine import Machine

BRANCHES = 2  # a photon, and the reflection that it sheds at its first boundary
LANDING_BYTES = 36


@wp.struct
class Landings:
    """Branch b of photon p has entry `p * BRANCHES + b`. One that found no rough surface has no power."""

    places: wp.array[wp.vec4]  # with the width of its footprint, negated under water or in glass
    powers: wp.array[wp.vec4]  # with the packed normal
    directions: wp.array[int]  # packed; back the way it came. The real-time cache needs none


def make_landings(machine: Machine, count: int, directed: bool) -> Landings:
    landings = Landings()
    landings.places, landings.powers = machine.zeros(count, wp.vec4), machine.zeros(count, wp.vec4)
    landings.directions = machine.zeros(count * directed, int)
    return landings
