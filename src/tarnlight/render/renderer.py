"""Decides what a picture needs: which pipeline, how many passes, and whether its history still holds."""

import math
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.random import seeded_key
from tarnlight.compute.tasks import Tasks
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import Pose, aim_lens
from tarnlight.optics.waters import scattering_of
from tarnlight.render.film import Film, Print, Prints
from tarnlight.render.haze import CONTRAST
from tarnlight.render.murk import murk_glow
from tarnlight.render.pipeline import Pipeline, size_in_bytes
from tarnlight.render.plan import Plan, Request, make_plan
from tarnlight.render.realtime import RealTime
from tarnlight.render.reuse.stirs import Stirring
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import CARVED, FIRST_SCOUT, MOVED, RELIT
from tarnlight.render.waterscape import Water
from tarnlight.scene.errors import InputError

SETTLING = 8  # real-time passes for a picture that has no history to lean on
UNSETTLED = 40  # passes after an edit to voxels, in which the light from before it fades
LONGEST_GAP = 0.25  # seconds of simulation that a history survives
QUICK = 0.025  # and that may pass between hurried frames
SHARPEST_TURN = 0.2  # radians, or the same share of the distance to the scene: a camera that jumps more has cut
NEARNESS, FARTHEST = 0.15, 3.0  # of the scene's size, and in metres; see `Moment`
MOST_PIXELS = 1 << 28  # the denoiser's four entries a pixel are counted in 32 bits


@dataclass(frozen=True)
class Shot:
    """What a picture showed."""

    lens: Pose
    media: int  # see `Scenery.media_at`
    size: tuple[int, int]
    time: float
    revision: tuple[int, int]  # counts the edits to the scene, and the moves
    carvings: int
    lamp_moves: int


