"""The shade that clouds and smoke cast on motes. Murky water scatters about as much to them as it takes."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.motes import Mote
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.fogs.marching import marched_through
from tarnlight.optics.materials import AIR
from tarnlight.optics.spectrum import luminance
from tarnlight.render.media.courses import course_of
from tarnlight.render.motes.probes import ALL, SLOTS, arrival_at, entry_of
from tarnlight.render.paths import Paths
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View

kernel_module(__name__)


@wp.kernel
def shade_probes(paths: Paths, optics: Optics, fogs: Fogs, motes: wp.array[Mote], view: View) -> None:
    slot = wp.tid()
    i, state = entry_of(paths, slot), wp.vec4i(paths.states[slot])
    if i < motes.shape[0] and motes[i].look > 0 and state[1] != 0:
        light = arrival_at(optics, motes[i], view, slot % SLOTS)
        course = course_of(motes[i].position, light.direction, light.distance, AIR, True)
        state[3] = int(ALL * (1.0 - luminance(marched_through(fogs, course, 0.5))))
        paths.states[slot] = state
