"""Paints into a tree: down through the cells that a brush's edge crosses, then up again, packing each node anew.

So a stroke costs what its surface does. A brush is a function of a `Stroke`, its own data and a cube of voxels:

    cover(stroke, data, corner: vec3i, side: int) -> int      the material for all of it, UNTOUCHED or MIXED

It may answer MIXED whenever it is unsure, except for a single voxel.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import WARP, count_bits, leads_warp, warp_most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers, my_lane, my_warps_part, take_shared
from tarnlight.geometry.voxels import packing
from tarnlight.geometry.voxels.nodes import (
    CELLS,
    FOAM,
    MOST_DEPTH,
    NONE,
    RAW_NODES,
    bit_of,
    child_index,
    corner_of,
    has,
    material_in,
    plain_node,
    rank_in,
    split_cells,
)
from tarnlight.geometry.voxels.packing import Job, Work, gathered
from tarnlight.geometry.voxels.tree import MOST_NODES, Counts, Tree

UNTOUCHED, MIXED = -1, -2


@wp.struct
class Stroke:
    """In voxels. It paints nothing outside its box; the rest is for the brush."""

    lower: wp.vec3i
    upper: wp.vec3i  # exclusive
    material: int
    spares_water: int
    centre: wp.vec3
    radii: wp.vec3
    source: wp.uint64  # the address of an array, or a mesh
    origin: wp.vec3i  # where the array's first entry goes
    shape: wp.vec3i


def make_brush(name: str, cover: wp.Function, data_type: Any) -> wp.Kernel:
    """Its kernel asks about every cell of a level's jobs, a warp to each.

    Each has a module, so a scene compiles only those it uses."""
    module = f"{__name__}.{name}"
    kernel_module(module)

    @wp.func(name=f"cover_by_{name}")
    def clipped(stroke: Stroke, data: data_type, corner: wp.vec3i, side: int) -> int:
        far = corner + wp.vec3i(side)
        if wp.min(wp.min(far - stroke.lower, stroke.upper - corner)) <= 0:
            return UNTOUCHED
        found = cover(stroke, data, corner, side)
        return wp.where(found >= 0 and wp.min(wp.min(corner - stroke.lower, stroke.upper - far)) < 0, MIXED, found)

    @wp.kernel(name=f"survey_by_{name}", module=module)
    def survey(first: int, work: Work, strokes: wp.array[Stroke], data: data_type, level: int, workers: int) -> None:
        lane, lanes = my_lane()
        start, end, step = my_warps_part(work.counts[level], first + wp.tid(), workers)
        for j in range(work.starts[level] + start, work.starts[level] + end, step):
            node, busy = work.jobs[j].node, wp.uint64(NONE)
            for cell in range(lane, CELLS, lanes):
                found = clipped(strokes[0], data, work.jobs[j].corner + corner_of(cell, level), 1 << (2 * level))
                old = material_in(work.nodes, node, level, cell)
                is_kept = found < 0 or (strokes[0].spares_water != 0 and old >= FOAM)
                work.cells[CELLS * j + cell] = wp.uint8(wp.where(is_kept, old, found))
                # Children that are painted over are visited too, which is how their blocks come back.
                if found == MIXED or (found != UNTOUCHED and has(split_cells(node, level), cell)):
                    busy |= bit_of(cell)
            if level > 0:
                _hand_down(work, level, j, gathered(busy))

    return survey


@wp.func
def _hand_down(work: Work, level: int, j: int, busy: wp.uint64) -> None:
    """Makes a job of each busy cell."""
    first = int(0)
    if leads_warp():
        first = work.starts[level - 1] + take_shared(work.counts, level - 1, count_bits(busy))
        work.jobs[j].busy = busy
        work.jobs[j].first = first
    first, node = warp_most(first), work.jobs[j].node
    lane, lanes = my_lane()
    for cell in range(lane, CELLS, lanes):
        if has(busy, cell):
            job = Job()
            job.corner = work.jobs[j].corner + corner_of(cell, level)
            job.node = plain_node(int(work.cells[CELLS * j + cell]))
            if has(split_cells(node, level), cell):
                job.node = work.nodes[child_index(node, cell)]
            work.jobs[first + rank_in(busy, cell)] = job


class Painter:
    """Paints one tree with one brush, in tiles of up to `tile` voxels.

    `prepare(program, stroke)` sends each tile's stroke, which it may move, and adds whatever else must go first.
    `finish(program)` adds what follows. `most` bounds the nodes that a stroke touches at each level.
    """

    def __init__(
        self,
        tree: Tree,
        brush: wp.Kernel,
        data: Any,
        tile: Counts,
        prepare: Callable[[Program, Mailbox], None] = lambda program, stroke: stroke.send(program),
        most: Sequence[int] = (MOST_NODES,) * MOST_DEPTH,
        finish: Callable[[Program], None] = lambda program: None,
    ) -> None:
        self.tree, self._brush, self._data, self._prepare, self._finish = tree, brush, data, prepare, finish
        self.tile, machine = tuple(map(min, tile, tree.shape)), tree.machine
        self._most = [min(_most_jobs(self.tile, level), most[level]) for level in range(tree.depth)]
        self._most_nodes = RAW_NODES * self._most[0] + CELLS * sum(self._most[1:])
        self.stroke = Mailbox(machine, Stroke)
        self._work = work = Work()
        work.starts, work.counts = machine.array(np.cumsum([0, *self._most]), int), machine.zeros(tree.depth, int)
        work.jobs, work.cells = machine.zeros(sum(self._most), Job), machine.zeros(CELLS * sum(self._most), wp.uint8)
        self._program: Program | None = None
        tree.holders.add(self)

    def let_go(self) -> None:
        self._program = self._work.nodes = None

    def paint(self, lower: Sequence[int], upper: Sequence[int], **fields: object) -> None:
        """`fields` are the brush's part of the `Stroke`. A GPU is left to finish."""
        lower, upper = [max(x, 0) for x in lower], list(map(min, upper, self.tree.shape))
        for corner in itertools.product(*map(range, lower, upper, self.tile)):
            far = [min(x + side, end) for x, side, end in zip(corner, self.tile, upper, strict=True)]
            self.make_room()
            self.run(lower=corner, upper=far, **fields)

    def make_room(self) -> None:
        """Before each `run`. It may move the tree's nodes, and leaves the mailboxes free to write."""
        self.tree.reserve(self._most_nodes)
        self.tree.machine.wait()

    def run(self, **fields: object) -> None:
        """One stroke, whose box fits in a tile."""
        tree = self.tree
        for name, value in fields.items():
            self.stroke[name] = value
        if self._program is None:
            self._program = self._write()
        self._program.run()
        tree.strokes += 1

    def _write(self) -> Program:
        tree, work, brush, strokes = self.tree, self._work, self._brush, self.stroke.array
        work.nodes, work.books = tree.nodes, tree.books
        program, workers = Program(tree.machine, "stroke"), [count_workers(tree.machine, WARP * n) for n in self._most]
        self._prepare(program, self.stroke)
        program.launch(packing.start_stroke, 1, work)
        for level in reversed(range(tree.depth)):
            program.spread(brush, workers[level], work, strokes, self._data, level, workers[level], grain=1)
        for level in range(tree.depth):
            program.launch(packing.pack_nodes, workers[level], work, level, workers[level])
        few = count_workers(tree.machine, self._most[0] // 8)
        program.launch(packing.end_stroke, few, work, few)
        self._finish(program)
        return program


def _most_jobs(tile: Sequence[int], level: int) -> int:
    """The nodes at `level` that a box of that size can touch, wherever it lies."""
    side = 4 << 2 * level
    return math.prod((length + side - 2) // side + 1 for length in tile)
