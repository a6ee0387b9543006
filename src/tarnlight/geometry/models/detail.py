"""Coarser levels of a mesh, and how far each strays from it.

Edges collapse by quadric error. Each new vertex then moves to the nearest of those that went into it, so all levels
share their vertices, and so their textures. Open edges stay, so neither seams nor neighbouring clusters part.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.halving import median_order, part_edges
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import spread_now
from tarnlight.formats.meshes import Mesh, face_areas, picked
from tarnlight.geometry.models.rows import LEVELS

kernel_module(__name__)

CLUSTER = 1 << 15  # triangles that choose their level together, at most
SHRINK, WORTHWHILE, FEWEST = 4, 0.7, 64  # a level has a quarter of the last one's triangles, or at most that share
THINNEST = 0.5  # of the area: thin parts that vanish would leave a tree bare
SHADE, TURN = 0.25, 1.0  # such a change of colour, or of the normal, is an error as wide as the gap it lies in

Faces = NDArray[np.int32]


class Level(NamedTuple):
    faces: Faces
    error: float


def clusters_of(mesh: Mesh) -> list[Faces]:
    depth = ((len(mesh.faces) - 1) // CLUSTER).bit_length()
    order = median_order(mesh.points[mesh.faces[:, 0]], depth)
    return np.split(mesh.faces[order], part_edges(len(order), depth)[1:-1])


def chain_of(machine: Machine, mesh: Mesh, faces: Faces) -> list[Level]:
    """For some of a mesh's `faces`, starting with those."""
    vertices, own = np.unique(faces, return_inverse=True)
    fine, chain = picked(mesh, vertices, own.reshape(-1, 3)), [Level(faces, 0.0)]
    coarse, area = fine.faces, _area(fine, fine.faces)
    while len(chain) < LEVELS and len(coarse) >= SHRINK * FEWEST:
        coarse = _collapsed(fine, coarse)
        left = _area(fine, coarse) / (area or 1)
        if len(coarse) > WORTHWHILE * len(chain[-1].faces) or left < THINNEST:
            break
        thinning = (1 - left) * math.dist(*fine.bounds) / 16  # it must look small before that goes unseen
        chain.append(Level(vertices[coarse], max(_error(machine, fine, coarse), thinning, chain[-1].error, 1e-30)))
    return chain


def _area(mesh: Mesh, faces: Faces) -> float:
    return float(np.linalg.norm(face_areas(mesh.points, faces), axis=1).sum())


def _collapsed(mesh: Mesh, faces: Faces) -> Faces:
    from fast_simplification import simplify

    # Its thresholds suit a model of about unit size.
    points = (mesh.points - mesh.bounds[0]) / np.ptp(mesh.bounds, axis=0).max()
    ideal, _, collapses = simplify(points, faces, 1 - 1 / SHRINK, preserve_border=True, return_collapses=True)
    heirs = np.arange(len(points), dtype=np.int32)
    heirs[collapses[:, 1]] = collapses[:, 0]
    while (heirs != heirs[heirs]).any():
        heirs = heirs[heirs]
    faces = heirs[faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    targets = points.copy()
    targets[np.unique(faces)] = ideal
    farthest_first = np.argsort(-np.linalg.norm(points - targets[heirs], axis=1), kind="stable")
    nearest = np.arange(len(points), dtype=np.int32)
    nearest[heirs[farthest_first]] = farthest_first
    return nearest[faces]


@wp.kernel
def find_nearest(first: int, mesh: wp.uint64, points: wp.array[wp.vec3], found: wp.array[wp.vec4]) -> None:
    """The distance, the face, and the weights of its first two corners."""
    i = first + wp.tid()
    near = wp.mesh_query_point_no_sign(mesh, points[i], 1.0e15)
    distance = wp.length(points[i] - wp.mesh_eval_position(mesh, near.face, near.u, near.v))
    found[i] = wp.vec4(distance, float(near.face), near.u, near.v)


def _nearest(machine: Machine, mesh: Mesh, faces: Faces, points: NDArray[Any]) -> NDArray[Any]:
    target = wp.Mesh(
        machine.array(mesh.points, wp.vec3),
        machine.array(faces.ravel(), int),
        bvh_constructor="lbvh" if machine.is_cuda else "cubql",
    )
    found = machine.zeros(len(points), wp.vec4)
    spread_now(machine, find_nearest, len(points), target.id, machine.array(points, wp.vec3), found)
    return found.numpy()


def _error(machine: Machine, fine: Mesh, coarse: Faces) -> float:
    """The farthest that either surface lies from the other, or that a texture, a colour or a normal has slid."""
    corners = fine.points[coarse]
    samples = np.concatenate([corners.mean(axis=1), *((corners + np.roll(corners, 1, axis=1)) / 2)], axis=None)
    outward = _nearest(machine, fine, fine.faces, samples.reshape(-1, 3))[:, 0]
    distances, faces, u, v = _nearest(machine, fine, coarse, fine.points).T
    under, weights = coarse[faces.astype(int)], np.column_stack([u, v, 1 - u - v])[..., None]
    widths = np.linalg.norm(fine.points[under] - fine.points[:, None], axis=2).min(axis=1)

    def change(values: NDArray[Any]) -> NDArray[Any]:
        values = values.reshape(len(values), -1)
        return np.asarray(np.abs((values[under] * weights).sum(axis=1) - values).max(axis=1))

    slides = [distances, widths * np.minimum(change(fine.normals) / TURN, 1)]
    if fine.colors is not None:
        slides.append(widths * np.minimum(change(fine.colors) / SHADE, 1))
    if fine.uvs is not None:
        edges = [
            np.linalg.norm(np.diff(it[fine.faces[:, :2]], axis=1), axis=-1).sum() for it in (fine.points, fine.uvs)
        ]
        slides.append(np.minimum(change(fine.uvs) * edges[0] / max(edges[1], 1e-20), widths))
    return float(max(outward.max(), np.max(slides)))
