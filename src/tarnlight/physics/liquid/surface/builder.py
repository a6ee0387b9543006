"""Keeps the brick field true to the particles, and grows its pool."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Signal
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.bricks import NODES, BrickField
from tarnlight.physics.liquid.grid import CORNER, REFINE, Layout
from tarnlight.physics.liquid.surface import balance, body, nodes, spray, survey, tally, walls
from tarnlight.physics.liquid.surface.pool import APRON, COLUMNS, Pool
from tarnlight.physics.liquid.surface.smoothing import smooth_body
from tarnlight.physics.liquid.water import Water
from tarnlight.scene.errors import SimulationError

BRICK_BYTES = 20 * NODES + 16 * APRON**3 + 4 * COLUMNS
MOST_BRICKS = 2**31 // APRON**3
SPARSE = 65536  # the CPU's threads share a pass that mostly skips only in pieces this large
HAIR = 1.0e-3  # cells by which the field's walls lie outside the liquid's


def make_field(machine: Machine, layout: Layout, capacity: int) -> BrickField:
    """With room for that many bricks, and none yet."""
    hair = np.maximum(HAIR * layout.cell, 4 * np.spacing(np.abs(layout.bounds).max(axis=0).astype(np.float32)))
    field = BrickField()
    field.origin, field.spacing = wp.vec3(layout.origin + CORNER * layout.cell), layout.cell / REFINE
    field.bricks = wp.vec3i(*layout.bricks)
    field.lower, field.upper = wp.vec3(layout.bounds[0] - hair), wp.vec3(layout.bounds[1] + hair)
    field.table, field.crossed = machine.zeros(math.prod(layout.bricks), wp.vec2i), machine.zeros(2, wp.vec3i)
    field.values = machine.zeros(capacity * NODES, float)
    field.gradients, field.velocities = (machine.zeros(capacity * NODES, wp.vec4h) for _ in range(2))
    return field


class SurfaceBuilder:
    """`field` is what rays hit. It is replaced when its pool grows."""

    spare = 64  # bricks

    def __init__(self, water: Water, prepare: Callable[[], None]) -> None:
        self.stale = True
        self._water, self._prepare = water, prepare
        self._machine, self._layout = machine, layout = water.machine, water.layout
        self._body, self._shown = body.make_body(machine, layout.cells), machine.zeros(math.prod(layout.tiles), int)
        self._demand = wp.zeros(1, dtype=int, device="cpu", pinned=machine.is_cuda)
        self._counted = Signal(machine)
        self._spray, self._books = spray.make_spray(machine, 0), tally.make_books(machine, layout)
        self._allocate(1)

    @staticmethod
    def first_bytes(layout: Layout) -> int:
        """Without the bricks, which follow the water."""
        return (body.CELL_BYTES + tally.CELL_BYTES) * layout.cells + 20 * math.prod(layout.bricks)

    def kernels(self) -> list[wp.Kernel]:
        return [*self.program.kernels(), walls.part_sides]

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Rebuilds the field if the water has moved. A GPU counts bricks during the block, and is left filling them."""
        self._prepare()
        if self.stale:
            self.program.run()
        yield
        while self.stale:
            self._counted.wait()
            demand = int(self._demand.numpy()[0])
            self.stale = demand > self._pool.capacity
            if self.stale:
                self._grow(demand)
                self.program.run()

    def update(self) -> None:
        with self.updating():
            pass

    def _grow(self, demand: int) -> None:
        if demand > MOST_BRICKS:
            raise SimulationError(f"the liquid's surface needs {demand:,} bricks, too many to index; use a larger cell")
        capacity = min(3 * demand // 2 + self.spare, len(self.field.table), MOST_BRICKS)
        self._machine.require_memory(BRICK_BYTES * capacity, "liquid.cell", "the surface", "use a larger cell")
        wp.synchronize_device(self._machine.device)
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        machine, count = self._machine, math.prod(self._layout.bricks)
        self.field = make_field(machine, self._layout, capacity)
        self._pool = pool = Pool()
        pool.capacity, pool.workers = capacity, count_workers(machine, capacity * COLUMNS)
        pool.marks, pool.wanted, pool.slots = (machine.zeros(count + 1, int) for _ in range(3))
        pool.corners, pool.sprayed = machine.zeros(capacity, wp.vec4i), machine.zeros(capacity, int)
        pool.spray, pool.apron = machine.zeros(capacity * APRON**3, int), machine.zeros(capacity * APRON**3, float)
        pool.signs, pool.doubts = machine.zeros(capacity * COLUMNS, int), machine.zeros(1, int)
        self.rewrite()

    def rewrite(self) -> None:
        """The water's arrays have been replaced."""
        if len(self._spray.blobs) != len(self._water.bins.particles):
            self._spray = spray.make_spray(self._machine, len(self._water.bins.particles))
        solids = self._water.boundary.solids.items
        size = 0 if solids is None or not len(solids) else len(self._pool.spray)
        if self._pool.doubtful is None or len(self._pool.doubtful) != size:
            self._pool.sources, self._pool.doubtful = (self._machine.zeros(size, int) for _ in range(2))
        self.program = Program(self._machine, "surface")
        with self.program.stage("surface"):
            self._write(self.program)

    def _write(self, program: Program) -> None:
        water, wetness, drops, pool, field = self._water, self._body, self._spray, self._pool, self.field
        grid, boundary, bins, books, count = (
            self._layout.grid,
            water.boundary,
            water.bins,
            self._books,
            len(field.table),
        )

        def over_slots(kernel: wp.Kernel, *args: object) -> None:
            program.spread(kernel, pool.workers, *args, grain=1)

        following = grid, water.tiles, self._shown, wetness, pool, field.bricks
        shaping, laying = program.branches(2)
        shaping.spread(survey.follow_tiles, len(self._shown), *following, grain=SPARSE)
        body.shape_body(shaping, water, wetness)
        smooth_body(shaping, water, wetness)
        self._lay_waves(laying)
        surveying, shaping, tallying = program.branches(3)
        surveying.spread(survey.survey_bricks, count, grid, boundary, wetness, pool, field, grain=2048)
        water.spread(shaping, spray.shape_blobs, boundary, bins, wetness, drops, pool, field.bricks)
        tallying.call(books.entries.zero_)
        water.launch(tallying, tally.tally_water, boundary, bins, water.stores, books)
        self._choose_bricks(program)
        counting, listing, bounding = program.branches(3)
        self._bound_waves(bounding)
        exclusive_scan(counting, pool.wanted, pool.slots)
        water.launch(listing, spray.list_blobs, bins, drops)
        program.call(wp.copy, self._demand, pool.slots, src_offset=count, count=1)
        self._counted.give(program)
        program.spread(survey.assign_slots, count, pool, field, grain=SPARSE)
        over_slots(spray.splat_blobs, drops, pool, field.bricks)
        over_slots(nodes.evaluate_columns, grid, wetness, pool, field)
        if len(pool.doubtful):
            program.launch(walls.list_doubtful, pool.workers, 0, grid, boundary, wetness, pool, field)
            over_slots(walls.part_sides, grid, boundary, wetness, pool, field)
        water.spread(program, tally.tally_drawn, boundary, water.fields, pool, field, books)
        self._close_books(program)
        program.launch(balance.balance_blocks, len(books.shifts), books)
        over_slots(balance.shift_nodes, books, pool, field)
        self._blend(program)
        program.launch(nodes.find_crossed_cells, pool.capacity, pool, field)
        over_slots(nodes.shade_nodes, grid, boundary, wetness, pool, field)

    def _nothing(self, program: Program) -> None:
        """The places at which a surface that has waves around it adds to a build."""

    _lay_waves = _choose_bricks = _bound_waves = _close_books = _blend = _nothing
