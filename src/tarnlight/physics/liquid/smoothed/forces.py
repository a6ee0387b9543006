"""All that acts before the pressure is solved: gravity, the last substep's pressure, the thaw, suction and calming.

Calming damps the part of each pair's relative velocity that their fitted gradients do not account for. So it keeps
momentum and spin, and leaves any flow alone that is linear over a cell. Since pressure is never negative, suction
resists swelling, as a bulk viscosity would: without it a falling jet would turn to froth instead of narrowing.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import mirrored_push
from tarnlight.physics.liquid.smoothed.smoothing import steepness_at, weight_at
from tarnlight.physics.liquid.smoothed.swarm import NEAREST, PARTING, Solve, Swarm, neighbour_of
from tarnlight.physics.liquid.smoothed.thawing import pair_stress
from tarnlight.physics.liquid.smoothed.touches import lean_on, push_off
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__, loose=True)


@wp.func
def gradient_of(swarm: Swarm, i: int) -> wp.mat33:
    x, y, z = fetch4(swarm.slopes, 3 * i), fetch4(swarm.slopes, 3 * i + 1), fetch4(swarm.slopes, 3 * i + 2)
    return wp.matrix_from_rows(xyz(x), xyz(y), xyz(z))


@wp.kernel
def accelerate(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    shift: Solve,
    status: wp.array[Status],
) -> None:
    """It makes the shift's first iteration on the way."""
    dt, calming = status[0].dt, swarm.pace[0].calming
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place, own, gradient = swarm.places[i], swarm.starts[i], gradient_of(swarm, i)
        impulse, crowding = flow.changes[i], shift.totals[i]
        pushed = push_off(
            boundary, coupling, swarm, i, mirrored_push(swarm, swarm.places, swarm.gaps, flow.changes, i), True
        )
        shifted = push_off(
            boundary, coupling, swarm, i, mirrored_push(swarm, swarm.places, swarm.gaps, shift.totals, i), False
        )
        pushed[1] -= status[0].gravity * dt
        jitter, parted, density = wp.vec3(), wp.vec3(), float(0.0)
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            other, start_j = fetch4(swarm.places, j), fetch4(swarm.starts, j)
            way = xyz(other - place)
            squared = wp.length_sq(way)
            uphill, weight = other[3] * steepness_at(squared) * way, other[3] * weight_at(squared)
            suction = swarm.slopes[3 * i][3] + fetch4(swarm.slopes, 3 * j)[3]
            pushed += dt * pair_stress(swarm, i, j, uphill) - (impulse + dt * start_j[3] - suction) * uphill
            shifted -= (crowding + fetch(shift.totals, j)) * uphill
            jitter += weight * (xyz(start_j - own) - 0.5 * ((gradient + gradient_of(swarm, j)) * way))
            density += weight
            if squared < NEAREST * NEAREST:  # the kernel is too flat there for pressure to part them
                line = wp.normalize(way + wp.where(i < j, 1.0e-4, -1.0e-4) * wp.vec3(0.6, 0.64, 0.48))
                share = other[3] / (place[3] + other[3])
                parted += share * (wp.sqrt(squared) - NEAREST) * line
                pushed += share * calming * wp.min(wp.dot(xyz(start_j - own), line), 0.0) * line
        velocity = xyz(own) + pushed + calming / wp.max(density, 1.0) * jitter
        flow.velocities[i] = join(lean_on(boundary, coupling, swarm, i, velocity, True), 0.0)
        shift.velocities[i] = join(shifted + PARTING / swarm.pace[0].horizon * parted, 0.0)
