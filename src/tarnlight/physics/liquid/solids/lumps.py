"""Buoyancy and drag on a body that is too small to cut, from the water at its eight lumps."""

from collections.abc import Collection
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.compute.tables import records
from tarnlight.geometry.placement import SPHERE, Placed
from tarnlight.physics.liquid.solids.displacement import SIDE, displacement_of

kernel_module(__name__, fast_math=False)

ROUND_DRAG, BLUFF_DRAG = 0.4, 1.05  # coefficients at a high Reynolds number, of a sphere and of a cube
ADDED_MASS = 0.5  # a sphere's
WAVE_DAMPING = 0.15  # of the critical: a body that bobs makes waves
ROW = SIDE // 2  # grains along a lump
FLOATER_FLOATS = 22

Volumes: Any = wp.types.vector(8 * ROW**3, float)


@wp.struct
class Build:
    """In the body's frame."""

    middle: wp.vec3  # of its box, and
    halves: wp.vec3  # the half sides
    areas: wp.vec3  # an eighth of what it turns to each axis
    drag: float
    rims: wp.vec2
    solid: Volumes  # see `Displacement`
    hollow: Volumes


@wp.struct
class Floater:
    """A body in the coming substep, in SI. It is all floats, so that the host fills it in one go."""

    rotation: wp.mat33
    origin: wp.vec3  # from the centre of mass
    velocity: wp.spatial_vector
    density: float
    viscosity: float
    gravity: float
    dt: float


@wp.struct
class Response:
    """The water's impulse is `given`, less `resistance` times the body's change of velocity."""

    given: wp.spatial_vector
    resistance: wp.spatial_matrix


def builds_of(items: Collection[Placed]) -> NDArray[Any]:
    rows = []
    for item in items:
        halves, shape, is_round = item.stretch * item.extent, displacement_of(item), item.kind == SPHERE
        halves = np.maximum(halves, 1e-3 * halves.max())
        areas = (np.pi / 4 if is_round else 1) * halves.prod() / (2 * halves)
        volumes = [8 * halves.prod() * shares.ravel() for shares in shape[:2]]
        drag = ROUND_DRAG if is_round else BLUFF_DRAG
        rows.append((item.stretch * item.centre, halves, areas, drag, shape.rims, *volumes))
    return records(Build, rows)


@wp.func
def _cell(index: int, row: int) -> wp.vec3:
    """The middle of one of `row` cubed cells, from -1/2 to 1/2."""
    corner = wp.vec3(float(index // (row * row)), float(index // row % row), float(index % row))
    return (corner + wp.vec3(0.5)) / float(row) - wp.vec3(0.5)


@wp.func
def _resist(response: Response, body: Floater, arm: wp.vec3, force: wp.vec3, damping: wp.vec3, mass: float) -> Response:
    """Adds a lump's part."""
    total = response
    for axis in range(3):
        along = wp.identity(3, float)[axis]
        motion = wp.spatial_vector(along, wp.cross(arm, along))  # gives the lump's velocity from the body's
        carried = wp.where(axis == 1, ADDED_MASS * mass * body.gravity, 0.0)
        total.given += motion * (body.dt * (force[axis] + carried - damping[axis] * wp.dot(motion, body.velocity)))
        total.resistance += wp.outer(motion, motion) * (ADDED_MASS * mass + body.dt * damping[axis])
    return total


@wp.kernel
def respond(
    builds: wp.array[Build],
    bodies: wp.array[Floater],
    readings: wp.array[wp.vec4],
    cell: float,
    responses: wp.array[Response],
) -> None:
    """Implicit in drag and in buoyancy, so any substep is stable."""
    n = wp.tid()
    body, areas, response = bodies[n], builds[n].areas, Response()
    axes = body.rotation * wp.diag(builds[n].halves)
    height, rim = wp.max(wp.length(axes[1]), 1.0e-12), float(-wp.INF)  # of a lump; how deep the lowest rim is
    for lump in range(8):
        place = 2.0 * _cell(lump, 2)
        edge = wp.vec3(0.4 * place[0], builds[n].rims[lump // 4] - 0.5, 0.4 * place[2])
        rim = wp.max(rim, wp.where(place[1] > 0.0, cell * readings[8 * n + lump][3] - wp.dot(axes[1], edge), rim))
    afloat = wp.clamp(-10.0 * rim / height, 0.0, 1.0)
    creep = body.viscosity / wp.sqrt(32.0 / wp.PI * wp.dot(areas, wp.vec3(1.0 / 3.0)))
    for lump in range(8):
        flow, depth = cell * xyz(readings[8 * n + lump]), cell * readings[8 * n + lump][3]
        arm = body.origin + body.rotation * builds[n].middle + axes * (2.0 * _cell(lump, 2))
        volume, mass, moment = float(0.0), float(0.0), wp.vec3()
        for grain in range(lump * ROW * ROW * ROW, (lump + 1) * ROW * ROW * ROW):
            place = axes * _cell(grain % (ROW * ROW * ROW), ROW)
            own = builds[n].solid[grain] + afloat * builds[n].hollow[grain]
            sunk = body.density * own * wp.clamp(0.5 + (depth - place[1]) * float(ROW) / height, 0.0, 1.0)
            volume += own
            mass += sunk
            moment += sunk * place
        slip = flow - wp.spatial_top(body.velocity) - wp.cross(wp.spatial_bottom(body.velocity), arm)
        slip[1] -= body.gravity * body.dt
        speed = wp.length(slip)
        area = wp.length(wp.cw_mul(wp.normalize(slip + wp.vec3(1.0e-12)) * body.rotation, areas))
        # Kaskas's law for the drag coefficient: 24 / Re + 4 / sqrt(Re) + its last value.
        drag = 0.5 * body.density * area * (24.0 * creep + 4.0 * wp.sqrt(creep * speed) + builds[n].drag * speed)
        drag *= wp.clamp(0.5 + depth / height, 0.0, 1.0)
        stiffness = wp.where(wp.abs(depth) < 0.5 * height, body.density * body.gravity * volume / height, 0.0)
        bobbing = 2.0 * WAVE_DAMPING * wp.sqrt(stiffness * mass)
        force = drag * flow + wp.vec3(0.0, body.gravity * mass + bobbing * flow[1], 0.0)
        response = _resist(response, body, arm, force, wp.vec3(drag, drag + stiffness * body.dt + bobbing, drag), mass)
        response.given += wp.spatial_vector(wp.vec3(), wp.cross(moment, wp.vec3(0.0, body.gravity * body.dt, 0.0)))
    responses[n] = response
