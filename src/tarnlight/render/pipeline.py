"""The buffers and programs for pictures of one size, by one of the two renderers."""

import warp as wp

from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.render import camera_paths, film, labels, paths
from tarnlight.render.converging import Converging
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
    films = 2 * film.PIXEL_BYTES * plan.pixels  # the second keeps the previous frame whole
    return slots + films + PhotonSender.size_in_bytes(plan) + _method(plan).size_in_bytes(plan)


def _method(plan: Plan) -> type[RealTime] | type[Converging]:
    return Converging if plan.converging else RealTime


class Pipeline:
    """A picture is any number of passes; the last also writes the labels and the tone-mapped picture."""

    def __init__(self, scenery: Scenery, plan: Plan) -> None:
        machine = self._machine = scenery.machine
        self.plan, self._scenery = plan, scenery
        self.view = Mailbox(machine, View)
        self.film = film.make_film(machine, plan.pixels)
        self._tone = ToneMapper(machine, self.film, plan.size)
        branches = camera_paths.BRANCHES if plan.events else 1
        self._lanes = paths.make_lanes(machine, plan.camera_lanes, branches, gathers_light=True)
        self._sender = PhotonSender(machine, plan)
        self.method = _method(plan)(machine, plan, self._sender)
        self._revision = -1
        self._layout: object = None
        self._programs: dict[bool, Program] = {}

    def program(self, last: bool) -> Program:
        """One pass over the scenery as it is now."""
        if self._revision != self._scenery.revision:
            self._revision = self._scenery.revision
            self._sender.aim(make_aims(self._scenery.tables, self._scenery, self.plan.photons))
        layout = self._scenery.layout, self._sender.aims is None
        if layout != self._layout:
            self._layout, self._programs = layout, {}
        if last not in self._programs:
            self._programs[last] = self._build(last)
        return self._programs[last]

    def _build(self, last: bool) -> Program:
        program, scenery, views = Program(self._machine, "frame"), self._scenery, self.view.array
        self.view.send(program)
        caustics, labelling = program.branches(2)
        with caustics.stage("photons"):
            self.method.add_caustics(caustics, scenery, views)
        if last:
            with labelling.stage("labels"):
                self._add_labels(labelling, views)
        with program.stage("camera"):
            self.method.add_camera(program, self._lanes, scenery, views)
        with program.stage("denoise"):
            self.method.add_filters(program, self.film, views)
        if last:
            with program.stage("tone map"):
                self._tone.add_to(program, views)
        return program

    def _add_labels(self, program: Program, views: wp.array) -> None:
        materials = self._scenery.optics.materials
        for lane, queue, state in self._lanes.add_to(program):
            lane.launch(labels.start_labels, state.starts, queue, state, views)
            trace_paths(lane, queue, self._scenery.geometry, 2, labels.write_labels, state, materials, views, self.film)
