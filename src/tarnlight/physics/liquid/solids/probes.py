"""The water at given points, read in every substep; and from that, buoyancy and drag for bodies too small to cut."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import join
from tarnlight.compute.program import Program
from tarnlight.geometry.placement import SPHERE, Placed
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.liquid.solids.boundary import Boundary, at_home, home_of, within_walls
from tarnlight.physics.liquid.solids.displacement import GRAINS, LUMPS, SIDE, displacement_of
from tarnlight.physics.liquid.velocities import velocity_at
from tarnlight.physics.movers import Floats, Movers
from tarnlight.scene import types

kernel_module(__name__)

ROUND_DRAG, BLUFF_DRAG = 0.4, 1.05  # coefficients at a high Reynolds number, of a sphere and of a cube
ADDED_MASS = 0.5  # a sphere's
UPPER = LUMPS[:, 1] > 0
WAVE_DAMPING = 0.15  # of the critical: a body that bobs makes waves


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


class Probes:
    """A small body is eight lumps. Its impulse is implicit in drag and in buoyancy, so any substep is stable."""

    def __init__(self, machine: Machine, layout: Layout, small: dict[int, Placed]) -> None:
        self._machine, self._layout, self._numbers = machine, layout, np.array(list(small), np.intp)
        self._box: Mailbox | None = None
        items, shapes = small.values(), [displacement_of(item) for item in small.values()]
        self._halves = np.reshape([item.stretch * item.extent for item in items], (-1, 3))
        self._halves = halves = np.maximum(self._halves, 1e-3 * self._halves.max(axis=1, keepdims=True))
        self._lumps = np.reshape([item.stretch * item.centre for item in items], (-1, 1, 3)) + LUMPS * halves[:, None]
        self._reaches = np.repeat(np.linalg.norm(halves, axis=1) / (2 * layout.cell), 8)
        volumes = np.reshape([shape[:2] for shape in shapes], (-1, 2, 8, len(GRAINS)))
        self._solid, self._hollow = (8 * halves.prod(axis=1)[:, None, None] * volumes[:, n] for n in range(2))
        self._rims = np.tile(0.4 * LUMPS[UPPER], (len(shapes), 1, 1))  # from the upper lumps, in the box
        self._rims[..., 1] = np.reshape([shape.rims for shape in shapes], (-1, 2)).repeat(2, axis=1) - 0.5
        is_round = np.array([item.kind == SPHERE for item in items])[:, None]
        self._drags = np.where(is_round, ROUND_DRAG, BLUFF_DRAG)
        # An eighth of what the body turns to each of its axes.
        self._areas = np.where(is_round, np.pi / 4, 1) * halves.prod(axis=1, keepdims=True) / (2 * halves)

    def make_room(self, others: int) -> None:
        """For that many points besides the small bodies'."""
        count = 8 * len(self._numbers) + others
        self._box = Mailbox(self._machine, wp.vec4, count) if count else None

    @property
    def boxes(self) -> list[Mailbox]:
        """To send before the launch, and to receive after it."""
        return [self._box] if self._box else []

    def add_to(self, program: Program, kernel: wp.Kernel, *arguments: object) -> None:
        """The kernel takes the probes and the grid first, and replaces each as `probe_reading` does."""
        if self._box:
            program.launch(kernel, len(self._box.rows), self._box.array, self._layout.grid, *arguments)

    def aim(self, movers: Movers, points: Floats) -> None:
        if len(self._numbers):
            own, rows = self._among(movers)
            lumps = np.full(self._lumps.shape, 1e9)
            lumps[own] = self._lumps[own] @ movers.rotations[rows].transpose(0, 2, 1) + movers.offsets[rows, None]
            points = np.concatenate([lumps.reshape(-1, 3), points])
        if self._box:
            self._box.rows[:, 3] = 0
            self._box.rows[: len(points), :3] = self._layout.to_cells(points)
            self._box.rows[: len(self._reaches), 3] = self._reaches

    def wetness(self, count: int) -> Floats:
        """How wet each of the `count` other points is, from 0 to 1."""
        if not self._box:
            return np.zeros(0)
        lumps = 8 * len(self._numbers)
        return np.array([min(max(2 * depth + 2, 0), 1) for depth in self._box.rows[lumps : lumps + count, 3].tolist()])

    def push(self, impulses: Floats, totals: Floats, movers: Movers, liquid: types.Liquid, g: float, dt: float) -> None:
        """Adds the small bodies' impulses to those of the movers, and to the objects' `totals`."""
        if not (len(self._numbers) and self._box):
            return
        own, rows = self._among(movers)
        readings = self._box.rows[: 8 * len(self._numbers)].reshape(-1, 8, 4)[own].astype(float) * self._layout.cell
        turns, flow, depth = movers.rotations[rows], readings[..., :3], readings[..., 3]
        arms = self._lumps[own] @ turns.transpose(0, 2, 1) + (movers.offsets - movers.centres)[rows, None]
        axes = turns.transpose(0, 2, 1) * self._halves[own, :, None]
        height = np.linalg.norm(axes[..., 1], axis=1, keepdims=True)  # of a lump
        rim = (depth[:, UPPER] - (self._rims[own] @ axes)[..., 1]).max(axis=1, keepdims=True)
        volumes = self._solid[own] + self._hollow[own] * np.clip(-10 * rim / height, 0, 1)[..., None]
        grains = GRAINS @ axes
        sunk = volumes * np.clip(0.5 + (depth[..., None] - grains[:, None, :, 1]) * SIDE / 2 / height[..., None], 0, 1)
        volume, mass = volumes.sum(axis=2), liquid.density * sunk.sum(axis=2)
        wet = np.clip(0.5 + depth / height, 0, 1)
        # Each lump's velocity from the body's.
        maps = np.concatenate(
            [np.broadcast_to(np.eye(3), (*arms.shape, 3)), np.cross(arms[..., None, :], np.eye(3))], 3
        )
        before = movers.velocities[rows] + [0, g * dt, 0, 0, 0, 0]
        slip = flow - (maps @ before[:, None, :, None])[..., 0]
        # Kaskas's law for the drag coefficient: 24 / Re + 4 / sqrt(Re) + its last value.
        speed, areas = np.linalg.norm(slip, axis=2), self._areas[own, None]
        area = np.linalg.norm((slip + 1e-12) @ turns * areas, axis=2) / np.linalg.norm(slip + 1e-12, axis=2)
        creep = liquid.viscosity / np.sqrt(32 / np.pi * areas.mean(axis=2))
        drag = 0.5 * liquid.density * wet * area * (24 * creep + 4 * np.sqrt(creep * speed) + self._drags[own] * speed)
        stiffness = liquid.density * g * volume / height * (np.abs(depth) < height / 2)
        damping = np.repeat(drag[..., None], 3, axis=2)
        damping[..., 1] += stiffness * dt + 2 * WAVE_DAMPING * np.sqrt(stiffness * mass)
        force = drag[..., None] * flow
        force[..., 1] += g * mass + (damping[..., 1] - drag - stiffness * dt) * flow[..., 1]
        inertia = ADDED_MASS * np.einsum("nl,nlai,nlaj->nij", mass, maps, maps)
        resistance = inertia + dt * np.einsum("nla,nlai,nlaj->nij", damping, maps, maps)
        given = dt * np.einsum("nla,nlai->ni", force, maps)[..., None] + inertia @ before[..., None]
        given[:, 3:, 0] += np.cross((sunk @ grains).sum(axis=1), (0, liquid.density * g * dt, 0))
        system = np.eye(6) + resistance @ movers.mobilities[rows]
        impulse = np.linalg.solve(system, given - resistance @ movers.velocities[rows, :, None])[..., 0]
        impulses[rows] += impulse
        impulse[:, 3:] += np.cross((movers.centres - movers.offsets)[rows], impulse[:, :3])
        totals[self._numbers[own]] += impulse

    def _among(self, movers: Movers) -> tuple[np.ndarray, np.ndarray]:
        _, own, rows = np.intersect1d(self._numbers, movers.objects, assume_unique=True, return_indices=True)
        return own, rows
