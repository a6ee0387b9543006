"""One bounded pool for bubbles, spray and patches of foam. It reads the liquid and never writes it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.free_list import Ledger, free_all, make_free_list, settle
from tarnlight.compute.machine import log
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.random import seeded_key
from tarnlight.compute.tables import records
from tarnlight.geometry.froth import Froth
from tarnlight.geometry.motes import Mote
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.water import State, Water, load_into
from tarnlight.physics.liquid.whitewater.births import count_births, give_birth
from tarnlight.physics.liquid.whitewater.motion import move_whitewater
from tarnlight.physics.liquid.whitewater.pool import CYCLE, Laws, Pool, Tick, laws_of, pace_of
from tarnlight.scene import types

FEWEST, MOST, BY_COLUMN = 1 << 17, 1 << 21, 16  # entries in the pool
FEWEST_SHOWN = 1 << 15  # the renderer is given a power of two of them, and builds new graphs when that grows


def capacity_of(layout: Layout) -> int:
    return min(max(BY_COLUMN * layout.inner[0] * layout.inner[2], FEWEST), MOST)


class Whitewater:
    def __init__(self, water: Water, scene: types.Scene, seed: int) -> None:
        self._water, self._has_warned, self._time, self._key = water, False, 0.0, 0
        self._pool: Pool | None = None
        self._ledger, self._tick = Mailbox(water.machine, Ledger), Mailbox(water.machine, Tick)
        self._period = CYCLE * pace_of(water.layout)
        self.reset(seed)
        self.retune(scene)

    @property
    def live(self) -> int:
        """Bubbles, drops and patches."""
        return len(self._pool.motes) - int(self._ledger["free"]) if self._pool else 0

    @property
    def froth(self) -> Froth | None:
        if self._pool is None:
            return None
        cycles = self._time / self._period % 1024
        shown = min(max(1 << int(self._ledger["reached"] - 1).bit_length(), FEWEST_SHOWN), len(self._pool.motes))
        return Froth(self._pool.motes[:shown], self._pool.drifts[:shown], cycles, self._water.layout.cell, self.live)

    @property
    def sent(self) -> list[Mailbox]:
        """Before its launches."""
        return [self._tick] if self._pool else []

    @property
    def received(self) -> list[Mailbox]:
        """After them."""
        return [self._ledger] if self._pool else []

    def add_to(self, program: Program) -> None:
        """Follows the projection: the particles are sorted, and the flow is that which will carry them."""
        if (pool := self._pool) is None:
            return
        water, status = self._water, self._water.status.array
        moving, counting = program.branches(2)
        water.spread(moving, move_whitewater, water.boundary, water.fields, pool, status)
        water.spread(counting, count_births, water.fields, water.bins, pool, status, self._counts)
        settle(program, pool.free)
        water.spread(program, give_birth, water.boundary, water.fields, water.bins, pool, self._counts)

    def before_substep(self, dt: float) -> None:
        """On the host, while the device is not reading this part's mailboxes."""
        if self._pool is None:
            return
        if not self._has_warned and self._ledger["asked"] > self._ledger["granted"]:
            self._has_warned, capacity = True, len(self._pool.motes)
            message = (
                "Whitewater has filled its pool of %s, so none is born until there is room; lower liquid.whitewater."
            )
            log.warning(message, f"{capacity:,}")
        self._time, self._key = self._time + dt, (self._key + 0x9E3779B1) % 2**32
        self._tick["key"] = self._key
        self._tick["ages"] = self._time % self._period, (self._time + self._period / 2) % self._period

    def retune(self, scene: types.Scene) -> bool:
        """Says whether the programs must be written again."""
        assert scene.liquid
        machine, layout = self._water.machine, self._water.layout
        switched = bool(scene.liquid.whitewater) != (self._pool is not None)
        if switched and self._pool:
            self._pool = None
        elif switched:
            self._pool, capacity = Pool(), capacity_of(layout)
            pool, self._counts = self._pool, machine.zeros(layout.cells, wp.uint8)
            pool.motes, pool.places, pool.drifts = (machine.zeros(capacity, kind) for kind in (Mote, wp.vec3, wp.vec4))
            pool.free = make_free_list(machine, capacity, math.prod(layout.tiles), self._ledger.array)
            pool.laws, pool.tick = machine.zeros(1, Laws), self._tick.array
            self._ledger.rows[:] = capacity, 0, 0, 0, 0
        if self._pool:
            self._pool.laws.assign(records(Laws, [laws_of(layout, scene.liquid, scene.gravity)]))
        return switched

    def state(self) -> State:
        """Of the pool, only the entries that have been used."""
        state: State = {"clock": np.array([self._time, self._key])}
        if self._pool and self._ledger["reached"]:
            state |= {name: wp.clone(words) for name, words in self._words(self._pool).items()}
            state["ledger"] = self._ledger.rows.view(np.int32).copy()
        return state

    def load_state(self, state: Mapping[str, Any]) -> None:
        self._time, self._key = float(state["clock"][0]), int(state["clock"][1])
        self._empty()
        if self._pool and "ledger" in state:
            load_into(self._ledger.rows.view(np.int32), state["ledger"], "whitewater's ledger")
            self._ledger["reached"] = np.clip(self._ledger["reached"], 0, len(self._pool.motes))
            self._ledger.array.assign(self._ledger.rows.copy())
            for name, words in self._words(self._pool).items():
                load_into(words, state[name], f"whitewater's {name}")

    def reset(self, seed: int) -> None:
        self._time, self._key = 0.0, seeded_key(seed, 1)
        self._empty()

    def _empty(self) -> None:
        if self._pool and self._ledger["reached"]:
            for words in self._words(self._pool).values():
                words.zero_()
            free_all(self._pool.free, int(self._ledger["reached"]))
            self._ledger.rows[:] = len(self._pool.motes), 0, 0, 0, 0

    def _words(self, pool: Pool) -> dict[str, wp.array]:
        """The used part of its arrays as plain integers, which share their memory."""
        count = int(self._ledger["reached"])
        arrays = {name: getattr(pool, name)[:count] for name in ("motes", "places", "drifts")}
        arrays["stack"] = pool.free.stack[len(pool.motes) - count :]
        return {
            name: wp.array(ptr=array.ptr, dtype=int, shape=count * array.strides[0] // 4, device=array.device)
            for name, array in arrays.items()
        }
