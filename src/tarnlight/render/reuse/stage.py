"""The buffers and the launches of reuse."""

from contextlib import nullcontext

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.tasks import Tasks
from tarnlight.geometry.crates import MOST_CRATES, Crate, pack_crates
from tarnlight.render.camera_paths import Medial, follow_paths
from tarnlight.render.denoise.layers import Layers
from tarnlight.render.paths import Lanes
from tarnlight.render.plan import Plan
from tarnlight.render.reuse import offers
from tarnlight.render.reuse.replay import finish_replays, start_replays
from tarnlight.render.reuse.resampling import Reuse, invite_sparks, share_light, shut_out
from tarnlight.render.reuse.sparks import RECEIVER_BYTES, RESERVOIR_BYTES, Receiver, Reservoirs
from tarnlight.render.reuse.stirs import Stirring
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.trace.tracer import Shading, trace_paths

PIXEL_BYTES = offers.PIXEL_BYTES + 2 * RECEIVER_BYTES + 2 * RESERVOIR_BYTES + 32


class ReuseStage:
    """Without reuse it holds arrays only for kernels to name."""

    def __init__(self, machine: Machine, plan: Plan) -> None:
        self.is_on, self._replays = plan.techniques.reuses, plan.techniques.replays
        pixels, reuse = plan.pixels * self.is_on, Reuse()
        own = offers.Offers()
        own.shares_bounces = plan.techniques.reuse != "direct"
        own.places, own.tints = machine.zeros(2 * pixels, wp.vec4), machine.zeros(pixels, wp.vec4)
        own.early, own.glows = machine.zeros(pixels, wp.int64), machine.zeros(pixels, wp.int64)
        own.directions, own.onward = machine.zeros(pixels, int), machine.zeros(pixels, wp.vec4i)
        reuse.offers = own
        reuse.receivers, reuse.lights = machine.zeros(2 * pixels, Receiver), machine.zeros(2 * pixels, wp.int64)
        reservoirs = Reservoirs()
        reservoirs.places, reservoirs.powers = machine.zeros(2 * pixels, wp.vec4), machine.zeros(2 * pixels, wp.int64)
        reservoirs.weights = machine.zeros(2 * pixels, float)
        reuse.reservoirs, reuse.hues = reservoirs, machine.zeros(2 * pixels, wp.int64)
        self.stirs = Mailbox(machine, Crate, MOST_CRATES)
        reuse.stirs = self.stirs.array
        self.arrays, self._pixels = reuse, pixels

    def stir(self, stirrings: list[Stirring]) -> None:
        """For the next pass."""
        pack_crates(self.stirs.rows, np.array([box for box, _ in stirrings]), np.array([it for _, it in stirrings]))

    def add_sharing(
        self,
        tasks: Tasks,
        after: Program,
        parts: list[Lanes],
        scenery: Scenery,
        layers: Layers,
        view: View,
        bounce: Shading,
        medial: Medial,
    ) -> Program:
        """Between neighbours, once every path has ended. `bounce` lacks its paths and its view.

        Gives a task that follows it.
        """
        reuse, programs = self.arrays, [tasks.add(after, urgent=True) for _ in parts]
        for program, lanes in zip(programs, parts, strict=True):
            with program.stage("reuse") if program is programs[0] else nullcontext():
                for lane, queue, paths in lanes.add_to(program):
                    lane.launch(invite_sparks, paths.starts, queue, paths, scenery.optics, reuse, view)
                    trace_paths(lane, queue, scenery.geometry, 1, (shut_out, paths, reuse, view))
                    if self._replays:
                        lane.launch(start_replays, paths.starts, queue, paths, scenery.optics, reuse, view)
                        follow_paths(lane, queue, paths, scenery, view, bounce, None, medial)
                        lane.launch(finish_replays, paths.starts, queue, paths, scenery.optics, reuse, view)
        sharing = tasks.add(*programs, urgent=True)
        sharing.spread(share_light, self._pixels, reuse, layers, view)
        return sharing
