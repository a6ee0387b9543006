"""The air and the water around each node."""

from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import saturate
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.nodes import EDDIES, ROPE, SOLID, Nodes, place_of, tangents_of

kernel_module(__name__)

BROADSIDE, EDGEWISE = 0.6, 0.01  # the drag on a square metre, over density times speed squared
RIPPLES = 1.0  # the speed, over that of a wave as long as its spacing, at which a node at the surface makes them
DRY = -1.0e30


def _eddies() -> tuple[Floats, Floats]:
    """Waves across the wind, from 6 m long to 25 cm, with Kolmogorov's amplitudes, whose mean square is 1."""
    turns = np.arange(EDDIES) * np.pi * (3 - np.sqrt(5))
    ways = np.column_stack([np.cos(turns), 0.6 * np.sin(1.7 * turns + 1), np.sin(turns)])
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    lengths = np.geomspace(6, 0.25, EDDIES)[:, None]
    swirls = np.cross(ways, np.column_stack([np.sin(2.3 * turns), np.full(EDDIES, 1.2), np.cos(2.3 * turns)]))
    swirls *= np.cbrt(lengths) / np.linalg.norm(swirls, axis=1, keepdims=True)
    return 2 * np.pi * ways / lengths, swirls * np.sqrt(2 / np.square(swirls).sum())


WAVES, SWIRLS = _eddies()
Table: Any = wp.types.matrix((EDDIES, 3), float)
_WAVES, _SWIRLS = wp.constant(Table(*WAVES.flat)), wp.constant(Table(*SWIRLS.flat))


@wp.struct
class Bath:
    """For one round. A drag is a deceleration over the squared speed."""

    axis: wp.vec3  # the normal, or a rope's tangent
    along: float  # the drag along it, and
    flow: wp.vec3
    across: float
    push: wp.vec3  # the acceleration by the liquid's pressure, for one that displaces it
    level: float  # of the water, for one that does not


def phases_of(origins: Floats, wind: Floats, gusts: float, time: float, seed: int) -> Floats:
    """[objects, EDDIES]. The wind carries its eddies, and they turn over as they go."""
    turnovers = gusts * np.linalg.norm(WAVES, axis=1) * np.linalg.norm(SWIRLS, axis=1)
    starts = (seed % 4096 * np.sqrt(np.arange(2, 2 + EDDIES) + 0.5)) * 2 * np.pi
    return ((origins - wind * time) @ WAVES.T + turnovers * time + starts) % (2 * np.pi)


@wp.kernel
def aim_probes(first: int, nodes: Nodes, readings: wp.array[wp.vec4]) -> None:
    i = first + wp.tid()
    readings[i] = join(nodes.parts[nodes.owners[i]].in_liquid + place_of(nodes, i) / nodes.tick[0].water_cell, 0.0)


@wp.kernel
def take_readings(first: int, nodes: Nodes, readings: wp.array[wp.vec4], baths: wp.array[Bath]) -> None:
    """The host has shared the pressure among the nodes that were wet in the last substep."""
    i = first + wp.tid()
    owner, cell = nodes.owners[i], nodes.tick[0].water_cell
    part, place, depth = nodes.parts[owner], place_of(nodes, i), readings[i][3]
    pressed = part.pressure * (nodes.wets[i] * nodes.areas[i] / nodes.rests[i][3])
    baths[i].push = part.push + wp.cross(part.twist, place - part.centre) + pressed
    is_afloat = nodes.tick[0].water > 0.0 and nodes.stuffs[owner].displaces == 0 and depth > -1.4
    baths[i].level = wp.where(is_afloat, wp.where(depth > 1.4, -DRY, place[1] + depth * cell), DRY)
    nodes.wets[i] = wp.where(nodes.tick[0].water > 0.0, saturate(depth + 0.5), 0.0)
    nodes.soaks[i] = wp.vec3()


@wp.func
def _immersion(nodes: Nodes, i: int, level: float) -> float:
    return saturate(0.5 + (level - nodes.places[i][1]) / nodes.stuffs[nodes.owners[i]].girth)


@wp.kernel
def fill_baths(first: int, nodes: Nodes, readings: wp.array[wp.vec4], baths: wp.array[Bath]) -> None:
    i, tick = first + wp.tid(), nodes.tick[0]
    owner = nodes.owners[i]
    stuff, wind = nodes.stuffs[owner], wp.vec3(tick.wind)
    if tick.gusts > 0.0:
        waves, swirls, phases = Table(_WAVES), Table(_SWIRLS), nodes.parts[owner].phases
        for k in range(EDDIES):
            resolved = saturate(2.0 - wp.length(waves[k]) * stuff.spacing)
            wind += swirls[k] * (tick.gusts * resolved * wp.sin(wp.dot(waves[k], place_of(nodes, i)) + phases[k]))
    wet = _immersion(nodes, i, baths[i].level)
    water, air = tick.water * wet, tick.air * (1.0 - wp.where(stuff.displaces == 0, wet, nodes.wets[i]))
    baths[i].flow = wp.lerp(wind, xyz(readings[i]) * tick.water_cell, water / wp.max(water + air, 1.0e-30))
    u, v = tangents_of(nodes.places, nodes.rings[i])
    drag = (water + air) * nodes.areas[i] / nodes.rests[i][3] * wp.where(stuff.kind == SOLID, 0.5, 1.0)
    baths[i].axis = wp.normalize(wp.where(stuff.kind == ROPE, u, wp.cross(u, v)))
    baths[i].along = drag * wp.where(stuff.kind == ROPE, EDGEWISE, BROADSIDE)
    baths[i].across = drag * wp.where(stuff.kind == ROPE, BROADSIDE, EDGEWISE)


@wp.func
def bathed(nodes: Nodes, bath: Bath, i: int, velocity: wp.vec3) -> wp.vec3:
    """After a step's weight, buoyancy and drag. The drag is implicit, since water far outweighs cloth."""
    h, gravity, lift, ripples = nodes.tick[0].step, nodes.tick[0].gravity, float(0.0), float(0.0)
    if bath.level > DRY:
        wet, stuff = _immersion(nodes, i, bath.level), nodes.stuffs[nodes.owners[i]]
        lift = wet * nodes.tick[0].water / stuff.density
        ripples = RIPPLES * wp.sqrt(wp.abs(gravity) * stuff.spacing) * wp.where(wet < 1.0, 1.0, 0.0)
    gained = velocity + h * (bath.push + wp.vec3(0.0, gravity * (lift - 1.0), 0.0))
    slip, reach = gained - bath.flow, h * (wp.length(nodes.flights[i].velocity - bath.flow) + ripples)
    along, a, b = bath.axis * wp.dot(slip, bath.axis), reach * bath.along, reach * bath.across
    drag = along * (a / (1.0 + a)) + (slip - along) * (b / (1.0 + b))
    if lift > 0.0:
        nodes.soaks[i] = nodes.soaks[i] + wp.vec3(0.0, h * gravity * lift, 0.0) - drag
    return gained - drag
