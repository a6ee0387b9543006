"""The buffers and launches of the real-time `mist`."""

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import changed
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.render import camera_paths, paths, witnesses
from tarnlight.render.camera_paths import BRANCHES, Medial
from tarnlight.render.denoise import atrous, layers, temporal
from tarnlight.render.denoise.layers import LAYERS, Layers
from tarnlight.render.denoise.spills import Spills
from tarnlight.render.media import mist
from tarnlight.render.paths import Paths
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import Moment, View, padded_pixels
from tarnlight.trace.queue import LOOK_BYTES
from tarnlight.trace.tracer import Shading

BOUNCES, EVENTS = 3, 4  # the first are beyond those of the picture, and count the collision that is forced
PASSES = 4  # of the filter


def _size_of(plan: Plan) -> tuple[int, int]:
    return -(-plan.size[0] // plan.mist_stride), -(-plan.size[1] // plan.mist_stride)


class MistStage:
    def __init__(self, machine: Machine, plan: Plan, picture: Layers) -> None:
        self._machine, self._plan, self._size = machine, plan, _size_of(plan)
        self._count = count = LAYERS * self._size[0] * self._size[1]
        shape, branches = paths.lane_shape(machine, padded_pixels(self._size)), BRANCHES if plan.events else 1
        self._lanes = paths.make_lanes(Arena(machine, 0), shape, branches, plan.has_looks, True, has_fog=True)
        self._layers, self._moment = layers.make_layers(machine, count // LAYERS), machine.zeros(1, Moment)
        self._work, self._history = (machine.zeros(count, wp.vec4h) for _ in range(2))
        self._moments, self._veils = machine.zeros(count, int), machine.zeros(LAYERS * plan.pixels, wp.vec4)
        self._shafts = [machine.zeros(n * count, wp.vec4h) for n in (1, 2)]
        for own in self._lanes.paths:
            own.shafts = machine.zeros(len(own.weights), wp.vec3)
        self._spills = Spills(machine, self._layers, self._size)
        self.picture_spills = Spills(machine, picture, plan.size)
        self._lights = self._layers.raw if plan.is_raw else self._work

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        slots = (BRANCHES if plan.events else 1) * (camera_paths.SLOT_BYTES + paths.FOG_BYTES + LOOK_BYTES)
        return (slots + layers.PIXEL_BYTES + 140) * padded_pixels(_size_of(plan)) + 24 * LAYERS * plan.pixels

    def add_veils(self, lane: Program, own: Paths, view: View) -> None:
        """After a tile of the picture's own paths."""
        lane.launch(mist.collect_veils, own.starts, own, view, self._veils)

    def add_to(self, program: Program, scenery: Scenery, view: View, bounce: Shading, medial: Medial) -> None:
        """`bounce` lacks its paths and its view. The rays keep the picture's lens, by which the caches are laid out."""
        machine, size, pixels = self._machine, wp.vec2i(*self._size), self._count // LAYERS
        stride = float(self._plan.mist_stride)
        traced = changed(View, view, size=size, stride=stride, is_mist=True, is_probing=True, has_sharp_sun=False)
        traced.sharpness = view.sharpness * stride
        traced.bounces, traced.events = (
            view.bounces + (1 if self._plan.has_only_clouds else BOUNCES) * view.is_open_ended,
            min(view.events, EVENTS),
        )
        traced.is_fleeting, traced.is_important = machine.zeros(pixels, bool), machine.zeros(0, bool)
        traced.veiled = machine.zeros(pixels, wp.uint8)
        witnesses.seat_witnesses(machine, traced)
        filtered = changed(View, traced, now=self._moment, echo=1.0)
        with program.stage("mist"):
            program.launch(mist.coarsen_moment, 1, view.now, stride, self._moment)
            for lane, queue, own in self._lanes.add_to(program):
                camera_paths.trace_camera(lane, queue, own, scenery, traced, bounce, None, medial)
                lane.launch(mist.collect_mist, own.starts, own, self._layers, self._shafts[0], filtered)
            if not self._plan.is_raw:
                self._add_filters(program, filtered)
            if self._plan.photons:
                program.spread(mist.add_shafts, self._count, self._layers, *self._shafts, filtered, self._lights)

    def _add_filters(self, program: Program, view: View) -> None:
        own, source, target = self._layers, self._work, self._layers.raw
        program.spread(temporal.accumulate_layers, self._count, own, view, source, self._history, self._moments)
        self._spills.add_to(program, view, source)
        program.call(wp.copy, own.history, self._history)
        program.call(wp.copy, own.moments, self._moments)
        for number in range(PASSES * self._plan.filters):
            program.spread(atrous.filter_layers, self._count, own, view, number, source, target)
            source, target = target, source

    def add_light(self, program: Program, picture: Layers, view: View) -> None:
        """Once the picture's layers have been composed."""
        own = self._veils, self._layers, self._lights, wp.vec2i(*self._size), float(self._plan.mist_stride)
        program.spread(mist.add_mist, self._plan.pixels, *own, picture, view)
