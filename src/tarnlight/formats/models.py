"""Triangle meshes from files."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.reading import reading
from tarnlight.formats.surfaces import Floats, Surface, distinct_rows
from tarnlight.scene.checks import MODEL_SUFFIXES
from tarnlight.scene.errors import InputError

FARTHEST = 1e18  # squared lengths must fit in float32


@dataclass(frozen=True, eq=False)
class Triangles:
    """`points` [n, 3], unit `normals` [n, 3] (split along creases), and `faces` [m, 3], anticlockwise from outside."""

    points: NDArray[np.float32]
    normals: NDArray[np.float32]
    faces: NDArray[np.int32]


def read_model(path: Path) -> Triangles:
    """All the triangles in an OBJ, STL or PLY file, in the file's own units."""
    with reading(path, MODEL_SUFFIXES) as data:
        parts = [_corners(mesh) for mesh in _parse(data, path.suffix.lower()) if len(mesh.get("faces", ()))]
        if not parts:
            raise InputError("holds no faces; export a surface, not points or lines")
        corners, given = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        if not (np.abs(corners) < FARTHEST).all():
            raise InputError("has coordinates that are not finite, or are huge; remove those vertices")
        surface = Surface(corners.astype(np.float32))
        if not len(surface.faces):
            raise InputError("holds only faces with no area; export a surface")
    vertices = surface.faces.reshape(-1)
    normals = surface.corner_normals(given).reshape(-1, 3).astype(np.float32)
    first, faces = distinct_rows(np.column_stack([vertices.astype(np.int32), normals.view(np.int32)]))
    return Triangles(surface.points[vertices[first]], normals[first], faces.reshape(-1, 3).astype(np.int32))


def _parse(data: bytes, suffix: str) -> list[dict[str, Any]]:
    """The arrays of each mesh in a file. A `Trimesh` would not say whether its normals were the file's."""
    from trimesh.exchange.load import mesh_loaders

    # Only the names and comments of an OBJ can be other than ASCII.
    stream = io.StringIO(data.decode("utf-8-sig", "replace")) if suffix == ".obj" else io.BytesIO(data)
    parse: Callable[..., dict[str, Any]] = mesh_loaders[suffix[1:]]
    parsed = parse(stream, skip_materials=True, fix_texture=False)
    return list(parsed["geometry"].values()) if "geometry" in parsed else [parsed]


def _corners(mesh: dict[str, Any]) -> tuple[Floats, Floats]:
    """The position and the normal, zero where there is none, at each triangle's corners: both [m, 3, 3]."""
    from trimesh.geometry import triangulate_quads

    faces = triangulate_quads(mesh["faces"])
    points = np.asarray(mesh["vertices"], np.float64)
    normals = np.asarray(mesh.get("vertex_normals", np.zeros_like(points)), np.float64)
    return points[faces], normals[faces]
