"""One pass of photons, from the lights to their landings."""

from collections.abc import Sequence

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import BLOCK
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.render import paths
from tarnlight.render.dress import dressing
from tarnlight.render.photons import flight
from tarnlight.render.photons.aims import Aims
from tarnlight.render.photons.following import follow_groups
from tarnlight.render.photons.landings import BRANCHES, LANDING_BYTES, make_landings
from tarnlight.render.photons.shares import add_allotment, make_shares, score_patches
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.trace.queue import LOOK_BYTES
from tarnlight.trace.tracer import Shading, trace_paths


def _lane_bytes(plan: Plan) -> int:
    _, starts, lanes = plan.photon_lanes
    return BRANCHES * lanes * starts * (paths.SLOT_BYTES + LOOK_BYTES * plan.has_looks)


class PhotonSender:
    """For a scene with nothing specular it has no photons, and holds arrays only for kernels to name."""

    kernels = flight.start_photons, score_patches, follow_groups

    def __init__(self, machine: Machine, plan: Plan, lent: int) -> None:
        """Its lanes lie in `arena`, of at least `lent` bytes, which others may use while no photons fly."""
        self._machine, self._rounds = machine, plan.events + 1
        self.aims: Aims | None = None
        self.landings = make_landings(machine, plan.photons * BRANCHES, plan.converging)
        self.shares = make_shares(machine, 0)
        self.arena = Arena(machine, max(_lane_bytes(plan), lent))
        self.lanes = paths.make_lanes(self.arena, plan.photon_lanes, BRANCHES, plan.has_looks, gathers_light=False)

    def aim(self, aims: "Aims | None") -> None:
        self.aims = aims
        patches = len(aims.of_patch) if aims else 0
        if patches + 1 != len(self.shares.starts):
            self.shares = make_shares(self._machine, patches)

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        return BRANCHES * plan.photons * LANDING_BYTES + _lane_bytes(plan)

    def add_to(self, program: Program, scenery: Scenery, aims: Aims, view: View, crossing: Sequence[Shading]) -> None:
        """The `crossing` shadings lack their paths and their view."""
        optics, landings = scenery.optics, self.landings
        team = BLOCK if self._machine.is_cuda else 1
        program.launch(follow_groups, team, aims, optics.lights, scenery.posed.boxes, team)
        add_allotment(program, aims, self.shares, landings, view)
        for lane, queue, state in self.lanes.add_to(program):
            lane.launch(
                flight.start_photons, state.starts, queue, state, optics.lights, aims, self.shares, landings, view
            )
            advance = scenery.fitted(flight.advance_photons), state, optics, aims, landings, view
            dimming = [(kernel, state, *arguments, view) for kernel, *arguments in crossing]
            trace_paths(lane, queue, scenery.geometry, self._rounds, *dressing(scenery, state, view), *dimming, advance)
