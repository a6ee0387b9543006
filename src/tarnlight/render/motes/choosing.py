"""Turns a bounded number of a swarm's particles into motes: the nearest to the eye, favouring those in view.

The particles are counted into shells around the eye. Whole shells are drawn while there is room, and the next is
thinned by identity. A scan gives the chosen their entries, so nothing depends on the order of threads.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import uniform
from tarnlight.compute.scan import exclusive_scan
from tarnlight.geometry.motes import Mote, Motes
from tarnlight.geometry.swarms import FREE, Sighting, Swarm, key_of, life_of, radius_of
from tarnlight.optics.lens import pixel_of
from tarnlight.optics.looks import Look
from tarnlight.render.view import View

kernel_module(__name__)

SHELLS, AN_OCTAVE, NEAREST = 512, 24.0, 2.0**-6  # the last is in metres
GPU_STRIPES = 32  # of counts; with one, threads would queue for the few shells that hold most particles
MARGIN = 1.1  # around the picture, for streaks that reach into it
UNSEEN = 8.0  # times its distance, for a particle that only a mirror or the water could show
FADING = 0.03  # of a life, at each end
REDDENING = wp.vec3(1.0, 1.35, 1.9)  # what cools loses its short waves first
BY_IDENTITY = -2  # a dimension of a particle's random numbers


class Chooser:
    """Fills `sighting.drawn` entries of the motes, from `start` on."""

    def __init__(self, machine: Machine, sighting: Sighting, start: int) -> None:
        self._sighting, self._start, self._capacity = sighting, start, len(sighting.swarm.places)
        self._marks, self._ranks = (machine.zeros(self._capacity, int) for _ in range(2))
        self._counts = machine.zeros(SHELLS * (GPU_STRIPES if machine.is_cuda else 1), int)
        self._totals, self._before = (machine.zeros(SHELLS, int) for _ in range(2))

    def add_to(self, program: Program, view: View, motes: Motes, looks: wp.array) -> None:
        """The motes must have been cleared."""
        swarm, drawn, capacity = self._sighting.swarm, self._sighting.drawn, self._capacity
        if drawn < capacity:
            program.launch(count_shells, capacity, swarm, view, self._counts)
            program.launch(sum_shells, SHELLS, self._counts, self._totals)
            exclusive_scan(program, self._totals, self._before)
        program.spread(mark_chosen, capacity, swarm, view, drawn, self._totals, self._before, self._marks)
        exclusive_scan(program, self._marks, self._ranks)
        program.spread(make_motes, capacity, swarm, self._marks, self._ranks, self._start, drawn, motes, looks)


@wp.func
def _shell_of(view: View, point: wp.vec3) -> int:
    lens = view.now[0].lens
    offset = point - lens.position
    is_seen = wp.max(wp.abs(pixel_of(lens, offset) - lens.centre) - MARGIN * lens.centre) < 0.0
    distance = wp.max(wp.length(offset) * wp.where(is_seen, 1.0, UNSEEN), NEAREST)
    return wp.clamp(int(AN_OCTAVE * wp.log2(distance / NEAREST)), 0, SHELLS - 1)


@wp.kernel
def count_shells(swarm: Swarm, view: View, counts: wp.array[int]) -> None:
    i = wp.tid()
    if bits_of(swarm.places[i]) != FREE:
        wp.atomic_add(counts, SHELLS * (i % (counts.shape[0] // SHELLS)) + _shell_of(view, xyz(swarm.places[i])), 1)


@wp.kernel
def sum_shells(counts: wp.array[int], totals: wp.array[int]) -> None:
    total = int(0)
    for at in range(wp.tid(), counts.shape[0], SHELLS):
        total += counts[at]
        counts[at] = 0
    totals[wp.tid()] = total


@wp.kernel
def mark_chosen(
    first: int, swarm: Swarm, view: View, drawn: int, totals: wp.array[int], before: wp.array[int], marks: wp.array[int]
) -> None:
    i = first + wp.tid()
    identity, shell = bits_of(swarm.places[i]), _shell_of(view, xyz(swarm.places[i]))
    has_room = uniform(key_of(swarm, identity), BY_IDENTITY) * float(totals[shell]) < float(drawn - before[shell])
    marks[i] = wp.where(identity != FREE and has_room, 1, 0)


@wp.kernel
def make_motes(
    first: int,
    swarm: Swarm,
    marks: wp.array[int],
    ranks: wp.array[int],
    start: int,
    drawn: int,
    motes: Motes,
    looks: wp.array[Look],
) -> None:
    i = first + wp.tid()
    if marks[i] == 0 or ranks[i] >= drawn:
        return
    traits, key, age = swarm.traits[0], key_of(swarm, bits_of(swarm.places[i])), swarm.motions[i][3]
    spent, entry, mote = wp.min(age / life_of(swarm, key), 1.0), start + ranks[i], Mote()
    size = wp.where(traits.fades != 0, wp.clamp(wp.min(spent, 1.0 - spent) / FADING, 0.01, 1.0), 1.0)
    mote.position = xyz(swarm.places[i])
    mote.velocity = xyz(swarm.motions[i])
    mote.radius = size * radius_of(swarm, key)
    mote.look = 1
    mote.identity = wp.max(int(key >> wp.uint32(2)), 1)
    motes.all[entry] = mote
    sweep = mote.velocity * wp.min(0.5 * traits.shutter, age)  # a streak reaches no further back than the birth
    motes.sweeps[entry] = join(sweep, wp.length(sweep))
    cooled = REDDENING * (-traits.cooling * spent)
    heat = wp.vec3(wp.exp(cooled[0]), wp.exp(cooled[1]), wp.exp(cooled[2]))
    looks[entry] = traits.look
    looks[entry].emission = wp.cw_mul(traits.look.emission, heat)
