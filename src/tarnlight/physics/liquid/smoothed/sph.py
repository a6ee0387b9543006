"""Divergence-free SPH: two linear solves at the particles' present places, each until its mean error is small."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import is_mirrored, mirrored_rate
from tarnlight.physics.liquid.smoothed.relaxation import push_apart, relax
from tarnlight.physics.liquid.smoothed.smoothing import steepness_at
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of
from tarnlight.physics.liquid.smoothed.touches import gap_rates
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)

FINE = float(1 << 32)  # the unit of the errors' sum


@wp.struct
class Progress:
    least: int  # iterations
    most: int
    round: int  # after which their steps start again
    tolerance: float  # of the mean error in density
    iterations: wp.array[int]
    goes_on: wp.array[int]
    error: wp.array[wp.int64]  # zero between iterations


@wp.kernel
def begin(progress: Progress) -> None:
    progress.iterations[0] = 0
    progress.goes_on[0] = 1


@wp.kernel
def widen_gaps(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, coupling: Coupling, bins: Bins, swarm: Swarm, solve: Solve
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        if is_mirrored(swarm.gaps[i]):
            swarm.rates[i] = gap_rates(boundary, coupling, swarm, i, xyz(solve.velocities[i]), solve.is_felt)


@wp.kernel
def press_flow(
    first: int,
    grid: Grid,
    tiles: Tiles,
    bins: Bins,
    swarm: Swarm,
    solve: Solve,
    progress: Progress,
) -> None:
    horizon, errors = swarm.pace[0].horizon, wp.int64(0)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place, velocity, rate = swarm.places[i], xyz(solve.velocities[i]), mirrored_rate(swarm, solve.velocities, i)
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            other = fetch4(swarm.places, j)
            way, closing = xyz(other - place), velocity - xyz(fetch4(solve.velocities, j))
            rate += other[3] * steepness_at(wp.length_sq(way)) * wp.dot(closing, way)
        pace = swarm.paces[i] / horizon
        left = relax(solve, i, progress.iterations[0] % progress.round, pace * (rate * horizon - solve.goals[i])) / pace
        errors += wp.int64(FINE * wp.min(wp.abs(left), 1.0))
    errors = warp_total(errors)
    if leads_warp():
        add_shared(progress.error, 0, errors)


@wp.kernel
def judge(bins: Bins, progress: Progress) -> None:
    done = progress.iterations[0] + 1
    is_off = float(progress.error[0]) > FINE * progress.tolerance * float(particle_count(bins))
    progress.goes_on[0] = int(done < progress.least or (is_off and done < progress.most))
    progress.iterations[0] = done
    progress.error[0] = wp.int64(0)


def converge(
    program: Program,
    water: Water,
    coupling: Coupling,
    swarm: Swarm,
    solve: Solve,
    limits: tuple[int, int, int, float],
) -> None:
    """`limits` are the first four of a `Progress`. A solve that runs out leaves the rest to the next substep."""
    machine, progress = water.machine, Progress()
    progress.least, progress.most, progress.round, progress.tolerance = limits
    progress.iterations, progress.goes_on, progress.error = (machine.zeros(1, kind) for kind in (int, int, wp.int64))
    state = water.boundary, coupling, water.bins, swarm, solve
    program.launch(begin, 1, progress)
    with program.repeat(progress.goes_on) as body:
        water.spread(body, widen_gaps, *state)
        water.spread(body, press_flow, water.bins, swarm, solve, progress)
        water.spread(body, push_apart, *state, swarm.places, swarm.gaps)
        body.launch(judge, 1, water.bins, progress)
