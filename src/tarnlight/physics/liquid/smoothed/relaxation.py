"""What the two solvers share: an iteration's change to the pressure, and the push that this gives.

Each particle's density is a constraint, and pressure is never negative. The iterations are Jacobi's, with the steps of
the Chebyshev polynomials of the fourth kind: `n` of them reach as far as `n (n + 1) / 3` plain ones, they may stop at
any count, and they overshoot little enough to start from the last substep's answer.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import mirrored_push
from tarnlight.physics.liquid.smoothed.smoothing import steepness_at
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of, touch_slot
from tarnlight.physics.liquid.smoothed.touches import MIRROR, lean_on, push_off, stake_of, yielding
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__, loose=True)

WIDEST = 3.4  # bounds the system's eigenvalues over its diagonal; on a cubic lattice they reach 2.6
LEAST_STIFFNESS = 1.9  # that diagonal, on the same lattice


@wp.func
def pace_of(boundary: Boundary, coupling: Coupling, swarm: Swarm, i: int, stiffness: float) -> float:
    """For `Swarm.paces`. `stiffness` is the density that a unit of the particle's own push removes while the solids
    stand still."""
    total = WIDEST * most(stiffness, LEAST_STIFFNESS)
    for n in range(swarm.counts[i][1]):
        touch = swarm.touches[touch_slot(swarm, i, n)]
        total += yielding(
            boundary, coupling, swarm, touch, xyz(swarm.places[i]), MIRROR * stake_of(touch) * touch.normal
        )
    return 1.0 / total


@wp.func
def relax(solve: Solve, i: int, iteration: int, push: float) -> float:
    """Takes a particle's safe `push`, as an impulse, and returns as much of it as the pressure allows."""
    k, total = float(iteration), solve.totals[i]
    change = ((8.0 * k + 4.0) * push + wp.where(k > 0.0, (2.0 * k - 1.0) * solve.changes[i], 0.0)) / (2.0 * k + 3.0)
    change = most(change, -total)
    solve.changes[i] = change
    solve.totals[i] = total + change
    return most(push, -total)


@wp.kernel
def push_apart(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    solve: Solve,
    places: wp.array[wp.vec4],
    gaps: wp.array[wp.vec4],
) -> None:
    """By the last changes, alike on both of a pair, along the lines between their `places`."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place, own = places[i], solve.changes[i]
        mirrored = mirrored_push(swarm, places, gaps, solve.changes, i)
        velocity = xyz(solve.velocities[i]) + push_off(boundary, coupling, swarm, i, mirrored, solve.is_felt)
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            other = fetch4(places, j)
            way = xyz(other - place)
            velocity -= other[3] * (own + fetch(solve.changes, j)) * steepness_at(wp.length_sq(way)) * way
        solve.velocities[i] = join(lean_on(boundary, coupling, swarm, i, velocity, solve.is_felt), 0.0)
