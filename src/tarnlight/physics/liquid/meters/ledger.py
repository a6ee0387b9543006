"""Where the water is. Volumes are whole numbers of grains, so the books balance exactly."""

from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.band.stores import Stores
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


@wp.func
def _holding(velocity: wp.vec3, volume: float) -> wp.vec4l:
    return wp.vec4l(wp.vec4(velocity[0], velocity[1], velocity[2], 1.0) * (volume * GRAINS))


@wp.kernel
def count_holdings(
    first: int, grid: Grid, tiles: Tiles, bins: Bins, stores: Stores, totals: wp.array[wp.int64]
) -> None:
    own, in_grid = wp.vec4l(), wp.int64(0)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        own += _holding(bins.particles[i].velocity, bins.particles[i].volume)
    start, end, step = my_part(stores.cells.shape[0], first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        holding = _holding(stores.cells[i].velocity, stores.cells[i].volume)
        own += holding
        in_grid += holding[3]
    for k in range(5):
        total = warp_total(wp.where(k < 4, own[k & 3], in_grid))
        if leads_warp():
            wp.atomic_add(totals, k, total)


def holdings(water: Water) -> Holdings:
    program, totals = Program(water.machine, "ledger"), water.machine.zeros(5, wp.int64)
    water.launch(program, count_holdings, water.bins, water.stores, totals)
    program.run()
    *momentum, whole, in_grid = totals.numpy().tolist()
    return Holdings(whole - in_grid, in_grid, np.divide(momentum, GRAINS))
