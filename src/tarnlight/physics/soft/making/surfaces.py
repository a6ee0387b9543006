"""An object's triangles with all that they carry, cut small enough to bend."""

from dataclasses import replace
from typing import Any

import numpy as np

from tarnlight.formats.meshes import Floats, Mesh, face_areas, joined, moved, picked, unit
from tarnlight.geometry.placement import SPHERE, Placed, unit_model
from tarnlight.physics.soft.making.net import MOST_NODES
from tarnlight.scene.errors import InputError


def surface_of(placed: Placed) -> Mesh:
    """In its own axes, and in metres from its position. A model stands as it does at the start of its clip."""
    asset = placed.model or unit_model(placed.kind)
    if asset.triangle_count > 2 * MOST_NODES:
        raise InputError(f"has {asset.triangle_count:,} triangles, and {2 * MOST_NODES:,} can deform; simplify it")
    pieces = zip(asset.pieces.meshes, asset.matrices(asset.first), strict=True)
    whole = joined([moved(asset.first_meshes[n], matrix) for n, matrix in pieces])
    if placed.kind == SPHERE:
        whole = refined(whole, 0.1)
        whole = replace(whole, points=unit(whole.points))
    whole = moved(whole, np.column_stack([np.diag(placed.stretch), -placed.stretch * placed.pivot]))
    return replace(whole, faces=whole.faces[face_areas(whole.points, whole.faces).any(axis=1)])


def area_of(mesh: Mesh) -> float:
    return float(np.linalg.norm(face_areas(mesh.points, mesh.faces), axis=1).sum() / 2)


def refined(mesh: Mesh, longest: float) -> Mesh:
    """Halves each face's longest edge until none is longer than that. Whether an edge is halved depends on its ends
    alone, so no seam opens."""
    while True:
        corners: Floats = mesh.points[mesh.faces].astype(float)
        lengths = np.square(np.roll(corners, -1, axis=1) - corners).sum(axis=2)
        is_long = lengths.max(axis=1) > longest**2
        if not is_long.any():
            return mesh
        if len(mesh.faces) > 4 * MOST_NODES:
            raise InputError(f"cell: cuts its surface into over {4 * MOST_NODES:,} triangles; use a larger cell")
        turns = (lengths[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(mesh.faces[is_long], turns, axis=1).T.astype(np.int64)
        count = len(mesh.points)
        edges, middles = np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)
        faces = np.vstack([mesh.faces[~is_long], np.transpose([a, count + middles, c])])
        faces = np.vstack([faces, np.transpose([count + middles, b, c])])
        mesh = _between(*(picked(mesh, np.append(np.arange(count), ends), faces) for ends in np.divmod(edges, count)))


def _between(one: Mesh, other: Mesh) -> Mesh:
    names = "points", "normals", "uvs", "tangents", "colors"
    halves: dict[str, Any] = {
        name: (array + getattr(other, name)) / 2 for name in names if (array := getattr(one, name)) is not None
    }
    halves["normals"] = unit(halves["normals"])
    return replace(one, **halves)
