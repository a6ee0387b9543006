"""The liquid solver: it owns the state, and keeps the programs of a substep true to it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid import boundary, particles
from tarnlight.physics.liquid.band.stores import Stores
from tarnlight.physics.liquid.exchange import Exchange
from tarnlight.physics.liquid.fields import make_fields
from tarnlight.physics.liquid.grid import MOST_CELLS, Layout
from tarnlight.physics.liquid.ledger import Holdings, count_holdings, holdings
from tarnlight.physics.liquid.measure import Measurement, Meter
from tarnlight.physics.liquid.obstacles import Obstacles
from tarnlight.physics.liquid.pressure import Divergence
from tarnlight.physics.liquid.probes import Probes
from tarnlight.physics.liquid.seeding import Seeding
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.substep import Substep
from tarnlight.physics.liquid.surface import SurfaceBuilder
from tarnlight.physics.liquid.tiles import make_tiles
from tarnlight.physics.liquid.watch import Watch
from tarnlight.physics.liquid.water import State, Water, load_into, view_as_floats
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.physics.movers import NO_MOVERS, Floats, Movers
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

CELL_BYTES = 320 + boundary.CELL_BYTES
PARTICLE_BYTES = particles.PARTICLE_BYTES + 72  # the surface has a kernel for each
MOST_TELEPORTS = 64  # objects that one edit may turn into movers
NO_POINTS = np.zeros((0, 3))


class LiquidSolver:
    """The water of a scene, among its objects. Nothing is compiled or launched until it is first stepped or read.

    A substep is `project`, then the bodies' own step, then `advance`.
    """

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        assert scene.liquid
        self.layout = layout = Layout.of(scene.liquid)
        self._machine, self.cell = machine, layout.cell
        self._seeding = Seeding(layout, scene, seed)
        capacity = max(self._seeding.count(scene, placed) + Sources.first_births(layout, scene.liquid), 1)
        _require_room(machine, layout, capacity)
        self.time, self.substeps = 0.0, 0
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
        self._substep = Substep(water, self._obstacles, self.whitewater)
        self.surface = SurfaceBuilder(water, self._prepare)
        self._meter, self._watch = Meter(water), Watch(self._status, layout.cell)
        self._arrangement: tuple[Sequence[Placed], dict[int, bool]] | None = None
        self._totals = np.zeros((len(placed), 6))
        self._is_written = self._is_fresh = self._is_running = False
        self._other_probes = self._initial = 0
        self._divergences: list[Divergence] | None = None
        self.retune(scene)
        self._arrangement = placed, self._movers_of_scene()

    def retune(self, scene: types.Scene) -> None:
        """Takes an edit that leaves the bounds and the cell alone. Other fills are for the next `reset`."""
        assert scene.liquid
        if scene.liquid.fill != self._seeding.fills:
            self._seeding = Seeding(self.layout, scene, self._seeding.pending)
        self._scene, self._liquid = scene, scene.liquid
        self._watch.retune(scene.liquid, scene.gravity)
        self._is_written &= not self.whitewater.retune(scene) | self._substep.band.retune(scene.liquid)
        self._is_written &= not self._substep.sources.retune(scene.liquid)
        if self._substep.forces.retune(scene.liquid, scene.gravity):
            self._is_written = False
            self._unsort()

    def set_solids(self, placed: Sequence[Placed], moving: Mapping[int, bool] | None = None) -> None:
        """Replaces the objects. Water that they now cover creeps out of them over the next steps."""
        self._finish()
        obstacles = self._obstacles
        moved = None if self._arrangement else obstacles.moved_among(placed)
        if moving is None:
            keeps = moved is not None and len(moved) <= max(MOST_TELEPORTS, len(obstacles.moving))
            moving = dict.fromkeys(moved or (), False) | obstacles.moving if keeps else self._movers_of_scene()
        if moved is not None and moving == obstacles.moving and moving.keys() >= set(moved):
            obstacles.teleport(placed, moved)
        else:
            self._arrangement = placed, dict(moving)
        if len(placed) != len(self._totals):
            self._totals = np.zeros((len(placed), 6))
        self._unsort()

    def longest_substep(self, fastest_solid: float = 0.0) -> float:
        self._prepare()
        return self._watch.longest_substep(fastest_solid)

    def project(
        self,
        dt: float,
        movers: Movers = NO_MOVERS,
        meanwhile: Callable[[float], None] = lambda _: None,
        points: Floats = NO_POINTS,
    ) -> tuple[Floats, Floats]:
        """The pressure of the next `dt`. Gives its impulses on free movers, and how wet each of `points` is, from 0
        to 1. `meanwhile(dt)` fills the wait for them."""
        frees = movers.mobilities.any(axis=(1, 2))
        if len(points) > self._other_probes:
            self._other_probes, self._is_written = len(points), False
        self._admit(dict(zip(movers.objects.tolist(), frees.tolist(), strict=True)))
        self._prepare()
        self._watch.check(self.time)
        if self._substep.band.before_substep(self.substeps):
            self._is_written = False
        born = self._substep.sources.plan(dt)
        self._reserve(int(self._status["kept"]) + born + self._substep.band.most_returned)
        self._prepare()
        status, gravity = self._status, self._scene.gravity / self.cell
        status["dt"], status["gravity"], status["particles"], status["born"] = dt, gravity, status["kept"], born
        status["returned"] = 0
        self._exchange.aim(movers, self._liquid.density)
        self._probes.aim(movers, points)
        self.whitewater.before_substep(dt)
        self._substep.forces.before_substep()
        self._finish()
        self._exchange.send(gravity * dt)
        self._substep.project.run()
        if self._divergences is not None:
            self._divergences.append(self._substep.pressure.divergence(self._exchange.coupling))
        if not frees.any():
            return np.zeros((len(frees), 6)), np.zeros(len(points))
        meanwhile(dt)
        self._substep.pushed.wait()
        impulses = self._exchange.impulses(len(frees))
        self._probes.push(impulses, self._totals, movers, self._liquid, self._scene.gravity, dt)
        return impulses, self._probes.wetness(len(points))

    def advance(self, dt: float, movers: Movers = NO_MOVERS) -> None:
        """Moves the water while the movers go to their poses. A GPU is left to finish once it has sorted the water."""
        self._obstacles.move(movers.objects, movers.rotations, movers.offsets)
        self._substep.advance.run()
        self.time, self.substeps, self.surface.stale, self._is_running = self.time + dt, self.substeps + 1, True, True
        self._substep.sorted.wait()
        self._watch.check(self.time)

    def step(self, seconds: float) -> None:
        """Advances exactly `seconds` among objects that stand still."""
        end, left = self.time + seconds, seconds
        while left > 0:
            dt = left / max(math.ceil(left / self.longest_substep() - 1e-6), 1)
            self.project(dt)
            self.advance(dt)
            left -= dt
        self._finish()
        self.time = end

    def take_impulses(self) -> Floats:
        """On each object since the last call, with the angular part about its offset."""
        self._finish()
        totals, self._totals = self._totals, np.zeros_like(self._totals)
        return totals

    def state(self) -> State:
        self._prepare()
        self._obstacles.recut.ready()  # so that even the first load is quick
        self._substep.refresh.ready()
        moving, count = self._obstacles.moving, self.particle_count
        return {
            "clock": np.array([self.time, self.substeps]),
            "initial": np.array([self._initial]),
            "particles": wp.clone(view_as_floats(self.bins.particles, count)),
            "pressure": wp.clone(view_as_floats(self._substep.pressure.solver.search.solution)),
            "movers": np.array(list(moving.items()), np.int64).reshape(-1, 2),
            **self._substep.band.state(),
            **self._substep.sources.state(),
            "owed": self._exchange.owed.copy(),
            **{f"whitewater.{name}": values for name, values in self.whitewater.state().items()},
        }

    def load_state(self, state: Mapping[str, Any], placed: Sequence[Placed]) -> None:
        self._seeding.pending, self._initial, count = None, int(state["initial"][0]), len(state["particles"])
        self.set_solids(placed, {int(number): bool(free) for number, free in state["movers"]})
        self._status["kept"] = 0
        self._reserve(count)
        load_into(view_as_floats(self.bins.moved, count), state["particles"], "particles")
        self._substep.pressure.solver.clear()
        load_into(view_as_floats(self._substep.pressure.solver.search.solution), state.get("pressure"), "pressure")
        self._is_written &= not self._substep.band.load_state(state)
        self._substep.sources.load_state(state)
        self._restart(float(state["clock"][0]), int(state["clock"][1]), count)
        self._prepare()
        load_into(self._exchange.owed, state.get("owed"), "owed")
        prefix = "whitewater."
        self.whitewater.load_state({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})

    def reset(self, seed: int, placed: Sequence[Placed]) -> None:
        self._seeding.pending = seed
        self.set_solids(placed, self._movers_of_scene())
        self._substep.pressure.solver.clear()
        self._substep.band.load_state({})
        self._substep.sources.reset()
        self._restart(0.0, 0, 0)
        if self._is_written:
            self._exchange.owed[:] = 0
        self.whitewater.reset(seed)

    @property
    def particle_count(self) -> int:
        self._prepare()
        return int(self._status["kept"])

    def watch_divergence(self, work: Callable[[], object]) -> Divergence:
        """Of the last projection that `work` makes. It is zero with no body of water to project."""
        self._divergences = []
        work()
        last, self._divergences = self._divergences[-1], None
        return last

    def holdings(self) -> Holdings:
        self._prepare()
        return holdings(self._water)

    def ledger(self) -> dict[str, float]:
        """In cubic metres."""
        held = self.holdings()
        grains = {"initial": self._initial, "particles": held.in_particles, "grid": held.in_grid}
        grains |= self._substep.sources.ledger()
        return {name: count / particles.GRAINS * self.cell**3 for name, count in grains.items()}

    def measure(self) -> Measurement:
        self.surface.update()
        return Measurement(*self._meter.volume_and_bounds(self.surface.field), self._watch.top_speed)

    def heights(self, points_xz: ArrayLike) -> NDArray[np.float64]:
        """The y of the water that stands on the bottom at each (x, z), or the bottom's y where it is dry."""
        self.surface.update()
        return self._meter.heights(self.surface.field, np.asarray(points_xz, dtype=float).reshape(-1, 2))

    def velocities(self, points: ArrayLike) -> NDArray[np.float64]:
        self._prepare()
        return self._meter.velocities(np.asarray(points, dtype=float).reshape(-1, 3))

    def contents(self, number: int) -> tuple[float, float]:
        """The volume of the water inside an object, and the y of its surface."""
        self._prepare()
        return self._meter.contents(int(self._exchange.solid_of[number]), self._obstacles.now()[number])

    def _movers_of_scene(self) -> dict[int, bool]:
        objects = enumerate(self._scene.objects)
        return {
            n: bool(item.body) for n, item in objects if item.body or item.keyframes or any(item.velocity + item.spin)
        }

    def _admit(self, moving: dict[int, bool]) -> None:
        """An object that moves for the first time is packed as a mover; one that has been free stays so."""
        placed, known = self._arrangement or (None, self._obstacles.moving)
        if news := {n: free for n, free in moving.items() if known.get(n, -1) < free}:
            self._arrangement = self._obstacles.now() if placed is None else placed, known | news
            self._unsort()

    def _restart(self, time: float, substeps: int, count: int) -> None:
        """With `count` particles in `Bins.moved`."""
        self.time, self.substeps, self._is_fresh = time, substeps, False
        self._status.rows[:] = 0
        self._status["kept"], self._totals[:] = count, 0

    def _unsort(self) -> None:
        """The particles' homes may have changed."""
        if self._is_fresh and self._status["kept"]:
            wp.copy(self.bins.moved, self.bins.particles, count=int(self._status["kept"]))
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
            self._finish()
        if self._arrangement:
            (placed, moving), self._arrangement = self._arrangement, None
            machine.compile([*obstacles.kernels(placed), *self._meter.kernels(), count_holdings])
            obstacles.arrange(placed, moving)
            self._exchange = Exchange(machine, obstacles, self.cell)
            self._probes = Probes(machine, self.layout, {n: placed[n] for n in obstacles.small})
            self._is_written = False
        if pours := self._seeding.pending is not None:
            self._reserve(self._seeding.count(self._scene, obstacles.now()))
        if not self._is_written:
            self._write()
        if pours:
            self._seeding.seed(self._water, self._scene, obstacles.now())
        if not self._is_fresh:
            self._status["particles"], self._status["born"], self._status["returned"] = self._status["kept"], 0, 0
            self._substep.refresh.run()
            machine.wait()
            self._exchange.weigh()
            self._is_fresh = self.surface.stale = True
        if pours:
            self._seeding.pending, self._initial = None, holdings(self._water).in_particles

    def _write(self) -> None:
        capacity = len(self.bins.particles)
        self.bins.blows = self._machine.zeros(capacity if len(self._obstacles.numbers) else 0, particles.Blow)
        self._water.tiles.workers = count_workers(self._machine, capacity)
        self._substep.pressure.solver.expected = capacity // 6
        self._probes.make_room(self._other_probes)
        if self._substep.pressure.choose_grid(self._substep.band.is_coarse):
            self._unsort()
        self._substep.write(self._exchange, self._probes)
        self.surface.rewrite()
        self._meter.rewrite()
        self._machine.compile([*self._substep.kernels(), *self.surface.kernels(), *self._seeding.kernels()])
        self._is_written = True

    def _finish(self) -> None:
        """Waits for the rest of the last `advance`."""
        if self._is_running:
            self._machine.wait()
            self._is_running = False
            if len(self._obstacles.numbers):
                self._exchange.settle(self._totals)


def _require_room(machine: Machine, layout: Layout, count: int) -> None:
    what = "a grid of {:,} x {:,} x {:,} cells".format(*layout.inner)
    remedy = "use a larger cell or smaller bounds"
    size = CELL_BYTES * layout.cells + PARTICLE_BYTES * count + SurfaceBuilder.first_bytes(layout)
    machine.require_memory(size, "liquid.cell", what, remedy)
    if layout.cells > MOST_CELLS:
        raise InputError(f"liquid.cell: {what} is more than the {MOST_CELLS:,} that can be indexed; {remedy}")
