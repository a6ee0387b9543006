"""The buffers and programs for pictures of one size, by one of the two renderers."""

from collections.abc import Callable

import warp as wp

from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.render import camera_paths, labels, paths
from tarnlight.render.converging import Converging
from tarnlight.render.film import PIXEL_BYTES, Film, make_film
from tarnlight.render.photons.aims import make_aims
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.plan import Plan
from tarnlight.render.realtime import RealTime
from tarnlight.render.scenery import Scenery
from tarnlight.render.tone import ToneMapper
from tarnlight.render.view import View
from tarnlight.trace.tracer import trace_paths


def size_in_bytes(plan: Plan) -> int:
    _, starts, lanes = plan.camera_lanes
    slots = lanes * starts * camera_paths.BRANCHES * camera_paths.SLOT_BYTES
    slots += plan.label_lanes[1] * plan.label_lanes[2] * paths.SLOT_BYTES
    films = 2 * PIXEL_BYTES * plan.pixels  # the second keeps the previous frame whole
    return slots + films + PhotonSender.size_in_bytes(plan) + _method(plan).size_in_bytes(plan)


def _method(plan: Plan) -> type[RealTime] | type[Converging]:
    return Converging if plan.converging else RealTime


class Pipeline:
    """A picture is any number of passes; the last also writes the labels and the tone-mapped picture."""

    def __init__(self, scenery: Scenery, plan: Plan) -> None:
        machine = self._machine = scenery.machine
        self.plan, self._scenery = plan, scenery
        self.films = [make_film(machine, plan.pixels) for _ in range(2)]
        self._tone = ToneMapper(machine, plan.size)
        branches = camera_paths.BRANCHES if plan.events else 1
        self._lanes = paths.make_lanes(machine, plan.camera_lanes, branches, gathers_light=True)
        self._label_lanes = paths.make_lanes(machine, plan.label_lanes, 1, gathers_light=False)
        self._sender = PhotonSender(machine, plan)
        self.method = _method(plan)(machine, plan, self._sender)
        self.view = view = Mailbox(machine, View)
        view["size"], view["bounces"], view["events"] = plan.size, plan.bounces, plan.events
        view["returning"], view["converging"] = plan.returning, plan.converging
        self._revision = -1
        self._layout: object = None
        self._programs: dict[object, Program] = {}

    def program(self, film: Film, last: bool = True) -> Program:
        """One pass over the scenery as it is now."""
        return self._cached((film.color.ptr, last), lambda program: self._add_pass(program, film, last))

    def priming(self) -> Program:
        """Photons alone, so that the first real-time pass has a previous one to take its bounce light from."""
        return self._cached(
            "priming", lambda program: self.method.add_caustics(program, self._scenery, self.view.array)
        )

    def outgrown(self) -> bool:
        """Whether a pool was too small and has grown, so that the picture must start again."""
        grown = self.method.outgrown()
        if grown:
            self._programs = {}
        return grown

    def _cached(self, key: object, build: Callable[[Program], None]) -> Program:
        if self._revision != self._scenery.revision:
            self._revision = self._scenery.revision
            self._sender.aim(
                make_aims(self._scenery.tables, self._scenery, self.plan.photons, not self.plan.converging)
            )
        layout = self._scenery.layout, self._sender.aims is None
        if layout != self._layout:
            self._layout, self._programs = layout, {}
        if key not in self._programs:
            program = self._programs[key] = Program(self._machine, "frame")
            self.view.send(program)
            self._scenery.add_updates(program)
            build(program)
        return self._programs[key]

    def _add_pass(self, program: Program, film: Film, last: bool) -> None:
        scenery, views = self._scenery, self.view.array
        # The real-time camera reads none of this pass's photons until the denoiser, so the two can share the GPU.
        camera, caustics = (program, program) if self.plan.converging else program.branches(2)
        with caustics.stage("photons"):
            self.method.add_caustics(caustics, scenery, views)
        if last:
            with caustics.stage("labels"):
                self._add_labels(caustics, film, views)
        with camera.stage("camera"):
            self.method.add_camera(camera, self._lanes, scenery, views)
        with program.stage("denoise"):
            self.method.add_filters(program, film, views)
        if last:
            with program.stage("tone map"):
                self._tone.add_to(program, film, views)

    def _add_labels(self, program: Program, film: Film, views: wp.array) -> None:
        materials = self._scenery.optics.materials
        for lane, queue, state in self._label_lanes.add_to(program):
            lane.launch(labels.start_labels, state.starts, queue, state, views)
            trace_paths(lane, queue, self._scenery.geometry, 2, labels.write_labels, state, materials, views, film)
