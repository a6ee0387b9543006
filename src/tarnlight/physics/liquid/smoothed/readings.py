"""What the rest of the liquid reads of the particles' pressure and density."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import GRAINS, Bins, first_in, particle_count
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm
from tarnlight.physics.liquid.solids.films import GRAINY
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

SPARSE = 0.2  # cells of water: less than two particles
BEARING = 0.97  # the least density of those particles


@wp.kernel
def average_pressures(
    first: int,
    grid: Grid,
    tiles: Tiles,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    pressure: wp.array[wp.vec2],
    is_borne: wp.array[int],
) -> None:
    """By cell and times the length of the substep, as the grid's solver has it. A cell with too few particles to
    bear it is left to `films`, however wet the grid finds it."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, total = cell_at(grid, tiles, n), wp.vec2(0.0, 1.0e-12)
        for i in range(first_in(bins, cell), first_in(bins, cell + 1)):
            total += swarm.places[i][3] * wp.vec2(flow.totals[i], 1.0)
        pressure[cell] = wp.vec2(swarm.pace[0].share * total[0] / total[1], 0.0)
        is_borne[cell] = wp.where(total[1] > SPARSE, GRAINY, 0)


@wp.kernel
def let_fall(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, solve: Solve, fall: float) -> None:
    """Sets up the solve for the pressure that holds resting water up. Only particles with all neighbours bear it."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        solve.velocities[i] = wp.vec4(0.0, -fall / swarm.pace[0].horizon, 0.0, 0.0)
        solve.goals[i] = wp.max(BEARING - swarm.densities[i], 0.0)
        solve.totals[i] = 0.0


@wp.kernel
def keep_pressures(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        bins.pressures[i] = flow.totals[i] / swarm.pace[0].horizon


@wp.kernel
def sum_compression(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, sums: wp.array[wp.int64]) -> None:
    """In grains: the water by which the particles are too dense, and all of it. A lack makes up for nothing."""
    own = wp.vec2l()
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        own += wp.vec2l(GRAINS * swarm.places[i][3] * wp.vec2(wp.max(swarm.densities[i] - 1.0, 0.0), 1.0))
    for k in range(2):
        total = warp_total(own[k])
        if leads_warp():
            add_shared(sums, k, total)
