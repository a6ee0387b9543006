"""Triangle meshes from files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Triangles:
    """`points` [n, 3], unit `normals` [n, 3] (split along creases), and `faces` [m, 3], anticlockwise from outside."""

    points: NDArray[np.float32]
    normals: NDArray[np.float32]
    faces: NDArray[np.int32]


def read_model(path: Path) -> Triangles:
    """All the triangles in a file, in the file's own units."""
    import trimesh

    mesh = trimesh.load_mesh(path)
    return Triangles(
        mesh.vertices.astype(np.float32), mesh.vertex_normals.astype(np.float32), mesh.faces.astype(np.int32)
    )
