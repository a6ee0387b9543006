"""The objects that move, and their half of each substep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tarnlight.compute.machine import Progress
from tarnlight.geometry.placement import Placed
from tarnlight.physics.bodies import walls
from tarnlight.physics.bodies.ground import Ground, way_out
from tarnlight.physics.bodies.keyframes import Track
from tarnlight.physics.bodies.mass import Mass, mass_of
from tarnlight.physics.bodies.motion import BlowUpError, Motion, first_row, move_anchor
from tarnlight.physics.bodies.motors import FEELERS, Motors
from tarnlight.physics.bodies.rotations import matrices, pace, turned
from tarnlight.physics.movers import LONGEST_SUBSTEP, Floats, Movers, lasting
from tarnlight.scene import types
from tarnlight.scene.errors import label, naming
from tarnlight.scene.soft_checks import moves, supple_of

if TYPE_CHECKING:
    from tarnlight.physics.bodies.dynamics import Dynamics

DRY_STEP = 2e-3  # MuJoCo's longest step where there is no liquid to keep in step with
RUNAWAY = 1e7  # m/s
KEPT_MODELS = 4


class Bodies:
    """Moves the objects of one scene. `rest` places each as the scene has it, and `motion` carries on from before.

    An object that has a row of `motion` keeps it, so that it stays where it was left. The free bodies come first.
    """

    def __init__(
        self,
        scene: types.Scene,
        rest: Sequence[Placed],
        motion: Motion,
        time: float,
        progress: Progress,
        previous: "Bodies | None" = None,
    ) -> None:
        objects, known = scene.objects, set(motion["object"].tolist())
        added = [first_row(n, item, time) for n, item in enumerate(objects) if n not in known and moves(item)]
        motion = np.concatenate([motion[[not supple_of(objects[n]) for n in motion["object"]]], *added])
        is_driven = np.array([not objects[n].body for n in motion["object"]], bool) | (motion["held"] != 0)
        self.motion = motion = motion[np.lexsort((motion["object"], is_driven))]
        self.numbers: list[int] = motion["object"].tolist()
        self.rows = {number: row for row, number in enumerate(self.numbers)}
        self.free = free = int((~is_driven).sum())
        self.masses = {n: _weighed(n, objects[n], rest[n]) for n in self.numbers if objects[n].body}
        self.shapes, self._scene = rest, scene
        self._pose, self._velocity, self._walls = motion["pose"], motion["velocity"], motion["walls"][:free]
        self._load, self._contact = motion["load"][:free], motion["contact"][:free]
        self._bites = motion["bite"]
        if not scene.liquid:
            self._bites[:] = 1
        self._state = self._pose, self._velocity, self._contact, self._walls
        self._contact_time = motion["contact_time"][:free]

        shapes = [rest[n] for n in self.numbers]
        pivots = np.array([shape.stretch * shape.pivot for shape in shapes]).reshape(-1, 3)
        self._paths: list[tuple[int, Track | None]] = []
        for row, number in enumerate(self.numbers):
            item, is_held = objects[number], motion["held"][row]
            move_anchor(motion[row : row + 1], self.masses[number].centre - pivots[row] if row < free else np.zeros(3))
            if row >= free:
                self._paths.append((row, Track(item) if item.keyframes and not is_held else None))
                motion["contact"][row] = 0
                if not (is_held or item.keyframes):
                    self._velocity[row] = *item.velocity, *np.radians(item.spin)
        self._held: list[int] = np.flatnonzero(motion["held"]).tolist()
        self.is_foreseeable = not (self._held or any(track for _, track in self._paths))
        """Whether `predict` changes nothing, and has all that it needs when the last substep ends."""
        self._arms = pivots + motion["anchor"]
        corners = [
            np.abs(s.stretch * s.centre - a) + s.stretch * s.extent for s, a in zip(shapes, self._arms, strict=True)
        ]
        self._radii = [math.hypot(*corner) for corner in corners]

        masses = [self.masses[n] for n in self.numbers[:free]]
        self._mass = np.array([each.mass for each in masses])
        self._inverse_inertia = np.linalg.inv(np.reshape([each.inertia for each in masses], (-1, 3, 3)))
        self._mobilities = np.zeros((len(motion), 6, 6))
        self._mobilities[:free, :3, :3] = np.eye(3) / self._mass[:, None, None]
        self._bounds = scene.liquid.bounds if scene.liquid else None
        self.fastest_in_bounds = 0.0
        """Bounds the speed of every point of the movers that may touch the liquid within a substep."""
        self._models: dict[tuple[object, ...], Dynamics] = dict(previous._models) if previous else {}
        grounds, self._progress = previous._grounds if previous else {}, progress
        self.volumes = [n for n, item in enumerate(rest) if item.voxels]
        """The objects that are voxels."""
        self._grounds: dict[int, Ground] = {n: grounds.get(n, Ground()) for n in self.volumes}
        self._dynamics = self._compiled() if free else None
        self._placed, self._placed_poses = list(rest), np.full(self._pose.shape, np.nan)
        self.retune(scene)
        self.refresh()

    def retune(self, scene: types.Scene) -> None:
        """For a scene that differs only in what is not built in: motors, gravity and looks."""
        self._scene = scene
        self._predicted_for: tuple[float, bytes] | None = None
        self._weights = np.outer(self._mass, (0, -scene.gravity, 0, 0, 0, 0))
        free = self.numbers[: self.free]
        self.motors = Motors([scene.objects[n] for n in free], [self.shapes[n] for n in free], self.motion["anchor"])

    def refresh(self) -> None:
        """To call after writing to `motion`."""
        self._turn()
        self._survey()

    @property
    def placed(self) -> list[Placed]:
        """Every object where it is now. The list is a new one only if some have moved, and the others are the same."""
        if moved := np.flatnonzero((self._pose != self._placed_poses).any(axis=1)).tolist():
            self._placed, self._placed_poses = list(self._placed), self._pose.copy()
            for row in moved:
                number = self.numbers[row]
                self._placed[number] = self.shapes[number].posed(self._rotations[row], self._offsets[row])
        return self._placed

    @property
    def movers(self) -> Movers:
        """Where they are. Only the movers that `predict` returns have their velocities over a substep."""
        return self._movers(self._velocity)

    def unbury(self, number: int) -> None:
        """Lifts the bodies that an object's voxels have been built over, which would fall through them."""
        for row in range(self.free):
            if (centre := way_out(self.placed[number], self._centres[row], self._radii[row])) is not None:
                self._pose[row, :3], self._velocity[row] = centre, 0
                self.refresh()

    def soak(self, wetness: Floats) -> None:
        """Takes how wet each of the `feelers` is."""
        for row, wet in zip(self.motors.rows, wetness.reshape(-1, FEELERS).tolist(), strict=True):
            self._bites[row] = max(wet)

    def begin_step(self, seconds: float) -> None:
        for row in self._held:
            self._velocity[row] = pace(self._pose[row].tolist(), self.motion["target"][row].tolist(), seconds)
        if self._held:
            self._survey()

    def end_step(self) -> None:
        """A held object ends exactly where it was sent."""
        if self._held:
            self._pose[self._held] = self.motion["target"][self._held]
            self._turn()

    def predict(self, time: float, dt: float) -> Movers:
        """Begins a substep: how the movers would go if the liquid did nothing. It also places the motors' `feelers`.
        Asked the same again, it gives the same object."""
        if self.is_foreseeable and self._predicted_for == (dt, self.motion.tobytes()):
            return self._prediction
        for row, track in self._paths:
            if track:
                self._velocity[row] = pace(self._pose[row].tolist(), track.pose(time + dt), dt)
        velocities = self._velocity.copy()
        if free := self.free:
            rotations = self._rotations[:free]
            self._mobilities[:free, 3:, 3:] = rotations @ self._inverse_inertia @ rotations.mT
            self._forces = self._weights + self._load
            self.motors.push(self._forces, rotations, self._bites)
            impulses = dt * self._forces + lasting(dt, self._contact_time)[:, None] * self._contact
            velocities[:free] += np.matvec(self._mobilities[:free], impulses)
        self.feelers = self.motors.feelers(self._centres, self._rotations)
        self._prediction: Movers = self._movers(velocities)
        self._predicted_for = dt, self.motion.tobytes()
        return self._prediction

    def supports(self, dt: float) -> Floats:
        """By row: the wrench of contacts that `predict` has counted on."""
        return lasting(dt, self.motion["contact_time"])[:, None] / dt * self.motion["contact"]

    def seats(self, rows: NDArray[np.int64]) -> Floats:
        """After `collide`; see `Dynamics.seats`."""
        assert self._dynamics
        return self._dynamics.seats(rows)

    def collide(self, dt: float) -> None:
        """Finds the contacts. That needs nothing of the liquid, so a GPU solves for the pressure meanwhile."""
        if self._dynamics and self._grounds:
            radii = np.array(self._radii[: self.free])
            for number, ground in self._grounds.items():
                ground.follow(self.placed[number], self._centres[: self.free], radii, 2 * self._top_speed * dt)
            if self._skins != [ground.triangles for ground in self._grounds.values()]:
                self._dynamics = self._compiled()
        if self._dynamics:
            self._dynamics.begin(dt, dt if self._bounds else DRY_STEP, self._top_speed, self._state, self._rotations)

    def advance(self, dt: float, impulses: Floats, paces: Mapping[int, Floats]) -> None:
        """Finds the poses at the end of a substep, given the `impulses` of the liquid and of soft things on the movers.

        `paces` are the mean velocities, by row, at which soft things have taken some through it. One that touches
        nothing else goes so, since a stiff rope changes its pull many times within a substep."""
        self._predicted_for, starts = None, self._pose.copy() if paces else self._pose
        if self._dynamics:
            self._dynamics.end(self._state, self._forces + impulses[: self.free] / dt)
        taken = [(row, velocity) for row, velocity in paces.items() if not self._contact[row].any()]
        for row, velocity in taken + [(row, self._velocity[row]) for row, _ in self._paths]:
            (x, y, z, *quaternion), (u, v, w, *spin) = starts[row].tolist(), velocity.tolist()
            self._pose[row, 3:] = turned(quaternion, spin, dt) if any(spin) else quaternion
            self._pose[row, :3] = x + u * dt, y + v * dt, z + w * dt
        self._turn()

    def complete(self, dt: float) -> None:
        """The rest of `advance`, which the liquid need not wait for."""
        if self._dynamics:
            self._dynamics.complete(self._state, self._rotations[: self.free])
            self._contact_time.fill(dt)
        self._survey()

    def _movers(self, velocities: Floats) -> Movers:
        return Movers(
            self.motion["object"], self._rotations, self._offsets, self._centres, velocities, self._mobilities
        )

    def _turn(self) -> None:
        """These are new arrays each time, so that what has been handed out stays true."""
        self._rotations, self._centres = matrices(self._pose[:, 3:]), self._pose[:, :3].copy()
        self._offsets = self._centres - np.matvec(self._rotations, self._arms)

    def _survey(self) -> None:
        """Finds the top speeds, and the walls that hold each body. For a few movers, a loop beats NumPy."""
        (x0, y0, z0), (x1, y1, z1) = self._bounds or ((math.inf,) * 3,) * 2
        self._top_speed = self.fastest_in_bounds = 0.0
        states = zip(
            self._centres.tolist(), self._velocity.tolist(), self._radii, self.motion["walls"].tolist(), strict=True
        )
        for row, ((x, y, z), (u, v, w, p, q, r), radius, before) in enumerate(states):
            speed = math.hypot(u, v, w) + radius * math.hypot(p, q, r)
            if row < self.free and not speed < RUNAWAY:
                name = label(self._scene.objects[self.numbers[row]].name, self.numbers[row])
                raise BlowUpError(f"objects.{name} has passed {RUNAWAY:,.0f} m/s")
            self._top_speed = max(self._top_speed, speed)
            if max(x0 - x, x - x1, y0 - y, y - y1, z0 - z, z - z1) < radius + LONGEST_SUBSTEP * speed:
                self.fastest_in_bounds = max(self.fastest_in_bounds, speed)
                is_settled = before == walls.EVERY_WALL and y < y1
            else:
                is_settled = before == walls.NO_WALL
            if row < self.free and not is_settled:
                box = self.shapes[self.numbers[row]].posed(self._rotations[row], self._offsets[row]).bounds
                self._walls[row] = walls.holding_walls(self._bounds, box, before)

    def _compiled(self) -> "Dynamics":
        """Recent models are kept, so that a restore, or letting go of a body, compiles none."""
        from tarnlight.physics.bodies.dynamics import Dynamics
        from tarnlight.physics.bodies.model import Plan

        shapes, masses = list(self.shapes), [self.masses[n] for n in self.numbers[: self.free]]
        for number, ground in self._grounds.items():
            shapes[number] = replace(shapes[number], triangles=ground.triangles)
        self._skins = [ground.triangles for ground in self._grounds.values()]
        plan = Plan(self._scene.objects, shapes, self.numbers, self._arms, masses, self._bounds)
        key = plan.key()
        self._models[key] = self._models.pop(key) if key in self._models else Dynamics(plan, self._progress)
        self._models = dict(list(self._models.items())[-KEPT_MODELS:])
        return self._models[key]


def _weighed(number: int, item: types.Object, placed: Placed) -> Mass:
    assert item.body
    with naming(f"objects.{label(item.name, number)}.body"):
        return mass_of(item.body, placed)
