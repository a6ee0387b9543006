"""An emitter's numbers on the device, and how a particle moves while it meets nothing."""

import math

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.compute.packing import xyz
from tarnlight.scene.emitters import Emitter

SOURCES, COLLISIONS, WITHINS = ("point", "top", "volume"), ("die", "bounce", "pass"), ("air", "water", "both")
POINT, TOP, VOLUME = range(3)
DIE, BOUNCE, PASS = range(3)
IN_AIR, IN_WATER, IN_BOTH = range(3)
UNBOUNDED = (-1e9,) * 3, (1e9,) * 3
# Gusts are four waves. Each blows across its own direction, so together they gather particles nowhere.
WAVES = wp.mat44(0.6, 0.48, 0.64, 0.0, -0.8, 0.6, 0.0, 0.0, 0.0, -1.36, 1.02, 0.0, 1.84, 0.0, -1.38, 0.0)
BLOWS = wp.mat44(0.8, -0.36, -0.48, 0.0, 0.0, 0.0, 1.0, 0.0, 0.56, 0.336, 0.448, 0.0, 0.0, 0.7, 0.0, 0.0)
GUST = 1 / math.sqrt(2.99 * 8 / 15)  # over the root mean square of their sum
TURNOVERS = (0.31, -0.43, 0.59, -0.71)  # cycles of each wave while the gusts cross an eddy


@wp.struct
class Laws:
    lower: wp.vec3
    upper: wp.vec3
    position: wp.vec3
    velocity: wp.vec3
    wind: wp.vec3
    spread: float
    gravity: float
    drag: float
    turbulence: float
    eddies: float  # in a metre
    bounce: float
    source: int
    collision: int
    within: int


@wp.struct
class Tick:
    dt: float
    births: int  # that are asked for
    is_first: int  # 1 while a volume is filled, with particles of every age
    stir: float  # bounds the speed of every point of the solids
    phases: wp.vec4  # of the gusts, in cycles


@record
class Flight:
    position: wp.vec3
    velocity: wp.vec3


def laws_of(emitter: Emitter) -> tuple[object, ...]:
    """A `Laws`."""
    places = *(emitter.bounds or UNBOUNDED), emitter.position or (0, 0, 0), emitter.velocity, emitter.wind
    forces = emitter.spread, emitter.gravity, emitter.drag, emitter.turbulence, 1 / emitter.eddy, emitter.bounce
    choices = SOURCES.index(emitter.source), COLLISIONS.index(emitter.collision), WITHINS.index(emitter.within)
    return *places, *forces, *choices


@wp.func
def current_at(laws: wp.array[Laws], phases: wp.vec4, point: wp.vec3) -> wp.vec3:
    """The velocity of the air or the water. A wave is two parabolas, which cost a CPU a tenth of a sine."""
    p = point * laws[0].eddies
    cycles, strengths = WAVES * wp.vec4(p[0], p[1], p[2], 0.0) + phases, wp.vec4()
    for k in range(4):
        x = cycles[k] - wp.floor(cycles[k]) - 0.5
        strengths[k] = 8.0 * x * (1.0 - 2.0 * wp.abs(x))
    return laws[0].wind + xyz(strengths * BLOWS) * (GUST * laws[0].turbulence)


@wp.func
def pull_on(laws: wp.array[Laws], velocity: wp.vec3, current: wp.vec3) -> wp.vec3:
    return (current - velocity) * laws[0].drag - wp.vec3(0.0, laws[0].gravity, 0.0)


@wp.func
def coast(flight: Flight, pull: wp.vec3, drag: float, seconds: float) -> Flight:
    """Exact for any step, since drag is linear. `pull` is the acceleration at the start."""
    x = drag * seconds
    second = 0.5 - x * (1.0 / 6.0 - x * (1.0 / 24.0 - x * (1.0 / 120.0 - x / 720.0)))
    first = 1.0 - x * second
    if x > 0.25:
        first = (1.0 - wp.exp(-x)) / x
        second = (1.0 - first) / x
    position = flight.position + (flight.velocity + pull * (second * seconds)) * seconds
    return Flight(position, flight.velocity + pull * (first * seconds))


@wp.func
def wrapped(laws: wp.array[Laws], point: wp.vec3) -> wp.vec3:
    """What fills its bounds comes back in at one side as it leaves by the other, so a wind leaves no gap."""
    lower, size, p = laws[0].lower, laws[0].upper - laws[0].lower, wp.vec3(point)
    if laws[0].source != POINT:
        p[0] = wp.clamp(p[0] - size[0] * wp.floor((p[0] - lower[0]) / size[0]), lower[0], laws[0].upper[0])
        p[2] = wp.clamp(p[2] - size[2] * wp.floor((p[2] - lower[2]) / size[2]), lower[2], laws[0].upper[2])
    return p
