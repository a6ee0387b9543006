"""Surface tension, as a force across the outermost cell of water whose sum is the tension times the curvature.

Both the curvature and the way inwards come from the grid, which reads them far more smoothly than 30 neighbours could.
"""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.forces.tension import THIN, cell_beside, curvature_of, shape_at
from tarnlight.physics.liquid.grid import Grid, centre_of, spline_weights, within_grid
from tarnlight.physics.liquid.level import density_at_level
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm
from tarnlight.physics.liquid.solids.boundary import OPEN_LAYERS, Boundary, at_home, step_to
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

NEAR = 0.75  # cells from the surface, within which the levels around a cell can be trusted
THINNING = 0.28  # for each unit of curvature, the share by which a curved surface reads more of a step than a flat one


@wp.kernel
def read_curvatures(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, skins: wp.array[wp.vec4]
) -> None:
    """For each cell: its say times the surface's curvature, that say, and how full it would be with no solid near."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        level, curvature = fields.level[cell], float(0.0)
        say = wp.where(at == within_grid(grid, at), wp.max(1.0 - wp.abs(level) / NEAR, 0.0), 0.0)
        if say > 0.0:
            shape = shape_at(grid, boundary, fields, at)
            own = curvature_of(shape.slope, shape.bend)
            curvature = own / wp.max(1.0 + 0.5 * own * level, 0.5) * wp.smoothstep(THIN[0], THIN[1], shape.deepest)
        skins[cell] = wp.vec4(say * curvature, say, density_at_level(OPEN_LAYERS, level), 0.0)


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
    skins: wp.array[wp.vec4],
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
        total, inwards = wp.vec4(0.0, 0.01, 0.0, 0.0), wp.vec3()
        for n in range(rolled(27)):
            a, b, c = n // 9, (n // 3) % 3, n % 3
            skin = skins[cell_beside(grid, boundary, home, cell, step_to(n))]
            total += wx[a] * wy[b] * wz[c] * skin
            inwards += skin[2] * wp.vec3(sx[a] * wy[b] * wz[c], wx[a] * sy[b] * wz[c], wx[a] * wy[b] * sz[c])
        curvature = total[0] / total[1]
        jump = status[0].tension * status[0].dt * curvature / (1.0 + THINNING * curvature)
        flow.velocities[i] = flow.velocities[i] + join(2.0 * jump * inwards, 0.0)  # the water holds half the step


def tighten(program: Program, water: Water, swarm: Swarm, flow: Solve) -> None:
    skins = water.machine.zeros(water.layout.cells, wp.vec4)
    water.spread(program, read_curvatures, water.boundary, water.fields, skins)
    water.spread(
        program, pull_inwards, water.boundary, water.fields, water.bins, swarm, flow, skins, water.status.array
    )
