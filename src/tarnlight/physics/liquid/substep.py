"""The order of a substep, as programs."""

import warp as wp

from tarnlight.compute.mailbox import Mailbox, Signal, post
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.physics.liquid.band.band import Band
from tarnlight.physics.liquid.extrapolation import extrapolate
from tarnlight.physics.liquid.forces.forces import Forces
from tarnlight.physics.liquid.level import settle_levels
from tarnlight.physics.liquid.particles import sort_into_cells
from tarnlight.physics.liquid.pressure.projection import Pressure
from tarnlight.physics.liquid.solids.accounts import renew_contacts, settle_accounts, tally_blows
from tarnlight.physics.liquid.solids.coupling import tally_pressure
from tarnlight.physics.liquid.solids.exchange import Exchange
from tarnlight.physics.liquid.solids.films import press_films
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.probes import Probes, Reader, read_probes
from tarnlight.physics.liquid.solids.waters import book_contacts, join_waters
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.tiles import adding_over_tiles, age_tiles
from tarnlight.physics.liquid.to_grid import GridTransfer
from tarnlight.physics.liquid.to_particles import carry_particles
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.liquid.whitewater import Whitewater


class Surroundings:
    """What lies around the particles, and its part in a substep. These are walls, which have none."""

    def __init__(self, water: Water) -> None:
        self._water = water
        self.sent: list[Mailbox] = []
        self.cleared: list[wp.array] = []
        """Before a substep, and"""
        self.received: list[Mailbox] = []
        """once its particles are sorted."""

    @property
    def most_seeded(self) -> int:
        """Particles, in the next substep."""
        return 0

    def probe(self, program: Program, probes: Probes | Reader) -> None:
        probes.add_to(program, read_probes, self._water.boundary, self._water.fields)

    def move(self, program: Program, pressure: wp.array) -> None:
        """Once the water is projected."""

    def trade(self, program: Program) -> None:
        """Once the particles have moved."""

    def refresh(self, program: Program) -> None:
        """In place of those two."""

    def drive(self, program: Program) -> None:
        """Once the particles are on the grid."""


