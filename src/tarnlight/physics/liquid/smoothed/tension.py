"""Surface tension, as the force that shrinks the surface's area.

The area is the summed gradient of a step in the grid's density, which reads it far more smoothly than 30 neighbours
could. A cell's *potential* is the area that more water there would add, and particles run down its slope. So the force
comes from an energy, and adds no pressure under a flat surface. The step is steepest at its dry end: were it flat
there, the outermost particles would lower the energy by leaving.
"""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.forces.tension import cell_beside
from tarnlight.physics.liquid.grid import Grid, centre_of, spline_weights, within_grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm
from tarnlight.physics.liquid.solids.boundary import Boundary, at_home, corner_of, neighbour, step_to
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

Around: Any = wp.types.vector(27, float)
FULL = 0.95  # the density at which the step ends; the noise of open water lies above it
# The greatest levels around a particle between which tension fades in. A thinner film would boil.
THIN = wp.constant(wp.vec2(0.45, 0.7))
FLAT = 1.0e-3  # a smaller gradient has no direction


@wp.func
def _wetness(fields: Fields, cell: int) -> float:
    """From 0 to 1: of the cell's room, so that the surface meets a solid at a right angle."""
    return wp.min(fields.readings[cell][0] / FULL, 1.0)


@wp.kernel
def read_potentials(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, potentials: wp.array[float]
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        wetness, curvature = _wetness(fields, cell), float(0.0)
        if wetness > 0.0 and wetness < 1.0 and at == within_grid(grid, at):
            steps = Around()
            for k in range(rolled(27)):
                dryness = 1.0 - _wetness(fields, cell_beside(grid, boundary, at, cell, step_to(k)))
                steps[k] = -dryness * dryness
            for corner in range(rolled(8)):
                gradient = wp.vec3()
                for k in range(8):
                    way = corner_of(corner) + corner_of(k) - wp.vec3i(1)
                    gradient += 0.25 * steps[neighbour(way)] * wp.vec3(2 * corner_of(k) - wp.vec3i(1))
                inwards = gradient / wp.sqrt(wp.length_sq(gradient) + FLAT * FLAT)
                curvature -= 0.25 * wp.dot(inwards, wp.vec3(2 * corner_of(corner) - wp.vec3i(1)))
        potentials[cell] = 2.0 / FULL * (1.0 - wetness) * curvature


@wp.func
def _slopes(offset: float) -> wp.vec3:
    """The derivatives of `spline_weights`."""
    return wp.vec3(offset - 0.5, -2.0 * offset, offset + 0.5)


@wp.kernel
def pull_inwards(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    potentials: wp.array[float],
    status: wp.array[Status],
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        cell = bins.homes[i]
        if fields.level[cell] >= DEEP:
            continue
        home = coordinates(grid.size, cell)
        x = at_home(xyz(swarm.places[i]), home) - centre_of(home)
        wx, wy, wz = spline_weights(x[0]), spline_weights(x[1]), spline_weights(x[2])
        sx, sy, sz = _slopes(x[0]), _slopes(x[1]), _slopes(x[2])
        slope, deepest = wp.vec3(), float(-DEEP)
        for n in range(rolled(27)):
            a, b, c = n // 9, (n // 3) % 3, n % 3
            other = cell_beside(grid, boundary, home, cell, step_to(n))
            potential = potentials[other]
            deepest = wp.max(deepest, fields.level[other])
            slope += potential * wp.vec3(sx[a] * wy[b] * wz[c], wx[a] * sy[b] * wz[c], wx[a] * wy[b] * sz[c])
        slope *= wp.smoothstep(THIN[0], THIN[1], deepest)
        flow.velocities[i] = flow.velocities[i] - join(status[0].tension * status[0].dt * slope, 0.0)


def tighten(program: Program, water: Water, swarm: Swarm, flow: Solve) -> None:
    state, potentials = (water.boundary, water.fields), water.machine.zeros(water.layout.cells, float)
    water.spread(program, read_potentials, *state, potentials)
    water.spread(program, pull_inwards, *state, water.bins, swarm, flow, potentials, water.status.array)
