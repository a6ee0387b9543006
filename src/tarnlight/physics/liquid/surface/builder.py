"""Keeps the brick field true to the particles, and grows its pool."""

import math
from collections.abc import Callable

import numpy as np
import warp as wp

from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.geometry.bricks import NODES, ROW, SIDE, BrickField
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.surface import nodes
from tarnlight.physics.liquid.surface.body import make_body, shape_body
from tarnlight.physics.liquid.surface.pool import APRON, COLUMNS, CORNER, REFINE, Pool
from tarnlight.physics.liquid.surface.smoothing import smooth_body
from tarnlight.physics.liquid.surface.spray import Blob, shape_blobs, splat_blobs
from tarnlight.physics.liquid.water import Water
from tarnlight.scene.errors import SimulationError

BRICK_BYTES = 20 * NODES + 8 * APRON**3 + 4 * COLUMNS
MOST_BRICKS = 2**31 // APRON**3
HAIR = 1.0e-3  # cells by which the field's walls lie outside the liquid's


def _bricks(layout: Layout) -> list[int]:
    return [-(-(REFINE * count + 2) // SIDE) for count in layout.inner]


def _first_capacity(layout: Layout) -> int:
    """Enough for a level surface and some splashing."""
    x, y, z = _bricks(layout)
    return min(x * y * z, 2 * x * z + 256, MOST_BRICKS)


class SurfaceBuilder:
    """`field` is what rays hit. It is replaced when its pool grows."""

    def __init__(self, water: Water, prepare: Callable[[], None]) -> None:
        self.stale = True
        machine, layout = water.machine, water.layout
        self._machine, self._layout, self._prepare = machine, layout, prepare
        self._boundary, self._fields, self._bins = water.boundary, water.fields, water.bins
        self._body = make_body(machine, layout.cells)
        self._demand = wp.zeros(1, dtype=int, device="cpu", pinned=machine.is_cuda)
        self._counted = wp.Event(machine.device) if machine.is_cuda else None
        self._allocate(_first_capacity(layout))

    @staticmethod
    def first_bytes(layout: Layout) -> int:
        return BRICK_BYTES * _first_capacity(layout)

    def kernels(self) -> list[wp.Kernel]:
        return self.program.kernels()

    def update(self) -> None:
        """Rebuild the field if the water has moved. A GPU is left filling bricks once it has counted them."""
        self._prepare()
        while self.stale:
            self.program.run()
            if self._counted is not None:
                wp.synchronize_event(self._counted)
            demand = int(self._demand.numpy()[0])
            self.stale = demand > self._pool.capacity
            if self.stale:
                self._grow(demand)

    def _grow(self, demand: int) -> None:
        if demand > MOST_BRICKS:
            raise SimulationError(f"the liquid's surface needs {demand:,} bricks, too many to index; use a larger cell")
        capacity = min(3 * demand // 2, len(self.field.table), MOST_BRICKS)
        self._machine.require_memory(BRICK_BYTES * capacity, "liquid.cell", "the surface", "use a larger cell")
        wp.synchronize_device(self._machine.device)
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        machine, layout, bricks = self._machine, self._layout, _bricks(self._layout)
        count = math.prod(bricks)
        hair = np.maximum(HAIR * layout.cell, 4 * np.spacing(np.abs(layout.bounds).max(axis=0).astype(np.float32)))
        self.field = field = BrickField()
        field.origin, field.spacing = wp.vec3(layout.origin + CORNER * layout.cell), layout.cell / REFINE
        field.bricks = wp.vec3i(*bricks)
        field.lower, field.upper = wp.vec3(layout.bounds[0] - hair), wp.vec3(layout.bounds[1] + hair)
        field.table, field.crossed = machine.zeros(count, wp.vec2i), machine.zeros(2, wp.vec3i)
        field.values = machine.zeros(capacity * NODES, float)
        field.gradients, field.velocities = (machine.zeros(capacity * NODES, wp.vec4h) for _ in range(2))
        self._pool = pool = Pool()
        pool.capacity = capacity
        pool.wanted, pool.slots = machine.zeros(count + 1, int), machine.zeros(count + 1, int)
        pool.owners, pool.sprayed = machine.zeros(capacity, int), machine.zeros(capacity, int)
        pool.spray, pool.apron = machine.zeros(capacity * APRON**3, int), machine.zeros(capacity * APRON**3, float)
        pool.signs = machine.zeros(capacity * COLUMNS, int)
        self.rewrite()

    def rewrite(self) -> None:
        """The water's arrays have been replaced."""
        self._blobs = self._machine.zeros(len(self._bins.particles), Blob)
        self.program = Program(self._machine, "surface")
        with self.program.stage("surface"):
            self._write(self.program)

    def _write(self, program: Program) -> None:
        layout, body, pool, field, blobs = self._layout, self._body, self._pool, self.field, self._blobs
        grid, count = layout.grid, len(field.table)
        shape_body(program, layout, self._boundary, self._fields, body)
        smooth_body(program, layout, body)
        program.spread(nodes.want_body, layout.cells, grid, body, pool, field.bricks, grain=32768)
        program.spread(shape_blobs, len(blobs), grid, self._bins, body, blobs, pool, field.bricks)
        exclusive_scan(program, pool.wanted, pool.slots)
        program.call(wp.copy, self._demand, pool.slots, src_offset=count, count=1)
        if self._counted is not None:
            program.call(wp.record_event, self._counted, external=True)
        program.launch(nodes.assign_slots, count, grid, body, pool, field)
        layers = 8 if self._machine.is_cuda else 1
        program.launch(splat_blobs, layers * len(blobs), blobs, pool, field.bricks, layers)
        program.spread(nodes.evaluate_columns, pool.capacity * COLUMNS, grid, body, pool, field)
        program.launch(nodes.find_crossed_cells, pool.capacity, pool, field)
        program.spread(nodes.write_nodes, pool.capacity * ROW * ROW, grid, body, pool, field)
