"""A model of any size, for the benchmarks."""

import numpy as np
import trimesh
from PIL import Image


def knot(triangles, lumps=0.12):
    """A lumpy trefoil, about 6 across, with texture coordinates."""
    around = round((triangles / 16) ** 0.5)
    along = -(-triangles // (2 * around))
    u, v = np.linspace(0, 1, along + 1)[:, None, None], np.linspace(0, 1, around + 1)[:, None]
    t, turn = 2 * np.pi * (u % 1), 2 * np.pi * (v % 1)
    spine = np.concatenate([np.sin(t) + 2 * np.sin(2 * t), -np.sin(3 * t), np.cos(t) - 2 * np.cos(2 * t)], axis=2)
    ahead = np.concatenate([np.cos(t) + 4 * np.cos(2 * t), -3 * np.cos(3 * t), 4 * np.sin(2 * t) - np.sin(t)], axis=2)
    side = np.cross(ahead, (0, 1, 0))
    side, up = (axis / np.linalg.norm(axis, axis=2, keepdims=True) for axis in (side, np.cross(side, ahead)))
    radius = 0.5 * (1 + lumps * np.sin(48 * t) * np.sin(5 * turn))
    points = spine + radius * (np.cos(turn) * side + np.sin(turn) * up)
    normals = np.cross(*(np.roll(points[:-1, :-1], -1, n) - np.roll(points[:-1, :-1], 1, n) for n in (0, 1)))
    normals = np.pad(normals / np.linalg.norm(normals, axis=2, keepdims=True), ((0, 1), (0, 1), (0, 0)), "wrap")
    a = (np.arange(along)[:, None] * (around + 1) + np.arange(around)).ravel()
    faces = np.column_stack([a, a + around + 1, a + 1, a + 1, a + around + 1, a + around + 2]).reshape(-1, 3)
    mesh = trimesh.Trimesh(points.reshape(-1, 3), faces, vertex_normals=normals.reshape(-1, 3), process=False)
    return mesh, np.concatenate(np.broadcast_arrays(8 * u, v), axis=2).reshape(-1, 2)


def patchwork(side):
    """A picture with detail at every scale."""
    random = np.random.default_rng(0)
    layers = (Image.fromarray(random.integers(0, 256, (n, n, 3), np.uint8)) for n in (8, 64, side))
    weighted = (
        weight * np.asarray(it.resize((side, side), 0)) for weight, it in zip((0.6, 0.2, 0.1), layers, strict=True)
    )
    return Image.fromarray((25 + sum(weighted)).astype(np.uint8))
