"""The buffers and programs for pictures of one size, by one of the two renderers."""

from collections.abc import Callable
from contextlib import nullcontext

import warp as wp

from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.render import camera_paths, labels, paths
from tarnlight.render.converging import Converging
from tarnlight.render.film import PIXEL_BYTES, Film, make_film
from tarnlight.render.paths import Lanes
from tarnlight.render.photons.aims import make_aims
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.plan import Plan
from tarnlight.render.poses import place_objects
from tarnlight.render.realtime import RealTime
from tarnlight.render.scenery import Scenery
from tarnlight.render.tone import ToneMapper
from tarnlight.render.view import Moment, View
from tarnlight.trace.tracer import trace_paths, trace_shapes


def size_in_bytes(plan: Plan) -> int:
    _, starts, lanes = plan.camera_lanes
    slots = int(lanes * starts * (camera_paths.BRANCHES if plan.converging else 2.25) * camera_paths.SLOT_BYTES)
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
        self._lanes = paths.make_lanes(machine, plan.camera_lanes, branches, True, thinned=not plan.converging)
        self._sender = PhotonSender(machine, plan)
        self.method = _method(plan)(machine, plan, self._sender)
        self.moment, self._view = Mailbox(machine, Moment), View()
        self._view.size, self._view.converging, self._view.now = (
            wp.vec2i(*plan.size),
            plan.converging,
            self.moment.array,
        )
        self._view.bounces, self._view.returning, self._view.events = plan.bounces, plan.returning, plan.events
        self.spare_kernels = [trace_shapes, place_objects, *PhotonSender.kernels, *self.method.photon_kernels]
        """Compiled with the rest, so that adding a shape or turning one to glass compiles nothing."""
        self._revision = -1
        self._layout: object = None
        self._programs: dict[object, Program] = {}

    def program(self, film: Film, last: bool = True) -> Program:
        """One pass over the scenery as it is now."""
        return self._cached((film.color.ptr, last), lambda program: self._add_pass(program, film, last))

    def scout(self) -> Program:
        """A pass that only traces, whose picture is thrown away."""
        return self._cached("scout", self._add_tracing)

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
            self.moment.send(program)
            self._scenery.add_updates(program)
            build(program)
        return self._programs[key]

    def _add_pass(self, program: Program, film: Film, last: bool) -> None:
        self._add_tracing(program, film if last else None)
        with program.stage("denoise"):
            self.method.add_filters(program, film, self._view)
        if last:
            with program.stage("tone map"):
                self._tone.add_to(program, film, self._view)

    def _add_tracing(self, program: Program, labelled: "Film | None" = None) -> None:
        scenery, view = self._scenery, self._view
        # The real-time camera reads none of this pass's photons until the denoiser, so a GPU runs them side by side.
        shares = self._lanes.by_stream(self._machine)
        *cameras, photons = [program] * 2 if self.plan.converging else program.branches(len(shares) + 1)
        with photons.stage("photons"):
            self.method.add_photons(photons, scenery, view)
        for branch, lanes in zip(cameras, shares, strict=True):
            # The camera's branches keep in step, so the first is timed for all.
            stage = branch.stage if branch is cameras[0] else nullcontext
            if labelled:
                with stage("labels"):
                    self._add_labels(branch, lanes, labelled)
            with stage("camera"):
                self.method.add_camera(branch, lanes, scenery, view)

    def _add_labels(self, program: Program, lanes: Lanes, film: Film) -> None:
        materials, view = self._scenery.optics.materials, self._view
        for lane, queue, state in lanes.add_to(program):
            lane.launch(labels.start_labels, state.starts, queue, state, view)
            trace_paths(lane, queue, self._scenery.geometry, 2, (labels.write_labels, state, materials, view, film))
