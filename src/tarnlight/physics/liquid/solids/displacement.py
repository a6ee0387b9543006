"""Where the volume of a small body lies: a lattice of grains over its box, in eight lumps."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.placement import BOX, PRISM, SPHERE, Placed
from tarnlight.geometry.vessels import Vessel
from tarnlight.physics.movers import Floats

SIDE, FINER = 6, 4  # grains along the box, and the columns along a grain that measure it
LUMPS = np.array(list(np.ndindex(2, 2, 2))) - 0.5  # their middles, in the box from -1 to 1
COLUMNS = (np.arange(SIDE * FINER) + 0.5) * 2 / (SIDE * FINER) - 1
FLOORS = np.arange(SIDE) * 2 / SIDE - 1


class Displacement(NamedTuple):
    """The volumes [lump, grain], as shares of the box."""

    solid: Floats
    hollow: Floats  # of an open vessel: it displaces water while
    rims: tuple[float, float] = (1, 1)  # these heights in the box, towards -x and +x, are dry


def displacement_of(item: Placed) -> Displacement:
    if item.triangles is not None and not item.is_sheet:
        return _of_mesh(item.triangles)
    return _of_shape(item.kind)


@lru_cache
def _of_shape(kind: int) -> Displacement:
    x, z = np.meshgrid(COLUMNS, COLUMNS, indexing="ij")
    tops = {
        BOX: (1 + 0 * x, 1),
        SPHERE: (np.sqrt(np.maximum(1 - x * x - z * z, 0)), np.pi / 6),
        PRISM: (1.0 * (2 * abs(x) < z + 1), 0.5),
    }
    top, share = tops.get(kind, (0 * x, 0))
    return Displacement(_grains(_below(top) - _below(-top), share), _grains(_below(0 * x), 0))


@lru_cache(64)
def _of_mesh(triangles: Triangles) -> Displacement:
    """Each face adds the column under it if it looks up, and takes it away if it looks down."""
    points = triangles.points.astype(float)
    points = 2 * (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12) - 1
    corners = points[triangles.faces]
    solid = np.zeros((len(COLUMNS), len(COLUMNS), SIDE))
    lowest, highest = np.ones(solid.shape[:2]), -np.ones(solid.shape[:2])
    for i, x in enumerate(COLUMNS + 1e-7):  # off the edges of a regular mesh
        near = corners[(corners[..., 0].min(axis=1) <= x) & (corners[..., 0].max(axis=1) >= x)]
        across, along = near[..., 0] - x, near[..., 2] - (COLUMNS + 3e-7)[:, None, None]
        shares = np.roll(along, -1, -1) * np.roll(across, 1, -1) - np.roll(along, 1, -1) * np.roll(across, -1, -1)
        k, face = np.nonzero((shares > 0).all(axis=2) | (shares < 0).all(axis=2))
        areas = shares[k, face].sum(axis=1)
        y = np.vecdot(shares[k, face], near[face, :, 1]) / areas
        np.add.at(solid[i], k, np.sign(areas)[:, None] * _below(y))
        np.minimum.at(lowest[i], k, y)
        np.maximum.at(highest[i], k, y)
    grains = _grains(np.abs(solid), abs(np.linalg.det(corners).sum()) / 48)
    if not isinstance(triangles, Vessel):
        return Displacement(grains, 0 * grains)
    if highest[len(COLUMNS) // 2, len(COLUMNS) // 2] > 0.9999:  # it has a lid
        return Displacement(_grains(np.maximum(_below(highest) - _below(lowest), 0)), 0 * grains)
    rims = [points[abs(points[:, 0] - x) <= 0.15, 1].max() for x in (-0.7, -0.2, 0.7)]
    whole = _grains(np.maximum(_below(np.array(min(rims))) - _below(lowest), 0))
    return Displacement(grains, np.maximum(whole - grains, 0), (rims[0], rims[-1]))


def _below(y: Floats) -> Floats:
    """[..., SIDE]: the share of each layer of grains that lies under `y`."""
    return np.clip((y[..., None] - FLOORS) * SIDE / 2, 0, 1)


def _grains(columns: Floats, total: float | None = None) -> Floats:
    """From [x, z, layer]. Columns may miss thin walls, so they are scaled to the `total` where that is known."""
    half = SIDE // 2
    shares = columns.reshape(2, half, FINER, 2, half, FINER, 2, half).mean(axis=(2, 5)) / SIDE**3
    shares = shares.transpose(0, 4, 2, 1, 5, 3).reshape(8, -1)
    return shares if total is None else (shares + 1e-15) * total / (shares + 1e-15).sum()
