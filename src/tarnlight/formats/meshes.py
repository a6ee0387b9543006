"""Triangles, and what their vertices carry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.scene.errors import InputError

FARTHEST = 1e15  # squared lengths must fit in float32
FAR_OFF = 64  # times its size
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Triangles:
    """`points` [n, 3], unit `normals` [n, 3] (split along creases), and `faces` [m, 3], anticlockwise from outside."""

    points: Singles
    normals: Singles
    faces: NDArray[np.int32]

    @cached_property
    def bounds(self) -> Floats:
        """[2, 3]."""
        return np.array([(column.min(), column.max()) for column in self.points.T], float).T


@dataclass(frozen=True, eq=False)
class Flesh:
    """How a mesh's vertices move: first by a sum of morphs, and then with their joints."""

    joints: NDArray[np.int32]  # [n, k]: entries of the rig's palette; k may be 0
    weights: Singles  # [n, k]
    morphs: Singles  # [t, n, 2, 3]: of the point and of the normal
    first_morph: int  # among the rig's amounts


@dataclass(frozen=True, eq=False)
class Mesh(Triangles):
    """A normal of zero leaves its faces flat. All the vertices of a face are of one part."""

    parts: NDArray[np.int32] | None = None  # [n]: the number of each vertex's finish
    uvs: Singles | None = None  # [n, sets, 2], with v downwards
    tangents: Singles | None = None  # [n, 4]; the last is the bitangent's sign, or 0 where there is none
    colors: Singles | None = None  # [n, 4]
    flesh: Flesh | None = None


def check_finite(values: NDArray[Any]) -> None:
    if values.size and not -FARTHEST < values.min() <= values.max() < FARTHEST:
        raise InputError("has coordinates that are not finite, or are huge; remove those vertices")


def far_origin(lower: NDArray[Any], upper: NDArray[Any]) -> Floats:
    """The middle of a box that is too far off for single precision, as a surveyed site is; else zero."""
    middle = (lower.astype(float) + upper) / 2
    return middle * (np.abs(middle).max() > FAR_OFF * (upper - lower).max())


def moved(mesh: Mesh, matrix: Floats) -> Mesh:
    """By one `matrix` [3, 4], or by one for each vertex."""
    if np.array_equal(matrix, np.eye(3, 4)):
        return mesh
    linear = matrix[..., :3]
    cofactors = np.cross(np.roll(linear, -1, axis=-2), np.roll(linear, -2, axis=-2))
    side = -1 if np.median(np.linalg.det(linear)) < 0 else 1
    tangents = mesh.tangents
    if tangents is not None:
        tangents = np.column_stack([unit(_times(linear, tangents[:, :3])), side * tangents[:, 3]])
    points = (_times(linear, mesh.points) + matrix[..., 3]).astype(np.float32)
    normals = unit(_times(side * cofactors, mesh.normals))
    return replace(mesh, points=points, normals=normals, tangents=tangents, faces=mesh.faces[:, ::side])


def deformed(mesh: Mesh, palette: Floats, amounts: Floats) -> Mesh:
    """As its flesh has it for those joints [j, 3, 4] and amounts of morphs."""
    if not (flesh := mesh.flesh):
        return mesh
    shifts = np.tensordot(amounts[flesh.first_morph :][: len(flesh.morphs)].astype(np.float32), flesh.morphs, 1)
    mesh = replace(mesh, points=mesh.points + shifts[:, 0], normals=unit(mesh.normals + shifts[:, 1]), flesh=None)
    return moved(mesh, np.einsum("nk,nkij->nij", flesh.weights, palette[flesh.joints])) if flesh.joints.size else mesh


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Without their flesh."""
    if len(meshes) == 1:
        return meshes[0]
    starts = np.cumsum([0, *(len(mesh.points) for mesh in meshes)]).tolist()

    def gathered(name: str, absent: float) -> Any:
        arrays = [(start, array) for start, it in zip(starts, meshes) if (array := getattr(it, name)) is not None]  # noqa: B905
        if not arrays:
            return None
        widest = max((array for _, array in arrays), key=lambda array: array.shape[1:])
        whole = np.full((starts[-1], *widest.shape[1:]), absent, widest.dtype)
        for start, array in arrays:
            whole[start:][tuple(map(slice, array.shape))] = array
        return whole

    faces = np.concatenate([mesh.faces + np.int32(start) for mesh, start in zip(meshes, starts, strict=False)])
    carried = {name: gathered(name, float(name == "colors")) for name in ("parts", "uvs", "tangents", "colors")}
    return Mesh(gathered("points", 0), gathered("normals", 0), faces, **carried)


def picked(mesh: Mesh, vertices: NDArray[Any], faces: NDArray[Any]) -> Mesh:
    """A mesh of those `vertices`, whose places among them `faces` count."""
    names = "points", "normals", "parts", "uvs", "tangents", "colors"
    arrays = {name: array.take(vertices, axis=0) for name in names if (array := getattr(mesh, name)) is not None}
    return Mesh(faces=faces.astype(np.int32, copy=False), **arrays)


def face_areas(points: NDArray[Any], faces: NDArray[Any]) -> Floats:
    """[m, 3]: along each face's normal, and twice its area."""
    a, b, c = points.take(faces.T, axis=0).astype(float)
    return np.cross(b - a, c - a)


def unit(vectors: NDArray[Any]) -> Singles:
    """Zero stays zero."""
    lengths = np.sqrt(np.einsum("...x,...x->...", vectors, vectors))[..., None]
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)


def _times(matrix: Floats, vectors: Singles) -> Floats:
    return vectors @ matrix.T if matrix.ndim == 2 else np.matvec(matrix, vectors)
