"""One trilinear cell of the field: its corners, and how much of it is wet."""

from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import fetch, saturate
from tarnlight.geometry.bricks import SIDE, WATER, BrickField, brick_number, node_index

Corners: Any = wp.types.vector(8, float)  # numbered as `corner_of` numbers them
_TO_GAUSS = 0.5 + np.array([[1, -1], [-1, 1]]) / np.sqrt(12)
GAUSS = wp.constant(wp.mat44(np.kron(_TO_GAUSS, _TO_GAUSS)))  # from the corners of a square to its Gauss points


@wp.func
def slot_of(field: BrickField, cell: wp.vec3i) -> int:
    return field.table[brick_number(field.bricks, cell / SIDE)][0]


@wp.func
def corners_of(field: BrickField, cell: wp.vec3i) -> Corners:
    slot, values = slot_of(field, cell), Corners()
    if slot < 0:
        return Corners(wp.where(slot == WATER, -field.spacing, field.spacing))
    first = node_index(slot, cell[0] % SIDE, cell[1] % SIDE, cell[2] % SIDE)
    for x in range(2):
        for y in range(2):
            for z in range(2):
                values[4 * x + 2 * y + z] = fetch(field.values, first + node_index(0, x, y, z))
    return values


@wp.func
def shares_under(levels: wp.vec3, middle: float, span: float) -> wp.vec3:
    """Of a line along which the field changes by `span`: the share that lies under each of three levels."""
    shares = wp.vec3(0.5) + (levels - wp.vec3(middle)) * (1.0 / (wp.abs(span) + 1.0e-20))
    return wp.vec3(saturate(shares[0]), saturate(shares[1]), saturate(shares[2]))


@wp.func
def box_shares_under(levels: wp.vec3, v: Corners) -> wp.vec3:
    """The same of a box, from four lines along its steepest axis. Gauss's rule keeps it true for curves."""
    middles, spans, steepest = wp.vec4(), wp.vec4(), float(-1.0)
    for axis in range(3):
        along, a, b = 4 >> axis, wp.where(axis == 0, 2, 4), wp.where(axis == 2, 2, 1)
        low = wp.vec4(v[0], v[b], v[a], v[a + b])
        high = wp.vec4(v[along], v[along + b], v[along + a], v[along + a + b])
        slope = wp.abs(wp.dot(high - low, wp.vec4(1.0)))
        if slope > steepest:
            middles = 0.5 * (low + high)
            spans = high - low
            steepest = slope
    total, at_gauss, across = wp.vec3(), GAUSS * middles, GAUSS * spans
    for n in range(4):
        total += shares_under(levels, at_gauss[n], across[n])
    return 0.25 * total
