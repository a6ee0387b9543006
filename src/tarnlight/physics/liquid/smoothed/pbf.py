"""Position-based fluids: a fixed number of iterations, which each read the density anew at the guessed positions."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import is_mirrored, mirrored_density
from tarnlight.physics.liquid.smoothed.relaxation import push_apart, relax
from tarnlight.physics.liquid.smoothed.smoothing import PEAK, weight_at
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of
from tarnlight.physics.liquid.smoothed.touches import NARROWEST, gap_rates
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)

ROUND = 8  # iterations, after which their steps start again


@wp.struct
class Guesses:
    """Each particle at the horizon."""

    places: wp.array[wp.vec4]
    gaps: wp.array[wp.vec4]


@wp.kernel
def guess_places(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    guesses: Guesses,
) -> None:
    horizon = swarm.pace[0].horizon
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        velocity, gaps = xyz(flow.velocities[i]), wp.vec4(swarm.gaps[i])
        guesses.places[i] = swarm.places[i] + join(horizon * velocity, 0.0)
        if is_mirrored(gaps):
            rates = gap_rates(boundary, coupling, swarm, i, velocity, True)
            for k in range(4):
                side = wp.where(gaps[k] == 0.0, 0.0, wp.sign(gaps[k]))
                gaps[k] = side * most(side * (gaps[k] + horizon * rates[k]), NARROWEST)
        guesses.gaps[i] = gaps


@wp.kernel
def press_guesses(
    first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve, guesses: Guesses, iteration: int
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        guess = guesses.places[i]
        density = PEAK * guess[3] + mirrored_density(swarm, guesses.places, guesses.gaps, i)
        for n in range(swarm.counts[i][0]):
            other = fetch4(guesses.places, neighbour_of(swarm, i, n))
            density += other[3] * weight_at(wp.length_sq(xyz(other - guess)))
        excess = density - swarm.densities[i] - flow.goals[i]
        relax(flow, i, iteration, swarm.paces[i] * excess / swarm.pace[0].horizon)


def project_positions(
    program: Program, water: Water, coupling: Coupling, swarm: Swarm, flow: Solve, iterations: int
) -> None:
    guesses, state = Guesses(), (water.boundary, coupling, water.bins, swarm, flow)
    guesses.places, guesses.gaps = (water.machine.zeros(len(swarm.places), wp.vec4) for _ in range(2))
    for iteration in range(iterations):
        water.spread(program, guess_places, *state, guesses)
        water.spread(program, press_guesses, water.bins, swarm, flow, guesses, iteration % ROUND)
        water.spread(program, push_apart, *state, guesses.places, guesses.gaps)
