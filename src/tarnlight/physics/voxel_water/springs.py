"""When a volume's water ticks, and what its springs add each time."""

import math

import numpy as np
from numpy.typing import NDArray

from tarnlight.geometry.placement import Placed
from tarnlight.physics.voxel_water.drops import FULL
from tarnlight.scene import types

RATE = 60  # ticks a second
MOST_VOXELS = 1024  # from one spring in a tick


def ticks_between(start: float, end: float) -> range:
    return range(math.floor(RATE * start + 1e-6), math.floor(RATE * end + 1e-6))


def springs_at(tick: int, shape: types.Voxels, placed: Placed) -> NDArray[np.int64]:
    """[n, 4]: voxels within the volume, and the units that each gains. Parts of a unit carry over to later ticks.

    A spring is a level square whose voxels gain at most half their volume, which is what can fall away.
    """
    assert placed.voxels
    found = [np.zeros((0, 4), np.int64)]
    for spring in shape.springs:
        voxels = min(spring.flow / RATE / placed.stretch.prod(), MOST_VOXELS)
        if side := math.ceil(math.sqrt(2 * voxels)):
            square = np.indices((side, 1, side)).reshape(3, -1).T - (side // 2, 0, side // 2)
            places = np.floor(placed.to_local @ (spring.position - placed.offset)) + square
            units = FULL * voxels / side**2
            places = places[((places >= 0) & (places < placed.voxels.shape)).all(axis=1)].astype(np.int64)
            found.append(np.insert(places, 3, math.floor((tick + 1) * units) - math.floor(tick * units), axis=1))
    return np.concatenate(found)
