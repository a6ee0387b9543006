"""What trees and corals are grown from."""

import numpy as np

from tarnlight.formats.meshes import Floats, Mesh, face_areas, unit

UP, GOLDEN_ANGLE = np.array([0.0, 1.0, 0.0]), np.pi * (3 - np.sqrt(5))


def bearings(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])


def mottle(random: np.random.Generator, count: int) -> Floats:
    return np.exp(random.normal(0, 0.13, (count, 1, 1)) + random.normal(0, 0.1, (count, 1, 1)) * (1, 0.3, 0))


def tubes(spines: Floats, widths: Floats, depth: float, sides: int, colors: Floats) -> Mesh:
    """Around `spines` [n, k, 3], closed at both ends, and `depth` times as deep as they are wide."""
    count, rings = len(spines), spines.shape[1] - 2
    along = unit(np.gradient(spines, axis=1))
    across = unit(np.cross(along[:, -1:] + along[:, :1], UP + np.array([1e-3, 0, 0])))
    angles = (2 * np.pi * np.arange(sides) / sides)[:, None]
    around = np.sin(angles) * across[:, :, None] + depth * np.cos(angles) * np.cross(across, along)[:, :, None]
    places = np.array([0, *np.repeat(np.arange(1, rings + 1), sides), rings + 1])
    points = spines[:, places]
    points[:, 1:-1] += (np.nan_to_num(widths)[..., None, None] * around)[:, 1:-1].reshape(count, -1, 3)
    a = np.vstack(
        [np.zeros(sides), 1 + np.arange(rings * sides).reshape(rings, sides), np.full(sides, len(places) - 1)]
    )
    b = np.roll(a, -1, axis=1)
    own = np.concatenate([np.stack([a[1:-1], b[1:-1], a[2:]], axis=-1), np.stack([b[:-2], b[1:-1], a[1:-1]], axis=-1)])
    faces = (own.reshape(-1, 3) + len(places) * np.arange(count)[:, None, None]).reshape(-1, 3).astype(np.int32)
    points, normals = points.reshape(-1, 3), np.zeros((count * len(places), 3))
    np.add.at(normals, faces, face_areas(points, faces)[:, None])
    shades = np.column_stack([colors[:, places].reshape(-1, 3).clip(0, 1), np.ones(len(points))]).astype(np.float32)
    return Mesh(points.astype(np.float32), unit(normals), faces, colors=shades)