class Substep:
    """Bodies move between `project` and `advance`. That ends with the transfer to the grid, so that the surface finds
    the grid true to the particles; `refresh` makes that transfer alone, from `Bins.moved`."""

    project: Program
    advance: Program
    refresh: Program

    def __init__(self, water: Water, obstacles: Obstacles, whitewater: Whitewater, around: Surroundings) -> None:
        machine, layout, self.around = water.machine, water.layout, around
        self._water, self._obstacles, self._whitewater = water, obstacles, whitewater
        self.band, self.sources = Band(water), Sources(water)
        self._transfer = GridTransfer(machine, layout)
        self.pressure = Pressure(water)
        self.forces = Forces(water, self.pressure, self.sources)
        self.pushed, self.sorted = Signal(machine), Signal(machine)
        """The solids' impulses, in `project`, and the status, in `advance`, have reached the host."""

    def write(self, exchange: Exchange, probes: Probes) -> None:
        machine = self._water.machine
        self._exchange, self._has_solids = exchange, len(self._obstacles.numbers) > 0
        self.project, self.advance, self.refresh = (Program(machine, n) for n in ("project", "advance", "refresh"))
        self._write_project(self.project, probes)
        self._write_advance(self.advance)
        post(self.refresh, sent=[self._water.status], cleared=[exchange.coupling.tally])
        self.band.refresh(self.refresh)
        self.around.refresh(self.refresh)
        self._read_particles(self.refresh)

    def kernels(self) -> list[wp.Kernel]:
        """The slowest to compile comes first. With those that a later edit may need."""
        return [
            carry_particles,
            *self.advance.kernels(),
            *self.project.kernels(),
            *Band.kernels,
            join_waters,
            tally_pressure,
            settle_accounts,
            press_films,
            read_probes,
        ]

    def _write_project(self, program: Program, probes: Probes) -> None:
        water, exchange, obstacles = self._water, self._exchange, self._obstacles
        has_bodies = any(obstacles.moving[n] for n in obstacles.numbers[: obstacles.movers])
        sent = water.status, *exchange.sent, *probes.sent, *self.sources.sent, *self._whitewater.sent
        post(
            program,
            [*sent, *self.around.sent],
            cleared=[exchange.coupling.tally] * self._has_solids + self.around.cleared,
        )
        exchange.pay(program, water.status.array)

        def solve(program: Program) -> None:
            assembling, offering = program.branches(2)
            self.pressure.assemble(assembling, exchange.coupling)
            self.sources.offer(offering)
            self.sources.feed(program, self.pressure.solver)
            self.pressure.solve(program, exchange.coupling, has_bodies)

        self.forces.add_to(program, exchange.coupling, has_bodies, solve)
        with program.stage("pressure"):
            solving, sampling = program.branches(2)
            solve(solving)
            self.around.probe(sampling, probes)
            solids, liquid = program.branches(2)
            if self._has_solids:
                self.pressure.push_solids(solids, exchange.coupling)
            post(solids, received=exchange.received + probes.received)
            self.pushed.give(solids)
            for knows_heads in (False, True) if obstacles.movers else ():
                state = water.boundary, water.fields, exchange.coupling, self.pressure.solver.search.solution
                grid, status = water.layout.grid, water.status.array
                adding_over_tiles(solids, press_films, grid, obstacles.tiles, *state, status, knows_heads)
            self.pressure.push_water(liquid)
            extrapolate(liquid, water.layout.grid, water.tiles, water.boundary, water.fields)
        waving, frothing, booking = program.branches(3)  # while the host moves the bodies
        self.around.move(waving, self.pressure.solver.search.solution)
        with frothing.stage("whitewater"):
            self._whitewater.add_to(frothing)
        if self._has_solids:
            with booking.stage("pressure"):
                water.launch(booking, join_waters, water.boundary, water.fields, exchange.coupling.waters)
                water.launch(booking, book_contacts, water.fields, exchange.coupling.waters, water.status.array)

    def _write_advance(self, program: Program) -> None:
        water, obstacles, status = self._water, self._obstacles, self._water.status.array
        with program.stage("to particles"):
            if obstacles.movers:
                obstacles.locate(program)
            cutting, carrying, ageing = program.branches(3)
            water.spread(carrying, carry_particles, water.boundary, water.fields, water.bins, status)
            self.sources.exchange(carrying)
            if obstacles.movers:
                obstacles.cut(cutting)
            self.sources.bear(cutting)
            age_tiles(ageing, water.tiles)
        self.band.add_to(program, self._exchange.coupling)
        self.around.trade(program)
        self._read_particles(program, has_moved=True)

    def _read_particles(self, program: Program, has_moved: bool = False) -> None:
        water = self._water
        with program.stage("bin"):
            sorting, surveying = program.branches(2)
            sort_into_cells(sorting, water.layout.grid, water.tiles, water.boundary, water.bins, water.status.array)
            if has_moved and self._obstacles.movers:
                self._obstacles.survey(surveying)
        with program.stage("to grid"):
            spreading, telling = program.branches(2)
            self._transfer.to_grid(spreading, water.tiles, water.boundary, water.bins, water.stores, water.fields)
            self.around.drive(spreading)
            post(
                telling,
                received=[water.status, *self.sources.received, *self._whitewater.received, *self.around.received],
            )
            self.sorted.give(telling)
            if has_moved and self._has_solids:
                few, coupling = count_workers(water.machine, len(water.bins.blows) // 8), self._exchange.coupling
                telling.launch(tally_blows, few, water.boundary, coupling, water.bins, few, water.status.array)
            water.spread(program, settle_levels, water.boundary, water.stores, water.fields)
            weighing, numbering = program.branches(2)
            self.pressure.number_cells(numbering)
            if self._has_solids:
                water.launch(weighing, renew_contacts, water.boundary, water.fields, self._exchange.coupling, has_moved)
                self._exchange.settle(weighing)