class Renderer:
    def __init__(self, scenery: Scenery) -> None:
        self._scenery, self._machine = scenery, scenery.machine
        self._pipeline: Pipeline | None = None
        self._planned: tuple[object, Plan] | None = None
        self._prints = Prints()
        self._last: Shot | None = None
        self._passes = self._history = self._stillness = self._repose = self._calm = self._media = 0
        self._set_up = False
        self._glow: tuple[int, object] = -1, None

    @property
    def stillness(self) -> int:
        """The passes since anything moved, or the history was dropped."""
        return min(self._stillness, self._history)

    def forget(self) -> None:
        """The light has changed, so the real-time history no longer holds."""
        self._history = self._repose = self._calm = 0

    def check_size(self, request: Request) -> None:
        plan = self._plan(request)
        if self._pipeline is None or self._pipeline.plan != plan:
            what = f"a picture of {plan.shown[0]} x {plan.shown[1]}"
            self._machine.require_memory(size_in_bytes(plan), "size", what, "use a smaller size")
            if plan.shown_pixels > MOST_PIXELS:
                raise InputError(f"size: {what} has more than {MOST_PIXELS:,} pixels; use a smaller size")

    def prepare(self, request: Request) -> Pipeline:
        plan = self._plan(request)
        if self._pipeline is None or self._pipeline.plan != plan:
            self._pipeline = None
            self.check_size(request)
            self._pipeline = Pipeline(self._scenery, plan)
            self.forget()
        return self._pipeline

    def aim(self, size: tuple[int, int], time: float) -> Shot:
        """Places the objects and the lens, which need not wait for the liquid's surface."""
        scenery = self._scenery
        scenery.pose(time)
        lens = aim_lens(scenery.scene.camera, scenery.framed, size, time)
        changes = (scenery.revision, scenery.moves), scenery.carvings, scenery.lamp_moves
        return Shot(lens, scenery.media_at(lens.position), size, time, *changes)

    def render(self, shot: Shot, request: Request, water: Water | None) -> Print:
        (size, samples, labelled, draft, *_), time, lens = request, shot.time, shot.lens
        scenery, pipeline = self._scenery, self.prepare(request)
        last = self._last if self._last and self._last.size == size else shot
        is_carved = shot.carvings != last.carvings
        elapsed = time - last.time if water or scenery.particles or shot.revision[1] != last.revision[1] else 0.0
        scenery.begin_frame(water, time, elapsed, lens, bool(samples))
        film = self._prints.free_film(pipeline.films)
        if not self._set_up:
            self._machine.compile(
                [
                    *pipeline.program(film, True, labelled).kernels(),
                    *scenery.set_up.kernels(),
                    *pipeline.spare_kernels(bool(water and water.froth)),
                ]
            )
            scenery.set_up.run()
            self._set_up = True
        gap = time - last.time if is_carved else elapsed
        if samples or not 0 <= gap <= LONGEST_GAP or (not draft and self.cuts(lens, last.lens)):
            self.forget()
        if ((water or scenery.particles) and elapsed) or shot.revision != last.revision or shot.lens != last.lens:
            self._stillness, self._repose = 0, min(self._repose, 0)
        edited = scenery.voxels.take_edited(scenery.placed)
        if edited.any() and self._history:
            self._repose = -UNSETTLED
        if edited.any() or shot.revision != last.revision:
            self._calm = 0
        if is_carved or self._repose < 0:
            self._stillness = 0
        moment, camera = pipeline.moment, scenery.scene.camera
        for name, pose in ("lens", lens), ("previous", last.lens):
            pipeline.shown_moment[name], moment[name] = pose, pipeline.plan.traced(pose)
        moment["key"], moment["elapsed"] = seeded_key(scenery.seed), elapsed
        self._media, moment["shifted"] = shot.media, MOVED if shot.revision != last.revision else CARVED * is_carved
        moment["edited"], moment["edited_reach"] = edited
        moment["upheaval"] = RELIT if shot.lamp_moves != last.lamp_moves else scenery.upheaval()
        if isinstance(pipeline.method, RealTime) and pipeline.method.reuse.is_on:
            pipeline.method.reuse.stir(self._stirrings(edited, moment["upheaval"] == RELIT))
        moment["haze"], moment["glow"] = CONTRAST / (scenery.scene.visibility or math.inf), scenery.glow
        moment["murk"], moment["murk_glow"], moment["surface"] = self._murk()
        moment["least_red"] = scenery.least_red
        if pipeline.media:
            moment["turbid"] = sum(scattering_of(scenery.scene.liquid)) / 3
            pipeline.media.begin_frame()
            moment["nearness"] = pipeline.plan.has_fog * min(NEARNESS * math.dist(*scenery.framed.tolist()), FARTHEST)
        shown = pipeline.shown_moment
        shown["exposure"], shown["bloom"] = 2.0 ** (camera.exposure + scenery.scene.exposure), camera.bloom
        self._expose(pipeline, film, request)
        while pipeline.outgrown():
            self.forget()
            self._expose(pipeline, film, request)
        pipeline.finish(film)
        self._last = shot
        return self._prints.take(film, size, labelled)

    def _stirrings(self, edited: NDArray[np.float64], is_relit: bool) -> list[Stirring]:
        """Of all that has changed since the previous frame."""
        if is_relit:
            return [(np.array([[-FAR] * 3, [FAR] * 3]), 0.0)]
        carved = [(np.array([edited[0] - edited[1], edited[0] + edited[1]]), 0.0)] if edited.any() else []
        return self._scenery.stirrings() + carved

    def _murk(self) -> tuple[float, object, float]:
        scenery, liquid = self._scenery, self._scenery.scene.liquid
        if not (liquid and liquid.visibility):
            return 0.0, 0.0, 0.0
        if self._glow[0] != scenery.revision:
            self._glow = scenery.revision, murk_glow(scenery)
        surface = liquid.bounds[0][1] + liquid.depth if liquid.depth else -FAR
        return CONTRAST / liquid.visibility, self._glow[1], surface

    def _expose(self, pipeline: Pipeline, film: Film, request: Request) -> None:
        _, samples, labelled, draft, *_ = request
        if pipeline.plan.view != "picture":
            self._run_pass(pipeline, pipeline.program(film, True, labelled))
            self._history, self._stillness = self._history + 1, self._stillness + 1
            return
        techniques, count = pipeline.plan.techniques, samples or 1
        if self._scenery.scene.quality.temporal and not (samples or draft):
            count = techniques.passes * (1 if self._history else round(SETTLING / techniques.scale))
        if samples:
            self._passes = -FIRST_SCOUT
        if not self._history:
            self._scout(pipeline)
        for number in range(count):
            if count > 1:
                self._machine.progress("Rendering", number, count)
            pipeline.moment["hurried"] = count == 1 and not samples and pipeline.moment["elapsed"] < QUICK
            pipeline.moment["settling"], last = count > 1, number == count - 1
            self._run_pass(pipeline, pipeline.program(film, last, last and labelled))
            pipeline.moment["edited_reach"] = pipeline.moment["upheaval"] = 0
            self._history, self._stillness, self._repose = self._history + 1, self._stillness + 1, self._repose + 1
        if count > 1:
            self._machine.progress("Rendering", count, count)

    def _scout(self, pipeline: Pipeline) -> None:
        pipeline.forget_seen()
        pipeline.moment["hurried"] = 0
        pipeline.moment["level"] = 1e-30  # until it is measured, no light is too faint to matter
        for scouting in range(FIRST_SCOUT, 0, -1):
            pipeline.moment["scouting"] = scouting
            self._run_pass(pipeline, pipeline.scout())
        pipeline.moment["scouting"], pipeline.moment["level"] = 0, pipeline.method.scouted_level()

    def _run_pass(self, pipeline: Pipeline, program: Tasks) -> None:
        moment, method = pipeline.moment, pipeline.method
        moment["sample"], moment["history"], moment["stillness"] = self._passes, self._history, self._stillness
        moment["jitter"], moment["grain"] = method.jitter(self._passes), method.grain(self._passes)
        moment["repose"], moment["calm"], moment["media"] = self._repose, self._calm, self._media
        if not (pipeline.plan.converging or self._scenery.scene.quality.temporal):
            moment["history"], moment["jitter"] = 0, (0.5, 0.5)
        sight = self._scenery.sight
        sight["eye"], sight["sample"], sight["culls"] = moment["lens"]["position"], self._history, pipeline.plan.culls
        sight["tolerance"] = (
            0 if pipeline.plan.converging else self._scenery.cast.error * pipeline.shown_moment["lens"]["pitch"]
        )
        program.run()
        wp.synchronize_device(self._machine.device)
        self._passes, self._calm = self._passes + 1, self._calm + 1

    def _plan(self, request: Request) -> Plan:
        key = self._scenery.revision, self._scenery.scene.camera.lens, request
        if self._planned is None or self._planned[0] != key:
            self._planned = key, make_plan(self._scenery, request)
        return self._planned[1]

    def cuts(self, lens: Pose, before: Pose) -> bool:
        reach = max(math.dist(corner, lens.position) for corner in self._scenery.framed.tolist())
        moved, zoomed = math.dist(lens.position, before.position) / reach, abs(math.log(lens.pitch / before.pitch))
        turned = max(map(math.dist, lens.axes, before.axes))
        return max(moved, turned, zoomed) > SHARPEST_TURN or lens.fisheye != before.fisheye
