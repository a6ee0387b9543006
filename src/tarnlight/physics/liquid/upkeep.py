"""The parts of the liquid, and the work that keeps its programs and its derived fields true after an edit."""

from collections.abc import Mapping, Sequence

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.morphing import Morphing
from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid import particles
from tarnlight.physics.liquid.band.stores import Stores
from tarnlight.physics.liquid.fields import make_fields
from tarnlight.physics.liquid.filling.seeding import Seeding
from tarnlight.physics.liquid.grid import MOST_CELLS, Layout
from tarnlight.physics.liquid.grid_substep import GridSubstep
from tarnlight.physics.liquid.meters.ledger import count_holdings, holdings
from tarnlight.physics.liquid.meters.measure import Meter
from tarnlight.physics.liquid.pressure.projection import Divergence
from tarnlight.physics.liquid.solids import boundary, waters
from tarnlight.physics.liquid.solids.exchange import Exchange
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.probes import Probes, Reader
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.substep import Substep, Surroundings
from tarnlight.physics.liquid.surface import SurfaceBuilder
from tarnlight.physics.liquid.tiles import make_tiles
from tarnlight.physics.liquid.watch import Watch
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.physics.movers import Movers
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.sea_state import has_waves
from tarnlight.scene.soft_checks import moves

CELL_BYTES = 320 + boundary.CELL_BYTES + waters.CELL_BYTES
PARTICLE_BYTES = particles.PARTICLE_BYTES + 72  # the surface has a kernel for each
MOST_TELEPORTS = 64  # objects that one edit may turn into movers


