"""The triangles that are drawn, bound to the nodes that move them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from tarnlight.formats.meshes import Flesh, Floats, Mesh
from tarnlight.geometry.tubes import tubes
from tarnlight.physics.soft.making.net import Net, nearest_on
from tarnlight.physics.soft.making.surfaces import refined

FINE = 0.8  # spacings: the longest edge of a skin whose vertices are not the nodes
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
    mesh = refined(surface, FINE * net.spacing)
    elements, weights = nearest_on(net.points[net.elements], mesh.points.astype(float))
    return _bound(mesh, net.elements[elements], weights)


def straightened(net: Net) -> Floats:
    """A rope's nodes as its skin has them: along x."""
    return np.outer(np.append(0, net.sizes.cumsum()), (1, 0, 0))


def rope_skin(net: Net, radius: float) -> Mesh:
    line = straightened(net)
    spine = np.vstack([line[0] - (CAP * radius, 0, 0), line, line[-1] + (CAP * radius, 0, 0)])[None]
    tube = replace(tubes(spine, np.full(spine.shape[:2], radius), 1, SIDES, np.ones(spine.shape)), colors=None)
    joints = np.pad(np.arange(len(line)).repeat(SIDES), 1, "edge")[:, None]
    return _bound(tube, joints, np.ones(joints.shape))
