"""The host's side of inlets and drains: when particles are due, and the books of what came and went."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import log
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables, records
from tarnlight.compute.workers import count_workers
from tarnlight.physics.liquid.forces.stresses import Stresses
from tarnlight.physics.liquid.grid import TILE_Z, Layout
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.pressure.schedule import ConjugateGradients
from tarnlight.physics.liquid.solids.boundary import SITE_VOLUME
from tarnlight.physics.liquid.sources.births import give_birth
from tarnlight.physics.liquid.sources.drains import Outlet, Outlets, empty_drains, open_drains
from tarnlight.physics.liquid.sources.gifts import spread_gifts, take_gifts
from tarnlight.physics.liquid.sources.inlets import NOZZLE, Jets, Mouth
from tarnlight.physics.liquid.sources.nozzles import drive_nozzles, hold_jets
from tarnlight.physics.liquid.water import State, Water, load_into
from tarnlight.scene import types
from tarnlight.scene.errors import label
from tarnlight.scene.solver_checks import is_smoothed

FEWEST_BIRTHS = 120  # a second, so that a trickle is steady
LEAST_VOLUME = 1 / 1024  # of a particle, in cells
SECONDS_RESERVED = 2.0  # of every inlet's full flow, in the first pool of particles
THINNEST_DRAIN = 1.0  # cells
THINNEST_SIEVE = 0.5  # the same where particles carry the pressure, and so flow in through every side: their spacing
REACH = 3  # cells from a particle's home to the end of its next step
Box = NDArray[np.float64]


class Sources:
    """A scene with neither inlets nor drains launches and allocates nothing here."""

    def __init__(self, water: Water) -> None:
        self._water, self._tables = water, Tables(water.machine)
        self._jets, self._outlets = Jets(), Outlets()
        self._inlets: list[types.Inlet] = []
        self._drains: list[types.Drain] = []
        self._mouths = Mailbox(water.machine, Mouth, 1)
        self._books = Mailbox(water.machine, wp.int64, 2)  # grains drained, added, and refused to each inlet
        self._paces: list[list[float]] = []  # by inlet: particles a second, the time between two, and its columns
        self._dues = np.zeros((0, 2))  # by inlet: the share of a particle that is owed, and whose turn it is
        self._boxes: dict[str, bytes] = {}
        self._has_warned = False

    @staticmethod
    def first_births(layout: Layout, liquid: types.Liquid) -> int:
        flow = sum(math.pi * inlet.radius**2 * inlet.speed for inlet in liquid.inlets) / layout.cell**3
        births = SECONDS_RESERVED * (flow / SITE_VOLUME + FEWEST_BIRTHS * len(liquid.inlets))
        return int(min(births, math.prod(layout.inner)))

    def retune(self, liquid: types.Liquid) -> bool:
        """Says whether the programs must be written again. Valves, places and sizes need none of that."""
        before = len(self._inlets), len(self._drains)
        if liquid.inlets != self._inlets:
            self._set_inlets(liquid.inlets, is_smoothed(liquid))
        if liquid.drains != self._drains:
            self._set_drains(liquid.drains, THINNEST_SIEVE if is_smoothed(liquid) else THINNEST_DRAIN)
        return before != (len(self._inlets), len(self._drains))

    def plan(self, dt: float) -> int:
        """How many particles the next substep writes. Those that find no room have no volume."""
        if not self._inlets:
            return 0
        if not self._has_warned and any(self._books.rows[2:].tolist()):
            number, self._has_warned = int(self._books.rows[2:].argmax()), True
            message = "The inlet %s is covered or its vessel is full, so it adds less than its flow."
            log.warning(message, label(self._inlets[number].name, number))
        rows, total = self._mouths.rows, 0  # for a few inlets, a loop beats NumPy
        for n, ((owed, turn), (rate, interval, columns)) in enumerate(
            zip(self._dues.tolist(), self._paces, strict=True)
        ):
            due = owed + rate * dt
            count = math.floor(due)
            rows["first"][n], rows["count"][n], rows["turn"][n], rows["age"][n] = (
                total,
                count,
                turn,
                (due - 1) * interval,
            )
            self._dues[n] = due - count, (turn + count) % columns
            total += count
        return total

    def offer(self, program: Program) -> None:
        """Before `feed`. It reads nothing of the pressure's equation."""
        if self._inlets:
            water, workers = self._water, count_workers(self._water.machine, 0)
            arguments = water.layout.grid, water.boundary, water.fields, self._jets, workers, water.status.array
            program.launch(spread_gifts, workers, *arguments)

    def feel(self, pressure: wp.array) -> None:
        """Names the pressure, by cell, that stalls an inlet."""
        self._jets.pressure, self._jets.readings = pressure, self._water.fields.readings

    def feed(self, program: Program, solver: ConjugateGradients) -> None:
        """Adds to the pressure's equation, once that is assembled."""
        if self._inlets:
            water = self._water
            self.feel(solver.search.solution)
            water.spread(program, take_gifts, self._jets, solver.hierarchy)
        if self._drains:
            water, status = self._water, self._water.status.array
            water.spread(program, open_drains, water.boundary, water.fields, self._outlets, solver.hierarchy, status)

    def hold(self, program: Program, stresses: Stresses, slips: wp.array) -> None:
        """Adds to the viscous solve, once the faces are read."""
        if self._inlets:
            water = self._water
            water.spread(program, hold_jets, water.boundary, self._jets, stresses, slips, water.status.array)

    def bear(self, program: Program) -> None:
        """Once the solids have moved, and before the particles are sorted."""
        if self._inlets:
            water, few = self._water, count_workers(self._water.machine, 0)
            self._jets.added = self._books.array[1:]
            state = water.layout.grid, water.boundary, water.fields, water.bins
            program.launch(give_birth, few, *state, self._jets, few, water.status.array)

    def exchange(self, program: Program) -> None:
        """Once the particles have moved, and before they are sorted."""
        water, workers = self._water, self._water.tiles.workers
        grid, boundary, bins, status = water.layout.grid, water.boundary, water.bins, water.status.array
        if self._inlets:
            program.spread(drive_nozzles, workers, grid, boundary, bins, self._jets, workers, status, grain=1)
        if self._drains:
            self._outlets.drained = self._books.array[:1]
            program.launch(empty_drains, workers, boundary, bins, self._outlets, workers, status)

    @property
    def jets(self) -> "Jets | None":
        return self._jets if self._inlets else None

    @property
    def sent(self) -> list[Mailbox]:
        """Before the pressure is solved."""
        return [self._mouths] if self._inlets else []

    @property
    def received(self) -> list[Mailbox]:
        """Once the particles have moved."""
        return [self._books] if self._inlets or self._drains else []

    def ledger(self) -> dict[str, int]:
        """In grains."""
        return {"added": int(self._books.rows[1]), "drained": int(self._books.rows[0])}

    def state(self) -> State:
        return {"sources.books": self._books.rows[:2].copy(), "sources.dues": self._dues.copy()}

    def load_state(self, state: Mapping[str, Any]) -> None:
        load_into(self._dues, state["sources.dues"], "inlets")
        self._open_books(state["sources.books"])

    def reset(self) -> None:
        self._dues[:] = 0.5, 0
        self._open_books((0, 0))

    def _open_books(self, totals: Any) -> None:
        self._books.rows[2:] = 0
        load_into(self._books.rows[:2], np.asarray(totals), "books")
        self._books.array.assign(self._books.rows.copy())

    def _set_inlets(self, inlets: list[types.Inlet], is_whole: bool) -> None:
        machine, layout, count = self._water.machine, self._water.layout, len(inlets)
        mouths = [_mouth(layout, inlet, is_whole) for inlet in inlets]
        if count != len(self._inlets):
            totals = self._books.rows[:2].copy()
            self._mouths, self._books = Mailbox(machine, Mouth, max(count, 1)), Mailbox(machine, wp.int64, 2 + count)
            self._open_books(totals)
            self._dues = np.concatenate([self._dues, np.tile((0.5, 0.0), (count, 1))])[:count]
        self._inlets, rows = inlets, self._mouths.rows[:count]
        rows[:] = records(Mouth, mouths)
        rates = np.array([_flow(layout, inlet) for inlet in inlets]) / rows["volume"]
        self._paces = np.stack([rates, rows["interval"], rows["columns"]], axis=1).tolist()
        reaches = (rows["radius"] + NOZZLE)[:, None]
        self._mark("inlets", np.stack([rows["centre"] - reaches, rows["centre"] + reaches], axis=1))
        self._jets.mouths, self._jets.near = self._mouths.array, self._near("inlets")
        self._jets.gifts = self._tables.room("gifts", 2 * layout.cells * bool(count), wp.int64)

    def _set_drains(self, drains: list[types.Drain], thinnest: float) -> None:
        layout, self._drains = self._water.layout, drains
        walls = layout.to_cells(layout.bounds)
        boxes = np.clip(layout.to_cells(np.reshape([drain.bounds for drain in drains], (-1, 2, 3))), *walls)
        sides = np.maximum(np.ptp(boxes, axis=1), thinnest)
        lower = np.clip(boxes.mean(axis=1) - sides / 2, walls[0], walls[1] - sides)
        wide = np.stack([lower, lower + sides], axis=1)
        self._mark("drains", wide)
        rows = records(Outlet, [(*box, *widened) for box, widened in zip(boxes, wide, strict=True)])
        self._outlets.boxes, self._outlets.near = self._tables.put("boxes", rows, Outlet), self._near("drains")
        self._outlets.is_open = self._tables.put("open", np.array([drain.open for drain in drains], np.int32), int)

    def _near(self, name: str) -> wp.array:
        return self._tables.room(name, self._water.layout.cells // TILE_Z, wp.uint8)

    def _mark(self, name: str, boxes: Box) -> None:
        """Notes the rows of cells from which particles can reach `boxes`."""
        if self._boxes.get(name) != boxes.tobytes():
            self._boxes[name] = boxes.tobytes()
            self._tables.put(name, _rows_near(self._water.layout, boxes), wp.uint8)


def _rows_near(layout: Layout, boxes: Iterable[Box]) -> NDArray[np.uint8]:
    row = np.array([1, 1, TILE_Z])
    near = np.zeros(layout.size // row, np.uint8)
    for lower, upper in boxes:
        first, last = np.maximum([lower - REACH, upper + REACH], 0).astype(int) // row
        near[tuple(map(slice, first, last + 1))] = 1
    return near.ravel()


def _flow(layout: Layout, inlet: types.Inlet) -> float:
    """In cells a second."""
    return math.pi * inlet.radius**2 * inlet.speed * inlet.valve / layout.cell**3


def _mouth(layout: Layout, inlet: types.Inlet, is_whole: bool) -> tuple[Any, ...]:
    """A `Mouth` with no births. Columns stand half a cell apart, and so do the particles in each. A
    trickle has smaller particles, unless each `is_whole`."""
    radius, flow = inlet.radius / layout.cell, _flow(layout, inlet)
    along = np.divide(inlet.direction, math.hypot(*inlet.direction))
    across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
    across /= np.linalg.norm(across)
    area = math.pi * radius**2
    columns = max(round(4 * area), 1)
    # Neighbours in a sunflower are a Fibonacci number apart, and no such number over root five is nearly whole.
    delay = next(n for n in itertools.count(round(columns / math.sqrt(5))) if math.gcd(n, columns) == 1)
    skip = pow(delay, -1, columns)
    volume = round(max(min(0.5 * area / columns, flow / FEWEST_BIRTHS), LEAST_VOLUME) * GRAINS) / GRAINS
    volume = SITE_VOLUME if is_whole else volume
    frame, speed = [along, across, np.cross(along, across)], inlet.speed * inlet.valve / layout.cell
    interval = min(volume / flow, 1e9) if flow else 0.0
    return layout.to_cells(inlet.position), frame, radius, speed, columns, skip, volume, 0, 0, 0, 0.0, interval, 0.0
