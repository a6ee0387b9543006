"""Viscosity between pairs of particles, and at walls and solids, which the liquid sticks to.

A pair resists only a change of its distance, so a fall or a rigid spin feels nothing. The step is a Runge-Kutta-Legendre
one: `n` explicit stages are stable over `n (n + 1) / 2` times the span of one, and each keeps momentum exactly.
It is taken in two equal halves, so that no motion is reversed: the pressure that carries over would feed on that.
The other forces act throughout it, so that a steady flow does not depend on the length of the substep.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import fetch4, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of, touch_slot
from tarnlight.physics.liquid.smoothed.touches import give, surface_velocity, yielding
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)

# Makes a pair's weight, (1 - r^2)^3, give a shear viscosity of one. That weight is nearly isotropic on a cubic lattice.
STRENGTH = 2 / (4 * math.pi / 15 * (1 / 7 - 3 / 9 + 3 / 11 - 1 / 13))
FASTEST = 110.0  # bounds the rates of decay, in viscosities over squared cells; on a lattice they reach 55
STICK = 8.0  # the rate of a layer half a cell thick, a quarter of a cell from its wall
MOST_STAGES = 64


def plan_stages(spread: float) -> tuple[int, float]:
    """For viscosity times time, in squared cells: the stages of each half, and how much they can do."""
    spread /= 2
    stages = min(max(math.ceil(math.sqrt(0.25 + FASTEST * spread) - 0.5), 1), MOST_STAGES)
    return stages, min(spread, stages * (stages + 1) / FASTEST)


@wp.struct
class Stages:
    done: wp.array[int]
    goes_on: wp.array[int]
    changes: wp.array[wp.vec4]  # by particle: the last stage's
    drives: wp.array[wp.vec4]  # by particle: the velocity that the other forces give, for each squared cell of spread


@wp.func
def _stick(distance: float) -> float:
    return STICK * wp.clamp(2.0 - 4.0 * distance, 0.0, 1.5)


@wp.kernel
def count_stage(swarm: Swarm, stages: Stages, is_first: bool) -> None:
    stages.done[0] = wp.where(is_first, 0, stages.done[0] + 1)
    stages.goes_on[0] = int(stages.done[0] < 2 * swarm.pace[0].stages)


@wp.kernel
def take_back(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve, stages: Stages) -> None:
    """What the other forces have given, for the stages to give again."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        velocity = join(xyz(swarm.starts[i]), 0.0)
        stages.drives[i] = (flow.velocities[i] - velocity) / (2.0 * swarm.pace[0].spread)
        flow.velocities[i] = velocity


@wp.kernel
def find_drags(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    stages: Stages,
) -> None:
    k, count = float(stages.done[0] % swarm.pace[0].stages), float(swarm.pace[0].stages)
    span = (2.0 * k + 1.0) / (k + 1.0) * 2.0 * swarm.pace[0].spread / (count * (count + 1.0))
    momentum = k / (k + 1.0)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place, velocity, drag = swarm.places[i], xyz(flow.velocities[i]), wp.vec3()
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            other = fetch4(swarm.places, j)
            way = xyz(other - place)
            near = most(1.0 - wp.length_sq(way), 0.0)
            crush = most(most(swarm.densities[i], swarm.densities[j]) - 0.1, 1.0)  # would pass the fastest rate
            parting = wp.dot(xyz(fetch4(flow.velocities, j)) - velocity, way)
            drag += other[3] * near * near * near * parting / crush * way
        drag = STRENGTH * drag + xyz(stages.drives[i])
        for axis in range(3):
            drag -= wp.where(swarm.gaps[i][axis] == 0.0, 0.0, _stick(wp.abs(swarm.gaps[i][axis]))) * velocity
        for n in range(swarm.counts[i][1]):
            slot = touch_slot(swarm, i, n)
            touch, yields = swarm.touches[slot], float(0.0)
            for axis in range(3):
                yields = most(yields, yielding(boundary, coupling, swarm, touch, xyz(place), wp.vec3(unit(axis))))
            safe = 0.2 * FASTEST / most(yields, 1.0e-6)  # for a light body
            rate = wp.min(touch.weight * _stick(touch.distance), safe)
            own = rate * (surface_velocity(boundary, coupling, touch.solid, xyz(place)) - velocity)
            swarm.touches[slot].last = momentum * touch.last + span * own
            drag += own
        stages.changes[i] = join(wp.where(k > 0.0, momentum * xyz(stages.changes[i]), wp.vec3()) + span * drag, 0.0)


@wp.kernel
def apply_drags(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    stages: Stages,
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        flow.velocities[i] = flow.velocities[i] + stages.changes[i]
        for n in range(swarm.counts[i][1]):
            slot = touch_slot(swarm, i, n)
            give(boundary, coupling, swarm, slot, swarm.places[i], swarm.touches[slot].last)


def thicken(program: Program, water: Water, coupling: Coupling, swarm: Swarm, flow: Solve) -> None:
    machine, stages = water.machine, Stages()
    stages.done, stages.goes_on = machine.zeros(1, int), machine.zeros(1, int)
    stages.changes, stages.drives = (machine.zeros(len(swarm.places), wp.vec4) for _ in range(2))
    water.spread(program, take_back, water.bins, swarm, flow, stages)
    program.launch(count_stage, 1, swarm, stages, True)
    with program.repeat(stages.goes_on) as body:
        for kernel in find_drags, apply_drags:
            water.spread(body, kernel, water.boundary, coupling, water.bins, swarm, flow, stages)
        body.launch(count_stage, 1, swarm, stages, False)
