"""Orders the ticks of a volume's water, and finds room for its bricks.

Water that has never been disturbed is only in the tree. Each tick ends with the census for the next, so the host learns
what that will need without waiting for it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.journal import Box
from tarnlight.geometry.voxels.nodes import CELLS, FOAM, MOST_DEPTH, RAW_NODES, WATER
from tarnlight.geometry.voxels.reading import volume_of
from tarnlight.geometry.voxels.strokes import Painter
from tarnlight.geometry.voxels.tree import DAMAGED, Tree
from tarnlight.physics.voxel_water import bricks, drops
from tarnlight.physics.voxel_water.bricks import AWAKE, BRICKS, CUBES, DROPS, SIDE, STALE, Brick, Drop, Pond
from tarnlight.physics.voxel_water.drawing import BRUSH
from tarnlight.physics.voxel_water.springs import wells_of
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

BOX, HEADER, WORDS = 7, 5, 2 * DROPS  # in a state: of an edit, and of a brick
SLOT_BYTES = 4 * WORDS + 2120  # with its part of the census, and of the stroke that draws it
FEWEST = 64  # slots
LEAVES = 8  # in a brick
SEARCH_GRAIN = 9  # a larger edit than 2^9 voxels across is searched for water in such cubes


class Flow:
    """`tree` may be replaced by a copy."""

    def __init__(self, tree: Tree, state: NDArray[Any] | None = None) -> None:
        self.tree, self._machine = tree, tree.machine
        self._order, self._springs = Mailbox(tree.machine, bricks.Order), Mailbox(tree.machine, bricks.Spring)
        self._counts, self._pond = Mailbox(tree.machine, int, bricks.COUNTS), Pond()
        self._source: tuple[object, object] = None, None
        self._painter: Painter | None = None
        self._boxes: list[Box] = []
        self._slots = 0
        if state is not None:
            self._load(state)

    @property
    def is_moving(self) -> bool:
        self._machine.wait()
        return bool(self._boxes or self._counts.rows[AWAKE])

    @property
    def nbytes(self) -> int:
        return SLOT_BYTES * self._slots

    def state(self) -> NDArray[np.int32]:
        """The number of edits that it has yet to take, the box of each, and then the rows of `_rows`."""
        boxes = [(*lower, *upper, is_whole) for lower, upper, is_whole in self._pending()]
        return np.concatenate([[len(boxes)], np.ravel(boxes), self._rows().ravel()], dtype=np.int32, casting="unsafe")

    def amounts(self, lower: Sequence[int], shape: Sequence[int]) -> NDArray[np.int32]:
        """The units in each voxel of a box, as the next tick will find them."""
        materials, rows = self.tree.read(lower, shape), self._rows()
        amounts = drops.LEVEL * np.maximum(materials.astype(np.int32) - WATER + 1, 0)
        is_written = np.zeros(shape, bool)
        for first, end, is_whole in self._pending():
            is_written[_slices(np.subtract(first, lower), np.subtract(end, lower))] |= is_whole
        corners = rows[:, :3] - lower
        is_within = ((corners > -SIDE) & (corners < shape)).all(axis=1)
        for corner, words in zip(corners[is_within], rows[is_within, HEADER:], strict=True):
            box = _slices(corner, corner + SIDE)
            brick = _as_drops(words).reshape(SIDE, SIDE, SIDE).T[_slices(-corner, shape - corner)]
            np.copyto(amounts[box], brick["amount"], where=(brick["shown"] == materials[box]) & ~is_written[box])
        return amounts

    def tick(self, number: int, item: types.Object, placed: Placed) -> None:
        """A GPU is left to finish."""
        self._take_edits()
        self._machine.wait()
        if self._source[0] is not item or self._source[1] is not placed:
            self._source, wells = (item, placed), wells_of(item, placed)
            if len(wells) > len(self._springs.rows):
                self._springs = Mailbox(self._machine, bricks.Spring, len(wells))
                self._grow(self._slots)
            self._springs.rows[: len(wells)], self._order["springs"] = wells, len(wells)
            self._take_census()
        if self._needed > self._slots:
            self._take_census()
        tree, counts = self.tree, self._counts.rows.tolist()
        if not counts[AWAKE]:
            return
        if not self._painter or self._painter.tree is not tree:
            most = [LEAVES * self._slots, *[self._slots] * MOST_DEPTH]
            self._painter = Painter(tree, BRUSH, self._pond, tree.shape, self._add_tick, most, self._add_census)
        tree.reserve(RAW_NODES * LEAVES * counts[AWAKE] + CELLS * (counts[CUBES] + 1))
        self._order["volume"], self._order["tick"] = volume_of(tree, tick=number), number
        self._painter.run(upper=tree.shape)

    def _take_edits(self) -> None:
        """Wakes the water in and beside the boxes of the tree that have been edited."""
        order, boxes, self._boxes = self._order, self._pending(), []
        for lower, upper, is_whole in boxes:
            for first, searched in self._searches(lower, upper):
                self._machine.wait()
                order["lower"], order["upper"], order["is_whole"] = lower, upper, is_whole
                order["first"], order["searched"] = first, searched
                self._take_census()
                is_stale = self._counts.rows[STALE]
                if is_stale:
                    self._reading.run()
                    self._machine.wait()
                order["lower"] = order["upper"] = order["searched"] = order["is_whole"] = 0
                if is_stale:
                    self._take_census()

    def _pending(self) -> list[Box]:
        """Only a tick takes them, so that looking at the water changes nothing."""
        self._boxes += self.tree.journal.take_for_water()
        return self._boxes

    def _rows(self) -> NDArray[np.int32]:
        """For each brick, in order: its corner, whether it has moved, whether it is wet, and its drops."""
        if not self._slots:
            return np.zeros((0, HEADER + WORDS), np.int32)
        rows, words = self._pond.bricks.numpy(), self._pond.drops.numpy().view(np.int32).reshape(-1, WORDS)
        slots = np.flatnonzero(rows["is_live"])
        slots = slots[np.lexsort(rows["corner"][slots].T)]
        return np.column_stack([rows["corner"][slots], rows["has_moved"][slots], rows["is_wet"][slots], words[slots]])

    @property
    def _needed(self) -> int:
        return int(max(self._counts.rows[BRICKS], self._counts.rows[CUBES], FEWEST))

    def _searches(self, lower: Sequence[int], upper: Sequence[int]) -> Iterator[tuple[Any, Any]]:
        """Boxes of bricks that hold all the tree's water in and beside a box of voxels. There is at least one."""
        first = np.maximum(np.subtract(lower, 1), 0) // SIDE
        end, across = np.minimum(upper, np.subtract(self.tree.shape, 1)) // SIDE + 1, (1 << SEARCH_GRAIN) // SIDE
        if (end - first).prod() <= across**3:
            yield first, end - first
            return
        yield first, 0
        low, high = first // across, -(-end // across)
        is_wet = self.tree.occupied(low.tolist(), (high - low).tolist(), SEARCH_GRAIN, range(FOAM, 256))
        for corner in across * (np.argwhere(is_wet) + low):
            start = np.maximum(corner, first)
            yield start, np.minimum(corner + across, end) - start

    def _take_census(self) -> None:
        self._order["volume"] = volume_of(self.tree)
        while True:
            if self._needed > self._slots:
                self._grow(min(5 * self._needed // 4, max(8 * self._slots, FEWEST)))  # a full table counts some twice
            self._census.run()
            self._machine.wait()
            if self._needed <= self._slots:
                return

    def _grow(self, slots: int) -> None:
        machine, old, pond, slots = self._machine, self._pond, Pond(), max(slots, FEWEST)
        size = SLOT_BYTES * slots if DROPS * slots < 2**31 else np.inf
        machine.require_memory(size, "voxels", "their moving water", "use less water or larger voxels")
        pond.bricks, pond.drops = machine.zeros(slots, Brick), machine.zeros(DROPS * slots, Drop)
        if self._slots:
            wp.copy(pond.bricks, old.bricks)
            wp.copy(pond.drops, old.drops)
        entries = bricks.ENTRIES * slots
        pond.keys, pond.slots, pond.marks = (
            machine.zeros(entries, wp.int64),
            machine.zeros(entries, int),
            machine.zeros(2 * entries, int),
        )
        pond.free, pond.awake = machine.zeros(slots, int), machine.zeros(slots, int)
        pond.order, pond.springs, pond.counts = self._order.array, self._springs.array, self._counts.array
        pond.workers = count_workers(machine, DROPS * slots // 4)
        self._pond, self._slots, self._painter = pond, slots, None
        self._census, self._reading = Program(machine, "water"), Program(machine, "water")
        post(self._census, sent=[self._order, self._springs])
        self._add_census(self._census)
        self._add_reading(self._reading)

    def _add_census(self, program: Program) -> None:
        pond = self._pond
        program.launch(bricks.clear_census, len(pond.keys), pond)
        program.launch(bricks.count_bricks, 8 * self._slots, pond)
        program.launch(bricks.count_sources, pond.workers, pond)
        self._counts.receive(program)

    def _add_reading(self, program: Program) -> None:
        program.launch(bricks.list_bricks, len(self._pond.keys), self._pond)
        program.spread(drops.read_tree, self._pond.workers, self._pond, grain=1)

    def _add_tick(self, program: Program, stroke: Mailbox) -> None:
        pond = self._pond
        post(program, sent=[stroke, self._order])
        with program.stage("voxel water"):
            self._add_reading(program)
            program.launch(bricks.link_bricks, 4 * self._slots, pond)
            program.launch(drops.well_up, len(pond.springs), pond)
            for axis in 1, 0, 2:
                for turn in range(2):
                    program.spread(drops.exchange, pond.workers, pond, axis, turn, grain=1)
            program.spread(drops.settle, pond.workers, pond, grain=1)

    def _load(self, words: NDArray[Any]) -> None:
        start = 1 + BOX * int(words[0]) if words.dtype == np.int32 and words.ndim == 1 and len(words) else 0
        if not 0 < start <= len(words) or (len(words) - start) % (HEADER + WORDS):
            raise InputError(DAMAGED)
        boxes, state = words[1:start].reshape(-1, BOX), words[start:].reshape(-1, HEADER + WORDS)
        corners, count = state[:, :3], len(state)
        is_astray = (corners < 0) | (corners >= self.tree.shape) | (corners % SIDE != 0)
        lower, upper = boxes[:, :3], boxes[:, 3:6]
        if is_astray.any() or ((lower < 0) | (lower >= upper) | (upper > self.tree.shape)).any():
            raise InputError(DAMAGED)
        self._boxes = [(box[:3], box[3:6], bool(box[6])) for box in boxes.tolist()]
        if count:
            self._grow(count)
            rows = self._pond.bricks.numpy().copy()
            rows["corner"][:count], rows["is_live"][:count] = corners, 1
            rows["has_moved"][:count], rows["is_wet"][:count] = state[:, 3] != 0, state[:, 4] != 0
            self._pond.bricks.assign(rows)
            self._pond.drops[: DROPS * count].assign(_as_drops(state[:, HEADER:]))
            self._take_census()


def _slices(lower: NDArray[Any], upper: NDArray[Any]) -> tuple[slice, ...]:
    return tuple(map(slice, np.maximum(lower, 0), np.maximum(upper, 0)))


def _as_drops(words: NDArray[np.int32]) -> NDArray[Any]:
    return np.ascontiguousarray(words).view(Drop.numpy_dtype()).ravel()  # type: ignore[attr-defined]
