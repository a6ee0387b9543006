"""Where things have moved since the previous frame, and so for how long history that crosses there is to be trusted."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.geometry.placement import Placed
from tarnlight.geometry.surface import Ray, reciprocal, slabs
from tarnlight.optics.directions import FAR

MOST_STIRS = 8
SKIN = 0.002  # metres: a spark lies just off its surface
LAG = 0.1  # of an object's width: how far the soft light that it casts and blocks may trail behind it

Stirring = tuple[NDArray[np.float64], float]
"""A box [2, 3], and its `Stir.patience`."""


@wp.struct
class Stir:
    lower: wp.vec3
    upper: wp.vec3
    patience: float  # passes, for the light that bounces find; a shadow ray's has none


def stirring_of(then: Placed, now: Placed) -> Stirring:
    turn = np.abs(now.to_world - then.to_world) @ (np.abs(now.centre) + now.extent)
    shift, corners = float(np.linalg.norm(np.abs(now.offset - then.offset) + turn)), np.vstack([then.sweep, now.sweep])
    width = 0.0 if now.is_scattered else 2 * float(np.median(np.abs(now.stretch) * now.extent))
    return np.array([corners.min(axis=0), corners.max(axis=0)]), LAG * width / max(shift, 1e-9)


def write_stirs(rows: NDArray[np.void], stirrings: list[Stirring]) -> None:
    """Neighbours are joined where they are many. A box that is inside out ends the list."""
    rows["lower"], rows["upper"] = 1, -1
    if stirrings:
        boxes, patiences = map(np.array, zip(*stirrings, strict=True))
        order = boxes[:, 0, np.ptp(boxes[:, 0], axis=0).argmax()].argsort()
        count = min(len(boxes), MOST_STIRS)
        firsts = np.arange(count) * len(boxes) // count
        rows["lower"][:count] = np.minimum.reduceat(boxes[order, 0], firsts) - SKIN
        rows["upper"][:count] = np.maximum.reduceat(boxes[order, 1], firsts) + SKIN
        rows["patience"][:count] = np.minimum.reduceat(patiences[order], firsts)


@wp.func
def patience_along(stirs: wp.array[Stir], ray: Ray, is_soft: bool) -> float:
    inverse, patience = reciprocal(ray.direction), float(FAR)
    for n in range(stirs.shape[0]):
        box = stirs[n]
        if box.lower[0] > box.upper[0]:
            return patience
        span = slabs(box.lower, box.upper, ray.origin, inverse)
        if wp.max(span[0], 0.0) <= wp.min(span[1], ray.reach):
            patience = wp.min(patience, wp.where(is_soft, box.patience, 0.0))
    return patience