class Upkeep:
    """An edit only marks what it outdates, and `_prepare` catches up."""

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        assert scene.liquid
        self.layout = layout = Layout.of(scene.liquid)
        self._machine, self.cell = machine, layout.cell
        self._seeding = Seeding(layout, scene, seed)
        capacity = max(self._seeding.count(scene, placed) + Sources.first_births(layout, scene.liquid), 1)
        _require_room(machine, layout, capacity)
        self.time, self.substeps, self.last_substep = 0.0, 0, 0.0
        self._status = Mailbox(machine, Status)
        self._obstacles = Obstacles(machine, layout)
        self.boundary, self.fields = self._obstacles.boundary, make_fields(machine, layout.cells)
        self.bins = particles.make_bins(machine, layout.cells)
        particles.reserve(machine, self.bins, capacity, 0)
        tiles = make_tiles(machine, layout)
        self._water = water = Water(
            machine, layout, tiles, self.boundary, self.fields, self.bins, Stores(), self._status
        )
        self.whitewater = Whitewater(water, scene, seed)
        around, self.surface = self._surround(water)
        self._substep = self._make_substep(water, around)
        self._meter, self._watch = Meter(water), Watch(self._status, layout.cell)
        self._arrangement: tuple[Sequence[Placed], dict[int, bool]] | None = None
        self._totals = np.zeros((len(placed), 6))
        self._is_written = self._is_fresh = self._is_running = False
        self._other_probes = self._initial = 0
        self._divergences: list[Divergence] | None = None
        self._aimed: Movers | None = None
        self.retune(scene)
        self._arrangement = placed, movers_of(self._scene, placed)

    def _surround(self, water: Water) -> tuple[Surroundings, SurfaceBuilder]:
        return Surroundings(water), SurfaceBuilder(water, self._prepare)

    def _make_substep(self, water: Water, around: Surroundings) -> Substep:
        return GridSubstep(water, self._obstacles, self.whitewater, around)

    def approve(self, scene: types.Scene) -> None:
        """Raises whatever `retune` would."""

    def retune(self, scene: types.Scene) -> None:
        """Takes an edit that leaves the bounds and the cell alone. Other fills are for the next `reset`."""
        assert scene.liquid
        if scene.liquid.fill != self._seeding.fills:
            self._seeding = Seeding(self.layout, scene, self._seeding.pending)
        self._scene, self._liquid, self._aimed = scene, scene.liquid, None
        self._watch.retune(scene.liquid, scene.gravity)
        self._is_written &= not self.whitewater.retune(scene) | self._substep.band.retune(scene.liquid)
        self._is_written &= not self._substep.sources.retune(scene.liquid)
        if self._substep.retune(scene.liquid, scene.gravity):
            self._is_written = False
            self._unsort()

    def set_solids(self, placed: Sequence[Placed], moving: Mapping[int, bool] | None = None) -> None:
        """Replaces the objects. Water that they now cover creeps out of them over the next steps."""
        self.finish()
        obstacles = self._obstacles
        moved = None if self._arrangement else obstacles.moved_among(placed)
        if moving is None:
            keeps = moved is not None and len(moved) <= max(MOST_TELEPORTS, len(obstacles.moving))
            moving = dict.fromkeys(moved or (), False) | obstacles.moving if keeps else movers_of(self._scene, placed)
        if moved is not None and moving == obstacles.moving and moving.keys() >= set(moved):
            obstacles.teleport(placed, moved)
        else:
            self._arrangement = placed, dict(moving)
        if len(placed) != len(self._totals):
            self._totals = np.zeros((len(placed), 6))
        self._unsort()

    def _admit(self, moving: dict[int, bool]) -> None:
        """An object that moves for the first time is packed as a mover. One that has been free stays so, unless it
        is small: held, that must be a solid."""
        obstacles = self._obstacles
        placed, known = self._arrangement or (None, obstacles.moving)
        changes = ((n, free) for n, free in moving.items() if known.get(n) != free)
        objects = obstacles.objects if placed is None else placed
        if news := {n: free for n, free in changes if free or n not in known or obstacles.is_small(objects[n])}:
            self._arrangement = self._obstacles.now() if placed is None else placed, known | news
            self._unsort()

    def _restart(self, time: float, substeps: int, count: int) -> None:
        """With `count` particles in `Bins.moved`."""
        self.time, self.substeps, self.last_substep, self._is_fresh = time, substeps, 0.0, False
        self._status.rows[:] = 0
        self._status["kept"], self._totals[:] = count, 0

    def _unsort(self) -> None:
        """The particles' homes may have changed."""
        if self._is_fresh and self._status["kept"]:
            wp.copy(self.bins.moved, self.bins.particles, count=int(self._status["kept"]))
            if self.bins.pressures:
                wp.copy(self.bins.moved_pressures, self.bins.pressures)
        self._is_fresh = False

    def _reserve(self, count: int) -> None:
        if count > len(self.bins.particles):
            capacity = max(count, 3 * len(self.bins.particles) // 2)
            self._machine.require_memory(PARTICLE_BYTES * capacity, "liquid.cell", "the water", "use a larger cell")
            particles.reserve(self._machine, self.bins, capacity, int(self._status["kept"]))
            self._is_written = False

    def _prepare(self) -> None:
        machine, obstacles = self._machine, self._obstacles
        if not (self._is_written and self._is_fresh):
            self.finish()
        is_rearranged = self._arrangement is not None
        if self._arrangement:
            (placed, moving), self._arrangement = self._arrangement, None
            obstacles.arrange(placed, moving)
            self._exchange = Exchange(machine, obstacles, self.cell, has_waves(self._liquid))
            self._probes = Probes(machine, self.layout, {n: placed[n] for n in obstacles.small.tolist()})
            self._is_written = False
        if pours := self._seeding.pending is not None:
            self._reserve(self._seeding.count(self._scene, obstacles.now()))
        if not self._is_written:
            self._write()
        if is_rearranged:
            self._cut()
        if pours:
            self._seed()
        if not self._is_fresh:
            self._refresh()
        if pours:
            self._seeding.pending, self._initial = None, self._weigh()

    def _cut(self) -> None:
        self._obstacles.cut_everywhere()

    def _seed(self) -> None:
        self._seeding.seed(self._water, self._scene, self._obstacles.now())

    def _refresh(self) -> None:
        self._status["particles"], self._status["born"], self._status["returned"] = self._status["kept"], 0, 0
        self._substep.refresh.run()
        self._machine.wait()
        self._is_fresh = self.surface.stale = True

    def _weigh(self) -> int:
        """The water that has just been poured, in grains."""
        return holdings(self._water).in_particles

    def _write(self) -> None:
        capacity, self._aimed = len(self.bins.particles), None
        self._water.tiles.workers = count_workers(self._machine, capacity)
        self._probes.make_room(self._other_probes)
        self._reader: Reader | None = None
        if self._substep.make_room(capacity):
            self._unsort()
        self._substep.write(self._exchange, self._probes)
        self.surface.rewrite()
        self._meter.rewrite()
        parts = self._substep, self._obstacles, self._meter, self.surface, self._seeding
        self._machine.compile(
            [*(kernel for part in parts for kernel in part.kernels()), count_holdings]
        )  # side by side
        self._is_written = True

    def finish(self) -> None:
        """Waits for the rest of the last `advance`."""
        if self._is_running:
            self._machine.wait()
            self._is_running = False


def movers_of(scene: types.Scene, placed: Sequence[Placed]) -> dict[int, bool]:
    """The objects that it sets moving, and whether each is free."""
    soft = {n: True for n, item in enumerate(placed) if isinstance(item.triangles, Morphing)}
    return {n: bool(item.body) for n, item in enumerate(scene.objects) if moves(item)} | soft


def _require_room(machine: Machine, layout: Layout, count: int) -> None:
    what = "a grid of {:,} x {:,} x {:,} cells".format(*layout.inner)
    remedy = "use a larger cell or smaller bounds"
    size = CELL_BYTES * layout.cells + PARTICLE_BYTES * count + SurfaceBuilder.first_bytes(layout)
    machine.require_memory(size, "liquid.cell", what, remedy)
    if layout.cells > MOST_CELLS:
        raise InputError(f"liquid.cell: {what} is more than the {MOST_CELLS:,} that can be indexed; {remedy}")
