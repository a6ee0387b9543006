"""What the host and a substep tell each other."""

import warp as wp

NOT_FINITE = 1.0e30  # stands for the speed of a particle that holds a NaN or an infinity


@wp.struct
class Status:
    # From the host.
    dt: float
    gravity: float
    viscosity: float
    tension: float  # over the density
    flip: float
    particles: int  # at the start of the substep
    born: int  # further particles, which sources write after those in `Bins.moved`
    retires: int  # whether cells may hold water in place of particles
    # From the device.
    returned: int  # particles that such cells write after those of the sources; zero from the host
    retired: int  # such cells
    kept: int  # particles after the sort
    top_speed: float
    liquid_cells: int
    iterations: int
    first_residual: float  # the sum of the squared divergence over liquid cells, before the projection
    residual: float  # the same after it
    goal: float  # and what that had to fall to


@wp.func
def moved_count(status: wp.array[Status]) -> int:
    return status[0].particles + status[0].born + status[0].returned
