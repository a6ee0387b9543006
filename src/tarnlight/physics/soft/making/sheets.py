"""The triangles of cloth."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tarnlight.formats.meshes import Floats, Mesh
from tarnlight.physics.soft.making.net import Indices, Net, require_few, sizes_of, trimmed
from tarnlight.physics.soft.making.resampling import resampled
from tarnlight.physics.soft.making.surfaces import area_of, refined
from tarnlight.scene.errors import InputError

NODES = 2500  # by default
# In cells.
LONGEST, FINE = 1.9, 0.45  # an edge of a model that is longer is halved: to be kept, and to be resampled
THINNEST, USUAL = 0.15, 0.45  # the least height of a triangle, and of most
WELD = 1e-5  # of its size


def weave(width: float, depth: float, cell: float | None) -> Mesh:
    """A rectangle. Its diagonals lean one way and the other in turn, so that it hangs straight."""
    cell = cell or max(math.sqrt(width * depth / NODES), max(width, depth) / 200)
    require_few((width / cell + 1) * (depth / cell + 1))
    columns, rows = (max(round(side / cell), 1) for side in (width, depth))
    x, z = np.meshgrid(np.linspace(-0.5, 0.5, columns + 1), np.linspace(-0.5, 0.5, rows + 1))
    points = np.column_stack([width * x.ravel(), 0 * x.ravel(), depth * z.ravel()]).astype(np.float32)
    a = np.arange(x.size).reshape(x.shape)[:-1, :-1]
    b, c, d = a + 1, a + columns + 1, a + columns + 2
    is_even = (np.arange(rows) % 2 == 0)[:, None, None]
    faces = np.where(is_even, np.stack([a, c, b, b, c, d], axis=-1), np.stack([a, c, d, a, d, b], axis=-1))
    normals = np.tile(np.array([0, 1, 0], np.float32), (x.size, 1))
    uvs = np.stack([x, z], axis=-1).reshape(-1, 1, 2).astype(np.float32) + 0.5
    return Mesh(points, normals, faces.reshape(-1, 3).astype(np.int32), uvs=uvs)


def cut(surface: Mesh, cell: float | None) -> tuple[Mesh, float]:
    """Any other shape, with no edge too long for its cell; and that cell."""
    cell = cell or math.sqrt(area_of(surface) / NODES)
    require_few(area_of(surface) / cell**2)
    return refined(surface, LONGEST * cell), cell


def sew(mesh: Mesh, cell: float) -> Net:
    """Its own triangles, if they suit the cell."""
    net = _welded(mesh)
    heights = _heights(net.points, net.elements) / cell
    if len(heights) and heights.min() > THINNEST and np.median(heights) > USUAL:
        return net
    if len(heights):
        net = _welded(refined(Mesh(mesh.points, mesh.normals, mesh.faces), FINE * cell))
        faces = _single(resampled(net, cell))
        if (is_sound := _heights(net.points, faces) > THINNEST * cell).any():
            return trimmed(net.points, faces[is_sound])
    raise InputError(f"its shape is nowhere wider than a cell of {cell:.3g}; use a smaller cell, or a rope")


def _welded(mesh: Mesh) -> Net:
    """Joins the vertices that seams of textures or of normals have parted."""
    points: Floats = mesh.points.astype(float)
    pairs = KDTree(points).query_pairs(WELD * math.dist(*mesh.bounds), output_type="ndarray")
    _, groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2), directed=False)
    faces: Indices = np.unique(groups, return_index=True)[1][groups][mesh.faces].astype(np.int32)
    return trimmed(points, _single(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]))


def _single(faces: Indices) -> Indices:
    return faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]


def _heights(points: Floats, faces: Indices) -> Floats:
    """Over each one's longest edge."""
    longest = np.linalg.norm(points[faces] - points[np.roll(faces, 1, axis=1)], axis=2).max(axis=1)
    return np.asarray(2 * sizes_of(points, faces) / longest)
