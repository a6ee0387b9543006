"""The part of a world that moves: it steps its parts in order, and takes edits and snapshots."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Union

import numpy as np

from tarnlight.carvings import Carving, Carvings
from tarnlight.compute.machine import Machine
from tarnlight.formats.grids import read_grid
from tarnlight.geometry.placement import Placed, Placer, ghost_at
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.bodies.motion import STILL, BlowUpError, Motion, first_row, move_anchor
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.physics.movers import LONGEST_SUBSTEP
from tarnlight.revision import Revision
from tarnlight.scene.checks import GridFile, files_of
from tarnlight.scene.emitters import LONGEST_UPDATE
from tarnlight.scene.errors import InputError, SimulationError, label, naming
from tarnlight.scene.scatter_checks import ground_of, seed_of
from tarnlight.scene.sea_state import has_waves, waves_of
from tarnlight.scene.soft_checks import supple_of
from tarnlight.scene.solver_checks import is_smoothed
from tarnlight.scene.types import Liquid, Scene, Terrain, Voxels
from tarnlight.snapshot import Snapshot

if TYPE_CHECKING:
    from tarnlight.geometry.voxels.brushes import Brushes
    from tarnlight.physics.particles.system import ParticleSystem
    from tarnlight.physics.soft.keeping import Keeper
    from tarnlight.physics.soft.system import SoftSystem
    from tarnlight.physics.waves.solver import WaveSolver

REPORTED_STEP = 0.25  # seconds of simulation between reports of progress
SHORTEST_STEP = 1e-9  # seconds; a shorter one is what rounding has left of a difference of times
MOST_MOVING_CELLS = 1 << 18  # of a liquid, in the box of moving voxels; more would be sampled too coarsely
# No part of the simulation reads these.
UNFELT = "camera", "cameras", "exposure", "lights", "quality", "visibility"
Solver = Union[LiquidSolver, "WaveSolver"]
Approval = Callable[[Scene, Callable[[], list[Placed]]], None]


class Simulation:
    """`scene` is a checked one. It is never changed, but replaced, so that snapshots can share it."""

    def __init__(self, machine: Machine, scene: Scene, seed: int, motion: Motion = STILL, time: float = 0.0) -> None:
        self.machine, self.seed, self.time = machine, seed, time
        self._placer = Placer(machine)
        self.files = self._with_files({}, scene)
        """By path: all that the scene has read."""
        self._rest = self._place(scene)
        self.carvings = Carvings()
        self.bodies = Bodies(scene, self._rest, motion, time, machine.progress)
        self.soft = self._keeper.started(scene, self.bodies.placed) if _has_soft(scene) else None
        self.liquid = self._pour(scene, _in_liquid(self.bodies, self.soft), seed)
        _check_moving_voxels(scene, self.bodies, self.liquid)
        self.wrenches = np.zeros((len(scene.objects), 6))
        """The liquid's mean force on each object over the last step, and its torque about the placement's offset."""
        self._name(scene, tuple(object() for _ in scene.objects))
        self.particles = self._particles_for(scene, None)
        if self.particles:
            self.particles.reset(seed, self.bodies, self.liquid)

    @property
    def placed(self) -> list[Placed]:
        """Every object as it is drawn now."""
        return _in_view(self.bodies, self.soft)

    @cached_property
    def _keeper(self) -> "Keeper":
        from tarnlight.physics.soft.keeping import Keeper

        return Keeper(self.machine, self._placer)

    def step(self, seconds: float) -> None:
        if seconds < SHORTEST_STEP:
            self.time += seconds
            return
        self._flow(seconds)
        bodies, liquid, end, left = self.bodies, self.liquid, self.time + seconds, seconds
        # A projection also answers for the motion of the substep before it, so a shorter step borrows from that.
        reported, window = seconds, max(seconds, liquid.last_substep if liquid else 0.0)
        bodies.begin_step(seconds)
        if particles := self.particles:
            particles.begin_step(bodies)
        soft, soaks = self.soft, np.zeros_like(self.wrenches)
        usual = LONGEST_SUBSTEP if bodies.numbers or soft else LONGEST_UPDATE
        while left > 0 and (liquid or bodies.numbers or soft or particles):
            fastest = max(bodies.fastest_in_bounds, soft.fastest_in_liquid if soft else 0)
            longest = liquid.longest_substep(fastest) if liquid else usual
            dt = left / max(math.ceil(left / longest - 1e-6), 1)
            left -= dt
            try:
                if liquid or bodies.numbers or soft:
                    self._substep(dt, is_last=left <= 0)
            except BlowUpError as error:
                raise SimulationError(f"the bodies blew up at {self.time:.4f} s: {error}") from None
            self.time = end - left
            if soft and liquid:
                soaks[list(soft.rows)] += soft.wholes.soaks
            if particles:
                particles.follow(dt, left <= 0, bodies, liquid)
            if reported - left > REPORTED_STEP or (left <= 0 and reported < seconds):
                self.machine.progress("Simulating", seconds - left, seconds)
                reported = left
        self.time = end
        if liquid:
            self.wrenches = (liquid.take_impulses() + soaks + self.wrenches * (window - seconds)) / window
            liquid.finish()

    def _flow(self, seconds: float) -> None:
        """Ticks the water of each volume of voxels, which meets nothing else."""
        for number in self.bodies.volumes:
            shape, tree = self.scene.objects[number].shape, self.bodies.shapes[number].voxels
            assert isinstance(shape, Voxels) and tree
            flow = self.carvings.flow_of(number)
            if not (shape.flowing and (shape.springs or tree.journal.stirs_water or (flow and flow.is_moving))):
                continue
            from tarnlight.physics.voxel_water.springs import ticks_between

            flow, ticks = self.opened(number).flow, ticks_between(self.time, self.time + seconds)
            assert flow
            for done, tick in enumerate(ticks, 1):
                flow.tick(tick, self.scene.objects[number], self._rest[number])
                if len(ticks) > 1:
                    self.machine.progress("Moving voxel water", done, len(ticks))

    def _substep(self, dt: float, is_last: bool) -> None:
        bodies, liquid, soft = self.bodies, self.liquid, self.soft
        if liquid and not (bodies.numbers or soft):
            liquid.project(dt)
            liquid.advance(dt)
            return
        movers, bulky = bodies.predict(self.time, dt), soft if soft and len(soft.bulky) else None
        movers = movers.joined(bulky.movers(dt)) if bulky else movers
        if liquid:
            impulses = liquid.project(dt, movers, bodies.collide, bodies.feelers)
        else:
            impulses = np.zeros(movers.velocities.shape)
            bodies.collide(dt)
        paces = soft.advance(self.time, dt, self.seed, bodies, movers, impulses, liquid) if soft else {}
        bodies.advance(dt, impulses, paces)
        if is_last:
            bodies.end_step()
        if liquid:
            movers = bodies.movers.joined(bulky.movers()) if bulky else bodies.movers
            liquid.advance(dt, movers, partial(self._look_ahead, liquid, dt, not bulky))
        else:
            bodies.complete(dt)

    def _look_ahead(self, liquid: Solver, dt: float, is_rigid: bool) -> None:
        """While a GPU moves the water, begins the next substep, in case it is as long and nothing is edited."""
        bodies = self.bodies
        bodies.complete(dt)
        bodies.soak(liquid.wetness(len(bodies.feelers)))
        if bodies.is_foreseeable and is_rigid:
            liquid.aim(bodies.predict(self.time + dt, dt), bodies.feelers)

    def edit(self, scene: Scene, paths: Sequence[str], approve: Approval, may_pour: bool = True) -> None:
        """Whatever can refuse the scene, `approve` included, comes first, so that a refusal changes nothing."""
        if paths and all(path.partition(".")[0] in UNFELT for path in paths):
            approve(scene, lambda: self.placed)
            self.scene = scene
            return
        old, revision = self.scene, Revision(self.scene, scene, paths)
        files, rest, bodies, carvings = self._with_files(self.files, scene), self._rest, self.bodies, self.carvings
        if left := {it.path for _, it in files_of(old, ["media"])}:  # a grid for each frame must not fill the memory
            left -= {it.path for _, it in files_of(scene)}
            files = {path: data for path, data in files.items() if path not in left}
        if not revision.only_tunes or _bounds(old) != _bounds(scene):
            rest, motion = self._place(scene, revision), revision.carried(bodies.motion, self.time)
            if _bounds(old) != _bounds(scene):
                motion["walls"] = 0
            carvings = carvings.carried(revision.sources, self._rest, rest)
            bodies = Bodies(scene, carvings.applied(rest), motion, self.time, self.machine.progress, bodies)
        soft = self._soft_for(scene, bodies, revision)
        liquid = self._liquid_for(scene, _in_liquid(bodies, soft), self.seed) if may_pour else self.liquid
        _check_moving_voxels(scene, bodies, liquid)
        if liquid and _pouring(scene.liquid) != _pouring(old.liquid):
            liquid.ledger()  # pours now: new fills may overflow their vessel, and old ones may be about to lose it
        elif liquid:
            liquid.approve(scene)
        particles = self._particles_for(scene, self.particles)
        approve(scene, partial(_in_view, bodies, soft))
        if liquid and liquid is self.liquid:
            if scene.liquid != old.liquid or scene.gravity != old.gravity or not revision.only_tunes:
                liquid.retune(scene)
            if revision.reshapes or soft is not self.soft:
                liquid.set_solids(_in_liquid(bodies, soft))
        bodies.retune(scene)
        self.soft = soft
        if soft:
            soft.scene = scene
        self.files, self._rest, self.bodies, self.liquid, self.carvings = files, rest, bodies, liquid, carvings
        tokens = self.tokens
        if not revision.is_in_order:
            tokens = tuple(object() if source is None else tokens[source] for source in revision.sources)
            wrenches = [np.zeros(6) if source is None else self.wrenches[source] for source in revision.sources]
            self.wrenches = np.reshape(wrenches, (-1, 6))
        if not liquid:
            self.wrenches = np.zeros_like(self.wrenches)
        self._name(scene, tokens)
        self.particles = particles
        if particles:
            particles.carry_on(self.seed, bodies, liquid)

    def hold(self, number: int, is_held: bool) -> None:
        """A held object goes only where it is driven."""
        motion, row, objects = self.bodies.motion.copy(), self.bodies.rows.get(number), self.scene.objects
        if supple_of(objects[number]):
            name = label(objects[number].name, number)
            raise InputError(f"objects.{name}: is soft, so it cannot be driven; pin it to an object, and drive that")
        if objects[number].scatter or any(ground_of(item, objects) is objects[number] for item in objects):
            name = label(objects[number].name, number)
            raise InputError(f"objects.{name}: scattered copies and their ground stay where they are; set its position")
        if row is None:
            row, motion = len(motion), np.concatenate([motion, first_row(number, self.scene.objects[number], 0)])
        move_anchor(motion[row : row + 1], np.zeros(3))
        if not is_held:
            placed = self.bodies.placed[number]
            arm = placed.offset + placed.rotation @ self.bodies.masses[number].centre - motion["pose"][row, :3]
            motion["velocity"][row, :3] += np.cross(motion["velocity"][row, 3:], arm)
        motion["held"][row], motion["target"][row], motion["walls"][row] = is_held, motion["pose"][row], 0
        self._remake_bodies(motion)

    def opened(self, number: int) -> Carving:
        """An object's voxels, ready to change."""
        tree = self.bodies.shapes[number].voxels
        assert tree
        carving = self.carvings.opened(number, tree)
        if carving.tree is not tree:
            self._remake_bodies(self.bodies.motion)
            if tree is self._rest[number].voxels and all(item.voxels is not tree for item in self.bodies.shapes):
                tree.park()  # only `reset` wants it
        return carving

    @contextmanager
    def carving(self, number: int) -> Iterator["Brushes"]:
        """Gives the brushes of an object's voxels, and then tells the water of what they did."""
        brushes = self.opened(number).brushes
        assert brushes
        yield brushes
        self.bodies.unbury(number)
        self.reshaped()

    def reshaped(self) -> None:
        """Tells the water that a solid has changed its shape, or jumped."""
        if self.liquid:
            self.liquid.set_solids(_in_liquid(self.bodies, self.soft))

    def snapshot(self) -> Snapshot:
        liquid, motion = self.liquid.state() if self.liquid else {}, self.bodies.motion.copy()
        voxels, waters = self.carvings.shared()
        named = {table.path: list(self._placer.companions(table)) for _, table in files_of(self.scene)}
        return Snapshot(
            self.time,
            self.seed,
            self.scene,
            self.tokens,
            motion,
            self.wrenches,
            liquid,
            voxels,
            waters,
            self.files,
            named,
            self.particles.state() if self.particles else {},
            self._keeper.state_of(self.soft) if self.soft else {},
        )

    def restore(self, state: Snapshot, approve: Approval) -> None:
        scene, rest, bodies, roles = state.scene, self._rest, self.bodies, ["object", "held"]
        for path, data in state.files.items():
            if self.files.get(path, data) != data:
                raise InputError(f"snapshot: {path} was another file when it was taken; restore it in a new World")
        if particles := self._particles_for(scene, self.particles):
            particles.approve(state.particles)
        revision = Revision(self.scene, scene)
        soft = self._keeper.restored(scene, state.soft, self.soft, revision.sources) if _has_soft(scene) else None
        is_alike = scene is self.scene and np.array_equal(bodies.motion[roles], state.motion[roles])
        rest = rest if is_alike else self._place(scene, revision)
        carvings = Carvings.restored(state.voxels, state.waters, rest)
        if is_alike and carvings.trees == self.carvings.trees:
            bodies.motion[:] = state.motion
            bodies.refresh()
        else:
            bodies = Bodies(scene, carvings.applied(rest), state.motion, state.time, self.machine.progress, bodies)
        liquid = self._liquid_for(scene, _in_liquid(bodies, soft), state.seed)
        approve(scene, partial(_in_view, bodies, soft))
        self.soft = soft
        if soft:
            self._keeper.load_state(soft, scene, state.soft)
        if liquid:
            if scene is not self.scene:
                liquid.retune(scene)
            liquid.load_state(state.liquid, _in_liquid(bodies, soft))
        self.files, self._rest, self.bodies, self.liquid = {**self.files, **state.files}, rest, bodies, liquid
        self.time, self.seed, self.wrenches, self.carvings = state.time, state.seed, state.wrenches, carvings
        self._name(scene, state.tokens)
        self.particles = particles
        if particles:
            particles.load_state(state.particles, state.seed)

    def reset(self, seed: int) -> None:
        self.bodies = Bodies(self.scene, self._rest, STILL, 0.0, self.machine.progress, self.bodies)
        if self.soft:
            self._keeper.restart(self.soft, self.scene, self.bodies.placed)
        if self.liquid:
            self.liquid.reset(seed, _in_liquid(self.bodies, self.soft))
        self.time, self.seed, self.wrenches, self.carvings = 0.0, seed, np.zeros_like(self.wrenches), Carvings()
        if self.particles:
            self.particles.reset(seed, self.bodies, self.liquid)

    def _remake_bodies(self, motion: Motion) -> None:
        rest = self.carvings.applied(self._rest)
        bodies = Bodies(self.scene, rest, motion, self.time, self.machine.progress, self.bodies)
        _check_moving_voxels(self.scene, bodies, self.liquid)
        self.bodies = bodies

    def _name(self, scene: Scene, tokens: tuple[object, ...]) -> None:
        self.scene, self.tokens = scene, tokens
        self.numbers = {token: number for number, token in enumerate(tokens)}

    def _place(self, scene: Scene, revision: Revision | None = None) -> list[Placed]:
        """Objects that stand as they did keep their placement."""
        sources = revision.sources if revision else [None] * len(scene.objects)
        return [
            self._rest[m] if m is not None and _pose(self.scene, m) == _pose(scene, n) else self._placed(scene, n)
            for n, m in enumerate(sources)
        ]

    def _placed(self, scene: Scene, number: int) -> Placed:
        item = scene.objects[number]
        if supple_of(item):
            return ghost_at(item.position)
        key = "scatter" if item.scatter else "shape" if isinstance(item.shape, Terrain | Voxels) else None
        with naming(f"objects.{label(item.name, number)}.{key}") if key else nullcontext():
            if not item.scatter:
                return self._placer.place(item)
            ground = ground_of(item, scene.objects)
            return self._placer.scatter(
                item, seed_of(scene.objects, number), self._placer.place(ground) if ground else None
            )

    def _with_files(self, files: Mapping[str, bytes], scene: Scene) -> Mapping[str, bytes]:
        """Each file is kept as it is first seen, so that a checkpoint holds what was simulated."""
        for key, table in files_of(scene):
            if table.path not in files:
                with naming(key):
                    if isinstance(table, GridFile):
                        read_grid(table.table)  # refuses one that is too large before it is held
                    try:
                        files = {**files, table.path: Path(table.path).read_bytes()}
                    except OSError as error:
                        raise InputError(f"{table.path}: cannot be read ({error.strerror}); correct the path") from None
            if not (own := self._placer.companions(table)).keys() <= files.keys():
                files = {**own, **files}
        return files

    def _particles_for(self, scene: Scene, earlier: "ParticleSystem | None") -> "ParticleSystem | None":
        if not scene.particles:
            return None
        from tarnlight.physics.particles.system import ParticleSystem

        return ParticleSystem(self.machine, scene, earlier)

    def _soft_for(self, scene: Scene, bodies: Bodies, revision: Revision) -> "SoftSystem | None":
        if not _has_soft(scene):
            return None
        if not self.soft:
            return self._keeper.started(scene, bodies.placed)
        touched = {touch.number: touch.axes for touch in revision.touches}
        return self._keeper.edited(scene, bodies, self.soft, revision.sources, touched)

    def _liquid_for(self, scene: Scene, placed: list[Placed], seed: int) -> Solver | None:
        is_same = _pouring(scene.liquid) == _pouring(self.scene.liquid)
        return self.liquid if is_same else self._pour(scene, placed, seed)

    def _pour(self, scene: Scene, placed: list[Placed], seed: int) -> Solver | None:
        if scene.liquid is None:
            return None
        if scene.liquid.solver == "waves":
            from tarnlight.physics.waves.solver import WaveSolver

            return WaveSolver(self.machine, scene, placed, seed)
        if scene.liquid.solver == "hybrid":
            from tarnlight.physics.hybrid.solver import HybridSolver

            return HybridSolver(self.machine, scene, placed, seed)
        if is_smoothed(scene.liquid):
            from tarnlight.physics.liquid.smoothed.solver import SmoothedSolver

            return SmoothedSolver(self.machine, scene, placed, seed)
        return LiquidSolver(self.machine, scene, placed, seed)


