"""The waves' part in a substep of the particles, and the books that the two share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.compute.workers import count_workers
from tarnlight.physics.hybrid import edges, feedback, regions
from tarnlight.physics.hybrid.feedback import IN_PARTICLES, IN_WAVES, Scale
from tarnlight.physics.liquid.band.calm import Span
from tarnlight.physics.liquid.grid import PAD
from tarnlight.physics.liquid.solids.probes import Probes, Reader
from tarnlight.physics.liquid.substep import Surroundings
from tarnlight.physics.liquid.sums import sum_cells
from tarnlight.physics.liquid.water import State, Water, load_into
from tarnlight.physics.movers import Floats
from tarnlight.physics.waves.zakharov import GRAIN, Waves
from tarnlight.scene import types

ALOFT = 1.0  # cells above the still surface, from which a fall is a plunge
SHUT = np.full((2, 3), 1e9)  # a box that stirs nothing


class WavesAround(Surroundings):
    def __init__(self, water: Water, waves: Waves) -> None:
        super().__init__(water)
        machine, layout, self.waves = water.machine, water.layout, waves
        machine.require_memory(
            edges.CELL_BYTES * layout.cells, "liquid.cell", "the regions' edges", "use a larger cell"
        )
        self.regions = regions.make_regions(machine, waves.columns)
        self._edges = edges.make_edges(machine, layout.cells)
        water.fields.given = machine.zeros(layout.cells, wp.uint8)
        self._scale, self._demand = Mailbox(machine, Scale), Mailbox(machine, wp.int64)
        self._books = Mailbox(machine, wp.int64, 2)
        self._scale["cell"], self._tables = layout.cell, Tables(machine)
        own = {"heats": waves.columns.heats, "planned": self.regions.planned, "wanted": self.regions.wanted}
        self._arrays = {f"regions.{name}": array for name, array in own.items()}
        self._workers = count_workers(machine, 4 * len(self.regions.planned))
        self.sent, self.received = [waves.tick, self._scale], [self._demand]
        self.cleared = [*waves.cleared, self._books.array, self._demand.array]

    @property
    def most_seeded(self) -> int:
        return int(self._demand.rows[0])

    def retune(self, scene: types.Scene) -> bool:
        """Says whether the programs must be written again."""
        assert scene.liquid
        version, inlets, drains = self._tables.version, scene.liquid.inlets, scene.liquid.drains
        self._boxes = [_under(np.add(it.position, [[-it.radius], [it.radius]])) if it.valve else SHUT for it in inlets]
        self._boxes += [np.array(drain.bounds) if drain.open else SHUT for drain in drains]
        self._stirrers = self._spans("stirrers", self._boxes)
        return self._tables.version != version

    def plan(self, time: float, dt: float, last: float, volume: int) -> None:
        self.waves.plan(time, dt, last)
        self._scale["volume"], self._scale["pace"] = volume, 1 / last if last else 0

    def probe(self, program: Program, probes: Probes | Reader) -> None:
        probes.add_to(
            program, edges.read_probes, self._water.boundary, self._water.fields, self.waves.flow, self.regions
        )

    def move(self, program: Program, pressure: wp.array) -> None:
        water, waves = self._water, self.waves
        with program.stage("waves"):
            weighing, finding = program.branches(2)
            water.spread(weighing, feedback.weigh_water, water.bins, self.regions, self._books.array)
            water.spread(finding, feedback.find_eddies, water.fields, waves.sea, self.regions)
            self._survey(program, pressure, self._stirrers)
            stepping, spreading = program.branches(2)
            waves.add_substep(stepping)
            self._spread(spreading)
            program.launch(
                feedback.balance_books, 1, water.layout.grid, waves.sea, self._scale.array, self._books.array
            )
            self._lay(program)

    def trade(self, program: Program) -> None:
        water, own, status = self._water, (self.regions, self._edges), self._water.status.array
        with program.stage("edges"):
            water.spread(program, edges.trade_particles, water.fields, water.bins, *own, status)
            water.spread(program, edges.find_bare_sites, water.boundary, *own)
            sum_cells(program, water.layout.grid, water.tiles, self._edges.counts, self._edges.starts)
            water.spread(program, edges.seed_sites, water.boundary, water.bins, self.waves.flow, *own, status)

    def refresh(self, program: Program) -> None:
        post(program, self.sent, cleared=self.cleared)
        self._lay(program)

    def drive(self, program: Program) -> None:
        water, (faces, levels) = self._water, program.branches(2)
        water.spread(faces, edges.drive_faces, water.boundary, water.fields, self.waves.flow, self.regions)
        water.spread(levels, edges.drive_levels, water.boundary, water.fields, self.regions, self._edges)

    def rouse(self, pressure: wp.array, fills: list[Floats], bodies: list[Floats]) -> Floats:
        """Finds the first regions, given the boxes of the fills and the free bodies. Gives the waves' height by column,
        or zero outside them."""
        water, program = self._water, Program(self._water.machine, "rouse")
        for array in *self._arrays.values(), water.fields.density, water.fields.liquid:
            array.zero_()
        self.plan(0, 1e-9, 0, 0)
        stirrers = self._spans("first", [*self._boxes, *map(_under, fills)])
        self.refresh(program)
        level = PAD + self.waves.flow.depth
        if aloft := [_under(box) for box in fills + bodies if water.layout.to_cells(box[0])[1] > level + ALOFT]:
            arguments = water.layout.grid, self.waves.sea, self.regions, self._spans("aloft", aloft)
            program.spread(feedback.foresee_plunges, len(self.regions.wanted), *arguments, grain=GRAIN)
        for _ in range(int(2 * regions.HOT + 1.5 * regions.WIDEST * bool(aloft))):
            self._survey(program, pressure, stirrers)
            self._spread(program)
        program.run()
        water.machine.wait()
        return self.regions.tops.numpy()["height"] * (self.waves.columns.heats.numpy() > 0)

    def set_in_motion(self, count: int) -> None:
        water, program = self._water, Program(self._water.machine)
        program.spread(edges.set_in_motion, count, water.layout.grid, water.bins, self.waves.flow, self.regions)
        program.run()
        water.machine.wait()

    def weigh(self) -> tuple[int, int]:
        """The grains in particles, and under the waves."""
        water, program = self._water, Program(self._water.machine, "ledger")
        post(program, cleared=[self._books.array])
        water.spread(program, feedback.weigh_water, water.bins, self.regions, self._books.array)
        self._books.receive(program)
        program.run()
        water.machine.wait()
        return int(self._books.rows[IN_PARTICLES]), int(self._books.rows[IN_WAVES])

    def state(self) -> State:
        return {name: wp.clone(array) for name, array in self._arrays.items()} | self.waves.state()

    def load_state(self, state: Mapping[str, Any]) -> None:
        self.waves.load_state(state)
        for name, array in self._arrays.items():
            load_into(array, state[name], name)

    def _spans(self, name: str, boxes: list[Floats]) -> wp.array:
        return self._tables.put(name, self._water.layout.to_cells(np.reshape(boxes, (-1, 2, 3))), Span)

    def _survey(self, program: Program, pressure: wp.array, stirrers: wp.array) -> None:
        water, own = self._water, (self.waves.sea, self.regions, stirrers, self._scale.array)
        arguments = water.layout.grid, water.boundary, water.fields, pressure, *own, self._workers
        program.spread(feedback.survey_columns, self._workers, *arguments, grain=1)

    def _spread(self, program: Program) -> None:
        arguments = self._water.layout.grid, self.waves.sea, self.regions
        program.spread(regions.spread_heat, len(self.regions.planned), *arguments, grain=4 * GRAIN)

    def _lay(self, program: Program) -> None:
        water, (surface, layers) = self._water, program.branches(2)
        self.waves.add_surface(surface)
        arguments = water.layout.grid, water.tiles, self.waves.sea, self.regions, self._demand.array, self._workers
        surface.spread(regions.read_tops, self._workers, *arguments, grain=1)
        self.waves.add_layers(layers)


def _under(box: Floats) -> Floats:
    """It reaches down to any surface."""
    return np.array([(box[0, 0], -1e9, box[0, 2]), box[1]])
