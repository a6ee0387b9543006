"""When a volume's water ticks, and where its springs add to it."""

import math
from collections import Counter

import numpy as np

from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.nodes import TICKS
from tarnlight.physics.voxel_water.drops import FULL
from tarnlight.scene import types

MOST_VOXELS = 1024  # from one spring in a tick
Wells = list[tuple[tuple[int, ...], float]]


def ticks_between(start: float, end: float) -> range:
    return range(math.floor(TICKS * start + 1e-6), math.floor(TICKS * end + 1e-6))


def wells_of(item: types.Object, placed: Placed) -> Wells:
    """Voxels within the volume, and the units that each gains in a tick.

    A spring is a level square whose voxels gain at most half their volume, which is what can fall away.
    """
    assert placed.voxels and isinstance(item.shape, types.Voxels)
    found: Counter[tuple[int, ...]] = Counter()
    for spring in item.shape.springs:
        voxels = min(spring.flow / TICKS / placed.stretch.prod(), MOST_VOXELS)
        if side := math.ceil(math.sqrt(2 * voxels)):
            square = np.indices((side, 1, side)).reshape(3, -1).T - (side // 2, 0, side // 2)
            places = np.floor(placed.pivot + np.multiply(spring.position, item.scale) / placed.stretch) + square
            places = places[((places >= 0) & (places < placed.voxels.shape)).all(axis=1)].astype(int)
            found.update(dict.fromkeys(map(tuple, places.tolist()), FULL * voxels / side**2))
    return list(found.items())
