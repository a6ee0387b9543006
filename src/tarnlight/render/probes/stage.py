"""The buffers and the launches of the probes."""

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import changed
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.render import camera_paths, witnesses
from tarnlight.render.paths import lane_shape, make_lanes
from tarnlight.render.plan import Plan
from tarnlight.render.probes import upkeep
from tarnlight.render.probes.grid import COUNT, MAP, OCTAVES, PROBE_BYTES, Probes
from tarnlight.render.probes.upkeep import RAYS, Roll
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import BLOCK_HEIGHT, View
from tarnlight.trace.queue import LOOK_BYTES
from tarnlight.trace.tracer import Shading

PIXELS_A_PROBE, FEWEST, MOST = 256, 512, 4096  # that a pass traces
EVENTS = 3  # into a pool, say, and out


def _called(plan: Plan) -> int:
    return min(max(plan.pixels // PIXELS_A_PROBE, FEWEST), MOST) // BLOCK_HEIGHT * BLOCK_HEIGHT


def make_probes(machine: Machine, count: int) -> Probes:
    probes = Probes()
    probes.names, probes.states = machine.zeros(count, wp.vec4i), machine.zeros(count, wp.vec4)
    probes.light, probes.distances = machine.zeros(6 * count, wp.int64), machine.zeros(MAP * MAP * count, int)
    probes.wanted, probes.octaves, probes.finest = (machine.zeros(size, int) for size in (count, OCTAVES, 1))
    return probes


class ProbeStage:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self.probes, self._roll, self._count = make_probes(machine, COUNT), Roll(), _called(plan)
        roll, rays = self._roll, RAYS * self._count
        roll.awake, roll.ranks, roll.called = (machine.zeros(n, int) for n in (COUNT + 1, COUNT + 1, self._count))
        roll.rays, roll.found = machine.zeros(rays, wp.vec4), machine.zeros(rays, wp.vec4)
        self._lanes = make_lanes(
            Arena(machine, 0), lane_shape(machine, rays), 1, plan.has_looks, True, has_fog=plan.has_fog
        )
        self._machine = machine

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        return COUNT * PROBE_BYTES + RAYS * _called(plan) * (32 + camera_paths.SLOT_BYTES + LOOK_BYTES)

    def add_calling(self, program: Program, view: View) -> None:
        """Before any ray of the pass."""
        with program.stage("probes"):
            program.launch(upkeep.find_finest, 1, self.probes, view)
            program.spread(upkeep.wake_probes, COUNT, self.probes, self._roll, view)
            exclusive_scan(program, self._roll.awake, self._roll.ranks)
            program.spread(upkeep.call_probes, COUNT, self.probes, self._roll, view)

    def add_tracing(
        self, program: Program, scenery: Scenery, view: View, bounce: Shading, medial: camera_paths.Medial
    ) -> None:
        """`bounce` lacks its paths and its view. A probe's rays stand for the pixels of a picture of their own."""
        size, roll = wp.vec2i(RAYS, self._count), self._roll
        veiled = self._machine.zeros(len(roll.rays), wp.uint8)
        own = changed(View, view, size=size, bounces=1, events=min(view.events, EVENTS), veiled=veiled, is_probing=True)
        witnesses.seat_witnesses(self._machine, own)
        with program.stage("probes"):
            for lane, queue, paths in self._lanes.add_to(program):
                lane.launch(upkeep.start_probes, paths.starts, queue, paths, self.probes, roll, own)
                noting = upkeep.note_distances, scenery.optics, self.probes, roll
                camera_paths.follow_paths(lane, queue, paths, scenery, own, bounce, noting, medial)
                lane.launch(upkeep.keep_light, paths.starts, paths, roll)

    def add_blending(self, program: Program, view: View) -> None:
        """After every ray of the pass."""
        with program.stage("probes"):
            program.spread(upkeep.blend_distances, MAP * MAP * self._count, self.probes, self._roll, view, grain=1024)
            program.spread(upkeep.blend_light, 6 * self._count, self.probes, self._roll, view, grain=1024)
            program.spread(upkeep.relocate, self._count, self.probes, self._roll)
