"""Where things have moved since the previous frame, and so for how long history that crosses there is to be trusted."""

import numpy as np
from numpy.typing import NDArray

from tarnlight.geometry.placement import Placed

LAG = 0.1  # of an object's width: how far the soft light that it casts and blocks may trail behind it

Stirring = tuple[NDArray[np.float64], float]
"""A box [2, 3], and its patience: the passes for which light that bounces find is kept. A shadow ray's has none."""


def stirring_of(then: Placed, now: Placed) -> Stirring:
    turn = np.abs(now.to_world - then.to_world) @ (np.abs(now.centre) + now.extent)
    shift, corners = float(np.linalg.norm(np.abs(now.offset - then.offset) + turn)), np.vstack([then.sweep, now.sweep])
    width = 0.0 if now.is_scattered else 2 * float(np.median(np.abs(now.stretch) * now.extent))
    return np.array([corners.min(axis=0), corners.max(axis=0)]), LAG * width / max(shift, 1e-9)
