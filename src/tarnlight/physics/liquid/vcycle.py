"""The launches of the V-cycle. Small levels cost more to launch than to compute, so one block runs them all."""

import math

import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.physics.liquid import multigrid
from tarnlight.physics.liquid.grid import PAD, Layout, coordinates
from tarnlight.physics.liquid.multigrid import Hierarchy, Level, Row, ascend, coarsen, descend

TEAM = 512  # threads in that block
SMALL = 1024  # cells in the largest level that it takes
SMALLEST_SIDE = 3

kernel_module(__name__, block=TEAM)


@wp.kernel(launch_bounds=TEAM)
def coarsen_small_levels(h: Hierarchy, start: int, team: int) -> None:
    for k in range(start, h.levels.shape[0]):
        for n in range(wp.tid(), h.levels[k].count, team):
            coarsen(h, h.levels[k - 1], h.levels[k], n)
        wait_for_block()


@wp.kernel(launch_bounds=TEAM)
def cycle_small_levels(h: Hierarchy, start: int, team: int) -> None:
    last = h.levels.shape[0] - 1
    for k in range(start, last + 1):
        for n in range(wp.tid(), h.levels[k].count, team):
            descend(h, h.levels[k - 1], h.levels[k], n)
        wait_for_block()
    for k in range(last, start - 1, -1):
        for n in range(wp.tid(), h.levels[k].count, team):
            ascend(h, h.levels[k], h.levels[wp.min(k + 1, last)], coordinates(h.levels[k].inner, n))
        wait_for_block()


class VCycle:
    """Every level but the finest, whose rows and last sweep belong to the caller's list of liquid cells."""

    def __init__(self, machine: Machine, layout: Layout) -> None:
        self.levels: list[Level] = []
        inner, total = layout.inner, 0
        while len(self.levels) < 2 or max(self.levels[-1].inner) > SMALLEST_SIDE:
            size = [count + 2 * PAD for count in inner]
            level = Level()
            level.inner, level.stride = wp.vec3i(*inner), wp.vec3i(size[1] * size[2], size[2], 1)
            level.offset, level.count = total, math.prod(inner)
            self.levels.append(level)
            inner, total = tuple((count + 1) // 2 for count in inner), total + math.prod(size)
        self.hierarchy = h = Hierarchy()
        h.levels, h.rows = machine.array(self.levels, Level), machine.zeros(total, Row)
        h.relax, h.share = machine.zeros(total, float), machine.zeros(total, float)
        h.right, h.smoothed, h.result = (machine.zeros(total, wp.vec2) for _ in range(3))
        self._start = next(k for k, level in enumerate(self.levels) if k and level.count <= SMALL)
        self._team = TEAM if machine.is_cuda else 1

    def coarsen(self, program: Program) -> None:
        for k in range(1, self._start):
            self._launch(program, multigrid.coarsen_level, k, k - 1)
        program.launch(coarsen_small_levels, self._team, self.hierarchy, self._start, self._team)

    def correct(self, program: Program) -> None:
        """From the finest level's right-hand side to the second level's result."""
        for k in range(1, self._start):
            self._launch(program, multigrid.descend_level, k, k - 1)
        program.launch(cycle_small_levels, self._team, self.hierarchy, self._start, self._team)
        for k in reversed(range(1, self._start)):
            self._launch(program, multigrid.ascend_level, k, k)

    def _launch(self, program: Program, kernel: wp.Kernel, over: int, fine: int) -> None:
        program.spread(kernel, self.levels[over].count, self.hierarchy, *self.levels[fine : fine + 2], grain=32768)
