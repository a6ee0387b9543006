"""The triangles that are drawn, bound to the nodes that move them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from tarnlight.formats.meshes import Flesh, Floats, Mesh
from tarnlight.geometry.tubes import tubes
from tarnlight.physics.soft.making.net import Net
from tarnlight.physics.soft.making.strains import gradients_of
from tarnlight.physics.soft.making.surfaces import refined
from tarnlight.physics.soft.nodes import SOLID

FINE = 0.8  # spacings: the longest edge of a skin whose vertices are not the nodes
TRIED = 12  # elements near a vertex
SIDES, CAP = 12, 0.4  # of a rope; and how far its ends bulge, in radii


def _bound(mesh: Mesh, joints: NDArray[Any], weights: Floats) -> Mesh:
    morphs = np.zeros((0, len(mesh.points), 2, 3), np.float32)
    return replace(mesh, flesh=Flesh(joints.astype(np.int32), weights.astype(np.float32), morphs, 0))


def cloth_skin(mesh: Mesh, net: Net) -> Mesh:
    distances, joints = KDTree(net.points).query(mesh.points)
    if distances.max() < 0.01 * net.spacing:
        return _bound(mesh, joints[:, None], np.ones((len(joints), 1)))
    return embedded_skin(mesh, net)


def embedded_skin(surface: Mesh, net: Net) -> Mesh:
    """A vertex goes with the nodes of the nearest triangle, or of the tetrahedron that it lies least far outside."""
    from trimesh.triangles import closest_point

    mesh, gradients, corners = refined(surface, FINE * net.spacing), gradients_of(net), net.points[net.elements]
    near = KDTree(corners.mean(axis=1)).query(mesh.points, range(1, min(TRIED, len(corners)) + 1))[1]
    chosen, weights, best = near[:, 0].copy(), np.zeros((len(near), net.kind)), np.full(len(near), -np.inf)
    for tried in near.T:
        points = mesh.points if net.kind == SOLID else closest_point(corners[tried], mesh.points)  # type: ignore[no-untyped-call]
        own = np.matvec(gradients[tried], points - corners[tried, 0]) + np.eye(net.kind)[0]
        scores = own.min(axis=1) if net.kind == SOLID else -np.linalg.norm(points - mesh.points, axis=1)
        is_better = scores > best
        chosen[is_better], weights[is_better], best[is_better] = tried[is_better], own[is_better], scores[is_better]
    weights = np.maximum(weights, 0)
    return _bound(mesh, net.elements[chosen], weights / weights.sum(axis=1, keepdims=True))


def straightened(net: Net) -> Floats:
    """A rope's nodes as its skin has them: along x."""
    return np.outer(np.append(0, net.sizes.cumsum()), (1, 0, 0))


def rope_skin(net: Net, radius: float) -> Mesh:
    line = straightened(net)
    spine = np.vstack([line[0] - (CAP * radius, 0, 0), line, line[-1] + (CAP * radius, 0, 0)])[None]
    tube = replace(tubes(spine, np.full(spine.shape[:2], radius), 1, SIDES, np.ones(spine.shape)), colors=None)
    joints = np.pad(np.arange(len(line)).repeat(SIDES), 1, "edge")[:, None]
    return _bound(tube, joints, np.ones(joints.shape))
