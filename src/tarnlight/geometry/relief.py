"""Terrain: one table of heights, which rays, bodies and water all meet."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tarnlight.formats.images import read_heights
from tarnlight.formats.meshes import Floats, Triangles
from tarnlight.geometry.mesh_distance import MARGIN, MOST_FINE_NODES, DistanceGrid
from tarnlight.scene import types

FOOT = 0.01  # of the height: how far the solid reaches under its box, so that it is nowhere thin
SUNK = 5e-4  # and how far its lowest ground lies under it, so that a floor there hides it
BEACH_WIDTH, BEACH_SLOPE = 0.07, 0.3  # in shares of the height, and of the slope that the ground would have had


@dataclass(frozen=True, eq=False)
class Relief(Triangles):
    """`heights` [x, z] run from 0 to 1, over a box from -1 to 1 on every axis. The ground is bilinear between them."""

    heights: Floats


def make_relief(shape: types.Terrain) -> Relief:
    if shape.path:
        return _relief(read_heights(Path(shape.path), shape.points).T.astype(float))
    longest = max(shape.size[::2])
    rows, files = (max(round((shape.points - 1) * side / longest), 1) + 1 for side in shape.size[::2])
    return _island(rows, files, shape.size[0] / shape.size[2], shape.seed, shape.beach)


@lru_cache(8)
def _island(rows: int, files: int, aspect: float, seed: int, beach: float) -> Relief:
    """A hill with a ragged coast, on a shelf that falls to the bottom at the rim."""
    random = np.random.default_rng(seed)
    x, z = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, files)

    def noise(waves: float, octaves: int) -> Floats:
        """Of unit variance, and the same whatever the number of points."""
        k = waves * np.pi * 2 ** random.uniform(0, octaves, 48 * octaves)
        bearings, phases = random.uniform(0, 2 * np.pi, (2, len(k)))
        along_x = np.exp(1j * (x * np.sqrt(aspect) * k * np.cos(bearings) + phases)) / k
        along_z = np.exp(1j * np.outer(k * np.sin(bearings), z / np.sqrt(aspect)))
        return np.asarray((along_x @ along_z).real / np.sqrt(np.sum(k**-2.0) / 2))

    inside = np.clip(1 - np.hypot(x, z), 0, 1)
    land = inside * np.maximum(1 + 0.2 * noise(1, 3), 0)
    crags = 1 - np.abs(noise(1.5, 5))
    heights = land**1.3 + 0.1 * crags * _smooth((land - 0.5) / 0.25)
    heights /= max(heights.max(), 1e-9)
    # The ground lies flatter about the beach, and keeps its bottom and its top.
    flattened = heights - (1 - BEACH_SLOPE) * 2 * BEACH_WIDTH * np.tanh((heights - beach) / (2 * BEACH_WIDTH))
    low, high = flattened.min(), flattened.max() + 1e-9
    return _relief(np.interp(flattened, (low, np.clip(beach, low, high), high), (0, beach, 1)))


def _smooth(x: Floats) -> Floats:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _relief(heights: Floats) -> Relief:
    """The top, a skirt on each side, and the bottom. Each has points of its own, so their edges stay sharp."""
    heights = np.where(heights > 0, heights, -SUNK)
    x, z = (np.linspace(-1, 1, count) for count in heights.shape)
    top, slopes = np.stack(np.broadcast_arrays(x[:, None], 2 * heights - 1, z), axis=-1), np.gradient(2 * heights, x, z)
    foot = top * (1, 0, 1) - (0, 1 + 2 * FOOT, 0)
    sheets: list[tuple[Floats, ArrayLike]] = [
        (top, np.stack([-slopes[0], np.ones(heights.shape), -slopes[1]], axis=-1))
    ]
    sheets += [(np.stack([foot[0], top[0]]), (-1, 0, 0)), (np.stack([top[-1], foot[-1]]), (1, 0, 0))]
    sheets += [(np.stack([top[:, 0], foot[:, 0]]), (0, 0, -1)), (np.stack([foot[:, -1], top[:, -1]]), (0, 0, 1))]
    sheets += [(foot[np.ix_((-1, 0), (0, -1))], (0, -1, 0))]
    faces, start = [], 0
    for sheet, _ in sheets:
        numbers = start + np.arange(sheet[..., 0].size).reshape(sheet.shape[:2])
        a, b, c, d = numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]
        faces.append(np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))
        start += numbers.size
    points = np.concatenate([sheet.reshape(-1, 3) for sheet, _ in sheets])
    normals = np.concatenate([np.broadcast_to(normal, sheet.shape).reshape(-1, 3) for sheet, normal in sheets])
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    return Relief(points.astype(np.float32), normals.astype(np.float32), np.concatenate(faces, dtype=np.int32), heights)


def height_and_slopes(relief: Relief, x: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """In its own box."""
    h, (rows, files) = 2 * relief.heights - 1, np.subtract(relief.heights.shape, 1)
    u, v = np.clip((x + 1) / 2, 0, 1) * rows, np.clip((z + 1) / 2, 0, 1) * files
    i, k = np.minimum(u.astype(int), rows - 1), np.minimum(v.astype(int), files - 1)
    twist = h[i + 1, k + 1] - h[i + 1, k] - h[i, k + 1] + h[i, k]
    along_x, along_z = h[i + 1, k] - h[i, k] + twist * (v - k), h[i, k + 1] - h[i, k] + twist * (u - i)
    return h[i, k] + along_x * (u - i) + (h[i, k + 1] - h[i, k]) * (v - k), along_x * rows / 2, along_z * files / 2


def relief_distances(relief: Relief, stretch: Floats, box: Floats, spacing: float) -> DistanceGrid:
    """To the plane of the ground above or below each node, which takes no search. It goes on down under its box."""
    spacing = max(spacing, float((np.ptp(box, axis=0) + 2 * MARGIN * spacing).prod() / MOST_FINE_NODES) ** (1 / 3))
    origin = box[0] - MARGIN * spacing
    x, y, z = (
        start + spacing * np.arange(side / spacing + 2 * MARGIN + 1)
        for start, side in zip(origin, np.ptp(box, axis=0), strict=True)
    )
    height, along_x, along_z = height_and_slopes(relief, x[:, None] / stretch[0], z / stretch[2])
    lean = 1 / np.sqrt(1 + (along_x * stretch[1] / stretch[0]) ** 2 + (along_z * stretch[1] / stretch[2]) ** 2)
    sides = np.maximum(np.abs(x)[:, None] - stretch[0], np.abs(z) - stretch[2])
    values = np.empty((len(x), len(y), len(z)), np.float32)
    for n, level in enumerate(y):
        under = -(1 + 2 * FOOT) * stretch[1] - spacing - level
        values[:, n] = np.maximum((level - height * stretch[1]) * lean, np.maximum(sides, under))
    return DistanceGrid(origin, spacing, values, 0.0)
