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
    """[n, 4]: the voxel and the units of each that is within the volume. Parts of a unit carry over to later ticks."""
    assert placed.voxels
    rows = []
    for spring in shape.springs:
        voxel = np.floor(placed.to_local @ (spring.position - placed.offset))
        units = FULL * min(spring.flow / RATE / placed.stretch.prod(), MOST_VOXELS)
        if units and ((voxel >= 0) & (voxel < placed.voxels.shape)).all():
            rows.append((*voxel, math.floor((tick + 1) * units) - math.floor(tick * units)))
    return np.array(rows, np.int64).reshape(-1, 4)
