"""Position-based fluids: a fixed number of iterations, each of which reads the density anew at the guessed positions."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.relaxation import pace_of, push_apart, relax
from tarnlight.physics.liquid.smoothed.smoothing import PEAK, steepness_at, wall_weight, weight_at
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of, touch_slot
from tarnlight.physics.liquid.smoothed.touches import surface_velocity
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)


@wp.kernel
def guess_places(
    first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve, guesses: wp.array[wp.vec4]
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        guesses[i] = swarm.places[i] + join(swarm.pace[0].horizon * xyz(flow.velocities[i]), 0.0)


@wp.kernel
def press_guesses(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    guesses: wp.array[wp.vec4],
    iteration: int,
) -> None:
    horizon = swarm.pace[0].horizon
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        guess = guesses[i]
        density, uphill, squares = float(PEAK * guess[3]), wp.vec3(), float(0.0)
        for n in range(swarm.counts[i][0]):
            other = fetch4(guesses, neighbour_of(swarm, i, n))
            way = xyz(other - guess)
            distance = wp.length(way)
            steepness = steepness_at(distance)
            density += other[3] * weight_at(distance)
            uphill += other[3] * steepness * way
            squares += other[3] * steepness * steepness * distance * distance
        for n in range(swarm.counts[i][1]):
            slot = touch_slot(swarm, i, n)
            touch = swarm.touches[slot]
            slip = xyz(flow.velocities[i]) - surface_velocity(boundary, coupling, touch.solid, xyz(swarm.places[i]))
            wall = touch.weight * wall_weight(touch.distance + horizon * wp.dot(slip, touch.normal))
            swarm.touches[slot].slope = wall[1]
            density += wall[0]
            uphill -= wall[1] * touch.normal
        pace = pace_of(boundary, coupling, swarm, i, wp.length_sq(uphill) + guess[3] * squares)
        relax(flow, i, iteration, pace * (density - swarm.densities[i] - flow.goals[i]) / horizon)


def project_positions(
    program: Program, water: Water, coupling: Coupling, swarm: Swarm, flow: Solve, iterations: int
) -> None:
    guesses, others = (water.machine.zeros(len(swarm.places), wp.vec4) for _ in range(2))
    state = water.boundary, coupling, water.bins, swarm, flow
    water.spread(program, guess_places, water.bins, swarm, flow, guesses)
    for iteration in range(iterations):
        water.spread(program, press_guesses, *state, guesses, iteration)
        water.spread(program, push_apart, *state, guesses, others)
        guesses, others = others, guesses
