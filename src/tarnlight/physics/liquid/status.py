"""What the host and a substep tell each other."""

import warp as wp

NOT_FINITE = 1.0e30  # stands for the speed of a particle that holds a NaN or an infinity


@wp.struct
class Status:
    # From the host.
    dt: float
    gravity: float
    particles: int  # at the start of the substep
    born: int  # further particles, which sources write after those in `Bins.moved`
    # From the device.
    kept: int  # particles after the sort
    top_speed: float
    liquid_cells: int
    iterations: int
    first_residual: float  # the sum of the squared divergence over liquid cells, before the projection
    residual: float  # the same after it
    goal: float  # and what that had to fall to
