"""Readies the liquid's field for the rays of one frame: moves the ripples on, and bounds each group of bricks."""

import math

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import join
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.geometry.bricks import SIDE, BrickField, brick_number, brick_of_number, unpack_corner
from tarnlight.geometry.liquid import GROUP, OVERLAP, Clock, LiquidSurface
from tarnlight.geometry.ripples import WAVE_ROWS, ripple_waves, turn_waves
from tarnlight.scene import types

kernel_module(__name__)


class LiquidFrame:
    def __init__(self, tables: Tables, field: BrickField) -> None:
        self._tables = tables
        self.clock = Mailbox(tables.machine, Clock)
        self.surface = surface = LiquidSurface()
        groups = [-(-side // GROUP) for side in field.bricks]
        surface.field, surface.clock, surface.groups = field, self.clock.array, wp.vec3i(*groups)
        surface.boxes = tables.machine.zeros(2 * math.prod(groups), wp.vec4)

    def describe(self, number: int, ripples: types.Ripples | None, seed: int) -> None:
        """`number` is the liquid's, as an object."""
        self.surface.object = number
        self.surface.waves = self._tables.put("waves", ripple_waves(ripples, seed), wp.vec4)

    def add_to(self, program: Program) -> None:
        self.clock.send(program)
        groups, waves = len(self.surface.boxes) // 2, len(self.surface.waves) // WAVE_ROWS
        program.launch(ready_liquid, max(groups, waves), self.surface)


@wp.kernel
def ready_liquid(liquid: LiquidSurface) -> None:
    i, field = wp.tid(), liquid.field
    if WAVE_ROWS * i < liquid.waves.shape[0]:
        turn_waves(liquid.waves, WAVE_ROWS * i, liquid.clock[0].time)
    if 2 * i >= liquid.boxes.shape[0]:
        return
    first = GROUP * brick_of_number(liquid.groups, i)
    lower, upper = SIDE * field.bricks, wp.vec3i()
    for row in range(GROUP * GROUP):
        for x in range(GROUP):
            brick = wp.min(first + wp.vec3i(x, row % GROUP, row // GROUP), field.bricks - wp.vec3i(1))
            entry = field.table[brick_number(field.bricks, brick)]
            if entry[0] >= 0:
                lower = wp.min(lower, SIDE * brick + unpack_corner(entry[1]))
                upper = wp.max(upper, SIDE * brick + unpack_corner(entry[1] >> 12))
    liquid.boxes[2 * i] = join(wp.vec3(lower) - wp.vec3(OVERLAP), float(upper[0] - lower[0]))
    liquid.boxes[2 * i + 1] = join(wp.vec3(upper) + wp.vec3(OVERLAP), 0.0)
