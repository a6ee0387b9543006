"""Averages the jittered pictures over passes, holding the history to what the neighbours show now."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.optics.spectrum import into_gamut
from tarnlight.render.denoise.layers import Layers
from tarnlight.render.denoise.trails import STEADY, is_speckled, lift_veil, resample, trail_of
from tarnlight.render.film import Film
from tarnlight.render.view import RAINBOW, View, flat, flat_within, unflat

kernel_module(__name__)

PIXEL_BYTES = 16
SPECK_BLUR = 0.3  # specks are finer than a pixel, and gone too soon to be averaged over passes


@wp.func
def recombined(layers: Layers, view: View, pixel: wp.vec2i) -> wp.vec3:
    """Where colours have parted, each pixel holds one band; dispersion has blurred the view there in any case.
    A pass that is averaged with others, whose bands differ, needs only the box."""
    size, is_averaged = view.size, view.now[0].settling != 0 or view.now[0].stillness >= int(STEADY)
    own = fetch4(layers.settled, flat(size, pixel))
    if is_speckled(view, flat(size, pixel)):
        around = wp.vec4()
        for step in range(-1, 2, 2):
            around += fetch4(layers.settled, flat_within(size, pixel + wp.vec2i(step, 0)))
            around += fetch4(layers.settled, flat_within(size, pixel + wp.vec2i(0, step)))
        return xyz(wp.lerp(own, 0.25 * around, SPECK_BLUR))
    if own[3] <= 1.0:
        return xyz(own)
    total, count = wp.vec3(), float(0.0)
    # A box holds every band once, and so does a tent twice as wide, which leaves less noise.
    wide = wp.where(is_averaged, 0.0, wp.smoothstep(1.5, 4.0, own[3]))
    reach = wp.where(wide > 0.0, RAINBOW - 1, RAINBOW // 2)
    for dy in range(-reach, reach + 1):
        for dx in range(-reach, reach + 1):
            other = fetch4(layers.settled, flat_within(size, pixel + wp.vec2i(dx, dy)))
            if other[3] > 0.5:
                box = wp.where(wp.max(wp.abs(dx), wp.abs(dy)) <= RAINBOW // 2, float(RAINBOW * RAINBOW), 0.0)
                weight = wp.lerp(box, float((RAINBOW - wp.abs(dx)) * (RAINBOW - wp.abs(dy))), wide)
                total += weight * xyz(other)
                count += weight
    return wp.lerp(xyz(own), total / count, wp.min(3.0 * (own[3] - 1.0), 1.0))


@wp.kernel
def antialias(
    first: int, layers: Layers, history: wp.array[wp.vec4], next_history: wp.array[wp.vec4], view: View, film: Film
) -> None:
    """`history` holds the picture so far, with the number of passes in each pixel."""
    i = first + wp.tid()
    pixel = unflat(view.size, i)
    color, trail, past = recombined(layers, view, pixel), trail_of(layers, view, pixel), wp.vec4()
    if trail[2] > 0.0 and view.now[0].stillness > 0:
        past = history[i]
    elif trail[2] > 0.0:
        low = color
        high = color
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                other = xyz(fetch4(layers.settled, flat_within(view.size, pixel + wp.vec2i(dx, dy))))
                low = wp.min(low, other)
                high = wp.max(high, other)
        past = resample(history, view.size, wp.vec2(pixel) - wp.vec2(trail[0], trail[1]), low, high, trail[3])
    kept = wp.where(lift_veil(view, i), 0.0, wp.clamp(past[3], 0.0, trail[2]) + 1.0)
    color = wp.lerp(xyz(past), color, 1.0 / wp.max(kept, 1.0))
    next_history[i] = join(color, kept)
    film.color[i] = into_gamut(color, view.now[0].least_red)
