"""The buffers and launches for one pool of motes."""

from typing import TYPE_CHECKING

import warp as wp

from tarnlight.compute.program import Program
from tarnlight.compute.tables import records
from tarnlight.geometry.meshes import Meshes
from tarnlight.optics.looks import LOOKS, Lighting, Look
from tarnlight.render.motes.listing import Lister, find_extremes
from tarnlight.render.motes.probes import add_probes, start_probes
from tarnlight.render.motes.veil import Shown, pass_motes
from tarnlight.render.paths import Lanes
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.trace.tracer import Geometry, Shading, trace_motes

if TYPE_CHECKING:
    from tarnlight.render.motes.particles import ParticleStage


class MoteStage:
    kernels = find_extremes, start_probes, pass_motes, trace_motes  # one from each module

    def __init__(self, scenery: Scenery, pool: wp.array) -> None:
        machine, self._scenery = scenery.machine, scenery
        self.pool, self._lister = pool, Lister(machine, pool)
        self._lister.motes.object = len(scenery.placed) + 1
        self.shown = shown = Shown()
        shown.motes, shown.looks = self._lister.motes, machine.array(records(Look, LOOKS), Look)
        shown.lit = machine.zeros(len(pool), Lighting)

    def suits(self, pool: wp.array) -> bool:
        same = pool.ptr == self.pool.ptr and len(pool) == len(self.pool)
        return same and self._lister.motes.object == len(self._scenery.placed) + 1

    def add_listing(self, program: Program, view: View) -> None:
        self._lister.add_to(program, view, self.shown.lit)

    def add_lighting(self, program: Program, idle: Lanes, view: View) -> None:
        add_probes(program, idle, self._scenery, self.pool, self.shown.lit, view)

    @property
    def geometry(self) -> Geometry:
        """For rays that want the true spheres."""
        return [(trace_motes, self._lister.motes, Meshes())]

    def veil(self, view: View) -> Shading:
        """For the camera's paths, which come before these arguments."""
        return pass_motes, self._scenery.optics, self.shown, view


def particle_stage(scenery: Scenery, plan: Plan, held: "ParticleStage | None") -> "ParticleStage | None":
    """The one that is `held`, if it still suits. Only a scene that has particles imports their kernels."""
    if not scenery.particles:
        return None
    from tarnlight.render.motes.particles import ParticleStage

    return held if held and held.suits() else ParticleStage(scenery, plan)
