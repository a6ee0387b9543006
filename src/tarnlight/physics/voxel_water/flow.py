"""Keeps bricks wherever a volume's water has been disturbed, and ticks those in and beside which it still moves.

Water that has never been disturbed is only in the tree. A brick that holds none is dropped when it falls asleep.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.voxels.nodes import FOAM, WATER
from tarnlight.geometry.voxels.tree import DAMAGED, Tree
from tarnlight.geometry.voxels.walk import volume_of
from tarnlight.physics.voxel_water import drops
from tarnlight.physics.voxel_water.drawing import Drawing
from tarnlight.physics.voxel_water.drops import DROPS, LEVEL, SIDE, Brick, Drop, Pond, Source, Status
from tarnlight.scene.errors import InputError

Keys = NDArray[np.int64]
NO_KEYS: Keys = np.zeros(0, np.int64)
WORDS = 3 * DROPS  # of a brick
FEWEST = 64  # bricks that there is room for


class Flow:
    """A brick's key is its place in a grid that has a border of solid ones. `tree` may be replaced by a copy."""

    def __init__(self, tree: Tree, state: NDArray[Any] | None = None) -> None:
        self.tree, self._machine = tree, tree.machine
        self._grid = tuple(-(-side // SIDE) + 2 for side in tree.shape)
        x, y, z = self._grid[1] * self._grid[2], self._grid[2], 1
        self._steps = np.array([x, y, z, -y, -x, -z, 0])  # the links first
        self._keys = self._slots = self._moving = NO_KEYS
        self._is_wet = np.zeros(0, bool)
        self._awake: Keys | None = None  # while the rows of bricks still hold for `_moving`
        self._status, self._sources = Mailbox(tree.machine, Status), Mailbox(tree.machine, Source)
        self._drops, self._room = tree.machine.zeros(0, Drop), 0
        self._drawing: Drawing | None = None
        if state is not None:
            self._load(state)

    @property
    def is_moving(self) -> bool:
        return bool(len(self._moving))

    def state(self) -> NDArray[np.int32]:
        """A row for each brick: its place, whether it moves, whether it is wet, and its drops."""
        places = np.transpose(np.unravel_index(self._keys, self._grid))
        rows = np.column_stack([places, np.isin(self._keys, self._moving), self._is_wet])
        return np.hstack([rows.astype(np.int32), self._words()[self._slots]])

    def amounts(self, lower: Sequence[int], shape: Sequence[int]) -> NDArray[np.int32]:
        """The units in each voxel of a box."""
        self.take_edits()
        amounts = LEVEL * np.maximum(self.tree.read(lower, shape).astype(np.int32) - WATER + 1, 0)
        words, corners = self._words(), self._corners(self._keys) - lower
        is_within = ((corners > -SIDE) & (corners < shape)).all(axis=1)
        for corner, slot in zip(corners[is_within], self._slots[is_within], strict=True):
            first, end = np.maximum(corner, 0), np.minimum(corner + SIDE, shape)
            brick = words[slot, ::3].reshape(SIDE, SIDE, SIDE).T
            amounts[tuple(map(slice, first, end))] = brick[tuple(map(slice, first - corner, end - corner))]
        return amounts

    def take_edits(self) -> None:
        """Wakes the water in and beside the boxes of the tree that have been edited."""
        for lower, upper, is_whole in self.tree.take_touched():
            first, end = np.maximum(np.subtract(lower, 1) // SIDE, 0), np.floor_divide(upper, SIDE) + 1
            end = np.minimum(end, np.subtract(self._grid, 2))
            is_wet = self.tree.occupied(first.tolist(), (end - first).tolist(), 3, range(FOAM, 256))
            places = self._corners(self._keys) // SIDE
            known = self._keys[((places >= first) & (places < end)).all(axis=1)]
            if len(stale := np.union1d(self._key(np.argwhere(is_wet) + first), known)):
                self._moving = np.union1d(self._moving, stale)
                self._status["lower"], self._status["upper"] = lower, upper if is_whole else lower
                self._wake(stale)

    def tick(self, number: int, springs: NDArray[np.int64]) -> None:
        """`springs` [n, 4] are voxels within the volume, and the units that each gains."""
        self.take_edits()
        wells = self._key(springs[:, :3] // SIDE)
        if len(wells) > len(self._sources.rows):
            self._sources, self._room, self._awake = Mailbox(self._machine, Source, len(wells)), 0, None
        if not np.isin(wells, self._moving).all():
            self._moving, self._awake = np.union1d(self._moving, wells), None
        if not self.is_moving:
            return
        awake = self._wake() if self._awake is None else self._awake
        sources, rows = self._sources.rows, self._bricks.rows[: len(awake)]
        sources["drop"] = -1
        sources["drop"][: len(wells)] = DROPS * self._slots_of(wells) + springs[:, :3] % SIDE @ (1, SIDE, SIDE**2)
        sources["units"][: len(wells)], self._status["tick"] = springs[:, 3], number & 1
        rows["has_moved"] = rows["is_redrawn"] = rows["is_wet"] = 0
        self._run(self._ticking)
        self._is_wet[np.searchsorted(self._keys, awake)] = rows["is_wet"]
        moving = np.union1d(awake[rows["has_moved"] != 0], wells)
        if not np.array_equal(moving, self._moving):
            self._moving, self._awake = moving, None
        if len(redrawn := rows[rows["is_redrawn"] != 0]):
            self._draw(redrawn)

    def _wake(self, stale: Keys = NO_KEYS) -> Keys:
        """Lists the bricks that move and their neighbours, and reads from the tree those that are new or `stale`."""
        awake = self._awake = np.unique(self._moving[:, None] + self._steps)
        is_kept, new = self._is_wet | np.isin(self._keys, awake), np.setdiff1d(awake, self._keys, assume_unique=True)
        self._make_room(int(is_kept.sum()) + len(new), len(awake))
        free = np.setdiff1d(np.arange(len(self._drops) // DROPS), self._slots[is_kept], assume_unique=True)
        keys = np.concatenate([self._keys[is_kept], new])
        order = np.argsort(keys, kind="stable")
        self._keys, self._slots = keys[order], np.concatenate([self._slots[is_kept], free[: len(new)]])[order]
        self._is_wet = np.concatenate([self._is_wet[is_kept], np.ones(len(new), bool)])[order]
        rows, beside = self._bricks.rows[: len(awake)], awake[:, None] + self._steps[:4]
        links = np.minimum(np.searchsorted(awake, beside), len(awake) - 1)
        rows["slot"], rows["corner"] = self._slots_of(awake), self._corners(awake)
        rows["links"], self._status["bricks"] = np.where(awake[links] == beside, links, -1), len(awake)
        rows["is_new"], rows["is_stale"] = np.isin(awake, new), np.isin(awake, stale)
        if len(new) or len(stale):
            self._run(self._reading)
        return awake

    def _make_room(self, bricks: int, awake: int) -> None:
        machine, is_short = self._machine, DROPS * bricks > len(self._drops)
        if is_short:
            count = max(3 * bricks // 2, FEWEST)
            size = 4 * WORDS * count if DROPS * count < 2**31 else np.inf
            machine.require_memory(size, "voxels", "their moving water", "use less water or larger voxels")
            grown = machine.zeros(DROPS * count, Drop)
            if len(self._drops):
                wp.copy(grown, self._drops)
            self._drops = grown
        if is_short or awake > self._room:
            self._room = max(2 * awake, FEWEST)
            self._write()

    def _write(self) -> None:
        machine, pond = self._machine, Pond()
        self._bricks = Mailbox(machine, Brick, self._room)
        pond.status, pond.bricks, pond.drops = self._status.array, self._bricks.array, self._drops
        pond.workers = workers = count_workers(machine, DROPS * self._room // 4)
        self._reading, self._ticking = reading, ticking = Program(machine, "water"), Program(machine, "water")
        post(reading, sent=[self._status, self._bricks])
        reading.spread(drops.read_tree, workers, pond, grain=1)
        post(ticking, sent=[self._status, self._bricks, self._sources])
        with ticking.stage("voxel water"):
            ticking.launch(drops.well_up, 1, pond, self._sources.array)
            for axis in 1, 0, 2:
                for turn in range(2):
                    ticking.spread(drops.exchange, workers, pond, axis, turn, grain=1)
            ticking.spread(drops.settle, workers, pond, grain=1)
        self._bricks.receive(ticking)

    def _run(self, program: Program) -> None:
        self._status["volume"] = volume_of(self.tree, -1)
        program.run()
        self._machine.wait()

    def _draw(self, rows: NDArray[Any]) -> None:
        drawing = self._drawing
        if not drawing or drawing.tree is not self.tree or drawing.drops is not self._drops or drawing.most < len(rows):
            self._drawing = drawing = Drawing(self.tree, self._drops, max(2 * len(rows), FEWEST))
        drawing.draw(rows["corner"].astype(np.int64), rows["slot"])

    def _load(self, state: NDArray[Any]) -> None:
        if state.dtype != np.int32 or state.shape[1:] != (5 + WORDS,):
            raise InputError(DAMAGED)
        places, is_moving = state[:, :3], state[:, 3] != 0
        if ((places < is_moving[:, None]) | (places + is_moving[:, None] >= self._grid)).any():
            raise InputError(DAMAGED)
        self._keys, self._slots, self._is_wet = self._key(places - 1), np.arange(len(state)), state[:, 4] != 0
        self._moving = self._keys[is_moving]
        self._drops = self._machine.array(state[:, 5:].copy().view(Drop.numpy_dtype()).ravel(), Drop)  # type: ignore[attr-defined]

    def _words(self) -> NDArray[np.int32]:
        return (
            self._drops.numpy().view(np.int32).reshape(-1, WORDS)
            if len(self._drops)
            else np.zeros((0, WORDS), np.int32)
        )

    def _key(self, places: NDArray[Any]) -> Keys:
        return (places + 1) @ self._steps[:3]

    def _corners(self, keys: Keys) -> Keys:
        return SIDE * (np.transpose(np.unravel_index(keys, self._grid)) - 1)

    def _slots_of(self, keys: Keys) -> Keys:
        return self._slots[np.searchsorted(self._keys, keys)]
