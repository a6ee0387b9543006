"""A liquid solver whose particles fill only some regions of a sea of waves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tarnlight.compute.machine import Machine
from tarnlight.geometry.placement import Placed
from tarnlight.physics.hybrid.blend import BlendedSurface
from tarnlight.physics.hybrid.coupling import WavesAround
from tarnlight.physics.hybrid.walls import gates, wall_off
from tarnlight.physics.liquid.grid import PAD, Layout
from tarnlight.physics.liquid.grid_substep import GridSubstep
from tarnlight.physics.liquid.meters.measure import Measurement
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.solver import LiquidSolver
from tarnlight.physics.liquid.water import State, Water
from tarnlight.physics.movers import Floats
from tarnlight.physics.waves.columns import DRIVEN
from tarnlight.physics.waves.meters import WaveMeter
from tarnlight.physics.waves.zakharov import Waves
from tarnlight.scene import types

# Room for the regions to grow into, since to make more takes as long as several frames.
SPARE, MOST_SPARE = 0.25, 1 << 18  # a share of the water, and particles


class HybridSolver(LiquidSolver):
    _substep: GridSubstep

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        assert scene.liquid
        # The particles' velocities are those of the middle of the coming substep.
        self.waves = Waves(machine, Layout.of(scene.liquid), scene, seed, ahead=0.5)
        super().__init__(machine, scene, placed, seed)

    def _surround(self, water: Water) -> tuple[WavesAround, BlendedSurface]:
        self._around, surface = WavesAround(water, self.waves), BlendedSurface(water, self._prepare, self.waves)
        self.seaway, self._wave_meter = surface.lattice.seaway, WaveMeter(self.waves, surface.lattice.field)
        return self._around, surface

    def approve(self, scene: types.Scene) -> None:
        self.waves.approve(scene)

    def retune(self, scene: types.Scene) -> None:
        super().retune(scene)
        self._is_written &= not self._around.retune(scene)
        if self.waves.retune(scene):
            self._unsort()

    def longest_substep(self, fastest_solid: float = 0.0) -> float:
        return min(super().longest_substep(fastest_solid), self.waves.longest_substep)

    def state(self) -> State:
        return super().state() | self._around.state()

    def load_state(self, state: Mapping[str, Any], placed: Sequence[Placed]) -> None:
        self.finish()
        self._around.load_state(state)
        super().load_state(state, placed)

    @property
    def regions(self) -> np.ndarray:
        """[x, z]: whether each column of cells holds particles."""
        self._prepare()
        return self.layout.columns(self.waves.columns.heats.numpy()) > 0

    def seam(self) -> tuple[float, float]:
        """Where the first columns that have a pressure meet the waves: the mean step in the surface that is drawn, and
        the mean gap between the two surfaces before they are blended."""
        heats, size = self.waves.columns.heats.numpy(), self.layout.size[::2]
        is_first = (heats > DRIVEN) & (heats <= DRIVEN + 1)
        gap = np.abs(self._around.regions.steps.numpy()[is_first]).sum() / max(is_first.sum(), 1) * self.cell
        rows = heats.reshape(size)[:, PAD : PAD + self.layout.inner[2]]
        x, z = np.nonzero(((rows[:-1] > DRIVEN) != (rows[1:] > DRIVEN)) & (rows[:-1] * rows[1:] > 0))
        crossings = np.column_stack([x + 0.5 + (DRIVEN - rows[x, z]) / (rows[x + 1, z] - rows[x, z]), z + PAD + 0.5])
        points = self.layout.origin[::2] + self.cell * crossings
        steps = super().heights(points) - self._wave_meter.heights(points)[0]
        return float(np.abs(steps).sum() / max(len(steps), 1)), float(gap)

    def ledger(self) -> dict[str, float]:
        self._prepare()
        particles, sources = self._around.weigh()[0], self._substep.sources.ledger()
        grains = {"initial": self._initial, "particles": particles, "grid": 0, "waves": self._volume() - particles}
        return {name: count / GRAINS * self.cell**3 for name, count in (grains | sources).items()}

    def measure(self) -> Measurement:
        parts = super().measure(), self._wave_meter.measure()
        corners = np.concatenate([part.bounds for part in parts if part.volume] or [parts[0].bounds])
        bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
        return Measurement(sum(part.volume for part in parts), bounds, max(part.max_speed for part in parts))

    def heights(self, points_xz: ArrayLike) -> Floats:
        solved = super().heights(points_xz)
        heights, is_own = self._wave_meter.heights(np.asarray(points_xz, dtype=float).reshape(-1, 2))
        return np.where(is_own, heights, solved)

    def velocities(self, points: ArrayLike) -> Floats:
        solved = super().velocities(points)
        velocities, is_own = self._wave_meter.velocities(np.asarray(points, dtype=float).reshape(-1, 3))
        return np.where(is_own[:, None], velocities, solved)

    def _volume(self) -> int:
        sources = self._substep.sources.ledger()
        return self._initial + sources["added"] - sources["drained"]

    def _plan(self, dt: float) -> None:
        self._around.plan(self.time + dt, dt, self.last_substep, self._volume())

    def _cut(self) -> None:
        super()._cut()
        self.waves.sound(self.boundary.solids)
        wall_off(self.waves, gates(self._scene, self._obstacles.objects))

    def _seed(self) -> None:
        assert self._seeding.pending is not None
        placed = self._obstacles.now()
        self.waves.start(self._seeding.pending, placed)
        obstacles, fills = self._obstacles, self._seeding.boxes(self._scene, placed)
        bodies = [placed[n].bounds for n in obstacles.numbers[: obstacles.movers].tolist() if obstacles.moving[n]]
        tops = self._around.rouse(self._substep.pressure.solver.search.solution, fills, bodies)
        first = self._seeding.count(self._scene, placed) + 8 * int(np.ceil(np.maximum(tops - PAD, 0)).sum())
        self._reserve(first + min(int(8 * SPARE * self.waves.still_volume), MOST_SPARE))
        if not self._is_written:
            self._write()
        self._seeding.seed(self._water, self._scene, placed, tops)
        self._around.set_in_motion(int(self._status["kept"]))

    def _refresh(self) -> None:
        self.waves.plan(self.time, self.last_substep, 0)
        super()._refresh()

    def _weigh(self) -> int:
        return sum(self._around.weigh())
