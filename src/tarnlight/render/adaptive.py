"""Adaptive sampling: a pixel whose history is clean traces its bounce in only some passes, with more weight.

The same importance shares out the photons, and keeps the liquid's surface exact where it is high.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves
from tarnlight.compute.packing import unpack_halves, xyz
from tarnlight.optics.spectrum import luminance
from tarnlight.render.denoise.layers import Layers, likeness, normal_of, turn_of
from tarnlight.render.view import View, flat, inside

LEAST, IMPORTANT = 0.25, 0.5
YOUNG = 8  # passes: a first picture needs all its rays
TOLERATED = 0.12  # the error of a pixel's history, over its brightness, that is worth every bounce
DIM = 0.1  # of the typical radiance: a faint reflection's error is lost in at least this
BLURRING = 8.0  # pixels of motion in a pass that halve the worth of a history


@wp.func
def importance(layers: Layers, view: View, layer: int, pixel: wp.vec2i, caustic: float) -> float:
    """From LEAST to 1, for a layer that has just been opened. A `caustic` adds light that has no noise of its paths."""
    i, sample = layer + flat(view.size, pixel), view.now[0].sample
    motion, place = wp.vec4(layers.motions[i]), layers.places[turn_of(layers, sample) + i]
    at = wp.vec2i(int(wp.rint(float(pixel[0]) - motion[0])), int(wp.rint(float(pixel[1]) - motion[1])))
    if view.now[0].history < YOUNG or not inside(view.size, at):
        return 1.0
    j = layer + flat(view.size, at)
    confidence = likeness(
        place, normal_of(place), fetch4(layers.places, turn_of(layers, sample + 1) + j), 4.0 * motion[2]
    )
    passes = (
        fetch_halves(layers.history, j)[3] * confidence / (1.0 + wp.length(wp.vec2(motion[0], motion[1])) / BLURRING)
    )
    if confidence == 0.0 or passes < 4.0:  # where there was no surface, the history may hold anything
        return 1.0
    moments, tint = unpack_halves(layers.moments[j]), luminance(xyz(wp.vec4(layers.tints[i])))
    error = tint * wp.sqrt(wp.max(moments[1] * moments[1] - moments[0] * moments[0], 0.0) / passes)
    return wp.clamp(error / (TOLERATED * (tint * (moments[0] + caustic / view.now[0].level) + DIM)), LEAST, 1.0)
