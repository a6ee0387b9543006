"""One surface from the particles' and the waves'. Bricks hold it wherever there are particles, and turn into the waves'
own heights before they end."""

import math
from collections.abc import Callable

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.geometry.bricks import AIR, ROW, SIDE, WATER, BrickField, brick_number, node_index
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.sea_field import SeaField, block_of, node_of
from tarnlight.physics.hybrid.regions import CORE, drawn_share
from tarnlight.physics.liquid.grid import REFINE, Grid
from tarnlight.physics.liquid.surface.builder import SurfaceBuilder
from tarnlight.physics.liquid.surface.pool import (
    APRON,
    COLUMNS,
    Pool,
    apron_index,
    corner_node,
    node_position,
    slots_in_use,
)
from tarnlight.physics.liquid.surface.tally import BLOCK, DRAWN, ENTRIES, HELD, ROUGH, Books
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.waves.columns import DRIVEN, Columns, around, column_of
from tarnlight.physics.waves.state import Sea
from tarnlight.physics.waves.surface import Lattice, range_over, shown_share
from tarnlight.physics.waves.zakharov import Waves

kernel_module(__name__)

MOST_SPARE = 2048  # bricks, for regions that are yet to come


@wp.func
def _heats_over(grid: Grid, columns: Columns, first: wp.vec3i, last: wp.vec3i) -> wp.vec2:
    """The least and the greatest."""
    found = wp.vec2(1.0e9, 0.0)
    for x in range(first[0], last[0] + 1):
        for z in range(first[2], last[2] + 1):
            heat = columns.heats[column_of(grid, x, z)]
            found = wp.vec2(wp.min(found[0], heat), wp.max(found[1], heat))
    return found


@wp.kernel
def choose_bricks(
    first: int, grid: Grid, sea: Sea, columns: Columns, waves: SeaField, pool: Pool, field: BrickField
) -> None:
    """For each column of bricks, once the particles have asked for theirs."""
    brick = wp.vec3i((first + wp.tid()) % field.bricks[0], 0, (first + wp.tid()) // field.bricks[0])
    low, high = node_position(SIDE * brick), node_position(SIDE * brick + wp.vec3i(SIDE))
    corner = SIDE * wp.vec3i(brick[0], brick[2], 0)
    heats = _heats_over(grid, columns, wp.vec3i(low - wp.vec3(0.5)), wp.vec3i(high + wp.vec3(0.5)))
    is_bricked = bool(heats[1] > DRIVEN)
    for y in range(field.bricks[1]):
        is_bricked = is_bricked or pool.wanted[brick_number(field.bricks, brick + wp.vec3i(0, y, 0))] != 0
    waves.bricked[block_of(waves, corner, 3)] = int(is_bricked)
    shown = wp.min(shown_share(sea, grid, wp.vec2(low[0], low[2])), shown_share(sea, grid, wp.vec2(high[0], high[2])))
    if not is_bricked or (heats[0] >= CORE and shown == 1.0):
        return
    heights = range_over(waves, corner, SIDE)
    for y in range(field.bricks[1]):
        number, floor = brick_number(field.bricks, brick + wp.vec3i(0, y, 0)), float(SIDE * y)
        is_under, is_over = floor + float(SIDE) < heights[0], floor > heights[1]
        if is_under and heats[1] <= DRIVEN:
            field.table[number] = wp.vec2i(WATER, 0)
        elif not wp.where(field.table[number][0] == AIR, is_over, is_under):
            pool.wanted[number] = 1


@wp.kernel
def close_books(grid: Grid, columns: Columns, books: Books) -> None:
    """The blocks at the edges count as balanced, since their surface is the waves'."""
    corner, first = BLOCK * coordinates(books.size, wp.tid()), ENTRIES * wp.tid()
    is_open = (books.entries[first + HELD] | books.entries[first + DRAWN]) != 0
    if is_open and _heats_over(grid, columns, corner, corner + wp.vec3i(BLOCK - 1))[0] <= DRIVEN:
        books.entries[first + HELD] = books.entries[first + DRAWN]
        books.entries[first + ROUGH] = 0


@wp.kernel
def blend_nodes(
    first: int, grid: Grid, sea: Sea, columns: Columns, waves: SeaField, pool: Pool, field: BrickField
) -> None:
    """Whatever is a cell above the waves is the particles' alone."""
    start, end, step = my_part(slots_in_use(pool) * COLUMNS, first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        slot, x, z = item // COLUMNS, item % APRON - 1, (item // APRON) % APRON - 1
        foot = corner_node(pool, slot) + wp.vec3i(x, 0, z)
        place, share = wp.vec2(node_position(foot)[0], node_position(foot)[2]), float(1.0)
        near, weights = around(grid, place)
        for k in range(4):
            share -= weights[k] * (1.0 - drawn_share(columns.heats[near[k]]))
        share *= shown_share(sea, grid, place)
        if share == 1.0:
            continue
        under = wp.vec3i(wp.clamp(foot[0], 0, waves.size[0]), wp.clamp(foot[2], 0, waves.size[1]), 0)
        height, signs = waves.heights[node_of(waves, under)], int(0)
        is_inner = wp.min(x, z) >= 0 and wp.max(x, z) <= SIDE
        for y in range(-1, ROW + 1):
            above = wp.clamp(float(foot[1] + y) - height, -float(REFINE), float(REFINE))
            own, node = wp.max(share, wp.smoothstep(0.5, 1.0, above / float(REFINE))), apron_index(slot, x, y, z)
            pool.apron[node] = wp.lerp(above * field.spacing, pool.apron[node], own)
            if is_inner and y >= 0 and y <= SIDE:
                value = wp.lerp(above * field.spacing, field.values[node_index(slot, x, y, z)], own)
                field.values[node_index(slot, x, y, z)] = value
                signs |= wp.where(value < 0.0, 1 << y, 0)
        pool.signs[item] = signs


class BlendedSurface(SurfaceBuilder):
    def __init__(self, water: Water, prepare: Callable[[], None], waves: Waves) -> None:
        self.lattice, self._waves = Lattice(waves), waves
        self.spare = min(math.prod(water.layout.bricks) // 16, MOST_SPARE)
        super().__init__(water, prepare)

    def _lay_waves(self, program: Program) -> None:
        self.lattice.add_heights(program)

    def _choose_bricks(self, program: Program) -> None:
        bricks = self.field.bricks
        program.spread(choose_bricks, bricks[0] * bricks[2], *self._arguments, grain=1024)

    def _bound_waves(self, program: Program) -> None:
        self.lattice.add_ranges(program)

    def _close_books(self, program: Program) -> None:
        program.launch(close_books, len(self._books.shifts), self._layout.grid, self._waves.columns, self._books)

    def _blend(self, program: Program) -> None:
        program.spread(blend_nodes, self._pool.workers, *self._arguments, grain=1)

    @property
    def _arguments(self) -> tuple[object, ...]:
        return self._layout.grid, self._waves.sea, self._waves.columns, self.lattice.field, self._pool, self.field
