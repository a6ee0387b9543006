"""The weights of a particle's neighbours, and of a wall, by their distance in cells.

Particles stand half a cell apart and reach one cell, which gives each about 30 neighbours.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import most

PEAK = 8 / math.pi
MIRRORED = 0.15  # what a particle reads from the layer next to its own


@wp.func
def weight_at(distance: float) -> float:
    """The cubic spline."""
    outer, inner = most(1.0 - distance, 0.0), most(0.5 - distance, 0.0)
    return 2.0 * PEAK * (outer * outer * outer - 4.0 * inner * inner * inner)


@wp.func
def steepness_at(distance: float) -> float:
    """Times the way to a neighbour, it is the gradient of that neighbour's weight."""
    outer, inner = most(1.0 - distance, 0.0), most(0.5 - distance, 0.0)
    return 6.0 * PEAK * (outer * outer - 4.0 * inner * inner) / most(distance, 1.0e-4)


@wp.func
def wall_weight(distance: float) -> wp.vec2:
    """What a particle reads from the water's mirror image in a plane, and how fast that falls with the distance. So the
    first layer rests a quarter of a cell from the plane, with the pressure of the second."""
    near = most(2.0 - 4.0 * distance, 0.0)
    bend = wp.min(near, 1.25)  # any nearer, it goes on straight
    return MIRRORED * bend * bend * wp.vec2(3.0 * near - 2.0 * bend, 12.0)
