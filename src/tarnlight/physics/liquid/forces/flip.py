"""FLIP (Brackbill and Ruppel 1986): a particle keeps most of the velocity that the grid did not take from it."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins
from tarnlight.physics.liquid.solids.boundary import NEAR_SOLID, Boundary, at_home, is_marked
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.to_particles import interpolate, interpolate_open

kernel_module(__name__)


@wp.kernel
def keep_residuals(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, bins: Bins, status: wp.array[Status]
) -> None:
    """Before any force acts on the faces, which `fields.flow` must stand for."""
    start, end, step = my_part(status[0].particles, first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        position, cell, taken = bins.particles[i].position, bins.homes[i], wp.vec3()
        for axis in range(3):
            if is_marked(boundary, cell, NEAR_SOLID):
                home = coordinates(grid.size, cell)
                sample, ones = interpolate_open(grid, fields, boundary.sees[cell], home, at_home(position, home), axis)
                taken[axis] = sample[3] / wp.max(ones[3], 1.0e-6)
            else:
                taken[axis] = interpolate(grid, fields.flow, position, axis)[3]
        bins.residuals[i] = status[0].flip * (bins.particles[i].velocity - taken)
