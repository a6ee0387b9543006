"""One emitter's particles: their arrays, the program of an update, and their saved state."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.free_list import Ledger, free_all, make_free_list, settle
from tarnlight.compute.machine import Machine, log
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.random import seeded_key
from tarnlight.compute.tables import records
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.swarms import Swarm, Traits
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.movers import Movers
from tarnlight.physics.particles import order
from tarnlight.physics.particles.births import ask_for_entries, give_birth
from tarnlight.physics.particles.laws import TURNOVERS, Laws, Tick, laws_of
from tarnlight.physics.particles.motion import move_particles
from tarnlight.physics.particles.surroundings import Waters, course_in, range_of
from tarnlight.scene.emitters import Emitter
from tarnlight.scene.errors import InputError

ENTRY_BYTES = 32 + 5 + order.ENTRY_BYTES
SORTED_EVERY = 64  # updates
WATER_INDEX, RELAYED = 1.333, 0.15  # of the particles' `Look`


@dataclass(frozen=True, eq=False)
class Census:
    """What `World.particles` returns: a row for each living particle, in no set order."""

    ids: NDArray[np.int32]  # a particle keeps its own for life
    positions: NDArray[np.float32]
    velocities: NDArray[np.float32]
    ages: NDArray[np.float32]
    free: int
    capacity: int

    @property
    def alive(self) -> int:
        return len(self.ids)


class Pool:
    """`retune` comes before all else, and `meet` before an update."""

    def __init__(self, machine: Machine, emitter: Emitter) -> None:
        self._machine, self.emitter, self.capacity = machine, emitter, emitter.capacity
        key = f"particles.{emitter.name}.{'count' if emitter.count else 'rate'}"
        machine.require_memory(ENTRY_BYTES * self.capacity, key, f"a pool of {self.capacity:,}", "use fewer")
        self.swarm = swarm = Swarm()
        swarm.places, swarm.motions = (machine.zeros(self.capacity, wp.vec4) for _ in range(2))
        swarm.traits, self._laws = machine.zeros(1, Traits), machine.zeros(1, Laws)
        self._ledger, self._tick = Mailbox(machine, Ledger), Mailbox(machine, Tick)
        self._free = make_free_list(machine, self.capacity, 1, self._ledger.array)
        self._order, self._course = order.Order(machine, swarm, self._free), course_in(machine, range_of(emitter))
        self._written: object = None
        self._has_warned = False
        self._owed: float  # of a birth
        self._phases: NDArray[np.float64]
        self._empty()

    def retune(self, emitter: Emitter, seed: int) -> None:
        """For an emitter of the same capacity."""
        self.emitter, box = emitter, range_of(emitter)
        if (box != self._course.box).any():
            self._course = course_in(self._machine, box)
        key, fades = seeded_key(seed, 2, zlib.crc32(emitter.name.encode())), emitter.source == "volume"
        look = emitter.color, 1 - emitter.transmission, emitter.emission, WATER_INDEX, RELAYED
        traits = key, emitter.lifetime, emitter.radius, fades, emitter.shutter, emitter.cooling, look
        self.swarm.traits.assign(records(Traits, [traits]))
        self._laws.assign(records(Laws, [laws_of(emitter)]))
        self._order.box.assign(box.astype(np.float32))

    def meet(self, bodies: Bodies, waters: Waters) -> None:
        self._course.arrange(bodies, self.emitter.collision != "pass")
        if self._written != (self._course.obstacles, waters):
            self._written, self._program = (self._course.obstacles, waters), self._write(waters)

    def _write(self, waters: Waters) -> Program:
        program, free, tick = Program(self._machine, "particles"), self._free, self._tick.array
        workers = count_workers(self._machine, self.capacity)
        shared = self.swarm, free, self._laws, tick, self._course.obstacles, waters
        with program.stage("particles"):
            post(program, sent=[self._tick, self._course.moves])
            self._course.add_to(program)
            program.launch(ask_for_entries, 1, free, tick)
            settle(program, free)
            program.spread(give_birth, workers, workers, *shared, grain=1)
            program.spread(move_particles, self.capacity, *shared)
            settle(program, free)
            self._ledger.receive(program)
        return program

    def start(self, movers: Movers) -> None:
        """Empties it, then fills its bounds as if it had long been running. From the top, that is one long update
        among solids that stand still, so it is already dry under a roof."""
        self._empty()
        emitter, stay = self.emitter, self.emitter.stay
        if emitter.source != "point":
            is_volume, births = emitter.source == "volume", round(min(emitter.pace * stay, self.capacity))
            self._run(0.0 if is_volume else stay, births, movers, movers, is_volume)

    def update(self, dt: float, before: Movers, now: Movers) -> None:
        emitter, born = self.emitter, int(self._ledger["earlier"])
        births, self._owed = divmod(min(self._owed + emitter.pace * dt, self.capacity + 1.0), 1)
        self._phases = (self._phases + np.multiply(TURNOVERS, dt * emitter.turbulence / emitter.eddy)) % 1
        self._run(dt, int(births), before, now, False)
        if emitter.rate and not self._has_warned and (int(self._ledger["earlier"]) - born) % 2**32 < births:
            message = "particles.%s has filled its pool of %s, so none is born until there is room; raise its count."
            log.warning(message, emitter.name, f"{self.capacity:,}")
            self._has_warned = True

    def _run(self, dt: float, births: int, before: Movers, now: Movers, is_first: bool) -> None:
        stir = self._course.move(before, now) / dt if dt else self._course.move(now, now)
        self._tick.rows[0] = dt, births, is_first, stir, self._phases
        if self._updates % SORTED_EVERY == 1:
            self._order.sorting.run()
        self._program.run()
        self._updates += 1
        self._machine.wait()

    def census(self) -> Census:
        places, motions = self._order.compacted()
        ids, free = places[:, 3].view(np.int32), int(self._ledger["free"])
        return Census(ids, places[:, :3], motions[:, :3], motions[:, 3], free, self.capacity)

    def inherit(self, other: "Pool") -> None:
        """The particles of a pool of another size; an even share of them, if they are too many."""
        places, motions = other._order.compacted()
        count = min(len(places), self.capacity)
        kept, stack = np.arange(count) * len(places) // max(count, 1), np.arange(count, dtype=np.int32)[::-1].copy()
        ledger = np.array([self.capacity - count, 0, 0, other._ledger["earlier"], count], np.int32)
        arrays = {"places": places[kept].view(np.int32), "motions": motions[kept].view(np.int32)}
        self.load_state(arrays | {"stack": stack[:, None], "ledger": ledger, "clock": other._clock()})

    def state(self) -> dict[str, Any]:
        """Of the pool, only the entries that have been used."""
        arrays = {name: wp.clone(words) for name, words in self._words().items()}
        return arrays | {"ledger": self._ledger.rows.view(np.int32).copy(), "clock": self._clock()}

    def approve(self, state: Mapping[str, Any]) -> None:
        """Refuses a state that would send a kernel out of its arrays. One on the device has never been in a file."""
        ledger, clock, stack = (state.get(name, np.zeros(0)) for name in ("ledger", "clock", "stack"))
        free, _, _, _, reached = ledger.tolist() if (ledger.shape, ledger.dtype) == ((5,), np.int32) else [-1] * 5
        is_whole = 0 <= self.capacity - free <= reached <= self.capacity
        is_whole &= clock.shape == (6,) and clock.dtype == float and bool(((clock >= 0) & (clock < 2**53)).all())
        for name, width in (("places", 4), ("motions", 4), ("stack", 1)) if reached else ():
            array = state.get(name)
            is_whole &= array is not None and array.shape == (reached, width) and array.dtype in (np.int32, wp.int32)
        if is_whole and reached and isinstance(stack, np.ndarray):
            is_free, listed = state["places"][:, 3] == 0, stack[: free - self.capacity + reached, 0]
            is_whole = np.array_equal(np.sort(listed), np.flatnonzero(is_free))
        if not is_whole:
            raise InputError(f"is damaged: particles.{self.emitter.name} does not fit its pool; use another copy")

    def load_state(self, state: Mapping[str, Any]) -> None:
        self._empty()
        self._updates, self._owed, self._phases = int(state["clock"][0]), float(state["clock"][1]), state["clock"][2:]
        self._ledger.rows.view(np.int32)[:] = state["ledger"]
        self._ledger.array.assign(self._ledger.rows.copy())
        for name, words in self._words().items():
            words.assign(state[name])

    def _clock(self) -> NDArray[np.float64]:
        return np.array([self._updates, self._owed, *self._phases], float)

    def _empty(self) -> None:
        for words in self._words().values():
            words.zero_()
        if reached := int(self._ledger["reached"]):
            free_all(self._free, reached)
        self._ledger.rows[:] = self.capacity, 0, 0, 0, 0
        self._ledger.array.assign(self._ledger.rows.copy())
        self._updates, self._owed, self._phases = 0, 0.5, np.zeros(4)

    def _words(self) -> dict[str, wp.array]:
        """The used part of its arrays as rows of integers, which share their memory."""
        if not (count := int(self._ledger["reached"])):
            return {}
        arrays = {"places": self.swarm.places, "motions": self.swarm.motions, "stack": self._free.stack[-count:]}
        return {
            name: wp.array(ptr=array.ptr, dtype=int, shape=(count, array.strides[0] // 4), device=array.device)
            for name, array in arrays.items()
        }
