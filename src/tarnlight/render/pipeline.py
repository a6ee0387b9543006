"""The buffers and programs for pictures of one size, by one of the two renderers."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import changed
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.tasks import Tasks
from tarnlight.geometry.foam_frame import spread_patches
from tarnlight.render import camera_paths, inspection, labels, paths, preview, witnesses
from tarnlight.render.camera_paths import Medial
from tarnlight.render.converging import Converging
from tarnlight.render.dress import dressing
from tarnlight.render.film import PIXEL_BYTES, Film, make_film
from tarnlight.render.motes.stage import MoteStage, particle_stage
from tarnlight.render.neural import Denoising
from tarnlight.render.paths import Lanes
from tarnlight.render.photons.aims import make_aims
from tarnlight.render.photons.flight import advance_photons
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.plan import Plan
from tarnlight.render.poses import place_objects
from tarnlight.render.realtime import RealTime
from tarnlight.render.reuse.resampling import LONGEST
from tarnlight.render.scenery import Scenery
from tarnlight.render.surroundings import find_surroundings
from tarnlight.render.tone import ToneMapper
from tarnlight.render.view import Moment, View, padded_pixels
from tarnlight.trace.queue import LOOK_BYTES
from tarnlight.trace.tracer import Shading, trace_paths, trace_shapes

if TYPE_CHECKING:
    from tarnlight.render.media.stage import MediaStage


def _lane_bytes(plan: Plan) -> int:
    _, starts, lanes = plan.camera_lanes
    branches = 1 if not plan.events else camera_paths.BRANCHES if plan.converging else 2.26
    return int(lanes * starts * branches) * (camera_paths.SLOT_BYTES + LOOK_BYTES * plan.has_looks)


def _has_label_lane(plan: Plan) -> bool:
    return plan.has_looks and plan.view == "picture" and not plan.converging and 4 * plan.photons < plan.pixels


def size_in_bytes(plan: Plan) -> int:
    films = 2 * PIXEL_BYTES * plan.shown_pixels  # the second keeps the previous frame whole
    lanes = _lane_bytes(plan) + _has_label_lane(plan) * plan.shown_pixels * (paths.SLOT_BYTES + LOOK_BYTES)
    if plan.has_fog:
        lanes += _media_stage().size_in_bytes(plan) + paths.FOG_BYTES * _lane_bytes(plan) // camera_paths.SLOT_BYTES
    return lanes + films + PhotonSender.size_in_bytes(plan) + _method(plan).size_in_bytes(plan)


def _media_stage() -> "type[MediaStage]":
    from tarnlight.render.media.stage import MediaStage  # few scenes need its kernels read

    return MediaStage


def _method(plan: Plan) -> type[RealTime] | type[Converging]:
    return Denoising if plan.denoised else Converging if plan.converging else RealTime


class Pipeline:
    """A picture is any number of passes; the last also writes the labels and the tone-mapped picture."""

    def __init__(self, scenery: Scenery, plan: Plan) -> None:
        machine = self._machine = scenery.machine
        self.plan, self._scenery = plan, scenery
        self.films = [make_film(machine, plan.shown_pixels) for _ in range(2)]
        self._tone = ToneMapper(machine, plan.shown)
        branches = camera_paths.BRANCHES if plan.events else 1
        self._arena = arena = Arena(machine, _lane_bytes(plan))
        self._lanes = paths.make_lanes(
            arena, plan.camera_lanes, branches, plan.has_looks, True, thinned=not plan.converging, has_fog=plan.has_fog
        )
        for lane in self._lanes.paths:
            lane.sunlight = machine.zeros(lane.starts * (plan.has_sharp_sun or plan.techniques.reuses), wp.int64)
            lane.seeds = machine.zeros(lane.starts * plan.techniques.replays, wp.uint32)
        self._sender = PhotonSender(machine, plan, _method(plan).borrowed_bytes(plan))
        self.method = _method(plan)(machine, plan, self._sender, arena.again())
        # Labels borrow the photons' lanes, or if those are few the camera's before the filters do. Rays through models
        # leave a GPU so idle that there they have a lane of their own.
        self._label_lanes = self._sender.lanes if 4 * plan.photons >= plan.pixels else None
        if _has_label_lane(plan) and machine.is_cuda:
            shape = paths.lane_shape(machine, padded_pixels(plan.shown))
            self._label_lanes = paths.make_lanes(Arena(machine, 0), shape, 1, True, False)
        self.media = _media_stage()(scenery, plan) if plan.has_fog or plan.beams else None
        self._motes: MoteStage | None = None
        self._particles = particle_stage(scenery, plan, None)
        self.moment, self._view = Mailbox(machine, Moment), View()
        self._view.size, self._view.converging, self._view.now = (
            wp.vec2i(*plan.size),
            plan.converging,
            self.moment.array,
        )
        self._view.bounces, self._view.is_open_ended, self._view.events = plan.bounces, plan.is_open_ended, plan.events
        self._view.is_fleeting, self._view.veiled = (machine.zeros(plan.pixels, kind) for kind in (bool, wp.uint8))
        self._view.is_important = machine.zeros(plan.pixels * plan.techniques.is_adaptive, bool)
        self._view.is_blue, self._view.sharpness = plan.techniques.is_blue, plan.techniques.scale
        self._view.has_sharp_sun, self._view.is_raw = plan.has_sharp_sun, plan.is_raw
        self._view.stride = 1
        self._view.has_probes = plan.techniques.has_probes
        self._view.echo = LONGEST if plan.techniques.reuses else 1
        self._view.verdict = machine.zeros(1, wp.vec2)
        witnesses.seat_witnesses(machine, self._view)
        self.shown_moment = self.moment if plan.size == plan.shown else Mailbox(machine, Moment)
        """For labels, the upscaler and the tone map: the lenses of the pixels that are shown, exposure and bloom."""
        self._shown = changed(View, self._view, size=wp.vec2i(*plan.shown), now=self.shown_moment.array)
        self._revision = -1
        self._layout: object = None
        self._programs: dict[object, Tasks] = {}

    def spare_kernels(self, frothy: bool) -> list[wp.Kernel]:
        """Compiled with the rest, so that a new shape, new glass or the first splash compiles nothing."""
        if self.plan.view == "preview":
            return [trace_shapes]
        whitewater = [*MoteStage.kernels, spread_patches] if frothy else []
        return [
            trace_shapes,
            place_objects,
            witnesses.hear_witnesses,
            labels.write_labels,
            self._scenery.fitted(advance_photons),
            *PhotonSender.kernels,
            *self.method.photon_kernels,
            *whitewater,
        ]

    def program(self, film: Film, last: bool, labelled: bool) -> Tasks:
        """One pass over the scenery as it is now."""
        return self._cached((film.color.ptr, last, labelled), lambda tasks: self._add_pass(tasks, film, last, labelled))

    def scout(self) -> Tasks:
        """A pass that only traces, whose picture is thrown away."""
        return self._cached("scout", partial(self._add_tracing, is_scouting=True))

    def forget_seen(self) -> None:
        """What the camera has marked for the photons. The passes may be about to count from the start again."""
        self._sender.shares.marks.zero_()

    def finish(self, film: Film) -> None:
        """After the last pass. The neural denoiser cannot be part of a graph, so its picture is tone-mapped again."""
        if isinstance(self.method, Denoising):
            self.method.denoise(film, float(self.moment["exposure"]), self._scenery.least_red)
            self._cached(film.color.ptr, lambda tasks: self._tone.add_to(tasks.first, film, self._view)).run()

    def outgrown(self) -> bool:
        """Whether a pool was too small and has grown, so that the picture must start again."""
        grown = self.method.outgrown()
        if grown:
            self._programs = {}
        return grown

    def _cached(self, key: object, build: Callable[[Tasks], object]) -> Tasks:
        if self._revision != self._scenery.revision:
            self._revision = self._scenery.revision
            if self.plan.photons:
                self._sender.aim(
                    make_aims(self._scenery.tables, self._scenery, self.plan.photons, not self.plan.converging)
                )
        layout = self._scenery.layout, self._sender.aims is None, self._scenery.scene.visibility is None
        if layout != self._layout:
            self._layout, self._programs = layout, {}
        self._particles = particle_stage(self._scenery, self.plan, self._particles)
        pool = self._scenery.water.motes
        if pool is not None and (self._motes is None or not self._motes.suits(pool)):
            self._motes = MoteStage(self._scenery, pool)
        key = key, self._is_snow_late, None if pool is None else int(self.moment["hurried"])
        if key not in self._programs:
            tasks = self._programs[key] = Tasks(self._machine, "frame", in_turn=self.plan.converging)
            self._add_updates(tasks.first)
            build(tasks)
        return self._programs[key]

    @property
    def _live(self) -> MoteStage | None:
        return None if self._scenery.water.motes is None else self._motes

    @property
    def _is_snow_late(self) -> bool:
        """Whether the light on particles serves the next frame. A spark or a drop shows too briefly for that."""
        emitters = self._scenery.scene.particles
        return bool(emitters and self.moment["hurried"]) and all(it.kind == "snow" for it in emitters)

    def _add_updates(self, program: Program) -> None:
        """All that goes before the first ray."""
        scenery, view = self._scenery, self._view
        sent = [*dict.fromkeys([self.moment, self.shown_moment]), scenery.voxels.box, scenery.sight]
        sent += self.media.boxes if self.media else []
        method = self.method if isinstance(self.method, RealTime) else None
        post(program, sent=sent + ([method.reuse.stirs] if method and method.reuse.is_on else []))
        if method and self.plan.culls:
            method.add_culling(program, scenery, view)
        if method and method.probing:
            method.probing.add_calling(program, view)
        if len(scenery.voxels.box.rows) and self.plan.events:
            program.launch(find_surroundings, 1, scenery.voxels.volumes, view)
        if method or scenery.scene.visibility:
            witnesses.add_hearing(program, view)
        updates = scenery.water.updates() + ([partial(self._live.add_listing, view=view)] if self._live else [])
        updates += [partial(self._particles.add_listing, view=view)] if self._particles else []
        for add, branch in zip(updates, program.branches(len(updates)) if updates else [], strict=True):
            add(branch)

    def _add_pass(self, tasks: Tasks, film: Film, last: bool, labelled: bool) -> None:
        """In a hurry the light on motes serves the next frame, and a mote does not show in its first."""
        scenery, view = self._scenery, self._view
        labelling_kernel = labels.write_labels, scenery.optics.materials, self._shown, film
        if self.plan.view == "preview":
            shading = preview.shade_preview, scenery.optics, scenery.prefiltered(), view, film
            self._add_labels(tasks.first, self._lanes, shading, labelling_kernel)
            with tasks.first.stage("tone map"):
                self._tone.add_to(tasks.first, film, view)
            return
        if self.plan.view in inspection.VIEWS:
            which = inspection.VIEWS.index(self.plan.view)
            self._add_labels(tasks.first, self._lanes, (inspection.inspect, scenery.voxels.volumes, view, film, which))
            if labelled:
                self._add_labels(tasks.first, self._lanes, labelling_kernel)
            return
        camera, photons = self._add_tracing(tasks)
        labelling = tasks.add(photons if self._label_lanes else camera)
        if labelled:
            self._add_labels(labelling, self._label_lanes or self._lanes, labelling_kernel)
        traced = camera if self._label_lanes else labelling
        filtering = self.method.add_filters(tasks, traced, photons, film, view, self._shown)
        if last:
            with filtering.stage("tone map"):
                self._tone.add_to(filtering, film, self._shown)
        if self.moment["hurried"] and self._live:
            self._add_lighting(tasks.add(labelling, camera, photons))
        if self._particles and self._is_snow_late:
            self._particles.add_lighting(tasks.add(camera), view)

    def _add_tracing(self, tasks: Tasks, is_scouting: bool = False) -> tuple[Program, Program]:
        """The real-time camera reads none of this pass's photons until the denoiser, so they run side by side."""
        scenery, view, motes, media = self._scenery, self._view, self._live, self.media
        if not self.moment["hurried"]:
            self._add_lighting(tasks.first)
        veil = motes.veil(view) if motes else None
        if self._particles and not self._is_snow_late:
            self._particles.add_lighting(tasks.first, view)
        if self._particles:
            veil = self._particles.veil(view, motes)
        parts = self._lanes.apart() if self._machine.is_cuda else [self._lanes]
        cameras, photons = [tasks.add(urgent=True) for _ in parts], tasks.add()
        with photons.stage("photons"):
            crossing = media.add_clearing(photons, view) if media and self._sender.aims else ()
            self.method.add_photons(photons, scenery, view, crossing)
        if media and self.plan.beams:
            media.add_beams(tasks.add(), view)
        medial = media.medial() if media else Medial()
        for camera, lanes in zip(cameras, parts, strict=True):
            with camera.stage("camera") if camera is cameras[0] else nullcontext():
                self.method.add_camera(camera, lanes, scenery, view, veil, medial)
        camera = tasks.add(*cameras, urgent=True) if len(cameras) > 1 else camera
        if isinstance(self.method, RealTime):
            camera = self.method.add_aids(tasks, camera, parts, scenery, view, medial, is_scouting)
        return camera, photons

    def _add_lighting(self, program: Program) -> None:
        if motes := self._live:
            with program.stage("motes"):
                motes.add_lighting(program, self._sender.lanes, self._view)

    def _add_labels(self, program: Program, idle: Lanes, *shadings: Shading) -> None:
        geometry = [*self._scenery.geometry, *(self._live.geometry if self._live else ())]
        geometry += self._particles.geometry if self._particles else []
        with program.stage("labels"):
            for lane, queue, state in idle.borrowed(padded_pixels(self.plan.shown)).add_to(program):
                lane.launch(labels.start_labels, state.starts, queue, state, self._shown)
                own = [(kernel, state, *arguments) for kernel, *arguments in shadings]
                trace_paths(lane, queue, geometry, 2, *dressing(self._scenery, state, self._shown, False), *own)
