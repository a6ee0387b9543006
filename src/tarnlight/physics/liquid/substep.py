"""The order of a substep, as programs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import warp as wp

from tarnlight.compute.mailbox import Mailbox, Signal, post
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.band.band import Band
from tarnlight.physics.liquid.level import settle_levels
from tarnlight.physics.liquid.particles import sort_into_cells
from tarnlight.physics.liquid.solids.accounts import settle_accounts
from tarnlight.physics.liquid.solids.exchange import Exchange
from tarnlight.physics.liquid.solids.films import press_films
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.probes import Probes, Reader, read_probes
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.tiles import adding_over_tiles, age_tiles
from tarnlight.physics.liquid.to_grid import GridTransfer
from tarnlight.physics.liquid.water import State, Water
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.scene import types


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


class Substep(ABC):
    """Bodies move between `project` and `advance`. That ends with the transfer to the grid, so that the surface finds
    the grid true to the particles; `refresh` makes that transfer alone, from `Bins.moved`. A subclass finds the
    pressure, and moves the particles."""

    project: Program
    advance: Program
    refresh: Program

    def __init__(self, water: Water, obstacles: Obstacles, whitewater: Whitewater, around: Surroundings) -> None:
        machine, layout, self.around = water.machine, water.layout, around
        self._water, self._obstacles, self._whitewater = water, obstacles, whitewater
        self.band, self.sources = Band(water), Sources(water)
        self._transfer = GridTransfer(machine, layout)
        self.pushed, self.sorted = Signal(machine), Signal(machine)
        """The solids' impulses, in `project`, and the status, in `advance`, have reached the host."""
        self._sent: list[Mailbox] = []
        self._received: list[Mailbox] = []
        """A subclass's own, as those of the surroundings."""

    @abstractmethod
    def retune(self, liquid: types.Liquid, gravity: float) -> bool:
        """Says whether the programs must be written, and the particles read, again."""

    @abstractmethod
    def make_room(self, capacity: int) -> bool:
        """For that many particles, before the programs are written. Says whether they must be read again."""

    @abstractmethod
    def before_substep(self) -> None:
        """Once the status holds its length."""

    @abstractmethod
    def state(self) -> State:
        """The pressure that the next solve starts from."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Any]) -> None:
        """Once the particles are in `Bins.moved`. An empty state is that of water which is yet to be poured."""

    def write(self, exchange: Exchange, probes: Probes) -> None:
        water, obstacles = self._water, self._obstacles
        self._exchange, self._has_solids = exchange, len(obstacles.numbers) > 0
        self._has_bodies = any(obstacles.moving[n] for n in obstacles.numbers[: obstacles.movers])
        self.project, self.advance, self.refresh = (
            Program(water.machine, name) for name in ("project", "advance", "refresh")
        )
        sent = water.status, *exchange.sent, *probes.sent, *self.sources.sent, *self._whitewater.sent
        post(
            self.project,
            [*sent, *self.around.sent, *self._sent],
            cleared=[exchange.coupling.tally] * self._has_solids + self.around.cleared,
        )
        exchange.pay(self.project, water.status.array)
        self._write_project(self.project, probes)
        self._write_advance(self.advance)
        post(self.refresh, sent=[water.status], cleared=[exchange.coupling.tally])
        self.band.refresh(self.refresh)
        self.around.refresh(self.refresh)
        self._read_particles(self.refresh)

    def kernels(self) -> list[wp.Kernel]:
        """The slowest to compile comes first. With those that a later edit may need."""
        return [*self.advance.kernels(), *self.project.kernels(), settle_accounts, press_films, read_probes]

    @abstractmethod
    def _write_project(self, program: Program, probes: Probes) -> None:
        """It must `_hand_over` the impulses, and move the whitewater."""

    @abstractmethod
    def _carry(self, program: Program) -> None:
        """From `Bins.particles` to `Bins.moved`, once the solids have their new poses."""

    def _tally_blows(self, program: Program) -> None:  # noqa: B027
        """Once the moved particles are sorted, in a scene with solids."""

    @abstractmethod
    def _close(self, program: Program, has_moved: bool) -> None:
        """Once the levels are known. It must settle the solids' accounts."""

    def _hand_over(self, program: Program, probes: Probes, pressure: wp.array, wet: wp.array) -> None:
        """Once the pressure's impulses are tallied. `pressure` is by cell, and times the length of the substep. It is
        felt in the cells that are `wet`."""
        water, exchange, obstacles = self._water, self._exchange, self._obstacles
        post(program, received=exchange.received + probes.received)
        self.pushed.give(program)
        for knows_heads in (False, True) if obstacles.movers else ():
            state = water.boundary, wet, exchange.coupling, pressure, water.status.array
            adding_over_tiles(program, press_films, water.layout.grid, obstacles.tiles, *state, knows_heads)

    def _write_advance(self, program: Program) -> None:
        water, obstacles = self._water, self._obstacles
        with program.stage("to particles"):
            if obstacles.movers:
                obstacles.locate(program)
            cutting, carrying, ageing = program.branches(3)
            self._carry(carrying)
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
            received = water.status, *self.sources.received, *self._whitewater.received, *self.around.received
            post(telling, received=[*received, *self._received])
            self.sorted.give(telling)
            if has_moved and self._has_solids:
                self._tally_blows(telling)
            water.spread(program, settle_levels, water.boundary, water.stores, water.fields)
            self._close(program, has_moved)
