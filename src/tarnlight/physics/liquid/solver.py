"""The liquid solver: it owns the state, orders a substep and chooses its length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid.boundary import Obstacles
from tarnlight.physics.liquid.extrapolation import extrapolate
from tarnlight.physics.liquid.fields import make_fields
from tarnlight.physics.liquid.grid import MOST_CELLS, Layout
from tarnlight.physics.liquid.level import find_levels
from tarnlight.physics.liquid.measure import Measurement, Meter
from tarnlight.physics.liquid.particles import Particles
from tarnlight.physics.liquid.pressure import Pressure
from tarnlight.physics.liquid.seeding import Seeding
from tarnlight.physics.liquid.status import NOT_FINITE, Status
from tarnlight.physics.liquid.surface import SurfaceBuilder
from tarnlight.physics.liquid.to_grid import GridTransfer
from tarnlight.physics.liquid.to_particles import to_particles
from tarnlight.physics.liquid.whitewater import Whitewater
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY
from tarnlight.scene.errors import InputError, SimulationError

LONGEST_SUBSTEP = 1 / 120
MOST_TRAVEL = 1.0  # cells that the fastest particle may cross in a substep
RUNAWAY = 50.0  # times the speed that the first throw and a fall through the bounds can give
SPEED_OF_SOUND = 1480.0  # m/s; no incompressible model holds beyond it
CELL_BYTES, PARTICLE_BYTES = 400, 210


@dataclass(frozen=True)
class Divergence:
    """The RMS over liquid cells, in 1/s, before and after a projection."""

    before: float
    after: float
    iterations: int


class LiquidSolver:
    """APIC water among fixed solids. Nothing is compiled or launched until it is first stepped or read."""

    def __init__(self, machine: Machine, liquid: types.Liquid, solids: Sequence[Placed], seed: int) -> None:
        self.layout = layout = Layout.of(liquid)
        seeding = Seeding(layout, liquid, seed)
        capacity = max(seeding.most_particles, 1)
        _require_room(machine, layout, capacity)
        self.time = 0.0
        self.cell = layout.cell
        self.substeps = 0
        self._machine = machine
        thrown = max((math.hypot(*fill.velocity) for fill in liquid.fill), default=0.0)
        fallen = math.sqrt(2 * GRAVITY * layout.inner[1] * layout.cell)
        self._speed_limit = min(RUNAWAY * (thrown + fallen), SPEED_OF_SOUND)
        self._seeded = False
        self._new_solids: list[Placed] | None = list(solids)

        self._status = Mailbox(machine, Status)
        self._obstacles = Obstacles(machine, layout)
        self.boundary = self._obstacles.boundary
        self.fields = make_fields(machine, layout.cells)
        self.particles = Particles(machine, layout, capacity, self._status.array)
        self._transfer = GridTransfer(machine, layout)
        self._pressure = Pressure(machine, layout, self.boundary, self.fields, capacity, self._status.array)
        self.surface = SurfaceBuilder(machine, layout, self.boundary, self.fields, self.particles.bins, self._prepare)
        self.whitewater = Whitewater()
        self._meter = Meter(machine, layout, self._obstacles)

        self._seed = Program(machine, "seed")
        seeding.seed(self._seed, self.boundary, self.particles.bins, self._status.array)
        self._refresh = Program(machine, "refresh")
        self._read_particles(self._refresh)
        self.substep = Program(machine, "substep")
        self._write_substep(self.substep)

    def _write_substep(self, program: Program) -> None:
        """It ends with the transfer to the grid, so that the surface finds the grid true to the particles."""
        self._status.send(program)
        with program.stage("pressure"):
            self._pressure.project(program)
        with program.stage("to particles"):
            extrapolate(program, self.layout, self.boundary, self.fields)
            to_particles(program, self.layout, self.boundary, self.fields, self.particles.bins, self._status.array)
        self._read_particles(program)

    def _read_particles(self, program: Program) -> None:
        with program.stage("bin"):
            self.particles.sort_into_cells(program)
        with program.stage("to grid"):
            self._transfer.to_grid(program, self.particles.bins, self.fields)
        with program.stage("density"):
            find_levels(program, self.layout, self.boundary, self.fields)
        self._status.receive(program)

    def kernels(self) -> list[wp.Kernel]:
        programs = (self._seed, self.substep, self._pressure.check)
        others = (*self._obstacles.kernels(self._new_solids or ()), *self.surface.kernels(), *self._meter.kernels())
        return [*(kernel for program in programs for kernel in program.kernels()), *others]

    def step(self, seconds: float) -> None:
        """Advance exactly `seconds`, in equal substeps for as long as the water's speed allows."""
        if not 0 <= seconds < math.inf:
            raise InputError(f"seconds: cannot step by {seconds}; use a finite time of 0 or more")
        self._prepare()
        end, left = self.time + seconds, seconds
        while left > 0:
            self._check()
            dt = left / max(math.ceil(left / self._longest_substep() - 1e-6), 1)
            self._status["dt"] = dt
            self._run(self.substep)
            self.substeps += 1
            left -= dt
            self.time = end - left
        self._check()

    def set_solids(self, solids: Sequence[Placed]) -> None:
        """Replace the solids. Water that they now cover creeps out of them over the next steps."""
        self._new_solids = list(solids)

    @property
    def particle_count(self) -> int:
        self._prepare()
        return int(self._status["particles"])

    @property
    def divergence(self) -> Divergence:
        """Of the last substep; zero before the first, or with no body of water to project."""
        cells = int(self._status["liquid_cells"])
        if cells == 0:
            return Divergence(0.0, 0.0, 0)
        before = math.sqrt(self._status["first_residual"] / cells)
        return Divergence(before, self._pressure.divergence_left(cells), int(self._status["iterations"]))

    def measure(self) -> Measurement:
        self.surface.update()
        return Measurement(*self._meter.volume_and_bounds(self.surface.field), self._top_speed())

    def gauge_heights(self, points_xz: ArrayLike) -> NDArray[np.float64]:
        """The y of the water that stands on the bottom at each (x, z), or the bottom's y where it is dry."""
        self.surface.update()
        return self._meter.heights(self.surface.field, np.asarray(points_xz, dtype=float).reshape(-1, 2))

    def _prepare(self) -> None:
        if self._new_solids is None:
            return
        self._machine.compile(self.kernels())
        self._obstacles.update(self._new_solids)
        self._new_solids = None
        if not self._seeded:
            self._seed.run()
            self._seeded = True
        self._run(self._refresh)

    def _run(self, program: Program) -> None:
        program.run()
        if self._machine.is_cuda:
            wp.synchronize_stream(self._machine.device.stream)
        self.surface.stale = True

    def _top_speed(self) -> float:
        return float(self._status["top_speed"]) * self.cell

    def _longest_substep(self) -> float:
        """The time in which the fastest particle, falling, travels as far as it may."""
        speed, reach = self._top_speed(), MOST_TRAVEL * self.cell
        return min(LONGEST_SUBSTEP, 2 * reach / (speed + math.sqrt(speed * speed + 4 * GRAVITY * reach)))

    def _check(self) -> None:
        status = self._status
        if status["top_speed"] >= NOT_FINITE / 2 or not math.isfinite(status["residual"]):
            reason = "a velocity or a pressure is no longer a finite number"
        elif self._top_speed() > self._speed_limit:
            reason = f"it reached {self._top_speed():,.0f} m/s, past this scene's limit of {self._speed_limit:,.0f} m/s"
        elif status["residual"] > status["goal"]:
            reason = f"the pressure did not converge in {status['iterations']} iterations"
        else:
            return
        raise SimulationError(f"the liquid blew up at {self.time:.4f} s: {reason}")


def _require_room(machine: Machine, layout: Layout, particles: int) -> None:
    what = "a grid of {:,} x {:,} x {:,} cells".format(*layout.inner)
    remedy = "use a larger cell or smaller bounds"
    size = CELL_BYTES * layout.cells + PARTICLE_BYTES * particles + SurfaceBuilder.first_bytes(layout)
    machine.require_memory(size, "liquid.cell", what, remedy)
    if layout.cells > MOST_CELLS:
        raise InputError(f"liquid.cell: {what} is more than the {MOST_CELLS:,} that can be indexed; {remedy}")
