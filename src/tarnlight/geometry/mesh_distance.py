"""Signed distance to triangles, sampled on a grid that is finer if the mesh has thin walls."""

import math
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates, lattice_sample

kernel_module(__name__)

# Lengths in kernels are in coarse spacings.
MOST_NODES, MOST_FINE_NODES = 1 << 22, 1 << 24
MARGIN = 2  # nodes around the mesh
RESOLVED = 2.0  # spacings across the thinnest wall that a grid holds
FINEST = 4  # fine spacings in a coarse one
NEAR = 1.8  # a node this close to the surface measures the wall behind it
SHEET = 6  # thin nodes among 27 that are a wall, and no chance reading
SELDOM = 2.0  # percent of the surface: thin parts that rare are thickened, and no reason for a finer grid


@dataclass(frozen=True, eq=False)
class DistanceGrid:
    """`values[x, y, z]` is the distance, negative inside, at `origin + spacing * (x, y, z)`.

    Walls thinner than two spacings are thickened to that, which moves the surface out by `padding` on average.
    """

    origin: NDArray[np.float64]
    spacing: float
    values: NDArray[np.float32]
    padding: float


@wp.struct
class Coarse:
    mesh: wp.uint64
    is_shell: bool  # it has no inside
    size: wp.vec3i
    distances: wp.array[float]
    walls: wp.array[float]  # the thickness behind the nearest point, up to RESOLVED


@wp.func_native("return wp::mesh_query_winding_number(mesh, point, 2.0f);")
def winding_number(mesh: wp.uint64, point: wp.vec3) -> float: ...  # type: ignore[empty-body]


@wp.func
def _is_inside(coarse: Coarse, point: wp.vec3) -> bool:
    """The winding number spans holes (Jacobson et al. 2013), and only its sign depends on which way the faces point."""
    if coarse.is_shell:
        return False
    return wp.abs(winding_number(coarse.mesh, point)) > 0.5


@wp.func
def _nearest(coarse: Coarse, point: wp.vec3, reach: float) -> wp.vec3:
    found = wp.mesh_query_point_no_sign(coarse.mesh, point, reach)
    return wp.mesh_eval_position(coarse.mesh, found.face, found.u, found.v)


@wp.kernel
def sample_mesh(first: int, coarse: Coarse) -> None:
    i = first + wp.tid()
    point = wp.vec3(coordinates(coarse.size, i))
    nearest = _nearest(coarse, point, 1.0e9)
    distance = wp.length(point - nearest) * wp.where(_is_inside(coarse, point), -1.0, 1.0)
    wall = float(RESOLVED)
    if wp.abs(distance) < NEAR:
        inwards = (nearest - point) / distance
        behind = nearest + 0.002 * inwards
        wall = 0.0
        if _is_inside(coarse, behind):
            hit = wp.mesh_query_ray(coarse.mesh, behind, inwards, RESOLVED)
            wall = RESOLVED
            if hit.result and not _is_inside(coarse, behind + (hit.t + 0.002) * inwards):
                wall = hit.t + 0.002
    coarse.distances[i] = distance
    coarse.walls[i] = wall


@wp.kernel
def spread_walls(first: int, coarse: Coarse, least: float, walls: wp.array[float]) -> None:
    """Carries the thickness of a wall under `least` one node further, or it would stay thin where it meets another."""
    i = first + wp.tid()
    thin, total = int(0), float(0.0)
    for n in range(wp.where(wp.abs(coarse.distances[i]) < NEAR + 1.0, 27, 0)):
        at = coordinates(coarse.size, i) + coordinates(wp.vec3i(3), n) - wp.vec3i(1)
        at = wp.min(wp.max(at, wp.vec3i()), coarse.size - wp.vec3i(1))
        wall = coarse.walls[(at[0] * coarse.size[1] + at[1]) * coarse.size[2] + at[2]]
        if wall < least:
            thin += 1
            total += wall
    walls[i] = wp.min(coarse.walls[i], wp.where(thin >= SHEET, total / float(wp.max(thin, 1)), least))


@wp.kernel
def refine_mesh(
    first: int,
    coarse: Coarse,
    walls: wp.array[float],
    parts: int,
    thinnest: float,
    size: wp.vec3i,
    values: wp.array[float],
) -> None:
    """Away from thin walls the coarse grid is right already."""
    i = first + wp.tid()
    point = wp.vec3(coordinates(size, i)) / float(parts)
    distance = lattice_sample(coarse.distances, 0, coarse.size, point)[3]
    wall = lattice_sample(walls, 0, coarse.size, point)[3]
    is_thin = (
        wall < 0.999 * RESOLVED / float(parts)
        or lattice_sample(coarse.walls, 0, coarse.size, point)[3] < 0.999 * RESOLVED
    )
    if parts > 1 and wp.abs(distance) < 1.0 and is_thin:
        distance = wp.length(point - _nearest(coarse, point, 3.0))
        if distance < 0.5 * RESOLVED and _is_inside(coarse, point):
            distance = -distance
    wall = wp.min(wall, wp.lerp(RESOLVED, thinnest, wp.smoothstep(0.7, 1.0, distance)))  # or a step could clear a wall
    values[i] = distance - 0.5 * wp.max(RESOLVED / float(parts) - wall, 0.0)


def distance_grid(
    machine: Machine,
    points: NDArray[np.float64],
    faces: NDArray[np.int32],
    is_shell: bool,
    box: NDArray[np.float64],
    spacing: float,
) -> DistanceGrid:
    """Samples `box` [2, 3] every `spacing` or a part of it, or more coarsely if that would take too many nodes."""
    extent = box[1] - box[0]
    while np.prod(np.ceil(extent / spacing) + 2 * MARGIN + 2) > MOST_NODES:
        spacing *= 1.1
    size = np.ceil(extent / spacing).astype(int) + 2 * MARGIN + 2
    size += size % 2
    # Centred, so that a symmetric mesh stays so; the nudge keeps nodes off its faces, where inwards has no meaning.
    origin = box.mean(axis=0) - ((size - 1) / 2 + 0.0003) * spacing
    corners = machine.array((points - origin) / spacing, wp.vec3)
    mesh = wp.Mesh(corners, machine.array(faces.ravel(), int), support_winding_number=True)
    coarse = Coarse()
    coarse.mesh, coarse.is_shell, coarse.size = mesh.id, is_shell, wp.vec3i(*size)
    coarse.distances, coarse.walls, spread = (machine.zeros(int(size.prod()), float) for _ in range(3))
    program = Program(machine, "mesh distance")
    program.spread(sample_mesh, len(coarse.walls), coarse, grain=512)
    program.run()

    is_near = np.abs(coarse.distances.numpy()) < 1
    thinnest = float(np.percentile(np.append(coarse.walls.numpy()[is_near], RESOLVED), SELDOM))
    wanted = math.ceil(RESOLVED / max(thinnest, RESOLVED / FINEST) - 1e-3)
    parts = min(wanted, int((MOST_FINE_NODES / size.prod()) ** (1 / 3)))
    size = (size - 1) * parts + 1
    values = machine.zeros(int(size.prod()), float)
    program = Program(machine, "mesh distance")
    program.spread(spread_walls, len(spread), coarse, RESOLVED / parts, spread)
    program.spread(refine_mesh, len(values), coarse, spread, parts, thinnest, wp.vec3i(*size), values, grain=4096)
    program.run()
    padding = float(np.append(RESOLVED / parts - spread.numpy()[is_near], 0).mean()) / 2 * spacing
    return DistanceGrid(origin, spacing / parts, values.numpy().reshape(size) * np.float32(spacing), padding)