def _has_soft(scene: Scene) -> bool:
    return any(map(supple_of, scene.objects))


def _in_view(bodies: Bodies, soft: "SoftSystem | None") -> list[Placed]:
    return _among(bodies.placed, soft.showing.in_view()) if soft else bodies.placed


def _in_liquid(bodies: Bodies, soft: "SoftSystem | None") -> list[Placed]:
    return _among(bodies.placed, soft.showing.in_liquid()) if soft else bodies.placed


def _among(placed: list[Placed], others: Mapping[int, Placed]) -> list[Placed]:
    return [others.get(number, item) for number, item in enumerate(placed)]


def _check_moving_voxels(scene: Scene, bodies: Bodies, liquid: Solver | None) -> None:
    for number in bodies.rows.keys() & bodies.volumes:
        shape, name = bodies.shapes[number], label(scene.objects[number].name, number)
        if liquid and (cells := np.prod(2 * shape.extent * shape.stretch / liquid.cell + 3)) > MOST_MOVING_CELLS:
            raise InputError(
                f"objects.{name}: spans {cells:,.0f} cells of the liquid, and voxels that move may span "
                f"{MOST_MOVING_CELLS:,}; keep it still, or give the part that moves its own object"
            )


def _pose(scene: Scene, number: int) -> list[tuple[object, ...]]:
    """Of an object, and of the ground that it is scattered on."""
    items = scene.objects[number], ground_of(scene.objects[number], scene.objects)
    seed = seed_of(scene.objects, number)
    return [(it.shape, it.position, it.rotation, it.scale, it.scatter, seed, not supple_of(it)) for it in items if it]


def _bounds(scene: Scene) -> object:
    return scene.liquid and scene.liquid.bounds


def _pouring(liquid: Liquid | None) -> tuple[object, ...] | None:
    if liquid is None:
        return None
    waves = waves_of(liquid)
    grid = (liquid.solver, waves.points, waves.order, waves.edges, waves.modes) if has_waves(liquid) else None
    return liquid.bounds, liquid.cell, liquid.depth, liquid.fill, grid, is_smoothed(liquid)
