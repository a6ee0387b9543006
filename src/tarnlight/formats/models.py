"""Triangle meshes from files."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.polygons import regular_obj, triangulate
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
        parts = [_corners(mesh) for mesh in _parse(data, path.suffix.lower()) if mesh.get("faces") is not None]
        if not parts:
            raise InputError("holds no faces, or is damaged; export it again as a surface, not as points or lines")
        corners, given = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        surface = Surface(corners.astype(np.float32))
        if not len(surface.faces):
            raise InputError("holds only faces with no area; export a surface")
    vertices = surface.faces.reshape(-1)
    normals = surface.corner_normals(given).reshape(-1, 3).astype(np.float32)
    first, faces = distinct_rows(np.column_stack([vertices.astype(np.int32), normals.view(np.int32)]))
    return Triangles(surface.points[vertices[first]], normals[first], faces.reshape(-1, 3).astype(np.int32))


def _parse(data: bytes, suffix: str) -> list[dict[str, Any]]:
    """The arrays of each mesh in a file. A `Trimesh` would not say whether its normals were the file's."""
    from trimesh.exchange import obj, ply, stl

    parsed: dict[str, Any]
    if suffix == ".obj":
        parsed = obj.load_obj(io.StringIO(regular_obj(_text(data))), skip_materials=True)
    elif suffix == ".ply":
        parsed = ply.load_ply(io.BytesIO(data), skip_materials=True, fix_texture=False)
        declared = re.search(rb"element face (\d+)", data)
        if declared and len(parsed.get("faces", ())) < int(declared[1]):  # trimesh reads text as far as it goes
            raise InputError("ends before its last face; copy or export it again")
    else:
        try:
            parsed = stl.load_stl_binary(io.BytesIO(data))
        except stl.HeaderError:
            parsed = stl.load_stl_ascii(io.StringIO(_text(data)))
    return list(parsed["geometry"].values()) if "geometry" in parsed else [parsed]


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")  # only names and comments can be other than ASCII


def _corners(mesh: dict[str, Any]) -> tuple[Floats, Floats]:
    """The position and the normal, zero where there is none, at each triangle's corners: both [m, 3, 3]."""
    points = np.asarray(mesh["vertices"], np.float64)
    normals = np.asarray(mesh.get("vertex_normals", np.zeros_like(points)), np.float64)
    if not (np.abs(points) < FARTHEST).all():
        raise InputError("has coordinates that are not finite, or are huge; remove those vertices")
    faces = triangulate(points, np.asarray(mesh["faces"], np.intp))
    return points[faces], normals[faces]
