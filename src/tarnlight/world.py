"""A running scene: it owns the state, and orders one step and one frame."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from tarnlight.compute.machine import Machine, Progress
from tarnlight.extras import DENOISED_SAMPLES, require_denoiser
from tarnlight.formats.checkpoints import read_checkpoint, write_checkpoint
from tarnlight.formats.output import state_path
from tarnlight.frame import Frame
from tarnlight.geometry.placement import Placed
from tarnlight.handle import Handle
from tarnlight.optics.lens import aim_lens
from tarnlight.optics.light_table import unplaced
from tarnlight.physics.movers import Floats
from tarnlight.reel import Reel
from tarnlight.render.plan import Request
from tarnlight.render.renderer import Renderer
from tarnlight.render.scenery import Scenery, fogs_of
from tarnlight.render.waterscape import Water
from tarnlight.scene import validated, with_values
from tarnlight.scene.edits import camera_named, lighting_edits, with_object, without_object
from tarnlight.scene.errors import InputError, label, naming, suggestion
from tarnlight.scene.types import Object, Scene
from tarnlight.simulation import Simulation, Solver
from tarnlight.snapshot import Snapshot, from_checkpoint, to_checkpoint

if TYPE_CHECKING:
    from tarnlight.physics.particles.pool import Census


class World:
    """Simulates and renders a copy of `scene` on `device`: auto, cpu, cuda or cuda:N.

    `progress(task, done, total)` hears of anything slow. `threads` limits the CPU's; by default it uses every core.
    """

    def __init__(
        self,
        scene: Scene,
        device: str = "auto",
        seed: int = 0,
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> None:
        seed, scene = _checked_seed(seed), validated(scene)
        self._start(Simulation(Machine(device, threads, progress), scene, seed))
        fogs_of(scene)

    def _start(self, simulation: Simulation) -> None:
        self.machine: Machine = simulation.machine
        self._simulation: Simulation = simulation
        self._drawing: tuple[Scenery, Renderer] | None = None
        self._reel = Reel(self.machine)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        device: str = "auto",
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> Self:
        """The world that `save` wrote, on any device."""
        file, machine, world = _checked_path(path), Machine(device, threads, progress), cls.__new__(cls)
        with naming(path):
            state = from_checkpoint(read_checkpoint(file))
            world._start(Simulation(machine, state.scene, state.seed, state.motion, state.time))
            try:
                world.restore(state)
            except KeyError as error:
                raise InputError(f"is damaged: it lacks the liquid's {error}; use another copy") from None
        return world

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._simulation.time

    @property
    def scene(self) -> Scene:
        """A copy of the scene with every edit so far. Its objects are where they start, not where they have moved."""
        return validated(self._simulation.scene)

    @property
    def liquid(self) -> "Solver | None":
        return self._simulation.liquid

    @property
    def simulation(self) -> Simulation:
        """For the viewer, which reads it in every frame."""
        return self._simulation

    @property
    def stillness(self) -> int:
        """The real-time passes since anything in the picture changed."""
        return self._drawing[1].stillness if self._drawing else 0

    def __getitem__(self, key: str | int) -> Handle:
        """The object of that name or index."""
        objects = self._simulation.scene.objects
        if isinstance(key, numbers.Integral) and -len(objects) <= int(key) < len(objects):
            return Handle(self._simulation, int(key))
        names = [item.name for item in objects]
        if isinstance(key, str) and key in names:
            return Handle(self._simulation, names.index(key))
        known = [name for name in names if name]
        remedy = suggestion(key, known) if isinstance(key, str) else f"use a name, or an index below {len(objects)}"
        raise InputError(f"objects: there is no object {key!r}; {remedy}")

    def __iter__(self) -> Iterator[Handle]:
        return iter([Handle(self._simulation, number) for number in range(len(self._simulation.tokens))])

    def __contains__(self, name: object) -> bool:
        return name is not None and any(item.name == name for item in self._simulation.scene.objects)

    def step(self, seconds: float) -> None:
        """Advance exactly `seconds`, in as many substeps as the water and the bodies need."""
        if not isinstance(seconds, float | numbers.Real) or not 0 <= float(seconds) < math.inf:
            raise InputError(f"seconds: cannot step by {seconds!r}; give a finite time from 0 up")
        self._simulation.step(float(seconds))

    def render(
        self,
        size: tuple[int, int] = (1280, 720),
        samples: int | None = None,
        labels: bool = True,
        draft: bool = False,
        denoise: bool = False,
    ) -> Frame:
        """The real-time picture, or with `samples` the mean of that many paths a pixel, which tends to the truth.

        Without `labels` it has no pass but `color`, and takes one ray a pixel less. A `draft` keeps an interactive
        loop even: it is one pass, whatever has changed. `denoise` gives the mean, of 16 paths by default, to a neural
        denoiser, which needs the extra of that name.
        """
        request = _request(size, samples, labels, draft, denoise)
        scenery, renderer = self._stage()
        if scenery.has_moved_lamps and not request.draft:
            scenery.update(scenery.scene, scenery.placed)
            renderer.forget()
        renderer.prepare(request)  # first, so that a picture too large is refused before any work
        liquid = self.liquid
        with liquid.surface.updating() if liquid else nullcontext():
            shot, froth = renderer.aim(request.size, self.time), liquid.froth if liquid else None
        taken = renderer.render(shot, request, Water(liquid.surface.field, froth, liquid.seaway) if liquid else None)
        return self._reel.add(taken, shot, self._simulation.scene.camera, renderer.cuts)

    def interpolate(self, earlier: Frame, later: Frame, share: float = 0.5) -> Frame:
        """The frame that lies `share` of the way from one that `render` gave to the next, both with labels.

        It traces nothing, and has no pass but `color`. Across a cut it repeats the earlier frame.
        """
        return self._reel.between(earlier, later, share)

    def check_size(self, size: tuple[int, int], samples: int | None = None, denoise: bool = False) -> None:
        """Raise the error that `render` would if such a picture does not fit in memory."""
        self._stage()[1].check_size(_request(size, samples, True, False, denoise))

    def viewpoint(self, size: tuple[int, int] = (1280, 720)) -> tuple[Floats, Floats]:
        """Where the camera is now, and the point that it looks at, however they were chosen."""
        camera, bounds = self._simulation.scene.camera, self._stage()[0].framed
        position = aim_lens(camera, bounds, _checked(size, None)[0], self.time).position
        return np.array(position), np.array(camera.look_at or bounds.mean(axis=0))

    def set(self, path: str, value: Any) -> None:
        """Edit the scene live, as in `set("objects.ball.position", (0, 1, 0))`. A refused edit changes nothing.

        The water keeps its state, unless the edit is to its bounds, cell, depth or fill, or to the kind of
        solver or the grid, edges and modes of its waves: then it is poured again.
        """
        self.update([(path, value)])

    def update(self, edits: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        """Several `set`s in order, checked together at the end, so that they may depend on each other."""
        edits = list(edits.items() if isinstance(edits, Mapping) else edits)
        scene = with_values(self._simulation.scene, edits)
        self._simulation.edit(scene, [path for path, _ in edits], self._show)

    def use_camera(self, name: str) -> None:
        """Makes one of the scene's `cameras` its `camera`."""
        self.set("camera", camera_named(self._simulation.scene, name))
        self._cut()

    def use_lighting(self, name: str) -> None:
        """Gives the scene the sky, the lights and the exposure of one of its `lightings`. Nothing else changes."""
        self.update(lighting_edits(self._simulation.scene, name))

    def add(self, item: Object) -> Handle:
        """Adds a copy of `item` after the last object."""
        self._simulation.edit(with_object(self._simulation.scene, item), (), self._show)
        return self[-1]

    def remove(self, key: str | int) -> None:
        """Removes the object of that name or index, but not the water in it. Those after it move up by one."""
        self._simulation.edit(without_object(self._simulation.scene, self[key].index), (), self._show, may_pour=False)

    def heights(self, points: ArrayLike) -> Floats:
        """What a gauge would read at each (x, z): [...] from [..., 2]."""
        liquid, points = self._probe(points, "xz")
        return liquid.heights(points.reshape(-1, 2)).reshape(points.shape[:-1])

    def velocities(self, points: ArrayLike) -> Floats:
        """The liquid's velocity at each point: [..., 3] from [..., 3]."""
        liquid, points = self._probe(points, "xyz")
        return liquid.velocities(points.reshape(-1, 3)).reshape(points.shape)

    def particles(self, key: str | int = 0) -> "Census":
        """The living particles of the emitter of that name or index, and the counts of its pool."""
        if not self._simulation.particles:
            raise InputError("particles: there is no emitter; add a [[particles]] table")
        return self._simulation.particles.census(key)

    def measure(self) -> dict[str, Any]:
        """This instant's entry of a report: time, gauges, bodies and liquid."""
        simulation = self._simulation
        handles = (Handle(simulation, number) for number in sorted(simulation.bodies.numbers))
        keys = "position", "quaternion", "velocity", "spin"
        bodies = {label(it.name, it.index): {key: getattr(it, key).tolist() for key in keys} for it in handles}
        entry: dict[str, Any] = {"time": self.time, "gauges": {}, "bodies": bodies}
        if self.liquid:
            gauges, state = simulation.scene.gauges, self.liquid.measure()
            heights = self.liquid.heights(np.reshape([gauge.at for gauge in gauges], (-1, 2)))
            entry["gauges"] = {gauge.name: float(height) for gauge, height in zip(gauges, heights, strict=True)}
            entry["liquid"] = {"volume": state.volume, "bounds": state.bounds.tolist(), "max_speed": state.max_speed}
            entry["liquid"]["ledger"] = self.liquid.ledger()
            if state.compression is not None:
                entry["liquid"]["compression"] = state.compression
        if simulation.soft:
            soft = (Handle(simulation, number) for number in simulation.soft.rows)
            entry["soft"] = {label(it.name, it.index): it.soft.measure() for it in soft}
        return entry

    def snapshot(self) -> Snapshot:
        """The whole state, edits included, kept on the device."""
        return self._simulation.snapshot()

    def restore(self, snapshot: Snapshot) -> None:
        """Go back, or on, to a snapshot. The same calls then simulate the same bytes as they did before."""
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"snapshot: got a {type(snapshot).__name__}; pass what snapshot() returned")
        self._simulation.restore(snapshot, self._show)
        self._cut()

    def reset(self, seed: int | None = None) -> None:
        """Start the scene, with its edits, again from time 0. The seed stays unless one is given."""
        self._simulation.reset(self._simulation.seed if seed is None else _checked_seed(seed))
        self._cut()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state, with the scene and its files, for `load`. The file appears whole or not at all."""
        write_checkpoint(state_path(_checked_path(path)), to_checkpoint(self.snapshot()))

    def _probe(self, points: ArrayLike, axes: str) -> tuple[Solver, Floats]:
        if not self.liquid:
            raise InputError("points: there is no liquid to probe; add a [liquid] table")
        try:
            array = np.asarray(points, float)
        except (TypeError, ValueError):
            array = np.zeros(1)
        array = array.reshape(0, len(axes)) if array.shape == (0,) else array
        if array.shape[-1:] != (len(axes),) or not np.isfinite(array).all():
            raise InputError(f"points: each must be ({', '.join(axes)}); give finite numbers in rows of {len(axes)}")
        return self.liquid, array

    def _show(self, scene: Scene, placing: Callable[[], list[Placed]]) -> None:
        """Tells the renderer of a scene that is about to be taken up, which it may refuse."""
        if self._drawing is None:
            if _looks(scene) != _looks(self._simulation.scene):
                fogs_of(scene)
            return
        (scenery, renderer), before, placed = self._drawing, self._simulation.placed, placing()
        is_edited = scene is not scenery.scene
        is_remade = any(was.model is not now.model for was, now in zip(before, placed, strict=False))
        if is_remade or (is_edited and (_looks(scene) != _looks(scenery.scene) or any(map(_jumps, before, placed)))):
            scenery.update(scene, placed)
            renderer.forget()
            self._reel.cut()
        elif is_edited and scene.lights != scenery.scene.lights:
            scenery.move_lamps(scene)
        scenery.moves += scene.particles != scenery.scene.particles
        scenery.scene = scene

    def _cut(self) -> None:
        self._reel.cut()
        if self._drawing:
            scenery, renderer = self._drawing
            if scenery.seed != self._simulation.seed:
                scenery.seed, scenery.revision = self._simulation.seed, scenery.revision + 1
            renderer.forget()

    def _stage(self) -> tuple[Scenery, Renderer]:
        """Made on first use, so that a run which only simulates loads no sky and builds no hierarchy."""
        simulation = self._simulation
        if self._drawing is None:
            scenery = Scenery(self.machine, simulation.scene, simulation.placed, simulation.seed)
            self._drawing = scenery, Renderer(scenery)
        if simulation.soft:
            simulation.soft.showing.pose()
        self._drawing[0].move(simulation.placed)
        self._drawing[0].particles = simulation.particles.sightings if simulation.particles else ()
        return self._drawing


def _looks(scene: Scene) -> tuple[object, ...]:
    """All that the renderer builds on: everything but poses, the camera, and what only physics reads."""
    liquid = scene.liquid and replace(scene.liquid, inlets=[], drains=[], density=1, viscosity=0, tension=0, flip=0)
    objects = [(item.shape, item.scale, item.material, item.scatter) for item in scene.objects]
    air = scene.sky, scene.clouds, scene.visibility, scene.media
    return air, list(map(unplaced, scene.lights)), scene.quality, liquid, objects


def _jumps(before: Placed, after: Placed) -> bool:
    """Whether an object has moved by more than its own size."""
    return before is not after and math.dist(before.offset, after.offset) > math.dist(*before.bounds)


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral)


def _checked_seed(seed: int) -> int:
    if not _is_whole(seed) or seed < 0:
        raise InputError(f"seed: {seed!r} is not a whole number from 0 up")
    return int(seed)


def _checked_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path: got a {type(path).__name__}; give the path of a file")
    return Path(os.path.expanduser(path))


def _request(size: tuple[int, int], samples: int | None, labels: bool, draft: bool, denoise: bool) -> Request:
    size, samples = _checked(size, samples)
    if denoise:
        require_denoiser("denoise")
        samples = samples or DENOISED_SAMPLES
    return Request(size, samples, bool(labels), bool(draft and not samples), denoised=bool(denoise))


def _checked(size: tuple[int, int], samples: int | None) -> tuple[tuple[int, int], int | None]:
    sides = tuple(size) if isinstance(size, Iterable) else ()
    if len(sides) != 2 or not all(_is_whole(side) and side > 0 for side in sides):
        raise InputError(f"size: {size!r} is not a picture's size; give (width, height) in whole pixels")
    if samples is not None and not (_is_whole(samples) and 0 < samples < 1 << 31):
        raise InputError(f"samples: {samples!r} is not a number of paths; give a whole number from 1 up")
    return (int(sides[0]), int(sides[1])), samples and int(samples)
