"""The water at given points, read in every substep; and from that, buoyancy and drag for bodies too small to cut."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import BOX, PRISM, SPHERE, Placed
from tarnlight.physics.liquid.boundary import Boundary, at_home, home_of, within_walls
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.movers import Floats, Movers
from tarnlight.scene import types

kernel_module(__name__)

OCTANTS = np.array(list(np.ndindex(2, 2, 2))) - 0.5
DRAG, ADDED_MASS = 0.47, 0.5  # of a sphere
WAVE_DAMPING = 0.15  # of the critical: a body that bobs makes waves


@wp.kernel
def read_probes(grid: Grid, boundary: Boundary, fields: Fields, probes: wp.array[wp.vec4]) -> None:
    """Replaces each point with the velocity there and its depth under the surface."""
    i = wp.tid()
    given = wp.vec3(probes[i][0], probes[i][1], probes[i][2])
    point, reading = within_walls(grid, given), wp.vec4(0.0, 0.0, 0.0, -DEEP)
    if wp.length(point - given) < 0.5:
        home = home_of(grid, boundary, point)
        point = at_home(point, home)
        cell = wp.dot(home, grid.stride)
        reading[3] = depth_at(grid, boundary, fields, home, point)
        for axis in range(3):
            low = fields.faces[3 * cell + axis][0]
            high = fields.faces[3 * (cell + grid.stride[axis]) + axis][0]
            reading[axis] = wp.lerp(low, high, point[axis] - float(home[axis]))
    probes[i] = reading


class Probes:
    """A small body is eight lumps. Its impulse is implicit in drag and in buoyancy, so any substep is stable."""

    def __init__(self, machine: Machine, layout: Layout, small: dict[int, Placed]) -> None:
        self._machine, self._layout, self._numbers = machine, layout, np.array(list(small), np.intp)
        self._box: Mailbox | None = None
        self._middles, self._halves, self._volumes = _measured(list(small.values()))
        self._lumps = self._middles[:, None] + OCTANTS * self._halves[:, None]
        self.forget()

    def forget(self) -> None:
        # At the small bodies' lumps: velocity and depth, in SI.
        self.readings = np.tile([0, 0, 0, -DEEP * self._layout.cell], (len(self._numbers), 8, 1))

    def make_room(self, others: int) -> None:
        """For that many points besides the small bodies'."""
        count = 8 * len(self._numbers) + others
        self._box = Mailbox(self._machine, wp.vec4, count) if count else None

    def add_to(self, program: Program, boundary: Boundary, fields: Fields) -> None:
        if self._box:
            self._box.send(program)
            program.launch(read_probes, len(self._box.rows), self._layout.grid, boundary, fields, self._box.array)
            self._box.receive(program)

    def aim(self, movers: Movers, points: Floats) -> None:
        if len(self._numbers):
            own, rows = self._among(movers)
            lumps = np.full(self._lumps.shape, 1e9)
            lumps[own] = self._lumps[own] @ movers.rotations[rows].transpose(0, 2, 1) + movers.offsets[rows, None]
            points = np.concatenate([lumps.reshape(-1, 3), points])
        if self._box:
            self._box.rows[: len(points), :3] = self._layout.to_cells(points)

    def read(self, count: int) -> Floats:
        """How wet each of the `count` other points is, from 0 to 1."""
        if not self._box:
            return np.zeros(0)
        lumps = 8 * len(self._numbers)
        if lumps:
            self.readings = self._box.rows[:lumps].reshape(-1, 8, 4).astype(float) * self._layout.cell
        return np.array([min(max(2 * depth + 2, 0), 1) for depth in self._box.rows[lumps : lumps + count, 3].tolist()])

    def push(self, impulses: Floats, totals: Floats, movers: Movers, liquid: types.Liquid, g: float, dt: float) -> None:
        """Adds the small bodies' impulses to those of the movers, and to the objects' `totals`."""
        if not len(self._numbers):
            return
        own, rows = self._among(movers)
        turns, flow, depth = movers.rotations[rows], self.readings[own, :, :3], self.readings[own, :, 3]
        halves, volume = self._halves[own], self._volumes[own, None] / 8
        arms = self._lumps[own] @ turns.transpose(0, 2, 1) + (movers.offsets - movers.centres)[rows, None]
        height = np.sqrt((np.square(turns[:, 1] * halves)).sum(axis=1, keepdims=True))  # of a lump
        wet = np.clip(0.5 + depth / height, 0, 1)
        # Each lump's velocity from the body's.
        maps = np.concatenate(
            [np.broadcast_to(np.eye(3), (*arms.shape, 3)), np.cross(arms[..., None, :], np.eye(3))], 3
        )
        before = movers.velocities[rows] + [0, g * dt, 0, 0, 0, 0]
        slip = flow - (maps @ before[:, None, :, None])[..., 0]
        radius, mass = np.cbrt(6 / np.pi * volume), liquid.density * volume * wet
        areas = volume / (2 * halves)  # that a lump turns to each of the body's axes
        drag = 0.5 * DRAG * liquid.density * np.abs(slip @ turns) @ areas[..., None]
        drag = wet * (drag[..., 0] + 6 * np.pi / 8 * liquid.density * liquid.viscosity * radius)
        stiffness = liquid.density * g * volume / height * (np.abs(depth) < height / 2)
        damping = np.repeat(drag[..., None], 3, axis=2)
        damping[..., 1] += stiffness * dt + 2 * WAVE_DAMPING * np.sqrt(stiffness * mass)
        force = drag[..., None] * flow
        force[..., 1] += g * mass + (damping[..., 1] - drag - stiffness * dt) * flow[..., 1]
        inertia = ADDED_MASS * np.einsum("nl,nlai,nlaj->nij", mass, maps, maps)
        resistance = inertia + dt * np.einsum("nla,nlai,nlaj->nij", damping, maps, maps)
        given = dt * np.einsum("nla,nlai->ni", force, maps)[..., None] + inertia @ before[..., None]
        system = np.eye(6) + resistance @ movers.mobilities[rows]
        impulse = np.linalg.solve(system, given - resistance @ movers.velocities[rows, :, None])[..., 0]
        impulses[rows] += impulse
        impulse[:, 3:] += np.cross((movers.centres - movers.offsets)[rows], impulse[:, :3])
        totals[self._numbers[own]] += impulse

    def _among(self, movers: Movers) -> tuple[np.ndarray, np.ndarray]:
        _, own, rows = np.intersect1d(self._numbers, movers.objects, assume_unique=True, return_indices=True)
        return own, rows


def _measured(objects: Sequence[Placed]) -> tuple[Floats, Floats, Floats]:
    """The middle and half the size of each object's box, in its own frame, and its volume."""
    middles, halves, volumes = np.zeros((len(objects), 3)), np.zeros((len(objects), 3)), np.zeros(len(objects))
    for n, item in enumerate(objects):
        halves[n] = item.stretch
        volumes[n] = item.stretch.prod() * {BOX: 8, SPHERE: 4 / 3 * np.pi, PRISM: 4}.get(item.kind, 0)
        if item.triangles is not None:
            points = item.triangles.points * item.stretch
            middles[n], halves[n] = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0) / 2 + 1e-9
            volumes[n] = abs(np.linalg.det(points[item.triangles.faces] - middles[n]).sum()) / 6
    return middles, halves, volumes
