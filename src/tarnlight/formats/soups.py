"""Polygons as OBJ, STL and PLY files list them, made into a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.assets import Asset
from tarnlight.formats.finishes import Finish
from tarnlight.formats.meshes import Mesh, check_finite, far_origin
from tarnlight.formats.polygons import triangulate
from tarnlight.formats.surfaces import Indices, distinct_rows, finished
from tarnlight.scene.errors import InputError

NO_AREA = "holds only faces with no area; export a surface"
NO_FACES = "holds no faces, or is damaged; export it again as a surface, not as points or lines"


class Listed(NamedTuple):
    """`values`, and which of them each corner of each polygon has."""

    values: NDArray[Any]
    indices: NDArray[Any]


def model_of(lengths: Indices, finishes: Sequence[Finish], points: Listed, **carried: Listed | None) -> Asset:
    """For polygons of those `lengths`. What is `carried` goes by the names of `Mesh`."""
    if not (lengths > 2).any():
        raise InputError(NO_FACES)
    check_finite(points.values)
    lists = {"points": points} | {name: listed for name, listed in carried.items() if listed}
    own = {id(listed.indices): listed.indices for listed in lists.values()}
    for name, (values, indices) in lists.items():
        if not 0 <= indices.min() <= indices.max() < len(values):
            raise InputError(f"is damaged: a face's index is outside its {len(values):,} {name}; export it again")
    origin, vertices = far_origin(points.values.min(axis=0), points.values.max(axis=0)), points.indices
    if len(own) > 1:
        first, vertices = distinct_rows(np.stack([*own.values()], axis=1, dtype=np.int32))
        lists = {name: Listed(values[indices[first]], vertices) for name, (values, indices) in lists.items()}
    arrays: dict[str, Any] = {name: listed.values for name, listed in lists.items()}
    arrays["points"] = arrays["points"] - origin if origin.any() else arrays["points"]
    is_cut = (lengths == 3).all()
    faces = vertices.reshape(-1, 3) if is_cut else vertices[triangulate(arrays["points"], vertices, lengths)]
    arrays = {
        name: np.ascontiguousarray(it, np.int32 if name == "parts" else np.float32) for name, it in arrays.items()
    }
    arrays.setdefault("normals", np.zeros_like(arrays["points"]))
    mesh = finished(Mesh(faces=faces.astype(np.int32, copy=False), **arrays))
    if not len(mesh.faces):
        raise InputError(NO_AREA)
    asset = Asset([mesh], finishes)
    asset.origin = origin
    return asset


def texture_places(uvs: NDArray[Any]) -> NDArray[Any]:
    """As `Mesh` has them, from [n, 2] with v upwards."""
    return (np.nan_to_num(uvs) * (1, -1) + (0, 1))[:, None]
