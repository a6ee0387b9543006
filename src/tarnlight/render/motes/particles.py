"""The buffers and launches that show a scene's particles as motes. They have a grid of their own, since a streak needs
far larger cells than a cloud of bubbles can bear."""

import itertools

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.meshes import Meshes
from tarnlight.geometry.motes import Mote
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.looks import Lighting, Look
from tarnlight.render.motes.choosing import Chooser
from tarnlight.render.motes.listing import Lister
from tarnlight.render.motes.probes import SLOTS, add_probes
from tarnlight.render.motes.stage import MoteStage
from tarnlight.render.motes.streaks import pass_particles
from tarnlight.render.motes.veil import Shown
from tarnlight.render.paths import lane_shape, make_lanes
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View
from tarnlight.trace.tracer import Geometry, Shading, trace_motes

kernel_module(__name__)

FEWEST = 1 << 12  # entries, so that even a few particles have a fine grid
HASHES = 4  # for each entry
MOTE_BYTES, CHOICE_BYTES = 1600, 8  # with a mote's rays; and for each entry of a swarm


class ParticleStage:
    def __init__(self, scenery: Scenery, plan: Plan) -> None:
        machine, self._scenery, self._sightings = scenery.machine, scenery, scenery.particles
        *starts, count = itertools.accumulate((it.drawn for it in self._sightings), initial=0)
        count = max(count, FEWEST)
        size = MOTE_BYTES * count + CHOICE_BYTES * sum(len(it.swarm.places) for it in self._sightings)
        machine.require_memory(size, "particles", f"drawing {count:,} of them", "lower their drawn")
        self._choosers = [Chooser(machine, *each) for each in zip(self._sightings, starts, strict=True)]
        self._lister = Lister(machine, machine.zeros(count, Mote))
        motes = self._lister.motes
        motes.object, motes.sweeps = len(scenery.placed) + 1, machine.zeros(count, wp.vec4)
        self._shown = shown = Shown()
        shown.motes, shown.looks, shown.lit = motes, machine.zeros(count, Look), machine.zeros(count, Lighting)
        self._earlier, self._entries = machine.zeros(count, Lighting), machine.zeros(HASHES * count, int)
        self._lanes = make_lanes(Arena(machine, 0), lane_shape(machine, SLOTS * count), 1, plan.has_looks, False)

    def suits(self) -> bool:
        scenery = self._scenery
        return scenery.particles == self._sightings and self._lister.motes.object == len(scenery.placed) + 1

    def add_listing(self, program: Program, view: View) -> None:
        shown, motes = self._shown, self._lister.motes
        program.call(self._entries.zero_)
        program.launch(set_light_aside, len(motes.all), motes.all, shown.lit, self._earlier, self._entries)
        for chooser in self._choosers:
            chooser.add_to(program, view, motes, shown.looks)
        program.spread(take_light_back, len(motes.all), motes.all, self._earlier, self._entries, shown.lit)
        self._lister.add_to(program, view, shown.lit)

    def add_lighting(self, program: Program, view: View) -> None:
        with program.stage("light on particles"):
            add_probes(program, self._lanes, self._scenery, self._lister.motes.all, self._shown.lit, view)

    @property
    def geometry(self) -> Geometry:
        """For rays that want the true spheres."""
        return [(trace_motes, self._lister.motes, Meshes())]

    def veil(self, view: View, froth: MoteStage | None) -> Shading:
        """In place of the veil of `froth`."""
        fogs = self._scenery.fogs.fogs if self._scenery.fogs else Fogs()
        return pass_particles, self._scenery.optics, fogs, self._shown, froth.shown if froth else Shown(), view


@wp.kernel
def set_light_aside(
    motes: wp.array[Mote], lit: wp.array[Lighting], earlier: wp.array[Lighting], entries: wp.array[int]
) -> None:
    """A particle has another entry in each pass, so its light is filed by its identity. It clears the motes."""
    i = wp.tid()
    earlier[i] = lit[i]
    if motes[i].look > 0:
        wp.atomic_max(entries, motes[i].identity % entries.shape[0], i)
    motes[i] = Mote()


@wp.kernel
def take_light_back(
    first: int, motes: wp.array[Mote], earlier: wp.array[Lighting], entries: wp.array[int], lit: wp.array[Lighting]
) -> None:
    """Light that turns out to be another's is measured again."""
    i = first + wp.tid()
    if motes[i].look > 0:
        lit[i] = earlier[entries[motes[i].identity % entries.shape[0]]]
