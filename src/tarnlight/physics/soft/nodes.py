"""The nodes of all soft objects, and what the host tells them. Units are SI.

A node's place is measured from its object's origin, which follows the object, so that precision is the same anywhere.
"""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.compute.packing import xyz

ROPE, CLOTH, SOLID = 2, 3, 4  # the corners of an element
LOOSE, BURIED = -1, -2  # a node's tie, if it is not a pin's number
EDDIES = 8
Phases: Any = wp.types.vector(EDDIES, float)


@record
class Flight:
    velocity: wp.vec3
    clear: float  # no solid is nearer
    pull: wp.vec3  # the force of the stretch that the next step starts from
    contacts: int  # of its slots, in the last step


@wp.struct
class Stuff:
    """What an object is made of."""

    kind: int
    spacing: float
    radius: float  # that solids keep from its nodes, and
    padding: float  # that soft things do
    friction: float
    density: float
    girth: float  # the height over which a node goes from dry to wet
    displaces: int  # whether the liquid takes it for a solid


@wp.struct
class Part:
    """An object in one substep."""

    offset: wp.vec3  # of its origin from the corner of the course, and
    in_liquid: wp.vec3  # in the liquid's cells
    shift: wp.vec3  # of its origin since the last
    centre: wp.vec3
    velocity: wp.vec3  # and
    spin: wp.vec3  # towards which damping takes
    fading: float  # this share of the way
    calming: float  # its damping over gravity, if it is pinned to what is fixed
    push: wp.vec3  # the liquid's acceleration of all its nodes,
    twist: wp.vec3  # about the centre, and
    pressure: wp.vec3  # its force on each square metre that is wet
    self_collides: int
    walls: int  # of the liquid, as a body has them
    phases: Phases


@wp.struct
class Tick:
    """A substep is some rounds, each of which looks for what may touch, and then takes some steps."""

    step: float
    steps: int
    gravity: float
    wind: wp.vec3
    gusts: float  # m/s
    air: float
    water: float  # its density; zero if there is none
    water_cell: float
    lower: wp.vec3  # the liquid's bounds, from the corner of the course
    upper: wp.vec3
    drift: wp.vec3  # the mean velocity of all nodes
    stir: float  # bounds the speed of the solids that are near


@wp.struct
class Nodes:
    places: wp.array[wp.vec4]  # and the inverse mass, which is zero for one that is pinned in place
    flights: wp.array[Flight]
    lost: wp.array[wp.vec3]  # of each place to rounding (Kahan 1965)
    ties: wp.array[int]
    wets: wp.array[float]
    soaks: wp.array[wp.vec3]  # the velocity that the water has given it in this substep, if it displaces none
    extremes: wp.array[wp.vec2]  # a bound on its stiffness, over that at rest; and the share of its volume that is lost
    rests: wp.array[wp.vec4]  # and the mass
    areas: wp.array[float]
    rings: wp.array[wp.vec4i]  # see `Net`
    owners: wp.array[int]
    faces: wp.array[wp.vec3i]
    mates: wp.array[int]  # the soft object that it, or a node beside it, is pinned to; or -1. Empty if there are none
    stuffs: wp.array[Stuff]
    parts: wp.array[Part]
    tick: wp.array[Tick]


@wp.func
def place_of(nodes: Nodes, i: int) -> wp.vec3:
    return xyz(nodes.places[i])


@wp.func
def on_course(nodes: Nodes, i: int) -> wp.vec3:
    return place_of(nodes, i) + nodes.parts[nodes.owners[i]].offset


@wp.func
def tangents_of(places: wp.array[wp.vec4], ring: wp.vec4i) -> tuple[wp.vec3, wp.vec3]:
    return xyz(places[ring[1]] - places[ring[0]]), xyz(places[ring[3]] - places[ring[2]])


@wp.func
def _along(point: wp.vec3, edge: wp.vec3) -> float:
    return wp.clamp(wp.dot(point, edge) / wp.max(wp.length_sq(edge), 1.0e-30), 0.0, 1.0)


@wp.func
def nearest_in(point: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    """The weights of the nearest point of the triangle with those corners and the origin. It may be a segment."""
    normal = wp.cross(b, c)
    area = wp.length_sq(normal)
    if area > 1.0e-8 * wp.length_sq(b) * wp.length_sq(c):
        u, v = wp.dot(wp.cross(point, c), normal) / area, wp.dot(wp.cross(b, point), normal) / area
        if u >= 0.0 and v >= 0.0 and u + v <= 1.0:
            return wp.vec3(1.0 - u - v, u, v)
    s, t, r = _along(point, b), _along(point, c), _along(point - b, c - b)
    to_b, to_c = wp.length_sq(point - s * b), wp.length_sq(point - t * c)
    if wp.length_sq(point - wp.lerp(b, c, r)) < wp.min(to_b, to_c):
        return wp.vec3(0.0, 1.0 - r, r)
    return wp.where(to_b <= to_c, wp.vec3(1.0 - s, s, 0.0), wp.vec3(1.0 - t, 0.0, t))
