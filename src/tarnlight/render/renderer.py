"""Decides what a picture needs: which pipeline, how many passes, and whether its history still holds."""

from dataclasses import dataclass

import numpy as np
import warp as wp

from tarnlight.geometry.bricks import BrickField
from tarnlight.optics.lens import Lens, aim_lens
from tarnlight.render.film import Print, Prints
from tarnlight.render.pipeline import Pipeline, size_in_bytes
from tarnlight.render.plan import Plan, make_plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.scene.errors import InputError

SETTLING = 8  # real-time passes for a picture that has no history to lean on
LONGEST_GAP = 0.25  # seconds of simulation that a history survives
SHARPEST_TURN = 0.2  # radians, or the same share of the distance to the scene: a camera that jumps more has cut
MOST_PIXELS = 1 << 28  # the denoiser's four entries a pixel are counted in 32 bits


@dataclass(frozen=True)
class Shot:
    """What a picture showed."""

    lens: Lens
    size: tuple[int, int]
    time: float
    revision: int


class Renderer:
    def __init__(self, scenery: Scenery, seed: int) -> None:
        self._scenery, self._machine, self._seed = scenery, scenery.machine, seed
        self._pipeline: Pipeline | None = None
        self._prints = Prints()
        self._last: Shot | None = None
        self._passes = self._history = self._stillness = 0
        self._set_up = False

    def forget(self) -> None:
        """The light has changed, so the real-time history no longer holds."""
        self._history = 0

    def check_size(self, size: tuple[int, int], samples: int | None) -> None:
        plan = self._plan(size, samples)
        if self._pipeline is None or self._pipeline.plan != plan:
            what = f"a picture of {size[0]} x {size[1]}"
            self._machine.require_memory(size_in_bytes(plan), "size", what, "use a smaller size")
            if plan.pixels > MOST_PIXELS:
                raise InputError(f"size: {what} has more than {MOST_PIXELS:,} pixels; use a smaller size")

    def prepare(self, size: tuple[int, int], samples: int | None) -> Pipeline:
        plan = self._plan(size, samples)
        if self._pipeline is None or self._pipeline.plan != plan:
            self._pipeline = None
            self.check_size(size, samples)
            self._pipeline = Pipeline(self._scenery, plan)
            self.forget()
        return self._pipeline

    def render(self, size: tuple[int, int], samples: int | None, time: float, field: "BrickField | None") -> Print:
        scenery, pipeline = self._scenery, self.prepare(size, samples)
        shot = Shot(aim_lens(scenery.scene.camera, scenery.bounds, size, time), size, time, scenery.revision)
        last = self._last if self._last and self._last.size == size else shot
        scenery.begin_frame(field, time, time - last.time, self._seed)
        self._prints.free_film()
        self._machine.compile([*pipeline.program(last=True).kernels(), *scenery.set_up.kernels()])
        if not self._set_up:
            scenery.set_up.run()
            self._set_up = True
        view = self._view(pipeline, shot, last)
        if samples or view.elapsed > LONGEST_GAP or self._cuts(shot.lens, last.lens):
            self.forget()
        if view.elapsed or shot.revision != last.revision or not _same(shot.lens, last.lens):
            self._stillness = 0
        count = samples or (1 if self._history else SETTLING)
        for number in range(count):
            if count > 1:
                self._machine.progress("Rendering", number, count)
            view.sample = number if samples else self._passes
            view.history, view.stillness = self._history, self._stillness
            view.jitter, view.grain = wp.vec2(*pipeline.method.jitter(view.sample)), pipeline.method.grain(number)
            pipeline.view.write(view)
            pipeline.program(last=number == count - 1).run()
            wp.synchronize_device(self._machine.device)
            self._passes, self._history, self._stillness = view.sample + 1, self._history + 1, self._stillness + 1
        if count > 1:
            self._machine.progress("Rendering", count, count)
        self._last = shot
        return self._prints.take(pipeline.film, size)

    def _plan(self, size: tuple[int, int], samples: int | None) -> Plan:
        return make_plan(self._machine, self._scenery.scene.quality, size, bool(samples), self._scenery.branching)

    def _view(self, pipeline: Pipeline, shot: Shot, last: Shot) -> View:
        scene, method, view = self._scenery.scene, pipeline.method, View()
        view.lens, view.previous, view.size = shot.lens, last.lens, wp.vec2i(*shot.size)
        view.key = int(np.random.SeedSequence(self._seed).generate_state(1)[0])
        view.elapsed = shot.time - last.time if scene.liquid else 0.0
        view.bounces, view.events = pipeline.plan.bounces, pipeline.plan.events
        view.patience, view.soften = method.patience, method.soften
        view.level, view.exposure, view.bloom = self._scenery.level, 2.0**scene.camera.exposure, scene.camera.bloom
        return view

    def _cuts(self, lens: Lens, before: Lens) -> bool:
        moved = np.linalg.norm(np.subtract(lens.position, before.position))
        reach = np.abs(self._scenery.bounds - np.array(lens.position)).max()
        turned = np.abs(np.subtract(lens.axes, before.axes)).max()
        zoomed = abs(np.log(lens.pitch / before.pitch))
        return bool(max(moved / reach, turned, zoomed) > SHARPEST_TURN) or lens.fisheye != before.fisheye


def _same(lens: Lens, other: Lens) -> bool:
    return bytes(lens.__ctype__()) == bytes(other.__ctype__())
