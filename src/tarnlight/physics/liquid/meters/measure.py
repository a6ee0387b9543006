"""The host's side of every measurement. Programs and buffers are kept, so a control loop may read at every step."""

from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.bricks import BrickField
from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.meters.contents import Container, tally_contents
from tarnlight.physics.liquid.meters.gauges import read_heights, read_velocities
from tarnlight.physics.liquid.meters.volume import GPU_TALLIES, NOWHERE, tally_volume
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.movers import Floats

FARTHEST = 1e9  # cells; keeps any point finite in single precision


@dataclass(frozen=True)
class Measurement:
    """`volume` in m^3, `bounds` [2, 3] (a point at the lower corner when dry), and the fastest particle's m/s."""

    volume: float
    bounds: NDArray[np.float64]
    max_speed: float
    compression: float | None = None  # under `sph` and `pbf`: the mean excess of the particles' density, as a share


class Soundings:
    """Runs kernels that replace points, in cells, with readings. There is a program for each power of two of them, and
    a fourth number marks the rows in use."""

    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._machine, self._layout = machine, layout
        self._programs: dict[tuple[wp.Kernel, int], tuple[Program, Mailbox]] = {}

    def read(self, kernel: wp.Kernel, points: Floats, *arguments: object) -> Floats:
        """[n, 4]. The `arguments` follow the points and the grid, and must be the same each time."""
        count = len(points)
        capacity = 1 << (count - 1 | 7).bit_length()
        if (kernel, capacity) not in self._programs:
            program, box = Program(self._machine, "probe"), Mailbox(self._machine, wp.vec4, capacity)
            box.send(program)
            program.spread(kernel, capacity, box.array, self._layout.grid, *arguments, grain=512)
            box.receive(program)
            self._programs[kernel, capacity] = program, box
        program, box = self._programs[kernel, capacity]
        box.rows[:, 3] = 0
        box.rows[:count, :3], box.rows[:count, 3] = self._layout.to_cells(points).clip(-FARTHEST, FARTHEST), 1
        program.run()
        self._machine.wait()
        return box.rows[:count].astype(float)


class Meter:
    def __init__(self, water: Water) -> None:
        self._machine, self._layout, self._water = water.machine, water.layout, water
        self._field: BrickField | None = None
        self.rewrite()

    @staticmethod
    def kernels() -> list[wp.Kernel]:
        return [tally_volume, read_heights, tally_contents]

    def rewrite(self) -> None:
        """The water's arrays have been replaced."""
        self._containers: dict[int, Container] = {}
        self._forget_field()

    def volume_and_bounds(self, field: BrickField) -> tuple[float, Floats]:
        self._use(field)
        layout, (program, grains, corners) = self._layout, self._tally or self._write_tally(field)
        corners.rows[:] = NOWHERE
        program.run()
        self._machine.wait()
        box = corners.rows.reshape(-1, 2, 3).min(axis=0) * np.array([[1.0], [-1.0]])
        if box[0, 0] > box[1, 0]:
            return 0.0, layout.bounds[[0, 0]]
        volume = float(grains.rows.sum() / GRAINS * layout.cell**3)
        return volume, np.clip(layout.origin + box * layout.cell, *layout.bounds)

    def heights(self, field: BrickField, points_xz: Floats) -> Floats:
        self._use(field)
        layout = self._layout
        feet = np.clip(points_xz[:, (0, 0, 1)], *layout.bounds)
        return (
            layout.origin[1] + self._soundings.read(read_heights, feet, self._water.boundary, field)[:, 1] * layout.cell
        )

    def velocities(self, points: Floats) -> Floats:
        water = self._water
        return (
            self._soundings.read(read_velocities, points, water.boundary, water.fields, water.bins)[:, :3]
            * water.layout.cell
        )

    def contents(self, solid: int, placed: Placed) -> tuple[float, float]:
        """The volume inside an object and its level. One that has no hollow holds none, at its lowest point."""
        if solid < 0 or not (placed.triangles or placed.voxels):
            return 0.0, float(placed.bounds[0, 1])
        if solid not in self._containers:
            self._containers[solid] = Container(self._water, solid, placed)
        return self._containers[solid].read(placed)

    def _forget_field(self) -> None:
        self._soundings = Soundings(self._machine, self._layout)
        self._tally: tuple[Program, Mailbox, Mailbox] | None = None

    def _use(self, field: BrickField) -> None:
        if field is not self._field:
            self._field = field
            self._forget_field()

    def _write_tally(self, field: BrickField) -> tuple[Program, Mailbox, Mailbox]:
        machine, water, program = self._machine, self._water, Program(self._machine, "measure")
        count = GPU_TALLIES if machine.is_cuda else water.tiles.workers
        grains, corners = Mailbox(machine, wp.int64, count), Mailbox(machine, wp.vec3, 2 * count)
        corners.send(program)
        program.call(grains.array.zero_)
        water.spread(program, tally_volume, water.boundary, water.fields, field, grains.array, corners.array)
        grains.receive(program)
        corners.receive(program)
        self._tally = program, grains, corners
        return self._tally
