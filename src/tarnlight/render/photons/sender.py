"""One pass of photons, from the lights to their landings."""

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.render import paths
from tarnlight.render.photons import flight
from tarnlight.render.photons.aims import Aims
from tarnlight.render.photons.landings import BRANCHES, LANDING_BYTES, make_landings
from tarnlight.render.photons.shares import add_allotment, make_shares
from tarnlight.render.scenery import Scenery
from tarnlight.trace.tracer import trace_paths

GPU_TILE, GPU_LANES = 1 << 19, 1


class PhotonSender:
    """For a scene with nothing specular it has no `photons`, and holds arrays only for kernels to name."""

    def __init__(self, machine: Machine, photons: int) -> None:
        self._machine = machine
        self.aims: Aims | None = None
        self.landings = make_landings(machine, photons * BRANCHES)
        self.shares = make_shares(machine, 0)
        shape = paths.lane_shape(machine, photons, GPU_TILE, GPU_LANES) if photons else (0, 0, 0)
        self._lanes = paths.make_lanes(machine, shape, BRANCHES, gathers_light=False)

    def aim(self, aims: "Aims | None") -> None:
        self.aims = aims
        patches = len(aims.of_patch) if aims else 0
        if patches + 1 != len(self.shares.starts):
            self.shares = make_shares(self._machine, patches)

    @staticmethod
    def size_in_bytes(photons: int) -> int:
        return BRANCHES * (photons * LANDING_BYTES + min(photons, GPU_TILE * GPU_LANES) * paths.SLOT_BYTES)

    def add_to(self, program: Program, scenery: Scenery, aims: Aims, views: wp.array) -> None:
        optics, landings = scenery.optics, self.landings
        add_allotment(program, aims, self.shares, landings, views)
        for lane, queue, state in self._lanes.add_to(program):
            lane.launch(
                flight.start_photons, state.starts, queue, state, optics.lights, aims, self.shares, landings, views
            )
            trace_paths(lane, queue, scenery.geometry, flight.advance_photons, state, optics, aims, landings, views)
