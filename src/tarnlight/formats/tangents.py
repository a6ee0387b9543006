"""Tangents for the normal maps of meshes that come without."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tarnlight.formats.finishes import NORMAL, Finish
from tarnlight.formats.meshes import Mesh, unit


def with_tangents(mesh: Mesh, finishes: Sequence[Finish]) -> Mesh:
    """Each is the mean of its faces' by their angles, as in MikkTSpace. A vertex between mirrored faces gets none."""
    uses = [next((it for role, it in sorted(finish.maps.items()) if role >= NORMAL), None) for finish in finishes]
    if mesh.uvs is None or not any(uses):
        return mesh
    count = len(mesh.points)
    sets = np.array([min(use.uv_set, mesh.uvs.shape[1] - 1) if use else -1 for use in uses])
    sets = sets[np.zeros(count, int) if mesh.parts is None else mesh.parts]
    tangents = np.zeros((count, 4), np.float32) if mesh.tangents is None else mesh.tangents.copy()
    is_wanted = (sets >= 0) & (tangents[:, 3] == 0) & mesh.normals.any(axis=1)
    faces = mesh.faces[is_wanted[mesh.faces[:, 0]]]
    corners, uvs = mesh.points[faces].astype(float), mesh.uvs[faces, sets[faces]].astype(float)
    edges, steps = np.roll(corners, -1, axis=1) - corners, np.roll(uvs, -1, axis=1) - uvs
    sides = np.sign(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])[:, None]
    own = unit(sides * (steps[:, 1, 1:] * edges[:, 0] - steps[:, 0, 1:] * edges[:, 1]))
    angles = np.arccos(np.clip(-np.vecdot(unit(edges), unit(np.roll(edges, 1, axis=1))), -1, 1))
    columns = (*own.T, -sides[:, 0], np.abs(sides[:, 0]))
    sums = np.column_stack([np.bincount(faces.ravel(), (angles * it[:, None]).ravel(), count) for it in columns])
    hands = np.sign(sums[:, 3]) * (np.abs(sums[:, 3]) > 0.999 * sums[:, 4])
    tangents[is_wanted] = np.column_stack([unit(sums[:, :3]), hands])[is_wanted]
    return replace(mesh, tangents=tangents)
