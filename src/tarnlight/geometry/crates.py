"""A few boxes that hold any number of others, for a ray to try one by one."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import least, most
from tarnlight.geometry.surface import reciprocal, slabs
from tarnlight.optics.directions import FAR

MOST_CRATES = 8
SKIN = 0.002  # metres, since rays start and end just off a surface


@wp.struct
class Crate:
    """One that is inside out ends the list."""

    lower: wp.vec3
    upper: wp.vec3
    mark: float  # the least of those of its boxes


def pack_crates(rows: NDArray[np.void], boxes: NDArray[np.float64], marks: NDArray[np.float64]) -> None:
    """`boxes` are [n, 2, 3]. Neighbours are joined where they are many."""
    rows["lower"], rows["upper"] = 1, -1
    if count := min(len(boxes), len(rows)):
        order = boxes[:, 0, np.ptp(boxes[:, 0], axis=0).argmax()].argsort()
        firsts = np.arange(count) * len(boxes) // count
        rows["lower"][:count] = np.minimum.reduceat(boxes[order, 0], firsts) - SKIN
        rows["upper"][:count] = np.maximum.reduceat(boxes[order, 1], firsts) + SKIN
        rows["mark"][:count] = np.minimum.reduceat(marks[order], firsts)


@wp.func
def meet_crates(crates: wp.array[Crate], origin: wp.vec3, direction: wp.vec3, reach: float) -> wp.vec2:
    """How far a ray goes before the first, and the least mark of those that it meets; FAR for both if it meets none."""
    inverse, met = reciprocal(direction), wp.vec2(FAR)
    for n in range(crates.shape[0]):
        crate = crates[n]
        if crate.lower[0] > crate.upper[0]:
            return met
        span = slabs(crate.lower, crate.upper, origin, inverse)
        if most(span[0], 0.0) <= least(span[1], reach):
            met = wp.min(met, wp.vec2(most(span[0], 0.0), crate.mark))
    return met
