"""A scene's soft objects, and their share of each substep."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Union

import numpy as np
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.geometry.models.pliant import Pliant
from tarnlight.geometry.solid_packer import REACH
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.bodies.walls import NO_WALL, holding_walls
from tarnlight.physics.course import Course, Obstacles
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.movers import Floats, Movers, lasting
from tarnlight.physics.soft.baths import phases_of
from tarnlight.physics.soft.making.pieces import IN_PLACE, Piece
from tarnlight.physics.soft.pacing import Pace
from tarnlight.physics.soft.pins import Pins
from tarnlight.physics.soft.riders import Convoy
from tarnlight.physics.soft.showing import Showing
from tarnlight.physics.soft.solver import Solver, stuffs_of
from tarnlight.scene.constants import GRAVITY
from tarnlight.scene.errors import SimulationError, label, naming
from tarnlight.scene.soft_checks import key_of
from tarnlight.scene.types import Scene

if TYPE_CHECKING:
    from tarnlight.physics.liquid import LiquidSolver
    from tarnlight.physics.waves.solver import WaveSolver

Liquid = Union["LiquidSolver", "WaveSolver", None]
CELLS, FINEST = 40, 0.7  # solids are sampled at so many cells to an object's size, but no finer than so many spacings
MOST_BINS = 24  # along the course
LEAD = 1.0  # seconds of travel that a new course allows for
LOST, FALLING = 20.0, 1.0  # a thing that is so many metres under all else, and sinks at so many a second, is gone
TANGLED = 0.8  # a body that is crushed further may pass through itself, or it could not come undone
SPLASHED = 0.15  # of its area; the water's push on less of a body than this is shared with the rest


class SoftSystem:
    """Its nodes are nowhere until `put`. `scene` may be replaced by one that differs only in what is not built in."""

    def __init__(self, machine: Machine, scene: Scene, pieces: Sequence[Piece], models: dict[int, Pliant]) -> None:
        self._machine, self.scene, self.pieces, liquid = machine, scene, pieces, scene.liquid
        self.rows = {piece.number: k for k, piece in enumerate(pieces)}
        numbers, holders = {item.name: n for n, item in enumerate(scene.objects)}, []
        for piece in pieces:
            with naming(f"objects.{label(piece.item.name, piece.number)}.{key_of(piece.item)}"):
                holders.append(piece.holders(numbers))
                _ = piece.moduli
        self.pins, self._pace = Pins(pieces, holders), Pace(pieces, scene.soft.substeps)
        self._layout = layout = Layout.of(liquid) if liquid else None
        cell = layout.cell if layout and liquid and liquid.solver != "waves" else None
        stuffs = stuffs_of(pieces, cell, self._pace.longest, abs(scene.gravity) * liquid.density if liquid else 0)
        self.solver, self.bulky = (
            Solver(machine, pieces, stuffs, self._pace.longest, scene.soft.iterations),
            np.flatnonzero(stuffs["displaces"]),
        )
        self.solver.nodes.mates = machine.array(self.pins.mates, int)
        self.showing = Showing(machine, self.solver, pieces, self.bulky.tolist(), models)
        self.masses, self._areas = (
            np.array([getattr(it, name).sum() for it in pieces]) for name in ("masses", "areas")
        )
        self._sizes, self._dampings = np.array([(piece.size, piece.table.damping) for piece in pieces]).T
        self._self_collides = np.array([piece.table.self_collision for piece in pieces])
        self._finest = float(stuffs["spacing"].min())
        grain = max(np.maximum(self._sizes / CELLS, FINEST * stuffs["spacing"]).min(), stuffs["radius"].max())
        self.course = Course(machine, np.array([[0.0] * 3, [grain] * 3]), float(grain), MOST_BINS)
        self.origins, self.walls = np.zeros((len(pieces), 3)), np.zeros(len(pieces), np.int64)
        self.borne, self.last_substep = np.zeros((len(pieces), 6)), 0.0
        """Each object's acceleration by all but gravity and the liquid's pressure, over that."""
        self.has_buried, self._present = False, np.ones(len(pieces), bool)
        self._written: tuple[Obstacles, list[int], list[float]] | None = None  # with the riders and the frictions
        self._met: tuple[object, ...] = ()

    def put(self, points: Floats, velocities: Floats) -> None:
        """All the nodes, in the world. Its pins are then to be fastened."""
        self.solver.forget(self.pins.ties)
        self.walls[:], self.borne[:], self.has_buried, self._written = 0, 0, False, None
        self._present[:] = True
        self.rewrite(points, velocities)
        self.course.cover(self._range(LEAD, self._sizes.max()))

    def rewrite(self, points: Floats, velocities: Floats) -> None:
        """The same, but the forces of the last step still hold."""
        starts, is_loose = self.solver.starts, self.pins.holders != IN_PLACE
        self.origins = np.add.reduceat(points, starts[:-1]) / np.diff(starts)[:, None]
        weights = is_loose / np.concatenate([piece.masses for piece in self.pieces])
        places = np.column_stack([points - self.origins.repeat(np.diff(starts), axis=0), weights])
        self.solver.put(places, velocities * is_loose[:, None])
        self.refresh()

    def refasten(self, anchors: Floats) -> None:
        if not np.array_equal(anchors, self.pins.anchors):
            self.pins.anchors, self._written = anchors.copy(), None

    def nodes(self) -> tuple[Floats, Floats]:
        """Their points and velocities."""
        nodes, origins = self.solver.nodes, self.origins.repeat(np.diff(self.solver.starts), axis=0)
        return nodes.places.numpy()[:, :3] + origins, nodes.flights.numpy()["velocity"].astype(float)

    def refresh(self) -> None:
        """After a write to the nodes."""
        self.solver.surveying.run()
        self._take_survey()

    def _take_survey(self) -> None:
        self._machine.wait()
        self.wholes = self.solver.survey.read()
        self.showing.follow(self.origins, self.wholes)

    @property
    def fastest_in_liquid(self) -> float:
        """Of the bodies that displace it."""
        if not (self._layout and len(self.bulky)):
            return 0.0
        (lower, upper), wholes, own = self._layout.bounds, self.wholes, self.bulky
        boxes = self.origins[own, None] + wholes.boxes[own] + self._sizes[own, None, None] * ((-1,), (1,))
        is_near = ((boxes[:, 1] > lower) & (boxes[:, 0] < upper)).all(axis=1)
        return float(wholes.speeds[own][is_near].max(initial=0))

    def movers(self, dt: float = 0.0) -> Movers:
        """Those bodies, as they would go in a substep of `dt` if the liquid did nothing."""
        own, wholes = self.bulky, self.wholes
        centres, mobilities = (self.origins + wholes.centres)[own], np.zeros((len(own), 6, 6))
        mobilities[:, :3, :3] = np.eye(3) / self.masses[own, None, None]
        mobilities[:, 3:, 3:] = np.linalg.inv(wholes.inertias[own])
        velocities = wholes.motions[own] + lasting(dt, self.last_substep) * self.borne[own]
        velocities[:, 1] -= dt * self.scene.gravity
        numbers, turns = np.array(list(self.rows), np.intp)[own], np.tile(np.eye(3), (len(own), 1, 1))
        return Movers(numbers, turns, centres, centres, velocities, mobilities)

    def advance(
        self, time: float, dt: float, seed: int, bodies: Bodies, movers: Movers, impulses: Floats, liquid: Liquid
    ) -> dict[int, Floats]:
        """`movers` are the bodies' as predicted, and then its own. It takes the liquid's `impulses` on them, adds its
        own to the bodies', and gives the paces that `Bodies.advance` takes."""
        solver, before = self.solver, self.wholes
        self._present = self._not_lost(bodies)
        self._meet(bodies, dt)
        corner, rigid = self.course.space.origin, len(bodies.numbers)
        self.course.move(movers, movers)
        self._convoy.set_out(bodies, movers, impulses, dt, corner, self.scene.gravity)
        gains = np.matvec(movers.mobilities[rigid:], impulses[rigid:])
        rounds, steps = self._plan(dt)
        self._tell(time, dt, seed, impulses[rigid:])
        solver.begin.run()
        if not self.has_buried and any(self.pins.moorings):
            self.pins.bury(self._machine, solver.nodes, solver.ground, self.course)
        self.has_buried = True
        if solver.touches:
            solver.touches.age()
        if liquid:
            liquid.read(solver.readings)
        solver.soak.run()
        for _ in range(rounds):
            solver.round.run()
        solver.end.run()
        try:
            self._take_survey()
        except FloatingPointError as error:
            piece = self.pieces[error.args[0]]
            raise SimulationError(f"objects.{label(piece.item.name, piece.number)} blew up at {time:.4f} s") from None
        self.borne[self.bulky] = ((self.wholes.motions - before.motions)[self.bulky] - gains) / dt
        self.borne[self.bulky, 1] += self.scene.gravity
        self.last_substep = dt
        return self._convoy.bring_back(impulses, rounds * steps)

    def _not_lost(self, bodies: Bodies) -> NDArray[np.bool_]:
        """One that has fallen off the world must not set the others' steps, or cost them their precision."""
        heights = self.origins[:, 1]
        is_lost = (heights < heights.max() - LOST) & (self.wholes.motions[:, 1] < -FALLING)
        if is_lost.any():
            floors = [it.bounds[0, 1] for n, it in enumerate(bodies.shapes) if n not in self.rows]
            floors += [self._layout.bounds[0, 1]] if self._layout else []
            is_lost &= heights + self._sizes < min(floors, default=np.inf) - LOST
        return ~is_lost

    def _range(self, seconds: float, margin: float) -> Floats:
        """A box around all that the nodes may reach."""
        boxes, velocities = (
            (self.origins[:, None] + self.wholes.boxes)[self._present],
            self.wholes.motions[self._present],
        )
        ends = np.concatenate([boxes, boxes + seconds * velocities[:, None, :3]], axis=1).reshape(-1, 3)
        margin += (REACH + 1) * self.course.cell
        return np.array([ends.min(axis=0) - margin, ends.max(axis=0) + margin])

    def _meet(self, bodies: Bodies, dt: float) -> None:
        course, wanted = self.course, self._range(dt, 0)
        if (wanted[0] < course.box[0]).any() or (wanted[1] > course.box[1]).any():
            course.cover(self._range(LEAD, self._sizes.max()))
        course.arrange(bodies, True)
        met = course.obstacles, bodies, self.scene
        if self._written and all(map(operator.is_, met, self._met)):
            return
        moving = course.numbers[: course.obstacles.solids.movers]
        riders = moving + [number for number in self.pins.numbers if number not in moving]
        written = course.obstacles, riders, [self.scene.objects[number].friction for number in course.numbers]
        if written != self._written:  # an edit to how things move needs no new programs
            self._convoy, self._written = Convoy(self._machine, riders), written
            self.solver.write(course, self._convoy, self.pins.rows(riders), written[2])
        self._convoy.attach(bodies)
        self._met = met
        self._is_moored = np.array([bool(holders - bodies.rows.keys()) for holders in self.pins.moorings])

    def _plan(self, dt: float) -> tuple[int, int]:
        """A node may cross one cell of the course in a round, and one spacing if it may touch another."""
        course, tick, wholes = self.course, self.solver.tick, self.wholes
        stir, smallest = self._convoy.stir(course.radii, self._range(dt, 0) - course.space.origin, dt)
        tick["stir"], speed = stir, wholes.speeds[self._present].max() + stir + abs(self.scene.gravity) * dt
        strides = max(bool(course.numbers) / course.cell, self.solver.may_touch / self._finest) * speed
        rounds, steps = self._pace.plan(dt, wholes.stiffenings, strides, speed / smallest)
        tick["step"], tick["steps"] = dt / (rounds * steps), steps
        tick["drift"] = np.average(wholes.motions[:, :3], 0, self.masses * self._present)
        return rounds, steps

    def _tell(self, time: float, dt: float, seed: int, impulses: Floats) -> None:
        scene, wholes, tick, parts = self.scene, self.wholes, self.solver.tick, self.solver.parts.rows
        corner, wind = self.course.space.origin, np.array(scene.soft.wind)
        has_strayed = np.abs(wholes.centres).max(axis=1) > self._sizes
        parts["shift"] = wholes.centres * has_strayed[:, None]
        boxes, self.origins = self.origins[:, None] + wholes.boxes, self.origins + parts["shift"]
        parts["offset"], parts["centre"] = self.origins - corner, wholes.centres - parts["shift"]
        parts["velocity"], parts["spin"] = np.hsplit(wholes.motions * ~self._is_moored[:, None], 2)
        parts["fading"], gusts = -np.expm1(-dt * self._dampings), scene.soft.gusts * float(np.linalg.norm(wind))
        parts["calming"] = self._is_moored * self._dampings / GRAVITY
        tick["gravity"], tick["wind"], tick["gusts"], tick["air"] = scene.gravity, wind, gusts, scene.soft.air
        parts["self_collides"] = self._self_collides & self._present & (wholes.crushes < TANGLED)
        tick["water"], tick["water_cell"], parts["walls"] = 0, 1, NO_WALL
        if gusts:
            parts["phases"] = phases_of(self.origins, wind, gusts, time, seed)
        if scene.liquid and (layout := self._layout):
            tick["water"], tick["water_cell"] = scene.liquid.density, layout.cell
            (tick["lower"], tick["upper"]), parts["in_liquid"] = layout.bounds - corner, layout.to_cells(self.origins)
            self.walls[:] = [
                holding_walls(scene.liquid.bounds, *it) for it in zip(boxes, self.walls.tolist(), strict=True)
            ]
            parts["walls"] = self.walls
            self._share_pressure(impulses / dt)

    def _share_pressure(self, wrenches: Floats) -> None:
        """The water strikes a body where that is wet. Once it is all wet, the pressure bears it up as evenly as
        gravity pulls it down."""
        own, wholes, parts = self.bulky, self.wholes, self.solver.parts.rows
        wet = np.minimum(wholes.wet_areas[own] / self._areas[own], 1)[:, None]
        pressures = wrenches[:, :3] * (1 - wet**2) / (np.maximum(wet, SPLASHED) * self._areas[own, None])
        torques = wrenches[:, 3:] - np.cross(wholes.wet_moments[own], pressures)
        parts["pressure"][own] = pressures
        parts["push"][own] = (wrenches[:, :3] - pressures * wholes.wet_areas[own, None]) / self.masses[own, None]
        parts["twist"][own] = np.linalg.solve(wholes.inertias[own], torques[..., None])[..., 0]
