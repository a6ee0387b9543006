"""The water at given points, read in every substep; and from that, the impulses on bodies too small to cut."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import join
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.liquid.solids import lumps
from tarnlight.physics.liquid.solids.boundary import Boundary, at_home, home_of, within_walls
from tarnlight.physics.liquid.solids.displacement import LUMPS
from tarnlight.physics.liquid.solids.exchange import CROSS
from tarnlight.physics.liquid.solids.lumps import Floater, Response
from tarnlight.physics.liquid.velocities import velocity_at
from tarnlight.physics.movers import Floats, Movers
from tarnlight.scene import types

kernel_module(__name__)

IDENTITY = np.eye(6)


@wp.func
def _depth(grid: Grid, boundary: Boundary, fields: Fields, given: wp.vec3) -> float:
    point = within_walls(grid, given)
    home = home_of(grid, boundary, point)
    return depth_at(grid, boundary, fields, home, at_home(point, home))


@wp.func
def is_in_reach(grid: Grid, given: wp.vec3) -> bool:
    beyond = given - within_walls(grid, given)
    return wp.length(wp.vec3(beyond[0], wp.min(beyond[1], 0.0), beyond[2])) < 0.5


@wp.func
def probe_reading(grid: Grid, boundary: Boundary, fields: Fields, probe: wp.vec4) -> wp.vec4:
    """From a point, and how far to look for the surface: the velocity there, and its depth under that."""
    given, reach = wp.vec3(probe[0], probe[1], probe[2]), probe[3]
    if not is_in_reach(grid, given):
        return wp.vec4(0.0, 0.0, 0.0, -DEEP - reach)
    point = within_walls(grid, given)
    depth, rise = _depth(grid, boundary, fields, point), float(0.0)
    step = wp.sign(depth)
    while depth * step > 1.0 and wp.abs(rise) < reach - 1.0:  # a level is not known any deeper
        rise += step
        depth = _depth(grid, boundary, fields, point + wp.vec3(0.0, rise, 0.0))
    velocity = velocity_at(grid, boundary, fields, home_of(grid, boundary, point), point, False)
    return join(velocity, depth + rise - wp.max(given[1] - point[1], 0.0))


@wp.kernel
def read_probes(probes: wp.array[wp.vec4], grid: Grid, boundary: Boundary, fields: Fields) -> None:
    probes[wp.tid()] = probe_reading(grid, boundary, fields, probes[wp.tid()])


class Reader:
    """Probes that are already on the device, with a program of their own."""

    def __init__(self, machine: Machine, layout: Layout, probes: wp.array) -> None:
        self.probes, self.program, self._layout = probes, Program(machine, "probes"), layout

    def add_to(self, program: Program, kernel: wp.Kernel, *arguments: object) -> None:
        program.launch(kernel, len(self.probes), self.probes, self._layout.grid, *arguments)


class Probes:
    """The first are the eight lumps of each small body."""

    def __init__(self, machine: Machine, layout: Layout, small: dict[int, Placed]) -> None:
        self._machine, self._layout, self._numbers = machine, layout, np.array(list(small), np.intp)
        self._box: Mailbox | None = None
        builds = lumps.builds_of(small.values())
        self._builds, halves = machine.array(builds, lumps.Build), builds["halves"].astype(float)
        self._lumps = builds["middle"][:, None] + LUMPS * halves[:, None]
        self._reaches = np.repeat(np.linalg.norm(halves, axis=1) / (2 * layout.cell), 8)
        self._floaters, self._responses = (Mailbox(machine, kind, len(small)) for kind in (Floater, Response))
        self._bodies = self._floaters.rows.view(np.float32).reshape(-1, lumps.FLOATER_FLOATS)
        self._known: tuple[bytes | None, np.ndarray, np.ndarray] = None, self._numbers, self._numbers

    def make_room(self, others: int) -> None:
        """For that many points besides the small bodies'."""
        count = 8 * len(self._numbers) + others
        self._box = Mailbox(self._machine, wp.vec4, count) if count else None

    @property
    def sent(self) -> list[Mailbox]:
        """Before the launch."""
        return [self._box, self._floaters] if self._box else []

    @property
    def received(self) -> list[Mailbox]:
        """After it."""
        return [self._box, self._responses] if self._box else []

    def add_to(self, program: Program, kernel: wp.Kernel, *arguments: object) -> None:
        """The kernel takes the probes and the grid first, and replaces each as `probe_reading` does."""
        if self._box:
            program.launch(kernel, len(self._box.rows), self._box.array, self._layout.grid, *arguments)
        if self._box and len(self._numbers):
            state = self._builds, self._floaters.array, self._box.array
            program.launch(lumps.respond, len(self._numbers), *state, self._layout.cell, self._responses.array)

    def aim(self, movers: Movers, points: Floats) -> None:
        if len(self._numbers):
            if movers.objects.tobytes() != self._known[0]:
                _, own, rows = np.intersect1d(self._numbers, movers.objects, assume_unique=True, return_indices=True)
                self._known = movers.objects.tobytes(), own, rows
            _, own, rows = self._known
            turns, self._origins = movers.rotations[rows], (movers.offsets - movers.centres)[rows]
            self._bodies[own, :18] = np.concatenate([turns.reshape(-1, 9), self._origins, movers.velocities[rows]], 1)
            places = np.full(self._lumps.shape, 1e9)
            places[own] = self._lumps[own] @ turns.mT + movers.offsets[rows, None]
            points = np.concatenate([places.reshape(-1, 3), points])
        if self._box:
            self._box.rows[:, 3] = 0
            self._box.rows[: len(points), :3] = self._layout.to_cells(points)
            self._box.rows[: len(self._reaches), 3] = self._reaches

    def plan(self, liquid: types.Liquid, gravity: float, dt: float) -> None:
        self._bodies[:, 18:] = liquid.density, liquid.viscosity, gravity, dt

    def wetness(self, count: int) -> Floats:
        """How wet each of the `count` other points is, from 0 to 1."""
        if not self._box:
            return np.zeros(0)
        first = 8 * len(self._numbers)
        return np.array([min(max(2 * depth + 2, 0), 1) for depth in self._box.rows[first : first + count, 3].tolist()])

    def push(self, impulses: Floats, totals: Floats, movers: Movers) -> None:
        """Adds the small bodies' impulses to those of the movers, and to the objects' `totals`."""
        if not (len(self._numbers) and self._box):
            return
        _, own, rows = self._known
        responses = self._responses.rows[own]
        system = IDENTITY + responses["resistance"] @ movers.mobilities[rows]
        impulse = np.linalg.solve(system, responses["given"][..., None])[..., 0]
        impulses[rows] += impulse
        impulse[:, 3:] -= np.matvec((self._origins @ CROSS).reshape(-1, 3, 3), impulse[:, :3])
        totals[self._numbers[own]] += impulse
