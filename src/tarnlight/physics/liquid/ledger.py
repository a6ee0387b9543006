"""Where the water is. Volumes are whole numbers of grains, so the books balance exactly."""

from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import GRAINS, Bins, particle_count
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)


@dataclass(frozen=True)
class Holdings:
    """Grains of water, and its momentum in cells a second times cells."""

    in_particles: int
    in_grid: int
    momentum: NDArray[np.float64]


@wp.kernel
def count_holdings(first: int, grid: Grid, tiles: Tiles, bins: Bins, totals: wp.array[wp.int64]) -> None:
    own = wp.vec4l()
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        velocity = bins.particles[i].velocity
        own += wp.vec4l(wp.vec4(velocity[0], velocity[1], velocity[2], 1.0) * (bins.particles[i].volume * GRAINS))
    for k in range(4):
        total = warp_total(own[k])
        if leads_warp():
            wp.atomic_add(totals, k, total)


def holdings(water: Water) -> Holdings:
    program, totals = Program(water.machine, "ledger"), water.machine.zeros(5, wp.int64)
    water.launch(program, count_holdings, water.bins, totals)
    program.run()
    *momentum, in_particles, in_grid = totals.numpy().tolist()
    return Holdings(in_particles, in_grid, np.divide(momentum, GRAINS))
