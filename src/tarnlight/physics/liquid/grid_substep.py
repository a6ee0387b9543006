"""A substep whose pressure is solved on the grid: that of APIC, FLIP and the hybrid."""

from collections.abc import Mapping
from typing import Any

import warp as wp

from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.physics.liquid.band.band import Band
from tarnlight.physics.liquid.extrapolation import extrapolate
from tarnlight.physics.liquid.forces.forces import Forces
from tarnlight.physics.liquid.particles import Blow
from tarnlight.physics.liquid.pressure.projection import Pressure
from tarnlight.physics.liquid.solids.accounts import renew_contacts, tally_blows
from tarnlight.physics.liquid.solids.coupling import tally_pressure
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.probes import Probes
from tarnlight.physics.liquid.solids.waters import book_contacts, join_waters
from tarnlight.physics.liquid.substep import Substep, Surroundings
from tarnlight.physics.liquid.to_particles import carry_particles
from tarnlight.physics.liquid.water import State, Water, load_into, view_as_floats
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.scene import types


class GridSubstep(Substep):
    def __init__(self, water: Water, obstacles: Obstacles, whitewater: Whitewater, around: Surroundings) -> None:
        super().__init__(water, obstacles, whitewater, around)
        self.pressure = Pressure(water)
        self.forces = Forces(water, self.pressure, self.sources)

    def retune(self, liquid: types.Liquid, gravity: float) -> bool:
        return self.forces.retune(liquid, gravity)

    def make_room(self, capacity: int) -> bool:
        bins = self._water.bins
        bins.blows = self._water.machine.zeros(capacity if len(self._obstacles.numbers) else 0, Blow)
        self.pressure.solver.expected = capacity // 6
        return self.pressure.choose_grid(self.band.is_coarse)

    def before_substep(self) -> None:
        self.forces.before_substep()

    def state(self) -> State:
        return {"pressure": wp.clone(view_as_floats(self.pressure.solver.search.solution))}

    def load_state(self, state: Mapping[str, Any]) -> None:
        self.pressure.solver.clear()
        if state:
            load_into(view_as_floats(self.pressure.solver.search.solution), state.get("pressure"), "pressure")

    def kernels(self) -> list[wp.Kernel]:
        return [carry_particles, *super().kernels(), *Band.kernels, join_waters, tally_pressure]

    def _write_project(self, program: Program, probes: Probes) -> None:
        water, coupling = self._water, self._exchange.coupling

        def solve(program: Program) -> None:
            assembling, offering = program.branches(2)
            self.pressure.assemble(assembling, coupling)
            self.sources.offer(offering)
            self.sources.feed(program, self.pressure.solver)
            self.pressure.solve(program, coupling, self._has_bodies)

        self.forces.add_to(program, coupling, self._has_bodies, solve)
        with program.stage("pressure"):
            solving, sampling = program.branches(2)
            solve(solving)
            self.around.probe(sampling, probes)
            solids, liquid = program.branches(2)
            if self._has_solids:
                self.pressure.push_solids(solids, coupling)
            self._hand_over(solids, probes, self.pressure.solver.search.solution, water.fields.liquid)
            self.pressure.push_water(liquid)
            extrapolate(liquid, water.layout.grid, water.tiles, water.boundary, water.fields)
        waving, frothing, booking = program.branches(3)  # while the host moves the bodies
        self.around.move(waving, self.pressure.solver.search.solution)
        with frothing.stage("whitewater"):
            self._whitewater.add_to(frothing)
        if self._has_solids:
            with booking.stage("pressure"):
                water.launch(booking, join_waters, water.boundary, water.fields, coupling.waters)
                water.launch(booking, book_contacts, water.fields, coupling.waters, water.status.array)

    def _carry(self, program: Program) -> None:
        water = self._water
        water.spread(program, carry_particles, water.boundary, water.fields, water.bins, water.status.array)

    def _tally_blows(self, program: Program) -> None:
        water = self._water
        few, coupling = count_workers(water.machine, len(water.bins.blows) // 8), self._exchange.coupling
        program.launch(tally_blows, few, water.boundary, coupling, water.bins, few, water.status.array)

    def _close(self, program: Program, has_moved: bool) -> None:
        water = self._water
        weighing, numbering = program.branches(2)
        self.pressure.number_cells(numbering)
        if self._has_solids:
            water.launch(weighing, renew_contacts, water.boundary, water.fields, self._exchange.coupling, has_moved)
            self._exchange.settle(weighing)
