"""Readies the liquid's field for the rays of one frame: moves the ripples on, and bounds the surface tightly."""

import math

import warp as wp

from tarnlight.compute.intrinsics import raise_to
from tarnlight.compute.kernels import changed, kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import join
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.compute.workers import count_workers, my_part
from tarnlight.geometry.bricks import (
    NODES,
    ROW,
    SIDE,
    BrickField,
    brick_number,
    brick_of_number,
    node_index,
    unpack_corner,
)
from tarnlight.geometry.liquid_walk import GROUP, OVERLAP, UNEVEN, Clock, LiquidSurface
from tarnlight.geometry.ripples import WAVE_ROWS, ripple_waves, turn_waves, wind_ripples
from tarnlight.geometry.sea_field import Seaway
from tarnlight.scene import types
from tarnlight.scene.sea_state import sea_state, waves_of

kernel_module(__name__)

HORIZON = 1.0e5  # metres for which open water runs on past its bounds
MARGIN = 0.01  # cells above and below the surface, so that a ray enters a box clearly on one side of it


class LiquidFrame:
    def __init__(self, tables: Tables, field: BrickField, sea: Seaway | None) -> None:
        self.sea, self._tables, self._workers = sea, tables, count_workers(tables.machine, len(field.table) * ROW)
        self.clock = Mailbox(tables.machine, Clock)
        self.surface = surface = LiquidSurface()
        groups = [-(-side // GROUP) for side in field.bricks]
        surface.field, surface.clock, surface.groups = field, self.clock.array, wp.vec3i(*groups)
        surface.first_brick = math.prod(groups)
        surface.boxes = tables.machine.zeros(2 * (surface.first_brick + len(field.values) // NODES), wp.vec4)
        if sea:
            reach = wp.vec3(HORIZON, 0.0, HORIZON) * float(sea.field.is_open)
            surface.field = changed(BrickField, field, lower=field.lower - reach, upper=field.upper + reach)
            surface.sea = sea.field

    def describe(self, number: int, scene: types.Scene, seed: int) -> None:
        """`number` is the liquid's, as an object."""
        assert scene.liquid
        self.surface.object, rows = number, ripple_waves(scene.liquid.ripples, seed)
        if self.sea and (wind := waves_of(scene.liquid).wind) and not scene.liquid.ripples:
            rows = wind_ripples(
                wind, min(self.sea.shortest, sea_state(scene.liquid, wind, scene.gravity).wavelength), seed
            )
        self.surface.waves = self._tables.put("waves", rows, wp.vec4)

    def add_to(self, program: Program) -> None:
        self.clock.send(program)
        program.call(self.surface.boxes.zero_)
        program.launch(move_ripples, len(self.surface.waves) // WAVE_ROWS, self.surface)
        program.launch(bound_surface, self._workers, self.surface, self._workers)


@wp.kernel
def move_ripples(liquid: LiquidSurface) -> None:
    turn_waves(liquid.waves, WAVE_ROWS * wp.tid(), liquid.clock[0].time)


@wp.func
def _depth_of_change(field: BrickField, slot: int, x: int, z: int, start: int, stop: int) -> float:
    """How far a column runs from level `start` towards `stop` with the sign that the brick's corner has there."""
    step = wp.where(stop > start, 1, -1)
    wet = field.values[node_index(slot, 0, start, 0)] < 0.0
    before = field.values[node_index(slot, x, start, z)]
    if (before < 0.0) != wet:
        return 0.0
    for n in range(wp.abs(stop - start)):
        after = field.values[node_index(slot, x, start + (n + 1) * step, z)]
        if (after < 0.0) != wet:
            return float(n) + before / (before - after)
        before = after
    return float(wp.abs(stop - start))


@wp.func
def _enclose(boxes: wp.array[wp.vec4], i: int, side: int, lower: wp.vec3, upper: wp.vec3, mark: float) -> None:
    raise_to(boxes, 2 * i, join(wp.vec3(float(side) + OVERLAP) - lower, 0.0))
    raise_to(boxes, 2 * i + 1, join(upper + wp.vec3(OVERLAP), mark))


@wp.func
def _bound_row(liquid: LiquidSurface, brick: wp.vec3i, z: int) -> None:
    """The heights are exact, not whole cells: most water is nearly level, and a ray that skims it would otherwise step
    through every cell on its way."""
    field = liquid.field
    entry = field.table[brick_number(field.bricks, brick)]
    if entry[0] < 0:
        return
    first, end = unpack_corner(entry[1]), unpack_corner(entry[1] >> 12)
    if first[1] >= end[1]:
        return
    lower, upper = wp.vec3(first), wp.vec3(end)
    rise, drop = float(SIDE), float(SIDE)
    for x in range(ROW):
        rise = wp.min(rise, _depth_of_change(field, entry[0], x, z, first[1], end[1]))
        drop = wp.min(drop, _depth_of_change(field, entry[0], x, z, end[1], first[1]))
    lower[1] += rise - MARGIN
    upper[1] -= drop - MARGIN
    lower[1] = wp.max(lower[1], 0.0)
    upper[1] = wp.min(upper[1], float(SIDE))
    corner = wp.vec3(SIDE * (brick - GROUP * (brick / GROUP)))
    level = field.values[node_index(entry[0], 0, first[1], 0)] * field.values[node_index(entry[0], 0, end[1], 0)] < 0.0
    mark = wp.where(level and rise > 0.0 and drop > 0.0, 0.0, UNEVEN)
    _enclose(liquid.boxes, liquid.first_brick + entry[0], SIDE, lower, upper, mark)
    group = brick_number(liquid.groups, brick / GROUP)
    _enclose(liquid.boxes, group, GROUP * SIDE, corner + lower, corner + upper, UNEVEN)


@wp.kernel
def bound_surface(liquid: LiquidSurface, workers: int) -> None:
    """Over each row of columns of the bricks around the crossed cells."""
    first = liquid.field.crossed[0] / SIDE
    size = wp.max((liquid.field.crossed[1] + wp.vec3i(SIDE - 1)) / SIDE - first, wp.vec3i())
    start, end, step = my_part(size[0] * size[1] * size[2] * ROW, wp.tid(), workers)
    for n in range(start, end, step):
        _bound_row(liquid, first + brick_of_number(size, n // ROW), n % ROW)
