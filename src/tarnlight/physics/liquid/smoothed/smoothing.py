"""The weights of a particle's neighbours, by their squared distance in cells.

Particles stand half a cell apart and reach one cell, which gives each about 30 neighbours. The kernel is a polynomial
in the squared distance, close to the cubic spline. Under that spline a cubic lattice buckles as soon as it is pressed,
and still water boils. This one is fitted so that every wave of the lattice is stable, with as little stiffness in
shear as that allows, and so that the lattice reads a density of one.
"""

import warp as wp

from tarnlight.compute.intrinsics import most

C3, C4, C5, C6 = 0.42487, 1.10629, -1.5571, 2.70617  # powers of one less the squared distance
PEAK = C3 + C4 + C5 + C6


@wp.func
def weight_at(squared: float) -> float:
    s = most(1.0 - squared, 0.0)
    return s * s * s * (C3 + s * (C4 + s * (C5 + s * C6)))


@wp.func
def steepness_at(squared: float) -> float:
    """Times the way to a neighbour, it is the gradient of that neighbour's weight."""
    s = most(1.0 - squared, 0.0)
    return s * s * (6.0 * C3 + s * (8.0 * C4 + s * (10.0 * C5 + s * (12.0 * C6))))
