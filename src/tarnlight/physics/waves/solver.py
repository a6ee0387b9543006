"""Water that is all waves. It has no grid of cells, and bodies ride it without stirring it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import post
from tarnlight.compute.program import Program
from tarnlight.geometry.bricks import AIR
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solid_packer import SolidPacker, Space
from tarnlight.physics.liquid.grid import TILE, Layout
from tarnlight.physics.liquid.meters.measure import Measurement
from tarnlight.physics.liquid.solids.probes import Probes, Reader
from tarnlight.physics.liquid.solver import NO_POINTS
from tarnlight.physics.liquid.surface.builder import make_field
from tarnlight.physics.liquid.upkeep import movers_of
from tarnlight.physics.liquid.water import State
from tarnlight.physics.movers import NO_MOVERS, Floats, Movers
from tarnlight.physics.waves.meters import WaveMeter, read_waves
from tarnlight.physics.waves.surface import Lattice
from tarnlight.physics.waves.zakharov import Waves
from tarnlight.scene import types
from tarnlight.scene.errors import SimulationError

TOO_STEEP = 1.5  # a slope


class WaveSurface:
    """Its `field` has no bricks."""

    def __init__(self, waves: Waves, prepare: Callable[[], None]) -> None:
        self.field, self.lattice = make_field(waves.machine, waves.layout, 1), Lattice(waves)
        self.field.table.fill_(wp.vec2i(AIR, 0))
        self.stale, self._prepare, self._program = True, prepare, Program(waves.machine, "surface")
        with self._program.stage("surface"):
            self.lattice.add_heights(self._program)
            self.lattice.add_ranges(self._program)

    def update(self) -> None:
        self._prepare()
        if self.stale:
            self._program.run()
            self.stale = False

    @contextmanager
    def updating(self) -> Iterator[None]:
        self.update()
        yield


class WaveSolver:
    """It answers as a `LiquidSolver` does."""

    froth, particle_count = None, 0

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        assert scene.liquid
        self.layout = layout = Layout.of(scene.liquid)
        self._machine, self.cell, self.waves = machine, layout.cell, Waves(machine, layout, scene, seed)
        self.surface = WaveSurface(self.waves, self._prepare)
        self.seaway, self._meter = self.surface.lattice.seaway, WaveMeter(self.waves, self.surface.lattice.field)
        self._packer = SolidPacker(machine, Space(layout.origin, layout.cell, layout.bounds, layout.tiles, TILE))
        self._substep, self._layers = Program(machine, "waves"), Program(machine, "flow")
        post(self._substep, sent=[self.waves.tick], cleared=self.waves.cleared)
        with self._substep.stage("waves"):
            self.waves.add_substep(self._substep)
            self.waves.add_surface(self._substep)
        post(self._substep, received=self.waves.received)
        self.waves.add_layers(self._layers)
        self.time = self.last_substep = 0.0
        self._reader: Reader | None = None
        self._other_probes, self._totals = 0, np.zeros((len(placed), 6))
        self.retune(scene)
        self.reset(seed, placed)

    @property
    def regions(self) -> np.ndarray:
        return np.zeros(self.layout.inner[::2], bool)

    def approve(self, scene: types.Scene) -> None:
        self.waves.approve(scene)

    def retune(self, scene: types.Scene) -> None:
        assert scene.liquid
        self._scene, self._liquid = scene, scene.liquid
        if self.waves.retune(scene):
            self._is_fresh = False

    def set_solids(self, placed: Sequence[Placed], moving: Mapping[int, bool] | None = None) -> None:
        self._placed, self._moving = placed, dict(movers_of(self._scene, placed) if moving is None else moving)
        self._is_arranged = False
        if len(placed) != len(self._totals):
            self._totals = np.zeros((len(placed), 6))

    def reset(self, seed: int, placed: Sequence[Placed]) -> None:
        self.waves.start(seed, placed)
        self.set_solids(placed)
        self._restart(0.0, 0.0)

    def state(self) -> State:
        movers = np.array(list(self._moving.items()), np.int64).reshape(-1, 2)
        return {"clock": np.array([self.time, self.last_substep]), "movers": movers, **self.waves.state()}

    def load_state(self, state: Mapping[str, Any], placed: Sequence[Placed]) -> None:
        self.waves.load_state(state)
        self.set_solids(placed, {int(number): bool(free) for number, free in state["movers"]})
        self._restart(*map(float, state["clock"]))

    def longest_substep(self, fastest_solid: float = 0.0) -> float:
        return self.waves.longest_substep

    def aim(self, movers: Movers, points: Floats = NO_POINTS) -> None:
        """`project` has no wait to shorten."""

    def project(
        self,
        dt: float,
        movers: Movers = NO_MOVERS,
        meanwhile: Callable[[float], None] = lambda _: None,
        points: Floats = NO_POINTS,
    ) -> Floats:
        moving = self._moving | movers.are_free
        if moving != self._moving or len(points) > self._other_probes:
            self._moving, self._other_probes, self._is_arranged = moving, max(len(points), self._other_probes), False
        self._prepare()
        impulses = np.zeros((len(movers.objects), 6))
        if self._probes.sent:
            self._probes.aim(movers, points)
            self._probes.plan(self._liquid, self._scene.gravity, dt)
            self._update_layers()
            self._probing.run()
            meanwhile(dt)
            self._machine.wait()
            self._probes.push(impulses, self._totals, movers)
        return impulses

    def wetness(self, count: int) -> Floats:
        return self._probes.wetness(count)

    def read(self, probes: wp.array) -> None:
        if not self._reader or self._reader.probes is not probes:
            self._reader = Reader(self._machine, self.layout, probes)
            self._reader.add_to(self._reader.program, read_waves, self.waves.flow, self.waves.columns)
        self._update_layers()
        self._reader.program.run()

    def advance(self, dt: float, movers: Movers = NO_MOVERS, meanwhile: Callable[[], None] = lambda: None) -> None:
        self.waves.plan(self.time + dt, dt, self.last_substep)
        self._substep.run()
        self.time, self.last_substep, self.surface.stale, self._has_layers = self.time + dt, dt, True, False
        try:
            meanwhile()
        finally:
            self._machine.wait()
        if self.waves.steepest > TOO_STEEP:
            raise SimulationError(
                f'the waves grew too steep for the "waves" solver at {self.time:.4f} s; use liquid.solver = "hybrid"'
            )

    def finish(self) -> None:
        """`advance` leaves nothing running."""

    def take_impulses(self) -> Floats:
        totals, self._totals = self._totals, np.zeros(self._totals.shape)
        return totals

    def ledger(self) -> dict[str, float]:
        self._prepare()
        volume = self.waves.still_volume * self.cell**3
        return {"initial": volume, "particles": 0.0, "grid": 0.0, "waves": volume, "added": 0.0, "drained": 0.0}

    def measure(self) -> Measurement:
        self.surface.update()
        return self._meter.measure()

    def heights(self, points_xz: ArrayLike) -> Floats:
        self.surface.update()
        return self._meter.heights(np.asarray(points_xz, dtype=float).reshape(-1, 2))[0]

    def velocities(self, points: ArrayLike) -> Floats:
        self._prepare()
        self._update_layers()
        return self._meter.velocities(np.asarray(points, dtype=float).reshape(-1, 3))[0]

    def contents(self, number: int) -> tuple[float, float]:
        """Waves fill no vessel."""
        return 0.0, float(self._placed[number].bounds[0, 1])

    def _restart(self, time: float, last: float) -> None:
        self.time, self.last_substep, self._is_fresh, self._totals[:] = time, last, False, 0

    def _update_layers(self) -> None:
        if not self._has_layers:
            self._layers.run()
            self._has_layers = True

    def _prepare(self) -> None:
        if not self._is_arranged:
            fixed = [
                item for n, item in enumerate(self._placed) if n not in self._moving and self._packer.intrudes(item)
            ]
            self.waves.sound(self._packer.pack(fixed, 0))
            self._probes = Probes(
                self._machine, self.layout, {n: self._placed[n] for n in sorted(self._moving) if self._moving[n]}
            )
            self._probes.make_room(self._other_probes)
            self._probing = Program(self._machine, "probes")
            self._reader = None
            post(self._probing, sent=self._probes.sent)
            self._probes.add_to(self._probing, read_waves, self.waves.flow, self.waves.columns)
            post(self._probing, received=self._probes.received)
            self._is_arranged = True
        if not self._is_fresh:
            self.waves.refresh(self.time, self.last_substep)
            self._is_fresh = self._has_layers = self.surface.stale = True
