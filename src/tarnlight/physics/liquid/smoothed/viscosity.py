"""Viscosity between pairs of particles, and at walls and solids, which the liquid sticks to.

A pair resists only a change of its distance, so a fall or a rigid spin feels nothing. The step is Runge-Kutta-Legendre:
`n` explicit stages are stable over `n (n + 1) / 2` times the span of one, and each keeps momentum exactly.
It is taken in two equal halves, so that no motion is reversed: the pressure that carries over would feed on that.
The other forces act throughout it, so that a steady flow does not depend on the length of the substep.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import fetch4, most
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part, raise_shared
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, Touch, neighbour_of, touch_slot
from tarnlight.physics.liquid.smoothed.touches import earlier_velocity, give, is_free, surface_velocity, yielding
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)

# Makes a pair's weight, (1 - r^2)^3, give a shear viscosity of one. That weight is nearly isotropic on a cubic lattice.
STRENGTH = 2 / (4 * math.pi / 15 * (1 / 7 - 3 / 9 + 3 / 11 - 1 / 13))
FASTEST = 110.0  # bounds the rates of decay, in viscosities over squared cells; on a lattice they reach 55
STICK = 8.0  # the rate of a layer half a cell thick, a quarter of a cell from its wall
QUICKEST = 4000.0  # a body that would follow the liquid at a greater rate is so light that it may slip
MOST_STAGES = 64.0


@record
class Plan:
    stages: int  # of each half
    spread: float  # the squared cells that a half spreads momentum over
    safe: float  # the greatest rate at which a body may follow the liquid
    done: int  # stages


@wp.struct
class Stages:
    plan: wp.array[Plan]
    goes_on: wp.array[int]
    quickest: wp.array[int]  # the greatest rate at which one would; zero between substeps
    changes: wp.array[wp.vec4]  # by particle: the last stage's
    drives: wp.array[wp.vec4]  # by particle: the velocity that the other forces give
    gains: wp.array[wp.vec4]  # by touch: the same for the surface of a free body


@wp.func
def _stick(distance: float) -> float:
    return STICK * wp.clamp(2.0 - 4.0 * distance, 0.0, 1.5)


@wp.func
def _rates(boundary: Boundary, coupling: Coupling, swarm: Swarm, touch: Touch, point: wp.vec3) -> wp.vec2:
    """At which a particle follows a solid, and at which its share of a free body follows it."""
    yields = float(0.0)
    for axis in range(3):
        yields = most(yields, yielding(boundary, coupling, swarm, touch, point, wp.vec3(unit(axis))))
    return touch.weight * _stick(touch.distance) * wp.vec2(1.0, 3.0 * yields)


@wp.kernel
def take_back(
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
    """What the other forces have given, for the stages to give again."""
    quickest = float(0.0)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        velocity = join(xyz(swarm.starts[i]), 0.0)
        stages.drives[i] = flow.velocities[i] - velocity
        flow.velocities[i] = velocity
        for n in range(swarm.counts[i][1]):
            touch, point, gain = swarm.touches[touch_slot(swarm, i, n)], xyz(swarm.places[i]), wp.vec3()
            if is_free(boundary, coupling, touch.solid) and swarm.pace[0].last_rate > 0.0:
                gain = surface_velocity(boundary, coupling, touch.solid, point)
                gain -= earlier_velocity(boundary, swarm, touch.solid, point)
            stages.gains[touch_slot(swarm, i, n)] = join(gain, 0.0)
            quickest = most(quickest, _rates(boundary, coupling, swarm, touch, point)[1])
    if quickest > 0.0:
        raise_shared(stages.quickest, 0, int(wp.ceil(wp.min(quickest, QUICKEST))))


@wp.kernel
def plan_stages(stages: Stages, status: wp.array[Status]) -> None:
    spread = wp.min(0.5 * status[0].viscosity * status[0].dt, MOST_STAGES * (MOST_STAGES + 1.0) / FASTEST)
    count = wp.ceil(wp.sqrt(0.25 + (FASTEST + float(stages.quickest[0])) * spread) - 0.5)
    count = wp.clamp(count, 1.0, MOST_STAGES)
    stages.plan[0] = Plan(int(count), spread, count * (count + 1.0) / spread - 0.5 * FASTEST, 0)
    stages.goes_on[0] = 1
    stages.quickest[0] = 0


@wp.kernel
def count_stage(stages: Stages) -> None:
    stages.plan[0].done = stages.plan[0].done + 1
    stages.goes_on[0] = int(stages.plan[0].done < 2 * stages.plan[0].stages)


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
    plan = stages.plan[0]
    k, count = float(plan.done % plan.stages), float(plan.stages)
    span = (2.0 * k + 1.0) / (k + 1.0) * 2.0 * plan.spread / (count * (count + 1.0))
    momentum = k / (k + 1.0)
    to_come = 1.0 - 0.5 * (float(plan.done // plan.stages) + k * (k + 1.0) / (count * (count + 1.0)))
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
        drag = STRENGTH * drag + xyz(stages.drives[i]) * (0.5 / plan.spread)
        for axis in range(3):
            drag -= wp.where(swarm.gaps[i][axis] == 0.0, 0.0, _stick(wp.abs(swarm.gaps[i][axis]))) * velocity
        for n in range(swarm.counts[i][1]):
            slot = touch_slot(swarm, i, n)
            touch = swarm.touches[slot]
            rates = _rates(boundary, coupling, swarm, touch, xyz(place))
            rate = rates[0] * plan.safe / most(rates[1], plan.safe)
            surface = surface_velocity(boundary, coupling, touch.solid, xyz(place)) - to_come * xyz(stages.gains[slot])
            own = rate * (surface - velocity)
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
    stages.plan, stages.goes_on, stages.quickest = (machine.zeros(1, kind) for kind in (Plan, int, int))
    stages.changes, stages.drives = (machine.zeros(len(swarm.places), wp.vec4) for _ in range(2))
    stages.gains = machine.zeros(len(swarm.touches), wp.vec4)
    state = water.boundary, coupling, water.bins, swarm, flow, stages
    water.spread(program, take_back, *state)
    program.launch(plan_stages, 1, stages, water.status.array)
    with program.repeat(stages.goes_on) as body:
        water.spread(body, find_drags, *state)
        water.spread(body, apply_drags, *state)
        body.launch(count_stage, 1, stages)
