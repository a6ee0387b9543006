"""Averages the jittered pictures over passes, holding the history to what the neighbours show now."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.optics.lens import direction_through
from tarnlight.optics.spectrum import into_gamut
from tarnlight.render.denoise.layers import Layers, is_seen_through, turn_of
from tarnlight.render.film import Film
from tarnlight.render.view import RAINBOW, View, centre_of, flat, flat_within, inside, is_edited, unflat

kernel_module(__name__)

PIXEL_BYTES = 16
STEADY, RIPPLING, LONGEST = 8.0, 1.15, 1024.0  # passes: of a moving view, of one through moving water, of a still one
FAST, APART = 4.0, 16.0  # pixels: a motion that can uncover more than an outline, and the gap between two surfaces


@wp.func
def _catmull_rom(t: float) -> wp.vec4:
    s = 1.0 - t
    return wp.vec4(-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t)


@wp.func
def _resample(history: wp.array[wp.vec4], size: wp.vec2i, p: wp.vec2) -> wp.vec4:
    """Bicubic, since a bilinear history blurs a little more with every pass."""
    corner = wp.vec2i(int(wp.floor(p[0])) - 1, int(wp.floor(p[1])) - 1)
    across, down = _catmull_rom(p[0] - wp.floor(p[0])), _catmull_rom(p[1] - wp.floor(p[1]))
    total = wp.vec4()
    for y in range(4):
        for x in range(4):
            total += across[x] * down[y] * fetch4(history, flat_within(size, corner + wp.vec2i(x, y)))
    return total


@wp.func
def _is_near(layers: Layers, view: View, i: int, other: wp.vec4) -> bool:
    place = fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)
    return wp.length(xyz(other - place)) <= wp.where(bits_of(place) == 0, 0.0, APART * float(layers.motions[i][2]))


@wp.func
def _was_hidden(layers: Layers, view: View, nearest: int, farthest: int, p: wp.vec2) -> bool:
    """Whether a pixel around `p` showed a surface that is neither of these two pixels'."""
    before = turn_of(layers, view.now[0].sample + 1)
    for corner in range(4):
        at = wp.vec2i(int(wp.floor(p[0])) + 3 * (corner & 1) - 1, int(wp.floor(p[1])) + 3 * (corner >> 1) - 1)
        other = fetch4(layers.places, before + flat_within(view.size, at))
        if not _is_near(layers, view, nearest, other) and not _is_near(layers, view, farthest, other):
            return True
    return False


@wp.func
def _shows_edit(layers: Layers, view: View, pixel: wp.vec2i) -> bool:
    if view.now[0].edited_reach[0] == 0.0:
        return False
    eye, place = view.now[0].lens.position, layers.places[turn_of(layers, view.now[0].sample) + flat(view.size, pixel)]
    sky = eye + direction_through(view.now[0].lens, centre_of(pixel)) * wp.length(view.now[0].edited - eye) * 2.0
    return is_edited(view, eye, wp.where(bits_of(place) == 0, sky, xyz(place)))


@wp.func
def _recombined(layers: Layers, size: wp.vec2i, pixel: wp.vec2i, is_averaged: bool) -> wp.vec3:
    """Where colours have parted, each pixel holds one band; dispersion has blurred the view there in any case.
    A pass that `is_averaged` with others, whose bands differ, needs only the box."""
    own = fetch4(layers.settled, flat(size, pixel))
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
    is_averaged = view.now[0].settling != 0 or view.now[0].stillness >= int(STEADY)
    color, past = _recombined(layers, view.size, pixel, is_averaged), wp.vec4()
    rippling = (
        view.now[0].elapsed > 0.0
        and is_seen_through(layers.places[turn_of(layers, view.now[0].sample) + i])
        and layers.settled[i][3] <= 1.0
    )
    view.is_fleeting[i] = rippling
    if view.now[0].history > 0 and view.now[0].stillness > 0:
        past = history[i]
        past[3] = wp.min(past[3], LONGEST)
    elif view.now[0].history > 0 and not _shows_edit(layers, view, pixel):
        low = color
        high = color
        nearest = i
        farthest = i
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                j = flat_within(view.size, pixel + wp.vec2i(dx, dy))
                low = wp.min(low, xyz(fetch4(layers.settled, j)))
                high = wp.max(high, xyz(fetch4(layers.settled, j)))
                if layers.motions[j][2] < layers.motions[nearest][2]:  # an outline moves with the nearer surface
                    nearest = j
                if layers.motions[j][2] > layers.motions[farthest][2]:
                    farthest = j
        motion = wp.vec4(layers.motions[nearest])
        p = wp.vec2(pixel) - wp.vec2(motion[0], motion[1])
        is_new = wp.length(p - wp.vec2(pixel)) > FAST and _was_hidden(layers, view, nearest, farthest, p)
        if inside(view.size, wp.vec2i(int(wp.rint(p[0])), int(wp.rint(p[1])))) and not is_new:
            past = _resample(history, view.size, p)
            passes = wp.clamp(past[3], 0.0, wp.where(rippling, RIPPLING, STEADY) - 1.0)
            past = join(wp.min(wp.max(xyz(past), low), high), passes)
    kept = past[3] + 1.0
    if view.veiled[i] != wp.uint8(0):  # whitewater moves on its own, so it neither takes history nor leaves it
        view.veiled[i] = wp.uint8(0)
        kept = wp.where(view.now[0].stillness == 0, 0.0, kept)
    color = wp.lerp(xyz(past), color, 1.0 / wp.max(kept, 1.0))
    next_history[i] = join(color, kept)
    film.color[i] = into_gamut(color)
