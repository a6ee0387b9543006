"""The faces of solid voxels, as triangles: what water and bodies meet."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.voxels.tree import Tree

Quads = NDArray[np.int64]  # [n, 4, 3]: corners in voxels, anticlockwise from outside


def faces_in(tree: Tree, lower: Sequence[int], side: int) -> Quads:
    """Those of the voxels in a cube. They join up with those of the next cube."""
    return _quads(tree.occupied(np.subtract(lower, 1).tolist(), (side + 2,) * 3, 0, tree.solids)) + lower


def closed_faces(tree: Tree, box: NDArray[np.float64], grain: int) -> Quads:
    """Those in a box [2, 3], as if it were all the volume. A cube 2^`grain` across is full if any of it is."""
    lower, upper = np.clip(box, 0, tree.shape) / (1 << grain)
    lower, upper = np.floor(lower).astype(int), np.ceil(upper).astype(int)
    is_full = tree.occupied(lower.tolist(), np.maximum(upper - lower, 1).tolist(), grain, tree.solids)
    return np.minimum((_quads(np.pad(is_full, 1)) + lower) << grain, tree.shape)


def triangles_of(quads: Quads) -> Triangles:
    normals = np.sign(np.cross(quads[:, 1] - quads[:, 0], quads[:, 2] - quads[:, 0])).repeat(4, axis=0)
    faces = 4 * np.arange(len(quads))[:, None, None] + [[0, 1, 2], [0, 2, 3]]
    return Triangles(
        quads.reshape(-1, 3).astype(np.float32), normals.astype(np.float32), faces.reshape(-1, 3).astype(np.int32)
    )


def _quads(is_full: NDArray[np.bool_]) -> Quads:
    """The outermost layer is only there to hide faces."""
    found = []
    for axis in range(3):
        turned = is_full.transpose(np.roll([0, 1, 2], -axis))[:, 1:-1, 1:-1]
        for ahead, beyond in (0, turned[:-2]), (1, turned[2:]):
            plane, u0, u1, v0, v1 = _rectangles(turned[1:-1] > beyond)
            corners = np.array([(plane + ahead, u, v) for u, v in ((u0, v0), (u1, v0), (u1, v1), (u0, v1))])
            found.append(np.roll(corners[:: 1 if ahead else -1].transpose(2, 0, 1), axis, axis=2))
    return np.concatenate(found)


def _rectangles(marks: NDArray[np.bool_]) -> tuple[NDArray[np.int64], ...]:
    """That cover the marks of each plane: runs along the last axis, joined with equal ones beside them."""
    plane, u, v = np.nonzero(np.diff(marks, axis=2, prepend=False, append=False))
    runs = np.array([u[::2], v[1::2], v[::2], plane[::2]])
    u, v1, v0, plane = runs = runs[:, np.lexsort(runs)]
    starts = np.flatnonzero((np.diff(runs, prepend=-2).T != (1, 0, 0, 0)).any(axis=1))
    return plane[starts], u[starts], u[starts] + np.diff(starts, append=len(u)), v0[starts], v1[starts]
