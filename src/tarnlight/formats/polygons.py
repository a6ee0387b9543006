"""Cuts a model's polygons into triangles, concave ones included."""

import numpy as np

from tarnlight.formats.meshes import Floats
from tarnlight.formats.surfaces import Indices


def triangulate(points: Floats, vertices: Indices, lengths: Indices) -> Indices:
    """For polygons of those `lengths`, whose `vertices` lie end to end: the places there of each triangle's corners."""
    starts, corners = np.cumsum(lengths) - lengths, []
    for length in np.unique(lengths[lengths > 2]):
        own = starts[lengths == length, None]
        corners.append((own[..., None] + _cut(points[vertices[own + np.arange(length)]])).reshape(-1, 3))
    return np.concatenate(corners)


def _cut(outlines: Floats) -> Indices:
    """[k, corners - 2, 3], from [k, corners, 3]."""
    fan = [[0, corner, corner + 1] for corner in range(1, outlines.shape[1] - 1)]
    first, second, third = outlines[:, fan].transpose(2, 0, 1, 3)
    areas = np.cross(second - first, third - first)
    normals, cuts = areas.sum(axis=1), np.tile(fan, (len(outlines), 1, 1))
    for index in np.flatnonzero((np.einsum("ptx,px->pt", areas, normals) < 0).any(axis=1)):
        cuts[index] = _clip_ears(outlines[index], normals[index])
    return cuts


def _clip_ears(outline: Floats, normal: Floats) -> list[list[int]]:
    """Triangles of one polygon, by cutting off corners that are convex and hold no other (Meisters 1975)."""
    axis = int(np.abs(normal).argmax())
    flat = outline[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * outline[:, (axis + 2) % 3]  # anticlockwise
    ring, triangles, misses = list(range(len(outline))), [], 0
    while len(ring) >= 3:
        a, b, c = corners = flat[ring[:3]]
        others = flat[ring[3:]]
        sides = (np.conj([b - a, c - b, a - c])[:, None] * (others - corners[:, None])).imag
        inside = (sides >= 0).all(axis=0) & (others != corners[:, None]).all(axis=0)
        # An outline that crosses itself may have no ear, so a fruitless lap cuts anyway.
        if ((np.conj(b - a) * (c - b)).imag > 0 and not inside.any()) or misses > len(ring):
            triangles.append(ring[:3])
            del ring[1]
            misses = 0
        else:
            misses += 1
        ring.append(ring.pop(0))
    return triangles
