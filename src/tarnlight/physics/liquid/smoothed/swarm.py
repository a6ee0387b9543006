"""What a substep knows of each particle, in narrow arrays, since its neighbours read them thirty times a pass."""

import warp as wp

from tarnlight.compute.intrinsics import on_cuda
from tarnlight.compute.kernels import record
from tarnlight.compute.machine import Machine

MOST_NEIGHBOURS, MOST_TOUCHES = 64, 3
MOST_PARTICLES = (2**31 - 1) // MOST_NEIGHBOURS  # their lists share one array
SWARM_BYTES = 4 * MOST_NEIGHBOURS + 48 * MOST_TOUCHES + 360
NEAREST, PARTING = 0.2, 0.25  # cells; and the share of the way to that distance by which a nearer pair is shifted
WHOLE = float(1 << 24)  # the unit of sums over particles, which are in fixed point


@wp.struct
class Pace:
    """From the host."""

    horizon: float  # the time that the pressure looks ahead: the substep, unless that is very short
    share: float  # the substep over the horizon
    ease: float  # the horizon over that of the scene's usual speed, up to one: a fast particle must not breed faster
    last_rate: float  # one over the length of the last substep, or zero before the first
    calming: float  # the share of the particles' jitter that the substep removes


@record
class Touch:
    """A solid near a particle, taken as a plane."""

    normal: wp.vec3
    distance: float
    solid: int
    weight: float  # how far the particle's gap from all solids widens as this one does
    given: wp.vec3  # the velocity that it has given the particle in this substep
    last: wp.vec3  # and in the last stage of the viscous step


@wp.struct
class Swarm:
    """By sorted particle, but for the first two."""

    pace: wp.array[Pace]
    loads: wp.array[wp.int64]  # by mover: see `touches.stake_of`
    places: wp.array[wp.vec4]  # position and volume
    gaps: wp.array[wp.vec4]  # see `mirrors`
    sides: wp.array[wp.vec4]  # the normal and the distance of the nearest touch, or zeros
    rates: wp.array[wp.vec4]  # at which those widen, in the solve in hand
    counts: wp.array[wp.vec2i]  # of neighbours, and of touches
    neighbours: wp.array[int]
    touches: wp.array[Touch]
    densities: wp.array[float]  # 1 at rest
    paces: wp.array[float]  # the safe push, in squared cells, for each unit of excess density
    starts: wp.array[wp.vec4]  # velocity and pressure, as the substep found them
    slopes: wp.array[wp.vec4]  # three each: a row of the velocity's gradient, and the impulse of suction
    thaws: wp.array[float]  # as much of the pressure as is thawed
    stresses: wp.array[wp.vec4]  # two each: the diagonal of the stress that the thaw takes back, and the rest


@wp.struct
class Solve:
    """Impulses of pressure that bring the density to a goal. Those are pressure times time, over the density."""

    velocities: wp.array[wp.vec4]
    goals: wp.array[float]  # the most that the density may rise over the horizon
    totals: wp.array[float]
    changes: wp.array[float]  # of the last iteration
    is_felt: bool  # by the solids; or else the velocities only shift the particles, as if all solids stood still


@wp.func
def slot_of(swarm: Swarm, i: int, n: int, each: int) -> int:
    """Entry `n` of a particle's list. A GPU's threads read their lists side by side, and the CPU each in turn."""
    return wp.where(on_cuda(), n * swarm.places.shape[0] + i, i * each + n)


@wp.func
def neighbour_of(swarm: Swarm, i: int, n: int) -> int:
    return swarm.neighbours[slot_of(swarm, i, n, MOST_NEIGHBOURS)]


@wp.func
def touch_slot(swarm: Swarm, i: int, n: int) -> int:
    return slot_of(swarm, i, n, MOST_TOUCHES)


def make_swarm(machine: Machine, capacity: int, movers: int, pace: wp.array) -> Swarm:
    swarm = Swarm()
    swarm.pace, swarm.loads = pace, machine.zeros(max(movers, 1), wp.int64)
    swarm.places, swarm.starts, swarm.slopes = (machine.zeros(each * capacity, wp.vec4) for each in (1, 1, 3))
    swarm.gaps, swarm.sides, swarm.rates = (machine.zeros(capacity, wp.vec4) for _ in range(3))
    swarm.counts, swarm.neighbours = machine.zeros(capacity, wp.vec2i), machine.zeros(MOST_NEIGHBOURS * capacity, int)
    swarm.touches = machine.zeros(MOST_TOUCHES * capacity, Touch)
    swarm.densities, swarm.paces, swarm.thaws = (machine.zeros(capacity, float) for _ in range(3))
    swarm.stresses = machine.zeros(2 * capacity, wp.vec4)
    return swarm


def make_solve(machine: Machine, capacity: int, is_felt: bool) -> Solve:
    solve = Solve()
    solve.velocities, solve.is_felt = machine.zeros(capacity, wp.vec4), is_felt
    solve.goals, solve.totals, solve.changes = (machine.zeros(capacity, float) for _ in range(3))
    return solve
