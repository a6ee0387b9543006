"""The triangles of cloth."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tarnlight.formats.meshes import Floats, Mesh
from tarnlight.physics.soft.making.net import Indices, Net, require_few, sizes_of, trimmed
from tarnlight.physics.soft.making.surfaces import area_of, refined
from tarnlight.scene.errors import InputError

NODES = 2500  # by default
LONGEST = 1.9  # cells: an edge of a model that is longer is halved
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
    return Mesh(points, normals, faces.reshape(-1, 3).astype(np.int32))


def cut(surface: Mesh, cell: float | None) -> Mesh:
    """Any other shape keeps its own triangles, where they are small enough."""
    cell = cell or math.sqrt(area_of(surface) / NODES)
    require_few(area_of(surface) / cell**2)
    return refined(surface, LONGEST * cell)


def sew(mesh: Mesh) -> Net:
    """Joins the vertices that seams of textures or of normals have parted, and drops doubled and empty faces."""
    points: Floats = mesh.points.astype(float)
    reach = WELD * math.dist(*mesh.bounds)
    pairs = KDTree(points).query_pairs(reach, output_type="ndarray")
    _, groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2), directed=False)
    faces: Indices = np.unique(groups, return_index=True)[1][groups][mesh.faces].astype(np.int32)
    faces = faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]
    longest = np.linalg.norm(points[faces] - points[np.roll(faces, 1, axis=1)], axis=2).max(axis=1)
    faces = faces[sizes_of(points, faces) > reach * longest / 2]
    if not len(faces):
        raise InputError("its shape has no area; use a rectangle, or a model with faces")
    return trimmed(points, faces)
