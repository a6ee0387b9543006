"""The launches of the V-cycle. Small levels cost more to launch than to compute, so one block runs them all."""

import math

import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid import multigrid
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.multigrid import Hierarchy, Level, Row, ascend, box_on, coarsen, descend, index_in
from tarnlight.physics.liquid.tiles import Tiles

TEAM = 512  # threads in that block
SMALL = 1024, 1024, 1024, 8192  # cells in the largest level that it takes, by level; the last for all the coarser
FEWEST = 9  # unknowns on a level that needs none below it
APRON = 2

kernel_module(__name__, block=TEAM)


@wp.kernel(launch_bounds=TEAM)
def coarsen_small_levels(tiles: Tiles, h: Hierarchy, start: int, team: int) -> None:
    for k in range(wp.tid(), h.live.shape[0], team):
        h.live[k] = 0
    wait_for_block()
    for k in range(start, h.levels.shape[0]):
        first, size = box_on(tiles, h.levels[k])
        live = int(0)
        for n in range(wp.tid(), size[0] * size[1] * size[2], team):
            at = first + coordinates(size, n)
            coarsen(h, h.levels[k - 1], h.levels[k], at)
            live += wp.where(h.relax[index_in(h.levels[k], at)] != 0.0, 1, 0)
        if live > 0:
            wp.atomic_add(h.live, k, live)
        wait_for_block()


@wp.kernel(launch_bounds=TEAM)
def cycle_small_levels(tiles: Tiles, h: Hierarchy, start: int, team: int) -> None:
    last = int(start)
    for k in range(start, h.levels.shape[0]):
        last = k
        first, size = box_on(tiles, h.levels[k])
        for n in range(wp.tid(), size[0] * size[1] * size[2], team):
            descend(h, h.levels[k - 1], h.levels[k], first + coordinates(size, n))
        wait_for_block()
        if h.live[k] <= FEWEST:
            break
    for k in range(last, start - 1, -1):
        first, size = box_on(tiles, h.levels[k])
        for n in range(wp.tid(), size[0] * size[1] * size[2], team):
            ascend(h, h.levels[k], h.levels[wp.min(k + 1, last)], first + coordinates(size, n))
        wait_for_block()


class VCycle:
    """Every level but the finest, whose rows and last sweep belong to the caller's list of liquid cells."""

    def __init__(self, machine: Machine, layout: Layout, tiles: Tiles) -> None:
        self.levels: list[Level] = []
        self._tiles, self._start, size, total = tiles, 0, layout.size, 0
        while len(self.levels) < 2 or math.prod(size) > 1:
            level = Level()
            level.number, apron = len(self.levels), APRON if self.levels else 0
            size = tuple(-(-count // 2**level.number) for count in layout.size)
            x, y, z = (count + 2 * apron for count in size)
            level.stride, level.offset = wp.vec3i(y * z, z, 1), total + apron * (y * z + z + 1)
            total += x * y * z
            if not self._start and level.number and math.prod(size) <= SMALL[min(level.number, 3)]:
                self._start = level.number
            self.levels.append(level)
        total += layout.grid.stride[0]  # the finest level has no apron, and its last cells look past it
        self.hierarchy = h = Hierarchy()
        h.levels, h.rows = machine.array(self.levels, Level), machine.zeros(total, Row)
        h.relax, h.share = machine.zeros(total, float), machine.zeros(total, float)
        h.right, h.smoothed, h.result = (machine.zeros(total, wp.vec2) for _ in range(3))
        h.live = machine.zeros(len(self.levels), int)
        self._team = TEAM if machine.is_cuda else 1

    def coarsen(self, program: Program, expected: int) -> None:
        """About `expected` cells of the grid are listed."""
        for k in range(1, self._start):
            self._launch(program, multigrid.coarsen_level, expected >> 3 * k, k - 1)
        program.launch(coarsen_small_levels, self._team, self._tiles, self.hierarchy, self._start, self._team)

    def correct(self, program: Program, expected: int) -> None:
        """From the finest level's right-hand side to the second level's result."""
        for k in range(1, self._start):
            self._launch(program, multigrid.descend_level, expected >> 3 * k, k - 1)
        program.launch(cycle_small_levels, self._team, self._tiles, self.hierarchy, self._start, self._team)
        for k in reversed(range(1, self._start)):
            self._launch(program, multigrid.ascend_level, expected >> 3 * k, k)

    def _launch(self, program: Program, kernel: wp.Kernel, cells: int, fine: int) -> None:
        workers = count_workers(program.machine, 2 * cells)
        program.spread(kernel, workers, workers, self._tiles, self.hierarchy, *self.levels[fine : fine + 2], grain=1)
