"""The floor and sides of the liquid's bounds, which hold in the bodies that are inside and ignore the others."""

import numpy as np

from tarnlight.physics.movers import Floats
from tarnlight.scene.types import Bounds

# Each wall's axis and corner of the bounds. Wall n has bit n + 1 of a body's contact type; bit 0 is all other things.
WALLS = ((1, 0), (0, 0), (0, 1), (2, 0), (2, 1))
NO_WALL, FLOOR, EVERY_WALL = 1, 3, 63
WALL_FRICTION = 0.5
# A wall takes hold of a body once no more than this share of its width is beyond it.
AT_THE_START, IN_MOTION = 0.25, 0.02


def holding_walls(bounds: Bounds | None, box: Floats, before: int) -> int:
    """The contact type of a body that fills `box` [2, 3], given its type `before`, which is 0 at the start."""
    if bounds is None:
        return NO_WALL
    (x, _, z), (lower, upper) = box.mean(axis=0), np.array(bounds)
    before, overlap = before or NO_WALL, IN_MOTION if before else AT_THE_START
    if not (lower[0] <= x <= upper[0] and lower[2] <= z <= upper[2] and box[1, 1] > lower[1]):
        return NO_WALL
    if box[0, 1] > upper[1]:
        return FLOOR
    beyond = np.array([lower - box[0], box[1] - upper]) / np.maximum(box[1] - box[0], 1e-12)
    beyond[0, 1] -= 0.5  # a body is on the floor for as long as most of it is above
    return before | sum(2 << n for n, (axis, corner) in enumerate(WALLS) if beyond[corner, axis] <= overlap)
